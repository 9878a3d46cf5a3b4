//! One run of a program: which work comes next, and what becomes of its results.

use crate::executor::Executor;
use crate::join::{Builder, Built, Claim, Duty, Joined, Recipe};
use crate::metrics::Meter;
use crate::open::{Context, Opener, Paused};
use crate::sink::Collected;
use crate::spill::Spilled;
use crate::{Compiled, Inputs};
use fusion_core::program::{Origin, Pipeline, Sink, Step};
use fusion_core::{Error, Result};
use std::sync::Arc;
use std::time::Duration;

/// What the caller is to do.
pub(crate) enum Next {
    /// Step each of these to its end, and give them to [`Run::finish`].
    Work(Vec<Executor>),
    /// Ask again, since another run is building a table.
    Wait,
    Done,
}

#[derive(Clone, Copy)]
enum Job {
    Pipeline(usize),
    /// The steps of a pipeline that come before this probe of a spilled table.
    Pause(usize, usize),
}

pub(crate) struct Run {
    opener: Opener,
    /// The pipelines to run, from the last. The others are run by whoever reads them.
    waiting: Vec<usize>,
    job: Option<Job>,
    /// Set while it builds a table that other runs share.
    duty: Option<Duty>,
}

impl Run {
    pub fn new(compiled: &Compiled, inputs: Inputs) -> Result<Run> {
        let pipelines = &compiled.program().pipelines;
        let mut is_streamed = vec![false; pipelines.len()];
        let streams = pipelines.iter().flat_map(|pipeline| pipeline.origin.streams());
        streams.for_each(|&input| is_streamed[input] = true);
        let context = Context {
            compiled: compiled.clone(),
            parameters: inputs.check(compiled.program())?,
            meters: inputs.metrics.iter().flat_map(|own| own.begin(compiled.program())).collect(),
            inputs,
            tables: vec![None; pipelines.len()],
        };
        let (collected, paused) = pipelines.iter().map(|_| (Vec::new(), None)).unzip();
        Ok(Run {
            opener: Opener { context, collected, paused, shared: Vec::new() },
            waiting: (0..pipelines.len()).rev().filter(|&index| !is_streamed[index]).collect(),
            job: None,
            duty: None,
        })
    }

    pub fn next(&mut self, workers: usize) -> Result<Next> {
        while let Some(&index) = self.waiting.last() {
            if let Some((input, step)) = self.opener.next_pause(index) {
                self.job = Some(Job::Pause(input, step));
                return self.opener.open_until(input, Some(step), workers).map(Next::Work);
            }
            match self.claim(index)? {
                // The other run may be a task on this very thread, so a task builds its own.
                Some(Claim::Wait) if self.opener.context.inputs.is_polled() => {}
                Some(Claim::Wait) => {
                    std::thread::sleep(Duration::from_micros(200));
                    return self.opener.context.inputs.pool.check_cancelled().map(|()| Next::Wait);
                }
                Some(Claim::Ready(table)) => {
                    self.opener.context.tables[index] = Some((Joined::new(table, None), None));
                    self.waiting.pop();
                    continue;
                }
                Some(Claim::Build(duty)) => self.duty = Some(duty),
                None => {}
            }
            self.job = self.waiting.pop().map(Job::Pipeline);
            let meter = self.opener.context.meter(index);
            return Meter::time(meter, || self.opener.open(index, workers)).map(Next::Work);
        }
        Ok(Next::Done)
    }

    /// Keeps what the workers collected.
    pub fn finish(&mut self, executors: Vec<Executor>) -> Result<()> {
        let (mut builders, mut divided, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for executor in executors {
            let collected = match self.job {
                Some(Job::Pipeline(index)) => {
                    executor.retire(self.opener.context.compiled.spares(index))
                }
                _ => executor.into_collected(),
            };
            match collected {
                Collected::Table(_, builder) => builders.push(*builder),
                Collected::Divided(_, mut spiller) => divided.push(spiller.finish()?),
                other => others.push(other),
            }
        }
        match self.job.take() {
            Some(Job::Pause(index, step)) => {
                self.opener.paused[index] = Some(Paused { step, rows: Spilled::zip(divided) });
            }
            Some(Job::Pipeline(index)) if !builders.is_empty() => {
                Meter::time(self.opener.context.meter(index), || self.keep_table(index, builders))?
            }
            Some(Job::Pipeline(index)) => self.opener.collected[index] = others,
            None => return Err(Error::Internal("no work has started".into())),
        }
        Ok(())
    }

    fn keep_table(&mut self, index: usize, builders: Vec<Builder>) -> Result<()> {
        let context = &mut self.opener.context;
        let (table, spilled) = match Builder::finish(builders, &context.inputs.crew)? {
            Built::Whole(table) => (table, None),
            Built::Spilled(rows) => {
                let recipe = Recipe::of(&context.compiled.program().pipelines[index]);
                (
                    Builder::new(recipe, false, &context.inputs.pool)
                        .build(&context.inputs.crew)?,
                    Some(rows),
                )
            }
        };
        let (table, pool) = (Arc::new(table), self.duty.is_none().then_some(&context.inputs.pool));
        self.duty.take().into_iter().for_each(|duty| duty.fulfil(&table));
        context.tables[index] = Some((Joined::new(table, pool), spilled));
        Ok(())
    }

    /// Asks for a pipeline's table, if it builds one from an input that keeps those.
    fn claim(&self, index: usize) -> Result<Option<Claim>> {
        let Context { compiled, inputs, .. } = &self.opener.context;
        let program = compiled.program();
        let Pipeline { origin, slots, setup, steps, sink, .. } = &program.pipelines[index];
        let (Origin::Table { name, columns, .. }, Sink::Build { .. }) = (origin, sink) else {
            return Ok(None);
        };
        let Some(cache) = inputs.find_table(name)?.joins() else { return Ok(None) };
        let mut loops = Vec::new();
        for step in setup.iter().chain(steps) {
            match step {
                // What these compute is not in the recipe.
                Step::Parameter(..)
                | Step::Probe(_)
                | Step::Sift { .. }
                | Step::Transform { .. } => return Ok(None),
                Step::Kernel { call, .. } if call.is_hosted() => return Ok(None),
                Step::Loop { index, .. } if program.loops[*index].is_foreign() => return Ok(None),
                Step::Loop { index, .. } => loops.push(&program.loops[*index]),
                _ => {}
            }
        }
        let recipe = postcard::to_allocvec(&(columns, slots, setup, steps, sink, loops));
        Ok(Some(cache.claim(recipe.map_err(|error| Error::Internal(error.to_string()))?)))
    }
}
