//! Arrays and maps of what a pattern finds in a string.

use super::{Matcher, Pattern};
use crate::functions::characters::span;
use crate::functions::entry::{Constants, WRITTEN, entry, literal_int, literal_text, utf8};
use crate::functions::kernel::Declined;
use crate::functions::{Body, Call, Definition, Kernel};
use crate::packed::{Form, Value, write_array, write_map};
use crate::{DataType, Result, unsupported};
use std::collections::HashSet;

pub(in crate::functions::text) const FUNCTIONS: &[Definition] = &[
    entry(
        "split",
        "The parts of a string between matches. A positive literal `i32` limits their number.",
        strings,
        |_| Body::declining(split),
    ),
    entry(
        "regexp_extract_all",
        "What the group of a literal `i32` number took in each match.",
        strings,
        |_| Body::declining(extract_all),
    ),
    entry(
        "str_to_map",
        "The map of a string, with one pattern between its entries and another after each distinct key.",
        |args, _| {
            let text = DataType::String;
            DataType::map(text, text).ok().filter(|_| args == [text; 3])
        },
        |_| Body::declining(str_to_map),
    ),
];

fn strings(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    let text = DataType::String;
    DataType::array(text).ok().filter(|_| args == [text, text, DataType::Int32])
}

#[inline]
pub(in crate::functions::text) fn write_strings(parts: &[&[u8]], out: &mut Vec<u8>) {
    write_array(out, Form::Bytes, parts.iter().map(|&part| Some(Value::Bytes(part))));
}

fn listing(
    pattern: Pattern,
    list: impl for<'t> Fn(&mut Matcher<'_>, &'t [u8], &mut Vec<&'t [u8]>) -> Result<(), Declined>
    + Send
    + Sync
    + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |batch| {
        let (text, mut parts) = (batch.args[0].texts(), Vec::new());
        pattern.with_matcher(|matcher| {
            batch.try_write(|row, out| {
                parts.clear();
                list(matcher, text(row).bytes(), &mut parts)?;
                write_strings(&parts, out);
                WRITTEN
            })
        })
    }))
}

/// As Java's `String.split`, in which an empty match at the start makes no part.
#[inline]
fn cut<'t>(
    matcher: &mut Matcher<'_>,
    text: &'t [u8],
    limit: usize,
    parts: &mut Vec<&'t [u8]>,
) -> Result<(), Declined> {
    matcher.start(text)?;
    let mut start = 0;
    while parts.len() + 1 < limit
        && let Some(found) = matcher.find(text)
    {
        if found.end > 0 {
            parts.push(&text[start..found.start]);
            start = found.end;
        }
    }
    parts.push(&text[start..]);
    Ok(())
}

fn split(call: &Call, _: Constants) -> Result<Kernel> {
    let source = literal_text(call, 1)?;
    let limit = match literal_int(call, 2)? {
        ..=0 => usize::MAX,
        limit => limit as usize,
    };
    let pattern = Pattern::new(source, &[])?;
    if !source.is_empty() {
        return listing(pattern, move |matcher, text, parts| cut(matcher, text, limit, parts));
    }
    listing(pattern, move |_, text, parts| {
        let mut rest = utf8(text)?.as_bytes();
        while parts.len() + 1 < limit
            && let (first, others @ [_, ..]) = rest.split_at(span(rest, 1))
        {
            parts.push(first);
            rest = others;
        }
        parts.push(rest);
        Ok(())
    })
}

fn extract_all(call: &Call, _: Constants) -> Result<Kernel> {
    let group = literal_int(call, 2)? as usize;
    listing(Pattern::new(literal_text(call, 1)?, &[group])?, move |matcher, text, parts| {
        matcher.start(text)?;
        while matcher.find(text).is_some() {
            parts.push(matcher.group(text, group));
        }
        Ok(())
    })
}

fn are_distinct(keys: &[&[u8]]) -> bool {
    match keys.len() {
        ..32 => (1..keys.len()).all(|at| !keys[..at].contains(&keys[at])),
        count => keys.iter().collect::<HashSet<_>>().len() == count,
    }
}

fn str_to_map(call: &Call, _: Constants) -> Result<Kernel> {
    let delimiter = |position| match literal_text(call, position)? {
        "" => Err(unsupported!("{call} with an empty delimiter")),
        source => Pattern::new(source, &[]),
    };
    let (between, within) = (delimiter(1)?, delimiter(2)?);
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        let (mut keys, mut values, mut pair) = (Vec::new(), Vec::new(), Vec::new());
        between.with_matcher(|between| {
            within.with_matcher(|within| {
                batch.try_write(|row, out| {
                    keys.clear();
                    values.clear();
                    cut(between, text(row).bytes(), usize::MAX, &mut keys)?;
                    for key in &mut keys {
                        pair.clear();
                        cut(within, key, 2, &mut pair)?;
                        *key = pair[0];
                        values.push(pair.get(1).copied().map(Value::Bytes));
                    }
                    if !are_distinct(&keys) {
                        return Err(Declined("a key repeats"));
                    }
                    write_map(out, |out, half| match half {
                        0 => write_strings(&keys, out),
                        _ => write_array(out, Form::Bytes, values.iter().copied()),
                    });
                    WRITTEN
                })
            })
        })
    }))
}
