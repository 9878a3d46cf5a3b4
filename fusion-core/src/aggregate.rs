//! Aggregate functions, each written as simple accumulators and expressions over them.
//!
//! A count is the rows less the NULLs, so a batch without NULLs adds nothing for it, and measures
//! share every accumulator that they have in common.

use crate::expr::List;
use crate::layout::Combine;
use crate::{
    DataType, Expr, Field, MAX_PRECISION, Options, Overflow, Result, Scalar, invalid, unsupported,
};
use std::fmt;

/// A function over the rows of a group. All skip NULLs.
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
}

impl AggregateFunction {
    fn is_spread(self) -> bool {
        matches!(self, Self::VarPop | Self::VarSamp | Self::StddevPop | Self::StddevSamp)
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

/// Gives an aggregation an accumulator, and returns the column that will hold its final value.
/// The other [parts](Combine::parts) are in the columns after it.
pub(crate) type Accumulate<'a> = dyn FnMut(Combine, &[Expr], DataType) -> Result<Expr> + 'a;

/// Decimals of more digits than this can overflow 128 bits in under ten billion rows.
const SAFE_DIGITS: u8 = 28;

fn widened(precision: u8, scale: u8, more_digits: u8, more_scale: u8) -> DataType {
    DataType::Decimal {
        precision: (precision + more_digits).min(MAX_PRECISION),
        scale: (scale + more_scale).min(MAX_PRECISION),
    }
}

fn long(value: i64) -> Result<Expr> {
    Expr::literal(Scalar::Int(value.into()), DataType::Int64)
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
            (Min | Max, &[any]) if !any.is_nested() => (any, any),
            (Sum, &[Decimal { precision, scale }]) => {
                (widened(precision, scale, 10, 0), widened(precision, scale, 10, 0))
            }
            (Avg, &[Decimal { precision, scale }]) => {
                (widened(precision, scale, 4, 4), widened(precision, scale, 10, 0))
            }
            (Sum, [integer]) if integer.is_integer() => (Int64, Int64),
            (_, [number]) if number.is_numeric() => (Float64, Float64),
            _ => return Err(unsupported!("{function:?}({})", List(&types))),
        };
        let buffer = buffer(function, running, options);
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
        let fits = types.first().is_some_and(|&running| {
            types == self::buffer(function, running, options)
                && match function {
                    Count => running == Int64 && result == Int64,
                    Min | Max => running == result,
                    Sum => running == result && matches!(result, Int64 | Float64 | Decimal { .. }),
                    Avg => {
                        running == Float64 && result == Float64
                            || running.is_decimal() && result.is_decimal()
                    }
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

    pub(crate) fn map(&self, change: &impl Fn(&Expr) -> Result<Expr>) -> Result<Measure> {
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
        let second = if self.function == AggregateFunction::Avg { "count" } else { "is_empty" };
        let mut fields = vec![Field::new(&self.name, self.buffer[0], nullable)];
        fields.extend(
            self.buffer.get(1).map(|&of| Field::new(format!("{}.{second}", self.name), of, false)),
        );
        fields
    }

    /// Asks for its accumulators, and returns an expression over them for each of its columns.
    pub(crate) fn expand(&self, accumulate: &mut Accumulate<'_>) -> Result<Vec<Expr>> {
        use AggregateFunction::*;
        let mut state = State { measure: self, accumulate };
        let Some(first) = self.args.first().filter(|_| self.function != Count || self.reads_buffer)
        else {
            let present = self.args.iter().map(|arg| Expr::plain("is_not_null", [arg.clone()]));
            let present =
                [Ok(Expr::boolean(true))].into_iter().chain(present).collect::<Result<Vec<_>>>()?;
            return match &self.args[..] {
                [only] => Ok(vec![state.count(only)?]),
                _ => Ok(vec![state.rows_where(Expr::plain("and", present)?)?]),
            };
        };
        match self.function {
            Count => Ok(vec![state.add(first)?]),
            Min | Max => {
                let combine = if self.function == Min { Combine::Min } else { Combine::Max };
                let (value, count) =
                    (state.take(combine, first, self.result)?, state.count(first)?);
                Ok(vec![unless(is_zero(&count)?, value)?])
            }
            Sum | Avg => self.expand_sum(&mut state, first),
            _ => self.expand_spread(&mut state),
        }
    }

    fn expand_spread(&self, state: &mut State<'_, '_>) -> Result<Vec<Expr>> {
        use {AggregateFunction::*, DataType::Float64};
        let inputs =
            self.args.iter().map(|arg| state.taken(&arg.clone().cast(Float64, self.options)?));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let first = (state.accumulate)(Combine::Moments, &inputs, Float64)?.columns()[0];
        let [count, mean, squares] = [0, 1, 2].map(|part| Expr::column(first + part, Float64));
        if self.writes_buffer {
            return Ok(vec![count, mean, squares]);
        }
        let used = if matches!(self.function, VarSamp | StddevSamp) { 1.0 } else { 0.0 };
        let used = Expr::literal(Scalar::Float(used), Float64)?;
        let too_few = Expr::plain("less_or_equal", [count.clone(), used.clone()])?;
        let freedom = Expr::plain("subtract", [count, used])?;
        let variance =
            unless(too_few, Expr::call("divide", vec![squares, freedom], Options::LEGACY)?)?;
        Ok(vec![match self.function {
            VarPop | VarSamp => variance,
            _ => Expr::plain("sqrt", [variance])?,
        }])
    }

    fn expand_sum(&self, state: &mut State<'_, '_>, input: &Expr) -> Result<Vec<Expr>> {
        let (running, averages) = (self.buffer[0], self.function == AggregateFunction::Avg);
        let second = self.args.get(1);
        let count = match second {
            None => state.count(input)?,
            Some(count) if averages => state.add(count)?,
            Some(is_empty) => state.rows_where(Expr::plain("not", [is_empty.clone()])?)?,
        };
        let (empty, can_be_lost) =
            (is_zero(&count)?, running.is_decimal() || !averages && self.buffer.len() == 2);
        let mut sum = if can_be_lost {
            let digits = input.data_type().digits().map_or(u8::MAX, |(precision, _)| precision);
            let total = running.digits().map_or(running, |(_, scale)| DataType::Decimal {
                precision: MAX_PRECISION,
                scale,
            });
            let combine = if digits > SAFE_DIGITS { Combine::AddTracked } else { Combine::Add };
            let sum = state.take(combine, input, total)?;
            let mut lost = vec![Expr::boolean(false)];
            if combine == Combine::AddTracked {
                lost.push(Expr::plain(
                    "not",
                    [is_zero(&Expr::column(sum.columns()[0] + 1, DataType::Int64))?],
                )?);
            }
            if let Some(second) = second {
                // A partial sum that overflowed is NULL although it has rows.
                let has_rows =
                    Expr::plain("not", [if averages { is_zero(second)? } else { second.clone() }])?;
                let overflowed =
                    Expr::plain("and", [Expr::plain("is_null", [input.clone()])?, has_rows])?;
                lost.push(Expr::plain("not", [is_zero(&state.rows_where(overflowed)?)?])?);
            }
            let options = if self.writes_buffer { Options::TRY } else { self.options };
            // Spark divides a sum as it stands, whatever its digits.
            let checked = if averages && !self.writes_buffer { total } else { running };
            Expr::call_as("checked_sum", vec![sum, Expr::plain("or", lost)?], checked, options)?
        } else {
            let checks = running.is_integer() && self.options.overflow == Overflow::Error;
            let input = input.clone().cast(running, self.options)?;
            state.take(if checks { Combine::AddChecked } else { Combine::Add }, &input, running)?
        };
        if self.writes_buffer && self.buffer.len() == 2 {
            return Ok(vec![sum, if averages { count } else { empty }]);
        }
        if averages {
            let count_type = if running.is_decimal() {
                DataType::Decimal { precision: 20, scale: 0 }
            } else {
                running
            };
            sum = Expr::call_as(
                "divide",
                vec![sum, count.cast(count_type, self.options)?],
                self.result,
                self.options,
            )?;
        }
        Ok(vec![unless(empty, sum)?])
    }
}

fn buffer(function: AggregateFunction, running: DataType, options: Options) -> Vec<DataType> {
    let tracks_empty =
        running.is_decimal() || running.is_integer() && options.overflow == Overflow::Null;
    match function {
        AggregateFunction::Avg => vec![running, DataType::Int64],
        AggregateFunction::Sum if tracks_empty => vec![running, DataType::Boolean],
        _ if function.is_spread() => vec![DataType::Float64; 3],
        _ => vec![running],
    }
}

fn is_zero(count: &Expr) -> Result<Expr> {
    Expr::plain("equal", [count.clone(), long(0)?])
}

/// `value`, or NULL where `condition` is TRUE.
fn unless(condition: Expr, value: Expr) -> Result<Expr> {
    Expr::plain("case", [condition, Expr::null(value.data_type()), value])
}

/// Makes the accumulators of one measure, over the rows that it takes.
struct State<'a, 'b> {
    measure: &'a Measure,
    accumulate: &'a mut Accumulate<'b>,
}

impl State<'_, '_> {
    /// The input, or NULL in a row that the measure does not take.
    fn taken(&self, input: &Expr) -> Result<Expr> {
        let Some(condition) = &self.measure.condition else { return Ok(input.clone()) };
        Expr::plain("case", [condition.clone(), input.clone(), Expr::null(input.data_type())])
    }

    fn take(&mut self, combine: Combine, input: &Expr, total: DataType) -> Result<Expr> {
        let input = self.taken(input)?;
        (self.accumulate)(combine, &[input], total)
    }

    fn add(&mut self, input: &Expr) -> Result<Expr> {
        self.take(Combine::Add, input, DataType::Int64)
    }

    fn rows_where(&mut self, condition: Expr) -> Result<Expr> {
        self.add(&condition.cast(DataType::Int64, Options::ANSI)?)
    }

    fn count(&mut self, input: &Expr) -> Result<Expr> {
        let (rows, nulls) =
            (self.add(&long(1)?)?, self.rows_where(Expr::plain("is_null", [input.clone()])?)?);
        Expr::call("subtract", vec![rows, nulls], Options::LEGACY)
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
