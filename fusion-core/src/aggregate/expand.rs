//! Writes each measure as simple accumulators and expressions over them.
//!
//! A count is the rows less the NULLs, so a batch without NULLs adds nothing for it, and measures
//! share every accumulator that they have in common.

use super::{AggregateFunction, Fold, Measure, Rule};
use crate::layout::Combine;
use crate::{DataType, Expr, MAX_PRECISION, Options, Overflow, Result, Scalar, unsupported};

/// Gives an aggregation an accumulator, and returns the column that will hold its final value.
/// The other [parts](Combine::parts) are in the columns after it.
pub(crate) type Accumulate<'a> = dyn FnMut(Combine, &[Expr], DataType) -> Result<Expr> + 'a;

/// Decimals of more digits than this can overflow 128 bits in under ten billion rows.
pub(crate) const SAFE_DIGITS: u8 = 28;

impl Measure {
    /// Asks for its accumulators, and returns an expression over them for each of its columns.
    pub(crate) fn expand(&self, accumulate: &mut Accumulate<'_>) -> Result<Vec<Expr>> {
        use AggregateFunction::*;
        let mut state = Accumulators { measure: self, accumulate };
        let Some(first) = self.args.first().filter(|_| self.function != Count || self.reads_buffer)
        else {
            let present = self.args.iter().map(|arg| Expr::plain("is_not_null", [arg.clone()]));
            let present =
                [Ok(Expr::boolean(true))].into_iter().chain(present).collect::<Result<Vec<_>>>()?;
            return match &self.args[..] {
                [only] if !only.can_fail() => Ok(vec![state.count(only)?]),
                _ => Ok(vec![state.rows_where(Expr::plain("and", present)?)?]),
            };
        };
        match self.function {
            Count => Ok(vec![state.add(first)?]),
            Min => self.expand_single(&mut state, Combine::Min),
            Max => self.expand_single(&mut state, Combine::Max),
            BitAnd => self.expand_single(&mut state, Combine::And),
            BitOr => self.expand_single(&mut state, Combine::Or),
            BitXor => self.expand_single(&mut state, Combine::Xor),
            Sum | Avg => self.expand_sum(&mut state, first),
            VarPop | VarSamp | StddevPop | StddevSamp => self.expand_spread(&mut state),
            First | FirstNotNull => self.expand_positional(&mut state, Rule::First),
            Last | LastNotNull => self.expand_positional(&mut state, Rule::Last),
            MinBy => self.expand_pick(&mut state, Rule::Least, &self.args[1]),
            MaxBy => self.expand_pick(&mut state, Rule::Greatest, &self.args[1]),
            CollectList(element) | CollectSet(element) => {
                let column = if self.writes_buffer { DataType::Binary } else { self.result };
                let distinct = self.function == CollectSet(element);
                state.fold(Fold::Collect { element, distinct, column }, &self.args)
            }
            State(fold) if self.writes_buffer => state.fold(fold, &self.args),
            State(_) => Err(unsupported!("the result of {self}")),
        }
    }

    fn expand_single(
        &self,
        state: &mut Accumulators<'_, '_>,
        combine: Combine,
    ) -> Result<Vec<Expr>> {
        let input = &self.args[0];
        let (value, count) = (state.take(combine, input, self.result)?, state.count(input)?);
        Ok(vec![unless(is_zero(&count)?, value)?])
    }

    /// The key is TRUE in the rows that count, and NULL in the others.
    fn expand_positional(&self, state: &mut Accumulators<'_, '_>, rule: Rule) -> Result<Vec<Expr>> {
        let is_skipped = match (self.function, &self.args[..]) {
            (_, [_, is_set]) => Expr::plain("not", [is_set.clone()])?,
            (AggregateFunction::First | AggregateFunction::Last, _) => Expr::boolean(false),
            _ => Expr::plain("is_null", self.args.clone())?,
        };
        let mut columns =
            self.expand_pick(state, rule, &unless(is_skipped, Expr::boolean(true))?)?;
        if let Some(key) = columns.get_mut(1) {
            *key = Expr::plain("is_not_null", [key.clone()])?;
        }
        Ok(columns)
    }

    fn expand_pick(
        &self,
        state: &mut Accumulators<'_, '_>,
        rule: Rule,
        key: &Expr,
    ) -> Result<Vec<Expr>> {
        let fold = Fold::Pick { rule, value: Some(self.result), key: key.data_type() };
        let mut columns = state.fold(fold, &[self.args[0].clone(), key.clone()])?;
        columns.truncate(if self.writes_buffer { 2 } else { 1 });
        Ok(columns)
    }

    fn expand_spread(&self, state: &mut Accumulators<'_, '_>) -> Result<Vec<Expr>> {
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

    fn expand_sum(&self, state: &mut Accumulators<'_, '_>, input: &Expr) -> Result<Vec<Expr>> {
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

fn long(value: i64) -> Result<Expr> {
    Expr::literal(Scalar::Int(value.into()), DataType::Int64)
}

fn is_zero(count: &Expr) -> Result<Expr> {
    Expr::plain("equal", [count.clone(), long(0)?])
}

/// `value`, or NULL where `condition` is TRUE.
fn unless(condition: Expr, value: Expr) -> Result<Expr> {
    Expr::plain("case", [condition, Expr::null(value.data_type()), value])
}

/// Makes the accumulators of one measure, over the rows that it takes.
struct Accumulators<'a, 'b> {
    measure: &'a Measure,
    accumulate: &'a mut Accumulate<'b>,
}

impl Accumulators<'_, '_> {
    /// The input, or NULL in a row that the measure does not take.
    fn taken(&self, input: &Expr) -> Result<Expr> {
        let Some(condition) = &self.measure.condition else { return Ok(input.clone()) };
        Expr::plain("case", [condition.clone(), input.clone(), Expr::null(input.data_type())])
    }

    fn take(&mut self, combine: Combine, input: &Expr, total: DataType) -> Result<Expr> {
        let input = self.taken(input)?;
        (self.accumulate)(combine, &[input], total)
    }

    /// The columns of a fold's state.
    fn fold(&mut self, fold: Fold, inputs: &[Expr]) -> Result<Vec<Expr>> {
        let inputs = inputs.iter().map(|input| self.taken(input)).collect::<Result<Vec<_>>>()?;
        let (combine, parts) =
            (Combine::Fold { fold, merges: self.measure.reads_buffer }, fold.parts());
        let first = (self.accumulate)(combine, &inputs, parts[0])?.columns()[0];
        Ok((first..).zip(parts).map(|(position, of)| Expr::column(position, of)).collect())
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
