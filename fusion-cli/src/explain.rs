//! `fusion explain`.

use crate::arguments::{Detail, Explain};
use anyhow::{Context, Result};
use fusion::core::program::Program;
use std::io::{self, Write};

pub fn explain(arguments: &Explain) -> Result<()> {
    let Explain { job, show, .. } = arguments;
    let prepared = job.prepare()?;
    let query = prepared.query();
    let program = Program::new(query)?;
    let text = match show {
        Detail::Plan => query.plan().to_string(),
        Detail::Pipelines => program.to_string(),
        Detail::Ir => format!("{program:#}"),
        Detail::Asm => program.with_listings(&fusion::jit::assembly),
    };
    io::stdout().write_all(text.as_bytes()).context("cannot write the explanation")
}
