//! Has the JVM evaluate an expression over a batch, as `dev.fusion.api.Evaluator` describes.

use crate::errors::Failure;
use crate::stream::in_range;
use crate::wire::malformed;
use fusion::core::View;
use fusion::runtime::{Batch, Column, Host};
use fusion::{DataType, Error, Fault, Result};
use jni::objects::{JByteArray, JLongArray, JObject};
use jni::sys::jobject;
use jni::{JValue, JavaVM, jni_sig, jni_str};
use std::cell::Cell;
use std::sync::Arc;

thread_local! {
    /// The `Execution` whose step this thread is in.
    static CALLER: Cell<jobject> = const { Cell::new(std::ptr::null_mut()) };
}

/// Runs a step whose strides and old timestamps go to `caller`.
pub fn answered_by<T>(caller: &JObject, step: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = CALLER.replace(caller.as_raw());
    let outcome = Error::catching_panics(step);
    CALLER.set(outer);
    outcome
}

pub fn caller() -> jobject {
    CALLER.get()
}

pub struct Jvm;

/// What the JVM has written for the rows that it got through.
struct Written<T> {
    values: Vec<T>,
    validity: Vec<u8>,
    bytes: Vec<u8>,
    failed: bool,
}

fn call<T: Default + Clone>(expression: u32, arguments: &Batch) -> Result<Written<T>> {
    let (mut values, mut validity) = (vec![T::default(); arguments.rows], vec![0; arguments.rows]);
    let results =
        [values.as_mut_ptr().expose_provenance(), validity.as_mut_ptr().expose_provenance()];
    let head = [arguments.rows, 0].into_iter().chain(results).map(|word| word as i64);
    let mut layout: Vec<i64> = head.chain(crate::run::addresses(&arguments.columns)).collect();
    let bytes = JavaVM::singleton().map_err(Failure::from).and_then(|jvm| {
        jvm.attach_current_thread(|env| {
            // SAFETY: it is null, or a reference that lasts until this thread's step returns.
            let caller = unsafe { JObject::from_raw(env, CALLER.get()) };
            let shared = JLongArray::new(env, layout.len())?;
            shared.set_region(env, 0, &layout)?;
            let given = [JValue::Int(expression as i32), JValue::Object(&shared)];
            let bytes =
                env.call_method(&caller, jni_str!("evaluate"), jni_sig!("(I[J)[B"), &given)?.l()?;
            let bytes = JByteArray::cast_local(env, bytes)?;
            shared.get_region(env, 0, &mut layout[..2])?;
            Ok(env.convert_byte_array(&bytes)?)
        })
    });
    values.truncate(layout[1] as usize);
    validity.truncate(values.len());
    Ok(Written { values, validity, bytes: bytes.map_err(|own| own.0)?, failed: layout[0] < 0 })
}

impl Host for Jvm {
    fn evaluate(
        &self,
        expression: u32,
        arguments: &Batch,
        of: DataType,
    ) -> Result<(Column, Option<Error>)> {
        macro_rules! numbers {
            ($type:ty) => {{
                let Written { values, validity, failed, .. } =
                    call::<$type>(expression, arguments)?;
                (Column::new(of, in_range(values, of)?), validity, failed)
            }};
        }
        let (column, validity, failed) = match of.width() {
            _ if of.is_view() => {
                let Written { values, validity, bytes, failed } = call(expression, arguments)?;
                let view = |&[start, length]: &[u64; 2]| {
                    bytes.get(start as usize..)?.get(..length as usize).map(View::new)
                };
                let views = values.iter().map(view).collect::<Option<_>>().ok_or_else(malformed)?;
                // SAFETY: the views point into `bytes`, whose contents stay where they are.
                (unsafe { Column::from_views(of, views, Some(Arc::new(bytes))) }, validity, failed)
            }
            1 => numbers!(i8),
            2 => numbers!(i16),
            4 => numbers!(i32),
            8 => numbers!(i64),
            _ => numbers!(i128),
        };
        let failure = || Error::Data { fault: Fault::Host, message: expression.to_string() };
        Ok((column.with_validity(Some(validity)), failed.then(failure)))
    }
}
