//! The text form of a program.

use super::{Origin, Pipeline, Probe, Program, Sink, Step};
use crate::{Result, ir::Routine, lower::Shape};
use std::fmt::{self, Display, Formatter};

/// Gives the text that follows a loop.
type Listing<'a> = &'a dyn Fn(&Routine) -> Result<String>;

impl Program {
    /// The pipelines, with what `listing` makes of each loop's fastest variant.
    pub fn with_listings(&self, listing: Listing<'_>) -> String {
        fmt::from_fn(|f| self.write(f, Some(listing))).to_string()
    }

    fn write(&self, f: &mut Formatter<'_>, listing: Option<Listing<'_>>) -> fmt::Result {
        self.pipelines.iter().enumerate().try_for_each(|(index, pipeline)| {
            write!(f, "pipeline {index}: ")?;
            self.write_pipeline(f, pipeline, listing)
        })
    }

    fn write_pipeline(
        &self,
        f: &mut Formatter<'_>,
        pipeline: &Pipeline,
        listing: Option<Listing<'_>>,
    ) -> fmt::Result {
        match &pipeline.origin {
            Origin::Table { name, columns, .. } => {
                let names: Vec<&str> = columns.iter().map(|column| &*column.name).collect();
                writeln!(f, "scan {name:?} {names:?}")
            }
            Origin::Groups(input) => writeln!(f, "groups of pipeline {input}"),
            Origin::EarlyGroups(input) => writeln!(f, "groups of pipeline {input}, as they come"),
            Origin::Union(inputs) => writeln!(f, "rows of pipelines {inputs:?}"),
            Origin::OneRow => writeln!(f, "one row"),
            Origin::Pairs => writeln!(f, "pairs"),
            Origin::Leftovers { input, table, fate, .. } => {
                writeln!(f, "rows of pipeline {input}, then of table {table}: {fate:?}")
            }
            Origin::Sorted(input) => writeln!(f, "sorted rows of pipeline {input}"),
            Origin::Window { input, .. } => writeln!(f, "window over pipeline {input}"),
            Origin::Limit { input, offset, count } => {
                writeln!(f, "{count} rows from row {offset} of pipeline {input}")
            }
        }?;
        pipeline.setup.iter().try_for_each(|step| self.write_step(f, "once ", step, listing))?;
        pipeline.steps.iter().try_for_each(|step| self.write_step(f, "", step, listing))?;
        match &pipeline.sink {
            Sink::Stream(columns) => writeln!(f, "  yield {columns:?}"),
            Sink::Build { keys, columns, .. } => {
                writeln!(f, "  build a table of {columns:?} by {keys:?}")
            }
            Sink::Aggregate { layout, .. } => {
                writeln!(f, "  into records of {} bytes", layout.stride)
            }
            Sink::Sort { keys, columns, limit } => {
                let keys: Vec<_> = keys.iter().map(|(slot, _)| slot).collect();
                writeln!(f, "  sort {columns:?} by {keys:?} limit {limit:?}")
            }
        }
    }

    fn write_step(
        &self,
        f: &mut Formatter<'_>,
        when: &str,
        step: &Step,
        listing: Option<Listing<'_>>,
    ) -> fmt::Result {
        write!(f, "  {when}")?;
        match step {
            Step::Literal(slot, value) => writeln!(f, "[{slot}] = {value}"),
            Step::Parameter(slot, position) => writeln!(f, "[{slot}] = parameter {position}"),
            Step::Kernel { call, args, output, .. } => {
                writeln!(f, "[{output}] = kernel {} {args:?}", call.function.name())
            }
            Step::Probe(Probe { table, keys, fate, outputs, residual, .. }) => {
                let condition = if residual.is_some() { ", with a condition" } else { "" };
                writeln!(f, "{outputs:?} = probe table {table} by {keys:?}: {fate:?}{condition}")
            }
            Step::Sift { table, keys, .. } => writeln!(f, "sift {keys:?} by table {table}"),
            Step::Expand { projections, outputs } => {
                writeln!(f, "{outputs:?} = each of {projections:?}")
            }
            Step::Transform { args, body, output, .. } => {
                writeln!(f, "[{output}] = transform {args:?} in {} steps", body.steps.len())
            }
            Step::Unnest { arrays, outputs, .. } => writeln!(f, "{outputs:?} = unnest {arrays:?}"),
            Step::Filter(slot) => writeln!(f, "filter [{slot}]"),
            Step::Group { keys, output } => writeln!(f, "[{output}] = group by {keys:?}"),
            Step::Fold { accumulator, values, .. } => {
                writeln!(f, "fold {values:?} into accumulator {accumulator}")
            }
            Step::Loop { index, inputs, outputs } => {
                writeln!(f, "{outputs:?} = loop {inputs:?}")?;
                let Some(listing) = listing else { return Ok(()) };
                let fastest =
                    Shape { nulls: vec![false; inputs.len()], masked: false, narrow: true };
                let text = self.loops[*index].lower(&fastest).and_then(|ir| listing(&ir));
                let text = text.unwrap_or_else(|error| error.to_string());
                text.lines().try_for_each(|line| writeln!(f, "      {line}"))
            }
        }
    }
}

/// The pipelines and their steps. `{:#}` adds the Loop IR of each loop's fastest variant.
impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ir: Listing<'_> = &|routine| Ok(routine.to_string());
        self.write(f, f.alternate().then_some(ir))
    }
}
