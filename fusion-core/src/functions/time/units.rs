//! Times and intervals as plain counts of some unit.

use super::calendar::SECOND;
use super::{OUT_OF_RANGE, entry, fill_wholes, is_whole, on_bad_input, wholes};
use crate::DataType::{self, Int64, Timestamp};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::ir::{Binary, Type, Value};
use crate::lower::{Lowering, Val};
use crate::{Result, Scalar, unsupported};

pub(in crate::functions) const FUNCTIONS: &[Definition] = &[
    entry(
        "reinterpret",
        "The same count of days or microseconds as another type: a date, a timestamp or an integer.",
        |args, wanted| {
            wanted.filter(|to| {
                matches!(args, [from] if is_count(*from) && is_count(*to) && from.width() == to.width())
            })
        },
        |_| Body::Inline(|_, _, args| args[0]),
    ),
    entry(
        "unix_seconds",
        "The seconds from 1970 to a timestamp, rounded down.",
        count_of_timestamp,
        |_| Body::Inline(|cx, _, args| since_epoch(cx, args[0], SECOND)),
    ),
    entry(
        "unix_millis",
        "The milliseconds from 1970 to a timestamp, rounded down.",
        count_of_timestamp,
        |_| Body::Inline(|cx, _, args| since_epoch(cx, args[0], 1000)),
    ),
    entry(
        "whole_units",
        "A count divided by an `i64` unit, and then the remainder by a third argument if there is one. Both truncate.",
        |args, wanted| match args {
            [count, Int64] | [count, Int64, Int64] if is_count(*count) => {
                wanted.filter(|to| to.is_integer()).or(Some(Int64))
            }
            _ => None,
        },
        |_| Body::Inline(whole_units),
    ),
    entry(
        "change_unit",
        "A count or a decimal's digits, divided by one constant and then multiplied by another. It truncates.",
        |args, wanted| match args {
            [count, Int64, Int64] if is_whole(*count) => {
                wanted.filter(|to| is_count(*to)).or(Some(Int64))
            }
            _ => None,
        },
        |_| Body::declining(change_unit),
    ),
    entry(
        "float_to_timestamp",
        "The timestamp a float number of seconds after 1970.",
        |args, _| matches!(args, [seconds] if seconds.is_float()).then_some(Timestamp),
        |_| Body::declining(float_to_timestamp),
    ),
];

fn is_count(of: DataType) -> bool {
    is_whole(of) && !of.is_decimal()
}

fn count_of_timestamp(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    matches!(args, [time] if time.is_timestamp()).then_some(Int64)
}

/// The quotient of an `i64`, rounded down, and the remainder, which is never negative.
pub(super) fn floor_divide(cx: &mut Lowering, value: Value, by: i64) -> (Value, Value) {
    let truncated = cx.ir.with(Binary::Divide, value, by.into());
    let product = cx.ir.with(Binary::Multiply, truncated, by.into());
    let too_great = cx.ir.binary(Binary::Less, value, product);
    let too_great = cx.ir.convert(too_great, Type::I64);
    let quotient = cx.ir.binary(Binary::Subtract, truncated, too_great);
    let product = cx.ir.with(Binary::Multiply, quotient, by.into());
    (quotient, cx.ir.binary(Binary::Subtract, value, product))
}

fn since_epoch(cx: &mut Lowering, time: Val, unit: i64) -> Val {
    let value = floor_divide(cx, time.value, unit).0;
    Val { value, valid: time.valid, range: cx.range((i64::MAX / unit + 1) as u128) }
}

fn whole_units(cx: &mut Lowering, call: &Call, args: &[Val]) -> Val {
    let count = cx.ir.convert(args[0].value, Type::I64);
    let mut value = cx.ir.binary(Binary::Divide, count, args[1].value);
    if let Some(cycle) = args.get(2) {
        value = cx.ir.binary(Binary::Remainder, value, cycle.value);
    }
    let (value, valid) = (cx.ir.convert(value, call.result.storage()), cx.all_valid(args));
    cx.val(value, valid, call.result)
}

fn change_unit(call: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let [_, Some(Scalar::Int(divisor @ 1..)), Some(Scalar::Int(factor))] = *constants else {
        return Err(unsupported!("a unit that is not a positive constant"));
    };
    let (from, to, divisor, factor) = (call.args[0], call.result, divisor as i64, factor as i64);
    Ok(Box::new(move |batch| {
        let count = wholes(batch.args[0], from);
        match divisor {
            1 => fill_wholes(batch, to, |row| count(row).checked_mul(factor)),
            _ => fill_wholes(batch, to, |row| (count(row) / divisor).checked_mul(factor)),
        }
    }))
}

fn float_to_timestamp(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let (of, bad) = (call.args[0], on_bad_input(call, "the seconds are not finite"));
    Ok(Box::new(move |batch| {
        let seconds = super::floats(batch.args[0], of);
        batch.try_fill(|row| match seconds(row) * SECOND as f64 {
            micros if micros.abs() < i64::MAX as f64 => Ok(Some(micros as i64)),
            _ if seconds(row).is_finite() => Err(OUT_OF_RANGE),
            _ => bad(),
        })
    }))
}
