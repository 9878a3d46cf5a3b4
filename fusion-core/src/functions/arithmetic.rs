//! Arithmetic on integers and floats. Decimals go on to [`decimal`].

use super::{Body, Call, Definition, Order, decimal, same};
use crate::ir::{Binary, Helper, Type, Unary, Value};
use crate::lower::{Lowering, Range, Val};
use crate::{DataType, Fault, Overflow, ZeroDivisor};

pub(super) const FUNCTIONS: &[Definition] = &[
    Definition {
        name: "add",
        summary: "The sum of two numbers.",
        result: |args, wanted| result_type(Binary::Add, args, wanted),
        order: Order::UntilNull,
        body: |_| Body::Inline(|cx, call, args| combine(cx, call, Binary::Add, args)),
    },
    Definition {
        name: "subtract",
        summary: "The difference of two numbers.",
        result: |args, wanted| result_type(Binary::Subtract, args, wanted),
        order: Order::UntilNull,
        body: |_| Body::Inline(|cx, call, args| combine(cx, call, Binary::Subtract, args)),
    },
    Definition {
        name: "multiply",
        summary: "The product of two numbers.",
        result: |args, wanted| result_type(Binary::Multiply, args, wanted),
        order: Order::UntilNull,
        body: |_| Body::Inline(|cx, call, args| combine(cx, call, Binary::Multiply, args)),
    },
    Definition {
        name: "divide",
        summary: "The ratio of two numbers. Integers truncate.",
        result: |args, wanted| result_type(Binary::Divide, args, wanted),
        order: Order::DivisorFirst,
        body: |_| Body::Inline(|cx, call, args| divide(cx, call, Binary::Divide, args)),
    },
    Definition {
        name: "quotient",
        summary: "The whole part of the ratio of two integers or decimals, as `i64`.",
        result: |args, _| {
            result_type(Binary::Divide, args, None)
                .filter(|t| !t.is_float())
                .map(|_| DataType::Int64)
        },
        order: Order::DivisorFirst,
        body: |_| Body::Inline(|cx, call, args| divide(cx, call, Binary::Divide, args)),
    },
    Definition {
        name: "remainder",
        summary: "What a truncating division leaves. It has the dividend's sign.",
        result: |args, wanted| result_type(Binary::Remainder, args, wanted),
        order: Order::DivisorFirst,
        body: |_| Body::Inline(|cx, call, args| divide(cx, call, Binary::Remainder, args)),
    },
    Definition {
        name: "negate",
        summary: "The negative of a number.",
        result: one_number,
        order: Order::UntilNull,
        body: |_| Body::Inline(|cx, call, args| change_sign(cx, call, Unary::Negate, args[0])),
    },
    Definition {
        name: "abs",
        summary: "The absolute value of a number.",
        result: one_number,
        order: Order::UntilNull,
        body: |_| Body::Inline(|cx, call, args| change_sign(cx, call, Unary::Abs, args[0])),
    },
];

fn one_number(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    same(args).filter(|only| args.len() == 1 && only.is_numeric())
}

fn result_type(op: Binary, args: &[DataType], wanted: Option<DataType>) -> Option<DataType> {
    let [a, b] = args else { return None };
    match (a.digits(), b.digits()) {
        (Some(a), Some(b)) => {
            wanted.filter(|wanted| wanted.is_decimal()).or(Some(decimal::result_type(op, a, b)))
        }
        _ => same(args).filter(|both| both.is_numeric()),
    }
}

/// Whether an integer result in `range` needs a check.
fn needs_check(cx: &mut Lowering, call: &Call, range: Range) -> bool {
    call.options.overflow != Overflow::Wrap
        && !cx.fits(range, call.result.storage().greatest() as u128)
}

fn combine(cx: &mut Lowering, call: &Call, op: Binary, args: &[Val]) -> Val {
    let (a, b, mut valid) = (args[0], args[1], cx.all_valid(args));
    if call.result.is_decimal() {
        return decimal::combine(cx, call, op, a, b, valid);
    }
    let (ty, value) = (call.result.storage(), cx.ir.binary(op, a.value, b.value));
    if ty.is_float() {
        return cx.val(value, valid, call.result);
    }
    let mut range = if op == Binary::Multiply {
        cx.range_product(a.range, b.range)
    } else {
        cx.range_sum(a.range, b.range)
    };
    if needs_check(cx, call, range) {
        let wrapped = if op == Binary::Multiply {
            let wide = if ty == Type::I64 { Type::I128 } else { Type::I64 };
            let [a, b, wrapped] =
                [a.value, b.value, value].map(|narrow| cx.ir.convert(narrow, wide));
            let exact = cx.ir.binary(op, a, b);
            let same = cx.ir.binary(Binary::Equal, exact, wrapped);
            cx.ir.not(same)
        } else {
            cx.overflowing(op, a.value, b.value).1
        };
        valid = cx.overflow(
            call,
            wrapped,
            valid,
            if ty < Type::I32 { Fault::SmallOverflow } else { Fault::Overflow },
        );
    }
    // A result that wraps is nearer to zero than the true one, so the magnitude still holds.
    range.bound = range.bound.min(ty.least().unsigned_abs());
    Val { value, valid, range }
}

fn divide(cx: &mut Lowering, call: &Call, op: Binary, args: &[Val]) -> Val {
    let (a, b, mut valid) = (args[0], args[1], cx.all_valid(args));
    let by_zero = cx.ir.with(Binary::Equal, b.value, 0);
    match call.options.zero_divisor {
        ZeroDivisor::Null => valid = cx.ir.and_not(valid, by_zero),
        ZeroDivisor::Ieee if call.result.is_float() => {}
        _ => cx.fail(
            by_zero,
            valid,
            if op == Binary::Divide { Fault::DivideByZero } else { Fault::RemainderByZero },
            call,
        ),
    }
    if call.args[0].is_decimal() {
        return decimal::divide(cx, call, op, a, b, valid);
    }
    let ty = call.result.storage();
    let (x, y) = (cx.ir.convert(a.value, ty), cx.ir.convert(b.value, ty));
    if ty.is_float() {
        let value =
            if op == Binary::Divide { cx.ir.binary(op, x, y) } else { float_remainder(cx, x, y) };
        return cx.val(value, valid, call.result);
    }
    let by_minus_one = cx.ir.with(Binary::Equal, y, -1);
    if op == Binary::Divide
        && cx.ir.as_constant(by_minus_one) != Some(0)
        && needs_check(cx, call, a.range)
    {
        let is_least = cx.ir.with(Binary::Equal, x, ty.least());
        let wrapped = cx.ir.and(is_least, by_minus_one);
        valid = cx.overflow(call, wrapped, valid, Fault::Overflow);
    }
    // A division by a literal becomes a multiplication.
    let value = match cx.ir.as_constant(y) {
        None if cx.fits(a.range, SMALL) && cx.fits(b.range, SMALL) => divide_small(cx, op, x, y),
        _ => cx.ir.binary(op, x, y),
    };
    Val { value, valid, range: if op == Binary::Divide { a.range } else { b.range } }
}

/// The greatest integer that [`divide_small`] takes, with either sign.
const SMALL: u128 = (1 << 51) - 1;

/// Divides integers as floats, which is several times faster and runs on vectors.
///
/// A quotient that is not whole is at least `1 / y` from the next integer, which is more than
/// rounding moves it. Adding 1.5 * 2^52 to a float leaves the nearest integer in its low bits,
/// and that also serves to convert, since only AVX-512 has vector instructions for it.
fn divide_small(cx: &mut Lowering, op: Binary, x: Value, y: Value) -> Value {
    const BIAS: f64 = (3u64 << 51) as f64;
    let (ty, ir) = (cx.ir.type_of(x), &mut cx.ir);
    let (bias, bias_bits) = (ir.float(BIAS, Type::F64), i128::from(BIAS.to_bits()));
    let [x, y] = [x, y].map(|operand| ir.convert(operand, Type::I64));
    let [dividend, divisor] = [x, y].map(|operand| {
        let bits = ir.with(Binary::Add, operand, bias_bits);
        let biased = ir.reinterpret(bits, Type::F64);
        ir.binary(Binary::Subtract, biased, bias)
    });
    let ratio = ir.binary(Binary::Divide, dividend, divisor);
    let size = ir.unary(Unary::Abs, ratio);
    let biased = ir.binary(Binary::Add, size, bias);
    let (bits, nearest) =
        (ir.reinterpret(biased, Type::I64), ir.binary(Binary::Subtract, biased, bias));
    let rounded_up = ir.binary(Binary::Less, size, nearest);
    let (whole, excess) =
        (ir.with(Binary::Subtract, bits, bias_bits), ir.convert(rounded_up, Type::I64));
    let whole = ir.binary(Binary::Subtract, whole, excess);
    let (is_negative, negative) = (ir.with(Binary::Less, ratio, 0), ir.unary(Unary::Negate, whole));
    let mut result = ir.select(is_negative, negative, whole);
    if op == Binary::Remainder {
        let taken = ir.binary(Binary::Multiply, result, y);
        result = ir.binary(Binary::Subtract, x, taken);
    }
    ir.convert(result, ty)
}

/// A remainder is exact, so that of two `f32` is the same when taken in `f64`.
fn float_remainder(cx: &mut Lowering, x: Value, y: Value) -> Value {
    let [a, b] = [x, y].map(|operand| cx.ir.convert(operand, Type::F64));
    let remainder = cx.ir.call(Helper::FloatRemainder, [a, b, b, b], Type::F64);
    cx.ir.convert(remainder, cx.ir.type_of(x))
}

fn change_sign(cx: &mut Lowering, call: &Call, op: Unary, mut a: Val) -> Val {
    if call.result.is_integer() && needs_check(cx, call, a.range) {
        let wrapped = cx.ir.with(Binary::Equal, a.value, call.result.storage().least());
        a.valid = cx.overflow(call, wrapped, a.valid, Fault::Overflow);
    }
    Val { value: cx.ir.unary(op, a.value), ..a }
}
