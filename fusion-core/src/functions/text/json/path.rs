//! The paths of `get_json_object`.

use super::reader::{Read, Reader, Stop, Token};
use super::writer::{copy, separate};

pub(super) enum Step {
    Member(Vec<u8>),
    Element(u64),
    Every,
}

/// `None` for a path that is malformed, or that Spark reads in a way of its own.
pub(super) fn steps(path: &str) -> Option<Vec<Step>> {
    let member = |name: &str| {
        let is_plain = !name.starts_with(|first| first <= ' ' || first == '*')
            && !name.contains(char::REPLACEMENT_CHARACTER);
        (is_plain && !name.is_empty()).then(|| Step::Member(name.into()))
    };
    let (mut steps, mut rest) = (Vec::new(), path.strip_prefix('$')?);
    while !rest.is_empty() {
        let (step, after) = if let Some(rest) = rest.strip_prefix('.') {
            let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            (member(name)?, after)
        } else if let Some(rest) = rest.strip_prefix("['") {
            let (name, after) = rest.split_once('\'')?;
            (member(name)?, after.strip_prefix(']')?)
        } else {
            match rest.strip_prefix('[')?.split_once(']')? {
                ("*", after) => (Step::Every, after),
                (digits, _) if digits.starts_with('+') || digits.len() > 18 => return None,
                (digits, after) => (Step::Element(digits.parse().ok()?), after),
            }
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}

/// How the values at the end of a path are written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// A string loses its quotes.
    Bare,
    Json,
    /// An array loses its brackets.
    Flat,
}

/// Finishes the value that `token` starts, and writes what `path` finds. Says if it found any.
pub(super) fn extract<'t>(
    reader: &mut Reader<'t>,
    token: Token<'t>,
    (path, style): (&[Step], Style),
    out: &mut Vec<u8>,
) -> Read<bool> {
    let mut found = 0;
    let mut every = |reader: &mut Reader<'t>, sought, out: &mut Vec<u8>| {
        reader.elements(|reader, token| {
            found += usize::from(extract(reader, token, sought, out)?);
            Ok(())
        })
    };
    match (token, path) {
        (Token::String(quoted), []) if style == Style::Bare => {
            return quoted.unescape(out).map(|()| true);
        }
        (Token::Array, []) if style == Style::Flat => every(reader, (path, style), out)?,
        (_, []) => {
            separate(out);
            return copy(reader, token, out).map(|()| true);
        }
        (Token::Object, [Step::Member(wanted), rest @ ..]) => {
            let start = out.len();
            reader.members(|reader, name, token| {
                if found > 0 || !name.is(wanted)? || matches!(token, Token::Null) {
                    return reader.skip(token);
                } else if out.len() > start {
                    // An earlier member of this name left an empty array.
                    return Err(Stop::Unusual);
                }
                found += usize::from(extract(reader, token, (rest, style), out)?);
                Ok(())
            })?;
        }
        (Token::Array, [Step::Element(wanted), rest @ ..]) => {
            let style = if matches!(rest, [Step::Every, ..]) { Style::Json } else { style };
            let mut indexes = 0..;
            reader.elements(|reader, token| {
                if indexes.next() != Some(*wanted) {
                    return reader.skip(token);
                }
                found += usize::from(extract(reader, token, (rest, style), out)?);
                Ok(())
            })?;
        }
        (Token::Array, [Step::Every, rest @ ..]) => {
            let (sought, keeps_brackets) = match (rest, style) {
                ([Step::Every, rest @ ..], _) => ((rest, Style::Flat), true),
                (_, Style::Bare) => ((rest, Style::Json), false),
                _ => ((rest, style), style == Style::Json),
            };
            let before = out.len();
            separate(out);
            let bracket = out.len();
            out.push(b'[');
            every(reader, sought, out)?;
            match found {
                0 if !keeps_brackets => out.truncate(before),
                1 if !keeps_brackets => drop(out.remove(bracket)),
                _ => out.push(b']'),
            }
        }
        _ => reader.skip(token)?,
    }
    Ok(found > 0)
}
