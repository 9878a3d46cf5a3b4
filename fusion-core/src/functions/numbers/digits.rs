//! The decimal digits of floats, and the rounding of digits.

use crate::functions::kernel::Declined;

/// `f32` or `f64`.
pub(crate) trait Float: bytemuck::Pod + Into<f64> + zmij::Float + Send + Sync {
    /// The sizes at which every version of Java prints the shortest digits, but for powers of two
    /// below 2^-23. Before version 19 it printed others elsewhere.
    const AGREED: std::ops::Range<f64>;

    /// The shortest text that names the value, if Java's has the same digits.
    #[inline]
    fn shortest(self, buffer: &mut zmij::Buffer) -> Result<&str, Declined> {
        let size = self.into().abs();
        let is_tiny_power = size < 1e-7 && size.to_bits() << 12 == 0;
        match size == 0.0 || Self::AGREED.contains(&size) && !is_tiny_power {
            true => Ok(buffer.format_finite(self)),
            false => Err(Declined("Java's versions differ on the digits of the float")),
        }
    }
}

impl Float for f32 {
    const AGREED: std::ops::Range<f64> = f32::MIN_POSITIVE as f64..(1 << 25) as f64;
}

impl Float for f64 {
    const AGREED: std::ops::Range<f64> = f64::MIN_POSITIVE..(1u64 << 54) as f64;
}

/// The size of a float as `value * 10^exponent`, where `value` ends in no zero.
pub(crate) struct Digits {
    pub value: u64,
    pub exponent: i32,
}

impl Digits {
    #[inline]
    pub fn of(float: impl Float) -> Result<Digits, Declined> {
        let mut buffer = zmij::Buffer::new();
        let text = float.shortest(&mut buffer)?;
        let (mut value, mut exponent, mut per_digit) = (0u64, 0, 0);
        for (at, byte) in text.bytes().enumerate() {
            match byte {
                b'0'..=b'9' => {
                    value = value * 10 + u64::from(byte - b'0');
                    exponent += per_digit;
                }
                b'.' => per_digit = -1,
                b'e' => {
                    exponent += text[at + 1..].parse().unwrap_or(0);
                    break;
                }
                _ => {}
            }
        }
        while value != 0 && value.is_multiple_of(10) {
            (value, exponent) = (value / 10, exponent + 1);
        }
        Ok(Digits { value, exponent })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    HalfUp,
    HalfEven,
    Ceiling,
    Floor,
}

const POWERS: [i128; 39] = {
    let (mut powers, mut digits) = ([1; 39], 1);
    while digits < powers.len() {
        powers[digits] = 10 * powers[digits - 1];
        digits += 1;
    }
    powers
};

/// `value * 10^digits` as a whole number, if that fits. `value` has at most 38 digits.
#[inline]
pub(crate) fn rescale(value: i128, digits: i32, mode: Mode) -> Option<i128> {
    let power = POWERS.get(digits.unsigned_abs() as usize);
    let small = i64::try_from(value).ok().zip(power.and_then(|&power| i64::try_from(power).ok()));
    let (quotient, remainder, power) = match (digits, small, power) {
        (0.., Some((value, power)), _) => return Some(i128::from(value) * i128::from(power)),
        (0.., None, Some(&power)) => return value.checked_mul(power),
        (0.., None, None) => return (value == 0).then_some(0),
        (_, Some((value, power)), _) => {
            ((value / power).into(), (value % power).into(), power.into())
        }
        (_, _, Some(&power)) => (value / power, value % power, power),
        (_, _, None) => (0, value.signum(), 10),
    };
    let (gone, left): (i128, i128) = (remainder.abs(), power - remainder.abs());
    let is_away = match mode {
        Mode::HalfUp => gone >= left,
        Mode::HalfEven => gone + (quotient & 1) > left,
        Mode::Ceiling => remainder > 0,
        Mode::Floor => remainder < 0,
    };
    Some(quotient + if is_away { remainder.signum() } else { 0 })
}
