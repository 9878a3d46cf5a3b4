//! Reads finished tables of groups.

use super::{GroupTable, LOOK_AHEAD};
use crate::hosting::lock;
use crate::{BATCH_ROWS, Column, Owner, Position, Selection, Source, for_width, kernels};
use arrow_buffer::Buffer;
use fusion_core::Result;
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// Yields the keys and accumulators of some tables, or of one share of their groups.
pub(crate) struct GroupSource {
    /// The last is read first.
    tables: Vec<(Arc<GroupTable>, Share)>,
    waiting: Records,
    /// The records of the current batch.
    batch: Vec<u32>,
    merged: Option<Arc<Merged>>,
}

/// What the table that merges some others needs of them, so that it neither hashes nor copies
/// their strings.
pub(super) struct Merged {
    /// Keeps their strings alive.
    _tables: Vec<Arc<GroupTable>>,
    /// Those of the source's current batch.
    hashes: Mutex<Vec<u32>>,
}

impl Merged {
    pub fn take_hashes(&self) -> Vec<u32> {
        std::mem::take(&mut lock(&self.hashes))
    }
}

/// The records of a table that are still to come.
#[derive(Default)]
struct Records {
    /// Their buckets.
    listed: Option<Vec<u64>>,
    /// Places in the list, or without one the records themselves.
    unread: Range<usize>,
}

/// Some of a table's groups.
#[derive(Clone)]
pub(super) enum Share {
    Records(Range<usize>),
    /// Those whose hashes start with the `bits` bits of `prefix`.
    Hashes {
        prefix: usize,
        bits: u32,
    },
}

impl GroupSource {
    pub fn new(table: Arc<GroupTable>) -> Self {
        let all = Share::Records(1..table.len() + 1);
        Self::of_shares(vec![(table, all)])
    }

    pub(super) fn of_shares(tables: Vec<(Arc<GroupTable>, Share)>) -> Self {
        GroupSource {
            waiting: Self::last_records(&tables),
            tables,
            batch: Vec::new(),
            merged: None,
        }
    }

    /// For the one table that takes all its batches.
    pub(super) fn merged(&mut self) -> Arc<Merged> {
        let _tables = self.tables.iter().map(|(table, _)| table.clone()).collect();
        self.merged.insert(Arc::new(Merged { _tables, hashes: Mutex::default() })).clone()
    }

    fn last_records(tables: &[(Arc<GroupTable>, Share)]) -> Records {
        tables.last().map(|(table, share)| table.records_of(share)).unwrap_or_default()
    }
}

impl GroupTable {
    /// The records of a share. A hash's top bits are its home, so their buckets lie together.
    fn records_of(&self, share: &Share) -> Records {
        let (prefix, bits) = match *share {
            Share::Records(ref unread) => return Records { listed: None, unread: unread.clone() },
            Share::Hashes { bits: 0, .. } => {
                return Records { listed: None, unread: 1..self.len() + 1 };
            }
            Share::Hashes { prefix, bits } => (prefix, bits),
        };
        let size = self.buckets.len();
        let (start, end) = ((prefix * size) >> bits, ((prefix + 1) * size).div_ceil(1 << bits));
        let displaced = self.buckets[end..].iter().chain(&self.buckets[..start]);
        let displaced = displaced.take_while(|&&bucket| bucket != 0);
        let mut listed = vec![0; end - start + displaced.clone().count() + 1];
        let mut count = 0;
        self.buckets[start..end].iter().chain(displaced).for_each(|&bucket| {
            listed[count] = bucket;
            count += usize::from((bucket != 0) & (bucket >> (64 - bits) == prefix as u64));
        });
        Records { listed: Some(listed), unread: 0..count }
    }

    fn field<T: bytemuck::Pod>(&self, records: &[u32], offset: usize) -> Vec<T> {
        let (bytes, stride): (&[u8], _) =
            (bytemuck::cast_slice(&self.records), self.layout.stride as usize);
        kernels::collect(records.iter().enumerate().map(|(at, &record)| {
            let ahead = records.get(at + LOOK_AHEAD).map_or(0, |&record| record as usize * stride);
            kernels::prefetch(bytes.as_ptr().wrapping_add(ahead + offset));
            bytemuck::pod_read_unaligned(
                &bytes[record as usize * stride + offset..][..size_of::<T>()],
            )
        }))
    }
}

impl Source for GroupSource {
    fn advance(&mut self) -> Result<Option<Position>> {
        if self.waiting.unread.is_empty() {
            self.tables.pop();
            self.waiting = Self::last_records(&self.tables);
        }
        let Some((table, _)) = self.tables.last() else { return Ok(None) };
        let Records { listed, unread } = &mut self.waiting;
        let next = unread.start..unread.end.min(unread.start + BATCH_ROWS);
        self.batch = match listed {
            Some(listed) => listed[next].iter().map(|&bucket| bucket as u32).collect(),
            None => (next.start as u32..next.end as u32).collect(),
        };
        self.batch.truncate(table.fitting_a_batch(&self.batch));
        if let Some((listed, merged)) = listed.as_ref().zip(self.merged.as_ref()) {
            let buckets = listed[unread.start..][..self.batch.len()].iter();
            *lock(&merged.hashes) = buckets.map(|bucket| (bucket >> 32) as u32).collect();
        }
        unread.start += self.batch.len();
        Ok(Some(Position { rows: self.batch.len(), morsel: 0 }))
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        let selected = selection.map(|selection| selection.gather(&self.batch));
        let (records, table) =
            (selected.as_ref().unwrap_or(&self.batch), &self.tables[self.tables.len() - 1].0);
        let (parts, owner) = (&table.layout.key.parts, Some(table.clone() as Owner));
        let (data_type, offset, null) = match parts.get(index) {
            Some(part) => (part.data_type, part.offset, part.null),
            None => {
                let accumulator = table.layout.accumulators[index - parts.len()];
                if accumulator.is_folded() {
                    return table.folded_column(index - parts.len(), records);
                }
                (accumulator.data_type, accumulator.offset as usize, None)
            }
        };
        let values =
            for_width!(data_type.width(), T => Buffer::from_vec(table.field::<T>(records, offset)));
        let validity = null
            .map(|offset| table.field::<u8>(records, offset).iter().map(|null| null ^ 1).collect());
        // SAFETY: the records hold values of this type, and the table owns their strings.
        Ok(unsafe {
            Column::from_parts(data_type, values, None, owner.filter(|_| data_type.is_view()))
        }
        .with_validity(validity))
    }
}
