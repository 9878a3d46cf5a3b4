//! Cuts a plan into pipelines, by produce and consume.
//!
//! Each operator asks its input for an open pipeline, and then adds to it or ends it and opens the
//! next. A projection adds no work of its own: it only renames nodes of the graph, which are
//! computed where they are first used.

use super::graph::{Graph, Id};
use super::schedule::{Action, Scheduler};
use super::sieves::{self, Sieve};
use super::{Mark, Origin, Pipeline, Program, Sink, predicate};
use crate::layout::{Combine, GroupLayout, KeyLayout};
use crate::{Condition, DataType, Expr, Field, Measure, Operator, Plan, Result, Scalar, passes};
use foldhash::HashMap;

/// A pipeline that has no sink yet.
pub(super) struct Open {
    origin: Origin,
    /// How many columns the source has. They are the graph's first nodes.
    sourced: usize,
    pub graph: Graph,
    /// The columns of the last operator.
    pub columns: Vec<Id>,
    pub actions: Vec<Action>,
    conditions: Vec<Condition<Id>>,
    marks: Vec<Mark>,
}

impl Open {
    pub fn new(origin: Origin, columns: impl IntoIterator<Item = (DataType, bool)>) -> Open {
        let mut graph = Graph::default();
        let columns: Vec<Id> = columns
            .into_iter()
            .map(|(data_type, nullable)| graph.given(data_type, nullable))
            .collect();
        Open {
            origin,
            sourced: columns.len(),
            graph,
            columns,
            actions: Vec::new(),
            conditions: Vec::new(),
            marks: Vec::new(),
        }
    }

    pub fn of(origin: Origin, schema: &[Field]) -> Open {
        Open::new(origin, schema.iter().map(|field| (field.data_type, field.nullable)))
    }

    /// Reads the keys and accumulators of a table of groups.
    fn groups(origin: Origin, layout: &GroupLayout) -> Open {
        let keys = layout.key.parts.iter().map(|part| (part.data_type, part.null.is_some()));
        let accumulators =
            layout.accumulators.iter().map(|each| (each.data_type, each.is_folded()));
        Open::new(origin, keys.chain(accumulators))
    }

    fn add_all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Id>> {
        self.graph.add_all(exprs, &self.columns)
    }

    /// Adds the keys of a table, in which floats have one zero and one NaN.
    pub fn add_keys<'a>(&mut self, keys: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Id>> {
        let normal = |key: &Expr| {
            if key.data_type().is_float() {
                Expr::plain("normalize_float", [key.clone()])
            } else {
                Ok(key.clone())
            }
        };
        self.add_all(&keys.into_iter().map(normal).collect::<Result<Vec<_>>>()?)
    }

    /// Tests a table's keys before the first probe, if there is one and the source has them.
    pub fn sift_early(&mut self, table: usize, keys: &[Id], may_rest: bool) -> bool {
        let first_probe =
            self.actions.iter().position(|action| matches!(action, Action::Probe(..)));
        let at =
            first_probe.filter(|_| !keys.is_empty() && keys.iter().all(|&key| key < self.sourced));
        at.map(|at| self.actions.insert(at, Action::Sift { table, keys: keys.to_vec(), may_rest }))
            .is_some()
    }

    pub fn filter(&mut self, predicate: &Expr) -> Result<()> {
        for test in self.add_all(&predicate::stages(predicate)?)? {
            if self.graph.as_literal(test) != Some(&Scalar::Int(1)) {
                self.conditions.push(predicate::condition(&mut self.graph, test, self.sourced));
                self.actions.push(Action::Filter(test));
            }
        }
        Ok(())
    }

    /// Updates each accumulator from its input, in the group that the keys name.
    fn accumulate(
        &mut self,
        keys: Vec<Id>,
        layout: &GroupLayout,
        inputs: impl IntoIterator<Item = Option<Id>>,
    ) {
        let group = (!keys.is_empty()).then(|| self.graph.given(DataType::Int32, false));
        self.actions.extend(group.map(|output| Action::Group { keys, output }));
        let (inputs, stride) = (Vec::from_iter(inputs), layout.stride);
        for (index, &accumulator) in layout.accumulators.iter().enumerate() {
            let own = &inputs[index..][..accumulator.combine.inputs()];
            let values: Vec<Id> = own.iter().flatten().copied().collect();
            if !values.is_empty() {
                self.actions.push(Action::Accumulate { index, accumulator, values, group, stride });
            }
        }
    }
}

/// An aggregate whose pipeline has ended.
#[derive(Debug, Clone)]
pub(super) struct Grouped {
    origin: Origin,
    layout: GroupLayout,
    /// The measures' columns, from the keys and accumulators.
    results: Vec<Expr>,
}

impl Grouped {
    fn open(&self) -> Result<Open> {
        let mut open = Open::groups(self.origin.clone(), &self.layout);
        let results = open.add_all(&self.results)?;
        open.columns.splice(self.layout.key.parts.len().., results);
        Ok(open)
    }
}

impl Program {
    /// Adds the pipelines of `plan`, of which the last streams its rows, and returns that one.
    pub(super) fn stream(&mut self, plan: &Plan, sieves: &[Sieve]) -> Result<usize> {
        let open = self.sifted(plan, sieves, true)?;
        let columns = open.columns.clone();
        Ok(self.end(open, &columns, Sink::Stream))
    }

    /// The open pipeline of a plan whose rows go to a sink, less those that `sieves` drop.
    pub(super) fn sifted(&mut self, plan: &Plan, sieves: &[Sieve], may_rest: bool) -> Result<Open> {
        let mut open = self.produce(plan, sieves)?;
        for Sieve { table, keys } in sieves {
            let keys = open.add_keys(keys)?;
            if !open.sift_early(*table, &keys, may_rest) {
                open.actions.push(Action::Sift { table: *table, keys, may_rest });
            }
        }
        Ok(open)
    }

    pub(super) fn produce(&mut self, plan: &Plan, sieves: &[Sieve]) -> Result<Open> {
        let mut open = self.operator(plan, sieves)?;
        let after = open.actions.iter().filter(|action| action.gives_rows()).count();
        open.marks.extend(plan.labels().iter().map(|&label| Mark { label, after }));
        Ok(open)
    }

    fn operator(&mut self, plan: &Plan, sieves: &[Sieve]) -> Result<Open> {
        let below = &sieves::below(plan, 0, sieves);
        match plan.operator() {
            Operator::Scan(name) => {
                let (name, columns) = (name.clone(), plan.schema().to_vec());
                Ok(Open::of(
                    Origin::Table { name, columns, condition: Condition::All(Vec::new()) },
                    plan.schema(),
                ))
            }
            Operator::Filter(predicate) => {
                let mut open = self.produce(&plan.inputs()[0], below)?;
                open.filter(predicate)?;
                Ok(open)
            }
            Operator::Project(columns) => {
                let mut open = self.produce(&plan.inputs()[0], below)?;
                open.columns = open.add_all(columns)?;
                Ok(open)
            }
            Operator::Join { join, emit } => self.join(plan, join, emit, sieves),
            Operator::OneRow => Ok(Open::of(Origin::OneRow, &[])),
            Operator::Union => {
                let inputs = plan.inputs().iter().map(|input| self.stream(input, below));
                Ok(Open::of(Origin::Union(inputs.collect::<Result<_>>()?), plan.schema()))
            }
            Operator::Expand(projections) => {
                let mut open = self.produce(&plan.inputs()[0], below)?;
                let projections = projections
                    .iter()
                    .map(|columns| open.add_all(columns))
                    .collect::<Result<_>>()?;
                open.columns = plan
                    .schema()
                    .iter()
                    .map(|field| open.graph.given(field.data_type, field.nullable))
                    .collect();
                open.actions.push(Action::Expand { projections, outputs: open.columns.clone() });
                Ok(open)
            }
            Operator::Unnest { arrays, outer } => {
                let mut open = self.produce(&plan.inputs()[0], below)?;
                let (arrays, added) = (open.add_all(arrays)?, &plan.schema()[open.columns.len()..]);
                let outputs: Vec<Id> =
                    added.iter().map(|own| open.graph.given(own.data_type, own.nullable)).collect();
                open.columns.extend(&outputs);
                open.actions.push(Action::Unnest { arrays, outer: *outer, outputs });
                Ok(open)
            }
            Operator::Aggregate { keys, measures, may_repeat } => {
                if let Some(earlier) = self.aggregates.find(plan) {
                    return earlier.open();
                }
                // A group that lost only some of its rows could make a later step fail.
                let open = self.sifted(&plan.inputs()[0], below, false)?;
                let grouped = self.aggregate(open, keys, measures, *may_repeat)?;
                if below.is_empty() && !may_repeat {
                    self.aggregates.remember(plan, &grouped);
                }
                grouped.open()
            }
            Operator::Sort { keys, limit } => {
                let mut open = self.produce(&plan.inputs()[0], below)?;
                let kept =
                    [open.add_all(keys.iter().map(|(key, _)| key))?, open.columns.clone()].concat();
                let sort = self.end(open, &kept, |mut slots| {
                    let columns = slots.split_off(keys.len());
                    Sink::Sort {
                        keys: slots.into_iter().zip(keys.iter().map(|key| key.1)).collect(),
                        columns,
                        limit: *limit,
                    }
                });
                Ok(Open::of(Origin::Sorted(sort), plan.schema()))
            }
            Operator::Window(layout) => {
                let input = self.stream(&plan.inputs()[0], below)?;
                Ok(Open::of(Origin::Window { input, layout: layout.clone() }, plan.schema()))
            }
            Operator::Limit { offset, count } => {
                let input = self.stream(&plan.inputs()[0], below)?;
                Ok(Open::of(
                    Origin::Limit { input, offset: *offset, count: count.unwrap_or(u64::MAX) },
                    plan.schema(),
                ))
            }
        }
    }

    fn aggregate(
        &mut self,
        mut open: Open,
        keys: &[Expr],
        measures: &[Measure],
        may_repeat: bool,
    ) -> Result<Grouped> {
        let keys = open.add_keys(keys)?;
        let (mut wanted, mut positions) = (Vec::new(), HashMap::default());
        let mut accumulate = |combine: Combine, inputs: &[Expr], total| {
            let combine = combine.in_table(total);
            let add = |input: &Expr| open.graph.add(&passes::fold(input)?, &open.columns);
            let inputs = inputs.iter().map(add).collect::<Result<Vec<_>>>()?;
            if combine == Combine::Add && open.graph.as_literal(inputs[0]) == Some(&Scalar::Int(0))
            {
                return Expr::literal(Scalar::Int(0), total);
            }
            let position =
                *positions.entry((combine, inputs.clone(), total)).or_insert(wanted.len());
            if position == wanted.len() {
                let parts = combine.parts(total).into_iter().enumerate();
                wanted.extend(parts.map(|(at, (how, of))| (how, of, inputs.get(at).copied())));
            }
            Ok(Expr::column(keys.len() + position, total))
        };
        let mut results = Vec::new();
        for measure in measures {
            for column in measure.expand(&mut accumulate)? {
                results.push(passes::fold(&column)?);
            }
        }
        let key_types: Vec<_> = keys
            .iter()
            .map(|&key| open.graph.info(key))
            .map(|key| (key.data_type, key.nullable))
            .collect();
        let layout = GroupLayout::new(
            KeyLayout::new(&key_types),
            wanted.iter().map(|each| (each.0, each.1)),
        );
        open.accumulate(keys, &layout, wanted.iter().map(|each| each.2));

        let (own, key_count) = (self.pipelines.len(), key_types.len());
        let merge = (!may_repeat).then(|| {
            let layout = layout.merging();
            let mut merge = Open::groups(Origin::Groups(own), &layout);
            let states = merge.columns.split_off(key_count);
            merge.accumulate(merge.columns.clone(), &layout, states.into_iter().map(Some));
            Box::new(self.close(merge, &[], |_| Sink::Aggregate { layout, merge: None }))
        });
        let origin = if may_repeat { Origin::EarlyGroups(own) } else { Origin::Groups(own) };
        let grouped = Grouped { origin, layout: layout.clone(), results };
        self.end(open, &[], |_| Sink::Aggregate { layout, merge });
        Ok(grouped)
    }

    /// Closes a pipeline and adds it to the program.
    pub(super) fn end(
        &mut self,
        open: Open,
        kept: &[Id],
        sink: impl FnOnce(Vec<usize>) -> Sink,
    ) -> usize {
        let pipeline = self.close(open, kept, sink);
        self.pipelines.push(pipeline);
        self.pipelines.len() - 1
    }

    /// Schedules a pipeline whose sink takes the nodes `kept`, which it gets as slots.
    pub(super) fn close(
        &mut self,
        open: Open,
        kept: &[Id],
        sink: impl FnOnce(Vec<usize>) -> Sink,
    ) -> Pipeline {
        let Open { mut origin, sourced, graph, actions, conditions, marks, .. } = open;
        let mut scheduler = Scheduler::new(&graph, sourced, &actions, kept, &mut self.loops);
        if let Origin::Table { condition, .. } = &mut origin {
            *condition = Condition::All(conditions).map(&mut |&value| scheduler.constant(value));
        }
        for (at, action) in actions.iter().enumerate() {
            if let Action::Group { .. } = action {
                scheduler.run_kernels(&actions[at..]);
            }
            scheduler.perform(action);
        }
        let sink = sink(scheduler.materialize(kept));
        let (slots, setup, steps) = scheduler.finish();
        Pipeline { origin, slots, sourced, setup, steps, sink, marks }
    }
}
