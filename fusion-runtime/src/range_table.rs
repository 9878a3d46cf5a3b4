//! A table of evenly spaced integers.

use crate::{BATCH_ROWS, Column, Position, ScanRequest, Selection, Source, Table, kernels, simd};
use fusion_core::{DataType, Field, Result, Statistics};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One `i64` column, under any name. The numbers wrap if they leave that type.
#[derive(Debug, Clone, Copy)]
pub struct RangeTable {
    /// The first number.
    pub first: i64,
    /// What each adds to the one before.
    pub step: i64,
    /// How many there are.
    pub count: u64,
}

impl Table for RangeTable {
    fn statistics(&self, _: &[Field]) -> Result<Statistics> {
        Ok(Statistics::of_rows(self.count))
    }

    fn scan(&self, _: &ScanRequest, workers: usize) -> Result<Vec<Box<dyn Source>>> {
        let taken = Arc::new(AtomicU64::new(0));
        let source = |_| Box::new(Numbers { table: *self, taken: taken.clone(), batch: 0..0 }) as _;
        Ok((0..workers).map(source).collect())
    }
}

struct Numbers {
    table: RangeTable,
    /// How many batches all workers have taken. Each is a morsel.
    taken: Arc<AtomicU64>,
    batch: std::ops::Range<u64>,
}

impl Source for Numbers {
    fn advance(&mut self) -> Result<Option<Position>> {
        let morsel = self.taken.fetch_add(1, Relaxed);
        let row = |batch: u64| batch.saturating_mul(BATCH_ROWS as u64).min(self.table.count);
        self.batch = row(morsel)..row(morsel + 1);
        let rows = (self.batch.end - self.batch.start) as usize;
        Ok((rows > 0).then_some(Position { rows, morsel }))
    }

    fn column(&mut self, _: usize, selection: Option<&Selection>) -> Result<Column> {
        let RangeTable { first, step, .. } = self.table;
        let first = first.wrapping_add(step.wrapping_mul(self.batch.start as i64));
        let all = numbers(first, step, (self.batch.end - self.batch.start) as u32);
        Ok(Column::new(DataType::Int64, selection.map(|rows| rows.gather(&all)).unwrap_or(all)))
    }
}

simd! {
    fn numbers(first: i64, step: i64, count: u32) -> Vec<i64> {
        kernels::collect((0..count).map(|row| first.wrapping_add(step.wrapping_mul(row.into()))))
    }
}
