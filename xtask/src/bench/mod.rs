//! The demo and the benchmarks. Each engine runs in a process of its own (`worker`), on the same
//! files (`data`); its answers are compared with a peer's (`answers`) and its times shown (`report`).

mod answers;
mod charts;
mod data;
mod embedded;
mod loops;
mod models;
mod options;
mod plans;
mod report;
mod source;
mod spark;
mod spill;
mod submit;
mod worker;

use anyhow::{Result, bail, ensure};
use pico_args::Arguments;

use crate::project::{Project, Run, announce};
use data::Suite;
use options::Options;

/// What `cargo xtask bench` runs when it is given no name.
const SUITE: [&str; 15] = [
    "models",
    "expressions",
    "plans --suite operators",
    "plans --suite logs --scale 5",
    "plans --suite logs --scale 5 --writer duckdb",
    "plans --suite logs --scale 5 --writer pyarrow",
    "plans --suite logs --scale 5 --writer spark",
    "plans --suite tpcds --scale 1",
    "scaling",
    "charts",
    "spark --suite operators",
    "spark --suite logs --scale 5",
    "spark --suite functions",
    "spark --runs 1",
    "spark --suite tpcds --partitioned --runs 1",
];

/// `cargo xtask bench`.
pub fn run(project: &Project, mut arguments: Arguments) -> Result<()> {
    let name = arguments.subcommand()?;
    let report = match name.as_deref() {
        Some("tpch") => embedded::tpch(project, arguments)?,
        None => return crate::finish(arguments).and_then(|()| whole_suite(project)),
        Some("models") => return models::run(project, arguments),
        Some("charts") => return crate::finish(arguments).and_then(|()| charts::draw(project)),
        Some("plans") => plans::run(project, plans::options(arguments)?, None)?,
        Some("scaling") => plans::scaling(project, plans::options(arguments)?)?,
        Some("expressions") => embedded::expressions(project, arguments)?,
        Some("spark") => spark::run(project, &spark::options(arguments, spark::defaults())?)?,
        Some("loops") => return crate::finish(arguments).and_then(|()| loops::run(project)),
        Some("spill") => return crate::finish(arguments).and_then(|()| spill::run(project)),
        Some("overhead") => {
            crate::finish(arguments)?;
            return project.command(crate::release::program(project, "overhead")?, "").run();
        }
        Some("kernels") => {
            return project.cargo("bench --workspace --bench * --").args(arguments.finish()).run();
        }
        Some(other) => bail!("there is no benchmark called {other:?}: see `cargo xtask --help`"),
    };
    report.publish(project)
}

fn whole_suite(project: &Project) -> Result<()> {
    SUITE.iter().try_for_each(|line| {
        announce(&format!("cargo xtask bench {line}"));
        run(project, Arguments::from_vec(line.split(' ').map(Into::into).collect()))
    })
}

/// `cargo xtask demo`.
pub fn demo(project: &Project, arguments: Arguments) -> Result<()> {
    let defaults = Options {
        scale: 1.0,
        memory_gb: 3,
        queries: ["q1", "q6", "q12", "q14"].map(String::from).into(),
        ..Options::new(Suite::Tpch, &["spark", "fusion"])
    };
    let report = spark::run(project, &spark::options(arguments, defaults)?)?;
    report.publish(project)?;
    let idle = report.queries_without_fusion_nodes();
    ensure!(idle.is_empty(), "no Fusion node ran in {}", idle.join(", "));
    Ok(())
}

/// `cargo xtask data`.
pub fn prepare(project: &Project, arguments: Arguments) -> Result<()> {
    let accepted = "--suite --scale --queries --writer --partitioned --threads --memory --source";
    let options = spark::defaults().read(arguments, accepted)?;
    let queries = data::queries(project, &options)?;
    let tables = data::tables(project, &options, &queries.tables)?;
    if options.source != source::Source::Parquet {
        spark::prepare(project, &options)?;
    }
    println!("queries: {}\ntables:  {}", queries.folder.display(), tables.display());
    Ok(())
}
