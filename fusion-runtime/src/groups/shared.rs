//! Indexes the keys of a large join table on several threads.
//!
//! Every row gets a record, so no thread waits to learn where the next one goes. Of the rows with
//! one key, that which first takes a bucket stands for them all.

use super::pages::Pages;
use super::{GroupTable, LOOK_AHEAD};
use crate::hosting::Crew;
use crate::keys::{self, Keys};
use crate::{BATCH_ROWS, Batch, Pool, kernels};
use fusion_core::Result;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The rows that a thread takes at a time.
pub(crate) const SHARE_ROWS: usize = 4 * BATCH_ROWS;

impl GroupTable {
    /// Fills an empty table without accumulators with flat keys, and returns the record that stands
    /// for each row's, or 0 for a masked row.
    ///
    /// # Safety
    /// The keys' strings outlive every search of the table.
    pub unsafe fn find_all(
        &mut self,
        keys: &Batch,
        mask: Option<&[u8]>,
        pool: &Pool,
        crew: &Crew,
    ) -> Result<Vec<u32>> {
        let (key, words) = (&self.layout.key, self.stride());
        let (mut records, mut numbers) =
            (Pages::zeroed((keys.rows + 1) * words), vec![0; keys.rows]);
        let shares =
            records[words..].chunks_mut(SHARE_ROWS * words).zip(numbers.chunks_mut(SHARE_ROWS));
        crew.map(shares.enumerate(), |(at, (records, hashes))| {
            let packed =
                Keys::pack(key, &keys.slice(at * SHARE_ROWS, hashes.len()).columns, hashes.len());
            records.copy_from_slice(&packed.words);
            hashes.copy_from_slice(&packed.hashes);
            pool.check_cancelled()
        })?;

        let mut filled = Pages::<u64>::zeroed(2 * keys.rows);
        // SAFETY: the types have one layout, and nothing else reads the buckets meanwhile.
        let buckets = unsafe { &*(std::ptr::from_mut(&mut filled[..]) as *const [AtomicU64]) };
        let home = |hash: u32| super::home(hash, buckets.len());
        let record = |number: u32| &records[number as usize * words..][..words];
        let find = |hash: u32, own: u32| {
            let (mut at, bucket) = (home(hash), u64::from(hash) << 32 | u64::from(own));
            loop {
                let taken = match buckets[at].load(Relaxed) {
                    0 => buckets[at].compare_exchange(0, bucket, Relaxed, Relaxed).err(),
                    taken => Some(taken),
                };
                let Some(taken) = taken else { return own };
                let (a, b) = (record(own), record(taken as u32));
                // SAFETY: both records point into the strings of `keys`, which is borrowed.
                if (taken >> 32) as u32 == hash && unsafe { keys::equal(a, b, key.strings) } {
                    return taken as u32;
                }
                at = super::after(at, buckets.len());
            }
        };
        // Each row's hash gives way to its number.
        crew.map(numbers.chunks_mut(SHARE_ROWS).enumerate(), |(at, numbers)| {
            for (own, row) in (0..numbers.len()).zip(at * SHARE_ROWS..) {
                let ahead = numbers.get(own + LOOK_AHEAD).map_or(0, |&hash| home(hash));
                kernels::prefetch(buckets.as_ptr().wrapping_add(ahead));
                let is_live = mask.is_none_or(|mask| mask[row] != 0);
                numbers[own] = if is_live { find(numbers[own], row as u32 + 1) } else { 0 };
            }
            pool.check_cancelled()
        })?;
        (self.records, self.buckets) = (records, filled);
        Ok(numbers)
    }
}
