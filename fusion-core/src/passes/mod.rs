//! The passes over a plan. Common subexpressions are shared later, when it is cut into pipelines.
//!
//! No pass makes a query fail that would not have.

mod cases;
mod fold;
mod joins;
mod prune;
mod pushdown;
mod rollups;

pub use fold::conjuncts;
pub(crate) use fold::fold;

pub use joins::Catalog;
pub(crate) use joins::order_joins;

use crate::{Plan, Result, Statistics};

/// A pass: it gives a plan with the same columns and rows.
pub type Pass = fn(&Plan) -> Result<Plan>;

/// Every pass by name, in the order in which they run.
pub const PASSES: &[(&str, Pass)] = &[
    ("order joins", |plan| order_joins(plan, &|_, _| Ok(Statistics::default()))),
    ("fold constants", fold::fold_constants),
    ("push down", pushdown::push_down),
    ("group before expanding", rollups::group_before_expanding),
    ("prune columns", prune::prune_columns),
    ("tabulate cases", cases::tabulate_cases),
];

pub(crate) fn optimize(plan: &Plan) -> Result<Plan> {
    PASSES.iter().try_fold(plan.clone(), |plan, (_, pass)| pass(&plan))
}
