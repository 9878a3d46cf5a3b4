//! Functions that make a string of others.

use crate::functions::characters::{count, span, starts};
use crate::functions::entry::{
    Constants, WRITTEN, entry, is_ascii, null_or_error, push_char, text_from, text_from_text,
    typed, utf8,
};
use crate::functions::kernel::Declined;
use crate::functions::{Body, Call, Definition, Kernel, Order, same};
use crate::packed::{Array, Form};
use crate::{DataType, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    Definition {
        name: "concat_ws",
        summary: "The strings that are not NULL, alone or in arrays, with the first between them.",
        result: typed!([String, rest @ ..] if rest.iter().all(|of| of.element().unwrap_or(*of) == String) => String),
        order: Order::All,
        body: |_| Body::partial(concat_ws).taking_nulls(),
    },
    Definition {
        name: "elt",
        summary: "The string or binary value that an `i32` picks among the other arguments, counted from 1.",
        result: |args, _| same(args.strip_prefix(&[DataType::Int32])?).filter(|all| all.is_bytes()),
        order: Order::All,
        body: |_| Body::declining(elt).taking_nulls(),
    },
    entry(
        "lpad",
        "A string or binary value cut to an `i32` length, or filled at its start with the third argument.",
        typed!([of, Int32, with] if of.is_bytes() && of == with => *of),
        |_| Body::declining(|call, _| pad(call, true)),
    ),
    entry(
        "rpad",
        "The same, filled at its end.",
        typed!([of, Int32, with] if of.is_bytes() && of == with => *of),
        |_| Body::declining(|call, _| pad(call, false)),
    ),
    entry(
        "repeat",
        "A string an `i32` number of times.",
        typed!([String, Int32] => String),
        |_| Body::declining(repeat),
    ),
    entry("reverse", "A string's characters, last first.", typed!([String] => String), |_| {
        Body::infallible(reverse)
    }),
    entry(
        "overlay",
        "The second argument written over the first at an `i32` position, in place of an `i32` length, or of its own if that is negative.",
        typed!([of, with, Int32, Int32] if of.is_bytes() && of == with => *of),
        |_| Body::declining(overlay),
    ),
    entry(
        "chr",
        "The character of an `i64`'s lowest byte. Empty for a negative one.",
        typed!([Int64] => String),
        |_| Body::partial(chr),
    ),
    entry(
        "quote",
        "A string in single quotes, with a backslash before each of its own.",
        typed!([String] => String),
        |_| Body::declining(quote),
    ),
    entry(
        "fit_varchar",
        "A string of at most an `i32` number of characters. Only spaces may be cut off.",
        typed!([String, Int32] => String),
        |_| Body::declining(|_, _| fit(false)),
    ),
    entry(
        "fit_char",
        "The same, filled with spaces to that number.",
        typed!([String, Int32] => String),
        |_| Body::declining(|_, _| fit(true)),
    ),
];

/// Bounds what one row can ask for.
fn bounded(bytes: usize) -> Result<usize, Declined> {
    if bytes <= 1 << 24 { Ok(bytes) } else { Err(Declined("the result is too long")) }
}

fn concat_ws(call: &Call, _: Constants) -> Result<Kernel> {
    let are_arrays: Vec<bool> = call.args[1..].iter().map(|of| of.is_nested()).collect();
    Ok(Box::new(move |batch| {
        let (args, separator) = (batch.args, batch.args[0].texts());
        let parts: Vec<_> =
            args[1..].iter().map(|arg| (arg, arg.texts())).zip(&are_arrays).collect();
        batch.try_write(|row, out| {
            let (separator, mut is_first) = (separator(row).bytes(), true);
            let mut append = |text: &[u8]| {
                match separator {
                    _ if is_first => is_first = false,
                    &[byte] => out.push(byte),
                    bytes => out.extend_from_slice(bytes),
                }
                out.extend_from_slice(text);
            };
            for &((_, text), &is_array) in parts.iter().filter(|((arg, _), _)| arg.is_valid(row)) {
                if is_array {
                    let elements = Array::new(text(row).bytes(), Form::Bytes).iter();
                    elements.flatten().for_each(|element| append(element.bytes()));
                } else {
                    append(text(row).bytes());
                }
            }
            Ok(args[0].is_valid(row).then_some(()))
        })
    }))
}

fn elt(call: &Call, _: Constants) -> Result<Kernel> {
    let overflow = call.options.overflow;
    Ok(Box::new(move |batch| {
        let (args, index) = (batch.args, batch.args[0].reader::<u32>());
        batch.try_fill(|row| match args[1..].get(index(row).wrapping_sub(1) as usize) {
            _ if !args[0].is_valid(row) => Ok(None),
            Some(arg) => Ok(arg.is_valid(row).then(|| arg.texts()(row).view())),
            None => null_or_error(overflow, "the index is out of range"),
        })
    }))
}

/// Measures a string in characters, or a binary value in bytes.
#[derive(Clone, Copy)]
struct Measured<'t> {
    bytes: &'t [u8],
    length: usize,
}

impl<'t> Measured<'t> {
    #[inline]
    fn new(bytes: &'t [u8], is_text: bool) -> Result<Self, Declined> {
        let is_wide = is_text && !is_ascii(bytes);
        let length = if is_wide { utf8(bytes)?.chars().count() } else { bytes.len() };
        Ok(Measured { bytes, length })
    }

    #[inline]
    fn split(self, length: usize) -> (&'t [u8], &'t [u8]) {
        self.bytes.split_at(match self.length == self.bytes.len() {
            true => length.min(self.length),
            false => span(self.bytes, length),
        })
    }
}

fn pad(call: &Call, at_start: bool) -> Result<Kernel> {
    let is_text = call.result == DataType::String;
    Ok(Box::new(move |batch| {
        let (text, fill) = (batch.args[0].texts(), batch.args[2].texts());
        let length = batch.args[1].reader::<i32>();
        batch.try_write(|row, out| {
            let length = match *length(row) {
                // Spark's arithmetic overflows far below zero.
                length @ ..0 if !is_text || length < i32::MIN / 2 => {
                    return Err(Declined("the length is negative"));
                }
                length => length.max(0) as usize,
            };
            let text = Measured::new(text(row).bytes(), is_text)?;
            let (kept, missing) = (text.split(length).0, length.saturating_sub(text.length));
            if !at_start {
                out.extend_from_slice(kept);
            }
            match fill(row).bytes() {
                [] => {}
                &[byte] => out.resize(out.len() + bounded(missing)?, byte),
                bytes => {
                    let fill = Measured::new(bytes, is_text)?;
                    (0..bounded(missing)? / fill.length).for_each(|_| out.extend_from_slice(bytes));
                    out.extend_from_slice(fill.split(missing % fill.length).0);
                }
            }
            if at_start {
                out.extend_from_slice(kept);
            }
            WRITTEN
        })
    }))
}

fn repeat(_: &Call, _: Constants) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let (text, times) = (batch.args[0].texts(), batch.args[1].reader::<i32>());
        batch.try_write(|row, out| {
            let text = text(row).bytes();
            let size = bounded(text.len() * (*times(row)).max(0) as usize)?;
            if let &[byte] = text {
                out.resize(size, byte);
            }
            while out.len() < size {
                out.extend_from_slice(text);
            }
            WRITTEN
        })
    }))
}

fn reverse(_: &Call, _: Constants) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let text = batch.args[0].texts();
        batch.write(|row, out| {
            let text = text(row).bytes();
            out.extend_from_slice(text);
            if !is_ascii(text) {
                let ends = starts(text).skip(1).chain([text.len()]);
                starts(text).zip(ends).for_each(|(start, end)| out[start..end].reverse());
            }
            out.reverse();
            None
        })
    }))
}

fn overlay(call: &Call, _: Constants) -> Result<Kernel> {
    let is_text = call.result == DataType::String;
    Ok(Box::new(move |batch| {
        let (text, new) = (batch.args[0].texts(), batch.args[1].texts());
        let (position, length) = (batch.args[2].reader::<i32>(), batch.args[3].reader::<i32>());
        batch.try_write(|row, out| {
            let text = Measured::new(text(row).bytes(), is_text)?;
            let new = Measured::new(new(row).bytes(), is_text)?;
            let (start, length) = (*position(row), *length(row));
            let end = start.checked_add(if length < 0 { new.length as i32 } else { length });
            let (1.., Some(end)) = (start, end) else {
                return Err(Declined("the position is out of range"));
            };
            out.extend_from_slice(text.split(start as usize - 1).0);
            out.extend_from_slice(new.bytes);
            out.extend_from_slice(text.split(end as usize - 1).1);
            WRITTEN
        })
    }))
}

fn chr(_: &Call, _: Constants) -> Result<Kernel> {
    text_from(|code: i64, out| {
        if code >= 0 {
            push_char(out, char::from(code as u8));
        }
        WRITTEN
    })
}

fn quote(_: &Call, _: Constants) -> Result<Kernel> {
    text_from_text(|text, out| {
        out.push(b'\'');
        for (index, part) in utf8(text)?.split('\'').enumerate() {
            if index > 0 {
                out.extend_from_slice(b"\\'");
            }
            out.extend_from_slice(part.as_bytes());
        }
        out.push(b'\'');
        WRITTEN
    })
}

fn fit(fills: bool) -> Result<Kernel> {
    Ok(Box::new(move |batch| {
        let (text, limit) = (batch.args[0].texts(), batch.args[1].reader::<u32>());
        batch.try_write(|row, out| {
            let (text, limit) = (utf8(text(row).bytes())?.as_bytes(), *limit(row) as usize);
            let (kept, cut) = text.split_at(span(text, limit));
            if cut.iter().any(|&byte| byte != b' ') {
                return Err(Declined("the string is longer than its type allows"));
            }
            out.extend_from_slice(kept);
            if fills {
                out.resize(kept.len() + bounded(limit - count(kept))?, b' ');
            }
            WRITTEN
        })
    }))
}
