//! The `fusion` command, which runs and explains Substrait plans.

mod arguments;
mod destination;
mod explain;
mod format;
mod job;
mod memory;
mod progress;
mod run;

use arguments::{Arguments, Command};
use clap::Parser;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

/// A mistake in the command line that shows only once it has been parsed.
#[derive(Debug)]
struct Misuse(String);

impl std::fmt::Display for Misuse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    // Every panic is caught and reported, and a damaged file can cause one in a library.
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|level| level == "0") {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let outcome = fusion::Error::catching_panics(|| {
        Ok(match command {
            Command::Run(run) => run::run(&run),
            Command::Explain(explain) => explain::explain(&explain),
        })
    });
    match outcome.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => report(&error),
    }
}

fn report(error: &anyhow::Error) -> ExitCode {
    // The reader has all that it wants, as `head` has.
    if error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    // If standard error is closed too, the status is all that can be said.
    let _ = writeln!(io::stderr(), "error: {}", format::printable(&format!("{error:#}")));
    ExitCode::from(match error.downcast_ref() {
        _ if error.is::<Misuse>() => 2,
        Some(fusion::Error::Unsupported(_)) => 3,
        _ => 1,
    })
}
