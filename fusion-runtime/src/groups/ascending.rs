//! Groups rows whose one integer key never falls, as in data that is stored by id or by time.
//!
//! Such a key is either the last group's or new, so the table needs no buckets. It gets them when
//! a key does fall. Tables that stayed in order are merged only where their keys overlap.

use super::{GroupTable, MANY_GROUPS};
use crate::keys::{self, Keys};
use crate::{BATCH_ROWS, Column, Selection, for_width, kernels, runs, simd};
use fusion_core::{Result, layout::KeyLayout};
use std::ops::Range;

/// With longer runs than this, a small table is faster by its usual means.
const LONGEST_RUNS: usize = 64;
/// Fewer groups than this that overlap with no others are merged all the same.
const FEW_GROUPS: usize = 256;
/// The most groups that a table gives to one slice.
const MOST_GROUPS: usize = 2 * BATCH_ROWS;

pub(super) fn can_ascend(key: &KeyLayout) -> bool {
    matches!(&key.parts[..], [only] if only.data_type.storage().is_integer() && only.data_type.width() <= 8)
}

simd! {
    fn never_falls[T: Copy + Ord](values: &[T]) -> bool {
        values.iter().zip(&values[1..]).fold(true, |all, (a, b)| all & (a <= b))
    }
}

impl GroupTable {
    fn key_of(&self, record: usize) -> i128 {
        let part = &self.layout.key.parts[0];
        let bytes: &[u8] = bytemuck::cast_slice(&self.records[record * self.stride()..]);
        for_width!(part.data_type.width(), T => {
            kernels::widen(bytemuck::pod_read_unaligned::<T>(&bytes[part.offset..][..size_of::<T>()]))
        })
    }

    /// The record of each row, if the live keys go on from the last group's without falling.
    pub(super) fn find_ascending(&mut self, key: &Column, mask: Option<&[u8]>) -> Option<Vec<u32>> {
        let live = mask.map(Selection::from_mask);
        let key = live.as_ref().map_or_else(|| key.flatten(), |live| key.take(live).flatten());
        let has_null = key.validity().is_some_and(|validity| validity.contains(&0));
        let first = for_width!(key.data_type().width(), T => {
            let values = key.values::<T>();
            values.first().filter(|_| !has_null && never_falls(values)).map(|&own| kernels::widen(own))?
        });
        let (last, rows) = ((self.len() > 0).then(|| self.key_of(self.len())), key.len());
        let mut changes = runs::changes(std::slice::from_ref(&key), rows);
        changes[0] = u8::from(last != Some(first));
        let (heads, mut group) = (Selection::from_mask(&changes), self.len() as u32);
        let added = heads.rows().len();
        let is_small = self.len() < MANY_GROUPS && added * LONGEST_RUNS < rows;
        if last > Some(first) || is_small || self.len() + added >= i32::MAX as usize {
            return None;
        }
        let packed = Keys::pack(&self.layout.key, &[key.take(&heads)], added);
        packed.words.chunks_exact(self.layout.key.words).for_each(|key| self.append(key));
        self.searches += added;
        let groups = kernels::collect(changes.iter().map(|&starts| {
            group += u32::from(starts);
            group
        }));
        let Some((live, mask)) = live.zip(mask) else { return Some(groups) };
        let mut all = vec![0; mask.len()];
        live.rows().iter().zip(groups).for_each(|(&row, group)| all[row as usize] = group);
        Some(all)
    }

    /// Gives it buckets, if it has done without them.
    pub(super) fn make_buckets(&mut self) -> Result<()> {
        if std::mem::take(&mut self.ascends) {
            self.reserve(0)?;
            for record in 1..=self.len() {
                let hash =
                    keys::hash(&self.records[record * self.stride()..][..self.layout.key.words]);
                self.place(u64::from(hash) << 32 | record as u64);
            }
        }
        Ok(())
    }

    /// The first of `records` whose key is at least `key`.
    fn first_from(&self, key: i128, Range { mut start, mut end }: Range<usize>) -> usize {
        while start < end {
            let middle = start.midpoint(end);
            (start, end) =
                if self.key_of(middle) < key { (middle + 1, end) } else { (start, middle) };
        }
        start
    }
}

/// Cuts ascending tables at common keys. A slice has some records of each, and shares no key with
/// another slice.
pub(super) fn slices(tables: &[&GroupTable]) -> Vec<Vec<Range<usize>>> {
    let mut rest: Vec<Range<usize>> = tables.iter().map(|table| 1..table.len() + 1).collect();
    let (mut slices, mut stride) = (Vec::new(), 1);
    loop {
        let ahead =
            |at: usize, by: usize| rest[at].clone().nth(by).map(|own| tables[at].key_of(own));
        let Some((_, first)) = (0..rest.len()).filter_map(|at| Some((ahead(at, 0)?, at))).min()
        else {
            return slices;
        };
        let end =
            |by: &dyn Fn(usize) -> usize| (0..rest.len()).filter_map(|at| ahead(at, by(at))).min();
        let alone = end(&|at| if at == first { MOST_GROUPS } else { 0 }).unwrap_or(i128::MAX);
        let is_long = ahead(first, FEW_GROUPS).is_some_and(|key| key < alone);
        // Overlaps are mostly one key at the edge of a morsel, so slices of them start small.
        let end = if is_long { alone } else { end(&|_| stride).unwrap_or(i128::MAX) };
        stride = if is_long { 1 } else { MOST_GROUPS.min(8 * stride) };
        let cut = |(table, rest): (&&GroupTable, &mut Range<usize>)| {
            let taken = rest.start..table.first_from(end, rest.clone());
            rest.start = taken.end;
            taken
        };
        slices.push(tables.iter().zip(&mut rest).map(cut).collect());
    }
}

#[test]
fn slices_hold_each_group_once_and_share_no_key() {
    use fusion_core::{DataType, layout::GroupLayout};
    let layout = GroupLayout {
        key: KeyLayout::new(&[(DataType::Int64, false)]),
        accumulators: Vec::new(),
        stride: 8,
    };
    let table = |keys: Vec<i64>| {
        let mut table = GroupTable::new(&layout);
        table.find_ascending(&Column::new(DataType::Int64, keys), None).unwrap();
        table
    };
    let turns =
        |turn| (0..60_000).filter(|key| key / 9000 % 2 == turn || key % 9000 == 0).collect();
    let tables = [table(turns(0)), table(turns(1)), table((40_000..70_000).step_by(3).collect())];
    let (mut last, mut groups) = (-1, 0);
    for slice in slices(&tables.each_ref()) {
        let of = |(table, records): (&GroupTable, Range<usize>)| {
            records.map(|own| table.key_of(own)).collect::<Vec<_>>()
        };
        let keys: Vec<i128> = tables.iter().zip(slice).flat_map(of).collect();
        assert!(keys.iter().all(|&key| key > last));
        (last, groups) = (*keys.iter().max().unwrap(), groups + keys.len());
    }
    assert_eq!(groups, tables.iter().map(GroupTable::len).sum::<usize>());
}
