//! Builds Spark's Bloom filters.

use super::objects::Kind;
use crate::Column;
use fusion_core::DataType;
use fusion_core::functions::BloomFilter;

pub(super) struct Bloom {
    pub version: u8,
    pub hashes: u16,
    pub seed: i32,
    pub words: u32,
}

impl Bloom {
    fn empty(&self) -> BloomFilter {
        BloomFilter::empty(self.version == 2, self.hashes, self.seed, self.words as usize)
    }
}

impl Kind for Bloom {
    type Object = Option<BloomFilter>;

    fn adder(&self, values: &Column) -> impl FnMut(&mut Self::Object, usize) {
        let values = values.values::<i64>();
        move |filter, row| filter.get_or_insert_with(|| self.empty()).insert(values[row])
    }

    fn merge(&self, filter: &mut Self::Object, bytes: &[u8], _: DataType) -> Option<()> {
        filter.get_or_insert_with(|| self.empty()).merge(&BloomFilter::read(bytes)?)
    }

    fn write(&self, filter: &Self::Object, out: &mut Vec<u8>) {
        match filter {
            Some(filter) => filter.write(out),
            None => self.empty().write(out),
        }
    }

    fn bytes(filter: &Self::Object) -> usize {
        filter.as_ref().map_or(0, BloomFilter::bytes)
    }
}
