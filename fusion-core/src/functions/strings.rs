//! Tests on the bytes of strings.

use super::{Body, Call, Definition, Kernel, Order, same};
use crate::{DataType, Result, Scalar};
use memchr::memmem;

const fn test(name: &'static str, summary: &'static str, body: fn(&Call) -> Body) -> Definition {
    let result = |args: &[DataType], _| {
        same(args).filter(|both| both.is_bytes() && args.len() == 2).map(|_| DataType::Boolean)
    };
    Definition { name, summary, result, order: Order::UntilNull, body }
}

pub(super) const FUNCTIONS: &[Definition] = &[
    test("starts_with", "Whether the first string starts with the second.", |_| {
        Body::infallible(|_, _| Ok(pairwise(<[u8]>::starts_with)))
    }),
    test("ends_with", "Whether the first string ends with the second.", |_| {
        Body::infallible(|_, _| Ok(pairwise(<[u8]>::ends_with)))
    }),
    test("contains", "Whether the second string occurs in the first.", |_| {
        Body::infallible(contains)
    }),
];

fn pairwise(holds: impl Fn(&[u8], &[u8]) -> bool + Send + Sync + 'static) -> Kernel {
    Box::new(move |batch| {
        let (a, b) = (batch.args[0].texts(), batch.args[1].texts());
        batch.test(|row| holds(a(row).bytes(), b(row).bytes()))
    })
}

fn contains(_: &Call, constants: &[Option<Scalar>]) -> Result<Kernel> {
    Ok(match &constants[1] {
        Some(Scalar::Bytes(needle)) => {
            let finder = memmem::Finder::new(needle).into_owned();
            pairwise(move |text, _| finder.find(text).is_some())
        }
        _ => pairwise(|text, needle| memmem::find(text, needle).is_some()),
    })
}
