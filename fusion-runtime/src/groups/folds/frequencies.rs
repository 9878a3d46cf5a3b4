//! Counts how often each number comes, by sorting a few at a time.

use super::objects::{Kind, allocated};
use crate::{Column, for_width, kernels};
use fusion_core::DataType;
use fusion_core::functions::percentile::{self, END};

/// At least this many numbers wait to be counted.
const LEAST_WAITING: usize = 2048;

pub(super) struct Frequencies(pub DataType);

/// Numbers are held as integers that have their order.
#[derive(Default, Clone)]
pub(super) struct Counts {
    waiting: Vec<i64>,
    counted: Vec<(i64, u64)>,
    /// How many of those ascend without repeats. The rest have come from buffers since.
    settled: usize,
    /// How many it may hold beyond those that always wait.
    room: usize,
}

impl Counts {
    #[inline]
    fn is_due(&self) -> bool {
        self.waiting.len() + self.counted.len() >= self.room + LEAST_WAITING
    }

    fn settle(&mut self) {
        let before = self.waiting.len() + self.counted.len();
        self.waiting.sort_unstable();
        self.counted.reserve(self.waiting.chunk_by(|a, b| a == b).count());
        let runs = self.waiting.chunk_by(|a, b| a == b);
        self.counted.extend(runs.map(|run| (run[0], run.len() as u64)));
        self.waiting.clear();
        // This sort finds the ascending runs, and only merges them.
        self.counted.sort_by_key(|&(number, _)| number);
        self.counted.dedup_by(|(number, more), (kept, count)| {
            *count = count.wrapping_add(if number == kept { *more } else { 0 });
            number == kept
        });
        self.settled = self.counted.len();
        // Where few numbers repeat, counting early saves no memory.
        self.room = self.settled * if 4 * self.settled > 3 * before { 8 } else { 2 };
    }
}

/// Turns the bits of a float, with their sign spread, into an integer of the same order, and back.
#[inline]
pub(super) fn flip(bits: i64, of: DataType) -> i64 {
    match of {
        DataType::Float32 if bits < 0 => bits ^ i64::from(i32::MAX),
        DataType::Float64 if bits < 0 => bits ^ i64::MAX,
        _ => bits,
    }
}

/// The same for any number, with all NaNs as one that is greatest.
#[inline]
pub(super) fn ordinal(bits: i64, of: DataType) -> i64 {
    match of {
        DataType::Float32 if f32::from_bits(bits as u32).is_nan() => f32::NAN.to_bits().into(),
        DataType::Float64 if f64::from_bits(bits as u64).is_nan() => f64::NAN.to_bits() as i64,
        _ => flip(bits, of),
    }
}

impl Kind for Frequencies {
    type Object = Counts;

    fn adder(&self, values: &Column) -> impl FnMut(&mut Counts, usize) {
        let numbers = for_width!(self.0.width(), T => kernels::collect(
            values.values::<T>().iter().map(|&bits| ordinal(kernels::widen(bits) as i64, self.0))
        ));
        move |counts, row| {
            counts.waiting.push(numbers[row]);
            if counts.is_due() {
                counts.settle();
            }
        }
    }

    fn merge(&self, counts: &mut Counts, bytes: &[u8], _: DataType) -> Option<()> {
        let entries = percentile::entries(bytes)?.iter().map(|own| percentile::read(own, self.0));
        counts.counted.extend(entries.map(|(bits, count)| (ordinal(bits, self.0), count)));
        if counts.is_due() {
            counts.settle();
        }
        Some(())
    }

    fn write(&self, counts: &Counts, out: &mut Vec<u8>) {
        let is_settled = counts.waiting.is_empty() && counts.settled == counts.counted.len();
        let mut copy = (!is_settled).then(|| counts.clone());
        copy.iter_mut().for_each(Counts::settle);
        let (all, used) =
            (&copy.as_ref().unwrap_or(counts).counted, u64::MAX >> (64 - 8 * self.0.width()));
        out.reserve(all.len() * size_of::<percentile::Entry>() + END.len());
        for &(number, count) in all {
            out.extend_from_slice(&percentile::entry(flip(number, self.0) as u64 & used, count));
        }
        out.extend_from_slice(&END);
    }

    fn bytes(counts: &Counts) -> usize {
        allocated(&counts.waiting) + allocated(&counts.counted)
    }

    fn written(counts: &Counts) -> usize {
        (counts.waiting.len() + counts.counted.len()) * size_of::<percentile::Entry>() + END.len()
    }

    fn next_place(counts: &Counts) -> *const u8 {
        counts.waiting.as_ptr_range().end.cast()
    }
}
