//! Finds the cheapest tree of joins: greedily while there are many parts, and then by trying all.

use super::graph::{Graph, Set, covers, members};
use super::selectivity::selectivity;
use crate::{DataType, Expr, JoinKind, Side};
use std::rc::Rc;

/// The most parts whose every tree is tried. That takes three to this power steps.
const EXHAUSTIVE: usize = 8;

// Costs of a row, in about nanoseconds.
const BUILD: f64 = 8.0;
const KEPT_BYTE: f64 = 0.5;
const PROBE: f64 = 0.5;
const RESULT: f64 = 3.0;
/// A key of one integer indexes a bitmap. Any other costs this many times as much.
const HASHED: f64 = 4.0;
/// Estimates that are too low make a cross product look harmless.
const CROSSED: f64 = 16.0;
/// A table of more rows misses the cache when a match is fetched.
const CACHED_ROWS: f64 = 2e5;
const MISS: f64 = 6.0;

pub(super) struct Tree {
    pub set: Set,
    pub rows: f64,
    cost: f64,
    /// Unless it is a leaf: its left and right, and the one that is built.
    pub join: Option<([Rc<Tree>; 2], Side)>,
}

/// A class of equal terms, as far as costs go.
struct Key {
    terms: Vec<Set>,
    domain: f64,
    is_integer: bool,
}

struct Model<'a> {
    graph: &'a Graph,
    keys: Vec<Key>,
    /// What multiplies the rows of any set that covers these leaves.
    factors: Vec<(Set, f64)>,
    /// For each leaf, the earlier ones with which it has a key of several columns, and by how much
    /// more they match than if those were independent.
    partners: Vec<Vec<(usize, f64)>>,
    /// The bytes that each leaf adds to a row of the result.
    bytes: Vec<f64>,
}

fn is_integer(of: DataType) -> bool {
    !of.is_view() && !of.is_float() && of.width() <= 8
}

impl<'a> Model<'a> {
    fn new(graph: &'a Graph, outputs: &[Expr]) -> Self {
        // Equal columns draw on the same values, so the least bound is the best.
        let domain = |exprs: &mut dyn Iterator<Item = &Expr>| {
            exprs.map(|own| graph.guess(own).domain).fold(f64::MAX, f64::min)
        };
        let keys: Vec<Key> = graph
            .classes
            .iter()
            .map(|class| Key {
                terms: class.terms.iter().map(|term| term.needs).collect(),
                domain: domain(&mut class.terms.iter().map(|term| &term.expr)),
                is_integer: !class.null_safe && is_integer(class.terms[0].expr.data_type()),
            })
            .collect();
        let share = |test: &Expr| selectivity(test, &|column| graph.column(column));
        let mut factors: Vec<_> =
            graph.tests.iter().map(|test| (test.needs, share(&test.expr))).collect();
        for (index, leaf) in graph.leaves.iter().enumerate() {
            let rows = leaf.estimate.rows;
            factors.push((
                1 << index,
                leaf.attachment.as_ref().map_or(rows, |own| {
                    let domains =
                        own.keys.iter().map(|key| domain(&mut [&key.left, &key.right].into_iter()));
                    let matches = rows / domains.product::<f64>().min(leaf.estimate.unfiltered);
                    match own.kind {
                        JoinKind::Semi => matches.min(if own.tests.is_empty() { 1.0 } else { 0.5 }),
                        JoinKind::Anti => (1.0 - matches).max(0.5),
                        JoinKind::Existence => 1.0,
                        _ => matches.max(1.0),
                    }
                }),
            ));
        }
        let partners = |leaf: usize| {
            let closeness = |other: usize| {
                let shared = keys
                    .iter()
                    .filter(|key| [leaf, other].iter().all(|own| key.terms.contains(&(1 << own))));
                let domains: Vec<f64> = shared.map(|key| key.domain).collect();
                let rows = graph.leaves[leaf]
                    .estimate
                    .unfiltered
                    .min(graph.leaves[other].estimate.unfiltered);
                (domains.len() > 1)
                    .then(|| (other, (domains.iter().product::<f64>() / rows).max(1.0)))
            };
            (0..leaf).filter_map(closeness).collect()
        };
        let partners = (0..graph.leaves.len()).map(partners).collect();
        let mut used: Vec<usize> = outputs.iter().flat_map(Expr::columns).collect();
        used.sort_unstable();
        let bytes = graph.leaves.iter().map(|leaf| {
            let fields = leaf.columns.clone().zip(leaf.plan.schema());
            let kept = fields.filter(|(column, _)| used.binary_search(column).is_ok());
            kept.map(|(_, field)| if field.data_type.is_view() { 32.0 } else { 8.0 }).sum()
        });
        Model { graph, keys, factors, partners, bytes: bytes.collect() }
    }

    fn rows(&self, set: Set) -> f64 {
        let factors = self.factors.iter().filter(|(needs, _)| covers(set, *needs)).map(|own| own.1);
        let equalities = self.keys.iter().map(|key| {
            let present = key.terms.iter().filter(|&&needs| covers(set, needs)).count();
            key.domain.powi(1 - present.max(1) as i32)
        });
        let partner = |leaf: usize| self.partners[leaf].iter().find(|own| covers(set, 1 << own.0));
        let closeness = members(set).filter_map(partner).map(|own| own.1);
        factors.chain(equalities).chain(closeness).map(f64::ln).sum::<f64>().clamp(0.0, 100.0).exp()
    }

    /// The cheaper way to join two trees into `rows` rows, if they can be joined.
    fn join(&self, left: &Rc<Tree>, right: &Rc<Tree>, rows: f64) -> Option<Tree> {
        let attachment = |tree: &Tree| {
            self.graph.leaves[tree.set.ilog2() as usize]
                .attachment
                .as_ref()
                .filter(|_| tree.join.is_none())
        };
        let (keys, has_integers) = match (attachment(left), attachment(right)) {
            (None, None) => {
                let has = |key: &Key, set: Set| key.terms.iter().any(|&needs| covers(set, needs));
                let shared =
                    self.keys.iter().filter(|key| has(key, left.set) && has(key, right.set));
                shared.fold((0, true), |(count, all), key| (count + 1, all && key.is_integer))
            }
            (None, Some(own)) if covers(left.set, own.needs) => (
                own.keys.len(),
                own.keys.iter().all(|key| !key.null_safe && is_integer(key.left.data_type())),
            ),
            _ => return None,
        };
        let effort = if keys > 1 || !has_integers { HASHED } else { 1.0 };
        let cost = |built: &Tree, probing: &Tree| {
            let bytes: f64 = members(built.set).map(|leaf| self.bytes[leaf]).sum();
            let pairs = if keys == 0 && built.rows > 1.0 {
                CROSSED * built.rows * probing.rows
            } else {
                rows
            };
            built.rows * (BUILD * effort + KEPT_BYTE * bytes)
                + probing.rows * PROBE * effort
                + pairs * (RESULT + if built.rows > CACHED_ROWS { MISS } else { 0.0 })
        };
        let (of_left, of_right) = (cost(left, right), cost(right, left));
        let (own, build) =
            if of_left < of_right { (of_left, Side::Left) } else { (of_right, Side::Right) };
        let (set, cost) = (left.set | right.set, left.cost + right.cost + own);
        Some(Tree { set, rows, cost, join: Some(([left.clone(), right.clone()], build)) })
    }
}

/// Of equal costs it takes the first, so without statistics the written order tends to stay.
fn least(trees: impl Iterator<Item = Tree>, by: impl Fn(&Tree) -> f64) -> Option<Rc<Tree>> {
    trees.min_by(|a, b| by(a).total_cmp(&by(b))).map(Rc::new)
}

pub(super) fn cheapest(graph: &Graph, outputs: &[Expr]) -> Rc<Tree> {
    const JOINABLE: &str = "a leaf needs only earlier ones, so the written order is always open";
    let model = Model::new(graph, outputs);
    let leaf = |index: usize| Tree {
        set: 1 << index,
        rows: graph.leaves[index].estimate.rows,
        cost: 0.0,
        join: None,
    };
    let mut parts: Vec<Rc<Tree>> = (0..graph.leaves.len()).map(leaf).map(Rc::new).collect();
    while parts.len() > EXHAUSTIVE {
        let pairs =
            parts.iter().flat_map(|a| parts.iter().filter(|b| a.set != b.set).map(move |b| (a, b)));
        let joined = pairs.filter_map(|(a, b)| model.join(a, b, model.rows(a.set | b.set)));
        let best = least(joined, |tree| tree.cost).expect(JOINABLE);
        parts.retain(|part| !covers(best.set, part.set));
        parts.push(best);
    }
    let mut best: Vec<Option<Rc<Tree>>> = vec![None];
    for chosen in 1usize..1 << parts.len() {
        if chosen.is_power_of_two() {
            best.push(Some(parts[chosen.ilog2() as usize].clone()));
            continue;
        }
        let rows = model.rows(members(chosen as Set).map(|part| parts[part].set).sum());
        let next =
            |&left: &usize| Some(left.wrapping_sub(chosen) & chosen).filter(|&next| next != chosen);
        let lefts = std::iter::successors(next(&0), next);
        let joined = lefts.filter_map(|left| {
            model.join(best[left].as_ref()?, best[chosen ^ left].as_ref()?, rows)
        });
        best.push(least(joined, |tree| tree.cost));
    }
    best.pop().flatten().expect(JOINABLE)
}
