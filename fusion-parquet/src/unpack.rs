//! Unpacks integers of up to 32 bits, least significant bit first.

/// How many values past the last one an [`Unpacker`] may write.
pub const OVERRUN: usize = 32;

/// Unpacks values of one width.
pub trait Unpacker {
    /// Writes `count` values that start `bit` bits into `bytes`.
    ///
    /// # Safety
    /// The CPU has the instructions, 64 bytes after the last value can be read, and `out` has room
    /// for `count + OVERRUN` values.
    unsafe fn unpack(&self, bytes: *const u8, bit: usize, count: usize, out: *mut u32);
}

/// For any CPU and width.
pub struct Portable(pub u32);

impl Unpacker for Portable {
    #[inline(always)]
    unsafe fn unpack(&self, bytes: *const u8, bit: usize, count: usize, out: *mut u32) {
        let (width, mask) = (self.0 as usize, (1u64 << self.0) - 1);
        // Eight values take whole bytes, so each has the same place in every group.
        let places: [usize; 8] = std::array::from_fn(|lane| bit % 8 + lane * width);
        for group in 0..count.div_ceil(8) {
            for (lane, place) in places.iter().enumerate() {
                // SAFETY: the group starts at a value, and the load ends within 40 bytes of that.
                unsafe {
                    let word = bytes.add(bit / 8 + group * width + place / 8).cast::<u64>();
                    let value = u64::from_le(word.read_unaligned()) >> (place % 8) & mask;
                    out.add(group * 8 + lane).write(value as u32);
                }
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use super::Unpacker;
    use std::arch::x86_64::*;

    /// With up to 7 bits before it, a value this wide still lies within four bytes.
    pub const GREATEST_WIDTH: u32 = 25;

    /// Moves each value's four bytes into its lane with one permute, then shifts and masks.
    pub struct Avx512(pub u32);

    impl Unpacker for Avx512 {
        #[inline(always)]
        unsafe fn unpack(&self, bytes: *const u8, bit: usize, count: usize, out: *mut u32) {
            // SAFETY: the caller's contract. Each load starts at a value.
            unsafe {
                let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
                let places = _mm512_add_epi32(
                    _mm512_mullo_epi32(lanes, _mm512_set1_epi32(self.0 as i32)),
                    _mm512_set1_epi32(bit as i32 & 7),
                );
                let shifts = _mm512_and_si512(places, _mm512_set1_epi32(7));
                let order = _mm512_add_epi32(
                    _mm512_mullo_epi32(
                        _mm512_srli_epi32(places, 3),
                        _mm512_set1_epi32(0x0101_0101),
                    ),
                    _mm512_set1_epi32(0x0302_0100),
                );
                let mask = _mm512_set1_epi32((1 << self.0) - 1);
                let (mut from, mut done) = (bytes.add(bit / 8), 0);
                while done < count {
                    let words = _mm512_permutexvar_epi8(order, _mm512_loadu_si512(from.cast()));
                    let values = _mm512_and_si512(_mm512_srlv_epi32(words, shifts), mask);
                    _mm512_storeu_si512(out.add(done).cast(), values);
                    (from, done) = (from.add(2 * self.0 as usize), done + 16);
                }
            }
        }
    }

    /// The same, but a shuffle stays within 16 bytes, so each half has a load of its own.
    pub struct Avx2(pub u32);

    impl Unpacker for Avx2 {
        #[inline(always)]
        unsafe fn unpack(&self, bytes: *const u8, bit: usize, count: usize, out: *mut u32) {
            let (width, low) = (self.0 as i32, bit as i32 & 7);
            let (high_byte, high) = ((low + 4 * width) as usize / 8, (low + 4 * width) & 7);
            // SAFETY: the caller's contract. The loads end within 32 bytes of a value.
            unsafe {
                let lanes = _mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3);
                let places = _mm256_add_epi32(
                    _mm256_mullo_epi32(lanes, _mm256_set1_epi32(width)),
                    _mm256_setr_m128i(_mm_set1_epi32(low), _mm_set1_epi32(high)),
                );
                let shifts = _mm256_and_si256(places, _mm256_set1_epi32(7));
                let order = _mm256_add_epi32(
                    _mm256_mullo_epi32(
                        _mm256_srli_epi32(places, 3),
                        _mm256_set1_epi32(0x0101_0101),
                    ),
                    _mm256_set1_epi32(0x0302_0100),
                );
                let mask = _mm256_set1_epi32((1 << width) - 1);
                let (mut from, mut done) = (bytes.add(bit / 8), 0);
                while done < count {
                    let halves = _mm256_loadu2_m128i(from.add(high_byte).cast(), from.cast());
                    let words = _mm256_shuffle_epi8(halves, order);
                    let values = _mm256_and_si256(_mm256_srlv_epi32(words, shifts), mask);
                    _mm256_storeu_si256(out.add(done).cast(), values);
                    (from, done) = (from.add(width as usize), done + 8);
                }
            }
        }
    }
}
