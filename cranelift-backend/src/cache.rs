//! The process's code cache.
//!
//! Its key is the Loop IR itself, which is everything that decides what the code does. Code that
//! leaves the cache is freed when the last run that uses it ends.

use crate::code::Code;
use foldhash::HashMap;
use fusion_core::lower::{LoopSpec, Shape};
use fusion_core::{Result, ir::Routine};
use fusion_runtime::Variant;
use std::cell::Cell;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// What the JIT has done in this process.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stats {
    /// How many variants it has compiled.
    pub variants: u64,
    /// The time that it has spent on lowering and compiling.
    pub compile_time: Duration,
    /// The memory that machine code holds now, in the cache or in use.
    pub code_bytes: usize,
}

thread_local! {
    static OWN_COMPILE_TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

impl Stats {
    /// The calling thread's part of [`Stats::compile_time`]. Reading it takes no lock.
    pub fn compile_time_of_this_thread() -> Duration {
        OWN_COMPILE_TIME.get()
    }
}

struct Cached {
    variant: Arc<Variant>,
    bytes: usize,
    last_use: u64,
}

struct Cache {
    entries: HashMap<Routine, Cached>,
    bytes: usize,
    limit: usize,
    clock: u64,
    stats: Stats,
}

fn cache() -> MutexGuard<'static, Cache> {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(|| {
        Mutex::new(Cache {
            entries: HashMap::default(),
            bytes: 0,
            limit: 32 << 20,
            clock: 0,
            stats: Stats::default(),
        })
    });
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    fn get(&mut self, routine: &Routine) -> Option<Arc<Variant>> {
        self.clock += 1;
        let cached = self.entries.get_mut(routine)?;
        cached.last_use = self.clock;
        Some(cached.variant.clone())
    }

    fn insert(&mut self, routine: Routine, variant: Arc<Variant>, code_bytes: usize) {
        let bytes = code_bytes + 2 * size_of_val(&routine.values[..]);
        let replaced =
            self.entries.insert(routine, Cached { variant, bytes, last_use: self.clock });
        self.bytes = self.bytes + bytes - replaced.map_or(0, |old| old.bytes);
        self.stats.variants += 1;
        self.evict();
    }

    /// Drops the half that was used longest ago, so that a full cache is not searched every time.
    fn evict(&mut self) {
        while self.bytes > self.limit {
            let mut uses: Vec<u64> = self.entries.values().map(|cached| cached.last_use).collect();
            let middle = (uses.len() - 1) / 2;
            let last_dropped = *uses.select_nth_unstable(middle).1;
            self.entries.retain(|_, cached| cached.last_use > last_dropped);
            self.bytes = self.entries.values().map(|cached| cached.bytes).sum();
        }
    }
}

pub(crate) fn variant(spec: &LoopSpec, shape: &Shape) -> Result<Arc<Variant>> {
    let started = Instant::now();
    let routine = spec.lower(shape)?;
    let cached = cache().get(&routine);
    let variant = match cached {
        Some(variant) => variant,
        None => {
            let code = Code::compile(&routine)?;
            let (bindings, bytes) =
                (routine.pointers.iter().map(|(binding, _)| *binding).collect(), code.bytes);
            let variant = Arc::new(Variant {
                entry: code.entry,
                bindings,
                faults: routine.faults.clone(),
                code: Some(Box::new(code)),
            });
            cache().insert(routine, variant.clone(), bytes);
            variant
        }
    };
    let spent = started.elapsed();
    cache().stats.compile_time += spent;
    OWN_COMPILE_TIME.set(OWN_COMPILE_TIME.get() + spent);
    Ok(variant)
}

/// What the JIT has done in this process.
pub fn stats() -> Stats {
    Stats { code_bytes: Code::live_bytes(), ..cache().stats }
}

/// Sets how many bytes the code cache may keep. It starts at 32 MiB.
pub fn set_cache_limit(bytes: usize) {
    let mut cache = cache();
    cache.limit = bytes;
    cache.evict();
}
