//! Tells which plans give the same rows, in time that is linear in their size.

use super::{Operator, Plan};
use crate::{Expr, ExprKind, Join};
use foldhash::HashMap;

impl Plan {
    /// Whether nothing shows how often its top operator's expressions are evaluated.
    pub(crate) fn is_repeatable(&self) -> bool {
        self.expressions().into_iter().all(is_repeatable)
    }
}

fn is_repeatable(expr: &Expr) -> bool {
    expr.fold(&mut |part, below| {
        !below.contains(&false)
            && match part.kind() {
                ExprKind::Call(function, ..) => !function.has_effects(),
                ExprKind::Transform(_, body) => is_repeatable(body),
                _ => true,
            }
    })
}

/// Numbers plans and expressions, so that those that mean the same have one number.
#[derive(Debug, Clone, Default)]
pub(crate) struct Identities(HashMap<(String, Vec<usize>), usize>);

impl Identities {
    fn number(&mut self, own: String, parts: Vec<usize>) -> usize {
        let next = self.0.len();
        *self.0.entry((own, parts)).or_insert(next)
    }

    fn of_expr(&mut self, expr: &Expr) -> usize {
        expr.fold(&mut |part, args| {
            let kind = match part.kind() {
                ExprKind::Call(function, _, options) => format!("{} {options:?}", function.name()),
                ExprKind::Transform(_, body) => format!("transform {}", self.of_expr(body)),
                ExprKind::Literal(value) if !part.data_type().is_view() => {
                    format!("{value:?} {}", value.bits(part.data_type()))
                }
                leaf => format!("{leaf:?}"),
            };
            self.number(format!("{kind}: {:?}", part.data_type()), args)
        })
    }

    /// `None` if the plan must run each time that it is read, or has operators that a caller counts.
    pub fn of(&mut self, plan: &Plan) -> Option<usize> {
        if !plan.is_repeatable() || !plan.labels().is_empty() {
            return None;
        }
        // All but the operator's expressions. Each arm names every field or prints them all, so a
        // new one cannot be missed.
        let own = match plan.operator() {
            Operator::Scan(table) => format!("scan {table:?} {:?}", plan.schema()),
            Operator::Filter(_) => "filter".into(),
            Operator::Project(_) => "project".into(),
            Operator::Expand(projections) => format!("expand {}", projections.len()),
            Operator::Unnest { arrays: _, outer } => format!("unnest {outer}"),
            Operator::Aggregate { keys, measures, may_repeat } => {
                let measures = Vec::from_iter(measures.iter().map(|own| {
                    let operands = (own.args().len(), own.condition().is_some());
                    let halves = (own.merges(), own.is_partial());
                    (own.function(), own.options(), own.result_type(), operands, halves)
                }));
                format!("aggregate {} {measures:?} {may_repeat}", keys.len())
            }
            Operator::Join { join, emit } => {
                let Join { kind, keys, condition: _, build, keeps_order } = join;
                let keys = Vec::from_iter(keys.iter().map(|key| key.null_safe));
                format!("join {:?} {keys:?} {emit:?}", (kind, build, keeps_order))
            }
            Operator::Sort { keys, limit } => {
                format!("sort {:?} {limit:?}", Vec::from_iter(keys.iter().map(|key| key.1)))
            }
            plain @ (Operator::OneRow
            | Operator::Union
            | Operator::Window(_)
            | Operator::Limit { .. }) => {
                format!("{plain:?}")
            }
        };
        let mut parts = Vec::from_iter(plan.expressions().into_iter().map(|own| self.of_expr(own)));
        for input in plan.inputs() {
            parts.push(self.of(input)?);
        }
        Some(self.number(own, parts))
    }
}
