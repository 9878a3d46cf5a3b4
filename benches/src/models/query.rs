//! The one query that every model runs, and its table.
//!
//! ```sql
//! SELECT key, sum((a * b + a) * b + a ...) FROM facts WHERE chance < :percent GROUP BY key
//! ```
//!
//! Arithmetic wraps. With one group there is no `GROUP BY`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch};
use fastrand::Rng;

pub const CHANCE: usize = 0;
pub const KEY: usize = 1;
pub const A: usize = 2;
pub const B: usize = 3;

const BATCH_ROWS: usize = 1 << 16;

/// Each key that has a row, and its sum.
pub type Totals = Vec<(i32, Option<i64>)>;

/// One point of a sweep.
#[derive(Clone, Copy)]
pub struct Setting {
    pub rows: usize,
    /// The share of rows that the filter keeps.
    pub percent: i32,
    /// The share of rows in which `a` is NULL.
    pub null_percent: u8,
    pub groups: i32,
    /// How often the value is multiplied by `b` and has `a` added.
    pub steps: usize,
}

/// What the interpreters walk.
pub enum Tree {
    Column(usize),
    Literal(i32),
    Call(Function, Box<Tree>, Box<Tree>),
}

#[derive(Clone, Copy)]
pub enum Function {
    Add,
    Multiply,
    Less,
}

impl Setting {
    pub fn predicate(&self) -> Tree {
        Tree::Call(Function::Less, Tree::Column(CHANCE).into(), Tree::Literal(self.percent).into())
    }

    pub fn value(&self) -> Tree {
        (0..self.steps).fold(Tree::Column(A), |value, _| {
            let product = Tree::Call(Function::Multiply, value.into(), Tree::Column(B).into());
            Tree::Call(Function::Add, product.into(), Tree::Column(A).into())
        })
    }

    pub fn key(&self) -> Option<usize> {
        (self.groups > 1).then_some(KEY)
    }

    /// The columns that the query reads.
    pub fn columns(&self) -> Vec<usize> {
        [CHANCE, A, B].into_iter().chain(self.key()).collect()
    }

    pub fn table(&self) -> Vec<RecordBatch> {
        let random = &mut Rng::with_seed(0);
        let batch = |start: usize| {
            let rows = 0..BATCH_ROWS.min(self.rows - start);
            let mut below = |end| -> ArrayRef {
                Arc::new(Int32Array::from_iter_values(rows.clone().map(|_| random.i32(0..end))))
            };
            let (chance, key) = (below(100), below(self.groups));
            let mut numbers = |null_percent| -> ArrayRef {
                let value = |_| (random.u8(..100) >= null_percent).then(|| random.i64(0..1000));
                Arc::new(Int64Array::from_iter(rows.clone().map(value)))
            };
            let (a, b) = (numbers(self.null_percent), numbers(0));
            let columns =
                [("chance", chance, false), ("key", key, false), ("a", a, true), ("b", b, false)];
            RecordBatch::try_from_iter_with_nullable(columns).expect("equal lengths")
        };
        (0..self.rows).step_by(BATCH_ROWS).map(batch).collect()
    }
}
