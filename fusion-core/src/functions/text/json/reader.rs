//! Reads JSON as Spark has Jackson read it: with control characters allowed in strings, and
//! without a look at what follows the first value.

use crate::functions::entry::{push_char, utf8};
use crate::functions::kernel::{Declined, Row};
use crate::functions::text::encodings::digit;
use crate::functions::text::searching::mark_byte;

/// Why reading ended early.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Malformed,
    /// Single quotes, half a surrogate pair, or anything near one of Jackson's limits.
    Unusual,
}

impl From<Declined> for Stop {
    fn from(_: Declined) -> Stop {
        Stop::Unusual
    }
}

pub(super) type Read<T> = Result<T, Stop>;

/// The row's result, which is NULL if the JSON is malformed.
pub(super) fn or_null<T>(read: Read<Option<T>>) -> Row<T> {
    match read {
        Ok(value) => Ok(value),
        Err(Stop::Malformed) => Ok(None),
        Err(Stop::Unusual) => Err(Declined("the JSON is of an unusual form")),
    }
}

const DEEPEST: usize = 64;
const LONGEST_NUMBER: usize = 400;
const LONGEST_NAME: usize = 40_000;
const LONGEST_STRING: usize = 1 << 24;

/// What is between a string's quotes.
#[derive(Clone, Copy)]
pub(super) struct Quoted<'t> {
    pub raw: &'t [u8],
    pub has_escapes: bool,
}

impl Quoted<'_> {
    /// Appends the characters that it stands for.
    #[inline]
    pub fn unescape(self, out: &mut Vec<u8>) -> Read<()> {
        let mut rest = utf8(self.raw)?.as_bytes();
        while self.has_escapes
            && let Some(at) = memchr::memchr(b'\\', rest)
        {
            out.extend_from_slice(&rest[..at]);
            let (first, after) = escape(&rest[at..])?;
            let (second, after) = match first {
                0xd800..0xdc00 => escape(after).map_err(|_| Stop::Unusual)?,
                _ => (0, after),
            };
            let character = char::decode_utf16([first, second]).next().and_then(Result::ok);
            push_char(out, character.ok_or(Stop::Unusual)?);
            rest = after;
        }
        out.extend_from_slice(rest);
        Ok(())
    }

    #[inline]
    pub fn is(self, name: &[u8]) -> Read<bool> {
        if !self.has_escapes {
            return Ok(self.raw == name);
        }
        let mut own = Vec::new();
        self.unescape(&mut own).map(|()| own == name)
    }
}

/// The UTF-16 unit of the escape at the start, and what follows it.
fn escape(text: &[u8]) -> Read<(u16, &[u8])> {
    let [b'\\', kind, rest @ ..] = text else { return Err(Stop::Malformed) };
    let byte = match kind {
        b'"' | b'\\' | b'/' => *kind,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'u' => {
            let (digits, rest) = rest.split_first_chunk::<4>().ok_or(Stop::Malformed)?;
            let append = |unit: u16, &next| Some(unit << 4 | u16::from(digit(next, 16)?));
            // Jackson may take a wide character's low byte for a digit.
            let stop = if digits.is_ascii() { Stop::Malformed } else { Stop::Unusual };
            return Ok((digits.iter().try_fold(0, append).ok_or(stop)?, rest));
        }
        b'\'' => return Err(Stop::Unusual),
        _ => return Err(Stop::Malformed),
    };
    Ok((byte.into(), rest))
}

/// A whole value, or the bracket that starts one.
#[derive(Clone, Copy)]
pub(super) enum Token<'t> {
    Object,
    Array,
    String(Quoted<'t>),
    Integer(&'t [u8]),
    Float(&'t [u8]),
    Boolean(bool),
    Null,
}

pub(super) struct Reader<'t> {
    rest: &'t [u8],
    depth: usize,
    checks_controls: bool,
}

impl<'t> Reader<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        Reader { rest: text, depth: 0, checks_controls: false }
    }

    /// A reader that allows no control character in a string.
    pub fn strict(text: &'t [u8]) -> Self {
        Reader { checks_controls: has_controls(text), ..Reader::new(text) }
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.rest {
                [b' ' | b'\n' | b'\t' | b'\r', rest @ ..] => self.rest = rest,
                [next, ..] => return *next,
                [] => return 0,
            }
        }
    }

    #[inline]
    fn eat(&mut self, mark: u8) -> bool {
        let is_next = self.peek() == mark;
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    #[inline(always)]
    pub fn token(&mut self) -> Read<Token<'t>> {
        let (token, length) = match (self.peek(), self.rest) {
            (b'"', _) => return self.quoted().map(Token::String),
            (b'-' | b'0'..=b'9', _) => return self.number(),
            (b'{', _) => (Token::Object, 1),
            (b'[', _) => (Token::Array, 1),
            (_, [b't', b'r', b'u', b'e', ..]) => (Token::Boolean(true), 4),
            (_, [b'f', b'a', b'l', b's', b'e', ..]) => (Token::Boolean(false), 5),
            (_, [b'n', b'u', b'l', b'l', ..]) => (Token::Null, 4),
            (b'\'' | b'N' | b'I' | b'+', _) => return Err(Stop::Unusual),
            _ => return Err(Stop::Malformed),
        };
        self.rest = &self.rest[length..];
        Ok(token)
    }

    #[inline(always)]
    fn quoted(&mut self) -> Read<Quoted<'t>> {
        let (text, mut has_escapes) = (&self.rest[1..], false);
        let mut rest = text;
        loop {
            rest = &rest[quote_or_backslash(rest).ok_or(Stop::Malformed)?..];
            if rest[0] == b'"' {
                break;
            }
            (has_escapes, rest) = (true, escape(rest)?.1);
        }
        self.rest = &rest[1..];
        match &text[..text.len() - rest.len()] {
            raw if raw.len() > LONGEST_STRING => Err(Stop::Unusual),
            raw if self.checks_controls && has_controls(raw) => Err(Stop::Malformed),
            raw => Ok(Quoted { raw, has_escapes }),
        }
    }

    #[inline]
    fn number(&mut self) -> Read<Token<'t>> {
        let text = self.rest;
        let digits =
            |from: usize| match text[from..].iter().take_while(|b| b.is_ascii_digit()).count() {
                0 if text.get(from) == Some(&b'I') => Err(Stop::Unusual),
                0 => Err(Stop::Malformed),
                count => Ok(from + count),
            };
        let sign = usize::from(text[0] == b'-');
        let whole = digits(sign)?;
        if text[sign] == b'0' && whole > sign + 1 {
            return Err(Stop::Malformed);
        }
        let end = if text.get(whole) == Some(&b'.') { digits(whole + 1)? } else { whole };
        let end = match text[end..] {
            [b'e' | b'E', b'+' | b'-', ..] => digits(end + 2)?,
            [b'e' | b'E', ..] => digits(end + 1)?,
            _ => end,
        };
        self.rest = &text[end..];
        match end {
            LONGEST_NUMBER.. => Err(Stop::Unusual),
            _ if end == whole => Ok(Token::Integer(&text[..end])),
            _ => Ok(Token::Float(&text[..end])),
        }
    }

    /// After an opening bracket, has `each` read every item up to the closing one.
    #[inline(always)]
    fn items(&mut self, close: u8, mut each: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        if self.eat(close) {
            return Ok(());
        } else if self.depth == DEEPEST {
            return Err(Stop::Unusual);
        }
        self.depth += 1;
        loop {
            each(self)?;
            if !self.eat(b',') {
                self.depth -= 1;
                return if self.eat(close) { Ok(()) } else { Err(Stop::Malformed) };
            }
        }
    }

    /// After an array's start, has `each` finish every element.
    #[inline(always)]
    pub fn elements(&mut self, mut each: impl FnMut(&mut Self, Token<'t>) -> Read<()>) -> Read<()> {
        self.items(b']', |reader| {
            let token = reader.token()?;
            each(reader, token)
        })
    }

    /// After an object's start, has `each` finish every member's value.
    #[inline(always)]
    pub fn members(
        &mut self,
        mut each: impl FnMut(&mut Self, Quoted<'t>, Token<'t>) -> Read<()>,
    ) -> Read<()> {
        self.items(b'}', |reader| {
            let name = match reader.peek() {
                b'"' => reader.quoted()?,
                b'\'' => return Err(Stop::Unusual),
                _ => return Err(Stop::Malformed),
            };
            if name.raw.len() > LONGEST_NAME {
                return Err(Stop::Unusual);
            } else if !reader.eat(b':') {
                return Err(Stop::Malformed);
            }
            let token = reader.token()?;
            each(reader, name, token)
        })
    }

    /// Passes over the rest of the value that `token` starts, and checks it.
    #[inline(always)]
    pub fn skip(&mut self, token: Token<'t>) -> Read<()> {
        match token {
            Token::Object => self.skip_members(),
            Token::Array => self.skip_elements(),
            _ => Ok(()),
        }
    }

    fn skip_members(&mut self) -> Read<()> {
        self.members(|reader, _, token| reader.skip(token))
    }

    fn skip_elements(&mut self) -> Read<()> {
        self.elements(Self::skip)
    }
}

#[inline(always)]
fn quote_or_backslash(text: &[u8]) -> Option<usize> {
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        if let found @ 1.. = mark_byte(*word, b'"') | mark_byte(*word, b'\\') {
            return Some(8 * index + found.trailing_zeros() as usize / 8);
        }
    }
    rest.iter().position(|byte| matches!(byte, b'"' | b'\\')).map(|at| 8 * words.len() + at)
}

fn has_controls(text: &[u8]) -> bool {
    text.iter().fold(u8::MAX, |least, &byte| least.min(byte)) < b' '
}
