//! Sorts rows by normalised keys.
//!
//! Each key is a sequence of words that order as unsigned numbers. Rows are sorted by the first
//! word, and each run of ties by the next, so later words are computed only where they matter.

use super::radix::{self, Entry};
use crate::hosting::Crew;
use crate::{Column, Pool, for_width, kernels};
use fusion_core::{Result, SortOrder, ir::Type};
use std::cmp::Ordering::{Greater, Less};

/// A word of a string holds this many of its bytes, and then how many of those there are.
const STRING_BYTES: usize = 7;

/// Rows that tie so far, and the key and the word of it that come next.
struct Run<'a> {
    entries: &'a mut [Entry],
    /// How many of its first rows are wanted.
    limit: usize,
    key: usize,
    word: usize,
    /// Whether the entries have that word already.
    is_filled: bool,
}

type Keys<'a> = [(&'a Column, SortOrder)];

/// The first `limit` rows in the order of the flat `keys`, ties in their own order.
pub(crate) fn sorted_rows(
    keys: &Keys<'_>,
    rows: usize,
    limit: usize,
    pool: &Pool,
    crew: &Crew,
) -> Result<Vec<u32>> {
    let mut entries: Vec<Entry> = (0..rows as u32).map(|row| (0, row)).collect();
    let crew = crew.for_rows(rows);
    let all = Run { entries: &mut entries, limit, key: 0, word: 0, is_filled: false };
    // All threads divide each large run together, and then each takes small ones.
    let (mut runs, mut small) = (vec![all], Vec::new());
    while let Some(run) = runs.pop() {
        let len = run.entries.len();
        let is_large = len * crew.size() > rows / 2 && crew.for_rows(len).size() > 1;
        // Under a low limit, `keep_first` drops most of a run before it is sorted.
        if is_large && run.limit >= len / 2 {
            run.divide(keys, &mut runs, crew)?;
        } else {
            small.push(run);
        }
        pool.check_cancelled()?;
    }
    let share = small.len().div_ceil(8 * crew.size());
    let shares = std::iter::from_fn(|| {
        Some(small.split_off(small.len().saturating_sub(share))).filter(|own| !own.is_empty())
    });
    crew.map(shares, |mut runs| {
        let mut scratch = Vec::new();
        while let Some(run) = runs.pop() {
            run.sort(keys, &mut runs, &mut scratch, pool)?;
        }
        Ok(())
    })?;
    Ok(entries.iter().take(limit).map(|entry| entry.1).collect())
}

impl<'a> Run<'a> {
    /// The key that comes next, if there is one. It passes over a word for NULLs that it lacks.
    fn key<'k>(&mut self, keys: &Keys<'k>) -> Option<(&'k Column, SortOrder)> {
        let &(column, order) = keys.get(self.key)?;
        self.word = self.word.max(usize::from(column.validity().is_none()));
        Some((column, order))
    }

    /// The run of entries whose words of `column` are all equal.
    fn tied(
        entries: &'a mut [Entry],
        limit: usize,
        column: &Column,
        (key, word): (usize, usize),
    ) -> Self {
        let has_more = has_more_words(column, word, entries[0].1 as usize);
        let (key, word) = if has_more { (key, word + 1) } else { (key + 1, 0) };
        Run { entries, limit, key, word, is_filled: false }
    }

    /// Sorts by one word, and adds the runs that tie in it.
    fn sort(
        mut self,
        keys: &Keys<'_>,
        ties: &mut Vec<Self>,
        scratch: &mut Vec<Entry>,
        pool: &Pool,
    ) -> Result<()> {
        let Some((column, order)) = self.key(keys) else { return Ok(()) };
        let Run { entries, mut limit, key, word, is_filled } = self;
        if !is_filled {
            fill_words(entries, column, order, word);
        }
        let needed = keep_first(entries, limit);
        pool.check_cancelled()?;
        radix::sort(&mut entries[..needed], scratch, pool)?;
        for tied in entries[..needed].chunk_by_mut(|a, b| a.0 == b.0) {
            let len = tied.len();
            if len > 1 && limit > 0 {
                ties.push(Run::tied(tied, limit, column, (key, word)));
            }
            limit = limit.saturating_sub(len);
        }
        Ok(())
    }

    /// Sorts by one digit of a word, and adds the runs that tie in it.
    fn divide(mut self, keys: &Keys<'_>, parts: &mut Vec<Self>, crew: &Crew) -> Result<()> {
        let Some((column, order)) = self.key(keys) else { return Ok(()) };
        let Run { mut entries, mut limit, key, word, is_filled } = self;
        if !is_filled {
            let chunks = entries.chunks_mut(entries.len().div_ceil(crew.size()));
            crew.map(chunks, |own| {
                fill_words(own, column, order, word);
                Ok(())
            })?;
        }
        let (sizes, is_last_digit) = radix::divide(entries, crew)?;
        for len in sizes {
            let part;
            (part, entries) = entries.split_at_mut(len);
            if len > 1 && limit > 0 {
                parts.push(match is_last_digit {
                    true => Run::tied(part, limit, column, (key, word)),
                    false => Run { entries: part, limit, key, word, is_filled: true },
                });
            }
            limit = limit.saturating_sub(len);
        }
        Ok(())
    }
}

/// A byte for each row of a flat key, which is 0 only if the row comes after the one of `bar`.
pub(super) fn may_reach(column: &Column, bar: &Column, order: SortOrder) -> Vec<u8> {
    let words = |column: &Column| {
        let mut entries: Vec<Entry> = (0..column.len() as u32).map(|row| (0, row)).collect();
        fill_words(&mut entries, column, order, 1);
        entries
    };
    let is_null = bar.validity().is_some_and(|validity| validity[0] == 0);
    let mut reaches: Vec<u8> = if is_null {
        vec![u8::from(!order.nulls_first); column.len()]
    } else if column.data_type().is_view() {
        let (last, after) = (bar.bytes(0), if order.descending { Less } else { Greater });
        (0..column.len()).map(|row| u8::from(column.bytes(row).cmp(last) != after)).collect()
    } else {
        let last = words(bar)[0].0;
        words(column).iter().map(|entry| u8::from(entry.0 <= last)).collect()
    };
    let of_null = u8::from(order.nulls_first || is_null);
    for (own, &valid) in reaches.iter_mut().zip(column.validity().unwrap_or_default()) {
        *own = if valid == 0 { of_null } else { *own };
    }
    reaches
}

/// Moves to the front, in their order, the entries that can be among the first `wanted`.
fn keep_first(run: &mut [Entry], wanted: usize) -> usize {
    if wanted >= run.len() / 2 {
        return run.len();
    }
    let last = *run.iter().map(|entry| entry.0).collect::<Vec<_>>().select_nth_unstable(wanted).1;
    let kept: Vec<Entry> = run.iter().copied().filter(|entry| entry.0 <= last).collect();
    run[..kept.len()].copy_from_slice(&kept);
    kept.len()
}

/// Word 0 places NULLs, and the value starts at word 1.
fn has_more_words(column: &Column, word: usize, row: usize) -> bool {
    match column.data_type() {
        _ if word == 0 => column.validity().is_none_or(|validity| validity[row] != 0),
        of if of.is_view() => column.bytes(row).len() >= word * STRING_BYTES,
        other => word * 8 < other.width(),
    }
}

fn fill_words(run: &mut [Entry], column: &Column, order: SortOrder, word: usize) {
    fn fill(run: &mut [Entry], reversed: bool, word: impl Fn(usize) -> u64) {
        let flip = u64::from(reversed).wrapping_neg();
        run.iter_mut().for_each(|entry| entry.0 = word(entry.1 as usize) ^ flip);
    }
    let float = |value: f64| {
        let bits = if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits();
        bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
    };
    match (column.validity().filter(|_| word == 0), column.data_type().storage()) {
        (Some(validity), _) => fill(run, !order.nulls_first, |row| validity[row].into()),
        _ if column.data_type().is_view() => fill(run, order.descending, |row| {
            let rest = &column.bytes(row)[(word - 1) * STRING_BYTES..];
            let length = rest.len().min(STRING_BYTES);
            match rest.first_chunk() {
                Some(&bytes) => u64::from_be_bytes(bytes) & !0xff | length as u64,
                None => rest
                    .iter()
                    .enumerate()
                    .fold(length as u64, |all, (at, &byte)| all | u64::from(byte) << (56 - 8 * at)),
            }
        }),
        (_, Type::F32) => {
            fill(run, order.descending, |row| float(column.values::<f32>()[row].into()))
        }
        (_, Type::F64) => fill(run, order.descending, |row| float(column.values::<f64>()[row])),
        (_, Type::I128) if word == 2 => {
            fill(run, order.descending, |row| column.values::<i128>()[row] as u64)
        }
        (_, ty) => for_width!(ty.bytes(), T => {
            let (values, shift) = (column.values::<T>(), if ty == Type::I128 { 64 } else { 0 });
            fill(run, order.descending, |row| (kernels::widen(values[row]) >> shift) as u64 ^ 1 << 63)
        }),
    }
}
