//! The registers of HyperLogLog sketches, packed as Spark packs them.

use super::{Keeper, Rows};
use crate::groups::pages::Pages;
use crate::{Column, Owner, kernels};
use fusion_core::{DataType, Result};

const REGISTER_BITS: usize = 6;
const PER_WORD: usize = 10;

pub(super) struct Sketches {
    /// How many of a hash's top bits pick its register.
    precision: u32,
    /// The words of one sketch.
    stride: usize,
    words: Pages<u64>,
}

impl Sketches {
    pub fn new(precision: u8, stride: usize) -> Sketches {
        Sketches { precision: precision.into(), stride, words: Pages::default() }
    }
}

impl Keeper for Sketches {
    fn grow_to(&mut self, records: usize) {
        self.words.grow_to(records * self.stride, 0);
    }

    fn update(&mut self, &Rows { groups, inputs }: &Rows<'_>) {
        let (precision, words) = (self.precision, &mut *self.words);
        for (&group, &hash) in groups.iter().zip(inputs[0].values::<u64>()) {
            let register = (hash >> (64 - precision)) as usize;
            let rank = u64::from((hash << precision | 1 << (precision - 1)).leading_zeros() + 1);
            let word = &mut words[group as usize * self.stride + register / PER_WORD];
            let shift = register % PER_WORD * REGISTER_BITS;
            let old = *word >> shift & ((1 << REGISTER_BITS) - 1);
            if rank > old {
                *word += (rank - old) << shift;
            }
        }
    }

    fn merge(&mut self, &Rows { groups, inputs }: &Rows<'_>) -> Result<()> {
        let parts: Vec<&[u64]> = inputs.iter().map(Column::values).collect();
        for (row, &group) in groups.iter().enumerate() {
            let own = &mut self.words[group as usize * self.stride..][..self.stride];
            own.iter_mut().zip(&parts).for_each(|(word, part)| *word = greater(*word, part[row]));
        }
        Ok(())
    }

    fn column(&self, part: usize, records: &[u32], _: Owner) -> Result<Column> {
        let words = records.iter().map(|&record| self.words[record as usize * self.stride + part]);
        Ok(Column::new(DataType::Int64, kernels::collect(words)))
    }

    fn bytes(&self) -> usize {
        self.words.bytes_with_outgrown()
    }

    fn weight(&self, _: u32) -> usize {
        8 * self.stride
    }
}

/// The greater of each two registers. Every other one is compared at once, with room for a borrow.
#[inline]
fn greater(a: u64, b: u64) -> u64 {
    const ONES: u64 = 0x0001_0010_0100_1001;
    const CARRIES: u64 = ONES << REGISTER_BITS;
    let alternate = |a: u64, b: u64| {
        let (a, b) = (a & (CARRIES - ONES), b & (CARRIES - ONES));
        let unborrowed = ((a | CARRIES) - b) & CARRIES;
        let keeps_a = unborrowed - (unborrowed >> REGISTER_BITS);
        a & keeps_a | b & !keeps_a
    };
    alternate(a, b) | alternate(a >> REGISTER_BITS, b >> REGISTER_BITS) << REGISTER_BITS
}

#[test]
fn registers_are_compared_one_by_one() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let (a, b) = (random.u64(..1 << 60), random.u64(..1 << 60));
        let each = (0..PER_WORD).map(|at| 63 << (6 * at)).map(|mask| (a & mask).max(b & mask));
        assert_eq!(greater(a, b), each.sum::<u64>());
    }
}
