//! Decimals to and from text by a picture, such as `S$999,990.99`.

use crate::functions::entry::{
    Constants, Stored, WRITTEN, entry, from_text, literal_text, null_or_error, stored_as,
    text_from, typed,
};
use crate::functions::kernel::{Declined, Row};
use crate::functions::numbers::digits::{Mode, rescale};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{DataType, MAX_PRECISION, Result, unsupported};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "to_number",
        "The decimal that a string shows by a literal picture, such as `S$9,990.99`. Other text is NULL, or an error if overflow is.",
        |args, wanted| wanted.filter(|to| to.is_decimal() && args == [DataType::String; 2]),
        |_| Body::declining(to_number),
    ),
    entry(
        "to_char",
        "A decimal by such a picture, which must have room for all its digits.",
        typed!([of, String] if of.is_decimal() => String),
        |_| Body::declining(to_char),
    ),
];

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Absent,
    Either,
    Minus,
    Brackets,
}

/// The digits between two commas.
struct Group {
    digits: usize,
    has_zeros: bool,
}

struct Picture {
    leading: Sign,
    has_dollar: bool,
    groups: Vec<Group>,
    places: usize,
    trailing: Sign,
}

impl Picture {
    fn of(call: &Call) -> Result<Picture> {
        let text = literal_text(call, 1)?;
        Picture::parse(&text.to_ascii_uppercase().replace('G', ",").replace('D', "."))
            .filter(|picture| picture.whole_digits() + picture.places <= MAX_PRECISION.into())
            .ok_or_else(|| unsupported!("the number format {text:?}"))
    }

    fn parse(text: &str) -> Option<Picture> {
        let sign = |name| match name {
            "" => Some(Sign::Absent),
            "S" => Some(Sign::Either),
            "MI" => Some(Sign::Minus),
            "PR" => Some(Sign::Brackets),
            _ => None,
        };
        let group = |digits: &str| {
            let is_digits = !digits.is_empty() && digits.bytes().all(|byte| b"09".contains(&byte));
            is_digits.then(|| Group { digits: digits.len(), has_zeros: digits.starts_with('0') })
        };
        let (leading, rest) = text.split_at(text.find(['$', '0', '9'])?);
        let (number, trailing) = rest.split_at(rest.rfind(['0', '9'])? + 1);
        let (leading, trailing) = match (sign(leading)?, sign(trailing)?) {
            (Sign::Absent, Sign::Brackets) => (Sign::Brackets, Sign::Brackets),
            (Sign::Brackets, _) => return None,
            signs @ ((Sign::Absent, _) | (_, Sign::Absent)) => signs,
            _ => return None,
        };
        let digits = number.strip_prefix('$').unwrap_or(number);
        let (whole, places) = match digits.split_once('.') {
            Some((whole, fraction)) => (whole, group(fraction)?.digits),
            None => (digits, 0),
        };
        let groups = whole.split(',').map(group).collect::<Option<_>>()?;
        Some(Picture { leading, has_dollar: digits != number, groups, places, trailing })
    }

    fn whole_digits(&self) -> usize {
        self.groups.iter().map(|group| group.digits).sum()
    }

    /// The digits of printable ASCII text, if it fits the picture.
    fn read(&self, mut text: &[u8]) -> Option<i128> {
        fn eat(text: &mut &[u8], mark: u8) -> bool {
            text.strip_prefix(&[mark]).map(|rest| *text = rest).is_some()
        }
        fn is_minus(text: &mut &[u8], sign: Sign, bracket: u8) -> bool {
            match sign {
                Sign::Absent => false,
                Sign::Either => !eat(text, b'+') && eat(text, b'-'),
                Sign::Minus => eat(text, b'-'),
                Sign::Brackets => eat(text, bracket),
            }
        }
        fn number<'t>(text: &mut &'t [u8]) -> &'t [u8] {
            let length = text.iter().take_while(|b| matches!(b, b'0'..=b'9' | b',' | b' ')).count();
            text.split_off(..length).unwrap_or_default()
        }
        let before = is_minus(&mut text, self.leading, b'<');
        (!self.has_dollar || eat(&mut text, b'$')).then_some(())?;
        let whole = number(&mut text);
        let fraction =
            if self.places > 0 && eat(&mut text, b'.') { number(&mut text) } else { &[] };
        let after = is_minus(&mut text, self.trailing, b'>');

        let count = |part: &[u8]| part.iter().filter(|byte| byte.is_ascii_digit()).count();
        let mut sizes = whole.rsplit(|&byte| byte == b',').map(count);
        let groups_fit = self.groups.iter().rev().all(|group| {
            let size = sizes.next().unwrap_or(0);
            size == group.digits || size < group.digits && !group.has_zeros
        });
        let fits = groups_fit && sizes.next().is_none() && !fraction.contains(&b',');
        let is_closed = text.is_empty() && (self.leading != Sign::Brackets || before == after);
        (fits && is_closed && count(whole) + count(fraction) > 0).then_some(())?;
        let zeros = self.places.checked_sub(count(fraction))?;
        let digits = whole.iter().chain(fraction).filter(|byte| byte.is_ascii_digit());
        let size = digits.fold(0, |size, digit| size * 10 + i128::from(digit - b'0'));
        rescale(if before || after { -size } else { size }, zeros as i32, Mode::Floor)
    }

    fn write(&self, value: i128, scale: u8, out: &mut Vec<u8>) -> Row<()> {
        const NO_ROOM: Declined = Declined("the format has no room for the number");
        let (shift, mut buffer) = (self.places as i32 - i32::from(scale), itoa::Buffer::new());
        let size = rescale(value.abs(), shift, Mode::Floor).ok_or(NO_ROOM)?;
        let digits = if size == 0 { "" } else { buffer.format(size) };
        let spare = (self.whole_digits() + self.places).checked_sub(digits.len()).ok_or(NO_ROOM)?;
        if rescale(value.abs(), shift, Mode::Ceiling) != Some(size) {
            return Err(NO_ROOM);
        }
        let mut digits = std::iter::repeat_n(None, spare).chain(digits.bytes().map(Some));
        let sign = |sign, bracket: &'static [u8], blank: &'static [u8]| match (sign, value < 0) {
            (Sign::Absent, _) => &b""[..],
            (Sign::Either | Sign::Minus, true) => b"-",
            (Sign::Either, false) => b"+",
            (Sign::Minus, false) => b" ",
            (Sign::Brackets, true) => bracket,
            (Sign::Brackets, false) => blank,
        };
        // A sign keeps next to the digits.
        let blank = |out: &mut Vec<u8>| {
            let has_sign = matches!(out[..], [.., b'+' | b'-' | b'<']);
            out.insert(out.len() - usize::from(has_sign), b' ');
        };
        out.extend_from_slice(sign(self.leading, b"<", b""));
        out.extend(self.has_dollar.then_some(b'$'));
        for (index, group) in self.groups.iter().enumerate() {
            match out[..] {
                _ if index == 0 => {}
                [.., b'0'..=b'9'] => out.push(b','),
                _ => blank(out),
            }
            for digit in digits.by_ref().take(group.digits) {
                match digit.or(group.has_zeros.then_some(b'0')) {
                    Some(digit) => out.push(digit),
                    None => blank(out),
                }
            }
        }
        if self.places > 0 {
            if let [.., last @ b' '] = &mut out[..] {
                *last = b'0';
            }
            out.push(b'.');
            out.extend(digits.map(|digit| digit.unwrap_or(b'0')));
        }
        let end = out.trim_ascii_end().len();
        out.splice(end..end, sign(self.trailing, b">", b"  ").iter().copied());
        WRITTEN
    }
}

fn to_number(call: &Call, _: Constants) -> Result<Kernel> {
    fn kernel<T: Stored>(call: &Call, picture: Picture) -> Result<Kernel> {
        let overflow = call.options.overflow;
        from_text(move |text| {
            if !text.iter().all(|byte| (b' '..=b'~').contains(byte)) {
                return Err(Declined("the text is not printable ASCII"));
            }
            match picture.read(text) {
                Some(value) => Ok(T::try_from(value).ok()),
                None => null_or_error(overflow, "the text does not match the format"),
            }
        })
    }
    let picture = Picture::of(call)?;
    let digits = (picture.whole_digits() + picture.places) as u8;
    if call.result.digits() != Some((digits, picture.places as u8)) {
        return Err(unsupported!("{call}, whose format has other digits"));
    }
    stored_as!(call.result, T => kernel::<T>(call, picture); 8 i64, _ i128)
}

fn to_char(call: &Call, _: Constants) -> Result<Kernel> {
    fn kernel<T: Stored>(picture: Picture, scale: u8) -> Result<Kernel> {
        text_from(move |value: T, out| picture.write(value.into(), scale, out))
    }
    stored_as!(call.args[0], T => kernel::<T>(Picture::of(call)?, call.args[0].scale()); 8 i64, _ i128)
}
