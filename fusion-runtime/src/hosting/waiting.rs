//! What a run does while an input is pending: its task is woken later, or its thread is parked.

use super::lock;
use crate::{Position, Source};
use fusion_core::Result;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

/// How long a parked worker goes without looking whether its run was cancelled.
const LONGEST_PARK: Duration = Duration::from_millis(50);

/// The task that polls a run, if one does.
#[derive(Debug, Default)]
pub(crate) struct Task(Mutex<Polling>);

#[derive(Debug, Default)]
struct Polling {
    waker: Option<Waker>,
    is_pending: bool,
}

impl Task {
    /// Says who takes the next step: a task, or with `None` a thread that may wait.
    pub fn enter(&self, waker: Option<&Waker>) {
        *lock(&self.0) = Polling { waker: waker.cloned(), is_pending: false };
    }

    pub fn waker(&self) -> Option<Waker> {
        lock(&self.0).waker.clone()
    }

    /// Whether an input was pending in the last step.
    pub fn is_pending(&self) -> bool {
        lock(&self.0).is_pending
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Calls `poll` with a waker that unparks this thread.
pub(crate) fn on_thread<T>(poll: impl FnOnce(&mut Context<'_>) -> T) -> T {
    thread_local!(static UNPARK: Waker = Arc::new(Unpark(thread::current())).into());
    UNPARK.with(|waker| poll(&mut Context::from_waker(waker)))
}

pub(crate) fn block_on<T>(mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> T {
    loop {
        match on_thread(&mut poll) {
            Poll::Ready(value) => return value,
            Poll::Pending => thread::park(),
        }
    }
}

/// Moves a table's source to its next batch. One that is pending gives no rows of `morsel`.
pub(crate) fn advance(
    source: &mut dyn Source,
    task: Option<&Task>,
    morsel: u64,
) -> Result<Option<Position>> {
    let waker = task.and_then(Task::waker);
    let polled = match &waker {
        Some(waker) => source.poll_advance(&mut Context::from_waker(waker)),
        None => on_thread(|cx| source.poll_advance(cx)),
    };
    match (polled, task.filter(|_| waker.is_some())) {
        (Poll::Ready(position), _) => return position,
        (Poll::Pending, Some(task)) => lock(&task.0).is_pending = true,
        (Poll::Pending, None) => thread::park_timeout(LONGEST_PARK),
    }
    Ok(Some(Position { rows: 0, morsel }))
}
