//! Numbers and booleans as text, as Java prints them.

use crate::functions::entry::{Constants, WRITTEN, entry, stored_as, text_from, typed};
use crate::functions::kernel::Row;
use crate::functions::numbers::digits::{Digits, Float};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{DataType, Overflow, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "to_string",
        "A number or boolean as Java prints it. A tiny decimal has an exponent only if overflow wraps.",
        typed!([of] if of.is_numeric() || *of == Boolean => String),
        |call| match call.args[0].is_float() {
            true => Body::declining(to_string),
            false => Body::partial(to_string),
        },
    ),
    entry(
        "to_bytes",
        "The bytes of an integer, the most significant first.",
        typed!([of] if of.is_integer() => Binary),
        |_| Body::partial(to_bytes),
    ),
];

fn to_string(call: &Call, _: Constants) -> Result<Kernel> {
    let is_plain = call.options.overflow != Overflow::Wrap;
    match call.args[0] {
        DataType::Boolean => text_from(|value: u8, out| boolean(value != 0, out)),
        DataType::Float32 => text_from(float::<f32>),
        DataType::Float64 => text_from(float::<f64>),
        of => {
            let scale = of.scale();
            stored_as!(of, T => text_from(move |v: T, out| exact(v, scale, is_plain, out)))
        }
    }
}

fn to_bytes(call: &Call, _: Constants) -> Result<Kernel> {
    stored_as!(call.args[0], T => text_from(|value: T, out| {
        out.extend(value.to_be_bytes());
        WRITTEN
    }))
}

pub(super) fn boolean(value: bool, out: &mut Vec<u8>) -> Row<()> {
    out.extend_from_slice(if value { b"true" } else { b"false" });
    WRITTEN
}

/// Prints an integer or a decimal.
#[inline]
pub(super) fn exact(value: impl Into<i128>, scale: u8, plain: bool, out: &mut Vec<u8>) -> Row<()> {
    let (value, scale, mut buffer) = (value.into(), usize::from(scale), itoa::Buffer::new());
    if value < 0 {
        out.push(b'-');
    }
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(small) => buffer.format(small).as_bytes(),
        Err(_) => buffer.format(value.unsigned_abs()).as_bytes(),
    };
    match digits.len().checked_sub(scale) {
        _ if scale == 0 => out.extend_from_slice(digits),
        Some(whole @ 1..) => {
            out.extend_from_slice(&digits[..whole]);
            out.push(b'.');
            out.extend_from_slice(&digits[whole..]);
        }
        _ if plain || scale - digits.len() < 6 => {
            out.extend_from_slice(b"0.");
            out.resize(out.len() + scale - digits.len(), b'0');
            out.extend_from_slice(digits);
        }
        _ => scientific(digits, digits.len() as i32 - 1 - scale as i32, b"", out),
    }
    WRITTEN
}

/// `lone` follows a single digit.
fn scientific(digits: &[u8], exponent: i32, lone: &[u8], out: &mut Vec<u8>) {
    out.push(digits[0]);
    if digits.len() == 1 {
        out.extend_from_slice(lone);
    } else {
        out.push(b'.');
        out.extend_from_slice(&digits[1..]);
    }
    out.push(b'E');
    out.extend_from_slice(itoa::Buffer::new().format(exponent).as_bytes());
}

#[inline]
pub(super) fn float<T: Float>(value: T, out: &mut Vec<u8>) -> Row<()> {
    let wide: f64 = value.into();
    if !wide.is_finite() {
        let name = if wide.is_nan() { "NaN" } else { &"-Infinity"[usize::from(wide > 0.0)..] };
        out.extend_from_slice(name.as_bytes());
    } else if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        out.extend_from_slice(value.shortest(&mut zmij::Buffer::new())?.as_bytes());
    } else {
        let (Digits { value: digits, exponent }, mut buffer) =
            (Digits::of(value)?, itoa::Buffer::new());
        let digits = buffer.format(digits).as_bytes();
        if wide < 0.0 {
            out.push(b'-');
        }
        scientific(digits, exponent + digits.len() as i32 - 1, b".0", out);
    }
    WRITTEN
}
