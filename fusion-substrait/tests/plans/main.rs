//! Runs plans over `data/lineitem.parquet`. `data/generate.py` says where the answers are from.

mod build;
mod meanings;
mod producers;
mod refusals;
mod relations;
mod standard;
mod windows;

use fusion::{Inputs, Progress, Query, Result, Scalar, parquet::ParquetTable};
use std::path::{Path, PathBuf};

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// A line for each row, with values as the engine stores them.
fn run_with(query: &Query, inputs: Inputs) -> Result<String> {
    let table = ParquetTable::open(data("lineitem.parquet"))?;
    let mut driver = fusion::jit::compile(query)?.start(inputs.table("lineitem", table))?;
    let mut text = String::new();
    loop {
        match driver.step()? {
            Progress::Done => return Ok(text),
            Progress::Working => {}
            Progress::Batch(batch) => {
                for row in 0..batch.rows {
                    let values = batch.columns.iter().map(|column| match column.get(row) {
                        Scalar::Float(value) => format!("{value:.9}"),
                        other => other.to_string(),
                    });
                    text += &(values.collect::<Vec<_>>().join(" ") + "\n");
                }
            }
        }
    }
}

fn run(query: &Query) -> Result<String> {
    run_with(query, Inputs::new())
}
