//! The values of an encoded column, and what is remembered of them.

use super::Column;
use fusion_core::{Scalar, View};
use std::sync::{Arc, OnceLock};

/// The distinct values that a dictionary-encoded column's codes refer to. Work on a dictionary is
/// remembered for as long as batches share the same `Arc`.
#[derive(Debug)]
pub struct Dictionary {
    pub(super) values: Column,
    with_null: OnceLock<Arc<Dictionary>>,
    pub(super) magnitude: OnceLock<f64>,
    pub(super) detached: OnceLock<Arc<Dictionary>>,
    /// The bytes of its long strings, and those of the longest.
    string_bytes: OnceLock<(usize, usize)>,
    pub(super) hashes: OnceLock<Vec<u64>>,
}

impl Dictionary {
    /// Makes a dictionary. Its values may repeat and may be NULL.
    pub fn new(values: Column) -> Arc<Self> {
        Arc::new(Dictionary {
            values: values.flatten(),
            with_null: OnceLock::new(),
            magnitude: OnceLock::new(),
            detached: OnceLock::new(),
            string_bytes: OnceLock::new(),
            hashes: OnceLock::new(),
        })
    }

    /// Its values, flat.
    pub fn values(&self) -> &Column {
        &self.values
    }

    pub(super) fn string_bytes(&self) -> (usize, usize) {
        *self.string_bytes.get_or_init(|| {
            let longest = || self.values.values::<View>().iter().map(|view| view.len()).max();
            (
                self.values.string_bytes(),
                self.values.owner.as_ref().and_then(|_| longest()).unwrap_or(0),
            )
        })
    }

    /// The same with a NULL as one more entry.
    pub(crate) fn with_null(&self) -> &Arc<Dictionary> {
        self.with_null.get_or_init(|| {
            let null = Column::scalar(&Scalar::Null, self.values.data_type);
            Dictionary::new(Column::concat(self.values.data_type, &[self.values.clone(), null]))
        })
    }
}
