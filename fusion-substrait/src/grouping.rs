//! The keys of an aggregate, its grouping sets, and its measures of distinct values.

use crate::combine::numbered;
use crate::relation::Relation;
use crate::{message::Message, plan::Converter, producer::Producer, schema};
use fusion_core::{DataType, Expr, Measure, Options, Plan, Result, Scalar, invalid, unsupported};

/// The most keys that grouping sets may have between them.
const MOST_SET_KEYS: usize = 32;

impl Converter<'_> {
    /// Reads an `AggregateRel`.
    pub fn aggregate(&mut self, aggregate: &Message) -> Result<Relation> {
        let input = self.input(aggregate)?;
        let (keys, sets) = self.grouping_sets(aggregate, &input)?;
        if sets.len() < 2 {
            return self.grouped(aggregate, &input, keys, None);
        }
        if keys.len() > MOST_SET_KEYS {
            return Err(unsupported!("grouping sets of more than {MOST_SET_KEYS} keys"));
        }
        let is_datafusion = self.producer == Producer::DataFusion;
        // DataFusion means its own column: a bit for each key that the set lacks.
        let label = |index: usize| match is_datafusion {
            true => absent_keys(&sets[index], keys.len()),
            false => ordinal(index),
        };
        let rows = self.with_added(input.plan);
        let own = (0..rows.schema().len()).map(|at| rows.column(at)).collect::<Result<Vec<_>>>()?;
        // A row's own columns, its keys in one set, that set's label and number, and whether it is a row.
        let copy = |index: usize, is_row: bool| {
            let value = |value: &Expr, is_kept| {
                Ok(if is_kept { value.clone() } else { Expr::null(value.data_type()) })
            };
            let keys =
                keys.iter().enumerate().map(|(at, key)| value(key, sets[index].contains(&at)));
            let marks = [label(index), ordinal(index), Ok(Expr::boolean(is_row))];
            numbered(own.iter().map(|column| value(column, is_row)).chain(keys).chain(marks))
        };
        let mut plan =
            rows.expand((0..sets.len()).map(|index| copy(index, true)).collect::<Result<_>>()?)?;
        // A set without keys has its group even without rows.
        let totals =
            (0..sets.len()).filter(|&index| sets[index].is_empty()).map(|index| copy(index, false));
        let (totals, mut only) = (totals.collect::<Result<Vec<_>>>()?, None);
        if !totals.is_empty() {
            plan = Plan::union(vec![plan, Plan::one_row().expand(totals)?])?;
            only = Some(plan.column(plan.schema().len() - 1)?);
        }
        let copied = (own.len()..own.len() + keys.len() + 2)
            .map(|at| plan.column(at))
            .collect::<Result<_>>()?;
        let mut result = self.grouped(aggregate, &Relation { plan, ..input }, copied, only)?;
        result.columns.remove(keys.len() + 1);
        let has_emit =
            aggregate.optional("common", schema::COMMON)?.is_some_and(|own| own.has("emit"));
        if !is_datafusion || has_emit {
            result.columns[keys.len()..].rotate_left(1);
        }
        Ok(result)
    }

    /// All keys, and the positions of each set's. They stand in the relation, or in older plans in
    /// its groupings, or in both.
    fn grouping_sets(
        &mut self,
        aggregate: &Message,
        input: &Relation,
    ) -> Result<(Vec<Expr>, Vec<Vec<usize>>)> {
        let groupings = aggregate.children("groupings", schema::GROUPING)?;
        // DataFusion repeats a key for each set that has it, and yet gives it one column.
        let mut keys = match self.producer == Producer::DataFusion && groupings.len() > 1 {
            true if groupings.iter().any(|own| own.has("grouping_expressions")) => Vec::new(),
            _ => self.operands(aggregate, "grouping_expressions", input)?,
        };
        let (is_old, mut sets) = (keys.is_empty(), Vec::new());
        for grouping in &groupings {
            let mut set = grouping.ints::<usize>("expression_references")?;
            if is_old && grouping.has("grouping_expressions") {
                set.clear();
                for key in self.operands(grouping, "grouping_expressions", input)? {
                    let known = keys
                        .iter()
                        .take(MOST_SET_KEYS)
                        .position(|own| groupings.len() > 1 && *own == key);
                    set.push(known.unwrap_or(keys.len()));
                    keys.extend(known.is_none().then_some(key));
                }
            }
            set.sort_unstable();
            set.dedup();
            sets.push(set);
        }
        let used: std::collections::BTreeSet<usize> = sets.iter().flatten().copied().collect();
        match used.into_iter().eq(0..keys.len()) {
            true => Ok((keys, sets)),
            false => {
                Err(invalid!("a grouping must refer to each grouping expression of its aggregate"))
            }
        }
    }
}

fn ordinal(index: usize) -> Result<Expr> {
    Expr::literal(Scalar::Int(index as i128), DataType::Int32)
}

/// In the type that holds DataFusion's unsigned one.
fn absent_keys(set: &[usize], keys: usize) -> Result<Expr> {
    let bits = (0..keys).fold(0, |bits, key| bits << 1 | i128::from(!set.contains(&key)));
    let of = match keys {
        ..=8 => DataType::Int16,
        9..=16 => DataType::Int32,
        _ => DataType::Int64,
    };
    Expr::literal(Scalar::Int(bits), of)
}

/// The keys and measures of an aggregate that sees each distinct argument of a group once. The
/// measures stand for one call, so they share their arguments and their filter.
pub fn of_distinct(rows: Plan, keys: &[Expr], measures: &[Measure]) -> Result<Plan> {
    let mut operands: Vec<Expr> = Vec::new();
    for measure in measures {
        if measure.merges() || measure.is_partial() {
            return Err(unsupported!("a phase of an aggregate of DISTINCT values"));
        }
        operands.extend(measure.args().iter().chain(measure.condition()).cloned());
    }
    // An argument is not evaluated, and tells no rows apart, where the filter drops its row.
    let filter = measures.first().and_then(Measure::condition);
    let guarded = |value: &Expr| match filter {
        Some(filter) => Expr::call(
            "case",
            vec![filter.clone(), value.clone(), Expr::null(value.data_type())],
            Options::ANSI,
        ),
        None => Ok(value.clone()),
    };
    let all = keys.iter().cloned().map(Ok).chain(operands.iter().map(guarded));
    let distinct = rows.aggregate(numbered(all)?, Vec::new())?;
    let restated = |operand: &Expr| {
        distinct.column(keys.len() + operands.iter().position(|own| own == operand).unwrap_or(0))
    };
    let measures = measures.iter().map(|measure| measure.map(&restated)).collect::<Result<_>>()?;
    let keys = numbered((0..keys.len()).map(|at| distinct.column(at)))?;
    distinct.aggregate(keys, measures)
}
