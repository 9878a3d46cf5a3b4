//! The project's commands, run as `cargo xtask COMMAND`.

mod bench;
mod checks;
mod frontends;
mod install;
mod plugin;
mod portable;
mod project;
mod release;
mod versions;

use anyhow::{Result, bail, ensure};
use pico_args::Arguments;

use project::Project;

const USAGE: &str = "\
usage: cargo xtask COMMAND

  demo [OPTIONS]        run TPC-H queries on a local Spark, with and without Fusion
  test                  run the tests of Rust, the command, Python, C and the JVM
  test frontends        run only those of the command, Python and C
  test datafusion       compare the DataFusion binding with plain DataFusion
  test smoke            run only the smoke test on the oldest and the newest Spark
  test versions         run the JVM tests on every version of Spark, or on each --spark X.Y
  test pyspark          test PySpark, spark-submit, spark-sql, Spark Connect and --packages
  long                  run the tests at each CPU level, and those that take minutes
  proof                 compare with Spark on its own test scripts and on random queries
  fuzz                  feed the parsers many damaged pages, plans and shuffle blocks
  valgrind              run the Rust tests under valgrind
  lint                  check formatting, lints and types
  header                write the C header from the Rust source
  dist [PART...]        build in dist/ all of these, or those named; --debug skips optimisation
    jar                   the plugin for every version of Spark, or for each --spark X.Y
    command               the fusion command
    wheel                 the Python package
    c                     the C library and its header
  install-jars          copy those jars to the local Maven repository, for --packages
  packages              run the README's examples from the wheel, git and `cargo package`
  bench                 run the whole suite of benchmarks, which takes hours
  bench NAME [OPTIONS]  time Fusion beside its peers and check the answers
    models [SWEEP...]     two interpreters, the JIT, the macro and a loop by hand, on one query
    tpch                  TPC-H Q1 and Q6, embedded, beside DuckDB and Polars
    plans                 a SQL suite on the command, from DataFusion's plans
    scaling               the same, and again on one thread and on a tenth of the data
    expressions           projections in memory, beside Gandiva, Polars, DuckDB and others
    spark                 a SQL suite in Spark, beside Spark itself and Comet
    charts                redraw the charts in docs/ from the saved results
    loops                 the macro's TPC-H Q1 and Q6 in memory, beside loops written by hand
    spill                 a join, a group-by and a sort, with and without a memory limit
    overhead              what one call on a small batch costs beyond its rows
    kernels [FILTER]      the criterion benchmarks
  data [OPTIONS]        generate the tables and queries of a suite, and print where they are

options (docs/benchmarks.md has the details):
  --scale N  --queries 1,6  --engines A,B  --runs N  --threads N  --memory GB
  --suite tpch|tpcds|functions|logs|operators|writes  --partitioned  --executor
  --writer generator|spark|duckdb|pyarrow
  --spark X.Y  --source parquet|delta|iceberg|s3  --conf KEY=VALUE";

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        println!("{USAGE}");
        return Ok(());
    }
    let project = Project::locate()?;
    match arguments.subcommand()?.as_deref() {
        Some("demo") => bench::demo(&project, arguments),
        Some("bench") => bench::run(&project, arguments),
        Some("data") => bench::prepare(&project, arguments),
        Some("test") => match arguments.subcommand()?.as_deref() {
            None => finish(arguments).and_then(|()| checks::test(&project)),
            Some("frontends") => finish(arguments).and_then(|()| checks::frontends(&project)),
            Some("datafusion") => finish(arguments).and_then(|()| checks::datafusion(&project)),
            Some("smoke") => finish(arguments).and_then(|()| checks::smoke(&project)),
            Some("versions") => plugin::test_versions(&project, arguments),
            Some("pyspark") => finish(arguments).and_then(|()| plugin::test_python(&project)),
            Some(other) => bail!("there are no tests called {other}\n\n{USAGE}"),
        },
        Some("long") => finish(arguments).and_then(|()| checks::long(&project)),
        Some("proof") => finish(arguments).and_then(|()| checks::proof(&project)),
        Some("fuzz") => finish(arguments).and_then(|()| checks::fuzz(&project)),
        Some("valgrind") => finish(arguments).and_then(|()| checks::valgrind(&project)),
        Some("lint") => finish(arguments).and_then(|()| checks::lint(&project)),
        Some("header") => finish(arguments).and_then(|()| frontends::header(&project)),
        Some("dist") => release::dist(&project, arguments),
        Some("install-jars") => release::install_jars(&project, arguments),
        Some("packages") => finish(arguments).and_then(|()| frontends::packages(&project)),
        Some(other) => bail!("there is no command called {other}\n\n{USAGE}"),
        None => bail!("name a command\n\n{USAGE}"),
    }
}

/// Refuses the arguments that nothing has read.
fn finish(arguments: Arguments) -> Result<()> {
    let unread = arguments.finish();
    ensure!(unread.is_empty(), "this command does not take {unread:?}\n\n{USAGE}");
    Ok(())
}
