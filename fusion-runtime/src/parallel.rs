//! The morsel-driven parallel run: each pipeline on all threads, one pipeline after another.

use crate::executor::Executor;
use crate::run::{Next, Run};
use crate::streams::Stream;
use crate::{Compiled, Inputs, Progress};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use fusion_core::{Error, Result};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A worker's batches and any error after them, each with its morsel.
type Results = Vec<(u64, Result<RecordBatch>)>;

pub(crate) fn run(
    compiled: &Compiled,
    mut inputs: Inputs,
    workers: usize,
) -> Result<Vec<RecordBatch>> {
    inputs.share_among(workers);
    let (crew, schema) = (inputs.crew.clone(), compiled.arrow_schema());
    let (mut run, mut batches) = (Run::new(compiled, inputs)?, Vec::new());
    loop {
        match run.next(workers)? {
            Next::Work(mut executors) => {
                let first_failed = AtomicU64::new(u64::MAX);
                let results = match &mut executors[..] {
                    [only] => drain(only, schema, &first_failed),
                    all => {
                        let each = crew.map(all, |own| Ok(drain(own, schema, &first_failed)))?;
                        let mut all: Results = each.into_iter().flatten().collect();
                        // Of several errors that of the earliest morsel counts, as on one thread.
                        all.sort_by_key(|(morsel, _)| *morsel);
                        all
                    }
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
