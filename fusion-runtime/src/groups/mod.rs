//! The hash table of an aggregation, which also numbers the keys of a join.
//!
//! Records lie in the order in which their groups appeared, and compiled loops update them by
//! number. Record 0 takes the rows that a filter has dropped, and is never read.

mod ascending;
mod dense;
mod early;
mod folds;
mod merge;
mod pages;
mod shared;
mod source;
mod spilling;

pub(crate) use early::EarlyGroups;
pub(crate) use merge::{MergedGroups, Parts};
pub(crate) use shared::SHARE_ROWS;
pub(crate) use source::GroupSource;
pub(crate) use spilling::Grouper;

use crate::keys::{self, Keys, for_key_shape};
use crate::{Column, Reservation, Selection, kernels, runs};
use dense::DenseCache;
use folds::Folded;
use fusion_core::layout::GroupLayout;
use fusion_core::{DataType, Heap, Result, unsupported};
use pages::Pages;
use source::Merged;
use std::hint::select_unpredictable;
use std::sync::Arc;

/// Tables of more buckets than this miss the cache, and are worth prefetching.
const CACHED_BUCKETS: usize = 1 << 15;
/// How many rows ahead a bucket is prefetched. Its record is at half that, and its strings at a
/// quarter.
const LOOK_AHEAD: usize = 32;

/// From this many groups on, a run of equal keys is looked up once, if runs are at most
/// `RUNS_PERCENT` of the rows. If they are more, they are not looked for in the next `REST` batches.
const MANY_GROUPS: usize = 4096;
const RUNS_PERCENT: usize = 70;
const REST: usize = 16;
const MOST_CACHES: usize = 16;
/// How many records a new table has room for.
const FIRST_RECORDS: usize = 16;

pub(crate) struct GroupTable {
    layout: GroupLayout,
    /// 0, or a hash above the number of its record. The hash's top bits are its home bucket.
    buckets: Pages<u64>,
    /// How many top bits all its keys' hashes share. It rotates those to the bottom.
    shared_bits: u32,
    records: Pages<u64>,
    /// The accumulators of a new record.
    initial: Vec<u64>,
    heap: Heap,
    folds: Vec<Folded>,
    /// One for each projection of an expand, since their keys take turns.
    dense: Vec<DenseCache>,
    /// Which of those the batch comes from.
    pub projection: usize,
    /// How many batches to take before looking for runs again.
    resting: usize,
    /// The rows, or runs of equal ones, that it has looked up.
    searches: usize,
    /// Whether it gives each of those a group of its own, without looking for an earlier one.
    gave_up: bool,
    /// Whether its records are in the order of their keys, and it has no buckets.
    ascends: bool,
    /// Set while it merges tables that are in memory.
    merged: Option<Arc<Merged>>,
    /// Counts it while it is read.
    _held: Option<Reservation>,
}

impl GroupTable {
    pub fn new(layout: &GroupLayout) -> GroupTable {
        let mut record = vec![0u64; layout.stride as usize / 8];
        for accumulator in layout.accumulators.iter().filter(|each| each.size() > 0) {
            let (bits, width) =
                (accumulator.initial().bits(accumulator.data_type), accumulator.data_type.width());
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut record);
            bytes[accumulator.offset as usize..][..width]
                .copy_from_slice(&bits.to_le_bytes()[..width]);
        }
        let mut records = Pages::with_capacity(FIRST_RECORDS * record.len());
        // Without keys there is one group from the start.
        (0..=usize::from(layout.key.parts.is_empty()))
            .for_each(|_| records.extend_from_slice(&record));
        record.drain(..layout.key.words);
        GroupTable {
            layout: layout.clone(),
            buckets: Pages::zeroed(2),
            shared_bits: 0,
            records,
            initial: record,
            heap: Heap::default(),
            folds: Folded::all(layout),
            dense: Vec::new(),
            projection: 0,
            resting: 0,
            searches: 0,
            gave_up: false,
            ascends: false,
            merged: None,
            _held: None,
        }
    }

    fn stride(&self) -> usize {
        self.layout.stride as usize / 8
    }

    /// The number of groups.
    pub fn len(&self) -> usize {
        self.records.len() / self.stride() - 1
    }

    /// The memory that its groups take.
    pub fn bytes(&self) -> usize {
        let fixed = self.records.bytes() + self.buckets.bytes() + self.heap.size();
        fixed + self.dense.iter().map(DenseCache::bytes).sum::<usize>() + self.folded_bytes()
    }

    /// The same at the moment when its buckets double.
    fn bytes_while_growing(&self) -> usize {
        let outgrown = |all: &Pages<u64>| all.bytes_with_outgrown() - all.bytes();
        let buckets =
            if self.ascends { 4 * self.len() * size_of::<u64>() } else { 2 * self.buckets.bytes() };
        self.bytes() + buckets + outgrown(&self.records) + outgrown(&self.buckets)
    }

    /// The hash in each bucket, and whether a key has it.
    pub fn hashes(&self) -> impl Iterator<Item = (u32, bool)> {
        self.buckets.iter().map(|&bucket| ((bucket >> 32) as u32, bucket != 0))
    }

    /// What loops get for their records. It is good until the next [`GroupTable::find`].
    pub fn records(&mut self) -> *mut u8 {
        let first = if self.layout.key.parts.is_empty() { self.stride() } else { 0 };
        self.records[first..].as_mut_ptr().cast()
    }

    /// The record of each row's group, which is made if it is new, or 0 for a masked row.
    pub fn find(&mut self, keys: &[Column], rows: usize, mask: Option<&[u8]>) -> Result<Column> {
        if let Some(hashes) = self.merged.as_ref().map(|merged| merged.take_hashes())
            && (hashes.len(), mask) == (rows, None)
        {
            let keys = Keys::with_hashes(&self.layout.key, keys, hashes);
            return Ok(Column::new(DataType::Int32, self.find_packed(keys)?));
        }
        if self.ascends && !self.gave_up {
            match self.find_ascending(&keys[0], mask) {
                Some(groups) => return Ok(Column::new(DataType::Int32, groups)),
                None => self.make_buckets()?,
            }
        }
        self.resting = self.resting.saturating_sub(1);
        if self.resting == 0 && (self.gave_up || self.len() >= MANY_GROUPS) {
            let mut changes = runs::changes(keys, rows);
            if let Some(mask) = mask {
                // A run is looked up by its first row, so it is live or masked as a whole.
                let edges = mask.iter().zip(&mask[1..]).map(|(before, own)| before ^ own);
                changes[1..].iter_mut().zip(edges).for_each(|(mark, edge)| *mark |= edge);
            }
            if kernels::count(&changes) * 100 <= rows * RUNS_PERCENT {
                let heads = Selection::from_mask(&changes);
                let keys: Vec<Column> = keys.iter().map(|key| key.take(&heads)).collect();
                let mask = mask.map(|mask| heads.gather(mask));
                let groups = self.find_each(&keys, heads.rows().len(), mask.as_deref())?;
                return Ok(Column::new(DataType::Int32, runs::spread(&groups, &changes)));
            }
            self.resting = REST;
        }
        Ok(Column::new(DataType::Int32, self.find_each(keys, rows, mask)?))
    }

    fn find_each(&mut self, keys: &[Column], rows: usize, mask: Option<&[u8]>) -> Result<Vec<u32>> {
        self.searches += mask.map_or(rows, kernels::count);
        let own = self.projection % MOST_CACHES;
        self.dense.resize_with(self.dense.len().max(own + 1), DenseCache::default);
        let keys = &self.dense[own].steady(keys);
        let codes = if self.gave_up { None } else { self.dense[own].codes(keys, rows) };
        let Some(codes) = codes else {
            let Some(mask) = mask else { return self.find_by_hash(keys, rows) };
            return self.find_some(keys, &Selection::from_mask(mask), vec![0; rows]);
        };
        let (groups, has_unknown) = self.dense[own].look_up(&codes, mask);
        if !has_unknown {
            return Ok(groups);
        }
        // Where codes repeat, as in a first batch, each is hashed once and then looked up again.
        let repeats = self.dense[own].is_small_for(rows);
        let unknown = match repeats {
            true => self.dense[own].firsts(&codes, mask),
            false => Selection::from_mask(&dense::unknown_rows(&groups, mask)),
        };
        let groups = self.find_some(keys, &unknown, groups)?;
        for row in unknown.rows().iter().map(|&row| row as usize) {
            self.dense[own].remember(codes.rows()[row], groups[row]);
        }
        Ok(if repeats { self.dense[own].look_up(&codes, mask).0 } else { groups })
    }

    /// Fills in the records of some rows.
    fn find_some(
        &mut self,
        keys: &[Column],
        rows: &Selection,
        mut groups: Vec<u32>,
    ) -> Result<Vec<u32>> {
        let keys: Vec<Column> = keys.iter().map(|key| key.take(rows)).collect();
        let found = self.find_by_hash(&keys, rows.rows().len())?;
        rows.rows().iter().zip(found).for_each(|(&row, group)| groups[row as usize] = group);
        Ok(groups)
    }

    fn find_by_hash(&mut self, columns: &[Column], rows: usize) -> Result<Vec<u32>> {
        self.find_packed(Keys::pack(&self.layout.key, columns, rows))
    }

    fn find_packed(&mut self, mut keys: Keys) -> Result<Vec<u32>> {
        let rows = keys.hashes.len();
        if self.shared_bits > 0 {
            keys.hashes.iter_mut().for_each(|hash| *hash = hash.rotate_left(self.shared_bits));
        }
        let (words, first) = (self.layout.key.words, self.len() as u32 + 1);
        if self.gave_up {
            keys.words.chunks_exact(words).for_each(|key| self.append(key));
            return Ok((first..first + rows as u32).collect());
        }
        self.reserve(rows)?;
        let mut next = first;
        Ok(for_key_shape!(self.layout.key, |words, strings| kernels::collect(
            keys.hashes.iter().enumerate().map(|(row, &hash)| {
                self.prefetch(strings, |ahead| keys.hashes.get(row + ahead));
                let key = &keys.words[row * words..][..words];
                self.search(key, hash, strings).unwrap_or_else(|vacant| {
                    self.append(key);
                    self.buckets[vacant] = u64::from(hash) << 32 | u64::from(next);
                    next += 1;
                    next - 1
                })
            })
        )))
    }

    /// The record of the key in each of `rows`, and 0 for the others and for keys that have none.
    pub fn look_up(&self, keys: &Keys, rows: &[u32]) -> Vec<u32> {
        let mut groups = vec![0; keys.hashes.len()];
        for_key_shape!(
            self.layout.key,
            |words, strings| for (at, &row) in rows.iter().enumerate() {
                self.prefetch(strings, |ahead| {
                    rows.get(at + ahead).map(|&row| &keys.hashes[row as usize])
                });
                let row = row as usize;
                groups[row] = self
                    .search(&keys.words[row * words..][..words], keys.hashes[row], strings)
                    .unwrap_or(0);
            }
        );
        groups
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        home(hash, self.buckets.len())
    }

    /// Asks for the bucket, the record and the strings of keys whose turn comes soon.
    #[inline(always)]
    fn prefetch<'a>(&self, strings: usize, hash_ahead: impl Fn(usize) -> Option<&'a u32>) {
        if self.buckets.len() > CACHED_BUCKETS {
            let hash = |ahead| hash_ahead(ahead).copied().unwrap_or(0);
            kernels::prefetch(self.buckets.as_ptr().wrapping_add(self.home(hash(LOOK_AHEAD))));
            let record = |ahead| self.likely_record(hash(ahead)) * self.stride();
            kernels::prefetch(self.records.as_ptr().wrapping_add(record(LOOK_AHEAD / 2)));
            if strings > 0 {
                keys::prefetch_strings(&self.records[record(LOOK_AHEAD / 4)..], strings);
            }
        }
    }

    /// The record that has this hash in its home bucket or the next, or else 0.
    #[inline(always)]
    fn likely_record(&self, hash: u32) -> usize {
        let home = self.home(hash);
        let of =
            |bucket: u64| select_unpredictable((bucket >> 32) as u32 == hash, bucket as u32, 0);
        of(self.buckets[home]).max(of(self.buckets[after(home, self.buckets.len())])) as usize
    }

    /// The record of a key from [`Keys`], or else the empty bucket where it belongs.
    #[inline(always)]
    fn search(&self, key: &[u64], hash: u32, strings: usize) -> Result<u32, usize> {
        let mut at = self.home(hash);
        loop {
            let (bucket, group) = (self.buckets[at], self.buckets[at] as u32);
            if bucket == 0 {
                return Err(at);
            }
            let stored = || &self.records[group as usize * self.stride()..][..key.len()];
            // SAFETY: `Keys` keeps its strings alive, and the heap keeps those of the records.
            if (bucket >> 32) as u32 == hash && unsafe { keys::equal(key, stored(), strings) } {
                return Ok(group);
            }
            at = after(at, self.buckets.len());
        }
    }

    /// Adds a record for a key from [`Keys`].
    #[inline(always)]
    fn append(&mut self, key: &[u64]) {
        let start = self.records.len();
        self.records.extend_from_slice(key);
        self.records.extend_from_slice(&self.initial);
        let strings = if self.merged.is_some() { 0 } else { self.layout.key.strings };
        // SAFETY: `Keys` keeps its strings alive.
        unsafe { keys::keep_strings(&mut self.records[start..], strings, &mut self.heap) };
    }

    /// Makes room for `more` groups with half of the buckets still empty.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        let groups = self.len() + more;
        if groups >= i32::MAX as usize {
            return Err(unsupported!("more than {} groups in one table", i32::MAX));
        }
        if 2 * groups > self.buckets.len() {
            let size = (2 * groups).next_power_of_two();
            let old = std::mem::replace(&mut self.buckets, Pages::zeroed(size));
            old.iter().filter(|&&bucket| bucket != 0).for_each(|&bucket| self.place(bucket));
        }
        Ok(())
    }

    /// Puts in the bucket of a key that it lacks.
    #[inline(always)]
    fn place(&mut self, bucket: u64) {
        let mut at = self.home((bucket >> 32) as u32);
        while self.buckets[at] != 0 {
            at = after(at, self.buckets.len());
        }
        self.buckets[at] = bucket;
    }
}

#[inline(always)]
fn home(hash: u32, buckets: usize) -> usize {
    ((u64::from(hash) * buckets as u64) >> 32) as usize
}

/// The bucket to try next.
#[inline(always)]
fn after(bucket: usize, buckets: usize) -> usize {
    if bucket + 1 < buckets { bucket + 1 } else { 0 }
}
