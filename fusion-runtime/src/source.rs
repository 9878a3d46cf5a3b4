//! Where rows come from.

use crate::{Column, JoinCache, Selection};
use fusion_core::{Condition, Field, Result, Statistics};
use std::sync::Arc;
use std::task::{Context, Poll};

/// The most rows in a batch: few enough that a pipeline's columns stay in the cache.
pub const BATCH_ROWS: usize = 4096;

/// A source ends a batch early once its strings reach about this many bytes.
pub const BATCH_BYTES: usize = 8 << 20;

/// What a query asks of a table.
#[derive(Debug, Clone)]
pub struct ScanRequest {
    /// The columns to read, found by name. There may be none, to count rows.
    pub columns: Vec<Field>,
    /// Rows that do not meet this may be left out.
    pub condition: Condition,
}

/// Data that a query can read.
pub trait Table: Send + Sync {
    /// Starts a scan with at least one and at most `workers` sources, which yield each row once
    /// between them. They take morsels from a common queue, so that none idles.
    fn scan(&self, request: &ScanRequest, workers: usize) -> Result<Vec<Box<dyn Source>>>;

    /// Estimates for the table and these of its columns. Joins are well ordered with the number of
    /// rows alone.
    fn statistics(&self, _columns: &[Field]) -> Result<Statistics> {
        Ok(Statistics::default())
    }

    /// Called as a run starts, once for each scan that it may make. A table that can be read only
    /// once learns from it whether to keep its rows.
    fn announce_scan(&self) {}

    /// Where to keep the join tables that are built from it, if its rows never change.
    fn joins(&self) -> Option<&JoinCache> {
        None
    }
}

/// A batch that a [`Source`] has moved to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// Its rows, at most [`BATCH_ROWS`]. A source that only skipped data may report 0, to keep
    /// each step short.
    pub rows: usize,
    /// The place of its morsel in the table, by which a parallel run restores the order.
    /// One source yields all of a morsel's batches, in order.
    pub morsel: u64,
}

/// What a query reads of a nested value. It is NULL where the value is.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Part {
    /// A struct's field at a position.
    Field(usize),
    /// The number of an array's elements or a map's entries, as `i32`.
    Size,
    /// The array of a map's keys.
    Keys,
    /// The array of its values.
    Values,
    /// A map's value for the first key that equals the one row of this flat column, or NULL.
    /// Equal keys of its type have equal bytes.
    ValueOf(Column),
}

/// One worker's share of a scan. Columns are read on demand, so a column costs little or nothing
/// for rows that a filter has already dropped.
pub trait Source: Send {
    /// Moves to the next batch, past any column of this one that was not read.
    fn advance(&mut self) -> Result<Option<Position>>;

    /// The same for a source that can wait without holding a thread. It is what a run calls.
    fn poll_advance(&mut self, _cx: &mut Context<'_>) -> Poll<Result<Option<Position>>> {
        Poll::Ready(self.advance())
    }

    /// Reads the requested column at `index` for the current batch, in the requested type: all
    /// rows, or those in `selection`, which ascend without repeats. It is called at most once for
    /// a column and batch.
    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column>;

    /// A part of each value of a nested column, for the rows that [`Source::column`] would give,
    /// if that costs less than the whole. It may be asked for several, and then for the whole.
    fn part(
        &mut self,
        _index: usize,
        _part: &Part,
        _selection: Option<&Selection>,
    ) -> Result<Option<Column>> {
        Ok(None)
    }

    /// The memory that its buffers take, which counts against the run's limit.
    fn bytes(&self) -> usize {
        0
    }
}

impl<T: Table + ?Sized> Table for Arc<T> {
    fn scan(&self, request: &ScanRequest, workers: usize) -> Result<Vec<Box<dyn Source>>> {
        T::scan(self, request, workers)
    }

    fn statistics(&self, columns: &[Field]) -> Result<Statistics> {
        T::statistics(self, columns)
    }

    fn announce_scan(&self) {
        T::announce_scan(self)
    }

    fn joins(&self) -> Option<&JoinCache> {
        T::joins(self)
    }
}
