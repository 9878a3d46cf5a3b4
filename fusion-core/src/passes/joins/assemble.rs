//! Writes a tree of a graph's leaves as a plan.

use super::graph::{Graph, Set, Term, covers};
use super::predicates::{all, equality};
use super::search::Tree;
use crate::passes::pushdown::filter;
use crate::plan::Choice;
use crate::{Expr, Join, JoinKey, JoinKind, Plan, Result};

/// A plan in which every test and equality that its leaves allow has been applied.
struct Part {
    plan: Plan,
    /// The graph's number for each of its columns.
    columns: Vec<usize>,
}

pub(super) fn plan(graph: &Graph, tree: &Tree, outputs: Vec<(String, Expr)>) -> Result<Plan> {
    let Part { plan, columns } = part(graph, tree)?;
    let outputs = outputs.into_iter().map(|(name, expr)| Ok((name, local(&expr, &columns)?)));
    plan.project(outputs.collect::<Result<_>>()?)
}

fn local(expr: &Expr, columns: &[usize]) -> Result<Expr> {
    let position = |column| columns.iter().position(|&own| own == column).unwrap_or(usize::MAX);
    expr.substitute(|column, of| Expr::column(position(column), of))
}

fn part(graph: &Graph, tree: &Tree) -> Result<Part> {
    let leaf = |tree: &Tree| {
        Some(&graph.leaves[tree.set.ilog2() as usize]).filter(|_| tree.join.is_none())
    };
    let Some(([first, second], build)) = &tree.join else {
        let own = &graph.leaves[tree.set.ilog2() as usize];
        let part = Part { plan: own.plan.clone(), columns: own.columns.clone().collect() };
        return if own.attachment.is_some() {
            Ok(part)
        } else {
            part.tested(graph, tree.set, [0, 0])
        };
    };
    let (left, right) = (part(graph, first)?, part(graph, second)?);
    let attached =
        leaf(second).and_then(|leaf| Some((leaf.attachment.as_ref()?, leaf.columns.end)));
    let (kind, keys, tests) = match attached {
        Some((own, _)) => (own.kind, own.keys.clone(), own.tests.clone()),
        None => (JoinKind::Inner, keys(graph, [first.set, second.set]), Vec::new()),
    };
    let both = [&left.columns[..], &right.columns].concat();
    let key = |key: JoinKey| {
        Ok(JoinKey {
            left: local(&key.left, &left.columns)?,
            right: local(&key.right, &right.columns)?,
            ..key
        })
    };
    let keys = keys.into_iter().map(key).collect::<Result<_>>()?;
    let condition = all(tests)?.map(|test| local(&test, &both)).transpose()?;
    let join = Join { kind, keys, condition, build: *build, keeps_order: false };
    let mark = attached.filter(|_| kind == JoinKind::Existence).map(|(_, mark)| mark);
    let columns = if kind.pairs() { both } else { left.columns.into_iter().chain(mark).collect() };
    let plan = left.plan.join(right.plan, join)?.chosen(Choice::Made);
    Part { plan, columns }.tested(
        graph,
        tree.set,
        [first.set, if attached.is_some() { 0 } else { second.set }],
    )
}

fn within(terms: &[Term], set: Set) -> impl Iterator<Item = &Term> {
    terms.iter().filter(move |term| covers(set, term.needs))
}

/// One key for each class that both sides have. Within a side, its terms are equal already.
fn keys(graph: &Graph, sides: [Set; 2]) -> Vec<JoinKey> {
    let keys = graph.classes.iter().filter_map(|class| {
        let [left, right] =
            sides.map(|side| within(&class.terms, side).next().map(|term| term.expr.clone()));
        Some(JoinKey { left: left?, right: right?, null_safe: class.null_safe })
    });
    keys.collect()
}

impl Part {
    /// Applies what the leaves `set` allow, and neither of the parts `done` did.
    fn tested(self, graph: &Graph, set: Set, done: [Set; 2]) -> Result<Part> {
        let is_new = |term: &&Term| !done.iter().any(|&part| covers(part, term.needs));
        let mut tests = Vec::new();
        for class in &graph.classes {
            let (new, old): (Vec<_>, Vec<_>) = within(&class.terms, set).partition(is_new);
            let chain: Vec<&Term> = old.into_iter().take(1).chain(new).collect();
            for pair in chain.windows(2) {
                let (left, right) = (pair[0].expr.clone(), pair[1].expr.clone());
                tests.push(equality(JoinKey { left, right, null_safe: class.null_safe })?);
            }
        }
        tests.extend(within(&graph.tests, set).filter(is_new).map(|test| test.expr.clone()));
        let tests = tests.iter().map(|test| local(test, &self.columns)).collect::<Result<_>>()?;
        Ok(Part { plan: filter(self.plan, tests)?, columns: self.columns })
    }
}
