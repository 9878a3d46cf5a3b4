//! Functions that look for one string in another.

use crate::functions::characters::{span, starts};
use crate::functions::entry::{Constants, entry, is_ascii, typed, utf8};
use crate::functions::kernel::Declined;
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{DataType, Result, Scalar, View};
use memchr::memmem::{self, Finder};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "locate",
        "The first position, from an `i32` one on, at which the second argument occurs in the third. 0 if there is none.",
        typed!([Int32, String, String] => Int32),
        |_| Body::infallible(|_, constants| locate(constants, [2, 1], Some(0))),
    ),
    entry(
        "instr",
        "The first position at which the second string occurs in the first, or 0.",
        typed!([String, String] => Int32),
        |_| Body::infallible(|_, constants| locate(constants, [0, 1], None)),
    ),
    entry(
        "replace",
        "A string with the third argument in place of each occurrence of the second.",
        typed!([String, String, String] => String),
        |_| Body::infallible(replace),
    ),
    entry(
        "substring_index",
        "What comes before a delimiter's `i32`th occurrence, or after it when counting back from -1.",
        typed!([String, String, Int32] => String),
        |_| Body::declining(substring_index),
    ),
    entry(
        "split_part",
        "The `i32`th part between delimiters, counted from 1 or back from -1. Empty if there is none.",
        typed!([String, String, Int32] => String),
        |_| Body::declining(split_part),
    ),
    entry(
        "find_in_set",
        "The position of the first string among the second's comma-separated ones, or 0.",
        typed!([String, String] => Int32),
        |_| Body::infallible(find_in_set),
    ),
    trim("trim_of", "A string without the second's characters at either end."),
    trim("trim_start_of", "A string without the second's characters at its start."),
    trim("trim_end_of", "A string without the second's characters at its end."),
];

const fn trim(name: &'static str, summary: &'static str) -> Definition {
    let result = |args: &[DataType], _| (args == [DataType::String; 2]).then_some(DataType::String);
    entry(name, summary, result, |_| Body::declining(trim_of))
}

/// Finds an argument, and is quicker if that is constant.
struct Search(Option<Finder<'static>>);

impl Search {
    pub fn new(needle: &Option<Scalar>) -> Search {
        Search(match needle {
            Some(Scalar::Bytes(needle)) => Some(Finder::new(needle).into_owned()),
            _ => None,
        })
    }

    #[inline]
    pub fn find(&self, text: &[u8], needle: &[u8]) -> Option<usize> {
        match (needle, &self.0) {
            (&[byte], _) => find_byte(text, byte),
            (_, Some(finder)) => finder.find(text),
            (_, None) => memmem::find(text, needle),
        }
    }
}

/// Sets the top bit of the first of a word's bytes that is `byte`. Later marks may be false.
#[inline(always)]
pub(super) fn mark_byte(word: [u8; 8], byte: u8) -> u64 {
    const ONES: u64 = u64::MAX / 0xff;
    let differences = u64::from_le_bytes(word) ^ (ONES * u64::from(byte));
    differences.wrapping_sub(ONES) & !differences & (ONES << 7)
}

/// Delimiters are mostly near, where a word at a time is quicker than a call of `memchr`.
#[inline]
fn find_byte(text: &[u8], byte: u8) -> Option<usize> {
    let (words, _) = text[..text.len().min(32)].as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let marks = mark_byte(*word, byte);
        if marks != 0 {
            return Some(8 * index + marks.trailing_zeros() as usize / 8);
        }
    }
    let found = match &text[8 * words.len()..] {
        rest if rest.len() < 8 => rest.iter().position(|&other| other == byte),
        rest => memchr::memchr(byte, rest),
    };
    found.map(|at| 8 * words.len() + at)
}

fn locate(constants: Constants, [of, sought]: [usize; 2], from: Option<usize>) -> Result<Kernel> {
    let search = Search::new(&constants[sought]);
    Ok(Box::new(move |batch| {
        let (text, needle) = (batch.args[of].texts(), batch.args[sought].texts());
        let start = from.map(|from| batch.args[from].reader::<i32>());
        batch.fill(|row| {
            let (text, needle) = (text(row).bytes(), needle(row).bytes());
            let start = start.map_or(1, |start| *start(row));
            if start < 1 || needle.is_empty() {
                return i32::from(start >= 1);
            }
            let rest = &text[span(text, start as usize - 1)..];
            let skipped = search.find(rest, needle).and_then(|at| match is_ascii(&rest[..at]) {
                true => Some(at),
                false => starts(rest).position(|at| rest[at..].starts_with(needle)),
            });
            skipped.map_or(0, |skipped| start + skipped as i32)
        })
    }))
}

fn replace(_: &Call, constants: Constants) -> Result<Kernel> {
    let search = Search::new(&constants[1]);
    Ok(Box::new(move |batch| {
        let [text, old, new] = [0, 1, 2].map(|position| batch.args[position].texts());
        batch.write(|row, out| {
            let (whole, old) = (text(row).bytes(), old(row).bytes());
            let mut rest = whole;
            while !old.is_empty()
                && out.len() <= i32::MAX as usize
                && let Some(at) = search.find(rest, old)
            {
                out.extend_from_slice(&rest[..at]);
                match new(row).bytes() {
                    &[byte] => out.push(byte),
                    bytes => out.extend_from_slice(bytes),
                }
                rest = &rest[at + old.len()..];
            }
            if rest.len() == whole.len() {
                return Some(text(row));
            }
            out.extend_from_slice(rest);
            None
        })
    }))
}

/// Occurrences may overlap.
fn substring_index(_: &Call, constants: Constants) -> Result<Kernel> {
    let search = Search::new(&constants[1]);
    Ok(Box::new(move |batch| {
        let (text, delimiter) = (batch.args[0].texts(), batch.args[1].texts());
        let count = batch.args[2].reader::<i32>();
        batch.try_fill(|row| {
            let (text, delimiter) = (text(row).bytes(), delimiter(row).bytes());
            let after = |from: usize, _| Some(from + search.find(&text[from..], delimiter)? + 1);
            let before = |end: usize, _| match *delimiter {
                [byte] => memchr::memrchr(byte, &text[..end]),
                _ => Some(memmem::rfind(&text[..end], delimiter)? + delimiter.len() - 1),
            };
            Ok(Some(View::new(match *count(row) {
                _ if delimiter.is_empty() => &[],
                0 => &[],
                i32::MIN => return Err(Declined("the count is out of range")),
                count @ 1.. => (0..count).try_fold(0, after).map_or(text, |end| &text[..end - 1]),
                back => (back..0).try_fold(text.len(), before).map_or(text, |at| &text[at + 1..]),
            })))
        })
    }))
}

/// The parts between occurrences of a delimiter, of which an empty one has none.
#[inline]
fn parts<'t>(text: &'t [u8], delimiter: &[u8], search: &Search) -> impl Iterator<Item = &'t [u8]> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = search.find(text, delimiter).filter(|_| !delimiter.is_empty());
        rest = end.map(|end| &text[end + delimiter.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

fn split_part(_: &Call, constants: Constants) -> Result<Kernel> {
    let search = Search::new(&constants[1]);
    Ok(Box::new(move |batch| {
        let (text, delimiter) = (batch.args[0].texts(), batch.args[1].texts());
        let number = batch.args[2].reader::<i32>();
        batch.try_fill(|row| {
            let (text, delimiter) = (text(row).bytes(), utf8(delimiter(row).bytes())?);
            if delimiter.contains(char::REPLACEMENT_CHARACTER) {
                utf8(text)?;
            }
            let parts = || parts(text, delimiter.as_bytes(), &search);
            let index = match *number(row) {
                0 => return Err(Declined("the first part is number 1, not 0")),
                forward @ 1.. => Some(forward as usize - 1),
                back => parts().count().checked_sub(back.unsigned_abs() as usize),
            };
            let part = index.and_then(|index| parts().nth(index)).unwrap_or_default();
            Ok(Some(View::new(utf8(part)?.as_bytes())))
        })
    }))
}

fn find_in_set(_: &Call, _: Constants) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let (word, set) = (batch.args[0].texts(), batch.args[1].texts());
        batch.fill(|row| {
            let (word, mut members) = (word(row).bytes(), set(row).bytes().split(|&b| b == b','));
            members.position(|member| member == word).map_or(0, |index| index as i32 + 1)
        })
    }))
}

fn trim_of(call: &Call, _: Constants) -> Result<Kernel> {
    let name = call.function.name();
    let (at_start, at_end) = (name != "trim_end_of", name != "trim_start_of");
    Ok(Box::new(move |batch| {
        let (text, set) = (batch.args[0].texts(), batch.args[1].texts());
        batch.try_fill(|row| {
            let (mut text, set) = (utf8(text(row).bytes())?, utf8(set(row).bytes())?);
            let is_trimmed = |character| set.chars().any(|member| member == character);
            if at_start {
                text = text.trim_start_matches(is_trimmed);
            }
            if at_end {
                text = text.trim_end_matches(is_trimmed);
            }
            Ok(Some(View::new(text.as_bytes())))
        })
    }))
}
