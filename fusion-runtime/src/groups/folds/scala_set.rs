//! The order in which Scala 2.13's mutable hash set gives its elements, and so Spark's
//! `collect_set`: by bucket, then by hash, then as they came.

use fusion_core::DataType;
use fusion_core::functions::hash::SparkHash;
use fusion_core::functions::percentile::decimal_to_float;
use fusion_core::packed::Value;

/// The buckets that the set would have. They are kept three quarters full at most.
#[derive(Clone, Copy)]
pub(super) struct TableSize(u32);

impl Default for TableSize {
    fn default() -> Self {
        TableSize(16)
    }
}

impl TableSize {
    /// It grows before it looks whether a value is new.
    #[inline]
    pub fn before_adding(&mut self, held: usize) {
        if held + 1 >= self.0 as usize / 4 * 3 && self.0 < 1 << 30 {
            self.0 *= 2;
        }
    }

    /// A merge makes room for the other set alone, whatever this one holds.
    pub fn for_merging(&mut self, added: usize) {
        self.0 = self.0.max(((added + 1) * 4 / 3).next_power_of_two().min(1 << 30) as u32);
    }

    /// A number that orders the elements with different hashes.
    #[inline]
    pub fn rank(self, hash: u32) -> u64 {
        let spread = hash ^ hash >> 16;
        u64::from(spread & (self.0 - 1)) << 32 | u64::from(spread ^ 1 << 31)
    }
}

/// Scala's `##` of the object that Spark has for a value. Equal numbers of any types hash alike.
#[inline]
pub(super) fn hash(value: Value<'_>, of: DataType) -> u32 {
    match (value, of) {
        (Value::Bytes(bytes), _) => 42u32.bytes(bytes),
        (Value::Number(bits), DataType::Boolean) => [1237, 1231][usize::from(bits != 0)],
        (Value::Number(bits), DataType::Float32) => match f32::from_bits(bits as u32) {
            single if single as i32 as f32 == single => single as i32 as u32,
            single => of_float(single.into()),
        },
        (Value::Number(bits), DataType::Float64) if f64::from_bits(bits as u64).is_nan() => {
            0x7ff8_0000
        }
        (Value::Number(bits), DataType::Float64) => of_float(f64::from_bits(bits as u64)),
        (Value::Number(unscaled), _) => of_decimal(unscaled, of.scale()),
    }
}

fn halves(bits: u64) -> u32 {
    (bits ^ bits >> 32) as u32
}

fn of_long(value: i64) -> u32 {
    i32::try_from(value).map_or(halves(value as u64), |small| small as u32)
}

fn of_float(value: f64) -> u32 {
    match (value as i64, value as f32) {
        (whole, _) if whole as f64 == value => of_long(whole),
        _ if value.is_nan() => f32::NAN.to_bits(),
        (_, single) if f64::from(single) == value => single.to_bits(),
        _ => halves(value.to_bits()),
    }
}

/// Java's hash of a `BigInteger`.
fn of_big(value: i128) -> u32 {
    let words = [96, 64, 32, 0].map(|shift| (value.unsigned_abs() >> shift) as u32);
    let hash = words.iter().fold(0u32, |hash, &word| hash.wrapping_mul(31).wrapping_add(word));
    if value < 0 { hash.wrapping_neg() } else { hash }
}

fn of_decimal(mut digits: i128, mut scale: u8) -> u32 {
    while scale > 0 && digits % 10 == 0 {
        (digits, scale) = (digits / 10, scale - 1);
    }
    if scale == 0 {
        return i64::try_from(digits).map_or_else(|_| of_big(digits), of_long);
    }
    let float = decimal_to_float(digits, scale);
    let prints_alike = || {
        let text = format!("{:e}", float.abs()).replace('.', "");
        text.split('e').next() == Some(&digits.unsigned_abs().to_string())
    };
    if digits.unsigned_abs() < 10u128.pow(15) || prints_alike() {
        return of_float(float);
    }
    // The last round of Murmur3.
    of_big(digits)
        ^ u32::from(scale).wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593)
}
