//! The pages of a column chunk: their headers, and their bytes on demand.

use crate::buffers::{BufferPool, PageBuffer};
use crate::codec::{self, Decompressor};
use crate::storage::Input;
use crate::thrift::{Kind, STRUCT, Stop, Walker};
use fusion_core::{Result, invalid, unsupported};
use parquet::basic::{CompressionCodec as Codec, Encoding};
use parquet::schema::types::ColumnDescriptor;
use std::{ops::Range, sync::Arc};

/// The least that is read at once, so that small pages share a read.
const WINDOW: usize = 4096;
/// What is read beyond a page, to get the next header with it.
const HEADER_GUESS: usize = 256;
/// A page up to this size is believed even if its chunk claims to be smaller.
const PLAUSIBLE_SIZE: usize = 16 << 20;

/// What one source's column readers share.
pub struct Workspace {
    pub pool: BufferPool,
    decompressor: Decompressor,
    compressed: Vec<u8>,
}

impl Workspace {
    pub fn new(columns: usize) -> Self {
        Workspace {
            pool: BufferPool::new(columns),
            decompressor: Decompressor::default(),
            compressed: Vec::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.pool.bytes() + self.compressed.capacity()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum PageKind {
    Dictionary,
    DataV1,
    DataV2,
    #[default]
    Other,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Header {
    pub kind: PageKind,
    /// Rows of a data page, or entries of a dictionary.
    pub count: usize,
    /// The size after decompression.
    pub size: usize,
    /// In version 2, the sizes of the repetition and definition levels, which are not compressed.
    pub level_sizes: [usize; 2],
    encoding: usize,
    level_encodings: [usize; 2],
    stored_size: usize,
    stored_raw: bool,
    /// Where the bytes after the header start.
    offset: u64,
}

impl Header {
    fn parse(walker: &mut Walker<'_>) -> Result<Self, Stop> {
        let (mut header, mut stated_kind) = (Header::default(), None);
        walker.fields(STRUCT, |walker, id, kind| match id {
            1 => walker.size(kind).map(|code| stated_kind = Some(code)),
            2 => walker.size(kind).map(|size| header.size = size),
            3 => walker.size(kind).map(|size| header.stored_size = size),
            5 => header.parse_details(PageKind::DataV1, walker, kind),
            7 => header.parse_details(PageKind::Dictionary, walker, kind),
            8 => header.parse_details(PageKind::DataV2, walker, kind),
            _ => walker.skip(kind),
        })?;
        match (stated_kind, header.kind) {
            (Some(0), PageKind::DataV1)
            | (Some(1 | 4..), PageKind::Other)
            | (Some(2), PageKind::Dictionary)
            | (Some(3), PageKind::DataV2) => Ok(header),
            _ => Err(Stop::Malformed),
        }
    }

    fn parse_details(
        &mut self,
        page: PageKind,
        walker: &mut Walker<'_>,
        kind: Kind,
    ) -> Result<(), Stop> {
        use PageKind::*;
        self.kind = page;
        walker.fields(kind, |walker, id, kind| {
            let field = match (page, id) {
                (_, 1) => &mut self.count,
                (DataV1 | Dictionary, 2) | (DataV2, 4) => &mut self.encoding,
                (DataV1, 3) => &mut self.level_encodings[1],
                (DataV1, 4) => &mut self.level_encodings[0],
                (DataV2, 5) => &mut self.level_sizes[1],
                (DataV2, 6) => &mut self.level_sizes[0],
                (DataV2, 7) => return walker.boolean(kind).map(|is| self.stored_raw = !is),
                _ => return walker.skip(kind),
            };
            walker.size(kind).map(|value| *field = value)
        })
    }

    pub fn encoding(&self) -> Result<Encoding> {
        let known = Encoding::VARIANTS.iter().find(|&&known| known as usize == self.encoding);
        known.copied().ok_or_else(|| invalid!("a page has the unknown encoding {}", self.encoding))
    }

    pub fn has_codes(&self) -> bool {
        matches!(self.encoding(), Ok(Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY))
    }

    /// Where in its page the repetition and the definition levels are. The values follow them.
    pub fn levels(&self, page: &[u8], column: &ColumnDescriptor) -> Result<[Range<usize>; 2]> {
        let series = |which: usize, greatest: i16, at: usize| match self.kind {
            PageKind::DataV2 => Ok(at..at + self.level_sizes[which]),
            _ if greatest == 0 => Ok(at..at),
            _ if self.level_encodings[which] == Encoding::RLE as usize => prefixed(page, at),
            _ => Err(unsupported!("levels that are not encoded as RLE")),
        };
        let repetition = series(0, column.max_rep_level(), 0)?;
        series(1, column.max_def_level(), repetition.end).map(|definition| [repetition, definition])
    }
}

/// The bytes that follow their own length at `at`.
pub fn prefixed(bytes: &[u8], at: usize) -> Result<Range<usize>> {
    let len = bytes[at..].first_chunk().map(|len| u32::from_le_bytes(*len) as usize);
    let range = len.map(|len| at + 4..at + 4 + len).filter(|range| range.end <= bytes.len());
    range.ok_or_else(|| invalid!("a page's runs are longer than the page"))
}

/// Reads one column chunk.
pub struct Pages {
    /// From the next header to the end of the chunk.
    rest: Range<u64>,
    codec: Codec,
    greatest_size: usize,
    /// A few bytes of the file, from `window_start`.
    window: Vec<u8>,
    window_start: u64,
}

impl Pages {
    pub fn new(bytes: Range<u64>, codec: Codec, decompressed_size: i64) -> Self {
        let greatest_size = PLAUSIBLE_SIZE.max(decompressed_size.max(0) as usize);
        Pages { rest: bytes, codec, greatest_size, window: Vec::new(), window_start: 0 }
    }

    /// Reads the next header, and passes over its page.
    pub fn next_header(&mut self, input: &Input) -> Result<Header> {
        let (start, left) = (self.rest.start, (self.rest.end - self.rest.start) as usize);
        let damaged = || invalid!("the page header at byte {start} is damaged");
        let (mut header, len) = loop {
            let known = self.known(start);
            let mut walker = Walker::new(known);
            match Header::parse(&mut walker) {
                Ok(header) => break (header, known.len() - walker.rest.len()),
                Err(_) if left == 0 => return Err(invalid!("its pages end before its rows do")),
                Err(Stop::Short) if known.len() < left.min(self.greatest_size) => {
                    let len = WINDOW.max(4 * known.len()).min(left);
                    (self.window, self.window_start) = (input.read(start, len as u64)?, start);
                }
                Err(_) => return Err(damaged()),
            }
        };
        let codec = if header.stored_raw { Codec::UNCOMPRESSED } else { self.codec };
        let possible = header.stored_size.saturating_mul(codec::greatest_ratio(codec));
        if len + header.stored_size > left
            || header.size > possible.min(self.greatest_size)
            || header.level_sizes.iter().sum::<usize>() > header.size.min(header.stored_size)
        {
            return Err(invalid!("the page at byte {start} states an impossible size"));
        }
        header.stored_raw = codec == Codec::UNCOMPRESSED;
        header.offset = start + len as u64;
        self.rest.start = header.offset + header.stored_size as u64;
        Ok(header)
    }

    /// The bytes from `offset` that have been read already.
    fn known(&self, offset: u64) -> &[u8] {
        let skip = offset.checked_sub(self.window_start);
        skip.and_then(|skip| self.window.get(skip as usize..)).unwrap_or_default()
    }

    /// Reads and decompresses a page.
    pub fn load(
        &mut self,
        header: &Header,
        input: &Input,
        workspace: &mut Workspace,
    ) -> Result<Arc<PageBuffer>> {
        let Workspace { pool, decompressor, compressed } = workspace;
        let stored = if self.known(header.offset).len() >= header.stored_size {
            &self.known(header.offset)[..header.stored_size]
        } else if header.stored_raw {
            return pool
                .fill(header.size, |page| input.read_at(header.offset, &mut page[..header.size]));
        } else {
            let left = (self.rest.end - header.offset) as usize;
            let len = (header.stored_size + HEADER_GUESS).max(WINDOW).min(left);
            if compressed.len() < len {
                *compressed = vec![0; len + len / 8];
            }
            input.read_at(header.offset, &mut compressed[..len])?;
            let (stored, beyond) = compressed[..len].split_at(header.stored_size);
            beyond.clone_into(&mut self.window);
            self.window_start = header.offset + stored.len() as u64;
            stored
        };
        let codec = if header.stored_raw { Codec::UNCOMPRESSED } else { self.codec };
        let (levels, values) = stored.split_at(header.level_sizes.iter().sum());
        pool.fill(header.size, |page| {
            page[..levels.len()].copy_from_slice(levels);
            decompressor.run(codec, values, &mut page[levels.len()..header.size])
        })
    }
}
