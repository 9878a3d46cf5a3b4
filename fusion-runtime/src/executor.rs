//! One worker's run of one pipeline.

use crate::frame::{Constants, Frame};
use crate::hosting::{self, Task};
use crate::join::{Joined, Rounds, Turn};
use crate::metrics::Meter;
use crate::open::Context;
use crate::sink::Collected;
use crate::spares::{Spares, Works, compute_constants};
use crate::stage::Stage;
use crate::streams::{NoSource, Stream};
use crate::{Batch, Progress, Reservation, Source};
use fusion_core::program::{Origin, Pipeline, Step};
use fusion_core::{Error, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Where an executor's batches come from.
pub(crate) enum Feed {
    Source(Box<dyn Source>),
    /// The partitions of a join that has spilled, whose probe is the first step.
    Rounds(Box<Rounds>),
}

pub(crate) struct Executor {
    works: Box<Works>,
    /// Whether it runs all steps of its pipeline on a source, so that its works can be a spare.
    is_whole: bool,
    rounds: Option<Box<Rounds>>,
    /// The table of a round that has just ended.
    finished: Option<Arc<Joined>>,
    pub collected: Collected,
    /// Counts the source's buffers.
    held: Reservation,
    morsel: u64,
    /// The stage at which a row failed, and the error to raise once the rows before it are out.
    failure: Option<(usize, Error)>,
    /// The task that its source wakes.
    task: Option<Arc<Task>>,
    meter: Option<Arc<Meter>>,
    /// With a meter, the place among its counts of each stage that gives rows.
    counts: Vec<Option<usize>>,
}

impl Executor {
    /// Computes a pipeline's constant slots.
    pub fn set_up(context: &Context, pipeline: &Pipeline) -> Result<Constants> {
        let unknown = vec![None; pipeline.slots.len()];
        let mut frame = Frame::new(Box::new(NoSource), Vec::new(), &pipeline.slots, 0, unknown);
        compute_constants(context, &pipeline.setup, &mut frame)?;
        Ok(frame.constants)
    }

    /// Runs all steps of a pipeline.
    pub fn whole(
        context: &Context,
        pipeline: &Pipeline,
        source: Box<dyn Source>,
        collected: Collected,
    ) -> Result<Executor> {
        let constants = Executor::set_up(context, pipeline)?;
        Executor::new(
            context,
            pipeline,
            &pipeline.steps,
            Feed::Source(source),
            constants,
            collected,
        )
    }

    /// Runs some steps of a pipeline.
    pub fn new(
        context: &Context,
        pipeline: &Pipeline,
        steps: &[Step],
        feed: Feed,
        constants: Constants,
        collected: Collected,
    ) -> Result<Executor> {
        let names = match &pipeline.origin {
            Origin::Table { columns, .. } => columns.iter().map(|c| c.name.clone()).collect(),
            _ => Vec::new(),
        };
        let (source, sourced, rounds) = match feed {
            Feed::Source(source) => (source, pipeline.sourced, None),
            Feed::Rounds(rounds) => (Box::new(NoSource) as _, 0, Some(rounds)),
        };
        let frame = Frame::new(source, names, &pipeline.slots, sourced, constants);
        let steps = steps.iter().filter(|step| !context.skips(step));
        let stages: Vec<_> =
            steps.map(|step| Stage::new(context, step, &frame)).collect::<Result<_>>()?;
        let is_whole = rounds.is_none() && stages.len() == pipeline.steps.len();
        let works = Box::new(Works { frame, stages, parameters: context.parameters.clone() });
        Ok(Executor { rounds, is_whole, ..Executor::with(context, works, collected) })
    }

    /// Runs all steps of a pipeline, with works that have their source.
    pub fn with(context: &Context, works: Box<Works>, collected: Collected) -> Executor {
        Executor {
            works,
            is_whole: true,
            rounds: None,
            finished: None,
            collected,
            held: context.inputs.pool.reservation(),
            morsel: 0,
            failure: None,
            task: context.inputs.task.clone(),
            meter: None,
            counts: Vec::new(),
        }
    }

    /// `earlier` are the steps of its pipeline that come before its own.
    pub fn metered(self, meter: Option<Arc<Meter>>, earlier: &[Step]) -> Executor {
        let mut places = earlier.iter().filter(|step| step.gives_rows()).count()..;
        let stages = if meter.is_some() { &self.works.stages[..] } else { &[] };
        let counts = stages.iter().map(|own| own.gives_rows().then(|| places.next())?).collect();
        Executor { meter, counts, ..self }
    }

    pub fn into_collected(self) -> Collected {
        self.collected
    }

    /// The same for one of the pipeline that has these spares.
    pub fn retire(self, spares: &Spares) -> Collected {
        if self.is_whole && self.failure.is_none() {
            spares.give(self.works);
        }
        self.collected
    }

    /// The part of a spilled table that all its probing rows have now met, if the last step ended one.
    pub fn take_finished(&mut self) -> Option<Arc<Joined>> {
        self.finished.take()
    }

    /// Runs a stream of expressions on one batch, in place of its source's. It gives the rows before
    /// any failure.
    pub fn apply(&mut self, batch: Batch) -> Result<(Vec<Batch>, Option<Error>)> {
        // A failure may have left part of the last batch.
        self.failure = None;
        self.works.stages.iter_mut().for_each(Stage::drop_rest);
        self.works.frame.load(0.., batch);
        let (mut next, mut batches) = (Some(0), Vec::new());
        while let Some(stage) = next {
            if let Progress::Batch(batch) = self.run_from(stage)? {
                batches.push(batch);
            }
            next = self.unfinished_stage();
        }
        Ok((batches, self.failure.take().map(|(_, error)| error)))
    }

    /// The stage that has the next rows. Those of a stage before a failure come after it.
    fn unfinished_stage(&self) -> Option<usize> {
        let failed = self.failure.as_ref().map_or(0, |(stage, _)| *stage);
        self.works.stages.iter().rposition(Stage::has_more).filter(|&stage| stage >= failed)
    }

    fn run_from(&mut self, first: usize) -> Result<Progress> {
        for (index, stage) in self.works.stages.iter_mut().enumerate().skip(first) {
            if self.works.frame.live() == 0 && !stage.has_more() {
                return Ok(Progress::Working);
            }
            // A later step sees only earlier rows, so its failure comes first.
            if let Some(error) = stage.run(&mut self.works.frame, self.collected.groups())? {
                self.failure = Some((index, error));
            }
            if let Some((meter, &Some(place))) = self.meter.as_ref().zip(self.counts.get(index)) {
                meter.given[place].fetch_add(self.works.frame.live() as u64, Relaxed);
            }
        }
        if self.works.frame.live() == 0 {
            return Ok(Progress::Working);
        }
        if let Some(meter) = &self.meter {
            meter.rows_out.fetch_add(self.works.frame.live() as u64, Relaxed);
        }
        self.collected.push(&mut self.works.frame, self.morsel)
    }

    /// Moves to the next batch, which may have no rows.
    fn advance(&mut self) -> Result<bool> {
        let Some(rounds) = &mut self.rounds else {
            let is_futile = self.works.stages.iter().any(Stage::is_futile);
            let (task, morsel) = (self.task.as_deref(), self.morsel);
            let position = match is_futile {
                true => None,
                false => {
                    self.works.frame.advance(|source| hosting::advance(source, task, morsel))?
                }
            };
            if let Some((meter, position)) = self.meter.as_ref().zip(position) {
                meter.rows_in.fetch_add(position.rows as u64, Relaxed);
            }
            self.morsel = position.map_or(self.morsel, |position| position.morsel);
            self.held.set(self.works.frame.source_bytes());
            return Ok(position.is_some());
        };
        let Some(Stage::Probe(prober)) = self.works.stages.first_mut() else {
            return Err(Error::Internal("rounds need a probe".into()));
        };
        self.works.frame.clear();
        self.finished = None;
        match rounds.step(prober)? {
            Turn::Rows(batch) => self.works.frame.load(rounds.slots().iter().copied(), batch),
            Turn::Finished(joined) => self.finished = Some(joined),
            Turn::Working => {}
            Turn::Done => return Ok(false),
        }
        Ok(true)
    }

    fn work(&mut self) -> Result<Progress> {
        self.held.pool().check_cancelled()?;
        if self.collected.must_spill() {
            self.collected.spill()?;
        }
        match (self.unfinished_stage(), &self.failure) {
            (Some(stage), _) => self.run_from(stage),
            (None, Some((_, error))) => Err(error.clone()),
            _ => match self.advance()? {
                true => self.run_from(0),
                false => self.collected.end().map(|()| Progress::Done),
            },
        }
    }
}

impl Stream for Executor {
    fn step(&mut self) -> Result<Progress> {
        Meter::time(self.meter.clone(), || self.work())
    }

    fn morsel(&self) -> u64 {
        self.morsel
    }
}
