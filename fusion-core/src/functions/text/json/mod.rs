//! JSON.

mod decode;
mod encode;
mod path;
mod reader;
mod shape;
mod writer;

use super::regex::lists::write_strings;
use crate::functions::entry::{
    Constants, entry, from_text, literal_text, text_from_text, typed, utf8,
};
use crate::functions::{Body, Call, Definition, Kernel, same};
use crate::{DataType, Result, unsupported};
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
    entry(
        "json_object_keys",
        "The names of a JSON object's members. NULL for other text.",
        |args, _| DataType::array(DataType::String).ok().filter(|_| args == [DataType::String]),
        |_| Body::declining(object_keys),
    ),
    entry(
        "from_json",
        "The nested value, of the given result type, that JSON holds. Literal strings name its struct fields, depth first.",
        |args, wanted| wanted.filter(|_| same(args) == Some(DataType::String)),
        |_| Body::declining(decode::from_json),
    ),
    entry(
        "to_json",
        "A nested value as JSON. A literal boolean says whether to leave out NULL fields, and the fields' names follow.",
        typed!([_, Boolean, ..] => String),
        |_| Body::declining(encode::to_json),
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

fn object_keys(_: &Call, _: Constants) -> Result<Kernel> {
    fn list<'t>(text: &'t [u8], keys: &mut Vec<&'t [u8]>) -> Read<Option<()>> {
        let mut reader = Reader::new(text);
        if reader.peek() != b'{' {
            return Ok(None);
        }
        reader.token()?;
        let members = reader.members(|reader, name, token| {
            keys.push(utf8(name.raw)?.as_bytes());
            if name.has_escapes { Err(Stop::Unusual) } else { reader.skip(token) }
        });
        members.map(Some)
    }
    Ok(Box::new(|batch| {
        let (text, mut keys) = (batch.args[0].texts(), Vec::new());
        batch.try_write(|row, out| {
            keys.clear();
            Ok(or_null(list(text(row).bytes(), &mut keys))?.map(|()| write_strings(&keys, out)))
        })
    }))
}
