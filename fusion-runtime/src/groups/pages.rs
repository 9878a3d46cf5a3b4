//! A growing array whose resident size is what the pool counts, whatever the allocator does.
//!
//! An allocator may keep each block that a doubling array has left behind, and fill a new one
//! 4 KB at a time. So a large array is mapped from the system: in huge pages, grown without a
//! copy, and given back when it is dropped.

use bytemuck::Pod;
use memmap2::MmapMut;
use std::ops::{Deref, DerefMut};

const HUGE_PAGE: usize = 2 << 20;
/// Smaller arrays come from the allocator, whose recycled blocks need no page fault.
const MAPPED_FROM: usize = 2 * HUGE_PAGE;

pub(super) struct Pages<T> {
    /// The start of `memory`, of which the first `len` elements have been written.
    start: *mut T,
    len: usize,
    capacity: usize,
    memory: Memory<T>,
}

enum Memory<T> {
    /// Its length is only brought up to date when it grows.
    Allocated(Vec<T>),
    Mapped(MmapMut),
}

// SAFETY: it owns its memory, as a vector does.
unsafe impl<T: Send> Send for Pages<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Pages<T> {}

impl<T: Pod> Default for Pages<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T: Pod> Pages<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        let bytes = capacity * size_of::<T>();
        if bytes < MAPPED_FROM {
            let mut all = Vec::with_capacity(capacity);
            return Pages {
                start: all.as_mut_ptr(),
                len: 0,
                capacity,
                memory: Memory::Allocated(all),
            };
        }
        let mut map = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE))
            .unwrap_or_else(|error| panic!("cannot map {bytes} bytes for a table: {error}"));
        // A system without huge pages refuses, which only costs time.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        let (start, capacity) = (map.as_mut_ptr().cast(), map.len() / size_of::<T>());
        Pages { start, len: 0, capacity, memory: Memory::Mapped(map) }
    }

    pub fn zeroed(len: usize) -> Self {
        let mut all = Self::with_capacity(len);
        match all.memory {
            Memory::Allocated(_) => all.grow_to(len, T::zeroed()),
            Memory::Mapped(_) => all.len = len,
        }
        all
    }

    /// The memory that its elements take.
    pub fn bytes(&self) -> usize {
        match self.memory {
            Memory::Allocated(_) => size_of_val(&self[..]),
            Memory::Mapped(_) => size_of_val(&self[..]).next_multiple_of(HUGE_PAGE),
        }
    }

    /// The same with the smaller blocks that it has outgrown, which the allocator may have kept.
    pub fn bytes_with_outgrown(&self) -> usize {
        self.bytes() + self.bytes().min(MAPPED_FROM)
    }

    #[inline(always)]
    pub fn extend_from_slice(&mut self, more: &[T]) {
        self.reserve(more.len());
        // A loop, because these are mostly a few words and a copy of unknown length is a call.
        for (at, &element) in more.iter().enumerate() {
            // SAFETY: the room was just reserved.
            unsafe { self.start.add(self.len + at).write(element) };
        }
        self.len += more.len();
    }

    /// Adds copies of `element` until there are at least `len`.
    pub fn grow_to(&mut self, len: usize, element: T) {
        self.reserve(len.saturating_sub(self.len));
        // SAFETY: the room was just reserved.
        (self.len..len).for_each(|at| unsafe { self.start.add(at).write(element) });
        self.len = self.len.max(len);
    }

    #[inline(always)]
    fn reserve(&mut self, more: usize) {
        if more > self.capacity - self.len {
            self.enlarge((self.len + more).max(2 * self.capacity));
        }
    }

    #[cold]
    fn enlarge(&mut self, capacity: usize) {
        if let Memory::Allocated(all) = &mut self.memory
            && capacity * size_of::<T>() < MAPPED_FROM
        {
            // SAFETY: that many elements have been written.
            unsafe { all.set_len(self.len) };
            all.reserve_exact(capacity - self.len);
            (self.start, self.capacity) = (all.as_mut_ptr(), capacity);
            return;
        }
        #[cfg(target_os = "linux")]
        if let Memory::Mapped(map) = &mut self.memory {
            let bytes = (capacity * size_of::<T>()).next_multiple_of(HUGE_PAGE);
            // SAFETY: no file is behind the mapping, and nothing borrows from it.
            if unsafe { map.remap(bytes, memmap2::RemapOptions::new().may_move(true)) }.is_ok() {
                (self.start, self.capacity) = (map.as_mut_ptr().cast(), bytes / size_of::<T>());
                return;
            }
        }
        let mut larger = Self::with_capacity(capacity);
        larger.extend_from_slice(self);
        *self = larger;
    }
}

impl<T> Deref for Pages<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: that many elements have been written, or are the zeros of a new mapping.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl<T> DerefMut for Pages<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

#[test]
fn elements_survive_each_kind_of_growth() {
    let mut all = Pages::<u64>::zeroed(3);
    let numbers: Vec<u64> = (0..5 * HUGE_PAGE as u64 / 8).collect();
    numbers.chunks(999).for_each(|some| all.extend_from_slice(some));
    assert!(all[..3] == [0; 3] && all[3..] == numbers && all.bytes() == 6 * HUGE_PAGE);
    assert!(Pages::<u64>::zeroed(MAPPED_FROM).iter().all(|&word| word == 0));
}
