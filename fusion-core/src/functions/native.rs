//! Functions with the meanings of C, Rust and Arrow, where those of Java and Spark differ.

use super::entry::{
    Constants, WRITTEN, entry, from_text, literal_int, literal_text, null_or_error, text_from,
    text_from_text, typed,
};
use super::{Body, Call, Declined, Definition, Kernel};
use crate::packed::Form;
use crate::{DataType, Error, Fault, Result, unsupported};
use regex_automata::meta::Regex;

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "require",
        "The first argument. Where the second is FALSE it is an error, with a literal message.",
        typed!([of, Boolean, String] => *of),
        |_| Body::declining(require),
    ),
    entry(
        "float_math",
        "C's function of a literal name, such as `'sin'`, `'floor'` or `'pow'`, of one or two floats.",
        typed!([String, x] if x.is_float() => *x, [String, x, y] if x.is_float() && x == y => *x),
        |_| Body::infallible(math),
    ),
    entry(
        "float_order",
        "A float's place in IEEE 754's total order, as an integer of its width. A literal boolean says whether the zeros tie.",
        typed!([Float32, Boolean] => Int32, [Float64, Boolean] => Int64),
        |_| Body::infallible(order),
    ),
    entry(
        "float_at_order",
        "The float at such a place.",
        typed!([Int32] => Float32, [Int64] => Float64),
        |_| Body::infallible(order),
    ),
    entry(
        "float_to_digits",
        "The decimal, of the given result type, whose digits are the whole part of an `f64`. If there is none it is NULL, or an error if overflow is.",
        |args, wanted| wanted.filter(|to| to.is_decimal() && args == [DataType::Float64]),
        |_| Body::declining(to_digits),
    ),
    entry(
        "float_to_text",
        "A float as Arrow prints it, as in `0.5`, `1e20` and `-inf`.",
        typed!([of] if of.is_float() => String),
        |_| Body::partial(to_text),
    ),
    entry(
        "regex_matches",
        "Whether a literal regular expression of Rust's matches in a string.",
        typed!([String, String] => Boolean),
        |_| Body::partial(matches),
    ),
    entry(
        "regex_substitute",
        "A string with a literal in place of its first match, or of each if a literal boolean says so. `${1}` in it is the first group.",
        typed!([String, String, String, Boolean] => String),
        |_| Body::declining(substitute),
    ),
];

fn require(call: &Call, _: Constants) -> Result<Kernel> {
    let (form, message) = (Form::of(call.result), literal_text(call, 2)?.to_owned());
    Ok(Box::new(move |batch| {
        let (value, holds) = (batch.args[0], batch.args[1].reader::<u8>());
        batch.try_pick(form, |row| match holds(row) {
            0 => Err(Declined("a requirement is not met")),
            _ => Ok(value.value(row, form)),
        })?;
        match std::mem::take(&mut batch.declined).first() {
            Some(&row) => Err((
                row as usize,
                Error::Data { fault: Fault::BadValue, message: message.clone() },
            )),
            None => Ok(()),
        }
    }))
}

fn math(call: &Call, _: Constants) -> Result<Kernel> {
    macro_rules! named {
        ($float:ty) => {{
            type Float = $float;
            let function: fn(Float, Float) -> Float =
                match (literal_text(call, 0)?, call.args.len() - 1) {
                    ("pow", 2) => Float::powf,
                    ("atan2", 2) => Float::atan2,
                    ("sqrt", 1) => |x, _| x.sqrt(),
                    ("cbrt", 1) => |x, _| x.cbrt(),
                    ("exp", 1) => |x, _| x.exp(),
                    ("log", 1) => |x, _| x.ln(),
                    ("log2", 1) => |x, _| x.log2(),
                    ("log10", 1) => |x, _| x.log10(),
                    ("sin", 1) => |x, _| x.sin(),
                    ("cos", 1) => |x, _| x.cos(),
                    ("tan", 1) => |x, _| x.tan(),
                    ("asin", 1) => |x, _| x.asin(),
                    ("acos", 1) => |x, _| x.acos(),
                    ("atan", 1) => |x, _| x.atan(),
                    ("sinh", 1) => |x, _| x.sinh(),
                    ("cosh", 1) => |x, _| x.cosh(),
                    ("tanh", 1) => |x, _| x.tanh(),
                    ("asinh", 1) => |x, _| x.asinh(),
                    ("acosh", 1) => |x, _| x.acosh(),
                    ("atanh", 1) => |x, _| x.atanh(),
                    ("floor", 1) => |x, _| x.floor(),
                    ("ceil", 1) => |x, _| x.ceil(),
                    ("trunc", 1) => |x, _| x.trunc(),
                    ("round", 1) => |x, _| x.round(),
                    (name, count) => return Err(unsupported!("C's {name:?} of {count} floats")),
                };
            let last = call.args.len() - 1;
            Box::new(move |batch| {
                let [x, y] = [1, last].map(|position| batch.args[position].reader::<Float>());
                batch.fill(|row| function(*x(row), *y(row)))
            })
        }};
    }
    Ok(if call.result == DataType::Float32 { named!(f32) } else { named!(f64) })
}

/// Flipping all but the sign of a negative value turns a float's bits into its place, and back.
fn order(call: &Call, _: Constants) -> Result<Kernel> {
    let zeros_tie = call.args.len() == 2 && literal_int(call, 1)? != 0;
    macro_rules! flipping {
        ($bits:ty) => {
            Box::new(move |batch| {
                let bits = batch.args[0].reader::<$bits>();
                batch.fill(|row| match *bits(row) {
                    <$bits>::MIN if zeros_tie => 0,
                    bits => bits ^ (bits >> (<$bits>::BITS - 1) & <$bits>::MAX),
                })
            })
        };
    }
    Ok(if call.result.width() == 4 { flipping!(i32) } else { flipping!(i64) })
}

fn to_digits(call: &Call, _: Constants) -> Result<Kernel> {
    let (form, overflow) = (Form::of(call.result), call.options.overflow);
    let (least, greatest) = call.result.range().unwrap_or_default();
    Ok(Box::new(move |batch| {
        let value = batch.args[0].reader::<f64>();
        batch.try_pick(form, |row| match *value(row) as i128 {
            digits if (least..=greatest).contains(&digits) && !value(row).is_nan() => {
                Ok(Some(crate::packed::Value::Number(digits)))
            }
            _ => null_or_error(overflow, "value out of range"),
        })
    }))
}

fn to_text(call: &Call, _: Constants) -> Result<Kernel> {
    fn kernel<T: bytemuck::Pod + zmij::Float>() -> Result<Kernel> {
        text_from(|value: T, out| {
            out.extend(zmij::Buffer::new().format(value).bytes().filter(|&byte| byte != b'+'));
            WRITTEN
        })
    }
    if call.args[0] == DataType::Float32 { kernel::<f32>() } else { kernel::<f64>() }
}

fn regex(call: &Call) -> Result<Regex> {
    let pattern = literal_text(call, 1)?;
    Regex::new(pattern).map_err(|_| unsupported!("the regular expression {pattern:?}"))
}

fn matches(call: &Call, _: Constants) -> Result<Kernel> {
    let regex = regex(call)?;
    from_text(move |text| Ok(Some(u8::from(regex.is_match(text)))))
}

fn substitute(call: &Call, _: Constants) -> Result<Kernel> {
    let (regex, replacement) = (regex(call)?, literal_text(call, 2)?.to_owned());
    let most = if literal_int(call, 3)? == 0 { 1 } else { usize::MAX };
    text_from_text(move |text, out| {
        let mut copied = 0;
        for groups in regex.captures_iter(text).take(most) {
            let Some(found) = groups.get_match().filter(|_| out.len() <= i32::MAX as usize) else {
                break;
            };
            out.extend_from_slice(&text[copied..found.start()]);
            groups.interpolate_bytes_into(text, replacement.as_bytes(), out);
            copied = found.end();
        }
        out.extend_from_slice(&text[copied..]);
        WRITTEN
    })
}
