//! All of TPC-H on the `fusion` command, from DataFusion's plans, beside the peers on the same SQL.

use anyhow::Result;
use pico_args::Arguments;

use super::data::{self, Suite};
use super::options::Options;
use super::report::Report;
use super::worker::Engine;
use crate::project::{Project, announce};
use crate::{install, release};

/// The plans have its meanings, so its answers are the expected ones.
const REFERENCE: &str = "datafusion";

pub fn run(project: &Project, arguments: Arguments) -> Result<Report> {
    let accepted = "--suite --scale --queries --writer --engines --runs --threads --memory";
    let options = Options::new(Suite::Tpch, &[]).read(arguments, accepted)?;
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
    let expected = match engines.iter().find(|engine| engine.name == REFERENCE) {
        Some(own) => Engine { outcomes: own.outcomes.clone(), ..Engine::new(REFERENCE) },
        None => measure(REFERENCE, 1)?,
    };
    Ok(Report {
        name: format!("plans-{}", data::name(&options)),
        options,
        unit: ("seconds", 1.0),
        queries: queries.names,
        engines,
        expected,
        rivals: &[(REFERENCE, &[REFERENCE]), ("peer", &["duckdb", "polars"])],
        notes: Vec::new(),
    })
}
