//! MD5, by RFC 1321. Its steps each wait for the last, so many messages go side by side.

use crate::simd;
use std::sync::LazyLock;

pub(super) const LANES: usize = 32;

type Words = [u32; LANES];

static SINES: LazyLock<[u32; 64]> = LazyLock::new(|| {
    std::array::from_fn(|step| (libm::sin(step as f64 + 1.0).abs() * (1u64 << 32) as f64) as u32)
});

pub(super) fn digests(messages: &[&[u8]; LANES]) -> [[u8; 16]; LANES] {
    let blocks = |message: &[u8]| (message.len() + 9).div_ceil(64);
    let mut state = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476].map(|word| [word; LANES]);
    let (mut digests, mut padded) = ([[0; 16]; LANES], [[0; 64]; LANES]);
    for index in 0..messages.iter().map(|message| blocks(message)).max().unwrap_or(0) {
        for (message, block) in messages.iter().zip(&mut padded) {
            *block = [0; 64];
            if let Some(rest) = message.get(64 * index..) {
                let length = rest.len().min(64);
                block[..length].copy_from_slice(&rest[..length]);
                block.iter_mut().skip(length).take(1).for_each(|mark| *mark = 0x80);
            }
            if index + 1 == blocks(message) {
                block[56..].copy_from_slice(&(8 * message.len() as u64).to_le_bytes());
            }
        }
        compress(&mut state, &padded, &SINES);
        for lane in (0..LANES).filter(|&lane| index + 1 == blocks(messages[lane])) {
            digests[lane] = bytemuck::cast([0, 1, 2, 3].map(|at| state[at][lane].to_le_bytes()));
        }
    }
    digests
}

simd! {
    fn compress(state: &mut [Words; 4], blocks: &[[u8; 64]; LANES], sines: &[u32; 64]) {
        let mut words = [[0; LANES]; 16];
        for (lane, block) in blocks.iter().enumerate() {
            for (word, bytes) in words.iter_mut().zip(block.as_chunks().0) {
                word[lane] = u32::from_le_bytes(*bytes);
            }
        }
        let mut next = *state;
        round(&mut next, &words, &sines[..16], (0, 1), [7, 12, 17, 22], |b, c, d| b & c | !b & d);
        round(&mut next, &words, &sines[16..], (1, 5), [5, 9, 14, 20], |b, c, d| d & b | !d & c);
        round(&mut next, &words, &sines[32..], (5, 3), [4, 11, 16, 23], |b, c, d| b ^ c ^ d);
        round(&mut next, &words, &sines[48..], (0, 7), [6, 10, 15, 21], |b, c, d| c ^ (b | !d));
        for (word, added) in state.as_flattened_mut().iter_mut().zip(next.as_flattened()) {
            *word = word.wrapping_add(*added);
        }
    }
}

/// Sixteen steps, which take the words from `first` on, `stride` apart.
#[inline(always)]
fn round(
    [a, b, c, d]: &mut [Words; 4],
    words: &[Words; 16],
    sines: &[u32],
    (first, stride): (usize, usize),
    rotations: [u32; 4],
    mix: impl Fn(u32, u32, u32) -> u32,
) {
    for start in [0, 4, 8, 12] {
        let inputs = [0, 1, 2, 3]
            .map(|at| (&words[(first + stride * (start + at)) % 16], sines[start + at]));
        for lane in 0..LANES {
            let step = |at: usize, a: u32, b: u32, c, d| {
                let sum = a.wrapping_add(inputs[at].0[lane]).wrapping_add(inputs[at].1);
                b.wrapping_add(sum.wrapping_add(mix(b, c, d)).rotate_left(rotations[at]))
            };
            a[lane] = step(0, a[lane], b[lane], c[lane], d[lane]);
            d[lane] = step(1, d[lane], a[lane], b[lane], c[lane]);
            c[lane] = step(2, c[lane], d[lane], a[lane], b[lane]);
            b[lane] = step(3, b[lane], c[lane], d[lane], a[lane]);
        }
    }
}
