//! JSON.

mod path;
mod reader;
mod writer;

use crate::functions::entry::{Constants, entry, from_text, literal_text, text_from_text, typed};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, unsupported};
use reader::{Read, Reader, Stop, or_null};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "get_json_object",
        "What a literal path, such as `$.a[0]`, finds in JSON. NULL if that is nothing, or the JSON is malformed.",
        typed!([String, String] => String),
        |_| Body::declining(get_json_object),
    ),
    entry(
        "json_array_length",
        "The elements of a JSON array. NULL for other text.",
        typed!([String] => Int32),
        |_| Body::declining(|_, _| from_text(|text| or_null(array_length(text)))),
    ),
];

fn get_json_object(call: &Call, _: Constants) -> Result<Kernel> {
    let path = literal_text(call, 1)?;
    let steps = path::steps(path).ok_or_else(|| unsupported!("the JSON path {path:?}"))?;
    let extract = move |text: &[u8], out: &mut Vec<u8>| {
        let mut reader = Reader::new(text);
        if !matches!(reader.peek(), b'{' | b'[') {
            return if steps.is_empty() { Err(Stop::Unusual) } else { Ok(None) };
        }
        let token = reader.token()?;
        Ok(path::extract(&mut reader, token, (&steps, path::Style::Bare), out)?.then_some(()))
    };
    text_from_text(move |text, out| or_null(extract(text, out)))
}

fn array_length(text: &[u8]) -> Read<Option<i32>> {
    let (mut reader, mut length) = (Reader::new(text), 0);
    if reader.peek() != b'[' {
        return Ok(None);
    }
    reader.token()?;
    reader.elements(|reader, token| {
        length += 1;
        reader.skip(token)
    })?;
    Ok(Some(length))
}
