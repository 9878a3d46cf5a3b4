//! Time zones. Their rules come with the plan, so they are always the caller's own.
//!
//! A fixed offset is an `i32` literal: the seconds ahead of UTC. Any other zone is a binary
//! literal, in little-endian order:
//!
//! - a byte that is 1 if the same rules recur every year for ever. They must then have made all
//!   the transitions of the last [`RECURRING_YEARS`] listed;
//! - the offset before the first transition, as `i32` seconds;
//! - each transition in order: its instant as `i64` seconds, and the new offset.

use super::calendar::{DAY, Date, HOUR, SECOND, split, weekday};
use crate::{DataType, Result, Scalar, invalid, unsupported};

/// Any 40 years have a leap year and a common year that start on each day of the week.
const RECURRING_YEARS: i64 = 42;
/// A bucket is 51 days, in which few zones change twice.
const BUCKET_BITS: u32 = 42;
/// More than any offset and any transition's length.
const MARGIN: i64 = 4 * DAY;

pub fn is_zone(of: &DataType) -> bool {
    matches!(of, DataType::Int32 | DataType::Binary)
}

/// The time up to a transition. All in microseconds.
#[derive(Clone, Copy)]
struct Period {
    end: i64,
    offset: i64,
    next_offset: i64,
}

pub enum Zone {
    Fixed(i64),
    Changing(Transitions),
}

pub struct Transitions {
    periods: Vec<Period>,
    /// Times before `first` are like it, and so are those after `last` unless rules recur.
    first: i64,
    last: i64,
    /// The period in which each bucket starts.
    buckets: Vec<u16>,
    /// For recurring rules, the first day of a listed year of each [`kind_of_year`].
    model_years: Option<[i64; 14]>,
}

/// Years of one kind have the same calendar, and so the same recurring transitions.
fn kind_of_year(new_year: Date) -> usize {
    weekday(new_year.days()) as usize * 2 + usize::from(new_year.in_leap_year())
}

fn offset_of(seconds: i128) -> Option<i64> {
    (seconds.unsigned_abs() <= (18 * HOUR / SECOND) as u128).then(|| seconds as i64 * SECOND)
}

impl Transitions {
    fn decode(bytes: &[u8]) -> Option<Transitions> {
        let read_offset = |bytes: &[u8]| offset_of(i32::from_le_bytes(*bytes.last_chunk()?).into());
        let (header, entries) = bytes.split_at_checked(5)?;
        let (mut periods, mut offset) = (Vec::new(), read_offset(header)?);
        for entry in entries.chunks(12) {
            let seconds = i64::from_le_bytes(*entry.first_chunk()?);
            let end = (entry.len() == 12 && seconds.unsigned_abs() < 1 << 35).then_some(seconds)?;
            let next_offset = read_offset(entry)?;
            periods.push(Period { end: end * SECOND, offset, next_offset });
            offset = next_offset;
        }
        let (first, last) = (periods.first()?.end - MARGIN, periods.last()?.end + MARGIN);
        periods.is_sorted_by_key(|period| period.end).then_some(())?;
        periods.push(Period { end: last + MARGIN, offset, next_offset: offset });
        u16::try_from(periods.len()).ok()?;

        let mut period = 0;
        let starts = (0..=(last - first) >> BUCKET_BITS).map(|n| first + (n << BUCKET_BITS));
        let buckets = starts.map(|start| {
            period += periods[period..].iter().take_while(|each| each.end <= start).count();
            period as u16
        });
        let buckets = buckets.collect();
        let model_years = (header[0] == 1).then(|| {
            let (mut days, end) = ([0; 14], Date::of(split(last).0).year);
            for new_year in (end - RECURRING_YEARS + 2..end).map(Date::new_year) {
                days[kind_of_year(new_year)] = new_year.days();
            }
            days
        });
        Some(Transitions { periods, first, last, buckets, model_years })
    }

    /// A time within the list to which the same rules apply.
    #[inline]
    fn listed(&self, time: i64) -> i64 {
        match &self.model_years {
            Some(models) if time > self.last => {
                let (day, time) = split(time);
                let new_year = Date::new_year(Date::of(day).year);
                (models[kind_of_year(new_year)] + day - new_year.days()) * DAY + time
            }
            _ => time,
        }
        .max(self.first)
        .min(self.last)
    }

    /// The first period, from the bucket of `start`, that is not over.
    #[inline]
    fn find(&self, start: i64, is_over: impl Fn(&Period) -> bool) -> &Period {
        let bucket = (start - self.first).max(0) >> BUCKET_BITS;
        let mut index = usize::from(self.buckets[bucket as usize]);
        // The first step takes no branch, because it cannot be predicted.
        index += usize::from(is_over(&self.periods[index]));
        while is_over(&self.periods[index]) {
            index += 1;
        }
        &self.periods[index]
    }

    /// The period of a wall-clock time, and that time less the period's end. A time that a
    /// transition skips or repeats belongs to the period before it.
    #[inline]
    fn of_local(&self, local: i64) -> (&Period, i64) {
        let local = self.listed(local);
        let is_over = |period: &Period| local >= period.end + period.offset.max(period.next_offset);
        let period = self.find(local - DAY, is_over);
        (period, local - period.end)
    }
}

impl Zone {
    pub fn of(constant: &Option<Scalar>) -> Result<Zone> {
        match constant {
            Some(Scalar::Int(seconds)) => offset_of(*seconds).map(Zone::Fixed),
            Some(Scalar::Bytes(bytes)) => Transitions::decode(bytes).map(Zone::Changing),
            _ => return Err(unsupported!("a time zone that is not a constant")),
        }
        .ok_or_else(|| invalid!("a time zone is neither an offset nor a list of transitions"))
    }

    /// How far the clock is ahead of UTC at an instant.
    #[inline]
    pub fn offset(&self, instant: i64) -> i64 {
        match self {
            Zone::Fixed(offset) => *offset,
            Zone::Changing(rules) => {
                let instant = rules.listed(instant);
                rules.find(instant, |period| instant >= period.end).offset
            }
        }
    }

    #[inline]
    pub fn local(&self, instant: i64) -> Option<i64> {
        instant.checked_add(self.offset(instant))
    }

    /// The day of an instant, and the time that the clock shows. This cannot overflow.
    #[inline]
    pub fn day_and_time(&self, instant: i64) -> (i64, i64) {
        let offset = self.offset(instant);
        instant.checked_add(offset).map(split).unwrap_or_else(|| {
            let days = instant.signum();
            let (day, time) = split(instant - days * DAY + offset);
            (day + days, time)
        })
    }

    /// A skipped time moves forward by the length of the gap. A repeated one is the earlier.
    #[inline]
    pub fn instant(&self, local: i64) -> Option<i64> {
        local.checked_sub(match self {
            Zone::Fixed(offset) => *offset,
            Zone::Changing(rules) => rules.of_local(local).0.offset,
        })
    }

    /// Changes the wall-clock time of an instant. A repeated time keeps the offset if it can.
    #[inline]
    pub fn adjust(&self, instant: i64, change: impl Fn(i64) -> Option<i64>) -> Option<i64> {
        let old = self.offset(instant);
        let local = change(instant.checked_add(old)?)?;
        let Zone::Changing(rules) = self else { return local.checked_sub(old) };
        let (period, past_end) = rules.of_local(local);
        let keeps = past_end >= period.next_offset && period.next_offset == old;
        local.checked_sub(if keeps { old } else { period.offset })
    }

    /// The first instant of a day, which is a transition if that skips midnight.
    #[inline]
    pub fn start_of_day(&self, day: i64) -> Option<i64> {
        let midnight = day.checked_mul(DAY)?;
        let Zone::Changing(rules) = self else { return self.instant(midnight) };
        let (period, past_end) = rules.of_local(midnight);
        midnight.checked_sub(period.offset.max(past_end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_rules_are_refused_or_harmless() {
        let entry = |at: i64, offset: i32| [&at.to_le_bytes()[..], &offset.to_le_bytes()].concat();
        let whole = [vec![1, 0, 0, 0, 0], entry(1000, 3600), entry(1 << 30, -3600)].concat();
        let of = |bytes: &[u8]| Zone::of(&Some(Scalar::Bytes(bytes.to_vec())));
        assert_eq!(of(&whole).unwrap().offset(1000 * SECOND), HOUR);
        assert!([0, 4, 5, 16, 28].iter().all(|&length| of(&whole[..length]).is_err()));
        for bit in 0..whole.len() * 8 {
            let mut damaged = whole.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let Ok(zone) = of(&damaged) else { continue };
            for time in [i64::MIN, 0, 1 << 52, i64::MAX] {
                assert!(zone.offset(time).abs() <= 18 * HOUR);
                assert!(zone.instant(time).is_none_or(|instant| instant.abs_diff(time) < 1 << 36));
            }
        }
    }
}
