//! Greenwald-Khanna summaries. They take in and drop samples when Spark's do, so that the same
//! rows in the same order give the same approximate percentiles.

use super::frequencies::{flip, ordinal};
use super::objects::{Kind, allocated};
use crate::{Column, for_width, kernels};
use fusion_core::DataType::{self, Float64};

/// How many values wait before they become samples.
const MOST_WAITING: usize = 50_000;
/// A field of the buffer that changes nothing, since it is less than [`MOST_WAITING`].
const COMPRESS_FROM: i32 = 10_000;

pub(super) struct Quantiles {
    /// How far a rank may be off, as a share of the count.
    pub error: f64,
}

#[derive(Default)]
pub(super) struct Summary {
    /// Floats, as integers that have their order.
    waiting: Vec<i64>,
    samples: Vec<Sample>,
    /// The values that the samples stand for.
    count: i64,
}

#[derive(Clone, Copy)]
struct Sample {
    value: f64,
    /// What it adds to the least rank of the sample before it.
    gap: i64,
    /// How much greater than its least rank the true one may be.
    doubt: i64,
}

impl Quantiles {
    /// The doubt that a summary of `count` values may have.
    fn allowed(&self, count: i64) -> f64 {
        2.0 * self.error * count as f64
    }

    /// The summary with `waiting` among its samples.
    fn absorb(&self, old: &Summary, waiting: &mut [i64]) -> Summary {
        waiting.sort_unstable();
        let mut all = Vec::with_capacity(old.samples.len() + waiting.len());
        let (mut rest, count) = (old.samples.iter().peekable(), old.count + waiting.len() as i64);
        for (seen, &number) in (old.count + 1..).zip(&*waiting) {
            let value = f64::from_bits(flip(number, Float64) as u64);
            all.extend(std::iter::from_fn(|| rest.next_if(|sample| sample.value <= value)));
            let is_end = all.is_empty() || seen == count && rest.peek().is_none();
            all.push(Sample {
                value,
                gap: 1,
                doubt: if is_end { 0 } else { self.allowed(seen) as i64 },
            });
        }
        all.extend(rest);
        self.compressed(all, count)
    }

    /// Folds each sample into the next greater one while their doubt allows it.
    fn compressed(&self, mut all: Vec<Sample>, count: i64) -> Summary {
        if let [least, .., _] = all[..] {
            let (mut kept, allowed) = (all.len() - 1, self.allowed(count));
            for at in (1..all.len() - 1).rev() {
                let gap = all[at].gap.wrapping_add(all[kept].gap);
                if (gap.wrapping_add(all[kept].doubt) as f64) < allowed {
                    all[kept].gap = gap;
                } else {
                    kept -= 1;
                    all[kept] = all[at];
                }
            }
            // Spark loses the least sample if a NaN makes this false.
            let keeps_least = least.value <= all[kept].value;
            all.drain(usize::from(keeps_least)..kept);
            all.shrink_to_fit();
        }
        Summary { waiting: Vec::new(), samples: all, count }
    }

    /// Where a sample lies within the other summary's, it takes on that one's doubt.
    fn combine(&self, own: &Summary, other: &Summary) -> Summary {
        let (sides, mut next) = ([&own.samples, &other.samples], [0, 0]);
        let doubts = [other.count, own.count].map(|count| self.allowed(count) as i64);
        let mut all = Vec::with_capacity(sides[0].len() + sides[1].len());
        while let (Some(first), Some(second)) = (sides[0].get(next[0]), sides[1].get(next[1])) {
            let (side, sample) = if first.value < second.value { (0, first) } else { (1, second) };
            let more = if next[1 - side] > 0 { doubts[side] } else { 0 };
            all.push(Sample { doubt: sample.doubt.wrapping_add(more), ..*sample });
            next[side] += 1;
        }
        all.extend(sides[0][next[0]..].iter().chain(&sides[1][next[1]..]));
        self.compressed(all, own.count.wrapping_add(other.count))
    }
}

fn read(bytes: &[u8]) -> Option<Summary> {
    let (header, body) = bytes.split_first_chunk::<24>()?;
    let count = i64::from_be_bytes(header[12..20].try_into().ok()?);
    let length = u32::from_be_bytes(header[20..].try_into().ok()?) as usize;
    let samples = body.as_chunks::<8>().0.as_chunks().0.iter().map(|&[value, gap, doubt]| Sample {
        value: f64::from_be_bytes(value),
        gap: i64::from_be_bytes(gap),
        doubt: i64::from_be_bytes(doubt),
    });
    (body.len() == 24 * length).then(|| Summary {
        waiting: Vec::new(),
        samples: samples.collect(),
        count,
    })
}

impl Kind for Quantiles {
    type Object = Summary;

    fn adder(&self, values: &Column) -> impl FnMut(&mut Summary, usize) {
        let number = |value: f64| ordinal(value.to_bits() as i64, Float64);
        let numbers = match values.data_type() {
            Float64 => kernels::collect(values.values().iter().copied().map(number)),
            of => for_width!(of.width(), T => kernels::collect(
                values.values::<T>().iter().map(|&whole| number(whole as f64))
            )),
        };
        move |summary, row| {
            summary.waiting.push(numbers[row]);
            if summary.waiting.len() >= MOST_WAITING {
                let mut waiting = std::mem::take(&mut summary.waiting);
                *summary = self.absorb(summary, &mut waiting);
            }
        }
    }

    fn merge(&self, summary: &mut Summary, bytes: &[u8], _: DataType) -> Option<()> {
        match read(bytes)? {
            Summary { count: 0, .. } => {}
            other if summary.count == 0 => *summary = other,
            other => *summary = self.combine(summary, &other),
        }
        Some(())
    }

    fn write(&self, summary: &Summary, out: &mut Vec<u8>) {
        let whole = (!summary.waiting.is_empty())
            .then(|| self.absorb(summary, &mut summary.waiting.clone()));
        let Summary { samples, count, .. } = whole.as_ref().unwrap_or(summary);
        out.extend(COMPRESS_FROM.to_be_bytes());
        out.extend(self.error.to_be_bytes());
        out.extend(count.to_be_bytes());
        out.extend((samples.len() as u32).to_be_bytes());
        for Sample { value, gap, doubt } in samples {
            out.extend(
                [value.to_be_bytes(), gap.to_be_bytes(), doubt.to_be_bytes()].as_flattened(),
            );
        }
    }

    fn bytes(summary: &Summary) -> usize {
        allocated(&summary.waiting) + allocated(&summary.samples)
    }

    fn written(summary: &Summary) -> usize {
        (1 + summary.waiting.len() + summary.samples.len()) * size_of::<Sample>()
    }

    fn next_place(summary: &Summary) -> *const u8 {
        summary.waiting.as_ptr_range().end.cast()
    }
}
