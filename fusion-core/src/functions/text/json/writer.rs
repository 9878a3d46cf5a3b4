//! Writes JSON as Jackson does.

use super::reader::{Quoted, Read, Reader, Stop, Token};
use crate::functions::entry::{is_ascii, utf8};
use crate::functions::text::encodings::push_hex;
use crate::functions::text::print;

/// Writes the comma that an item needs unless it is the first.
#[inline]
pub(super) fn separate(out: &mut Vec<u8>) {
    if !matches!(out[..], [] | [.., b'[' | b'{' | b':']) {
        out.push(b',');
    }
}

/// Writes UTF-8 as a string.
pub(super) fn string(text: &[u8], out: &mut Vec<u8>) {
    let is_escaped = |byte: &u8| (*byte < b' ') | (*byte == b'"') | (*byte == b'\\');
    out.push(b'"');
    let mut rest = text;
    while let Some(at) = rest.iter().position(is_escaped) {
        out.extend_from_slice(&rest[..at]);
        match b"\"\\\x08\x0c\n\r\t".iter().position(|&short| short == rest[at]) {
            Some(index) => out.extend([b'\\', b"\"\\bfnrt"[index]]),
            None => {
                out.extend_from_slice(b"\\u");
                push_hex(&[0, rest[at]], b'A', out);
            }
        }
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}

fn copy_string(quoted: Quoted<'_>, out: &mut Vec<u8>) -> Read<()> {
    let mut unescaped = Vec::new();
    let text = match quoted.has_escapes {
        true => quoted.unescape(&mut unescaped).map(|()| &unescaped[..])?,
        false => utf8(quoted.raw)?.as_bytes(),
    };
    // Whether Jackson escapes a surrogate pair depends on its version, and on what it writes to.
    if !is_ascii(text) && text.iter().any(|&byte| byte >= 0xf0) {
        return Err(Stop::Unusual);
    }
    string(text, out);
    Ok(())
}

/// Writes the value that `token` starts, without white space, and with Java's form of numbers.
pub(super) fn copy<'t>(reader: &mut Reader<'t>, token: Token<'t>, out: &mut Vec<u8>) -> Read<()> {
    match token {
        Token::Object => {
            out.push(b'{');
            reader.members(|reader, name, token| {
                separate(out);
                copy_string(name, out)?;
                out.push(b':');
                copy(reader, token, out)
            })?;
            out.push(b'}');
        }
        Token::Array => {
            out.push(b'[');
            reader.elements(|reader, token| {
                separate(out);
                copy(reader, token, out)
            })?;
            out.push(b']');
        }
        Token::String(quoted) => copy_string(quoted, out)?,
        Token::Integer(b"-0") => out.push(b'0'),
        Token::Integer(digits) => out.extend_from_slice(digits),
        Token::Float(digits) => {
            let value = utf8(digits)?.parse().ok().filter(|value: &f64| value.is_finite());
            print::float(value.ok_or(Stop::Unusual)?, out)?;
        }
        Token::Boolean(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
        Token::Null => out.extend_from_slice(b"null"),
    }
    Ok(())
}
