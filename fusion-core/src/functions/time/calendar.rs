//! The proleptic Gregorian calendar. Days count from 1970-01-01, and times are in microseconds.

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const DAY_NAMES: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// The calendar repeats after 400 years.
const DAYS_PER_ERA: u64 = 146_097;
/// Enough eras to make any `i32` year positive, so that divisions round down.
const ERAS: i64 = 1 << 23;
/// From 1 March of the first of them to 1970-01-01. A year from March ends with its leap day.
const DAYS_TO_EPOCH: i64 = 719_468 + ERAS * DAYS_PER_ERA as i64;

/// A day of the calendar, in a year that an `i32` can hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Date {
    pub year: i64,
    /// From 1.
    pub month: u32,
    /// From 1.
    pub day: u32,
}

impl Date {
    /// The date, if there is such a day.
    #[inline]
    pub fn new(year: i32, month: u32, day: u32) -> Option<Date> {
        let date = Date { year: year.into(), month, day };
        ((1..=12).contains(&month) && day >= 1 && (day <= 28 || day <= date.month_length()))
            .then_some(date)
    }

    #[inline]
    pub fn of(days: i64) -> Date {
        // In quarter days every century has the same length, and so has every year within one.
        let quarters = (days + DAYS_TO_EPOCH) as u64 * 4 + 3;
        let in_century = (quarters % DAYS_PER_ERA) as u32 | 3;
        let from_march = in_century % 1461 / 4;
        let month = (from_march * 5 + 2) / 153;
        let in_next_year = u32::from(month >= 10);
        let years = quarters / DAYS_PER_ERA * 100 + u64::from(in_century / 1461 + in_next_year);
        Date {
            year: years as i64 - ERAS * 400,
            month: month + 3 - 12 * in_next_year,
            day: from_march - (month * 153 + 2) / 5 + 1,
        }
    }

    #[inline]
    pub fn days(self) -> i64 {
        let early = u32::from(self.month < 3);
        let year = (self.year + ERAS * 400) as u64 - u64::from(early);
        let from_march = ((self.month + 12 * early - 3) * 153 + 2) / 5 + self.day - 1;
        let before_year = year * 1461 / 4 - year / 100 + year / 400;
        before_year as i64 + i64::from(from_march) - DAYS_TO_EPOCH
    }

    #[inline]
    pub fn new_year(year: i64) -> Date {
        Date { year, month: 1, day: 1 }
    }

    #[inline]
    pub fn in_leap_year(self) -> bool {
        self.year & if self.year % 25 == 0 { 15 } else { 3 } == 0
    }

    #[inline]
    pub fn month_length(self) -> u32 {
        match self.month {
            2 => 28 + u32::from(self.in_leap_year()),
            month => 30 | (month ^ (month >> 3)),
        }
    }

    /// From 1.
    pub fn day_of_year(self) -> u32 {
        (self.days() - Date::new_year(self.year).days()) as u32 + 1
    }

    /// The months since the start of the year 0.
    #[inline]
    pub fn months(self) -> i64 {
        self.year * 12 + i64::from(self.month) - 1
    }

    /// A day past the end of its new month becomes the last one.
    #[inline]
    pub fn plus_months(self, months: i32) -> Date {
        let months = self.months() + i64::from(months);
        let month = months.rem_euclid(12) as u32 + 1;
        let moved = Date { year: months.div_euclid(12), month, ..self };
        Date { day: self.day.min(moved.month_length()), ..moved }
    }

    /// The wall-clock time `time` after its midnight, unless that is out of range.
    #[inline]
    pub fn at(self, time: i64) -> Option<i64> {
        self.days().checked_mul(DAY)?.checked_add(time)
    }
}

/// From 0 for Monday.
#[inline]
pub fn weekday(days: i64) -> u32 {
    (days + 3).rem_euclid(7) as u32
}

/// The day of a wall-clock time, and the time since its midnight.
#[inline]
pub fn split(local: i64) -> (i64, i64) {
    (local.div_euclid(DAY), local.rem_euclid(DAY))
}

/// The time since midnight, if a clock can show it.
#[inline]
pub fn clock(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60)
        .then(|| i64::from(hour * 3600 + minute * 60 + second) * SECOND)
}

/// What times are truncated to and counted in.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// Up to an hour.
    Micros(i64),
    Days(i32),
    Months(i32),
}

impl Unit {
    pub fn named(name: &[u8]) -> Option<Unit> {
        Some(match &name.to_ascii_lowercase()[..] {
            b"microsecond" => Unit::Micros(1),
            b"millisecond" => Unit::Micros(1000),
            b"second" => Unit::Micros(SECOND),
            b"minute" => Unit::Micros(MINUTE),
            b"hour" => Unit::Micros(HOUR),
            b"day" => Unit::Days(1),
            b"week" => Unit::Days(7),
            b"month" => Unit::Months(1),
            b"quarter" => Unit::Months(3),
            b"year" => Unit::Months(12),
            _ => return None,
        })
    }

    /// The same, with the short names that only truncation has.
    pub fn to_truncate_to(name: &[u8]) -> Option<Unit> {
        match &name.to_ascii_lowercase()[..] {
            b"dd" => Some(Unit::Days(1)),
            b"mm" | b"mon" => Some(Unit::Months(1)),
            b"yy" | b"yyyy" => Some(Unit::Months(12)),
            _ => Unit::named(name),
        }
    }

    /// The first day of the week, month, quarter or year that a day is in.
    #[inline]
    pub fn first_day(self, days: i64) -> i64 {
        match self {
            Unit::Days(7) => days - i64::from(weekday(days)),
            Unit::Months(1) => days - i64::from(Date::of(days).day) + 1,
            Unit::Months(3) => {
                let date = Date::of(days);
                Date { month: date.month - (date.month - 1) % 3, day: 1, ..date }.days()
            }
            Unit::Months(_) => Date::new_year(Date::of(days).year).days(),
            _ => days,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use chrono::{Datelike, NaiveDate};

    #[test]
    fn dates_agree_with_chrono() {
        for days in (-800_000..200_000).step_by(11).chain([-90_000_000, 90_000_000]) {
            let (known, date) = (NaiveDate::from_epoch_days(days).unwrap(), Date::of(days.into()));
            assert_eq!(Some(date), Date::new(known.year(), known.month(), known.day()));
            assert_eq!(date.days(), days.into());
            assert_eq!(date.month_length(), known.num_days_in_month().into());
            assert_eq!(date.day_of_year(), known.ordinal());
            assert_eq!(weekday(days.into()), known.weekday().num_days_from_monday());
        }
    }
}
