//! Functions that cut and join strings. A part of a string points into it, and is not copied.
//!
//! As in Spark, a character's first byte alone says how long it is, so any bytes can be counted.

use super::entry::is_ascii;
use super::kernel::Text;
use super::{Body, Call, Definition, Kernel, Order, same};
use crate::DataType::{self, Int32};
use crate::{Result, Scalar, View, unsupported};

/// The most characters to pad to, which bounds how much a batch can grow.
const LONGEST_PADDING: i128 = 4096;

pub(super) const fn of_one_string(
    name: &'static str,
    summary: &'static str,
    body: fn(&Call) -> Body,
) -> Definition {
    let result = |args: &[DataType], _| (args == [DataType::String]).then_some(DataType::String);
    Definition { name, summary, result, order: Order::UntilNull, body }
}

pub(super) const FUNCTIONS: &[Definition] = &[
    Definition {
        name: "length",
        summary: "The characters of a string, or the bytes of a binary value, as `i32`.",
        result: |args, _| matches!(args, [of] if of.is_bytes()).then_some(Int32),
        order: Order::UntilNull,
        body: |_| Body::infallible(length),
    },
    Definition {
        name: "substring",
        summary: "The characters or bytes from an `i32` position, counted from 1 or back from -1. A third argument limits their number.",
        result: |args, _| match args {
            [of, Int32] | [of, Int32, Int32] if of.is_bytes() => Some(*of),
            _ => None,
        },
        order: Order::UntilNull,
        body: |_| Body::infallible(substring),
    },
    Definition {
        name: "concat",
        summary: "Strings or binary values, one after another. NULL if any is.",
        result: |args, _| same(args).filter(|all| all.is_bytes()),
        order: Order::UntilNull,
        body: |_| Body::infallible(concat),
    },
    Definition {
        name: "pad",
        summary: "A string with spaces added up to a literal number of characters, at most 4096, as `CHAR` has.",
        result: |args, _| (args == [DataType::String, Int32]).then_some(DataType::String),
        order: Order::UntilNull,
        body: |_| Body::infallible(pad),
    },
    of_one_string("trim", "A string without spaces at either end.", |_| {
        Body::infallible(|_, _| Ok(part(|text| trim_end(trim_start(text)))))
    }),
    of_one_string("trim_start", "A string without spaces at its start.", |_| {
        Body::infallible(|_, _| Ok(part(trim_start)))
    }),
    of_one_string("trim_end", "A string without spaces at its end.", |_| {
        Body::infallible(|_, _| Ok(part(trim_end)))
    }),
];

/// Where each character starts.
pub(super) fn starts(text: &[u8]) -> impl Iterator<Item = usize> {
    let next = |&at: &usize| match text.get(at)? {
        0xc2..=0xdf => Some(at + 2),
        0xe0..=0xef => Some(at + 3),
        0xf0..=0xf4 => Some(at + 4),
        _ => Some(at + 1),
    };
    std::iter::successors(Some(0), next).take_while(|&at| at < text.len())
}

#[inline]
pub(super) fn count(text: &[u8]) -> usize {
    if is_ascii(text) {
        return text.len();
    }
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such CPU has SSE2.
    if let Some(count) = unsafe { count_on_vectors(text) } {
        return count;
    }
    starts(text).count()
}

/// Counts the bytes that no first byte claims, unless one claims another or the text is short.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "sse2")]
fn count_on_vectors(text: &[u8]) -> Option<usize> {
    use std::arch::x86_64::*;
    let (last, (runs, rest)) = (text.last_chunk::<16>()?, text.as_chunks::<16>());
    let all = |byte: u8| _mm_set1_epi8(byte as i8);
    // All ones in each byte from `least` up to the last that starts a character.
    let from = |bytes, least: u8| {
        _mm_cmpgt_epi8(
            all(0x80 + (0xf5 - least)),
            _mm_add_epi8(bytes, all(0x80u8.wrapping_sub(least))),
        )
    };
    let claims = |bytes: __m128i| {
        let [two, three, four] =
            [0xc2, 0xe0, 0xf0].map(|least| _mm_movemask_epi8(from(bytes, least)) as u32);
        (two, two << 1 | three << 2 | four << 3)
    };
    let (mut claimed, mut clashes, mut carried) = (0, 0, 0);
    let mut add = |firsts: u32, own: u32, len: usize| {
        let all = own | carried;
        claimed += (all & ((1 << len) - 1)).count_ones() as usize;
        (clashes, carried) = (clashes | all & firsts, all >> 16);
    };
    for &run in runs {
        let (firsts, own) = claims(bytemuck::cast(run));
        add(firsts, own, 16);
    }
    // The last run overlaps the one before it, whose claims it then repeats.
    let (firsts, own) = claims(bytemuck::cast(*last));
    add(firsts >> (16 - rest.len()), own >> (16 - rest.len()), rest.len());
    (clashes == 0).then(|| text.len() - claimed)
}

/// How many bytes the first `characters` take.
#[inline]
pub(super) fn span(text: &[u8], characters: usize) -> usize {
    match text.get(..characters) {
        None => text.len(),
        Some(head) if is_ascii(head) => characters,
        Some(_) => starts(text).nth(characters).unwrap_or(text.len()),
    }
}

fn length(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let is_text = call.args[0] == DataType::String;
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        let size = |text: Text<'_>| if is_text { count(text.bytes()) } else { text.view().len() };
        batch.fill(|row| size(text(row)) as i32)
    }))
}

fn substring(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    fn kernel(
        count: impl Fn(&[u8]) -> usize + Send + Sync + 'static,
        span: impl Fn(&[u8], usize) -> usize + Send + Sync + 'static,
    ) -> Kernel {
        Box::new(move |batch| {
            let (text, position) = (batch.args[0].texts(), batch.args[1].reader::<i32>());
            let limit = batch.args.get(2).map(|arg| arg.reader::<i32>());
            batch.fill(|row| {
                let (text, limit) = (text(row).bytes(), limit.map_or(i32::MAX, |at| *at(row)));
                let first = match i64::from(*position(row)) {
                    back @ ..0 => count(text) as i64 + back,
                    forward => (forward - 1).max(0),
                };
                // Positions before the start use up the limit too.
                let wanted = (i64::from(limit) + first.min(0)).max(0);
                let rest = &text[span(text, first.max(0) as usize)..];
                View::new(&rest[..span(rest, wanted as usize)])
            })
        })
    }
    Ok(match call.args[0] {
        DataType::String => kernel(count, span),
        _ => kernel(<[u8]>::len, |bytes, wanted| wanted.min(bytes.len())),
    })
}

fn concat(_: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let parts: Vec<_> = batch.args.iter().map(|arg| arg.texts()).collect();
        batch.write(|row, out| {
            parts.iter().for_each(|part| out.extend_from_slice(part(row).bytes()));
            None
        })
    }))
}

fn pad(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let wanted = match call.literals[1] {
        Some(Scalar::Int(wanted @ ..=LONGEST_PADDING)) => wanted.max(0) as usize,
        Some(Scalar::Null) => 0,
        _ => return Err(unsupported!("padding to other than a literal up to {LONGEST_PADDING}")),
    };
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        batch.write(|row, out| {
            let bytes = text(row).bytes();
            let missing = wanted.saturating_sub(count(bytes));
            if missing == 0 {
                return Some(text(row));
            }
            out.extend_from_slice(bytes);
            out.resize(bytes.len() + missing, b' ');
            None
        })
    }))
}

fn part(of: impl Fn(&[u8]) -> &[u8] + Send + Sync + 'static) -> Kernel {
    Box::new(move |batch| {
        let text = batch.args[0].texts();
        batch.fill(|row| View::new(of(text(row).bytes())))
    })
}

fn trim_start(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| byte == b' ').count()..]
}

fn trim_end(text: &[u8]) -> &[u8] {
    &text[..text.len() - text.iter().rev().take_while(|&&byte| byte == b' ').count()]
}

#[test]
fn any_bytes_count_as_their_first_bytes_say() {
    let pieces: [&[u8]; 10] = [
        b"a",
        b"abcde",
        "å".as_bytes(),
        "注".as_bytes(),
        "😀".as_bytes(),
        &[0x80],
        &[0xc1],
        &[0xf5],
        &[0xe0],
        &[0xf4],
    ];
    let rng = &mut fastrand::Rng::with_seed(0);
    for _ in 0..5000 {
        let kinds = rng.usize(3..=pieces.len());
        let text =
            Vec::from_iter((0..rng.usize(..30)).map(|_| pieces[rng.usize(..kinds)])).concat();
        let expected =
            str::from_utf8(&text).map_or(starts(&text).count(), |own| own.chars().count());
        assert_eq!(count(&text), expected, "{text:?}");
    }
}
