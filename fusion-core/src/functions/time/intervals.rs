//! Arithmetic on intervals. Unlike that on integers, it overflows in every mode.

use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use super::format::{write_fraction, write_number};
use super::{OUT_OF_RANGE, entry, fill_wholes, floats, in_range, is_whole, wholes};
use crate::DataType::{self, Int32, Int64};
use crate::functions::{Body, Call, Definition, Kernel, same};
use crate::{Result, Scalar, unsupported};

pub(in crate::functions) const FUNCTIONS: &[Definition] = &[
    entry("add_intervals", "The sum of two intervals.", two_intervals, |_| {
        Body::declining(|call, _| combine(call, i64::checked_add))
    }),
    entry("subtract_intervals", "The difference of two intervals.", two_intervals, |_| {
        Body::declining(|call, _| combine(call, i64::checked_sub))
    }),
    entry(
        "abs_interval",
        "The length of an interval.",
        |args, _| matches!(args, [Int32 | Int64]).then(|| args[0]),
        |_| Body::declining(|call, _| combine(call, |interval, _| interval.checked_abs())),
    ),
    entry("multiply_interval", "An interval times a number, rounded half up.", scaled, |_| {
        Body::declining(multiply)
    }),
    entry("divide_interval", "An interval divided by a number, rounded half up.", scaled, |_| {
        Body::declining(divide)
    }),
    entry(
        "make_months",
        "The interval of some years and months.",
        |args, _| (args == [Int32; 2]).then_some(Int32),
        |_| Body::declining(make_months),
    ),
    entry(
        "make_day_time",
        "The interval of some days, hours, minutes and `decimal(18, 6)` seconds.",
        |args, _| {
            matches!(args, [Int32, Int32, Int32, seconds] if seconds.digits() == Some((18, 6)))
                .then_some(Int64)
        },
        |_| Body::declining(make_day_time),
    ),
    entry(
        "interval_to_string",
        "An interval as an SQL literal, given the positions of its first and last fields.",
        |args, _| matches!(args, [Int32 | Int64, Int32, Int32]).then_some(DataType::String),
        |_| Body::declining(to_string),
    ),
];

fn two_intervals(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    same(args).filter(|both| args.len() == 2 && matches!(both, Int32 | Int64))
}

fn scaled(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    matches!(args, [Int32 | Int64, by] if by.is_numeric() && by.width() <= 8).then(|| args[0])
}

/// Applies `result` to the first and the last argument.
fn combine(
    call: &Call,
    result: impl Fn(i64, i64) -> Option<i64> + Send + Sync + 'static,
) -> Result<Kernel> {
    let (of, last) = (call.result, call.args.len() - 1);
    let other = call.args[last];
    Ok(Box::new(move |batch| {
        let (a, b) = (wholes(batch.args[0], of), wholes(batch.args[last], other));
        fill_wholes(batch, of, |row| result(a(row), b(row)))
    }))
}

fn by_float(call: &Call, result: fn(f64, f64) -> f64) -> Result<Kernel> {
    let (of, by) = (call.result, call.args[1]);
    Ok(Box::new(move |batch| {
        let (interval, number) = (wholes(batch.args[0], of), floats(batch.args[1], by));
        fill_wholes(batch, of, |row| {
            let rounded = result(interval(row) as f64, number(row)).round();
            (rounded.abs() < i64::MAX as f64).then_some(rounded as i64)
        })
    }))
}

/// Rounds a half away from zero.
fn ratio(dividend: i128, divisor: i64) -> Option<i64> {
    let (size, by) = (dividend.unsigned_abs(), u128::from(divisor.unsigned_abs()));
    let size = i64::try_from((size + by / 2).checked_div(by)?).ok()?;
    Some(if (dividend < 0) == (divisor < 0) { size } else { -size })
}

fn multiply(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    match 10i64.pow(call.args[1].scale().into()) {
        _ if !is_whole(call.args[1]) => by_float(call, |interval, by| interval * by),
        1 => combine(call, i64::checked_mul),
        one => combine(call, move |interval, by| ratio(i128::from(interval) * i128::from(by), one)),
    }
}

fn divide(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    match 10i128.pow(call.args[1].scale().into()) {
        _ if !is_whole(call.args[1]) => by_float(call, |interval, by| interval / by),
        one => combine(call, move |interval, by| ratio(i128::from(interval) * one, by)),
    }
}

fn make_months(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    combine(call, |years, months| i32::try_from(years * 12).ok().map(|_| years * 12 + months))
}

fn make_day_time(_: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let parts = [(0, DAY), (1, HOUR), (2, MINUTE)]
            .map(|(index, unit)| (batch.args[index].reader::<i32>(), unit));
        let micros = batch.args[3].reader::<i64>();
        batch.try_fill(|row| {
            in_range(parts.iter().try_fold(*micros(row), |sum, (count, unit)| {
                sum.checked_add(i64::from(*count(row)).checked_mul(*unit)?)
            }))
        })
    }))
}

/// A field's name, its size, what separates it from the one before, and its fewest digits.
type Field = (&'static str, i64, u8, usize);

const YEAR_MONTH: &[Field] = &[("YEAR", 12, 0, 1), ("MONTH", 1, b'-', 1)];
const DAY_TIME: &[Field] = &[
    ("DAY", DAY, 0, 1),
    ("HOUR", HOUR, b' ', 2),
    ("MINUTE", MINUTE, b':', 2),
    ("SECOND", SECOND, b':', 2),
];

fn to_string(call: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let of = call.args[0];
    let fields = match *constants {
        [_, Some(Scalar::Int(first @ 0..4)), Some(Scalar::Int(last @ 0..4))] => {
            (if of == Int32 { YEAR_MONTH } else { DAY_TIME }).get(first as usize..=last as usize)
        }
        _ => None,
    };
    let (fields, suffix) = match fields {
        Some(fields @ [only]) => (fields, format!("' {}", only.0)),
        Some(fields @ [first, .., last]) => (fields, format!("' {} TO {}", first.0, last.0)),
        _ => return Err(unsupported!("an interval whose fields are not a constant range")),
    };
    Ok(Box::new(move |batch| {
        let interval = wholes(batch.args[0], of);
        batch.try_write(|row, out| {
            let mut rest = interval(row).checked_abs().ok_or(OUT_OF_RANGE)?;
            out.extend_from_slice(if interval(row) < 0 { b"INTERVAL '-" } else { b"INTERVAL '" });
            for (index, &(_, size, separator, digits)) in fields.iter().enumerate() {
                out.extend((index > 0).then_some(separator));
                write_number(out, (rest / size) as u64, digits);
                rest %= size;
                if size == SECOND {
                    write_fraction(out, rest as u32);
                }
            }
            out.extend_from_slice(suffix.as_bytes());
            Ok(Some(()))
        })
    }))
}
