//! The morsel-driven parallel run: each pipeline on all threads, one pipeline after another.

use crate::executor::Executor;
use crate::hosting::{lock, spawn};
use crate::run::{Next, Run};
use crate::streams::Stream;
use crate::{Compiled, Inputs, Progress, ThreadPool};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use fusion_core::{Error, Result};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};

/// A worker's batches and any error after them, each with its morsel.
type Results = Vec<(u64, Result<RecordBatch>)>;

pub(crate) fn run(compiled: &Compiled, inputs: Inputs, workers: usize) -> Result<Vec<RecordBatch>> {
    let (threads, schema) = (inputs.threads.clone(), compiled.arrow_schema());
    let (mut run, mut batches) = (Run::new(compiled, inputs)?, Vec::new());
    loop {
        match run.next(workers)? {
            Next::Work(mut executors) => {
                let results = match &mut executors[..] {
                    [only] => drain(only, schema, &AtomicU64::new(u64::MAX)),
                    _ => drain_all(&mut executors, schema, threads.as_ref()),
                };
                batches = results.into_iter().map(|(_, batch)| batch).collect::<Result<_>>()?;
                run.finish(executors)?;
            }
            Next::Wait => {}
            Next::Done => return Ok(batches),
        }
    }
}

/// Steps an executor to its end, or past the first morsel that has failed.
fn drain(executor: &mut Executor, schema: &SchemaRef, first_failed: &AtomicU64) -> Results {
    let mut results = Vec::new();
    let outcome = Error::catching_panics(|| {
        while executor.morsel() <= first_failed.load(Relaxed) {
            match executor.step()? {
                Progress::Batch(batch) => {
                    results.push((executor.morsel(), Ok(batch.to_arrow(schema)?)))
                }
                Progress::Working => {}
                Progress::Done => break,
            }
        }
        Ok(())
    });
    if let Err(error) = outcome {
        first_failed.fetch_min(executor.morsel(), Relaxed);
        results.push((executor.morsel(), Err(error)));
    }
    results
}

/// Drains each executor on whichever thread gets to it first. The caller's takes those that no
/// other has started, so a busy pool cannot stall the run.
fn drain_all(
    executors: &mut Vec<Executor>,
    schema: &SchemaRef,
    threads: Option<&Arc<dyn ThreadPool>>,
) -> Results {
    let (count, (sender, drained)) = (executors.len(), mpsc::channel());
    let unstarted = Mutex::new(std::mem::take(executors).into_iter().enumerate());
    let (schema, first_failed) = (schema.clone(), AtomicU64::new(u64::MAX));
    let work = Arc::new(move || {
        for (index, mut executor) in std::iter::from_fn(|| lock(&unstarted).next()) {
            let results = drain(&mut executor, &schema, &first_failed);
            drop(sender.send((index, executor, results)));
        }
    });
    for work in std::iter::repeat_n(work.clone(), count - 1) {
        spawn(threads, Box::new(move || work()));
    }
    work();
    let mut drained: Vec<_> = drained.iter().take(count).collect();
    drained.sort_by_key(|(index, ..)| *index);
    let mut all = Vec::new();
    for (_, executor, results) in drained {
        executors.push(executor);
        all.extend(results);
    }
    // Of several errors that of the earliest morsel counts, as on one thread.
    all.sort_by_key(|(morsel, _)| *morsel);
    all
}
