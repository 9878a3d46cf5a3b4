//! The kernels that keep a [`Fold`]'s state for each group, beside the table's records.

mod bloom;
mod collect;
mod frequencies;
mod moments;
mod objects;
mod pick;
mod quantiles;
mod scala_set;
mod sketch;

use super::GroupTable;
use crate::{BATCH_BYTES, Column, Owner, Selection, for_width, kernels};
use fusion_core::layout::{Combine, GroupLayout};
use fusion_core::{DataType, Error, Fold, Result};
use moments::Floats;
use objects::Objects;
use std::sync::Arc;

/// The rows of a batch that count, in order.
struct Rows<'a> {
    /// The record of each.
    groups: &'a [u32],
    /// Flat, and without NULLs but for the value of a pick.
    inputs: &'a [Column],
}

/// The state of one fold for every record.
trait Keeper: Send + Sync {
    /// Gives this many records a state.
    fn grow_to(&mut self, records: usize);

    /// Takes in values.
    fn update(&mut self, rows: &Rows<'_>);

    /// Takes in the columns of other states.
    fn merge(&mut self, rows: &Rows<'_>) -> Result<()>;

    /// One of those columns. `table` keeps the keeper alive and unchanged.
    fn column(&self, part: usize, records: &[u32], table: Owner) -> Result<Column>;

    /// The memory that it holds.
    fn bytes(&self) -> usize;

    /// About how many bytes of strings a record's columns have.
    fn weight(&self, _record: u32) -> usize {
        0
    }
}

pub(super) struct Folded {
    /// The position of its first accumulator.
    first: usize,
    fold: Fold,
    merges: bool,
    keeper: Box<dyn Keeper>,
}

impl Folded {
    pub fn all(layout: &GroupLayout) -> Vec<Folded> {
        let accumulators = layout.accumulators.iter().enumerate();
        let folds = accumulators.filter_map(|(first, each)| match each.combine {
            Combine::Fold { fold, merges } => {
                let mut keeper = keeper(fold);
                // Without keys there is one group from the start.
                keeper.grow_to(2);
                Some(Folded { first, fold, merges, keeper })
            }
            _ => None,
        });
        folds.collect()
    }
}

fn keeper(fold: Fold) -> Box<dyn Keeper> {
    match fold {
        Fold::Pick { rule, value, key } => Box::new(pick::Pick::new(rule, value, key)),
        Fold::ThirdMoments => Box::new(Floats::<moments::Powers, 4>::default()),
        Fold::FourthMoments => Box::new(Floats::<moments::Powers, 5>::default()),
        Fold::Covariance => Box::new(Floats::<moments::Products, 4>::default()),
        Fold::Correlation => Box::new(Floats::<moments::Products, 6>::default()),
        Fold::DistinctSketch { precision } => {
            Box::new(sketch::Sketches::new(precision, fold.parts().len()))
        }
        Fold::Bloom { version, hashes, seed, words } => {
            Box::new(Objects::new(bloom::Bloom { version, hashes, seed, words }))
        }
        Fold::Collect { element, distinct, column } => match element.width() {
            _ if element.is_view() => collector::<0>(element, distinct, column),
            width => {
                for_width!(width, T => collector::<{ size_of::<T>() }>(element, distinct, column))
            }
        },
        Fold::Frequencies(of) => Box::new(Objects::new(frequencies::Frequencies(of))),
        Fold::Quantiles { accuracy } => {
            Box::new(Objects::new(quantiles::Quantiles { error: 1.0 / f64::from(accuracy) }))
        }
    }
}

fn collector<const WIDTH: usize>(
    element: DataType,
    distinct: bool,
    column: DataType,
) -> Box<dyn Keeper> {
    let lists = collect::Lists::<WIDTH> { element, column };
    if distinct {
        Box::new(Objects::new(collect::Sets(lists)))
    } else {
        Box::new(Objects::new(lists))
    }
}

impl GroupTable {
    /// Which fold has an accumulator among its columns.
    fn fold_of(&self, accumulator: usize) -> Result<usize> {
        let later = self.folds.partition_point(|each| each.first <= accumulator);
        later.checked_sub(1).ok_or_else(|| Error::Internal("an accumulator has no fold".into()))
    }

    /// Updates a fold. Without `groups`, every row is in the only group.
    pub fn fold(
        &mut self,
        accumulator: usize,
        mut inputs: Vec<Column>,
        groups: Option<Column>,
        mask: Option<&[u8]>,
    ) -> Result<()> {
        let (records, at) = (self.len() + 1, self.fold_of(accumulator)?);
        let Folded { fold, merges, keeper, .. } = &mut self.folds[at];
        inputs.iter_mut().for_each(Column::flatten_in_place);
        let deciding = &inputs[usize::from(matches!(fold, Fold::Pick { value: Some(_), .. }))..];
        let mut tests = deciding.iter().filter_map(Column::validity).chain(mask);
        let counting = tests.next().map(|first| {
            let mut all = first.to_vec();
            tests.for_each(|next| kernels::and_into(&mut all, next));
            Selection::from_mask(&all)
        });
        let mut groups = groups;
        if let Some(counting) = &counting {
            inputs.iter_mut().chain(&mut groups).for_each(|own| *own = own.take(counting));
        }
        let only = if groups.is_none() { vec![1; inputs[0].len()] } else { Vec::new() };
        let rows = Rows { groups: groups.as_ref().map_or(&only, Column::values), inputs: &inputs };
        keeper.grow_to(records);
        if *merges {
            return keeper.merge(&rows);
        }
        keeper.update(&rows);
        Ok(())
    }

    /// Gives a state to the groups of a batch that failed before it reached a fold.
    pub(super) fn complete_folds(&mut self) {
        let records = self.len() + 1;
        self.folds.iter_mut().for_each(|each| each.keeper.grow_to(records));
    }

    pub(super) fn folded_column(
        self: &Arc<Self>,
        accumulator: usize,
        records: &[u32],
    ) -> Result<Column> {
        let Folded { first, keeper, .. } = &self.folds[self.fold_of(accumulator)?];
        keeper.column(accumulator - first, records, self.clone())
    }

    pub(super) fn folded_bytes(&self) -> usize {
        self.folds.iter().map(|each| each.keeper.bytes()).sum()
    }

    /// How many of these records make a batch whose strings are not too large.
    pub(super) fn fitting_a_batch(&self, records: &[u32]) -> usize {
        if self.folded_bytes() <= BATCH_BYTES {
            return records.len();
        }
        let mut bytes = 0;
        let fits = |&&record: &&u32| {
            let before = bytes;
            bytes += self.folds.iter().map(|each| each.keeper.weight(record)).sum::<usize>();
            before < BATCH_BYTES
        };
        records.iter().take_while(fits).count()
    }
}
