//! Reads a column as Spark caches it: the number of NULLs, their rows, and then the other values.
//! Those of a type that Spark can compress come after the number of their scheme.

use super::in_range;
use super::rows::{big_endian, narrowed};
use crate::wire::{Reader, malformed};
use fusion::runtime::{Column, Dictionary};
use fusion::{DataType, Result, Scalar, core::View};
use std::sync::Arc;

pub const PLAIN: u32 = 0;
/// Each value is followed by how often it repeats.
pub const RUNS: u32 = 1;
/// The number of entries, the entries, and then 16 bits for each value.
pub const DICTIONARY: u32 = 2;
/// The number of booleans, and then a bit for each.
pub const BITS: u32 = 3;
/// A byte's difference from the last value, or else [`WHOLE`] and the value.
pub const INT_DELTAS: u32 = 4;
pub const LONG_DELTAS: u32 = 5;
pub const WHOLE: i8 = i8::MIN;

/// Which rows have a value.
struct Present {
    values: usize,
    validity: Option<Vec<u8>>,
}

impl Present {
    fn read(from: &mut Reader, rows: usize) -> Result<Present> {
        let nulls = from.count()?;
        let mut validity = vec![1; if nulls == 0 { 0 } else { rows }];
        for _ in 0..nulls {
            let row = validity.get_mut(from.count()?).filter(|valid| **valid == 1);
            *row.ok_or_else(malformed)? = 0;
        }
        Ok(Present { values: rows - nulls, validity: (nulls > 0).then_some(validity) })
    }

    /// Gives each row its value, or `null`.
    fn spread<T: Copy>(&self, values: Vec<T>, null: T) -> Vec<T> {
        let Some(validity) = &self.validity else { return values };
        let mut values = values.into_iter();
        let next = |&valid: &u8| if valid == 0 { None } else { values.next() }.unwrap_or(null);
        validity.iter().map(next).collect()
    }
}

/// # Safety
/// `from` lies in `owner`.
pub unsafe fn column(
    owner: &Arc<Vec<u8>>,
    mut from: Reader,
    rows: usize,
    of: DataType,
) -> Result<Column> {
    let (present, from) = (Present::read(&mut from, rows)?, &mut from);
    let has_scheme = of == DataType::String || of.width() <= 8;
    let (scheme, count) = (if has_scheme { from.get()? } else { PLAIN }, present.values);
    let flat = |from: &mut Reader, scheme: u32, present: &Present| -> Result<Column> {
        let count = present.values;
        if of.is_view() {
            let views = values(from, scheme, count, |from| from.bytes().map(View::new))?;
            let views = present.spread(views, View::default());
            // SAFETY: the views point into `owner`, which never changes.
            Ok(unsafe { Column::from_views(of, views, Some(owner.clone())) })
        } else if has_scheme {
            narrowed(present.spread(words(from, scheme, count, of.width())?, 0).into_iter(), of)
        } else {
            let wide = values(from, scheme, count, |from| big_endian(from.bytes()?))?;
            Ok(Column::new(of, in_range(present.spread(wide, 0), of)?))
        }
    };
    if scheme != DICTIONARY {
        return Ok(flat(from, scheme, &present)?.with_validity(present.validity));
    }
    let size = from.count()?;
    let mut entries = flat(from, PLAIN, &Present { values: size, validity: None })?;
    if present.validity.is_some() {
        entries = Column::concat(of, &[entries, Column::scalar(&Scalar::Null, of)]);
    }
    let (codes, _) = from.take(2 * count)?.as_chunks();
    let codes = codes.iter().map(|&code| u16::from_le_bytes(code).into()).collect();
    let column = Column::encoded(present.spread(codes, size as u32), Dictionary::new(entries))?;
    // Work on a number costs less than looking its result up.
    Ok(if of.is_view() { column } else { column.flatten() })
}

fn values<'a, T: Copy>(
    from: &mut Reader<'a>,
    scheme: u32,
    count: usize,
    mut next: impl FnMut(&mut Reader<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut values = Vec::with_capacity(count.min(from.0.len()));
    while values.len() < count {
        let value = next(from)?;
        match scheme {
            PLAIN => values.push(value),
            RUNS => values.resize((values.len() + from.count()?).min(count), value),
            _ => return Err(malformed()),
        }
    }
    Ok(values)
}

/// Values of `width` bytes, each in the low bytes of a word.
fn words(from: &mut Reader, scheme: u32, count: usize, width: usize) -> Result<Vec<i64>> {
    let word = |from: &mut Reader| match width {
        1 => from.get::<i8>().map(i64::from),
        2 => from.get::<i16>().map(i64::from),
        4 => from.get::<i32>().map(i64::from),
        _ => from.get(),
    };
    match scheme {
        PLAIN if width == 8 => {
            Ok(from.take(8 * count)?.as_chunks().0.iter().map(|&w| i64::from_le_bytes(w)).collect())
        }
        PLAIN if width == 4 => {
            let (values, _) = from.take(4 * count)?.as_chunks();
            Ok(values.iter().map(|&value| i32::from_le_bytes(value).into()).collect())
        }
        BITS => {
            let bits = &from.take(4 + count.div_ceil(8))?[4..];
            Ok((0..count).map(|at| (bits[at / 8] >> (at % 8) & 1).into()).collect())
        }
        INT_DELTAS | LONG_DELTAS => {
            let mut last = 0i64;
            values(from, PLAIN, count, |from| {
                last = match from.get::<i8>()? {
                    WHOLE => word(from)?,
                    delta => last.wrapping_add(delta.into()),
                };
                Ok(last)
            })
        }
        _ => values(from, scheme, count, word),
    }
}
