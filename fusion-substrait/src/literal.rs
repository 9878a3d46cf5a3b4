//! Literals, and the constants that producers write as casts.

use crate::{message::Message, plan::Converter, schema, types};
use chrono::{NaiveDate, NaiveDateTime};
use fusion_core::{DataType, Expr, Result, Scalar, invalid, unsupported};

/// The fields of a `Literal` beside its value.
const MODIFIERS: &[&str] = &["nullable", "type_variation_reference"];

impl Converter<'_> {
    /// Reads a `Literal`.
    pub fn literal(&self, literal: &Message) -> Result<Expr> {
        let kind = literal.kind(MODIFIERS)?;
        let int = || literal.int::<i64>(kind).map(|value| Scalar::Int(value.into()));
        let text = |text: &str| Scalar::Bytes(text.into());
        let timestamp = || {
            let time = literal.child(kind, schema::TIMESTAMP_VALUE)?;
            let micros = microseconds(time.int("value")?, time.int("precision")?);
            micros
                .map(Scalar::Int)
                .ok_or_else(|| unsupported!("a timestamp literal finer than a microsecond"))
        };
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
            "null" => (Scalar::Null, self.computed(&literal.child(kind, schema::TYPE)?)?.data_type),
            _ => return Err(unsupported!("an {kind} that is not added to a time")),
        };
        match (self.unsigned(literal, data_type)?, value) {
            (Some(wider), Scalar::Int(bits)) => {
                let value = bits & ((1 << (8 * data_type.width())) - 1);
                // Ranks are `i64` in the engine, and are what these are mostly compared with.
                let fits = data_type == DataType::Int64 && value == bits;
                Expr::literal(Scalar::Int(value), if fits { data_type } else { wider })
            }
            (_, value) => Expr::literal(value, data_type),
        }
    }
}

/// A count of seconds with `precision` places, if that is whole microseconds.
fn microseconds(count: i64, precision: u32) -> Option<i128> {
    let picoseconds = i128::from(count) * 10i128.pow(12u32.checked_sub(precision)?);
    (picoseconds % 1_000_000 == 0).then_some(picoseconds / 1_000_000)
}

/// Reads ISO 8601 text as a date or a timestamp without a zone.
pub fn parse_time(text: &[u8], data_type: DataType, micros_per_unit: i64) -> Result<Expr> {
    let text = String::from_utf8_lossy(text);
    let date = text.trim().parse::<NaiveDate>().ok();
    let value = match data_type {
        DataType::Date => date.map(|date| date.to_epoch_days().into()),
        _ => (date.map(NaiveDateTime::from))
            .or_else(|| text.trim().replacen(' ', "T", 1).parse().ok())
            .map(|time| time.and_utc())
            .filter(|time| i64::from(time.timestamp_subsec_nanos()) % (1000 * micros_per_unit) == 0)
            .map(|time| time.timestamp_micros()),
    };
    let value = value.ok_or_else(|| unsupported!("a cast of {text:?} to {data_type}"))?;
    Expr::literal(Scalar::Int(value.into()), data_type)
}

/// An interval literal.
#[derive(Debug, Clone, Copy)]
pub struct Interval {
    pub months: i64,
    pub days: i64,
    pub micros: i64,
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
        let get = |part: &Message, name| part.int::<i32>(name).map(i64::from);
        let mut interval = Interval { months: 0, days: 0, micros: 0 };
        if let Some(part) = parts.optional("interval_year_to_month", schema::MONTHS)? {
            interval.months = 12 * get(&part, "years")? + get(&part, "months")?;
        }
        if let Some(part) = parts.optional("interval_day_to_second", schema::DAYS)? {
            let fraction = microseconds(part.int("subseconds")?, part.int("precision")?);
            let fraction = fraction.and_then(|micros| i32::try_from(micros).ok());
            let fraction =
                fraction.ok_or_else(|| unsupported!("an interval finer than a microsecond"))?;
            interval.days = get(&part, "days")?;
            interval.micros = 1_000_000 * get(&part, "seconds")?
                + get(&part, "microseconds")?
                + i64::from(fraction);
        }
        Ok(Some(interval))
    }

    pub fn negated(self) -> Self {
        Interval { months: -self.months, days: -self.days, micros: -self.micros }
    }
}
