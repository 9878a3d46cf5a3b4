//! Windows.

use crate::aggregate::{self, PHASES};
use crate::relation::{Column, Relation};
use crate::{SORTED_INPUT, message::Message, plan::Converter, schema};
use fusion_core::window::{Bound, Window, WindowFunction};
use fusion_core::{DataType, Expr, Measure, Options, Result, Scalar, invalid, unsupported};

impl Converter<'_> {
    /// Reads a `ConsistentPartitionWindowRel`.
    pub fn window(&mut self, relation: &Message) -> Result<Relation> {
        let input = self.input(relation)?;
        let mut window = Window {
            partition: self.operands(relation, "partition_expressions", &input)?,
            order: self.sort_keys(relation, &input)?,
            functions: Vec::new(),
        };
        let calls = relation.children("window_functions", schema::WINDOW_FUNCTION)?;
        for call in &calls {
            let key = window.order.first().map(|(key, _)| key);
            window.functions.push((String::new(), self.window_function(call, key, &input)?));
        }
        let (width, mut columns) = (input.plan.schema().len(), input.columns);
        let plan = match relation.optimizations()?.contains(&SORTED_INPUT) {
            true => input.plan.window_of_sorted(window)?,
            false => input.plan.window(window)?,
        };
        for (position, call) in (width..).zip(&calls) {
            columns.push(Column::Value(self.as_declared(call, plan.column(position)?)?));
        }
        Ok(Relation { plan, columns })
    }

    /// Reads a call over a window whose first order key is `key`.
    pub fn window_function(
        &mut self,
        call: &Message,
        key: Option<&Expr>,
        input: &Relation,
    ) -> Result<WindowFunction> {
        let (_, name) = self.extensions.function(call)?;
        let phase = call.choice("phase", "AGGREGATION_PHASE_", PHASES)?;
        if phase.contains("INTERMEDIATE") {
            return Err(unsupported!("the phase {phase} of a window function"));
        }
        if aggregate::is_distinct(call)? {
            return Err(unsupported!("{name} of DISTINCT values over a window"));
        }
        let args = self.arguments(call, input)?.only_values(name)?;
        let options = self.options(call, args.first().map_or(DataType::Int64, Expr::data_type))?;
        // Only aggregates have a frame.
        Ok(match (name, &args[..]) {
            ("row_number", []) => WindowFunction::RowNumber,
            ("rank", []) => WindowFunction::Rank,
            ("dense_rank", []) => WindowFunction::DenseRank,
            ("percent_rank", []) => WindowFunction::PercentRank,
            ("cume_dist", []) => WindowFunction::CumeDist,
            ("ntile", [buckets]) => WindowFunction::Ntile(whole_number(buckets)?),
            ("lead" | "lag", [value, rest @ ..]) if rest.len() <= 2 => {
                let rows = rest.first().map_or(Ok(1), whole_number)?;
                let default = rest.get(1).cloned().unwrap_or(Expr::null(value.data_type()));
                WindowFunction::Shift {
                    offset: if name == "lag" { rows.saturating_neg() } else { rows },
                    default: match default.as_literal() {
                        Some(Scalar::Null) => Expr::null(value.data_type()),
                        _ => default.cast(value.data_type(), Options::ANSI)?,
                    },
                    value: value.clone(),
                }
            }
            _ => {
                let function = aggregate::function_named(name)
                    .ok_or_else(|| unsupported!("the window function {name:?}"))?;
                let measure = Measure::new("", function, args, options)?;
                // Casting a mean to the declared type would round it twice.
                let declared = self.output_type(call)?.unwrap_or(measure.result_type());
                if name == "avg" && declared != measure.result_type() {
                    return Err(unsupported!("avg over a window giving {declared}"));
                }
                let start = self.bound(call, "lower_bound", key, input)?;
                WindowFunction::Aggregate(
                    measure,
                    start,
                    self.bound(call, "upper_bound", key, input)?,
                )
            }
        })
    }

    fn bound(
        &mut self,
        call: &Message,
        field: &'static str,
        key: Option<&Expr>,
        input: &Relation,
    ) -> Result<Bound> {
        let Some(bound) = call.optional(field, schema::BOUND)? else { return Ok(Bound::Unbounded) };
        let unit = call.choice("bounds_type", "BOUNDS_TYPE_", &["UNSPECIFIED", "ROWS", "RANGE"])?;
        let kind = match (bound.kind(&[])?, unit) {
            ("unbounded", _) => return Ok(Bound::Unbounded),
            (_, "UNSPECIFIED") => return Err(invalid!("a bounded frame has no bounds_type")),
            ("current_row", "ROWS") => return Ok(Bound::Rows(0)),
            ("current_row", _) => return Ok(Bound::Peers),
            (kind, _) => kind,
        };
        let offset = bound.child(kind, schema::BOUND_OFFSET)?;
        let distance = match offset.has("offset_expr") {
            true => self.operand(&offset, "offset_expr", input)?,
            false => {
                Expr::literal(Scalar::Int(offset.int::<i64>("offset")?.into()), DataType::Int64)?
            }
        };
        Ok(match (kind, unit) {
            ("preceding", "ROWS") => Bound::Rows(whole_number(&distance)?.saturating_neg()),
            (_, "ROWS") => Bound::Rows(whole_number(&distance)?),
            ("preceding", _) => Bound::Preceding(for_key(distance, key)?),
            _ => Bound::Following(for_key(distance, key)?),
        })
    }
}

fn whole_number(value: &Expr) -> Result<i64> {
    match value.as_literal() {
        Some(&Scalar::Int(number)) if value.data_type().is_integer() => Ok(number as i64),
        _ => {
            Err(unsupported!("a window's number of rows or buckets that is not a literal integer"))
        }
    }
}

/// An integer distance in the type that the order key takes.
fn for_key(distance: Expr, key: Option<&Expr>) -> Result<Expr> {
    // A distance would count the floats between two keys.
    if key.is_some_and(|key| key.calls("float_order")) {
        return Err(unsupported!(
            "a RANGE frame with a distance over floats in DataFusion's order"
        ));
    }
    let (Ok(number), Some(key)) = (whole_number(&distance), key.map(Expr::data_type)) else {
        return Ok(distance);
    };
    match key {
        DataType::Date => Expr::literal(Scalar::Int(number.into()), DataType::Int32),
        DataType::Decimal { .. } => {
            Expr::literal(Scalar::Int(number.into()), DataType::decimal(19, 0)?)
        }
        _ if key.is_float() => Expr::literal(Scalar::Float(number as f64), key),
        _ => Expr::literal(Scalar::Int(number.into()), key),
    }
}
