//! Appends packed values to a buffer. Equal parts give equal bytes, which are also Spark's.

use super::{Form, Value, null_bytes};
use crate::View;

/// Up to this many bytes are written as one block and cut back, which needs no call and no branch.
const BLOCK: usize = 64;

#[inline(always)]
fn grow(out: &mut Vec<u8>, bytes: usize) {
    let end = out.len() + bytes;
    match bytes {
        ..=BLOCK => out.extend_from_slice(&[0; BLOCK]),
        _ => out.resize(end, 0),
    }
    out.truncate(end);
}

/// Fills the slot at `slot` of the value that begins at `start`.
#[inline(always)]
fn put(out: &mut Vec<u8>, start: usize, slot: usize, form: Form, value: Value<'_>) {
    let (bits, wide) = (value.number(), value.number().to_be_bytes());
    let bytes = match form {
        Form::One => return out[slot] = bits as u8,
        Form::Two => return out[slot..slot + 2].copy_from_slice(&(bits as u16).to_le_bytes()),
        Form::Four => return out[slot..slot + 4].copy_from_slice(&(bits as u32).to_le_bytes()),
        Form::Eight => return out[slot..slot + 8].copy_from_slice(&(bits as u64).to_le_bytes()),
        Form::Wide => &wide[((bits ^ (bits >> 127)).leading_zeros() as usize - 1) / 8..],
        Form::Bytes => value.bytes(),
    };
    let place = ((out.len() - start) as u64) << 32 | bytes.len() as u64;
    out[slot..slot + 8].copy_from_slice(&place.to_le_bytes());
    append_padded(out, bytes);
}

#[inline(always)]
fn append_padded(out: &mut Vec<u8>, bytes: &[u8]) {
    let end = out.len() + bytes.len().next_multiple_of(8);
    if bytes.len() <= View::INLINE {
        let short: u128 = bytemuck::cast(View::new(bytes));
        out.extend_from_slice(&(short >> 32).to_le_bytes());
    } else {
        out.extend_from_slice(bytes);
        out.extend_from_slice(&[0; 8]);
    }
    out.truncate(end);
}

/// Appends an array.
#[inline(always)]
pub fn write_array<'a>(
    out: &mut Vec<u8>,
    form: Form,
    elements: impl ExactSizeIterator<Item = Option<Value<'a>>>,
) {
    let (start, len) = (out.len(), elements.len());
    let slots = start + 8 + null_bytes(len);
    out.extend_from_slice(&(len as u64).to_le_bytes());
    grow(out, null_bytes(len) + (len * form.slot()).next_multiple_of(8));
    for (at, element) in elements.enumerate() {
        match element {
            Some(value) => put(out, start, slots + at * form.slot(), form, value),
            None => out[start + 8 + at / 8] |= 1 << (at % 8),
        }
    }
}

/// Appends an array without NULLs of a plain form, whose slots are the first `len` of `slots`.
#[inline(always)]
pub fn write_numbers(out: &mut Vec<u8>, form: Form, slots: &[u8], len: usize) {
    let size = len * form.slot();
    out.extend_from_slice(&(len as u64).to_le_bytes());
    grow(out, null_bytes(len));
    let Some(block) = slots.first_chunk::<BLOCK>().filter(|_| size <= BLOCK) else {
        return append_padded(out, &slots[..size]);
    };
    let end = out.len() + size;
    out.extend_from_slice(block);
    out.truncate(end);
    grow(out, size.next_multiple_of(8) - size);
}

/// Appends a struct.
#[inline(always)]
pub fn write_struct<'a>(
    out: &mut Vec<u8>,
    fields: impl ExactSizeIterator<Item = (Form, Option<Value<'a>>)>,
) {
    let (start, slots) = (out.len(), out.len() + null_bytes(fields.len()));
    grow(out, slots - start + 8 * fields.len());
    for (at, (form, field)) in fields.enumerate() {
        let end = out.len();
        match field {
            Some(value) => put(out, start, slots + 8 * at, form, value),
            None => out[start + at / 8] |= 1 << (at % 8),
        }
        // Spark keeps room for any wide decimal, so that it can change one in place.
        if form == Form::Wide {
            let offset = ((end - start) as u32).to_le_bytes();
            out[slots + 8 * at + 4..][..4].copy_from_slice(&offset);
            out.resize(end + 16, 0);
        }
    }
}

/// Appends a map. `array` appends the keys when given 0, and the values when given 1.
#[inline(always)]
pub fn write_map(out: &mut Vec<u8>, mut array: impl FnMut(&mut Vec<u8>, usize)) {
    let start = out.len();
    grow(out, 8);
    array(out, 0);
    let size = (out.len() - start - 8) as u64;
    out[start..start + 8].copy_from_slice(&size.to_le_bytes());
    array(out, 1);
}
