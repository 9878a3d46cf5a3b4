//! `fusion explain`.

use crate::arguments::{Detail, Explain, Job};
use crate::format::{self, Writer};
use crate::job::{self, Opened, Started};
use anyhow::{Context, Result};
use fusion::arrow_array::{Decimal128Array, Int64Array, RecordBatch, StringViewArray};
use fusion::frontend::{Prepared, from_arrow_error};
use fusion::{PipelineMetrics, Query, Statistics, core::program::Program, jit};
use std::io::{self, Write};
use std::{sync::Arc, time::Instant};

pub fn explain(arguments: &Explain) -> Result<()> {
    let Explain { job, show, analyze } = arguments;
    let prepared = job.prepare()?;
    let tables = (job.has_tables() || *analyze).then(|| job.open(&prepared)).transpose()?;
    let query = match &tables {
        Some(tables) => job::inputs(tables).plan(prepared.query())?,
        None => prepared.query().planned(&|_, _| Ok(Statistics::default()))?,
    };
    let program = Program::new(&query)?;
    let mut text = match show {
        Detail::Plan => query.plan().to_string(),
        Detail::Pipelines => program.to_string(),
        Detail::Ir => format!("{program:#}"),
        Detail::Asm => program.with_listings(&jit::assembly),
    };
    if let Some(tables) = tables.filter(|_| *analyze) {
        text += &analysis(job, &prepared, &query, tables)?;
    }
    io::stdout().write_all(text.as_bytes()).context("cannot write the explanation")
}

/// Runs the query and drops its rows.
fn analysis(job: &Job, prepared: &Prepared, query: &Query, tables: Vec<Opened>) -> Result<String> {
    let started = Instant::now();
    let Started { batches, metrics, pool, progress } =
        job.start(prepared, &jit::compile(query)?, tables)?;
    let rows = batches.map(|batch| batch.map(|batch| batch.num_rows())).sum::<Result<usize, _>>();
    let (rows, time) = (rows.map_err(from_arrow_error)?, started.elapsed());
    drop(progress);

    let (figures, mut text) = (figures(&metrics.pipelines())?, Vec::new());
    let mut table = Box::new(format::Table::new(&mut text, figures.schema_ref()));
    table.write(&figures)?;
    table.finish()?;
    let (jit, megabytes) = (jit::stats(), |bytes: u64| bytes as f64 / f64::from(1 << 20));
    Ok(format!(
        "\n{}\nrows: {rows}\ntime: {time:.1?}\nthreads: {}\ncompiling: {:.1?} for {} variants\n\
         memory: {:.1} MB at most, {:.1} MB spilled\n",
        String::from_utf8(text)?,
        job.threads(),
        jit.compile_time,
        jit.variants,
        megabytes(pool.peak() as u64),
        megabytes(pool.spilled()),
    ))
}

fn figures(pipelines: &[PipelineMetrics]) -> Result<RecordBatch> {
    let count = |of: fn(&PipelineMetrics) -> u64| {
        Arc::new(Int64Array::from_iter_values(pipelines.iter().map(|own| of(own) as i64))) as _
    };
    let tables = pipelines.iter().map(|own| own.table.as_deref().unwrap_or_default());
    let micros = pipelines.iter().map(|own| own.time.as_micros() as i128);
    let millis = Decimal128Array::from_iter_values(micros).with_precision_and_scale(38, 3)?;
    Ok(RecordBatch::try_from_iter([
        ("pipeline", Arc::new(Int64Array::from_iter_values(0..pipelines.len() as i64)) as _),
        ("table", Arc::new(StringViewArray::from_iter_values(tables)) as _),
        ("rows in", count(|own| own.rows_in)),
        ("rows out", count(|own| own.rows_out)),
        ("time (ms)", Arc::new(millis) as _),
    ])?)
}
