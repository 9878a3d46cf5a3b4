//! Bytes and integers in other bases.

use crate::functions::entry::{
    Constants, WRITTEN, entry, literal_int, null_or_error, text_from, text_from_text, typed,
};
use crate::functions::kernel::{Declined, Row};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{DataType, Overflow, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "hex",
        "An `i64`, or the bytes of a string or binary value, in base 16.",
        typed!([Int64 | String | Binary] => String),
        |_| Body::partial(hex),
    ),
    entry(
        "unhex",
        "The bytes that a string names in base 16. Other text is NULL, or an error if overflow is.",
        typed!([String] => Binary),
        |_| Body::declining(unhex),
    ),
    entry("bin", "An `i64` in base 2.", typed!([Int64] => String), |_| {
        Body::partial(|_, _| text_from(|value, out| in_base(value, 2, out)))
    }),
    entry(
        "conv",
        "A string's leading digits in one `i32` base, as 64 bits in another. A negative base gives a sign.",
        typed!([String, Int32, Int32] => String),
        |_| Body::declining(conv),
    ),
    entry(
        "base64",
        "Bytes in base 64, in lines of 76 characters if a literal boolean says so.",
        typed!([Binary, Boolean] => String),
        |_| Body::partial(base64),
    ),
    entry(
        "unbase64",
        "The bytes that a string names in base 64.",
        typed!([String] => Binary),
        |_| Body::declining(|_, _| text_from_text(unbase64)),
    ),
];

const DIGITS: &[u8; 36] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const BASE_64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Each byte's position in an alphabet, or 255.
const fn values(alphabet: &[u8], ignores_case: bool) -> [u8; 256] {
    let (mut values, mut value) = ([u8::MAX; 256], 0);
    while value < alphabet.len() {
        values[alphabet[value] as usize] = value as u8;
        if ignores_case {
            values[alphabet[value].to_ascii_lowercase() as usize] = value as u8;
        }
        value += 1;
    }
    values
}

#[inline]
pub(super) fn digit(byte: u8, base: u8) -> Option<u8> {
    static VALUES: [u8; 256] = values(DIGITS, true);
    Some(VALUES[usize::from(byte)]).filter(|&value| value < base)
}

/// Appends two digits a byte. `ten` is the digit after 9.
#[inline]
pub(super) fn push_hex(bytes: &[u8], ten: u8, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    for (pair, byte) in out[start..].as_chunks_mut::<2>().0.iter_mut().zip(bytes) {
        *pair = [byte >> 4, byte & 15].map(|half| half + if half < 10 { b'0' } else { ten - 10 });
    }
}

#[inline]
fn in_base(mut value: u64, base: u64, out: &mut Vec<u8>) -> Row<()> {
    let (mut digits, mut start) = ([0; 64], 64);
    while value != 0 || start == 64 {
        start -= 1;
        digits[start] = DIGITS[(value % base) as usize];
        value /= base;
    }
    out.extend_from_slice(&digits[start..]);
    WRITTEN
}

fn hex(call: &Call, _: Constants) -> Result<Kernel> {
    match call.args[0] {
        DataType::Int64 => text_from(|value, out| in_base(value, 16, out)),
        _ => text_from_text(|bytes, out| {
            push_hex(bytes, b'A', out);
            WRITTEN
        }),
    }
}

fn unhex(call: &Call, _: Constants) -> Result<Kernel> {
    let overflow = call.options.overflow;
    text_from_text(move |text, out| {
        let ((odd, pairs), mut is_hex) = (text.as_rchunks::<2>(), true);
        let mut half = |byte| {
            is_hex &= digit(byte, 16).is_some();
            digit(byte, 16).unwrap_or(0)
        };
        out.extend(odd.iter().map(|&low| half(low)));
        out.extend(pairs.iter().map(|&[high, low]| half(high) << 4 | half(low)));
        if is_hex { WRITTEN } else { null_or_error(overflow, "the text is not hexadecimal") }
    })
}

fn conv(call: &Call, _: Constants) -> Result<Kernel> {
    let fails = call.options.overflow == Overflow::Error;
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        let (from, to) = (batch.args[1].reader::<i32>(), batch.args[2].reader::<i32>());
        batch.try_write(|row, out| {
            let (text, from, to) = (text(row).bytes(), *from(row), *to(row));
            let start = text.iter().position(|&byte| byte != b' ');
            let (Some(start), 2..=36, 2..=36) = (start, from, to.unsigned_abs()) else {
                return Ok(None);
            };
            let negative = text[start] == b'-';
            let digits = text[start + usize::from(negative)..].iter();
            let append =
                |size: u64, next: u8| size.checked_mul(from as u64)?.checked_add(next.into());
            let bits = match digits.map_while(|&byte| digit(byte, from as u8)).try_fold(0, append) {
                None if fails => return Err(Declined("the number has more than 64 bits")),
                size => size.unwrap_or(u64::MAX) as i64,
            };
            if to < 0 && (negative || bits < 0) {
                out.push(b'-');
            }
            let value = match (to < 0, negative) {
                (true, _) => bits.wrapping_abs(),
                (false, true) if bits < 0 => -1,
                (false, true) => -bits,
                (false, false) => bits,
            };
            match to.unsigned_abs() {
                10 => in_base(value as u64, 10, out),
                16 => in_base(value as u64, 16, out),
                base => in_base(value as u64, base.into(), out),
            }
        })
    }))
}

fn base64(call: &Call, _: Constants) -> Result<Kernel> {
    let line_bytes = if literal_int(call, 1)? != 0 { 57 } else { usize::MAX };
    let digits = |[a, b, c]: [u8; 3]| {
        let bits = u32::from_be_bytes([0, a, b, c]) as usize;
        [18, 12, 6, 0].map(|shift| BASE_64[bits >> shift & 63])
    };
    text_from_text(move |bytes, out| {
        for (index, line) in bytes.chunks(line_bytes).enumerate() {
            if index > 0 {
                out.extend_from_slice(b"\r\n");
            }
            let (groups, rest) = line.as_chunks::<3>();
            out.extend(groups.iter().flat_map(|&group| digits(group)));
            if let [first, second @ ..] = rest {
                let [a, b, c, _] = digits([*first, *second.first().unwrap_or(&0), 0]);
                out.extend([a, b, if second.is_empty() { b'=' } else { c }, b'=']);
            }
        }
        WRITTEN
    })
}

fn unbase64(text: &[u8], out: &mut Vec<u8>) -> Row<()> {
    static VALUES: [u8; 256] = values(BASE_64, false);
    const MALFORMED: Declined = Declined("the text is not in base 64");
    let mut rest = text;
    while let Some((group, after)) = rest.split_first_chunk::<4>()
        && let values = group.map(|byte| u32::from(VALUES[usize::from(byte)]))
        && values.iter().fold(0, |all, value| all | value) < 64
    {
        let bits = values.iter().fold(0, |bits, value| bits << 6 | value);
        out.extend_from_slice(&bits.to_be_bytes()[1..]);
        rest = after;
    }
    let padding = rest.iter().rev().take(2).take_while(|&&byte| byte == b'=').count();
    let (mut bits, mut count) = (0u32, 0);
    for &byte in rest[..rest.len() - padding].iter().filter(|byte| !b"\r\n ".contains(byte)) {
        let value @ ..64 = VALUES[usize::from(byte)] else { return Err(MALFORMED) };
        (bits, count) = (bits << 6 | u32::from(value), (count + 1) % 4);
        if count != 1 {
            out.push((bits >> (2 * ((4 - count) % 4))) as u8);
        }
    }
    match (count, padding) {
        (0 | 2 | 3, 0) | (2, 2) | (3, 1) => WRITTEN,
        _ => Err(MALFORMED),
    }
}
