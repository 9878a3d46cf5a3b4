//! Rounding in every direction. `round` itself is inside the loop.

use super::digits::{Digits, Mode, rescale};
use super::real::map_in_place;
use crate::functions::entry::{Constants, Stored, entry, literal_int, stored_as};
use crate::functions::kernel::{Declined, Row};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{DataType, Result, unsupported};

pub(super) const FUNCTIONS: &[Definition] = &[
    entry(
        "ceil",
        "The least `i64` that is not below an `f64`, or the same of a decimal, to a literal `i32` number of places or to none.",
        directed,
        |call| body(call, |call, _| prepare(call, Mode::Ceiling)),
    ),
    entry("floor", "The greatest that is not above it.", directed, |call| {
        body(call, |call, _| prepare(call, Mode::Floor))
    }),
    entry(
        "round_half_even",
        "A number rounded half to even, to a literal `i32` number of places. A float is taken as its shortest digits.",
        nearest,
        |_| Body::declining(|call, _| prepare(call, Mode::HalfEven)),
    ),
    entry(
        "round_half_up",
        "As `round`, to any number of places. It declines a result that is out of range.",
        nearest,
        |_| Body::declining(|call, _| prepare(call, Mode::HalfUp)),
    ),
];

fn directed(args: &[DataType], wanted: Option<DataType>) -> Option<DataType> {
    match args {
        [DataType::Float64] => Some(DataType::Int64),
        [of] | [of, DataType::Int32] if of.is_decimal() => wanted.filter(|to| to.is_decimal()),
        _ => None,
    }
}

fn nearest(args: &[DataType], wanted: Option<DataType>) -> Option<DataType> {
    match args {
        [of, DataType::Int32] if of.is_decimal() => wanted.filter(|to| to.is_decimal()),
        [of, DataType::Int32] if of.is_numeric() => Some(*of),
        _ => None,
    }
}

fn body(call: &Call, prepare: fn(&Call, Constants) -> Result<Kernel>) -> Body {
    if call.args[0].is_float() { Body::infallible(prepare) } else { Body::declining(prepare) }
}

const OUT_OF_RANGE: Declined = Declined("the rounded number is out of range");

fn prepare(call: &Call, mode: Mode) -> Result<Kernel> {
    let places = if call.args.len() > 1 { literal_int(call, 1)? } else { 0 };
    let places = i32::from(i8::try_from(places).map_err(|_| unsupported!("{places} places"))?);
    // The result is an `i64`, whose bits pass through a kernel of `f64`.
    let as_i64 = |whole: f64| f64::from_bits(whole as i64 as u64);
    Ok(match (call.args[0], mode) {
        (DataType::Float64, Mode::Ceiling) => map_in_place(move |x| as_i64(x.ceil())),
        (DataType::Float64, Mode::Floor) => map_in_place(move |x| as_i64(x.floor())),
        (DataType::Float64, _) => floats::<f64>(places, mode, 1 << 53, 22, |wide| wide),
        // One operation on two `f32` is rounded the same when it goes through `f64`.
        (DataType::Float32, _) => floats::<f32>(places, mode, 1 << 24, 10, |wide| wide as f32),
        (of, _) if call.result.width() == 16 => {
            stored_as!(of, T => exact::<T, i128>(call, places, mode))
        }
        (of, _) if of.width() == 16 => exact::<i128, i64>(call, places, mode),
        (of, _) => stored_as!(of, T => exact::<T, T>(call, places, mode)),
    })
}

fn exact<From: Stored, To: Stored>(call: &Call, places: i32, mode: Mode) -> Kernel {
    let (scale, to_scale) = (i32::from(call.args[0].scale()), i32::from(call.result.scale()));
    let (kept, (least, greatest)) = (places.min(scale), call.result.range().unwrap_or_default());
    Box::new(move |batch| {
        let value = batch.args[0].reader::<From>();
        batch.try_fill(|row| {
            rescale((*value(row)).into(), kept - scale, mode)
                .and_then(|digits| rescale(digits, to_scale - kept, mode))
                .filter(|result| (least..=greatest).contains(result))
                .and_then(|result| To::try_from(result).ok())
                .ok_or(OUT_OF_RANGE)
                .map(Some)
        })
    })
}

/// `T` holds every integer up to `most_digits`, and the powers of ten up to `most_places`.
fn floats<T: bytemuck::Pod + Into<f64> + std::str::FromStr>(
    places: i32,
    mode: Mode,
    most_digits: i64,
    most_places: u32,
    narrow: fn(f64) -> T,
) -> Kernel {
    let power =
        (places.unsigned_abs() <= most_places).then(|| 10i128.pow(places.unsigned_abs()) as f64);
    let shift =
        move |value: f64, by: i32| Some(if by < 0 { value / power? } else { value * power? });
    let rounded = move |own: T| -> Row<T> {
        let value: f64 = own.into();
        let scaled = shift(value.abs(), places).filter(|scaled| *scaled < 1e12);
        let size = match scaled.map(|scaled| (scaled as i64, scaled - (scaled as i64) as f64)) {
            _ if !value.is_finite() => return Ok(Some(own)),
            // The shortest digits are too near to be on the other side of a tie.
            Some((whole, part)) if (part - 0.5).abs() > 1e-3 => whole + i64::from(part > 0.5),
            _ => match Digits::of(value)? {
                digits if digits.exponent + places >= 0 => return Ok(Some(narrow(value + 0.0))),
                digits => rescale(digits.value.into(), digits.exponent + places, mode)
                    .ok_or(OUT_OF_RANGE)? as i64,
            },
        };
        let digits = if value < 0.0 { -size } else { size };
        match shift(digits as f64, -places).filter(|_| size <= most_digits) {
            Some(result) => Ok(Some(narrow(result))),
            None => format!("{digits}e{}", -places).parse().map(Some).map_err(|_| OUT_OF_RANGE),
        }
    };
    Box::new(move |batch| {
        let value = batch.args[0].reader::<T>();
        batch.try_fill(|row| rounded(*value(row)))
    })
}
