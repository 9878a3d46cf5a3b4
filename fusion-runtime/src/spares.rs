//! Keeps a pipeline's frame and stages from one run for the next, so that a run on few rows sets
//! up little: no literal is made again, and no kernel is readied again.

use crate::Batch;
use crate::frame::Frame;
use crate::hosting::lock;
use crate::open::Context;
use crate::stage::Stage;
use crate::streams::NoSource;
use fusion_core::program::{Pipeline, Step};
use fusion_core::{Result, Scalar};
use std::sync::Mutex;

/// How many runs of one pipeline can each find a spare at once.
const MOST_SPARES: usize = 16;

/// No pool counts a spare, so one with larger constants, such as a Bloom filter, is not kept.
const MOST_BYTES: usize = 64 << 10;

/// What an executor works with. As a spare it holds no rows and no machine code.
pub(crate) struct Works {
    pub frame: Frame,
    pub stages: Vec<Stage>,
    /// Those from which the frame's constants were computed.
    pub parameters: Vec<Scalar>,
}

/// The spares of one pipeline.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "they are large, and move in and out on every run")]
pub(crate) struct Spares(Mutex<Vec<Box<Works>>>);

impl Spares {
    /// Takes a spare, if there is one, and readies it for the run. It has no source yet.
    pub fn take(&self, context: &Context, pipeline: &Pipeline) -> Result<Option<Box<Works>>> {
        let Some(mut works) = lock(&self.0).pop() else { return Ok(None) };
        let Works { frame, stages, parameters } = &mut *works;
        let has_changed = |step: &Step| match *step {
            Step::Parameter(_, position) => parameters[position] != context.parameters[position],
            _ => false,
        };
        let is_stale = pipeline.setup.iter().any(has_changed);
        if is_stale {
            parameters.clone_from(&context.parameters);
            let varying = pipeline.setup.iter().filter(|step| !matches!(step, Step::Literal(..)));
            compute_constants(context, varying, frame)?;
        }
        for (stage, step) in stages.iter_mut().zip(&pipeline.steps) {
            // A kernel is readied for the values of its constant arguments.
            if matches!(stage, Stage::Vacant) || is_stale && matches!(step, Step::Kernel { .. }) {
                *stage = Stage::new(context, step, frame)?;
            }
        }
        Ok(Some(works))
    }

    /// Keeps the works of an executor that has ended without an error.
    pub fn give(&self, mut works: Box<Works>) {
        let constants =
            works.frame.constants.iter().flatten().map(|own| own.values().string_bytes());
        let size = |value: &Scalar| if let Scalar::Bytes(bytes) = value { bytes.len() } else { 0 };
        if constants.chain(works.parameters.iter().map(size)).sum::<usize>() > MOST_BYTES {
            return;
        }
        works.frame.replace_source(Box::new(NoSource));
        works.stages.iter_mut().for_each(Stage::retire);
        let mut spares = lock(&self.0);
        if spares.len() < MOST_SPARES {
            spares.push(works);
        }
    }
}

/// Runs steps of a pipeline's set-up, on one row.
pub(crate) fn compute_constants<'a>(
    context: &Context,
    steps: impl IntoIterator<Item = &'a Step>,
    frame: &mut Frame,
) -> Result<()> {
    frame.load([], Batch { rows: 1, columns: Vec::new() });
    for step in steps {
        Stage::new(context, step, frame)?.run(frame, None)?.map_or(Ok(()), Err)?;
    }
    Ok(())
}
