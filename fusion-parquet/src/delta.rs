//! Decodes DELTA_BINARY_PACKED integers. The `parquet` crate rejects the 33-bit differences that
//! DuckDB writes between 32-bit values, and Spark reads them.

use crate::thrift::{Stop, Walker};
use fusion_core::{Result, invalid};
use std::ops::Range;

/// A position among the values of one page. All arithmetic wraps.
pub struct Deltas {
    /// Where the next block or miniblock starts.
    at: usize,
    miniblocks: u64,
    per_miniblock: usize,
    /// The values that are still packed.
    packed: usize,
    /// Of the current block: what each difference is counted from, and where its widths are.
    least: i64,
    widths: Range<usize>,
    /// The current miniblock, and how many of its values have been passed.
    values: Vec<i64>,
    passed: usize,
}

fn signed(walker: &mut Walker<'_>) -> Result<i64, Stop> {
    walker.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

fn damaged(_: Stop) -> fusion_core::Error {
    invalid!("a DELTA_BINARY_PACKED page is damaged")
}

impl Deltas {
    pub fn new(page: &[u8], start: usize) -> Result<Self> {
        let header = |mut walker: Walker<'_>| {
            let (block, miniblocks, count) = (walker.varint()?, walker.varint()?, walker.varint()?);
            let first = signed(&mut walker)?;
            if !(1..=1 << 20).contains(&block)
                || miniblocks > block
                || block.checked_rem(miniblocks * 8) != Some(0)
            {
                return Err(Stop::Malformed);
            }
            Ok(Deltas {
                at: page.len() - walker.rest.len(),
                miniblocks,
                per_miniblock: (block / miniblocks) as usize,
                packed: count.checked_sub(1).ok_or(Stop::Short)? as usize,
                least: 0,
                widths: 0..0,
                values: vec![first],
                passed: 0,
            })
        };
        header(Walker::new(&page[start..])).map_err(damaged)
    }

    /// Passes over `count` values, and shows them to `visit` in pieces.
    pub fn pass(
        &mut self,
        page: &[u8],
        mut count: usize,
        mut visit: impl FnMut(&[i64]),
    ) -> Result<()> {
        while count > 0 {
            if self.passed == self.values.len() {
                self.unpack(page).map_err(damaged)?;
            }
            let piece = count.min(self.values.len() - self.passed);
            visit(&self.values[self.passed..][..piece]);
            (self.passed, count) = (self.passed + piece, count - piece);
        }
        Ok(())
    }

    fn unpack(&mut self, page: &[u8]) -> Result<(), Stop> {
        let mut walker = Walker::new(&page[self.at..]);
        if self.widths.is_empty() {
            self.least = signed(&mut walker)?;
            let start = page.len() - walker.rest.len();
            self.widths = start..start + walker.take(self.miniblocks)?.len();
        }
        let width = usize::from(page[self.widths.start]);
        let count = self.per_miniblock.min(self.packed);
        if width > 64 || count == 0 {
            return Err(Stop::Malformed);
        }
        // The last miniblock need not be padded.
        let bits = walker.rest;
        walker.take((count * width).div_ceil(8) as u64)?;
        let (mask, least) = (((1u128 << width) - 1) as u64, self.least);
        let mut value = self.values[self.values.len() - 1];
        self.values.clear();
        self.values.extend((0..count).map(|index| {
            let from = &bits[index * width / 8..];
            let word = match from.first_chunk() {
                Some(word) => u128::from_le_bytes(*word),
                None => from.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)),
            };
            let difference = (word >> (index * width % 8)) as u64 & mask;
            value = value.wrapping_add(least).wrapping_add(difference as i64);
            value
        }));
        self.widths.start += 1;
        (self.at, self.packed, self.passed) =
            (page.len() - walker.rest.len(), self.packed - count, 0);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_differences_wider_than_the_values() {
        // One miniblock of 8, and 3 values from i32::MAX, whose least difference is 1 - 2^32.
        let header = [8, 1, 3, 0xfe, 0xff, 0xff, 0xff, 0x0f, 0xfd, 0xff, 0xff, 0xff, 0x1f, 33];
        let page = [&header[..], &(((1u128 << 33) - 2) << 33).to_le_bytes()[..9]].concat();
        let (mut deltas, mut values) = (Deltas::new(&page, 0).unwrap(), Vec::new());
        deltas.pass(&page, 3, |piece| values.extend_from_slice(piece)).unwrap();
        assert_eq!(values, [i32::MAX, i32::MIN, i32::MAX].map(i64::from));
        assert!(deltas.pass(&page, 1, |_| {}).is_err());
    }
}
