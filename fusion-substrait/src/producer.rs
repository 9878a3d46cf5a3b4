//! What a plan means where it gives no option: whatever the engine that wrote it would do.

use fusion_core::{
    DataType, Expr, Nan, Options, Overflow, Result, Rounding, ZeroDivisor, unsupported,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Producer {
    DataFusion,
    DuckDb,
    /// PyArrow, and Arrow's C++ library.
    Acero,
    Other,
}

impl Producer {
    pub fn named(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "datafusion" => Self::DataFusion,
            "duckdb" => Self::DuckDb,
            other if other.starts_with("acero") => Self::Acero,
            _ => Self::Other,
        }
    }

    /// The options of the standard function `name`, on operands of one kind.
    pub fn defaults(self, name: &str, operands: DataType) -> Options {
        let mut options = Options { zero_divisor: ZeroDivisor::Ieee, ..Options::ANSI };
        if self == Self::Acero {
            options.nan = Nan::Ieee;
        }
        if self == Self::DataFusion {
            let wraps = matches!(name, "add" | "subtract" | "multiply" | "negate" | "sum");
            if wraps && operands.is_integer() {
                options.overflow = Overflow::Wrap;
            }
            if matches!(name, "divide" | "avg") {
                options.rounding = Rounding::Down;
            }
        }
        options
    }

    /// Whether `least` and `greatest` skip NULLs, against the specification.
    pub fn extremes_skip_nulls(self) -> bool {
        matches!(self, Self::DataFusion | Self::DuckDb)
    }

    /// Whether values compare by IEEE 754's total order, in which a NaN has a sign.
    pub fn orders_totally(self, data_type: DataType) -> bool {
        self == Self::DataFusion && data_type.is_float()
    }

    /// What the engine sorts as the producer sorts `value`.
    pub fn sort_key(self, value: Expr) -> Result<Expr> {
        match self.orders_totally(value.data_type()) {
            true => Expr::call("float_order", vec![value, Expr::boolean(false)], Options::ANSI),
            false => Ok(value),
        }
    }

    /// Refuses `doing` something to a value whose result depends on a zone that the plan leaves out.
    pub fn check_zone(self, data_type: DataType, doing: &str) -> Result<()> {
        match (self, data_type) {
            (Self::DataFusion, DataType::Timestamp) => {
                Err(unsupported!("{doing} a timestamp whose time zone DataFusion's plan omits"))
            }
            _ => Ok(()),
        }
    }

    /// Whether a backslash escapes in a LIKE that names no escape.
    pub fn like_has_escape(self) -> bool {
        self == Self::DataFusion
    }

    /// Whether a cast to an integer rounds to the nearest. Others truncate.
    pub fn rounds_to_integer(self) -> bool {
        self == Self::DuckDb
    }

    /// Whether a type variation is only another layout of the same values.
    pub fn is_layout(self, variation: u32, data_type: DataType) -> bool {
        // DataFusion marks Arrow's large and view layouts, and declares neither.
        variation == 0 || self == Self::DataFusion && data_type.is_bytes() && variation <= 2
    }

    /// Whether a type variation makes an integer unsigned.
    pub fn is_unsigned(self, variation: u32, data_type: DataType) -> bool {
        self == Self::DataFusion && data_type.is_integer() && variation == 1
    }

    /// Whether a map of this variation is Arrow's dictionary layout of the map's value type.
    pub fn is_dictionary(self, variation: u32) -> bool {
        self == Self::DataFusion && variation == 1
    }
}
