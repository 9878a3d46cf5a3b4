//! LIKE.

use super::entry::is_ascii;
use super::{Body, Call, Declined, Definition, Kernel, Order, same};
use crate::{DataType, Result, Scalar, invalid};
use memchr::memmem::Finder;

pub(super) const FUNCTIONS: &[Definition] = &[Definition {
    name: "like",
    summary: "Whether a string matches a pattern with `%` and `_`. A third argument replaces `\\` as the escape.",
    result: |args, _| {
        (same(args) == Some(DataType::String) && matches!(args.len(), 2 | 3))
            .then_some(DataType::Boolean)
    },
    order: Order::UntilNull,
    body: |call| match call.literals[1..].contains(&None) {
        true => Body::declining(prepare),
        false => Body::infallible(prepare),
    },
}];

fn prepare(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let fixed = match &call.literals[1..] {
        [Some(Scalar::Bytes(pattern))] => Pattern::parse(pattern, b"\\")?,
        [Some(Scalar::Bytes(pattern)), Some(Scalar::Bytes(escape))] => {
            Pattern::parse(pattern, escape)?
        }
        _ => return Ok(Box::new(match_varying)),
    };
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        batch.test(|row| fixed.matches(text(row).bytes()))
    }))
}

fn match_varying(batch: &mut super::KernelBatch<'_>) -> Result<(), super::RowError> {
    let (text, pattern, escape) =
        (batch.args[0].texts(), batch.args[1].texts(), batch.args.get(2).map(|arg| arg.texts()));
    let mut last = None;
    batch.try_fill(|row| {
        let source =
            (pattern(row).bytes(), escape.map_or(&b"\\"[..], |escape| escape(row).bytes()));
        let parsed = match last.take() {
            Some((known, parsed)) if known == source => parsed,
            _ => Pattern::parse(source.0, source.1).or(Err(Declined("a misplaced escape")))?,
        };
        Ok(Some(u8::from(last.insert((source, parsed)).1.matches(text(row).bytes()))))
    })
}

/// The runs between a pattern's `%` signs.
enum Pattern {
    /// Runs of plain text, which are found by their bytes.
    Plain(Vec<Finder<'static>>),
    /// Runs of characters, where `None` is any one. Bytes that are not UTF-8 count as the
    /// replacement character, as they do in Spark.
    Characters(Vec<Vec<Option<char>>>),
}

impl Pattern {
    fn parse(pattern: &[u8], escape: &[u8]) -> Result<Pattern> {
        let [pattern, escape] = [pattern, escape].map(|text| String::from_iter(decode(text)));
        let escape: char = escape
            .parse()
            .map_err(|_| invalid!("the LIKE escape {escape:?} is not one character"))?;
        let (mut runs, mut run, mut characters) = (Vec::new(), Vec::new(), pattern.chars());
        while let Some(character) = characters.next() {
            match character {
                _ if character == escape => match characters.next() {
                    Some(next) if [escape, '%', '_'].contains(&next) => run.push(Some(next)),
                    _ => {
                        return Err(invalid!(
                            "in the LIKE pattern {pattern:?}, {escape:?} must come before %, _ or itself"
                        ));
                    }
                },
                '%' => runs.push(std::mem::take(&mut run)),
                '_' => run.push(None),
                _ => run.push(Some(character)),
            }
        }
        runs.push(run);
        let plain = |run: &Vec<Option<char>>| {
            let text: String = run
                .iter()
                .map(|c| c.filter(|&c| c != char::REPLACEMENT_CHARACTER))
                .collect::<Option<_>>()?;
            Some(Finder::new(&text).into_owned())
        };
        Ok(runs
            .iter()
            .map(plain)
            .collect::<Option<_>>()
            .map_or(Pattern::Characters(runs), Pattern::Plain))
    }

    #[inline]
    fn matches(&self, text: &[u8]) -> bool {
        match self {
            Pattern::Plain(runs) => match_runs(
                text,
                runs,
                |run| run.needle().len(),
                |run, part| run.needle() == part,
                |run, text| run.find(text),
            ),
            Pattern::Characters(runs) if is_ascii(text) => match_characters(text, runs),
            Pattern::Characters(runs) => match_characters(&decode(text), runs),
        }
    }
}

/// Unlike Rust, Java replaces the bytes of a surrogate by one character.
fn decode(mut text: &[u8]) -> Vec<char> {
    let mut characters = Vec::with_capacity(text.len());
    while let Some(chunk) = text.utf8_chunks().next() {
        characters.extend(chunk.valid().chars());
        characters.extend(chunk.invalid().first().map(|_| char::REPLACEMENT_CHARACTER));
        text = match &text[chunk.valid().len()..] {
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, rest @ ..] | [0xed, 0xa0..=0xbf, rest @ ..] => rest,
            rest => &rest[chunk.invalid().len()..],
        };
    }
    characters
}

fn match_characters<T: Copy + Into<char>>(text: &[T], runs: &[Vec<Option<char>>]) -> bool {
    let equals = |run: &Vec<Option<char>>, part: &[T]| {
        run.iter().zip(part).all(|(want, &got)| want.is_none_or(|c| c == got.into()))
    };
    let find = |run: &Vec<_>, text: &[T]| {
        (0..(text.len() + 1).saturating_sub(run.len())).find(|&at| equals(run, &text[at..]))
    };
    match_runs(text, runs, Vec::len, equals, find)
}

/// Anchors the first and the last run, and finds each other as early as it can.
#[inline]
fn match_runs<T, R>(
    text: &[T],
    runs: &[R],
    len: impl Fn(&R) -> usize,
    equals: impl Fn(&R, &[T]) -> bool,
    find: impl Fn(&R, &[T]) -> Option<usize>,
) -> bool {
    let is = |run: &R, part: &[T]| part.is_empty() || equals(run, part);
    let [first, middle @ .., last] = runs else {
        return runs.iter().all(|only| len(only) == text.len() && is(only, text));
    };
    let Some(between) = text.len().checked_sub(len(first) + len(last)) else { return false };
    let (start, rest) = text.split_at(len(first));
    let (rest, end) = rest.split_at(between);
    is(first, start)
        && is(last, end)
        && middle
            .iter()
            .try_fold(rest, |rest, run| Some(&rest[find(run, rest)? + len(run)..]))
            .is_some()
}
