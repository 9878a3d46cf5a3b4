//! The ways in which a host runs a query: on threads, from a task, or by pushing batches.

mod batches;
mod crew;
mod pusher;
#[cfg(feature = "stream")]
mod stream;
mod threads;
mod waiting;

pub use batches::Batches;
pub(crate) use crew::Crew;
pub use pusher::{Pusher, Results};
#[cfg(feature = "stream")]
pub use stream::BatchStream;
pub(crate) use threads::spawn;
pub use threads::{Job, ThreadPool};
pub(crate) use waiting::{Task, advance, block_on};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose contents no panic leaves half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
