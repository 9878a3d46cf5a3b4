//! The tables and queries of each suite, made in the cache when first needed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fs, io};

use anyhow::{Context, Result};
use serde_json::json;

use super::options::{GENERATOR, Options};
use super::submit::Submit;
use crate::project::{Project, Run};
use crate::{install, release};

const FILE: &str = "part-0.parquet";
const TPCH_TABLES: &str = "region nation supplier customer part partsupp orders lineitem";
const TPCDS_TABLES: &str = "call_center catalog_page catalog_returns catalog_sales customer \
    customer_address customer_demographics date_dim household_demographics income_band inventory \
    item promotion reason ship_mode store store_returns store_sales time_dim warehouse web_page \
    web_returns web_sales web_site";
const TPCDS_PARTITIONS: [(&str, &str); 7] = [
    ("catalog_returns", "cr_returned_date_sk"),
    ("catalog_sales", "cs_sold_date_sk"),
    ("inventory", "inv_date_sk"),
    ("store_returns", "sr_returned_date_sk"),
    ("store_sales", "ss_sold_date_sk"),
    ("web_returns", "wr_returned_date_sk"),
    ("web_sales", "ws_sold_date_sk"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Suite {
    Tpch,
    Tpcds,
    Functions,
    Logs,
    Operators,
    /// Statements that write, on TPC-H's tables.
    Writes,
    Expressions,
}

impl Suite {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tpch => "tpch",
            Self::Tpcds => "tpcds",
            Self::Functions => "functions",
            Self::Logs => "logs",
            Self::Operators => "operators",
            Self::Writes => "writes",
            Self::Expressions => "expressions",
        }
    }

    /// The suite whose tables it reads.
    fn of_tables(self) -> Self {
        if self == Self::Writes { Self::Tpch } else { self }
    }
}

impl FromStr for Suite {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut suites =
            [Self::Tpch, Self::Tpcds, Self::Functions, Self::Logs, Self::Operators, Self::Writes]
                .into_iter();
        suites
            .find(|suite| suite.name() == name)
            .ok_or("the suites are tpch, tpcds, functions, logs, operators and writes")
    }
}

/// The chosen SQL queries of a suite.
pub struct Queries {
    pub folder: PathBuf,
    pub names: Vec<String>,
    /// The tables that they read.
    pub tables: Vec<&'static str>,
}

impl Queries {
    pub fn text(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.folder.join(format!("{name}.sql")))?)
    }
}

pub fn queries(project: &Project, options: &Options) -> Result<Queries> {
    let (folder, tables) = match options.suite {
        Suite::Tpcds => {
            let fetch = |folder: &_| install::tpcds_queries(project, folder);
            (project.cached("queries/tpcds", fetch)?, TPCDS_TABLES)
        }
        Suite::Functions => (project.root.join("benches/spark/functions"), "events labels"),
        Suite::Logs => (project.root.join("benches/logs"), "requests"),
        Suite::Operators => (project.root.join("benches/operators"), "facts others keys"),
        Suite::Expressions => {
            let script = "-B benches/peers/expressions_sql.py";
            let write = |folder: &Path| {
                project.command(install::python(project)?, script).arg(folder).run()
            };
            (project.cached("queries/expressions", write)?, "numbers")
        }
        Suite::Writes => {
            (project.root.join("benches/spark/writes").join(options.source.name()), TPCH_TABLES)
        }
        Suite::Tpch => {
            let folder =
                project.cached(&format!("queries/{}", generated_name(options)), |folder| {
                    let mut generate =
                        project.command(release::program(project, "generate")?, "queries");
                    generate.arg(options.scale.to_string()).arg(folder).run()
                })?;
            (folder, TPCH_TABLES)
        }
    };
    let mut names = Vec::new();
    for file in fs::read_dir(&folder).context("the suite has no queries for this source")? {
        names.extend(file?.file_name().to_string_lossy().strip_suffix(".sql").map(String::from));
    }
    names.sort();
    names.sort_by_key(|name| name.trim_matches(char::is_alphabetic).parse::<u32>().ok());

    let mut queries = Queries { folder, names: options.choose_queries(&names)?, tables: vec![] };
    let texts = queries.names.iter().map(|name| queries.text(name));
    let text = texts.collect::<Result<Vec<_>>>()?.join(" ").to_lowercase();
    let words: HashSet<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    queries.tables = tables.split(' ').filter(|table| words.contains(table)).collect();
    Ok(queries)
}

/// What a suite's times are shown in, and how many of that make a second.
pub fn unit(options: &Options) -> (&'static str, f64) {
    let per_row =
        |rows_at_scale_1: f64| ("nanoseconds a row", 1e9 / (rows_at_scale_1 * options.scale));
    match options.suite {
        Suite::Expressions => per_row(20e6),
        Suite::Operators => per_row(1e6),
        _ => ("seconds", 1.0),
    }
}

/// Names the rows of the tables, whoever writes them.
pub fn generated_name(options: &Options) -> String {
    format!("{}-sf{}", options.suite.of_tables().name(), options.scale)
}

/// Names the files of the tables.
pub fn name(options: &Options) -> String {
    let writer =
        if options.writer == GENERATOR { String::new() } else { format!("-{}", options.writer) };
    let layout = if options.partitioned { "-partitioned" } else { "" };
    format!("{}{writer}{layout}", generated_name(options))
}

/// The folder that holds a folder for each of `tables`.
pub fn tables(project: &Project, options: &Options, tables: &[&str]) -> Result<PathBuf> {
    let (generated, wanted) = (generated_name(options), name(options));
    let (mut generator, mut spark) = (None, None);
    for table in tables {
        let source = project.cached(&format!("data/{generated}/{table}"), |folder| {
            if options.suite == Suite::Functions {
                let sql =
                    fs::read_to_string(project.root.join(format!("benches/spark/{table}.sql")))?;
                let sql = sql.replace("$rows", &format!("{:.0}", options.scale * 1e6));
                let job = json!({"sql": sql, "to": folder, "codec": "snappy"});
                return lazily(&mut spark, || Submit::new(project, options, "rewrite"))?
                    .rewrite(&job);
            }
            let program = lazily(&mut generator, || release::program(project, "generate"))?;
            let arguments =
                format!("table {} {} {table}", options.suite.of_tables().name(), options.scale);
            project.command(program, &arguments).arg(folder.join(FILE)).run()
        })?;
        let partition =
            TPCDS_PARTITIONS.iter().find(|(fact, _)| options.partitioned && fact == table);
        project.cached(&format!("data/{wanted}/{table}"), |folder| {
            let (from, to) = (source.join(FILE), folder.join(FILE));
            match options.writer.as_str() {
                GENERATOR if partition.is_none() => return Ok(fs::hard_link(from, to)?),
                GENERATOR | "spark" => {}
                writer => {
                    let script = format!("-B benches/peers/rewrite.py {writer}");
                    return project
                        .command(install::python(project)?, &script)
                        .args([from, to])
                        .run();
                }
            }
            lazily(&mut spark, || Submit::new(project, options, "rewrite"))?.rewrite(&json!({
                "from": source,
                "to": folder,
                "codec": if options.writer == "spark" { "zstd" } else { "snappy" },
                "partition": partition.map(|(_, column)| column),
            }))
        })?;
    }
    Ok(project.cache.join("data").join(wanted))
}

/// Reads every file, so that an engine finds them in the system's cache as the one before it did.
pub fn warm(path: &Path) -> Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| warm(&entry?.path()));
    }
    Ok(io::copy(&mut fs::File::open(path)?, &mut io::sink()).map(drop)?)
}

fn lazily<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    let value = slot.take().map_or_else(make, Ok)?;
    Ok(slot.insert(value))
}
