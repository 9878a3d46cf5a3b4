//! Comparisons, and the least and greatest of several values.

use super::{Body, Call, Definition, Kernel, Order, decimal, same};
use crate::ir::{Binary, Helper, Type, Value};
use crate::lower::{Lowering, Val};
use crate::packed::{self, Form};
use crate::{DataType, Expr, Nan, Options, Result, Scalar, View};

const fn comparison(name: &'static str, summary: &'static str) -> Definition {
    Definition {
        name,
        summary,
        result: comparable,
        order: Order::UntilNull,
        body: |call| match call.args[0] {
            of if of.is_nested() => Body::partial(compare_nested),
            of if of.is_bytes() => Body::infallible(compare_strings),
            _ => Body::Inline(compare),
        },
    }
}

const fn extreme(name: &'static str, summary: &'static str, body: fn(&Call) -> Body) -> Definition {
    Definition { name, summary, result: |args, _| same(args), order: Order::All, body }
}

pub(super) const FUNCTIONS: &[Definition] = &[
    comparison("equal", "Whether two values are equal."),
    comparison("not_equal", "Whether two values differ."),
    comparison(
        "less",
        "Whether the first value is below the second. Strings compare by their bytes.",
    ),
    comparison("less_or_equal", "Whether the first value is at most the second."),
    comparison("greater", "Whether the first value is above the second."),
    comparison("greater_or_equal", "Whether the first value is at least the second."),
    Definition {
        name: "not_distinct",
        summary: "Whether two values are equal or both NULL. Never NULL.",
        result: comparable,
        order: Order::All,
        body: |_| {
            Body::Rewrite(|args, options| {
                let nulls = args.iter().map(|arg| Expr::plain("is_null", [arg.clone()]));
                let both_null = Expr::plain("and", nulls.collect::<Result<Vec<_>>>()?)?;
                let equal = Expr::plain("is_true", [Expr::call("equal", args.to_vec(), options)?])?;
                Expr::plain("or", [both_null, equal])
            })
        },
    },
    extreme("least", "The least of the values that are not NULL.", |_| {
        Body::Rewrite(|args, options| pick("greater", args, options))
    }),
    extreme("greatest", "The greatest of the values that are not NULL.", |_| {
        Body::Rewrite(|args, options| pick("less", args, options))
    }),
    Definition {
        name: "is_nan",
        summary: "Whether a float is NaN. NULL is not.",
        result: |args, _| matches!(args, [a] if a.is_float()).then_some(DataType::Boolean),
        order: Order::All,
        body: |_| {
            Body::Inline(|cx, _, args| {
                let nan = is_nan(cx, args[0].value);
                let nan = cx.ir.and(nan, args[0].valid);
                cx.truth(nan)
            })
        },
    },
    Definition {
        name: "normalize_float",
        summary: "A float with one form of zero and one of NaN, as keys have.",
        result: |args, _| same(args).filter(|only| args.len() == 1 && only.is_float()),
        order: Order::UntilNull,
        body: |_| {
            Body::Inline(|cx, call, args| {
                let (a, ty) = (args[0].value, call.result.storage());
                let (zero, nan) = (cx.ir.float(0.0, ty), cx.ir.float(f64::NAN, ty));
                let (is_zero, is_nan) = (cx.ir.binary(Binary::Equal, a, zero), is_nan(cx, a));
                let number = cx.ir.select(is_zero, zero, a);
                Val { value: cx.ir.select(is_nan, nan, number), ..args[0] }
            })
        },
    },
];

fn comparable(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    matches!(args, [a, b] if a == b && a.is_ordered() || a.is_decimal() && b.is_decimal())
        .then_some(DataType::Boolean)
}

/// The first of the values that none beats, as a balanced tournament. The comparison `loses` takes
/// the earlier value first, so that errors come from left to right.
fn pick(loses: &str, args: &[Expr], options: Options) -> Result<Expr> {
    if let [only] = args {
        return Ok(only.clone());
    }
    let (left, right) = args.split_at(args.len() / 2);
    let (first, second) = (pick(loses, left, options)?, pick(loses, right, options)?);
    let better = Expr::call(loses, vec![first.clone(), second.clone()], options)?;
    Expr::plain("case", [better, second.clone(), Expr::plain("coalesce", [first, second])?])
}

pub(crate) fn is_nan(cx: &mut Lowering, a: Value) -> Value {
    let is_number = cx.ir.binary(Binary::Equal, a, a);
    cx.ir.not(is_number)
}

pub(crate) fn less(cx: &mut Lowering, a: Value, b: Value, nan: Nan) -> Value {
    relate(cx, Binary::Less, a, b, nan)
}

fn relate(cx: &mut Lowering, op: Binary, a: Value, b: Value, nan: Nan) -> Value {
    let holds = cx.ir.binary(op, a, b);
    if !cx.ir.type_of(a).is_float() || nan == Nan::Ieee {
        return holds;
    }
    let (a_nan, b_nan) = (is_nan(cx, a), is_nan(cx, b));
    let holds_by_nan = match op {
        Binary::Equal => cx.ir.and(a_nan, b_nan),
        Binary::Less => cx.ir.and_not(b_nan, a_nan),
        _ => b_nan,
    };
    cx.ir.or(holds, holds_by_nan)
}

/// Two values of one machine type that compare as the arguments do.
fn align(cx: &mut Lowering, call: &Call, a: Val, b: Val) -> (Value, Value) {
    if call.args[0] == DataType::Boolean {
        return (cx.ir.convert(a.value, Type::I8), cx.ir.convert(b.value, Type::I8));
    }
    let digits = i32::from(call.args[1].scale()) - i32::from(call.args[0].scale());
    if digits == 0 {
        return cx.unify(a.value, b.value);
    }
    let (r1, r2) =
        (decimal::scaled_range(cx, a.range, digits), decimal::scaled_range(cx, b.range, -digits));
    let range = cx.range_union(r1, r2);
    if let Some(ty) = cx.width_for(range) {
        return (
            decimal::scaled(cx, a.value, digits, ty),
            decimal::scaled(cx, b.value, -digits, ty),
        );
    }
    // A value that outgrows 128 bits when scaled is beyond the other, on the side of its own sign.
    let mut saturating = |value: Value, digits: i32| {
        let (one, digits) = (cx.ir.int(1, Type::I64), cx.ir.int(digits.max(0).into(), Type::I64));
        let scaled = cx.ir.call(Helper::RatioDown, [value, one, one, digits], Type::I128);
        let (negative, too_large) =
            (cx.ir.with(Binary::Less, value, 0), cx.ir.with(Binary::Equal, scaled, i128::MAX));
        let (too_small, least) = (cx.ir.and(negative, too_large), cx.ir.int(i128::MIN, Type::I128));
        cx.ir.select(too_small, least, scaled)
    };
    (saturating(a.value, digits), saturating(b.value, -digits))
}

fn compare(cx: &mut Lowering, call: &Call, args: &[Val]) -> Val {
    let ((a, b), name) = (align(cx, call, args[0], args[1]), call.function.name());
    let (op, a, b) = match name {
        "less" => (Binary::Less, a, b),
        "less_or_equal" => (Binary::LessOrEqual, a, b),
        "greater" => (Binary::Less, b, a),
        "greater_or_equal" => (Binary::LessOrEqual, b, a),
        _ => (Binary::Equal, a, b),
    };
    let holds = relate(cx, op, a, b, call.options.nan);
    let (value, valid) =
        (if name == "not_equal" { cx.ir.not(holds) } else { holds }, cx.all_valid(args));
    cx.val(value, valid, DataType::Boolean)
}

/// Whether a comparison holds when the first value is below, at and above the second.
fn outcomes(call: &Call) -> [bool; 3] {
    match call.function.name() {
        "less" => [true, false, false],
        "less_or_equal" => [true, true, false],
        "greater" => [false, false, true],
        "greater_or_equal" => [false, true, true],
        "equal" => [false, true, false],
        _ => [true, false, true],
    }
}

fn compare_strings(call: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let accepted = outcomes(call);
    if accepted[0] == accepted[2] {
        return Ok(strings_equal(accepted[1], constants));
    }
    Ok(Box::new(move |batch| {
        let (a, b) = (batch.args[0].texts(), batch.args[1].texts());
        batch.test(|row| accepted[(a(row).compare(b(row)) as i8 + 1) as usize])
    }))
}

fn compare_nested(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let (accepted, of) = (outcomes(call), call.args[0]);
    Ok(Box::new(move |batch| {
        let args = batch.args;
        batch.try_fill(|row| {
            let [a, b] = [0, 1].map(|arg| args[arg].value(row, Form::Bytes));
            Ok(Some(u8::from(accepted[(packed::compare(a, b, of) as i8 + 1) as usize])))
        })
    }))
}

fn strings_equal(wanted: bool, constants: &[Option<Scalar>]) -> Kernel {
    if let Some(Scalar::Bytes(short)) = &constants[1]
        && short.len() <= View::INLINE
    {
        let short = View::new(short);
        return Box::new(move |batch| {
            let a = batch.args[0].texts();
            batch.test(|row| (a(row).view() == short) == wanted)
        });
    }
    Box::new(move |batch| {
        let (a, b) = (batch.args[0].texts(), batch.args[1].texts());
        batch.test(|row| a(row).equals(b(row)) == wanted)
    })
}
