//! Gives each row of a batch once for each position in its arrays, a batch at a time.

use crate::frame::{Frame, Snapshot};
use crate::nested::Parts;
use crate::{BATCH_ROWS, Column, Selection};
use fusion_core::packed::{Array, Form};
use fusion_core::program::Slot;
use fusion_core::{DataType, Result};

pub(crate) struct Unnester {
    arrays: Vec<Slot>,
    outer: bool,
    outputs: Vec<Slot>,
    unfinished: Option<Unfinished>,
}

struct Unfinished {
    batch: Snapshot,
    rows: usize,
    arrays: Vec<Column>,
    /// The next row, and the next position in it.
    next: (usize, usize),
}

impl Unnester {
    pub fn new(arrays: &[Slot], outer: bool, outputs: &[Slot]) -> Self {
        Unnester { arrays: arrays.to_vec(), outer, outputs: outputs.to_vec(), unfinished: None }
    }

    pub fn has_more(&self) -> bool {
        self.unfinished.is_some()
    }

    fn start(&self, frame: &mut Frame) -> Result<Unfinished> {
        let arrays = frame.batch(&self.arrays)?.columns.iter().map(Column::flatten).collect();
        Ok(Unfinished { batch: frame.snapshot()?, rows: frame.rows(), arrays, next: (0, 0) })
    }

    pub fn run(&mut self, frame: &mut Frame) -> Result<()> {
        let mut own = self.unfinished.take().map_or_else(|| self.start(frame), Ok)?;
        let (mut row, mut first) = own.next;
        let new = |array| Parts::new(array, Column::data_type(array).parts()[0]);
        let mut elements: Vec<Parts> = own.arrays.iter().map(new).collect();
        let (mut rows, mut positions) =
            (Vec::with_capacity(BATCH_ROWS), Vec::with_capacity(BATCH_ROWS));
        let mut validity = vec![1; BATCH_ROWS];
        while row < own.rows && rows.len() < BATCH_ROWS {
            let lengths =
                own.arrays.iter().map(|own| Array::new(own.packed_at(row), Form::One).len());
            let longest = lengths.max().unwrap_or(0);
            let count = longest.max(self.outer.into());
            let end = count.min(first + BATCH_ROWS - rows.len());
            validity[rows.len()] = (longest == count).into();
            positions.extend(first as u32..end as u32);
            rows.resize(positions.len(), row as u32);
            for (part, array) in elements.iter_mut().zip(&own.arrays) {
                part.extend(array.packed_at(row), first..end);
                (part.len()..rows.len()).for_each(|_| part.push(None));
            }
            (row, first) = if end == count { (row + 1, 0) } else { (row, end) };
        }
        validity.truncate(rows.len());
        frame.restore(&own.batch);
        frame.select(Selection::new(rows));
        frame.set(
            self.outputs[0],
            Column::new(DataType::Int32, positions).with_validity(Some(validity)),
        );
        self.outputs[1..]
            .iter()
            .zip(elements)
            .for_each(|(&slot, part)| frame.set(slot, part.finish()));
        own.next = (row, first);
        self.unfinished = (row < own.rows).then_some(own);
        Ok(())
    }
}
