//! Text by a format: Java's `DecimalFormat` and `Formatter`, for the United States.

use super::print;
use crate::functions::entry::{Constants, WRITTEN, entry, literal_text, typed, utf8};
use crate::functions::kernel::{Declined, Row};
use crate::functions::numbers::digits::{Digits, Mode, rescale};
use crate::functions::{Argument, Body, Call, Definition, Kernel, Order};
use crate::{DataType, MAX_PRECISION, Result, unsupported};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "format_number",
        "A number with commas, rounded half to even to an `i32` number of places. NULL for negative places.",
        typed!([of, Int32] if of.is_numeric() => String),
        |_| Body::declining(format_number),
    ),
    Definition {
        name: "format_string",
        summary: "A literal format with `%s`, `%d` and `%f` replaced by the other arguments. Takes a width, places and one of the flags `-`, `0` and `,`.",
        result: typed!([String, ..] => String),
        order: Order::All,
        body: |_| Body::declining(format_string).taking_nulls(),
    },
];

const TOO_LONG: Declined = Declined("the number has too many digits");

fn exact_at(values: Argument<'_>, of: DataType, row: usize) -> i128 {
    match of.width() {
        1 => (*values.reader::<i8>()(row)).into(),
        2 => (*values.reader::<i16>()(row)).into(),
        4 => (*values.reader::<i32>()(row)).into(),
        8 => (*values.reader::<i64>()(row)).into(),
        _ => *values.reader::<i128>()(row),
    }
}

fn float_at(values: Argument<'_>, of: DataType, row: usize) -> f64 {
    match of {
        DataType::Float32 => (*values.reader::<f32>()(row)).into(),
        _ => *values.reader::<f64>()(row),
    }
}

/// Prints `size / 10^places`. A number that was rounded to zero keeps its sign.
fn fixed(negative: bool, size: i128, places: u8, commas: bool, out: &mut Vec<u8>) -> Row<()> {
    if negative {
        out.push(b'-');
    }
    let start = out.len();
    print::exact(size, places, true, out)?;
    let mut group = out.len() - usize::from(places) - usize::from(places > 0);
    while commas && group > start + 3 {
        group -= 3;
        out.insert(group, b',');
    }
    WRITTEN
}

fn format_number(call: &Call, _: Constants) -> Result<Kernel> {
    let of = call.args[0];
    Ok(Box::new(move |batch| {
        let (values, places) = (batch.args[0], batch.args[1].reader::<i32>());
        batch.try_write(|row, out| {
            let places = match *places(row) {
                ..0 => return Ok(None),
                places if places > MAX_PRECISION.into() => return Err(TOO_LONG),
                places => places,
            };
            let (negative, size) = if of.is_float() {
                let value = float_at(values, of, row);
                (value.is_sign_negative(), nearest(value.abs(), places)?)
            } else {
                let (value, shift) = (exact_at(values, of, row), places - i32::from(of.scale()));
                (value < 0, rescale(value.abs(), shift, Mode::HalfEven))
            };
            fixed(negative, size.ok_or(TOO_LONG)?, places as u8, true, out)
        })
    }))
}

/// The shortest digits, rounded. Where they tie, the float's exact value decides.
fn nearest(size: f64, places: i32) -> Result<Option<i128>, Declined> {
    let Digits { value, exponent } = Digits::of(size)?;
    let mode = match (exponent + places, value % 10) {
        (-1, 5) if size < 1e-2 || value >= 1 << 53 || places > 20 => {
            return Err(Declined("the number is halfway between two results"));
        }
        // Both factors and the digits are exact, so the fused difference has the right sign.
        (-1, 5) => match size.mul_add(10i128.pow(places as u32 + 1) as f64, -(value as f64)) {
            0.0 => Mode::HalfEven,
            ..0.0 => Mode::Floor,
            _ => Mode::Ceiling,
        },
        _ => Mode::HalfEven,
    };
    Ok(rescale(value.into(), exponent + places, mode))
}

/// One `%` of a format, and the text before it.
struct Slot {
    before: String,
    of: DataType,
    flag: Option<char>,
    width: usize,
    /// For `%f`.
    places: Option<u8>,
}

/// Gives the slots and the text after the last.
fn slots(mut format: &str, types: &[DataType]) -> Option<(Vec<Slot>, String)> {
    let (mut slots, mut before) = (Vec::new(), String::new());
    while let Some((text, rest)) = format.split_once('%') {
        before.push_str(text);
        let (options, rest) = rest.split_at(rest.find(|c| !"-,.0123456789".contains(c))?);
        format = rest.get(1..)?;
        if options.is_empty() && rest.starts_with('%') {
            before.push('%');
            continue;
        }
        let flag = options.chars().next().filter(|&first| "-0,".contains(first));
        let options = &options[flag.map_or(0, |_| 1)..];
        let (width, places) = match options.split_once('.') {
            Some((width, places)) => (width, Some(places.parse::<u8>().ok()?)),
            None => (options, None),
        };
        let width: u8 = match width.as_bytes() {
            [] if matches!(flag, None | Some(',')) => 0,
            [b'1'..=b'9', ..] => width.parse().ok()?,
            _ => return None,
        };
        let of = *types.get(slots.len())?;
        let prints = of.is_numeric() || matches!(of, DataType::String | DataType::Boolean);
        let places = match (rest.as_bytes()[0], places) {
            (b's', None) if prints && matches!(flag, None | Some('-')) => None,
            (b'd', None) if of.is_integer() => None,
            (b'f', None | Some(..=MAX_PRECISION)) if of.is_float() => places.or(Some(6)),
            _ => return None,
        };
        let before = std::mem::take(&mut before);
        slots.push(Slot { before, of, flag, width: width.into(), places });
    }
    Some((slots, before + format))
}

impl Slot {
    fn value(&self, values: Argument<'_>, row: usize, out: &mut Vec<u8>) -> Row<()> {
        let commas = self.flag == Some(',');
        match (self.of, self.places) {
            (_, places) if !values.is_valid(row) => {
                out.extend_from_slice(&b"null"[..places.unwrap_or(4).min(4).into()]);
                WRITTEN
            }
            (of, Some(places)) => {
                let value = float_at(values, of, row);
                let digits = Digits::of(value)?;
                let shift = digits.exponent + i32::from(places);
                let size = rescale(digits.value.into(), shift, Mode::HalfUp).ok_or(TOO_LONG)?;
                fixed(value.is_sign_negative(), size, places, commas, out)
            }
            (DataType::String, _) => {
                out.extend_from_slice(utf8(values.texts()(row).bytes())?.as_bytes());
                WRITTEN
            }
            (DataType::Boolean, _) => print::boolean(*values.reader::<u8>()(row) != 0, out),
            (DataType::Float32, _) => print::float(*values.reader::<f32>()(row), out),
            (DataType::Float64, _) => print::float(*values.reader::<f64>()(row), out),
            (of, _) => match exact_at(values, of, row) {
                value if commas => fixed(value < 0, value.abs(), 0, true, out),
                value => print::exact(value, of.scale(), false, out),
            },
        }
    }

    /// Widens the value that starts at `start`. Java counts UTF-16 units.
    fn pad(&self, start: usize, is_null: bool, out: &mut Vec<u8>) {
        let units = |&byte: &u8| usize::from(byte & 0xc0 != 0x80) + usize::from(byte >= 0xf0);
        let missing = self.width.saturating_sub(out[start..].iter().map(units).sum());
        let (at, fill) = match self.flag {
            Some('-') => (out.len(), b' '),
            Some('0') if !is_null => (start + usize::from(out[start] == b'-'), b'0'),
            _ => (start, b' '),
        };
        out.resize(out.len() + missing, fill);
        out[at..].rotate_right(missing);
    }
}

fn format_string(call: &Call, _: Constants) -> Result<Kernel> {
    let format = literal_text(call, 0)?;
    let (slots, end) =
        slots(format, &call.args[1..]).ok_or_else(|| unsupported!("the format {format:?}"))?;
    Ok(Box::new(move |batch| {
        let args = &batch.args[1..];
        batch.try_write(|row, out| {
            for (slot, &values) in slots.iter().zip(args) {
                out.extend_from_slice(slot.before.as_bytes());
                let start = out.len();
                slot.value(values, row, out)?;
                if slot.width > 0 {
                    slot.pad(start, !values.is_valid(row), out);
                }
            }
            out.extend_from_slice(end.as_bytes());
            WRITTEN
        })
    }))
}
