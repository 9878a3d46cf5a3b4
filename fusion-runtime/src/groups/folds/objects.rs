//! Folds whose state is an object of any size, and whose one column holds that in Spark's bytes.

use super::{Keeper, Rows};
use crate::{Column, Owner, kernels};
use fusion_core::{DataType, Result, View, invalid, unsupported};
use std::sync::Arc;

/// What an allocator adds to a block.
const BLOCK_OVERHEAD: usize = 16;
/// How many rows ahead an object is prefetched. What it points to is at half that.
const LOOK_AHEAD: usize = 32;

/// A kind of object, with its parameters.
pub(super) trait Kind: Send + Sync {
    type Object: Default + Send + Sync;

    /// The type of its column.
    fn column_type(&self) -> DataType {
        DataType::Binary
    }

    /// What adds a row of `values` to an object.
    fn adder(&self, values: &Column) -> impl FnMut(&mut Self::Object, usize);

    /// Adds what another object wrote to a column of the type `of`, unless that is not well-formed.
    fn merge(&self, object: &mut Self::Object, bytes: &[u8], of: DataType) -> Option<()>;

    fn write(&self, object: &Self::Object, out: &mut Vec<u8>);

    /// The memory that an object has allocated.
    fn bytes(object: &Self::Object) -> usize;

    /// About how many bytes an object writes.
    fn written(object: &Self::Object) -> usize {
        Self::bytes(object)
    }

    /// The memory that the next value will touch.
    fn next_place(_object: &Self::Object) -> *const u8 {
        std::ptr::null()
    }
}

/// The memory that a vector has allocated.
pub(super) fn allocated<T>(all: &Vec<T>) -> usize {
    all.capacity() * size_of::<T>() + if all.capacity() > 0 { BLOCK_OVERHEAD } else { 0 }
}

pub(super) struct Objects<K: Kind> {
    kind: K,
    objects: Vec<K::Object>,
    /// What they have allocated.
    bytes: usize,
}

impl<K: Kind> Objects<K> {
    pub fn new(kind: K) -> Self {
        Objects { kind, objects: Vec::new(), bytes: 0 }
    }

    /// Asks for the objects whose turn comes soon after that of `row`.
    #[inline(always)]
    fn prefetch(objects: &[K::Object], groups: &[u32], row: usize) {
        if let Some(&group) = groups.get(row + LOOK_AHEAD) {
            kernels::prefetch(objects.as_ptr().wrapping_add(group as usize));
            kernels::prefetch(K::next_place(&objects[groups[row + LOOK_AHEAD / 2] as usize]));
        }
    }
}

impl<K: Kind> Keeper for Objects<K> {
    fn grow_to(&mut self, records: usize) {
        self.objects.resize_with(records.max(self.objects.len()), Default::default);
    }

    fn update(&mut self, &Rows { groups, inputs }: &Rows<'_>) {
        let (mut add, mut bytes) = (self.kind.adder(&inputs[0]), self.bytes);
        for (row, &group) in groups.iter().enumerate() {
            Self::prefetch(&self.objects, groups, row);
            let object = &mut self.objects[group as usize];
            bytes -= K::bytes(object);
            add(object, row);
            bytes += K::bytes(object);
        }
        self.bytes = bytes;
    }

    fn merge(&mut self, &Rows { groups, inputs }: &Rows<'_>) -> Result<()> {
        groups.iter().enumerate().try_for_each(|(row, &group)| {
            Self::prefetch(&self.objects, groups, row);
            let (object, bytes) = (&mut self.objects[group as usize], inputs[0].bytes(row));
            self.bytes -= K::bytes(object);
            let merged = self.kind.merge(object, bytes, inputs[0].data_type());
            self.bytes += K::bytes(object);
            merged.ok_or_else(|| invalid!("{} bytes are not the aggregate's buffer", bytes.len()))
        })
    }

    fn column(&self, _: usize, records: &[u32], _: Owner) -> Result<Column> {
        let size = records.iter().map(|&record| self.weight(record)).sum();
        let (mut all, mut ends) = (Vec::with_capacity(size), vec![0]);
        for (row, &record) in records.iter().enumerate() {
            Self::prefetch(&self.objects, records, row);
            self.kind.write(&self.objects[record as usize], &mut all);
            ends.push(all.len());
        }
        if ends.windows(2).any(|own| own[1] - own[0] > i32::MAX as usize) {
            return Err(unsupported!("an aggregate's buffer of 2 GiB or more"));
        }
        let views = ends.windows(2).map(|own| View::new(&all[own[0]..own[1]])).collect();
        // SAFETY: the views point into `all`, which becomes the owner.
        Ok(unsafe { Column::from_views(self.kind.column_type(), views, Some(Arc::new(all))) })
    }

    fn bytes(&self) -> usize {
        allocated(&self.objects) + self.bytes
    }

    fn weight(&self, record: u32) -> usize {
        K::written(&self.objects[record as usize])
    }
}
