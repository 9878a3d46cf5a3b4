//! Numbers and booleans from text, as Spark's casts read them.

use crate::functions::entry::{Constants, Stored, entry, from_text, stored_as, utf8};
use crate::functions::kernel::{Declined, Row};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{DataType, MAX_PRECISION, Overflow, Result};
use bytemuck::Pod;
use std::str::FromStr;

pub(super) const FUNCTIONS: &[Definition] = &[entry(
    "parse",
    "The number or boolean, of the given result type, that a string names. Other text is NULL, or an error if overflow is.",
    |args, wanted| {
        wanted.filter(|to| {
            args == [DataType::String] && (to.is_numeric() || *to == DataType::Boolean)
        })
    },
    |_| Body::declining(prepare),
)];

fn prepare(call: &Call, _: Constants) -> Result<Kernel> {
    fn kernel<T: Pod>(
        call: &Call,
        read: impl Fn(&[u8]) -> Row<T> + Send + Sync + 'static,
    ) -> Result<Kernel> {
        let fails = call.options.overflow == Overflow::Error;
        from_text(move |text| match read(text) {
            Ok(None) if fails => Err(Declined("the text is not a value of the type")),
            result => result,
        })
    }
    fn narrow<T: Stored>(value: Option<impl Into<i128>>) -> Row<T> {
        Ok(value.and_then(|value| T::try_from(value.into()).ok()))
    }
    let drops_fraction = call.options.overflow == Overflow::Wrap;
    match call.result {
        DataType::Boolean => kernel(call, |text| Ok(boolean(text).map(u8::from))),
        DataType::Float32 => kernel(call, |text| float(text, f32::NAN)),
        DataType::Float64 => kernel(call, |text| float(text, f64::NAN)),
        DataType::Decimal { precision, scale } => {
            let limit = 10i128.pow(precision.into());
            let read = move |text: &[u8]| Ok(decimal(text, scale)?.filter(|v| v.abs() < limit));
            match call.result.width() {
                8 => kernel(call, move |text| narrow::<i64>(read(text)?)),
                _ => kernel(call, read),
            }
        }
        to => stored_as!(to, T => kernel(call, move |t| narrow::<T>(integer(t, drops_fraction)))),
    }
}

#[inline]
fn trim(mut text: &[u8], is_blank: impl Fn(u8) -> bool) -> &[u8] {
    while let [first, rest @ ..] = text
        && is_blank(*first)
    {
        text = rest;
    }
    while let [rest @ .., last] = text
        && is_blank(*last)
    {
        text = rest;
    }
    text
}

fn is_space_or_control(byte: u8) -> bool {
    byte <= b' ' || byte == 0x7f
}

/// Whether the text starts with a minus, and what follows its sign.
#[inline]
fn signed(text: &[u8]) -> (bool, &[u8]) {
    let negative = text.first() == Some(&b'-');
    (negative, &text[usize::from(negative | (text.first() == Some(&b'+')))..])
}

/// Splits after the leading digits, and appends them to `value`, which wraps after 19 digits.
#[inline]
fn digits<'t>(text: &'t [u8], value: &mut u64) -> (&'t [u8], &'t [u8]) {
    let mut count = 0;
    while let Some(digit @ 0..10) = text.get(count).map(|byte| byte.wrapping_sub(b'0')) {
        *value = value.wrapping_mul(10).wrapping_add(digit.into());
        count += 1;
    }
    text.split_at(count)
}

fn boolean(text: &[u8]) -> Option<bool> {
    let text = trim(text, is_space_or_control);
    let is = |word: &str| text.eq_ignore_ascii_case(word.as_bytes());
    match text.first()?.to_ascii_lowercase() {
        b't' | b'y' | b'1' if text.len() == 1 || is("true") || is("yes") => Some(true),
        b'f' | b'n' | b'0' if text.len() == 1 || is("false") || is("no") => Some(false),
        _ => None,
    }
}

#[inline]
pub(super) fn integer(text: &[u8], drops_fraction: bool) -> Option<i64> {
    let ((negative, text), mut size) = (signed(trim(text, is_space_or_control)), 0);
    let (whole, rest) = digits(text, &mut size);
    let is_number = match rest {
        [] => !whole.is_empty(),
        [b'.', fraction @ ..] => drops_fraction && fraction.iter().all(u8::is_ascii_digit),
        _ => false,
    };
    let excess = &whole[..whole.len().saturating_sub(19)];
    if !is_number || excess.iter().any(|&digit| digit != b'0') {
        return None;
    }
    if negative { 0i64.checked_sub_unsigned(size) } else { size.try_into().ok() }
}

#[inline]
fn float<T: FromStr>(text: &[u8], nan: T) -> Row<T> {
    let text = trim(text, |byte| byte <= b' ');
    let number = match (signed(text).1, text) {
        (b"NaN", _) => return Ok(Some(nan)),
        // Only Java's own spelling may have a sign.
        ([b'n' | b'N', ..], _) => return Ok(text.eq_ignore_ascii_case(b"nan").then_some(nan)),
        ([b'0', b'x' | b'X', ..], _) => return Err(Declined("the number is hexadecimal")),
        (_, [.., b'0'..=b'9' | b'.', b'd' | b'D' | b'f' | b'F']) => &text[..text.len() - 1],
        _ => text,
    };
    Ok(utf8(number).ok().and_then(|number| number.parse().ok()))
}

/// The number times `10^scale`, rounded half away from zero.
#[inline]
pub(super) fn decimal(text: &[u8], scale: u8) -> Row<i128> {
    let ((negative, text), mut all) = (signed(trim(text, |byte| byte <= b' ')), 0);
    let (whole, rest) = digits(text, &mut all);
    let (fraction, rest) = match rest {
        [b'.', rest @ ..] => digits(rest, &mut all),
        _ => (&[][..], rest),
    };
    let exponent = match rest {
        [] => 0,
        _ if !rest.is_ascii() => return Err(Declined("the text may have digits of other scripts")),
        [b'e' | b'E', exponent @ ..] => {
            let ((negative, exponent), mut size) = (signed(exponent), 0);
            match digits(exponent, &mut size) {
                ([], _) | (_, [_, ..]) => return Ok(None),
                (written, _) if written.len() > 4 || !negative && size >= MAX_PRECISION.into() => {
                    return Err(Declined("the exponent is too large"));
                }
                _ if negative => -(size as i64),
                _ => size as i64,
            }
        }
        _ => return Ok(None),
    };
    let count = whole.len() + fraction.len();
    let size = match i64::from(scale) + exponent - fraction.len() as i64 {
        _ if count == 0 => None,
        zeros @ 0..=18 if count <= 19 => {
            Some(i128::from(all) * i128::from(10u64.pow(zeros as u32)))
        }
        zeros => shifted(whole.iter().chain(fraction), count as i64 + zeros),
    };
    Ok(size.map(|size| if negative { -size } else { size }))
}

/// The first `kept` digits, filled with zeros and rounded by the next.
fn shifted<'t>(digits: impl Iterator<Item = &'t u8>, kept: i64) -> Option<i128> {
    let mut digits = digits.map(|digit| i128::from(digit - b'0'));
    let append = |size: i128, _| size.checked_mul(10)?.checked_add(digits.next().unwrap_or(0));
    let size = (0..kept).try_fold(0, append)?;
    size.checked_add((kept >= 0 && digits.next() >= Some(5)).into())
}
