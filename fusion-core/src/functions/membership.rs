//! IN.

use super::{Body, Call, Definition, Kernel, Order, same};
use crate::{DataType, Expr, Options, Result, Scalar, View};
use foldhash::HashSet;

/// Up to this many numbers are compared one by one, on vectors.
const SHORT_LIST: usize = 8;

pub(super) const FUNCTIONS: &[Definition] = &[Definition {
    name: "in",
    summary: "Whether the first argument equals any other. NULL if it does not and one is NULL.",
    result: |args, _| {
        (same(args).is_some() || !args.is_empty() && args.iter().all(|a| a.is_decimal()))
            .then_some(DataType::Boolean)
    },
    order: Order::UntilNull,
    body: |call| match is_set(&call.args, call.literals[1..].iter().map(Option::as_ref)) {
        true => Body::infallible(look_up),
        false => Body::Rewrite(as_comparisons),
    },
}];

/// Whether a list is worth a hash set and can be one.
fn is_set<'a>(
    types: &[DataType],
    mut list: impl ExactSizeIterator<Item = Option<&'a Scalar>>,
) -> bool {
    let long = list.len() > if types[0].is_bytes() { 1 } else { SHORT_LIST };
    long && same(types).is_some_and(|all| !all.is_nested())
        && list.all(|item| matches!(item, Some(Scalar::Int(_) | Scalar::Bytes(_))))
}

fn as_comparisons(args: &[Expr], options: Options) -> Result<Expr> {
    let value = &args[0];
    let plain = |item: &&Expr| {
        item.data_type() == value.data_type()
            && matches!(item.as_literal(), Some(Scalar::Int(_) | Scalar::Bytes(_)))
    };
    let (literals, mut compared): (Vec<&Expr>, Vec<&Expr>) = args[1..].iter().partition(plain);
    let mut tests = vec![Expr::boolean(false)];
    // Moving literals forward could only hide an error of another item.
    if !compared.iter().any(|item| item.can_fail())
        && is_set(&[value.data_type()], literals.iter().map(|item| item.as_literal()))
    {
        tests.push(Expr::call(
            "in",
            [value].into_iter().chain(literals).cloned().collect(),
            options,
        )?);
    } else {
        compared = args[1..].iter().collect();
    }
    for item in compared {
        tests.push(Expr::call("equal", vec![value.clone(), item.clone()], options)?);
    }
    Expr::plain("or", tests)
}

fn look_up(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let (data_type, list) = (call.args[0], call.literals[1..].iter().flatten());
    if data_type.is_bytes() {
        let list = list.filter_map(|item| {
            if let Scalar::Bytes(bytes) = item { Some(bytes.clone()) } else { None }
        });
        let set: HashSet<Vec<u8>> = list.collect();
        if set.len() <= SHORT_LIST && set.iter().all(|item| item.len() <= View::INLINE) {
            let views: Vec<View> = set.iter().map(|item| View::new(item)).collect();
            return Ok(Box::new(move |batch| {
                let value = batch.args[0].texts();
                batch.test(|row| {
                    views.iter().fold(false, |found, item| found | (*item == value(row).view()))
                })
            }));
        }
        return Ok(Box::new(move |batch| {
            let value = batch.args[0].texts();
            batch.test(|row| set.contains(value(row).bytes()))
        }));
    }
    let set: HashSet<i128> = list.map(|item| item.bits(data_type)).collect();
    fn kernel<T: bytemuck::Pod + Into<i128>>(set: HashSet<i128>) -> Kernel {
        Box::new(move |batch| {
            let value = batch.args[0].reader::<T>();
            batch.test(|row| set.contains(&(*value(row)).into()))
        })
    }
    Ok(match data_type.width() {
        1 => kernel::<i8>(set),
        2 => kernel::<i16>(set),
        4 => kernel::<i32>(set),
        8 => kernel::<i64>(set),
        _ => kernel::<i128>(set),
    })
}
