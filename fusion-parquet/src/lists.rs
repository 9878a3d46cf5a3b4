//! Reads parts of a batch of arrays or maps whose elements still lie in columns of their own.

use crate::{convert::map, decode};
use fusion_core::{DataType, Result, View};
use fusion_runtime::{Column, Selection, for_width, kernels};

pub struct Lists {
    /// Where each row's elements start, and where the last one's end.
    offsets: Vec<usize>,
    validity: Option<Vec<u8>>,
    /// What look-ups share.
    entries: Option<MapEntries>,
}

struct MapEntries {
    keys: Column,
    values: Column,
    /// The row of each.
    rows: Vec<u32>,
}

impl Lists {
    pub fn new(offsets: Vec<usize>, validity: Option<Vec<u8>>) -> Self {
        Lists { offsets, validity, entries: None }
    }

    /// The elements of all rows.
    pub fn elements(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }

    pub fn sizes(&self) -> Column {
        let sizes = kernels::collect(self.offsets.windows(2).map(|own| (own[1] - own[0]) as i32));
        Column::new(DataType::Int32, sizes).with_validity(self.validity.clone())
    }

    pub fn arrays(&self, elements: &Column) -> Result<Column> {
        Ok(Column::arrays(&self.offsets, elements)?.with_validity(self.validity.clone()))
    }

    /// Each map's value for `key`. `part` gives all keys for 0, and all values for 1.
    pub fn look_up(
        &mut self,
        key: &Column,
        part: impl Fn(usize) -> Result<Column>,
    ) -> Result<Column> {
        let entries = match self.entries.take() {
            Some(known) => known,
            None => MapEntries { keys: part(0)?, values: part(1)?, rows: self.row_of_each() },
        };
        let (MapEntries { keys, values, rows }, count) =
            (self.entries.insert(entries), self.offsets.len() - 1);
        if values.is_empty() {
            return Ok(decode::nulls(values.data_type(), count));
        }
        let (mut picks, mut found) = (vec![0; count], vec![0; count]);
        // Backwards, so that the first of a map's equal keys is the one that stays.
        for &entry in kernels::positions(&equal(keys, key)).iter().rev() {
            let row = rows[entry as usize] as usize;
            (picks[row], found[row]) = (entry, 1);
        }
        let picked = values.take(&Selection::new(picks));
        picked.validity().into_iter().for_each(|own| kernels::and_into(&mut found, own));
        Ok(picked.with_validity(Some(found)))
    }

    fn row_of_each(&self) -> Vec<u32> {
        let mut rows = vec![0; self.elements() + 1];
        // Of the rows that start at one place, all but the last are empty.
        self.offsets.iter().zip(0..).for_each(|(&start, row)| rows[start] = row);
        let mut current = 0;
        for row in &mut rows {
            current = current.max(*row);
            *row = current;
        }
        rows
    }
}

/// A byte for each of `keys`, none of which is NULL: 1 if it has the bytes of the one in `key`.
fn equal(keys: &Column, key: &Column) -> Vec<u8> {
    if let Some(dictionary) = keys.dictionary().filter(|own| own.values().len() <= keys.len()) {
        let entries = equal(dictionary.values(), key);
        return map(keys.values::<u32>(), |code| entries[code as usize]);
    }
    let keys = keys.flatten();
    if key.data_type().is_view() {
        let (head, bytes) = (key.values::<View>()[0].head(), key.bytes(0));
        let is_same = |(at, own): (usize, &View)| own.head() == head && keys.bytes(at) == bytes;
        return keys.values().iter().enumerate().map(is_same).map(u8::from).collect();
    }
    for_width!(key.data_type().width(), T => {
        let wanted = key.values::<T>()[0];
        map(keys.values::<T>(), |own| u8::from(own == wanted))
    })
}
