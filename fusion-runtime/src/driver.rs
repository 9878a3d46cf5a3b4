//! Runs a compiled query: a step at a time on the caller's thread, or to the end on several.

use crate::emitter::Precompiled;
use crate::executor::Executor;
use crate::hosting::Task;
use crate::run::{Next, Run};
use crate::spares::Spares;
use crate::streams::Stream;
use crate::{Batch, Emitter, Inputs, Pool, arrow, parallel};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use fusion_core::program::Program;
use fusion_core::{Error, Field, Result, ir::Entry};
use std::sync::Arc;
use std::task::{Context, Poll};

/// A query that is ready to run, any number of times and from any thread. Cloning is cheap.
#[derive(Clone)]
pub struct Compiled(Arc<Whole>);

struct Whole {
    code: Arc<Code>,
    schema: SchemaRef,
    /// Those of each pipeline. They hold the code, so they cannot be part of it.
    spares: Vec<Spares>,
}

/// A program with the emitter of its loops.
pub(crate) struct Code {
    pub program: Program,
    pub emitter: Box<dyn Emitter>,
}

impl Compiled {
    /// Pairs a program with the emitter of its loops.
    ///
    /// # Safety
    /// The program is as [`Program::new`] made it: compiled loops trust its slots and layouts.
    pub unsafe fn new(program: Program, emitter: impl Emitter + 'static) -> Compiled {
        let schema = arrow::export_schema(&program.schema);
        let spares = program.pipelines.iter().map(|_| Spares::default()).collect();
        let code = Arc::new(Code { program, emitter: Box::new(emitter) });
        Compiled(Arc::new(Whole { code, schema, spares }))
    }

    /// Loads what `pipeline!` compiled.
    ///
    /// # Safety
    /// `image` is the postcard form of a program, as for [`Compiled::new`], and of a
    /// [`Description`](crate::Description) of each of `entries`, which does what it describes.
    pub unsafe fn precompiled(image: &[u8], entries: &[Entry]) -> Result<Compiled> {
        // SAFETY: the caller's contract.
        unsafe {
            Precompiled::load(image, entries)
                .map(|(program, emitter)| Compiled::new(program, emitter))
        }
    }

    pub(crate) fn program(&self) -> &Program {
        &self.0.code.program
    }

    pub(crate) fn code(&self) -> &Arc<Code> {
        &self.0.code
    }

    pub(crate) fn spares(&self, pipeline: usize) -> &Spares {
        &self.0.spares[pipeline]
    }

    /// The columns of the result.
    pub fn schema(&self) -> &[Field] {
        &self.program().schema
    }

    /// The same as Arrow has them.
    pub fn arrow_schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    /// The parameters that a run must be given.
    pub fn parameters(&self) -> &[Field] {
        &self.program().parameters
    }

    /// The pipelines, with the Loop IR of each loop's fastest variant.
    pub fn explain(&self) -> String {
        format!("{:#}", self.program())
    }

    /// For each pipeline, the [labels](fusion_core::Plan::labelled) whose rows it counts.
    pub fn labels(&self) -> impl Iterator<Item = impl Iterator<Item = u32>> {
        self.program().pipelines.iter().map(|own| own.marks.iter().map(|mark| mark.label))
    }

    /// Starts a run that the caller drives.
    pub fn start(&self, mut inputs: Inputs) -> Result<Driver> {
        let (task, pool) = (inputs.task.insert(Arc::default()).clone(), inputs.pool.clone());
        let run = Run::new(self, inputs)?;
        Ok(Driver { state: Ok(Some(Running { run, current: None })), task, pool, polled: false })
    }

    /// Runs to the end on at most `threads` threads, of which the caller's is one. Rows come in the
    /// order that one thread would give them, except that groups come in any.
    pub fn run(&self, inputs: Inputs, threads: usize) -> Result<Vec<RecordBatch>> {
        Error::catching_panics(|| parallel::run(self, inputs, threads.max(1)))
    }
}

/// What one step has done.
#[derive(Debug)]
pub enum Progress {
    /// It made some rows of the result.
    Batch(Batch),
    /// It did some work, or its source had nothing yet. Step again.
    Working,
    /// The result is complete.
    Done,
}

/// A run that its caller drives. It starts no thread, and dropping it cancels it.
pub struct Driver {
    /// `None` once it is done.
    state: Result<Option<Running>>,
    task: Arc<Task>,
    pool: Pool,
    /// Whether the last step was a task's.
    polled: bool,
}

struct Running {
    run: Run,
    current: Option<Executor>,
}

impl Driver {
    /// Takes one batch through one pipeline. If a row fails, the rows before it come out first.
    /// After an error, every step gives it again. It waits up to 50 ms for an input that is pending.
    pub fn step(&mut self) -> Result<Progress> {
        if std::mem::take(&mut self.polled) {
            self.task.enter(None);
        }
        self.work()
    }

    /// The same without waiting. If an input is pending, the task is woken when that has more, or
    /// when the run's pool is cancelled.
    pub fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<Result<Progress>> {
        self.task.enter(Some(cx.waker()));
        if !std::mem::replace(&mut self.polled, true) {
            self.pool.wake_when_cancelled(&self.task);
        }
        match self.work() {
            Ok(Progress::Working) if self.task.is_pending() => Poll::Pending,
            progress => Poll::Ready(progress),
        }
    }

    fn work(&mut self) -> Result<Progress> {
        let Some(running) = self.state.as_mut().map_err(|error| error.clone())? else {
            return Ok(Progress::Done);
        };
        let progress = Error::catching_panics(|| running.step());
        match &progress {
            Ok(Progress::Done) => self.state = Ok(None),
            Err(error) => self.state = Err(error.clone()),
            Ok(_) => {}
        }
        progress
    }

    /// Spills the sort, aggregate or join table that it is collecting, if its pool is over the
    /// limit. It is for a host that needs memory now: each step does this by itself.
    pub fn spill(&mut self) -> Result<()> {
        let Ok(Some(Running { current: Some(executor), .. })) = &mut self.state else {
            return Ok(());
        };
        if !executor.collected.must_spill() {
            return Ok(());
        }
        Error::catching_panics(|| executor.collected.spill())
            .inspect_err(|error| self.state = Err(error.clone()))
    }
}

impl Running {
    fn step(&mut self) -> Result<Progress> {
        loop {
            if let Some(executor) = &mut self.current {
                match executor.step()? {
                    Progress::Done => self.run.finish(self.current.take().into_iter().collect())?,
                    progress => return Ok(progress),
                }
            }
            match self.run.next(1)? {
                Next::Work(mut executors) => self.current = executors.pop(),
                Next::Wait => return Ok(Progress::Working),
                Next::Done => return Ok(Progress::Done),
            }
        }
    }
}
