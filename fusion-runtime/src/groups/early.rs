//! An aggregation that hands on its groups before its input ends.

use super::GroupSource;
use crate::executor::Executor;
use crate::sink::Collected;
use crate::streams::Stream;
use crate::{Column, Position, Progress, Selection, Source};
use fusion_core::{Error, Result};

/// A table of this size is handed on.
const FULL_BYTES: usize = 256 << 20;
/// From this many groups on, a table is given up if they are more than `POOR_PERCENT` of its searches.
const JUDGED_GROUPS: usize = 100_000;
const POOR_PERCENT: usize = 90;

pub(crate) struct EarlyGroups {
    input: Option<Executor>,
    ready: Option<GroupSource>,
}

impl EarlyGroups {
    pub fn new(input: Executor) -> Self {
        EarlyGroups { input: Some(input), ready: None }
    }
}

impl Source for EarlyGroups {
    fn advance(&mut self) -> Result<Option<Position>> {
        if let Some(position) = self.ready.as_mut().map_or(Ok(None), Source::advance)? {
            return Ok(Some(position));
        }
        self.ready = None;
        let Some(input) = &mut self.input else { return Ok(None) };
        // The host has a chance to raise the limit between two steps.
        let was_crowded = input.collected.must_spill();
        let done = matches!(input.step()?, Progress::Done);
        let Collected::Groups(grouper) = &mut input.collected else {
            return Err(Error::Internal("early groups need an aggregation".into()));
        };
        let table = &mut grouper.table;
        table.gave_up |=
            table.len() >= JUDGED_GROUPS && table.len() * 100 > table.searches * POOR_PERCENT;
        let is_full = table.bytes() >= FULL_BYTES || was_crowded && grouper.held.must_spill();
        if done || is_full || table.gave_up && table.len() > 0 {
            self.ready = Some(GroupSource::new(grouper.take()));
        }
        self.input.take_if(|_| done);

        if self.ready.is_some() {
            self.advance()
        } else {
            Ok(Some(Position { rows: 0, morsel: 0 }))
        }
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        self.ready
            .as_mut()
            .ok_or_else(|| Error::Internal("no groups are ready".into()))?
            .column(index, selection)
    }
}
