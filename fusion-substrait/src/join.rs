//! Joins.

use crate::relation::{Column, Relation};
use crate::{message::Message, plan::Converter, producer::Producer, schema};
use fusion_core::{
    DataType, Expr, Join, JoinKey, JoinKind, Plan, Result, Side, invalid, unsupported,
};

/// The join types of `HashJoinRel` and `NestedLoopJoinRel`.
const TYPES: &[&str] = &[
    "UNSPECIFIED",
    "INNER",
    "OUTER",
    "LEFT",
    "RIGHT",
    "LEFT_SEMI",
    "RIGHT_SEMI",
    "LEFT_ANTI",
    "RIGHT_ANTI",
    "LEFT_SINGLE",
    "RIGHT_SINGLE",
    "LEFT_MARK",
    "RIGHT_MARK",
];

/// Those of `JoinRel`, which numbers them otherwise.
const LOGICAL_TYPES: &[&str] = &[
    "UNSPECIFIED",
    "INNER",
    "OUTER",
    "LEFT",
    "RIGHT",
    "LEFT_SEMI",
    "LEFT_ANTI",
    "LEFT_SINGLE",
    "RIGHT_SEMI",
    "RIGHT_ANTI",
    "RIGHT_SINGLE",
    "LEFT_MARK",
    "RIGHT_MARK",
];

/// A producer's promise that a mark join's column is only tested for TRUE.
const MARK_IS_TESTED: &str = "dev.fusion.MarkIsOnlyTestedForTrue";

/// A producer's notice that something relies on the order of a hash join's streaming input.
const ORDER_IS_USED: &str = "dev.fusion.OrderIsUsed";

/// The two inputs of a join, and a view of their columns side by side.
struct Inputs {
    left: Relation,
    right: Relation,
    both: Relation,
}

impl Converter<'_> {
    fn join_inputs(&mut self, rel: &Message) -> Result<Inputs> {
        let left = self.relation(&rel.child("left", schema::REL)?)?.projected()?;
        let right = self.relation(&rel.child("right", schema::REL)?)?.projected()?;
        let width = left.plan.schema().len();
        let shifted = right.columns.iter().map(|column| {
            column.map(|value| value.substitute(|at, of| Expr::column(width + at, of)))
        });
        let columns = left.columns.iter().cloned().map(Ok).chain(shifted).collect::<Result<_>>()?;
        let plan = Plan::scan("", [left.plan.schema(), right.plan.schema()].concat());
        Ok(Inputs { left, right, both: Relation { plan, columns } })
    }

    pub fn cross(&mut self, rel: &Message) -> Result<Relation> {
        self.join_inputs(rel)?.join(Plan::join_freely, keyless(JoinKind::Inner, None))
    }

    /// Reads a `JoinRel`.
    pub fn join(&mut self, rel: &Message) -> Result<Relation> {
        let (mut inputs, name) =
            (self.join_inputs(rel)?, rel.choice("type", "JOIN_TYPE_", LOGICAL_TYPES)?);
        let joined = if name == "INNER" {
            let pairs = inputs.join(Plan::join_freely, keyless(JoinKind::Inner, None))?;
            self.keep(rel, "expression", pairs)?
        } else {
            let mut condition = self.operand(rel, "expression", &inputs.both)?;
            if self.widened.is_some() {
                return Err(unsupported!("a subquery in the condition of a {name} join"));
            }
            let mirrored = name.strip_prefix("RIGHT_").map(|rest| format!("LEFT_{rest}"));
            if mirrored.is_some() {
                let [left, right] =
                    [&inputs.left, &inputs.right].map(|side| side.plan.schema().len());
                let moved = |at: usize| if at < left { right + at } else { at - left };
                condition = condition.substitute(|at, of| Expr::column(moved(at), of))?;
                std::mem::swap(&mut inputs.left, &mut inputs.right);
            }
            let kind = match mirrored.as_deref().unwrap_or(name) {
                "LEFT_MARK" if self.producer == Producer::DataFusion => JoinKind::Existence,
                own => kind_named(rel, own).map_err(|_| unsupported!("the join type {name}"))?,
            };
            inputs.join(Plan::join_freely, keyless(kind, Some(condition)))?
        };
        self.keep(rel, "post_join_filter", joined)
    }

    pub fn nested_loop_join(&mut self, rel: &Message) -> Result<Relation> {
        let inputs = self.join_inputs(rel)?;
        let condition = self.optional_operand(rel, "expression", &inputs.both)?;
        inputs.join(Plan::join, keyless(kind(rel)?, condition))
    }

    pub fn hash_join(&mut self, rel: &Message) -> Result<Relation> {
        const COMPARISONS: &[&str] = &["UNSPECIFIED", "EQ", "IS_NOT_DISTINCT_FROM", "MIGHT_EQUAL"];
        let (inputs, mut kind, mut keys) = (self.join_inputs(rel)?, kind(rel)?, Vec::new());
        for key in rel.children("keys", schema::JOIN_KEY)? {
            let side =
                |field, input| self.select(&key.child(field, schema::REFERENCE)?, input)?.value();
            let comparison = key.child("comparison", schema::COMPARISON)?.choice(
                "simple",
                "SIMPLE_COMPARISON_TYPE_",
                COMPARISONS,
            )?;
            match comparison {
                "UNSPECIFIED" => return Err(invalid!("a join key has no comparison")),
                "MIGHT_EQUAL" if kind == JoinKind::Anti => kind = JoinKind::NullAwareAnti,
                "MIGHT_EQUAL" => {
                    return Err(unsupported!("MIGHT_EQUAL outside a left anti join on one key"));
                }
                _ => {}
            }
            let null_safe = comparison == "IS_NOT_DISTINCT_FROM";
            keys.push(JoinKey {
                left: side("left", &inputs.left)?,
                right: side("right", &inputs.right)?,
                null_safe,
            });
        }
        let condition = self.optional_operand(rel, "residual_expression", &inputs.both)?;
        let build =
            match rel.choice("build_input", "BUILD_INPUT_", &["UNSPECIFIED", "LEFT", "RIGHT"])? {
                "LEFT" => Side::Left,
                _ => Side::Right,
            };
        let keeps_order = rel.is_optimized_for(ORDER_IS_USED)?;
        let joined = inputs.join(Plan::join, Join { kind, keys, condition, build, keeps_order })?;
        self.keep(rel, "post_join_filter", joined)
    }
}

pub fn keyless(kind: JoinKind, condition: Option<Expr>) -> Join {
    Join { kind, keys: Vec::new(), condition, build: Side::Right, keeps_order: false }
}

fn kind(rel: &Message) -> Result<JoinKind> {
    kind_named(rel, rel.choice("type", "JOIN_TYPE_", TYPES)?)
}

fn kind_named(rel: &Message, name: &str) -> Result<JoinKind> {
    Ok(match name {
        "INNER" => JoinKind::Inner,
        "OUTER" => JoinKind::Full,
        "LEFT" => JoinKind::Left,
        "RIGHT" => JoinKind::Right,
        "LEFT_SEMI" => JoinKind::Semi,
        "LEFT_ANTI" => JoinKind::Anti,
        // The standard's mark may be NULL, where the engine's is FALSE.
        "LEFT_MARK" if rel.is_optimized_for(MARK_IS_TESTED)? => JoinKind::Existence,
        other => return Err(unsupported!("the join type {other}")),
    })
}

impl Inputs {
    fn join(self, how: fn(Plan, Plan, Join) -> Result<Plan>, join: Join) -> Result<Relation> {
        let mut columns = if join.kind.pairs() { self.both.columns } else { self.left.columns };
        if join.kind == JoinKind::Existence {
            columns.push(Column::Value(Expr::column(
                self.left.plan.schema().len(),
                DataType::Boolean,
            )));
        }
        Ok(Relation { plan: how(self.left.plan, self.right.plan, join)?, columns })
    }
}
