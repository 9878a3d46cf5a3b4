//! Snappy decompression, which is most of the time that a scan of such a file takes.
//!
//! A Snappy stream is a series of tags, each a literal or a copy of earlier output. A scalar
//! decoder waits on every tag to learn where the next one is, and mispredicts their kinds. With
//! AVX-512 or AVX2 we read tags on vectors. Without AVX-512, a page of 64-bit integers is read a
//! value at a time (`words`). `snap` takes what hardly shrank, and other pages on other CPUs.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod stream;
mod words;

use fusion_runtime::cpu::{self, Level};
use std::io;
use stream::Stream;

/// Decompresses into `output`, and returns the bytes written.
pub fn decompress(input: &[u8], output: &mut [u8]) -> io::Result<usize> {
    // SAFETY: the CPU has its own level.
    unsafe { decompress_at(cpu::level(), input, output) }
}

/// # Safety
/// The CPU has the level.
unsafe fn decompress_at(level: Level, input: &[u8], output: &mut [u8]) -> io::Result<usize> {
    // What hardly shrank is long literals, and has few tags to find.
    if input.len() >= output.len() - output.len() / 16 {
        return Ok(snap::raw::Decoder::new().decompress(input, output)?);
    }
    let damaged = || io::Error::other("a tag reaches outside the page");
    let mut stream = Stream::new(input, output).ok_or_else(damaged)?;
    let written = match level {
        // SAFETY: the caller's contract.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { avx512::decompress(stream) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { avx2::decompress(stream) },
        _ => match words::read(&mut stream) {
            // `snap` cannot start in the middle, so only a short rest is read here.
            Some(()) if stream.read < input.len() / 2 => {
                return Ok(snap::raw::Decoder::new().decompress(input, output)?);
            }
            read => read.and_then(|()| stream.finish()),
        },
    };
    written.ok_or_else(damaged)
}

#[cfg(test)]
mod tests {
    use super::{Level, cpu};
    use fastrand::Rng;

    /// Literals and repeats of every length and distance.
    fn compressible(rng: &mut Rng) -> Vec<u8> {
        let most = if rng.u8(..40) == 0 { 1 << 18 } else { 1 << 13 };
        let (longest, len) = (rng.choice([3, 8, 20, 90]).unwrap(), rng.usize(1..most));
        let mut bytes = Vec::new();
        while bytes.len() < len {
            bytes.extend((0..rng.usize(1..=longest)).map(|_| rng.u8(..)));
            let farthest = bytes.len().min(1 << rng.u8(..17));
            let distance = rng.usize(1..=farthest);
            (0..rng.usize(..3 * longest)).for_each(|_| bytes.push(bytes[bytes.len() - distance]));
        }
        bytes
    }

    /// 64-bit integers of one to five bytes, sorted or not, between other bytes.
    fn integers(rng: &mut Rng) -> Vec<u8> {
        let (bits, step, mut last) = (rng.u32(8..40), rng.bool(), 0);
        let mut bytes = vec![7; rng.usize(..9)];
        for _ in 0..rng.usize(1..12_000) {
            last = if step { last + rng.u64(..40) } else { rng.u64(..1 << bits) };
            bytes.extend(last.to_le_bytes());
        }
        if rng.bool() { bytes } else { [bytes, compressible(rng)].concat() }
    }

    #[test]
    fn agrees_with_snap_on_clean_and_damaged_streams() {
        let rng = &mut Rng::with_seed(0);
        for round in 0..500 {
            let bytes = if round % 5 == 0 { integers(rng) } else { compressible(rng) };
            let mut input = snap::raw::Encoder::new().compress_vec(&bytes).unwrap();
            for _ in 0..6 {
                let mut theirs = vec![2; bytes.len()];
                let expected = snap::raw::Decoder::new().decompress(&input, &mut theirs).ok();
                for level in
                    [Level::Baseline, Level::Avx2, Level::Avx512].map(|own| own.min(cpu::level()))
                {
                    let mut ours = vec![1; bytes.len() + 64];
                    // SAFETY: the level is at most the CPU's.
                    let written =
                        unsafe { super::decompress_at(level, &input, &mut ours[..bytes.len()]) };
                    assert_eq!(
                        written.ok().map(|len| &ours[..len]),
                        expected.map(|len| &theirs[..len])
                    );
                    assert_eq!(ours[bytes.len()..], [1; 64]);
                }
                let at = rng.usize(..input.len());
                input[at] = rng.u8(..);
            }
        }
    }
}
