//! Finds sixteen tags at once, and copies them without a branch.

use super::stream::Stream;
use std::arch::x86_64::*;

const LANES: usize = 16;
/// The longest copy. Only literals with a length after their tag are longer.
const LONGEST: usize = 64;
/// A group that ends this early has cost more than reading its tags one by one.
const FEW_TAGS: u32 = 4;

/// For each distance, which source byte each output byte repeats.
static PATTERNS: [[u8; LONGEST]; LONGEST + 1] = {
    let (mut patterns, mut at) = ([[0; LONGEST]; LONGEST + 1], LONGEST);
    while at < LONGEST * (LONGEST + 1) {
        patterns[at / LONGEST][at % LONGEST] = (at % LONGEST % (at / LONGEST)) as u8;
        at += 1;
    }
    patterns
};

/// The input bytes that each tag takes, and 64 for those left to [`Stream::one_tag`].
static SIZES: [[u8; 64]; 4] = {
    let (mut sizes, mut tag) = ([[0; 64]; 4], 0);
    while tag < 256 {
        sizes[tag / 64][tag % 64] = match tag % 4 {
            0 if tag / 4 < 60 => tag as u8 / 4 + 2,
            1 => 2,
            2 => 3,
            _ => 64,
        };
        tag += 1;
    }
    sizes
};

/// The copies for up to sixteen tags. Unused lanes write only past the last tag's bytes.
struct Group {
    sources: [__m512i; 2],
    /// After how many bytes each source repeats.
    periods: __m512i,
    /// Where each goes, from `written`, in 16 bits.
    starts: [u64; 4],
    written: usize,
    /// Whether no tag repeats its source or is longer than 16 bytes.
    simple: bool,
    tags: u32,
}

fusion_runtime::for_avx512! {
    pub fn decompress(mut stream: Stream<'_>) -> Option<usize> {
        let input = stream.input;
        while stream.read < input.len() {
            let mut pending: Option<Group> = None;
            let singles = loop {
                // Planning ahead of the copies keeps its loads from waiting for their stores.
                let sparse = pending.as_ref().is_some_and(|group| group.tags < FEW_TAGS);
                let next = if sparse { None } else { plan(&mut stream) };
                if let Some(group) = pending {
                    // SAFETY: groups are copied in order, before any single tag.
                    unsafe { copy(group, stream.output) };
                }
                pending = next;
                if pending.is_none() {
                    break if sparse { LANES } else { 1 };
                }
            };
            for _ in 0..singles {
                if stream.read < input.len() {
                    stream.one_tag()?;
                }
            }
        }
        stream.finish()
    }

    /// Passes over up to sixteen tags that lie in the next 64 bytes. It leaves rare tags,
    /// damaged ones and the ends of both buffers alone.
    #[inline]
    fn plan(stream: &mut Stream<'_>) -> Option<Group> {
        let window = stream.input[stream.read..].first_chunk::<{ 2 * LONGEST }>()?;
        let (bytes, all) = (vector(window), _mm512_set1_epi32);
        let (places, next, consumed) = find_tags(bytes);
        if consumed == 0 {
            return None;
        }
        // Each lane gets a tag and the two bytes after it.
        let spread = _mm512_shuffle_epi8(places, _mm512_set4_epi32(0x0c0c_0c0c, 0x0808_0808, 0x0404_0404, 0));
        let words = _mm512_permutexvar_epi8(_mm512_add_epi8(spread, all(0x0302_0100)), bytes);
        let is_tag = _mm512_test_epi32_mask(_mm512_xor_si512(places, _mm512_permutexvar_epi8(places, next)), all(0xff));
        let field = |shifted, mask| _mm512_and_si512(shifted, all(mask));
        let is_near = _mm512_test_epi32_mask(words, all(1));
        let is_copy = _mm512_mask_test_epi32_mask(is_tag, words, all(3));
        let (upper, after) = (_mm512_srli_epi32(words, 2), _mm512_srli_epi32(words, 8));
        let lengths = _mm512_maskz_mov_epi32(is_tag, _mm512_mask_add_epi32(
            _mm512_add_epi32(field(upper, 63), all(1)), is_near, field(upper, 7), all(4),
        ));
        let distances = _mm512_mask_or_epi32(
            field(after, 0xffff), is_near, field(after, 0xff), field(_mm512_slli_epi32(words, 3), 0x700),
        );
        let ends = running_sums(lengths);
        let starts = _mm512_sub_epi32(ends, lengths);
        let total = _mm_extract_epi32(_mm512_extracti32x4_epi32(ends, 3), 3) as usize;

        // A distance of 0 wraps, and so fails too.
        let available = _mm512_add_epi32(starts, all(stream.written.min(1 << 16) as i32));
        let damaged = _mm512_mask_cmpge_epu32_mask(is_copy, _mm512_sub_epi32(distances, all(1)), available);
        if damaged != 0 || stream.written + total + LONGEST > stream.output.len() {
            return None;
        }
        let written = stream.written;
        let offsets = _mm512_mask_sub_epi32(_mm512_add_epi32(field(places, 0xff), all(1)), is_copy, starts, distances);
        let addresses = |offsets, is_copy| {
            let literals = _mm512_set1_epi64(window.as_ptr().expose_provenance() as i64);
            let copies = _mm512_set1_epi64((stream.output.as_ptr().addr() + written) as i64);
            _mm512_add_epi64(_mm512_cvtepi32_epi64(offsets), _mm512_mask_blend_epi64(is_copy, literals, copies))
        };
        let sources = [
            addresses(_mm512_castsi512_si256(offsets), is_copy as u8),
            addresses(_mm512_extracti64x4_epi64(offsets, 1), (is_copy >> 8) as u8),
        ];
        let periods = _mm512_mask_min_epu32(all(LONGEST as i32), is_copy, distances, all(LONGEST as i32));
        let simple = _mm512_cmpgt_epu32_mask(lengths, _mm512_min_epu32(periods, all(16))) == 0;
        stream.read += consumed;
        stream.written += total;
        let starts = bytemuck::cast(_mm512_cvtepi32_epi16(starts));
        Some(Group { sources, periods, starts, written, simple, tags: is_tag.count_ones() })
    }

    /// # Safety
    /// Every earlier group of the stream has been copied, its input is alive, and `output`
    /// is its output.
    #[inline]
    unsafe fn copy(group: Group, output: &mut [u8]) {
        let Group { sources, periods, starts, written, simple, .. } = group;
        let out = output.as_mut_ptr().wrapping_add(written);
        out.expose_provenance();
        // SAFETY: a literal starts in the first half of its window, and a copy in output that
        // is written by its turn. `LONGEST` bytes fit after every source and start.
        unsafe {
            let starts: [u64; 4] = [lane(&starts, 0), lane(&starts, 1), lane(&starts, 2), lane(&starts, 3)];
            let source = |index| std::ptr::with_exposed_provenance::<u8>(lane(&sources, index));
            let target = |index: usize| out.add((starts[index / 4] >> (index % 4 * 16)) as u16 as usize);
            if simple {
                for index in 0..LANES {
                    _mm_storeu_si128(target(index).cast(), _mm_loadu_si128(source(index).cast()));
                }
            } else {
                for index in 0..LANES {
                    let pattern = vector(PATTERNS.get_unchecked(lane::<_, u32>(&periods, index) as usize));
                    let bytes = _mm512_permutexvar_epi8(pattern, _mm512_loadu_si512(source(index).cast()));
                    _mm512_storeu_si512(target(index).cast(), bytes);
                }
            }
        }
    }

    /// Follows the tags from byte 0 by pointer doubling. Returns the place of the nth in the
    /// low byte of lane n, the place after a tag at each byte, and the place after them all.
    /// A rare tag, or one that reaches the end of `bytes`, leads to itself.
    #[inline]
    fn find_tags(bytes: __m512i) -> (__m512i, __m512i, usize) {
        let [a, b, c, d] = [vector(&SIZES[0]), vector(&SIZES[1]), vector(&SIZES[2]), vector(&SIZES[3])];
        let sizes = _mm512_mask_blend_epi8(
            _mm512_movepi8_mask(bytes), _mm512_permutex2var_epi8(a, bytes, b), _mm512_permutex2var_epi8(c, bytes, d),
        );
        let own = vector(&PATTERNS[LONGEST]);
        let fits = _mm512_cmplt_epu8_mask(sizes, _mm512_sub_epi8(_mm512_set1_epi8(64), own));
        let next = _mm512_mask_add_epi8(own, fits, own, sizes);
        let (mut places, mut jump) = (_mm512_setzero_si512(), next);
        for lanes_with_bit in [0xf0f0_f0f0_f0f0_f0f0, 0xff00_ff00_ff00_ff00, 0xffff_0000_ffff_0000, 0xffff_ffff_0000_0000] {
            places = _mm512_mask_permutexvar_epi8(places, lanes_with_bit, places, jump);
            jump = _mm512_permutexvar_epi8(jump, jump);
        }
        (places, next, _mm512_cvtsi512_si32(jump) as u8 as usize)
    }

    #[inline]
    fn running_sums(mut sums: __m512i) -> __m512i {
        let zero = _mm512_setzero_si512();
        sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 15));
        sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 14));
        sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 12));
        _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 8))
    }

    #[inline]
    fn vector(bytes: &[u8]) -> __m512i {
        // SAFETY: the slice has 64 bytes.
        unsafe { _mm512_loadu_si512(bytes[..64].as_ptr().cast()) }
    }
}

/// Reads a lane from memory, which is cheaper than the extraction that LLVM would choose.
///
/// # Safety
/// `vectors` has that lane.
#[inline(always)]
unsafe fn lane<V, T>(vectors: &V, index: usize) -> T {
    // SAFETY: the caller's contract.
    unsafe { std::ptr::from_ref(vectors).cast::<T>().add(index).read_volatile() }
}
