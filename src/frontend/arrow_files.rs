//! A table of Arrow IPC files, of which each worker holds one batch at a time.

use super::{io_error, tables::Format};
use crate::parquet::{Split, parse_partition_value};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};
use fusion_core::{Condition, Error, Field, Result, Scalar, Statistics, invalid};
use fusion_runtime::{Column, Dictionary, MemoryTable, Position, ScanRequest, Selection};
use fusion_runtime::{ReaderTable, Source, Table};
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Seek};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

/// How much of a table is read to estimate its rows.
const SAMPLE_BYTES: u64 = 4 << 20;

/// Files whose partition values are still text.
pub(super) struct ArrowFiles(Arc<[Split]>);

impl ArrowFiles {
    pub fn new(splits: Vec<Split>) -> Self {
        ArrowFiles(splits.into())
    }
}

impl Table for ArrowFiles {
    fn scan(&self, request: &ScanRequest, workers: usize) -> Result<Vec<Box<dyn Source>>> {
        let (splits, columns) = (self.0.clone(), request.columns.clone());
        let queue =
            Arc::new(Mutex::new(Queue { splits, columns, opened: 0, open: None, taken: 0 }));
        let worker = |_| Box::new(Worker { queue: queue.clone(), file: None, batch: None }) as _;
        Ok((0..workers.max(1)).map(worker).collect())
    }

    fn statistics(&self, _: &[Field]) -> Result<Statistics> {
        let (mut rows, mut sampled, mut total) = (0, 0, 0);
        for Split { path, .. } in self.0.iter() {
            let length = path.metadata().map_err(|error| io_error(path, error))?.len();
            total += length;
            if sampled < SAMPLE_BYTES {
                let (mut reader, mut read) = (Reader::open(path, Some(Vec::new()))?, 0);
                while read < length.min(SAMPLE_BYTES) {
                    let batch = guarded(path, || reader.batches().next().transpose())?;
                    rows += batch.as_ref().map_or(0, RecordBatch::num_rows);
                    read = batch.and_then(|_| reader.position()).unwrap_or(length);
                }
                sampled += read;
            }
        }
        Ok(Statistics::of_rows((rows as f64 * total as f64 / sampled.max(1) as f64) as u64))
    }
}

/// A pipe can be read only once and in order, which only Arrow's stream format allows.
pub(super) fn open_pipe(path: &Path) -> Result<ReaderTable> {
    let mut pipe = BufReader::new(File::open(path).map_err(|error| io_error(path, error))?);
    if pipe.fill_buf().map_err(|error| io_error(path, error))?.first() != Some(&0xff) {
        return Err(invalid!("{}: a pipe must hold Arrow's IPC stream format", path.display()));
    }
    Ok(ReaderTable::new(Box::new(guarded(path, || StreamReader::try_new(pipe, None))?)))
}

/// Calls the IPC reader, which may panic on a damaged file.
fn guarded<T>(path: &Path, call: impl FnOnce() -> Result<T, ArrowError>) -> Result<T> {
    let damaged = |cause: String| invalid!("{}: the file is damaged: {cause}", path.display());
    match Error::catching_panics(|| Ok(call())) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(ArrowError::IoError(_, cause)))
            if !matches!(cause.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidInput) =>
        {
            Err(io_error(path, cause))
        }
        Ok(Err(other)) => Err(damaged(other.to_string())),
        Err(Error::Internal(panic)) => Err(damaged(panic)),
        Err(other) => Err(other),
    }
}

enum Reader {
    File(Box<FileReader<BufReader<File>>>),
    Stream(Box<StreamReader<BufReader<File>>>),
}

impl Reader {
    fn open(path: &Path, projection: Option<Vec<usize>>) -> Result<Reader> {
        let file = File::open(path).map_err(|error| io_error(path, error))?;
        match Format::of(path)? {
            Format::ArrowFile => guarded(path, || FileReader::try_new_buffered(file, projection))
                .map(|reader| Reader::File(reader.into())),
            Format::ArrowStream => {
                guarded(path, || StreamReader::try_new_buffered(file, projection))
                    .map(|reader| Reader::Stream(reader.into()))
            }
            Format::Parquet => {
                Err(invalid!("{}: a Parquet file is among Arrow files", path.display()))
            }
        }
    }

    fn position(&mut self) -> Option<u64> {
        match self {
            Reader::File(reader) => reader.get_mut().stream_position().ok(),
            Reader::Stream(reader) => reader.get_mut().stream_position().ok(),
        }
    }

    fn batches(&mut self) -> &mut dyn RecordBatchReader {
        match self {
            Reader::File(reader) => reader,
            Reader::Stream(reader) => reader,
        }
    }
}

/// How one file gives the requested columns.
struct Layout {
    split: Split,
    /// The file's columns that are read.
    projection: Vec<usize>,
    stored: ScanRequest,
    origins: Vec<Origin>,
}

enum Origin {
    /// A position among the stored columns.
    Stored(usize),
    Partition(Arc<Dictionary>),
}

impl Layout {
    fn new(split: &Split, schema: SchemaRef, columns: &[Field]) -> Result<Layout> {
        let (mut projection, mut stored, mut origins) = (Vec::new(), Vec::new(), Vec::new());
        for wanted in columns {
            if let Some(key) = wanted.position(split.constants.iter().map(|(key, _)| &**key))? {
                let value = match &split.constants[key].1 {
                    Scalar::Bytes(text) => parse_partition_value(text, wanted.data_type)?,
                    null => null.clone(),
                };
                let value = Dictionary::new(Column::scalar(&value, wanted.data_type));
                origins.push(Origin::Partition(value));
            } else {
                projection.extend(wanted.position(schema.fields().iter().map(|f| &**f.name()))?);
                origins.push(Origin::Stored(stored.len()));
                stored.push(wanted.clone());
            }
        }
        projection.sort_unstable();
        projection.dedup();
        let stored = ScanRequest { columns: stored, condition: Condition::All(Vec::new()) };
        // Checks names and types against all the file's columns, even if it has no batch.
        MemoryTable::new([RecordBatch::new_empty(schema)]).scan(&stored, 1)?;
        Ok(Layout { split: split.clone(), projection, stored, origins })
    }

    fn open(&self) -> Result<Reader> {
        Reader::open(&self.split.path, Some(self.projection.clone()))
    }
}

/// Hands out the batches of one file after another.
struct Queue {
    splits: Arc<[Split]>,
    columns: Vec<Field>,
    opened: usize,
    open: Option<(Arc<Layout>, Remaining)>,
    taken: u64,
}

enum Remaining {
    /// Workers read and decode these themselves.
    Blocks(std::ops::Range<usize>),
    /// A stream can only be read in order.
    Stream(Reader),
}

enum Morsel {
    Block(usize),
    Batch(RecordBatch),
}

impl Queue {
    fn take(&mut self) -> Result<Option<(u64, Arc<Layout>, Morsel)>> {
        loop {
            if let Some((layout, remaining)) = &mut self.open {
                let morsel = match remaining {
                    Remaining::Blocks(blocks) => blocks.next().map(Morsel::Block),
                    Remaining::Stream(reader) => {
                        guarded(&layout.split.path, || reader.batches().next().transpose())?
                            .map(Morsel::Batch)
                    }
                };
                if let Some(morsel) = morsel {
                    self.taken += 1;
                    return Ok(Some((self.taken - 1, layout.clone(), morsel)));
                }
            }
            let Some(split) = self.splits.get(self.opened) else { return Ok(None) };
            let mut whole = Reader::open(&split.path, None)?;
            let layout = Layout::new(split, whole.batches().schema(), &self.columns);
            let layout = layout.map_err(|error| invalid!("{}: {error}", split.path.display()))?;
            let remaining = match whole {
                Reader::File(file) => Remaining::Blocks(0..file.num_batches()),
                Reader::Stream(_) => Remaining::Stream(layout.open()?),
            };
            (self.open, self.opened) = (Some((layout.into(), remaining)), self.opened + 1);
        }
    }
}

struct Worker {
    queue: Arc<Mutex<Queue>>,
    /// The file whose block it read last.
    file: Option<(Arc<Layout>, Reader)>,
    batch: Option<Current>,
}

struct Current {
    layout: Arc<Layout>,
    source: Box<dyn Source>,
    position: Position,
    bytes: usize,
}

impl Worker {
    fn read_block(&mut self, layout: &Arc<Layout>, block: usize) -> Result<RecordBatch> {
        let known = self.file.take().filter(|(own, _)| Arc::ptr_eq(own, layout));
        let reader = known.map_or_else(|| layout.open(), |(_, reader)| Ok(reader))?;
        let path = &layout.split.path;
        let batch = match self.file.insert((layout.clone(), reader)) {
            (_, Reader::File(file)) => {
                guarded(path, || file.set_index(block).and_then(|()| file.next().transpose()))?
            }
            (_, Reader::Stream(_)) => None,
        };
        batch.ok_or_else(|| invalid!("{}: the file lacks batch {block}", path.display()))
    }
}

impl Source for Worker {
    fn advance(&mut self) -> Result<Option<Position>> {
        if let Some(current) = &mut self.batch
            && let Some(Position { rows, .. }) = current.source.advance()?
        {
            current.position.rows = rows;
            return Ok(Some(current.position));
        }
        self.batch = None;
        let next = self.queue.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        let Some((number, layout, morsel)) = next else { return Ok(None) };
        let batch = match morsel {
            Morsel::Block(block) => self.read_block(&layout, block)?,
            Morsel::Batch(batch) => batch,
        };
        // Columns are slices of one buffer, which each would count in full.
        let used = |column: &arrow_array::ArrayRef| column.to_data().get_slice_memory_size().ok();
        let bytes = batch.columns().iter().filter_map(used).sum();
        let source = MemoryTable::new([batch]).scan(&layout.stored, 1)?.remove(0);
        let position = Position { rows: 0, morsel: number };
        self.batch = Some(Current { layout, source, position, bytes });
        Ok(Some(position))
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        let current = self.batch.as_mut().ok_or_else(|| Error::Internal("no batch".into()))?;
        match &current.layout.origins[index] {
            Origin::Stored(position) => current.source.column(*position, selection),
            Origin::Partition(value) => {
                let rows = selection.map_or(current.position.rows, |kept| kept.rows().len());
                Column::repeated(value.clone(), rows)
            }
        }
    }

    fn bytes(&self) -> usize {
        self.batch.as_ref().map_or(0, |current| current.bytes)
    }
}
