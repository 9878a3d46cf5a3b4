//! Between instants and what the clocks and calendars of a time zone show.

use super::calendar::{DAY, Date, HOUR, MINUTE, SECOND, Unit, clock, split};
use super::units::floor_divide;
use super::zone::{Zone, is_zone};
use super::{OUT_OF_RANGE, constant_text, entry, in_range, on_bad_input};
use crate::DataType::{self, Int32, Int64, Timestamp, TimestampNtz};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::ir::{Binary, Type};
use crate::lower::{Lowering, Val};
use crate::{Result, Scalar, unsupported};

pub(in crate::functions) const FUNCTIONS: &[Definition] = &[
    entry(
        "local_date",
        "The date of a timestamp in a time zone.",
        |args, _| matches!(args, [Timestamp, zone] if is_zone(zone)).then_some(DataType::Date),
        day_or_time,
    ),
    entry(
        "local_time",
        "The time of day of a timestamp in a time zone, as that time on 1970-01-01.",
        |args, _| matches!(args, [Timestamp, zone] if is_zone(zone)).then_some(TimestampNtz),
        day_or_time,
    ),
    entry(
        "start_of_day",
        "The first instant of a date in a time zone: a timestamp, or `i64` seconds.",
        |args, wanted| {
            matches!(args, [DataType::Date, zone] if is_zone(zone)).then(|| time_type(wanted))
        },
        |_| Body::declining(start_of_day),
    ),
    entry(
        "convert_zone",
        "The time in a second zone when it is the given time in the first.",
        |args, wanted| match args {
            [time, from, to] if time.is_timestamp() && is_zone(from) && is_zone(to) => {
                wanted.filter(|wanted| wanted.is_timestamp()).or(Some(*time))
            }
            _ => None,
        },
        |_| Body::declining(convert_zone),
    ),
    entry(
        "truncate_timestamp",
        "The start of the unit, such as `'hour'`, that a timestamp is in, in a time zone.",
        |args, _| {
            matches!(args, [Timestamp, DataType::String, zone] if is_zone(zone))
                .then_some(Timestamp)
        },
        |_| Body::declining(truncate),
    ),
    entry(
        "make_timestamp",
        "The timestamp of a year, month, day, hour, minute and `decimal(16, 6)` seconds in a time zone.",
        |args, wanted| match args {
            [Int32, Int32, Int32, Int32, Int32, seconds, zone]
                if seconds.digits() == Some((16, 6)) && is_zone(zone) =>
            {
                wanted.filter(|wanted| wanted.is_timestamp()).or(Some(Timestamp))
            }
            _ => None,
        },
        |_| Body::declining(make_timestamp),
    ),
];

/// Either kind of timestamp, or seconds.
pub(super) fn time_type(wanted: Option<DataType>) -> DataType {
    wanted.filter(|wanted| wanted.is_timestamp() || *wanted == Int64).unwrap_or(Timestamp)
}

fn day_or_time(call: &Call) -> Body {
    if call.args[1] == Int32 { Body::Inline(at_offset) } else { Body::infallible(in_zone) }
}

fn at_offset(cx: &mut Lowering, call: &Call, args: &[Val]) -> Val {
    // The offset is added within the day, where it cannot overflow.
    let (day, time) = floor_divide(cx, args[0].value, DAY);
    let offset = cx.ir.convert(args[1].value, Type::I64);
    let offset = cx.ir.with(Binary::Multiply, offset, SECOND.into());
    let time = cx.ir.binary(Binary::Add, time, offset);
    let (carry, time) = floor_divide(cx, time, DAY);
    let day = cx.ir.binary(Binary::Add, day, carry);
    let value = if call.result == DataType::Date { cx.ir.convert(day, Type::I32) } else { time };
    let valid = cx.all_valid(args);
    cx.val(value, valid, call.result)
}

fn in_zone(call: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let (zone, is_date) = (Zone::of(&constants[1])?, call.result == DataType::Date);
    Ok(Box::new(move |batch| {
        let instant = batch.args[0].reader::<i64>();
        match is_date {
            true => batch.fill(|row| zone.day_and_time(*instant(row)).0 as i32),
            false => batch.fill(|row| zone.day_and_time(*instant(row)).1),
        }
    }))
}

fn start_of_day(call: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let (zone, in_seconds) = (Zone::of(&constants[1])?, call.result == Int64);
    Ok(Box::new(move |batch| {
        let date = batch.args[0].reader::<i32>();
        batch.try_fill(|row| {
            let start = zone.start_of_day((*date(row)).into());
            in_range(start.map(|start| if in_seconds { start / SECOND } else { start }))
        })
    }))
}

fn of_each(result: impl Fn(i64) -> Option<i64> + Send + Sync + 'static) -> Kernel {
    Box::new(move |batch| {
        let time = batch.args[0].reader::<i64>();
        batch.try_fill(|row| in_range(result(*time(row))))
    })
}

fn convert_zone(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let (from, to) = (Zone::of(&constants[1])?, Zone::of(&constants[2])?);
    Ok(of_each(move |local| to.local(from.instant(local)?)))
}

fn truncate(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    #[inline]
    fn floor<const UNIT: i64>(time: i64) -> Option<i64> {
        time.checked_sub(time.rem_euclid(UNIT))
    }
    let (name, zone) = (constant_text(&constants[1], "unit")?, Zone::of(&constants[2])?);
    Ok(match Unit::to_truncate_to(name) {
        None => return Err(unsupported!("truncating to {}", name.escape_ascii())),
        Some(Unit::Micros(1)) => of_each(Some),
        // Offsets are whole seconds.
        Some(Unit::Micros(1000)) => of_each(floor::<1000>),
        Some(Unit::Micros(SECOND)) => of_each(floor::<SECOND>),
        Some(Unit::Micros(MINUTE)) => of_each(move |time| zone.adjust(time, floor::<MINUTE>)),
        Some(Unit::Micros(_)) => of_each(move |time| zone.adjust(time, floor::<HOUR>)),
        Some(Unit::Days(1)) => of_each(move |time| zone.adjust(time, floor::<DAY>)),
        Some(unit) => {
            of_each(move |time| zone.start_of_day(unit.first_day(split(zone.local(time)?).0)))
        }
    })
}

fn make_timestamp(call: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let zone = Zone::of(&constants[6])?;
    let bad = on_bad_input(call, "there is no such date or time");
    Ok(Box::new(move |batch| {
        let [year, month, day, hour, minute] =
            [0, 1, 2, 3, 4].map(|index| batch.args[index].reader::<i32>());
        let micros = batch.args[5].reader::<i64>();
        batch.try_fill(|row| {
            let micros = i32::try_from(*micros(row)).map(i64::from).or(Err(OUT_OF_RANGE))?;
            let date = Date::new(*year(row), *month(row) as u32, *day(row) as u32);
            match (date, clock(*hour(row) as u32, *minute(row) as u32, 0)) {
                // Exactly 60 seconds start the next minute.
                (Some(date), Some(time)) if (0..=MINUTE).contains(&micros) => {
                    in_range(date.at(time + micros).and_then(|local| zone.instant(local)))
                }
                _ => bad(),
            }
        })
    }))
}
