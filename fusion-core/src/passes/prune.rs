//! Drops the columns and measures that nothing uses.

use crate::{Expr, Join, Operator, Plan, Result, Side};
use std::collections::BTreeSet;

type Columns = BTreeSet<usize>;

pub(super) fn prune_columns(plan: &Plan) -> Result<Plan> {
    Ok(prune(plan, (0..plan.schema().len()).collect())?.0)
}

/// The plan with at least the `wanted` columns, and the old position of each that it has.
fn prune(plan: &Plan, wanted: Columns) -> Result<(Plan, Vec<usize>)> {
    prune_operator(plan, wanted).map(|(pruned, kept)| (pruned.in_place_of(plan), kept))
}

fn prune_operator(plan: &Plan, wanted: Columns) -> Result<(Plan, Vec<usize>)> {
    let name = |column: usize| plan.schema()[column].name.clone();
    let (narrowed, kept) = match plan.operator() {
        Operator::Scan(table) => {
            let fields = wanted.iter().map(|&column| plan.schema()[column].clone()).collect();
            return Ok((Plan::scan(table, fields), Vec::from_iter(wanted)));
        }
        Operator::OneRow => return Ok((plan.clone(), Vec::new())),
        Operator::Project(columns) => {
            let columns =
                wanted.iter().map(|&column| (name(column), columns[column].clone())).collect();
            (plan.inputs()[0].clone().project(columns)?, Vec::from_iter(wanted))
        }
        Operator::Expand(projections) => {
            let narrow = |columns: &Vec<Expr>| {
                wanted.iter().map(|&column| (name(column), columns[column].clone())).collect()
            };
            (
                plan.inputs()[0].clone().expand(projections.iter().map(narrow).collect())?,
                Vec::from_iter(wanted),
            )
        }
        Operator::Union => {
            let exactly = |input: &Plan| {
                let columns =
                    wanted.iter().map(|&column| Ok((name(column), input.column(column)?)));
                Ok(prune_input(
                    &input.clone().project(columns.collect::<Result<_>>()?)?,
                    Columns::new(),
                )?
                .0)
            };
            let inputs = plan.inputs().iter().map(exactly).collect::<Result<_>>()?;
            return Ok((Plan::union(inputs)?, Vec::from_iter(wanted)));
        }
        Operator::Join { join, emit } => {
            let emit = wanted.iter().map(|&column| emit[column]).collect();
            return Ok((prune_join(plan, join, emit)?, Vec::from_iter(wanted)));
        }
        Operator::Aggregate { keys, measures, may_repeat } => {
            let (mut kept, mut used, mut next) =
                (Vec::from_iter(0..keys.len()), Vec::new(), keys.len());
            for measure in measures {
                let columns = next..next + measure.fields().len();
                next = columns.end;
                if wanted.range(columns.clone()).next().is_some() {
                    kept.extend(columns);
                    used.push(measure.clone());
                }
            }
            let keys =
                keys.iter().enumerate().map(|(column, key)| (name(column), key.clone())).collect();
            (plan.inputs()[0].clone().group(keys, used, *may_repeat)?, kept)
        }
        adding @ (Operator::Window(_) | Operator::Unnest { .. }) => {
            let width = plan.inputs()[0].schema().len();
            let operands = if let Operator::Window(layout) = adding { layout.operands } else { 0 };
            let used = wanted.range(..width).copied().chain(0..operands).collect();
            let (pruned, kept) = prune_input(plan, used)?;
            return Ok((pruned, kept.into_iter().chain(width..plan.schema().len()).collect()));
        }
        Operator::Filter(_) | Operator::Sort { .. } | Operator::Limit { .. } => {
            return prune_input(plan, wanted);
        }
    };
    Ok((prune_input(&narrowed, Columns::new())?.0, kept))
}

/// Prunes the input to what the operator reads or passes on, and returns the input's columns.
fn prune_input(plan: &Plan, mut passed_on: Columns) -> Result<(Plan, Vec<usize>)> {
    passed_on.extend(plan.expressions().into_iter().flat_map(Expr::columns));
    let (input, kept) = prune(&plan.inputs()[0], passed_on)?;
    Ok((plan.rebuild(vec![input], &|expr| renumber(expr, &kept))?, kept))
}

fn prune_join(plan: &Plan, join: &Join, emit: Vec<usize>) -> Result<Plan> {
    let width = plan.inputs()[0].schema().len();
    let mut used: Columns =
        emit.iter().copied().filter(|&column| column < width || join.kind.pairs()).collect();
    used.extend(join.condition.iter().flat_map(Expr::columns));
    for key in &join.keys {
        used.extend(
            key.left
                .columns()
                .into_iter()
                .chain(key.right.columns().into_iter().map(|column| width + column)),
        );
    }
    let (right, on_right) = prune(
        &plan.inputs()[1],
        used.split_off(&width).iter().map(|column| column - width).collect(),
    )?;
    let (left, on_left) = prune(&plan.inputs()[0], used)?;
    let on_both: Vec<usize> =
        on_left.iter().copied().chain(on_right.iter().map(|column| width + column)).collect();
    let join = join.map(|expr, side| {
        renumber(expr, if side == Some(Side::Right) { &on_right } else { &on_both })
    })?;
    plan.rejoin(
        [left, right],
        join,
        emit.iter().map(|&old| on_both.partition_point(|&column| column < old)).collect(),
    )
}

fn renumber(expr: &Expr, kept: &[usize]) -> Result<Expr> {
    expr.substitute(|old, data_type| {
        Expr::column(kept.partition_point(|&column| column < old), data_type)
    })
}
