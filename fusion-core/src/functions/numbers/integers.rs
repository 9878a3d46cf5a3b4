//! The positive remainder, and functions of integers.

use super::digits::{Mode, rescale};
use crate::functions::entry::{Constants, Stored, entry, stored_as, typed};
use crate::functions::kernel::{Declined, Row};
use crate::functions::{Body, Call, Definition, Kernel, Order, same};
use crate::{DataType, Result, ZeroDivisor};
use bytemuck::Pod;

pub(super) const FUNCTIONS: &[Definition] = &[
    Definition {
        name: "pmod",
        summary: "`remainder`, but a negative one is added to the divisor and divided again.",
        result: |args, wanted| match args {
            [a, b] if a.is_decimal() && b.is_decimal() => {
                wanted.filter(|to| to.is_decimal() && to.scale() == a.scale().max(b.scale()))
            }
            _ => same(args).filter(|both| args.len() == 2 && both.is_numeric()),
        },
        order: Order::DivisorFirst,
        body: |_| Body::declining(pmod),
    },
    entry(
        "factorial",
        "The factorial of an `i32` from 0 to 20, else NULL.",
        typed!([Int32] => Int64),
        |_| Body::partial(factorial),
    ),
    entry(
        "bit_count",
        "How many bits a boolean, or an integer as `i64`, has set.",
        typed!([of] if of.is_integer() || *of == Boolean => Int32),
        |_| Body::infallible(bit_count),
    ),
    entry(
        "bit_get",
        "An integer's bit at an `i32` position, from 0 for the lowest, as `i8`.",
        typed!([of, Int32] if of.is_integer() => Int8),
        |_| Body::declining(bit_get),
    ),
];

fn pmod(call: &Call, _: Constants) -> Result<Kernel> {
    macro_rules! integers {
        ($stored:ty, $computed:ty) => {
            dividing(call, |a: $stored, by: $stored| {
                let (a, by) = (<$computed>::from(a), <$computed>::from(by));
                Ok(Some(match a.wrapping_rem(by) {
                    left if by > 0 => left + if left < 0 { by } else { 0 },
                    left @ ..0 => left.wrapping_add(by).wrapping_rem(by),
                    left => left,
                } as $stored))
            })
        };
    }
    macro_rules! floats {
        ($float:ty) => {
            dividing(call, |a: $float, by: $float| {
                let left = a % by;
                Ok(Some(if left < 0.0 { (left + by) % by } else { left }))
            })
        };
    }
    Ok(match call.result {
        DataType::Int8 => integers!(i8, i32),
        DataType::Int16 => integers!(i16, i32),
        DataType::Int32 => integers!(i32, i32),
        DataType::Int64 => integers!(i64, i64),
        DataType::Float32 => floats!(f32),
        DataType::Float64 => floats!(f64),
        _ => stored_as!(call.args[0], A => stored_as!(call.args[1], B => {
            stored_as!(call.result, T => decimals::<A, B, T>(call); 8 i64, _ i128)
        }; 8 i64, _ i128); 8 i64, _ i128),
    })
}

fn dividing<A: Pod, B: Pod + PartialEq, T: Pod>(
    call: &Call,
    result: impl Fn(A, B) -> Row<T> + Send + Sync + 'static,
) -> Kernel {
    let fails = call.options.zero_divisor == ZeroDivisor::Error;
    Box::new(move |batch| {
        let (a, by) = (batch.args[0].reader::<A>(), batch.args[1].reader::<B>());
        batch.try_fill(|row| match *by(row) == B::zeroed() {
            true if fails => Err(Declined("the divisor is zero")),
            true => Ok(None),
            false => result(*a(row), *by(row)),
        })
    })
}

fn decimals<A: Stored, B: Stored + PartialEq, T: Stored>(call: &Call) -> Kernel {
    const TOO_LONG: Declined = Declined("the decimals have too many digits");
    let (to, shifts) = (call.result, [0, 1].map(|at| call.result.scale() - call.args[at].scale()));
    let (least, greatest) = to.range().unwrap_or_default();
    // Spark rounds what has more digits.
    let aligned = |value: i128, shift: u8| {
        rescale(value, shift.into(), Mode::Floor).filter(|aligned| aligned.abs() < 10i128.pow(33))
    };
    dividing(call, move |a: A, by: B| {
        let (a, by) =
            aligned(a.into(), shifts[0]).zip(aligned(by.into(), shifts[1])).ok_or(TOO_LONG)?;
        let left = a % by;
        let result = Some(left + if left < 0 { by.max(0) } else { 0 });
        let result = result.filter(|result| (least..=greatest).contains(result));
        result.and_then(|result| T::try_from(result).ok()).ok_or(TOO_LONG).map(Some)
    })
}

fn factorial(_: &Call, _: Constants) -> Result<Kernel> {
    let table: [i64; 21] = std::array::from_fn(|n| (1..=n as i64).product());
    Ok(Box::new(move |batch| {
        let n = batch.args[0].reader::<u32>();
        batch.try_fill(|row| Ok(table.get(*n(row) as usize).copied()))
    }))
}

fn bit_count(call: &Call, _: Constants) -> Result<Kernel> {
    fn kernel<T: Stored>() -> Kernel {
        Box::new(|batch| {
            let value = batch.args[0].reader::<T>();
            batch.fill(|row| ((*value(row)).into() as i64).count_ones())
        })
    }
    Ok(stored_as!(call.args[0], T => kernel::<T>()))
}

fn bit_get(call: &Call, _: Constants) -> Result<Kernel> {
    fn kernel<T: Stored>() -> Kernel {
        Box::new(|batch| {
            let (value, position) = (batch.args[0].reader::<T>(), batch.args[1].reader::<u32>());
            batch.try_fill(|row| match (*position(row) as usize) < 8 * size_of::<T>() {
                true => Ok(Some(((*value(row)).into() as i64 >> position(row)) as u8 & 1)),
                false => Err(Declined("the position is out of range")),
            })
        })
    }
    Ok(stored_as!(call.args[0], T => kernel::<T>()))
}
