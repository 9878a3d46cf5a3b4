//! Spark's two hashes. Each value is hashed with the hash so far as its seed, and NULLs are skipped.

use super::{Argument, Body, Call, Definition, Kernel, Order};
use crate::packed::{self, Array, Form, Value};
use crate::{DataType, Expr, Result, Scalar, ir::Type, simd};
use bytemuck::Pod;

/// What Spark starts both hashes from.
pub const SEED: u8 = 42;

pub(super) const FUNCTIONS: &[Definition] = &[
    Definition {
        name: "hash",
        summary: "Spark's 32-bit Murmur3 hash of the arguments. Never NULL.",
        result: |args, _| (!args.is_empty()).then_some(DataType::Int32),
        order: Order::All,
        body: |_| Body::Rewrite(|args, _| Expr::plain("hash_present", with_presence(args)?)),
    },
    Definition {
        name: "xxhash64",
        summary: "Spark's 64-bit xxHash of the arguments. Never NULL.",
        result: |args, _| (!args.is_empty()).then_some(DataType::Int64),
        order: Order::All,
        body: |_| Body::Rewrite(|args, _| Expr::plain("xxhash64_present", with_presence(args)?)),
    },
    Definition {
        name: "hash_present",
        summary: "Takes pairs of a value and a boolean. Gives `hash` of the values paired with TRUE.",
        result: |args, _| are_pairs(args).then_some(DataType::Int32),
        order: Order::All,
        body: |_| Body::infallible(kernel::<u32>),
    },
    Definition {
        name: "xxhash64_present",
        summary: "Takes pairs of a value and a boolean. Gives `xxhash64` of the values paired with TRUE.",
        result: |args, _| are_pairs(args).then_some(DataType::Int64),
        order: Order::All,
        body: |_| Body::infallible(kernel::<u64>),
    },
];

/// NULLs reach the kernel as flags, so that its result is known never to be NULL.
fn with_presence(args: &[Expr]) -> Result<Vec<Expr>> {
    let mut pairs = Vec::new();
    for arg in args {
        let zero = match arg.data_type() {
            of if of.is_view() => Scalar::Bytes(Vec::new()),
            of if of.is_float() => Scalar::Float(0.0),
            _ => Scalar::Int(0),
        };
        pairs.push(Expr::plain("coalesce", [arg.clone(), Expr::literal(zero, arg.data_type())?])?);
        pairs.push(Expr::plain("is_not_null", [arg.clone()])?);
    }
    Ok(pairs)
}

fn are_pairs(args: &[DataType]) -> bool {
    matches!(args.as_chunks::<2>(), (pairs @ [_, ..], []) if pairs.iter().all(|pair| pair[1] == DataType::Boolean))
}

fn kernel<H: SparkHash>(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let types = call.args.clone();
    Ok(Box::new(move |batch| {
        let hashes: &mut [H] = bytemuck::cast_slice_mut(batch.results);
        hashes.fill(SEED.into());
        for (pair, types) in batch.args.chunks(2).zip(types.chunks(2)) {
            match pair[1].values::<u8>() {
                [0] => {}
                [_] => add_column(hashes, types[0], pair[0], None),
                present => add_column(hashes, types[0], pair[0], Some(present)),
            }
        }
        Ok(())
    }))
}

/// A hash so far: Murmur3 as `u32`, or xxHash as `u64`.
pub trait SparkHash: Pod + From<u8> {
    /// Adds a value of up to 32 bits.
    fn int(self, value: i32) -> Self;
    /// Adds a value of 64 bits.
    fn long(self, value: i64) -> Self;
    /// Adds a string.
    fn bytes(self, value: &[u8]) -> Self;
}

/// Adds each row's value to its hash, unless its byte in `validity` is 0.
///
/// # Panics
/// If `values` are not of `data_type`'s width.
pub fn add_column<H: SparkHash>(
    hashes: &mut [H],
    data_type: DataType,
    values: Argument<'_>,
    validity: Option<&[u8]>,
) {
    match data_type.storage() {
        _ if data_type.is_bytes() => {
            let texts = values.texts();
            for (row, hash) in hashes.iter_mut().enumerate() {
                if validity.is_none_or(|validity| validity[row] != 0) {
                    *hash = hash.bytes(texts(row).bytes());
                }
            }
        }
        _ if data_type.is_nested() => {
            for (row, hash) in hashes.iter_mut().enumerate() {
                if validity.is_none_or(|validity| validity[row] != 0) {
                    *hash = add_value(*hash, values.value(row, Form::Bytes), data_type);
                }
            }
        }
        Type::I16 => add(hashes, values.values(), validity, |h, v: i16| h.int(v.into())),
        Type::I32 => add(hashes, values.values(), validity, H::int),
        Type::I64 => add(hashes, values.values(), validity, H::long),
        Type::F32 => add(hashes, values.values(), validity, add_f32),
        Type::F64 => add(hashes, values.values(), validity, add_f64),
        Type::I128 => add(hashes, values.values(), validity, add_wide),
        _ => add(hashes, values.values(), validity, |h, v: i8| h.int(v.into())),
    }
}

/// There is one NaN, and adding zero turns -0.0 into 0.0.
#[inline(always)]
fn add_f32<H: SparkHash>(hash: H, value: f32) -> H {
    hash.int(if value.is_nan() { 0x7fc0_0000 } else { (value + 0.0).to_bits() as i32 })
}

#[inline(always)]
fn add_f64<H: SparkHash>(hash: H, value: f64) -> H {
    hash.long(if value.is_nan() { 0x7ff8 << 48 } else { (value + 0.0).to_bits() as i64 })
}

/// As Java's `BigInteger.toByteArray`: the fewest bytes that keep the sign.
#[inline(always)]
fn add_wide<H: SparkHash>(hash: H, value: i128) -> H {
    let spare_bits = (value ^ (value >> 127)).leading_zeros() - 1;
    hash.bytes(&value.to_be_bytes()[spare_bits as usize / 8..])
}

/// Adds one value. A nested one is its parts in turn, and a map's are each key and its value.
fn add_value<H: SparkHash>(hash: H, value: Option<Value<'_>>, of: DataType) -> H {
    let Some(value) = value else { return hash };
    let (bits, bytes, parts) = (value.number(), value.bytes(), of.parts());
    let array = |packed, part: usize| Array::new(packed, Form::of(parts[part])).iter();
    match (of, of.storage()) {
        (DataType::Array(_), _) => array(bytes, 0).fold(hash, |h, own| add_value(h, own, parts[0])),
        (DataType::Map(_), _) => {
            let [keys, values] = packed::entries(bytes);
            array(keys, 0).zip(array(values, 1)).fold(hash, |hash, (key, value)| {
                add_value(add_value(hash, key, parts[0]), value, parts[1])
            })
        }
        (DataType::Struct(_), _) => packed::fields(bytes, parts)
            .zip(parts)
            .fold(hash, |h, (own, &of)| add_value(h, own, of)),
        (DataType::String | DataType::Binary, _) => hash.bytes(bytes),
        (_, Type::F32) => add_f32(hash, f32::from_bits(bits as u32)),
        (_, Type::F64) => add_f64(hash, f64::from_bits(bits as u64)),
        (_, Type::I64) => hash.long(bits as i64),
        (_, Type::I128) => add_wide(hash, bits),
        _ => hash.int(bits as i32),
    }
}

simd! {
    fn add[H: Copy, T: Copy](hashes: &mut [H], values: &[T], validity: Option<&[u8]>, step: impl Fn(H, T) -> H) {
        match (values, validity) {
            (&[constant], _) => {
                for (row, hash) in hashes.iter_mut().enumerate() {
                    if validity.is_none_or(|validity| validity[row] != 0) {
                        *hash = step(*hash, constant);
                    }
                }
            }
            (_, None) => {
                for (hash, &value) in hashes.iter_mut().zip(values) {
                    *hash = step(*hash, value);
                }
            }
            (_, Some(validity)) => {
                for ((hash, &value), &valid) in hashes.iter_mut().zip(values).zip(validity) {
                    let next = step(*hash, value);
                    *hash = if valid != 0 { next } else { *hash };
                }
            }
        }
    }
}

#[inline(always)]
fn murmur_round(hash: u32, word: u32) -> u32 {
    let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
}

#[inline(always)]
fn murmur_finish(hash: u32, length: usize) -> u32 {
    let hash = hash ^ length as u32;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    hash ^ (hash >> 16)
}

impl SparkHash for u32 {
    #[inline(always)]
    fn int(self, value: i32) -> u32 {
        murmur_finish(murmur_round(self, value as u32), 4)
    }

    #[inline(always)]
    fn long(self, value: i64) -> u32 {
        murmur_finish(murmur_round(murmur_round(self, value as u32), (value >> 32) as u32), 8)
    }

    /// Unlike standard Murmur3, each of the last bytes is a signed word with a round of its own.
    #[inline]
    fn bytes(self, value: &[u8]) -> u32 {
        let (words, rest) = value.as_chunks();
        let words = words.iter().map(|&word| u32::from_le_bytes(word));
        let rest = rest.iter().map(|&byte| byte as i8 as u32);
        murmur_finish(words.chain(rest).fold(self, murmur_round), value.len())
    }
}

const XX_PRIMES: [u64; 5] = [
    0x9e37_79b1_85eb_ca87,
    0xc2b2_ae3d_27d4_eb4f,
    0x1656_67b1_9e37_79f9,
    0x85eb_ca77_c2b2_ae63,
    0x27d4_eb2f_1656_67c5,
];

#[inline(always)]
fn xx_finish(hash: u64) -> u64 {
    let hash = (hash ^ (hash >> 33)).wrapping_mul(XX_PRIMES[1]);
    let hash = (hash ^ (hash >> 29)).wrapping_mul(XX_PRIMES[2]);
    hash ^ (hash >> 32)
}

/// `int` and `long` are `bytes` of 4 and 8 bytes, spelt out so that they vectorise.
impl SparkHash for u64 {
    #[inline(always)]
    fn int(self, value: i32) -> u64 {
        let word = u64::from(value as u32).wrapping_mul(XX_PRIMES[0]);
        let hash = (self.wrapping_add(XX_PRIMES[4] + 4) ^ word).rotate_left(23);
        xx_finish(hash.wrapping_mul(XX_PRIMES[1]).wrapping_add(XX_PRIMES[2]))
    }

    #[inline(always)]
    fn long(self, value: i64) -> u64 {
        let word =
            (value as u64).wrapping_mul(XX_PRIMES[1]).rotate_left(31).wrapping_mul(XX_PRIMES[0]);
        let hash = (self.wrapping_add(XX_PRIMES[4] + 8) ^ word).rotate_left(27);
        xx_finish(hash.wrapping_mul(XX_PRIMES[0]).wrapping_add(XX_PRIMES[3]))
    }

    #[inline]
    fn bytes(self, value: &[u8]) -> u64 {
        twox_hash::XxHash64::oneshot(self, value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // The examples in Spark's documentation of both functions: ('Spark', array(123), 2).
    #[test]
    fn matches_sparks_documented_examples() {
        assert_eq!(u32::from(SEED).bytes(b"Spark").int(123).int(2) as i32, -1321691492);
        assert_eq!(u64::from(SEED).bytes(b"Spark").int(123).int(2), 5602566077635097486);
    }

    #[test]
    fn a_long_hashes_as_its_bytes() {
        for value in [0, -1, i64::MIN, 0x0123_4567_89ab_cdef] {
            assert_eq!(7u32.long(value), 7u32.bytes(&value.to_le_bytes()));
            assert_eq!(7u64.long(value), 7u64.bytes(&value.to_le_bytes()));
        }
    }
}
