//! The steps that look rows up in a join's table.

use super::entries::Entries;
use super::index::{matchable, nonzero};
use super::{JoinTable, Joined};
use crate::executor::Executor;
use crate::frame::{Frame, Snapshot};
use crate::{BATCH_ROWS, Batch, Column, Selection, kernels};
use fusion_core::program::{Fate, Slot};
use fusion_core::{DataType, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A sieve that lets more than this percentage through rests for `REST` batches.
const USEFUL_BELOW: usize = 50;
const REST: usize = 64;

fn flat(mut keys: Batch) -> Batch {
    keys.columns.iter_mut().for_each(Column::flatten_in_place);
    keys
}

/// Drops, before other joins spend time on them, the rows that a later join will drop.
pub(crate) struct Sifter {
    table: Arc<JoinTable>,
    keys: Vec<Slot>,
    entries: Entries,
    resting: usize,
    may_rest: bool,
}

impl Sifter {
    pub fn new(table: Arc<JoinTable>, keys: Vec<Slot>, may_rest: bool) -> Sifter {
        Sifter { table, keys, entries: Entries::default(), resting: 0, may_rest }
    }

    pub fn run(&mut self, frame: &mut Frame) -> Result<()> {
        self.resting = self.resting.saturating_sub(1);
        if self.resting == 0 {
            let (keys, table) = (frame.batch(&self.keys)?, &self.table);
            let rows = keys.rows;
            frame.keep(match self.entries.look_up(table, &keys) {
                Some(numbers) => nonzero(&numbers),
                None => table.index.sift(&table.layout, &flat(keys)),
            });
            self.resting =
                if self.may_rest && frame.live() * 100 > rows * USEFUL_BELOW { REST } else { 0 };
        }
        Ok(())
    }
}

/// A batch whose pairs are still being listed.
struct Listing {
    frame: Snapshot,
    numbers: Vec<u32>,
    /// The probing columns that the residual reads.
    probing: Batch,
    matched: Vec<u8>,
    /// The first row whose pairs have not all been listed, and how many of them have.
    next: (usize, usize),
    /// The most pairs to list at a time.
    room: usize,
}

/// Which probing rows have matched, where they meet a table one part after another.
struct Parts {
    matched: Vec<u8>,
    /// The rows of the current batch among them.
    batch: std::ops::Range<usize>,
    is_last: bool,
}

pub(crate) struct Prober {
    parts: Option<Parts>,
    joined: Arc<Joined>,
    keys: Vec<Slot>,
    entries: Entries,
    fate: Fate,
    notes_matches: bool,
    residual: Option<(Vec<Slot>, Box<Executor>)>,
    outputs: Vec<Slot>,
    listing: Option<Listing>,
}

impl Prober {
    pub fn new(
        probe: &fusion_core::program::Probe,
        joined: Arc<Joined>,
        residual: Option<Executor>,
    ) -> Prober {
        let residual = probe
            .residual
            .as_ref()
            .zip(residual)
            .map(|(own, executor)| (own.probing.clone(), Box::new(executor)));
        let (keys, outputs) = (probe.keys.clone(), probe.outputs.clone());
        Prober {
            parts: None,
            joined,
            keys,
            entries: Entries::default(),
            fate: probe.fate,
            notes_matches: probe.notes_matches,
            residual,
            outputs,
            listing: None,
        }
    }

    fn gives_pairs(&self) -> bool {
        matches!(self.fate, Fate::Paired | Fate::PairedOrPadded)
    }

    /// Whether it would drop every row.
    pub fn is_futile(&self) -> bool {
        self.fate.needs_match() && self.joined.table.is_empty()
    }

    /// Whether a join of this many rows in the table and probing rows surely has no result.
    pub fn gives_nothing(&self, table: usize, probing: usize) -> bool {
        table == 0 && self.fate.needs_match() || probing == 0 && !self.notes_matches
    }

    pub fn replace_table(&mut self, joined: Arc<Joined>) -> Arc<Joined> {
        self.entries = Entries::default();
        std::mem::replace(&mut self.joined, joined)
    }

    /// Says which part of a table it has, and that `rows` rows will probe that from the first.
    /// Returns the memory that it takes to remember their matches.
    pub fn start_part(&mut self, is_first: bool, is_last: bool, rows: usize) -> usize {
        let earlier = self.parts.take().filter(|_| !is_first).map(|parts| parts.matched);
        if is_first && is_last || matches!(self.fate, Fate::Paired | Fate::Dropped) {
            return 0;
        }
        let matched = earlier.unwrap_or_else(|| vec![0; rows]);
        self.parts = Some(Parts { matched, batch: 0..0, is_last });
        rows
    }

    /// Whether a row that has not matched yet never will.
    fn is_final(&self) -> bool {
        self.parts.as_ref().is_none_or(|parts| parts.is_last)
    }

    /// Adds the batch's matches in earlier parts to `matched`, and remembers them all.
    fn carry(&mut self, matched: &mut [u8]) {
        if let Some(Parts { matched: all, batch, .. }) = &mut self.parts {
            let both = all[batch.clone()].iter_mut().zip(matched);
            both.for_each(|(known, own)| (*known, *own) = (*known | *own, *known | *own));
        }
    }

    pub fn has_more(&self) -> bool {
        self.listing.is_some()
    }

    pub fn run(&mut self, frame: &mut Frame) -> Result<()> {
        let (keys, joined) = (frame.batch(&self.keys)?, self.joined.clone());
        let table = &joined.table;
        if let Some(Parts { batch, .. }) = &mut self.parts {
            *batch = batch.end..batch.end + keys.rows;
        }
        let numbers = self.entries.look_up(table, &keys);
        let mut numbers =
            numbers.unwrap_or_else(|| table.index.look_up(&table.layout, &flat(keys.clone())));
        if !self.gives_pairs() && self.residual.is_none() && !self.notes_matches {
            let mut matched = nonzero(&numbers);
            if self.fate == Fate::NotIn && table.rows > 0 {
                let nulls = matchable(&table.layout, &flat(keys).columns);
                nulls.iter().for_each(|valid| matched = kernels::or_else(&matched, valid, 1));
                if table.keyed < table.rows {
                    matched.fill(1);
                }
            }
            self.carry(&mut matched);
            self.settle(frame, matched);
            return Ok(());
        }
        if self.fate.needs_match() && self.parts.is_none() {
            let found = Selection::from_mask(&nonzero(&numbers));
            if found.rows().len() < numbers.len() {
                numbers = found.gather(&numbers);
                frame.select(found);
            }
        }
        if numbers.is_empty() {
            return Ok(());
        }
        if self.gives_pairs()
            && self.residual.is_none()
            && table.by_key.are_unique()
            && self.parts.is_none()
        {
            let rows = table.by_key.of_each(numbers);
            self.note_matches(&rows);
            return self.attach(frame, rows);
        }
        let probing = frame.batch(self.residual.as_ref().map_or(&[], |(slots, _)| slots))?;
        let mut matched = vec![0; numbers.len()];
        self.carry(&mut matched);
        self.listing = Some(Listing {
            frame: frame.snapshot()?,
            numbers,
            probing,
            matched,
            next: (0, 0),
            room: BATCH_ROWS,
        });
        self.resume(frame)
    }

    /// Puts the next rows of the current batch into the frame.
    pub fn resume(&mut self, frame: &mut Frame) -> Result<()> {
        let Some(mut listing) = self.listing.take() else { return Ok(()) };
        let start = listing.next;
        let (mut probing, mut built) = self.list(&mut listing);
        match self.test(&listing, &probing, &built) {
            Ok(Some(passed)) => (probing, built) = (passed.gather(&probing), passed.gather(&built)),
            Ok(None) => {}
            // The pair that failed may never be needed. One at a time, only those that are fail.
            Err(_) if listing.room > 1 => {
                (listing.next, listing.room) = (start, 1);
                (probing, built) = Default::default();
            }
            Err(error) => return Err(error),
        }
        probing.iter().for_each(|&row| listing.matched[row as usize] = 1);
        self.note_matches(&built);
        frame.restore(&listing.frame);
        let finished = start.0..listing.next.0;
        if self.gives_pairs() {
            if self.fate == Fate::PairedOrPadded && self.is_final() {
                let unmatched = finished
                    .filter(|&row| listing.matched[row] == 0)
                    .map(|row| (row as u32, self.joined.table.rows as u32));
                let mut all: Vec<(u32, u32)> =
                    probing.into_iter().zip(built).chain(unmatched).collect();
                // Two sorted runs, which a stable sort merges in one pass.
                all.sort_by_key(|pair| pair.0);
                (probing, built) = all.into_iter().unzip();
            }
            frame.select(Selection::new(probing));
            self.attach(frame, built)?;
        } else {
            frame.select(Selection::new((finished.start as u32..finished.end as u32).collect()));
            self.settle(frame, listing.matched[finished].to_vec());
        }
        if listing.next.0 < listing.numbers.len() {
            self.listing = Some(listing);
        } else {
            self.carry(&mut listing.matched);
        }
        Ok(())
    }

    /// The next pairs with equal keys: their probing rows, and their rows in the table.
    fn list(&self, listing: &mut Listing) -> (Vec<u32>, Vec<u32>) {
        let (by_key, mut room) = (&self.joined.table.by_key, listing.room);
        let (mut probing, mut built) = (Vec::with_capacity(room), Vec::with_capacity(room));
        let (mut row, mut listed) = listing.next;
        while row < listing.numbers.len() && room > 0 {
            let mut places = by_key.places(listing.numbers[row]);
            places.start += listed;
            let is_settled = match self.fate {
                Fate::Paired | Fate::PairedOrPadded => false,
                // Without a residual, one row with a key marks all the table's rows with it.
                Fate::Dropped => {
                    self.residual.is_none()
                        && !places.is_empty()
                        && self.joined.matched()[by_key.at(places.end - 1) as usize].load(Relaxed)
                }
                _ => listing.matched[row] != 0,
            };
            if is_settled {
                places = 0..0;
            }
            let taken = places.len().min(room);
            for place in places.start..places.start + taken {
                probing.push(row as u32);
                built.push(by_key.at(place));
            }
            room -= taken.max(1);
            (row, listed) =
                if taken == places.len() { (row + 1, 0) } else { (row, listed + taken) };
        }
        listing.next = (row, listed);
        (probing, built)
    }

    /// The pairs that the residual accepts, if there is one.
    fn test(
        &mut self,
        listing: &Listing,
        probing: &[u32],
        built: &[u32],
    ) -> Result<Option<Selection>> {
        let Some((_, executor)) = self.residual.as_mut().filter(|_| !probing.is_empty()) else {
            return Ok(None);
        };
        let mut pairs = listing.probing.take(&Selection::new(probing.to_vec()));
        pairs
            .columns
            .insert(0, Column::new(DataType::Int32, (0..probing.len() as u32).collect::<Vec<_>>()));
        pairs.columns.extend(self.joined.table.columns(built.to_vec())?);
        let (batches, failure) = executor.apply(pairs)?;
        let passed: Vec<&[u32]> = batches.iter().map(|batch| batch.columns[0].values()).collect();
        failure.map_or(Ok(Some(Selection::new(passed.concat()))), Err)
    }

    fn note_matches(&self, rows: &[u32]) {
        if self.notes_matches {
            let matched = self.joined.matched();
            rows.iter()
                .filter_map(|&row| matched.get(row as usize))
                .for_each(|flag| flag.store(true, Relaxed));
        }
    }

    fn attach(&self, frame: &mut Frame, rows: Vec<u32>) -> Result<()> {
        self.outputs
            .iter()
            .zip(self.joined.table.columns(rows)?)
            .for_each(|(&slot, column)| frame.set(slot, column));
        Ok(())
    }

    /// Keeps or marks each row of the frame by whether it has a match.
    fn settle(&self, frame: &mut Frame, mut matched: Vec<u8>) {
        match self.fate {
            _ if !self.is_final() => matched.fill(0),
            Fate::Marked => {
                return frame.set(self.outputs[0], Column::new(DataType::Boolean, matched));
            }
            Fate::Unmatched | Fate::NotIn => matched.iter_mut().for_each(|byte| *byte ^= 1),
            Fate::Dropped => matched.fill(0),
            _ => {}
        }
        frame.keep(matched);
    }
}
