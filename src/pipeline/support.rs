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
pub use fusion_runtime::simd;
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
