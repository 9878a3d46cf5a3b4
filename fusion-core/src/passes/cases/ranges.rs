//! The values of one expression for which a condition holds.

use super::is_same;
use crate::functions::tables::is_searchable;
use crate::{Expr, ExprKind, Scalar};
use std::ops::Range;

/// Every stored integer of up to 64 bits.
pub const ALL: Range<i128> = i64::MIN as i128..i64::MAX as i128 + 1;

/// Ascending, and apart from each other.
pub type Ranges = Vec<Range<i128>>;

/// What the first comparison in a condition compares with a literal.
pub fn subject(condition: &Expr) -> Option<&Expr> {
    match condition.args() {
        [first, ..] if ["and", "or", "not"].iter().any(|name| condition.calls(name)) => {
            subject(first)
        }
        [literal, value] if literal.as_literal().is_some() => Some(value),
        [value, ..] => Some(value),
        [] => None,
    }
    .filter(|value| is_searchable(value.data_type()))
}

/// Where `condition` is true, if it only compares `subject` with literals. It is then NULL exactly
/// where that is. `budget` bounds the nodes that are visited, since they may be shared.
pub fn of(condition: &Expr, subject: &Expr, budget: &mut usize) -> Option<Ranges> {
    *budget = budget.checked_sub(1)?;
    let ExprKind::Call(function, args, _) = condition.kind() else { return None };
    let number = |literal: &Expr| match literal.as_literal()? {
        Scalar::Int(value) if literal.data_type() == subject.data_type() => Some(*value),
        _ => None,
    };
    let mut parts = || args.iter().map(|arg| of(arg, subject, budget)).collect::<Option<Vec<_>>>();
    match (function.name(), &args[..]) {
        ("or", _) => Some(union(parts()?.concat())),
        ("not", _) => Some(complement(&parts()?[0])),
        ("and", _) => Some(complement(&union(parts()?.iter().flat_map(complement).collect()))),
        ("in", [value, list @ ..]) if is_same(value, subject) => {
            let points = list.iter().map(|item| number(item).map(|at| at..at + 1));
            points.collect::<Option<_>>().map(union)
        }
        (name, [value, literal]) if is_same(value, subject) => compared(name, number(literal)?),
        (name, [literal, value]) if is_same(value, subject) => {
            let mirrored = match name {
                "less" => "greater",
                "less_or_equal" => "greater_or_equal",
                "greater" => "less",
                "greater_or_equal" => "less_or_equal",
                other => other,
            };
            compared(mirrored, number(literal)?)
        }
        _ => None,
    }
}

fn compared(name: &str, at: i128) -> Option<Ranges> {
    let range = match name {
        "equal" => at..at + 1,
        "not_equal" => return Some(union(vec![ALL.start..at, at + 1..ALL.end])),
        "less" => ALL.start..at,
        "less_or_equal" => ALL.start..at + 1,
        "greater" => at + 1..ALL.end,
        "greater_or_equal" => at..ALL.end,
        _ => return None,
    };
    Some(union(Vec::from([range])))
}

fn union(mut ranges: Vec<Range<i128>>) -> Ranges {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    ranges
}

fn complement(ranges: &Ranges) -> Ranges {
    let starts = [ALL.start].into_iter().chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([ALL.end]);
    union(starts.zip(ends).map(|(start, end)| start..end).collect())
}
