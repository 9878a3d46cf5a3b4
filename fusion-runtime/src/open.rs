//! Starts the workers of a pipeline, and with them those of the pipelines that it streams from.

use crate::executor::{Executor, Feed};
use crate::frame::Constants;
use crate::groups::{EarlyGroups, GroupSource, MergedGroups, Parts};
use crate::join::{Joined, Leftovers, Recipe, Rounds};
use crate::metrics::{Meter, Meters};
use crate::sink::Collected;
use crate::sort::Sorter;
use crate::spill::{Spilled, Spiller};
use crate::streams::{Chain, Limit, OneRow, Stream};
use crate::window::Windows;
use crate::{Compiled, Inputs, ScanRequest, Source};
use fusion_core::program::{Origin, Pipeline, Probe, Sink, Slot, Step};
use fusion_core::{Condition, Error, Result, Scalar};
use std::sync::Arc;

/// What the steps of a run are made from.
pub(crate) struct Context {
    pub compiled: Compiled,
    pub inputs: Inputs,
    pub parameters: Vec<Scalar>,
    /// One for each pipeline, if the run is observed.
    pub meters: Meters,
    /// The table that each pipeline has built, until its probe has started.
    pub tables: Vec<Option<Finished>>,
}

/// A join's table. One that has spilled is empty, and has its rows beside it.
type Finished = (Arc<Joined>, Option<Vec<Spilled>>);

impl Context {
    pub fn joined(&self, pipeline: usize) -> Result<Arc<Joined>> {
        let joined = self.tables[pipeline].as_ref().map(|(joined, _)| joined.clone());
        joined.ok_or_else(|| Error::Internal("a join's table is not built".into()))
    }

    pub fn has_spilled(&self, pipeline: usize) -> bool {
        matches!(self.tables[pipeline], Some((_, Some(_))))
    }

    /// Whether a step is left out, as one that sifts by a spilled table is.
    pub fn skips(&self, step: &Step) -> bool {
        matches!(step, Step::Sift { table, .. } if self.has_spilled(*table))
    }

    pub fn without_tables(&self) -> Context {
        let (compiled, inputs) = (self.compiled.clone(), self.inputs.clone());
        let (parameters, meters, tables) = (self.parameters.clone(), Vec::new(), Vec::new());
        Context { compiled, inputs, parameters, meters, tables }
    }

    pub fn meter(&self, pipeline: usize) -> Option<Arc<Meter>> {
        self.meters.get(pipeline).cloned()
    }
}

/// A pipeline whose rows have got as far as the probe of a spilled table, and wait on disk.
pub(crate) struct Paused {
    pub step: usize,
    pub rows: Vec<Spilled>,
}

/// What finished work has left for later pipelines.
pub(crate) struct Opener {
    pub context: Context,
    /// For each pipeline, what each of its workers collected.
    pub collected: Vec<Vec<Collected>>,
    pub paused: Vec<Option<Paused>>,
    /// Each aggregation that has been read, and how many more pipelines will.
    pub shared: Vec<(usize, Parts, usize)>,
}

fn boxed(source: impl Source + 'static) -> Box<dyn Source> {
    Box::new(source)
}

fn probe_at(pipeline: &Pipeline, step: usize) -> Option<&Probe> {
    if let Some(Step::Probe(probe)) = pipeline.steps.get(step) { Some(probe) } else { None }
}

/// The slots that go to disk ahead of a probe: its keys, and then all others that matter.
fn paused_slots(pipeline: &Pipeline, step: usize) -> Vec<Slot> {
    let keys = probe_at(pipeline, step).map_or(&[][..], |probe| &probe.keys);
    let others = pipeline.live_slots(step).into_iter().filter(|slot| !keys.contains(slot));
    keys.iter().copied().chain(others).collect()
}

impl Opener {
    /// The next probe of a spilled table in a pipeline or its streams, as a pipeline and a step.
    pub fn next_pause(&self, index: usize) -> Option<(usize, usize)> {
        let pipeline = &self.context.compiled.program().pipelines[index];
        let (streams, first) = match &self.paused[index] {
            Some(paused) => (&[][..], paused.step + 1),
            None => (pipeline.origin.streams(), 0),
        };
        let has_spilled = |&step: &usize| {
            probe_at(pipeline, step).is_some_and(|probe| self.context.has_spilled(probe.table))
        };
        let own = || (first..pipeline.steps.len()).find(has_spilled).map(|step| (index, step));
        streams.iter().find_map(|&input| self.next_pause(input)).or_else(own)
    }

    /// Starts a pipeline on at least one and at most `workers` workers.
    pub fn open(&mut self, index: usize, workers: usize) -> Result<Vec<Executor>> {
        self.open_until(index, None, workers)
    }

    /// The same, but given a `pause`, its rows go to disk ahead of that step.
    pub fn open_until(
        &mut self,
        index: usize,
        pause: Option<usize>,
        workers: usize,
    ) -> Result<Vec<Executor>> {
        let compiled = self.context.compiled.clone();
        let pipelines = &compiled.program().pipelines;
        let pipeline = &pipelines[index];
        let workers = match &pipeline.sink {
            Sink::Aggregate { layout, .. } if layout.minds_order() => 1,
            _ => workers,
        };
        let is_whole = pause.is_none()
            && self.paused[index].is_none()
            && !pipeline.steps.iter().any(|step| self.context.skips(step));
        let mut spare =
            if is_whole { compiled.spares(index).take(&self.context, pipeline)? } else { None };
        let computed = match spare {
            Some(_) => Constants::new(),
            None => Executor::set_up(&self.context, pipeline)?,
        };
        let table_at = |step| probe_at(pipeline, step).map_or(index, |probe| probe.table);
        let (first, feeds): (_, Vec<Feed>) = match self.paused[index].take() {
            Some(Paused { step, rows }) => {
                let table = self.context.tables[table_at(step)].as_mut().and_then(|t| t.1.take());
                let recipe = Recipe::of(&pipelines[table_at(step)]);
                let (sides, slots) =
                    ([table.unwrap_or_default(), rows], paused_slots(pipeline, step));
                let rounds =
                    Rounds::start(recipe, sides, slots, workers, &self.context.inputs.pool);
                (step, rounds.into_iter().map(Box::new).map(Feed::Rounds).collect())
            }
            None => {
                let constants = spare.as_ref().map_or(&computed, |own| &own.frame.constants);
                let sources = self.sources(pipeline, constants, workers)?;
                (0, sources.into_iter().map(Feed::Source).collect())
            }
        };
        let steps = &pipeline.steps[first..pause.unwrap_or(pipeline.steps.len())];
        let level = matches!(pipeline.sink, Sink::Aggregate { merge: Some(_), .. }).then_some(0);
        let alone = feeds.len() == 1;
        let constants = match &spare {
            Some(spare) if !alone => spare.frame.constants.clone(),
            _ => computed,
        };
        let mut start = |feed| {
            let sink = match pause {
                None => Collected::new(pipeline, &self.context, level, alone),
                Some(step) => {
                    let slots = paused_slots(pipeline, step);
                    let types = slots.iter().map(|&slot| pipeline.slots[slot].data_type).collect();
                    let key = Recipe::of(&pipelines[table_at(step)]).layout;
                    Collected::Divided(
                        slots,
                        Box::new(Spiller::new(&self.context.inputs.pool, types, &key, 0)?),
                    )
                }
            };
            match (spare.take(), feed) {
                (Some(mut works), Feed::Source(source)) => {
                    works.frame.replace_source(source);
                    Ok(Executor::with(&self.context, works, sink))
                }
                (_, feed) => {
                    Executor::new(&self.context, pipeline, steps, feed, constants.clone(), sink)
                }
            }
        };
        let mut executors = Vec::with_capacity(feeds.len());
        for feed in feeds {
            executors
                .push(start(feed)?.metered(self.context.meter(index), &pipeline.steps[..first]));
        }
        for step in steps {
            if let Step::Probe(probe) = step {
                self.context.tables[probe.table] = None;
            }
        }
        Ok(executors)
    }

    fn sources(
        &mut self,
        pipeline: &Pipeline,
        constants: &Constants,
        workers: usize,
    ) -> Result<Vec<Box<dyn Source>>> {
        Ok(match &pipeline.origin {
            Origin::Table { name, columns, condition } => {
                let own = condition.map(&mut |&slot| {
                    constants[slot].as_ref().map_or(Scalar::Null, |value| value.values().get(0))
                });
                let mut all = self.join_conditions(pipeline)?;
                all.insert(0, own);
                let request =
                    ScanRequest { columns: columns.clone(), condition: Condition::All(all) };
                self.context.inputs.scan(name, &request, workers)?
            }
            &Origin::Groups(input) => self.groups(input, workers)?,
            Origin::EarlyGroups(input) => {
                self.open(*input, workers)?.into_iter().map(EarlyGroups::new).map(boxed).collect()
            }
            Origin::Union(inputs) => {
                let opened = inputs.iter().map(|&input| self.open(input, workers));
                let executors = opened.collect::<Result<Vec<_>>>()?;
                Chain::deal(executors.into_iter().flatten().map(Stream::into_source), workers)
            }
            Origin::Leftovers { input, table, fate, padding } => {
                let whole = Some(self.context.joined(*table)?)
                    .filter(|_| !self.context.has_spilled(*table));
                let leftovers = Leftovers::new(self.open(*input, workers)?, whole, *fate, padding);
                leftovers.into_iter().map(Stream::into_source).collect()
            }
            Origin::Window { input, layout } => {
                let input = self.open(*input, 1)?.remove(0);
                vec![Windows::new(input, layout, &self.context.inputs.pool).into_source()]
            }
            Origin::Sorted(input) => {
                let sorters = self.collected[*input].drain(..).filter_map(|each| match each {
                    Collected::Rows { sorter, .. } => Some(*sorter),
                    _ => None,
                });
                Sorter::finish(sorters.collect(), workers, &self.context.inputs.crew)?
            }
            &Origin::Limit { input, offset, count } => {
                let input = self.open(input, 1)?.remove(0);
                vec![Limit { input, skip: offset, keep: count }.into_source()]
            }
            Origin::OneRow => vec![OneRow::default().into_source()],
            Origin::Pairs => return Err(Error::Internal("only a probe has pairs".into())),
        })
    }

    fn groups(&mut self, input: usize, workers: usize) -> Result<Vec<Box<dyn Source>>> {
        let (parts, readers) = match self.shared.iter().position(|(own, ..)| *own == input) {
            Some(at) => {
                let (_, parts, readers) = self.shared.swap_remove(at);
                (parts, readers)
            }
            None => {
                let pipelines = self.context.compiled.program().pipelines.iter();
                let readers = pipelines
                    .filter(|own| matches!(own.origin, Origin::Groups(read) if read == input))
                    .count();
                if let [Collected::Groups(only)] = &self.collected[input][..]
                    && readers == 1
                    && !only.has_spilled()
                    && let Some(Collected::Groups(only)) = self.collected[input].pop()
                {
                    return Ok(vec![boxed(GroupSource::new(only.into_table()))]);
                }
                let groupers = self.collected[input].drain(..).map(Collected::into_groups);
                (Parts::of(groupers.collect::<Result<_>>()?, workers)?, readers)
            }
        };
        self.shared.extend((readers > 1).then(|| (input, parts.clone(), readers - 1)));
        let merge =
            self.merge_of(input).ok_or_else(|| Error::Internal("groups have no merge".into()))?;
        Ok(MergedGroups::sources(parts, &self.context, merge, workers))
    }

    /// What the scan's columns must meet for the pipeline's joins to keep a row.
    fn join_conditions(&self, pipeline: &Pipeline) -> Result<Vec<Condition>> {
        let mut conditions = Vec::new();
        for step in &pipeline.steps {
            let (table, keys) = match step {
                Step::Probe(probe) if probe.fate.needs_match() => (probe.table, &probe.keys),
                Step::Sift { table, keys, .. } => (*table, keys),
                _ => continue,
            };
            let joined = self.context.joined(table)?;
            let scanned = keys.iter().enumerate().filter(|(_, slot)| **slot < pipeline.sourced);
            conditions.extend(scanned.map(|(part, &column)| joined.table.condition(part, column)));
        }
        Ok(conditions)
    }

    fn merge_of(&self, index: usize) -> Option<&Pipeline> {
        let sink = &self.context.compiled.program().pipelines[index].sink;
        if let Sink::Aggregate { merge, .. } = sink { merge.as_deref() } else { None }
    }
}
