//! Copies to and from Java's arrays.

use jni::Env;
use jni::objects::{JByteArray, JLongArray};
use jni::sys::jint;

pub fn longs<'local>(
    env: &mut Env<'local>,
    numbers: &[i64],
) -> jni::errors::Result<JLongArray<'local>> {
    let array = JLongArray::new(env, numbers.len())?;
    array.set_region(env, 0, numbers)?;
    Ok(array)
}

pub fn first_bytes(
    env: &mut Env,
    array: &JByteArray,
    length: jint,
) -> jni::errors::Result<Vec<u8>> {
    let mut bytes = vec![0u8; length.max(0) as usize];
    array.get_region(env, 0, bytemuck::cast_slice_mut(&mut bytes))?;
    Ok(bytes)
}
