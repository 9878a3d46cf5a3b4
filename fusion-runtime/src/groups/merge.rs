//! Merges the groups that several workers have collected, or that have been spilled.
//!
//! Groups are merged a part at a time and handed on, so no second copy of them all is made.

use super::source::Share;
use super::{GroupSource, GroupTable, Grouper, ascending};
use crate::executor::Executor;
use crate::hosting::lock;
use crate::open::Context;
use crate::sink::Collected;
use crate::spill::Spilled;
use crate::streams::Stream;
use crate::{BATCH_ROWS, Column, Position, Progress, Selection, Source};
use fusion_core::program::Pipeline;
use fusion_core::{Error, Result};
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// A share of tables in memory has at most about this many groups, so that it merges in the cache.
const SHARE_GROUPS: usize = 4 * BATCH_ROWS;

/// All the groups with certain keys.
#[derive(Clone)]
enum Part {
    InMemory(Vec<(Arc<GroupTable>, Share)>),
    /// With how often its rows have been divided.
    OnDisk(Spilled, u32),
}

/// Yields the groups of the parts that it takes from a queue.
pub(crate) struct MergedGroups {
    context: Context,
    merge: Arc<Pipeline>,
    queue: Arc<Mutex<Vec<Part>>>,
    merging: Option<(Executor, u32)>,
    ready: Option<GroupSource>,
}

fn in_memory(groupers: &mut [Grouper], workers: usize) -> Result<Vec<Part>> {
    let ascend = groupers.iter().all(|own| own.table.ascends);
    if !ascend {
        groupers.iter_mut().try_for_each(|own| own.table.make_buckets())?;
    }
    let tables: Vec<_> = groupers.iter_mut().map(Grouper::take).collect();
    if ascend {
        let part = |slice: Vec<Range<usize>>| {
            let taken =
                tables.iter().cloned().zip(slice).filter(|(_, records)| !records.is_empty());
            Part::InMemory(taken.map(|(table, records)| (table, Share::Records(records))).collect())
        };
        let slices = ascending::slices(&tables.iter().map(|table| &**table).collect::<Vec<_>>());
        return Ok(slices.into_iter().rev().map(part).collect());
    }
    let groups: usize = tables.iter().map(|table| table.len()).sum();
    let shares = (groups / SHARE_GROUPS).max(workers.min(groups / BATCH_ROWS));
    let bits = shares.next_power_of_two().ilog2();
    let share =
        |prefix| tables.iter().map(move |table| (table.clone(), Share::Hashes { prefix, bits }));
    Ok((0..1 << bits).map(|prefix| Part::InMemory(share(prefix).collect())).collect())
}

/// The finished tables of an aggregation, which any number of pipelines can read.
#[derive(Clone)]
pub(crate) struct Parts(Vec<Part>);

impl Parts {
    pub fn of(mut groupers: Vec<Grouper>, workers: usize) -> Result<Parts> {
        if !groupers.iter().any(Grouper::has_spilled) {
            return in_memory(&mut groupers, workers).map(Parts);
        }
        let all = groupers.into_iter().map(Grouper::into_partitions);
        let partitions = Spilled::zip(all.collect::<Result<Vec<_>>>()?);
        Ok(Parts(partitions.into_iter().map(|rows| Part::OnDisk(rows, 1)).collect()))
    }
}

impl MergedGroups {
    pub fn sources(
        Parts(parts): Parts,
        context: &Context,
        merge: &Pipeline,
        workers: usize,
    ) -> Vec<Box<dyn Source>> {
        let workers = workers.min(parts.len()).max(1);
        let (queue, merge) = (Arc::new(Mutex::new(parts)), Arc::new(merge.clone()));
        let source = |_| {
            let (context, merge, queue) = (context.without_tables(), merge.clone(), queue.clone());
            Box::new(MergedGroups { context, merge, queue, merging: None, ready: None }) as _
        };
        (0..workers).map(source).collect()
    }

    fn start(&self, part: Part) -> Result<(Executor, u32)> {
        let level = if let Part::OnDisk(_, level) = part { level } else { 0 };
        let mut sink = Collected::new(&self.merge, &self.context, Some(level), true);
        let source: Box<dyn Source> = match part {
            Part::InMemory(shares) => {
                let bits =
                    if let [(_, Share::Hashes { bits, .. }), ..] = shares[..] { bits } else { 0 };
                let mut source = GroupSource::of_shares(shares);
                if let Some(table) = sink.groups().filter(|_| bits > 0) {
                    (table.shared_bits, table.ascends) = (bits, false);
                    table.merged = Some(source.merged());
                    table.reserve(SHARE_GROUPS)?;
                }
                Box::new(source)
            }
            Part::OnDisk(rows, _) => Box::new(rows.reader()),
        };
        Ok((Executor::whole(&self.context, &self.merge, source, sink)?, level))
    }

    /// Does a step of merging, unless there is nothing left.
    fn work(&mut self) -> Result<bool> {
        let queue = || lock(&self.queue);
        let Some((mut executor, level)) = self.merging.take() else {
            let Some(part) = queue().pop() else { return Ok(false) };
            match part {
                Part::InMemory(only) if only.len() == 1 => {
                    self.ready = Some(GroupSource::of_shares(only))
                }
                part => self.merging = Some(self.start(part)?),
            }
            return Ok(true);
        };
        if !matches!(executor.step()?, Progress::Done) {
            self.merging = Some((executor, level));
            return Ok(true);
        }
        let mut grouper = executor.into_collected().into_groups()?;
        if grouper.has_spilled() {
            let partitions = grouper.into_partitions()?;
            queue().extend(partitions.into_iter().map(|rows| Part::OnDisk(rows, level + 1)));
        } else {
            self.ready = Some(GroupSource::new(grouper.take()));
        }
        Ok(true)
    }
}

impl Source for MergedGroups {
    fn advance(&mut self) -> Result<Option<Position>> {
        if let Some(position) = self.ready.as_mut().map_or(Ok(None), Source::advance)? {
            return Ok(Some(position));
        }
        self.ready = None;
        Ok(self.work()?.then_some(Position { rows: 0, morsel: 0 }))
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        let ready =
            self.ready.as_mut().ok_or_else(|| Error::Internal("no groups are ready".into()));
        ready?.column(index, selection)
    }
}
