//! The native half of `dev.fusion.api.Native`.
//!
//! The engine calls the JVM only for strides, remote files and old timestamps. A source that the
//! JVM feeds ends the step when it runs dry, and Java pushes the next batch in. The JVM's
//! exceptions never pass through native frames.

mod arrays;
mod arrow_input;
mod arrow_output;
mod calendar;
mod checksums;
mod errors;
mod handles;
mod inputs;
mod libraries;
mod memory;
mod parquet_output;
mod plans;
mod query;
mod run;
mod shared;
mod shuffle;
mod stream;
mod strides;
mod wire;

use arrays::{first_bytes, longs};
use errors::entry;
use handles::{ARROW_OUTPUTS, PARQUET_OUTPUTS, POOLS, RUNS};
use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass, JLongArray, JObject};
use jni::sys::{jint, jlong};
use plans::Plan;
use run::{Run, Status};
use std::sync::Arc;

/// Batches come and go in sizes that glibc's allocator keeps handing back to the kernel.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_check(
    mut env: EnvUnowned,
    _: JClass,
    plan: JByteArray,
) {
    entry(&mut env, |env| Ok(Plan::read(env.convert_byte_array(&plan)?)?.presets().map(drop)?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_open(
    mut env: EnvUnowned,
    _: JClass,
    plan: JByteArray,
    inputs: JByteArray,
) -> jlong {
    entry(&mut env, |env| {
        let plan = Plan::read(env.convert_byte_array(&plan)?)?;
        let run = Run::start(&plan, &env.convert_byte_array(&inputs)?)?;
        Ok(RUNS.insert(Arc::new(run.into())))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_step(
    mut env: EnvUnowned,
    _: JClass,
    handle: jlong,
    batch: JLongArray,
    caller: JObject,
) -> jint {
    let step = || strides::answered_by(&caller, || handles::with_run(handle, Run::step));
    entry(&mut env, |env| match step()? {
        Status::Batch(layout) if layout.len() == batch.len(env)? => {
            batch.set_region(env, 0, &layout)?;
            Ok(0)
        }
        Status::Batch(layout) => {
            Err(fusion::Error::Invalid(format!("the result has {} columns", layout.len() / 2))
                .into())
        }
        Status::Working => Ok(1),
        Status::Done => Ok(2),
        Status::Needs(input) => Ok(-1 - input as jint),
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_push(
    mut env: EnvUnowned,
    _: JClass,
    handle: jlong,
    input: jint,
    batch: JByteArray,
    length: jint,
) {
    entry(&mut env, |env| {
        let bytes = first_bytes(env, &batch, length)?;
        Ok(handles::with_run(handle, |run| run.stream(input as usize).map(|to| to.push(bytes)))?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_forward(
    mut env: EnvUnowned,
    _: JClass,
    from: jlong,
    to: jlong,
    input: jint,
) {
    entry(&mut env, |_| {
        let batch = handles::with_run(from, |run| run.batch())?;
        Ok(handles::with_run(to, |run| run.stream(input as usize)?.forward(batch))?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_counts<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass,
    handle: jlong,
) -> JLongArray<'local> {
    entry(&mut env, |env| {
        let counts = handles::with_run(handle, |run| Ok(run.counts()))?;
        Ok(longs(env, &counts)?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_close(mut env: EnvUnowned, _: JClass, handle: jlong) {
    entry(&mut env, |_| Ok(RUNS.remove(handle)?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_openHandles(mut env: EnvUnowned, _: JClass) -> jint {
    entry(&mut env, |_| {
        Ok((RUNS.count() + POOLS.count() + ARROW_OUTPUTS.count() + PARQUET_OUTPUTS.count()) as jint)
    })
}

/// A panic poisons a lock, and has already become an exception for whoever held it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
