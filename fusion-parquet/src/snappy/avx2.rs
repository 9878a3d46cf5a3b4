//! Reads every byte of a block as if it were a tag, and then follows the real ones two at a time.

use super::{stream::Stream, words};
use std::arch::x86_64::*;
use std::hint::select_unpredictable;

/// The input bytes in which a pair of tags may start.
const BLOCK: usize = 512;
/// Those in which its second may.
const DECODED: usize = BLOCK + 32;
/// Those that they may read.
const WINDOW: usize = DECODED + 32;
/// The bytes that are copied for each tag. A longer one is rare.
const COPIED: usize = 16;
/// The size of a tag that is left to [`Stream::one_tag`], and of a pair that has one.
const RARE: u8 = u8::MAX;

/// What the tag at each byte of a block would mean.
#[repr(align(32))]
struct Tags {
    /// The input bytes that it takes.
    sizes: [u8; DECODED],
    /// The same together with the tag after it.
    pairs: [u8; DECODED],
    lengths: [u8; DECODED],
    /// 0 for a literal. A copy that is not rare has at least its length.
    distances: [u16; DECODED],
}

fusion_runtime::for_avx2! {
    pub fn decompress(mut stream: Stream<'_>) -> Option<usize> {
        words::read(&mut stream)?;
        let none = [0; DECODED];
        let mut tags = Tags { sizes: none, pairs: none, lengths: none, distances: [0; DECODED] };
        while let Some(window) = stream.input[stream.read..].first_chunk::<WINDOW>() {
            decode(window, &mut tags);
            pair(&mut tags);
            let (start, mut at) = (stream.read, 0);
            while at < BLOCK {
                let has_room = stream.output.len() - stream.written > DECODED / 2 * COPIED;
                // SAFETY: the tags are the window's. No distance reaches back past 64 KB, and a
                // tag takes two bytes or more.
                at = unsafe {
                    match stream.written > usize::from(u16::MAX) && has_room {
                        true => copy::<false>(&tags, window, &mut stream, at),
                        false => copy::<true>(&tags, window, &mut stream, at),
                    }
                };
                stream.read = start + at;
                if at < BLOCK {
                    if tags.sizes[at] != RARE {
                        stream.one_tag()?;
                    }
                    stream.one_tag()?;
                    at = stream.read - start;
                }
            }
        }
        stream.finish()
    }

    #[inline]
    fn decode(window: &[u8; WINDOW], tags: &mut Tags) {
        let all = _mm256_set1_epi8;
        for at in (0..DECODED).step_by(32) {
            let (tag, first, second) = (load(window, at), load(window, at + 1), load(window, at + 2));
            let (kind, upper) = (_mm256_and_si256(tag, all(3)), _mm256_and_si256(_mm256_srli_epi16(tag, 2), all(63)));
            let (is_literal, is_near) = (_mm256_cmpeq_epi8(kind, all(0)), _mm256_cmpeq_epi8(kind, all(1)));
            let last = _mm256_blendv_epi8(upper, _mm256_add_epi8(_mm256_and_si256(upper, all(7)), all(3)), is_near);
            let length = _mm256_add_epi8(last, all(1));
            let high = _mm256_blendv_epi8(second, _mm256_and_si256(_mm256_srli_epi16(tag, 5), all(7)), is_near);
            let (low, high) = (_mm256_andnot_si256(is_literal, first), _mm256_andnot_si256(is_literal, high));
            let overlaps = _mm256_cmpeq_epi8(_mm256_or_si256(high, _mm256_subs_epu8(low, last)), all(0));
            let is_rare = _mm256_or_si256(
                _mm256_or_si256(_mm256_cmpeq_epi8(kind, all(3)), _mm256_andnot_si256(is_literal, overlaps)),
                _mm256_cmpgt_epi8(length, all(COPIED as i8)),
            );
            let size = _mm256_add_epi8(_mm256_blendv_epi8(kind, length, is_literal), all(1));
            store(&mut tags.sizes[at..], _mm256_or_si256(size, is_rare));
            store(&mut tags.lengths[at..], length);
            let (even, odd) = (_mm256_unpacklo_epi8(low, high), _mm256_unpackhi_epi8(low, high));
            store(&mut tags.distances[at..], _mm256_permute2x128_si256(even, odd, 0x20));
            store(&mut tags.distances[at + 16..], _mm256_permute2x128_si256(even, odd, 0x31));
        }
    }

    /// The next tag is 2 to 17 bytes on, so one of two shuffles finds it.
    #[inline]
    fn pair(tags: &mut Tags) {
        let all = _mm256_set1_epi8;
        let own = _mm256_broadcastsi128_si256(_mm_setr_epi8(-2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13));
        for at in (0..BLOCK).step_by(32) {
            let size = load(&tags.sizes, at);
            let place = _mm256_add_epi8(size, own);
            let next = _mm256_or_si256(
                _mm256_shuffle_epi8(load(&tags.sizes, at + 2), _mm256_adds_epu8(place, all(0x70))),
                _mm256_shuffle_epi8(load(&tags.sizes, at + 18), _mm256_sub_epi8(place, all(16))),
            );
            store(&mut tags.pairs[at..], _mm256_adds_epu8(size, next));
        }
    }
}

/// Copies pairs from the tag `at`, and returns where it stopped: after the block, at a rare pair,
/// or at one that might reach outside the output.
///
/// # Safety
/// The tags are those of `window`. Unless it `CHECKS`, every distance is within the output so far,
/// and what is left of that has room for the whole block.
#[inline(always)]
unsafe fn copy<const CHECKS: bool>(
    tags: &Tags,
    window: &[u8; WINDOW],
    stream: &mut Stream<'_>,
    mut at: usize,
) -> usize {
    let (output, end) =
        (stream.output.as_mut_ptr(), stream.output.len().saturating_sub(2 * COPIED));
    let mut written = stream.written;
    while at < BLOCK && tags.pairs[at] != RARE {
        let both = [at, at + usize::from(tags.sizes[at])];
        // SAFETY: a tag that is not rare takes at most 17 bytes, so both have been decoded, and a
        // literal's bytes are in the window. The output is checked, or vouched for.
        unsafe {
            let distance = |tag: usize| usize::from(*tags.distances.get_unchecked(tag));
            if CHECKS && (distance(both[0]).max(distance(both[1])) > written || written >= end) {
                break;
            }
            for tag in both {
                let (target, literal) = (output.add(written), window.as_ptr().add(tag + 1));
                let source =
                    select_unpredictable(distance(tag) == 0, literal, target.sub(distance(tag)));
                target.cast::<[u8; COPIED]>().write(source.cast::<[u8; COPIED]>().read());
                written += usize::from(*tags.lengths.get_unchecked(tag));
            }
        }
        at += usize::from(tags.pairs[at]);
    }
    stream.written = written;
    at
}

#[inline(always)]
fn load(bytes: &[u8], at: usize) -> __m256i {
    bytemuck::pod_read_unaligned(&bytes[at..at + 32])
}

#[inline(always)]
fn store<T: bytemuck::Pod>(target: &mut [T], vector: __m256i) {
    bytemuck::cast_slice_mut::<T, u8>(target)[..32].copy_from_slice(bytemuck::bytes_of(&vector));
}
