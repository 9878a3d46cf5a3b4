//! Aggregates.

use crate::combine::{by_first_columns, numbered};
use crate::expression::Arguments;
use crate::extensions::Library;
use crate::grouping::of_distinct;
use crate::relation::{Column, Relation};
use crate::{message::Message, plan::Converter, schema, types};
use fusion_core::{
    AggregateFunction, DataType, Error, Expr, Fold, JoinKind, Measure, Options, Plan, Result,
    Scalar, ZeroDivisor, invalid, unsupported,
};

pub const PHASES: &[&str] = &[
    "UNSPECIFIED",
    "INITIAL_TO_INTERMEDIATE",
    "INTERMEDIATE_TO_INTERMEDIATE",
    "INITIAL_TO_RESULT",
    "INTERMEDIATE_TO_RESULT",
];

/// A producer's promise that a later aggregate merges rows with the same keys.
const MERGED_LATER: &str = "dev.fusion.KeysAreMergedLater";

/// Holds any `i64`.
const WIDE_INTEGER: DataType = DataType::Decimal { precision: 20, scale: 0 };

pub fn function_named(name: &str) -> Option<AggregateFunction> {
    Some(match name {
        "count" => AggregateFunction::Count,
        "sum" => AggregateFunction::Sum,
        "avg" => AggregateFunction::Avg,
        "min" | "bool_and" => AggregateFunction::Min,
        "max" | "bool_or" => AggregateFunction::Max,
        "bit_and" => AggregateFunction::BitAnd,
        "bit_or" => AggregateFunction::BitOr,
        "bit_xor" => AggregateFunction::BitXor,
        "var_pop" => AggregateFunction::VarPop,
        "var_samp" | "var" => AggregateFunction::VarSamp,
        "stddev_pop" => AggregateFunction::StddevPop,
        "stddev_samp" | "stddev" => AggregateFunction::StddevSamp,
        _ => return None,
    })
}

/// One of Fusion's own functions. Its parameters are its enum arguments, as decimal numbers. Where
/// a buffer does not tell the type of the values, a merge has one of those as its last argument.
fn own_function(name: &str, arguments: &mut Arguments, merges: bool) -> Result<AggregateFunction> {
    use AggregateFunction::*;
    fn number<T: std::str::FromStr>(word: &str) -> Result<T> {
        word.parse().map_err(|_| invalid!("{word:?} is not a parameter of an aggregate"))
    }
    let (words, values) = (std::mem::take(&mut arguments.words), &mut arguments.values);
    let mut value_type = || {
        let value = if merges { values.pop() } else { values.last().cloned() };
        value.map(|value| value.data_type()).ok_or_else(|| invalid!("{name} needs an argument"))
    };
    Ok(match (name, &words[..]) {
        ("first", []) => First,
        ("last", []) => Last,
        ("first_not_null", []) => FirstNotNull,
        ("last_not_null", []) => LastNotNull,
        ("min_by", []) => MinBy,
        ("max_by", []) => MaxBy,
        ("collect_list", []) => CollectList(value_type()?),
        ("collect_set", []) => CollectSet(value_type()?),
        ("third_moments", []) => State(Fold::ThirdMoments),
        ("fourth_moments", []) => State(Fold::FourthMoments),
        ("covariance", []) => State(Fold::Covariance),
        ("correlation", []) => State(Fold::Correlation),
        ("frequencies", []) => State(Fold::Frequencies(value_type()?)),
        ("quantiles", [accuracy]) => State(Fold::Quantiles { accuracy: number(accuracy)? }),
        ("distinct_sketch", [bits]) => State(Fold::DistinctSketch { precision: number(bits)? }),
        ("bloom_filter", [version, hashes, seed, words]) => State(Fold::Bloom {
            version: number(version)?,
            hashes: number(hashes)?,
            seed: number(seed)?,
            words: number(words)?,
        }),
        _ => return Err(unsupported!("the aggregate function {name:?}")),
    })
}

pub fn is_distinct(call: &Message) -> Result<bool> {
    let invocations = ["UNSPECIFIED", "ALL", "DISTINCT"];
    Ok(call.choice("invocation", "AGGREGATION_INVOCATION_", &invocations)? == "DISTINCT")
}

/// The engine's measures for an aggregate. One of Substrait's may take several.
pub struct Measures {
    all: Vec<Measure>,
    /// The columns that the keys and these measures give.
    width: usize,
    /// The filter of the measure that is being added.
    filter: Option<Expr>,
}

impl Measures {
    pub fn add(&mut self, measure: Measure, types: &[DataType]) -> Vec<Expr> {
        self.all.push(self.filter.iter().cloned().fold(measure, Measure::filter));
        let first = self.width;
        self.width += types.len();
        (first..).zip(types).map(|(position, &of)| Expr::column(position, of)).collect()
    }

    fn result(&mut self, measure: Measure) -> Expr {
        let result = measure.result_type();
        self.add(measure, &[result]).remove(0)
    }

    pub fn name(&self) -> String {
        format!("c{}", self.width)
    }

    pub fn compute(
        &mut self,
        function: AggregateFunction,
        args: &[Expr],
        options: Options,
    ) -> Result<Expr> {
        Ok(self.result(Measure::new(self.name(), function, args.to_vec(), options)?))
    }
}

/// One `AggregateFunction` of a plan.
struct Call {
    function: AggregateFunction,
    args: Vec<Expr>,
    options: Options,
}

impl Converter<'_> {
    /// Groups `input` by `keys`, which are the first columns of the result. Measures see `only`
    /// the rows for which that is TRUE.
    pub fn grouped(
        &mut self,
        aggregate: &Message,
        input: &Relation,
        keys: Vec<Expr>,
        only: Option<Expr>,
    ) -> Result<Relation> {
        let key_column = |(i, key): (usize, &Expr)| Column::Value(Expr::column(i, key.data_type()));
        let mut columns: Vec<Column> = keys.iter().enumerate().map(key_column).collect();
        let empty = || Measures { all: Vec::new(), width: keys.len(), filter: None };
        let (mut plain, mut distinct) = (empty(), Vec::new());
        for measure in aggregate.children("measures", schema::MEASURE)? {
            let filter = self.optional_operand(&measure, "filter", input)?;
            let filter = match (only.clone(), filter) {
                (Some(only), Some(own)) => Some(Expr::call("and", vec![only, own], Options::ANSI)?),
                (only, own) => only.or(own),
            };
            let call = measure.child("measure", schema::AGGREGATE_FUNCTION)?;
            if is_distinct(&call)? {
                let mut own = Measures { filter, ..empty() };
                columns.push(self.measure(&call, input, &mut own)?);
                distinct.push((columns.len() - 1, own.all));
            } else {
                plain.filter = filter;
                columns.push(self.measure(&call, input, &mut plain)?);
            }
        }
        let (rows, named) =
            (self.with_added(input.plan.clone()), numbered(keys.iter().cloned().map(Ok))?);
        let group = if aggregate.is_optimized_for(MERGED_LATER)? && distinct.is_empty() {
            Plan::pre_aggregate
        } else {
            Plan::aggregate
        };
        let has_plain = !plain.all.is_empty() || distinct.is_empty();
        let mut plan = has_plain.then(|| group(rows.clone(), named, plain.all)).transpose()?;
        for (column, measures) in distinct {
            let (own, before) = (
                of_distinct(rows.clone(), &keys, &measures)?,
                plan.as_ref().map_or(0, |plan| plan.schema().len()),
            );
            columns[column] = columns[column]
                .map(|value| value.substitute(|at, of| Expr::column(before + at, of)))?;
            plan = Some(match plan {
                Some(others) => by_first_columns(others, own, JoinKind::Inner, keys.len())?,
                None => own,
            });
        }
        Ok(Relation {
            plan: plan.ok_or_else(|| Error::Internal("an aggregate has no plan".into()))?,
            columns,
        })
    }

    fn measure(
        &mut self,
        call: &Message,
        input: &Relation,
        measures: &mut Measures,
    ) -> Result<Column> {
        let (library, name) = self.extensions.function(call)?;
        let standard = library == Library::Standard;
        if standard && let Some(result) = self.statistic(call, input, measures)? {
            return Ok(Column::Value(result));
        }
        let known = function_named(if standard && name == "sum0" { "sum" } else { name });
        if standard && known.is_none() {
            return Err(unsupported!("the aggregate function {name:?}"));
        }
        // Producers that give no phase mean the whole aggregate.
        let phase = call.choice("phase", "AGGREGATION_PHASE_", PHASES)?;
        let (merges, partial) =
            (phase.starts_with("INTERMEDIATE"), phase.ends_with("INTERMEDIATE"));

        let mut arguments = self.arguments(call, input)?;
        let function = known.map_or_else(|| own_function(name, &mut arguments, merges), Ok)?;
        let args = arguments.only_values(name)?;
        let options = self.options(call, args.first().map_or(DataType::Int64, Expr::data_type))?;
        let parts = Call { function, args, options };
        // The standard's sums have no other buffer than a sum.
        let plain_sum = standard && function == AggregateFunction::Sum;
        if partial && !plain_sum {
            return self.buffer(call, parts.measure(measures, merges, None)?, measures);
        }
        let declared = self.output_type(call)?;
        let mut result = match (merges && !plain_sum, declared) {
            (false, Some(declared)) if standard => parts.in_type(declared, measures)?,
            (merges, _) => {
                let measure = parts.measure(measures, merges, declared)?;
                measures.result(measure)
            }
        };
        if name == "sum0" {
            let zero = Expr::literal(Scalar::Int(0), DataType::Int64)?
                .cast(result.data_type(), options)?;
            result = Expr::call("coalesce", vec![result, zero], options)?;
        }
        declared
            .into_iter()
            .try_fold(result, |value, to| value.cast(to, options))
            .map(Column::Value)
    }

    /// The intermediate result of `measure`, which must have the type that the plan declares.
    fn buffer(&self, call: &Message, measure: Measure, measures: &mut Measures) -> Result<Column> {
        let buffer = measure.buffer_types().to_vec();
        let mut is_struct = buffer.len() > 1;
        if let Some(declared) = call.optional("output_type", schema::TYPE)? {
            let fields = types::struct_fields(&declared)?;
            is_struct = fields.is_some();
            let fields = fields.unwrap_or_else(|| vec![declared]);
            let declared = fields.iter().map(|field| Ok(self.declared(field)?.data_type));
            if declared.collect::<Result<Vec<_>>>()? != buffer {
                let names: Vec<String> = buffer.iter().map(DataType::to_string).collect();
                return Err(unsupported!(
                    "an intermediate type other than ({}) for {measure}",
                    names.join(", ")
                ));
            }
        }
        let mut fields = measures.add(measure.partial(), &buffer);
        Ok(if is_struct { Column::Struct(fields) } else { Column::Value(fields.remove(0)) })
    }
}

impl Call {
    /// The measure over rows, or over buffers if it `merges`.
    fn measure(
        self,
        measures: &Measures,
        merges: bool,
        result: Option<DataType>,
    ) -> Result<Measure> {
        let Call { function, args, options } = self;
        if !merges {
            return Measure::new(measures.name(), function, args, options);
        }
        let result = result.or(args.first().map(Expr::data_type)).unwrap_or(DataType::Int64);
        Measure::merge(measures.name(), function, args, result, options)
    }

    /// The whole aggregate, computed so that a cast to `result` loses nothing and rounds once.
    fn in_type(self, result: DataType, measures: &mut Measures) -> Result<Expr> {
        use AggregateFunction::{Avg, Count, Sum};
        let Call { function, mut args, options } = self;
        if let ([value], Sum | Avg) = (&mut args[..], function)
            && value.data_type().is_integer()
            && (function == Avg || !result.is_integer())
        {
            *value = value.clone().cast(WIDE_INTEGER, options)?;
        }
        if function != Avg || !args.iter().any(|value| value.data_type().is_decimal()) {
            return measures.compute(function, &args, options);
        }
        let (sum, count) =
            (measures.compute(Sum, &args, options)?, measures.compute(Count, &args, options)?);
        let options = Options { zero_divisor: ZeroDivisor::Null, ..options };
        if result.is_float() {
            let operands = vec![
                sum.cast(DataType::Float64, options)?,
                count.cast(DataType::Float64, options)?,
            ];
            return Expr::call("divide", operands, options);
        }
        let operands = vec![sum, count.cast(WIDE_INTEGER, options)?];
        match result.is_decimal() {
            true => Expr::call_as("divide", operands, result, options),
            false => Expr::call("quotient", operands, options),
        }
    }
}
