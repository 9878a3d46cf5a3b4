//! The finished pages of a column chunk.

use super::WriteOptions;
use super::codec::Compressor;
use super::compact::{self, Fields, Kind};
use super::format::Format;
use super::statistics::{Bound, Statistics};
use crate::io_error;
use fusion_core::{Result, unsupported};
use parquet::bloom_filter::Sbbf;

// Numbers from Parquet's Thrift definition.
pub const DATA_PAGE: i32 = 0;
pub const DICTIONARY_PAGE: i32 = 2;
pub const PLAIN: i32 = 0;
pub const PLAIN_DICTIONARY: i32 = 2;
pub const RLE: i32 = 3;

/// Compresses pages and gives them their headers.
pub struct Pager {
    compressor: Compressor,
    checksums: bool,
    pub index_length: usize,
    /// The page that is to be sealed next.
    pub body: Vec<u8>,
    room: Vec<u8>,
}

struct Sealed {
    /// The header and the compressed body.
    bytes: Vec<u8>,
    /// Their size without compression.
    raw_size: usize,
}

impl Pager {
    pub fn new(options: &WriteOptions) -> Result<Pager> {
        let compressor = Compressor::new(options.codec).map_err(io_error)?;
        let WriteOptions { checksums, index_length, .. } = *options;
        Ok(Pager { compressor, checksums, index_length, body: Vec::new(), room: Vec::new() })
    }

    pub fn memory(&self) -> usize {
        self.body.capacity() + self.room.capacity()
    }

    /// Makes a page of the body, and empties that.
    fn seal(&mut self, kind: i32, encoding: i32, count: usize) -> Result<Sealed> {
        let small = |size: usize| i32::try_from(size).map_err(|_| unsupported!("a page of 2 GiB"));
        let (raw, count) = (small(self.body.len())?, small(count)?);
        let packed = self.compressor.run(&self.body, &mut self.room).map_err(io_error)?;
        let size = small(packed.len())?;
        let header = compact::encoded(|header| {
            header.i32(1, kind);
            header.i32(2, raw);
            header.i32(3, size);
            if self.checksums {
                header.i32(4, crc32fast::hash(packed) as i32);
            }
            header.structure(if kind == DATA_PAGE { 5 } else { 7 }, |own| {
                own.i32(1, count);
                own.i32(2, encoding);
                if kind == DATA_PAGE {
                    own.i32(3, RLE);
                    own.i32(4, RLE);
                }
            });
        });
        let bytes = [&header, packed].concat();
        self.body.clear();
        Ok(Sealed { bytes, raw_size: header.len() + raw as usize })
    }
}

/// What the page index says of a data page.
pub struct Entry {
    size: usize,
    first_row: usize,
    nulls: usize,
    is_null: bool,
    bounds: Option<[Bound; 2]>,
}

pub struct Chunk {
    pub format: Format,
    pub dictionary: Option<Vec<u8>>,
    pub pages: Vec<Vec<u8>>,
    pub entries: Vec<Entry>,
    /// How many of the first pages hold codes.
    pub coded_pages: usize,
    pub statistics: Statistics,
    pub bloom: Option<Sbbf>,
    /// Values and NULLs.
    pub count: usize,
    rows: usize,
    pub size: usize,
    pub raw_size: usize,
}

impl Chunk {
    pub fn new(format: Format) -> Chunk {
        let (dictionary, pages, entries, statistics, bloom) = Default::default();
        let (coded_pages, count, rows, size, raw_size) = Default::default();
        Chunk {
            format,
            dictionary,
            pages,
            entries,
            coded_pages,
            statistics,
            bloom,
            count,
            rows,
            size,
            raw_size,
        }
    }

    fn measure(&mut self, page: Sealed) -> Vec<u8> {
        self.size += page.bytes.len();
        self.raw_size += page.raw_size;
        page.bytes
    }

    /// Adds the pager's body as the dictionary page.
    pub fn add_dictionary(&mut self, entries: usize, pager: &mut Pager) -> Result<()> {
        let page = pager.seal(DICTIONARY_PAGE, PLAIN_DICTIONARY, entries)?;
        self.dictionary = Some(self.measure(page));
        Ok(())
    }

    /// Adds the pager's body as a data page of `count` values and NULLs.
    pub fn add_page(
        &mut self,
        encoding: i32,
        [rows, count]: [usize; 2],
        statistics: Statistics,
        pager: &mut Pager,
    ) -> Result<()> {
        let page = self.measure(pager.seal(DATA_PAGE, encoding, count)?);
        self.entries.push(Entry {
            size: page.len(),
            first_row: self.rows,
            nulls: statistics.nulls,
            is_null: statistics.range.is_none(),
            bounds: statistics.stated(self.format, pager.index_length),
        });
        self.pages.push(page);
        self.coded_pages += usize::from(encoding == PLAIN_DICTIONARY);
        self.rows += rows;
        self.count += count;
        self.statistics.nulls += statistics.nulls;
        statistics.range.into_iter().for_each(|range| self.statistics.widen(range));
        Ok(())
    }

    /// Parquet's `OffsetIndex`, for data pages from `offset` on.
    pub fn offset_index(&self, offset: usize) -> Vec<u8> {
        let starts = self
            .entries
            .iter()
            .scan(offset, |next, entry| Some((std::mem::replace(next, *next + entry.size), entry)));
        compact::encoded(|index| {
            index.structures(1, &starts.collect::<Vec<_>>(), |location, (start, entry)| {
                location.i64(1, *start);
                location.i32(2, entry.size as i32);
                location.i64(3, entry.first_row);
            })
        })
    }

    /// Parquet's `ColumnIndex`, if every page with values has bounds.
    pub fn column_index(&self) -> Option<Vec<u8>> {
        let entries = &self.entries[..];
        let is_known = |entry: &Entry| entry.is_null || entry.bounds.is_some();
        if self.format == Format::Int96 || !entries.iter().all(is_known) {
            return None;
        }
        let bounds = || entries.iter().filter_map(|entry| entry.bounds.as_ref());
        let ascends = bounds().is_sorted_by(|a, b| a[0] <= b[0] && a[1] <= b[1]);
        let descends = bounds().is_sorted_by(|a, b| a[0] >= b[0] && a[1] >= b[1]);
        let side = |index: &mut Fields, id: u8, side: usize| {
            index.list(id, Kind::Binary, entries, |out, entry| {
                let bound = entry.bounds.as_ref().map(|own| own[side].encoded(self.format));
                compact::binary(out, &bound.unwrap_or_default());
            })
        };
        Some(compact::encoded(|index| {
            index.list(1, Kind::Bool, entries, |out, entry| compact::boolean(out, entry.is_null));
            side(index, 2, 0);
            side(index, 3, 1);
            index.i32(4, if ascends { 1 } else { 2 * i32::from(descends) });
            index.list(5, Kind::I64, entries, |out, own| compact::integer(out, own.nulls as i64));
        }))
    }
}
