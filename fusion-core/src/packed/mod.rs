//! Nested values as bytes, in the layout of Spark's unsafe rows.
//!
//! So a sort, a table or a shuffle carries them as it does strings, and the JVM reads them in place.
//! All numbers are little-endian, and each part is padded to 8 bytes.
//!
//! | value | layout |
//! |---|---|
//! | struct | a bit for each field that is NULL, 8 bytes for each field, the bytes that they point to |
//! | array | its length in 8 bytes, the NULL bits, a slot for each element, the bytes that they point to |
//! | map | the size of its array of keys in 8 bytes, that array, and the array of values |
//!
//! A slot holds a number of up to 8 bytes itself. Otherwise it holds a 32-bit size, and above that
//! an offset from the start of the value. Reading checks bounds, so wrong bytes only panic.

mod order;
mod write;

pub use order::{compare, write_sort_key};
pub use write::{write_array, write_map, write_numbers, write_struct};

use crate::{DataType, Scalar};

/// One value that is not NULL. Equal values of a type without floats are equal here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value<'a> {
    /// The stored bits, with their sign extended.
    Number(i128),
    /// A string, a binary value or a packed one.
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    /// The value of a scalar of the type `of`.
    pub fn of(scalar: &'a Scalar, of: DataType) -> Option<Self> {
        match scalar {
            Scalar::Null => None,
            Scalar::Bytes(bytes) => Some(Value::Bytes(bytes)),
            number => Some(Value::Number(number.bits(of))),
        }
    }

    /// Its bits, or 0 if it has bytes.
    #[inline(always)]
    pub fn number(self) -> i128 {
        if let Value::Number(bits) = self { bits } else { 0 }
    }

    /// Its bytes, or none if it is a number.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        if let Value::Bytes(bytes) = self { bytes } else { &[] }
    }
}

/// How the values of a type lie in their slots.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// In one byte.
    One,
    /// In two.
    Two,
    /// In four.
    Four,
    /// In eight.
    Eight,
    /// A decimal of over 18 digits, as the fewest big-endian bytes that keep its sign.
    Wide,
    /// As bytes.
    Bytes,
}

impl Form {
    /// The form of a type.
    pub fn of(data_type: DataType) -> Form {
        match data_type.width() {
            1 => Form::One,
            2 => Form::Two,
            4 => Form::Four,
            8 => Form::Eight,
            _ if data_type.is_view() => Form::Bytes,
            _ => Form::Wide,
        }
    }

    /// The bytes of an array's slot.
    #[inline(always)]
    pub fn slot(self) -> usize {
        1 << (self as usize).min(3)
    }

    /// Whether a slot holds the value as a column does.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        !matches!(self, Form::Wide | Form::Bytes)
    }

    #[inline(always)]
    fn read(self, bytes: &[u8], slot: usize) -> Value<'_> {
        Value::Number(match self {
            Form::One => read::<i8>(bytes, slot).into(),
            Form::Two => read::<i16>(bytes, slot).into(),
            Form::Four => read::<i32>(bytes, slot).into(),
            Form::Eight => read::<i64>(bytes, slot).into(),
            Form::Wide => {
                let sign =
                    pointed(bytes, slot).first().map_or(0, |&first| i128::from(first as i8 >> 7));
                pointed(bytes, slot).iter().fold(sign, |all, &byte| all << 8 | i128::from(byte))
            }
            Form::Bytes => return Value::Bytes(pointed(bytes, slot)),
        })
    }
}

#[inline(always)]
fn read<T: bytemuck::Pod>(bytes: &[u8], at: usize) -> T {
    bytemuck::pod_read_unaligned(&bytes[at..at + size_of::<T>()])
}

/// The bytes that a slot points to.
#[inline(always)]
fn pointed(bytes: &[u8], slot: usize) -> &[u8] {
    let word: u64 = read(bytes, slot);
    &bytes[(word >> 32) as usize..][..word as u32 as usize]
}

/// The bytes of the NULL bits of `count` slots.
#[inline(always)]
fn null_bytes(count: usize) -> usize {
    count.div_ceil(64) * 8
}

#[inline(always)]
fn is_set(bits: &[u8], at: usize) -> bool {
    bits[at / 8] >> (at % 8) & 1 != 0
}

/// The field at `index` of a struct that has `count`.
#[inline(always)]
pub fn field(packed: &[u8], count: usize, index: usize, form: Form) -> Option<Value<'_>> {
    if is_set(packed, index) {
        None
    } else {
        Some(form.read(packed, null_bytes(count) + 8 * index))
    }
}

/// The fields of a struct of these types.
pub fn fields<'a>(
    packed: &'a [u8],
    types: &[DataType],
) -> impl ExactSizeIterator<Item = Option<Value<'a>>> {
    types.iter().enumerate().map(move |(at, &of)| field(packed, types.len(), at, Form::of(of)))
}

/// A map's packed arrays of keys and of values.
#[inline(always)]
pub fn entries(packed: &[u8]) -> [&[u8]; 2] {
    packed[8..].split_at(read::<u64>(packed, 0) as usize).into()
}

/// A packed array.
#[derive(Debug, Clone, Copy)]
pub struct Array<'a> {
    packed: &'a [u8],
    len: usize,
    form: Form,
}

impl<'a> Array<'a> {
    /// Reads elements of this form. No bytes, as stand under a NULL, are no elements.
    #[inline(always)]
    pub fn new(packed: &'a [u8], form: Form) -> Self {
        let len = packed.first_chunk().map_or(0, |&len| u64::from_le_bytes(len) as u32 as usize);
        Array { packed, len, form }
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there is none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Whether some element is NULL.
    #[inline(always)]
    pub fn has_nulls(self) -> bool {
        self.packed
            .get(8..8 + null_bytes(self.len))
            .is_some_and(|bits| bits.as_chunks::<8>().0.iter().any(|&word| word != [0; 8]))
    }

    /// The element at `index`, which must be below the length.
    #[inline(always)]
    pub fn get(self, index: usize) -> Option<Value<'a>> {
        let slot = 8 + null_bytes(self.len) + index * self.form.slot();
        if is_set(self.packed, 64 + index) { None } else { Some(self.form.read(self.packed, slot)) }
    }

    /// All elements.
    #[inline(always)]
    pub fn iter(
        self,
    ) -> impl ExactSizeIterator<Item = Option<Value<'a>>> + DoubleEndedIterator + Clone {
        (0..self.len).map(
            #[inline(always)]
            move |index| self.get(index),
        )
    }

    /// The slots of all elements.
    #[inline(always)]
    pub fn slots(self) -> &'a [u8] {
        let start = (8 + null_bytes(self.len)).min(self.packed.len());
        &self.packed[start..][..self.len * self.form.slot()]
    }
}
