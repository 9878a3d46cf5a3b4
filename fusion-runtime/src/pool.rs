//! Counts what runs hold in memory, and tells them when to spill.
//!
//! Operators report their size after each batch, with what they will need to finish, and ask at
//! the start of their next step whether to spill. In between, the host can change the limit.

use crate::hosting::{Task, lock};
use fusion_core::{Error, Result};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::task::Waker;

/// Less than this is never worth a spill.
const LEAST_SPILL: usize = 64 << 10;

/// A host is asked for memory in multiples of this.
const GRANULE: usize = 64 << 10;

/// The host's own account of memory, from which a [`Pool::hosted`] takes what its runs hold.
/// The pool calls it between two loops of a run, from one thread at a time.
pub trait HostMemory: Send + Sync {
    /// Grants `bytes` more, or refuses. Runs then spill what they can, and go on.
    fn reserve(&self, bytes: usize) -> bool;

    /// Takes back bytes that it has granted. All are back once the runs have ended.
    fn release(&self, bytes: usize);
}

impl<T: HostMemory + ?Sized> HostMemory for Arc<T> {
    fn reserve(&self, bytes: usize) -> bool {
        T::reserve(self, bytes)
    }

    fn release(&self, bytes: usize) {
        T::release(self, bytes)
    }
}

struct Grant {
    host: Mutex<Box<dyn HostMemory>>,
    bytes: AtomicUsize,
    /// Whether the host refused the last request. One that is still under way is no reason to spill.
    is_short: AtomicBool,
}

impl Grant {
    /// Asks for what is used and not granted, or gives back what is no longer used.
    fn settle(&self, used: &AtomicUsize) {
        let host = lock(&self.host);
        let (wanted, granted) =
            (used.load(Relaxed).next_multiple_of(GRANULE), self.bytes.load(Relaxed));
        if wanted < granted {
            self.bytes.store(wanted, Relaxed);
            host.release(granted - wanted);
        } else if wanted > granted && host.reserve(wanted - granted) {
            self.bytes.store(wanted, Relaxed);
        }
        self.is_short.store(self.bytes.load(Relaxed) < wanted, Relaxed);
    }
}

impl std::fmt::Debug for Grant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.bytes.fmt(f)
    }
}

/// Where rows go that do not fit in memory. Files have no name, so none can be left behind.
#[derive(Debug, Clone)]
pub struct SpillOptions {
    /// Folders to use in turn. The default is the system's temporary folder.
    pub folders: Vec<PathBuf>,
    /// Whether to encrypt each file with ChaCha20, under a random key that stays in memory.
    pub encrypt: bool,
}

impl Default for SpillOptions {
    fn default() -> Self {
        SpillOptions { folders: vec![std::env::temp_dir()], encrypt: false }
    }
}

/// The memory of one or more runs. Clones share it. The default has no limit.
#[derive(Debug, Clone)]
pub struct Pool(Arc<State>, Option<CancelledRun>);

/// Cancels one of a pool's runs, and leaves the others.
type CancelledRun = Arc<AtomicBool>;

#[derive(Debug, Default)]
struct State {
    /// The default is only looked up for a spill, since each run without a pool makes one.
    options: OnceLock<SpillOptions>,
    limit: AtomicUsize,
    grant: Option<Grant>,
    used: AtomicUsize,
    peak: AtomicUsize,
    /// The reservations that hold anything.
    holders: AtomicUsize,
    spilled: AtomicU64,
    files: AtomicUsize,
    cancelled: AtomicBool,
    tasks: Mutex<Vec<Weak<Task>>>,
}

impl Default for Pool {
    fn default() -> Self {
        Pool(Arc::new(State { limit: usize::MAX.into(), ..State::default() }), None)
    }
}

impl Pool {
    /// A pool whose runs spill when they hold more than `limit` bytes between them.
    pub fn new(limit: usize, options: SpillOptions) -> Pool {
        let state = State { options: options.into(), limit: limit.into(), ..State::default() };
        Pool(Arc::new(state), None)
    }

    /// A pool that reserves from the host what its runs hold. They spill when it refuses.
    pub fn hosted(host: impl HostMemory + 'static, options: SpillOptions) -> Pool {
        let (bytes, is_short) = Default::default();
        let grant = Some(Grant { host: Mutex::new(Box::new(host)), bytes, is_short });
        let (options, limit) = (options.into(), usize::MAX.into());
        Pool(Arc::new(State { options, limit, grant, ..State::default() }), None)
    }

    fn limit(&self) -> usize {
        let short = self.0.grant.as_ref().filter(|grant| grant.is_short.load(Relaxed));
        let granted = short.map_or(usize::MAX, |grant| grant.bytes.load(Relaxed));
        self.0.limit.load(Relaxed).min(granted)
    }

    /// The limit that it was given, whatever a host has granted.
    pub(crate) fn own_limit(&self) -> usize {
        self.0.limit.load(Relaxed)
    }

    /// Changes the limit. Runs follow it from their next step.
    pub fn set_limit(&self, bytes: usize) {
        self.0.limit.store(bytes, Relaxed);
    }

    /// The bytes that are reserved now.
    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    /// Whether that is more than the limit.
    pub fn is_over(&self) -> bool {
        self.used() > self.limit()
    }

    /// The most bytes that have been reserved at once.
    pub fn peak(&self) -> usize {
        self.0.peak.load(Relaxed)
    }

    /// The bytes that have been written to disk.
    pub fn spilled(&self) -> u64 {
        self.0.spilled.load(Relaxed)
    }

    /// Ends its runs with [`Error::Cancelled`], also those in a long step. Any thread may call it.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
        let tasks = std::mem::take(&mut *lock(&self.0.tasks));
        tasks.iter().filter_map(|task| task.upgrade()?.waker()).for_each(Waker::wake);
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Relaxed) || self.1.as_ref().is_some_and(|run| run.load(Relaxed))
    }

    pub(crate) fn wake_when_cancelled(&self, task: &Arc<Task>) {
        let (mut tasks, task) = (lock(&self.0.tasks), Arc::downgrade(task));
        tasks.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&task));
        tasks.push(task);
    }

    /// The same memory, for a run that [`Pool::cancel_run`] can end alone.
    pub(crate) fn for_one_run(&self) -> Pool {
        Pool(self.0.clone(), Some(Arc::default()))
    }

    pub(crate) fn cancel_run(&self) {
        self.1.iter().for_each(|run| run.store(true, Relaxed));
    }

    /// An empty reservation.
    pub fn reservation(&self) -> Reservation {
        Reservation { pool: self.clone(), bytes: 0 }
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// The folder for a new spill file, and whether to encrypt that.
    pub(crate) fn next_folder(&self) -> Result<(&Path, bool)> {
        let SpillOptions { folders, encrypt } = self.0.options.get_or_init(SpillOptions::default);
        let folder = folders.get(self.0.files.fetch_add(1, Relaxed) % folders.len().max(1));
        Ok((folder.ok_or_else(|| Error::Spill("there is no folder to spill to".into()))?, *encrypt))
    }

    pub(crate) fn note_spilled(&self, bytes: usize) {
        self.0.spilled.fetch_add(bytes as u64, Relaxed);
    }
}

/// What one operator holds of a [`Pool`]. Dropping it gives that back.
#[derive(Debug)]
pub struct Reservation {
    pool: Pool,
    bytes: usize,
}

impl Reservation {
    /// Makes it `bytes`, whatever the limit.
    pub fn set(&mut self, bytes: usize) {
        let (state, before) = (&self.pool.0, std::mem::replace(&mut self.bytes, bytes));
        if bytes != before {
            // Differences wrap, so one addition serves both directions.
            let change = bytes.wrapping_sub(before);
            state
                .peak
                .fetch_max(state.used.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
            let holds = usize::from(bytes > 0).wrapping_sub(usize::from(before > 0));
            state.holders.fetch_add(holds, Relaxed);
            state.grant.iter().for_each(|grant| grant.settle(&state.used));
        }
    }

    /// Whether the pool is over its limit, and this holds enough of it for a spill to help.
    pub fn must_spill(&self) -> bool {
        let state = &self.pool.0;
        let share = || self.pool.limit() / (4 * state.holders.load(Relaxed).max(1));
        self.pool.is_over() && self.bytes >= share().max(LEAST_SPILL)
    }

    /// Its pool.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
    }
}
