//! The demo and the benchmarks. Each engine runs in a process of its own (`worker`), on the same
//! files (`data`); its answers are compared with a peer's (`answers`) and its times shown (`report`).

mod answers;
mod data;
mod embedded;
mod loops;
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

use crate::project::{Project, Run};
use data::Suite;
use options::Options;

/// `cargo xtask bench`.
pub fn run(project: &Project, mut arguments: Arguments) -> Result<()> {
    let name = arguments.subcommand()?;
    let report = match name.as_deref() {
        Some("tpch") => embedded::tpch(project, arguments)?,
        Some("plans") => plans::run(project, arguments)?,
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
        _ => bail!(
            "name a benchmark: tpch, plans, expressions, loops, overhead, spark, spill or kernels"
        ),
    };
    report.publish(project)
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
