//! The threads that runs borrow.

use super::lock;
use std::sync::mpsc::{SendError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

/// How long one of Fusion's own threads waits for another job before it ends.
const LONGEST_IDLE: Duration = Duration::from_secs(5);

/// A share of a run's work.
pub type Job = Box<dyn FnOnce() + Send>;

/// The host's threads, such as `|job| rayon::spawn(job)`.
///
/// No job waits for another to start, so a pool of any size will do, and a run may be started from
/// one of its threads. A job holds its thread while it computes and while it reads an input.
pub trait ThreadPool: Send + Sync {
    /// Has `job` called on some thread, sooner or later.
    fn spawn(&self, job: Job);
}

impl<F: Fn(Job) + Send + Sync> ThreadPool for F {
    fn spawn(&self, job: Job) {
        self(job)
    }
}

/// The threads that wait for a job. Those of another process were left behind by a fork.
static IDLE: Mutex<Vec<(u32, ThreadId, Sender<Job>)>> = Mutex::new(Vec::new());

/// Gives `job` to the host's pool, or else to a thread that all runs of the process reuse.
pub(crate) fn spawn(pool: Option<&Arc<dyn ThreadPool>>, job: Job) {
    if let Some(pool) = pool {
        return pool.spawn(job);
    }
    let idle = lock(&IDLE).pop().filter(|(process, ..)| *process == std::process::id());
    let sender = idle.map_or_else(start_thread, |(.., sender)| sender);
    // If the system has refused another thread, the caller's does the work.
    if let Err(SendError(job)) = sender.send(job) {
        job();
    }
}

fn start_thread() -> Sender<Job> {
    let (sender, jobs) = channel::<Job>();
    let own = sender.clone();
    let serve = move || {
        let (process, id) = (std::process::id(), thread::current().id());
        loop {
            if let Ok(job) = jobs.recv_timeout(LONGEST_IDLE) {
                job();
                lock(&IDLE).push((process, id, own.clone()));
                continue;
            }
            // A thread that is not listed has been taken, and its job is on the way.
            let mut idle = lock(&IDLE);
            if let Some(position) = idle.iter().position(|(_, known, _)| *known == id) {
                return drop(idle.remove(position));
            }
        }
    };
    drop(thread::Builder::new().name("fusion".into()).spawn(serve));
    sender
}
