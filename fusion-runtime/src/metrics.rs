//! What each pipeline of a run has done so far.

use crate::hosting::lock;
use fusion_core::program::{Mark, Origin, Pipeline, Program};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Rows and time for each pipeline of the last run that was given it with
/// [`Inputs::observe`](crate::Inputs::observe). Any thread may read it during the run.
#[derive(Debug, Default)]
pub struct Metrics(Mutex<Meters>);

/// The figures of one pipeline.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PipelineMetrics {
    /// The table that it scans, unless it reads other pipelines.
    pub table: Option<String>,
    /// The rows that its source has given. Those that a scan pruned are not among them.
    pub rows_in: u64,
    /// The rows that have reached its sink: the result, an aggregate, a sort or a join's table.
    pub rows_out: u64,
    /// The time that all threads have spent in it, without that in the pipelines that it reads.
    pub time: Duration,
    /// The label and the rows of each [labelled](fusion_core::Plan::labelled) operator in it.
    pub labelled: Vec<(u32, u64)>,
}

pub(crate) type Meters = Vec<Arc<Meter>>;

#[derive(Debug, Default)]
pub(crate) struct Meter {
    table: Option<String>,
    /// The pipelines that run within its steps.
    streams: Vec<usize>,
    pub rows_in: AtomicU64,
    pub rows_out: AtomicU64,
    /// What has come out of each step that gives rows.
    pub given: Vec<AtomicU64>,
    marks: Vec<Mark>,
    nanos: AtomicU64,
}

impl Meter {
    fn rows_at(&self, mark: &Mark) -> u64 {
        mark.after.checked_sub(1).map_or(&self.rows_in, |step| &self.given[step]).load(Relaxed)
    }

    /// Does `work`, and counts its time if there is a meter.
    pub fn time<T>(meter: Option<Arc<Meter>>, work: impl FnOnce() -> T) -> T {
        let started = meter.map(|meter| (meter, Instant::now()));
        let result = work();
        if let Some((meter, started)) = started {
            meter.nanos.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        }
        result
    }
}

impl Metrics {
    /// Metrics that no run has been given.
    pub fn new() -> Self {
        Self::default()
    }

    /// The pipelines, numbered as [`Compiled::explain`](crate::Compiled::explain) has them.
    pub fn pipelines(&self) -> Vec<PipelineMetrics> {
        let meters = lock(&self.0);
        let read = |meter: &Arc<Meter>| {
            let within = meter.streams.iter().map(|&input| meters[input].nanos.load(Relaxed));
            PipelineMetrics {
                table: meter.table.clone(),
                rows_in: meter.rows_in.load(Relaxed),
                rows_out: meter.rows_out.load(Relaxed),
                time: Duration::from_nanos(meter.nanos.load(Relaxed).saturating_sub(within.sum())),
                labelled: meter.marks.iter().map(|own| (own.label, meter.rows_at(own))).collect(),
            }
        };
        meters.iter().map(read).collect()
    }

    pub(crate) fn begin(&self, program: &Program) -> Meters {
        let meter = |Pipeline { origin, steps, marks, .. }: &Pipeline| Meter {
            table: if let Origin::Table { name, .. } = origin { Some(name.clone()) } else { None },
            streams: origin.streams().to_vec(),
            given: steps.iter().filter(|step| step.gives_rows()).map(|_| 0.into()).collect(),
            marks: marks.clone(),
            ..Meter::default()
        };
        let meters: Meters =
            program.pipelines.iter().map(|pipeline| Arc::new(meter(pipeline))).collect();
        lock(&self.0).clone_from(&meters);
        meters
    }
}
