//! Runs the execution models under criterion, and gathers its estimates.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use pico_args::Arguments;
use serde_json::Value;

use super::report;
use crate::project::{Project, Run, empty_folder};
use crate::release;

pub const REPORT: &str = "models";
pub const MODELS: [&str; 7] =
    ["volcano", "vectorised", "jit-cold", "jit-warm", "macro", "by-hand", "memory"];

/// Nanoseconds a row, by sweep, point and model.
pub type Sweeps = BTreeMap<String, BTreeMap<u64, BTreeMap<String, f64>>>;

pub fn run(project: &Project, sweeps: Arguments) -> Result<()> {
    let folder = project.cache.join("runs/models");
    empty_folder(&folder)?;
    let mut program = project.command(release::program(project, "models")?, "");
    program.arg(&folder).args(sweeps.finish()).run()?;

    let mut sweeps = Sweeps::new();
    gather(&folder, &mut sweeps)?;
    for (sweep, points) in &sweeps {
        let header = [sweep.as_str()].into_iter().chain(MODELS).map(String::from).collect();
        let rows = points.iter().map(|(point, times)| {
            let times = MODELS.iter().map(|&model| format!("{:.2}", times[model]));
            [point.to_string()].into_iter().chain(times).collect()
        });
        println!();
        report::print_table(&[header].into_iter().chain(rows).collect::<Vec<_>>());
    }
    println!("\nNanoseconds a row on one thread. Every answer agrees with that of volcano.");
    // Sweeps that were not chosen keep their last figures.
    let mut all: Sweeps =
        report::saved(project, REPORT)?.map_or(Ok(Sweeps::new()), serde_json::from_value)?;
    all.extend(sweeps);
    report::save(project, REPORT, &serde_json::to_value(all)?)
}

/// Criterion leaves each benchmark's last run in a folder called `new`.
fn gather(folder: &Path, sweeps: &mut Sweeps) -> Result<()> {
    if !folder.ends_with("new") {
        let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let entries = entries.collect::<Result<Vec<_>>>()?;
        return entries.iter().filter(|own| own.is_dir()).try_for_each(|own| gather(own, sweeps));
    }
    let read =
        |name| -> Result<Value> { Ok(serde_json::from_slice(&fs::read(folder.join(name))?)?) };
    let (id, estimates) = (read("benchmark.json")?, read("estimates.json")?);
    let text = |field: &str| id[field].as_str().context("criterion's format has changed");
    let time =
        estimates["median"]["point_estimate"].as_f64().zip(id["throughput"]["Elements"].as_f64());
    let (nanoseconds, rows) = time.context("criterion's format has changed")?;
    let point =
        sweeps.entry(text("group_id")?.into()).or_default().entry(text("value_str")?.parse()?);
    point.or_default().insert(text("function_id")?.into(), nanoseconds / rows);
    Ok(())
}
