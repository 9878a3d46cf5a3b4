//! Functions that look at each character of a string.

use crate::functions::characters::span;
use crate::functions::entry::{
    Constants, WRITTEN, ascii, entry, from_text, is_ascii, literal_text, push_char, text_from_text,
    typed, utf8,
};
use crate::functions::kernel::{Declined, Row};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, unsupported};
use std::collections::BTreeMap;

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "translate",
        "A string with each character of one literal replaced by that of another, or dropped if that is too short.",
        typed!([String, String, String] => String),
        |_| Body::declining(translate),
    ),
    entry(
        "initcap",
        "A Latin or Cyrillic string in lower case, but for its start and after each space.",
        typed!([String] => String),
        |_| Body::declining(|_, _| text_from_text(initcap)),
    ),
    entry(
        "mask",
        "An ASCII string with four literal characters for its capitals, small letters, digits and the rest. An empty one keeps them.",
        typed!([String, String, String, String, String] => String),
        |_| Body::declining(mask),
    ),
    entry("ascii", "A string's first code point, or 0.", typed!([String] => Int32), |_| {
        Body::declining(|_, _| from_text(first_code_point))
    }),
    entry(
        "luhn_check",
        "Whether a string is digits with a correct Luhn check digit.",
        typed!([String] => Boolean),
        |_| Body::declining(|_, _| from_text(luhn_check)),
    ),
    entry("octet_length", "The bytes of a string.", typed!([String | Binary] => Int32), |_| {
        Body::infallible(|_, _| size(1))
    }),
    entry("bit_length", "The bits of a string.", typed!([String | Binary] => Int32), |_| {
        Body::infallible(|_, _| size(8))
    }),
];

fn size(per_byte: i32) -> Result<Kernel> {
    Ok(Box::new(move |batch| {
        let text = batch.args[0].texts();
        batch.fill(|row| per_byte.wrapping_mul(text(row).view().len() as i32))
    }))
}

fn translate(call: &Call, _: Constants) -> Result<Kernel> {
    /// No UTF-8 has this byte.
    const DROPPED: u8 = 0xff;
    let (mut changes, mut new) = (BTreeMap::new(), literal_text(call, 2)?.chars());
    for old in literal_text(call, 1)?.chars() {
        changes.entry(old).or_insert(new.next().filter(|&new| new != '\0'));
    }
    let stays_ascii =
        |(old, new): (&char, &Option<char>)| old.is_ascii() && new.is_none_or(|new| new.is_ascii());
    let is_bytewise = changes.iter().all(stays_ascii);
    let table: [u8; 256] = std::array::from_fn(|byte| match changes.get(&(byte as u8).into()) {
        Some(new) => new.map_or(DROPPED, |new| new as u8),
        None => byte as u8,
    });
    let drops = changes.values().any(Option::is_none);
    text_from_text(move |text, out| {
        let text = utf8(text)?;
        if is_bytewise {
            out.extend(text.bytes().map(|byte| table[usize::from(byte)]));
            if drops {
                out.retain(|&byte| byte != DROPPED);
            }
        } else {
            let changed = text.chars().filter_map(|old| *changes.get(&old).unwrap_or(&Some(old)));
            changed.for_each(|new| push_char(out, new));
        }
        WRITTEN
    })
}

fn initcap(text: &[u8], out: &mut Vec<u8>) -> Row<()> {
    if let [first, rest @ ..] = text
        && is_ascii(text)
    {
        out.push(first.to_ascii_uppercase());
        out.extend(rest.iter().zip(text).map(|(byte, &before)| match before {
            b' ' => byte.to_ascii_uppercase(),
            _ => byte.to_ascii_lowercase(),
        }));
        return WRITTEN;
    }
    let mut before = ' ';
    for character in utf8(text)?.chars() {
        // In these blocks, title case is upper case, and no neighbour or Unicode version matters.
        let is_simple = matches!(
            character,
            '\0'..='\u{17f}' | '\u{400}'..='\u{4ff}' | '\u{2000}'..='\u{206f}' | '\u{3000}'..='\u{9fff}'
        );
        if !is_simple || matches!(character, 'İ' | 'ŉ') || (before, character) == (' ', 'ß') {
            return Err(Declined("the text has a letter with special rules for its case"));
        }
        match before {
            ' ' => character.to_uppercase().for_each(|new| push_char(out, new)),
            _ => character.to_lowercase().for_each(|new| push_char(out, new)),
        }
        before = character;
    }
    WRITTEN
}

fn mask(call: &Call, _: Constants) -> Result<Kernel> {
    let mut table: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    let kinds: [fn(&u8) -> bool; 4] =
        [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit, |byte| {
            !byte.is_ascii_alphanumeric()
        }];
    for (index, is_kind) in kinds.into_iter().enumerate() {
        match *literal_text(call, index + 1)?.as_bytes() {
            [] => {}
            [new] => (0..128).filter(is_kind).for_each(|old| table[usize::from(old)] = new),
            _ => return Err(unsupported!("a mask that is not one ASCII character")),
        }
    }
    text_from_text(move |text, out| {
        out.extend(ascii(text)?.iter().map(|&byte| table[usize::from(byte)]));
        WRITTEN
    })
}

fn first_code_point(text: &[u8]) -> Row<u32> {
    Ok(Some(utf8(&text[..span(text, 1)])?.chars().next().map_or(0, u32::from)))
}

fn luhn_check(text: &[u8]) -> Row<u8> {
    let weigh = |(place, byte): (usize, &u8)| {
        let weighed = u64::from(byte.wrapping_sub(b'0')) << (place % 2);
        if weighed > 9 { weighed - 9 } else { weighed }
    };
    let is_number = !ascii(text)?.is_empty() && text.iter().all(u8::is_ascii_digit);
    let sum: u64 = text.iter().rev().enumerate().map(weigh).sum();
    Ok(Some((is_number && sum.is_multiple_of(10)).into()))
}
