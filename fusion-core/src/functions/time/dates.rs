//! Weeks, names and landmarks of dates.

use super::calendar::{DAY_NAMES, Date, MONTH_NAMES, Unit, weekday};
use super::{constant_text, entry, in_range, on_bad_input};
use crate::DataType::{self, Int32};
use crate::functions::kernel::Declined;
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, Scalar, View, unsupported};
use bytemuck::Pod;

pub(in crate::functions) const FUNCTIONS: &[Definition] = &[
    entry("weekday", "The day of the week, from 0 for Monday to 6.", number_of_date, |_| {
        Body::infallible(|_, _| of_each(weekday))
    }),
    entry("week_of_year", "The ISO 8601 week of a date, 1 to 53.", number_of_date, |_| {
        Body::infallible(|_, _| of_each(|days| (thursday(days).day_of_year() - 1) / 7 + 1))
    }),
    entry("year_of_week", "The year that a date's ISO 8601 week is in.", number_of_date, |_| {
        Body::infallible(|_, _| of_each(|days| thursday(days).year as i32))
    }),
    entry("day_name", "The day of the week, as in `Mon`.", name_of_date, |_| {
        Body::infallible(|_, _| {
            let names = DAY_NAMES.map(abbreviated);
            of_each(move |days| names[weekday(days) as usize])
        })
    }),
    entry("month_name", "The month, as in `Jan`.", name_of_date, |_| {
        Body::infallible(|_, _| {
            let names = MONTH_NAMES.map(abbreviated);
            of_each(move |days| names[Date::of(days).month as usize - 1])
        })
    }),
    entry(
        "last_day",
        "The last day of a date's month.",
        |args, _| (args == [DataType::Date]).then_some(DataType::Date),
        |_| Body::infallible(|_, _| of_each(last_day)),
    ),
    entry(
        "next_day",
        "The first later date on a day of the week, such as `'Mo'`, `'Mon'` or `'Monday'`.",
        date_by_name,
        |_| Body::declining(next_day),
    ),
    entry(
        "truncate_date",
        "The first day of a date's `'week'`, `'month'`, `'quarter'` or `'year'`.",
        date_by_name,
        |_| Body::declining(truncate),
    ),
    entry(
        "make_date",
        "The date of a year, month and day.",
        |args, _| (args == [Int32; 3]).then_some(DataType::Date),
        |_| Body::declining(make_date),
    ),
];

fn number_of_date(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    (args == [DataType::Date]).then_some(Int32)
}

fn name_of_date(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    (args == [DataType::Date]).then_some(DataType::String)
}

fn date_by_name(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    (args == [DataType::Date, DataType::String]).then_some(DataType::Date)
}

fn of_each<T: Pod>(result: impl Fn(i64) -> T + Send + Sync + 'static) -> Result<Kernel> {
    Ok(Box::new(move |batch| {
        let date = batch.args[0].reader::<i32>();
        batch.fill(|row| result((*date(row)).into()))
    }))
}

fn abbreviated(name: &'static str) -> View {
    View::new(&name.as_bytes()[..3])
}

/// A week belongs to the year of its Thursday.
fn thursday(days: i64) -> Date {
    Date::of(days + 3 - i64::from(weekday(days)))
}

fn last_day(days: i64) -> i32 {
    let date = Date::of(days);
    (days + i64::from(date.month_length() - date.day)) as i32
}

fn weekday_named(name: &[u8]) -> Option<usize> {
    DAY_NAMES.iter().map(|day| day.as_bytes()).position(|day| {
        [2, 3, day.len()].contains(&name.len()) && day[..name.len()].eq_ignore_ascii_case(name)
    })
}

fn next_day(call: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let constant = constant_text(&constants[1], "day").ok().and_then(weekday_named);
    let bad = on_bad_input(call, "the text is not a day of the week");
    Ok(Box::new(move |batch| {
        let (date, name) = (batch.args[0].reader::<i32>(), batch.args[1].texts());
        batch.try_fill(|row| match constant.or_else(|| weekday_named(name(row).bytes())) {
            Some(wanted) => {
                let days = *date(row);
                let ahead = (wanted as u32 + 6 - weekday(days.into())) % 7 + 1;
                // Spark's arithmetic wraps near the least date too.
                in_range(days.checked_sub(7).and(days.checked_add(ahead as i32)))
            }
            None if name(row).bytes().is_ascii() => bad(),
            None => Err(Declined("the name of a day is not ASCII")),
        })
    }))
}

fn truncate(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    let name = constant_text(&constants[1], "unit")?;
    let Some(unit @ (Unit::Days(7) | Unit::Months(_))) = Unit::to_truncate_to(name) else {
        return Err(unsupported!("truncating a date to {}", name.escape_ascii()));
    };
    Ok(Box::new(move |batch| {
        let date = batch.args[0].reader::<i32>();
        batch.try_fill(|row| {
            // Spark's arithmetic wraps near the least date.
            let days = Some(*date(row)).filter(|days| *days > i32::MIN + 366);
            in_range(days.map(|days| unit.first_day(days.into()) as i32))
        })
    }))
}

fn make_date(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let bad = on_bad_input(call, "there is no such date");
    Ok(Box::new(move |batch| {
        let [year, month, day] = [0, 1, 2].map(|index| batch.args[index].reader::<i32>());
        batch.try_fill(|row| match Date::new(*year(row), *month(row) as u32, *day(row) as u32) {
            Some(date) => in_range(i32::try_from(date.days()).ok()),
            None => bad(),
        })
    }))
}
