//! Spark's Bloom filters.

use super::hash::SparkHash;
use super::{Body, Call, Definition, Kernel, Order};
use crate::{DataType, Result, Scalar, invalid, unsupported};

/// More hash functions than this would gain nothing in any filter of 64-bit values.
const MOST_HASHES: i32 = 1 << 16;

pub(super) const FUNCTIONS: &[Definition] = &[Definition {
    name: "might_contain",
    summary: "Whether a Bloom filter in Spark's format, given as a literal or a parameter, may hold an `i64`.",
    result: |args, _| (args == [DataType::Binary, DataType::Int64]).then_some(DataType::Boolean),
    order: Order::UntilNull,
    body: |_| Body::infallible(prepare),
}];

fn prepare(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    Ok(match &constants[0] {
        Some(Scalar::Bytes(bytes)) => {
            let filter = BloomFilter::read(bytes).ok_or_else(|| {
                invalid!("the {} bytes given to might_contain are not a Bloom filter", bytes.len())
            })?;
            Box::new(move |batch| {
                let value = batch.args[1].reader::<i64>();
                batch.test(|row| filter.might_contain(*value(row)))
            })
        }
        Some(_) => Box::new(|_| Ok(())),
        // A parameter is not known either when the call is checked, so this cannot be refused then.
        None => Box::new(|_| Err((0, unsupported!("a Bloom filter that differs between rows")))),
    })
}

/// A Bloom filter of `i64`, with the bits and the bytes of Spark's.
pub struct BloomFilter {
    /// Version 1 combines its hashes in 32 bits, and version 2 in 64.
    is_wide: bool,
    hashes: i64,
    seed: u32,
    words: Vec<u64>,
}

impl BloomFilter {
    /// A filter of at least one word that holds nothing.
    pub fn empty(is_wide: bool, hashes: u16, seed: i32, words: usize) -> BloomFilter {
        let seed = if is_wide { seed as u32 } else { 0 };
        BloomFilter { is_wide, hashes: hashes.into(), seed, words: vec![0; words.max(1)] }
    }

    /// Reads one, unless the bytes are not a whole filter.
    pub fn read(mut bytes: &[u8]) -> Option<BloomFilter> {
        let mut int = || Some(i32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?));
        let is_wide = int().filter(|version| matches!(version, 1 | 2))? == 2;
        let hashes = int().filter(|hashes| *hashes <= MOST_HASHES)?.into();
        let seed = if is_wide { int()? as u32 } else { 0 };
        let length = int().filter(|length| *length > 0)? as usize;
        let words = bytes.as_chunks().0.get(..length)?.iter().map(|word| u64::from_be_bytes(*word));
        Some(BloomFilter { is_wide, hashes, seed, words: words.collect() })
    }

    /// Appends the bytes that [`BloomFilter::read`] takes.
    pub fn write(&self, out: &mut Vec<u8>) {
        let start = [1 + u32::from(self.is_wide), self.hashes as u32];
        let header = start.into_iter().chain(self.is_wide.then_some(self.seed));
        out.extend(header.chain([self.words.len() as u32]).flat_map(u32::to_be_bytes));
        out.extend(self.words.iter().flat_map(|word| word.to_be_bytes()));
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..])
    }

    /// Adds a value.
    #[inline]
    pub fn insert(&mut self, value: i64) {
        self.bits(value).for_each(|bit| self.words[bit / 64] |= 1 << (bit % 64));
    }

    /// Adds the values of another, unless that has other parameters.
    pub fn merge(&mut self, other: &BloomFilter) -> Option<()> {
        let shape = |own: &BloomFilter| (own.is_wide, own.hashes, own.seed, own.words.len());
        (shape(self) == shape(other))
            .then(|| self.words.iter_mut().zip(&other.words).for_each(|(own, more)| *own |= more))
    }

    #[inline]
    fn might_contain(&self, value: i64) -> bool {
        self.bits(value).all(|bit| self.words[bit / 64] >> (bit % 64) & 1 != 0)
    }

    #[inline]
    fn bits(&self, value: i64) -> impl Iterator<Item = usize> + use<> {
        let (first, is_wide, size) = (self.seed.long(value), self.is_wide, self.words.len() * 64);
        let (start, step) = (i64::from(first as i32), i64::from(first.long(value) as i32));
        (1..self.hashes + 1).map(move |round| {
            let hash = match is_wide {
                true => start * i64::from(i32::MAX) + round * step,
                false => i64::from((start + round * step) as i32),
            };
            (hash ^ (hash >> 63)) as usize % size
        })
    }
}

#[test]
fn only_a_whole_filter_is_read() {
    let filter = [2, 3, 42, 1, -1, -1].map(i32::to_be_bytes).concat();
    assert!(BloomFilter::read(&filter).is_some_and(|full| full.might_contain(i64::MIN)));
    assert!((0..filter.len()).all(|length| BloomFilter::read(&filter[..length]).is_none()));
    for header in [[3, 3, 1], [1, i32::MAX, 1], [1, 3, 0], [1, 3, -1]] {
        let damaged = [&header.map(i32::to_be_bytes).concat()[..], &[0; 16]].concat();
        assert!(BloomFilter::read(&damaged).is_none(), "{header:?}");
    }
}
