//! Aggregate functions, and the types of their results and buffers.

mod expand;
mod fold;

pub(crate) use expand::SAFE_DIGITS;
pub use fold::{Fold, Rule};

use crate::expr::List;
use crate::{
    DataType, Expr, Field, MAX_PRECISION, Options, Overflow, Result, invalid, unsupported,
};
use std::fmt;

/// A function over the rows of a group. All skip NULLs, unless they say otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AggregateFunction {
    /// The rows in which no argument is NULL. Its buffer is the count.
    Count,
    /// The sum. Its buffer is the sum, and for decimals and [`Overflow::Null`] whether it is empty.
    Sum,
    /// The mean. Its buffer is the sum and the count.
    Avg,
    /// The least value, which is also its buffer.
    Min,
    /// The greatest value, which is also its buffer.
    Max,
    /// The variance of a population. Its buffer is three `f64`: the count, the mean and the sum of
    /// squared deviations.
    VarPop,
    /// The variance of a sample, which is NULL for one row. It has the same buffer.
    VarSamp,
    /// The square root of [`VarPop`](Self::VarPop).
    StddevPop,
    /// The square root of [`VarSamp`](Self::VarSamp).
    StddevSamp,
    /// The value in the first row, even a NULL. Its buffer is that, and whether there was a row.
    First,
    /// The same for the last row.
    Last,
    /// The first value that is not NULL, with the buffer of [`First`](Self::First).
    FirstNotNull,
    /// The last such value.
    LastNotNull,
    /// The first argument, even a NULL, in the last row in which the second is least. Its buffer
    /// is both.
    MinBy,
    /// The same where the second is greatest.
    MaxBy,
    /// The bits that all integers have, which are also its buffer.
    BitAnd,
    /// The bits that any has.
    BitOr,
    /// The bits that an odd number of them have.
    BitXor,
    /// An array of the values of this type, in their order. Its buffer is a binary value.
    CollectList(DataType),
    /// The same without repeats, in the order in which Spark gives them.
    CollectSet(DataType),
    /// The state of a fold as a buffer, from which expressions compute results. It has no result
    /// of its own, so its measure must be [partial](Measure::partial).
    State(Fold),
}

impl AggregateFunction {
    fn is_spread(self) -> bool {
        matches!(self, Self::VarPop | Self::VarSamp | Self::StddevPop | Self::StddevSamp)
    }

    fn is_positional(self) -> bool {
        matches!(self, Self::First | Self::Last | Self::FirstNotNull | Self::LastNotNull)
    }

    /// The type of the values that it collects, if it can.
    fn collects(self) -> Option<DataType> {
        // Spark's buffer wraps binary values, and floats within others have no one equality there.
        let is_plain = |of: DataType| {
            of != DataType::Binary && !of.parts().iter().any(|part| part.holds(DataType::is_float))
        };
        match self {
            Self::CollectList(of) => Some(of),
            Self::CollectSet(of) => Some(of).filter(|&of| of.is_ordered() && is_plain(of)),
            _ => None,
        }
    }

    fn is_bitwise(self) -> bool {
        matches!(self, Self::BitAnd | Self::BitOr | Self::BitXor)
    }
}

/// One aggregate that a plan computes. Its two halves meet in Spark's buffer columns, so either
/// half may be Spark's.
#[derive(Debug, Clone)]
pub struct Measure {
    name: String,
    function: AggregateFunction,
    args: Vec<Expr>,
    condition: Option<Expr>,
    result: DataType,
    buffer: Vec<DataType>,
    options: Options,
    reads_buffer: bool,
    writes_buffer: bool,
}

fn widened(precision: u8, scale: u8, more_digits: u8, more_scale: u8) -> DataType {
    DataType::Decimal {
        precision: (precision + more_digits).min(MAX_PRECISION),
        scale: (scale + more_scale).min(MAX_PRECISION),
    }
}

impl Measure {
    /// Aggregates `args`, with Spark's result type.
    pub fn new(
        name: impl Into<String>,
        function: AggregateFunction,
        args: Vec<Expr>,
        options: Options,
    ) -> Result<Measure> {
        use {AggregateFunction::*, DataType::*};
        let types: Vec<DataType> = args.iter().map(Expr::data_type).collect();
        let (result, running) = match (function, &types[..]) {
            (Count, _) => (Int64, Int64),
            (Min | Max, &[any]) if any.is_ordered() => (any, any),
            (Sum, &[Decimal { precision, scale }]) => {
                (widened(precision, scale, 10, 0), widened(precision, scale, 10, 0))
            }
            (Avg, &[Decimal { precision, scale }]) => {
                (widened(precision, scale, 4, 4), widened(precision, scale, 10, 0))
            }
            (Sum, [integer]) if integer.is_integer() => (Int64, Int64),
            (Sum | Avg, [number]) if number.is_numeric() => (Float64, Float64),
            (_, [number]) if function.is_spread() && number.is_numeric() => (Float64, Float64),
            (_, &[any]) if function.is_positional() => (any, any),
            (MinBy | MaxBy, &[value, key]) if key.is_ordered() => (value, key),
            (_, &[of]) if function.collects() == Some(of) => (DataType::array(of)?, Binary),
            (_, &[integer]) if function.is_bitwise() && integer.is_integer() => (integer, integer),
            (State(fold), _) if fold.takes(&types) => (fold.parts()[0], fold.parts()[0]),
            _ => return Err(unsupported!("{function:?}({})", List(&types))),
        };
        let buffer = match function {
            MinBy | MaxBy => types,
            _ => buffer(function, running, options),
        };
        let name = name.into();
        Ok(Measure {
            name,
            function,
            args,
            condition: None,
            result,
            buffer,
            options,
            reads_buffer: false,
            writes_buffer: false,
        })
    }

    /// Merges the `buffer` columns of partial measures into a `result`.
    pub fn merge(
        name: impl Into<String>,
        function: AggregateFunction,
        buffer: Vec<Expr>,
        result: DataType,
        options: Options,
    ) -> Result<Measure> {
        use {AggregateFunction::*, DataType::*};
        let types: Vec<DataType> = buffer.iter().map(Expr::data_type).collect();
        let result = function.collects().map_or(Ok(result), DataType::array)?;
        let fits = types.first().is_some_and(|&running| {
            if let MinBy | MaxBy = function {
                return types.len() == 2 && running == result && types[1].is_ordered();
            }
            types == self::buffer(function, running, options)
                && match function {
                    Count => running == Int64 && result == Int64,
                    Min | Max => running == result && result.is_ordered(),
                    Sum => running == result && matches!(result, Int64 | Float64 | Decimal { .. }),
                    Avg => {
                        running == Float64 && result == Float64
                            || running.is_decimal() && result.is_decimal()
                    }
                    State(fold) => fold.is_valid(),
                    CollectList(_) | CollectSet(_) => {
                        running == Binary && function.collects().is_some()
                    }
                    _ if function.is_positional() => running == result,
                    _ if function.is_bitwise() => running == result && result.is_integer(),
                    _ => result == Float64,
                }
        });
        if !fits {
            return Err(invalid!(
                "({}) is not the buffer of a {function:?} that gives {result}",
                List(&types)
            ));
        }
        let (name, result) = (name.into(), result.validate()?);
        Ok(Measure {
            name,
            function,
            args: buffer,
            condition: None,
            result,
            buffer: types,
            options,
            reads_buffer: true,
            writes_buffer: false,
        })
    }

    /// The measure that gives the same columns from its buffer, which is the next of `columns`.
    pub(crate) fn merging(&self, columns: impl Iterator<Item = Result<Expr>>) -> Result<Measure> {
        let buffer = columns.take(self.buffer.len()).collect::<Result<_>>()?;
        let merge = Measure::merge(self.name(), self.function, buffer, self.result, self.options)?;
        Ok(Measure { writes_buffer: self.writes_buffer, ..merge })
    }

    /// Takes only the rows for which `condition` is TRUE.
    pub fn filter(self, condition: Expr) -> Measure {
        Measure { condition: Some(condition), ..self }
    }

    /// Gives the buffer columns in place of the result.
    pub fn partial(self) -> Measure {
        Measure { writes_buffer: true, ..self }
    }

    /// The type of its result.
    pub fn result_type(&self) -> DataType {
        self.result
    }

    /// The types of its buffer columns.
    pub fn buffer_types(&self) -> &[DataType] {
        &self.buffer
    }

    /// The name of its first column.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its function.
    pub fn function(&self) -> AggregateFunction {
        self.function
    }

    /// Its meaning at the edges.
    pub fn options(&self) -> Options {
        self.options
    }

    /// Whether it was made by [`Measure::merge`].
    pub fn merges(&self) -> bool {
        self.reads_buffer
    }

    /// Whether it gives its buffer columns.
    pub fn is_partial(&self) -> bool {
        self.writes_buffer
    }

    /// What it aggregates.
    pub fn args(&self) -> &[Expr] {
        &self.args
    }

    /// What a row must meet to count.
    pub fn condition(&self) -> Option<&Expr> {
        self.condition.as_ref()
    }

    /// The same measure with its arguments and its filter changed.
    pub fn map(&self, change: &impl Fn(&Expr) -> Result<Expr>) -> Result<Measure> {
        let args = self.args.iter().map(change).collect::<Result<_>>()?;
        Ok(Measure {
            args,
            condition: self.condition.as_ref().map(change).transpose()?,
            ..self.clone()
        })
    }

    /// Its columns.
    pub(crate) fn fields(&self) -> Vec<Field> {
        let nullable = self.function != AggregateFunction::Count;
        if !self.writes_buffer {
            return vec![Field::new(&self.name, self.result, nullable)];
        }
        if self.function.is_spread() {
            let field = |part| Field::new(format!("{}{part}", self.name), DataType::Float64, false);
            return ["", ".mean", ".squares"].map(field).into();
        }
        let second = match self.function {
            AggregateFunction::MinBy | AggregateFunction::MaxBy | AggregateFunction::State(_) => {
                let field = |(at, &of)| match at {
                    0 => Field::new(&self.name, of, true),
                    _ => Field::new(format!("{}.{at}", self.name), of, true),
                };
                return self.buffer.iter().enumerate().map(field).collect();
            }
            AggregateFunction::Avg => "count",
            AggregateFunction::Sum => "is_empty",
            _ => "is_set",
        };
        let mut fields = vec![Field::new(&self.name, self.buffer[0], nullable)];
        fields.extend(
            self.buffer.get(1).map(|&of| Field::new(format!("{}.{second}", self.name), of, false)),
        );
        fields
    }
}

fn buffer(function: AggregateFunction, running: DataType, options: Options) -> Vec<DataType> {
    let tracks_empty =
        running.is_decimal() || running.is_integer() && options.overflow == Overflow::Null;
    match function {
        AggregateFunction::Avg => vec![running, DataType::Int64],
        AggregateFunction::Sum if tracks_empty => vec![running, DataType::Boolean],
        AggregateFunction::State(fold) => fold.parts(),
        _ if function.is_spread() => vec![DataType::Float64; 3],
        _ if function.is_positional() => vec![running, DataType::Boolean],
        _ => vec![running],
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let partial = if self.writes_buffer { "partial " } else { "" };
        let merge = if self.reads_buffer { "merge " } else { "" };
        write!(
            f,
            "{partial}{merge}{}({})",
            format!("{:?}", self.function).to_lowercase(),
            List(&self.args)
        )?;
        self.condition.as_ref().map_or(Ok(()), |condition| write!(f, " where {condition}"))
    }
}
