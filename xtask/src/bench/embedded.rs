//! Fusion as a library, beside engines that are driven from Python.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pico_args::Arguments;

use super::data::{self, Suite};
use super::options::Options;
use super::report::{FUSION, Report};
use super::spark;
use super::worker::{Engine, Outcome};
use crate::project::{Project, announce};
use crate::{install, release};

/// The peer whose answers are the expected ones. It runs even when it is not chosen.
const REFERENCE: &str = "duckdb";
const PEERS: [&str; 4] = [REFERENCE, "polars", "datafusion", "gandiva"];

/// It wraps on overflow as most peers do, and its table in memory needs no decoding.
const SPARK_AT_ITS_BEST: [&str; 2] =
    ["spark.sql.ansi.enabled=false", "spark.sql.inMemoryColumnarStorage.compressed=false"];

/// In the `numbers` table.
const ROW_BYTES: f64 = 24.0;

pub fn tpch(project: &Project, arguments: Arguments) -> Result<Report> {
    let accepted = "--scale --queries --writer --engines --runs --threads --memory";
    let options = Options::new(Suite::Tpch, &[]).read(arguments, accepted)?;
    let queries = options.choose_queries(&["q1", "q6"])?;
    let engines = options.choose_engines(&[REFERENCE, "polars", "jit", "macro"])?;
    let mut report = race(project, options, "lineitem", queries, &engines)?;
    let jit = report.named(&["jit"]).flat_map(|jit| compile_times(jit, &report.queries));
    report.notes = jit.collect();
    Ok(report)
}

pub fn expressions(project: &Project, arguments: Arguments) -> Result<Report> {
    let defaults = Options { scale: 1.0, threads: 1, ..Options::new(Suite::Expressions, &[]) };
    let options = defaults.read(arguments, "--scale --queries --engines --runs")?;
    let queries = options.choose_queries(&["sum", "five", "ten", "case-10", "case-100"])?;
    let known = [&PEERS[..], &["spark", "jit", "macro", "jit-checked", "macro-checked"]].concat();
    let mut engines = options.choose_engines(&known)?;
    if options.engines.is_empty()
        && let Err(error) = install::gandiva(project)
    {
        announce(&format!("Leaving Gandiva out: {error}"));
        engines.retain(|name| name != "gandiva");
    }
    let mut report = race(project, options, "numbers", queries, &engines)?;
    let compilers = report.named(&["gandiva", "jit", "jit-checked"]);
    report.notes = compilers.flat_map(|engine| compile_times(engine, &report.queries)).collect();
    if report.named(&FUSION).next().is_some() {
        report.notes.extend(bandwidth(project, &report)?);
        report.notes.push(cold_compile(project, &report)?);
    }
    Ok(report)
}

fn race(
    project: &Project,
    options: Options,
    table: &str,
    queries: Vec<String>,
    chosen: &[String],
) -> Result<Report> {
    let folder = data::tables(project, &options, &[table])?.join(table);
    let mut expected = Engine::new(REFERENCE);
    let mut engines = Vec::new();
    for name in chosen {
        data::warm(&folder)?;
        engines.push(measure(project, &options, name, &folder, &queries)?);
    }
    expected.outcomes = match engines.iter().find(|engine| engine.name == REFERENCE) {
        Some(reference) => reference.outcomes.clone(),
        None => {
            let once = Options { runs: 1, ..options.clone() };
            measure(project, &once, REFERENCE, &folder, &queries)?.outcomes
        }
    };
    Ok(Report {
        name: data::name(&options),
        options,
        queries,
        engines,
        expected,
        rivals: &[("peer", &PEERS), ("spark", &["spark"])],
        notes: Vec::new(),
    })
}

/// A peer makes all its runs in one process. Fusion gets a new one for each, so that every time
/// includes compiling.
fn measure(
    project: &Project,
    options: &Options,
    name: &str,
    table: &Path,
    queries: &[String],
) -> Result<Engine> {
    let Options { suite, runs, threads, memory_gb, .. } = options;
    let (program, arguments, processes): (PathBuf, _, _) = match name {
        "spark" => {
            let settings = SPARK_AT_ITS_BEST.map(String::from).into();
            return spark::alone(project, &Options { settings, ..options.clone() });
        }
        _ if PEERS.contains(&name) => {
            let python = if name == "gandiva" { install::gandiva } else { install::python };
            let script = format!("-B benches/peers/{}_{name}.py", suite.name());
            (python(project)?, format!("{script} {runs} {threads} {memory_gb}"), 1)
        }
        _ => (release::program(project, suite.name())?, format!("{name} {threads}"), *runs),
    };
    announce(&format!("Running {name}"));
    let mut command = project.command(program, &arguments);
    command.arg(table).args(queries).env("POLARS_MAX_THREADS", threads.to_string());
    // Gandiva would log every feature of the CPU.
    command.env("GLOG_minloglevel", "1");
    let mut engine = Engine::new(name);
    (0..processes).try_for_each(|_| engine.measure(&mut command))?;
    Ok(engine)
}

/// The fastest compilation of `query`, in milliseconds, and the outcome that had it.
fn best_compile<'a>(engine: &'a Engine, query: &'a str) -> Option<(f64, &'a Outcome)> {
    let timed = engine.of(query).filter_map(|o| Some((o.0["compile_seconds"].as_f64()? * 1e3, o)));
    timed.min_by(|left, right| left.0.total_cmp(&right.0))
}

fn compile_times(engine: &Engine, queries: &[String]) -> Option<String> {
    let time = |query: &String| Some(format!("{query} {:.1} ms", best_compile(engine, query)?.0));
    let times: Option<Vec<_>> = queries.iter().map(time).collect();
    Some(format!("Compiling on {}: {}", engine.name, times?.join(", ")))
}

/// How fast one thread can read the table, and how close Fusion comes.
fn bandwidth(project: &Project, report: &Report) -> Result<Vec<String>> {
    let table = data::tables(project, &report.options, &["numbers"])?.join("numbers");
    let memory = measure(project, &report.options, "memory", &table, &["read".into()])?;
    let floor = memory.best_seconds("read").unwrap_or(f64::NAN);
    let nanoseconds_a_row = floor * data::unit(&report.options).1;
    let mut notes = vec![format!("Memory bandwidth: {:.1} GB/s", ROW_BYTES / nanoseconds_a_row)];
    for engine in report.named(&FUSION) {
        // The CASE queries read one column of the three.
        let reading_all = report.queries.iter().filter(|query| !query.starts_with("case"));
        let share =
            |query| Some(format!("{query} {:.0}%", 100.0 * floor / engine.best_seconds(query)?));
        let shares: Vec<_> = reading_all.map(String::as_str).filter_map(share).collect();
        if !shares.is_empty() {
            notes.push(format!("Share of it on {}: {}", engine.name, shares.join(", ")));
        }
    }
    Ok(notes)
}

/// Planning and compiling TPC-H Q1 in a new process, beside Gandiva's five-output query.
fn cold_compile(project: &Project, report: &Report) -> Result<String> {
    let options = Options { suite: Suite::Tpch, scale: 1.0, ..report.options.clone() };
    let table = data::tables(project, &options, &["lineitem"])?.join("lineitem");
    let jit = measure(project, &options, "jit", &table, &["q1".into()])?;
    let Some((ours, outcome)) = best_compile(&jit, "q1") else {
        anyhow::bail!("the JIT did not compile TPC-H Q1");
    };
    let gandiva = report.named(&["gandiva"]).find_map(|gandiva| best_compile(gandiva, "five"));
    let ratio =
        gandiva.map(|(theirs, _)| format!("; Gandiva takes {:.1}x that for five", theirs / ours));
    let variants = &outcome.0["variants"];
    Ok(format!(
        "Compiling TPC-H Q1 cold: {ours:.1} ms for {variants} variants{}",
        ratio.unwrap_or_default()
    ))
}
