//! The bounds of pages and of column chunks.

use super::compact::Fields;
use super::format::{Format, Item};

/// Readers hold all of a footer, so a chunk with longer bounds states none.
const LONGEST_BOUNDS: usize = 4096;

/// A key or a string, ordered as Parquet orders its column.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    Number(i128),
    Bytes(Vec<u8>),
}

impl Bound {
    pub fn encoded(&self, format: Format) -> Vec<u8> {
        let mut out = Vec::new();
        match (self, format) {
            (Bound::Bytes(bytes), _) => out.extend_from_slice(bytes),
            (Bound::Number(wide), Format::Fixed(_)) => i128::plain(&[*wide], format, &mut out),
            (Bound::Number(key), _) => i64::plain(&[*key as i64], format, &mut out),
        }
        out
    }
}

#[derive(Debug, Default)]
pub struct Statistics {
    /// None if there are only NULLs.
    pub range: Option<[Bound; 2]>,
    pub nulls: usize,
}

impl Statistics {
    pub fn widen(&mut self, [least, greatest]: [Bound; 2]) {
        self.range = Some(match self.range.take() {
            Some([low, high]) => [low.min(least), high.max(greatest)],
            None => [least, greatest],
        });
    }

    /// The bounds that a file may state, with strings cut to `length`. INT96 has no order, and
    /// readers disagree on where NaN stands.
    pub fn stated(&self, format: Format, length: usize) -> Option<[Bound; 2]> {
        match (self.range.as_ref().filter(|_| format != Format::Int96)?, format.nan_key()) {
            ([Bound::Bytes(least), Bound::Bytes(greatest)], _) => {
                Some([prefix(least, length).to_vec(), above(greatest, length)].map(Bound::Bytes))
            }
            (&[Bound::Number(least), Bound::Number(greatest)], Some(nan)) => {
                // Bounds include both zeros, whose keys are -1 and 0.
                let zeros = [least - i128::from(least == 0), greatest + i128::from(greatest == -1)];
                (greatest != i128::from(nan)).then(|| zeros.map(Bound::Number))
            }
            (range, _) => Some(range.clone()),
        }
    }

    /// Writes Parquet's `Statistics`.
    pub fn write(&self, format: Format, length: usize, fields: &mut Fields) {
        let stated = self.stated(format, length);
        let bounds = stated.as_ref().map(|own| own.each_ref().map(|bound| bound.encoded(format)));
        let bounds = bounds.filter(|[low, high]| low.len() + high.len() < LONGEST_BOUNDS);
        // Old readers know only these fields, and compare their bytes as signed.
        if let Some([least, greatest]) = &bounds
            && !matches!(format, Format::Bytes | Format::Fixed(_))
        {
            fields.binary(1, greatest);
            fields.binary(2, least);
        }
        fields.i64(3, self.nulls);
        if let Some([least, greatest]) = &bounds {
            fields.binary(5, greatest);
            fields.binary(6, least);
            if format == Format::Bytes && stated != self.range {
                fields.bool(7, false);
                fields.bool(8, false);
            }
        }
    }
}

/// At most `length` bytes, not ending inside a character.
fn prefix(value: &[u8], length: usize) -> &[u8] {
    let cut = &value[..length.min(value.len())];
    match str::from_utf8(cut) {
        Err(error) if error.error_len().is_none() && cut.len() < value.len() => {
            &cut[..error.valid_up_to()]
        }
        _ => cut,
    }
}

/// A string of about `length` bytes that is not below `value`, and is UTF-8 if that is.
fn above(value: &[u8], length: usize) -> Vec<u8> {
    let cut = prefix(value, length);
    let raised = match str::from_utf8(cut) {
        _ if cut.len() == value.len() => None,
        Ok(text) => text.char_indices().rev().find_map(|(at, last)| {
            Some(format!("{}{}", &text[..at], char::from_u32(last as u32 + 1)?).into_bytes())
        }),
        Err(_) => {
            let at = cut.iter().rposition(|&byte| byte < u8::MAX);
            at.map(|at| [&cut[..at], &[cut[at] + 1]].concat())
        }
    };
    raised.unwrap_or_else(|| value.to_vec())
}
