//! The steps of a pipeline, with what each keeps between batches.

use crate::calls::KernelRunner;
use crate::compute::ComputeStep;
use crate::executor::Executor;
use crate::frame::{Frame, Snapshot};
use crate::groups::GroupTable;
use crate::join::{Prober, Sifter};
use crate::loops::LoopRunner;
use crate::open::Context;
use crate::sink::Collected;
use crate::streams::{OneRow, Stream};
use crate::transform::Transformer;
use crate::unnest::Unnester;
use crate::{Column, Part};
use fusion_core::functions::Call;
use fusion_core::program::{Pipeline, Slot, Step};
use fusion_core::{Error, Result, Scalar};

pub(crate) enum Stage {
    /// Stands in a spare for one that each run makes anew.
    Vacant,
    Compute(ComputeStep),
    /// A part of a nested value, straight from the source if that can be.
    Part {
        of: Slot,
        part: Part,
        output: Slot,
        otherwise: ComputeStep,
    },
    Set(Slot, Column),
    Filter(Slot),
    Sift(Sifter),
    Probe(Box<Prober>),
    Unnest(Unnester),
    /// While projections remain, it has the batch and the next one's position.
    Expand {
        projections: Vec<Vec<Slot>>,
        outputs: Vec<Slot>,
        remaining: Option<(Snapshot, usize)>,
    },
    Group {
        keys: Vec<Slot>,
        output: Slot,
    },
    Fold {
        accumulator: usize,
        values: Vec<Slot>,
        group: Option<Slot>,
    },
}

/// The part of its first argument that a call gives, if a source may have it apart.
fn part_read_by(call: &Call, args: &[Slot], frame: &Frame) -> Option<Part> {
    match (call.function.name(), &call.literals[..]) {
        ("field", &[_, Some(Scalar::Int(at))]) => Some(Part::Field(at as usize)),
        ("size", _) => Some(Part::Size),
        ("map_keys", _) => Some(Part::Keys),
        ("map_values", _) => Some(Part::Values),
        ("map_get", _) if !call.args[1].is_float() && !call.args[1].is_nested() => {
            frame.constant(args[1]).filter(|key| !key.may_have_nulls()).cloned().map(Part::ValueOf)
        }
        _ => None,
    }
}

impl Stage {
    pub fn new(context: &Context, step: &Step, frame: &Frame) -> Result<Stage> {
        let set = |slot: Slot, value: &Scalar| {
            Stage::Set(slot, Column::scalar(value, frame.info(slot).data_type))
        };
        let start = |pipeline: &Pipeline| {
            let sink = Collected::new(pipeline, context, None, true);
            Executor::whole(context, pipeline, OneRow::default().into_source(), sink)
        };
        Ok(match step {
            Step::Literal(slot, value) => set(*slot, value),
            Step::Parameter(slot, position) => set(*slot, &context.parameters[*position]),
            Step::Loop { index, inputs, outputs } => {
                let spec = &context.compiled.program().loops[*index];
                let pure = !spec.accumulates() && !spec.is_foreign();
                let runner = LoopRunner::new(&context.compiled, *index);
                Stage::Compute(ComputeStep::new(
                    Box::new(runner),
                    inputs.clone(),
                    outputs.clone(),
                    pure,
                ))
            }
            Step::Kernel { call, args, guard, output } => {
                let host = context.inputs.host_of(call.options.host);
                let runner = KernelRunner::new(call, args, *guard, frame, host)?;
                let inputs = args.iter().chain(guard).copied().collect();
                let step =
                    ComputeStep::new(Box::new(runner), inputs, vec![*output], call.is_pure());
                match part_read_by(call, args, frame) {
                    Some(part) => {
                        Stage::Part { of: args[0], part, output: *output, otherwise: step }
                    }
                    None => Stage::Compute(step),
                }
            }
            Step::Filter(slot) => Stage::Filter(*slot),
            Step::Sift { table, keys, may_rest } => Stage::Sift(Sifter::new(
                context.joined(*table)?.table.clone(),
                keys.clone(),
                *may_rest,
            )),
            Step::Transform { args, guard, body, output } => {
                let (body, result) = (start(body)?, frame.info(*output).data_type);
                let transformer = Box::new(Transformer { body, args: args.len(), result });
                let inputs = args.iter().chain(guard).copied().collect();
                Stage::Compute(ComputeStep::new(transformer, inputs, vec![*output], false))
            }
            Step::Unnest { arrays, outer, outputs } => {
                Stage::Unnest(Unnester::new(arrays, *outer, outputs))
            }
            Step::Probe(probe) => {
                let residual =
                    probe.residual.as_ref().map(|own| start(&own.pipeline)).transpose()?;
                Stage::Probe(Box::new(Prober::new(probe, context.joined(probe.table)?, residual)))
            }
            Step::Expand { projections, outputs } => Stage::Expand {
                projections: projections.clone(),
                outputs: outputs.clone(),
                remaining: None,
            },
            Step::Group { keys, output } => Stage::Group { keys: keys.clone(), output: *output },
            &Step::Fold { accumulator, ref values, group } => {
                Stage::Fold { accumulator, values: values.clone(), group }
            }
        })
    }

    /// Lets go of its run. One that cannot serve another becomes vacant.
    pub fn retire(&mut self) {
        let is_reusable = match self {
            Stage::Compute(step) | Stage::Part { otherwise: step, .. } => step.retire(),
            Stage::Filter(_) | Stage::Group { .. } | Stage::Fold { .. } => true,
            _ => false,
        };
        if !is_reusable {
            *self = Stage::Vacant;
        }
    }

    /// Drops the rows of its last batch that an expression has yet to compute.
    pub fn drop_rest(&mut self) {
        if let Stage::Compute(step) = self {
            step.drop_rest();
        }
    }

    /// Whether it has more rows to give for the batch that it last took.
    pub fn has_more(&self) -> bool {
        match self {
            Stage::Compute(step) => step.has_more(),
            Stage::Probe(prober) => prober.has_more(),
            Stage::Unnest(unnester) => unnester.has_more(),
            Stage::Expand { remaining, .. } => remaining.is_some(),
            _ => false,
        }
    }

    /// Whether its step [gives rows](Step::gives_rows).
    pub fn gives_rows(&self) -> bool {
        matches!(self, Stage::Filter(_) | Stage::Probe(_) | Stage::Unnest(_) | Stage::Expand { .. })
    }

    /// Whether it would drop every row.
    pub fn is_futile(&self) -> bool {
        matches!(self, Stage::Probe(prober) if prober.is_futile())
    }

    /// Takes the frame's batch or, if it has more of the last, gives that. Returns the error of a
    /// row that failed, which the frame has dropped with all after it.
    pub fn run(
        &mut self,
        frame: &mut Frame,
        groups: Option<&mut GroupTable>,
    ) -> Result<Option<Error>> {
        match (self, groups) {
            (Stage::Compute(step), groups) => {
                return step.run(frame, groups.map_or(std::ptr::null_mut(), GroupTable::records));
            }
            (Stage::Part { of, part, output, otherwise }, _) => {
                match frame.source_part(*of, part, *output)? {
                    Some(column) => frame.set(*output, column),
                    None => return otherwise.run(frame, std::ptr::null_mut()),
                }
            }
            (Stage::Set(slot, column), _) => frame.set(*slot, column.clone()),
            (Stage::Filter(slot), _) => {
                let test = frame.column(*slot)?;
                frame.filter(&test);
            }
            (Stage::Unnest(unnester), _) => unnester.run(frame)?,
            (Stage::Sift(sifter), _) => sifter.run(frame)?,
            (Stage::Probe(prober), _) if prober.has_more() => prober.resume(frame)?,
            (Stage::Probe(prober), _) => prober.run(frame)?,
            (Stage::Expand { projections, outputs, remaining }, groups) => {
                let (batch, next) = remaining.take().map_or_else(
                    || frame.batch(&projections.concat()).and_then(|_| Ok((frame.snapshot()?, 0))),
                    Ok,
                )?;
                frame.restore(&batch);
                groups.into_iter().for_each(|table| table.projection = next);
                for (&slot, column) in outputs.iter().zip(frame.columns(&projections[next])?) {
                    frame.set(slot, column);
                }
                *remaining = (next + 1 < projections.len()).then_some((batch, next + 1));
            }
            (Stage::Group { keys, output }, Some(table)) => {
                let groups = table.find(&frame.columns(keys)?, frame.rows(), frame.mask())?;
                frame.set(*output, groups);
            }
            (Stage::Fold { accumulator, values, group }, Some(table)) => {
                let groups = group.map(|slot| frame.column(slot)).transpose()?;
                table.fold(*accumulator, frame.columns(values)?, groups, frame.mask())?;
            }
            (Stage::Vacant, _) => return Err(Error::Internal("a step is missing".into())),
            (_, None) => return Err(Error::Internal("a step needs a table of groups".into())),
        }
        Ok(None)
    }
}
