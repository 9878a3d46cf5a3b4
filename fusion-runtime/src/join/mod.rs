//! Hash joins: the table that a pipeline builds, and the steps that read it.
//!
//! A table's columns reach the probing pipeline as dictionaries, with the matching rows as codes.
//! So a column is gathered only if and when a step needs it, and an expression or a group key of a
//! small table's columns costs once a row of that table.

mod build;
mod cache;
mod entries;
mod index;
mod leftovers;
mod probe;
mod ranks;
mod rounds;
mod rows;

pub(crate) use build::{Builder, Built, Recipe};
pub use cache::JoinCache;
pub(crate) use cache::{Claim, Duty};
pub(crate) use leftovers::Leftovers;
pub(crate) use probe::{Prober, Sifter};
pub(crate) use rounds::{Rounds, Turn};

use crate::hosting::Crew;
use crate::{Batch, Column, Dictionary, Pool, Reservation, kernels};
use fusion_core::layout::KeyLayout;
use fusion_core::{Comparison, Condition, Result, Scalar};
use index::Index;
use rows::RowsByKey;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) struct JoinTable {
    layout: KeyLayout,
    index: Index,
    /// Only a table that [lists](Recipe::lists) may be asked for these.
    by_key: RowsByKey,
    /// How many rows have a key that can match.
    keyed: usize,
    /// The kept columns. After the last row comes one of NULLs, if a join pads with it.
    columns: Vec<Arc<Dictionary>>,
    rows: usize,
    /// About how much memory it takes.
    bytes: usize,
    /// The range of each key column, where it is known and NULL matches nothing.
    extents: Vec<Option<(i64, i64)>>,
}

impl JoinTable {
    /// Builds a table at its exact size.
    fn build(
        recipe: &Recipe,
        mut batches: Vec<Batch>,
        pool: &Pool,
        crew: &Crew,
    ) -> Result<JoinTable> {
        let Recipe { layout, types, pads, lists } = recipe;
        let rows = batches.iter().map(|batch| batch.rows).sum();
        let nulls = types.iter().map(|&of| Column::scalar(&Scalar::Null, of)).collect();
        batches.push(Batch { rows: 1, columns: nulls }.slice(0, usize::from(*pads)));
        let mut kept = Batch::concat_by(batches, crew)?;
        let keys = kept.columns.drain(..layout.parts.len());
        let columns = keys.map(|key| key.slice(0, rows).without_needless_validity()).collect();
        let keys = Batch { rows, columns };

        let parts = layout.parts.iter().zip(&keys.columns);
        let extents = Vec::from_iter(
            parts.map(|(part, key)| part.null.is_none().then(|| ranks::extent(key))?),
        );
        let (index, numbers, counts) = Index::build(layout, &keys, &extents, *lists, pool, crew)?;
        let by_key = RowsByKey::new(&numbers, counts, rows);
        let keyed =
            index::matchable(layout, &keys.columns).map_or(rows, |mask| kernels::count(&mask));
        // Strings that serve as keys get a hash each.
        let hashes =
            rows * size_of::<u64>() * kept.types().iter().filter(|of| of.is_view()).count();
        let bytes = kept.bytes() + hashes + by_key.bytes() + index.bytes();
        let columns = kept.columns.into_iter().map(Dictionary::new).collect();
        Ok(JoinTable {
            layout: layout.clone(),
            index,
            by_key,
            keyed,
            columns,
            rows,
            bytes,
            extents,
        })
    }

    /// Whether no row can match.
    pub fn is_empty(&self) -> bool {
        self.keyed == 0
    }

    /// The columns of some rows.
    fn columns(&self, rows: Vec<u32>) -> Result<Vec<Column>> {
        let rows = arrow_buffer::ScalarBuffer::from(rows);
        self.columns.iter().map(|column| Column::encoded(rows.clone(), column.clone())).collect()
    }

    /// What the scanned column `column` must meet to match the key's part `part`.
    pub fn condition(&self, part: usize, column: usize) -> Condition {
        let compare = |how, value: i64| Condition::Compare(column, how, Scalar::Int(value.into()));
        let bounds = |(least, greatest)| {
            [compare(Comparison::GreaterOrEqual, least), compare(Comparison::LessOrEqual, greatest)]
        };
        Condition::All(self.extents[part].into_iter().flat_map(bounds).collect())
    }
}

/// A table, and for one run which of its rows have matched.
pub(crate) struct Joined {
    pub table: Arc<JoinTable>,
    matched: std::sync::OnceLock<Vec<AtomicBool>>,
    /// Counts the table, unless runs share it.
    _held: Option<Reservation>,
}

impl Joined {
    pub fn new(table: Arc<JoinTable>, pool: Option<&Pool>) -> Arc<Joined> {
        let mut held = pool.map(Pool::reservation);
        held.iter_mut().for_each(|held| held.set(table.bytes + table.rows));
        Arc::new(Joined { table, matched: Default::default(), _held: held })
    }

    fn matched(&self) -> &[AtomicBool] {
        self.matched.get_or_init(|| (0..self.table.rows).map(|_| AtomicBool::new(false)).collect())
    }
}
