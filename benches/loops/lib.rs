//! What the two programs share: the table, and how a query is timed and its answer printed.

use fusion::arrow_array::{ArrayRef, Date32Array, Decimal128Array, RecordBatch, StringViewArray};
use std::{hint::black_box, sync::Arc, time::Instant};
use tpchgen::generators::{LineItem, LineItemGenerator};

/// The rows of a batch.
pub const BATCH_ROWS: usize = 8192;
const RUNS: usize = 30;

/// For each row, a key and the unscaled numbers.
pub type Answer = Vec<(String, Vec<i128>)>;

/// A query over the table in the form `T`.
pub type Query<T> = fn(&T) -> Answer;

/// Prints a line for each query: its name, the seconds of its best run, and its answer.
pub fn measure<T: ?Sized>(lineitem: &T, queries: &[(&str, Query<T>)]) {
    for (name, query) in queries {
        let seconds = |_| {
            let start = Instant::now();
            black_box(query(black_box(lineitem)));
            start.elapsed().as_secs_f64()
        };
        let best = (0..RUNS).map(seconds).fold(f64::INFINITY, f64::min);
        println!("{name} {best} {:?}", query(lineitem));
    }
}

/// The columns that the queries read, at scale 1, in the types that `tpchgen-arrow` gives them.
pub fn lineitem() -> Vec<RecordBatch> {
    let mut items = LineItemGenerator::new(1.0, 1, 1).iter();
    let next = || Some(items.by_ref().take(BATCH_ROWS).collect::<Vec<_>>());
    let chunks = std::iter::from_fn(next).take_while(|rows| !rows.is_empty());
    let batches: Vec<RecordBatch> = chunks.map(|rows| batch(&rows)).collect();
    let shared = |batch: &RecordBatch| batch.clone().with_schema(batches[0].schema());
    batches.iter().map(shared).collect::<Result<_, _>>().expect("one schema")
}

fn batch(rows: &[LineItem<'static>]) -> RecordBatch {
    let decimal = |cents: fn(&LineItem) -> i64| -> ArrayRef {
        let values = Decimal128Array::from_iter_values(rows.iter().map(|row| cents(row).into()));
        Arc::new(values.with_precision_and_scale(15, 2).expect("a valid type"))
    };
    let text = |text: fn(&LineItem<'static>) -> &'static str| -> ArrayRef {
        Arc::new(StringViewArray::from_iter_values(rows.iter().map(text)))
    };
    let days = rows.iter().map(|row| row.l_shipdate.to_unix_epoch());
    let columns = [
        ("l_quantity", decimal(|row| row.l_quantity * 100)),
        ("l_extendedprice", decimal(|row| row.l_extendedprice.0)),
        ("l_discount", decimal(|row| row.l_discount.0)),
        ("l_tax", decimal(|row| row.l_tax.0)),
        ("l_returnflag", text(|row| row.l_returnflag)),
        ("l_linestatus", text(|row| row.l_linestatus)),
        ("l_shipdate", Arc::new(Date32Array::from_iter_values(days))),
    ];
    RecordBatch::try_from_iter(columns).expect("columns of one length")
}
