//! The columns of a `window` stage.

use super::expr::Scope;
use super::syntax::{Invocation, bare};
use super::{measure, unknown};
use crate::parse::Named;
use fusion_core::window::{Bound, WindowFunction};
use fusion_core::{DataType, Expr, Scalar, SortOrder};
use syn::{Error, Expr as Syntax, RangeLimits, Result, UnOp};

const RANKS: [(&str, WindowFunction); 5] = [
    ("row_number", WindowFunction::RowNumber),
    ("rank", WindowFunction::Rank),
    ("dense_rank", WindowFunction::DenseRank),
    ("percent_rank", WindowFunction::PercentRank),
    ("cume_dist", WindowFunction::CumeDist),
];

pub fn check(
    column: &Named,
    order: &[(Expr, SortOrder)],
    scope: &Scope,
) -> Result<(String, WindowFunction)> {
    let found = column.value.as_ref().and_then(|value| Some((value, Invocation::of(value)?)));
    let Some((syntax, call)) = found else {
        return Err(Error::new(
            column.name.span,
            "give this one call, such as `rank()` or `sum(x)`",
        ));
    };
    let aggregate = |syntax| measure::measure(&column.name.text, syntax, scope);
    let (name, _) = call.function(scope.options());
    let function = match (name, &call.args[..]) {
        (_, []) if let Some((_, rank)) = RANKS.into_iter().find(|(own, _)| *own == name) => rank,
        ("ntile", [buckets]) => WindowFunction::Ntile(integer(buckets, scope)?),
        ("lag" | "lead", [value, rest @ ..]) if rest.len() <= 2 => {
            let (value, offset) =
                (scope.value(value)?, rest.first().map_or(Ok(1), |n| integer(n, scope))?);
            let of = value.data_type();
            let default =
                rest.get(1).map_or(Ok(Expr::null(of)), |other| scope.value_as(other, of))?;
            let offset = if name == "lag" { offset.saturating_neg() } else { offset };
            WindowFunction::Shift { value, offset, default }
        }
        ("rows", [inner, frame]) => {
            let [start, end] = ends(frame, |rows| integer(rows, scope).map(Bound::Rows))?;
            WindowFunction::Aggregate(aggregate(inner)?, start, end)
        }
        ("range", [inner, frame]) => {
            let key = order.first().map(|(key, _)| key.data_type()).filter(|key| key.is_numeric());
            let [start, end] =
                ends(frame, |by| distance(by, key.unwrap_or(DataType::Int32), scope))?;
            WindowFunction::Aggregate(aggregate(inner)?, start, end)
        }
        _ if name == "filter" || measure::function_named(name).is_some() => {
            WindowFunction::Aggregate(aggregate(syntax)?, Bound::Unbounded, Bound::Peers)
        }
        _ => {
            let others =
                ["ntile", "lag", "lead", "count", "sum", "avg", "min", "max", "rows", "range"];
            let known = RANKS.map(|(name, _)| name).into_iter().chain(others);
            return Err(match known.clone().any(|own| own == name) {
                true => Error::new(call.name.span, format!("`{name}` takes other arguments")),
                false => unknown("window function", &call.name, known),
            });
        }
    };
    Ok((column.name.text.clone(), function))
}

fn integer(syntax: &Syntax, scope: &Scope) -> Result<i64> {
    let value = scope.value_as(syntax, DataType::Int64)?;
    match value.as_literal() {
        Some(&Scalar::Int(number)) if value.data_type().is_integer() => Ok(number as i64),
        _ => Err(Error::new_spanned(syntax, "write a whole number here")),
    }
}

fn distance(syntax: &Syntax, of: DataType, scope: &Scope) -> Result<Bound> {
    Ok(match bare(syntax) {
        Syntax::Unary(sign) if matches!(sign.op, UnOp::Neg(_)) => {
            Bound::Preceding(scope.value_as(&sign.expr, of)?)
        }
        _ if matches!(integer(syntax, scope), Ok(0)) => Bound::Peers,
        _ => Bound::Following(scope.value_as(syntax, of)?),
    })
}

fn ends(frame: &Syntax, bound: impl Fn(&Syntax) -> Result<Bound>) -> Result<[Bound; 2]> {
    match bare(frame) {
        Syntax::Range(range)
            if range.end.is_none() || matches!(range.limits, RangeLimits::Closed(_)) =>
        {
            let end =
                |end: &Option<Box<Syntax>>| end.as_deref().map_or(Ok(Bound::Unbounded), &bound);
            Ok([end(&range.start)?, end(&range.end)?])
        }
        _ => Err(Error::new_spanned(frame, "write a frame like `-2..=0`, `..=0`, `1..` or `..`")),
    }
}
