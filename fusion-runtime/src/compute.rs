//! Runs a loop or a kernel over a batch, or over a dictionary in its place.

use crate::frame::{Frame, Snapshot};
use crate::{Column, Dictionary, Selection, kernels};
use fusion_core::program::Slot;
use fusion_core::{Error, Result};
use smallvec::SmallVec;
use std::sync::Arc;

/// A dictionary is evaluated once it has at most this many entries for each row seen with it.
const ENTRIES_PER_ROW: usize = 4;

/// A step's operands, which mostly need no allocation.
type Columns = SmallVec<[Column; 8]>;

/// What a computation reads.
pub(crate) struct Operands<'a> {
    /// A constant has one row, and the others have `rows`. Any may be encoded.
    pub columns: &'a mut [Column],
    pub rows: usize,
    pub mask: Option<&'a [u8]>,
    /// The records that a loop updates, if it does.
    pub records: *mut u8,
}

/// What a computation gives: columns for all rows, or for those before the one that failed.
pub(crate) type Computed = (Vec<Column>, Option<(usize, Error)>);

/// A function of columns.
pub(crate) trait Computation: Send {
    /// The share of live rows, in percent, below which it wants the others gone.
    fn compact_below(&self) -> usize;

    fn compute(&mut self, operands: Operands<'_>) -> Result<Computed>;

    /// The first row that the last call had no room for.
    fn stopped(&mut self) -> Option<usize> {
        None
    }

    /// Lets go of its run, and tells whether it can then serve another.
    fn retire(&mut self) -> bool {
        false
    }
}

/// What is known about the dictionaries that a step last saw.
struct Remembered {
    dictionaries: Vec<Arc<Dictionary>>,
    rows: usize,
    /// `Some(None)` if an entry fails. Perhaps no row uses it, so the rows must tell.
    results: Option<Option<Vec<Arc<Dictionary>>>>,
}

/// A step that computes slots from slots.
pub(crate) struct ComputeStep {
    computation: Box<dyn Computation>,
    inputs: Vec<Slot>,
    outputs: Vec<Slot>,
    /// Whether a row's outputs are all that it does for the row.
    pure: bool,
    remembered: Option<Remembered>,
    /// A batch whose results were too large to make at once, and its rows that are left.
    unfinished: Option<(Snapshot, Selection)>,
}

impl ComputeStep {
    pub fn new(
        computation: Box<dyn Computation>,
        inputs: Vec<Slot>,
        outputs: Vec<Slot>,
        pure: bool,
    ) -> Self {
        ComputeStep { computation, inputs, outputs, pure, remembered: None, unfinished: None }
    }

    pub fn has_more(&self) -> bool {
        self.unfinished.is_some()
    }

    pub fn drop_rest(&mut self) {
        self.unfinished = None;
    }

    /// As [`Computation::retire`].
    pub fn retire(&mut self) -> bool {
        (self.remembered, self.unfinished) = (None, None);
        self.computation.retire()
    }

    /// Runs the step. If a row fails, the frame keeps the rows before it and the error is returned
    /// as a value, to be raised after them.
    pub fn run(&mut self, frame: &mut Frame, records: *mut u8) -> Result<Option<Error>> {
        if let Some((batch, rest)) = self.unfinished.take() {
            frame.restore(&batch);
            frame.select(rest);
        }
        let mut columns = Columns::new();
        self.gather(frame, &mut columns)?;
        if self.pure && self.run_on_dictionary(frame, &columns)? {
            return Ok(None);
        }
        let rows = frame.rows();
        frame.compact_below(self.computation.compact_below());
        if frame.rows() < rows {
            self.gather(frame, &mut columns)?;
        }
        let operands =
            Operands { columns: &mut columns, rows: frame.rows(), mask: frame.mask(), records };
        let (results, failure) = self.computation.compute(operands)?;
        self.outputs.iter().zip(results).for_each(|(&slot, column)| frame.set(slot, column));
        if let Some(row) = self.computation.stopped() {
            let done = frame.mask().map_or(row, |mask| kernels::count(&mask[..row]));
            let rest = Selection::new((done as u32..frame.live() as u32).collect());
            if !rest.rows().is_empty() {
                self.unfinished = Some((frame.snapshot()?, rest));
                frame.truncate(done);
            }
        }
        Ok(failure.map(|(row, error)| {
            frame.truncate(row);
            error
        }))
    }

    fn gather(&self, frame: &mut Frame, columns: &mut Columns) -> Result<()> {
        columns.clear();
        for &slot in &self.inputs {
            columns.push(frame.constant(slot).cloned().map_or_else(|| frame.column(slot), Ok)?);
        }
        Ok(())
    }

    /// Where all inputs are encoded by the same codes, computes each entry once and keeps the codes.
    fn run_on_dictionary(&mut self, frame: &mut Frame, columns: &[Column]) -> Result<bool> {
        let varying =
            || (0..columns.len()).filter(|&input| !frame.info(self.inputs[input]).constant);
        let Some(first) = varying().next() else { return Ok(false) };
        let only_one = varying().count() == 1;
        if columns[first].dictionary().is_none()
            || !only_one && !varying().all(|input| columns[input].shares_codes(&columns[first]))
        {
            return Ok(false);
        }
        let encoded: Vec<(usize, Column)> =
            varying().map(|input| (input, columns[input].with_nulls_encoded())).collect();
        let dictionaries = || encoded.iter().filter_map(|(_, column)| column.dictionary());
        let same = |known: &mut Remembered| {
            known.dictionaries.iter().zip(dictionaries()).all(|(a, b)| Arc::ptr_eq(a, b))
        };
        let known = self.remembered.take_if(same);
        let known = known.unwrap_or_else(|| Remembered {
            dictionaries: dictionaries().cloned().collect(),
            rows: 0,
            results: None,
        });
        let known = self.remembered.insert(known);
        known.rows += frame.live();
        let entries = known.dictionaries[0].values().len();
        if known.results.is_none() && entries <= known.rows * ENTRIES_PER_ROW {
            let mut columns = columns.to_vec();
            encoded
                .iter()
                .zip(dictionaries())
                .for_each(|((input, _), dictionary)| columns[*input] = dictionary.values().clone());
            let operands = Operands {
                columns: &mut columns,
                rows: entries,
                mask: None,
                records: std::ptr::null_mut(),
            };
            let (results, failure) = self.computation.compute(operands)?;
            let is_whole = self.computation.stopped().is_none() && failure.is_none();
            known.results =
                Some(is_whole.then(|| results.into_iter().map(Dictionary::new).collect()));
        }
        let Some(Some(results)) = &known.results else { return Ok(false) };
        for (&slot, dictionary) in self.outputs.iter().zip(results) {
            frame.set(slot, encoded[0].1.with_dictionary(dictionary.clone()));
        }
        Ok(true)
    }
}
