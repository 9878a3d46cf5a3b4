//! Tables of literals, which take the place of a long CASE.

use super::entry::{Constants, literal_int, stored_as};
use super::{Body, Call, Definition, Kernel, Nulls, Order, same};
use crate::{DataType, Result, Scalar, View, invalid, simd, unsupported};
use bytemuck::Pod;

/// A search starts from one of at most this many even buckets, which fit the first cache.
const BUCKET_BITS: u32 = 12;
/// Up to this many bounds are all compared, on vectors.
const COUNTED_BOUNDS: u32 = 16;

const INTERVAL_OF: &str = "interval_of";

pub(super) const FUNCTIONS: &[Definition] = &[
    Definition {
        name: INTERVAL_OF,
        summary: "How many of the ascending `i64` literals after the first argument are at most its stored integer. For NULL, one more than there are.",
        result: |args, _| {
            let (value, bounds) = args.split_first()?;
            (is_searchable(*value) && same(bounds)? == DataType::Int64).then_some(DataType::Int32)
        },
        order: Order::All,
        body: |_| Body::Kernel { prepare: search, can_fail: false, nulls: Nulls::Never },
    },
    Definition {
        name: "pick",
        summary: "The literal at a position among the other arguments, from 0. Outside them, the last.",
        result: |args, _| match args {
            [DataType::Int32, entries @ ..] => same(entries).filter(|all| !all.is_nested()),
            _ => None,
        },
        order: Order::All,
        body: |call| match call.literals[1..].contains(&Some(Scalar::Null)) {
            true => Body::partial(pick),
            false => Body::infallible(pick),
        },
    },
];

/// How many results a call of `interval_of` can give: one for each interval, and one for NULL.
pub(super) fn positions(call: &Call) -> Option<usize> {
    (call.function.name() == INTERVAL_OF).then_some(call.args.len() + 1)
}

/// Whether values of the type are ordered as integers of at most 64 bits.
pub(crate) fn is_searchable(data_type: DataType) -> bool {
    data_type.range().is_some() && data_type != DataType::Boolean && data_type.width() <= 8
}

/// A branch-free binary search, of which a table of buckets takes the first steps.
struct Search {
    /// Distances from the least value, and then enough that are too far for any search to pass.
    bounds: Vec<u64>,
    /// Every value outside these lies in the interval of the nearer.
    values: (i64, i64),
    shift: u32,
    /// For each bucket, the bounds that lie before it.
    starts: Vec<u32>,
    /// A power of two above the most bounds in a bucket.
    window: usize,
    count: u32,
}

impl Search {
    fn new(ascending: &[i64]) -> Search {
        let count = ascending.len();
        let values = (ascending[0].saturating_sub(1), ascending[count - 1]);
        let mut bounds: Vec<u64> = ascending.iter().map(|bound| bound.abs_diff(values.0)).collect();
        let span = bounds[count - 1];
        let bits = (count.ilog2() + 4).min(BUCKET_BITS);
        let shift = (u64::BITS - span.leading_zeros()).saturating_sub(bits);
        let before = |bucket| bounds.partition_point(|bound| bound >> shift < bucket) as u32;
        let starts: Vec<u32> = (0..=(span >> shift) + 1).map(before).collect();
        let fullest = starts.array_windows().map(|[start, end]| end - start).max().unwrap_or(0);
        let window = (fullest as usize + 1).next_power_of_two();
        bounds.resize(count + window, u64::MAX);
        Search { bounds, values, shift, starts, window, count: count as u32 }
    }

    /// Each step is taken for all rows, whose loads then overlap.
    fn run<T: Copy + Into<i64>>(&self, values: &[T], found: &mut [u32]) {
        let &Search { values: (least, greatest), shift, count, .. } = self;
        if count <= COUNTED_BOUNDS && greatest.abs_diff(least) <= i32::MAX as u64 {
            return count_bounds(values, self.values, &self.bounds[..count as usize], found);
        }
        let (bounds, starts) = (&self.bounds[..], &self.starts[..]);
        let distance = |value: T| value.into().max(least).min(greatest).wrapping_sub(least) as u64;
        let advance = |at: u32, step: u32, distance: u64| {
            at + u32::from(bounds[(at + step - 1) as usize] <= distance) * step
        };
        let mut steps = (0..self.window.ilog2()).rev().map(|bit| 1 << bit);
        match steps.next() {
            Some(1) => found.iter_mut().zip(values).for_each(|(found, &value)| {
                *found = advance(starts[(distance(value) >> shift) as usize], 1, distance(value));
            }),
            first => {
                for (found, &value) in found.iter_mut().zip(values) {
                    *found = starts[(distance(value) >> shift) as usize];
                }
                for step in first.into_iter().chain(steps) {
                    for (found, &value) in found.iter_mut().zip(values) {
                        *found = advance(*found, step, distance(value)).min(count);
                    }
                }
            }
        }
    }
}

simd! {
    /// Compares each value's distance, which fits 31 bits, with every bound.
    fn count_bounds[T: Copy + Into<i64>](values: &[T], range: (i64, i64), bounds: &[u64], found: &mut [u32]) {
        const RUN: usize = 512;
        let mut distances = [0; RUN];
        for (found, values) in found.chunks_mut(RUN).zip(values.chunks(RUN)) {
            for (distance, &value) in distances.iter_mut().zip(values) {
                *distance = value.into().max(range.0).min(range.1).wrapping_sub(range.0) as i32;
            }
            found.fill(0);
            // With the rows in the inner loop, it is those that rustc puts in lanes.
            for some in bounds.chunks(4) {
                let [a, b, c, d] = [0, 1, 2, 3].map(|at| some.get(at).map_or(i32::MAX, |&own| own as i32 - 1));
                for (found, &own) in found.iter_mut().zip(&distances) {
                    *found += u32::from(own > a) + u32::from(own > b) + u32::from(own > c) + u32::from(own > d);
                }
            }
        }
    }
}

fn search(call: &Call, _: Constants) -> Result<Kernel> {
    let bounds =
        (1..call.args.len()).map(|at| literal_int(call, at)).collect::<Result<Vec<_>>>()?;
    if !bounds.is_sorted_by(|a, b| a < b) {
        return Err(invalid!("the bounds of interval_of must ascend"));
    }
    let (search, of) = (Search::new(&bounds), call.args[0]);
    Ok(Box::new(move |batch| {
        let found = bytemuck::cast_slice_mut(batch.results);
        stored_as!(of, T => search.run(batch.args[0].values::<T>(), found); 1 i8, 2 i16, 4 i32, _ i64);
        let (value, of_null) = (batch.args[0], search.count + 1);
        if value.has_nulls() {
            let rows = found.iter_mut().enumerate();
            rows.for_each(|(row, own)| *own = if value.is_valid(row) { *own } else { of_null });
        }
        Ok(())
    }))
}

fn pick(call: &Call, _: Constants) -> Result<Kernel> {
    let entries: Option<Vec<Scalar>> = call.literals[1..].iter().cloned().collect();
    let entries = entries.ok_or_else(|| unsupported!("pick of values that are not literals"))?;
    let valid: Vec<u8> = entries.iter().map(|entry| u8::from(*entry != Scalar::Null)).collect();
    let values: Kernel = match call.result {
        of if of.is_bytes() => pick_strings(entries),
        of => stored_as!(of, T => {
            let table: Vec<T> = entries.iter().map(|entry| entry.bits(of) as T).collect();
            Box::new(move |batch| {
                gather(&table, batch.args[0].values(), bytemuck::cast_slice_mut(batch.results));
                Ok(())
            })
        }),
    };
    if !valid.contains(&0) {
        return Ok(values);
    }
    Ok(Box::new(move |batch| {
        let rows = batch.validity.iter_mut().zip(batch.args[0].values::<u32>());
        rows.for_each(|(own, &at)| *own &= valid[(at as usize).min(valid.len() - 1)]);
        values(batch)
    }))
}

/// A long string is copied once for each batch that has it.
fn pick_strings(entries: Vec<Scalar>) -> Kernel {
    let text = |entry| if let Scalar::Bytes(bytes) = entry { bytes } else { Vec::new() };
    let texts: Vec<Vec<u8>> = entries.into_iter().map(text).collect();
    Box::new(move |batch| {
        let (positions, mut is_used) = (batch.args[0].values::<u32>(), vec![false; texts.len()]);
        positions.iter().for_each(|&at| is_used[(at as usize).min(texts.len() - 1)] = true);
        let keep =
            |(text, is_used): (&Vec<u8>, bool)| batch.heap.keep(if is_used { text } else { &[] });
        let views: Vec<View> = texts.iter().zip(is_used).map(keep).collect();
        gather(&views, positions, bytemuck::cast_slice_mut(batch.results));
        Ok(())
    })
}

fn gather<T: Pod>(table: &[T], positions: &[u32], results: &mut [T]) {
    let Some(last) = table.len().checked_sub(1) else { return };
    for (result, &at) in results.iter_mut().zip(positions) {
        *result = table[(at as usize).min(last)];
    }
}
