//! The patterns of Java's `DateTimeFormatter`, as far as Spark allows and real jobs use them.

use crate::{Result, unsupported};

/// A part of a time that is written as a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Year,
    /// Read as a year from 2000 to 2099.
    YearOfCentury,
    Month,
    Day,
    DayOfYear,
    Quarter,
    Hour,
    /// From 1 to 24.
    ClockHour,
    /// From 0 to 11.
    HalfDayHour,
    /// From 1 to 12.
    HalfDayClockHour,
    Minute,
    Second,
}

/// How an offset from UTC is written.
#[derive(Clone, Copy)]
pub struct OffsetStyle {
    /// What stands for no offset.
    pub zero: &'static [u8],
    /// What stands between the hours and the minutes.
    pub separator: &'static [u8],
    /// Whether 0 minutes are left out.
    pub short: bool,
}

pub enum Item {
    Literal(Vec<u8>),
    /// With its fewest digits.
    Number(Field, usize),
    /// So many digits of the second's fraction.
    Fraction(usize),
    MonthName {
        full: bool,
    },
    DayName {
        full: bool,
    },
    HalfDay,
    Offset(OffsetStyle),
    /// A part that a text may lack.
    Optional(Vec<Item>),
}

/// Brackets nest no deeper, which bounds recursion.
const MAX_DEPTH: usize = 8;

pub fn compile(pattern: &[u8]) -> Result<Vec<Item>> {
    let mut rest = pattern;
    items(&mut rest, 0)
        .filter(|_| std::str::from_utf8(pattern).is_ok())
        .ok_or_else(|| unsupported!("the pattern \"{}\"", pattern.escape_ascii()))
}

/// Takes the items up to the bracket that closes `depth`, or to the end.
fn items(rest: &mut &[u8], depth: usize) -> Option<Vec<Item>> {
    let mut found = Vec::new();
    while let Some(&first) = rest.split_off_first() {
        let item = match first {
            b'[' if depth < MAX_DEPTH => Item::Optional(items(rest, depth + 1)?),
            b']' if depth > 0 => break,
            b'[' | b']' | b'{' | b'}' | b'#' => return None,
            b'\'' => Item::Literal(quoted(rest)?),
            _ if first.is_ascii_alphabetic() => {
                let repeats = rest.iter().take_while(|&&next| next == first).count();
                *rest = &rest[repeats..];
                letters(first, 1 + repeats)?
            }
            _ => Item::Literal(vec![first]),
        };
        match (found.last_mut(), item) {
            (Some(Item::Literal(before)), Item::Literal(more)) => before.extend(more),
            (_, item) => found.push(item),
        }
    }
    Some(found)
}

/// Takes the text after an opening quote. Two quotes stand for one.
fn quoted(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    loop {
        match *rest.split_off_first()? {
            b'\'' if rest.first() == Some(&b'\'') => text.push(*rest.split_off_first()?),
            b'\'' if text.is_empty() => return Some(vec![b'\'']),
            b'\'' => return Some(text),
            other => text.push(other),
        }
    }
}

fn letters(letter: u8, count: usize) -> Option<Item> {
    let number = |field| Item::Number(field, count);
    let offset = |zero, separator, short| Item::Offset(OffsetStyle { zero, separator, short });
    Some(match (letter, count) {
        (b'y', 2) => number(Field::YearOfCentury),
        (b'y', ..=6) => number(Field::Year),
        (b'M' | b'L', ..=2) => number(Field::Month),
        (b'M' | b'L', 3 | 4) => Item::MonthName { full: count == 4 },
        (b'd', ..=2) => number(Field::Day),
        (b'D', ..=3) => number(Field::DayOfYear),
        (b'Q' | b'q', ..=2) => number(Field::Quarter),
        (b'E', ..=4) => Item::DayName { full: count == 4 },
        (b'H', ..=2) => number(Field::Hour),
        (b'k', ..=2) => number(Field::ClockHour),
        (b'K', ..=2) => number(Field::HalfDayHour),
        (b'h', ..=2) => number(Field::HalfDayClockHour),
        (b'a', 1) => Item::HalfDay,
        (b'm', ..=2) => number(Field::Minute),
        (b's', ..=2) => number(Field::Second),
        (b'S', ..=9) => Item::Fraction(count),
        (b'X', 1) => offset(b"Z", b"", true),
        (b'X', 2) => offset(b"Z", b"", false),
        (b'X', 3) => offset(b"Z", b":", false),
        (b'x', 1) => offset(b"+00", b"", true),
        (b'x', 2) | (b'Z', ..=3) => offset(b"+0000", b"", false),
        (b'x', 3) => offset(b"+00:00", b":", false),
        _ => return None,
    })
}
