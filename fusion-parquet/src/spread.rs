//! Moves a page's values to their rows, since it stores none for a NULL.

/// Each row's value among those that are `present`. A NULL gets 0. There must be a value for
/// each valid row.
pub fn spread(mut present: Vec<u32>, validity: &[u8]) -> Vec<u32> {
    // A whole vector is loaded from the next value, also after the last.
    present.extend([0; 16]);
    let (mut rows, mut next) = (Vec::with_capacity(validity.len()), 0);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the CPU has the level.
    unsafe {
        use fusion_runtime::cpu::{self, Level};
        match cpu::level() {
            Level::Avx512 => next = x86::avx512(&present, validity.as_chunks().0, &mut rows),
            Level::Avx2 => next = x86::avx2(&present, validity.as_chunks().0, &mut rows),
            Level::Baseline => {}
        }
    }
    rows.extend(validity[rows.len()..].iter().map(|&valid| {
        let value = present[next] * u32::from(valid);
        next += usize::from(valid);
        value
    }));
    rows
}

/// For each row, the place of its value among those that are present. A NULL gets 0.
pub fn places(validity: &[u8]) -> Vec<u32> {
    spread((0..fusion_runtime::kernels::count(validity) as u32).collect(), validity)
}

/// Each form returns how many rows were valid.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use bytemuck::{cast, cast_slice, pod_read_unaligned};
    use std::arch::x86_64::*;

    fusion_runtime::for_avx512! {
        pub fn avx512(present: &[u32], validity: &[[u8; 16]], rows: &mut Vec<u32>) -> usize {
            let mut next = 0;
            for &run in validity {
                let valid = _mm_test_epi8_mask(cast(run), _mm_set1_epi8(1));
                // SAFETY: the slice has 64 bytes, and so have both types.
                let spread: [u32; 16] = unsafe {
                    let values = _mm512_loadu_si512(present[next..next + 16].as_ptr().cast());
                    std::mem::transmute(_mm512_maskz_expand_epi32(valid, values))
                };
                rows.extend_from_slice(&spread);
                next += valid.count_ones() as usize;
            }
            next
        }
    }

    fusion_runtime::for_avx2! {
        pub fn avx2(present: &[u32], validity: &[[u8; 8]], rows: &mut Vec<u32>) -> usize {
            let mut next = 0;
            for &run in validity {
                // Each byte of the product counts the valid rows before it.
                let valid = i64::from_le_bytes(run);
                let places = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(valid.wrapping_mul(0x0101_0101_0101_0100)));
                let values = _mm256_permutevar8x32_epi32(pod_read_unaligned(cast_slice(&present[next..next + 8])), places);
                let kept = _mm256_sign_epi32(values, _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(valid)));
                rows.extend_from_slice(&cast::<_, [u32; 8]>(kept));
                next += valid.count_ones() as usize;
            }
            next
        }
    }
}
