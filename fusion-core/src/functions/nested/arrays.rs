//! Functions that read an array and give a single value.

use super::{Element, arrays, eager, element_of, entry};
use crate::DataType::{self, Boolean, Int32, Int64};
use crate::functions::{Body, Call, Declined, Definition, Kernel};
use crate::packed::{Array, Form, Value, compare};
use crate::{Overflow, Result, Scalar, View};
use std::cmp::Ordering;

fn indexed(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    if let [array, Int32] = args { array.element() } else { None }
}

fn ordered_element(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    if let [array] = args { array.element().filter(|of| of.is_ordered()) } else { None }
}

pub(super) fn is_search(args: &[DataType]) -> bool {
    matches!(args, &[array, value] if array.element() == Some(value) && value.is_ordered())
}

pub const FUNCTIONS: &[Definition] = &[
    entry(
        "size",
        "The number of an array's elements or a map's entries, as `i32`.",
        |args, _| matches!(args, [DataType::Array(_) | DataType::Map(_)]).then_some(Int32),
        |_| Body::infallible(size),
    ),
    entry(
        "array_get",
        "The element at an `i32` position, from 0. Another position is an overflow.",
        indexed,
        |call| match call.options.overflow {
            Overflow::Error => Body::declining(|call, _| element(call, false)),
            _ => Body::partial(|call, _| element(call, false)),
        },
    ),
    entry(
        "element_at",
        "The same from 1, or back from -1. 0 is an error.",
        indexed,
        |call| match (call.options.overflow, &call.literals[1]) {
            (Overflow::Error, _) | (_, None | Some(Scalar::Int(0))) => {
                Body::declining(|call, _| element(call, true))
            }
            _ => Body::partial(|call, _| element(call, true)),
        },
    ),
    entry(
        "array_contains",
        "Whether an element equals the value. NULL if none does and one is NULL.",
        |args, _| is_search(args).then_some(Boolean),
        |_| Body::partial(contains),
    ),
    entry(
        "array_position",
        "The position from 1 of the first element that equals the value, or 0, as `i64`.",
        |args, _| is_search(args).then_some(Int64),
        |_| Body::partial(position),
    ),
    entry("array_min", "The least element that is not NULL.", ordered_element, |_| {
        Body::partial(|call, _| extreme(call, Ordering::Less))
    }),
    entry("array_max", "The greatest element that is not NULL.", ordered_element, |_| {
        Body::partial(|call, _| extreme(call, Ordering::Greater))
    }),
    eager(
        "array_join",
        "An array's strings with a separator between. A third argument stands for NULLs.",
        |args, _| {
            let (array, texts) = args.split_first().filter(|_| matches!(args.len(), 2 | 3))?;
            array.element().filter(|&of| of == DataType::String && texts.iter().all(|&t| t == of))
        },
        |_| Body::partial(join),
    ),
];

fn size(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    if let DataType::Map(_) = call.args[0] {
        return Ok(Box::new(|batch| {
            let packed = batch.args[0].texts();
            let keys = |row| packed(row).bytes().get(8..).unwrap_or_default();
            batch.fill(|row| Array::new(keys(row), Form::Bytes).len() as i32)
        }));
    }
    Ok(Box::new(|batch| {
        // A view holds the first four bytes, which are the length.
        let packed = batch.args[0].texts();
        batch.fill(|row| (packed(row).view().head() >> 32) as i32)
    }))
}

fn element(call: &Call, from_one: bool) -> Result<Kernel> {
    let (form, is_checked) = (Form::of(call.result), call.options.overflow == Overflow::Error);
    Ok(Box::new(move |batch| {
        let (array, index) = (arrays(batch.args[0], form), batch.args[1].reader::<i32>());
        batch.try_pick(form, |row| {
            let (array, index) = (array(row), i64::from(*index(row)));
            let at = match index {
                _ if !from_one => index,
                0 => return Err(Declined("the position 0")),
                ..0 => array.len() as i64 + index,
                _ => index - 1,
            };
            match (at as usize) < array.len() {
                true => Ok(array.get(at as usize)),
                false if is_checked => Err(Declined("a position outside the array")),
                false => Ok(None),
            }
        })
    }))
}

/// The position of the first element that equals `value`.
#[inline(always)]
pub(super) fn find(array: Array<'_>, value: Element<'_>, of: DataType) -> Option<usize> {
    fn slot_of<const WIDTH: usize>(slots: &[u8], bits: i128) -> Option<usize> {
        let wanted = &bits.to_le_bytes()[..WIDTH];
        slots.as_chunks::<WIDTH>().0.iter().position(|slot| slot == wanted)
    }
    match (value, of) {
        // A NULL's slot is 0.
        (Some(Value::Number(bits)), Int32) if bits != 0 => slot_of::<4>(array.slots(), bits),
        (Some(Value::Number(bits)), Int64) if bits != 0 => slot_of::<8>(array.slots(), bits),
        (Some(Value::Bytes(text)), DataType::String) => {
            let head = View::new(text).head();
            let is_same = |own: &[u8]| {
                own.len() == text.len()
                    && View::new(own).head() == head
                    && (own.len() <= 4 || own == text)
            };
            array.iter().position(|own| own.is_some_and(|own| is_same(own.bytes())))
        }
        _ => array.iter().position(|own| compare(own, value, of).is_eq()),
    }
}

fn contains(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let (of, form) = element_of(call.args[0]);
    Ok(Box::new(move |batch| {
        let (array, value) = (arrays(batch.args[0], form), batch.args[1]);
        batch.try_fill(|row| {
            let found = find(array(row), value.value(row, form), of).is_some();
            Ok((found || !array(row).has_nulls()).then_some(u8::from(found)))
        })
    }))
}

fn position(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let (of, form) = element_of(call.args[0]);
    Ok(Box::new(move |batch| {
        let (array, value) = (arrays(batch.args[0], form), batch.args[1]);
        batch.try_fill(|row| {
            Ok(Some(find(array(row), value.value(row, form), of).map_or(0, |at| at as i64 + 1)))
        })
    }))
}

fn extreme(call: &Call, better: Ordering) -> Result<Kernel> {
    let (of, form) = element_of(call.args[0]);
    Ok(Box::new(move |batch| {
        let array = arrays(batch.args[0], form);
        if form != Form::Bytes && !of.is_float() {
            return batch.try_pick(form, |row| {
                let numbers = array(row).iter().flatten().map(Value::number);
                Ok(if better.is_lt() { numbers.min() } else { numbers.max() }.map(Value::Number))
            });
        }
        batch.try_pick(form, |row| {
            Ok(array(row).iter().flatten().reduce(|best, own| {
                if compare(Some(own), Some(best), of) == better { own } else { best }
            }))
        })
    }))
}

fn join(_: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    Ok(Box::new(|batch| {
        let (array, separator) = (arrays(batch.args[0], Form::Bytes), batch.args[1].texts());
        let stand_in = batch.args.get(2).copied();
        batch.try_write(|row, out| {
            let stand_in = stand_in.and_then(|arg| arg.value(row, Form::Bytes));
            for (at, text) in array(row).iter().filter_map(|own| own.or(stand_in)).enumerate() {
                out.extend_from_slice(if at > 0 { separator(row).bytes() } else { &[] });
                out.extend_from_slice(text.bytes());
            }
            Ok(Some(()))
        })
    }))
}
