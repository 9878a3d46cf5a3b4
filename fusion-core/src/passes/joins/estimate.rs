//! Estimates of what an operator gives.

use super::{Catalog, selectivity::selectivity};
use crate::{ColumnStatistics, Expr, ExprKind, Field, Operator, Plan, Result};

/// The rows of a table that does not tell.
const UNKNOWN_ROWS: f64 = 1e6;

/// What is thought of one column.
#[derive(Debug, Clone, Copy)]
pub(super) struct Guess {
    /// The least and greatest value, with a decimal's point.
    pub range: Option<(f64, f64)>,
    /// How many values it could have before any filter.
    pub domain: f64,
    /// Whether that is known, and not only a bound.
    pub is_counted: bool,
    /// Whether an aggregate computed it.
    pub is_measure: bool,
}

impl Guess {
    pub fn among(domain: f64) -> Guess {
        Guess { range: None, domain: domain.max(1.0), is_counted: false, is_measure: false }
    }

    fn of_column(field: &Field, known: ColumnStatistics, rows: f64) -> Guess {
        let unit = 10f64.powi(field.data_type.scale().into());
        let steps = known.range.filter(|_| !field.data_type.is_float()).map(|(a, b)| b - a + 1.0);
        let bound = steps.into_iter().chain(known.distinct).fold(rows, f64::min);
        Guess {
            range: known.range.map(|(least, greatest)| (least / unit, greatest / unit)),
            is_counted: known.distinct.is_some() || steps.is_some(),
            ..Guess::among(bound)
        }
    }

    pub fn of(expr: &Expr, column: &dyn Fn(usize) -> Guess) -> Guess {
        match expr.kind() {
            ExprKind::Column(at) => column(*at),
            _ if expr.calls("cast") && expr.data_type().is_numeric() => {
                Guess::of(&expr.args()[0], column)
            }
            _ => {
                let parts: Vec<Guess> = expr.columns().into_iter().map(column).collect();
                let is_measure = parts.iter().any(|part| part.is_measure);
                Guess {
                    is_measure,
                    ..Guess::among(parts.iter().map(|part| part.domain).fold(1.0, f64::max))
                }
            }
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Estimate {
    pub rows: f64,
    /// The same before any filter.
    pub unfiltered: f64,
    pub columns: Vec<Guess>,
}

impl Estimate {
    pub fn flat(rows: f64, columns: Vec<Guess>) -> Estimate {
        let unfiltered = columns.iter().map(|column| column.domain).fold(rows, f64::max);
        Estimate { rows: rows.max(1.0), unfiltered, columns }
    }

    fn guess(&self, expr: &Expr) -> Guess {
        Guess::of(expr, &|at| self.columns[at])
    }

    pub fn filtered(&self, test: &Expr) -> Estimate {
        Estimate {
            rows: (self.rows * selectivity(test, &|at| self.columns[at])).max(1.0),
            ..self.clone()
        }
    }
}

pub(super) struct Estimator<'a>(pub &'a Catalog<'a>);

impl Estimator<'_> {
    /// The estimate of a plan's top operator, from those of its inputs.
    pub fn of(&self, plan: &Plan, inputs: &[Estimate]) -> Result<Estimate> {
        let unknown =
            |rows: f64| Estimate::flat(rows, vec![Guess::among(rows); plan.schema().len()]);
        let at_most = |rows: Option<u64>| Estimate {
            rows: rows.map_or(inputs[0].rows, |rows| inputs[0].rows.min(rows as f64 + 1.0)),
            ..inputs[0].clone()
        };
        Ok(match plan.operator() {
            Operator::Scan(table) => {
                let known = (self.0)(table, plan.schema())?;
                let rows = known.rows.map_or(UNKNOWN_ROWS, |rows| rows as f64);
                let guess = |(at, field)| {
                    Guess::of_column(
                        field,
                        known.columns.get(at).copied().unwrap_or_default(),
                        rows,
                    )
                };
                Estimate::flat(rows, plan.schema().iter().enumerate().map(guess).collect())
            }
            Operator::OneRow => unknown(1.0),
            Operator::Filter(test) => inputs[0].filtered(test),
            Operator::Project(columns) => Estimate {
                columns: columns.iter().map(|column| inputs[0].guess(column)).collect(),
                ..inputs[0]
            },
            Operator::Aggregate { keys, .. } => {
                let mut columns: Vec<Guess> = keys.iter().map(|key| inputs[0].guess(key)).collect();
                let rows =
                    columns.iter().map(|key| key.domain).product::<f64>().min(inputs[0].rows);
                columns
                    .resize(plan.schema().len(), Guess { is_measure: true, ..Guess::among(rows) });
                Estimate::flat(rows, columns)
            }
            Operator::Sort { limit, .. } | Operator::Limit { count: limit, .. } => at_most(*limit),
            Operator::Union => unknown(inputs.iter().map(|input| input.rows).sum()),
            Operator::Expand(projections) => unknown(inputs[0].rows * projections.len() as f64),
            Operator::Join { .. } | Operator::Unnest { .. } | Operator::Window(_) => {
                unknown(inputs.iter().map(|input| input.rows).fold(1.0, f64::max))
            }
        })
    }
}
