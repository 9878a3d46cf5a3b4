//! A run on several threads whose result is read a batch at a time.
//!
//! Each worker queues its batches, and the reader takes those of the earliest morsel. A worker whose
//! queue is full gives its thread back, and the reader starts it again. Whoever ends a pipeline's
//! last worker starts the next pipeline.

use super::waiting::on_thread;
use super::{ThreadPool, block_on, lock, spawn};
use crate::arrow::own_bytes;
use crate::executor::Executor;
use crate::run::{Next, Run};
use crate::streams::Stream;
use crate::{Compiled, Inputs, Pool, Progress};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use fusion_core::{Error, Result, invalid};
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

/// A worker pauses when it is this far ahead of the reader, by any of the three measures.
const AHEAD_BYTES: usize = 32 << 20;
const AHEAD_BATCHES: usize = 256;
const AHEAD_MORSELS: u64 = 16;

/// The result of [`Compiled::batches`], as a [`RecordBatchReader`]. Its errors are
/// [`ArrowError::ExternalError`]s of an [`Error`]. Dropping it cancels the run, without waiting.
pub struct Batches {
    shared: Arc<Shared>,
    /// Set once the reader has been given the end, or an error.
    end: Option<Result<()>>,
    /// Disconnects when nothing is left of the run.
    gone: Option<Receiver<()>>,
}

struct Shared {
    state: Mutex<State>,
    schema: SchemaRef,
    workers: usize,
    threads: Option<Arc<dyn ThreadPool>>,
    pool: Pool,
    _alive: Sender<()>,
}

#[derive(Default)]
struct State {
    /// Here while the workers of a pipeline are at it.
    run: Option<Run>,
    workers: Vec<Worker>,
    finished: Vec<(usize, Executor)>,
    first_failed: Option<u64>,
    end: Option<Result<()>>,
    reader: Option<Waker>,
}

#[derive(Default)]
struct Worker {
    /// Results with their morsels and bytes.
    queue: VecDeque<(u64, usize, Result<RecordBatch>)>,
    bytes: usize,
    /// No later result is from an earlier morsel.
    morsel: u64,
    paused: Option<Executor>,
}

impl Worker {
    /// Whether it is a `part`th of the most ahead.
    fn is_ahead(&self, part: usize, shared: &Shared) -> bool {
        let Some((first, ..)) = self.queue.front() else { return false };
        // The pool does not count queued results, so together they keep to an eighth of its limit.
        self.bytes >= AHEAD_BYTES.min(shared.pool.own_limit() / 8 / shared.workers) / part
            || self.queue.len() >= AHEAD_BATCHES / part
            || self.morsel.saturating_sub(*first) >= AHEAD_MORSELS / part as u64
    }
}

impl State {
    /// The worker whose first result is the next, if that is known yet.
    fn next(&self) -> Option<usize> {
        let place = |(_, worker): &(usize, &Worker)| {
            worker.queue.front().map_or((worker.morsel, true), |(morsel, ..)| (*morsel, false))
        };
        let (index, worker) = self.workers.iter().enumerate().min_by_key(place)?;
        (!worker.queue.is_empty()).then_some(index)
    }

    fn is_ready(&self) -> bool {
        self.end.is_some() || self.next().is_some()
    }
}

/// Unlocks, and wakes the reader if there is something for it.
fn publish(mut state: MutexGuard<'_, State>) {
    let reader = if state.is_ready() { state.reader.take() } else { None };
    drop(state);
    reader.into_iter().for_each(Waker::wake);
}

enum Work {
    /// Ends the pipeline of these workers, if there are any, and starts the next.
    Proceed(Box<Run>, Vec<Executor>),
    Step(usize, Box<Executor>),
}

/// Work on its way to a thread. If the pool drops it, the run fails and does not hang.
struct Errand(Option<Work>, Arc<Shared>);

impl Errand {
    fn run(mut self) {
        while let Some(work) = self.0.take() {
            let next = Error::catching_panics(|| match work {
                Work::Proceed(run, finished) => self.1.proceed(*run, finished),
                Work::Step(index, executor) => Ok(self.1.step(index, *executor)),
            });
            self.0 = next.inspect_err(|error| self.1.end(Err(error.clone()))).unwrap_or(None);
        }
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        if self.0.take().is_some() {
            self.1.end(Err(invalid!("the thread pool dropped a job without running it")));
        }
    }
}

impl Shared {
    fn start(self: &Arc<Self>, work: Work) {
        let errand = Errand(Some(work), self.clone());
        spawn(self.threads.as_ref(), Box::new(move || errand.run()));
    }

    fn end(&self, outcome: Result<()>) {
        let mut state = lock(&self.state);
        state.end.get_or_insert(outcome);
        publish(state);
    }

    fn proceed(self: &Arc<Self>, mut run: Run, finished: Vec<Executor>) -> Result<Option<Work>> {
        if !finished.is_empty() {
            run.finish(finished)?;
        }
        let executors = loop {
            match run.next(self.workers)? {
                Next::Work(executors) => break executors,
                Next::Wait => {}
                Next::Done => {
                    drop(run);
                    self.end(Ok(()));
                    return Ok(None);
                }
            }
        };
        // Only the last pipeline has results, so no queue is lost.
        let mut state = lock(&self.state);
        state.workers = executors.iter().map(|_| Worker::default()).collect();
        state.run = Some(run);
        drop(state);
        let mut steps = (0..).zip(executors).map(|(index, own)| Work::Step(index, Box::new(own)));
        let own = steps.next();
        steps.for_each(|work| self.start(work));
        Ok(own)
    }

    /// Steps a worker until it ends, fails or is far enough ahead.
    fn step(&self, index: usize, mut executor: Executor) -> Option<Work> {
        loop {
            let outcome = Error::catching_panics(|| match executor.step()? {
                Progress::Batch(batch) => Ok((Some(batch.to_arrow(&self.schema)?), false)),
                progress => Ok((None, matches!(progress, Progress::Done))),
            });
            let (morsel, mut guard) = (executor.morsel(), lock(&self.state));
            let state = &mut *guard;
            let worker = &mut state.workers[index];
            worker.morsel = morsel;
            match outcome {
                Ok((_, true)) => {
                    worker.morsel = u64::MAX;
                    state.finished.push((index, executor));
                    let run = state.run.take_if(|_| state.finished.len() == state.workers.len());
                    let next = run.map(|run| {
                        state.finished.sort_by_key(|(index, _)| *index);
                        let finished = state.finished.drain(..).map(|(_, executor)| executor);
                        Work::Proceed(Box::new(run), finished.collect())
                    });
                    publish(guard);
                    return next;
                }
                Ok((Some(batch), _)) => {
                    let bytes = own_bytes(&batch);
                    worker.bytes += bytes;
                    worker.queue.push_back((morsel, bytes, Ok(batch)));
                }
                Ok((None, _)) => {}
                Err(error) => {
                    worker.queue.push_back((morsel, 0, Err(error)));
                    state.first_failed = Some(morsel.min(state.first_failed.unwrap_or(morsel)));
                    publish(guard);
                    return None;
                }
            }
            if state.first_failed.is_some_and(|failed| failed < morsel) {
                publish(guard);
                return None;
            }
            if worker.is_ahead(1, self) {
                worker.paused = Some(executor);
                publish(guard);
                return None;
            }
            publish(guard);
        }
    }
}

impl Compiled {
    /// Starts a run on up to `threads` threads beside the caller's, and returns a reader of its
    /// result, in the order of [`Compiled::run`]. The threads stay at most about 32 MB each ahead
    /// of the reader. If a row fails, the rows before it come first.
    pub fn batches(&self, mut inputs: Inputs, threads: usize) -> Result<Batches> {
        inputs.pool = inputs.pool.for_one_run();
        inputs.share_among(threads);
        let (alive, gone) = channel();
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            schema: self.arrow_schema().clone(),
            workers: threads.max(1),
            threads: inputs.threads.clone(),
            pool: inputs.pool.clone(),
            _alive: alive,
        });
        shared.start(Work::Proceed(Box::new(Run::new(self, inputs)?), Vec::new()));
        Ok(Batches { shared, end: None, gone: Some(gone) })
    }
}

impl Batches {
    /// Waits for the next batch, or `None` at the end. After an error, every call gives it again.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        block_on(|cx| self.poll_batch(cx))
    }

    /// The same for a task, which is woken when there is something for it.
    pub fn poll_batch(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<RecordBatch>>> {
        if let Some(end) = &self.end {
            return Poll::Ready(end.clone().map(|()| None));
        }
        let next = ready!(self.dequeue(cx));
        if !matches!(next, Ok(Some(_))) {
            self.end = Some(next.clone().map(drop));
            self.shared.pool.cancel_run();
        }
        Poll::Ready(next)
    }

    fn dequeue(&self, cx: &mut Context<'_>) -> Poll<Result<Option<RecordBatch>>> {
        self.shared.pool.check_cancelled()?;
        let mut state = lock(&self.shared.state);
        let taken = state.next().and_then(|index| {
            let worker = &mut state.workers[index];
            let (_, bytes, result) = worker.queue.pop_front()?;
            worker.bytes -= bytes;
            let resumed =
                if worker.is_ahead(2, &self.shared) { None } else { worker.paused.take() };
            Some((result, resumed.map(|executor| Work::Step(index, Box::new(executor)))))
        });
        let Some((result, resumed)) = taken else {
            state.reader = Some(cx.waker().clone());
            return state.end.clone().map_or(Poll::Pending, |end| Poll::Ready(end.map(|()| None)));
        };
        drop(state);
        resumed.into_iter().for_each(|work| self.shared.start(work));
        Poll::Ready(result.map(Some))
    }

    /// Waits at most `timeout` for the next batch, error or end, and tells whether it is there.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        let started = Instant::now();
        loop {
            let mut state = lock(&self.shared.state);
            if self.end.is_some() || state.is_ready() || self.shared.pool.is_cancelled() {
                return true;
            }
            state.reader = Some(on_thread(|cx| cx.waker().clone()));
            drop(state);
            let Some(left) = timeout.checked_sub(started.elapsed()) else { return false };
            std::thread::park_timeout(left);
        }
    }

    /// Cancels the run, and waits until its threads have let go of its inputs and its memory.
    pub fn stop(mut self) {
        let gone = self.gone.take();
        drop(self);
        gone.into_iter().flatten().for_each(drop);
    }

    /// The next item of an iterator or stream, which ends after an error.
    pub(super) fn poll_item(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<RecordBatch>>> {
        match self.end {
            Some(_) => Poll::Ready(None),
            None => self.poll_batch(cx).map(Result::transpose),
        }
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.shared.pool.cancel_run();
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let item = block_on(|cx| self.poll_item(cx))?;
        Some(item.map_err(|error| ArrowError::ExternalError(Box::new(error))))
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        self.shared.schema.clone()
    }
}
