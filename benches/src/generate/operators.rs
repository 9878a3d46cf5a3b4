//! The tables of the operator queries.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
use fastrand::Rng;

use crate::write::RowGroups;

/// The rows of `keys`.
const KEYS: i64 = 1 << 16;

type Column = (&'static str, fn(i64) -> i64);

fn noise(seed: i64) -> i64 {
    Rng::with_seed(seed as u64).i64(..)
}

fn table(rows: usize, columns: &'static [Column]) -> RowGroups {
    RowGroups::of_size(rows as f64 * 8.0, move |part, parts| {
        let ids = (rows * part / parts) as i64..(rows * (part + 1) / parts) as i64;
        let column = |&(name, value): &Column| {
            (
                name,
                Arc::new(Int64Array::from_iter_values(ids.clone().map(value))) as ArrayRef,
                false,
            )
        };
        let batch = RecordBatch::try_from_iter_with_nullable(columns.iter().map(column));
        let batch = batch.expect("equal lengths");
        let schema = batch.schema();
        Box::new(RecordBatchIterator::new([Ok(batch)], schema))
    })
}

/// A million rows at scale 1.
pub fn facts(scale: f64) -> RowGroups {
    let columns: &[Column] = &[
        ("wide", noise),
        ("narrow", |id| noise(id) >> 8 & 255),
        ("key_id", |id| noise(id) >> 16 & (KEYS - 1)),
        ("amount", |id| noise(id) >> 32 & 0xfffff),
    ];
    table((1e6 * scale) as usize, columns)
}

/// Has the `wide` values of every other row of `facts`, and as many others.
pub fn others(scale: f64) -> RowGroups {
    table((1e6 * scale) as usize, &[("other", |id| noise(2 * id)), ("weight", |id| id % 1000)])
}

pub fn keys() -> RowGroups {
    table(KEYS as usize, &[("id", |id| id), ("factor", |id| noise(id) & 255)])
}
