//! Casts from text to dates and timestamps: ISO 8601, with Spark's liberties.

use super::calendar::{Date, HOUR, MINUTE, clock};
use super::zone::{Zone, is_zone};
use super::{entry, in_range, on_bad_input};
use crate::DataType::{self, Timestamp, TimestampNtz};
use crate::functions::kernel::{Declined, Row};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, Scalar};
use std::ops::RangeInclusive;

pub(in crate::functions) const FUNCTIONS: &[Definition] = &[
    entry(
        "string_to_date",
        "The date that a text such as `2024-1-31` starts with.",
        |args, _| (args == [DataType::String]).then_some(DataType::Date),
        |_| Body::declining(to_date),
    ),
    entry(
        "string_to_timestamp",
        "The time in a text such as `2024-01-31T23:59:00.5+01:00`. Given a default time zone, its instant.",
        |args, _| match args {
            [DataType::String] => Some(TimestampNtz),
            [DataType::String, zone] if is_zone(zone) => Some(Timestamp),
            _ => None,
        },
        |_| Body::declining(to_timestamp),
    ),
];

/// The unread part of a text.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl Cursor<'_> {
    fn trimmed(mut text: &[u8]) -> Cursor<'_> {
        while let [..=b' ' | 0x7f, rest @ ..] | [rest @ .., ..=b' ' | 0x7f] = text {
            text = rest;
        }
        Cursor(text)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    fn take(&mut self, wanted: u8) -> bool {
        self.0.strip_prefix(&[wanted]).map(|rest| self.0 = rest).is_some()
    }

    /// Takes `wanted` if it comes next, in either case.
    #[inline]
    pub fn take_word(&mut self, wanted: &[u8]) -> bool {
        let split = self.0.split_at_checked(wanted.len());
        let found = split.filter(|(start, _)| start.eq_ignore_ascii_case(wanted));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// Takes a sign, and gives 1 or -1.
    #[inline]
    pub fn sign(&mut self) -> Option<i32> {
        if self.take(b'-') { Some(-1) } else { self.take(b'+').then_some(1) }
    }

    /// How many digits come next, up to `most`.
    #[inline]
    pub fn digits_ahead(&self, most: usize) -> usize {
        self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count()
    }

    /// Takes as many digits as `counts` allows, which is at most 9.
    #[inline]
    pub fn number(&mut self, counts: RangeInclusive<usize>) -> Option<u32> {
        let (mut count, mut value) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(count).filter(|_| count < *counts.end()) {
            (count, value) = (count + 1, value * 10 + u32::from(digit - b'0'));
        }
        self.0 = &self.0[count..];
        (count >= *counts.start()).then_some(value)
    }

    /// Takes up to `most` digits of a second's fraction, and gives its whole microseconds.
    #[inline]
    pub fn fraction(&mut self, most: usize) -> i64 {
        const SCALES: [u32; 7] = [0, 100_000, 10_000, 1000, 100, 10, 1];
        let before = self.0.len();
        let value = self.number(0..=most.min(6)).unwrap_or(0);
        let count = before - self.0.len();
        self.0 = &self.0[self.digits_ahead(most - count)..];
        (value * SCALES[count]).into()
    }

    /// The next of the fields that `separator` parts. If the text has ended, it is `default`.
    #[inline]
    fn field(&mut self, separator: u8, default: u32) -> Option<u32> {
        if self.is_empty() {
            return Some(default);
        }
        self.take(separator).then(|| self.number(1..=2))?
    }

    /// Takes a date, and the separator of any time after it.
    #[inline]
    fn date(&mut self, year_digits: usize) -> Option<(Date, bool)> {
        let year = self.sign().unwrap_or(1) * self.number(4..=year_digits)? as i32;
        let date = Date::new(year, self.field(b'-', 1)?, self.field(b'-', 1)?)?;
        let has_time = self.take(b' ') || self.take(b'T');
        (has_time || self.is_empty()).then_some((date, has_time))
    }

    /// Takes a date and any time. What is left should be a time zone.
    #[inline]
    fn date_and_time(&mut self) -> Option<(Date, i64)> {
        let (date, has_time) = self.date(6)?;
        if !has_time {
            return Some((date, 0));
        }
        let time = clock(self.number(1..=2)?, self.field(b':', 0)?, self.field(b':', 0)?)?;
        let fraction = if self.take(b'.') { self.fraction(usize::MAX) } else { 0 };
        (self.digits_ahead(1) == 0).then_some((date, time + fraction))
    }

    /// The usual ways to write UTC or an offset from it.
    fn offset(mut self) -> Option<i64> {
        while self.take(b' ') {}
        if matches!(self.0, b"Z" | b"UTC" | b"GMT") {
            return Some(0);
        }
        let (sign, hours) = (self.sign()?, self.number(2..=2)?);
        let has_minutes = self.take(b':') || !self.is_empty();
        let minutes = if has_minutes { self.number(2..=2)? } else { 0 };
        (self.is_empty() && hours < 18 && minutes < 60)
            .then(|| i64::from(sign) * (i64::from(hours) * HOUR + i64::from(minutes) * MINUTE))
    }
}

fn to_date(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let bad = on_bad_input(call, "the text is not a date");
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        batch.try_fill(|row| match Cursor::trimmed(text(row).bytes()).date(7) {
            Some((date, _)) => in_range(i32::try_from(date.days()).ok()),
            None => bad(),
        })
    }))
}

#[inline]
fn timestamp(text: &[u8], zone: Option<&Zone>, bad: impl Fn() -> Row<i64>) -> Row<i64> {
    let whole = Cursor::trimmed(text);
    let mut rest = whole;
    let Some((date, time)) = rest.date_and_time() else {
        return match whole.0 {
            [b'T', b'0'..=b'9', ..] | [_, b':', ..] | [_, _, b':', ..] if zone.is_some() => {
                Err(Declined("the text has no date"))
            }
            _ => bad(),
        };
    };
    let unknown = Declined("the text's time zone is not an offset");
    let offset = (!rest.is_empty()).then(|| rest.offset().ok_or(unknown)).transpose()?;
    in_range(date.at(time).and_then(|local| match (zone, offset) {
        (None, _) => Some(local),
        (Some(zone), None) => zone.instant(local),
        (Some(_), Some(offset)) => local.checked_sub(offset),
    }))
}

fn to_timestamp(call: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let zone = constants.get(1).map(Zone::of).transpose()?;
    let bad = on_bad_input(call, "the text is not a timestamp");
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        batch.try_fill(|row| timestamp(text(row).bytes(), zone.as_ref(), bad))
    }))
}
