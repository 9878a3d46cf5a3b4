//! Strings as lengths and bytes, behind a dictionary where few are distinct.

use super::distinct::Distinct;
use super::{damaged, integers, read, take};
use crate::{Column, Dictionary, kernels};
use fusion_core::{DataType, Result, View};
use std::sync::Arc;

const HAS_DICTIONARY: u8 = 1;
const COMPRESSED: u8 = 2;

/// A dictionary pays if it has this many rows for an entry.
const ROWS_PER_ENTRY: usize = 4;
/// Fewer bytes than this are not worth compressing.
const LEAST_COMPRESSED: usize = 512;
/// LZ4 makes at most this many bytes of one.
const GREATEST_RATIO: usize = 255;

/// # Safety
/// The bytes of `views` are alive.
pub(super) unsafe fn pack(views: &[View], compress: bool, out: &mut Vec<u8>) {
    let mut distinct = Distinct::new(views.len() / ROWS_PER_ENTRY);
    // SAFETY: the caller's contract, since the entries are some of the views.
    unsafe {
        match distinct.codes(views, true, |view| Some(*view)) {
            Some(codes) => pack_entries(&distinct.entries, Some(&codes), compress, out),
            None => pack_entries(views, None, compress, out),
        }
    }
}

/// Packs the strings that `codes` pick from `all`.
///
/// # Safety
/// The bytes of `all` are alive.
pub(super) unsafe fn pack_coded(codes: &[u32], all: &[View], compress: bool, out: &mut Vec<u8>) {
    let mut places = vec![0u32; all.len()];
    codes.iter().for_each(|&code| places[code as usize] = 1);
    let mut entries = Vec::new();
    for (place, view) in places.iter_mut().zip(all).filter(|(used, _)| **used != 0) {
        *place = entries.len() as u32;
        entries.push(*view);
    }
    let codes = kernels::collect(codes.iter().map(|&code| places[code as usize]));
    // SAFETY: the caller's contract.
    unsafe { pack_entries(&entries, Some(&codes), compress, out) }
}

/// # Safety
/// The bytes of `entries` are alive.
unsafe fn pack_entries(entries: &[View], codes: Option<&[u32]>, compress: bool, out: &mut Vec<u8>) {
    let flags = out.len();
    out.push(0);
    if let Some(codes) = codes {
        out[flags] |= HAS_DICTIONARY;
        out.extend((entries.len() as u32).to_le_bytes());
        integers::pack(codes, out);
    }
    integers::pack(&kernels::collect(entries.iter().map(|view| view.len() as u32)), out);
    let start = out.len();
    out.reserve(entries.iter().map(|view| view.len()).sum::<usize>() + View::INLINE);
    for view in entries {
        if view.is_inline() {
            // A copy of fixed length is no call.
            let end = out.len() + view.len();
            out.extend_from_slice(&bytemuck::bytes_of(view)[4..]);
            out.truncate(end);
        } else {
            // SAFETY: the caller's contract.
            out.extend_from_slice(unsafe { view.bytes() });
        }
    }
    let length = out.len() - start;
    if compress && length >= LEAST_COMPRESSED {
        let compressed = lz4_flex::block::compress(&out[start..]);
        if compressed.len() <= length / 4 * 3 {
            out[flags] |= COMPRESSED;
            out.truncate(start);
            out.extend(compressed);
        }
    }
}

/// Gathers the strings of some blocks into one column.
#[derive(Default)]
pub(super) struct Strings {
    /// They point into `buffers`.
    entries: Vec<View>,
    buffers: Vec<Vec<u8>>,
    /// The entry of each row up to the last block that had a dictionary.
    codes: Vec<u32>,
    /// How many entries belong to those rows. Each later entry is one row.
    coded_entries: usize,
}

impl Strings {
    /// Appends `rows` strings, which take all of `bytes`.
    pub fn unpack(&mut self, bytes: &mut &[u8], rows: usize) -> Result<()> {
        let flags: u8 = read(bytes)?;
        let mut entries = rows;
        if flags & HAS_DICTIONARY != 0 {
            entries = read::<u32>(bytes)? as usize;
            self.code_plain_rows();
            let start = self.codes.len();
            integers::unpack(bytes, rows, &mut self.codes)?;
            let codes = &mut self.codes[start..];
            if entries > rows || rows > 0 && kernels::greatest(codes) as usize >= entries {
                return Err(damaged("a code is outside its dictionary"));
            }
            codes.iter_mut().for_each(|code| *code += self.entries.len() as u32);
            self.coded_entries += entries;
        }
        let mut lengths = Vec::<u32>::new();
        integers::unpack(bytes, entries, &mut lengths)?;
        let total = lengths.iter().map(|&length| length as usize).sum();
        let buffer = padded_bytes(std::mem::take(bytes), total, flags & COMPRESSED != 0)?;
        let mut at = 0;
        self.entries.extend(lengths.iter().map(|&length| {
            let rest = &buffer[at..];
            at += length as usize;
            if length as usize > View::INLINE {
                return View::new(&rest[..length as usize]);
            }
            let word: u128 = bytemuck::pod_read_unaligned(&rest[..size_of::<View>()]);
            bytemuck::cast((word & ((1 << (8 * length)) - 1)) << 32 | u128::from(length))
        }));
        if kernels::greatest(&lengths) as usize > View::INLINE {
            self.buffers.push(buffer);
        }
        Ok(())
    }

    fn code_plain_rows(&mut self) {
        self.codes.extend(self.coded_entries as u32..self.entries.len() as u32);
        self.coded_entries = self.entries.len();
    }

    pub fn finish(mut self, data_type: DataType) -> Result<Column> {
        if !self.codes.is_empty() {
            self.code_plain_rows();
        }
        let owner = (!self.buffers.is_empty()).then(|| Arc::new(self.buffers) as _);
        // SAFETY: the long views point into the buffers, whose bytes do not move with them.
        let entries = unsafe { Column::from_views(data_type, self.entries, owner) };
        if self.codes.is_empty() {
            return Ok(entries);
        }
        // Kernels read every entry, and the no bytes of a NULL are no packed value.
        let is_value = |view: &View| u8::from(!view.is_empty());
        let has_parts = data_type.is_nested() && !data_type.parts().is_empty();
        let validity = has_parts.then(|| entries.values().iter().map(is_value).collect());
        let entries = entries.with_validity(validity);
        let pays = entries.len() * ROWS_PER_ENTRY <= self.codes.len();
        let column = Column::encoded(self.codes, Dictionary::new(entries))?;
        Ok(if pays { column } else { column.flatten() })
    }
}

/// The `length` bytes that `stored` holds, and then room for a view's load.
fn padded_bytes(stored: &[u8], length: usize, compressed: bool) -> Result<Vec<u8>> {
    let wrong = || damaged("its strings do not have their stated lengths");
    let padding = [0; size_of::<View>()];
    if length > i32::MAX as usize || length > stored.len() * GREATEST_RATIO {
        return Err(wrong());
    }
    if !compressed {
        let mut rest = stored;
        let bytes = take(&mut rest, length)?;
        return if rest.is_empty() { Ok([bytes, &padding].concat()) } else { Err(wrong()) };
    }
    let mut buffer = vec![0; length + padding.len()];
    let written = lz4_flex::block::decompress_into(stored, &mut buffer[..length]);
    if written.is_ok_and(|written| written == length) { Ok(buffer) } else { Err(wrong()) }
}
