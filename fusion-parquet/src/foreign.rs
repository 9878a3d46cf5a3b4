//! Leaves the rarer encodings to the `parquet` crate, and restates their values as PLAIN.

use crate::buffers::{BufferPool, PageBuffer};
use crate::guarded;
use crate::thrift::{Stop, Walker};
use bytes::Bytes;
use fusion_core::{Result, invalid};
use fusion_runtime::BATCH_ROWS;
use parquet::basic::{Encoding, Repetition, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{ColumnDescriptor, Type};
use std::sync::Arc;

/// A position among the values of one page.
pub struct Foreign(ColumnReader);

impl Foreign {
    /// Starts on at most `count` values, from byte `start` of `page`.
    pub fn new(
        column: &ColumnDescriptor,
        encoding: Encoding,
        page: &Arc<PageBuffer>,
        start: usize,
        count: usize,
    ) -> Result<Self> {
        let mut walker = Walker::new(&page.bytes()[start..]);
        let delta_series = match encoding {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => 0,
        };
        (0..delta_series)
            .try_for_each(|_| check_deltas(&mut walker, count))
            .map_err(|_| invalid!("a {encoding} page is damaged"))?;
        let page = Page::DataPage {
            buf: Bytes::from_owner(Shared(page.clone())).slice(start..),
            num_values: count as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        // We read the levels, so to the crate the column is required.
        let required = guarded("the schema", || {
            Type::primitive_type_builder(column.name(), column.physical_type())
                .with_repetition(Repetition::REQUIRED)
                .with_length(column.type_length())
                .build()
        })?;
        let required = ColumnDescriptor::new(Arc::new(required), 0, 0, column.path().clone());
        Ok(Foreign(get_column_reader(Arc::new(required), Box::new(OnePage(Some(page))))))
    }

    /// Passes over `count` values.
    pub fn skip(&mut self, count: usize, pool: &mut BufferPool) -> Result<()> {
        let mut starts = (0..count).step_by(BATCH_ROWS);
        starts.try_for_each(|start| self.read(BATCH_ROWS.min(count - start), pool).map(drop))
    }

    /// Makes a PLAIN page of the next `count` values.
    pub fn read(&mut self, count: usize, pool: &mut BufferPool) -> Result<Arc<PageBuffer>> {
        match &mut self.0 {
            ColumnReader::Int32ColumnReader(reader) => restate(reader, count, pool),
            ColumnReader::Int64ColumnReader(reader) => restate(reader, count, pool),
            ColumnReader::FloatColumnReader(reader) => restate(reader, count, pool),
            ColumnReader::DoubleColumnReader(reader) => restate(reader, count, pool),
            ColumnReader::ByteArrayColumnReader(reader) => restate(reader, count, pool),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => restate(reader, count, pool),
            _ => Err(invalid!("a page's encoding does not suit its type")),
        }
    }
}

fn restate<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    count: usize,
    pool: &mut BufferPool,
) -> Result<Arc<PageBuffer>> {
    let mut values = Vec::new();
    guarded("a page", || reader.read_records(count, None, None, &mut values))?;
    let prefix = if T::get_physical_type() == Physical::BYTE_ARRAY { 4 } else { 0 };
    let size = values.iter().map(|value| prefix + value.as_bytes().len()).sum();
    pool.fill(size, |mut page| {
        for bytes in values.iter().map(AsBytes::as_bytes) {
            let slot;
            (slot, page) = page.split_at_mut(prefix + bytes.len());
            slot[..prefix].copy_from_slice(&(bytes.len() as u32).to_le_bytes()[..prefix]);
            slot[prefix..].copy_from_slice(bytes);
        }
        Ok(())
    })
}

/// Passes over a DELTA_BINARY_PACKED series, whose counts the crate would allocate by unchecked.
fn check_deltas(walker: &mut Walker<'_>, most: usize) -> Result<(), Stop> {
    let (block, parts, count) = (walker.varint()?, walker.varint()?, walker.varint()?);
    let _first_value = walker.varint()?;
    if count > most as u64 || block > 1 << 20 || !(1..=block / 8).contains(&parts) {
        return Err(Stop::Malformed);
    }
    let mut left = count.saturating_sub(1);
    while left > 0 {
        let _least_delta = walker.varint()?;
        for &width in walker.take(parts)? {
            if left > 0 {
                // The last part need not be padded.
                walker
                    .take((block / parts * u64::from(width) / 8).min(walker.rest.len() as u64))?;
                left = left.saturating_sub(block / parts);
            }
        }
    }
    Ok(())
}

struct Shared(Arc<PageBuffer>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let rows = self.0.as_ref().map(|page| page.num_values() as usize);
        Ok(rows.map(|_| PageMetadata { num_rows: rows, num_levels: rows, is_dict: false }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.0 = None;
        Ok(())
    }
}
