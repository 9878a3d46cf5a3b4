//! The command line.

use crate::format::Format;
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use fusion::frontend;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  fusion run q6.pb --table lineitem=data/lineitem.parquet
  fusion run q3.json --tables data --memory 512m --output result.parquet
  fusion explain q3.json --show asm
  fusion explain q3.json --tables data --analyze

Exit status:
  0  success
  1  the plan, a table, a row or the output failed
  2  the command line is wrong
  3  the plan or a table uses something that Fusion does not support";

/// Compiles Substrait plans to machine code, and runs them on Parquet and Arrow files
#[derive(Parser)]
#[command(name = "fusion", version, propagate_version = true, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a plan and write its result
    Run(Run),
    /// Show how a plan runs: its pipelines, their Loop IR or their assembly
    Explain(Explain),
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub job: Job,

    /// The result's format [default: by the output's extension, or table]
    #[arg(short, long, ignore_case = true)]
    pub format: Option<Format>,

    /// Write the result to this file, which appears only when it is complete
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    pub job: Job,

    /// What to show
    #[arg(long, value_name = "WHAT", default_value = "pipelines", ignore_case = true)]
    pub show: Detail,

    /// Run the plan too, and show the rows and time of each pipeline
    #[arg(long)]
    pub analyze: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Detail {
    /// The tree of operators
    Plan,
    /// Each pipeline's source, steps and sink
    Pipelines,
    /// The pipelines, with each loop's Loop IR
    Ir,
    /// The pipelines, with each loop's assembly for this CPU
    #[value(alias = "assembly")]
    Asm,
}

/// A plan and what it runs on.
#[derive(Args)]
pub struct Job {
    /// A Substrait plan, binary or JSON, or - to read it from standard input
    pub plan: PathBuf,

    /// A table of the plan: a Parquet or Arrow file, or a folder of them. May be repeated
    #[arg(long, value_name = "NAME=PATH", value_parser = OsStringValueParser::new().try_map(table))]
    pub table: Vec<(String, PathBuf)>,

    /// A folder that has the other tables as NAME.parquet, NAME.arrow or NAME/
    #[arg(long, value_name = "DIR")]
    pub tables: Option<PathBuf>,

    /// A dynamic parameter of the plan, such as 0=1998-09-02. May be repeated
    #[arg(long, value_name = "NUMBER=VALUE", value_parser = parameter)]
    pub param: Vec<(String, String)>,

    /// A dynamic parameter that is NULL. May be repeated
    #[arg(long, value_name = "NUMBER")]
    pub null: Vec<String>,

    /// How many threads to run on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = threads)]
    pub threads: Option<usize>,

    /// Keep within this much memory, such as 512m or 4g, by spilling to $TMPDIR
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    pub memory: Option<usize>,
}

fn table(argument: OsString) -> Result<(String, PathBuf), &'static str> {
    let mut parts = argument.as_bytes().splitn(2, |byte| *byte == b'=');
    match (parts.next().map(str::from_utf8), parts.next()) {
        (Some(Ok(name)), Some(path)) if !name.is_empty() && !path.is_empty() => {
            Ok((name.into(), OsStr::from_bytes(path).into()))
        }
        _ => Err("give the table's name and its path, as in lineitem=data/lineitem.parquet"),
    }
}

fn parameter(argument: &str) -> Result<(String, String), &'static str> {
    let (name, value) = argument.split_once('=').ok_or("give a number and a value, as in 0=42")?;
    Ok((name.into(), value.into()))
}

fn threads(argument: &str) -> anyhow::Result<usize> {
    Ok(frontend::check_threads(argument.parse()?)?)
}

fn memory(argument: &str) -> anyhow::Result<usize> {
    let bytes = frontend::parse_size(argument)?;
    anyhow::ensure!(bytes >= 1 << 20, "that is {bytes} bytes: give at least 1m, with its unit");
    Ok(bytes)
}
