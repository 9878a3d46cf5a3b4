//! Python's values as a plan's dynamic parameters.

use crate::errors::{InvalidError, exception, wrong_type};
use fusion::frontend::{self, Prepared};
use fusion::{DataType, Field, Inputs, Scalar};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyMapping, PyString, PyTuple};

/// Adds `given`, which is a mapping from numbers, or a list or tuple that counts from 0.
pub fn bind(prepared: &Prepared, given: &Bound<'_, PyAny>, mut inputs: Inputs) -> PyResult<Inputs> {
    let mut values = Vec::new();
    if let Ok(mapping) = given.cast::<PyMapping>() {
        for item in mapping.items()? {
            let (number, value): (Bound<'_, PyAny>, _) = item.extract()?;
            values.push((number.to_string(), value));
        }
    } else if given.is_instance_of::<PyList>() || given.is_instance_of::<PyTuple>() {
        for (number, value) in given.try_iter()?.enumerate() {
            values.push((number.to_string(), value?));
        }
    } else {
        return Err(wrong_type("parameters", "a mapping, a list or a tuple", given));
    }
    for (name, value) in values {
        let field = prepared.parameter(&name).map_err(exception)?;
        inputs = inputs.parameter(name, scalar(field, &value)?);
    }
    Ok(inputs)
}

/// Values go by their text, so that one which the type cannot hold exactly is refused.
fn scalar(Field { name, data_type, .. }: &Field, value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    let what = format!("parameter {name}");
    let text = match (data_type, value.cast::<PyBytes>()) {
        _ if value.is_none() => return Ok(Scalar::Null),
        (DataType::Binary, Ok(bytes)) => return Ok(Scalar::Bytes(bytes.as_bytes().into())),
        (DataType::Binary, _) => return Err(wrong_type(&what, "bytes", value)),
        _ if value.is_instance_of::<PyString>() => value.extract()?,
        (DataType::String, _) => return Err(wrong_type(&what, "a str", value)),
        _ if value.hasattr("isoformat")? => value.call_method0("isoformat")?.extract()?,
        // A Decimal's own text may have an exponent.
        _ if value.hasattr("as_tuple")? => value.call_method1("__format__", ("f",))?.extract()?,
        _ => value.str()?.extract::<String>()?,
    };
    frontend::parse_value(&text, *data_type)
        .map_err(|error| InvalidError::new_err(format!("{what}: {error}")))
}
