//! Cuts rows into batches of the sizes that a reader of Arrow asks for.

use crate::{Batch, Column, runs};
use fusion_core::{DataType, Result};
use std::collections::VecDeque;
use std::mem::take;

/// Rows that belong to one group.
pub struct Cut {
    /// The rows, flat.
    pub batch: Batch,
    /// Whether the cut before, if any, had another key.
    pub starts_group: bool,
}

/// Ends a batch where the key changes, and with the row that reaches a limit.
#[derive(Default)]
pub struct Cutter {
    most_rows: usize,
    most_bytes: usize,
    /// The batch that is not yet full.
    open: Vec<Batch>,
    rows: usize,
    bytes: usize,
    starts_group: bool,
    last_key: Option<Vec<Column>>,
    ready: VecDeque<Cut>,
}

impl Cutter {
    /// Bytes are an estimate of those in Arrow's form.
    pub fn new(most_rows: usize, most_bytes: usize) -> Cutter {
        Cutter { most_rows, most_bytes, ..Cutter::default() }
    }

    /// Adds flat rows with their `key`, whose values are compared by their bits.
    pub fn push(&mut self, batch: &Batch, key: &[Column]) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        }
        let mut start = 0;
        let starts = self.group_starts(key, batch.rows);
        for (row, bytes) in row_bytes(batch).into_iter().enumerate() {
            if starts[row] != 0 {
                self.open.push(batch.slice(start, row - start));
                self.finish()?;
                (start, self.starts_group) = (row, true);
            }
            (self.rows, self.bytes) = (self.rows + 1, self.bytes + bytes);
            if self.rows >= self.most_rows || self.bytes >= self.most_bytes {
                self.open.push(batch.slice(start, row + 1 - start));
                self.finish()?;
                start = row + 1;
            }
        }
        self.open.push(batch.slice(start, batch.rows - start));
        Ok(())
    }

    fn group_starts(&mut self, key: &[Column], rows: usize) -> Vec<u8> {
        let mut starts = runs::changes(key, rows);
        let own_last = key.iter().map(|column| column.slice(rows - 1, 1)).collect();
        if let Some(last) = self.last_key.replace(own_last) {
            let pair = |(last, next): (Column, &Column)| {
                Column::concat(next.data_type(), &[last, next.slice(0, 1)])
            };
            let pairs: Vec<Column> = last.into_iter().zip(key).map(pair).collect();
            starts[0] = runs::changes(&pairs, 2)[1];
        }
        starts
    }

    /// Ends the batch that is not yet full.
    pub fn finish(&mut self) -> Result<()> {
        let parts = take(&mut self.open);
        if take(&mut self.rows) > 0 {
            let starts_group = take(&mut self.starts_group);
            self.ready.push_back(Cut { batch: Batch::concat(parts)?, starts_group });
        }
        self.bytes = 0;
        Ok(())
    }

    /// Takes out the oldest batch that has ended.
    pub fn pop(&mut self) -> Option<Cut> {
        self.ready.pop_front()
    }
}

fn row_bytes(batch: &Batch) -> Vec<usize> {
    let fixed = |column: &Column| match column.data_type() {
        DataType::Decimal { .. } => size_of::<i128>(),
        of if of.is_view() => size_of::<i32>(),
        of => of.width(),
    };
    let mut sizes = vec![batch.columns.iter().map(fixed).sum(); batch.rows];
    for column in batch.columns.iter().filter(|column| column.data_type().is_view()) {
        sizes.iter_mut().enumerate().for_each(|(row, size)| *size += column.packed_at(row).len());
    }
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_end_at_a_new_key_and_at_either_limit() {
        for mut cutter in [Cutter::new(3, usize::MAX), Cutter::new(usize::MAX, 9)] {
            for keys in [vec![1, 1], vec![1, 1, 2], vec![], vec![3, 3, 3], vec![4]] {
                let batch = Batch {
                    rows: keys.len(),
                    columns: vec![Column::new::<i32>(DataType::Int32, keys)],
                };
                cutter.push(&batch, &batch.columns).unwrap();
            }
            cutter.finish().unwrap();
            let cuts: Vec<_> = std::iter::from_fn(|| cutter.pop())
                .map(|cut| (cut.starts_group, cut.batch.columns[0].values::<i32>().to_vec()))
                .collect();
            let (one, three) = (vec![1, 1, 1], vec![3, 3, 3]);
            assert_eq!(
                cuts,
                [(true, one), (false, vec![1]), (true, vec![2]), (true, three), (true, vec![4])]
            );
        }
    }
}
