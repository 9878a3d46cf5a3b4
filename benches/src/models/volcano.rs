//! A row-at-a-time interpreter. Each operator and expression is one virtual call a row.
//!
//! Rows are one reused array of unboxed values, types are settled before the first row, and
//! nothing is allocated for a row.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray, RecordBatch};
use foldhash::HashMap;

use crate::query::{Function, Setting, Totals, Tree};

type Value = Option<i64>;
type Row = [Value; 4];
type Expression = Box<dyn Fn(&Row) -> Value>;
type Reader<'a> = Box<dyn Fn(usize) -> Value + 'a>;

trait Operator {
    /// Fills in the next row, if there is one.
    fn next(&mut self, row: &mut Row) -> bool;
}

fn expression(tree: &Tree) -> Expression {
    fn binary(a: &Tree, b: &Tree, apply: impl Fn(i64, i64) -> i64 + 'static) -> Expression {
        // Reading a column in place saves a call for most operands.
        match (a, b) {
            (&Tree::Column(a), &Tree::Column(b)) => {
                Box::new(move |row| Some(apply(row[a]?, row[b]?)))
            }
            (&Tree::Column(a), &Tree::Literal(b)) => {
                Box::new(move |row| Some(apply(row[a]?, b.into())))
            }
            (a, &Tree::Column(b)) => {
                let a = expression(a);
                Box::new(move |row| Some(apply(a(row)?, row[b]?)))
            }
            (a, b) => {
                let (a, b) = (expression(a), expression(b));
                Box::new(move |row| Some(apply(a(row)?, b(row)?)))
            }
        }
    }
    match tree {
        &Tree::Column(at) => Box::new(move |row| row[at]),
        &Tree::Literal(value) => Box::new(move |_| Some(value.into())),
        Tree::Call(Function::Add, a, b) => binary(a, b, i64::wrapping_add),
        Tree::Call(Function::Multiply, a, b) => binary(a, b, i64::wrapping_mul),
        Tree::Call(Function::Less, a, b) => binary(a, b, |a, b| (a < b).into()),
    }
}

struct Scan<'a> {
    batches: std::slice::Iter<'a, RecordBatch>,
    columns: Vec<usize>,
    readers: Vec<(usize, Reader<'a>)>,
    rows: std::ops::Range<usize>,
}

fn reader(array: &ArrayRef) -> Reader<'_> {
    fn typed<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &PrimitiveArray<T>) -> Reader<'_> {
        let values = &array.values()[..];
        match array.nulls() {
            None => Box::new(|row| Some(values[row].into())),
            Some(nulls) => Box::new(|row| nulls.is_valid(row).then(|| values[row].into())),
        }
    }
    array
        .as_primitive_opt::<Int32Type>()
        .map_or_else(|| typed(array.as_primitive::<Int64Type>()), typed)
}

impl Operator for Scan<'_> {
    fn next(&mut self, row: &mut Row) -> bool {
        loop {
            if let Some(at) = self.rows.next() {
                self.readers.iter().for_each(|(column, read)| row[*column] = read(at));
                return true;
            }
            let Some(batch) = self.batches.next() else { return false };
            self.readers = self.columns.iter().map(|&at| (at, reader(batch.column(at)))).collect();
            self.rows = 0..batch.num_rows();
        }
    }
}

struct Filter<'a> {
    input: Box<dyn Operator + 'a>,
    predicate: Expression,
}

impl Operator for Filter<'_> {
    fn next(&mut self, row: &mut Row) -> bool {
        while self.input.next(row) {
            if (self.predicate)(row) == Some(1) {
                return true;
            }
        }
        false
    }
}

fn aggregate(input: &mut dyn Operator, key: Option<usize>, value: &Expression) -> Totals {
    let (mut row, mut only, mut groups) = (Row::default(), None, HashMap::default());
    while input.next(&mut row) {
        let total: &mut Value = match key {
            Some(key) => groups.entry(row[key]).or_default(),
            None => &mut only,
        };
        if let Some(value) = value(&row) {
            *total = Some(total.unwrap_or(0).wrapping_add(value));
        }
    }
    let groups = groups.into_iter().map(|(key, total)| (key.unwrap_or(0) as i32, total));
    groups.chain(key.is_none().then_some((0, only))).collect()
}

pub fn run(setting: &Setting, table: &[RecordBatch]) -> Totals {
    let scan =
        Scan { batches: table.iter(), columns: setting.columns(), readers: Vec::new(), rows: 0..0 };
    let filter = Filter { input: Box::new(scan), predicate: expression(&setting.predicate()) };
    // An interpreter gets its plan at run time, so rustc must not see through it.
    let mut plan = std::hint::black_box::<Box<dyn Operator>>(Box::new(filter));
    aggregate(&mut *plan, setting.key(), &expression(&setting.value()))
}
