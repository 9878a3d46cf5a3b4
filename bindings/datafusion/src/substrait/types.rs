//! Types and literals.

use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{ScalarValue, not_impl_err};
use datafusion::error::Result;
use serde_json::{Value, json};

/// The type of a dictionary's values, or the type itself.
pub fn plain(of: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = of { values } else { of }
}

fn digits(unit: &TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

/// The name of a type, and what Substrait says beside it.
fn described(of: &DataType) -> Result<(&'static str, Value)> {
    let integer =
        |name| (name, json!({"typeVariationReference": u8::from(plain(of).is_unsigned_integer())}));
    Ok(match plain(of) {
        DataType::Boolean => ("bool", json!({})),
        DataType::Int8 | DataType::UInt8 => integer("i8"),
        DataType::Int16 | DataType::UInt16 => integer("i16"),
        DataType::Int32 | DataType::UInt32 => integer("i32"),
        DataType::Int64 | DataType::UInt64 => integer("i64"),
        DataType::Float32 => ("fp32", json!({})),
        DataType::Float64 => ("fp64", json!({})),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => ("string", json!({})),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => ("binary", json!({})),
        DataType::Date32 => ("date", json!({})),
        DataType::Decimal128(precision, scale) => {
            ("decimal", json!({"precision": precision, "scale": scale}))
        }
        DataType::Timestamp(unit, zone)
            if matches!(zone.as_deref(), None | Some("UTC" | "+00:00")) =>
        {
            ("precisionTimestamp", json!({"precision": digits(unit)}))
        }
        other => return not_impl_err!("the type {other}"),
    })
}

pub fn of(data_type: &DataType) -> Result<Value> {
    Ok(Value::from_iter([described(data_type)?]))
}

/// The type of a table's column, if that is a timestamp with a zone.
pub fn with_zone(of: &DataType) -> Option<Value> {
    let DataType::Timestamp(unit, Some(_)) = plain(of) else { return None };
    Some(json!({"precisionTimestampTz": {"precision": digits(unit)}}))
}

pub fn literal(value: &ScalarValue) -> Result<Value> {
    use ScalarValue::*;
    let float =
        |x: f64| if x.is_nan() && x.is_sign_negative() { "-NaN".into() } else { x.to_string() };
    match value {
        Dictionary(_, value) => return literal(value),
        _ if value.is_null() => return Ok(json!({"null": of(&value.data_type())?})),
        Boolean(truth) => return Ok(json!({"boolean": truth})),
        IntervalMonthDayNano(Some(own)) => {
            let (seconds, nanos) =
                (own.nanoseconds / 1_000_000_000, own.nanoseconds % 1_000_000_000);
            return Ok(json!({"intervalCompound": {
                "intervalYearToMonth": {"months": own.months},
                "intervalDayToSecond": {"days": own.days, "seconds": seconds, "subseconds": nanos, "precision": 9},
            }}));
        }
        _ => {}
    }
    let (name, mut details) = described(&value.data_type())?;
    let own: Value = match value {
        Int8(_) | Int16(_) | Int32(_) | Int64(_) | UInt8(_) | UInt16(_) => value.to_string().into(),
        // These take the bits of a signed integer.
        UInt32(Some(number)) => number.cast_signed().into(),
        UInt64(Some(number)) => number.cast_signed().into(),
        Float32(Some(number)) => float((*number).into()).into(),
        Float64(Some(number)) => float(*number).into(),
        Utf8(Some(text)) | LargeUtf8(Some(text)) | Utf8View(Some(text)) => text.as_str().into(),
        Binary(Some(bytes)) | LargeBinary(Some(bytes)) | BinaryView(Some(bytes)) => {
            BASE64_STANDARD.encode(bytes).into()
        }
        Date32(Some(days)) => (*days).into(),
        Decimal128(Some(digits), ..) => {
            details["value"] = BASE64_STANDARD.encode(digits.to_le_bytes()).into();
            return Ok(json!({name: details}));
        }
        TimestampSecond(count, _)
        | TimestampMillisecond(count, _)
        | TimestampMicrosecond(count, _)
        | TimestampNanosecond(count, _) => {
            details["value"] = (*count).into();
            return Ok(json!({name: details}));
        }
        other => return not_impl_err!("the literal {other:?}"),
    };
    details[name] = own;
    Ok(details)
}
