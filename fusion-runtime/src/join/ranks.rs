//! Numbers the values of one integer key in their order, with a bitmap over their range.

use crate::hosting::Crew;
use crate::{BATCH_ROWS, Column, Selection, kernels, simd};
use fusion_core::{Result, ir::Type};

/// A bitmap is used while it has at most this many bits for each row,
const BITS_PER_ROW: u64 = 128;
/// or this many in all.
const SMALL_RANGE: u64 = 1 << 22;

/// Each share of the bitmap may read all keys, so more would only take bandwidth.
const MOST_SHARES: usize = 8;

pub(super) struct Ranks {
    least: i64,
    /// Each holds the presence of 32 values, and above that the number of keys before them. The
    /// last has none present, and takes every value outside the range.
    words: Vec<u64>,
}

/// Evaluates `$body` with the values of a flat column of integers of up to 64 bits.
macro_rules! with_integers {
    ($column:expr, |$values:ident| $body:expr) => {
        with_integers!($column, |$values| $body; 1 i8, 2 i16, 4 i32, _ i64)
    };
    ($column:expr, |$values:ident| $body:expr; $($width:tt $integer:ty),+) => {
        match $column.data_type().width() {
            $($width => {
                let $values = $column.values::<$integer>();
                $body
            })+
        }
    };
}

/// The values of a flat column that are not NULL.
fn present(key: &Column) -> Column {
    key.validity().map_or_else(|| key.clone(), |own| key.take(&Selection::from_mask(own)))
}

/// The least and greatest value of a flat key column, if it is of integers and has any.
pub(super) fn extent(key: &Column) -> Option<(i64, i64)> {
    let storage = key.data_type().storage();
    let present = (storage.is_integer() && storage < Type::I128).then(|| present(key))?;
    (!present.is_empty()).then(|| with_integers!(present, |values| extremes(values)))
}

fn extremes<T: Copy + Ord + Into<i64>>(values: &[T]) -> (i64, i64) {
    let (least, greatest) = kernels::extremes(values);
    (least.into(), greatest.into())
}

impl Ranks {
    pub fn suit((least, greatest): (i64, i64), rows: usize) -> bool {
        greatest.abs_diff(least) < SMALL_RANGE.max(rows as u64 * BITS_PER_ROW)
    }

    /// Ranks a flat key that has this extent, and counts its distinct values. Each thread fills a
    /// share of the bitmap.
    pub fn build(
        key: &Column,
        (least, greatest): (i64, i64),
        crew: &Crew,
    ) -> Result<(Ranks, usize)> {
        let key = present(key);
        let mut words = vec![0u64; greatest.abs_diff(least) as usize / 32 + 2];
        let share = words.len().div_ceil(crew.size().min(MOST_SHARES));
        let counts = crew.map(words.chunks_mut(share).enumerate(), |(at, words)| {
            let skipped = (at * share) as u64 * 32;
            with_integers!(key, |values| mark(values, least, skipped, words));
            Ok(count(words))
        })?;
        crew.map(words.chunks_mut(share).zip(0..), |(words, at)| {
            add_ranks(words, counts[..at].iter().sum());
            Ok(())
        })?;
        Ok((Ranks { least, words }, counts.iter().sum::<u64>() as usize))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..])
    }

    /// The number of each value of a flat key, from 1, or 0 if it is not there.
    pub fn of(&self, key: &Column) -> Vec<u32> {
        with_integers!(key, |values| ranks(values, self.least, &self.words))
    }

    /// A byte for each value of a flat key, 1 if it is there.
    pub fn holds(&self, key: &Column) -> Vec<u8> {
        with_integers!(key, |values| holds(values, self.least, &self.words))
    }
}

/// Sets the bits of those values that lie in `words`, which start `skipped` values after `least`.
fn mark<T: Copy + Ord + Into<i64>>(values: &[T], least: i64, skipped: u64, words: &mut [u64]) {
    let end = skipped + words.len() as u64 * 32;
    for run in values.chunks(BATCH_ROWS) {
        // Keys often come in order, and then most runs are another share's.
        let (low, high) = extremes(run);
        if high.abs_diff(least) < skipped || low.abs_diff(least) >= end {
            continue;
        }
        for &value in run {
            let place = value.into().abs_diff(least).wrapping_sub(skipped);
            let word = (place / 32).min(words.len() as u64 - 1);
            words[word as usize] |= u64::from(word == place / 32) << (place % 32);
        }
    }
}

/// The word that has a value, and its bit there.
#[inline(always)]
fn word_of(value: i64, least: i64, words: &[u64]) -> (u64, u64) {
    let last = words.len().checked_sub(1).expect("a word for values outside the range");
    let place = (value.wrapping_sub(least) as u64).min(last as u64 * 32);
    // SAFETY: the place is at most in the last word.
    (unsafe { *words.get_unchecked(place as usize / 32) }, place % 32)
}

simd! {
    fn count(words: &[u64]) -> u64 {
        words.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    fn add_ranks(words: &mut [u64], first: u64) {
        let mut before = first;
        for word in words {
            (*word, before) = (*word | before << 32, before + u64::from(word.count_ones()));
        }
    }

    fn ranks[T: Copy + Into<i64>](values: &[T], least: i64, words: &[u64]) -> Vec<u32> {
        kernels::collect(values.iter().map(|&value| {
            let (word, bit) = word_of(value.into(), least, words);
            let up_to_here = (word as u32) << (31 - bit);
            ((word >> 32) as u32 + up_to_here.count_ones()) & (up_to_here as i32 >> 31) as u32
        }))
    }

    fn holds[T: Copy + Into<i64>](values: &[T], least: i64, words: &[u64]) -> Vec<u8> {
        kernels::collect(values.iter().map(|&value| {
            let (word, bit) = word_of(value.into(), least, words);
            (word as u32 >> bit) as u8 & 1
        }))
    }
}
