//! Shares join tables between runs.

use super::JoinTable;
use crate::hosting::lock;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::{Duration, Instant};

/// How long runs wait for the one that is building a table, since its caller may have paused it.
const PATIENCE: Duration = Duration::from_secs(30);

/// Keeps the join tables that runs have built from one unchanging [`Table`](crate::Table), so that
/// each is built once however many runs probe it.
#[derive(Default)]
pub struct JoinCache(Mutex<Vec<Entry>>);

struct Entry {
    recipe: Vec<u8>,
    table: Arc<OnceLock<Arc<JoinTable>>>,
    builder: Weak<()>,
    claimed: Instant,
}

/// The duty to build a table. If it is dropped, the next run that asks gets it.
pub(crate) struct Duty {
    table: Arc<OnceLock<Arc<JoinTable>>>,
    _alive: Arc<()>,
}

impl Duty {
    pub fn fulfil(self, table: &Arc<JoinTable>) {
        self.table.get_or_init(|| table.clone());
    }
}

pub(crate) enum Claim {
    Ready(Arc<JoinTable>),
    Build(Duty),
    /// Another run is building it.
    Wait,
}

impl JoinCache {
    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        lock(&self.0)
    }

    /// About how much memory its tables take.
    pub fn bytes(&self) -> usize {
        self.entries().iter().filter_map(|entry| entry.table.get()).map(|table| table.bytes).sum()
    }

    /// Asks for the table that `recipe` describes.
    pub(crate) fn claim(&self, recipe: Vec<u8>) -> Claim {
        let mut entries = self.entries();
        let position =
            entries.iter().position(|entry| entry.recipe == recipe).unwrap_or_else(|| {
                entries.push(Entry {
                    recipe,
                    table: Arc::default(),
                    builder: Weak::new(),
                    claimed: Instant::now(),
                });
                entries.len() - 1
            });
        let entry = &mut entries[position];
        if let Some(table) = entry.table.get() {
            return Claim::Ready(table.clone());
        }
        if entry.builder.strong_count() > 0 && entry.claimed.elapsed() < PATIENCE {
            return Claim::Wait;
        }
        let alive = Arc::new(());
        (entry.builder, entry.claimed) = (Arc::downgrade(&alive), Instant::now());
        Claim::Build(Duty { table: entry.table.clone(), _alive: alive })
    }
}
