//! Making and reading maps. What else is done to one is done to its two arrays.

use super::arrays::find;
use super::sets::keep_distinct;
use super::{arrays, element_of, entry, is_hashable};
use crate::functions::{Body, Call, Declined, Definition, Kernel};
use crate::packed::{Array, Form, entries, write_map};
use crate::{DataType, Result, Scalar, View};

fn half<const PART: usize>(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    if let [map] = args { DataType::array(map.entry()?[PART]).ok() } else { None }
}

pub const FUNCTIONS: &[Definition] = &[
    entry("map_keys", "The array of a map's keys.", half::<0>, |_| {
        Body::partial(|_, _| Ok(array(0)))
    }),
    entry("map_values", "The array of its values.", half::<1>, |_| {
        Body::partial(|_, _| Ok(array(1)))
    }),
    entry(
        "map_get",
        "The value of a key, or NULL.",
        |args, _| match args {
            [map, key] if key.is_ordered() => {
                map.entry().filter(|own| own[0] == *key).map(|own| own[1])
            }
            _ => None,
        },
        |_| Body::partial(get),
    ),
    entry(
        "make_map",
        "A map of an array of keys, which are distinct and hold no float, and one of as many values.",
        |args, _| match args {
            [keys, values] => {
                DataType::map(keys.element().filter(|&of| is_hashable(of))?, values.element()?).ok()
            }
            _ => None,
        },
        |_| Body::declining(make),
    ),
];

fn array(part: usize) -> Kernel {
    Box::new(move |batch| {
        let map = batch.args[0].texts();
        batch.try_fill(|row| Ok(Some(View::new(entries(map(row).bytes())[part]))))
    })
}

fn get(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let (of, key_form, form) = (call.args[1], Form::of(call.args[1]), Form::of(call.result));
    Ok(Box::new(move |batch| {
        let (map, key) = (batch.args[0].texts(), batch.args[1]);
        batch.try_pick(form, |row| {
            let [keys, values] = entries(map(row).bytes());
            let at = find(Array::new(keys, key_form), key.value(row, key_form), of);
            Ok(at.and_then(|at| Array::new(values, form).get(at)))
        })
    }))
}

fn make(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let form = element_of(call.args[0]).1;
    Ok(Box::new(move |batch| {
        let (args, mut distinct) = (batch.args, Vec::new());
        batch.try_write(|row, out| {
            let [keys, values] = [0, 1].map(|arg| arrays(args[arg], form)(row));
            distinct.clear();
            distinct.extend(keys.iter().filter(Option::is_some));
            keep_distinct(&mut distinct);
            if distinct.len() != keys.len() || values.len() != keys.len() {
                return Err(Declined("a key that is NULL, repeated or without a value"));
            }
            write_map(out, |out, part| out.extend_from_slice(args[part].texts()(row).bytes()));
            Ok(Some(()))
        })
    }))
}
