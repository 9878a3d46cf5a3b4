//! The Rust types of parameters, of a result's rows, and of what the user's functions take.

use arrow_array::temporal_conversions::{date32_to_datetime, timestamp_us_to_datetime};
use fusion_core::{DataType, Error, Result, Scalar, invalid};
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

/// A value that a pipeline can take as a parameter.
pub trait Parameter {
    /// The value as the engine stores it.
    fn to_scalar(&self) -> Scalar;
}

/// A decimal of `PRECISION` digits, `SCALE` of them after the point. It parses from text such as
/// `"-12.50"`, exactly or not at all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decimal<const PRECISION: u8, const SCALE: u8> {
    /// The digits without the point. A run refuses more than `PRECISION`.
    pub unscaled: i128,
}

/// A day. It parses from text such as `"1998-09-02"`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date {
    /// Days since 1970-01-01.
    pub days: i32,
}

/// An instant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    /// Microseconds since 1970-01-01 UTC.
    pub micros: i64,
}

/// A wall-clock time with no zone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimestampNtz {
    /// Microseconds since 1970-01-01.
    pub micros: i64,
}

impl<const PRECISION: u8, const SCALE: u8> FromStr for Decimal<PRECISION, SCALE> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let data_type = DataType::decimal(PRECISION, SCALE)?;
        let unscaled = data_type.parse_exact(text);
        Ok(Decimal { unscaled: unscaled.ok_or_else(|| invalid!("{text:?} is no {data_type}"))? })
    }
}

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let days = DataType::Date.parse_exact(text);
        Ok(Date {
            days: days.ok_or_else(|| invalid!("{text:?} is no date like 1998-09-02"))? as i32,
        })
    }
}

impl<const PRECISION: u8, const SCALE: u8> Display for Decimal<PRECISION, SCALE> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let scale = usize::from(SCALE);
        let mut digits = format!("{:01$}", self.unscaled.unsigned_abs(), scale + 1);
        if scale > 0 {
            digits.insert(digits.len() - scale, '.');
        }
        f.pad_integral(self.unscaled >= 0, "", &digits)
    }
}

impl Display for Date {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match date32_to_datetime(self.days) {
            Some(midnight) => f.pad(&midnight.date().to_string()),
            None => write!(f, "{self:?}"),
        }
    }
}

impl Display for Timestamp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}Z", TimestampNtz { micros: self.micros }))
    }
}

impl Display for TimestampNtz {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match timestamp_us_to_datetime(self.micros) {
            Some(time) => f.pad(&time.to_string()),
            None => write!(f, "{self:?}"),
        }
    }
}

macro_rules! parameters {
    ($($value:ident: $($type:ty),* => $scalar:expr;)*) => {$($(
        impl Parameter for $type {
            fn to_scalar(&self) -> Scalar {
                let $value = self;
                $scalar
            }
        }
    )*)*};
}

parameters! {
    value: bool, i8, i16, i32, i64 => Scalar::Int((*value).into());
    value: f32 => Scalar::Float((*value).into());
    value: f64 => Scalar::Float(*value);
    value: Date => Scalar::Int(value.days.into());
    value: Timestamp, TimestampNtz => Scalar::Int(value.micros.into());
    value: String => Scalar::Bytes(value.clone().into());
    value: Vec<u8> => Scalar::Bytes(value.clone());
}

impl<const PRECISION: u8, const SCALE: u8> Parameter for Decimal<PRECISION, SCALE> {
    fn to_scalar(&self) -> Scalar {
        Scalar::Int(self.unscaled)
    }
}

impl<T: Parameter> Parameter for Option<T> {
    fn to_scalar(&self) -> Scalar {
        self.as_ref().map_or(Scalar::Null, T::to_scalar)
    }
}
