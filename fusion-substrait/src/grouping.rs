//! The keys of an aggregate, its grouping sets, and its measures of distinct values.

use crate::combine::numbered;
use crate::relation::{Column, Relation};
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
            return self.grouped(aggregate, &input, keys);
        }
        if keys.len() > MOST_SET_KEYS {
            return Err(unsupported!("grouping sets of more than {MOST_SET_KEYS} keys"));
        }
        let input = Relation { plan: self.with_added(input.plan), ..input };
        let common = aggregate.optional("common", schema::COMMON)?;
        let (is_datafusion, has_emit) =
            (self.producer == Producer::DataFusion, common.is_some_and(|own| own.has("emit")));
        let mut plans = Vec::new();
        for (index, set) in sets.iter().enumerate() {
            let Relation { plan, mut columns } = self.grouped(
                aggregate,
                &input,
                set.iter().map(|&key| keys[key].clone()).collect(),
            )?;
            let measures = columns.split_off(set.len());
            let key = |key: usize| match set.iter().position(|&own| own == key) {
                Some(at) => columns[at].clone().value(),
                None => Ok(Expr::null(keys[key].data_type())),
            };
            let mut values: Vec<_> =
                (0..keys.len()).map(key).chain(measures.into_iter().map(Column::value)).collect();
            // DataFusion means its own column: a bit for each key that the set lacks.
            let number = if is_datafusion {
                absent_keys(set, keys.len())
            } else {
                Expr::literal(Scalar::Int(index as i128), DataType::Int32)
            };
            values
                .insert(if is_datafusion && !has_emit { keys.len() } else { values.len() }, number);
            plans.push(plan.project(numbered(values.into_iter())?)?);
        }
        Relation::of(Plan::union(plans)?)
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
