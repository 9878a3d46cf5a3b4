//! Moves predicates towards the scans, and limits into sorts.

use super::conjuncts;
use crate::{Expr, Join, Operator, Plan, Result, Side};

pub(super) fn push_down(plan: &Plan) -> Result<Plan> {
    push(plan, Vec::new())
}

/// The plan, filtered by each of `predicates` in order.
fn push(plan: &Plan, predicates: Vec<Expr>) -> Result<Plan> {
    let (below, above) = match plan.operator() {
        Operator::Scan(_) | Operator::OneRow => return filter(plan.clone(), predicates),
        Operator::Join { join, emit } => return push_into_join(plan, join, emit, predicates),
        Operator::Union => {
            let (below, above) = split(predicates, |predicate| Some(predicate.clone()));
            let inputs = plan.inputs().iter().map(|input| push(input, below.clone()));
            return filter(Plan::union(inputs.collect::<Result<_>>()?)?.in_place_of(plan), above);
        }
        Operator::Filter(own) => {
            // Producers repeat a scan's filter above it.
            let own = conjuncts(own);
            let repeated = own.iter().zip(&predicates).take_while(|(a, b)| a == b).count();
            let pushed = push(&plan.inputs()[0], [own, &predicates[repeated..]].concat())?;
            return Ok(if predicates.len() == repeated {
                pushed.in_place_of(plan)
            } else {
                pushed
            });
        }
        Operator::Project(columns) => split(predicates, |predicate| predicate.over(columns).ok()),
        Operator::Aggregate { keys, .. } if !keys.is_empty() => split(predicates, |predicate| {
            // A float key is normalised, so it is not the value that the rows hold.
            let is_key =
                |&column: &usize| keys.get(column).is_some_and(|key| !key.data_type().is_float());
            predicate.columns().iter().all(is_key).then(|| predicate.over(keys).ok())?
        }),
        Operator::Sort { limit: None, .. } => {
            split(predicates, |predicate| Some(predicate.clone()))
        }
        _ => (Vec::new(), predicates),
    };
    let mut input = push(&plan.inputs()[0], below)?;
    if let Operator::Limit { offset, count: Some(count) } = plan.operator() {
        input = first_rows(&input, offset.saturating_add(*count))?;
    }
    filter(plan.with_inputs(vec![input])?.in_place_of(plan), above)
}

fn push_into_join(plan: &Plan, join: &Join, emit: &[usize], predicates: Vec<Expr>) -> Result<Plan> {
    let (left, right) = (&plan.inputs()[0], &plan.inputs()[1]);
    let into = |predicates, columns: std::ops::Range<usize>, is_plain: bool| {
        split(predicates, |predicate| {
            let is_own = is_plain
                && predicate.columns().iter().all(|&column| columns.contains(&emit[column]));
            is_own.then(|| {
                predicate
                    .substitute(|column, of| Expr::column(emit[column] - columns.start, of))
                    .ok()
            })?
        })
    };
    // A side that is padded with NULLs has rows above the join that it lacks below.
    let (width, kind) = (left.schema().len(), join.kind);
    let (on_left, others) = into(predicates, 0..width, !kind.pads(Side::Right));
    let (on_right, above) = into(others, width..usize::MAX, kind.pairs() && !kind.pads(Side::Left));
    let inputs = [push(left, on_left)?, push(right, on_right)?];
    filter(plan.rejoin(inputs, join.clone(), emit.to_vec())?.in_place_of(plan), above)
}

/// Splits off the predicates that `lower` can restate. One that can fail stays where it is, since
/// further down it might meet rows that it would never have seen.
fn split(predicates: Vec<Expr>, lower: impl Fn(&Expr) -> Option<Expr>) -> (Vec<Expr>, Vec<Expr>) {
    let (mut below, mut above) = (Vec::new(), Vec::new());
    for predicate in predicates {
        match lower(&predicate).filter(|lowered| !lowered.can_fail()) {
            Some(lowered) => below.extend_from_slice(conjuncts(&lowered)),
            None => above.push(predicate),
        }
    }
    (below, above)
}

pub(super) fn filter(plan: Plan, mut predicates: Vec<Expr>) -> Result<Plan> {
    match predicates.len() {
        0 => Ok(plan),
        1 => plan.filter(predicates.remove(0)),
        _ => plan.filter(Expr::plain("and", predicates)?),
    }
}

/// The plan, told that only its first `rows` are wanted.
fn first_rows(plan: &Plan, rows: u64) -> Result<Plan> {
    let first = match plan.operator() {
        Operator::Sort { keys, limit } => plan.inputs()[0]
            .clone()
            .top(keys.clone(), Some(limit.map_or(rows, |own| own.min(rows)))),
        Operator::Project(_) => plan.with_inputs(vec![first_rows(&plan.inputs()[0], rows)?]),
        _ => Ok(plan.clone()),
    };
    Ok(first?.in_place_of(plan))
}
