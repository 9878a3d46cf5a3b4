//! Casts.

use super::comparison::is_nan;
use super::{Body, Call, Definition, Order, datetime, decimal};
use crate::ir::{Binary, Helper, Type, Value};
use crate::lower::{Lowering, Range, Val};
use crate::{DataType, Fault, Overflow, Rounding};

pub(super) const FUNCTIONS: &[Definition] = &[Definition {
    name: "cast",
    summary: "Converts among booleans and numbers, among dates and timestamps (in UTC), or between string and binary.",
    result: |args, wanted| {
        let family = |of: DataType| (of.is_numeric() || of == DataType::Boolean, of.is_bytes());
        wanted.filter(|to| matches!(args, [from] if family(*from) == family(*to) && !from.is_nested() && !to.is_nested()))
    },
    order: Order::UntilNull,
    body: |_| Body::Inline(cast),
}];

fn cast(cx: &mut Lowering, call: &Call, args: &[Val]) -> Val {
    let (from, to, mut a) = (call.args[0], call.result, args[0]);
    if from == to || to.is_bytes() || from.is_timestamp() && to.is_timestamp() {
        return a;
    }
    if from == DataType::Boolean {
        a.value = cx.ir.convert(a.value, if to.is_integer() { to.storage() } else { Type::I64 });
    }
    let value = match to {
        DataType::Boolean => {
            let zero = cx.ir.with(Binary::Equal, a.value, 0);
            cx.ir.not(zero)
        }
        DataType::Date => {
            let days = datetime::days(cx, from, a.value);
            cx.ir.convert(days, Type::I32)
        }
        _ if to.is_timestamp() => return datetime::midnight(cx, call, a),
        _ if to.is_float() && from.is_decimal() => {
            decimal_to_float(cx, a, from.scale(), to.storage())
        }
        _ if to.is_float() => cx.ir.convert(a.value, to.storage()),
        _ if from.is_float() && to.is_decimal() => return float_to_decimal(cx, call, a),
        _ if from.is_float() => return float_to_integer(cx, call, a),
        _ => return between_exact_numbers(cx, call, a),
    };
    cx.val(value, a.valid, to)
}

fn between_exact_numbers(cx: &mut Lowering, call: &Call, a: Val) -> Val {
    let to = call.result;
    let digits = i32::from(to.scale()) - i32::from(call.args[0].scale());
    let a = decimal::rescale(
        cx,
        a,
        digits,
        if to.is_decimal() { call.options.rounding } else { Rounding::Down },
    );
    within_result(cx, call, a, Fault::CastOverflow)
}

/// Checks an exact number against the call's type. An integer that does not fit raises `fault`.
pub(super) fn within_result(cx: &mut Lowering, call: &Call, mut a: Val, fault: Fault) -> Val {
    let to = call.result;
    if to.is_decimal() {
        return decimal::within_precision(cx, call, to, a);
    }
    let ty = to.storage();
    let narrows = cx.ir.type_of(a.value) > ty;
    if narrows
        && call.options.overflow != Overflow::Wrap
        && !cx.fits(a.range, ty.greatest() as u128)
    {
        let outside = cx.outside(a.value, (ty.least(), ty.greatest()));
        a.valid = cx.overflow(call, outside, a.valid, fault);
    }
    let range = Range { bound: a.range.bound.min(ty.least().unsigned_abs()), ..a.range };
    Val { value: cx.ir.convert(a.value, ty), valid: a.valid, range }
}

fn decimal_to_float(cx: &mut Lowering, a: Val, scale: u8, to: Type) -> Value {
    // One division of two exact floats is correctly rounded.
    if to == Type::F64 && scale <= 22 && cx.fits(a.range, 1 << f64::MANTISSA_DIGITS) {
        let digits = cx.ir.convert(a.value, Type::I64);
        let digits = cx.ir.convert(digits, to);
        return cx.ir.with(Binary::Divide, digits, 10i128.pow(scale.into()));
    }
    let helper = if to == Type::F64 { Helper::DecimalToF64 } else { Helper::DecimalToF32 };
    let scale = cx.ir.int(scale.into(), Type::I64);
    cx.ir.call(helper, [a.value, scale, scale, scale], to)
}

fn float_to_decimal(cx: &mut Lowering, call: &Call, a: Val) -> Val {
    let (wide, scale) =
        (cx.ir.convert(a.value, Type::F64), cx.ir.int(call.result.scale().into(), Type::I64));
    let value = cx.ir.call(Helper::FloatToDecimal, [wide, scale, scale, scale], Type::I128);
    // NaN and the infinities give NULL in every mode.
    let difference = cx.ir.binary(Binary::Subtract, wide, wide);
    let not_finite = is_nan(cx, difference);
    let valid = cx.ir.and_not(a.valid, not_finite);
    let outside = cx.outside(value, call.result.range().unwrap_or_default());
    let valid = cx.overflow(call, outside, valid, Fault::DecimalOverflow);
    let value = cx.ir.convert(value, call.result.storage());
    cx.val(value, valid, call.result)
}

fn float_to_integer(cx: &mut Lowering, call: &Call, a: Val) -> Val {
    let (ty, mut valid) = (call.result.storage(), a.valid);
    if call.options.overflow != Overflow::Wrap {
        // Spark compares as doubles, which lets 2^63 through to saturate.
        let (op, beyond) =
            if ty == Type::I64 { (Binary::LessOrEqual, 0) } else { (Binary::Less, 1) };
        let (wide, floor) = (
            cx.ir.convert(a.value, Type::F64),
            cx.ir.float((ty.least() - beyond) as f64, Type::F64),
        );
        let (above, below) =
            (cx.ir.binary(op, floor, wide), cx.ir.with(op, wide, ty.greatest() + beyond));
        let within = cx.ir.and(above, below);
        let outside = cx.ir.not(within);
        valid = cx.overflow(call, outside, valid, Fault::CastOverflow);
    }
    // The JVM saturates at 32 bits and then wraps.
    let saturated = cx.ir.convert(a.value, ty.max(Type::I32));
    let value = cx.ir.convert(saturated, ty);
    cx.val(value, valid, call.result)
}
