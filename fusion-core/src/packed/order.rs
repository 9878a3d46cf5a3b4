//! Spark's order of values. Within a nested one NULL comes first, and a prefix before the whole.

use super::{Array, Form, Value, fields};
use crate::DataType;
use std::cmp::Ordering;

/// A number that orders as the value does: NaN is the greatest float, and the zeros tie.
#[inline(always)]
fn rank(bits: i128, of: DataType) -> i128 {
    let float = match of {
        DataType::Float32 => f32::from_bits(bits as u32).into(),
        DataType::Float64 => f64::from_bits(bits as u64),
        _ => return bits,
    };
    let bits = if float.is_nan() { f64::NAN } else { float + 0.0 }.to_bits() as i64;
    (bits ^ (bits >> 63 & i64::MAX)).into()
}

/// Orders two values of a type that has an order.
#[inline(always)]
pub fn compare(a: Option<Value<'_>>, b: Option<Value<'_>>, of: DataType) -> Ordering {
    match (a, b) {
        (Some(Value::Number(a)), Some(Value::Number(b))) => rank(a, of).cmp(&rank(b, of)),
        (Some(a), Some(b)) if of.is_nested() => compare_parts(a.bytes(), b.bytes(), of),
        (Some(a), Some(b)) => a.bytes().cmp(b.bytes()),
        _ => a.is_some().cmp(&b.is_some()),
    }
}

fn compare_parts(a: &[u8], b: &[u8], of: DataType) -> Ordering {
    let Some(element) = of.element() else {
        let pairs = fields(a, of.parts()).zip(fields(b, of.parts())).zip(of.parts());
        let mut orders = pairs.map(|((a, b), &of)| compare(a, b, of));
        return orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal);
    };
    let [a, b] = [a, b].map(|packed| Array::new(packed, Form::of(element)));
    let mut orders = a.iter().zip(b.iter()).map(|(a, b)| compare(a, b, element));
    orders.find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
}

/// Appends bytes that order as [`compare`] orders the value. None is the start of another.
pub fn write_sort_key(out: &mut Vec<u8>, value: Option<Value<'_>>, of: DataType) {
    const END: u8 = 0;
    out.push(1 + u8::from(value.is_some()));
    match (value, of.element()) {
        (None, _) => {}
        (Some(Value::Number(bits)), _) => {
            let width = if of.is_float() { 8 } else { of.width() };
            let unsigned = rank(bits, of) ^ 1 << (8 * width - 1);
            out.extend_from_slice(&unsigned.to_be_bytes()[16 - width..]);
        }
        (Some(Value::Bytes(packed)), Some(element)) => {
            let elements = Array::new(packed, Form::of(element)).iter();
            elements.for_each(|value| write_sort_key(out, value, element));
            out.push(END);
        }
        (Some(Value::Bytes(packed)), _) if of.is_nested() => {
            let parts = fields(packed, of.parts()).zip(of.parts());
            parts.for_each(|(value, &of)| write_sort_key(out, value, of));
        }
        (Some(Value::Bytes(text)), _) => {
            for (at, run) in text.split(|&byte| byte == END).enumerate() {
                out.extend_from_slice(if at > 0 { &[END, 1] } else { &[] });
                out.extend_from_slice(run);
            }
            out.extend_from_slice(&[END, END]);
        }
    }
}
