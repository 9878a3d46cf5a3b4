//! Numbers for the things that Java holds. None is used twice, so a stale one is only an error.

use crate::{arrow_output::ArrowOutput, lock, parquet_output::ParquetOutput, run::Run};
use fusion::{Error, Pool, Result};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

static NEXT: AtomicI64 = AtomicI64::new(1);
pub static RUNS: Handles<Arc<Mutex<Run>>> = Handles(Mutex::new(BTreeMap::new()));
pub static ARROW_OUTPUTS: Handles<Arc<Mutex<ArrowOutput>>> = Handles(Mutex::new(BTreeMap::new()));
pub static PARQUET_OUTPUTS: Handles<Arc<Mutex<ParquetOutput>>> =
    Handles(Mutex::new(BTreeMap::new()));
pub static POOLS: Handles<Pool> = Handles(Mutex::new(BTreeMap::new()));

pub struct Handles<T>(Mutex<BTreeMap<i64, T>>);

impl<T: Clone> Handles<T> {
    pub fn insert(&self, value: T) -> i64 {
        let handle = NEXT.fetch_add(1, Ordering::Relaxed);
        lock(&self.0).insert(handle, value);
        handle
    }

    pub fn get(&self, handle: i64) -> Result<T> {
        lock(&self.0).get(&handle).cloned().ok_or_else(|| closed(handle))
    }

    pub fn remove(&self, handle: i64) -> Result<()> {
        // Freed after the table is unlocked, since a large run takes a while.
        let value = lock(&self.0).remove(&handle);
        value.map(drop).ok_or_else(|| closed(handle))
    }

    pub fn count(&self) -> usize {
        lock(&self.0).len()
    }
}

/// Works on a run. If another thread closes it meanwhile, it is freed when `work` ends.
pub fn with_run<T>(handle: i64, work: impl FnOnce(&mut Run) -> Result<T>) -> Result<T> {
    work(&mut lock(&*RUNS.get(handle)?))
}

fn closed(handle: i64) -> Error {
    Error::Invalid(format!("the handle {handle} is closed"))
}
