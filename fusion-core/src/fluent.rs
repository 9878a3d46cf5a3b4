//! Short ways to write expressions in Rust: columns by name, literals from values, and operators
//! with Spark's implicit casts and ANSI rules.

use crate::{DataType, Expr, Field, Options, Plan, Result, Scalar, coerce, find_name, invalid};

impl Plan {
    /// Its column of this name, for use in an operator above it.
    pub fn col(&self, name: &str) -> Result<Expr> {
        Expr::col(name, self.schema())
    }
}

macro_rules! operators {
    ($($(#[$doc:meta])* $method:ident => $function:literal,)*) => {$(
        $(#[$doc])*
        pub fn $method(&self, other: impl Into<Expr>) -> Result<Expr> {
            coerce($function, vec![self.clone(), other.into()], Options::ANSI)
        }
    )*};
}

impl Expr {
    /// The column of this name among `fields`. Letter case matters only where two would match.
    pub fn col(name: &str, fields: &[Field]) -> Result<Expr> {
        let names = || fields.iter().map(|field| &*field.name);
        let missing =
            || invalid!("there is no column {name:?}, only {:?}", names().collect::<Vec<_>>());
        let position = find_name(name, names())?.ok_or_else(missing)?;
        Ok(Expr::column(position, fields[position].data_type))
    }

    /// An exact integer, decimal, date or timestamp, from text such as `"0.05"` or `"1998-09-02"`.
    pub fn parse(text: &str, data_type: DataType) -> Result<Expr> {
        let value = data_type.parse_exact(text);
        let value = value.ok_or_else(|| invalid!("{text:?} is no {data_type}"))?;
        Expr::literal(Scalar::Int(value), data_type)
    }

    /// The expression under a name, as a projection or a grouping takes it.
    pub fn named(&self, name: impl Into<String>) -> (String, Expr) {
        (name.into(), self.clone())
    }

    operators! {
        /// `self + other`.
        plus => "add",
        /// `self - other`.
        minus => "subtract",
        /// `self * other`.
        times => "multiply",
        /// `self / other`, which for integers is a float.
        divided_by => "divide",
        /// `self % other`.
        modulo => "remainder",
        /// `self = other`.
        equals => "equal",
        /// `self <> other`.
        differs_from => "not_equal",
        /// `self < other`.
        less_than => "less",
        /// `self <= other`.
        at_most => "less_or_equal",
        /// `self > other`.
        greater_than => "greater",
        /// `self >= other`.
        at_least => "greater_or_equal",
        /// `self AND other`.
        and => "and",
        /// `self OR other`.
        or => "or",
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

macro_rules! literals {
    ($($type:ty as $data_type:ident: $scalar:ident,)*) => {$(
        impl From<$type> for Scalar {
            fn from(value: $type) -> Scalar {
                Scalar::$scalar(value.into())
            }
        }

        /// A literal. It panics for 2 GiB or more, which [`Expr::literal`] refuses with an error.
        impl From<$type> for Expr {
            fn from(value: $type) -> Expr {
                Expr::literal(value.into(), DataType::$data_type).expect("a literal under 2 GiB")
            }
        }
    )*};
}

literals! {
    bool as Boolean: Int,
    i8 as Int8: Int,
    i16 as Int16: Int,
    i32 as Int32: Int,
    i64 as Int64: Int,
    f32 as Float32: Float,
    f64 as Float64: Float,
    &str as String: Bytes,
    String as String: Bytes,
    &[u8] as Binary: Bytes,
    Vec<u8> as Binary: Bytes,
}

impl<T: Into<Scalar>> From<Option<T>> for Scalar {
    fn from(value: Option<T>) -> Scalar {
        value.map_or(Scalar::Null, T::into)
    }
}
