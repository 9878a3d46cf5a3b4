//! `fusion run`.

use crate::format::{self, Format};
use crate::{Misuse, arguments::Run, destination::Destination, job, job::Started, memory};
use anyhow::{Context, Result, bail};
use std::io::{self, IsTerminal};
use std::path::Path;

pub fn run(arguments: &Run) -> Result<()> {
    let Run { job, format, output } = arguments;
    let output = output.as_deref().filter(|path| *path != Path::new("-"));
    let format = format.map_or_else(|| output.map_or(Ok(Format::Table), format_of), Ok)?;
    let prepared = job.prepare()?;
    let tables = job.open(&prepared)?;

    let name = output.map_or("the result".into(), Path::to_string_lossy);
    let failed = |error: anyhow::Error| plain(error).context(format!("cannot write {name}"));
    let destination = output.map_or_else(Destination::standard_output, Destination::open);
    let destination = destination.with_context(|| format!("cannot write {name}"))?;
    let to_terminal = destination.file.is_terminal();
    if to_terminal && format.is_binary() {
        bail!(Misuse("a terminal cannot show that format: give --output FILE, or a pipe".into()));
    }
    let read = || tables.iter().map(|table| &table.path).chain([&job.plan]);
    if let Some(input) = read().find(|input| destination.replaces(input)) {
        bail!(Misuse(format!("the output {name} would overwrite the input {}", input.display())));
    }

    let compiled = prepared.compile(&job::inputs(&tables))?;
    let Started { mut batches, mut progress, .. } = job.start(&prepared, &compiled, tables)?;
    let buffer = memory::output_buffer(job.memory);
    let mut writer = format::writer(format, &destination.file, compiled.arrow_schema(), buffer)
        .map_err(failed)?;
    // What reads a pipe may print to the terminal too.
    let shares_terminal = to_terminal || !destination.file.metadata().is_ok_and(|it| it.is_file());
    while let Some(batch) = batches.next_batch()? {
        if shares_terminal {
            progress.stop();
        }
        writer.write(&batch).map_err(failed)?;
    }
    progress.stop();
    writer.finish().map_err(failed)?;
    destination.commit().map_err(|error| failed(error.into()))
}

fn format_of(output: &Path) -> Result<Format> {
    let is_stream = || {
        output.starts_with("/dev") && output.extension().is_none()
            || output.metadata().is_ok_and(|found| !found.is_file())
    };
    let format = output.extension().and_then(Format::from_extension);
    format.or_else(|| is_stream().then_some(Format::Table)).ok_or_else(|| {
        Misuse(format!("the name {} tells no format: give --format", output.display())).into()
    })
}

/// The system's own error, without what a writer has wrapped it in.
fn plain(error: anyhow::Error) -> anyhow::Error {
    let code = error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
    code.map_or(error, |code| io::Error::from_raw_os_error(code).into())
}
