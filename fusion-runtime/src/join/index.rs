//! Numbers the distinct keys of a join's table, from 1. A key that is not there has the number 0.

use crate::groups::GroupTable;
use crate::hosting::Crew;
use crate::keys::Keys;
use crate::{BATCH_ROWS, Batch, Column, Owner, Pool, Selection, kernels, simd};
use fusion_core::layout::{GroupLayout, KeyLayout};
use fusion_core::{DataType, Result, ir::Type};

/// A bitmap over the keys' range is used while it has at most this many bits for each row,
const BITS_PER_ROW: u64 = 128;
/// or this many in all.
const SMALL_RANGE: u64 = 1 << 22;

/// A hash table of this many rows misses the cache, and is built on all threads.
const SHARED_ROWS: usize = 1 << 17;

pub(super) enum Index {
    /// No key: every row has this number, which is 0 if the table is empty.
    Single(u32),
    /// One integer key. Each word holds the presence of 32 values, and above that the number of
    /// keys before them. A last word of 0 takes every value outside the range.
    Ranked { least: i64, words: Vec<u64> },
    /// A hash table, behind a Bloom filter that turns most strangers away without a branch.
    Hashed {
        table: Box<GroupTable>,
        filter: Vec<u32>,
        /// Keeps the table's strings alive if it has no copy, with their bytes.
        strings: (Option<Owner>, usize),
    },
}

/// The greatest number that a key may have, and how many keys there are.
pub(super) struct Counts {
    pub count: usize,
    pub distinct: usize,
}

impl Counts {
    fn dense(count: usize) -> Counts {
        Counts { count, distinct: count }
    }
}

fn is_integer(data_type: DataType) -> bool {
    data_type.storage().is_integer() && data_type.storage() < Type::I128
}

/// Evaluates `$body` with the values of a flat column of integers of up to 64 bits.
macro_rules! with_integers {
    ($column:expr, |$values:ident| $body:expr) => {
        match $column.data_type().width() {
            1 => {
                let $values = $column.values::<i8>();
                $body
            }
            2 => {
                let $values = $column.values::<i16>();
                $body
            }
            4 => {
                let $values = $column.values::<i32>();
                $body
            }
            _ => {
                let $values = $column.values::<i64>();
                $body
            }
        }
    };
}

/// A byte for each row, 0 if a NULL in its flat key can match nothing.
pub(super) fn matchable(layout: &KeyLayout, keys: &[Column]) -> Option<Vec<u8>> {
    let mut validities = layout
        .parts
        .iter()
        .zip(keys)
        .filter(|(part, _)| part.null.is_none())
        .filter_map(|(_, key)| key.validity());
    let first = validities.next()?.to_vec();
    Some(validities.fold(first, |all, next| kernels::and(&all, next)))
}

/// The least and greatest value of a flat key column, if it is of integers and has any.
pub(super) fn extent(key: &Column) -> Option<(i64, i64)> {
    let present = key
        .validity()
        .map_or_else(|| key.clone(), |validity| key.take(&Selection::from_mask(validity)));
    (is_integer(key.data_type()) && !present.is_empty()).then(|| {
        with_integers!(present, |values| {
            let (least, greatest) = kernels::extremes(values);
            (kernels::widen(least) as i64, kernels::widen(greatest) as i64)
        })
    })
}

#[inline(always)]
fn filter_bits(hash: u32, words: usize) -> (usize, u32) {
    let spread = hash.wrapping_mul(0x9e37_79b1);
    let bits = 1 << (spread >> 27) | 1 << (spread >> 22 & 31) | 1 << (spread >> 17 & 31);
    (((u64::from(hash) * u64::from(words as u32)) >> 32) as usize, bits)
}

/// The word of a ranked index that has a value, and its bit there.
#[inline(always)]
fn word_of(value: i64, least: i64, words: &[u64]) -> (u64, u64) {
    let last = words.len().checked_sub(1).expect("a word for values outside the range");
    let place = (value.wrapping_sub(least) as u64).min(last as u64 * 32);
    // SAFETY: the place is at most in the last word.
    (unsafe { *words.get_unchecked(place as usize / 32) }, place % 32)
}

simd! {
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

    fn may_hold(hashes: &[u32], filter: &[u32]) -> Vec<u8> {
        assert!(!filter.is_empty());
        kernels::collect(hashes.iter().map(|&hash| {
            let (word, bits) = filter_bits(hash, filter.len());
            // SAFETY: the word is a fraction of the filter's length.
            u8::from(unsafe { *filter.get_unchecked(word) } & bits == bits)
        }))
    }

    pub(super) fn nonzero(numbers: &[u32]) -> Vec<u8> {
        kernels::collect(numbers.iter().map(|&number| u8::from(number != 0)))
    }
}

impl Index {
    /// Indexes flat keys. Returns the number of each row's key if it `lists`.
    pub fn build(
        layout: &KeyLayout,
        keys: &Batch,
        lists: bool,
        pool: &Pool,
        crew: &Crew,
    ) -> Result<(Index, Vec<u32>, Counts)> {
        let mask = matchable(layout, &keys.columns);
        let range = match (&keys.columns[..], &layout.parts[..]) {
            ([], _) => {
                return Ok((
                    Index::Single(u32::from(keys.rows > 0)),
                    vec![1; keys.rows],
                    Counts::dense(keys.rows.min(1)),
                ));
            }
            ([key], [part]) if part.null.is_none() => extent(key),
            _ => None,
        };
        if let Some((least, greatest)) = range
            && greatest.abs_diff(least) < SMALL_RANGE.max(keys.rows as u64 * BITS_PER_ROW)
        {
            let mut words = vec![0u64; greatest.abs_diff(least) as usize / 32 + 2];
            with_integers!(keys.columns[0], |values| {
                for (_, &value) in values
                    .iter()
                    .enumerate()
                    .filter(|(row, _)| mask.as_ref().is_none_or(|mask| mask[*row] != 0))
                {
                    let place = (kernels::widen(value) as i64).abs_diff(least) as usize;
                    words[place / 32] |= 1 << (place % 32);
                }
            });
            let count = words.iter_mut().fold(0, |before, word| {
                *word |= before << 32;
                before + u64::from((*word as u32).count_ones())
            });
            let index = Index::Ranked { least, words };
            pool.check_cancelled()?;
            let numbers = if lists { index.look_up(layout, keys) } else { Vec::new() };
            return Ok((index, numbers, Counts::dense(count as usize)));
        }
        let mut table = GroupTable::new(&GroupLayout {
            key: layout.clone(),
            accumulators: Vec::new(),
            stride: layout.words as u32 * 8,
        });
        let (mut numbers, mut strings) = (Vec::new(), (None, 0));
        if crew.size() > 1 && keys.rows >= SHARED_ROWS {
            strings = (
                Column::joint_owner(&keys.columns),
                keys.columns.iter().map(Column::string_bytes).sum(),
            );
            // SAFETY: the index keeps the strings.
            numbers = unsafe { table.find_all(keys, mask.as_deref(), pool, crew)? };
            numbers.truncate(if lists { keys.rows } else { 0 });
        } else {
            table.reserve(keys.rows)?;
            numbers.reserve(if lists { keys.rows } else { 0 });
            for start in (0..keys.rows).step_by(BATCH_ROWS) {
                pool.check_cancelled()?;
                let part = keys.slice(start, BATCH_ROWS.min(keys.rows - start));
                let mask = mask.as_ref().map(|mask| &mask[start..][..part.rows]);
                let found = table.find(&part.columns, part.rows, mask)?;
                numbers.extend_from_slice(if lists { found.values::<u32>() } else { &[] });
            }
        }
        let (count, mut filter) = (table.len(), vec![0; table.len() / 2 + 1]);
        let mut distinct = 0;
        for hash in table.hashes() {
            distinct += 1;
            let (word, bits) = filter_bits(hash, filter.len());
            filter[word] |= bits;
        }
        Ok((
            Index::Hashed { table: Box::new(table), filter, strings },
            numbers,
            Counts { count, distinct },
        ))
    }

    pub fn bytes(&self) -> usize {
        match self {
            Index::Single(_) => 0,
            Index::Ranked { words, .. } => size_of_val(&words[..]),
            Index::Hashed { table, filter, strings } => {
                table.bytes() + size_of_val(&filter[..]) + strings.1
            }
        }
    }

    /// The number of each row's flat key.
    pub fn look_up(&self, layout: &KeyLayout, keys: &Batch) -> Vec<u32> {
        let numbers = match self {
            Index::Single(number) => vec![*number; keys.rows],
            Index::Ranked { least, words } => {
                with_integers!(keys.columns[0], |values| ranks(values, *least, words))
            }
            Index::Hashed { table, filter, .. } => {
                let packed = Keys::pack(layout, &keys.columns, keys.rows);
                table.look_up(&packed, &kernels::positions(&may_hold(&packed.hashes, filter)))
            }
        };
        matchable(layout, &keys.columns)
            .map(|mask| kernels::or_else(&numbers, &mask, 0))
            .unwrap_or(numbers)
    }

    /// A byte for each row, 0 if its flat key is surely not there.
    pub fn sift(&self, layout: &KeyLayout, keys: &Batch) -> Vec<u8> {
        match self {
            Index::Hashed { filter, .. } => {
                may_hold(&Keys::pack(layout, &keys.columns, keys.rows).hashes, filter)
            }
            Index::Ranked { least, words } if keys.columns[0].validity().is_none() => {
                with_integers!(keys.columns[0], |values| holds(values, *least, words))
            }
            _ => nonzero(&self.look_up(layout, keys)),
        }
    }
}
