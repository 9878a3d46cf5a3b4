//! The columns of the batch that a pipeline is working on.
//!
//! Loops are dense, so dropped rows are either masked or compacted away. Compacting copies nothing
//! at once: a column is read, or taken from an earlier level of the batch, when a step asks for it.

use crate::shuffle::MAX_BLOCK_ROWS;
use crate::{Batch, Column, Dictionary, Part, Position, Selection, Source, kernels};
use fusion_core::program::{Slot, SlotInfo};
use fusion_core::{DataType, Result, invalid};
use std::sync::Arc;

/// Below this share of live rows, in percent, copying them costs less than computing the rest.
const COMPACT_BELOW: usize = 40;

/// The value of each constant slot, as a dictionary of one entry.
pub(crate) type Constants = Vec<Option<Arc<Dictionary>>>;

pub(crate) struct Frame {
    source: Box<dyn Source>,
    /// The names of the source's columns, if it is a table.
    names: Vec<String>,
    infos: Vec<SlotInfo>,
    /// How many of the slots are the source's.
    sourced: usize,
    pub constants: Constants,
    /// Each slot's column, and the level whose rows it has.
    held: Vec<Option<(Column, usize)>>,
    /// For each earlier level, the row there of each current row.
    levels: Vec<Selection>,
    rows: usize,
    /// A byte for each row, 0 if it has been dropped.
    mask: Option<Vec<u8>>,
    live: usize,
    /// The last encoded column that was taken to the current rows, and the result. Columns that
    /// shared their codes go on doing so.
    last_taken: Option<(Column, Column)>,
}

/// A compact batch whose source has been read, to which a step can return.
pub(crate) struct Snapshot {
    held: Vec<Option<(Column, usize)>>,
    levels: Vec<Selection>,
    rows: usize,
}

impl Frame {
    pub fn new(
        source: Box<dyn Source>,
        names: Vec<String>,
        infos: &[SlotInfo],
        sourced: usize,
        constants: Constants,
    ) -> Frame {
        let held = vec![None; infos.len()];
        Frame {
            source,
            names,
            infos: infos.to_vec(),
            sourced,
            last_taken: None,
            constants,
            held,
            levels: Vec::new(),
            rows: 0,
            mask: None,
            live: 0,
        }
    }

    /// Takes the batch to which `advance` moves the source.
    pub fn advance(
        &mut self,
        advance: impl FnOnce(&mut (dyn Source + 'static)) -> Result<Option<Position>>,
    ) -> Result<Option<Position>> {
        self.clear();
        let position = advance(&mut *self.source)?;
        self.rows = position.map_or(0, |position| position.rows);
        if self.rows > MAX_BLOCK_ROWS {
            return Err(invalid!("a source gave a batch of {} rows", self.rows));
        }
        (self.mask, self.live) = (None, self.rows);
        Ok(position)
    }

    pub fn replace_source(&mut self, source: Box<dyn Source>) {
        self.clear();
        self.source = source;
    }

    pub fn source_bytes(&self) -> usize {
        self.source.bytes()
    }

    pub fn clear(&mut self) {
        self.load([], Batch { rows: 0, columns: Vec::new() });
    }

    /// Takes `batch` in place of the source's next, with its columns in `slots`.
    pub fn load(&mut self, slots: impl IntoIterator<Item = Slot>, batch: Batch) {
        self.held.iter_mut().filter(|held| held.is_some()).for_each(|held| *held = None);
        self.levels.clear();
        batch
            .columns
            .into_iter()
            .zip(slots)
            .for_each(|(column, slot)| self.held[slot] = Some((column, 0)));
        (self.rows, self.live, self.mask, self.last_taken) = (batch.rows, batch.rows, None, None);
    }

    /// Reads what is left of the source's batch, since it gives no row twice, and saves the frame.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.compact();
        for slot in 0..self.sourced {
            if self.held[slot].is_none() {
                self.column(slot)?;
            }
        }
        Ok(Snapshot { held: self.held.clone(), levels: self.levels.clone(), rows: self.rows })
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.held.clone_from(&snapshot.held);
        self.levels.clone_from(&snapshot.levels);
        (self.rows, self.live, self.mask, self.last_taken) =
            (snapshot.rows, snapshot.rows, None, None);
    }

    /// The rows of every column, dropped ones included.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The rows that have not been dropped.
    pub fn live(&self) -> usize {
        self.live
    }

    pub fn mask(&self) -> Option<&[u8]> {
        self.mask.as_deref()
    }

    pub fn info(&self, slot: Slot) -> SlotInfo {
        self.infos[slot]
    }

    pub fn set(&mut self, slot: Slot, column: Column) {
        if self.infos[slot].constant {
            self.constants[slot] = Some(Dictionary::new(column));
        } else {
            self.held[slot] = Some((column, self.levels.len()));
        }
    }

    /// The one row of a constant slot.
    pub fn constant(&self, slot: Slot) -> Option<&Column> {
        self.constants[slot].as_ref().map(|dictionary| dictionary.values())
    }

    /// A slot's value for each row.
    pub fn column(&mut self, slot: Slot) -> Result<Column> {
        if let Some(dictionary) = &self.constants[slot] {
            return Column::repeated(dictionary.clone(), self.rows);
        }
        let column = match &self.held[slot] {
            Some((column, level)) if *level == self.levels.len() => return Ok(column.clone()),
            Some((column, level)) => match (&self.last_taken, column.dictionary()) {
                (Some((before, after)), Some(dictionary)) if column.shares_codes(before) => {
                    after.with_dictionary(dictionary.clone())
                }
                _ => self
                    .last_taken
                    .insert((column.clone(), column.take(&self.levels[*level])))
                    .1
                    .clone(),
            },
            None => self.read(slot)?,
        };
        self.set(slot, column.clone());
        Ok(column)
    }

    /// A part of one of the source's nested columns, if the source can give it without the whole.
    pub fn source_part(&mut self, slot: Slot, part: &Part, output: Slot) -> Result<Option<Column>> {
        if slot >= self.sourced || self.held[slot].is_some() {
            return Ok(None);
        }
        let (column, info) =
            (self.source.part(slot, part, self.levels.first())?, self.infos[output]);
        // Reading the whole then reports the NULL that the query has ruled out.
        let column = column.filter(|own| info.nullable || !own.may_have_nulls());
        column.map(|own| self.checked(own, info.data_type)).transpose()
    }

    pub fn columns(&mut self, slots: &[Slot]) -> Result<Vec<Column>> {
        let mut columns = Vec::with_capacity(slots.len());
        for &slot in slots {
            columns.push(self.column(slot)?);
        }
        Ok(columns)
    }

    /// Generated code trusts a column's length and type, and a source is anyone's to write.
    fn checked(&self, column: Column, wanted: DataType) -> Result<Column> {
        let (rows, of) = (column.len(), column.data_type());
        if (rows, of) != (self.rows, wanted) {
            return Err(invalid!(
                "a source gave {rows} rows of {of} for {} of {wanted}",
                self.rows
            ));
        }
        Ok(column)
    }

    fn read(&mut self, slot: Slot) -> Result<Column> {
        let (column, info) = (self.source.column(slot, self.levels.first())?, self.infos[slot]);
        let column = self.checked(column, info.data_type)?;
        match !info.nullable && column.may_have_nulls() {
            true => column.without_nulls(self.names.get(slot).map_or("", String::as_str)),
            false => Ok(column),
        }
    }

    /// Drops the rows for which a boolean is not TRUE.
    pub fn filter(&mut self, test: &Column) {
        let flat = test.dictionary().map(|_| test.flatten());
        let test = flat.as_ref().unwrap_or(test);
        let mut mask = match self.mask.take() {
            Some(mut mask) => {
                kernels::and_into(&mut mask, test.values());
                mask
            }
            None => test.values()[..self.rows].to_vec(),
        };
        test.validity().into_iter().for_each(|valid| kernels::and_into(&mut mask, valid));
        self.keep(mask);
    }

    /// Keeps the rows whose byte is 1. None of them has been dropped before.
    pub fn keep(&mut self, mask: Vec<u8>) {
        self.live = kernels::count(&mask);
        self.mask = (self.live < self.rows).then_some(mask);
        self.compact_below(COMPACT_BELOW);
    }

    /// Drops `row` and all after it. Columns need hold only the rows before it.
    pub fn truncate(&mut self, row: usize) {
        let mask = self.mask.take().unwrap_or_else(|| vec![1; row]);
        self.select(Selection::from_mask(&mask[..row]));
    }

    /// Leaves only live rows, if fewer than `percent` of them are.
    pub fn compact_below(&mut self, percent: usize) {
        if let Some(mask) = self.mask.take_if(|_| self.live * 100 < self.rows * percent) {
            self.select(Selection::from_mask(&mask));
        }
    }

    pub fn compact(&mut self) {
        self.compact_below(100);
    }

    /// Goes on with the selected rows, all of which are live.
    pub fn select(&mut self, selection: Selection) {
        self.last_taken = None;
        self.levels.iter_mut().for_each(|level| *level = level.then(&selection));
        (self.rows, self.live, self.mask) = (selection.rows().len(), selection.rows().len(), None);
        self.levels.push(selection);
    }

    /// The live rows of some slots.
    pub fn batch(&mut self, slots: &[Slot]) -> Result<Batch> {
        self.compact();
        Ok(Batch { rows: self.rows, columns: self.columns(slots)? })
    }
}
