//! How alike strings are.

use crate::functions::entry::{Constants, entry, is_ascii, typed, utf8};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, View};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "levenshtein",
        "The edit distance of two strings, or -1 if it is above a third, `i32` argument.",
        typed!([String, String] | [String, String, Int32] => Int32),
        |_| Body::declining(levenshtein),
    ),
    entry(
        "soundex",
        "The Soundex code of a string that starts with an ASCII letter, else the string.",
        typed!([String] => String),
        |_| Body::infallible(soundex),
    ),
];

fn levenshtein(_: &Call, _: Constants) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let (a, b) = (batch.args[0].texts(), batch.args[1].texts());
        let limit = batch.args.get(2).map(|arg| arg.reader::<i32>());
        let (mut positions, mut costs) = ([0; 256], Vec::new());
        batch.try_fill(|row| {
            let (a, b) = (a(row).bytes(), b(row).bytes());
            let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
            let limit = limit.map_or(i32::MAX, |limit| *limit(row));
            let distance = match short.len() {
                1..=64 if is_ascii(a) && is_ascii(b) => by_bits(short, long, &mut positions),
                _ => by_rows(utf8(short)?, utf8(long)?, limit, &mut costs),
            };
            Ok(Some(if distance <= limit { distance } else { -1 }))
        })
    }))
}

/// Myers's algorithm, which keeps a column of differences in two words. Leaves `positions` zero.
fn by_bits(short: &[u8], long: &[u8], positions: &mut [u64; 256]) -> i32 {
    short.iter().enumerate().for_each(|(at, &byte)| positions[usize::from(byte)] |= 1 << at);
    let (mut rises, mut falls) = (u64::MAX, 0);
    for &byte in long {
        let equal = positions[usize::from(byte)] | falls;
        let kept = ((equal & rises).wrapping_add(rises) ^ rises) | equal;
        let (more, less) = ((falls | !(kept | rises)) << 1 | 1, (rises & kept) << 1);
        (rises, falls) = (less | !(kept | more), more & kept);
    }
    short.iter().for_each(|&byte| positions[usize::from(byte)] = 0);
    let count = |bits: u64| (bits << (64 - short.len())).count_ones() as i32;
    long.len() as i32 + count(rises) - count(falls)
}

/// Stops with some larger number once the distance must be above `limit`.
fn by_rows(a: &str, b: &str, limit: i32, costs: &mut Vec<(char, i32)>) -> i32 {
    costs.clear();
    costs.extend(a.chars().zip(1..));
    let mut distance = costs.len() as i32;
    for (theirs, row) in b.chars().zip(0..) {
        let (mut diagonal, mut least) = (row, row + 1);
        distance = row + 1;
        for (ours, cost) in costs.iter_mut() {
            distance = (diagonal + i32::from(*ours != theirs)).min(distance.min(*cost) + 1);
            diagonal = std::mem::replace(cost, distance);
            least = least.min(distance);
        }
        if least > limit {
            return least;
        }
    }
    distance
}

fn soundex(_: &Call, _: Constants) -> Result<Kernel> {
    /// A vowel, `0`, parts equal sounds. H and W, `-`, do not.
    fn sound(byte: u8) -> u8 {
        let letter = usize::from(byte.to_ascii_uppercase().wrapping_sub(b'A'));
        *b"0123012-02245501262301-202".get(letter).unwrap_or(&b'0')
    }
    Ok(Box::new(|batch| {
        let text = batch.args[0].texts();
        batch.fill(|row| match text(row).bytes() {
            [first, rest @ ..] if first.is_ascii_alphabetic() => {
                let mut last = sound(*first);
                let sounds = rest.iter().map(|&byte| sound(byte)).filter(|&next| {
                    next != b'-' && std::mem::replace(&mut last, next) != next && next != b'0'
                });
                let mut code = [first.to_ascii_uppercase(), b'0', b'0', b'0'];
                code[1..].iter_mut().zip(sounds).for_each(|(place, sound)| *place = sound);
                View::new(&code)
            }
            _ => text(row).view(),
        })
    }))
}
