//! Making and reading structs, and the order of any nested value.

use super::{arrays, eager, entry};
use crate::functions::{Body, Call, Definition, Kernel};
use crate::packed::{self, Form, write_array, write_sort_key, write_struct};
use crate::{DataType, Result, Scalar, invalid};

pub const FUNCTIONS: &[Definition] = &[
    eager(
        "make_struct",
        "A struct of the arguments.",
        |args, _| DataType::structure(args.to_vec()).ok(),
        |_| Body::partial(make_struct).taking_nulls(),
    ),
    entry(
        "field",
        "A struct's field at a literal `i32` position, from 0. The call must name its type.",
        |args, wanted| wanted.filter(|_| matches!(args, [DataType::Struct(_), DataType::Int32])),
        |_| Body::partial(field),
    ),
    entry(
        "array_fields",
        "The same for each struct of an array.",
        |args, wanted| match args {
            [array, DataType::Int32] => {
                array.element()?.fields().and(wanted?.element()).and(wanted)
            }
            _ => None,
        },
        |_| Body::partial(array_fields),
    ),
    entry(
        "sort_key",
        "A binary value that orders as the argument does.",
        |args, _| matches!(args, [of] if of.is_ordered()).then_some(DataType::Binary),
        |_| Body::partial(sort_key),
    ),
];

fn make_struct(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let forms: Vec<Form> = call.args.iter().copied().map(Form::of).collect();
    Ok(Box::new(move |batch| {
        let args = batch.args;
        batch.try_write(|row, out| {
            write_struct(out, args.iter().zip(&forms).map(|(arg, &f)| (f, arg.value(row, f))));
            Ok(Some(()))
        })
    }))
}

/// The position that a call names among `fields`, which must have the type `wanted`.
fn position(call: &Call, fields: &[DataType], wanted: DataType) -> Result<usize> {
    match call.literals[1] {
        Some(Scalar::Int(at)) if fields.get(at as usize) == Some(&wanted) => Ok(at as usize),
        _ => Err(invalid!("{call} needs the literal position of a field of that type")),
    }
}

fn field(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let fields = call.args[0].parts();
    let (at, form) = (position(call, fields, call.result)?, Form::of(call.result));
    Ok(Box::new(move |batch| {
        let packed = batch.args[0].texts();
        batch.try_pick(form, |row| Ok(packed::field(packed(row).bytes(), fields.len(), at, form)))
    }))
}

fn array_fields(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let (fields, wanted) = (call.args[0].parts()[0].parts(), call.result.parts()[0]);
    let (at, form) = (position(call, fields, wanted)?, Form::of(wanted));
    Ok(Box::new(move |batch| {
        let array = arrays(batch.args[0], Form::Bytes);
        batch.try_write(|row, out| {
            let picked = array(row).iter();
            let picked = picked.map(|own| packed::field(own?.bytes(), fields.len(), at, form));
            write_array(out, form, picked);
            Ok(Some(()))
        })
    }))
}

fn sort_key(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let (of, form) = (call.args[0], Form::of(call.args[0]));
    Ok(Box::new(move |batch| {
        let arg = batch.args[0];
        batch.try_write(|row, out| {
            write_sort_key(out, arg.value(row, form), of);
            Ok(Some(()))
        })
    }))
}
