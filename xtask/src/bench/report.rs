//! Prints a benchmark's table, saves it as JSON, and fails if Fusion was wrong.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::options::Options;
use super::worker::{Engine, Outcome};
use super::{answers, data};
use crate::project::Project;

/// The engines that are Fusion's. The others are peers.
pub const FUSION: [&str; 5] = ["fusion", "jit", "macro", "jit-checked", "macro-checked"];

pub const FIRST_RUNS: &str = "first runs";

pub struct Report {
    /// Names the JSON file.
    pub name: String,
    pub options: Options,
    pub queries: Vec<String>,
    pub engines: Vec<Engine>,
    /// The answers of the peer that all are checked against.
    pub expected: Engine,
    /// Groups of peers: Fusion is compared with the fastest of each, query by query.
    pub rivals: &'static [(&'static str, &'static [&'static str])],
    /// Lines to print under the table.
    pub notes: Vec<String>,
}

impl Report {
    pub fn publish(&self, project: &Project) -> Result<()> {
        let Options { runs, threads, memory_gb, settings, .. } = &self.options;
        let (name, unit) = (&self.name, data::unit(&self.options).0);
        println!("\n{name}: {unit}, best of {runs}, on {threads} thread(s)\n");
        print_table(&self.table());
        println!();
        self.notes.iter().for_each(|note| println!("{note}"));

        let faults: Vec<_> = self.queries.iter().flat_map(|query| self.faults(query)).collect();
        let described: Vec<_> = faults.iter().map(|(_, description)| description).collect();
        described.iter().for_each(|description| println!("{description}"));
        if faults.is_empty() {
            println!("Every answer agrees with that of {}.", self.expected.name);
        }

        let engines: Vec<_> = self.engines.iter().map(Engine::to_json).collect();
        let saved = json!({
            "name": name, "threads": threads, "memory_gb": memory_gb, "settings": settings,
            "engines": engines, "table": self.table(), "notes": self.notes, "faults": described,
        });
        save(project, name, &saved)?;
        let ours = faults.iter().filter(|(engine, _)| FUSION.contains(engine)).count();
        ensure!(ours == 0, "{ours} of Fusion's answers could not be confirmed");
        Ok(())
    }

    pub fn queries_without_fusion_nodes(&self) -> Vec<&str> {
        let outcomes = self.named(&FUSION).flat_map(|engine| &engine.outcomes);
        let idle = outcomes.filter(|o| !o.operators().any(|name| name.starts_with("Fusion")));
        idle.map(Outcome::query).collect()
    }

    pub fn named(&self, names: &[&str]) -> impl Iterator<Item = &Engine> {
        self.engines.iter().filter(|engine| names.contains(&engine.name.as_str()))
    }

    /// Each engine that failed `query` or answered it differently, with a description.
    fn faults(&self, query: &str) -> Vec<(&str, String)> {
        let expected = self.expected.of(query).find(|outcome| outcome.error().is_none());
        let fault = |outcome: &Outcome| match (outcome.error(), expected) {
            (Some(error), _) => Some(format!("failed: {error}")),
            (None, None) => Some(format!("is unchecked, since {} failed", self.expected.name)),
            (None, Some(expected)) => {
                answers::difference(expected, outcome).map(|what| format!("gave {what}"))
            }
        };
        let faulty = self.engines.iter().filter_map(|engine| {
            let fault = engine.of(query).find_map(fault)?;
            Some((engine.name.as_str(), format!("{query} on {} {fault}", engine.name)))
        });
        faulty.collect()
    }

    /// Times, then ratios, each added up over `queries`.
    fn figures(&self, queries: &[String], time: fn(&Engine, &str) -> Option<f64>) -> Vec<String> {
        let total = |names: &[&str]| -> Option<f64> {
            let fastest = |query| self.named(names).filter_map(|e| time(e, query)).reduce(f64::min);
            queries.iter().map(|query| fastest(query.as_str())).sum()
        };
        let times = self.engines.iter().map(|engine| {
            total(&[&engine.name])
                .map(|seconds| format!("{:.3}", seconds * data::unit(&self.options).1))
        });
        let ratios = self
            .comparisons()
            .map(|(fusion, _, peers)| Some(format!("{:.2}x", total(peers)? / total(&[fusion])?)));
        times.chain(ratios).map(|cell| cell.unwrap_or("-".into())).collect()
    }

    fn comparisons(&self) -> impl Iterator<Item = (&str, &str, &[&str])> {
        let present = self.rivals.iter().filter(|(_, peers)| self.named(peers).next().is_some());
        present.flat_map(|&(title, peers)| {
            self.named(&FUSION).map(move |fusion| (fusion.name.as_str(), title, peers))
        })
    }

    fn table(&self) -> Vec<Vec<String>> {
        let row = |title: &str, cells: Vec<String>| [vec![title.to_owned()], cells].concat();
        let names = self.engines.iter().map(|engine| engine.name.clone());
        let ratios = self.comparisons().map(|(fusion, title, _)| format!("{title}/{fusion}"));
        let mut header: Vec<_> = names.chain(ratios).chain(["answers".into()]).collect();
        let has_operators =
            |engine: &&Engine| engine.outcomes.iter().any(|own| own.operators().next().is_some());
        let in_spark = self.named(&["fusion"]).find(has_operators);
        header.extend(in_spark.map(|_| "left to Spark".into()));

        let mut table = vec![row("query", header)];
        for query in &self.queries {
            let mut cells = self.figures(std::slice::from_ref(query), Engine::best_seconds);
            let faulty: Vec<_> = self.faults(query).iter().map(|(engine, _)| *engine).collect();
            cells.push(if faulty.is_empty() {
                "agree".into()
            } else {
                format!("see {}", faulty.join(", "))
            });
            cells.extend(in_spark.and_then(|fusion| fusion.of(query).next()).map(left_to_spark));
            table.push(row(query, cells));
        }
        if self.queries.len() > 1 {
            table.push(row("total", self.figures(&self.queries, Engine::best_seconds)));
        }
        if self.options.runs > 1 {
            table.push(row(FIRST_RUNS, self.figures(&self.queries, Engine::first_seconds)));
        }
        let peaks = self.engines.iter().map(|e| (e.peak_resident_bytes / 1_000_000).to_string());
        table.push(row("peak MB", peaks.collect()));
        table
    }
}

/// Where the last report of this name is kept.
fn path(project: &Project, name: &str) -> PathBuf {
    project.cache.join(format!("results/{name}.json"))
}

pub fn saved(project: &Project, name: &str) -> Result<Option<Value>> {
    let path = Some(path(project, name)).filter(|path| path.exists());
    path.map(|path| Ok(serde_json::from_slice(&fs::read(path)?)?)).transpose()
}

pub fn save(project: &Project, name: &str, report: &Value) -> Result<()> {
    fs::create_dir_all(project.cache.join("results"))?;
    fs::write(path(project, name), report.to_string())?;
    println!("Saved as {}", path(project, name).display());
    Ok(())
}

fn left_to_spark(outcome: &Outcome) -> String {
    let mut counts = BTreeMap::new();
    for name in outcome.operators().filter(|name| !name.starts_with("Fusion")) {
        *counts.entry(name).or_insert(0) += 1;
    }
    let counted: Vec<_> = counts.iter().map(|(name, count)| format!("{count} {name}")).collect();
    counted.join(", ")
}

/// Columns of figures are aligned to the right, and the rest to the left.
pub fn print_table(table: &[Vec<String>]) {
    let figures = 1..table[0].iter().position(|title| title == "answers").unwrap_or(table[0].len());
    let width = |column| table.iter().filter_map(|row| row.get(column)).map(String::len).max();
    for row in table {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            let width = width(column).unwrap_or_default();
            if figures.contains(&column) {
                format!("{cell:>width$}")
            } else {
                format!("{cell:width$}")
            }
        });
        println!("{}", cells.collect::<Vec<_>>().join("  ").trim_end());
    }
}
