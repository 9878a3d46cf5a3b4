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
mod rounds;

pub(crate) use build::{Builder, Built, Recipe};
pub use cache::JoinCache;
pub(crate) use cache::{Claim, Duty};
pub(crate) use leftovers::Leftovers;
pub(crate) use probe::{Prober, Sifter};
pub(crate) use rounds::{Rounds, Turn};

use crate::hosting::Crew;
use crate::{Batch, Column, Dictionary, Pool, Reservation, kernels};
use fusion_core::layout::KeyLayout;
use fusion_core::{Comparison, Condition, DataType, Result, Scalar};
use index::{Counts, Index};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) struct JoinTable {
    layout: KeyLayout,
    index: Index,
    /// The rows that have a key, in the order of its number. The first is the row of NULLs.
    /// Only a table that [lists](Recipe::lists) has the others.
    by_key: Vec<u32>,
    /// How many rows have a key that can match.
    keyed: usize,
    /// Where each number's rows end in `by_key`, unless each has one.
    ends: Option<Vec<u32>>,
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
    fn build(recipe: &Recipe, batches: Vec<Batch>, pool: &Pool, crew: &Crew) -> Result<JoinTable> {
        let Recipe { layout, types, pads, lists } = recipe;
        let rows = batches.iter().map(|batch| batch.rows).sum();
        let split = |mut keys: Batch| {
            (Batch { rows: keys.rows, columns: keys.columns.split_off(layout.parts.len()) }, keys)
        };
        let (mut kept, mut keys): (Vec<Batch>, Vec<Batch>) = batches.into_iter().map(split).unzip();
        let nulls = |types: &[DataType]| Batch {
            rows: 1,
            columns: types.iter().map(|&of| Column::scalar(&Scalar::Null, of)).collect(),
        };
        kept.push(nulls(&types[layout.parts.len()..]).slice(0, usize::from(*pads)));
        keys.push(nulls(&types[..layout.parts.len()]).slice(0, 0));
        let (kept, keys) = (Batch::concat_by(kept, crew)?, Batch::concat_by(keys, crew)?);

        let (index, numbers, counts) = Index::build(layout, &keys, *lists, pool, crew)?;
        let (by_key, ends) = rows_by_key(&numbers, counts, rows);
        let keyed =
            index::matchable(layout, &keys.columns).map_or(rows, |mask| kernels::count(&mask));
        let extents = layout
            .parts
            .iter()
            .zip(&keys.columns)
            .map(|(part, key)| part.null.is_none().then(|| index::extent(key))?);
        let listed = by_key.len() + ends.as_ref().map_or(0, Vec::len);
        // Strings that serve as keys get a hash each.
        let hashes =
            rows * size_of::<u64>() * kept.types().iter().filter(|of| of.is_view()).count();
        let bytes = kept.bytes() + hashes + listed * size_of::<u32>() + index.bytes();
        let columns = kept.columns.into_iter().map(Dictionary::new).collect();
        Ok(JoinTable {
            layout: layout.clone(),
            index,
            by_key,
            keyed,
            ends,
            columns,
            rows,
            bytes,
            extents: extents.collect(),
        })
    }

    /// Whether no row can match.
    pub fn is_empty(&self) -> bool {
        self.keyed == 0
    }

    /// Where in `by_key` the rows of a key's number are.
    #[inline]
    fn places(&self, number: u32) -> Range<usize> {
        match (&self.ends, number as usize) {
            (_, 0) => 0..0,
            (Some(ends), number) => ends[number - 1] as usize..ends[number] as usize,
            (None, number) => number..number + 1,
        }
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

/// A table's `by_key` and `ends`, from the number of each row's key. Of the `count` numbers,
/// `distinct` are in use.
fn rows_by_key(
    numbers: &[u32],
    Counts { count, distinct }: Counts,
    rows: usize,
) -> (Vec<u32>, Option<Vec<u32>>) {
    let keyed = || numbers.iter().enumerate().filter(|(_, number)| **number != 0);
    let mut by_key = vec![rows as u32; 1 + keyed().count()];
    let mut ends = (distinct < count || by_key.len() > 1 + count).then(|| {
        let mut starts = vec![0u32; 1 + count];
        keyed().for_each(|(_, &number)| starts[number as usize] += 1);
        starts.iter_mut().fold(1, |start, rows| start + std::mem::replace(rows, start));
        starts
    });
    for (row, &number) in keyed() {
        let place = ends.as_mut().map_or(number, |next| {
            next[number as usize] += 1;
            next[number as usize] - 1
        });
        by_key[place as usize] = row as u32;
    }
    (by_key, ends)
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
