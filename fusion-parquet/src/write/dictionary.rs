//! Numbers the distinct values of a column chunk.

use super::format::Item;
use fusion_core::Heap;

const FREE: u32 = u32::MAX;
const FIRST_SLOTS: usize = 1 << 9;

/// A table of up to this many slots is kept sparse, since a collision is a mispredicted branch.
const SPARSE_SLOTS: usize = 1 << 16;

const MEMO_BITS: u32 = 8;

pub struct Dictionary<T> {
    pub entries: Vec<T>,
    /// Codes, by open addressing. There is a power of two of them.
    slots: Vec<u32>,
    heap: Heap,
}

impl<T: Item> Dictionary<T> {
    pub fn new() -> Self {
        Dictionary { entries: Vec::new(), slots: vec![FREE; FIRST_SLOTS], heap: Heap::default() }
    }

    pub fn memory(&self) -> usize {
        self.entries.capacity() * size_of::<T>() + self.slots.len() * 4 + self.heap.size()
    }

    /// Appends the code of each item, and adds those that are new.
    pub fn encode(&mut self, items: &[T], codes: &mut Vec<u32>) {
        let start = codes.len();
        codes.resize(start + items.len(), 0);
        let places = codes[start..].iter_mut().zip(items);
        if T::POINTS && items.len() > 1 << MEMO_BITS {
            // Strings that were read from a dictionary repeat their very views, which saves
            // looking at their bytes. An address may mean another string in the next batch.
            let mut memo = [(items[0], self.code(&items[0])); 1 << MEMO_BITS];
            for (place, item) in places {
                let known = &mut memo[(item.mix() >> (64 - MEMO_BITS)) as usize];
                if known.0 != *item {
                    *known = (*item, self.code(item));
                }
                *place = known.1;
            }
        } else {
            places.for_each(|(place, item)| *place = self.code(item));
        }
    }

    #[inline(always)]
    fn code(&mut self, item: &T) -> u32 {
        let slot = self.slot(item);
        if self.slots[slot] == FREE { self.insert(*item, slot) } else { self.slots[slot] }
    }

    /// Where the item's code is, or would be.
    #[inline(always)]
    fn slot(&self, item: &T) -> usize {
        let mut slot = (item.hash() >> (64 - self.slots.len().trailing_zeros())) as usize;
        while self.entries.get(self.slots[slot] as usize).is_some_and(|entry| !entry.same(item)) {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    #[inline(never)]
    fn insert(&mut self, item: T, slot: usize) -> u32 {
        let code = self.entries.len() as u32;
        self.slots[slot] = code;
        self.entries.push(item.keep(&mut self.heap));
        let (spread, growth) = if self.slots.len() < SPARSE_SLOTS { (8, 4) } else { (2, 2) };
        if self.entries.len() * spread > self.slots.len() {
            self.slots = vec![FREE; growth * self.slots.len()];
            for (code, entry) in self.entries.iter().enumerate() {
                let slot = self.slot(entry);
                self.slots[slot] = code as u32;
            }
        }
        code
    }

    /// The entries that `codes` refer to, some perhaps more than once.
    pub fn used(&self, codes: &[u32]) -> Vec<T> {
        if codes.len() < 4 * self.entries.len() {
            return codes.iter().map(|&code| self.entries[code as usize]).collect();
        }
        let mut seen = vec![false; self.entries.len()];
        codes.iter().for_each(|&code| seen[code as usize] = true);
        self.entries.iter().zip(seen).filter_map(|(entry, seen)| seen.then_some(*entry)).collect()
    }
}
