//! Sorts rows by normalised keys.
//!
//! Each key is a sequence of words that order as unsigned numbers. Rows are sorted by the first
//! word, and each run of ties by the next, so later words are computed only where they matter.

use crate::{Column, Pool, for_width, kernels};
use fusion_core::{Result, SortOrder, ir::Type};
use std::cmp::Ordering::{Greater, Less};

/// Runs shorter than this are sorted by comparison.
const RADIX_ROWS: usize = 1024;
/// A word of a string holds this many of its bytes, and then how many of those there are.
const STRING_BYTES: usize = 7;

/// A word of a row's key, and the row.
type Entry = (u64, u32);

/// The first `limit` rows in the order of the flat `keys`, ties in their own order.
pub(crate) fn sorted_rows(
    keys: &[(&Column, SortOrder)],
    rows: usize,
    limit: usize,
    pool: &Pool,
) -> Result<Vec<u32>> {
    let mut entries: Vec<Entry> = (0..rows as u32).map(|row| (0, row)).collect();
    let mut scratch = Vec::new();
    // Runs of rows that tie so far, with the key and the word of it that come next.
    let mut ties = vec![(0..rows, 0, 0)];
    while let Some((range, key, word)) = ties.pop() {
        let Some(&(column, order)) = keys.get(key) else { continue };
        if word == 0 && column.validity().is_none() {
            ties.push((range, key, 1));
            continue;
        }
        let run = &mut entries[range.clone()];
        fill_words(run, column, order, word);
        let needed = keep_first(run, limit.saturating_sub(range.start));
        pool.check_cancelled()?;
        sort_run(&mut run[..needed], &mut scratch, pool)?;
        let mut start = range.start;
        for tied in run[..needed].chunk_by(|a, b| a.0 == b.0) {
            if tied.len() > 1 && start < limit {
                let next = if has_more_words(column, word, tied[0].1 as usize) {
                    (key, word + 1)
                } else {
                    (key + 1, 0)
                };
                ties.push((start..start + tied.len(), next.0, next.1));
            }
            start += tied.len();
        }
    }
    Ok(entries.iter().take(limit).map(|entry| entry.1).collect())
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

/// Sorts by word. Rows come in ascending, and ties stay so.
fn sort_run(run: &mut [Entry], scratch: &mut Vec<Entry>, pool: &Pool) -> Result<()> {
    const BITS: u32 = 11;
    if run.len() < RADIX_ROWS {
        run.sort_unstable();
        return Ok(());
    }
    if run.is_sorted_by_key(|entry| entry.0) {
        return Ok(());
    }
    pool.check_cancelled()?;
    // One pass on the highest digit that differs leaves runs that are ever more likely to be cached.
    let (least, greatest) =
        run.iter().fold((u64::MAX, 0), |(low, high), entry| (entry.0.min(low), entry.0.max(high)));
    let shift = ((greatest - least).ilog2() + 1).saturating_sub(BITS);
    let digit = |entry: &Entry| ((entry.0 - least) >> shift) as usize;
    let mut starts = vec![0u32; 1 << BITS];
    run.iter().for_each(|entry| starts[digit(entry)] += 1);
    starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    scratch.clear();
    scratch.extend_from_slice(run);
    for entry in scratch.iter() {
        run[starts[digit(entry)] as usize] = *entry;
        starts[digit(entry)] += 1;
    }
    if shift > 0 {
        starts.iter().try_fold(0, |start, &end| {
            sort_run(&mut run[start..end as usize], scratch, pool).map(|()| end as usize)
        })?;
    }
    Ok(())
}
