//! Has the JVM rebase old timestamps, as `dev.fusion.api.Inputs.TimestampRebase` describes.

use crate::errors::Failure;
use crate::strides::caller;
use fusion::parquet::TimestampRebase;
use fusion::{Error, Result};
use jni::objects::{JLongArray, JObject, JString};
use jni::{JValue, JavaVM, jni_sig, jni_str};

#[derive(Debug)]
pub struct JvmRebase;

impl TimestampRebase for JvmRebase {
    fn rebase(&self, zone: Option<&str>, micros: &mut [i64]) -> Result<()> {
        let succeeded = JavaVM::singleton().map_err(Failure::from).and_then(|jvm| {
            jvm.attach_current_thread(|env| {
                // SAFETY: it is null, or a reference that lasts until this thread's step returns.
                let caller = unsafe { JObject::from_raw(env, caller()) };
                let zone = zone.map(|zone| JString::from_str(env, zone)).transpose()?;
                let (zone, shared) =
                    (zone.unwrap_or_default(), JLongArray::new(env, micros.len())?);
                shared.set_region(env, 0, micros)?;
                let given = [JValue::Object(&zone), JValue::Object(&shared)];
                let signature = jni_sig!("(Ljava/lang/String;[J)Z");
                let succeeded =
                    env.call_method(&caller, jni_str!("rebase"), signature, &given)?.z()?;
                shared.get_region(env, 0, micros)?;
                Ok(succeeded)
            })
        });
        let failure = || Error::Invalid("an old timestamp cannot be rebased".into());
        succeeded.map_err(|own| own.0)?.then_some(()).ok_or_else(failure)
    }
}
