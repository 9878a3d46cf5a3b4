//! Moving dates and timestamps, and measuring between them.

use super::calendar::{DAY, Date, SECOND, Unit, split};
use super::zone::{Zone, is_zone};
use super::{constant_text, entry, in_range};
use crate::DataType::{self, Boolean, Float64, Int32, Int64, Timestamp};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, Scalar, unsupported};

pub(in crate::functions) const FUNCTIONS: &[Definition] = &[
    entry(
        "add_months",
        "A date plus `i32` months and then, if given, days. A day past the end of its month becomes the last.",
        |args, _| {
            matches!(args, [DataType::Date, Int32] | [DataType::Date, Int32, Int32])
                .then_some(DataType::Date)
        },
        |_| Body::declining(add_months),
    ),
    entry(
        "add_interval",
        "A timestamp plus `i32` months, `i32` days and `i64` microseconds, in a time zone.",
        |args, _| match args {
            [time, Int32, Int32, Int64, zone] if time.is_timestamp() && is_zone(zone) => {
                Some(*time)
            }
            _ => None,
        },
        |_| Body::declining(add_interval),
    ),
    entry(
        "add_day_time",
        "A timestamp plus `i64` microseconds, of which whole days follow the clock of a time zone.",
        |args, _| match args {
            [time, Int64, zone] if time.is_timestamp() && is_zone(zone) => Some(*time),
            _ => None,
        },
        |_| Body::declining(add_day_time),
    ),
    entry(
        "add_units",
        "An `i64` count added to a timestamp, in a unit such as `'week'` and a time zone.",
        |args, _| match args {
            [Int64, time, DataType::String, zone] if time.is_timestamp() && is_zone(zone) => {
                Some(*time)
            }
            _ => None,
        },
        |_| Body::declining(add_units),
    ),
    entry(
        "units_between",
        "The whole units from one timestamp to another, by the clock of a time zone.",
        |args, _| {
            matches!(args, [a, b, DataType::String, zone]
                if a.is_timestamp() && b.is_timestamp() && is_zone(zone))
            .then_some(Int64)
        },
        |_| Body::declining(units_between),
    ),
    entry(
        "subtract_times",
        "One date less another, or one timestamp less another by the clock of a time zone, in microseconds.",
        |args, _| match args {
            [DataType::Date, DataType::Date] => Some(Int64),
            [a, b, zone] if a.is_timestamp() && b.is_timestamp() && is_zone(zone) => Some(Int64),
            _ => None,
        },
        |_| Body::declining(subtract),
    ),
    entry(
        "months_between",
        "One timestamp less another in months of 31 days, rounded to 8 places if asked, in a time zone.",
        |args, _| {
            matches!(args, [Timestamp, Timestamp, Boolean, zone] if is_zone(zone))
                .then_some(Float64)
        },
        |_| Body::declining(months_between),
    ),
];

fn add_months(_: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let (date, months) = (batch.args[0].reader::<i32>(), batch.args[1].reader::<i32>());
        let days = batch.args.get(2).map(|days| days.reader::<i32>());
        batch.try_fill(|row| {
            let moved = Date::of((*date(row)).into()).plus_months(*months(row)).days();
            in_range(i32::try_from(moved + days.map_or(0, |days| i64::from(*days(row)))).ok())
        })
    }))
}

/// Months and days keep the time that the clock shows. Each is a step that may land in a gap.
#[inline]
fn add(zone: &Zone, mut time: i64, months: i32, days: i32, micros: i64) -> Option<i64> {
    if months != 0 {
        time = zone.adjust(time, |local| {
            let (day, time) = split(local);
            Date::of(day).plus_months(months).at(time)
        })?;
    }
    if days != 0 {
        time = zone.adjust(time, |local| local.checked_add(i64::from(days).checked_mul(DAY)?))?;
    }
    time.checked_add(micros)
}

fn add_interval(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let zone = Zone::of(&constants[4])?;
    Ok(Box::new(move |batch| {
        let [time, micros] = [0, 3].map(|index| batch.args[index].reader::<i64>());
        let [months, days] = [1, 2].map(|index| batch.args[index].reader::<i32>());
        batch.try_fill(|row| {
            in_range(add(&zone, *time(row), *months(row), *days(row), *micros(row)))
        })
    }))
}

fn of_pairs(result: impl Fn(i64, i64) -> Option<i64> + Send + Sync + 'static) -> Kernel {
    Box::new(move |batch| {
        let [a, b] = [0, 1].map(|index| batch.args[index].reader::<i64>());
        batch.try_fill(|row| in_range(result(*a(row), *b(row))))
    })
}

fn add_day_time(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    Ok(match Zone::of(&constants[2])? {
        Zone::Fixed(_) => of_pairs(i64::checked_add),
        zone => of_pairs(move |time, span| add(&zone, time, 0, (span / DAY) as i32, span % DAY)),
    })
}

fn unit_and_zone(constants: &[Option<Scalar>]) -> Result<(Unit, Zone)> {
    let name = constant_text(&constants[2], "unit")?;
    let unit = Unit::named(name).ok_or_else(|| unsupported!("the unit {}", name.escape_ascii()))?;
    Ok((unit, Zone::of(&constants[3])?))
}

fn add_units(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let (unit, zone) = unit_and_zone(constants)?;
    let times = |count: i64, size: i32| i32::try_from(count).ok()?.checked_mul(size);
    Ok(of_pairs(move |count, time| match unit {
        Unit::Micros(size) => time.checked_add(count.checked_mul(size)?),
        Unit::Days(size) => add(&zone, time, 0, times(count, size)?, 0),
        Unit::Months(size) => add(&zone, time, times(count, size)?, 0, 0),
    }))
}

/// The whole months from one wall-clock time to another.
#[inline]
fn whole_months(start: i64, end: i64) -> i64 {
    let ((first_day, start_time), (last_day, end_time)) = (split(start), split(end));
    let last_day = last_day - i64::from(last_day > first_day && end_time < start_time)
        + i64::from(last_day < first_day && end_time > start_time);
    let position = |date: Date| date.months() * 32 + i64::from(date.day);
    (position(Date::of(last_day)) - position(Date::of(first_day))) / 32
}

fn units_between(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let (unit, zone) = unit_and_zone(constants)?;
    Ok(of_pairs(move |start, end| {
        let (start, end) = (zone.local(start)?, zone.local(end)?);
        Some(match unit {
            Unit::Micros(size) => end.checked_sub(start)? / size,
            Unit::Days(size) => end.checked_sub(start)? / (DAY * i64::from(size)),
            Unit::Months(size) => whole_months(start, end) / i64::from(size),
        })
    }))
}

fn subtract(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let Some(zone) = constants.get(2).map(Zone::of).transpose()? else {
        return Ok(Box::new(|batch| {
            let [a, b] = [0, 1].map(|index| batch.args[index].reader::<i32>());
            batch.try_fill(|row| {
                in_range((i64::from(*a(row)) - i64::from(*b(row))).checked_mul(DAY))
            })
        }));
    };
    Ok(of_pairs(move |a, b| zone.local(a)?.checked_sub(zone.local(b)?)))
}

#[inline]
fn fractional_months(zone: &Zone, times: [i64; 2], rounds: bool) -> Option<f64> {
    let days = times.map(|time| zone.day_and_time(time).0);
    let [a, b] = days.map(Date::of);
    let months = (a.months() - b.months()) as f64;
    if a.day == b.day || a.day == a.month_length() && b.day == b.month_length() {
        return Some(months);
    }
    let into_month = |index: usize, date: Date| {
        let into_day = times[index] - zone.start_of_day(days[index])?;
        Some(i64::from(date.day) * (DAY / SECOND) + into_day / SECOND)
    };
    let exact =
        months + (into_month(0, a)? - into_month(1, b)?) as f64 / (31 * DAY / SECOND) as f64;
    if !rounds {
        return Some(exact);
    }
    // Java rounds a half towards positive infinity.
    let whole = (exact * 1e8) as i64;
    let rest = exact * 1e8 - whole as f64;
    Some((whole + i64::from(rest >= 0.5) - i64::from(rest < -0.5)) as f64 / 1e8)
}

fn months_between(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let zone = Zone::of(&constants[3])?;
    Ok(Box::new(move |batch| {
        let [a, b] = [0, 1].map(|index| batch.args[index].reader::<i64>());
        let rounds = batch.args[2].reader::<u8>();
        batch.try_fill(|row| {
            in_range(fractional_months(&zone, [*a(row), *b(row)], *rounds(row) != 0))
        })
    }))
}
