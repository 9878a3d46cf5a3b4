//! Which rows of a batch a step wants.

use crate::kernels;
use arrow_buffer::ScalarBuffer;
use bytemuck::Pod;

/// Rows of a batch, in the order in which they are wanted.
#[derive(Debug, Clone)]
pub struct Selection {
    pub(super) rows: ScalarBuffer<u32>,
    /// Above every row.
    pub(super) bound: usize,
}

impl Selection {
    /// Selects `rows`.
    pub fn new(rows: Vec<u32>) -> Self {
        let bound = if rows.is_empty() { 0 } else { kernels::greatest(&rows) as usize + 1 };
        Selection { rows: rows.into(), bound }
    }

    /// Selects the rows whose byte in `mask` is not 0.
    pub fn from_mask(mask: &[u8]) -> Self {
        Selection { rows: kernels::positions(mask).into(), bound: mask.len() }
    }

    /// The rows.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// The selected elements of `values`.
    ///
    /// # Panics
    /// If the selection was made for more rows than `values` has.
    pub fn gather<T: Pod>(&self, values: &[T]) -> Vec<T> {
        assert!(self.bound <= values.len(), "a selection reaches past its column");
        // SAFETY: every row is below `bound`.
        unsafe { kernels::gather(values, &self.rows) }
    }

    /// The same for values that are not in the cache.
    pub(crate) fn gather_cold<T: Pod>(&self, values: &[T]) -> Vec<T> {
        const AHEAD: usize = 64;
        let ask = |&row: &u32| kernels::prefetch(values.as_ptr().wrapping_add(row as usize));
        self.rows.iter().take(AHEAD).for_each(ask);
        kernels::collect(self.rows.iter().enumerate().map(|(at, &row)| {
            self.rows.get(at + AHEAD).into_iter().for_each(ask);
            values[row as usize]
        }))
    }

    /// The effect of selecting by `self` and then by `next`.
    pub fn then(&self, next: &Selection) -> Selection {
        Selection { rows: next.gather(&self.rows).into(), bound: self.bound }
    }
}
