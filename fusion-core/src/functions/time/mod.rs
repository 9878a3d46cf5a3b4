//! Dates, timestamps and intervals, with the meanings of `java.time`.
//!
//! A year-month interval is an `i32` of months, and a day-time interval an `i64` of microseconds.
//! A time zone is a literal argument: see [`zone`].

pub(super) mod arithmetic;
mod calendar;
pub(super) mod dates;
pub(super) mod format;
pub(super) mod intervals;
pub(super) mod local;
pub(super) mod parse;
mod pattern;
pub(super) mod recognize;
pub(super) mod units;
mod zone;

use super::entry::{entry, null_or_error};
use super::kernel::{Declined, Row};
use super::{Argument, Call, KernelBatch, RowError};
use crate::{DataType, Result, Scalar, unsupported};

const OUT_OF_RANGE: Declined = Declined("the result is out of range");

/// A result that is `None` if it has overflowed.
#[inline]
fn in_range<T>(result: Option<T>) -> Row<T> {
    result.map(Some).ok_or(OUT_OF_RANGE)
}

/// What a call gives for input that makes no sense: NULL, unless that is an error.
fn on_bad_input<T>(call: &Call, why: &'static str) -> impl Fn() -> Row<T> + Copy + use<T> {
    let overflow = call.options.overflow;
    move || null_or_error(overflow, why)
}

fn constant_text<'a>(constant: &'a Option<Scalar>, what: &str) -> Result<&'a [u8]> {
    match constant {
        Some(Scalar::Bytes(text)) => Ok(text),
        _ => Err(unsupported!("a {what} that is not a constant")),
    }
}

/// Whether values are stored as integers of at most 64 bits.
fn is_whole(of: DataType) -> bool {
    of != DataType::Boolean && of.range().is_some() && of.width() <= 8
}

/// Reads an argument of any type that [`is_whole`].
fn wholes(argument: Argument<'_>, of: DataType) -> impl Fn(usize) -> i64 + Copy {
    let width = of.width();
    move |row| match width {
        8 => *argument.reader::<i64>()(row),
        4 => (*argument.reader::<i32>()(row)).into(),
        2 => (*argument.reader::<i16>()(row)).into(),
        _ => (*argument.reader::<i8>()(row)).into(),
    }
}

/// Computes results of an integer, date or timestamp type. Declines those that do not fit it.
#[inline]
fn fill_wholes(
    batch: &mut KernelBatch<'_>,
    of: DataType,
    result: impl Fn(usize) -> Option<i64>,
) -> Result<(), RowError> {
    fn narrow<T: TryFrom<i64>>(wide: Option<i64>) -> Row<T> {
        in_range(wide.and_then(|wide| wide.try_into().ok()))
    }
    match of.width() {
        8 => batch.try_fill(|row| in_range(result(row))),
        4 => batch.try_fill(|row| narrow::<i32>(result(row))),
        2 => batch.try_fill(|row| narrow::<i16>(result(row))),
        _ => batch.try_fill(|row| narrow::<i8>(result(row))),
    }
}

/// Reads an argument of either float type.
fn floats(argument: Argument<'_>, of: DataType) -> impl Fn(usize) -> f64 + Copy {
    move |row| match of {
        DataType::Float32 => (*argument.reader::<f32>()(row)).into(),
        _ => *argument.reader::<f64>()(row),
    }
}
