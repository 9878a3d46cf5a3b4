//! Groups rows once, by the finest keys, before a rollup or cube copies them for each set of keys.
//!
//! ```text
//! aggregate(expand(rows))  becomes  merge(expand(pre_aggregate(rows)))
//! ```

use crate::aggregate::SAFE_DIGITS;
use crate::{AggregateFunction, DataType, Expr, Measure, Operator, Overflow, Plan, Result};

pub(super) fn group_before_expanding(plan: &Plan) -> Result<Plan> {
    if !has_expand(plan) {
        return Ok(plan.clone());
    }
    let inputs = plan.inputs().iter().map(group_before_expanding).collect::<Result<_>>()?;
    let rebuilt = plan.with_inputs(inputs)?;
    // An error only means that the new plan would nest too deeply, so the old one stays.
    let regrouped = regroup(&rebuilt).ok().flatten().filter(|new| new.schema() == plan.schema());
    Ok(regrouped.unwrap_or(rebuilt).in_place_of(plan))
}

fn has_expand(plan: &Plan) -> bool {
    matches!(plan.operator(), Operator::Expand(_)) || plan.inputs().iter().any(has_expand)
}

/// Whether its result and its errors are the same in any order of rows, but for a float's rounding.
fn minds_no_order(measure: &Measure) -> bool {
    use AggregateFunction::*;
    let of = measure.args().first().map(Expr::data_type);
    let is_safe = of.and_then(DataType::digits).is_none_or(|(digits, _)| digits <= SAFE_DIGITS);
    !measure.merges()
        && match measure.function() {
            Count | BitAnd | BitOr | BitXor => true,
            Min | Max => !of.is_some_and(|of| of.holds(DataType::is_float)),
            Sum if of == Some(DataType::Int64) => measure.options().overflow == Overflow::Wrap,
            Sum | Avg => is_safe,
            _ => false,
        }
}

/// An aggregate as a merge of groups that are made below its expands, if it can be one.
fn regroup(plan: &Plan) -> Result<Option<Plan>> {
    let Operator::Aggregate { keys, measures, may_repeat } = plan.operator() else {
        return Ok(None);
    };
    if keys.is_empty() || !measures.iter().all(minds_no_order) || !plan.is_repeatable() {
        return Ok(None);
    }
    let partial: Vec<Measure> = measures.iter().cloned().map(Measure::partial).collect();
    let Some(input) = below_expands(&plan.inputs()[0], keys, &partial)? else { return Ok(None) };
    let mut columns = (0..input.schema().len()).map(|at| input.column(at));
    let names = plan.schema().iter().map(|field| field.name.clone());
    let keys = names.zip(&mut columns).take(keys.len()).map(|(name, key)| Ok((name, key?)));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let measures = measures.iter().map(|own| own.merging(&mut columns)).collect::<Result<_>>()?;
    input.group(keys, measures, *may_repeat).map(Some)
}

/// The keys and the buffers of the partial measures, if some rows are grouped before an expand.
fn below_expands(plan: &Plan, keys: &[Expr], measures: &[Measure]) -> Result<Option<Plan>> {
    if !plan.is_repeatable() || plan.expressions().into_iter().any(Expr::can_fail) {
        return Ok(None);
    }
    let restated = |columns: &[Expr]| -> Result<(Vec<Expr>, Vec<Measure>)> {
        let restate = |expr: &Expr| expr.over(columns);
        let measures = measures.iter().map(|own| own.map(&restate)).collect::<Result<_>>()?;
        Ok((keys.iter().map(restate).collect::<Result<_>>()?, measures))
    };
    match plan.operator() {
        Operator::Project(columns) => {
            let (keys, measures) = restated(columns)?;
            below_expands(&plan.inputs()[0], &keys, &measures)
        }
        Operator::Union => {
            let inputs = plan.inputs().iter().map(|input| below_expands(input, keys, measures));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            if inputs.iter().all(Option::is_none) {
                return Ok(None);
            }
            let grouped = |(new, old): (Option<Plan>, &Plan)| {
                new.map_or_else(|| old.clone().pre_aggregate(named(keys), measures.to_vec()), Ok)
            };
            let inputs = inputs.into_iter().zip(plan.inputs()).map(grouped);
            Plan::union(inputs.collect::<Result<_>>()?).map(|new| Some(new.in_place_of(plan)))
        }
        Operator::Expand(projections) if has_same_operands(projections, measures) => {
            let sets = projections.iter().map(|columns| restated(columns));
            let (sets, mut measures): (Vec<_>, Vec<_>) = sets.collect::<Result<_>>()?;
            let new = expand_groups(&plan.inputs()[0], &sets, measures.swap_remove(0))?;
            Ok(new.map(|new| new.in_place_of(plan)))
        }
        _ => Ok(None),
    }
}

/// Whether each copy of a row gives the measures the same values.
fn has_same_operands(projections: &[Vec<Expr>], measures: &[Measure]) -> bool {
    let operands = measures.iter().flat_map(|own| own.args().iter().chain(own.condition()));
    let is_same = |at: usize| {
        let first = &projections[0][at];
        first.args().is_empty() && projections.iter().all(|own| own[at] == *first)
    };
    projections.len() > 1 && operands.flat_map(Expr::columns).all(is_same)
}

/// Groups `rows` by the finest set of keys, and copies the groups for each set. `None` if no set
/// has the keys of all the others, since the groups might then be as many as the rows.
fn expand_groups(rows: &Plan, sets: &[Vec<Expr>], measures: Vec<Measure>) -> Result<Option<Plan>> {
    let varies = |key: &&Expr| key.as_literal().is_none();
    let Some(finest) = sets.iter().max_by_key(|set| set.iter().filter(varies).count()) else {
        return Ok(None);
    };
    let is_in_finest = |(key, finest): (&Expr, &Expr)| {
        !varies(&key) || key.address() == finest.address() || key.args().is_empty() && key == finest
    };
    let keys: Vec<Expr> = finest.iter().filter(varies).cloned().collect();
    if keys.is_empty() || !sets.iter().all(|set| set.iter().zip(finest).all(is_in_finest)) {
        return Ok(None);
    }
    let groups = rows.clone().pre_aggregate(named(&keys), measures)?;
    let copy = |set: &Vec<Expr>| {
        let own = set.iter().enumerate().map(|(at, key)| match varies(&key) {
            true => groups.column(finest[..at].iter().filter(varies).count()),
            false => Ok(key.clone()),
        });
        let buffers = (keys.len()..groups.schema().len()).map(|at| groups.column(at));
        Ok(named(&own.chain(buffers).collect::<Result<Vec<_>>>()?))
    };
    let copies = sets.iter().map(copy).collect::<Result<_>>()?;
    groups.expand(copies).map(Some)
}

fn named(columns: &[Expr]) -> Vec<(String, Expr)> {
    columns.iter().enumerate().map(|(at, column)| (format!("c{at}"), column.clone())).collect()
}
