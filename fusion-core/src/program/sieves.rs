//! Carries a join's table down its probing side, into the pipelines that feed that one.
//!
//! The table is built before they run. So a row that could only end as a key which the table lacks
//! is dropped before it is grouped, or put in another table.

use crate::plan::Choice;
use crate::{Expr, Join, JoinKind, Operator, Plan, Side};

/// The most tables that one input is tested against.
const MOST_SIEVES: usize = 4;

/// Rows matter only if these keys are in the table that a pipeline builds.
#[derive(Clone)]
pub(super) struct Sieve {
    pub table: usize,
    pub keys: Vec<Expr>,
}

/// Those of a plan's sieves that also hold for one of its inputs.
pub(super) fn below(plan: &Plan, input: usize, sieves: &[Sieve]) -> Vec<Sieve> {
    let column = |at: usize| match plan.operator() {
        Operator::Filter(_) | Operator::Union | Operator::Sort { limit: None, .. } => {
            plan.column(at).ok()
        }
        Operator::Project(columns) => Some(columns[at].clone()),
        Operator::Aggregate { keys, .. } => {
            keys.get(at).filter(|key| !key.data_type().is_float()).cloned()
        }
        Operator::Join { join, emit } if plan.choice() == Choice::Made => {
            through_join(plan, join, emit[at], input)
        }
        _ => None,
    };
    let key = |key: &Expr| {
        let columns = key.columns().into_iter().map(|at| Some((at, column(at)?)));
        let columns: foldhash::HashMap<usize, Expr> = columns.collect::<Option<_>>()?;
        let key = key.substitute(|at, _| columns[&at].clone()).ok()?;
        (!columns.is_empty() && !key.can_fail()).then_some(key)
    };
    let lowered = |sieve: &Sieve| {
        Some(Sieve { keys: sieve.keys.iter().map(key).collect::<Option<_>>()?, ..*sieve })
    };
    sieves.iter().filter_map(lowered).take(MOST_SIEVES).collect()
}

/// What in one input equals the join's column `at`, if the join drops a row when that input does.
fn through_join(plan: &Plan, join: &Join, at: usize, input: usize) -> Option<Expr> {
    let width = plan.inputs()[0].schema().len();
    let (owner, other, at) =
        if at < width { (0, Side::Right, at) } else { (1, Side::Left, at - width) };
    let is_mark = owner == 1 && join.kind == JoinKind::Existence;
    let own =
        plan.inputs()[owner].column(at).ok().filter(|_| !is_mark && !join.kind.pads(other))?;
    if owner == input {
        return Some(own);
    }
    let is_same =
        matches!(join.kind, JoinKind::Inner | JoinKind::Semi) && !own.data_type().is_float();
    let mut keys = join.keys.iter().map(|key| [&key.left, &key.right]);
    keys.find(|key| is_same && *key[owner] == own).map(|key| key[input].clone())
}
