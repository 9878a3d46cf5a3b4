//! Blocks and their columns.

use super::distinct::Coder;
use super::integers::{self, Integer};
use super::strings::{self, Strings};
use super::{damaged, read, take};
use crate::{Batch, Column, kernels};
use bytemuck::Pod;
use fusion_core::{DataType, Result, View};
use std::borrow::Cow;
use std::ops::Range;

/// The most rows that one block may have.
pub const MAX_BLOCK_ROWS: usize = 1 << 24;

/// Some rows of a batch whose columns are flat.
pub(super) type Piece<'a> = (&'a Batch, Range<usize>);

/// Appends the batch to `out` as one block, with its strings compressed where that pays.
///
/// # Panics
/// If it has more than [`MAX_BLOCK_ROWS`] rows or 2 GiB.
pub fn encode(batch: &Batch, out: &mut Vec<u8>) {
    let flat =
        Batch { rows: batch.rows, columns: batch.columns.iter().map(Column::flatten).collect() };
    encode_pieces(&[(&flat, 0..flat.rows)], &[], true, out);
}

/// Reads the block at the start of `bytes`, and moves them past it. The batch owns its strings.
pub fn decode(types: &[DataType], bytes: &mut &[u8]) -> Result<Batch> {
    let start = *bytes;
    let block = Block::parse(start, 0, types.len())?;
    *bytes = &start[block.end..];
    let blocks = std::slice::from_ref(&block);
    let columns =
        types.iter().enumerate().map(|(i, &of)| decode_column(start, blocks, i, of, true));
    Ok(Batch { rows: block.rows, columns: columns.collect::<Result<_>>()? })
}

/// Appends the rows of at least one piece as one block. A column with a coder holds its codes.
pub(super) fn encode_pieces(
    pieces: &[Piece],
    coders: &[Option<Coder>],
    compress: bool,
    out: &mut Vec<u8>,
) {
    let rows: usize = pieces.iter().map(|(_, range)| range.len()).sum();
    let start = out.len();
    out.extend([0, rows as u32].map(u32::to_le_bytes).as_flattened());
    for index in 0..pieces[0].0.columns.len() {
        let start = out.len();
        out.extend([0; 4]);
        encode_column(pieces, index, coders.get(index).and_then(Option::as_ref), compress, out);
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }
    // The checksum is counted, and the two fields are not.
    let length = out.len() - start - 4;
    assert!(
        rows <= MAX_BLOCK_ROWS && length < (i32::MAX - 16) as usize,
        "{rows} rows of {length} bytes are too many for a shuffle block"
    );
    out[start..start + 4].copy_from_slice(&(length as u32).to_le_bytes());
    out.extend(crc32fast::hash(&out[start..]).to_le_bytes());
}

fn encode_column(
    pieces: &[Piece],
    index: usize,
    coder: Option<&Coder>,
    compress: bool,
    out: &mut Vec<u8>,
) {
    let validity = joined_validity(pieces, index);
    out.push(validity.is_some().into());
    let validity = validity.as_deref().inspect(|bytes| out.extend(kernels::bytes_to_bits(bytes)));
    if let Some(coder) = coder {
        let codes = numbers::<u32>(pieces, index, validity);
        // SAFETY: the coder keeps its strings alive.
        return unsafe { strings::pack_coded(&codes, coder.entries(), compress, out) };
    }
    let data_type = pieces[0].0.columns[index].data_type();
    match data_type.width() {
        _ if data_type.is_view() => {
            let views = joined::<View>(pieces, index);
            let views = match validity {
                Some(validity) => kernels::or_else(&views, validity, View::EMPTY).into(),
                None => views,
            };
            // SAFETY: the pieces keep their strings alive.
            unsafe { strings::pack(&views, compress, out) }
        }
        1 => integers::pack(&numbers::<i8>(pieces, index, validity), out),
        2 => integers::pack(&numbers::<i16>(pieces, index, validity), out),
        4 => integers::pack(&numbers::<i32>(pieces, index, validity), out),
        8 => integers::pack(&numbers::<i64>(pieces, index, validity), out),
        _ => {
            let values = numbers::<i128>(pieces, index, validity);
            integers::pack(&kernels::collect(values.iter().map(|&v| v as i64)), out);
            integers::pack(&kernels::collect(values.iter().map(|&v| (v >> 64) as i64)), out);
        }
    }
}

fn joined<'a, T: Pod>(pieces: &[Piece<'a>], index: usize) -> Cow<'a, [T]> {
    let values = |(batch, range): &Piece<'a>| &batch.columns[index].values::<T>()[range.clone()];
    match pieces {
        [only] => values(only).into(),
        _ => pieces.iter().map(values).collect::<Vec<_>>().concat().into(),
    }
}

/// The values, with another row's under each NULL so that it costs no bits.
fn numbers<'a, T: Pod>(
    pieces: &[Piece<'a>],
    index: usize,
    validity: Option<&[u8]>,
) -> Cow<'a, [T]> {
    let values = joined::<T>(pieces, index);
    let Some(validity) = validity else { return values };
    let filler = validity.iter().position(|&valid| valid != 0).map_or(T::zeroed(), |i| values[i]);
    kernels::or_else(&values, validity, filler).into()
}

/// A byte for each row, if any is NULL.
fn joined_validity(pieces: &[Piece], index: usize) -> Option<Vec<u8>> {
    pieces.iter().find_map(|(batch, _)| batch.columns[index].validity())?;
    let mut all = Vec::new();
    for (batch, range) in pieces {
        match batch.columns[index].validity() {
            Some(validity) => all.extend_from_slice(&validity[range.clone()]),
            None => all.resize(all.len() + range.len(), 1),
        }
    }
    (kernels::count(&all) < all.len()).then_some(all)
}

/// Where the parts of a block lie in a buffer.
pub(super) struct Block {
    pub rows: usize,
    pub end: usize,
    columns: Vec<Range<usize>>,
}

impl Block {
    /// Checks the block at `start`, which must have this many columns.
    pub fn parse(buffer: &[u8], start: usize, columns: usize) -> Result<Block> {
        let mut rest = &buffer[start..];
        let [length, rows] = read::<[u32; 2]>(&mut rest)?.map(|field| field as usize);
        let body = take(&mut rest, length)?;
        let (mut body, checksum) = body.split_last_chunk().ok_or_else(|| damaged("it is empty"))?;
        let end = buffer.len() - rest.len();
        let body_end = end - checksum.len();
        if crc32fast::hash(&buffer[start..body_end]) != u32::from_le_bytes(*checksum) {
            return Err(damaged("its checksum is wrong"));
        }
        let mut sections = Vec::with_capacity(columns);
        while !body.is_empty() {
            let length = read::<u32>(&mut body)? as usize;
            take(&mut body, length)?;
            sections.push(body_end - body.len() - length..body_end - body.len());
        }
        if sections.len() != columns || rows > MAX_BLOCK_ROWS {
            let found = sections.len();
            return Err(damaged(&format!("it has {rows} rows of {found} columns, not {columns}")));
        }
        Ok(Block { rows, end, columns: sections })
    }
}

/// The column at `index` of all `blocks`, one after another.
pub(super) fn decode_column(
    buffer: &[u8],
    blocks: &[Block],
    index: usize,
    data_type: DataType,
    checks_ranges: bool,
) -> Result<Column> {
    let limit = data_type.range().filter(|_| checks_ranges);
    let (mut validity, mut rows) = (None::<Vec<u8>>, 0);
    let mut sections = Vec::with_capacity(blocks.len());
    for block in blocks {
        let mut bytes = &buffer[block.columns[index].clone()];
        if read::<u8>(&mut bytes)? != 0 {
            let bits = take(&mut bytes, block.rows.div_ceil(8))?;
            let validity = validity.get_or_insert_default();
            validity.resize(rows, 1);
            validity.extend(kernels::bits_to_bytes(bits, 0, block.rows));
        }
        rows += block.rows;
        sections.push((bytes, block.rows));
    }
    validity.iter_mut().for_each(|validity| validity.resize(rows, 1));
    let column = match data_type.width() {
        _ if data_type.is_view() => {
            let mut strings = Strings::default();
            sections.iter_mut().try_for_each(|(bytes, rows)| strings.unpack(bytes, *rows))?;
            strings.finish(data_type)?
        }
        1 => checked(data_type, limit, unpack::<i8>(&mut sections, rows)?)?,
        2 => checked(data_type, limit, unpack::<i16>(&mut sections, rows)?)?,
        4 => checked(data_type, limit, unpack::<i32>(&mut sections, rows)?)?,
        8 => checked(data_type, limit, unpack::<i64>(&mut sections, rows)?)?,
        _ => {
            let low = unpack::<i64>(&mut sections, rows)?;
            let high = unpack::<i64>(&mut sections, rows)?;
            let join =
                |(&low, &high): (&i64, &i64)| i128::from(high) << 64 | i128::from(low as u64);
            checked(data_type, limit, kernels::collect(low.iter().zip(&high).map(join)))?
        }
    };
    if sections.iter().any(|(bytes, _)| !bytes.is_empty()) {
        return Err(damaged(&format!("column {index} is not of type {data_type}")));
    }
    Ok(column.with_validity(validity))
}

fn unpack<T: Integer>(sections: &mut [(&[u8], usize)], rows: usize) -> Result<Vec<T>> {
    let mut values = Vec::with_capacity(rows);
    sections
        .iter_mut()
        .try_for_each(|(bytes, rows)| integers::unpack(bytes, *rows, &mut values))?;
    Ok(values)
}

/// Compiled loops rely on the range of a boolean or a decimal.
fn checked<T>(data_type: DataType, limit: Option<(i128, i128)>, values: Vec<T>) -> Result<Column>
where
    T: arrow_buffer::ArrowNativeType + Ord + Into<i128>,
{
    let limited = (data_type == DataType::Boolean || data_type.is_decimal()) && !values.is_empty();
    if let Some((least, greatest)) = limit.filter(|_| limited) {
        let (low, high) = kernels::extremes(&values);
        if low.into() < least || high.into() > greatest {
            return Err(damaged(&format!("a value does not fit {data_type}")));
        }
    }
    Ok(Column::new(data_type, values))
}
