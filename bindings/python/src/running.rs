//! Waits for a run without the GIL, and wakes to let Python handle signals.
//!
//! A run's threads may need the GIL, to read a Python iterator or to free an input. So nothing
//! here waits while it holds that.

use crate::errors::{detached, exception};
use fusion::arrow_array::RecordBatch;
use fusion::{Batches, Error, Pool};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::{ffi, prelude::*};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

/// The longest that Ctrl-C goes unnoticed.
pub const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// How long a cancelled run is given to end. It takes longer only if an input is stuck.
const PATIENCE: Duration = Duration::from_millis(500);

/// A run that has started. Dropping it cancels it.
pub struct Running {
    /// Nothing once it has ended.
    batches: Option<Batches>,
    checked: Instant,
}

impl Running {
    /// Calls `start` on another thread, since planning reads from the tables and may take long.
    pub fn start(
        py: Python<'_>,
        pool: &Pool,
        start: impl FnOnce() -> fusion::Result<Batches> + Send + 'static,
    ) -> PyResult<Running> {
        let (sender, started) = mpsc::channel();
        std::thread::Builder::new().spawn(move || sender.send(Error::catching_panics(start)))?;
        let started = Mutex::new(started);
        let wait = |timeout| started.lock().ok()?.recv_timeout(timeout).ok();
        loop {
            if let Some(batches) = py.detach(|| wait(CHECK_INTERVAL)) {
                let batches = Some(batches.map_err(exception)?);
                return Ok(Running { batches, checked: Instant::now() });
            }
            py.check_signals().inspect_err(|_| {
                pool.cancel();
                py.detach(|| drop(wait(PATIENCE)));
            })?;
        }
    }

    /// Reads the whole result.
    pub fn collect(mut self, py: Python<'_>) -> PyResult<Vec<RecordBatch>> {
        let mut all = Vec::new();
        while self.batches.is_some() {
            detached(py, || {
                let started = Instant::now();
                while started.elapsed() < CHECK_INTERVAL && self.wait(CHECK_INTERVAL) {
                    let Some(batch) = self.take()? else { break };
                    all.push(batch);
                }
                Ok(())
            })?;
            py.check_signals()?;
        }
        Ok(all)
    }

    /// The next batch, for a reader that may be on any thread, and may hold the GIL or not.
    pub fn next(&mut self) -> fusion::Result<Option<RecordBatch>> {
        while self.checked.elapsed() >= CHECK_INTERVAL || !self.wait(Duration::ZERO) {
            if on_python_thread(|py| py.check_signals().map_err(|error| raise_later(py, error)))
                .is_some_and(|outcome| outcome.is_err())
            {
                *self = Running { batches: None, checked: self.checked };
                return Err(Error::Cancelled);
            }
            self.checked = Instant::now();
            if without_gil(|| self.wait(CHECK_INTERVAL)) {
                break;
            }
        }
        self.take()
    }

    fn wait(&mut self, timeout: Duration) -> bool {
        self.batches.as_mut().is_none_or(|batches| batches.wait(timeout))
    }

    fn take(&mut self) -> fusion::Result<Option<RecordBatch>> {
        let batch = self.batches.as_mut().map_or(Ok(None), Batches::next_batch);
        if let Ok(None) = batch {
            self.batches = None;
        }
        batch
    }
}

impl Drop for Running {
    /// Threads that went on could call into an interpreter that is shutting down.
    fn drop(&mut self) {
        let Some(batches) = self.batches.take() else { return };
        let (stopping, stopped) = mpsc::channel::<()>();
        let stop = move || {
            batches.stop();
            drop(stopping);
        };
        if std::thread::Builder::new().spawn(stop).is_ok() {
            let mut stopped = Some(stopped);
            without_gil(|| stopped.take().map(|stopped| stopped.recv_timeout(PATIENCE)));
        }
    }
}

/// An exception cannot pass through Arrow's C interface, so Ctrl-C is pressed again for the
/// Python code that called the reader.
fn raise_later(py: Python<'_>, error: PyErr) {
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        // SAFETY: it only sets a flag, and may be called at any time.
        unsafe { ffi::PyErr_SetInterrupt() };
    } else {
        error.write_unraisable(py, None);
    }
}

/// Does nothing on a library's own thread, whose Python caller may hold the GIL while it waits.
fn on_python_thread<T>(work: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    // SAFETY: it reads a thread-local value, and needs no GIL.
    let is_known = unsafe { !ffi::PyGILState_GetThisThreadState().is_null() };
    is_known.then(|| Python::try_attach(work)).flatten()
}

fn without_gil<T: Send>(mut wait: impl FnMut() -> T + Send) -> T {
    on_python_thread(|py| py.detach(&mut wait)).unwrap_or_else(wait)
}
