//! The project's commands, run as `cargo xtask COMMAND`.

mod bench;
mod checks;
mod install;
mod project;
mod release;

use anyhow::{Result, bail, ensure};
use pico_args::Arguments;

use project::Project;

const USAGE: &str = "\
usage: cargo xtask COMMAND

  demo [OPTIONS]        run TPC-H queries on a local Spark, with and without Fusion
  test                  run the Rust and JVM tests
  long                  run the tests at each CPU level, and those that take minutes
  proof                 compare with Spark on its own test scripts and on random queries
  fuzz                  feed the parsers many damaged pages, plans and shuffle blocks
  valgrind              run the Rust tests under valgrind
  lint                  check formatting, lints and types
  dist                  write the Spark plugin's jar to dist/
  bench NAME [OPTIONS]  time Fusion beside its peers and check the answers
    tpch                  TPC-H Q1 and Q6, embedded, beside DuckDB and Polars
    expressions           projections in memory, beside Gandiva, Polars and DuckDB
    spark                 TPC-H or TPC-DS in Spark, beside Spark itself and Comet
    spill                 a join, a group-by and a sort, with and without a memory limit
    kernels [FILTER]      the criterion benchmarks
  data [OPTIONS]        generate the tables and queries of a suite, and print where they are

options (docs/benchmarks.md has the details):
  --scale N  --queries 1,6  --engines A,B  --runs N  --threads N  --memory GB
  --writer generator|spark  --suite tpch|tpcds|functions  --partitioned  --executor
  --conf KEY=VALUE";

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
        Some("test") => finish(arguments).and_then(|()| checks::test(&project)),
        Some("long") => finish(arguments).and_then(|()| checks::long(&project)),
        Some("proof") => finish(arguments).and_then(|()| checks::proof(&project)),
        Some("fuzz") => finish(arguments).and_then(|()| checks::fuzz(&project)),
        Some("valgrind") => finish(arguments).and_then(|()| checks::valgrind(&project)),
        Some("lint") => finish(arguments).and_then(|()| checks::lint(&project)),
        Some("dist") => finish(arguments).and_then(|()| release::jar(&project).map(drop)),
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
