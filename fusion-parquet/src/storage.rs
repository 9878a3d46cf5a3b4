//! Where the bytes of files come from.

use crate::{Counters, ahead::Span, io_error, table::lock};
use fusion_core::{Result, invalid};
use std::sync::{Arc, Mutex, Weak};
use std::{fmt::Debug, fs::File, io, ops::Range, path::Path};

/// This much of a distant file's end is fetched at once, to get most footers in one request.
const TAIL_BYTES: u64 = 128 << 10;

/// A file system or object store.
pub trait Storage: Debug + Send + Sync {
    /// Opens a file for reading. Several are opened before any is asked for its size, so a slow
    /// store may return at once and finish in the background.
    fn open(&self, path: &Path) -> io::Result<Box<dyn RangeReader>>;
}

/// An open file, which several threads read at once.
pub trait RangeReader: Send + Sync {
    /// Its size in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Fills all of `buffer` with the bytes from `offset`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Starts to read a range in the background, if requests are slow. A scan of such a file joins
    /// its small reads, and asks for them before it needs them.
    fn fetch(&self, _range: Range<u64>) -> Option<Box<dyn Fetch>> {
        None
    }
}

/// A read that is under way. Dropping it gives it up.
pub trait Fetch: Send {
    /// Waits for it, and fills all of `buffer` from `offset` bytes into its range.
    fn copy(&mut self, offset: usize, buffer: &mut [u8]) -> io::Result<()>;
}

/// The local file system. Files are read and never mapped, so truncating one cannot crash us.
#[derive(Debug, Clone, Copy)]
pub struct LocalFiles;

impl Storage for LocalFiles {
    fn open(&self, path: &Path) -> io::Result<Box<dyn RangeReader>> {
        Ok(Box::new(File::open(path)?))
    }
}

impl RangeReader for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, buffer, offset)
    }
}

/// An open file whose reads are counted.
pub(crate) struct Input {
    reader: Box<dyn RangeReader>,
    pub size: u64,
    counters: Arc<Counters>,
    /// The end of a file that can be fetched.
    tail: Option<Arc<Span>>,
    /// What is being fetched for the row groups that are read now or soon.
    spans: Mutex<Vec<Weak<Span>>>,
}

impl Input {
    pub fn new(reader: Box<dyn RangeReader>, counters: &Arc<Counters>) -> Result<Self> {
        let (size, counters) = (reader.size().map_err(io_error)?, counters.clone());
        let mut input = Input { size, reader, counters, tail: None, spans: Mutex::default() };
        input.tail = input.expect(size.saturating_sub(TAIL_BYTES)..size, TAIL_BYTES);
        Ok(input)
    }

    /// The bytes before these may be worth fetching ahead.
    pub fn distant_end(&self) -> Option<u64> {
        self.tail.as_ref().map(|tail| tail.range.start)
    }

    /// Serves reads in `range` from fetches of `piece` bytes each, while the result is held.
    pub fn expect(&self, range: Range<u64>, piece: u64) -> Option<Arc<Span>> {
        let span = Arc::new(Span::start(self, range, piece)?);
        let mut spans = lock(&self.spans);
        spans.retain(|span| span.strong_count() > 0);
        spans.push(Arc::downgrade(&span));
        Some(span)
    }

    pub fn fetch(&self, range: Range<u64>) -> Option<Box<dyn Fetch>> {
        let bytes = range.end - range.start;
        self.reader.fetch(range).inspect(|_| self.counters.bytes_read.add(bytes))
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.fill(offset, buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                io_error(io::Error::new(error.kind(), "the file became shorter while it was read"))
            }
            _ => io_error(error),
        })
    }

    fn fill(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while self.tail.is_some() && !buffer.is_empty() {
            let holds = |span: &Arc<Span>| span.range.contains(&offset);
            let span = lock(&self.spans).iter().filter_map(Weak::upgrade).find(holds);
            match span.map_or(Ok(0), |span| span.read(self, offset, buffer))? {
                0 => break,
                done => (offset, buffer) = (offset + done as u64, &mut buffer[done..]),
            }
        }
        if buffer.is_empty() {
            return Ok(());
        }
        self.counters.bytes_read.add(buffer.len() as u64);
        self.reader.read_at(offset, buffer)
    }

    /// Reads a range that the file's metadata gave, and that may be wrong.
    pub fn read(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        if offset.saturating_add(len) > self.size {
            return Err(invalid!("{len} bytes at offset {offset} lie outside the file"));
        }
        let mut bytes = vec![0; len as usize];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }
}
