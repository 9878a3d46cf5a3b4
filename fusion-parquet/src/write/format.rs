//! How values are stored, and the three forms in which the encoder holds them.

use super::statistics::Bound;
use crate::calendar::MICROS_PER_DAY;
use fusion_core::{DataType, Heap, Result, View, invalid};
use fusion_runtime::kernels;
use parquet::basic::{ConvertedType, Type};
use parquet::schema::types::ColumnDescriptor;
use std::hash::BuildHasher;

const JULIAN_DAY_OF_1970: i64 = 2_440_588;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The PLAIN form of a leaf's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A byte each, until the page ends.
    Boolean,
    Int32,
    Int64,
    Millis,
    Int96,
    Float,
    Double,
    /// A big-endian integer of this many bytes.
    Fixed(usize),
    Bytes,
}

impl Format {
    pub fn of(data_type: DataType, leaf: &ColumnDescriptor) -> Result<Format> {
        use DataType::*;
        let in_millis = leaf.converted_type() == ConvertedType::TIMESTAMP_MILLIS;
        Ok(match (data_type, leaf.physical_type(), leaf.type_length()) {
            (Boolean, Type::BOOLEAN, _) => Format::Boolean,
            (Int8 | Int16 | Int32 | Date | Decimal { precision: ..=9, .. }, Type::INT32, _) => {
                Format::Int32
            }
            (Timestamp | TimestampNtz, Type::INT64, _) if in_millis => Format::Millis,
            (
                Int64 | Timestamp | TimestampNtz | Decimal { precision: ..=18, .. },
                Type::INT64,
                _,
            ) => Format::Int64,
            (Timestamp, Type::INT96, _) => Format::Int96,
            (Float32, Type::FLOAT, _) => Format::Float,
            (Float64, Type::DOUBLE, _) => Format::Double,
            (Decimal { .. }, Type::FIXED_LEN_BYTE_ARRAY, length @ 1..=16) => {
                Format::Fixed(length as usize)
            }
            (String | Binary, Type::BYTE_ARRAY, _) => Format::Bytes,
            (_, stored, _) => return Err(invalid!("{data_type} cannot be written as {stored}")),
        })
    }

    /// The bytes of a value, or of a string's length.
    pub fn width(self) -> usize {
        match self {
            Format::Boolean => 1,
            Format::Int32 | Format::Float | Format::Bytes => 4,
            Format::Int64 | Format::Millis | Format::Double => 8,
            Format::Int96 => 12,
            Format::Fixed(length) => length,
        }
    }

    /// Turns a column's bits into keys, which are equal and ordered as what is stored.
    pub fn keys(self, bits: &[i64]) -> Option<Vec<i64>> {
        let all = bits.iter().copied();
        match self {
            Format::Millis => Some(all.map(|micros| micros.div_euclid(1000)).collect()),
            Format::Float => Some(all.map(|own| float_key(f32::from_bits(own as u32))).collect()),
            Format::Double => Some(all.map(|own| double_key(f64::from_bits(own as u64))).collect()),
            _ => None,
        }
    }

    pub fn nan_key(self) -> Option<i64> {
        match self {
            Format::Float => Some(float_key(f32::NAN)),
            Format::Double => Some(double_key(f64::NAN)),
            _ => None,
        }
    }

    /// The values of a PLAIN page, with no length before a string.
    pub fn split(self, mut plain: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || {
            let head = plain.split_off(..self.width())?;
            match self {
                Format::Bytes => {
                    plain.split_off(..u32::from_le_bytes(*head.first_chunk()?) as usize)
                }
                _ => Some(head),
            }
        })
    }
}

/// Turns a float's bits into an integer of the same order, and back.
#[inline(always)]
fn flip(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

// Java has one NaN, which readers look for in dictionaries and Bloom filters.
fn float_key(value: f32) -> i64 {
    flip(i64::from(if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() as i32 }) << 32) >> 32
}

fn double_key(value: f64) -> i64 {
    flip(if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits() as i64 })
}

/// A value that is not NULL: a key of up to 64 bits, a wide decimal, or a string.
///
/// Whoever passes a [`View`] to these methods keeps its bytes alive. That is the contract of
/// [`super::leaf::Leaf::push`], through which all views enter.
pub trait Item: bytemuck::Pod + Eq {
    /// Whether comparing two of them may follow a pointer.
    const POINTS: bool = false;

    /// A hash of the bits alone, good in its high bits.
    fn mix(self) -> u64;

    fn hash(&self) -> u64 {
        self.mix()
    }

    fn same(&self, other: &Self) -> bool {
        self == other
    }

    /// A copy that lives as long as `heap`.
    fn keep(self, _heap: &mut Heap) -> Self {
        self
    }

    /// The bytes that `items` take beyond [`Format::width`].
    fn extra(_items: &[Self]) -> usize {
        0
    }

    /// The least and greatest of `items`, which has some.
    fn extremes(items: &[Self]) -> [Bound; 2];

    fn plain(items: &[Self], format: Format, out: &mut Vec<u8>);
}

fn append<const N: usize>(keys: &[i64], out: &mut Vec<u8>, bytes: impl Fn(i64) -> [u8; N]) {
    let start = out.len();
    out.resize(start + N * keys.len(), 0);
    for (place, &key) in out[start..].as_chunks_mut::<N>().0.iter_mut().zip(keys) {
        *place = bytes(key);
    }
}

impl Item for i64 {
    #[inline(always)]
    fn mix(self) -> u64 {
        (self as u64).wrapping_mul(GOLDEN_RATIO)
    }

    fn extremes(items: &[i64]) -> [Bound; 2] {
        <[i64; 2]>::from(kernels::extremes(items)).map(|key| Bound::Number(key.into()))
    }

    fn plain(keys: &[i64], format: Format, out: &mut Vec<u8>) {
        match format {
            Format::Boolean => append(keys, out, |key| [key as u8]),
            Format::Int32 => append(keys, out, |key| (key as i32).to_le_bytes()),
            Format::Float => {
                append(keys, out, |key| ((flip(key << 32) >> 32) as i32).to_le_bytes())
            }
            Format::Double => append(keys, out, |key| flip(key).to_le_bytes()),
            Format::Int96 => append(keys, out, |micros| {
                // It wraps and rounds towards zero as Spark's does, and reading undoes both.
                let julian = micros.wrapping_add(JULIAN_DAY_OF_1970 * MICROS_PER_DAY);
                let mut bytes = [0; 12];
                bytes[..8].copy_from_slice(&(julian % MICROS_PER_DAY * 1000).to_le_bytes());
                bytes[8..].copy_from_slice(&((julian / MICROS_PER_DAY) as i32).to_le_bytes());
                bytes
            }),
            Format::Fixed(_) => {
                keys.iter().for_each(|&key| i128::plain(&[key.into()], format, out))
            }
            _ => out.extend_from_slice(bytemuck::cast_slice(keys)),
        }
    }
}

impl Item for i128 {
    #[inline(always)]
    fn mix(self) -> u64 {
        (self as i64 ^ ((self >> 64) as i64).mix().rotate_left(32) as i64).mix()
    }

    fn extremes(items: &[i128]) -> [Bound; 2] {
        <[i128; 2]>::from(kernels::extremes(items)).map(Bound::Number)
    }

    #[inline]
    fn plain(items: &[i128], format: Format, out: &mut Vec<u8>) {
        let unused = 16 - format.width();
        for item in items {
            out.extend_from_slice(&(item << (8 * unused)).to_be_bytes());
            out.truncate(out.len() - unused);
        }
    }
}

#[inline(always)]
fn bytes(view: &View) -> &[u8] {
    // SAFETY: the contract of `Item`.
    unsafe { view.bytes() }
}

impl Item for View {
    const POINTS: bool = true;

    #[inline(always)]
    fn mix(self) -> u64 {
        bytemuck::cast::<View, i128>(self).mix()
    }

    #[inline(always)]
    fn hash(&self) -> u64 {
        match self.is_inline() {
            true => self.mix(),
            false => foldhash::fast::FixedState::default().hash_one(bytes(self)),
        }
    }

    #[inline(always)]
    fn same(&self, other: &View) -> bool {
        // SAFETY: the contract of `Item`.
        unsafe { self.equals(other) }
    }

    fn keep(self, heap: &mut Heap) -> View {
        heap.keep(bytes(&self))
    }

    fn extra(items: &[View]) -> usize {
        items.iter().map(|view| view.len()).sum()
    }

    fn extremes(items: &[View]) -> [Bound; 2] {
        let (mut least, mut greatest) = (&items[0], &items[0]);
        for item in items {
            // SAFETY: the contract of `Item`.
            let order = |other| unsafe { item.compare(other) };
            if order(least).is_lt() {
                least = item;
            } else if order(greatest).is_gt() {
                greatest = item;
            }
        }
        [least, greatest].map(|view| Bound::Bytes(bytes(view).to_vec()))
    }

    fn plain(items: &[View], _: Format, out: &mut Vec<u8>) {
        for item in items {
            // A view starts as PLAIN does: with the length, then the bytes if they are few.
            if item.is_inline() {
                out.extend_from_slice(bytemuck::bytes_of(item));
                out.truncate(out.len() - (View::INLINE - item.len()));
            } else {
                out.extend_from_slice(&(item.len() as u32).to_le_bytes());
                out.extend_from_slice(bytes(item));
            }
        }
    }
}
