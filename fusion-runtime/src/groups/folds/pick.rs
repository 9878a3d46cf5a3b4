//! Keeps one row of each group: its first, its last, or that with an extreme key.

use super::{Keeper, Rows};
use crate::groups::pages::Pages;
use crate::{Column, Owner, for_width, kernels};
use arrow_buffer::Buffer;
use bytemuck::Pod;
use fusion_core::packed::{self, Value};
use fusion_core::{DataType, Heap, Result, Rule, View, ir::Type};

/// Fewer bytes than this of replaced strings are not worth collecting.
const LEAST_GARBAGE: usize = 64 << 10;

pub(super) struct Pick {
    rule: Rule,
    value: Option<Cells>,
    key: Cells,
}

/// A value or a NULL for each record.
struct Cells {
    data_type: DataType,
    /// The values at their own width, packed.
    words: Pages<i128>,
    validity: Pages<u8>,
    heap: Heap,
    /// The size of the heap when it last held no replaced string.
    tidy_bytes: usize,
}

impl Pick {
    pub fn new(rule: Rule, value: Option<DataType>, key: DataType) -> Pick {
        Pick { rule, value: value.map(Cells::new), key: Cells::new(key) }
    }

    fn parts(&self) -> impl Iterator<Item = &Cells> {
        self.value.iter().chain([&self.key])
    }

    /// Stores each key that beats its group's, and gives the rows of those.
    fn contest(&mut self, keys: &Column, groups: &[u32]) -> Vec<u32> {
        // NaN is greater than all other floats, and equal to itself.
        let floats = |a: f64, b: f64| a <= b || b.is_nan();
        let (cells, of) = (&mut self.key, keys.data_type());
        let how = (self.rule, self.value.is_some());
        match (self.rule, of.storage()) {
            (Rule::First, _) => {
                for_width!(of.width(), T => cells.contest::<T>(keys, groups, |_, _| false))
            }
            (Rule::Last, _) => {
                for_width!(of.width(), T => cells.contest::<T>(keys, groups, |_, _| true))
            }
            _ if of.is_bytes() => {
                // SAFETY: a stored view points into the heap, or into `keys`.
                cells.extreme(how, keys, groups, |a: View, b| unsafe { a.compare(&b) }.is_le())
            }
            _ if of.is_nested() => cells.extreme(how, keys, groups, |a: View, b: View| {
                // SAFETY: as above.
                let [a, b] = [&a, &b].map(|view| Some(Value::Bytes(unsafe { view.bytes() })));
                packed::compare(a, b, of).is_le()
            }),
            (_, Type::F32) => {
                cells.extreme(how, keys, groups, |a: f32, b| floats(a.into(), b.into()))
            }
            (_, Type::F64) => cells.extreme(how, keys, groups, floats),
            _ => for_width!(of.width(), T => cells.extreme(how, keys, groups, |a: T, b| a <= b)),
        }
    }
}

impl Keeper for Pick {
    fn grow_to(&mut self, records: usize) {
        for cells in self.value.iter_mut().chain([&mut self.key]) {
            cells.words.grow_to((records * cells.data_type.width()).div_ceil(16), 0);
            cells.validity.grow_to(records, 0);
        }
    }

    fn update(&mut self, &Rows { groups, inputs }: &Rows<'_>) {
        let keys = &inputs[inputs.len() - 1];
        let winners = self.contest(keys, groups);
        let replaces = self.rule != Rule::First;
        self.key.keep_strings(keys, &winners, groups, replaces);
        if let Some(cells) = &mut self.value {
            for_width!(cells.data_type.width(), T => cells.store::<T>(&inputs[0], &winners, groups));
            cells.keep_strings(&inputs[0], &winners, groups, replaces);
        }
    }

    fn merge(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.update(rows);
        Ok(())
    }

    fn column(&self, part: usize, records: &[u32], table: Owner) -> Result<Column> {
        let cells = self.parts().nth(part).unwrap_or(&self.key);
        let of = cells.data_type;
        let values = for_width!(of.width(), T => {
            Buffer::from_vec(gather::<T>(bytemuck::cast_slice(&cells.words), records))
        });
        // SAFETY: the cells hold zeros or values of this type, and the table owns their strings.
        let column = unsafe { Column::from_parts(of, values, None, of.is_view().then_some(table)) };
        Ok(column.with_validity(Some(gather(&cells.validity, records))))
    }

    fn bytes(&self) -> usize {
        let fixed = |own: &Cells| own.words.bytes_with_outgrown() + own.validity.bytes();
        // Collecting replaced strings copies the others.
        let copies = if self.rule == Rule::First { 1 } else { 2 };
        self.parts().map(|own| fixed(own) + copies * own.heap.size()).sum()
    }

    fn weight(&self, record: u32) -> usize {
        let strings = self.parts().filter(|own| own.data_type.is_view());
        strings.map(|own| bytemuck::cast::<_, View>(own.words[record as usize]).len()).sum()
    }
}

fn gather<T: Copy>(values: &[T], records: &[u32]) -> Vec<T> {
    kernels::collect(records.iter().map(|&record| values[record as usize]))
}

impl Cells {
    fn new(data_type: DataType) -> Cells {
        let (words, validity) = Default::default();
        Cells { data_type, words, validity, heap: Heap::default(), tidy_bytes: 0 }
    }

    fn extreme<T: Pod>(
        &mut self,
        (rule, ties_win): (Rule, bool),
        keys: &Column,
        groups: &[u32],
        at_most: impl Fn(T, T) -> bool,
    ) -> Vec<u32> {
        match (rule, ties_win) {
            (Rule::Least, true) => self.contest(keys, groups, at_most),
            (Rule::Least, false) => self.contest(keys, groups, |new, old| !at_most(old, new)),
            (_, true) => self.contest(keys, groups, |new, old| at_most(old, new)),
            (_, false) => self.contest(keys, groups, |new, old| !at_most(new, old)),
        }
    }

    fn contest<T: Pod>(
        &mut self,
        keys: &Column,
        groups: &[u32],
        beats: impl Fn(T, T) -> bool,
    ) -> Vec<u32> {
        let (best, is_set): (&mut [T], _) =
            (bytemuck::cast_slice_mut(&mut self.words), &mut *self.validity);
        let mut winners = Vec::with_capacity(groups.len());
        for (row, (&key, &group)) in keys.values::<T>().iter().zip(groups).enumerate() {
            let group = group as usize;
            if is_set[group] == 0 || beats(key, best[group]) {
                (best[group], is_set[group]) = (key, 1);
                winners.push(row as u32);
            }
        }
        winners
    }

    fn store<T: Pod>(&mut self, values: &Column, rows: &[u32], groups: &[u32]) {
        let (cells, is_set): (&mut [T], _) =
            (bytemuck::cast_slice_mut(&mut self.words), &mut *self.validity);
        let (validity, values) = (values.validity(), values.values::<T>());
        for row in rows.iter().map(|&row| row as usize) {
            let (group, valid) = (groups[row] as usize, validity.map_or(1, |valid| valid[row]));
            (cells[group], is_set[group]) =
                (if valid != 0 { values[row] } else { T::zeroed() }, valid);
        }
    }

    /// Copies the strings that still point into these rows of `values`: at most one for a group.
    fn keep_strings(&mut self, values: &Column, rows: &[u32], groups: &[u32], replaces: bool) {
        if !self.data_type.is_view() {
            return;
        }
        let (cells, views): (&mut [View], &[View]) =
            (bytemuck::cast_slice_mut(&mut self.words), values.values());
        for row in rows.iter().map(|&row| row as usize) {
            let cell = &mut cells[groups[row] as usize];
            if !views[row].is_inline() && *cell == views[row] {
                *cell = self.heap.keep(values.bytes(row));
            }
        }
        if replaces && self.heap.size() > 2 * self.tidy_bytes + size_of_val(cells) + LEAST_GARBAGE {
            let mut heap = Heap::default();
            // SAFETY: every long view points into the old heap.
            cells.iter_mut().for_each(|cell| *cell = heap.keep(unsafe { cell.bytes() }));
            (self.tidy_bytes, self.heap) = (heap.size(), heap);
        }
    }
}
