//! URLs, as `java.net` reads and writes them.

use super::encodings::{digit, push_hex};
use crate::functions::entry::{
    Constants, WRITTEN, entry, from_text, literal_text, null_or_error, text_from_text, typed, utf8,
};
use crate::functions::kernel::{Declined, Row};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, View, unsupported};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry("url_encode", "A string as an HTML form sends it.", typed!([String] => String), |_| {
        Body::declining(|_, _| text_from_text(encode))
    }),
    entry(
        "url_decode",
        "The reverse. A bad escape gives NULL, or an error if overflow does.",
        typed!([String] => String),
        |_| Body::declining(decode),
    ),
    entry(
        "parse_url",
        "The part of a URL that a literal names, such as `HOST`, or with `QUERY` the value of a literal key.",
        typed!([String, String] | [String, String, String] => String),
        |_| Body::declining(parse_url),
    ),
];

/// Which bytes are letters, digits or among `others`.
const fn alphanumeric_or(others: &[u8]) -> [bool; 256] {
    let (mut table, mut index) = ([false; 256], 0);
    while index < 256 {
        table[index] |= (index as u8).is_ascii_alphanumeric();
        if index < others.len() {
            table[others[index] as usize] = true;
        }
        index += 1;
    }
    table
}

fn encode(text: &[u8], out: &mut Vec<u8>) -> Row<()> {
    static KEPT: [bool; 256] = alphanumeric_or(b".-*_");
    for byte in utf8(text)?.bytes() {
        match byte {
            _ if KEPT[usize::from(byte)] => out.push(byte),
            b' ' => out.push(b'+'),
            _ => {
                out.push(b'%');
                push_hex(&[byte], b'A', out);
            }
        }
    }
    WRITTEN
}

/// The byte that the two digits at the start name.
fn escaped(text: &[u8]) -> Option<u8> {
    Some(digit(*text.first()?, 16)? << 4 | digit(*text.get(1)?, 16)?)
}

fn decode(call: &Call, _: Constants) -> Result<Kernel> {
    let overflow = call.options.overflow;
    text_from_text(move |text, out| {
        let mut rest = utf8(text)?.as_bytes();
        while let [byte, after @ ..] = rest {
            rest = after;
            match byte {
                b'+' => out.push(b' '),
                b'%' => match (escaped(rest), rest) {
                    (Some(byte), _) => {
                        out.push(byte);
                        rest = &rest[2..];
                    }
                    (None, [b'+' | b'-' | 0x80..=0xff, ..] | [_, 0x80..=0xff, ..]) => {
                        return Err(Declined("an escape has a sign or is not ASCII"));
                    }
                    (None, _) => return null_or_error(overflow, "an escape is incomplete"),
                },
                _ => out.push(*byte),
            }
        }
        utf8(out).map(|_| Some(()))
    })
}

const UNUSUAL: Declined = Declined("the URL is of an unusual form");

struct Url<'t> {
    scheme: Option<&'t [u8]>,
    authority: Option<&'t [u8]>,
    /// The path and the query.
    file: &'t [u8],
    path: &'t [u8],
    query: Option<&'t [u8]>,
    fragment: Option<&'t [u8]>,
}

/// What comes before the first `mark`, and what after.
fn cut(text: &[u8], mark: u8) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(mark, text).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

impl<'t> Url<'t> {
    /// Gives `None` for what is surely no URL.
    fn parse(text: &'t [u8]) -> Row<Self> {
        static PLAIN: [bool; 256] = alphanumeric_or(b"_-!.~'()*;/?:@&=+$,");
        let (mut fragment_start, mut has_brackets) = (None, false);
        for (at, &byte) in text.iter().enumerate().filter(|(_, byte)| !PLAIN[usize::from(**byte)]) {
            match byte {
                b'%' if escaped(&text[at + 1..]).is_some() => {}
                b'#' if fragment_start.is_none() => fragment_start = Some(at + 1),
                b'[' | b']' if text[..at].contains(&b'?') => has_brackets = true,
                b'[' | b']' | 0x80.. => return Err(UNUSUAL),
                b'%' if has_brackets => return Err(UNUSUAL),
                _ => return Ok(None),
            }
        }
        let fragment = fragment_start.map(|start| &text[start..]);
        let text = &text[..fragment_start.map_or(text.len(), |start| start - 1)];
        let (scheme, rest) = match text.iter().position(|byte| b":/?".contains(byte)) {
            Some(end) if text[end] == b':' => (Some(&text[..end]), &text[end + 1..]),
            _ => (None, text),
        };
        if let Some(scheme) = scheme {
            let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
            if !scheme.first().is_some_and(u8::is_ascii_alphabetic)
                || !scheme.iter().all(is_allowed)
            {
                return Ok(None);
            } else if !rest.starts_with(b"/") {
                return Err(UNUSUAL);
            }
        }
        let (authority, file) = match rest.strip_prefix(b"//") {
            Some(rest) => {
                match rest.split_at(memchr::memchr2(b'/', b'?', rest).unwrap_or(rest.len())) {
                    ([], []) => return Err(UNUSUAL),
                    ([], file) => (None, file),
                    (authority, file) => (Some(authority), file),
                }
            }
            None => (None, rest),
        };
        let (path, query) = cut(file, b'?');
        Ok(Some(Url { scheme, authority, file, path, query, fragment }))
    }

    /// The user and the host.
    fn server(&self) -> Row<(Option<&'t [u8]>, &'t [u8])> {
        let Some(authority) = self.authority else { return Ok(None) };
        let (user, rest) = match cut(authority, b'@') {
            (user, Some(rest)) => (Some(user), rest),
            (rest, None) => (None, rest),
        };
        let (host, port) = cut(rest, b':');
        let is_number = |digits: &[u8]| digits.iter().all(u8::is_ascii_digit);
        let labels = || host.split(|&byte| byte == b'.');
        let is_label = |label: &[u8]| {
            !matches!(label, [] | [b'-', ..] | [.., b'-'])
                && label.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let is_byte = |label: &[u8]| is_number(label) && (label.len(), label) <= (3, b"255");
        let is_host = labels().all(is_label)
            && (labels().next_back().is_some_and(|last| last[0].is_ascii_alphabetic())
                || labels().count() == 4 && labels().all(is_byte));
        match is_host && port.is_none_or(|port| port.len() < 10 && is_number(port)) {
            true => Ok(Some((user, host))),
            false => Err(UNUSUAL),
        }
    }
}

fn parse_url(call: &Call, _: Constants) -> Result<Kernel> {
    let part: for<'t> fn(Url<'t>) -> Row<&'t [u8]> = match literal_text(call, 1)? {
        "QUERY" => |url| Ok(url.query),
        other if call.args.len() > 2 => return Err(unsupported!("a key of a URL's {other}")),
        "PROTOCOL" => |url| Ok(url.scheme),
        "AUTHORITY" => |url| Ok(url.authority),
        "USERINFO" => |url| Ok(url.server()?.and_then(|(user, _)| user)),
        "HOST" => |url| Ok(url.server()?.map(|(_, host)| host)),
        "FILE" => |url| Ok(Some(url.file)),
        "PATH" => |url| Ok(Some(url.path)),
        "REF" => |url| Ok(url.fragment),
        other => return Err(unsupported!("the part {other:?} of a URL")),
    };
    let key = match (call.args.len() > 2).then(|| literal_text(call, 2)).transpose()? {
        // Spark takes the key as a regular expression.
        Some(key) if !key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) => {
            return Err(unsupported!("the key {key:?} of a URL"));
        }
        key => key.map(|key| format!("{key}=").into_bytes()),
    };
    let overflow = call.options.overflow;
    from_text(move |text| {
        let Some(url) = Url::parse(text)? else {
            return null_or_error(overflow, "the text is not a URL");
        };
        let value = |query| {
            let Some(key) = key.as_deref() else { return Some(query) };
            <[u8]>::split(query, |&byte| byte == b'&').find_map(|pair| pair.strip_prefix(key))
        };
        Ok(part(url)?.and_then(value).map(View::new))
    })
}
