//! One line on a terminal that says how far a run is.

use fusion::Pool;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(100);
const ERASE_TO_END: &str = "\x1b[K";

/// Dropping it erases the line.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    /// Shows nothing unless standard error is a terminal.
    pub fn start(pool: Pool) -> Progress {
        if !io::stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|it| it == "dumb") {
            return Progress(None);
        }
        let (running, stopped) = mpsc::channel();
        let started = Instant::now();
        let show = move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                draw(&format!(
                    "{:.1} s, {} MB",
                    started.elapsed().as_secs_f64(),
                    pool.used() >> 20
                ));
            }
            draw("");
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

/// A run does not fail because its progress cannot be shown.
fn draw(line: &str) {
    let _ = io::stderr().write_all(format!("\r{line}{ERASE_TO_END}").as_bytes());
}
