//! Functions of dates and timestamps.

use super::{Found, Standard, call, float, integer, text, text_of};
use crate::literal::Interval;
use chrono::{Months, NaiveDate};
use fusion_core::DataType::{Date, Float64, Int32, Int64, Timestamp, TimestampNtz};
use fusion_core::{Expr, Options, Result, Scalar, invalid, unsupported};

const MICROS_PER_DAY: i64 = 86_400_000_000;

impl Standard<'_> {
    pub(super) fn of_time(&self) -> Found {
        let result = match (self.name, self.values, self.intervals) {
            ("add", [time], &[(_, interval)]) => self.add(time, interval),
            ("subtract", [time], &[(1, interval)]) => self.add(time, interval.negated()),
            ("extract", _, []) => self.extract(),
            _ if !self.words.is_empty() || !self.is_datafusion() => return Ok(None),
            ("subtract", [a, b], []) if a.data_type() == Date && b.data_type() == Date => {
                call("days_between", &[a, b])?.cast(Int64, Options::ANSI)
            }
            ("date_part", [part, time], []) => self.date_part(part, time),
            ("date_trunc", [unit, time], []) => self.date_trunc(unit, time),
            ("make_date", [_, _, _], []) => self.renamed("make_date"),
            _ => return Ok(None),
        };
        result.map(Some)
    }

    /// Adds the months, the days and then the rest. A day past the end of its month becomes the last.
    fn add(&self, time: &Expr, Interval { months, days, micros }: Interval) -> Result<Expr> {
        let from = time.data_type();
        let to = self.declared.map_or(from, |of| of.data_type);
        if from == Date && to == Date {
            // DataFusion drops what is left of a day.
            if micros % MICROS_PER_DAY != 0 && !self.is_datafusion() {
                return Err(unsupported!("adding a part of a day to a date"));
            }
            let days = integer(days + micros / MICROS_PER_DAY, Int32)?;
            return call("add_days", &[&add_months(time, months)?, &days]);
        }
        if from != Date && !from.is_timestamp() {
            return Err(unsupported!("adding an interval to {from}"));
        }
        if months != 0 || days != 0 {
            self.producer.check_zone(from, "adding days or months to")?;
        }
        if self.declared.is_some_and(|of| micros % of.micros_per_unit != 0) {
            return Err(unsupported!("adding an interval that is finer than its timestamp"));
        }
        let time = if from == Date {
            time.clone().cast(TimestampNtz, Options::ANSI)?
        } else {
            time.clone()
        };
        let parts = [integer(months, Int32)?, integer(days, Int32)?, integer(micros, Int64)?];
        call("add_interval", &[&time, &parts[0], &parts[1], &parts[2], &utc()?])
    }

    fn extract(&self) -> Result<Expr> {
        let time = match self.values {
            [time] if time.data_type() != Timestamp => time,
            [time, zone] if text_of(zone) == Some("UTC") => time,
            _ => return Err(unsupported!("extract in a time zone other than UTC")),
        };
        let words: Vec<&str> = self.words.iter().map(String::as_str).collect();
        let refusal = || unsupported!("extract of {}", words.join(" "));
        // The engine's function, and where that counts from if the plan may choose.
        let (name, first) = match words[..] {
            ["YEAR"] => ("year", None),
            ["ISO_YEAR"] => ("year_of_week", None),
            ["HOUR"] => ("hour", None),
            ["MINUTE"] => ("minute", None),
            ["SECOND"] => ("second", None),
            ["UNIX_TIME"] => ("unix_seconds", None),
            ["QUARTER", ..] => ("quarter", Some(1)),
            ["MONTH", ..] => ("month", Some(1)),
            ["DAY", ..] => ("day", Some(1)),
            ["DAY_OF_YEAR", ..] => ("day_of_year", Some(1)),
            ["ISO_WEEK", ..] => ("week_of_year", Some(1)),
            // Producers differ on where a week starts counting, so these must say.
            ["SUNDAY_DAY_OF_WEEK", _] => ("day_of_week", Some(1)),
            ["MONDAY_DAY_OF_WEEK", _] => ("weekday", Some(0)),
            _ => return Err(refusal()),
        };
        let shift = match (first, &words[1..]) {
            (_, []) => 0,
            (Some(first), ["ONE"]) => 1 - first,
            (Some(first), ["ZERO"]) => -first,
            _ => return Err(refusal()),
        };
        plus(part(name, time)?, shift)?.cast(Int64, Options::ANSI)
    }

    fn date_part(&self, name: &Expr, time: &Expr) -> Result<Expr> {
        let name = self.literal_text(name, "part")?.to_ascii_lowercase();
        let micros = || {
            let time = time.clone().cast(TimestampNtz, Options::ANSI)?;
            Expr::call_as("reinterpret", vec![time], Int64, Options::ANSI)
        };
        let in_minute = |unit| {
            let within = call("pmod", &[&micros()?, &integer(60_000_000, Int64)?])?;
            call("quotient", &[&within, &integer(unit, Int64)?])?.cast(Int32, Options::ANSI)
        };
        if name != "epoch" {
            self.producer.check_zone(time.data_type(), "date_part of")?;
        }
        match name.strip_suffix('s').unwrap_or(&name) {
            own @ ("year" | "quarter" | "month" | "day" | "hour" | "minute" | "second") => {
                part(own, time)
            }
            "week" => part("week_of_year", time),
            "isoyear" => part("year_of_week", time),
            "doy" => part("day_of_year", time),
            "dow" => plus(part("day_of_week", time)?, -1),
            "isodow" => plus(part("weekday", time)?, 1),
            "millisecond" => in_minute(1000),
            "microsecond" => in_minute(1),
            "epoch" => call("divide", &[&micros()?, &float(1e6, Float64)?]),
            _ => Err(unsupported!("date_part of {name:?}")),
        }
    }

    fn date_trunc(&self, unit: &Expr, time: &Expr) -> Result<Expr> {
        const UNITS: &[&str] = &[
            "microsecond",
            "millisecond",
            "second",
            "minute",
            "hour",
            "day",
            "week",
            "month",
            "quarter",
            "year",
        ];
        let (unit, of) = (self.literal_text(unit, "unit")?.to_ascii_lowercase(), time.data_type());
        if !UNITS.contains(&unit.as_str()) {
            return Err(unsupported!("date_trunc to {unit:?}"));
        }
        self.producer.check_zone(of, "date_trunc of")?;
        let instant = time.clone().cast(Timestamp, Options::ANSI)?;
        call("truncate_timestamp", &[&instant, &text(&unit)?, &utc()?])?.cast(of, Options::ANSI)
    }
}

/// The engine takes an offset in seconds as a time zone.
fn utc() -> Result<Expr> {
    integer(0, Int32)
}

fn part(name: &str, time: &Expr) -> Result<Expr> {
    let of = match name {
        "weekday" | "week_of_year" | "year_of_week" => Date,
        "unix_seconds" => TimestampNtz,
        _ => time.data_type(),
    };
    call(name, &[&time.clone().cast(of, Options::ANSI)?])
}

fn plus(value: Expr, shift: i64) -> Result<Expr> {
    if shift == 0 { Ok(value) } else { call("add", &[&value, &integer(shift, Int32)?]) }
}

/// A literal stays one, so that a scan can be pruned by it.
fn add_months(date: &Expr, months: i64) -> Result<Expr> {
    let days = match date.as_literal() {
        _ if months == 0 => return Ok(date.clone()),
        Some(&Scalar::Int(days)) => days as i32,
        _ => return call("add_months", &[date, &integer(months, Int32)?]),
    };
    let count = months.unsigned_abs().try_into().ok().map(Months::new);
    let moved = NaiveDate::from_epoch_days(days).zip(count).and_then(|(date, count)| {
        if months < 0 { date.checked_sub_months(count) } else { date.checked_add_months(count) }
    });
    let moved = moved.ok_or_else(|| invalid!("a date and an interval leave the calendar"))?;
    integer(moved.to_epoch_days().into(), Date)
}
