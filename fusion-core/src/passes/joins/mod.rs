//! Orders the free joins of a plan, finds their keys, and picks the sides that they build.
//!
//! Joins that touch are taken apart into a graph of leaves and predicates (`graph`). The cheapest
//! tree for it is found (`search`) from estimates (`estimate`), and written as a plan (`assemble`).

mod assemble;
mod estimate;
mod graph;
mod predicates;
mod search;
mod selectivity;

use super::{fold::fold_constants, prune::prune_columns, pushdown::push_down};
use crate::plan::Choice;
use crate::{Field, Plan, Result, Statistics};
use estimate::{Estimate, Estimator};
use graph::Graph;

/// Gives the statistics of some columns of the table with a name.
pub type Catalog<'a> = dyn Fn(&str, &[Field]) -> Result<Statistics> + 'a;

pub(crate) fn order_joins(plan: &Plan, catalog: &Catalog) -> Result<Plan> {
    if !has_free_join(plan) {
        return Ok(plan.clone());
    }
    let tidy = prune_columns(&push_down(&fold_constants(plan)?)?)?;
    Ok(order(&tidy, &Estimator(catalog))?.0)
}

fn has_free_join(plan: &Plan) -> bool {
    plan.choice() == Choice::Free || plan.inputs().iter().any(has_free_join)
}

fn order(plan: &Plan, estimator: &Estimator) -> Result<(Plan, Estimate)> {
    if !graph::is_root(plan) {
        let inputs = plan.inputs().iter().map(|input| order(input, estimator));
        let (inputs, estimates): (_, Vec<_>) = inputs.collect::<Result<_>>()?;
        return Ok((plan.with_inputs(inputs)?.in_place_of(plan), estimator.of(plan, &estimates)?));
    }
    let (graph, outputs) = Graph::of(plan, &|leaf| order(leaf, estimator))?;
    let best = search::cheapest(&graph, &outputs);
    let estimate = Estimate::flat(best.rows, outputs.iter().map(|own| graph.guess(own)).collect());
    let names = plan.schema().iter().map(|field| field.name.clone());
    let joined = assemble::plan(&graph, &best, names.zip(outputs).collect())?;
    Ok((joined.in_place_of(plan), estimate))
}
