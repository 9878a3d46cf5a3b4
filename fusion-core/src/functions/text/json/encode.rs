//! Nested values as JSON.

use super::shape::Shape;
use super::writer::{separate, string};
use crate::functions::entry::{Constants, WRITTEN, literal_int, text_from_text, utf8};
use crate::functions::kernel::Row;
use crate::functions::numbers::digits::Float;
use crate::functions::text::print;
use crate::functions::{Call, Kernel};
use crate::packed::{Array, Form, Value, entries, field};
use crate::{DataType, Result};

pub(super) fn to_json(call: &Call, _: Constants) -> Result<Kernel> {
    /// Turns each field's name into the text that comes before its value.
    fn quote_names(shape: &mut Shape) {
        string(&std::mem::take(&mut shape.name), &mut shape.name);
        shape.name.push(b':');
        shape.parts.iter_mut().for_each(quote_names);
    }
    let (mut shape, skips_nulls) = (Shape::new(call.args[0], call, 2)?, literal_int(call, 1)? != 0);
    quote_names(&mut shape);
    text_from_text(move |packed, out| write(Some(Value::Bytes(packed)), &shape, skips_nulls, out))
}

fn write(value: Option<Value<'_>>, shape: &Shape, skips_nulls: bool, out: &mut Vec<u8>) -> Row<()> {
    let Some(value) = value else {
        out.extend_from_slice(b"null");
        return WRITTEN;
    };
    let (bits, bytes, parts) = (value.number(), value.bytes(), &shape.parts[..]);
    match shape.of {
        DataType::Struct(_) => {
            out.push(b'{');
            for (at, part) in parts.iter().enumerate() {
                let value = field(bytes, parts.len(), at, part.form);
                if value.is_some() || !skips_nulls {
                    separate(out);
                    out.extend_from_slice(&part.name);
                    write(value, part, skips_nulls, out)?;
                }
            }
            out.push(b'}');
        }
        DataType::Array(_) => {
            out.push(b'[');
            for element in Array::new(bytes, parts[0].form).iter() {
                separate(out);
                write(element, &parts[0], skips_nulls, out)?;
            }
            out.push(b']');
        }
        DataType::Map(_) => {
            let [keys, values] = entries(bytes);
            let (keys, values) = (Array::new(keys, Form::Bytes), Array::new(values, parts[1].form));
            out.push(b'{');
            for (key, value) in keys.iter().zip(values.iter()) {
                separate(out);
                write(key, &parts[0], skips_nulls, out)?;
                out.push(b':');
                write(value, &parts[1], skips_nulls, out)?;
            }
            out.push(b'}');
        }
        DataType::String => string(utf8(bytes)?.as_bytes(), out),
        DataType::Boolean => return print::boolean(bits != 0, out),
        DataType::Float32 => return float(f32::from_bits(bits as u32), out),
        DataType::Float64 => return float(f64::from_bits(bits as u64), out),
        of => return print::exact(bits, of.scale(), false, out),
    }
    WRITTEN
}

/// NaN and the infinities are written as strings.
fn float(value: impl Float, out: &mut Vec<u8>) -> Row<()> {
    let quote = (!value.into().is_finite()).then_some(b'"');
    out.extend(quote);
    print::float(value, out)?;
    out.extend(quote);
    WRITTEN
}
