//! Constant folding.
//!
//! This pass settles what literals decide without arithmetic: logic, NULLs, and casts that change
//! no value. Any other constant expression runs once a query, as compiled code like the rest.

use crate::functions::Order;
use crate::{DataType, Expr, ExprKind, Operator, Plan, Result, Scalar};

pub(super) fn fold_constants(plan: &Plan) -> Result<Plan> {
    let inputs = plan.inputs().iter().map(fold_constants).collect::<Result<_>>()?;
    let new = plan.rebuild(inputs, &fold)?;
    let folded = match new.operator() {
        Operator::Filter(predicate) if truth(predicate) == Some(true) => new.inputs()[0].clone(),
        _ => new,
    };
    Ok(folded.in_place_of(plan))
}

pub(crate) fn fold(expr: &Expr) -> Result<Expr> {
    expr.rewrite(&mut fold_call)
}

/// The parts of an AND.
pub fn conjuncts(predicate: &Expr) -> &[Expr] {
    if predicate.calls("and") { predicate.args() } else { std::slice::from_ref(predicate) }
}

fn truth(expr: &Expr) -> Option<bool> {
    match expr.as_literal() {
        Some(Scalar::Int(bit)) => Some(*bit != 0),
        _ => None,
    }
}

fn is_null(expr: &Expr) -> bool {
    expr.as_literal() == Some(&Scalar::Null)
}

fn fold_call(expr: Expr) -> Result<Expr> {
    let ExprKind::Call(function, args, options) = expr.kind() else { return Ok(expr) };
    let (name, data_type) = (function.name(), expr.data_type());
    let with = |args: Vec<Expr>| match &args[..] {
        [only] => Ok(only.clone()),
        _ => Expr::apply(*function, args, Some(data_type), *options),
    };
    match (name, &args[..]) {
        _ if matches!(function.order(), Order::UntilNull | Order::DivisorFirst)
            && args.iter().any(is_null) =>
        {
            Ok(Expr::null(data_type))
        }
        ("and" | "or", _) => {
            let decisive = name == "or";
            let flat = args.iter().flat_map(|arg| {
                if arg.calls(name) { arg.args() } else { std::slice::from_ref(arg) }
            });
            let mut seen = foldhash::HashSet::default();
            let open: Vec<Expr> = flat
                .filter(|arg| truth(arg) != Some(!decisive) && seen.insert(arg.address()))
                .cloned()
                .collect();
            match open.iter().any(|arg| truth(arg).is_some()) {
                true => Ok(Expr::boolean(decisive)),
                false if open.is_empty() => Ok(Expr::boolean(!decisive)),
                false => with(open),
            }
        }
        ("field", [packed, position]) if packed.calls("make_struct") && !packed.can_fail() => {
            Ok(position
                .as_literal()
                .map_or(&expr, |at| &packed.args()[at.bits(DataType::Int32) as usize])
                .clone())
        }
        ("not", [arg]) => Ok(truth(arg).map_or(expr.clone(), |value| Expr::boolean(!value))),
        ("is_null" | "is_not_null", [arg]) if arg.as_literal().is_some() => {
            Ok(Expr::boolean(is_null(arg) == (name == "is_null")))
        }
        ("coalesce", _) => {
            let end = args
                .iter()
                .position(|arg| arg.as_literal().is_some() && !is_null(arg))
                .unwrap_or(args.len() - 1);
            with(
                args[..end]
                    .iter()
                    .filter(|arg| !is_null(arg))
                    .chain([&args[end]])
                    .cloned()
                    .collect(),
            )
        }
        ("case", [arms @ .., default]) => {
            let arms = arms.as_chunks::<2>().0;
            let taken = arms.iter().position(|[condition, _]| truth(condition) == Some(true));
            let open = arms[..taken.unwrap_or(arms.len())]
                .iter()
                .filter(|[condition, _]| condition.as_literal().is_none());
            with(
                open.flatten()
                    .chain([taken.map_or(default, |arm| &arms[arm][1])])
                    .cloned()
                    .collect(),
            )
        }
        ("cast", [arg]) => Ok(retype(arg, data_type).unwrap_or(expr)),
        (
            "equal" | "not_equal" | "less" | "less_or_equal" | "greater" | "greater_or_equal",
            [a, b],
        ) => {
            // In the column's own type a comparison is narrower, and statistics can answer it.
            let (a_own, b_own) = (unwidened(a), unwidened(b));
            match (retype(a, b_own.data_type()), retype(b, a_own.data_type())) {
                (_, Some(literal)) => with(vec![a_own.clone(), literal]),
                (Some(literal), _) => with(vec![literal, b_own.clone()]),
                _ => Ok(expr),
            }
        }
        _ => Ok(expr),
    }
}

fn is_exact(data_type: DataType) -> bool {
    data_type.is_integer() || data_type.is_decimal()
}

/// What was cast, if the cast changes no value.
fn unwidened(expr: &Expr) -> &Expr {
    let keeps = |from: DataType, value| {
        Expr::literal(Scalar::Int(value), from)
            .is_ok_and(|extreme| retype(&extreme, expr.data_type()).is_some())
    };
    match expr.args() {
        [arg] if expr.calls("cast") && is_exact(expr.data_type()) => {
            match arg.data_type().range() {
                Some((least, greatest))
                    if keeps(arg.data_type(), least) && keeps(arg.data_type(), greatest) =>
                {
                    arg
                }
                _ => expr,
            }
        }
        _ => expr,
    }
}

/// A literal number as one of the type `to`, if that is exactly the same number.
fn retype(literal: &Expr, to: DataType) -> Option<Expr> {
    let from = literal.data_type();
    let value = match *literal.as_literal()? {
        Scalar::Int(value) if is_exact(from) && is_exact(to) => {
            let power = 10i128.pow(from.scale().abs_diff(to.scale()).into());
            Scalar::Int(if to.scale() >= from.scale() {
                value.checked_mul(power)?
            } else {
                (value % power == 0).then_some(value / power)?
            })
        }
        Scalar::Int(value)
            if from.is_integer() && to.is_float() && value.abs() < 1 << f32::MANTISSA_DIGITS =>
        {
            Scalar::Float(value as f64)
        }
        Scalar::Float(value) if to == DataType::Float64 => Scalar::Float(value),
        _ => return None,
    };
    Expr::literal(value, to).ok()
}
