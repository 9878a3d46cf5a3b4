//! Memory for pages, reused so that it is neither zeroed nor faulted in again.

use arrow_buffer::Buffer;
use std::{ptr::NonNull, sync::Arc};

/// Readable bytes after the end of every page, so that decoders can load whole vectors.
pub const PADDING: usize = 128;

/// A free buffer above this size is not kept for smaller pages.
const LARGE: usize = 8 << 20;

/// The decompressed bytes of a page, aligned for any value.
pub struct PageBuffer {
    words: Vec<u128>,
    len: usize,
}

impl PageBuffer {
    pub fn bytes(&self) -> &[u8] {
        &self.padded()[..self.len]
    }

    /// The page and [`PADDING`] arbitrary bytes.
    pub fn padded(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len + PADDING]
    }

    /// The first `len` bytes, without a copy.
    pub fn share(self: &Arc<Self>, len: usize) -> Buffer {
        let start = NonNull::from(&self.bytes()[..len]).cast();
        // SAFETY: the bytes are written only through a unique `Arc`, and the buffer holds one.
        unsafe { Buffer::from_custom_allocation(start, len, self.clone()) }
    }

    fn capacity(&self) -> usize {
        size_of_val(&self.words[..])
    }
}

/// One source's page buffers. A buffer is reused only when no column holds it.
pub struct BufferPool {
    /// The most recently filled comes last.
    buffers: Vec<Arc<PageBuffer>>,
    limit: usize,
}

impl BufferPool {
    /// Keeps enough for a page and a dictionary of each column, and for those just replaced.
    pub fn new(columns: usize) -> Self {
        BufferPool { buffers: Vec::new(), limit: 3 * columns + 2 }
    }

    pub fn bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.capacity()).sum()
    }

    /// Makes a page of `len` bytes. `fill` gets them and the padding, with arbitrary contents.
    pub fn fill<E>(
        &mut self,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Arc<PageBuffer>, E> {
        let needed = len + PADDING;
        let is_free = |buffer: &Arc<PageBuffer>| Arc::strong_count(buffer) == 1;
        self.buffers.retain(|b| !is_free(b) || b.capacity() <= LARGE.max(2 * needed));
        let suits = |b: &Arc<PageBuffer>| (needed..=4 * needed.max(4096)).contains(&b.capacity());
        // The last one used is the likeliest to be in the cache.
        let found = self.buffers.iter().rposition(|buffer| is_free(buffer) && suits(buffer));
        let mut page = found.map(|at| self.buffers.remove(at)).unwrap_or_else(|| {
            if self.buffers.len() >= self.limit {
                self.buffers.remove(self.buffers.iter().position(is_free).unwrap_or(0));
            }
            let words = (needed + needed / 8).div_ceil(size_of::<u128>());
            Arc::new(PageBuffer { words: vec![0; words], len })
        });
        let unique = Arc::get_mut(&mut page).expect("only the pool held it");
        unique.len = len;
        fill(&mut bytemuck::cast_slice_mut(&mut unique.words)[..needed])?;
        self.buffers.push(page.clone());
        Ok(page)
    }
}
