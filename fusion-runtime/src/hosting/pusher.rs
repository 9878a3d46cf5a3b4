//! A run whose host pushes the batches of one table.

use super::lock;
use crate::reader_table::Supplied;
use crate::{Batch, Compiled, Driver, Inputs, Progress, ReaderTable};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use fusion_core::program::{Origin, Pipeline};
use fusion_core::{Error, Result, find_name, invalid};
use std::sync::{Arc, Mutex};
use std::task::Poll;

/// A run that is given one table a batch at a time, and works on the caller's thread as its
/// results are taken. Scans, filters, projections and probes give each batch's rows at once.
/// Aggregates, sorts and a join that has spilled give theirs at the end.
pub struct Pusher {
    driver: Driver,
    schema: SchemaRef,
    inlet: Arc<Mutex<Inlet>>,
    /// How the run ended, if it has.
    end: Option<Result<()>>,
}

#[derive(Default)]
struct Inlet {
    batch: Option<RecordBatch>,
    is_closed: bool,
    /// Whether the run has asked for a batch, and there was none.
    is_starved: bool,
}

/// The results that the batches so far give. Each is computed when it is asked for.
#[must_use = "the run works only as its results are taken"]
pub struct Results<'a>(&'a mut Pusher);

impl Compiled {
    /// Starts a run whose table `table` is pushed. `inputs` has the other tables.
    pub fn pusher(&self, table: &str, inputs: Inputs) -> Result<Pusher> {
        let scanned = |pipeline: &Pipeline| match &pipeline.origin {
            Origin::Table { name, .. } => Some(name.clone()),
            _ => None,
        };
        let mut names: Vec<_> = self.program().pipelines.iter().filter_map(scanned).collect();
        names.sort_unstable();
        names.dedup();
        let position = find_name(table, names.iter().map(String::as_str))?
            .ok_or_else(|| invalid!("the query reads no table {table:?}, only {names:?}"))?;
        let inlet = Arc::<Mutex<Inlet>>::default();
        let read = inlet.clone();
        let pushed = ReaderTable::supplied(Box::new(move |_| {
            let mut inlet = lock(&read);
            Poll::Ready(Ok(match inlet.batch.take() {
                Some(batch) => Supplied::Batch(batch),
                None if inlet.is_closed => Supplied::End,
                None => {
                    inlet.is_starved = true;
                    Supplied::Nothing
                }
            }))
        }));
        let driver = self.start(inputs.table(names.swap_remove(position), pushed))?;
        Ok(Pusher { driver, schema: self.arrow_schema().clone(), inlet, end: None })
    }
}

impl Pusher {
    /// Gives the run its next batch. It refuses one while the last still waits, so take the results
    /// to their end first. A run that [is done](Pusher::is_done) ignores it.
    pub fn push(&mut self, batch: RecordBatch) -> Result<Results<'_>> {
        let mut inlet = lock(&self.inlet);
        match &self.end {
            Some(Err(error)) => return Err(error.clone()),
            _ if inlet.is_closed => return Err(invalid!("a batch was pushed after the end")),
            Some(Ok(())) => {}
            None if inlet.batch.is_some() => {
                return Err(invalid!(
                    "a batch was pushed before the last one's results were taken"
                ));
            }
            None => (inlet.batch, inlet.is_starved) = (Some(batch), false),
        }
        drop(inlet);
        Ok(Results(self))
    }

    /// Pushes a batch, and returns all results that are then ready as one, which may be empty.
    pub fn push_whole(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        let Results(pusher) = self.push(batch)?;
        let parts = std::iter::from_fn(|| pusher.next_rows()).collect::<Result<Vec<_>>>()?;
        let whole = Error::catching_panics(|| match <[Batch; 1]>::try_from(parts) {
            Ok([only]) => only.to_arrow(&self.schema),
            Err(parts) if parts.is_empty() => Ok(RecordBatch::new_empty(self.schema.clone())),
            Err(parts) => Batch::concat(parts)?.to_arrow(&self.schema),
        });
        whole.inspect_err(|error| self.end = Some(Err(error.clone())))
    }

    /// The results that have not been taken yet.
    pub fn results(&mut self) -> Results<'_> {
        Results(self)
    }

    /// Ends the table, and returns the remaining results.
    pub fn finish(&mut self) -> Results<'_> {
        let mut inlet = lock(&self.inlet);
        (inlet.is_closed, inlet.is_starved) = (true, false);
        drop(inlet);
        Results(self)
    }

    /// Whether it would take a batch now, and has a use for one.
    pub fn wants_input(&self) -> bool {
        let inlet = lock(&self.inlet);
        self.end.is_none() && !inlet.is_closed && inlet.batch.is_none()
    }

    /// Whether the run has ended: by `finish`, by an error, or because a limit has its rows.
    pub fn is_done(&self) -> bool {
        self.end.is_some()
    }

    /// The schema of its results.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn next_rows(&mut self) -> Option<Result<Batch>> {
        while self.end.is_none() && !lock(&self.inlet).is_starved {
            match self.driver.step() {
                Ok(Progress::Batch(batch)) => return Some(Ok(batch)),
                Ok(Progress::Working) => {}
                Ok(Progress::Done) => self.end = Some(Ok(())),
                Err(error) => {
                    self.end = Some(Err(error.clone()));
                    return Some(Err(error));
                }
            }
        }
        None
    }
}

impl Iterator for Results<'_> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.0.next_rows()?.and_then(|rows| rows.to_arrow(&self.0.schema));
        Some(batch.inspect_err(|error| self.0.end = Some(Err(error.clone()))))
    }
}
