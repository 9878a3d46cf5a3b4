//! The hybrid of repeated and bit-packed runs, in which levels and dictionary codes are stored.

use super::compact::varint;

/// The bits that numbers up to `greatest` take. Not all readers know a width of 0.
pub fn width(greatest: usize) -> usize {
    (greatest | 1).ilog2() as usize + 1
}

/// Appends `values`, which have at most `width` bits.
pub fn encode<T: Copy + Eq + Default + Into<u32>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    let (mut packed_from, mut at) = (0, 0);
    while let Some(group) = values[at..].first_chunk::<8>() {
        let same = [group[0]; 8];
        if *group != same {
            at += 8;
            continue;
        }
        pack(&values[packed_from..at], width, out);
        let groups = values[at..].as_chunks::<8>().0.iter().take_while(|own| **own == same).count();
        let rest = values[at + 8 * groups..].iter().take_while(|own| **own == same[0]).count();
        let length = 8 * groups + rest;
        varint(out, (length as u64) << 1);
        out.extend_from_slice(&same[0].into().to_le_bytes()[..width.div_ceil(8)]);
        at += length;
        packed_from = at;
    }
    pack(&values[packed_from..], width, out);
}

/// One bit-packed run, filled up to a multiple of eight values.
fn pack<T: Copy + Default + Into<u32>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    if values.is_empty() {
        return;
    }
    let groups = values.len().div_ceil(8);
    varint(out, (groups as u64) << 1 | 1);
    let start = out.len();
    // Each group is stored in whole words, whose surplus the next overwrites.
    out.resize(start + groups * width + 32, 0);
    let (whole, rest) = values.as_chunks::<8>();
    let mut last = [T::default(); 8];
    last[..rest.len()].copy_from_slice(rest);
    for (index, group) in whole.iter().enumerate() {
        pack_group(group, width, &mut out[start + index * width..][..32]);
    }
    pack_group(&last, width, &mut out[start + whole.len() * width..][..32]);
    out.truncate(start + groups * width);
}

#[inline(always)]
fn pack_group<T: Copy + Into<u32>>(group: &[T; 8], width: usize, out: &mut [u8]) {
    let pair = |at: usize| u64::from(group[at].into()) | u64::from(group[at + 1].into()) << width;
    if width <= 8 {
        let all = (0..4).fold(0, |all, at| all | pair(2 * at) << (2 * at * width));
        out[..8].copy_from_slice(&all.to_le_bytes());
    } else if width <= 16 {
        let four = |at: usize| u128::from(pair(at) | pair(at + 2) << (2 * width));
        out[..16].copy_from_slice(&(four(0) | four(4) << (4 * width)).to_le_bytes());
    } else {
        let four = |at: usize| u128::from(pair(at)) | u128::from(pair(at + 2)) << (2 * width);
        let low = four(0) | four(4).unbounded_shl(4 * width as u32);
        out[..16].copy_from_slice(&low.to_le_bytes());
        out[16..].copy_from_slice(&(four(4) >> (128 - 4 * width)).to_le_bytes());
    }
}
