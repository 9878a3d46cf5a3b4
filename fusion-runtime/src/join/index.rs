//! Numbers the distinct keys of a join's table, from 1. A key that is not there has the number 0.

use super::ranks::Ranks;
use crate::groups::{GroupTable, SHARE_ROWS};
use crate::hosting::Crew;
use crate::keys::Keys;
use crate::{BATCH_ROWS, Batch, Column, Owner, Pool, kernels, simd};
use fusion_core::Result;
use fusion_core::layout::{GroupLayout, KeyLayout};
use std::hint::select_unpredictable;

/// A hash table of this many rows misses the cache, and is built on all threads.
const UNCACHED_ROWS: usize = 1 << 17;

pub(super) enum Index {
    /// No key: every row has this number, which is 0 if the table is empty.
    Single(u32),
    Ranked(Ranks),
    /// A hash table, behind a Bloom filter that turns most strangers away without a branch.
    Hashed {
        table: Box<GroupTable>,
        filter: Vec<u32>,
        /// Keeps the table's strings alive if it has no copy, with their bytes.
        strings: (Option<Owner>, usize),
    },
}

pub(super) struct Counts {
    /// The greatest number that a key may have.
    pub greatest: usize,
    /// How many numbers are in use. A hash table that threads built together leaves gaps.
    pub distinct: usize,
}

impl Counts {
    fn dense(count: usize) -> Counts {
        Counts { greatest: count, distinct: count }
    }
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

#[inline(always)]
fn filter_bits(hash: u32, words: usize) -> (usize, u32) {
    let spread = hash.wrapping_mul(0x9e37_79b1);
    let bits = 1 << (spread >> 27) | 1 << (spread >> 22 & 31) | 1 << (spread >> 17 & 31);
    (((u64::from(hash) * u64::from(words as u32)) >> 32) as usize, bits)
}

simd! {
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
    /// Indexes flat keys, whose columns have these `extents`. Returns the number of each row's key
    /// if it `lists`.
    pub fn build(
        layout: &KeyLayout,
        keys: &Batch,
        extents: &[Option<(i64, i64)>],
        lists: bool,
        pool: &Pool,
        crew: &Crew,
    ) -> Result<(Index, Vec<u32>, Counts)> {
        match *extents {
            [] => {
                let index = Index::Single(u32::from(keys.rows > 0));
                Ok((index, vec![1; keys.rows], Counts::dense(keys.rows.min(1))))
            }
            [Some(extent)] if Ranks::suit(extent, keys.rows) => {
                let crew = crew.for_rows(keys.rows);
                let (ranks, count) = Ranks::build(&keys.columns[0], extent, crew)?;
                let index = Index::Ranked(ranks);
                let mut numbers = vec![0; if lists { keys.rows } else { 0 }];
                crew.map(numbers.chunks_mut(SHARE_ROWS).enumerate(), |(at, numbers)| {
                    let share = keys.slice(at * SHARE_ROWS, numbers.len());
                    numbers.copy_from_slice(&index.look_up(layout, &share));
                    pool.check_cancelled()
                })?;
                Ok((index, numbers, Counts::dense(count)))
            }
            _ => Index::hashed(layout, keys, lists, pool, crew),
        }
    }

    fn hashed(
        layout: &KeyLayout,
        keys: &Batch,
        lists: bool,
        pool: &Pool,
        crew: &Crew,
    ) -> Result<(Index, Vec<u32>, Counts)> {
        let mask = matchable(layout, &keys.columns);
        let mut table = GroupTable::new(&GroupLayout {
            key: layout.clone(),
            accumulators: Vec::new(),
            stride: layout.words as u32 * 8,
        });
        let (mut numbers, mut strings) = (Vec::new(), (None, 0));
        if crew.size() > 1 && keys.rows >= UNCACHED_ROWS {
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
        let (greatest, mut filter) = (table.len(), vec![0; table.len() / 2 + 1]);
        let mut distinct = 0;
        // Half of the buckets are empty, so a branch would often be mispredicted.
        for (hash, is_used) in table.hashes() {
            distinct += usize::from(is_used);
            let (word, bits) = filter_bits(hash, filter.len());
            filter[word] |= select_unpredictable(is_used, bits, 0);
        }
        Ok((
            Index::Hashed { table: Box::new(table), filter, strings },
            numbers,
            Counts { greatest, distinct },
        ))
    }

    pub fn bytes(&self) -> usize {
        match self {
            Index::Single(_) => 0,
            Index::Ranked(ranks) => ranks.bytes(),
            Index::Hashed { table, filter, strings } => {
                table.bytes() + size_of_val(&filter[..]) + strings.1
            }
        }
    }

    /// The number of each row's flat key.
    pub fn look_up(&self, layout: &KeyLayout, keys: &Batch) -> Vec<u32> {
        let numbers = match self {
            Index::Single(number) => vec![*number; keys.rows],
            Index::Ranked(ranks) => ranks.of(&keys.columns[0]),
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
            Index::Ranked(ranks) if keys.columns[0].validity().is_none() => {
                ranks.holds(&keys.columns[0])
            }
            _ => nonzero(&self.look_up(layout, keys)),
        }
    }
}
