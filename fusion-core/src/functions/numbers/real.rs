//! Functions of `f64`, with the bits that Spark gets from Java's `StrictMath`.

use super::fdlibm::{self, log, log1p};
use crate::functions::entry::{Constants, entry, typed};
use crate::functions::kernel::{Declined, Row};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::{Result, simd};
use std::f64::consts::LN_2;

const fn of_one(name: &'static str, summary: &'static str, body: fn(&Call) -> Body) -> Definition {
    entry(name, summary, typed!([Float64] => Float64), body)
}

const fn of_two(name: &'static str, summary: &'static str, body: fn(&Call) -> Body) -> Definition {
    entry(name, summary, typed!([Float64, Float64] => Float64), body)
}

/// The body of a function that has a result for every value, or for those above a bound.
macro_rules! mapping {
    ($result:expr) => {
        |_| Body::infallible(|_, _| Ok(map_in_place($result)))
    };
    ($result:expr, $bound:expr) => {
        |_| Body::partial(|_, _| Ok(map_above($bound, $result)))
    };
}

pub(super) const FUNCTIONS: &[Definition] = &[
    of_one("rint", "The nearest whole `f64`, half to even.", mapping!(f64::round_ties_even)),
    of_one("sign", "-1 or 1 by the sign of an `f64`. Zero and NaN stay.", mapping!(sign)),
    of_one("degrees", "Radians as degrees.", mapping!(|x| x * 57.295_779_513_082_32)),
    of_one("radians", "Degrees as radians.", mapping!(|x| x * 0.017_453_292_519_943_295)),
    of_one("cbrt", "The cube root.", mapping!(fdlibm::cbrt)),
    of_one("exp", "The power of e.", mapping!(fdlibm::exp)),
    of_one("expm1", "The power of e, less 1.", mapping!(libm::expm1)),
    of_one("ln", "The natural logarithm. NULL for zero or less.", mapping!(log, 0.0)),
    of_one("log2", "The same to base 2.", mapping!(log2, 0.0)),
    of_one("log10", "The same to base 10.", mapping!(fdlibm::log10, 0.0)),
    of_one("log1p", "`ln` of 1 more than an `f64`.", mapping!(log1p, -1.0)),
    of_one("asin", "The inverse sine.", mapping!(libm::asin)),
    of_one("acos", "The inverse cosine.", mapping!(libm::acos)),
    of_one("atan", "The inverse tangent.", mapping!(libm::atan)),
    of_one("sinh", "The hyperbolic sine.", mapping!(fdlibm::sinh)),
    of_one("cosh", "The hyperbolic cosine.", mapping!(fdlibm::cosh)),
    of_one("tanh", "The hyperbolic tangent.", mapping!(fdlibm::tanh)),
    of_one("asinh", "The inverse hyperbolic sine.", mapping!(asinh)),
    of_one("acosh", "The inverse hyperbolic cosine.", mapping!(acosh)),
    of_one("atanh", "The inverse hyperbolic tangent.", mapping!(|x| 0.5 * (log1p(x) - log1p(-x)))),
    of_two("log", "The second's logarithm to the first. NULL if either is zero or less.", |_| {
        Body::partial(|_, _| pairs(|b, x| Ok((!(b <= 0.0 || x <= 0.0)).then(|| log(x) / log(b)))))
    }),
    of_two("pow", "The first `f64` to the power of the second.", |_| Body::declining(pow)),
    of_two(
        "atan2",
        "The angle of the point that is at the second across and the first up.",
        |_| Body::declining(|_, _| pairs(atan2)),
    ),
    of_two("hypot", "The root of the sum of two squares.", |_| {
        Body::declining(|_, _| pairs(|x, y| fdlibm::hypot(x, y).ok_or(EXTREME).map(Some)))
    }),
    entry(
        "width_bucket",
        "Which of an `i64` number of equal parts, from the second `f64` to the third, holds the first.",
        typed!([Float64, Float64, Float64, Int64] => Int64),
        |_| Body::partial(|_, _| Ok(width_bucket())),
    ),
];

const EXTREME: Declined = Declined("an argument is extremely large or small");

simd! {
    fn map(values: &mut [f64], result: &impl Fn(f64) -> f64) {
        for value in values {
            *value = result(*value);
        }
    }

    fn raise(values: &mut [f64], exponents: &[f64]) {
        for (value, &exponent) in values.iter_mut().zip(exponents) {
            *value = fdlibm::ordinary_pow(*value, exponent);
        }
    }
}

pub(super) fn map_in_place(result: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Kernel {
    Box::new(move |batch| {
        let results: &mut [f64] = bytemuck::cast_slice_mut(batch.results);
        match batch.args[0].values::<f64>() {
            &[constant] => results.fill(constant),
            values => results.copy_from_slice(&values[..results.len()]),
        }
        map(results, &result);
        Ok(())
    })
}

fn map_above(bound: f64, result: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Kernel {
    Box::new(move |batch| {
        let (value, mut results) = (batch.args[0].reader(), batch.args[0].values().to_vec());
        map(&mut results, &result);
        let last = results.len() - 1;
        batch.try_fill(|row| {
            Ok(if bound >= *value(row) { None } else { Some(results[row.min(last)]) })
        })
    })
}

fn pairs(result: impl Fn(f64, f64) -> Row<f64> + Send + Sync + 'static) -> Result<Kernel> {
    Ok(Box::new(move |batch| {
        let (a, b) = (batch.args[0].reader(), batch.args[1].reader());
        batch.try_fill(|row| result(*a(row), *b(row)))
    }))
}

#[inline(always)]
fn sign(x: f64) -> f64 {
    if x == 0.0 { x } else { x.signum() }
}

#[inline(always)]
fn log2(x: f64) -> f64 {
    log(x) / LN_2
}

#[inline(always)]
fn asinh(x: f64) -> f64 {
    let is_huge = x.abs() >= f64::MAX.sqrt();
    let logarithm = log(if is_huge { x.abs() } else { x + (x * x + 1.0).sqrt() });
    if is_huge { (logarithm + LN_2).copysign(x) } else { logarithm }
}

#[inline(always)]
fn acosh(x: f64) -> f64 {
    let is_huge = x >= f64::MAX.sqrt();
    let logarithm = log(if is_huge { x } else { x + (x * x - 1.0).sqrt() });
    if x < 1.0 { f64::NAN } else { logarithm + if is_huge { LN_2 } else { 0.0 } }
}

fn pow(_: &Call, _: Constants) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let rows = batch.results.len() / size_of::<f64>();
        let (x, y) = (batch.args[0].reader::<f64>(), batch.args[1].reader::<f64>());
        let mut ordinary: Vec<f64> = (0..rows).map(|row| *x(row)).collect();
        match batch.args[1].values() {
            [-1.0 | 0.5 | 1.0 | 2.0] => {}
            _ => raise(&mut ordinary, &(0..rows).map(|row| *y(row)).collect::<Vec<_>>()),
        }
        batch.try_fill(|row| {
            let (x, y) = (*x(row), *y(row));
            Ok(Some(match y {
                2.0 => x * x,
                -1.0 | 0.5 | 1.0 => libm::pow(x, y),
                // Java's versions differ here.
                _ if y.is_finite() && y.abs() > 2e9 => return Err(EXTREME),
                _ if !ordinary[row].is_nan() => ordinary[row],
                // C gives 1 here.
                _ if !y.is_finite() && x.abs() == 1.0 => f64::NAN,
                _ => libm::pow(x, y),
            }))
        })
    }))
}

/// Spark takes both zeros as positive.
fn atan2(y: f64, x: f64) -> Row<f64> {
    // Beyond this ratio, `libm` takes other short cuts than fdlibm.
    match x < 0.0 && y.is_finite() && y.abs() > x * -1e17 {
        true => Err(EXTREME),
        false => Ok(Some(libm::atan2(y + 0.0, x + 0.0))),
    }
}

fn width_bucket() -> Kernel {
    Box::new(|batch| {
        let [value, from, to] = [0, 1, 2].map(|position| batch.args[position].reader::<f64>());
        let buckets = batch.args[3].reader::<i64>();
        batch.try_fill(|row| {
            let (value, from, to, buckets) = (*value(row), *from(row), *to(row), *buckets(row));
            let has_buckets = from.is_finite() && to.is_finite() && from != to;
            let [value, from, to] =
                if from < to { [value, from, to] } else { [-value, -from, -to] };
            Ok(Some(match buckets {
                ..=0 | i64::MAX => return Ok(None),
                _ if value.is_nan() || !has_buckets => return Ok(None),
                _ if value < from => 0,
                _ if value >= to => buckets + 1,
                _ => ((buckets as f64 * (value - from) / (to - from)) as i64).wrapping_add(1),
            }))
        })
    })
}
