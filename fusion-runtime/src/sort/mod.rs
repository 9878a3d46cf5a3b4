//! A stable sort: in memory while its rows fit, and else by merging sorted runs from disk.

mod merge;
mod order;
mod radix;

pub(crate) use order::sorted_rows;

use crate::hosting::Crew;
use crate::spill::{Spilled, Spiller};
use crate::streams::Stream;
use crate::{BATCH_ROWS, Batch, Column, Pool, Progress, Reservation, Selection, Source};
use fusion_core::{DataType, Result, SortOrder};
use merge::Merger;
use std::sync::Arc;

/// What sorting takes for each row, besides a second copy of the rows.
const BYTES_PER_ROW: usize = 36;

/// What to do with rows. Numbers are positions of their columns.
#[derive(Clone)]
pub(crate) struct Ordering {
    pub keys: Vec<(usize, SortOrder)>,
    pub outputs: Vec<usize>,
    /// How many of the first rows are wanted.
    pub limit: usize,
}

impl Ordering {
    fn sort(&self, batches: Vec<Batch>, pool: &Pool, crew: &Crew) -> Result<(Batch, Vec<u32>)> {
        let all = Batch::concat_by(batches, crew)?;
        let key = |&(column, order): &(usize, _)| Some((all.columns.get(column)?, order));
        let keys: Vec<_> = self.keys.iter().filter_map(key).collect();
        let order = sorted_rows(&keys, all.rows, self.limit, pool, crew)?;
        Ok((all, order))
    }

    fn output(&self, rows: &Batch) -> Batch {
        let columns = self.outputs.iter().filter_map(|&column| rows.columns.get(column).cloned());
        Batch { rows: rows.rows, columns: columns.collect() }
    }
}

/// Collects rows, and keeps few more than a limit needs.
pub(crate) struct Sorter {
    ordering: Ordering,
    /// Each with the morsel that is to be its last key, unless it has that or needs none.
    batches: Vec<(Batch, Option<u64>)>,
    rows: usize,
    bytes: usize,
    /// The most bytes that it has held, and about how many a row takes.
    peak: (usize, usize),
    spiller: Option<Spiller>,
    runs: Vec<Spilled>,
    /// The first key of the last row that the limit has kept.
    bar: Option<Column>,
    pub held: Reservation,
}

impl Sorter {
    pub fn new(ordering: Ordering, pool: &Pool) -> Sorter {
        let (batches, runs, held) = (Vec::new(), Vec::new(), pool.reservation());
        let (rows, bytes, peak, spiller, bar) = Default::default();
        Sorter { ordering, batches, rows, bytes, peak, spiller, runs, bar, held }
    }

    /// The position of the first key, once that alone can show that a row is not wanted.
    pub fn deciding_key(&self) -> Option<usize> {
        self.bar.as_ref().and(self.ordering.keys.first()).map(|key| key.0)
    }

    /// Given that key, whether each row may be wanted.
    pub fn may_want(&self, key: &Column) -> Column {
        let wanted = match self.bar.as_ref().zip(self.ordering.keys.first()) {
            Some((bar, &(_, order))) => order::may_reach(&key.flatten(), bar, order),
            None => vec![1; key.len()],
        };
        Column::new(DataType::Boolean, wanted)
    }

    /// With several workers, rows come with their morsel, to keep ties in order.
    pub fn push(&mut self, batch: &Batch, morsel: Option<u64>) -> Result<()> {
        self.keep(batch.detach(), morsel);
        if self.rows >= self.ordering.limit.saturating_mul(2) {
            let (all, order) = self.sort(&Crew::default())?;
            let kept = all.take(&Selection::new(order)).detach();
            let key = self.ordering.keys.first().and_then(|key| kept.columns.get(key.0));
            self.bar =
                key.zip(kept.rows.checked_sub(1)).map(|(key, last)| key.slice(last, 1).flatten());
            self.keep(kept, None);
        }
        Ok(())
    }

    fn keep(&mut self, batch: Batch, morsel: Option<u64>) {
        let bytes = batch.bytes() + morsel.map_or(0, |own| batch.rows * size_of_val(&own));
        (self.rows, self.bytes) = (self.rows + batch.rows, self.bytes + bytes);
        self.batches.push((batch, morsel));
        self.held.set(2 * self.bytes + BYTES_PER_ROW * self.rows);
    }

    /// Takes out all rows, with the order of those that are wanted.
    fn sort(&mut self, crew: &Crew) -> Result<(Batch, Vec<u32>)> {
        self.peak = self.peak.max((self.bytes, self.bytes / self.rows.max(1)));
        (self.rows, self.bytes) = (0, 0);
        let with_morsel = |(mut batch, morsel): (Batch, Option<u64>)| {
            let keys = morsel.map(|own| vec![own.min(i64::MAX as u64); batch.rows]);
            batch.columns.extend(keys.map(|keys| Column::new(DataType::Int64, keys)));
            batch
        };
        self.ordering.sort(
            self.batches.drain(..).map(with_morsel).collect(),
            self.held.pool(),
            crew,
        )
    }

    pub fn has_spilled(&self) -> bool {
        !self.runs.is_empty()
    }

    /// Writes its rows as one more run.
    pub fn spill(&mut self) -> Result<()> {
        if self.rows > 0 {
            let (all, order) = self.sort(&Crew::default())?;
            let new = || Spiller::undivided(self.held.pool(), all.types());
            let spiller = self.spiller.take().map_or_else(new, Ok)?;
            let spiller = self.spiller.insert(spiller);
            for rows in order.chunks(BATCH_ROWS) {
                spiller.push(&all.take(&Selection::new(rows.to_vec())))?;
            }
            self.runs.extend(spiller.finish()?);
        }
        self.held.set(0);
        Ok(())
    }

    /// The rows of all `sorters`, of which there is at least one, from at most `workers` sources.
    pub fn finish(
        mut sorters: Vec<Sorter>,
        workers: usize,
        crew: &Crew,
    ) -> Result<Vec<Box<dyn Source>>> {
        if sorters.iter().any(Sorter::has_spilled) {
            sorters.iter_mut().try_for_each(Sorter::spill)?;
            let (bytes, row_bytes) = sorters.iter().map(|own| own.peak).max().unwrap_or_default();
            let runs = sorters.iter_mut().flat_map(|own| own.runs.drain(..)).collect();
            let Sorter { ordering, held, .. } = sorters.swap_remove(0);
            let fan_in = bytes / (BATCH_ROWS * row_bytes).max(1) / 2;
            return Ok(vec![Merger::new(ordering, runs, fan_in, held).into_source()]);
        }
        let mut all = sorters.remove(0);
        let others = sorters.into_iter().flat_map(|own| own.batches);
        others.for_each(|(batch, morsel)| all.keep(batch, morsel));
        if all.batches.iter().all(|(_, morsel)| morsel.is_some()) {
            // Batches in the order of their morsels need no key for those.
            all.batches.sort_by_key(|(_, morsel)| *morsel);
            all.batches.iter_mut().for_each(|(_, morsel)| *morsel = None);
        }
        let bytes = all.bytes;
        let (rows, order) = all.sort(crew)?;
        all.held.set(bytes + size_of_val(&order[..]));
        let share = order.len().div_ceil(workers).max(BATCH_ROWS);
        let parts = order.len().div_ceil(share).max(1);
        let sorted = Arc::new((all.ordering.output(&rows), order, all.held));
        let source = |part: usize| {
            let range = part * share..sorted.1.len().min((part + 1) * share);
            Reordered { sorted: sorted.clone(), range, morsel: part as u64 }.into_source()
        };
        Ok((0..parts).map(source).collect())
    }
}

/// Some of the rows of one large batch, in a given order.
struct Reordered {
    sorted: Arc<(Batch, Vec<u32>, Reservation)>,
    range: std::ops::Range<usize>,
    morsel: u64,
}

impl Stream for Reordered {
    fn step(&mut self) -> Result<Progress> {
        let (all, order, _) = &*self.sorted;
        let rows = &order[self.range.clone()][..self.range.len().min(BATCH_ROWS)];
        self.range.start += rows.len();
        Ok(match rows {
            [] => Progress::Done,
            _ => Progress::Batch(all.take(&Selection::new(rows.to_vec()))),
        })
    }

    fn morsel(&self) -> u64 {
        self.morsel
    }
}
