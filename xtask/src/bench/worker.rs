//! Runs an engine in a process of its own. The process prints one JSON object a query, on one line:
//!
//! | field | |
//! |---|---|
//! | `query` | its name |
//! | `error` | why it failed, in place of all below |
//! | `seconds` | the time of each run |
//! | `rows`, `order`, `cut` | the answer, as `answers` describes it |
//! | `operators` | in Spark, the names of the final plan's operators |
//! | `executor_peak_bytes` | where a separate executor ran it, that process's peak so far |
//! | `written_bytes` | the size of the Parquet files that a statement wrote |
//! | `compile_seconds`, `variants` | what was compiled |

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// What an engine did with one query.
#[derive(Clone)]
pub struct Outcome(pub Value);

impl Outcome {
    pub fn query(&self) -> &str {
        self.0["query"].as_str().unwrap_or_default()
    }

    pub fn error(&self) -> Option<&str> {
        self.0["error"].as_str()
    }

    pub fn list(&self, field: &str) -> &[Value] {
        self.0[field].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn operators(&self) -> impl Iterator<Item = &str> {
        self.list("operators").iter().filter_map(Value::as_str)
    }

    pub fn seconds(&self) -> impl Iterator<Item = f64> {
        self.list("seconds").iter().filter_map(Value::as_f64)
    }
}

/// What an engine did in all its processes.
pub struct Engine {
    pub name: String,
    pub outcomes: Vec<Outcome>,
    pub peak_resident_bytes: u64,
}

impl Engine {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), outcomes: Vec::new(), peak_resident_bytes: 0 }
    }

    /// Runs one process, showing each query as it ends. A failure keeps the outcomes so far.
    pub fn measure(&mut self, command: &mut Command) -> Result<()> {
        let child = command.stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("starting {}", self.name))?;
        for line in BufReader::new(child.stdout.take().context("no pipe")?).split(b'\n') {
            let line = line?;
            match serde_json::from_slice(&line).map(Outcome) {
                Ok(outcome) if !outcome.query().is_empty() => self.record(outcome),
                _ => eprintln!("{}", String::from_utf8_lossy(&line)),
            }
        }
        let (status, peak) = wait(child.id())?;
        let executor = self.outcomes.iter().filter_map(|o| o.0["executor_peak_bytes"].as_u64());
        self.peak_resident_bytes = executor.max().unwrap_or(self.peak_resident_bytes.max(peak));
        ensure!(status.success(), "the process of {} failed ({status})", self.name);
        Ok(())
    }

    pub fn record(&mut self, outcome: Outcome) {
        let times: Vec<_> = outcome.seconds().map(|seconds| format!("{seconds:.3} s")).collect();
        let shown = outcome.error().map_or(times.join(", "), |error| format!("failed: {error}"));
        eprintln!("    {} {}: {shown}", self.name, outcome.query());
        self.outcomes.push(outcome);
    }

    pub fn of(&self, query: &str) -> impl Iterator<Item = &Outcome> {
        self.outcomes.iter().filter(move |outcome| outcome.query() == query)
    }

    pub fn best_seconds(&self, query: &str) -> Option<f64> {
        self.of(query).flat_map(Outcome::seconds).reduce(f64::min)
    }

    pub fn first_seconds(&self, query: &str) -> Option<f64> {
        self.of(query).flat_map(Outcome::seconds).next()
    }

    pub fn to_json(&self) -> Value {
        let outcomes: Vec<_> = self.outcomes.iter().map(|outcome| &outcome.0).collect();
        json!({"name": self.name, "peak_resident_bytes": self.peak_resident_bytes, "outcomes": outcomes})
    }
}

/// Waits for a child, and returns its peak resident size in bytes beside its status.
fn wait(id: u32) -> io::Result<(ExitStatus, u64)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, so zeros are a value of it.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values of the types that `wait4` writes.
    if unsafe { libc::wait4(id as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Ok((ExitStatus::from_raw(status), usage.ru_maxrss as u64 * unit))
}
