//! Merges sorted runs, many rows at a time.
//!
//! Each round sorts what is buffered of all runs. The rows up to the first that ends a buffer can
//! go out, since all that its run has left on disk come later.

use super::Ordering;
use crate::hosting::Crew;
use crate::spill::{SpillReader, Spilled, Spiller};
use crate::streams::Stream;
use crate::{BATCH_ROWS, Batch, Progress, Reservation, Selection};
use fusion_core::Result;
use std::collections::VecDeque;

/// How many runs are merged at once, whatever the memory suggests.
const FAN_IN: std::ops::RangeInclusive<usize> = 8..=256;

struct Cursor {
    reader: SpillReader,
    /// At most two batches.
    buffer: VecDeque<Batch>,
    /// The rows of the last batch that was read.
    batch_rows: usize,
}

impl Cursor {
    fn rows(&self) -> usize {
        self.buffer.iter().map(|batch| batch.rows).sum()
    }

    fn top_up(&mut self) -> Result<()> {
        if self.buffer.len() < 2 && self.rows() <= self.batch_rows / 2 {
            self.buffer.extend(self.reader.next_batch()?);
            self.batch_rows = self.buffer.back().map_or(0, |batch| batch.rows);
        }
        Ok(())
    }

    fn skip(&mut self, mut rows: usize) {
        while let Some(batch) = self.buffer.pop_front_if(|_| rows > 0) {
            if rows < batch.rows {
                return self.buffer.push_front(batch.slice(rows, batch.rows - rows));
            }
            rows -= batch.rows;
        }
    }

    /// The first and last buffered row.
    fn ends(&self) -> [Batch; 2] {
        let last = &self.buffer[self.buffer.len() - 1];
        [self.buffer[0].slice(0, 1), last.slice(last.rows - 1, 1)]
    }
}

pub(super) struct Merger {
    ordering: Ordering,
    fan_in: usize,
    /// The runs that this pass has yet to merge, and those that it has made.
    waiting: VecDeque<Spilled>,
    merged: Vec<Spilled>,
    cursors: Vec<Cursor>,
    /// Whether the cursors' rows are the result, or else go to `spiller`.
    is_last: bool,
    spiller: Option<Spiller>,
    ready: (Batch, std::vec::IntoIter<u32>),
    /// How many more rows are wanted of the cursors.
    wanted: usize,
    held: Reservation,
}

impl Merger {
    pub fn new(ordering: Ordering, runs: Vec<Spilled>, fan_in: usize, held: Reservation) -> Merger {
        Merger {
            ordering,
            fan_in: fan_in.clamp(*FAN_IN.start(), *FAN_IN.end()),
            waiting: runs.into(),
            merged: Vec::new(),
            cursors: Vec::new(),
            is_last: false,
            spiller: None,
            ready: (Batch { rows: 0, columns: Vec::new() }, Vec::new().into_iter()),
            wanted: 0,
            held,
        }
    }

    /// Starts on the next runs. Neighbours are merged, so that ties keep their order.
    fn next_runs(&mut self) -> Result<()> {
        self.merged.extend(self.spiller.as_mut().map_or(Ok(Vec::new()), Spiller::finish)?);
        if self.waiting.is_empty() || self.waiting.len() + self.merged.len() <= self.fan_in {
            self.waiting = self.merged.drain(..).chain(self.waiting.drain(..)).collect();
            (self.is_last, self.spiller) = (self.waiting.len() <= self.fan_in, None);
        }
        let runs = self.waiting.drain(..self.fan_in.min(self.waiting.len()));
        let cursor =
            |run: Spilled| Cursor { reader: run.reader(), buffer: [].into(), batch_rows: 0 };
        (self.cursors, self.wanted) = (runs.map(cursor).collect(), self.ordering.limit);
        Ok(())
    }

    /// The cursors that have rows before the first end of a buffer. Where runs hardly overlap, as
    /// for input that was nearly sorted, those are few.
    fn contenders(&self) -> Result<Vec<usize>> {
        let ends = self.cursors.iter().flat_map(Cursor::ends).collect();
        let all = Ordering { limit: usize::MAX, ..self.ordering.clone() };
        let (_, order) = all.sort(ends, self.held.pool(), &Crew::default())?;
        let is_bound = |row: usize| row % 2 == 1 && self.cursors[row / 2].reader.has_more();
        let early = order.into_iter().map(|row| row as usize).take_while(|&row| !is_bound(row));
        let mut contenders: Vec<_> = early.filter(|row| row % 2 == 0).map(|row| row / 2).collect();
        contenders.sort_unstable();
        Ok(contenders)
    }

    fn round(&mut self) -> Result<()> {
        let contenders = self.contenders()?;
        let (mut batches, mut cursor_of, mut is_bound) = (Vec::new(), Vec::new(), Vec::new());
        for cursor in contenders {
            let own = &self.cursors[cursor];
            batches.extend(own.buffer.iter().cloned());
            cursor_of.resize(cursor_of.len() + own.rows(), cursor as u16);
            is_bound.resize(cursor_of.len() - 1, false);
            is_bound.push(own.reader.has_more());
        }
        let buffered = self.cursors.iter().flat_map(|cursor| &cursor.buffer).map(Batch::bytes);
        self.held.set(2 * buffered.sum::<usize>() + super::BYTES_PER_ROW * cursor_of.len());
        let (all, mut order) = self.ordering.sort(batches, self.held.pool(), &Crew::default())?;
        let bound = order.iter().position(|&row| is_bound[row as usize]);
        order.truncate(bound.map_or(usize::MAX, |at| at + 1).min(self.wanted));
        self.wanted -= order.len();
        let mut taken = vec![0; self.cursors.len()];
        order.iter().for_each(|&row| taken[usize::from(cursor_of[row as usize])] += 1);
        self.cursors.iter_mut().zip(taken).for_each(|(cursor, rows)| cursor.skip(rows));
        self.ready =
            (if self.is_last { self.ordering.output(&all) } else { all }, order.into_iter());
        Ok(())
    }
}

impl Stream for Merger {
    fn step(&mut self) -> Result<Progress> {
        let rows: Vec<u32> = self.ready.1.by_ref().take(BATCH_ROWS).collect();
        if !rows.is_empty() {
            let batch = self.ready.0.take(&Selection::new(rows));
            if self.is_last {
                return Ok(Progress::Batch(batch));
            }
            let new = || Spiller::undivided(self.held.pool(), batch.types());
            let spiller = self.spiller.take().map_or_else(new, Ok)?;
            return self.spiller.insert(spiller).push(&batch).map(|()| Progress::Working);
        }
        self.ready.0.columns.clear();
        self.cursors.iter_mut().try_for_each(Cursor::top_up)?;
        self.cursors.retain(|cursor| !cursor.buffer.is_empty() && self.wanted > 0);
        match (self.cursors.is_empty(), self.is_last) {
            (true, true) => return Ok(Progress::Done),
            (true, false) => self.next_runs()?,
            (false, _) => self.round()?,
        }
        Ok(Progress::Working)
    }
}
