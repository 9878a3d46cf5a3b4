//! SQL suites in Spark: Spark alone, with Comet and with Fusion, each in its own JVM.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use pico_args::Arguments;
use serde_json::{Map, Value, json};

use super::data::{self, Queries, Suite};
use super::options::Options;
use super::report::Report;
use super::source::Served;
use super::submit::Submit;
use super::worker::{Engine, Outcome};
use crate::project::{Project, Run, announce, empty_folder};
use crate::versions::Spark;
use crate::{install, release};

const ENGINES: [&str; 4] = ["spark", "comet", COMET_TUNED, "fusion"];

/// Comet with the experimental settings that make some queries with joins faster, and some slower.
const COMET_TUNED: &str = "comet-tuned";
const COMET_EXPERIMENTS: [&str; 4] = [
    "spark.comet.exec.forceShuffledHashJoin=true",
    "spark.comet.exec.forceShuffledHashJoin.maxBuildSize=-1",
    "spark.comet.exec.join.dynamicFilter.enabled=true",
    "spark.comet.exec.aggregate.skipPartial.enabled=true",
];

/// Settings that begin so change how Spark finds an answer, but not the answer.
const TUNING: [&str; 6] = [
    "spark.fusion.",
    "spark.comet.",
    "spark.memory.",
    "spark.sql.adaptive.",
    "spark.sql.autoBroadcastJoinThreshold",
    "spark.sql.shuffle.partitions",
];

pub fn defaults() -> Options {
    Options::new(Suite::Tpch, &ENGINES)
}

pub fn options(arguments: Arguments, defaults: Options) -> Result<Options> {
    let accepted = "--suite --scale --queries --writer --partitioned --engines --runs --threads \
        --memory --executor --conf --spark --source";
    let options = defaults.read(arguments, accepted)?;
    let has_comet = options.engines.iter().any(|name| name.starts_with("comet"));
    ensure!(
        !has_comet || options.spark == Spark::DEFAULT,
        "Comet is raced on Spark {} only: add --engines spark,fusion",
        Spark::DEFAULT
    );
    Ok(options)
}

pub fn run(project: &Project, options: &Options) -> Result<Report> {
    let chosen = options.choose_engines(&ENGINES)?;
    let jar = || release::jar(project, options.spark);
    let jar = chosen.contains(&"fusion".into()).then(jar).transpose()?;
    let race = Race::prepare(project, options, jar)?;

    let measure = |name: &String| race.measure(name, &race.queries.names, options.runs);
    let engines: Vec<_> = chosen.iter().map(measure).collect::<Result<_>>()?;
    let mut notes: Vec<_> = engines.iter().flat_map(written_sizes).collect();
    notes.push(format!("Plans and logs are in {}", race.submit.folder.display()));
    Ok(Report {
        name: name(options),
        options: options.clone(),
        expected: race.spark_answers()?,
        queries: race.queries.names,
        engines,
        rivals: &[("spark", &["spark"]), ("comet", &["comet", COMET_TUNED])],
        notes,
    })
}

/// Times Spark without a plugin.
pub fn alone(project: &Project, options: &Options) -> Result<Engine> {
    let race = Race::prepare(project, options, None)?;
    race.measure("spark", &race.queries.names, options.runs)
}

/// Gives the source its tables.
pub fn prepare(project: &Project, options: &Options) -> Result<()> {
    Race::prepare(project, options, None).map(drop)
}

fn name(options: &Options) -> String {
    let (suite, source) = (options.suite.name(), options.source.name());
    format!("spark-{}-{suite}-{source}-{}", options.spark, data::name(options))
}

fn written_sizes(engine: &Engine) -> impl Iterator<Item = String> {
    engine.outcomes.iter().filter_map(|outcome| {
        let megabytes = outcome.0["written_bytes"].as_u64()? / 1_000_000;
        Some(format!("{} on {} wrote {megabytes} MB", outcome.query(), engine.name))
    })
}

struct Race<'a> {
    project: &'a Project,
    options: &'a Options,
    submit: Submit<'a>,
    queries: Queries,
    served: Served,
    /// Fusion's.
    jar: Option<PathBuf>,
}

impl<'a> Race<'a> {
    fn prepare(project: &'a Project, options: &'a Options, jar: Option<PathBuf>) -> Result<Self> {
        let queries = data::queries(project, options)?;
        let tables = data::tables(project, options, &queries.tables)?;
        let submit = Submit::new(project, options, &name(options))?;
        let served = Served::start(project, options, &tables)?;
        let race = Race { project, options, submit, queries, served, jar };
        race.copy_tables(&tables).map(|()| race)
    }

    /// Has Spark give the source those of the Parquet tables in `folder` that it lacks.
    fn copy_tables(&self, folder: &Path) -> Result<()> {
        let mut lacking = self.queries.tables.clone();
        lacking.retain(|table| !self.served.receipt(table).exists());
        if lacking.is_empty() {
            return Ok(());
        }
        announce(&format!("Copying the tables to {}", self.options.source.name()));
        let copy =
            |table: &&str| json!({"from": folder.join(table), "to": self.served.table(table)});
        let job = json!({"copy": lacking.iter().map(copy).collect::<Vec<_>>()});
        let (flags, settings, _) = self.set_up("spark")?;
        let mut spark = self.submit.command("copy", &flags, &settings, &job)?;
        spark.run().with_context(|| self.submit.see_log("copy"))?;
        Ok(lacking.iter().try_for_each(|table| fs::write(self.served.receipt(table), ""))?)
    }

    fn measure(&self, name: &str, queries: &[String], runs: usize) -> Result<Engine> {
        announce(&format!("Running {} queries on {name}", queries.len()));
        empty_folder(&self.submit.folder.join(name))?;
        let (flags, mut settings, prefix) = self.set_up(name)?;
        settings.extend_from_slice(&self.options.settings);
        let tables = self.queries.tables.iter().map(|&t| (t.into(), self.served.table(t)));
        let tables: Map<_, _> = tables.collect();

        self.queries.tables.iter().try_for_each(|table| data::warm(&self.served.files(table)))?;
        let mut engine = Engine::new(name);
        while let Some(pending) =
            queries.get(engine.outcomes.len()..).filter(|rest| !rest.is_empty())
        {
            let job = json!({"tables": tables, "folder": self.queries.folder, "queries": pending, "runs": runs});
            let mut jvm = self.submit.command(name, &flags, &settings, &job)?;
            jvm.env("COMET_WORKER_THREADS", self.options.threads.to_string());
            let done = engine.outcomes.len();
            let ended = engine.measure(&mut jvm).with_context(|| self.submit.see_log(name));
            // A query that kills its JVM fails alone, unless the JVM never got anywhere.
            match (ended, queries.get(engine.outcomes.len())) {
                (Err(error), Some(query)) if done > 0 || !engine.outcomes.is_empty() => {
                    engine.record(Outcome(json!({"query": query, "error": format!("{error:#}")})));
                }
                (ended, next) => {
                    ended?;
                    ensure!(next.is_none(), "{name} stopped early: {}", self.submit.see_log(name));
                }
            }
        }

        let mut answered = engine.outcomes.iter().filter(|outcome| outcome.error().is_none());
        if name == "spark" {
            answered.try_for_each(|outcome| self.keep(outcome))?;
        } else if answered.clone().next().is_some() {
            let active = answered.flat_map(Outcome::operators).any(|node| node.starts_with(prefix));
            ensure!(active, "no plan had a {prefix} node: {}", self.submit.see_log(name));
        }
        Ok(engine)
    }

    /// An engine's options for `spark-submit`, its settings, and how its nodes' names begin.
    fn set_up(&self, name: &str) -> Result<(Vec<String>, Vec<String>, &'static str)> {
        let mut flags = self.submit.all_on_heap();
        let (mut settings, mut class_path) =
            (self.served.settings.clone(), self.served.class_path.clone());
        let prefix = match name {
            "spark" => "",
            "fusion" => {
                flags.extend(self.jar.iter().map(|jar| format!("--jars={}", jar.display())));
                settings.push("spark.plugins=dev.fusion.spark.FusionPlugin".into());
                "Fusion"
            }
            _ => {
                let third = self.options.memory_gb * 1024 / 3;
                flags = self.submit.heap(third);
                class_path.push(install::comet(self.project)?);
                let shuffle = "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager";
                settings.extend([
                    "spark.plugins=org.apache.spark.CometPlugin".into(),
                    format!("spark.shuffle.manager={shuffle}"),
                    "spark.memory.offHeap.enabled=true".into(),
                    format!("spark.memory.offHeap.size={}m", 2 * third),
                ]);
                if name == COMET_TUNED {
                    settings.extend(COMET_EXPERIMENTS.map(String::from));
                }
                "Comet"
            }
        };
        if !class_path.is_empty() {
            let path = env::join_paths(class_path)?;
            flags.push(format!("--driver-class-path={}", path.display()));
            flags.push(format!("--conf=spark.executor.extraClassPath={}", path.display()));
        }
        Ok((flags, settings, prefix))
    }

    /// Spark's answers from the cache, after running the queries that it lacks.
    fn spark_answers(&self) -> Result<Engine> {
        let mut missing = Vec::new();
        for query in &self.queries.names {
            if !self.answer_path(query)?.exists() && !self.options.engines.contains(&"spark".into())
            {
                missing.push(query.clone());
            }
        }
        if !missing.is_empty() {
            self.measure("spark", &missing, 1)?;
        }
        let mut spark = Engine::new("spark");
        for query in &self.queries.names {
            if let Ok(kept) = fs::read(self.answer_path(query)?) {
                spark.outcomes.push(Outcome(serde_json::from_slice::<Value>(&kept)?));
            }
        }
        Ok(spark)
    }

    fn keep(&self, outcome: &Outcome) -> Result<()> {
        let staged = self.submit.folder.join("answer.json");
        fs::write(&staged, outcome.0.to_string())?;
        fs::create_dir_all(self.project.cache.join("answers"))?;
        Ok(fs::rename(staged, self.answer_path(outcome.query())?)?)
    }

    /// Named after all that decides the answer.
    fn answer_path(&self, query: &str) -> Result<PathBuf> {
        let matters = |setting: &&String| !TUNING.iter().any(|start| setting.starts_with(start));
        let settings: Vec<_> = self.options.settings.iter().filter(matters).collect();
        let mut hasher = DefaultHasher::new();
        (self.queries.text(query)?, settings, self.options.spark.minor).hash(&mut hasher);
        let data = data::generated_name(self.options);
        Ok(self.project.cache.join(format!("answers/{data}-{query}-{:016x}.json", hasher.finish())))
    }
}
