//! Loops over plain slices that want wider vectors than generated code has.

use crate::simd;

/// Evaluates `$body` with `$T` as the integer type of `$width` bytes.
#[macro_export]
macro_rules! for_width {
    ($width:expr, $T:ident => $body:expr) => {
        match $width {
            1 => {
                type $T = i8;
                $body
            }
            2 => {
                type $T = i16;
                $body
            }
            4 => {
                type $T = i32;
                $body
            }
            8 => {
                type $T = i64;
                $body
            }
            _ => {
                type $T = i128;
                $body
            }
        }
    };
}

/// Converts to `i128` where the type depends on a [`for_width!`].
#[inline]
pub fn widen(value: impl Into<i128>) -> i128 {
    value.into()
}

simd! {
    /// The greatest value, and at least the default.
    pub fn greatest[T: Copy + Ord + Default](values: &[T]) -> T {
        values.iter().fold(T::default(), |best, &value| best.max(value))
    }

    /// The least and the greatest value. There must be one.
    pub fn extremes[T: Copy + Ord](values: &[T]) -> (T, T) {
        values.iter().fold((values[0], values[0]), |(low, high), &v| (low.min(v), high.max(v)))
    }

    /// How many bytes are 1, where the others are 0.
    pub fn count(mask: &[u8]) -> usize {
        let (words, rest) = mask.as_chunks::<8>();
        // Bytes add up within a word, up to 255 words at a time.
        let in_words = words.chunks(248).map(|run| {
            let sums = run.iter().fold(0u64, |sum, word| sum + u64::from_ne_bytes(*word));
            sums.to_ne_bytes().iter().map(|&sum| sum as usize).sum::<usize>()
        });
        in_words.sum::<usize>() + rest.iter().map(|&byte| byte as usize).sum::<usize>()
    }

    /// The bytewise AND.
    pub fn and(left: &[u8], right: &[u8]) -> Vec<u8> {
        collect(left.iter().zip(right).map(|(l, r)| l & r))
    }

    /// The same in place.
    pub fn and_into(all: &mut [u8], other: &[u8]) {
        all.iter_mut().zip(other).for_each(|(own, other)| *own &= other);
    }

    /// At least the absolute value of every value. There must be one.
    pub fn magnitude[T: Copy + Ord + Into<i64>](values: &[T]) -> f64 {
        let (least, greatest) = extremes(values);
        least.into().unsigned_abs().max(greatest.into().unsigned_abs()) as f64
    }

    /// The same for `i64`, to within a factor of two, since only AVX-512 has a vector minimum of
    /// those. It is often the first to read a column, so it asks for memory ahead.
    pub fn long_magnitude(values: &[i64]) -> f64 {
        // The highest bit that differs from the one below it is just above the number's own.
        let edges = |all: i64, &value: &i64| all | (value ^ (value << 1));
        let all = values.chunks(STREAMED).fold(0, |all, run| {
            prefetch_ahead(run);
            run.iter().fold(all, edges)
        });
        (1u64 << (all as u64 | 1).ilog2()) as f64
    }

    /// The same for `i128`.
    pub fn wide_magnitude(values: &[i128]) -> f64 {
        let halves = bytemuck::cast_slice::<i128, [i64; 2]>(values).iter();
        let (low, high) = halves.fold((0u64, 0), |(all_low, all_high), &[low, high]| {
            (all_low | (low ^ (high >> 63)) as u64, all_high | (high ^ (high >> 63)))
        });
        high as f64 * 2f64.powi(64) + low as f64 + 1.0
    }

    /// Each value, or `other` where its byte in `keep` is 0.
    pub fn or_else[T: Copy](values: &[T], keep: &[u8], other: T) -> Vec<T> {
        collect(values.iter().zip(keep).map(|(&value, &keep)| if keep != 0 { value } else { other }))
    }

    /// A bit for each byte, which is 0 or 1.
    pub fn bytes_to_bits(bytes: &[u8]) -> Vec<u8> {
        let (words, rest) = bytes.as_chunks::<8>();
        // The product has the low bit of each byte side by side in its top byte.
        let gather = |word: &[u8; 8]| (u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
        let mut bits = collect(words.iter().map(gather));
        if !rest.is_empty() {
            bits.push(rest.iter().rfold(0, |all, bit| all << 1 | bit));
        }
        bits
    }

    /// A byte, 0 or 1, for each of `len` bits from bit `offset`.
    pub fn bits_to_bytes(bits: &[u8], offset: usize, len: usize) -> Vec<u8> {
        let bits = &bits[offset / 8..(offset + len).div_ceil(8)];
        let mut bytes = collect(bits.iter().map(|&byte| byte_to_bytes(byte))).into_flattened();
        bytes.drain(..offset % 8);
        bytes.truncate(len);
        bytes
    }
}

/// A byte, 0 or 1, for each bit.
#[inline(always)]
pub fn byte_to_bytes(bits: u8) -> [u8; 8] {
    let picked = (u64::from(bits) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
    (((picked + 0x7f7f_7f7f_7f7f_7f7f) >> 7) & 0x0101_0101_0101_0101).to_le_bytes()
}

/// Like [`Iterator::collect`], but always inlined, so that the loop gets the caller's CPU features.
#[inline(always)]
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let len = items.len();
    let mut all = Vec::with_capacity(len);
    let mut written = 0;
    for (slot, item) in all.spare_capacity_mut()[..len].iter_mut().zip(items) {
        slot.write(item);
        written += 1;
    }
    // SAFETY: that many elements were written.
    unsafe { all.set_len(written) };
    all
}

/// How many values that are not in the cache are read between two prefetches.
const STREAMED: usize = 64;

/// Asks for the cache lines some KB after a run of [`STREAMED`] values.
#[inline(always)]
fn prefetch_ahead<T>(run: &[T]) {
    const AHEAD_BYTES: usize = 4096;
    let ahead = run.as_ptr().cast::<u8>().wrapping_add(AHEAD_BYTES);
    (0..STREAMED * size_of::<T>() / 64).for_each(|line| prefetch(ahead.wrapping_add(64 * line)));
}

/// Maps values that are not in the cache.
#[inline(always)]
pub(crate) fn collect_streaming<T, U>(values: &[T], mut map: impl FnMut(&T) -> U) -> Vec<U> {
    let mut all = Vec::with_capacity(values.len());
    for (slots, run) in all.spare_capacity_mut().chunks_mut(STREAMED).zip(values.chunks(STREAMED)) {
        prefetch_ahead(run);
        for (slot, value) in slots.iter_mut().zip(run) {
            slot.write(map(value));
        }
    }
    // SAFETY: an element was written for every value.
    unsafe { all.set_len(values.len()) };
    all
}

/// The positions of the bytes that are not 0.
pub fn positions(mask: &[u8]) -> Vec<u32> {
    // Each form writes up to 16 elements past the last position.
    let mut positions = Vec::<u32>::with_capacity(mask.len() + 16);
    let (mut read, mut written) = (0, 0);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the CPU has the level, and the room was reserved above.
    unsafe {
        match crate::cpu::level() {
            crate::cpu::Level::Avx512 => {
                (read, written) = avx512::positions(mask, positions.as_mut_ptr())
            }
            crate::cpu::Level::Avx2 => {
                (read, written) = avx2::positions(mask, positions.as_mut_ptr())
            }
            crate::cpu::Level::Baseline => {}
        }
    }
    let room = positions.spare_capacity_mut();
    for (row, &byte) in mask.iter().enumerate().skip(read) {
        room[written].write(row as u32);
        written += (byte != 0) as usize;
    }
    // SAFETY: every element below `written` was written.
    unsafe { positions.set_len(written) };
    positions
}

/// `values[row]` for each of `rows`.
///
/// # Safety
/// Every row is below `values.len()`.
pub unsafe fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    let mut gathered = Vec::<T>::with_capacity(rows.len());
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    if crate::cpu::level() == crate::cpu::Level::Avx512 {
        // SAFETY: the CPU has the level, and there is room for every row.
        done = unsafe { avx512::look_up(values, rows, gathered.as_mut_ptr()) };
    }
    for (slot, &row) in gathered.spare_capacity_mut()[done..].iter_mut().zip(&rows[done..]) {
        // SAFETY: the caller's contract.
        slot.write(unsafe { *values.get_unchecked(row as usize) });
    }
    // SAFETY: an element was written for every row.
    unsafe { gathered.set_len(rows.len()) };
    gathered
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0)
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    /// The positions of each byte's bits that are 1.
    static SET_BITS: [[u8; 8]; 256] = {
        let (mut table, mut at) = ([[0; 8]; 256], 0usize);
        while at < 256 * 8 {
            let (byte, bit) = (at / 8, at % 8);
            table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u8;
            at += 1;
        }
        table
    };

    crate::for_avx2! {
        /// Handles whole runs of 32 rows, and returns the rows read and the positions written.
        ///
        /// # Safety
        /// `out` has room for `mask.len() + 8` elements.
        pub unsafe fn positions(mask: &[u8], out: *mut u32) -> (usize, usize) {
            let (runs, _) = mask.as_chunks::<32>();
            let (mut first, mut written) = (_mm256_setzero_si256(), 0);
            for run in runs {
                let unset = _mm256_cmpeq_epi8(bytemuck::cast(*run), _mm256_setzero_si256());
                for bits in (!_mm256_movemask_epi8(unset)).to_le_bytes() {
                    let set = _mm_cvtsi64_si128(i64::from_le_bytes(SET_BITS[usize::from(bits)]));
                    let rows = _mm256_add_epi32(first, _mm256_cvtepu8_epi32(set));
                    // SAFETY: `written` is at most the rows read so far.
                    unsafe { _mm256_storeu_si256(out.add(written).cast(), rows) };
                    written += bits.count_ones() as usize;
                    first = _mm256_add_epi32(first, _mm256_set1_epi32(8));
                }
            }
            (runs.len() * 32, written)
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    crate::for_avx512! {
        /// Handles whole runs of 16 rows, and returns the rows read and the positions written.
        ///
        /// # Safety
        /// `out` has room for `mask.len() + 16` elements.
        pub unsafe fn positions(mask: &[u8], out: *mut u32) -> (usize, usize) {
            let mut rows = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            let (runs, _) = mask.as_chunks::<16>();
            let mut written = 0;
            for run in runs {
                let bytes: __m128i = bytemuck::cast(*run);
                let set = _mm_test_epi8_mask(bytes, bytes);
                // SAFETY: `written` is at most the rows read so far.
                unsafe { _mm512_storeu_si512(out.add(written).cast(), _mm512_maskz_compress_epi32(set, rows)) };
                written += set.count_ones() as usize;
                rows = _mm512_add_epi32(rows, _mm512_set1_epi32(16));
            }
            (runs.len() * 16, written)
        }

        /// Gathers from a table that fits a few registers, and returns how many rows it did.
        ///
        /// # Safety
        /// `out` has room for `rows.len()` elements.
        pub unsafe fn look_up<T: Copy>(values: &[T], rows: &[u32], out: *mut T) -> usize {
            let (size, (runs, _)) = (size_of_val(values), rows.as_chunks::<16>());
            if size > 512 || runs.len() < 8 {
                return 0;
            }
            let mut table = [_mm512_setzero_si512(); 8];
            // SAFETY: `table` holds 512 bytes.
            unsafe { table.as_mut_ptr().cast::<u8>().copy_from(values.as_ptr().cast(), size) };
            let [a, b, c, d, e, f, g, h] = table;
            macro_rules! each_run {
                (|$codes:ident| $result:expr) => {
                    for (at, run) in runs.iter().enumerate() {
                        // SAFETY: a run is 16 codes, and each result is 16 elements.
                        unsafe {
                            let $codes = _mm512_loadu_si512(run.as_ptr().cast());
                            store(out.add(at * 16), $result);
                        }
                    }
                };
            }
            // A permute picks from two registers, and higher bits of the code pick among permutes.
            macro_rules! pick {
                ($codes:expr, $permute:ident, $test:ident, $blend:ident, $bit:expr, $next:expr) => {{
                    let (codes, mut found) = ($codes, $permute(a, $codes, b));
                    if size > 128 {
                        found = $blend($test(codes, $bit), found, $permute(c, codes, d));
                    }
                    if size > 256 {
                        let high = $blend($test(codes, $bit), $permute(e, codes, f), $permute(g, codes, h));
                        found = $blend($test(codes, $next), found, high);
                    }
                    found
                }};
            }
            match size_of::<T>() {
                1 if size <= 128 => {
                    each_run!(|codes| _mm512_cvtepi32_epi8(_mm512_permutex2var_epi8(a, codes, b)))
                }
                4 => each_run!(|codes| pick!(
                    codes, _mm512_permutex2var_epi32, _mm512_test_epi32_mask,
                    _mm512_mask_blend_epi32, _mm512_set1_epi32(32), _mm512_set1_epi32(64)
                )),
                8 => each_run!(|codes| {
                    let half = |codes: __m256i| pick!(
                        _mm512_cvtepu32_epi64(codes), _mm512_permutex2var_epi64, _mm512_test_epi64_mask,
                        _mm512_mask_blend_epi64, _mm512_set1_epi64(16), _mm512_set1_epi64(32)
                    );
                    [half(_mm512_castsi512_si256(codes)), half(_mm512_extracti64x4_epi64(codes, 1))]
                }),
                _ => return 0,
            }
            runs.len() * 16
        }
    }

    /// # Safety
    /// `out` has room for a `V`.
    #[inline(always)]
    unsafe fn store<T, V>(out: *mut T, value: V) {
        // SAFETY: the caller's contract.
        unsafe { out.cast::<V>().write_unaligned(value) }
    }
}

#[test]
fn a_long_magnitude_is_at_most_twice_the_true_one() {
    for bit in 0..64 {
        let power = 1i64 << bit;
        for value in [power, power.wrapping_sub(1), power.wrapping_neg(), !power, power | 1] {
            let mut values = vec![0; 200];
            values[3 * bit] = value;
            let (found, exact) = (long_magnitude(&values), value.unsigned_abs() as f64);
            assert!(exact <= found && found <= 2.0 * exact.max(1.0), "{value} {found}");
        }
    }
}
