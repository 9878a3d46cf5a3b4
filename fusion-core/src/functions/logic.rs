//! Three-valued logic and conditionals.

use super::{Body, Declined, Definition, Order, same};
use crate::DataType;
use crate::ir::Value;
use crate::lower::{Lowering, Val};

pub(super) const FUNCTIONS: &[Definition] = &[
    Definition {
        name: "and",
        summary: "FALSE if any argument is, else NULL if any is, else TRUE.",
        result: booleans,
        order: Order::UntilDecided,
        body: |_| Body::Inline(|cx, _, args| connect(cx, args, false)),
    },
    Definition {
        name: "or",
        summary: "TRUE if any argument is, else NULL if any is, else FALSE.",
        result: booleans,
        order: Order::UntilDecided,
        body: |_| Body::Inline(|cx, _, args| connect(cx, args, true)),
    },
    Definition {
        name: "at_most_one",
        summary: "TRUE for a scalar subquery's count of rows, which must not be above 1.",
        result: |args, _| (args == [DataType::Int64]).then_some(DataType::Boolean),
        order: Order::UntilNull,
        body: |_| {
            Body::declining(|_, _| {
                Ok(Box::new(|batch| {
                    let rows = batch.args[0].reader::<i64>();
                    batch.try_fill(|row| match *rows(row) {
                        ..=1 => Ok(Some(1u8)),
                        _ => Err(Declined("a scalar subquery with more than one row")),
                    })
                }))
            })
        },
    },
    Definition {
        name: "not",
        summary: "The other boolean.",
        result: one_boolean,
        order: Order::UntilNull,
        body: |_| Body::Inline(|cx, _, args| Val { value: cx.ir.not(args[0].value), ..args[0] }),
    },
    Definition {
        name: "is_true",
        summary: "Whether a boolean is TRUE. Never NULL.",
        result: one_boolean,
        order: Order::All,
        body: |_| {
            Body::Inline(|cx, _, args| {
                let holds = is(cx, args[0], true);
                cx.truth(holds)
            })
        },
    },
    Definition {
        name: "is_null",
        summary: "Whether a value is NULL.",
        result: any_one,
        order: Order::All,
        body: |_| {
            Body::Inline(|cx, _, args| {
                let null = cx.ir.not(args[0].valid);
                cx.truth(null)
            })
        },
    },
    Definition {
        name: "is_not_null",
        summary: "Whether a value is not NULL.",
        result: any_one,
        order: Order::All,
        body: |_| Body::Inline(|cx, _, args| cx.truth(args[0].valid)),
    },
    Definition {
        name: "coalesce",
        summary: "The first argument that is not NULL.",
        result: |args, _| same(args),
        order: Order::UntilDecided,
        body: |_| {
            Body::Inline(|cx, _, args| {
                args[1..].iter().fold(args[0], |first, &next| Val {
                    valid: cx.ir.or(first.valid, next.valid),
                    ..cx.select(first.valid, first, next)
                })
            })
        },
    },
    Definition {
        name: "case",
        summary: "Takes pairs of a condition and a value, then a default. Gives the value of the first TRUE condition.",
        result: |args, _| {
            let (arms, [default]) = args.as_chunks::<2>() else { return None };
            arms.iter().all(|arm| *arm == [DataType::Boolean, *default]).then_some(*default)
        },
        order: Order::UntilDecided,
        body: |_| {
            Body::Inline(|cx, _, args| {
                args.as_chunks::<2>().0.iter().rfold(
                    args[args.len() - 1],
                    |otherwise, &[condition, value]| {
                        let taken = is(cx, condition, true);
                        cx.select(taken, value, otherwise)
                    },
                )
            })
        },
    },
];

fn booleans(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    same(args).filter(|all| *all == DataType::Boolean)
}

fn one_boolean(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    (args == [DataType::Boolean]).then_some(DataType::Boolean)
}

fn any_one(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    (args.len() == 1).then_some(DataType::Boolean)
}

/// Whether a boolean is `wanted`, and not NULL.
fn is(cx: &mut Lowering, a: Val, wanted: bool) -> Value {
    if wanted { cx.ir.and(a.valid, a.value) } else { cx.ir.and_not(a.valid, a.value) }
}

/// AND or OR: one argument that is `decisive` settles the result.
fn connect(cx: &mut Lowering, args: &[Val], decisive: bool) -> Val {
    let all_valid = cx.all_valid(args);
    if cx.ir.as_constant(all_valid) == Some(1) {
        let join = |all, arg: &Val| {
            if decisive { cx.ir.or(all, arg.value) } else { cx.ir.and(all, arg.value) }
        };
        return Val { value: args[1..].iter().fold(args[0].value, join), ..cx.truth(all_valid) };
    }
    let mut decided = cx.ir.bool(false);
    for &arg in args {
        let decides = is(cx, arg, decisive);
        decided = cx.ir.or(decided, decides);
    }
    let (value, valid) =
        (if decisive { decided } else { cx.ir.not(decided) }, cx.ir.or(decided, all_valid));
    cx.val(value, valid, DataType::Boolean)
}
