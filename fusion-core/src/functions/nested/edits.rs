//! Functions that make an array.

use super::arrays::is_search;
use super::{Element, MOST_ELEMENTS, TOO_LONG, arrays, eager, element_of, entry};
use crate::DataType::{self, Boolean, Int32};
use crate::functions::kernel::Row;
use crate::functions::{Argument, Body, Call, Declined, Definition, Kernel, same};
use crate::packed::{Array, Form, Value, compare, write_array, write_struct};
use crate::{Result, Scalar};

fn all_arrays(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    same(args).filter(|all| all.element().is_some())
}

pub const FUNCTIONS: &[Definition] = &[
    eager(
        "make_array",
        "An array of the arguments.",
        |args, _| DataType::array(same(args)?).ok(),
        |_| Body::partial(make).taking_nulls(),
    ),
    entry("array_concat", "The elements of all the arrays.", all_arrays, |_| Body::partial(concat)),
    entry(
        "flatten",
        "The elements of an array's arrays. NULL if one of those is.",
        |args, _| {
            all_arrays(args, None)
                .filter(|_| args.len() == 1)?
                .element()
                .filter(|of| of.element().is_some())
        },
        |_| Body::partial(flatten),
    ),
    entry(
        "array_reverse",
        "The elements from the last to the first.",
        |args, _| all_arrays(args, None).filter(|_| args.len() == 1),
        |_| Body::partial(reverse),
    ),
    entry(
        "array_sort",
        "The elements in order, given whether it ascends and whether NULLs come first.",
        |args, _| match args {
            [array @ DataType::Array(_), Boolean, Boolean] if array.is_ordered() => Some(*array),
            _ => None,
        },
        |_| Body::partial(sort),
    ),
    entry(
        "slice",
        "At most a number of elements, from a position as `element_at` has it.",
        |args, _| {
            if let [array @ DataType::Array(_), Int32, Int32] = args { Some(*array) } else { None }
        },
        |_| Body::declining(slice),
    ),
    entry(
        "array_remove",
        "The elements that do not equal the value.",
        |args, _| is_search(args).then(|| args[0]),
        |_| Body::partial(remove),
    ),
    entry(
        "array_keep",
        "The elements for which an array of booleans has TRUE.",
        |args, _| match args {
            [array @ DataType::Array(_), tests] if tests.element() == Some(Boolean) => Some(*array),
            _ => None,
        },
        |_| Body::partial(keep),
    ),
    eager(
        "array_repeat",
        "An array that has the value an `i32` number of times.",
        |args, _| if let [value, Int32] = args { DataType::array(*value).ok() } else { None },
        |_| Body::declining(repeat).taking_nulls(),
    ),
    entry(
        "sequence",
        "The integers from the first to the second, by 1, by -1 or by a third argument.",
        |args, _| {
            DataType::array(same(args).filter(|of| of.is_integer() && matches!(args.len(), 2 | 3))?)
                .ok()
        },
        |_| Body::declining(sequence),
    ),
    eager(
        "arrays_zip",
        "A struct of the arrays' elements at each position. The shorter arrays give NULLs.",
        |args, _| {
            let fields = args.iter().map(|array| array.element()).collect::<Option<_>>()?;
            DataType::structure(fields).and_then(DataType::array).ok().filter(|_| !args.is_empty())
        },
        |_| Body::partial(zip),
    ),
];

/// A kernel whose `list` adds a row's elements, given the arguments and the elements' type.
pub(super) fn listing(
    call: &Call,
    list: impl for<'a> Fn(&[Argument<'a>], usize, (DataType, Form), &mut Vec<Element<'a>>) -> Row<()>
    + Send
    + Sync
    + 'static,
) -> Result<Kernel> {
    let element = element_of(call.result);
    Ok(Box::new(move |batch| {
        let (args, mut elements) = (batch.args, Vec::new());
        batch.try_write(|row, out| {
            elements.clear();
            let listed = list(args, row, element, &mut elements)?;
            Ok(listed.map(|()| write_array(out, element.1, elements.iter().copied())))
        })
    }))
}

fn make(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let form = element_of(call.result).1;
    Ok(Box::new(move |batch| {
        let args = batch.args;
        batch.try_write(|row, out| {
            write_array(out, form, args.iter().map(|arg| arg.value(row, form)));
            Ok(Some(()))
        })
    }))
}

fn concat(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    listing(call, |args, row, (_, form), all| {
        args.iter().for_each(|&arg| all.extend(arrays(arg, form)(row).iter()));
        Ok(Some(()))
    })
}

fn flatten(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    listing(call, |args, row, (_, form), all| {
        let mut inner = arrays(args[0], Form::Bytes)(row).iter();
        Ok(inner
            .try_for_each(|own| own.map(|own| all.extend(Array::new(own.bytes(), form).iter()))))
    })
}

fn reverse(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    listing(call, |args, row, (_, form), all| {
        all.extend(arrays(args[0], form)(row).iter().rev());
        Ok(Some(()))
    })
}

fn sort(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    listing(call, |args, row, (of, form), all| {
        let [ascends, nulls_first] = [1, 2].map(|arg| *args[arg].reader::<u8>()(row) != 0);
        let array = arrays(args[0], form)(row);
        all.extend(array.iter().filter(Option::is_some));
        all.sort_by(|&a, &b| if ascends { compare(a, b, of) } else { compare(b, a, of) });
        let nulls = array.len() - all.len();
        all.resize(array.len(), None);
        all.rotate_right(if nulls_first { nulls } else { 0 });
        Ok(Some(()))
    })
}

fn slice(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    listing(call, |args, row, (_, form), all| {
        let [start, count] = [1, 2].map(|arg| i64::from(*args[arg].reader::<i32>()(row)));
        let array = arrays(args[0], form)(row);
        let first = if start < 0 { array.len() as i64 + start } else { start - 1 };
        if start == 0 || count < 0 || first + count > i32::MAX.into() {
            return Err(Declined("a slice from 0, or of a negative length"));
        }
        let end = if first < 0 { first } else { (first + count).min(array.len() as i64) };
        all.extend((first..end).map(|at| array.get(at as usize)));
        Ok(Some(()))
    })
}

fn remove(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    listing(call, |args, row, (of, form), all| {
        let (array, value) = (arrays(args[0], form)(row), args[1].value(row, form));
        all.extend(array.iter().filter(|&own| compare(own, value, of).is_ne()));
        Ok(Some(()))
    })
}

fn keep(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    listing(call, |args, row, (_, form), all| {
        let (array, tests) = (arrays(args[0], form)(row), arrays(args[1], Form::One)(row).slots());
        let kept = (0..array.len()).zip(tests).filter(|(_, test)| **test != 0);
        all.extend(kept.map(|(at, _)| array.get(at)));
        Ok(Some(()))
    })
}

fn repeat(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    listing(call, |args, row, (_, form), all| {
        let Some(count) = args[1].value(row, Form::Four) else { return Ok(None) };
        let (count, value) = (count.number().max(0) as usize, args[0].value(row, form));
        if count * (1 + value.map_or(0, |own| own.bytes().len() / 8)) > MOST_ELEMENTS {
            return Err(TOO_LONG);
        }
        all.resize(count, value);
        Ok(Some(()))
    })
}

fn sequence(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let form = element_of(call.result).1;
    Ok(Box::new(move |batch| {
        let args = batch.args;
        batch.try_write(|row, out| {
            let number = |arg: usize| Some(args.get(arg)?.value(row, form)?.number());
            let (first, last) = (number(0).unwrap_or(0), number(1).unwrap_or(0));
            let step = number(2).unwrap_or(if first <= last { 1 } else { -1 });
            let steps = match step {
                _ if first == last => 0,
                _ if step.signum() == (last - first).signum() => (last - first) / step,
                _ => return Err(Declined("a step that leads away from the end")),
            };
            if steps >= MOST_ELEMENTS as i128 {
                return Err(TOO_LONG);
            }
            let nth = |at: usize| Some(Value::Number(first + step * at as i128));
            write_array(out, form, (0..steps as usize + 1).map(nth));
            Ok(Some(()))
        })
    }))
}

fn zip(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let forms: Vec<Form> = call.args.iter().map(|&array| element_of(array).1).collect();
    Ok(Box::new(move |batch| {
        let (args, mut structs, mut ends) = (batch.args, Vec::new(), vec![0]);
        batch.try_write(|row, out| {
            let all = args.iter().zip(&forms).map(|(&arg, &form)| (form, arrays(arg, form)(row)));
            structs.clear();
            ends.truncate(1);
            for at in 0..all.clone().map(|(_, array)| array.len()).max().unwrap_or(0) {
                let fields = all
                    .clone()
                    .map(|(form, own)| (form, (at < own.len()).then(|| own.get(at)).flatten()));
                write_struct(&mut structs, fields);
                ends.push(structs.len());
            }
            let packed = ends.windows(2).map(|own| Some(Value::Bytes(&structs[own[0]..own[1]])));
            write_array(out, Form::Bytes, packed);
            Ok(Some(()))
        })
    }))
}
