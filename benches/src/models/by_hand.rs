//! The query as one loop, by an author who knows its depth and that its keys are small.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use fusion_runtime::{kernels, simd};

use crate::query::{A, B, CHANCE, KEY, Setting, Totals};

#[derive(Clone, Copy)]
struct Steps<const COUNT: usize>;

impl<const COUNT: usize> Steps<COUNT> {
    #[inline(always)]
    fn value(self, a: i64, b: i64) -> i64 {
        (0..COUNT).fold(a, |value, _| value.wrapping_mul(b).wrapping_add(a))
    }
}

struct Columns<'a> {
    chance: &'a [i32],
    key: &'a [i32],
    a: &'a [i64],
    b: &'a [i64],
    /// A byte for each row, if `a` has NULLs.
    valid: Option<Vec<u8>>,
}

impl<'a> Columns<'a> {
    fn of(batch: &'a RecordBatch) -> Self {
        let [chance, key] =
            [CHANCE, KEY].map(|at| &batch.column(at).as_primitive::<Int32Type>().values()[..]);
        let [a, b] = [A, B].map(|at| &batch.column(at).as_primitive::<Int64Type>().values()[..]);
        let nulls = batch.column(A).nulls();
        let valid =
            nulls.map(|own| kernels::bits_to_bytes(own.validity(), own.offset(), own.len()));
        Columns { chance, key, a, b, valid }
    }
}

#[derive(Clone, Copy, Default)]
struct Group {
    sum: i64,
    has_row: bool,
    has_value: bool,
}

simd! {
    fn add_all[const COUNT: usize](all: &mut Group, columns: &Columns<'_>, percent: i32, steps: Steps<COUNT>) {
        let rows = columns.chance.iter().zip(columns.a).zip(columns.b);
        let add = |(sum, any): (i64, i64), counts: bool, a, b| {
            let mask = -i64::from(counts);
            (sum.wrapping_add(steps.value(a, b) & mask), any | mask)
        };
        let (sum, any) = match &columns.valid {
            None => rows.fold((all.sum, 0), |so_far, ((&chance, &a), &b)| add(so_far, chance < percent, a, b)),
            Some(valid) => rows.zip(valid).fold((all.sum, 0), |so_far, (((&chance, &a), &b), &valid)| {
                add(so_far, (chance < percent) & (valid != 0), a, b)
            }),
        };
        (all.sum, all.has_value) = (sum, all.has_value | (any != 0));
    }

    fn read_all(columns: &Columns<'_>, with_key: bool) -> i64 {
        let rows = columns.chance.iter().zip(columns.a).zip(columns.b);
        let rows = rows.map(|((&chance, a), b)| i64::from(chance) ^ a ^ b);
        match with_key {
            true => rows.zip(columns.key).fold(0, |all, (row, &key)| all ^ row ^ i64::from(key)),
            false => rows.fold(0, |all, row| all ^ row),
        }
    }
}

fn add_by_key<const COUNT: usize>(
    groups: &mut [Group],
    columns: &Columns<'_>,
    percent: i32,
    steps: Steps<COUNT>,
) {
    for (row, &chance) in columns.chance.iter().enumerate() {
        let (kept, group) = (chance < percent, &mut groups[columns.key[row] as usize]);
        let counts = kept & columns.valid.as_ref().is_none_or(|valid| valid[row] != 0);
        group.sum = group
            .sum
            .wrapping_add(steps.value(columns.a[row], columns.b[row]) & -i64::from(counts));
        (group.has_row, group.has_value) = (group.has_row | kept, group.has_value | counts);
    }
}

pub fn run<const STEPS: usize>(setting: &Setting, table: &[RecordBatch]) -> Totals {
    let empty = Group { has_row: setting.key().is_none(), ..Group::default() };
    let mut groups = vec![empty; setting.groups as usize];
    for columns in table.iter().map(Columns::of) {
        match setting.key() {
            Some(_) => add_by_key(&mut groups, &columns, setting.percent, Steps::<STEPS>),
            None => add_all(&mut groups[0], &columns, setting.percent, Steps::<STEPS>),
        }
    }
    let found = (0..).zip(groups).filter(|(_, group)| group.has_row);
    found.map(|(key, group)| (key, group.has_value.then_some(group.sum))).collect()
}

/// Only reads the query's columns: the limit that memory sets.
pub fn read(setting: &Setting, table: &[RecordBatch]) -> i64 {
    table.iter().fold(0, |all, batch| all ^ read_all(&Columns::of(batch), setting.key().is_some()))
}
