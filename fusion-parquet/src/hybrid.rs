//! Parquet's mix of repeated and bit-packed runs, which holds codes, levels and booleans.

pub use crate::buffers::PADDING;
#[cfg(target_arch = "x86_64")]
use crate::unpack::x86;
use crate::unpack::{OVERRUN, Portable, Unpacker};
use fusion_core::{Error, Result, invalid};
use fusion_runtime::cpu::{self, Level};
use fusion_runtime::kernels;
use std::ops::Range;

/// A position in a series of runs. Its methods take the page, with [`PADDING`] after it.
#[derive(Debug, Clone, Copy)]
pub struct Hybrid {
    width: u32,
    /// The next run's header.
    next: usize,
    end: usize,
    /// Values left in the current run. Packed ones lie before `end`.
    left: usize,
    run: Run,
}

#[derive(Debug, Clone, Copy)]
enum Run {
    Repeated(u32),
    /// The place of the next value, in bits from the start of the page.
    Packed(usize),
}

impl Hybrid {
    /// Starts on the runs in `bytes`, of values that are `width` bits wide.
    pub fn new(bytes: Range<usize>, width: u8) -> Result<Self> {
        if width > 32 {
            return Err(invalid!("a page has codes of {width} bits"));
        }
        let run = Run::Repeated(0);
        Ok(Hybrid { width: width.into(), next: bytes.start, end: bytes.end, left: 0, run })
    }

    /// Starts on single bits that have no header.
    pub(crate) fn bits(bytes: Range<usize>) -> Self {
        let run = Run::Packed(bytes.start * 8);
        Hybrid { width: 1, next: bytes.end, end: bytes.end, left: bytes.len() * 8, run }
    }

    #[inline(always)]
    fn start_run(&mut self, page: &[u8]) -> Result<()> {
        let (mut header, mut shift) = (0, 0);
        loop {
            if self.next >= self.end || shift > 28 {
                return Err(too_few());
            }
            let byte = page[self.next];
            header |= usize::from(byte & 0x7f) << shift;
            (self.next, shift) = (self.next + 1, shift + 7);
            if byte < 0x80 {
                break;
            }
        }
        let (count, width, room) = (header >> 1, self.width as usize, self.end - self.next);
        if header & 1 == 1 {
            // Some writers leave out the unused end of the last group.
            self.left = if count * width <= room { count * 8 } else { room * 8 / width };
            self.run = Run::Packed(self.next * 8);
            self.next += count * width;
        } else {
            let (word, len) = (&page[self.next..self.next + 8], width.div_ceil(8));
            let value = u64::from_le_bytes(word.try_into().unwrap()) & ((1 << (8 * len)) - 1);
            if len > room || value >> width != 0 {
                return Err(too_few());
            }
            (self.left, self.run) = (count, Run::Repeated(value as u32));
            self.next += len;
        }
        Ok(())
    }

    /// Passes over up to `most` values of one run, and returns how many and where they were.
    #[inline(always)]
    fn step(&mut self, page: &[u8], most: usize) -> Result<(usize, Run)> {
        if self.left == 0 {
            self.start_run(page)?;
        }
        let (count, run) = (most.min(self.left), self.run);
        self.left -= count;
        if let Run::Packed(bit) = &mut self.run {
            *bit += count * self.width as usize;
        }
        Ok((count, run))
    }

    /// Passes over `count` values.
    pub(crate) fn skip(&mut self, page: &[u8], mut count: usize) -> Result<()> {
        while count > 0 {
            count -= self.step(page, count)?.0;
        }
        Ok(())
    }

    /// Passes over `count` values of one bit, and returns how many were 1.
    pub(crate) fn count_ones(&mut self, page: &[u8], mut count: usize) -> Result<usize> {
        let mut ones = 0;
        while count > 0 {
            let (len, run) = self.step(page, count)?;
            count -= len;
            ones += match run {
                Run::Repeated(value) => len * value as usize,
                Run::Packed(bit) => {
                    let ones = |at: usize| {
                        (word_at(page, bit + at) << (64 - (len - at).min(56))).count_ones()
                    };
                    (0..len).step_by(56).map(|at| ones(at) as usize).sum()
                }
            };
        }
        Ok(ones)
    }

    /// Whether the next `count` values of one bit have a 0, and whether they have a 1.
    pub(crate) fn has_zero_and_one(
        mut self,
        page: &[u8],
        mut count: usize,
    ) -> Result<(bool, bool)> {
        let (mut seen, mut piece) = ((false, false), 64);
        while count > 0 && seen != (true, true) {
            let len = piece.min(count);
            let ones = self.count_ones(page, len)?;
            (seen, count, piece) =
                ((seen.0 | (ones < len), seen.1 | (ones > 0)), count - len, 2 * piece);
        }
        Ok(seen)
    }

    /// Reads `count` values of one bit, as a byte each.
    pub(crate) fn read_bits(&mut self, page: &[u8], count: usize) -> Result<Vec<u8>> {
        let (mut bytes, mut position, mut done) = (vec![1; count + 8], *self, 0);
        while done < count {
            let (len, run) = position.step(page, count - done)?;
            match run {
                Run::Repeated(0) => bytes[done..done + len].fill(0),
                Run::Repeated(_) => {}
                Run::Packed(bit) => {
                    for at in (0..len).step_by(8) {
                        // What lies past the run stays 1.
                        let bits = word_at(page, bit + at) | u64::MAX << (len - at).min(8);
                        bytes[done + at..][..8]
                            .copy_from_slice(&kernels::byte_to_bytes(bits as u8));
                    }
                }
            }
            done += len;
        }
        *self = position;
        bytes.truncate(count);
        Ok(bytes)
    }

    /// Reads `count` values.
    pub fn read(&mut self, page: &[u8], count: usize) -> Result<Vec<u32>> {
        assert!(self.end.saturating_add(PADDING) <= page.len(), "a page lacks its padding");
        #[cfg(target_arch = "x86_64")]
        match cpu::level() {
            _ if self.width > x86::GREATEST_WIDTH => {}
            // SAFETY: the CPU has the level, and the padding was checked.
            Level::Avx512 => return unsafe { read_avx512(self, page, count) },
            // SAFETY: as above.
            Level::Avx2 => return unsafe { read_avx2(self, page, count) },
            Level::Baseline => {}
        }
        // SAFETY: the padding was checked.
        unsafe { self.read_with(Portable(self.width), page, count) }
    }

    /// # Safety
    /// The CPU can run `unpacker`, and `page` has its padding.
    #[inline(always)]
    unsafe fn read_with(
        &mut self,
        unpacker: impl Unpacker,
        page: &[u8],
        count: usize,
    ) -> Result<Vec<u32>> {
        let mut values = Vec::<u32>::with_capacity(count.saturating_add(OVERRUN));
        // A copy stays in registers.
        let (mut position, mut done) = (*self, 0);
        while done < count {
            let (len, run) = position.step(page, count - done)?;
            // SAFETY: `done + len` is at most `count`, and the run lies before the padding.
            unsafe {
                let out = values.as_mut_ptr().add(done);
                match run {
                    Run::Packed(bit) => unpacker.unpack(page.as_ptr(), bit, len, out),
                    Run::Repeated(value) => {
                        for block in 0..len.div_ceil(OVERRUN) {
                            out.cast::<[u32; OVERRUN]>().add(block).write([value; OVERRUN]);
                        }
                    }
                }
            }
            done += len;
        }
        *self = position;
        // SAFETY: the runs wrote that many.
        unsafe { values.set_len(count) };
        Ok(values)
    }
}

fusion_runtime::for_avx512! {
    /// # Safety
    /// `page` has its padding.
    unsafe fn read_avx512(runs: &mut Hybrid, page: &[u8], count: usize) -> Result<Vec<u32>> {
        // SAFETY: the caller's contract.
        unsafe { runs.read_with(x86::Avx512(runs.width), page, count) }
    }
}

fusion_runtime::for_avx2! {
    /// # Safety
    /// `page` has its padding.
    unsafe fn read_avx2(runs: &mut Hybrid, page: &[u8], count: usize) -> Result<Vec<u32>> {
        // SAFETY: the caller's contract.
        unsafe { runs.read_with(x86::Avx2(runs.width), page, count) }
    }
}

/// At least 56 bits from `bit`, which is before the padding.
#[inline(always)]
fn word_at(page: &[u8], bit: usize) -> u64 {
    u64::from_le_bytes(page[bit / 8..][..8].try_into().unwrap()) >> (bit % 8)
}

#[cold]
fn too_few() -> Error {
    invalid!("a page's runs are damaged, or end before its rows do")
}
