//! Reads a page of 64-bit integers a value at a time.
//!
//! Where their upper bytes repeat, nearly every value is a literal of its lower bytes and then a
//! copy of the rest. Put together in a register, those are one store, from which the next value can
//! copy without waiting.

use super::stream::Stream;

/// The most input that a word takes or reads.
const INPUT: usize = 10;
/// A tag that fits no word costs about as much as this many words save.
const MISS: usize = 4;
/// It gives up when misses have lately cost this much more than words have saved.
const PATIENCE: usize = 64 * MISS;

/// A copy, as the end of a word.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct End {
    /// The tag of the literal that makes a word with it. If there is none, it is above a byte.
    literal: u16,
    /// Which bits of the two bytes after the tag belong to its distance.
    mask: u16,
    /// The bits of the distance in the tag itself.
    high: u16,
}

/// One for each tag.
static ENDS: [End; 256] = {
    let (mut all, mut tag) = ([End { literal: u16::MAX, mask: 0, high: 0 }; 256], 0u16);
    while tag < 256 {
        let (len, mask, high) = match tag % 4 {
            1 => (4 + tag / 4 % 8, 0xff, tag >> 5 << 8),
            2 => (1 + tag / 4, 0xffff, 0),
            _ => (0, 0, 0),
        };
        if len >= 4 && len < 8 {
            all[tag as usize] = End { literal: (7 - len) * 4, mask, high };
        }
        tag += 1;
    }
    all
};

/// Reads on for as long as the stream is mostly words.
#[inline(always)]
pub fn read(stream: &mut Stream<'_>) -> Option<()> {
    let mut credit = PATIENCE;
    while credit >= MISS && !stream.is_done() {
        let room = (stream.output.len() - stream.written) / 8;
        let most = room.min((stream.input.len() - stream.read) / INPUT);
        // SAFETY: that many words fit both.
        let done = unsafe { words(stream, most) };
        credit = PATIENCE.min(credit + done);
        if done < most || most == 0 {
            stream.one_tag()?;
            credit -= MISS;
        }
    }
    Some(())
}

/// Reads up to `most` words, and returns how many there were.
///
/// # Safety
/// The input has [`INPUT`] bytes left for each, and the output 8.
#[inline(always)]
unsafe fn words(stream: &mut Stream<'_>, most: usize) -> usize {
    let (output, first) = (stream.output.as_mut_ptr(), stream.written);
    let (mut input, mut written) = (stream.input[stream.read..].as_ptr(), first);
    // SAFETY: the caller's contract, and a distance is checked before it is used.
    unsafe {
        let load = |at: *const u8| u64::from_le(at.cast::<u64>().read_unaligned());
        while written < first + 8 * most {
            // A literal's tag is four times its bytes after the first.
            let tag = u32::from(*input);
            let copy = load(input.add(2)).wrapping_shr(2 * tag);
            let end = ENDS[usize::from(copy as u8)];
            let distance = usize::from((copy >> 8) as u16 & end.mask | end.high);
            if u32::from(end.literal) != tag || distance < 8 || distance > written {
                break;
            }
            let (own, upper) = (load(input.add(1)), !0xff << (2 * tag));
            let word = own & !upper | load(output.add(written - distance)) & upper;
            output.add(written).cast::<u64>().write_unaligned(word.to_le());
            (input, written) = (input.add(tag as usize / 4 + 3 + copy as usize % 4), written + 8);
        }
        stream.read = input.offset_from_unsigned(stream.input.as_ptr());
    }
    stream.written = written;
    (written - first) / 8
}
