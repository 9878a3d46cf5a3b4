//! Joins that touch, as leaves and the predicates between them.
//!
//! Expressions here read the columns of all leaves, numbered one after another. One that can fail
//! waits for all the leaves that stood below it, so it sees no row that it would not have.

use super::estimate::{Estimate, Guess};
use super::predicates::{as_key, equality, factors, implied};
use crate::passes::{conjuncts, pushdown::filter};
use crate::plan::Choice;
use crate::{DataType, Expr, Join, JoinKey, JoinKind, Operator, Plan, Result};
use std::ops::Range;

/// Some leaves, a bit each.
pub(super) type Set = u64;

pub(super) fn members(set: Set) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

pub(super) fn covers(set: Set, part: Set) -> bool {
    part & !set == 0
}

pub(super) struct Leaf {
    pub plan: Plan,
    pub estimate: Estimate,
    /// Its columns, and after them the mark of an existence join.
    pub columns: Range<usize>,
    /// Set if it is the right side of a join that is not an inner one.
    pub attachment: Option<Attachment>,
}

/// How a leaf joins any set that has the leaves which it `needs`.
pub(super) struct Attachment {
    pub kind: JoinKind,
    pub needs: Set,
    pub keys: Vec<JoinKey>,
    pub tests: Vec<Expr>,
}

/// An expression, and the leaves that must have been joined before it is evaluated.
#[derive(Clone, PartialEq)]
pub(super) struct Term {
    pub expr: Expr,
    pub needs: Set,
}

/// Terms that are all equal in the result.
pub(super) struct Class {
    pub terms: Vec<Term>,
    pub null_safe: bool,
}

#[derive(Default)]
pub(super) struct Graph {
    pub leaves: Vec<Leaf>,
    pub classes: Vec<Class>,
    /// In the order of evaluation.
    pub tests: Vec<Term>,
    /// The two sides of each inner join as it was written, from the bottom up.
    written: Vec<[Set; 2]>,
}

type Planner<'a> = dyn Fn(&Plan) -> Result<(Plan, Estimate)> + 'a;

/// Whether a graph starts at this operator.
pub(super) fn is_root(plan: &Plan) -> bool {
    plan.choice() == Choice::Free || dissolves(plan)
}

/// Whether the operator can become part of a graph, together with its inputs.
fn dissolves(plan: &Plan) -> bool {
    (2..=Set::BITS as usize).contains(&count_leaves(plan))
}

fn count_leaves(plan: &Plan) -> usize {
    let below = |input: usize| count_leaves(&plan.inputs()[input]);
    match plan.operator() {
        Operator::Filter(_) => below(0),
        Operator::Project(columns) if !columns.iter().any(Expr::can_fail) => below(0),
        Operator::Join { join, .. } if plan.choice() == Choice::Free => match join.kind {
            JoinKind::Inner => below(0) + below(1),
            JoinKind::Full => 1,
            JoinKind::Right => below(1) + 1,
            _ => below(0) + 1,
        },
        _ => 1,
    }
}

impl Graph {
    /// The graph that starts at `root`, and the root's columns. `planner` plans each leaf.
    pub fn of(root: &Plan, planner: &Planner) -> Result<(Graph, Vec<Expr>)> {
        let mut graph = Graph::default();
        let (columns, _) = graph.take_apart(root, dissolves(root), planner)?;
        Ok((graph, columns))
    }

    fn add(&mut self, plan: &Plan, is_open: bool, planner: &Planner) -> Result<(Vec<Expr>, Set)> {
        if is_open && dissolves(plan) {
            return self.take_apart(plan, true, planner);
        }
        let (plan, estimate) = planner(plan)?;
        let first = self.leaves.last().map_or(0, |last| last.columns.end + 1);
        let columns = first..first + plan.schema().len();
        let own =
            columns.clone().zip(plan.schema()).map(|(at, own)| Expr::column(at, own.data_type));
        let own = own.collect();
        self.leaves.push(Leaf { plan, estimate, columns, attachment: None });
        Ok((own, 1 << (self.leaves.len() - 1)))
    }

    fn take_apart(
        &mut self,
        plan: &Plan,
        is_open: bool,
        planner: &Planner,
    ) -> Result<(Vec<Expr>, Set)> {
        if let Operator::Join { join, emit } = plan.operator() {
            let (columns, set) = self.join(plan, join, is_open, planner)?;
            return Ok((emit.iter().map(|&column| columns[column].clone()).collect(), set));
        }
        let (columns, set) = self.add(&plan.inputs()[0], true, planner)?;
        let own = plan.expressions().into_iter().map(|expr| expr.over(&columns));
        let own = own.collect::<Result<Vec<_>>>()?;
        if let Operator::Project(_) = plan.operator() {
            return Ok((own, set));
        }
        factors(&own[0])?.into_iter().try_for_each(|test| self.require(test, set))?;
        Ok((columns, set))
    }

    fn join(
        &mut self,
        plan: &Plan,
        join: &Join,
        is_open: bool,
        planner: &Planner,
    ) -> Result<(Vec<Expr>, Set)> {
        let (kept, kind) =
            if join.kind == JoinKind::Right { (1, JoinKind::Left) } else { (0, join.kind) };
        let (first, kept_set) = self.add(&plan.inputs()[kept], is_open, planner)?;
        let (second, other_set) =
            self.add(&plan.inputs()[1 - kept], is_open && kind == JoinKind::Inner, planner)?;
        let (left, right) = if kept == 0 { (first, second) } else { (second, first) };
        let (both, set) = ([&left[..], &right].concat(), kept_set | other_set);
        let key = |key: &JoinKey| {
            equality(JoinKey {
                left: key.left.over(&left)?,
                right: key.right.over(&right)?,
                ..*key
            })
        };
        let mut tests = join.keys.iter().map(key).collect::<Result<Vec<_>>>()?;
        if let Some(condition) = &join.condition {
            tests.extend(factors(&condition.over(&both)?)?);
        }
        if kind == JoinKind::Inner {
            self.written.push([kept_set, other_set]);
            tests.into_iter().try_for_each(|test| self.require(test, set))?;
        } else {
            self.attach(kind, tests, kept_set)?;
        }
        let mark =
            Expr::column(self.leaves[other_set.ilog2() as usize].columns.end, DataType::Boolean);
        Ok((if kind.pairs() { both } else { [left, vec![mark]].concat() }, set))
    }

    /// Makes the last leaf the right side of a join with `kept`.
    fn attach(&mut self, kind: JoinKind, tests: Vec<Expr>, kept: Set) -> Result<()> {
        let index = self.leaves.len() - 1;
        let (own, mut attachment) =
            (1 << index, Attachment { kind, needs: 0, keys: Vec::new(), tests: Vec::new() });
        for test in tests {
            let (reads, is_safe) = (self.reads(&test), !test.can_fail_by_row());
            attachment.needs |= if is_safe { reads & kept } else { kept };
            match self.between(&test, [kept, own]) {
                Some(key) => attachment.keys.push(key),
                None if reads == own && is_safe && kind != JoinKind::Full => {
                    self.filter(index, &test)?
                }
                None => attachment.tests.push(test),
            }
        }
        if attachment.needs == 0 {
            attachment.needs = kept;
        }
        self.leaves[index].attachment = Some(attachment);
        Ok(())
    }

    /// The test as a key whose left reads the first set and whose right the second.
    fn between(&self, test: &Expr, sides: [Set; 2]) -> Option<JoinKey> {
        let key = as_key(test)?;
        let reads =
            |expr: &Expr, side: Set| self.reads(expr) != 0 && covers(side, self.reads(expr));
        let swapped = JoinKey { left: key.right.clone(), right: key.left.clone(), ..key };
        [key, swapped]
            .into_iter()
            .find(|key| reads(&key.left, sides[0]) && reads(&key.right, sides[1]))
    }

    /// Adds a test that all rows of the result pass, and which stood above the leaves `below`.
    fn require(&mut self, test: Expr, below: Set) -> Result<()> {
        let (reads, is_safe) = (self.reads(&test), !test.can_fail_by_row());
        if is_safe
            && reads.is_power_of_two()
            && self.leaves[reads.ilog2() as usize].attachment.is_none()
        {
            return self.filter(reads.ilog2() as usize, &test);
        }
        // Like every engine, it evaluates a key on all rows of its side.
        let key = match is_safe {
            true => as_key(&test).map(|key| ([self.reads(&key.left), self.reads(&key.right)], key)),
            false => {
                self.written.iter().find_map(|&sides| Some((sides, self.between(&test, sides)?)))
            }
        };
        if let Some(([left, right], key)) =
            key.filter(|([a, b], _)| *a != 0 && *b != 0 && a & b == 0)
        {
            self.equate(
                [Term { expr: key.left, needs: left }, Term { expr: key.right, needs: right }],
                key.null_safe,
            );
            return Ok(());
        }
        for leaf in members(reads) {
            if self.leaves[leaf].attachment.is_none()
                && let Some(own) = implied(&test, |part| self.reads(part) == 1 << leaf)?
                && !has_or_of(&self.leaves[leaf].plan, own.columns().len())
            {
                self.filter(leaf, &own)?;
            }
        }
        self.tests
            .push(Term { expr: test, needs: if is_safe && reads != 0 { reads } else { below } });
        Ok(())
    }

    fn equate(&mut self, pair: [Term; 2], null_safe: bool) {
        let shares = |class: &mut Class| {
            class.null_safe == null_safe && pair.iter().any(|own| class.terms.contains(own))
        };
        let mut terms: Vec<Term> =
            self.classes.extract_if(.., shares).flat_map(|class| class.terms).collect();
        for term in pair {
            if !terms.contains(&term) {
                terms.push(term);
            }
        }
        self.classes.push(Class { terms, null_safe });
    }

    fn filter(&mut self, leaf: usize, test: &Expr) -> Result<()> {
        let Leaf { plan, estimate, columns, .. } = &mut self.leaves[leaf];
        let test = test.substitute(|at, of| Expr::column(at - columns.start, of))?;
        *estimate = estimate.filtered(&test);
        *plan = filter(plan.clone(), vec![test])?;
        Ok(())
    }

    fn leaf_of(&self, column: usize) -> usize {
        self.leaves.partition_point(|leaf| leaf.columns.end < column)
    }

    /// The leaves whose columns an expression reads.
    pub fn reads(&self, expr: &Expr) -> Set {
        expr.columns().into_iter().fold(0, |set, column| set | 1 << self.leaf_of(column))
    }

    pub fn column(&self, column: usize) -> Guess {
        let Leaf { estimate, columns, .. } = &self.leaves[self.leaf_of(column)];
        estimate.columns.get(column - columns.start).copied().unwrap_or(Guess::among(2.0))
    }

    pub fn guess(&self, expr: &Expr) -> Guess {
        Guess::of(expr, &|column| self.column(column))
    }
}

/// Whether it filters by an OR over so many columns, as when its producer has drawn what one implies.
fn has_or_of(plan: &Plan, columns: usize) -> bool {
    let is_like = |test: &Expr| test.calls("or") && test.columns().len() == columns;
    match plan.operator() {
        Operator::Filter(predicate) => conjuncts(predicate).iter().any(is_like),
        Operator::Project(_) => has_or_of(&plan.inputs()[0], columns),
        _ => false,
    }
}
