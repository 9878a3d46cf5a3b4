//! SQL types and single values.

use crate::{Parts, Result, invalid, ir::Type};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The most digits that a decimal can have.
pub const MAX_PRECISION: u8 = 38;

/// The type of a column or expression. Any value may be NULL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DataType {
    /// Stored as one byte, 0 or 1.
    Boolean,
    /// A signed 8-bit integer.
    Int8,
    /// A signed 16-bit integer.
    Int16,
    /// A signed 32-bit integer.
    Int32,
    /// A signed 64-bit integer.
    Int64,
    /// A single-precision float.
    Float32,
    /// A double-precision float.
    Float64,
    /// Stored unscaled: as `i64` up to 18 digits, else as `i128`.
    Decimal {
        /// The number of digits, 1 to 38.
        precision: u8,
        /// How many of them follow the point.
        scale: u8,
    },
    /// Days since 1970-01-01 in the proleptic Gregorian calendar, as `i32`.
    Date,
    /// An instant: microseconds since 1970-01-01 UTC, as `i64`.
    Timestamp,
    /// A wall-clock time with no zone: microseconds since 1970-01-01, as `i64`.
    TimestampNtz,
    /// Text, stored as a [`View`](crate::View). The bytes need not be UTF-8.
    String,
    /// Bytes, stored as a [`View`](crate::View).
    Binary,
    /// Any number of elements of one type, [`packed`](crate::packed) behind a view.
    Array(Parts),
    /// An array of keys and one of their values, packed likewise.
    Map(Parts),
    /// Fields, packed likewise. Their names are in the column's [`Field`].
    Struct(Parts),
}

impl DataType {
    /// A decimal type, checked against the limits.
    pub fn decimal(precision: impl Into<i64>, scale: impl Into<i64>) -> Result<Self> {
        let (precision, scale) = (precision.into(), scale.into());
        if !(1..=MAX_PRECISION.into()).contains(&precision) || !(0..=precision).contains(&scale) {
            return Err(invalid!(
                "decimal({precision}, {scale}) needs a precision of 1 to {MAX_PRECISION} \
                 and a scale of 0 to the precision"
            ));
        }
        Ok(DataType::Decimal { precision: precision as u8, scale: scale as u8 })
    }

    /// Refuses a decimal that was written out with impossible digits.
    pub fn validate(self) -> Result<Self> {
        match (self, self.parts().len()) {
            (Self::Decimal { precision, scale }, _) => Self::decimal(precision, scale),
            (Self::Array(_), 0 | 2..) | (Self::Map(_), 0 | 1 | 3..) => {
                Err(invalid!("{self} has the wrong number of parts"))
            }
            _ => Ok(self),
        }
    }

    /// How a column stores the type.
    #[inline]
    pub fn storage(self) -> Type {
        match self {
            Self::Boolean => Type::Bool,
            Self::Int8 => Type::I8,
            Self::Int16 => Type::I16,
            Self::Int32 | Self::Date => Type::I32,
            Self::Int64 | Self::Timestamp | Self::TimestampNtz => Type::I64,
            Self::Decimal { precision: ..=18, .. } => Type::I64,
            Self::Decimal { .. } | Self::String | Self::Binary => Type::I128,
            Self::Array(_) | Self::Map(_) | Self::Struct(_) => Type::I128,
            Self::Float32 => Type::F32,
            Self::Float64 => Type::F64,
        }
    }

    /// The bytes that one stored value takes.
    #[inline]
    pub fn width(self) -> usize {
        self.storage().bytes()
    }

    /// The precision and scale of a decimal.
    pub fn digits(self) -> Option<(u8, u8)> {
        match self {
            Self::Decimal { precision, scale } => Some((precision, scale)),
            _ => None,
        }
    }

    /// The digits after the point: 0 for anything but a decimal.
    pub fn scale(self) -> u8 {
        self.digits().map_or(0, |(_, scale)| scale)
    }

    /// Whether this is one of the four integer types.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64)
    }

    /// Whether this is one of the two float types.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    /// Whether this is a decimal.
    pub fn is_decimal(self) -> bool {
        self.digits().is_some()
    }

    /// Whether this is an integer, a float or a decimal.
    pub fn is_numeric(self) -> bool {
        self.is_integer() || self.is_float() || self.is_decimal()
    }

    /// Whether this is a timestamp, with or without a zone.
    pub fn is_timestamp(self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampNtz)
    }

    /// Whether values are stored as [`View`](crate::View)s.
    #[inline]
    pub fn is_view(self) -> bool {
        self.is_bytes() || self.is_nested()
    }

    /// Whether this is a string or binary.
    pub fn is_bytes(self) -> bool {
        matches!(self, Self::String | Self::Binary)
    }

    /// The least and greatest stored value of a type that is stored as an integer.
    pub fn range(self) -> Option<(i128, i128)> {
        match self {
            Self::Boolean => Some((0, 1)),
            Self::Decimal { precision, .. } => {
                let greatest = 10i128.pow(precision.into()) - 1;
                Some((-greatest, greatest))
            }
            _ if self.is_float() || self.is_view() => None,
            _ => Some((self.storage().least(), self.storage().greatest())),
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "boolean",
            Self::Int8 => "i8",
            Self::Int16 => "i16",
            Self::Int32 => "i32",
            Self::Int64 => "i64",
            Self::Float32 => "f32",
            Self::Float64 => "f64",
            Self::Decimal { precision, scale } => {
                return write!(f, "decimal({precision}, {scale})");
            }
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::TimestampNtz => "timestamp_ntz",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Array(parts) => return write!(f, "array<{parts}>"),
            Self::Map(parts) => return write!(f, "map<{parts}>"),
            Self::Struct(parts) => return write!(f, "struct<{parts}>"),
        })
    }
}

/// A named column or parameter.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub data_type: DataType,
    /// Whether it may be NULL. A NULL in an input that may not be is an error.
    pub nullable: bool,
    /// The names of the struct fields within it, depth first. A file's are matched with these.
    pub inner_names: Vec<String>,
}

impl Field {
    /// Makes a field.
    pub fn new(name: impl Into<String>, data_type: DataType, nullable: bool) -> Self {
        Field { name: name.into(), data_type, nullable, inner_names: Vec::new() }
    }

    /// Finds the field among `names`, as [`find_name`] does.
    pub fn position<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<Option<usize>> {
        find_name(&self.name, names)
    }
}

/// Finds `wanted` among `names`: the exact name, else the only one that differs in case.
pub fn find_name<'a>(
    wanted: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Result<Option<usize>> {
    let folded = |name: &'a str| name.chars().flat_map(char::to_lowercase);
    let alike =
        |(_, name): &(usize, &'a str)| folded(name).eq(wanted.chars().flat_map(char::to_lowercase));
    let names: Vec<(usize, &str)> = names.into_iter().enumerate().collect();
    let mut found: Vec<_> = names.iter().copied().filter(|(_, name)| *name == wanted).collect();
    if found.is_empty() {
        found.extend(names.into_iter().filter(alike));
    }
    match found[..] {
        [] => Ok(None),
        [(position, _)] => Ok(Some(position)),
        [(_, first), (_, second), ..] => {
            Err(invalid!("{wanted:?} is ambiguous: it matches {first:?} and {second:?}"))
        }
    }
}

/// One value. Its type stands beside it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Scalar {
    /// NULL, of any type.
    Null,
    /// The stored value of a boolean (0 or 1), integer, decimal, date or timestamp.
    Int(i128),
    /// A float of either width.
    Float(f64),
    /// A string, a binary value or a packed nested one.
    Bytes(Vec<u8>),
}

impl Scalar {
    /// Refuses a value that `data_type` cannot hold.
    pub fn check(&self, data_type: DataType) -> Result<()> {
        let fits = match (self, data_type.validate()?.range()) {
            (Scalar::Null, _) => true,
            (Scalar::Int(value), Some((least, greatest))) => (least..=greatest).contains(value),
            (Scalar::Int(_), None) => false,
            (Scalar::Float(_), _) => data_type.is_float(),
            (Scalar::Bytes(bytes), _) => data_type.is_view() && bytes.len() <= i32::MAX as usize,
        };
        fits.then_some(()).ok_or_else(|| invalid!("the value {self} does not fit {data_type}"))
    }

    /// The bits that a column of `data_type` stores, for anything but bytes. NULL is 0.
    pub fn bits(&self, data_type: DataType) -> i128 {
        match self {
            Scalar::Int(value) => *value,
            Scalar::Float(value) => data_type.storage().float_bits(*value),
            Scalar::Null | Scalar::Bytes(_) => 0,
        }
    }

    // Floats compare by their bits, so that 0.0 and -0.0 stay different literals.
    fn identity(&self) -> (u8, i128, &[u8]) {
        match self {
            Scalar::Null => (0, 0, &[]),
            Scalar::Int(value) => (1, *value, &[]),
            Scalar::Float(value) => (2, value.to_bits().into(), &[]),
            Scalar::Bytes(bytes) => (3, 0, bytes),
        }
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Scalar {}

impl std::hash::Hash for Scalar {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::Null => f.write_str("null"),
            Scalar::Int(value) => write!(f, "{value}"),
            Scalar::Float(value) => write!(f, "{value:?}"),
            Scalar::Bytes(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
        }
    }
}
