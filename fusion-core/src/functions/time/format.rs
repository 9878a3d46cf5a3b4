//! Dates and timestamps as text, in English.

use super::calendar::{DAY_NAMES, Date, HOUR, MINUTE, MONTH_NAMES, SECOND, split, weekday};
use super::pattern::{self, Field, Item, OffsetStyle};
use super::zone::{Zone, is_zone};
use super::{OUT_OF_RANGE, constant_text, entry};
use crate::DataType::{self, Int64};
use crate::functions::kernel::Declined;
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, Scalar};

pub(in crate::functions) const FUNCTIONS: &[Definition] = &[
    entry(
        "time_to_string",
        "A date, or a timestamp in a time zone, as in `2024-01-31 23:59:00.5`.",
        |args, _| match args {
            [DataType::Date] => Some(DataType::String),
            [time, zone] if time.is_timestamp() && is_zone(zone) => Some(DataType::String),
            _ => None,
        },
        |_| Body::infallible(to_string),
    ),
    entry(
        "format_time",
        "A timestamp or `i64` seconds, written by a constant Java pattern in a time zone.",
        |args, _| {
            matches!(args, [time, DataType::String, zone]
                if (time.is_timestamp() || *time == Int64) && is_zone(zone))
            .then_some(DataType::String)
        },
        |_| Body::declining(by_pattern),
    ),
];

/// The two digits of a number below 100.
#[inline]
fn pair(number: u32) -> [u8; 2] {
    const PAIRS: [[u8; 2]; 128] = {
        let (mut pairs, mut number) = ([[0; 2]; 128], 0);
        while number < 100 {
            pairs[number as usize] = [b'0' + number / 10, b'0' + number % 10];
            number += 1;
        }
        pairs
    };
    PAIRS[number as usize % PAIRS.len()]
}

/// Writes at least `digits` digits, which are at most 20.
#[inline]
pub(super) fn write_number(out: &mut Vec<u8>, mut number: u64, digits: usize) {
    match (digits, number) {
        (2, ..100) => out.extend_from_slice(&pair(number as u32)),
        (4, ..10_000) => {
            out.extend_from_slice(
                [pair(number as u32 / 100), pair(number as u32 % 100)].as_flattened(),
            );
        }
        _ => {
            let (mut text, mut start) = ([b'0'; 20], 20);
            while number > 0 {
                start -= 1;
                text[start] += (number % 10) as u8;
                number /= 10;
            }
            out.extend_from_slice(&text[start.min(20 - digits)..]);
        }
    }
}

/// The first nine digits of a second's fraction.
#[inline]
fn fraction_digits(micros: u32) -> [u8; 9] {
    let ([a, b], [c, d], [e, f]) =
        (pair(micros / 10_000), pair(micros / 100 % 100), pair(micros % 100));
    [a, b, c, d, e, f, b'0', b'0', b'0']
}

/// Writes a point and the digits up to the last that is not 0, if there is one.
#[inline]
pub(super) fn write_fraction(out: &mut Vec<u8>, micros: u32) {
    if micros != 0 {
        out.push(b'.');
        out.extend_from_slice(&fraction_digits(micros)[..6]);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

#[inline]
fn write_date(out: &mut Vec<u8>, days: i64) {
    let date = Date::of(days);
    match date.year {
        ..0 => out.push(b'-'),
        10_000.. => out.push(b'+'),
        _ => {}
    }
    write_number(out, date.year.unsigned_abs(), 4);
    let ([a, b], [c, d]) = (pair(date.month), pair(date.day));
    out.extend_from_slice(&[b'-', a, b, b'-', c, d]);
}

fn to_string(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let Some(zone) = constants.get(1).map(Zone::of).transpose()? else {
        return Ok(Box::new(|batch| {
            let date = batch.args[0].reader::<i32>();
            batch.write(|row, out| {
                write_date(out, (*date(row)).into());
                None
            })
        }));
    };
    Ok(Box::new(move |batch| {
        let instant = batch.args[0].reader::<i64>();
        batch.write(|row, out| {
            let (day, time) = zone.day_and_time(*instant(row));
            let seconds = (time / SECOND) as u32;
            let [[a, b], [c, d], [e, f]] =
                [seconds / 3600, seconds / 60 % 60, seconds % 60].map(pair);
            write_date(out, day);
            out.extend_from_slice(&[b' ', a, b, b':', c, d, b':', e, f]);
            write_fraction(out, (time % SECOND) as u32);
            None
        })
    }))
}

/// What a pattern can show of an instant.
struct Moment {
    days: i64,
    date: Date,
    /// Since midnight.
    seconds: u32,
    micros: u32,
    offset: i64,
}

impl Moment {
    #[inline]
    fn get(&self, field: Field) -> u32 {
        let hour = self.seconds / 3600;
        match field {
            Field::Year => self.date.year as u32,
            Field::YearOfCentury => self.date.year as u32 % 100,
            Field::Month => self.date.month,
            Field::Day => self.date.day,
            Field::DayOfYear => self.date.day_of_year(),
            Field::Quarter => self.date.month.div_ceil(3),
            Field::Hour => hour,
            Field::ClockHour => (hour + 23) % 24 + 1,
            Field::HalfDayHour => hour % 12,
            Field::HalfDayClockHour => (hour + 11) % 12 + 1,
            Field::Minute => self.seconds / 60 % 60,
            Field::Second => self.seconds % 60,
        }
    }

    fn write(&self, items: &[Item], out: &mut Vec<u8>) -> Result<(), Declined> {
        let name = |name: &'static str, full| &name.as_bytes()[..if full { name.len() } else { 3 }];
        for item in items {
            match *item {
                Item::Literal(ref text) => match text[..] {
                    [only] => out.push(only),
                    _ => out.extend_from_slice(text),
                },
                Item::Number(field, digits) => write_number(out, self.get(field).into(), digits),
                Item::Fraction(digits) => {
                    out.extend_from_slice(&fraction_digits(self.micros));
                    out.truncate(out.len() - (9 - digits));
                }
                Item::MonthName { full } => {
                    out.extend_from_slice(name(MONTH_NAMES[self.date.month as usize - 1], full));
                }
                Item::DayName { full } => {
                    out.extend_from_slice(name(DAY_NAMES[weekday(self.days) as usize], full));
                }
                Item::HalfDay => {
                    out.extend_from_slice(if self.get(Field::Hour) < 12 { b"AM" } else { b"PM" });
                }
                Item::Offset(style) => write_offset(out, self.offset, style)?,
                Item::Optional(ref items) => self.write(items, out)?,
            }
        }
        Ok(())
    }
}

/// The text of a pattern whose parts all have a fixed width, as most do.
struct Template {
    text: Vec<u8>,
    /// For each digit, its place in `text` and its place in `yyyyMMddHHmmssSSSSSS`.
    digits: Vec<(usize, usize)>,
}

impl Template {
    fn of(items: &[Item]) -> Option<Template> {
        let (mut text, mut digits) = (Vec::new(), Vec::new());
        for item in items {
            let sources = match *item {
                Item::Literal(ref literal) => {
                    text.extend_from_slice(literal);
                    continue;
                }
                Item::Number(Field::Year, 4) => 0..4,
                Item::Number(Field::YearOfCentury, 2) => 2..4,
                Item::Number(Field::Month, 2) => 4..6,
                Item::Number(Field::Day, 2) => 6..8,
                Item::Number(Field::Hour, 2) => 8..10,
                Item::Number(Field::Minute, 2) => 10..12,
                Item::Number(Field::Second, 2) => 12..14,
                Item::Fraction(count @ ..=6) => 14..14 + count,
                _ => return None,
            };
            for source in sources {
                digits.push((text.len(), source));
                text.push(b'0');
            }
        }
        Some(Template { text, digits })
    }

    #[inline]
    fn write(&self, moment: &Moment, out: &mut Vec<u8>) {
        let Moment { date: Date { year, month, day }, seconds, micros, .. } = *moment;
        let all = [
            pair(year as u32 / 100),
            pair(year as u32 % 100),
            pair(month),
            pair(day),
            pair(seconds / 3600),
            pair(seconds / 60 % 60),
            pair(seconds % 60),
            pair(micros / 10_000),
            pair(micros / 100 % 100),
            pair(micros % 100),
        ];
        out.clone_from(&self.text);
        let (text, all) = (&mut out[..], all.as_flattened());
        self.digits.iter().for_each(|&(place, source)| text[place] = all[source]);
    }
}

fn write_offset(out: &mut Vec<u8>, offset: i64, style: OffsetStyle) -> Result<(), Declined> {
    let (hours, minutes) = (offset.abs() / HOUR, offset.abs() % HOUR / MINUTE);
    if offset == 0 {
        out.extend_from_slice(style.zero);
        return Ok(());
    }
    if hours + minutes == 0 {
        return Err(Declined("the offset is less than a minute"));
    }
    out.push(if offset < 0 { b'-' } else { b'+' });
    out.extend_from_slice(&pair(hours as u32));
    if minutes != 0 || !style.short {
        out.extend_from_slice(style.separator);
        out.extend_from_slice(&pair(minutes as u32));
    }
    Ok(())
}

fn by_pattern(call: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let items = pattern::compile(constant_text(&constants[1], "pattern")?)?;
    let template = Template::of(&items);
    let (zone, unit) = (Zone::of(&constants[2])?, if call.args[0] == Int64 { SECOND } else { 1 });
    Ok(Box::new(move |batch| {
        let time = batch.args[0].reader::<i64>();
        batch.try_write(|row, out| {
            let instant = time(row).checked_mul(unit).ok_or(OUT_OF_RANGE)?;
            let offset = zone.offset(instant);
            let (days, time) = split(instant.saturating_add(offset));
            let date = Date::of(days);
            if !(0..10_000).contains(&date.year) {
                return Err(Declined("the year needs a sign"));
            }
            let (seconds, micros) = ((time / SECOND) as u32, (time % SECOND) as u32);
            let moment = Moment { days, date, seconds, micros, offset };
            match &template {
                Some(template) => template.write(&moment, out),
                None => moment.write(&items, out)?,
            }
            Ok(Some(()))
        })
    }))
}
