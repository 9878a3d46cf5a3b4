//! Which rows of a join's table have each key.

use super::index::Counts;
use crate::{Selection, kernels};
use std::ops::Range;

/// The rows that have a key, in the order of its number, at places from 1. The number 0 stands
/// for the row of NULLs.
pub(super) struct RowsByKey {
    /// The row at each place, unless the rows are in that order, as unique or sorted keys mostly are.
    listed: Option<Vec<u32>>,
    /// Where each number's places end, unless each has one.
    ends: Option<Vec<u32>>,
    null_row: u32,
}

impl RowsByKey {
    /// From the number of each row's key.
    pub fn new(numbers: &[u32], Counts { greatest, distinct }: Counts, rows: usize) -> RowsByKey {
        let is_in_order = numbers.first() != Some(&0) && numbers.is_sorted();
        let keyed = || numbers.iter().enumerate().filter(|(_, number)| **number != 0);
        let places = numbers.iter().filter(|&&number| number != 0).count();
        let mut ends = (distinct < greatest || places > greatest).then(|| {
            let mut sizes = vec![0u32; 1 + greatest];
            keyed().for_each(|(_, &number)| sizes[number as usize] += 1);
            // Listing the rows moves each start to its end.
            sizes.iter_mut().fold(1, |start, own| {
                let end = start + *own;
                *own = if is_in_order { end } else { start };
                end
            });
            sizes
        });
        let listed = (!is_in_order).then(|| {
            let mut listed = vec![rows as u32; 1 + places];
            for (row, &number) in keyed() {
                let place = ends.as_mut().map_or(number, |next| {
                    next[number as usize] += 1;
                    next[number as usize] - 1
                });
                listed[place as usize] = row as u32;
            }
            listed
        });
        RowsByKey { listed, ends, null_row: rows as u32 }
    }

    pub fn bytes(&self) -> usize {
        self.listed.iter().chain(&self.ends).map(|own| size_of_val(&own[..])).sum()
    }

    /// Whether no two rows have one key.
    pub fn are_unique(&self) -> bool {
        self.ends.is_none()
    }

    /// Where they [are unique](Self::are_unique), the row of each number.
    pub fn of_each(&self, numbers: Vec<u32>) -> Vec<u32> {
        match &self.listed {
            Some(listed) => Selection::new(numbers).gather(listed),
            None => rows_in_order(&numbers, self.null_row),
        }
    }

    /// The places of a number's rows.
    #[inline]
    pub fn places(&self, number: u32) -> Range<usize> {
        match (&self.ends, number as usize) {
            (_, 0) => 0..0,
            (Some(ends), number) => ends[number - 1] as usize..ends[number] as usize,
            (None, number) => number..number + 1,
        }
    }

    /// The row at one of those.
    #[inline]
    pub fn at(&self, place: usize) -> u32 {
        self.listed.as_ref().map_or(place as u32 - 1, |listed| listed[place])
    }
}

crate::simd! {
    fn rows_in_order(numbers: &[u32], null_row: u32) -> Vec<u32> {
        kernels::collect(numbers.iter().map(|number| number.wrapping_sub(1).min(null_row)))
    }
}
