//! The machine types of Loop IR.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The type of a value. Each displays as the Rust type of the same meaning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
}

impl Type {
    /// Its size in memory.
    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            Type::Bool | Type::I8 => 1,
            Type::I16 => 2,
            Type::I32 | Type::F32 => 4,
            Type::I64 | Type::F64 => 8,
            Type::I128 => 16,
        }
    }

    /// Whether it is one of the two floats.
    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// Whether it is neither a float nor `bool`.
    pub fn is_integer(self) -> bool {
        self != Type::Bool && !self.is_float()
    }

    /// The least value of an integer type.
    pub fn least(self) -> i128 {
        i128::MIN >> (128 - 8 * self.bytes())
    }

    /// The greatest value of an integer type.
    pub fn greatest(self) -> i128 {
        !self.least()
    }

    /// The bits of `value` in a float type.
    pub fn float_bits(self, value: f64) -> i128 {
        match self {
            Type::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits().into(),
        }
    }

    /// The value that `bits` stand for in a float type.
    pub fn float_value(self, bits: i128) -> f64 {
        match self {
            Type::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits as u64),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
