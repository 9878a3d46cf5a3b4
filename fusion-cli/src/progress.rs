//! One line on a terminal that says how far a run is.

use crate::{format::printable, job::Opened};
use fusion::{Metrics, PipelineMetrics, Pool};
use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(100);

/// Dropping it erases the line.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    /// Shows nothing unless standard error is a terminal.
    pub fn start(tables: Vec<Opened>, metrics: Arc<Metrics>, pool: Pool) -> Progress {
        if !io::stderr().is_terminal() {
            return Progress(None);
        }
        let (running, stopped) = mpsc::channel();
        let show = move || {
            let (started, mut line) = (Instant::now(), Line::default());
            let mut watch = Watch { tables, sizes: HashMap::new(), before: Vec::new(), busy: 0 };
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let (seconds, work) = (started.elapsed(), watch.describe(metrics.pipelines()));
                let spilled = match pool.spilled() >> 20 {
                    0 => String::new(),
                    spilled => format!(", {spilled} MB spilled"),
                };
                line.draw(&format!("{seconds:.1?}, {work}{spilled}"));
            }
            line.draw("");
        };
        Progress(thread::Builder::new().spawn(show).ok().map(|thread| (running, thread)))
    }

    pub fn stop(&mut self) {
        if let Some((running, thread)) = self.0.take() {
            drop(running);
            let _ = thread.join();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Finds the pipeline that is at work by which figures change.
struct Watch {
    tables: Vec<Opened>,
    /// The rows of the tables that have been asked for them.
    sizes: HashMap<String, Option<u64>>,
    before: Vec<PipelineMetrics>,
    busy: usize,
}

impl Watch {
    fn describe(&mut self, now: Vec<PipelineMetrics>) -> String {
        let rows_before = |index: usize| self.before.get(index).map_or(0, |own| own.rows_in);
        let moved = (0..now.len()).filter(|&index| now[index].rows_in > rows_before(index));
        self.busy = moved.max_by_key(|&index| now[index].table.is_some()).unwrap_or(self.busy);
        self.before = now;
        let Some(PipelineMetrics { table, rows_in, .. }) = self.before.get(self.busy).cloned()
        else {
            return "starting".into();
        };
        let scan = table.map_or(String::new(), |name| {
            let size = self.size(&name).filter(|&size| size >= rows_in.max(1));
            let share = size.map_or(String::new(), |size| format!(" ({}%)", rows_in * 100 / size));
            format!(" of {:.20}{share}", printable(&name))
        });
        format!("step {} of {}: {rows_in} rows{scan}", self.busy + 1, self.before.len())
    }

    fn size(&mut self, name: &str) -> Option<u64> {
        // Asking a pipe would read from it.
        let is_stored = |it: &&Opened| it.name == name && (it.path.is_file() || it.path.is_dir());
        let ask = || self.tables.iter().find(is_stored)?.table.statistics(&[]).ok()?.rows;
        *self.sizes.entry(name.into()).or_insert_with(ask)
    }
}

/// It is redrawn with spaces and returns alone, which any terminal understands.
#[derive(Default)]
struct Line {
    width: usize,
}

impl Line {
    fn draw(&mut self, text: &str) {
        let width = std::mem::replace(&mut self.width, unicode_width::UnicodeWidthStr::width(text));
        if width + self.width > 0 {
            let erase = " ".repeat(width);
            // A run does not fail because its progress cannot be shown.
            let _ = io::stderr().write_all(format!("\r{erase}\r{text}").as_bytes());
        }
    }
}
