//! Literals, and the constants that producers write as casts or as date arithmetic.

use crate::{message::Message, plan::Converter, schema, types};
use chrono::{Months, NaiveDate, NaiveDateTime};
use fusion_core::{DataType, Expr, Options, Result, Scalar, invalid, unsupported};

/// The fields of a `Literal` beside its value.
const MODIFIERS: &[&str] = &["nullable", "type_variation_reference"];

impl Converter<'_> {
    /// Reads a `Literal`.
    pub fn literal(&self, literal: &Message) -> Result<Expr> {
        let kind = literal.kind(MODIFIERS)?;
        let int = || literal.int::<i64>(kind).map(|value| Scalar::Int(value.into()));
        let text = |text: &str| Scalar::Bytes(text.into());
        let timestamp = || microseconds(&literal.child(kind, schema::TIMESTAMP_VALUE)?);
        let (value, data_type) = match kind {
            "boolean" => (int()?, DataType::Boolean),
            "i8" => (int()?, DataType::Int8),
            "i16" => (int()?, DataType::Int16),
            "i32" => (int()?, DataType::Int32),
            "i64" => (int()?, DataType::Int64),
            "date" => (int()?, DataType::Date),
            "timestamp" => (int()?, DataType::TimestampNtz),
            "timestamp_tz" => (int()?, DataType::Timestamp),
            "precision_timestamp" => (timestamp()?, DataType::TimestampNtz),
            "precision_timestamp_tz" => (timestamp()?, DataType::Timestamp),
            "fp32" => (Scalar::Float(literal.float(kind)?), DataType::Float32),
            "fp64" => (Scalar::Float(literal.float(kind)?), DataType::Float64),
            "string" | "fixed_char" => (text(literal.text(kind)?), DataType::String),
            "var_char" => (
                text(literal.child(kind, schema::VAR_CHAR_VALUE)?.text("value")?),
                DataType::String,
            ),
            "binary" | "fixed_binary" => (Scalar::Bytes(literal.bytes(kind)?), DataType::Binary),
            "decimal" => {
                let decimal = literal.child(kind, schema::DECIMAL_VALUE)?;
                let bytes = decimal.bytes("value")?.try_into();
                let bytes = bytes.map_err(|_| invalid!("a decimal literal must have 16 bytes"))?;
                (Scalar::Int(i128::from_le_bytes(bytes)), types::decimal(&decimal)?)
            }
            "struct" | "list" | "map" | "empty_list" | "empty_map" => {
                self.nested_literal(literal, kind)?
            }
            "null" => (Scalar::Null, self.declared(&literal.child(kind, schema::TYPE)?)?.data_type),
            _ => return Err(unsupported!("an {kind} that is not added to a date")),
        };
        self.check_variation(literal, data_type)?;
        Expr::literal(value, data_type)
    }
}

fn microseconds(timestamp: &Message) -> Result<Scalar> {
    let (value, precision): (i64, u32) = (timestamp.int("value")?, timestamp.int("precision")?);
    let picoseconds =
        12u32.checked_sub(precision).map(|digits| i128::from(value) * 10i128.pow(digits));
    match picoseconds {
        Some(exact) if exact % 1_000_000 == 0 => Ok(Scalar::Int(exact / 1_000_000)),
        _ => Err(unsupported!("a timestamp literal finer than a microsecond")),
    }
}

/// Reads ISO 8601 text as a date or a timestamp without a zone.
pub fn parse_time(text: &[u8], data_type: DataType) -> Result<Expr> {
    let text = String::from_utf8_lossy(text);
    let date = text.trim().parse::<NaiveDate>().ok();
    let value = match data_type {
        DataType::Date => date.map(|date| date.to_epoch_days().into()),
        _ => (date.map(NaiveDateTime::from))
            .or_else(|| text.trim().replacen(' ', "T", 1).parse().ok())
            .map(|time| time.and_utc())
            .filter(|time| time.timestamp_subsec_nanos() % 1000 == 0)
            .map(|time| time.timestamp_micros()),
    };
    let value = value.ok_or_else(|| unsupported!("a cast of {text:?} to {data_type}"))?;
    Expr::literal(Scalar::Int(value.into()), data_type)
}

/// An interval literal of whole days.
#[derive(Debug, Clone, Copy)]
pub struct Interval {
    months: i64,
    days: i64,
}

impl Interval {
    /// Reads a `Literal`, if it is an interval.
    pub fn of(literal: &Message) -> Result<Option<Self>> {
        let compound;
        let parts = match literal.kind(MODIFIERS)? {
            "interval_year_to_month" | "interval_day_to_second" => literal,
            "interval_compound" => {
                compound = literal.child("interval_compound", schema::MONTHS_AND_DAYS)?;
                &compound
            }
            _ => return Ok(None),
        };
        const DAY: i64 = 24 * 60 * 60;
        let get = |part: &Message, name| part.int::<i32>(name).map(i64::from);
        let mut interval = Interval { months: 0, days: 0 };
        if let Some(part) = parts.optional("interval_year_to_month", schema::MONTHS)? {
            interval.months = 12 * get(&part, "years")? + get(&part, "months")?;
        }
        if let Some(part) = parts.optional("interval_day_to_second", schema::DAYS)? {
            let seconds = get(&part, "seconds")?;
            if (seconds % DAY, get(&part, "microseconds")?, part.int("subseconds")?) != (0, 0, 0i64)
            {
                return Err(unsupported!("an interval that is not a whole number of days"));
            }
            interval.days = get(&part, "days")? + seconds / DAY;
        }
        Ok(Some(interval))
    }

    pub fn negated(self) -> Self {
        Interval { months: -self.months, days: -self.days }
    }

    /// Adds the months and then the days. A day past the end of its month becomes the last one.
    pub fn add_to(self, mut date: Expr) -> Result<Expr> {
        if date.data_type() != DataType::Date {
            return Err(unsupported!("adding an interval to {}", date.data_type()));
        }
        if self.months != 0 {
            let Some(&Scalar::Int(days)) = date.as_literal() else {
                return Err(unsupported!("adding months to a date that is not a literal"));
            };
            let moved = self.months_after(days as i32);
            let moved =
                moved.ok_or_else(|| invalid!("a date and an interval leave the calendar"))?;
            date = Expr::literal(Scalar::Int(moved.to_epoch_days().into()), DataType::Date)?;
        }
        let days = Expr::literal(Scalar::Int(self.days.into()), DataType::Int32)?;
        Expr::call("add_days", vec![date, days], Options::ANSI)
    }

    fn months_after(self, days: i32) -> Option<NaiveDate> {
        let date = NaiveDate::from_epoch_days(days)?;
        let months = Months::new(self.months.unsigned_abs().try_into().ok()?);
        if self.months < 0 {
            date.checked_sub_months(months)
        } else {
            date.checked_add_months(months)
        }
    }
}
