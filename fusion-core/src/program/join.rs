//! A join as a pipeline that builds a table, and a step of the pipeline that probes it.

use super::graph::Id;
use super::produce::Open;
use super::schedule::Action;
use super::sieves::{self, Sieve};
use super::{Origin, Pipeline, Program, Sink, Slot};
use crate::layout::KeyLayout;
use crate::plan::Choice;
use crate::{DataType, Expr, Field, Join, JoinKind, Plan, Result, Side};
use serde::{Deserialize, Serialize};

/// What becomes of one side's rows, by whether they found a match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    /// A row appears once beside each match.
    Paired,
    /// The same, and once beside NULLs if it has none.
    PairedOrPadded,
    /// A row appears once if it has a match.
    Matched,
    /// A row appears once if it has none.
    Unmatched,
    /// The same, where a NULL on either side is a match.
    NotIn,
    /// A row appears once, with a boolean that tells.
    Marked,
    /// No row appears.
    Dropped,
}

impl Fate {
    /// Whether a row without a match is of no use.
    pub fn needs_match(self) -> bool {
        matches!(self, Fate::Paired | Fate::Matched | Fate::Dropped)
    }
}

/// Looks up each row in a join's table. The steps after it run once for each batch of its rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Probe {
    /// The pipeline that built the table.
    pub table: usize,
    /// The key's columns.
    pub keys: Vec<Slot>,
    /// What becomes of the probing rows.
    pub fate: Fate,
    /// Whether to note which of the table's rows match, for an [`Origin::Leftovers`].
    pub notes_matches: bool,
    /// Tells which pairs with equal keys match.
    pub residual: Option<Residual>,
    /// Where the table's columns go, or the boolean of [`Fate::Marked`].
    pub outputs: Vec<Slot>,
}

/// A join's condition.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Residual {
    /// The probing side's columns that it reads.
    pub probing: Vec<Slot>,
    /// Reads the number of each pair, those columns and the table's, and streams the numbers of
    /// the pairs that match.
    pub pipeline: Box<Pipeline>,
}

fn fate(kind: JoinKind, side: Side) -> Fate {
    match kind {
        _ if kind.pads(side) => Fate::PairedOrPadded,
        _ if kind.pairs() => Fate::Paired,
        _ if side == Side::Right => Fate::Dropped,
        JoinKind::Semi => Fate::Matched,
        JoinKind::Anti => Fate::Unmatched,
        JoinKind::NullAwareAnti => Fate::NotIn,
        _ => Fate::Marked,
    }
}

/// One input of a join, open.
struct Input {
    open: Open,
    keys: Vec<Id>,
    fate: Fate,
    /// The columns that the join passes on or tests, as positions among those of both inputs.
    used: Vec<usize>,
    /// Their nodes.
    columns: Vec<Id>,
}

impl Program {
    fn join_input(
        &mut self,
        plan: &Plan,
        join: &Join,
        side: Side,
        used: &[usize],
        (above, table): (&[Sieve], Option<usize>),
    ) -> Result<Input> {
        let (input, start) =
            if side == Side::Left { (0, 0) } else { (1, plan.inputs()[0].schema().len()) };
        let keys =
            join.keys.iter().map(|key| if side == Side::Left { &key.left } else { &key.right });
        let fate = fate(join.kind, side);
        let mut sieves = sieves::below(plan, input, above);
        // A host that orders joins itself may share their tables, which a sieve would change.
        if plan.choice() == Choice::Made && fate.needs_match() && !join.keys.is_empty() {
            sieves.splice(
                ..0,
                table.map(|table| Sieve { table, keys: keys.clone().cloned().collect() }),
            );
        }
        let mut open = match side == join.build {
            true => self.sifted(&plan.inputs()[input], &sieves, true)?,
            false => self.produce(&plan.inputs()[input], &sieves)?,
        };
        let keys = open.add_keys(keys)?;
        let used: Vec<usize> = used
            .iter()
            .copied()
            .filter(|column| (start..start + open.columns.len()).contains(column))
            .collect();
        let columns = used.iter().map(|column| open.columns[column - start]).collect();
        Ok(Input { open, keys, fate, used, columns })
    }

    pub(super) fn join(
        &mut self,
        plan: &Plan,
        join: &Join,
        emit: &[usize],
        sieves: &[Sieve],
    ) -> Result<Open> {
        let left_width = plan.inputs()[0].schema().len();
        let is_mark = |column: usize| join.kind == JoinKind::Existence && column == left_width;
        let mut used = join.condition.as_ref().map_or(Vec::new(), Expr::columns);
        used.extend(emit.iter().filter(|&&column| !is_mark(column)));
        used.sort_unstable();
        used.dedup();

        let build = self.join_input(plan, join, join.build, &used, (sieves, None))?;
        let built: Vec<_> = build.columns.iter().map(|&id| build.open.graph.info(id)).collect();
        let key = KeyLayout::new(
            &join.keys.iter().map(|key| (key.left.data_type(), key.null_safe)).collect::<Vec<_>>(),
        );
        let probing_side = if join.build == Side::Left { Side::Right } else { Side::Left };
        let pads = join.kind.pads(probing_side);
        let lists = build.fate != Fate::Dropped || join.condition.is_some();
        let may_spill = !join.keeps_order && join.kind != JoinKind::NullAwareAnti;
        let table = self.end(build.open, &[build.keys, build.columns].concat(), |mut keys| {
            let columns = keys.split_off(join.keys.len());
            Sink::Build { columns, keys, key, pads, lists, may_spill }
        });

        let Input { mut open, keys, fate, used: probing_used, columns: probing } =
            self.join_input(plan, join, probing_side, &used, (sieves, Some(table)))?;
        let order = [probing_used, build.used].concat();
        let position =
            |column: usize| order.iter().position(|&own| own == column).unwrap_or_default();
        let restated = |condition: &Expr, first: usize| {
            condition.substitute(|column, of| Expr::column(first + position(column), of))
        };
        let mut residual = None;
        if let Some(condition) = join.condition.as_ref().filter(|_| join.kind != JoinKind::Inner) {
            let columns =
                probing.iter().map(|&id| open.graph.info(id)).chain(built.iter().copied());
            let mut pairs = Open::new(
                Origin::Pairs,
                [(DataType::Int32, false)]
                    .into_iter()
                    .chain(columns.map(|c| (c.data_type, c.nullable))),
            );
            pairs.filter(&restated(condition, 1)?)?;
            let read: Vec<usize> = condition.columns().into_iter().map(position).collect();
            // Only what the condition reads is worth computing for rows that may find no match.
            let unread = |id: Id, open: &mut Open| {
                open.graph.literal(crate::Scalar::Null, open.graph.info(id).data_type)
            };
            let probing = probing
                .iter()
                .enumerate()
                .map(|(at, &id)| if read.contains(&at) { id } else { unread(id, &mut open) })
                .collect();
            residual = Some((probing, Box::new(self.close(pairs, &[0], Sink::Stream))));
        }
        let outputs: Vec<Id> = match fate {
            Fate::Paired | Fate::PairedOrPadded => built
                .iter()
                .map(|info| open.graph.given(info.data_type, info.nullable || pads))
                .collect(),
            Fate::Marked => vec![open.graph.given(DataType::Boolean, false)],
            _ => Vec::new(),
        };
        let has_leftovers = !matches!(build.fate, Fate::Paired | Fate::Dropped);
        if fate.needs_match() {
            open.sift_early(table, &keys, true);
        }
        let probe = Probe {
            table,
            keys,
            fate,
            notes_matches: has_leftovers,
            residual: None,
            outputs: outputs.clone(),
        };
        open.actions.push(Action::Probe(probe, residual));
        open.columns = [probing, outputs].concat();

        if has_leftovers {
            let probing = if fate == Fate::Dropped { 0 } else { order.len() - built.len() };
            let kept = if fate == Fate::Dropped { Vec::new() } else { open.columns.clone() };
            let padding: Vec<DataType> =
                kept[..probing].iter().map(|&id| open.graph.info(id).data_type).collect();
            let mut fields: Vec<Field> =
                padding.iter().map(|&of| Field::new("", of, true)).collect();
            fields.extend(
                built.iter().map(|info| Field::new("", info.data_type, info.nullable || pads)),
            );
            fields.extend(
                (build.fate == Fate::Marked).then(|| Field::new("", DataType::Boolean, false)),
            );
            let input = self.end(open, &kept, Sink::Stream);
            open = Open::of(Origin::Leftovers { input, table, fate: build.fate, padding }, &fields);
            // The probing side's columns are gone, and nothing reads their places.
            open.columns.splice(..0, vec![0; order.len() - built.len() - probing]);
        }
        if let Some(condition) = join.condition.as_ref().filter(|_| join.kind == JoinKind::Inner) {
            open.filter(&restated(condition, 0)?)?;
        }
        let node = |&column: &usize| {
            open.columns[if is_mark(column) { open.columns.len() - 1 } else { position(column) }]
        };
        open.columns = emit.iter().map(node).collect();
        Ok(open)
    }
}
