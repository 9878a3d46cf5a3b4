//! Dates and timestamps in the hybrid calendar, which is Julian before 1582-10-15.

use crate::{LegacyCalendar, ReadOptions, RebaseMode, TimestampRebase, footer::Footer};
use fusion_core::{Error, Result, invalid, unsupported};
use std::sync::Arc;

pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// 1582-10-15, from which the two calendars agree on dates.
pub const FIRST_MODERN_DAY: i64 = -141_427;
/// 1900-01-01 UTC, from which Spark rebases no timestamp in any zone.
pub const FIRST_MODERN_MICROSECOND: i64 = -25_567 * MICROS_PER_DAY;

/// What becomes of a column's old values.
#[derive(Debug, Clone)]
pub enum OldValues {
    /// They are in our calendar, or the column has none.
    Keep,
    /// The scan fails at a result below this.
    Refuse(i64),
    RebaseDays,
    /// With the writer's time zone, if the file names it.
    RebaseMicros(Arc<dyn TimestampRebase>, Option<Arc<str>>),
}

impl OldValues {
    pub fn of_dates(footer: &Footer, options: &ReadOptions, unit: i64) -> OldValues {
        match mode(footer, options, false) {
            RebaseMode::Corrected => OldValues::Keep,
            RebaseMode::Legacy => OldValues::RebaseDays,
            RebaseMode::Exception => OldValues::Refuse(FIRST_MODERN_DAY * unit),
        }
    }

    pub fn of_timestamps(footer: &Footer, options: &ReadOptions, is_int96: bool) -> OldValues {
        match (mode(footer, options, is_int96), &options.timestamp_rebase) {
            (RebaseMode::Corrected, _) => OldValues::Keep,
            (RebaseMode::Legacy, Some(rebase)) => {
                let zone = footer.value_of("org.apache.spark.timeZone");
                OldValues::RebaseMicros(rebase.clone(), zone.map(Arc::from))
            }
            _ => OldValues::Refuse(FIRST_MODERN_MICROSECOND),
        }
    }
}

/// Spark names its calendar in the footer. For other writers the options decide.
fn mode(footer: &Footer, options: &ReadOptions, is_int96: bool) -> RebaseMode {
    let (since, marker) = match is_int96 {
        true => ("3.1.0", "org.apache.spark.legacyINT96"),
        false => ("3.0.0", "org.apache.spark.legacyDateTime"),
    };
    let version = footer.value_of("org.apache.spark.version");
    let is_legacy = version.map(|version| version < since || footer.value_of(marker).is_some());
    match (is_legacy, options.calendar) {
        (_, LegacyCalendar::Ignore) | (Some(false), _) | (None, LegacyCalendar::Refuse) => {
            RebaseMode::Corrected
        }
        (Some(true), LegacyCalendar::Refuse) => RebaseMode::Exception,
        (Some(true), LegacyCalendar::Rebase { .. }) => RebaseMode::Legacy,
        (None, LegacyCalendar::Rebase { int96, .. }) if is_int96 => int96,
        (None, LegacyCalendar::Rebase { datetime, .. }) => datetime,
    }
}

/// The day that has the same year, month and day in our calendar. It keeps the order of days.
#[inline]
pub fn rebase_day(hybrid: i32) -> Result<i32> {
    if i64::from(hybrid) >= FIRST_MODERN_DAY {
        return Ok(hybrid);
    }
    // Years that start on 1 March end with the leap day, which ours lacks in most centuries.
    let year = ((i64::from(hybrid) + 719_470) * 4 + 3).div_euclid(1461);
    let day = i64::from(hybrid) + 2 - year.div_euclid(100) + year.div_euclid(400);
    day.try_into().map_err(|_| invalid!("the Julian day {hybrid} is out of range"))
}

/// Has the host convert the old values.
pub fn rebase_micros(
    values: &mut [i64],
    rebase: &dyn TimestampRebase,
    zone: Option<&str>,
) -> Result<()> {
    let is_old = |value: &i64| *value < FIRST_MODERN_MICROSECOND;
    let mut old: Vec<i64> = values.iter().copied().filter(is_old).collect();
    if !old.is_empty() {
        rebase.rebase(zone, &mut old)?;
        values.iter_mut().filter(|value| is_old(value)).zip(old).for_each(|(at, new)| *at = new);
    }
    Ok(())
}

pub fn refusal() -> Error {
    unsupported!(
        "dates before 1582-10-15 or timestamps before 1900 in the legacy Julian calendar: \
         rewrite the file with Spark's rebase mode CORRECTED"
    )
}
