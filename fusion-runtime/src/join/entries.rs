//! Looks an encoded key up once for each entry of its dictionary.

use super::JoinTable;
use crate::{Batch, Dictionary};
use std::sync::{Arc, Weak};

/// A dictionary is looked up once it has had this many rows for each entry. Where nearly every row
/// has its own, that would only add work.
const ROWS_PER_ENTRY: usize = 3;
/// Bounds the memory, which no pool counts.
const MOST_ENTRIES: usize = 1 << 17;

/// What one table says of the dictionary that a step last saw.
#[derive(Default)]
pub(crate) struct Entries {
    dictionary: Weak<Dictionary>,
    rows: usize,
    /// The number of each entry, and then of NULL.
    numbers: Option<Vec<u32>>,
}

impl Entries {
    /// The number of each row's key, if its code can tell.
    pub fn look_up(&mut self, table: &JoinTable, keys: &Batch) -> Option<Vec<u32>> {
        let [key] = &keys.columns[..] else { return None };
        let dictionary = key.dictionary().filter(|own| own.values().len() <= MOST_ENTRIES)?;
        if self.dictionary.as_ptr() != Arc::as_ptr(dictionary) {
            *self = Entries { dictionary: Arc::downgrade(dictionary), ..Entries::default() };
        }
        self.rows += keys.rows;
        if self.numbers.is_none() && self.rows < ROWS_PER_ENTRY * dictionary.values().len() {
            return None;
        }
        let numbers = self.numbers.get_or_insert_with(|| {
            let entries = dictionary.with_null().values();
            let entries = Batch { rows: entries.len(), columns: vec![entries.clone()] };
            table.index.look_up(&table.layout, &entries)
        });
        key.with_nulls_encoded().by_code(numbers)
    }
}
