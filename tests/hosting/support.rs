//! Tables and queries of numbers.

use fusion::arrow_array::{Int64Array, RecordBatch, RecordBatchIterator};
use fusion::arrow_array::{cast::AsArray, types::Int64Type};
use fusion::arrow_schema::ArrowError;
use fusion::{AggregateFunction, Compiled, DataType, Expr, Field, Inputs, Measure, MemoryTable};
use fusion::{Join, JoinKey, JoinKind, Options, Plan, Query, ReaderTable, Side};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A batch with the column `x`.
pub fn numbers(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("x", Arc::new(Int64Array::from_iter_values(values)) as _)])
        .unwrap()
}

/// The numbers from 0, in batches of `rows`.
pub fn counting(rows: i64) -> impl Iterator<Item = RecordBatch> + Send {
    (0..).map(move |batch| numbers(batch * rows..(batch + 1) * rows))
}

/// A table of a reader, and how many batches have been read.
pub fn reader(
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
) -> (ReaderTable, Arc<AtomicUsize>) {
    let read = Arc::new(AtomicUsize::new(0));
    let count = read.clone();
    let batches = batches.inspect(move |_| _ = count.fetch_add(1, Relaxed));
    (ReaderTable::new(Box::new(RecordBatchIterator::new(batches, numbers([]).schema()))), read)
}

pub fn in_memory(batches: impl IntoIterator<Item = RecordBatch>) -> Inputs {
    Inputs::new().table("t", MemoryTable::new(batches))
}

pub fn scan(table: &str) -> Plan {
    Plan::scan(table, vec![Field::new("x", DataType::Int64, false)])
}

/// The column of [`scan`].
pub fn x() -> Expr {
    Expr::column(0, DataType::Int64)
}

pub fn evens() -> Plan {
    scan("t").filter(x().modulo(2).unwrap().equals(0).unwrap()).unwrap()
}

pub fn measure(name: &str, function: AggregateFunction, arg: Expr) -> Measure {
    Measure::new(name, function, vec![arg], Options::ANSI).unwrap()
}

/// Joins on the first columns, with the right side in a table.
pub fn join(left: Plan, right: Plan, kind: JoinKind) -> Plan {
    let keys = vec![JoinKey { left: x(), right: x(), null_safe: false }];
    let join = Join { kind, keys, condition: None, build: Side::Right, keeps_order: false };
    left.join(right, join).unwrap()
}

pub fn query(plan: Plan) -> Query {
    Query::new(plan, vec![]).unwrap()
}

pub fn compile(plan: Plan) -> Compiled {
    fusion::jit::compile(&query(plan)).unwrap()
}

/// The values of one column of `i64`.
pub fn column(batches: &[RecordBatch], position: usize) -> Vec<i64> {
    let values =
        |batch: &RecordBatch| batch.column(position).as_primitive::<Int64Type>().values().to_vec();
    batches.iter().flat_map(values).collect()
}

pub fn values<E: std::fmt::Debug>(
    batches: impl IntoIterator<Item = Result<RecordBatch, E>>,
) -> Vec<i64> {
    column(&batches.into_iter().collect::<Result<Vec<_>, _>>().unwrap(), 0)
}

#[track_caller]
pub fn fails<T>(outcome: Result<T, impl ToString>, wanted: &str) {
    let message = outcome.err().expect("an error").to_string();
    assert!(message.contains(wanted), "{message}");
}
