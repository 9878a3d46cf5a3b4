//! What a worker's sink holds.

use crate::frame::Frame;
use crate::groups::{GroupTable, Grouper};
use crate::join::{Builder, Recipe};
use crate::open::Context;
use crate::sort::{Ordering, Sorter};
use crate::spill::Spiller;
use crate::{Progress, Reservation};
use fusion_core::program::{Origin, Pipeline, Sink, Slot};
use fusion_core::{Error, Result, SortOrder};

/// Each with the slots that it takes.
pub(crate) enum Collected {
    /// Nothing: its batches go to whoever steps the pipeline.
    Stream(Vec<Slot>),
    Groups(Box<Grouper>),
    /// With several workers, rows get their morsel as a last key, to keep ties in order.
    Rows {
        slots: Vec<Slot>,
        sorter: Box<Sorter>,
        adds_morsel: bool,
    },
    Table(Vec<Slot>, Box<Builder>),
    /// Rows on their way to a join whose table has spilled.
    Divided(Vec<Slot>, Box<Spiller>),
}

impl Collected {
    /// An empty sink for one of a pipeline's workers. `level` is that of a [`Grouper`].
    pub fn new(pipeline: &Pipeline, context: &Context, level: Option<u32>, alone: bool) -> Self {
        let (mut slots, pool) = (pipeline.sink.inputs(), &context.inputs.pool);
        match &pipeline.sink {
            Sink::Stream(_) => Collected::Stream(slots),
            Sink::Aggregate { layout, .. } => {
                Collected::Groups(Box::new(Grouper::new(layout, level, pool)))
            }
            Sink::Build { may_spill, .. } => {
                // A table that other runs share must be whole.
                let is_shared = matches!(&pipeline.origin, Origin::Table { name, .. }
                    if context.inputs.find_table(name).is_ok_and(|table| table.joins().is_some()));
                let builder = Builder::new(Recipe::of(pipeline), *may_spill && !is_shared, pool);
                Collected::Table(slots, Box::new(builder))
            }
            Sink::Sort { keys, columns, limit } => {
                slots.sort_unstable();
                slots.dedup();
                let position = |slot: &Slot| slots.partition_point(|own| own < slot);
                let keys = keys.iter().map(|(slot, order)| (position(slot), *order));
                let ordering = Ordering {
                    keys: keys
                        .chain((!alone).then_some((slots.len(), SortOrder::ASCENDING)))
                        .collect(),
                    outputs: columns.iter().map(position).collect(),
                    limit: limit.map_or(usize::MAX, |limit| limit as usize),
                };
                let sorter = Box::new(Sorter::new(ordering, pool));
                Collected::Rows { slots, sorter, adds_morsel: !alone }
            }
        }
    }

    pub fn groups(&mut self) -> Option<&mut GroupTable> {
        if let Collected::Groups(grouper) = self { Some(&mut grouper.table) } else { None }
    }

    pub fn into_groups(self) -> Result<Grouper> {
        match self {
            Collected::Groups(grouper) => Ok(*grouper),
            _ => Err(Error::Internal("a pipeline has no groups".into())),
        }
    }

    /// Takes the frame's live rows, of which there are some.
    pub fn push(&mut self, frame: &mut Frame, morsel: u64) -> Result<Progress> {
        match self {
            Collected::Stream(slots) => return frame.batch(slots).map(Progress::Batch),
            Collected::Groups(grouper) => grouper.account(),
            Collected::Rows { slots, sorter, adds_morsel } => {
                // The other columns are then read only for the few rows that may be among the first.
                if let Some(&key) = sorter.deciding_key().and_then(|key| slots.get(key)) {
                    let wanted = sorter.may_want(&frame.column(key)?);
                    frame.filter(&wanted);
                    if frame.live() == 0 {
                        return Ok(Progress::Working);
                    }
                }
                sorter.push(&frame.batch(slots)?, adds_morsel.then_some(morsel))?;
            }
            Collected::Table(slots, builder) => builder.push(morsel, &frame.batch(slots)?)?,
            Collected::Divided(slots, spiller) => spiller.push(&frame.batch(slots)?)?,
        }
        Ok(Progress::Working)
    }

    fn held(&self) -> Option<&Reservation> {
        match self {
            Collected::Groups(grouper) => Some(&grouper.held),
            Collected::Rows { sorter, .. } => Some(&sorter.held),
            Collected::Table(_, builder) => Some(&builder.held),
            Collected::Stream(_) | Collected::Divided(..) => None,
        }
    }

    pub fn must_spill(&self) -> bool {
        self.held().is_some_and(Reservation::must_spill)
    }

    /// Moves what it holds to disk, if it can.
    pub fn spill(&mut self) -> Result<()> {
        match self {
            Collected::Groups(grouper) => grouper.spill(),
            Collected::Rows { sorter, .. } => sorter.spill(),
            Collected::Table(_, builder) => builder.spill(),
            Collected::Stream(_) | Collected::Divided(..) => Ok(()),
        }
    }

    /// Spills the rest if some is on disk, while that can still be done on the worker's thread.
    pub fn end(&mut self) -> Result<()> {
        match self {
            Collected::Groups(grouper) if grouper.has_spilled() => grouper.spill(),
            Collected::Rows { sorter, .. } if sorter.has_spilled() => sorter.spill(),
            _ => Ok(()),
        }
    }
}
