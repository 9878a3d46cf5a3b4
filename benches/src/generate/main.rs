//! Writes the benchmarks' tables as Parquet, and the TPC-H queries as SQL.

mod logs;
mod numbers;
mod operators;
mod tpcds;
mod tpch;
mod tpch_queries;
mod write;

use std::path::Path;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["table", suite, scale, name, file] => {
            let table = match (suite, name) {
                ("tpch", _) => tpch::table(name, scale.parse()?)?,
                ("tpcds", _) => tpcds::table(name, scale.parse()?)?,
                ("logs", "requests") => logs::table(scale.parse()?),
                ("expressions", "numbers") => numbers::table(scale.parse()?),
                ("operators", "facts") => operators::facts(scale.parse()?),
                ("operators", "others") => operators::others(scale.parse()?),
                ("operators", "keys") => operators::keys(),
                _ => bail!("there is no table {name} in a suite called {suite}"),
            };
            write::file(Path::new(file), &table)
        }
        ["queries", scale, folder] => tpch_queries::write(scale.parse()?, Path::new(folder)),
        _ => bail!("usage: generate table SUITE SCALE NAME FILE | generate queries SCALE FOLDER"),
    }
}
