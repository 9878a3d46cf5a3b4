//! Short forms for the entries and kernels of functions.

use super::kernel::{Declined, Row};
use super::{Body, Call, Definition, Kernel, Order};
use crate::{DataType, Overflow, Result, Scalar, unsupported};
use bytemuck::Pod;

/// The value of each argument that is the same for all rows.
pub(super) type Constants<'a> = &'a [Option<Scalar>];

/// An entry whose arguments are evaluated until one is NULL.
pub(super) const fn entry(
    name: &'static str,
    summary: &'static str,
    result: fn(&[DataType], Option<DataType>) -> Option<DataType>,
    body: fn(&Call) -> Body,
) -> Definition {
    Definition { name, summary, result, order: Order::UntilNull, body }
}

/// The `result` of an entry, from patterns of argument types.
macro_rules! typed {
    ($($args:pat $(if $guard:expr)? => $result:expr),+) => {
        |args, _| {
            use $crate::DataType::*;
            match args {
                $($args $(if $guard)? => Some($result),)+
                _ => None,
            }
        }
    };
}
pub(super) use typed;

/// Evaluates `$body` with `$T` as the integer that stores the exact type `$of`.
macro_rules! stored_as {
    ($of:expr, $T:ident => $body:expr) => {
        stored_as!($of, $T => $body; 1 i8, 2 i16, 4 i32, 8 i64, _ i128)
    };
    ($of:expr, $T:ident => $body:expr; $($width:tt $integer:ty),+) => {
        match $of.width() {
            $($width => {
                type $T = $integer;
                $body
            })+
        }
    };
}
pub(super) use stored_as;

/// An integer that stores a value.
pub(super) trait Stored: Pod + Into<i128> + TryFrom<i128> + Send + Sync {}

impl<T: Pod + Into<i128> + TryFrom<i128> + Send + Sync> Stored for T {}

/// A kernel from one string to a value.
pub(super) fn from_text<T: Pod>(
    result: impl Fn(&[u8]) -> Row<T> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        batch.try_fill(|row| result(text(row).bytes()))
    }))
}

/// A kernel from one string to a new one.
pub(super) fn text_from_text(
    write: impl Fn(&[u8], &mut Vec<u8>) -> Row<()> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        batch.try_write(|row, out| write(text(row).bytes(), out))
    }))
}

/// A kernel from one value to a new string.
pub(super) fn text_from<T: Pod>(
    write: impl Fn(T, &mut Vec<u8>) -> Row<()> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |batch| {
        let value = batch.args[0].reader::<T>();
        batch.try_write(|row, out| write(*value(row), out))
    }))
}

/// The result of a row whose string is in the output.
pub(super) const WRITTEN: Row<()> = Ok(Some(()));

/// The result of a row that is an error in ANSI mode, and otherwise NULL.
pub(super) fn null_or_error<T>(overflow: Overflow, reason: &'static str) -> Row<T> {
    if overflow == Overflow::Error { Err(Declined(reason)) } else { Ok(None) }
}

/// As the standard library's, but with few branches on the length of a short string.
#[inline(always)]
pub(super) fn is_ascii(bytes: &[u8]) -> bool {
    fn word<T: Pod>(bytes: &[u8], at: usize) -> T {
        bytemuck::pod_read_unaligned(&bytes[at..at + size_of::<T>()])
    }
    let len = bytes.len();
    let bits: u64 = match len {
        0 => 0,
        1..4 => (bytes[0] | bytes[len / 2] | bytes[len - 1]).into(),
        4..8 => (word::<u32>(bytes, 0) | word::<u32>(bytes, len - 4)).into(),
        8..=40 => (0..5).fold(0, |all, at| all | word::<u64>(bytes, (8 * at).min(len - 8))),
        _ => bytes
            .as_chunks()
            .0
            .iter()
            .fold(word(bytes, len - 8), |all, &own| all | u64::from_le_bytes(own)),
    };
    bits & u64::from_le_bytes([0x80; 8]) == 0
}

#[inline]
pub(super) fn utf8(bytes: &[u8]) -> Result<&str, Declined> {
    if is_ascii(bytes) {
        // SAFETY: ASCII is UTF-8.
        return Ok(unsafe { str::from_utf8_unchecked(bytes) });
    }
    str::from_utf8(bytes).map_err(|_| Declined("the text is not UTF-8"))
}

#[inline]
pub(super) fn ascii(bytes: &[u8]) -> Result<&[u8], Declined> {
    if is_ascii(bytes) { Ok(bytes) } else { Err(Declined("the text is not ASCII")) }
}

#[inline]
pub(super) fn push_char(out: &mut Vec<u8>, character: char) {
    match character.is_ascii() {
        true => out.push(character as u8),
        false => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
    }
}

/// An argument that must be a literal string.
pub(super) fn literal_text(call: &Call, position: usize) -> Result<&str> {
    match &call.literals[position] {
        Some(Scalar::Bytes(bytes)) if let Ok(text) = str::from_utf8(bytes) => Ok(text),
        _ => Err(not_literal(call, position)),
    }
}

/// An argument that must be a literal integer or boolean.
pub(super) fn literal_int(call: &Call, position: usize) -> Result<i64> {
    match call.literals[position] {
        Some(Scalar::Int(value)) => Ok(value as i64),
        _ => Err(not_literal(call, position)),
    }
}

fn not_literal(call: &Call, position: usize) -> crate::Error {
    unsupported!("{call} whose argument {} is NULL or not a literal", position + 1)
}
