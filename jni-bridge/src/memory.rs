//! The native half of `dev.fusion.api.MemoryPool`.

use crate::errors::entry;
use crate::handles::{self, POOLS};
use crate::wire::Reader;
use fusion::{Pool, SpillOptions};
use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass};
use jni::sys::{jint, jlong};

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_openPool(
    mut env: EnvUnowned,
    _: JClass,
    options: JByteArray,
) -> jlong {
    entry(&mut env, |env| {
        let options = env.convert_byte_array(&options)?;
        let reader = &mut Reader(&options);
        let folders = reader.list(|reader| reader.text().map(Into::into))?;
        let options = SpillOptions { folders, encrypt: reader.flag()? };
        Ok(POOLS.insert(Pool::new(usize::MAX, options)))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_setLimit(
    mut env: EnvUnowned,
    _: JClass,
    pool: jlong,
    bytes: jlong,
) {
    entry(&mut env, |_| Ok(POOLS.get(pool).map(|pool| pool.set_limit(bytes.max(0) as usize))?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_poolCount(
    mut env: EnvUnowned,
    _: JClass,
    pool: jlong,
    which: jint,
) -> jlong {
    entry(&mut env, |_| {
        let pool = POOLS.get(pool)?;
        Ok(match which {
            0 => pool.used() as jlong,
            1 => pool.peak() as jlong,
            _ => pool.spilled() as jlong,
        })
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_cancel(mut env: EnvUnowned, _: JClass, pool: jlong) {
    entry(&mut env, |_| Ok(POOLS.get(pool).map(|pool| pool.cancel())?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_closePool(
    mut env: EnvUnowned,
    _: JClass,
    pool: jlong,
) {
    entry(&mut env, |_| Ok(POOLS.remove(pool)?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_spill(mut env: EnvUnowned, _: JClass, run: jlong) {
    entry(&mut env, |_| Ok(handles::with_run(run, crate::run::Run::spill)?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_sharedBytes(mut env: EnvUnowned, _: JClass) -> jlong {
    entry(&mut env, |_| Ok((crate::shared::tidy() + fusion::jit::stats().code_bytes) as jlong))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_trim(_: EnvUnowned, _: JClass, keep_millis: jint) {
    // `mi_option_purge_delay`, which the bindings do not name.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: the option is a plain number that the allocator reads when it frees.
    unsafe {
        libmimalloc_sys::mi_option_set(PURGE_DELAY, keep_millis.into());
        libmimalloc_sys::mi_collect(true);
    }
}
