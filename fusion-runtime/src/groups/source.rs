//! Reads finished tables of groups.

use super::GroupTable;
use crate::{BATCH_ROWS, Column, Owner, Position, Selection, Source, for_width, kernels};
use arrow_buffer::Buffer;
use fusion_core::Result;
use std::ops::Range;
use std::sync::Arc;

/// Yields the keys and accumulators of some tables, or of one share of their groups.
pub(crate) struct GroupSource {
    /// The last is read first.
    tables: Vec<Arc<GroupTable>>,
    share: Share,
    waiting: Records,
    /// The records of the current batch.
    batch: Vec<u32>,
}

/// The records of a table that are still to come.
#[derive(Default)]
struct Records {
    listed: Option<Vec<u32>>,
    /// Places in the list, or without one the records themselves.
    unread: Range<usize>,
}

/// The groups whose hashes start with the `bits` bits of `prefix`.
#[derive(Clone, Copy, Default)]
pub(super) struct Share {
    pub prefix: usize,
    pub bits: u32,
}

impl GroupSource {
    pub fn new(table: Arc<GroupTable>) -> Self {
        Self::of_share(vec![table], Share::default())
    }

    pub(super) fn of_share(tables: Vec<Arc<GroupTable>>, share: Share) -> Self {
        let waiting = tables.last().map(|table| table.records_of(share)).unwrap_or_default();
        GroupSource { tables, share, waiting, batch: Vec::new() }
    }
}

impl GroupTable {
    /// The records of a share. A hash's top bits are its home, so their buckets lie together.
    fn records_of(&self, Share { prefix, bits }: Share) -> Records {
        if bits == 0 {
            return Records { listed: None, unread: 1..self.len() + 1 };
        }
        let size = self.buckets.len();
        let (start, end) = ((prefix * size) >> bits, ((prefix + 1) * size).div_ceil(1 << bits));
        let displaced = self.buckets[end..].iter().chain(&self.buckets[..start]);
        let displaced = displaced.take_while(|&&bucket| bucket != 0);
        let mut listed = vec![0; end - start + displaced.clone().count() + 1];
        let mut count = 0;
        self.buckets[start..end].iter().chain(displaced).for_each(|&bucket| {
            listed[count] = bucket as u32;
            count += usize::from((bucket != 0) & (bucket >> (64 - bits) == prefix as u64));
        });
        Records { listed: Some(listed), unread: 0..count }
    }

    fn field<T: bytemuck::Pod>(&self, records: &[u32], offset: usize) -> Vec<T> {
        let (bytes, stride): (&[u8], _) =
            (bytemuck::cast_slice(&self.records), self.layout.stride as usize);
        kernels::collect(records.iter().map(|&record| {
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
            self.waiting =
                self.tables.last().map(|next| next.records_of(self.share)).unwrap_or_default();
        }
        let Some(table) = self.tables.last() else { return Ok(None) };
        let Records { listed, unread } = &mut self.waiting;
        let next = unread.start..unread.end.min(unread.start + BATCH_ROWS);
        self.batch = match listed {
            Some(listed) => listed[next].to_vec(),
            None => (next.start as u32..next.end as u32).collect(),
        };
        self.batch.truncate(table.fitting_a_batch(&self.batch));
        unread.start += self.batch.len();
        Ok(Some(Position { rows: self.batch.len(), morsel: 0 }))
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        let selected = selection.map(|selection| selection.gather(&self.batch));
        let (records, table) =
            (selected.as_ref().unwrap_or(&self.batch), &self.tables[self.tables.len() - 1]);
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
