//! Everything that generated code names. It is no part of the stable interface.

pub use super::calls::{Argument, attempt, nothing, told};
pub use super::cells::{Cell, checked, column};
pub use super::library::{Code, Library};
pub use crate::{Compiled, Error};
pub use arrow_array::{self as arrow, RecordBatch};
pub use fusion_core::ir::{DONE, Helper, REFUSED};
pub use fusion_core::layout::Combine;
pub use fusion_core::window::{Edge, Place, WindowColumn, WindowLayout};
pub use fusion_core::{AggregateFunction, DataType, Expr, Field, Measure, Plan, Query, Result};
pub use fusion_core::{Join, JoinKey, JoinKind, Side};
pub use fusion_core::{Nan, Options, Overflow, Rounding, Scalar, SortOrder, ZeroDivisor};
pub use fusion_macros::{compile_pipeline, compile_substrait};
pub use fusion_runtime::{for_avx512, simd};
pub use std::hint::{cold_path, select_unpredictable};
pub use std::mem::MaybeUninit;
pub use std::sync::LazyLock;

/// How many accumulators a float sum has: enough rows for LLVM's unrolled vector loop.
pub const LANES: usize = 256;

/// Adds up the accumulators of a float sum, half onto half.
#[inline(always)]
pub fn add_lanes<T: Copy + std::ops::AddAssign>(lanes: &mut [T; LANES]) -> T {
    for level in (0..LANES.ilog2()).rev() {
        let (low, high) = lanes.split_at_mut(1 << level);
        low.iter_mut().zip(high).for_each(|(sum, other)| *sum += *other);
    }
    lanes[0]
}

/// The last of the records that rows name, if a pass for each pays. Then the CPU has AVX-512.
#[inline]
pub fn few_records(indexes: &[i32]) -> Option<i32> {
    const LEAST_ROWS: usize = 256;
    const MOST_RECORDS: i32 = 8;
    let may_pay = indexes.len() >= LEAST_ROWS
        && fusion_core::cpu::level() == fusion_core::cpu::Level::Avx512
        && indexes[..16].iter().all(|&index| index <= MOST_RECORDS);
    may_pay.then(|| greatest(indexes)).filter(|&last| last <= MOST_RECORDS)
}

/// Not generic, so that it is compiled here and not in each user's crate.
fn greatest(indexes: &[i32]) -> i32 {
    fusion_runtime::kernels::greatest(indexes)
}

/// The sum of under 2³¹ numbers, from their wrapped sum and the sum of their high 32 bits.
#[inline(always)]
pub fn wide_sum(wrapped: i64, high: i64) -> i128 {
    (i128::from(high) << 32) + i128::from(wrapped.wrapping_sub(high << 32))
}

/// # Safety
/// `start` is aligned and holds `rows` values, which do not change while the slice lives.
#[inline(always)]
pub unsafe fn input<'a, T>(start: *mut u8, rows: usize) -> &'a [T] {
    // SAFETY: the caller's contract.
    unsafe { std::slice::from_raw_parts(start.cast(), rows) }
}

/// # Safety
/// `start` is aligned and has room for `rows` values, which only the slice touches while it lives.
#[inline(always)]
pub unsafe fn output<'a, T>(start: *mut u8, rows: usize) -> &'a mut [MaybeUninit<T>] {
    // SAFETY: the caller's contract.
    unsafe { std::slice::from_raw_parts_mut(start.cast(), rows) }
}

/// # Safety
/// `row` is within the column.
#[inline(always)]
pub unsafe fn load<T: Copy>(column: &[T], row: usize) -> T {
    // SAFETY: the caller's contract.
    unsafe { *column.as_ptr().add(row) }
}

/// # Safety
/// `row` is within the column.
#[inline(always)]
pub unsafe fn store<T: Copy>(column: &mut [MaybeUninit<T>], row: usize, value: T) {
    // SAFETY: the caller's contract.
    unsafe { *column.as_mut_ptr().add(row) = MaybeUninit::new(value) }
}
