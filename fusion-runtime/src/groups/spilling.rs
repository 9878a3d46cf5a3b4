//! An aggregation that outgrows its memory.
//!
//! It writes its groups to disk by the hash of their keys, and starts an empty table. At the end
//! each partition is merged on its own, by an aggregation that may itself spill.

use super::{GroupSource, GroupTable};
use crate::spill::{Spilled, Spiller};
use crate::{Batch, Pool, Reservation};
use fusion_core::Result;
use fusion_core::layout::GroupLayout;
use std::sync::Arc;

/// Rows that have been divided this often are few, or else their hashes are all the same.
const DEEPEST_LEVEL: u32 = 6;

/// One worker's groups.
pub(crate) struct Grouper {
    pub table: GroupTable,
    pub held: Reservation,
    /// How often its input has been divided. `None` if it hands on its groups and never spills.
    level: Option<u32>,
    spiller: Option<Spiller>,
}

impl Grouper {
    pub fn new(layout: &GroupLayout, level: Option<u32>, pool: &Pool) -> Grouper {
        let level = level.filter(|&level| level < DEEPEST_LEVEL && !layout.key.parts.is_empty());
        let ascends = super::ascending::can_ascend(&layout.key);
        Grouper {
            table: GroupTable { ascends, ..GroupTable::new(layout) },
            held: pool.reservation(),
            level,
            spiller: None,
        }
    }

    pub fn account(&mut self) {
        self.held.set(self.table.bytes_while_growing());
    }

    /// Takes out the table, and starts an empty one.
    pub fn take(&mut self) -> Arc<GroupTable> {
        self.table.complete_folds();
        let GroupTable { gave_up, shared_bits, ascends, ref layout, .. } = self.table;
        let merged = self.table.merged.clone();
        let next = GroupTable { gave_up, shared_bits, ascends, merged, ..GroupTable::new(layout) };
        let (table, mut held) =
            (std::mem::replace(&mut self.table, next), self.held.pool().reservation());
        self.held.set(0);
        held.set(table.bytes());
        Arc::new(GroupTable { _held: Some(held), ..table })
    }

    /// The same where no more rows follow.
    pub fn into_table(mut self) -> Arc<GroupTable> {
        self.table.complete_folds();
        self.held.set(self.table.bytes());
        Arc::new(GroupTable { _held: Some(self.held), ..self.table })
    }

    pub fn has_spilled(&self) -> bool {
        self.spiller.is_some()
    }

    pub fn spill(&mut self) -> Result<()> {
        let Some(level) = self.level else { return Ok(()) };
        let GroupLayout { key, accumulators, .. } = &self.table.layout;
        let keys = key.parts.iter().map(|part| part.data_type);
        let types: Vec<_> = keys.chain(accumulators.iter().map(|each| each.data_type)).collect();
        let (width, new) = (types.len(), || Spiller::new(self.held.pool(), types, key, level));
        let mut spiller = self.spiller.take().map_or_else(new, Ok)?;
        let mut groups = GroupSource::new(self.take());
        while let Some(batch) = Batch::next_of(&mut groups, width)? {
            spiller.push(&batch)?;
        }
        self.spiller = Some(spiller);
        Ok(())
    }

    /// Spills what is left, and gives the partitions.
    pub(super) fn into_partitions(mut self) -> Result<Vec<Spilled>> {
        self.spill()?;
        self.spiller.map_or(Ok(Vec::new()), |mut spiller| spiller.finish())
    }
}
