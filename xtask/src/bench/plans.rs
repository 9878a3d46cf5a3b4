//! SQL suites on the `fusion` command, from DataFusion's plans, beside the peers on the same SQL.

use anyhow::{Context, Result};
use pico_args::Arguments;

use super::data::{self, Suite};
use super::options::Options;
use super::report::Report;
use super::worker::Engine;
use crate::project::{Project, announce};
use crate::{install, release};

/// The plans have its meanings, so its answers are the expected ones.
const REFERENCE: &str = "datafusion";

pub fn options(arguments: Arguments) -> Result<Options> {
    let accepted = "--suite --scale --queries --writer --engines --runs --threads --memory";
    Options::new(Suite::Tpch, &[]).read(arguments, accepted)
}

/// `known` has the expected answers, if an earlier run found them.
pub fn run(project: &Project, options: Options, known: Option<&Engine>) -> Result<Report> {
    let chosen = options.choose_engines(&[REFERENCE, "duckdb", "polars", "fusion"])?;
    let queries = data::queries(project, &options)?;
    let tables = data::tables(project, &options, &queries.tables)?;
    let (python, fusion) = (install::python(project)?, release::command(project)?);
    let measure = |name: &str, runs: usize| -> Result<Engine> {
        announce(&format!("Running {name}"));
        data::warm(&tables)?;
        let Options { threads, memory_gb, .. } = &options;
        let script = format!("-B benches/peers/sql_engines.py {name} {runs} {threads} {memory_gb}");
        let mut command = project.command(&python, &script);
        command.args([&fusion, &tables, &queries.folder]).args(&queries.names);
        let mut engine = Engine::new(name);
        engine.measure(command.env("POLARS_MAX_THREADS", threads.to_string()))?;
        Ok(engine)
    };
    let engines =
        chosen.iter().map(|name| measure(name, options.runs)).collect::<Result<Vec<_>>>()?;
    let expected = match known.or(engines.iter().find(|engine| engine.name == REFERENCE)) {
        Some(own) => Engine { outcomes: own.outcomes.clone(), ..Engine::new(REFERENCE) },
        None => measure(REFERENCE, 1)?,
    };
    Ok(Report {
        name: format!("plans-{}", data::name(&options)),
        options,
        queries: queries.names,
        engines,
        expected,
        rivals: &[(REFERENCE, &[REFERENCE]), ("peer", &["duckdb", "polars"])],
        notes: Vec::new(),
    })
}

/// The same, and then Fusion and DuckDB on one thread and on a tenth of the data.
pub fn scaling(project: &Project, options: Options) -> Result<Report> {
    const COMPARED: [&str; 2] = ["duckdb", "fusion"];
    let again = Options { engines: COMPARED.map(String::from).into(), ..options.clone() };
    let mut whole = run(project, options, None)?;
    let mut alone = run(project, Options { threads: 1, ..again.clone() }, Some(&whole.expected))?;
    alone.name += "-one-thread";
    alone.publish(project)?;
    let tenth = run(project, Options { scale: again.scale / 10.0, ..again }, None)?;
    tenth.publish(project)?;
    for name in COMPARED {
        let total = |report: &Report| -> Result<f64> {
            let engine = report.named(&[name]).next();
            let seconds = report.queries.iter().map(|query| engine?.best_seconds(query));
            seconds.sum::<Option<_>>().with_context(|| format!("{name} did not run every query"))
        };
        let (threads, seconds) = (whole.options.threads, total(&whole)?);
        whole.notes.push(format!(
            "{name}: {threads} threads are {:.2}x as fast as one; ten times the data takes {:.2}x",
            total(&alone)? / seconds,
            seconds / total(&tenth)?,
        ));
    }
    Ok(whole)
}
