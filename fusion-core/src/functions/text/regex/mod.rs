//! Java's regular expressions. The pattern is a literal, and one whose meaning is not sure to be
//! kept is refused.

pub(super) mod lists;
mod pattern;
mod syntax;

use pattern::{Matcher, Pattern};

use crate::functions::entry::{Constants, WRITTEN, entry, literal_int, literal_text, typed};
use crate::functions::kernel::{Declined, Row};
use crate::functions::{Body, Call, Definition, Kernel, characters};
use crate::{Result, View, unsupported};
use bytemuck::Pod;

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "rlike",
        "Whether a literal regular expression of Java's, without look-around or back-references, matches in a string.",
        typed!([String, String] => Boolean),
        |_| Body::declining(rlike),
    ),
    entry(
        "regexp_extract",
        "What the group of a literal `i32` number took in the first match, or an empty string.",
        typed!([String, String, Int32] => String),
        |_| Body::declining(extract),
    ),
    entry(
        "regexp_replace",
        "A string with a literal in place of each match. `$1` in it is the first group.",
        typed!([String, String, String] => String),
        |_| Body::declining(replace),
    ),
    entry(
        "regexp_instr",
        "The position of the first match, or 0.",
        typed!([String, String] => Int32),
        |_| Body::declining(position),
    ),
];

fn matching<T: Pod>(
    pattern: Pattern,
    result: impl Fn(&mut Matcher<'_>, &[u8]) -> Result<T, Declined> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        pattern.with_matcher(|matcher| {
            batch.try_fill(|row| {
                matcher.start(text(row).bytes())?;
                result(matcher, text(row).bytes()).map(Some)
            })
        })
    }))
}

/// A kernel that writes its result from the matches in the first argument.
fn writing(
    pattern: Pattern,
    write: impl Fn(&mut Matcher<'_>, &[u8], &mut Vec<u8>) -> Row<()> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        pattern.with_matcher(|matcher| {
            batch.try_write(|row, out| {
                matcher.start(text(row).bytes())?;
                write(matcher, text(row).bytes(), out)
            })
        })
    }))
}

fn rlike(call: &Call, _: Constants) -> Result<Kernel> {
    let pattern = Pattern::new(literal_text(call, 1)?, &[])?;
    matching(pattern, |matcher, text| Ok(u8::from(matcher.is_match(text))))
}

fn extract(call: &Call, _: Constants) -> Result<Kernel> {
    let group = literal_int(call, 2)? as usize;
    matching(Pattern::new(literal_text(call, 1)?, &[group])?, move |matcher, text| {
        Ok(matcher.find(text).map_or(View::EMPTY, |_| View::new(matcher.group(text, group))))
    })
}

fn position(call: &Call, _: Constants) -> Result<Kernel> {
    matching(Pattern::new(literal_text(call, 1)?, &[])?, |matcher, text| {
        match matcher.find(text).map(|found| &text[..found.start]) {
            None => Ok(0),
            Some(before) if before.iter().all(|&byte| byte < 0xf0) => {
                Ok(characters::count(before) as i32 + 1)
            }
            Some(_) => Err(Declined("Spark's versions differ on the length of a surrogate pair")),
        }
    })
}

enum Piece {
    Text(Vec<u8>),
    Group(usize),
}

/// A group's number takes as many digits as still name one of the `groups`.
fn pieces(replacement: &str, groups: usize) -> Option<Vec<Piece>> {
    let (mut pieces, mut bytes) = (Vec::new(), replacement.bytes().peekable());
    let digit = |byte: &u8| char::from(*byte).to_digit(10).map(|digit| digit as usize);
    while let Some(byte) = bytes.next() {
        if byte == b'$' {
            let mut number = digit(&bytes.next()?)?;
            while let Some(next) = bytes.peek().and_then(digit)
                && 10 * number + next <= groups
            {
                number = 10 * number + next;
                bytes.next();
            }
            pieces.push(Piece::Group(number));
            continue;
        }
        let byte = if byte == b'\\' { bytes.next()? } else { byte };
        match pieces.last_mut() {
            Some(Piece::Text(text)) => text.push(byte),
            _ => pieces.push(Piece::Text(vec![byte])),
        }
    }
    Some(pieces)
}

fn replace(call: &Call, _: Constants) -> Result<Kernel> {
    let (source, replacement) = (literal_text(call, 1)?, literal_text(call, 2)?);
    let (plain, groups) = Pattern::with_groups(source, &[])?;
    let pieces = pieces(replacement, groups)
        .ok_or_else(|| unsupported!("the replacement {replacement:?}"))?;
    let group = |piece: &Piece| if let Piece::Group(number) = piece { Some(*number) } else { None };
    let wanted: Vec<usize> = pieces.iter().filter_map(group).collect();
    let pattern = if wanted.is_empty() { plain } else { Pattern::new(source, &wanted)? };
    writing(pattern, move |matcher, text, out| {
        let mut copied = 0;
        while out.len() <= i32::MAX as usize
            && let Some(found) = matcher.find(text)
        {
            out.extend_from_slice(&text[copied..found.start]);
            for piece in &pieces {
                match piece {
                    Piece::Text(text) if text.len() == 1 => out.push(text[0]),
                    Piece::Text(text) => out.extend_from_slice(text),
                    Piece::Group(number) => out.extend_from_slice(matcher.group(text, *number)),
                }
            }
            copied = found.end;
        }
        out.extend_from_slice(&text[copied..]);
        WRITTEN
    })
}
