//! Rows in Spark's unsafe layout: a bit for each NULL, 8 bytes for each field, and then the
//! longer values, which their fields give by offset and length.

use super::in_range;
use crate::wire::{Reader, malformed};
use fusion::runtime::Column;
use fusion::{DataType, Result, core::View};
use std::sync::Arc;

pub struct Rows<'a> {
    rows: Vec<&'a [u8]>,
    /// Where a row's first field starts.
    fields: usize,
    /// The NULL bits that any row has set.
    any_null: Vec<u8>,
}

impl<'a> Rows<'a> {
    /// Reads rows of `width` fields, each after its length.
    pub fn new(bytes: &'a [u8], width: usize) -> Result<Self> {
        let (mut reader, mut rows, fields) = (Reader(bytes), Vec::new(), width.div_ceil(64) * 8);
        let mut any_null = vec![0; width.div_ceil(8)];
        while !reader.0.is_empty() {
            let row = reader.bytes()?;
            if row.len() < fields + 8 * width {
                return Err(malformed());
            }
            any_null.iter_mut().zip(row).for_each(|(any, own)| *any |= own);
            rows.push(row);
        }
        Ok(Rows { rows, fields, any_null })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// A byte for each row that is 0 for NULL, if any is.
    pub fn validity(&self, field: usize) -> Option<Vec<u8>> {
        let valid = |row: &&[u8]| u8::from(!is_null(row, field));
        is_null(&self.any_null, field).then(|| self.rows.iter().map(valid).collect())
    }

    fn word(&self, row: &[u8], field: usize) -> Option<i64> {
        let at = self.fields + 8 * field;
        (!is_null(row, field)).then(|| bytemuck::pod_read_unaligned(&row[at..at + 8]))
    }

    /// Each row's field, unless it is NULL. A narrower value is in the low bytes.
    pub fn words(&self, field: usize) -> impl Iterator<Item = Option<i64>> {
        self.rows.iter().map(move |row| self.word(row, field))
    }

    /// The bytes to which each row's field points, unless it is NULL.
    pub fn pieces(&self, field: usize) -> impl Iterator<Item = Result<Option<&'a [u8]>>> {
        self.rows.iter().map(move |&row| {
            let Some(word) = self.word(row, field) else { return Ok(None) };
            let (start, length) = ((word >> 32) as u32 as usize, word as u32 as usize);
            row.get(start..start + length).map(Some).ok_or_else(malformed)
        })
    }

    /// # Safety
    /// The rows lie in `owner`.
    pub unsafe fn column(
        &self,
        field: usize,
        of: DataType,
        owner: &Arc<Vec<u8>>,
    ) -> Result<Column> {
        let words = self.words(field).map(Option::unwrap_or_default);
        let column = match of.width() {
            _ if of.is_view() => {
                let mut views = Vec::with_capacity(self.len());
                for piece in self.pieces(field) {
                    views.push(View::new(piece?.unwrap_or_default()));
                }
                // SAFETY: the views point into `owner`, which never changes.
                unsafe { Column::from_views(of, views, Some(owner.clone())) }
            }
            ..=8 => narrowed(words, of)?,
            _ => {
                let wide = self.pieces(field).map(|own| own?.map_or(Ok(0), big_endian));
                Column::new(of, in_range(wide.collect::<Result<_>>()?, of)?)
            }
        };
        Ok(column.with_validity(self.validity(field)))
    }
}

fn is_null(bits: &[u8], field: usize) -> bool {
    bits[field / 8] >> (field % 8) & 1 != 0
}

/// A column of the low bytes of `words`, for a type of up to 8.
pub fn narrowed(words: impl Iterator<Item = i64>, of: DataType) -> Result<Column> {
    Ok(match of.width() {
        1 => Column::new(of, in_range(words.map(|word| word as i8).collect(), of)?),
        2 => Column::new(of, words.map(|word| word as i16).collect::<Vec<_>>()),
        4 => Column::new(of, words.map(|word| word as i32).collect::<Vec<_>>()),
        _ => Column::new(of, in_range(words.collect(), of)?),
    })
}

/// Reads the bytes of a Java `BigInteger`.
pub fn big_endian(bytes: &[u8]) -> Result<i128> {
    let (&first, rest) = bytes.split_first().filter(|_| bytes.len() <= 16).ok_or_else(malformed)?;
    Ok(rest.iter().fold(i128::from(first as i8), |high, &low| high << 8 | i128::from(low)))
}
