//! Finds groups without hashing, where keys are dictionary codes or integers in a small range.
//!
//! The digits of such a key make one number, which indexes an array of the records that the hash
//! table has already given. The array is only a cache: it starts over when a dictionary changes.

use crate::{BATCH_ROWS, Column, Dictionary, Selection, kernels, simd};
use std::sync::Arc;

const MOST_ENTRIES: usize = 1 << 22;
/// Clearing this many entries costs less than hashing a row.
const ENTRIES_PER_ROW: usize = 8;
/// Keys that do not fit are looked at again after this many batches.
const REST: usize = 16;

/// The values of one key column that the array covers. One more digit stands for NULL.
#[derive(Clone)]
enum Domain {
    Codes(Arc<Dictionary>),
    Range(i64, i64),
    /// Its codes are those of the key at this earlier position, so it adds no digit.
    Follows(usize, Arc<Dictionary>),
}

impl Domain {
    fn of(keys: &[Column], position: usize) -> Option<Domain> {
        let column = &keys[position];
        fn range<T: Copy + Ord + Into<i64>>(values: &[T]) -> Option<Domain> {
            let (least, greatest) = kernels::extremes(values);
            Some(Domain::Range(least.into(), greatest.into()))
        }
        match (column.dictionary(), column.data_type().width()) {
            (Some(dictionary), _) => Some(
                match keys[..position].iter().position(|earlier| earlier.shares_codes(column)) {
                    Some(earlier) => Domain::Follows(earlier, dictionary.clone()),
                    None => Domain::Codes(dictionary.clone()),
                },
            ),
            (None, 1) => range::<i8>(column.values()),
            (None, 2) => range::<i16>(column.values()),
            (None, 4) => range::<i32>(column.values()),
            (None, 8) => range::<i64>(column.values()),
            _ => None,
        }
    }

    fn digits(&self) -> usize {
        match self {
            Domain::Codes(dictionary) => dictionary.values().len() + 1,
            Domain::Follows(..) => 1,
            Domain::Range(least, greatest) => {
                (greatest.abs_diff(*least) as usize).saturating_add(2)
            }
        }
    }

    fn covers(&self, other: &Domain) -> bool {
        match (self, other) {
            (Domain::Codes(own), Domain::Codes(other)) => Arc::ptr_eq(own, other),
            (Domain::Follows(a, own), Domain::Follows(b, other)) => {
                a == b && Arc::ptr_eq(own, other)
            }
            (Domain::Range(a, b), Domain::Range(c, d)) => a <= c && d <= b,
            _ => false,
        }
    }

    /// `next`, widened to the earlier range too, so that random values settle on one array.
    fn grow(&self, next: &Domain) -> Domain {
        match (self, next) {
            (Domain::Range(a, b), Domain::Range(c, d)) => Domain::Range(*a.min(c), *b.max(d)),
            _ => next.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct DenseCache {
    domains: Vec<Domain>,
    /// The record of each combination of digits, or 0 if it is not known yet.
    groups: Vec<u32>,
    /// The rows since the array was cleared, which pay for clearing it again.
    rows: usize,
    resting: usize,
    /// For each key, its last large dictionary of integers and how many it has had.
    dictionaries: Vec<(usize, usize)>,
}

impl DenseCache {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.groups[..])
    }

    /// The keys, with integers in place of codes whose large dictionaries keep changing.
    pub fn steady(&mut self, keys: &[Column]) -> Vec<Column> {
        self.dictionaries.resize(keys.len(), (0, 0));
        let steady = |(key, (last, count)): (&Column, &mut (usize, usize))| {
            let is_integer = key.data_type().storage().is_integer() && key.data_type().width() <= 8;
            let large =
                key.dictionary().filter(|own| is_integer && own.values().len() > BATCH_ROWS);
            let Some(address) = large.map(|own| Arc::as_ptr(own).addr()) else {
                return key.clone();
            };
            *count += usize::from(std::mem::replace(last, address) != address);
            if *count > 1 { key.flatten() } else { key.clone() }
        };
        keys.iter().zip(&mut self.dictionaries).map(steady).collect()
    }

    /// Each row's place in the array, if the keys have one. There must be a row.
    pub fn codes(&mut self, keys: &[Column], rows: usize) -> Option<Selection> {
        self.rows += rows;
        self.resting = self.resting.saturating_sub(1);
        if self.resting > 0 || self.cover(keys).is_none() {
            self.resting = if self.resting == 0 { REST } else { self.resting };
            return None;
        }
        let mut codes = vec![0u32; rows];
        for (column, domain) in keys.iter().zip(&self.domains) {
            let (digits, validity) = (domain.digits() as u32, column.validity());
            match (domain, column.data_type().width()) {
                (Domain::Follows(..), _) => {}
                (Domain::Codes(_), _) => {
                    append_digit::<i32>(&mut codes, column.values(), validity, 0, digits)
                }
                (&Domain::Range(least, _), 1) => {
                    append_digit::<i8>(&mut codes, column.values(), validity, least, digits)
                }
                (&Domain::Range(least, _), 2) => {
                    append_digit::<i16>(&mut codes, column.values(), validity, least, digits)
                }
                (&Domain::Range(least, _), 4) => {
                    append_digit::<i32>(&mut codes, column.values(), validity, least, digits)
                }
                (&Domain::Range(least, _), _) => {
                    append_digit::<i64>(&mut codes, column.values(), validity, least, digits)
                }
            }
        }
        Some(Selection::new(codes))
    }

    fn cover(&mut self, keys: &[Column]) -> Option<()> {
        let mut wanted = (0..keys.len())
            .map(|position| Domain::of(keys, position))
            .collect::<Option<Vec<_>>>()?;
        if !self.domains.is_empty()
            && self.domains.iter().zip(&wanted).all(|(own, wanted)| own.covers(wanted))
        {
            return Some(());
        }
        self.domains.iter().zip(&mut wanted).for_each(|(own, wanted)| *wanted = own.grow(wanted));
        let size =
            wanted.iter().try_fold(1usize, |size, domain| size.checked_mul(domain.digits()))?;
        (size <= MOST_ENTRIES.min(self.rows * ENTRIES_PER_ROW)).then(|| {
            (self.domains, self.groups, self.rows) = (wanted, vec![0; size], 0);
        })
    }

    /// The record of each row, or 0, and whether a live row has 0.
    pub fn look_up(&self, codes: &Selection, mask: Option<&[u8]>) -> (Vec<u32>, bool) {
        let mut groups = codes.gather(&self.groups);
        let has_unknown = has_unknown(&mut groups, mask);
        (groups, has_unknown)
    }

    /// Whether codes must repeat often among this many rows.
    pub fn is_small_for(&self, rows: usize) -> bool {
        4 * self.groups.len() <= rows
    }

    /// The first live row with each code that has no record.
    pub fn firsts(&self, codes: &Selection, mask: Option<&[u8]>) -> Selection {
        let (mut known, mut firsts) = (self.groups.clone(), Vec::with_capacity(self.groups.len()));
        for (row, &code) in codes.rows().iter().enumerate() {
            if (known[code as usize] == 0) & mask.is_none_or(|mask| mask[row] != 0) {
                known[code as usize] = 1;
                firsts.push(row as u32);
            }
        }
        Selection::new(firsts)
    }

    pub fn remember(&mut self, code: u32, group: u32) {
        self.groups[code as usize] = group;
    }
}

simd! {
    fn append_digit[T: Copy + Into<i64>](codes: &mut [u32], values: &[T], validity: Option<&[u8]>, least: i64, digits: u32) {
        let digit = |value: T| value.into().wrapping_sub(least) as u32;
        match validity {
            None => codes.iter_mut().zip(values).for_each(|(code, &value)| *code = *code * digits + digit(value)),
            Some(validity) => codes.iter_mut().zip(values).zip(validity).for_each(|((code, &value), &valid)| {
                *code = *code * digits + if valid != 0 { digit(value) } else { digits - 1 };
            }),
        }
    }

    /// A byte for each row, 1 if it is live and has no record.
    pub(super) fn unknown_rows(groups: &[u32], mask: Option<&[u8]>) -> Vec<u8> {
        let mut unknown = kernels::collect(groups.iter().map(|&group| u8::from(group == 0)));
        mask.into_iter().for_each(|mask| kernels::and_into(&mut unknown, mask));
        unknown
    }

    /// Sends masked rows to record 0, and tells whether any other row has no record.
    fn has_unknown(groups: &mut [u32], mask: Option<&[u8]>) -> bool {
        let Some(mask) = mask else { return groups.iter().fold(false, |any, &group| any | (group == 0)) };
        groups.iter_mut().zip(mask).fold(0, |any, (group, &live)| {
            let live = u32::from(live).wrapping_neg();
            *group &= live;
            any | (live & u32::from(*group == 0))
        }) != 0
    }
}
