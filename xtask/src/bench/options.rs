//! The options of the benchmarks.

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use pico_args::Arguments;

use super::data::Suite;
use super::source::Source;
use crate::versions::Spark;

pub const GENERATOR: &str = "generator";
const WRITERS: [&str; 4] = [GENERATOR, "spark", "duckdb", "pyarrow"];

#[derive(Clone)]
pub struct Options {
    pub suite: Suite,
    pub scale: f64,
    pub spark: Spark,
    pub source: Source,
    /// Who writes the tables: one of [`WRITERS`].
    pub writer: String,
    /// Whether the fact tables are partitioned by date.
    pub partitioned: bool,
    /// Empty means all, as for `engines`.
    pub queries: Vec<String>,
    pub engines: Vec<String>,
    pub runs: usize,
    pub threads: usize,
    pub memory_gb: usize,
    /// Whether Spark's tasks run in an executor process, which then gets the threads and memory.
    pub executor: bool,
    /// Spark settings, as `KEY=VALUE`.
    pub settings: Vec<String>,
}

impl Options {
    pub fn new(suite: Suite, engines: &[&str]) -> Self {
        Self {
            suite,
            scale: 10.0,
            spark: Spark::DEFAULT,
            source: Source::Parquet,
            writer: GENERATOR.into(),
            partitioned: false,
            queries: Vec::new(),
            engines: engines.iter().map(|&name| name.into()).collect(),
            runs: 3,
            threads: thread::available_parallelism().map_or(1, NonZeroUsize::get),
            memory_gb: 12,
            executor: false,
            settings: Vec::new(),
        }
    }

    /// Overrides these defaults from the command line, which may use only the `accepted` options.
    pub fn read(mut self, arguments: Arguments, accepted: &str) -> Result<Self> {
        let words = arguments.finish();
        let names = words.iter().filter_map(|word| word.to_str()?.split('=').next());
        for name in names.filter(|name| name.starts_with("--")) {
            let known = accepted.split(' ').any(|option| option == name);
            ensure!(known, "this command does not take {name}; it takes {accepted}");
        }
        let arguments = &mut Arguments::from_vec(words);
        self.suite = value(arguments, "--suite")?.unwrap_or(self.suite);
        self.spark = value(arguments, "--spark")?.unwrap_or(self.spark);
        self.source = value(arguments, "--source")?.unwrap_or(self.source);
        self.scale = value(arguments, "--scale")?.unwrap_or(self.scale);
        ensure!(self.scale > 0.0 && self.scale <= 1e5, "--scale must be above 0, up to 100000");
        for (name, count) in [
            ("--runs", &mut self.runs),
            ("--threads", &mut self.threads),
            ("--memory", &mut self.memory_gb),
        ] {
            *count = value(arguments, name)?.map_or(*count, NonZeroUsize::get);
        }
        self.writer = value(arguments, "--writer")?.unwrap_or(self.writer);
        let writer = self.writer.as_str();
        ensure!(WRITERS.contains(&writer), "--writer is one of {WRITERS:?}, not {writer}");
        self.executor = arguments.contains("--executor");
        self.partitioned = arguments.contains("--partitioned");
        ensure!(
            !self.partitioned || self.suite == Suite::Tpcds,
            "--partitioned needs --suite tpcds"
        );
        ensure!(
            !self.partitioned || [GENERATOR, "spark"].contains(&writer),
            "only Spark writes partitions"
        );
        self.queries = list(arguments, "--queries")?.unwrap_or(self.queries);
        self.engines = list(arguments, "--engines")?.unwrap_or(self.engines);
        self.settings = arguments.values_from_str("--conf")?;
        if let Some(setting) = self.settings.iter().find(|setting| !setting.contains('=')) {
            bail!("--conf takes KEY=VALUE, not {setting}");
        }
        crate::finish(arguments.clone())?;
        Ok(self)
    }

    /// The chosen queries among `known`. `14` chooses q14, or else both q14a and q14b.
    pub fn choose_queries(&self, known: &[impl AsRef<str>]) -> Result<Vec<String>> {
        choose("query", &self.queries, known, |choice, name| {
            let (choice, name) = (choice.trim_start_matches('q'), name.trim_start_matches('q'));
            choice == name || name.strip_suffix(['a', 'b']) == Some(choice)
        })
    }

    /// The chosen engines among `known`.
    pub fn choose_engines(&self, known: &[&str]) -> Result<Vec<String>> {
        choose("engine", &self.engines, known, |choice, name| choice == name)
    }
}

fn choose(
    kind: &str,
    choices: &[String],
    known: &[impl AsRef<str>],
    matches: fn(&str, &str) -> bool,
) -> Result<Vec<String>> {
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    for choice in choices {
        let exists = known.iter().any(|name| matches(choice, name));
        ensure!(exists, "there is no {kind} called {choice:?}; choose from {}", known.join(", "));
    }
    let chosen = |name: &&str| choices.is_empty() || choices.iter().any(|c| matches(c, name));
    Ok(known.into_iter().filter(chosen).map(String::from).collect())
}

fn value<T: FromStr<Err: std::fmt::Display>>(
    arguments: &mut Arguments,
    name: &'static str,
) -> Result<Option<T>> {
    arguments.opt_value_from_str(name).with_context(|| format!("reading {name}"))
}

fn list(arguments: &mut Arguments, name: &'static str) -> Result<Option<Vec<String>>> {
    let text: Option<String> = value(arguments, name)?;
    Ok(text.map(|text| text.split(',').map(|item| item.trim().to_lowercase()).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<Options> {
        let arguments = Arguments::from_vec(line.split(' ').map(Into::into).collect());
        Options::new(Suite::Tpcds, &[]).read(arguments, "--queries --scale --runs --conf")
    }

    #[test]
    fn queries_are_chosen_by_number_or_name() {
        let known = ["q1", "q14a", "q14b", "q23a", "q23b", "q41"];
        let chosen = read("--queries Q23b,14,1").unwrap().choose_queries(&known).unwrap();
        assert_eq!(chosen, ["q1", "q14a", "q14b", "q23b"]);
        let missing = read("--queries 4").unwrap().choose_queries(&known).unwrap_err();
        assert!(missing.to_string().contains("no query called \"4\""));
    }

    #[test]
    fn settings_keep_their_equals_signs() {
        assert_eq!(read("--conf a=b=c --conf=d=e").unwrap().settings, ["a=b=c", "d=e"]);
    }

    #[test]
    fn a_bad_option_is_named() {
        for line in ["--threads 2", "--runs 0", "--scale NaN", "--scale ten", "--conf a", "stray"] {
            let message = read(line).err().expect(line).to_string();
            assert!(message.contains(line.split(' ').next().unwrap()), "{line}: {message}");
        }
    }
}
