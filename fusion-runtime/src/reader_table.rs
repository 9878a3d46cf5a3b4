//! A table whose batches arrive one after another, and are let go once they have been read.

use crate::arrow::{Importer, inner_names, own_bytes};
use crate::hosting::{block_on, lock};
use crate::memory_table::{MORSEL_ROWS, locate};
use crate::{BATCH_ROWS, Column, Position, ScanRequest, Selection, Source, Table};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, FieldRef, SchemaRef};
use fusion_core::{Error, Field, Result, Statistics, invalid};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

/// How far a table reads ahead to count its rows, in bytes and in batches.
const COUNTED_BYTES: usize = 64 << 20;
const COUNTED_BATCHES: usize = 4096;

/// The rows of a table whose end is not in sight.
pub(crate) const ENDLESS_ROWS: u64 = 1 << 32;

/// A reader or stream of Arrow batches as a table, for one run.
///
/// It reads only as far as the query needs, and keeps a batch only until each of the query's scans
/// has passed it. Clones share the reader.
#[derive(Clone)]
pub struct ReaderTable {
    schema: Option<SchemaRef>,
    state: Arc<Mutex<State>>,
}

/// What one call for the next batch gives.
pub(crate) enum Supplied {
    Batch(RecordBatch),
    /// No rows now, and nothing to wait for.
    Nothing,
    End,
}

type Supply = Box<dyn FnMut(&mut Context<'_>) -> Poll<Result<Supplied>> + Send>;

#[derive(Default)]
struct State {
    /// Taken out while a worker calls it, so that the others are never blocked by the lock.
    supply: Option<Supply>,
    end: Option<Result<()>>,
    kept: VecDeque<Arc<RecordBatch>>,
    /// How many batches came before those that are kept.
    released: usize,
    announced: usize,
    cursors: Vec<Cursor>,
    waiting: Vec<Waker>,
}

/// The next morsel of one scan.
#[derive(Default)]
struct Cursor {
    batch: usize,
    row: usize,
    morsel: u64,
}

impl ReaderTable {
    /// Makes a table of a reader, which is called on the threads of the run.
    pub fn new(mut reader: Box<dyn RecordBatchReader + Send>) -> Self {
        Self::checked(reader.schema(), move |_| Poll::Ready(reader.next()))
    }

    /// Makes a table of a stream. While that is pending, so is [`Compiled::stream`], and a run on
    /// threads waits.
    ///
    /// [`Compiled::stream`]: crate::Compiled::stream
    #[cfg(feature = "stream")]
    pub fn from_stream<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        schema: SchemaRef,
        stream: impl futures_core::Stream<Item = Result<RecordBatch, E>> + Send + 'static,
    ) -> Self {
        let mut stream = Box::pin(stream);
        let wrap = |error: E| ArrowError::ExternalError(error.into());
        Self::checked(schema, move |cx| stream.as_mut().poll_next(cx).map_err(wrap))
    }

    fn checked(
        schema: SchemaRef,
        mut next: impl FnMut(&mut Context<'_>) -> Poll<Option<Result<RecordBatch, ArrowError>>>
        + Send
        + 'static,
    ) -> Self {
        let declared = schema.clone();
        let table = Self::supplied(Box::new(move |cx| {
            Poll::Ready(match ready!(next(cx)) {
                Some(Ok(batch)) => check_schema(&batch, &declared).map(|()| Supplied::Batch(batch)),
                Some(Err(error)) => Err(reader_error(&error)),
                None => Ok(Supplied::End),
            })
        }));
        ReaderTable { schema: Some(schema), ..table }
    }

    /// A table whose batches may each have another schema.
    pub(crate) fn supplied(supply: Supply) -> Self {
        let state = State { supply: Some(supply), ..State::default() };
        ReaderTable { schema: None, state: Arc::new(Mutex::new(state)) }
    }

    /// Asks the supply for a batch, and tells whether anything came of it.
    fn read(&self, mut supply: Supply, cx: &mut Context<'_>) -> Poll<bool> {
        let supplied = Error::catching_panics(|| Ok(supply(cx))).unwrap_or_else(|panic| {
            let Error::Internal(text) = panic else { return Poll::Ready(Err(panic)) };
            Poll::Ready(Err(failure(format!("it panicked: {text}"))))
        });
        let mut state = lock(&self.state);
        let outcome = supplied.map(|supplied| {
            match supplied {
                Ok(Supplied::Batch(batch)) if batch.num_rows() > 0 => {
                    state.kept.push_back(Arc::new(batch))
                }
                Ok(Supplied::Batch(_) | Supplied::Nothing) => return false,
                end => state.end = Some(end.map(drop)),
            }
            true
        });
        state.supply = Some(supply);
        // A stream remembers one waker. It has ours, and we wake the others when it gives something.
        if outcome.is_pending() {
            state.wake_later(cx.waker());
            return outcome;
        }
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
        outcome
    }
}

fn check_schema(batch: &RecordBatch, declared: &SchemaRef) -> Result<()> {
    let (own, declared) = (batch.schema_ref().fields(), declared.fields());
    let agree = |(own, declared): &(&FieldRef, &FieldRef)| {
        let (a, b) = (own.data_type(), declared.data_type());
        own.name() == declared.name()
            && (a == b || a.equals_datatype(b) && inner_names(a) == inner_names(b))
    };
    match own.iter().zip(declared).find(|pair| !agree(pair)) {
        _ if own.len() != declared.len() => Err(invalid!(
            "a batch has {} columns, but its reader's schema has {}",
            own.len(),
            declared.len()
        )),
        Some((own, declared)) => Err(invalid!(
            "a batch has the column {:?} of {} where its reader's schema has {:?} of {}",
            own.name(),
            own.data_type(),
            declared.name(),
            declared.data_type()
        )),
        None => Ok(()),
    }
}

fn failure(cause: String) -> Error {
    let message = format!("the reader of an input failed: {cause}");
    Error::Io { kind: std::io::ErrorKind::Other, message }
}

/// Keeps the error of another query, and the kind of one from the system.
fn reader_error(error: &ArrowError) -> Error {
    match (error, failure(error.to_string())) {
        (ArrowError::IoError(_, cause), Error::Io { message, .. }) => {
            Error::Io { kind: cause.kind(), message }
        }
        (ArrowError::ExternalError(cause), _) => {
            cause.downcast_ref().cloned().unwrap_or_else(|| failure(cause.to_string()))
        }
        (_, other) => other,
    }
}

impl State {
    /// The next morsel of a scan, if its batch has arrived.
    fn take(&mut self, scan: usize) -> Option<(Arc<RecordBatch>, Range<usize>, u64)> {
        let cursor = &mut self.cursors[scan];
        let batch = self.kept.get(cursor.batch - self.released)?.clone();
        let (rows, morsel) =
            (cursor.row..batch.num_rows().min(cursor.row + MORSEL_ROWS), cursor.morsel);
        *cursor = match rows.end == batch.num_rows() {
            true => Cursor { batch: cursor.batch + 1, row: 0, morsel: morsel + 1 },
            false => Cursor { batch: cursor.batch, row: rows.end, morsel: morsel + 1 },
        };
        while self.cursors.len() >= self.announced
            && self.cursors.iter().all(|cursor| cursor.batch > self.released)
        {
            self.kept.pop_front();
            self.released += 1;
        }
        Some((batch, rows, morsel))
    }

    fn wake_later(&mut self, waker: &Waker) {
        if !self.waiting.iter().any(|known| known.will_wake(waker)) {
            self.waiting.push(waker.clone());
        }
    }
}

impl Table for ReaderTable {
    /// Reads up to 64 MB ahead, for as long as the input is not pending.
    fn statistics(&self, _: &[Field]) -> Result<Statistics> {
        let (mut counted, mut rows, mut bytes) = (0, 0, 0);
        for _ in 0..COUNTED_BATCHES {
            let mut state = lock(&self.state);
            for batch in state.kept.iter().skip(counted) {
                (rows, bytes) = (rows + batch.num_rows() as u64, bytes + own_bytes(batch));
                counted += 1;
            }
            if state.end.is_some() {
                return Ok(Statistics::of_rows(rows));
            }
            let Some(supply) = state.supply.take_if(|_| bytes < COUNTED_BYTES) else { break };
            drop(state);
            if self.read(supply, &mut Context::from_waker(Waker::noop())).is_pending() {
                break;
            }
        }
        Ok(Statistics::of_rows(ENDLESS_ROWS))
    }

    fn announce_scan(&self) {
        lock(&self.state).announced += 1;
    }

    fn scan(&self, request: &ScanRequest, workers: usize) -> Result<Vec<Box<dyn Source>>> {
        for (wanted, schema) in request.columns.iter().zip(self.schema.iter().cycle()) {
            locate(schema, wanted)?;
        }
        let mut state = lock(&self.state);
        if state.released > 0 {
            return Err(invalid!(
                "an earlier run has used up a table's reader: give each run a new one, \
                 or use a MemoryTable"
            ));
        }
        state.cursors.push(Cursor::default());
        let scan = Arc::new(Scan {
            table: self.clone(),
            index: state.cursors.len() - 1,
            columns: request.columns.clone(),
            is_shared: workers > 1,
        });
        let source = |_| -> Box<dyn Source> {
            let (scan, columns) = (scan.clone(), Vec::new());
            let (batch, schema, current) = (None, None, 0..0);
            Box::new(ReaderSource { scan, batch, schema, columns, current, end: 0, morsel: 0 })
        };
        Ok((0..workers).map(source).collect())
    }
}

struct Scan {
    table: ReaderTable,
    index: usize,
    columns: Vec<Field>,
    is_shared: bool,
}

impl Drop for Scan {
    /// A scan that has ended early must not hold batches back.
    fn drop(&mut self) {
        lock(&self.table.state).cursors[self.index].batch = usize::MAX;
    }
}

struct ReaderSource {
    scan: Arc<Scan>,
    batch: Option<Arc<RecordBatch>>,
    /// The last batch's schema, and where that has each requested column.
    schema: Option<SchemaRef>,
    columns: Vec<(usize, Importer)>,
    current: Range<usize>,
    end: usize,
    morsel: u64,
}

impl ReaderSource {
    fn begin(&mut self, batch: Arc<RecordBatch>) -> Result<()> {
        let schema = batch.schema_ref();
        if self.schema.as_ref() != Some(schema) {
            let column = |wanted| Ok((locate(schema, wanted)?, Importer::default()));
            self.columns = self.scan.columns.iter().map(column).collect::<Result<_>>()?;
            self.schema = Some(schema.clone());
        }
        self.batch = Some(batch);
        Ok(())
    }

    /// Takes the next morsel, or none if that gives the run other work to do first. It tells
    /// whether the scan goes on.
    fn next_morsel(&mut self, cx: &mut Context<'_>) -> Poll<Result<bool>> {
        self.batch = None;
        loop {
            let mut state = lock(&self.scan.table.state);
            if let Some((batch, rows, morsel)) = state.take(self.scan.index) {
                drop(state);
                (self.current, self.end, self.morsel) = (rows.start..rows.start, rows.end, morsel);
                return Poll::Ready(self.begin(batch).map(|()| true));
            }
            // Before it waits or fails, a worker reports that it is past all earlier morsels, so
            // that their results go out.
            let next = state.cursors[self.scan.index].morsel;
            if self.scan.is_shared && std::mem::replace(&mut self.morsel, next) != next {
                return Poll::Ready(Ok(true));
            }
            if let Some(end) = &state.end {
                return Poll::Ready(end.clone().map(|()| false));
            }
            let Some(supply) = state.supply.take() else {
                state.wake_later(cx.waker());
                return Poll::Pending;
            };
            drop(state);
            if !ready!(self.scan.table.read(supply, cx)) {
                return Poll::Ready(Ok(true));
            }
        }
    }
}

impl Source for ReaderSource {
    fn advance(&mut self) -> Result<Option<Position>> {
        block_on(|cx| self.poll_advance(cx))
    }

    fn poll_advance(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Position>>> {
        if self.current.end == self.end && !ready!(self.next_morsel(cx))? {
            return Poll::Ready(Ok(None));
        }
        self.current = self.current.end..self.end.min(self.current.end + BATCH_ROWS);
        Poll::Ready(Ok(Some(Position { rows: self.current.len(), morsel: self.morsel })))
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        let batch = self.batch.as_ref().ok_or_else(|| invalid!("a source has no batch"))?;
        let (position, importer) = &mut self.columns[index];
        importer.read(batch.column(*position), (self.current.start, self.current.len()), selection)
    }
}
