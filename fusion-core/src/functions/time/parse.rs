//! Reads times by a pattern, as Java's `DateTimeFormatter` does when strict and blind to case.

use super::calendar::{Date, HOUR, MINUTE, MONTH_NAMES, SECOND, clock};
use super::local::time_type;
use super::pattern::{self, Field, Item, OffsetStyle};
use super::recognize::Cursor;
use super::zone::{Zone, is_zone};
use super::{constant_text, entry, in_range, on_bad_input};
use crate::DataType::{self, Int64, TimestampNtz};
use crate::functions::kernel::Declined;
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, Scalar, unsupported};

pub(in crate::functions) const FUNCTIONS: &[Definition] = &[entry(
    "parse_time",
    "The timestamp or `i64` seconds in a text, by a constant Java pattern and a default time zone.",
    |args, wanted| {
        matches!(args, [DataType::String, DataType::String, zone] if is_zone(zone))
            .then(|| time_type(wanted))
    },
    |_| Body::declining(parse),
)];

/// Why a text has no time.
enum Miss {
    /// Java rejects it.
    Mismatch,
    /// Java may accept it.
    Unusual,
}
use Miss::{Mismatch, Unusual};

/// What a text can set. A pattern sets each at most once.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Year,
    Month,
    Day,
    DayOfYear,
    Hour,
    HalfDayHour,
    Afternoon,
    Minute,
    Second,
    Fraction,
    Offset,
}

#[derive(Clone, Copy)]
struct Number {
    field: Field,
    slot: Slot,
    fewest: usize,
    most: usize,
    /// The digits that it leaves for numbers of fixed width that follow with no separator.
    reserved: usize,
}

enum Step {
    Literal(Vec<u8>),
    Number(Number),
    Fraction(usize),
    MonthName { full: bool },
    HalfDay,
    Offset(OffsetStyle),
    Optional(Vec<Step>),
}

fn number(field: Field, fewest: usize) -> Option<Number> {
    let slot = match field {
        Field::Year | Field::YearOfCentury => Slot::Year,
        Field::Month => Slot::Month,
        Field::Day => Slot::Day,
        Field::DayOfYear => Slot::DayOfYear,
        Field::Hour | Field::ClockHour => Slot::Hour,
        Field::HalfDayHour | Field::HalfDayClockHour => Slot::HalfDayHour,
        Field::Minute => Slot::Minute,
        Field::Second => Slot::Second,
        Field::Quarter => return None,
    };
    let most = match field {
        _ if fewest == 1 || field == Field::Year => 19,
        Field::DayOfYear => 3,
        _ => fewest,
    };
    Some(Number { field, slot, fewest, most, reserved: 0 })
}

/// The steps that read `items`. Adds the slots that they set to `slots`.
fn steps(items: Vec<Item>, slots: &mut Vec<Slot>) -> Option<Vec<Step>> {
    let mut found: Vec<Step> = Vec::new();
    // The number that starts the current run of numbers.
    let mut leader = None;
    for item in items {
        let (step, slot) = match item {
            Item::Literal(text) => (Step::Literal(text), None),
            Item::Number(field, digits) => {
                number(field, digits).map(|number| (Step::Number(number), Some(number.slot)))?
            }
            Item::Fraction(digits) => (Step::Fraction(digits), Some(Slot::Fraction)),
            Item::MonthName { full } => (Step::MonthName { full }, Some(Slot::Month)),
            Item::DayName { .. } => return None,
            Item::HalfDay => (Step::HalfDay, Some(Slot::Afternoon)),
            Item::Offset(style) => (Step::Offset(style), Some(Slot::Offset)),
            Item::Optional(items) => (Step::Optional(steps(items, slots)?), None),
        };
        if slot.is_some_and(|slot| slots.contains(&slot)) {
            return None;
        }
        slots.extend(slot);
        let widths = match step {
            Step::Number(number) => Some((number.fewest, number.most)),
            Step::Fraction(1) => Some((1, 1)),
            _ => None,
        };
        let position = found.len();
        match (widths, leader.and_then(|leader| found.get_mut(leader))) {
            (Some((fewest, most)), Some(Step::Number(first))) if fewest == most => {
                first.reserved += most;
            }
            (Some(_), Some(Step::Number(first))) => (first.reserved, leader) = (0, Some(position)),
            _ => leader = widths.map(|_| position),
        }
        found.push(step);
    }
    Some(found)
}

fn compile(pattern: &[u8]) -> Result<Vec<Step>> {
    let mut slots = Vec::new();
    let steps = steps(pattern::compile(pattern)?, &mut slots);
    let both = |a, b| slots.contains(&a) && slots.contains(&b);
    let redundant = both(Slot::DayOfYear, Slot::Month)
        || both(Slot::DayOfYear, Slot::Day)
        || both(Slot::Hour, Slot::HalfDayHour);
    // Spark splits a pattern by rules of its own, and Java folds the case of any letter.
    let quirky = pattern.windows(2).any(|two| two == b"''")
        || pattern.iter().any(u8::is_ascii_control)
        || !pattern.is_ascii() && pattern.iter().any(|byte| b"[S".contains(byte));
    steps
        .filter(|_| !redundant && !quirky)
        .ok_or_else(|| unsupported!("parsing by the pattern \"{}\"", pattern.escape_ascii()))
}

/// The slots that a text has set so far.
#[derive(Clone, Copy)]
struct Parsed([i32; 11]);

impl Parsed {
    const UNSET: i32 = i32::MIN;

    #[inline]
    fn get(&self, slot: Slot) -> Option<i32> {
        Some(self.0[slot as usize]).filter(|value| *value != Self::UNSET)
    }

    fn read(&mut self, steps: &[Step], text: &mut Cursor<'_>) -> Result<(), Miss> {
        for step in steps {
            let (slot, value) = match *step {
                Step::Literal(ref literal) if text.take_word(literal) => continue,
                Step::Literal(_) => return Err(Mismatch),
                Step::Number(ref number) => (number.slot, number.read(text)?),
                Step::Fraction(_) if text.digits_ahead(1) == 0 => return Err(Mismatch),
                Step::Fraction(most) => (Slot::Fraction, text.fraction(most) as i32),
                Step::MonthName { full } => {
                    let is_next = |name: &&str| {
                        text.take_word(&name.as_bytes()[..if full { name.len() } else { 3 }])
                    };
                    (Slot::Month, MONTH_NAMES.iter().position(is_next).ok_or(Mismatch)? as i32 + 1)
                }
                Step::HalfDay => {
                    let half = [b"AM", b"PM"].iter().position(|name| text.take_word(*name));
                    (Slot::Afternoon, half.ok_or(Mismatch)? as i32)
                }
                Step::Offset(style) => (Slot::Offset, (read_offset(style, text)? / SECOND) as i32),
                Step::Optional(ref steps) => {
                    let before = (*self, *text);
                    match self.read(steps, text) {
                        Err(Mismatch) => (*self, *text) = before,
                        other => other?,
                    }
                    continue;
                }
            };
            self.0[slot as usize] = value;
        }
        Ok(())
    }

    /// The date and the time since midnight. What the text lacks is as on 1970-01-01 00:00.
    #[inline]
    fn resolve(&self) -> Result<(Date, i64), Miss> {
        let or = |slot, default| self.get(slot).unwrap_or(default) as u32;
        let year = self.get(Slot::Year).unwrap_or(1970);
        if year > 9999 {
            return Err(Unusual);
        }
        let date = match self.get(Slot::DayOfYear) {
            None => Date::new(year, or(Slot::Month, 1), or(Slot::Day, 1)),
            Some(day) => Some(Date::of(Date::new_year(year.into()).days() + i64::from(day) - 1))
                .filter(|date| date.year == year.into()),
        };
        let hour = match (self.get(Slot::Hour), self.get(Slot::Afternoon)) {
            (Some(hour), Some(half)) if hour / 12 != half => return Err(Unusual),
            (Some(hour), _) => hour as u32,
            (None, _) if or(Slot::HalfDayHour, 0) >= 12 => return Err(Mismatch),
            (None, _) => or(Slot::HalfDayHour, 0) + 12 * or(Slot::Afternoon, 0),
        };
        let time = clock(hour, or(Slot::Minute, 0), or(Slot::Second, 0)).ok_or(Mismatch)?;
        Ok((date.ok_or(Mismatch)?, time + i64::from(or(Slot::Fraction, 0))))
    }
}

impl Number {
    #[inline]
    fn read(&self, text: &mut Cursor<'_>) -> Result<i32, Miss> {
        let value = match *text.0 {
            [tens @ b'0'..=b'9', ones @ b'0'..=b'9', ref rest @ ..] if self.most == 2 => {
                text.0 = rest;
                i32::from(tens - b'0') * 10 + i32::from(ones - b'0')
            }
            [b'+' | b'-', b'0'..=b'9', ..] => return Err(Unusual),
            _ => {
                let ahead = text.digits_ahead(self.most + self.reserved);
                let count = ahead.saturating_sub(self.reserved).max(self.fewest);
                // A year of four or more letters has more digits only after a sign.
                if count > self.fewest && self.fewest >= 4 {
                    return Err(Mismatch);
                }
                if count > 9 {
                    return Err(Unusual);
                }
                text.number(count..=count).ok_or(Mismatch)? as i32
            }
        };
        // An hour that no clock shows stays one, for `resolve` to reject.
        let from_zero = |top| {
            if value == 0 {
                top
            } else if value == top {
                0
            } else {
                value
            }
        };
        Ok(match self.field {
            Field::YearOfCentury => 2000 + value,
            Field::ClockHour => from_zero(24),
            Field::HalfDayClockHour => from_zero(12),
            _ => value,
        })
    }
}

fn read_offset(style: OffsetStyle, text: &mut Cursor<'_>) -> Result<i64, Miss> {
    if text.take_word(style.zero) {
        return Ok(0);
    }
    let (sign, hours) = (text.sign().ok_or(Mismatch)?, text.number(2..=2).ok_or(Unusual)?);
    let minutes = match style.short && text.digits_ahead(1) == 0 {
        true => Some(0),
        false => text.take_word(style.separator).then(|| text.number(2..=2)).flatten(),
    };
    let minutes = minutes.filter(|minutes| hours < 18 && *minutes < 60).ok_or(Unusual)?;
    Ok(i64::from(sign) * (i64::from(hours) * HOUR + i64::from(minutes) * MINUTE))
}

fn parse(call: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let pattern = constant_text(&constants[1], "pattern")?;
    let (steps, is_ascii, zone) = (compile(pattern)?, pattern.is_ascii(), Zone::of(&constants[2])?);
    let (result, bad) = (call.result, on_bad_input(call, "the text does not fit the pattern"));
    let convert = move |local: i64, offset: Option<i32>| {
        let time = match offset {
            _ if result == TimestampNtz => local,
            Some(seconds) => local - i64::from(seconds) * SECOND,
            None => zone.instant(local)?,
        };
        Some(if result == Int64 { time / SECOND } else { time })
    };
    Ok(Box::new(move |batch| {
        let texts = batch.args[0].texts();
        batch.try_fill(|row| {
            let text = texts(row).bytes();
            let (mut parsed, mut rest) = (Parsed([Parsed::UNSET; 11]), Cursor(text));
            let read = parsed.read(&steps, &mut rest);
            match read.and_then(|()| if rest.is_empty() { parsed.resolve() } else { Err(Mismatch) })
            {
                Ok((date, time)) => {
                    in_range(date.at(time).and_then(|at| convert(at, parsed.get(Slot::Offset))))
                }
                Err(Mismatch) if is_ascii && text.is_ascii() => bad(),
                Err(_) => Err(Declined("the text does not plainly fit the pattern")),
            }
        })
    }))
}
