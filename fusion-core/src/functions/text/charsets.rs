//! Character sets, and bytes that are not UTF-8.

use crate::functions::entry::{
    Constants, WRITTEN, ascii, entry, from_text, literal_text, null_or_error, push_char,
    text_from_text, typed, utf8,
};
use crate::functions::kernel::Declined;
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, View, unsupported};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "encode",
        "A string's bytes in a literal character set: US-ASCII, ISO-8859-1, UTF-8, UTF-16, UTF-16BE, UTF-16LE or UTF-32.",
        typed!([String, String] => Binary),
        |_| Body::declining(encode),
    ),
    entry(
        "decode",
        "The string of bytes in one of those but UTF-32.",
        typed!([Binary, String] => String),
        |_| Body::declining(decode),
    ),
    entry("is_valid_utf8", "Whether a string is UTF-8.", typed!([String] => Boolean), |_| {
        Body::partial(|_, _| from_text(|text| Ok(Some(u8::from(utf8(text).is_ok())))))
    }),
    entry(
        "make_valid_utf8",
        "A string with U+FFFD in place of what is not UTF-8.",
        typed!([String] => String),
        |_| Body::infallible(make_valid),
    ),
    entry(
        "validate_utf8",
        "A string that is UTF-8. Another is NULL, or an error if overflow is.",
        typed!([String] => String),
        |_| Body::declining(validate),
    ),
];

const MALFORMED: Declined = Declined("the character set lacks a character");

fn encode(call: &Call, _: Constants) -> Result<Kernel> {
    fn utf16(mark: &'static [u8], bytes: fn(u16) -> [u8; 2]) -> Result<Kernel> {
        text_from_text(move |text, out| {
            if !text.is_empty() {
                out.extend_from_slice(mark);
            }
            utf8(text)?.encode_utf16().for_each(|unit| out.extend(bytes(unit)));
            WRITTEN
        })
    }
    match &*literal_text(call, 1)?.to_ascii_lowercase() {
        "iso-8859-1" => text_from_text(|text, out| {
            for character in utf8(text)?.chars() {
                out.push(character.try_into().map_err(|_| MALFORMED)?);
            }
            WRITTEN
        }),
        "utf-16" => utf16(&[0xfe, 0xff], u16::to_be_bytes),
        "utf-16be" => utf16(&[], u16::to_be_bytes),
        "utf-16le" => utf16(&[], u16::to_le_bytes),
        "utf-32" => text_from_text(|text, out| {
            out.extend(utf8(text)?.chars().flat_map(|c| u32::from(c).to_be_bytes()));
            WRITTEN
        }),
        other => unchanged(other),
    }
}

fn decode(call: &Call, _: Constants) -> Result<Kernel> {
    fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16, out: &mut Vec<u8>) -> Result<(), Declined> {
        let (pairs, []) = bytes.as_chunks::<2>() else { return Err(MALFORMED) };
        for character in char::decode_utf16(pairs.iter().map(|&pair| unit(pair))) {
            // Java's versions differ on a reversed byte order mark.
            push_char(out, character.ok().filter(|&c| c != '\u{fffe}').ok_or(MALFORMED)?);
        }
        Ok(())
    }
    match &*literal_text(call, 1)?.to_ascii_lowercase() {
        "iso-8859-1" => text_from_text(|bytes, out| {
            bytes.iter().for_each(|&byte| push_char(out, byte.into()));
            WRITTEN
        }),
        "utf-16" => text_from_text(|bytes, out| match bytes {
            [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes, out).map(Some),
            [0xfe, 0xff, rest @ ..] | rest => utf16(rest, u16::from_be_bytes, out).map(Some),
        }),
        "utf-16be" => text_from_text(|bytes, out| utf16(bytes, u16::from_be_bytes, out).map(Some)),
        "utf-16le" => text_from_text(|bytes, out| utf16(bytes, u16::from_le_bytes, out).map(Some)),
        other => unchanged(other),
    }
}

fn unchanged(charset: &str) -> Result<Kernel> {
    match charset {
        "utf-8" => from_text(|text| Ok(Some(View::new(utf8(text)?.as_bytes())))),
        "us-ascii" => from_text(|text| Ok(Some(View::new(ascii(text)?)))),
        _ => Err(unsupported!("the character set {charset:?}")),
    }
}

fn make_valid(_: &Call, _: Constants) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let text = batch.args[0].texts();
        batch.write(|row, out| {
            let bytes = text(row).bytes();
            if utf8(bytes).is_ok() {
                return Some(text(row));
            }
            out.extend_from_slice(String::from_utf8_lossy(bytes).as_bytes());
            None
        })
    }))
}

fn validate(call: &Call, _: Constants) -> Result<Kernel> {
    let overflow = call.options.overflow;
    from_text(move |text| match utf8(text) {
        Ok(_) => Ok(Some(View::new(text))),
        Err(Declined(reason)) => null_or_error(overflow, reason),
    })
}
