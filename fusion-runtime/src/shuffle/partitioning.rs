//! Which partition a row goes to.

use crate::hosting::Crew;
use crate::sort::sorted_rows;
use crate::{Batch, Column, Pool, kernels, simd};
use fusion_core::functions::{Argument, hash};
use fusion_core::{DataType, Result, SortOrder, invalid};

/// Spark's limit, which also keeps a partition's number exact in a float.
const MAX_PARTITIONS: usize = 1 << 24;

/// How rows are divided. Keys are positions of columns.
#[derive(Debug, Clone)]
pub enum Partitioning {
    /// By Spark's `pmod(hash(keys), partitions)`.
    Hash(Vec<usize>),
    /// A row goes to the partition of the first bound that it does not follow, or to the next.
    /// Each key has its order and its column of the ascending bounds.
    Range(Vec<(usize, SortOrder, Column)>),
    /// In turn. It holds the partition of the next row.
    RoundRobin(usize),
}

impl Partitioning {
    pub(super) fn check(&self, types: &[DataType], partitions: usize) -> Result<()> {
        if !(1..=MAX_PARTITIONS).contains(&partitions) {
            return Err(invalid!(
                "a shuffle has 1 to {MAX_PARTITIONS} partitions, not {partitions}"
            ));
        }
        let fits = match self {
            Partitioning::Hash(keys) => keys.iter().all(|&key| key < types.len()),
            Partitioning::Range(keys) => keys.iter().all(|(key, _, bounds)| {
                types.get(*key) == Some(&bounds.data_type())
                    && !bounds.data_type().is_nested()
                    && bounds.len() == keys[0].2.len()
                    && bounds.len() < partitions
            }),
            Partitioning::RoundRobin(next) => *next < partitions,
        };
        fits.then_some(()).ok_or_else(|| {
            invalid!("the partitioning does not fit {} columns in {partitions} parts", types.len())
        })
    }

    /// The partition of each row.
    pub(super) fn assign(&mut self, batch: &Batch, partitions: usize) -> Result<Vec<u32>> {
        Ok(match self {
            Partitioning::Hash(keys) => {
                let mut hashes = vec![u32::from(hash::SEED); batch.rows];
                for column in keys.iter().map(|&key| batch.columns[key].flatten()) {
                    // SAFETY: the column keeps its strings alive.
                    let values = unsafe { Argument::new(column.data(), None, false) };
                    hash::add_column(&mut hashes, column.data_type(), values, column.validity());
                }
                remainders(&hashes, partitions as f64)
            }
            Partitioning::Range(keys) => by_range(keys, batch)?,
            Partitioning::RoundRobin(next) => {
                let turns = (*next..partitions).chain((0..partitions).cycle()).take(batch.rows);
                let turns = turns.map(|partition| partition as u32).collect();
                *next = (*next + batch.rows) % partitions;
                turns
            }
        })
    }
}

simd! {
    /// Floats divide in vectors, and are exact at these sizes.
    fn remainders(hashes: &[u32], divisor: f64) -> Vec<u32> {
        kernels::collect(hashes.iter().map(|&hash| {
            let hash = f64::from(hash as i32);
            // SAFETY: the remainder is a whole number from 0 to below the divisor.
            unsafe { (hash - (hash / divisor).floor() * divisor).to_int_unchecked::<i32>() as u32 }
        }))
    }
}

/// Sorts the rows together with the bounds, so that the order is the sort's own.
fn by_range(keys: &[(usize, SortOrder, Column)], batch: &Batch) -> Result<Vec<u32>> {
    let mut partitions = vec![0; batch.rows];
    let bounds = keys.first().map_or(0, |(_, _, bounds)| bounds.len());
    if bounds == 0 {
        return Ok(partitions);
    }
    let with_bounds = |(key, _, bounds): &(usize, SortOrder, Column)| {
        Column::concat(bounds.data_type(), &[batch.columns[*key].clone(), bounds.clone()])
    };
    let columns: Vec<Column> = keys.iter().map(with_bounds).collect();
    let keys: Vec<_> = columns.iter().zip(keys.iter().map(|key| key.1)).collect();
    let mut passed = 0;
    for row in
        sorted_rows(&keys, batch.rows + bounds, usize::MAX, &Pool::default(), &Crew::default())?
    {
        match partitions.get_mut(row as usize) {
            Some(partition) => *partition = passed,
            None => passed += 1,
        }
    }
    Ok(partitions)
}
