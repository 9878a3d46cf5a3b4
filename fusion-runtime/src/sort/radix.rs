//! Sorts entries by their words, from the highest digit that differs. Rows come in ascending, and
//! ties stay so.

use crate::Pool;
use crate::hosting::Crew;
use fusion_core::Result;

/// Runs shorter than this are sorted by comparison,
const RADIX_ROWS: usize = 128;
/// and parts of a run up to this by one pass of insertion.
const INSERTED_ROWS: usize = 16;
/// A run up to this length stays in the cache, and has a digit of about as many values.
const CACHED_ROWS: usize = 1 << 14;
/// A longer one is written to only so many places at once.
const BITS: u32 = 11;

/// A word of a row's key, and the row.
pub(super) type Entry = (u64, u32);

/// The highest digit in which some words differ.
#[derive(Clone, Copy)]
struct Digit {
    least: u64,
    shift: u32,
    bits: u32,
}

/// The least and the greatest word.
fn extremes(run: &[Entry]) -> (u64, u64) {
    run.iter().fold((u64::MAX, 0), |(low, high), entry| (entry.0.min(low), entry.0.max(high)))
}

impl Digit {
    fn between((least, greatest): (u64, u64), rows: usize) -> Digit {
        let differing = u64::BITS - (greatest - least).leading_zeros();
        let bits = differing.min(if rows <= CACHED_ROWS { rows.ilog2() + 1 } else { BITS });
        Digit { least, shift: differing - bits, bits }
    }

    fn of(self, entry: &Entry) -> usize {
        ((entry.0 - self.least) >> self.shift) as usize
    }

    fn counts(self, run: &[Entry]) -> Vec<u32> {
        let mut counts = vec![0; 1 << self.bits];
        run.iter().for_each(|entry| counts[self.of(entry)] += 1);
        counts
    }
}

pub(super) fn sort(run: &mut [Entry], scratch: &mut Vec<Entry>, pool: &Pool) -> Result<()> {
    if run.len() < RADIX_ROWS {
        run.sort_unstable();
        return Ok(());
    }
    if run.is_sorted_by_key(|entry| entry.0) {
        return Ok(());
    }
    pool.check_cancelled()?;
    // One pass on the highest digit that differs leaves runs that are ever more likely to be cached.
    let digit = Digit::between(extremes(run), run.len());
    let mut starts = digit.counts(run);
    starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    scratch.clear();
    scratch.extend_from_slice(run);
    for entry in scratch.iter() {
        run[starts[digit.of(entry)] as usize] = *entry;
        starts[digit.of(entry)] += 1;
    }
    if digit.shift > 0 {
        let mut start = 0;
        for end in starts.into_iter().map(|end| end as usize) {
            if end - start > INSERTED_ROWS {
                sort(&mut run[start..end], scratch, pool)?;
            }
            start = end;
        }
        insert_each(run);
    }
    Ok(())
}

/// An insertion sort, for entries that are near their places.
fn insert_each(run: &mut [Entry]) {
    for mut at in 1..run.len() {
        let entry = run[at];
        while at > 0 && run[at - 1].0 > entry.0 {
            (run[at], at) = (run[at - 1], at - 1);
        }
        run[at] = entry;
    }
}

/// Sorts by one digit on several threads. Returns how many entries have each of its values, and
/// whether it is the words' last.
pub(super) fn divide(mut run: &mut [Entry], crew: &Crew) -> Result<(Vec<usize>, bool)> {
    let share = run.len().div_ceil(crew.size());
    let each = crew.map(run.chunks(share), |own| Ok(extremes(own)))?;
    let (least, greatest) =
        each.into_iter().fold((u64::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1)));
    if least == greatest {
        return Ok((vec![run.len()], true));
    }
    let digit = Digit::between((least, greatest), run.len());
    let copies = crew.map(run.chunks(share), |own| Ok((own.to_vec(), digit.counts(own))))?;
    let mut targets: Vec<Vec<_>> = copies.iter().map(|_| Vec::new()).collect();
    let mut sizes = vec![0; 1 << digit.bits];
    for (value, size) in sizes.iter_mut().enumerate() {
        for ((_, counts), targets) in copies.iter().zip(&mut targets) {
            let target;
            (target, run) = run.split_at_mut(counts[value] as usize);
            *size += target.len();
            targets.push(target.iter_mut());
        }
    }
    crew.map(copies.into_iter().zip(targets), |((copy, _), mut targets)| {
        for entry in copy {
            targets[digit.of(&entry)].next().into_iter().for_each(|slot| *slot = entry);
        }
        Ok(())
    })?;
    Ok((sizes, digit.shift == 0))
}
