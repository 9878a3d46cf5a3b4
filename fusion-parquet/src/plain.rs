//! Decodes PLAIN values.

use crate::buffers::PageBuffer;
use crate::calendar::MICROS_PER_DAY;
use crate::convert::{Conversion, Layout, map};
use fusion_core::{Error, Result, View, invalid};
use fusion_runtime::{Column, Selection, kernels::collect};
use std::sync::Arc;

/// The Julian day number of 1970-01-01.
const JULIAN_EPOCH: i32 = 2_440_588;

/// A position among the PLAIN values of a page. Booleans are bits, and are not read here.
pub struct Plain {
    pub at: usize,
}

impl Plain {
    /// Passes over `count` values.
    pub fn skip(&mut self, page: &PageBuffer, layout: Layout, count: usize) -> Result<()> {
        match layout.width() {
            Some(width) => self.take(page, count, width).map(drop),
            None => (0..count).try_for_each(|_| self.prefixed(page.bytes()).map(drop)),
        }
    }

    /// Passes over `count` values, and returns those among them that `picks` names, or all.
    pub fn read(
        &mut self,
        page: &Arc<PageBuffer>,
        conversion: &Conversion,
        count: usize,
        picks: Option<&Selection>,
    ) -> Result<Column> {
        let (start, padded) = (self.at, page.padded());
        // SAFETY: every view that this is given points into the page.
        let strings =
            |views| unsafe { Column::from_views(conversion.target, views, Some(page.clone())) };
        let layout = conversion.stored.layout;
        let Some(width) = layout.width() else {
            let views = self.views(page, count, picks)?;
            if layout == Layout::Bytes(None) {
                return Ok(strings(views));
            }
            // SAFETY: the views point into the page.
            let values = views.iter().map(|view| big_endian(unsafe { view.bytes() }));
            return conversion.of_i128(values.collect::<Result<_>>()?);
        };
        let bytes = self.take(page, count, width)?;
        let from = |index: usize| &padded[start + index * width..];
        match layout {
            Layout::Four => conversion.of_i32(fixed(bytes, picks, i32::from_le_bytes)),
            Layout::Eight => conversion.of_i64(fixed(bytes, picks, i64::from_le_bytes)),
            Layout::Int96 => conversion.of_i64(fixed(bytes, picks, int96_to_micros)),
            Layout::Decimal(_) if width <= 8 => conversion.of_i64(each(count, picks, |index| {
                i64::from_be_bytes(first(from(index))) >> (64 - 8 * width)
            })),
            Layout::Decimal(_) if width <= 16 => conversion.of_i128(each(count, picks, |index| {
                i128::from_be_bytes(first(from(index))) >> (128 - 8 * width)
            })),
            Layout::Decimal(_) => {
                let values = each(count, picks, |index| big_endian(&from(index)[..width]));
                conversion.of_i128(values.into_iter().collect::<Result<_>>()?)
            }
            _ => Ok(strings(each(count, picks, |index| view(from(index), width)))),
        }
    }

    fn take<'a>(&mut self, page: &'a PageBuffer, count: usize, width: usize) -> Result<&'a [u8]> {
        let bytes = page.bytes().get(self.at..self.at + count * width).ok_or_else(too_few)?;
        self.at += bytes.len();
        Ok(bytes)
    }

    /// Passes over a value that has its length before it, and returns its start and length.
    #[inline(always)]
    fn prefixed(&mut self, bytes: &[u8]) -> Result<(usize, usize)> {
        let start = self.at + 4;
        let len = u32::from_le_bytes(first(bytes.get(self.at..start).ok_or_else(too_few)?));
        self.at = start + len as usize;
        if self.at > bytes.len() { Err(too_few()) } else { Ok((start, len as usize)) }
    }

    fn views(
        &mut self,
        page: &PageBuffer,
        count: usize,
        picks: Option<&Selection>,
    ) -> Result<Vec<View>> {
        let (bytes, padded) = (page.bytes(), page.padded());
        if count > bytes.len() / 4 {
            return Err(too_few());
        }
        // Each length waits for the one before it, and making the views fits in that wait.
        let (mut position, mut views) = (Plain { at: self.at }, Vec::with_capacity(count));
        for slot in &mut views.spare_capacity_mut()[..count] {
            let (start, len) = position.prefixed(bytes)?;
            slot.write(view(&padded[start..], len));
        }
        // SAFETY: the loop wrote that many.
        unsafe { views.set_len(count) };
        *self = position;
        Ok(picks.map(|picks| picks.gather(&views)).unwrap_or(views))
    }
}

/// Decodes a dictionary page, in place if it can.
pub fn dictionary(page: &Arc<PageBuffer>, conversion: &Conversion, count: usize) -> Result<Column> {
    let mut values = Plain { at: 0 };
    if !conversion.changes_nothing() {
        return values.read(page, conversion, count, None);
    }
    values.skip(page, conversion.stored.layout, count)?;
    // SAFETY: a page is aligned for any value, and these are numbers.
    Ok(unsafe { Column::from_parts(conversion.target, page.share(values.at), None, None) })
}

impl Layout {
    /// The bytes of a value, if all have the same.
    pub fn width(self) -> Option<usize> {
        match self {
            Layout::Bit => Some(1),
            Layout::Four => Some(4),
            Layout::Eight => Some(8),
            Layout::Int96 => Some(12),
            Layout::Decimal(width) | Layout::Bytes(width) => width,
        }
    }
}

fn fixed<const N: usize, T>(
    bytes: &[u8],
    picks: Option<&Selection>,
    decode: impl Fn([u8; N]) -> T,
) -> Vec<T> {
    let (values, _) = bytes.as_chunks::<N>();
    match picks {
        Some(picks) => collect(picks.rows().iter().map(|&index| decode(values[index as usize]))),
        None => map(values, decode),
    }
}

#[inline(always)]
fn each<T>(count: usize, picks: Option<&Selection>, decode: impl Fn(usize) -> T) -> Vec<T> {
    match picks {
        Some(picks) => collect(picks.rows().iter().map(|&index| decode(index as usize))),
        None => collect((0..count).map(decode)),
    }
}

#[inline(always)]
fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes[..N].try_into().unwrap()
}

/// [`View::new`] of the first `len` bytes, with no branch on the length. It needs the padding.
#[inline(always)]
fn view(padded: &[u8], len: usize) -> View {
    const MASKS: [[u64; 2]; View::INLINE + 1] = {
        let (mut masks, mut len) = ([[0; 2]; View::INLINE + 1], 0);
        while len <= View::INLINE {
            let mask = ((1u128 << (8 * len)) - 1) << 32;
            masks[len] = [mask as u64, (mask >> 64) as u64];
            len += 1;
        }
        masks
    };
    let bytes: [u8; View::INLINE] = first(padded);
    let [head_mask, tail_mask] = MASKS[len.min(View::INLINE)];
    let head = (u64::from(u32::from_le_bytes(first(&bytes))) << 32) & head_mask | len as u64;
    let inline = u64::from_le_bytes(first(&bytes[4..])) & tail_mask;
    let address = padded.as_ptr().expose_provenance() as u64;
    bytemuck::cast([head, std::hint::select_unpredictable(len <= View::INLINE, inline, address)])
}

/// Wraps as Spark does, whose writer wraps too for the latest years.
fn int96_to_micros(bytes: [u8; 12]) -> i64 {
    let (nanos, day) = (i64::from_le_bytes(first(&bytes)), i32::from_le_bytes(first(&bytes[8..])));
    let days = i64::from(day.wrapping_sub(JULIAN_EPOCH));
    days.wrapping_mul(MICROS_PER_DAY).wrapping_add(nanos / 1000)
}

/// A two's complement integer of any length.
pub fn big_endian(bytes: &[u8]) -> Result<i128> {
    let (excess, low) = bytes.split_at(bytes.len().saturating_sub(16));
    let sign = low.first().map_or(0, |&byte| byte as i8 >> 7);
    if low.is_empty() || excess.iter().any(|&byte| byte as i8 != sign) {
        return Err(invalid!("a decimal of {} bytes is no number of 38 digits", bytes.len()));
    }
    Ok(low.iter().fold(sign.into(), |value: i128, &byte| value << 8 | i128::from(byte)))
}

#[cold]
fn too_few() -> Error {
    invalid!("a page's values end before its rows do")
}
