//! A vectorised interpreter. Each operator and expression is one arrow-rs kernel call a batch.
//!
//! Batches stay in the cache, a filter's rows are found once for all columns, only columns that
//! are still needed are filtered, and an intermediate result is overwritten by the next.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_arith::{aggregate, arity, numeric};
use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int32Array, Int64Array, RecordBatch};
use arrow_ord::cmp;
use arrow_select::filter::FilterBuilder;
use foldhash::HashMap;

use crate::query::{CHANCE, Function, Setting, Totals, Tree};

const VECTOR_ROWS: usize = 4096;

fn evaluate(tree: &Tree, columns: &[ArrayRef]) -> Result<ArrayRef> {
    let (function, a, b) = match tree {
        Tree::Column(at) => return Ok(columns[*at].clone()),
        Tree::Literal(_) => bail!("a literal stands alone"),
        Tree::Call(function, a, b) => (function, evaluate(a, columns)?, &**b),
    };
    match (function, b) {
        (Function::Less, &Tree::Literal(b)) => {
            Ok(Arc::new(cmp::lt(&a, &Int32Array::new_scalar(b))?))
        }
        (Function::Less, b) => Ok(Arc::new(cmp::lt(&a, &evaluate(b, columns)?)?)),
        (Function::Add, b) => {
            arithmetic(a, &evaluate(b, columns)?, i64::wrapping_add, numeric::add_wrapping)
        }
        (Function::Multiply, b) => {
            arithmetic(a, &evaluate(b, columns)?, i64::wrapping_mul, numeric::mul_wrapping)
        }
    }
}

type Kernel = fn(
    &dyn arrow_array::Datum,
    &dyn arrow_array::Datum,
) -> Result<ArrayRef, fusion::arrow_schema::ArrowError>;

/// Works in place if nothing else holds `a`.
fn arithmetic(
    a: ArrayRef,
    b: &ArrayRef,
    apply: impl Fn(i64, i64) -> i64,
    kernel: Kernel,
) -> Result<ArrayRef> {
    if Arc::strong_count(&a) > 1 {
        return Ok(kernel(&a, b)?);
    }
    let own = a.as_primitive::<Int64Type>().clone();
    drop(a);
    match arity::binary_mut(own, b.as_primitive::<Int64Type>(), apply) {
        Ok(result) => Ok(Arc::new(result?)),
        Err(shared) => Ok(kernel(&shared, b)?),
    }
}

#[derive(Default)]
struct Groups {
    numbers: HashMap<i32, u32>,
    sums: Vec<i64>,
    has_value: Vec<bool>,
    /// The group of each row of the current vector.
    found: Vec<u32>,
}

impl Groups {
    fn add(&mut self, keys: &Int32Array, values: &Int64Array) {
        self.found.clear();
        self.found.extend(keys.values().iter().map(|&key| {
            let next = self.numbers.len() as u32;
            *self.numbers.entry(key).or_insert(next)
        }));
        self.sums.resize(self.numbers.len(), 0);
        self.has_value.resize(self.numbers.len(), false);
        let add = |row: usize| {
            let group = self.found[row] as usize;
            self.sums[group] = self.sums[group].wrapping_add(values.values()[row]);
            self.has_value[group] = true;
        };
        match values.nulls() {
            Some(nulls) => nulls.valid_indices().for_each(add),
            None => (0..values.len()).for_each(add),
        }
    }

    fn totals(&self) -> impl Iterator<Item = (i32, Option<i64>)> {
        let total = |group: usize| self.has_value[group].then(|| self.sums[group]);
        self.numbers.iter().map(move |(&key, &group)| (key, total(group as usize)))
    }
}

pub fn run(setting: &Setting, table: &[RecordBatch]) -> Result<Totals> {
    let (predicate, value, mut needed) = (setting.predicate(), setting.value(), setting.columns());
    needed.retain(|&column| column != CHANCE);
    let (mut only, mut groups) = (None, Groups::default());
    for batch in table {
        for start in (0..batch.num_rows()).step_by(VECTOR_ROWS) {
            let rows = VECTOR_ROWS.min(batch.num_rows() - start);
            let mut columns: Vec<_> =
                batch.columns().iter().map(|own| own.slice(start, rows)).collect();
            let kept =
                FilterBuilder::new(evaluate(&predicate, &columns)?.as_boolean()).optimize().build();
            for &column in &needed {
                columns[column] = kept.filter(&columns[column])?;
            }
            let values = evaluate(&value, &columns)?;
            let values = values.as_primitive::<Int64Type>();
            match setting.key() {
                Some(key) => groups.add(columns[key].as_primitive::<Int32Type>(), values),
                None => {
                    only = only.into_iter().chain(aggregate::sum(values)).reduce(i64::wrapping_add)
                }
            }
        }
    }
    Ok(groups.totals().chain(setting.key().is_none().then_some((0, only))).collect())
}
