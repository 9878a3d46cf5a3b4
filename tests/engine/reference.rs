//! Runs a plan a row at a time, as plainly as can be, in Spark's order of evaluation.

use crate::data::Row;
use crate::scalar::{self, FALSE, TRUE, Value};
use fusion::{AggregateFunction, DataType, Expr, ExprKind, Fault, Measure, Operator};
use fusion::{Plan, Scalar, SortOrder, ZeroDivisor};
use num_bigint::BigInt;
use std::cmp::Ordering;
use std::collections::HashMap;

/// The rows that a query gives, and then its failure.
#[derive(Default)]
pub struct Outcome {
    pub rows: Vec<Row>,
    pub fault: Option<Fault>,
}

impl Outcome {
    pub fn of(rows: Vec<Row>) -> Outcome {
        Outcome { rows, fault: None }
    }

    fn stream(self, step: impl Fn(Row) -> Result<Option<Row>, Fault>) -> Outcome {
        let mut rows = Vec::new();
        let done =
            self.rows.into_iter().try_for_each(|row| step(row).map(|kept| rows.extend(kept)));
        Outcome { rows, fault: done.err().or(self.fault) }
    }

    fn gather(self, step: impl Fn(Vec<Row>) -> Result<Vec<Row>, Fault>) -> Outcome {
        match (step(self.rows), self.fault) {
            (Ok(rows), None) => Outcome::of(rows),
            (Err(fault), _) | (_, Some(fault)) => Outcome { rows: Vec::new(), fault: Some(fault) },
        }
    }
}

pub fn run(plan: &Plan, table: &[Row], parameters: &[Scalar]) -> Outcome {
    let input = plan.inputs().first();
    let input =
        input.map_or_else(|| Outcome::of(table.to_vec()), |input| run(input, table, parameters));
    let evaluator = Evaluator { parameters };
    match plan.operator() {
        Operator::Scan(_) => input,
        Operator::Filter(predicate) => {
            input.stream(|row| Ok(evaluator.passes(predicate, &row)?.then_some(row)))
        }
        Operator::Project(columns) => input.stream(|row| evaluator.all(columns, &row).map(Some)),
        Operator::Aggregate { keys, measures, .. } => {
            input.gather(|rows| evaluator.aggregate(keys, measures, rows))
        }
        Operator::Sort { keys, .. } => input.gather(|rows| evaluator.sort(keys, rows)),
        &Operator::Limit { offset, count } => {
            let count = count.unwrap_or(u64::MAX) as usize;
            let rows: Vec<Row> = input.rows.into_iter().skip(offset as usize).take(count).collect();
            Outcome { fault: input.fault.filter(|_| rows.len() < count), rows }
        }
        other => panic!("the reference lacks {other:?}"),
    }
}

struct Evaluator<'a> {
    parameters: &'a [Scalar],
}

impl Evaluator<'_> {
    fn passes(&self, predicate: &Expr, row: &Row) -> Result<bool, Fault> {
        match predicate.calls("and") {
            true => predicate
                .args()
                .iter()
                .try_fold(true, |so_far, part| Ok(so_far && self.passes(part, row)?)),
            false => Ok(self.value(predicate, row)? == TRUE),
        }
    }

    fn all(&self, exprs: &[Expr], row: &Row) -> Result<Row, Fault> {
        exprs.iter().map(|expr| self.value(expr, row)).collect()
    }

    fn value(&self, expr: &Expr, row: &Row) -> Value {
        let (name, args, options) = match expr.kind() {
            ExprKind::Column(position) => return Ok(row[*position].clone()),
            ExprKind::Literal(value) => return Ok(value.clone()),
            ExprKind::Transform(..) => unreachable!("no generated plan has one"),
            ExprKind::Parameter(position) => return Ok(self.parameters[*position].clone()),
            ExprKind::Call(function, args, options) => (function.name(), args, *options),
        };
        let arg = |position: usize| self.value(&args[position], row);
        let mut values = Vec::new();
        match name {
            "and" | "or" => {
                let (decisive, mut otherwise) =
                    if name == "or" { (TRUE, FALSE) } else { (FALSE, TRUE) };
                for position in 0..args.len() {
                    match arg(position)? {
                        Scalar::Null => otherwise = Scalar::Null,
                        value if value == decisive => return Ok(value),
                        _ => {}
                    }
                }
                return Ok(otherwise);
            }
            "coalesce" => {
                let found = (0..args.len()).map(arg).find(|value| *value != Ok(Scalar::Null));
                return found.unwrap_or(Ok(Scalar::Null));
            }
            "case" => {
                for condition in (0..args.len() - 1).step_by(2) {
                    if arg(condition)? == TRUE {
                        return arg(condition + 1);
                    }
                }
                return arg(args.len() - 1);
            }
            "is_null" | "is_not_null" | "is_true" | "is_nan" => values.push(arg(0)?),
            "divide" | "quotient" | "remainder" => {
                let divisor = arg(1)?;
                if divisor == Scalar::Null
                    || options.zero_divisor == ZeroDivisor::Null && scalar::is_zero(&divisor)
                {
                    return Ok(Scalar::Null);
                }
                values = vec![arg(0)?, divisor];
                if values[0] == Scalar::Null {
                    return Ok(Scalar::Null);
                }
            }
            _ => {
                for position in 0..args.len() {
                    match arg(position)? {
                        Scalar::Null => return Ok(Scalar::Null),
                        value => values.push(value),
                    }
                }
            }
        }
        let types: Vec<DataType> = args.iter().map(Expr::data_type).collect();
        scalar::call(name, &values, &types, expr.data_type(), options)
    }

    fn sort(&self, keys: &[(Expr, SortOrder)], rows: Vec<Row>) -> Result<Vec<Row>, Fault> {
        let (exprs, orders): (Vec<Expr>, Vec<SortOrder>) = keys.iter().cloned().unzip();
        let keyed = rows.into_iter().map(|row| Ok((self.all(&exprs, &row)?, row)));
        let mut keyed = keyed.collect::<Result<Vec<_>, _>>()?;
        keyed.sort_by(|(a, _), (b, _)| {
            let by_key = a.iter().zip(b).zip(&orders).map(|((a, b), order)| {
                let has_null = *a == Scalar::Null || *b == Scalar::Null;
                let reversed = if has_null { !order.nulls_first } else { order.descending };
                if reversed { scalar::order(b, a) } else { scalar::order(a, b) }
            });
            by_key.fold(Ordering::Equal, Ordering::then)
        });
        Ok(keyed.into_iter().map(|(_, row)| row).collect())
    }

    fn aggregate(
        &self,
        keys: &[Expr],
        measures: &[Measure],
        rows: Vec<Row>,
    ) -> Result<Vec<Row>, Fault> {
        let mut groups: HashMap<Row, Vec<Row>> = HashMap::new();
        if keys.is_empty() {
            groups.insert(Vec::new(), Vec::new());
        }
        for row in rows {
            let key = self.all(keys, &row)?.iter().map(scalar::normalized).collect();
            groups.entry(key).or_default().push(row);
        }
        let finish = |(mut result, rows): (Row, Vec<Row>)| {
            for measure in measures {
                result.extend(self.measure(measure, &rows)?);
            }
            Ok(result)
        };
        groups.into_iter().map(finish).collect()
    }

    fn measure(&self, measure: &Measure, rows: &[Row]) -> Result<Row, Fault> {
        use AggregateFunction::*;
        let (function, options, mut taken) = (measure.function(), measure.options(), Vec::new());
        for row in rows {
            if measure.condition().map_or(Ok(TRUE), |condition| self.value(condition, row))? == TRUE
            {
                taken.push(self.all(measure.args(), row)?);
            }
        }
        taken.retain(|args| !args.contains(&Scalar::Null));
        let weight = |args: &Row| match (function, &args[..]) {
            (Count, [count]) | (Avg, [_, count]) if measure.merges() => scalar::int(count),
            (Sum, [_, is_empty]) => 1 - scalar::int(is_empty),
            _ => 1,
        };
        let (count, values) = (taken.iter().map(weight).sum(), taken.iter().map(|args| &args[0]));
        let (running, result) = (measure.buffer_types()[0], measure.result_type());
        let sum = match function {
            Count => return Ok(vec![Scalar::Int(count)]),
            Min | Max => {
                let beats = if function == Min { Ordering::Less } else { Ordering::Greater };
                let best =
                    values.reduce(
                        |best, next| if scalar::order(next, best) == beats { next } else { best },
                    );
                return Ok(vec![best.cloned().unwrap_or(Scalar::Null)]);
            }
            _ if running.is_float() => {
                Scalar::Float(values.fold(0.0, |sum, value| sum + scalar::float(value)))
            }
            _ => {
                let sum: BigInt = values.map(|value| BigInt::from(scalar::int(value))).sum();
                scalar::fit(sum, running, options.overflow, Fault::Overflow)?
            }
        };
        Ok(match (function, measure.is_partial() && measure.buffer_types().len() == 2) {
            (Avg, true) => vec![sum, Scalar::Int(count)],
            (_, true) => vec![sum, scalar::truth(count == 0)],
            _ if count == 0 || sum == Scalar::Null => vec![Scalar::Null],
            (Avg, _) if running.is_float() => {
                vec![Scalar::Float(scalar::float(&sum) / count as f64)]
            }
            (Avg, _) => {
                let types = [running, DataType::Int64];
                vec![scalar::call("divide", &[sum, Scalar::Int(count)], &types, result, options)?]
            }
            _ => vec![sum],
        })
    }
}
