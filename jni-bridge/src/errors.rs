//! Turns errors and panics into `FusionException`s.

use fusion::{Error, Fault};
use jni::errors::ThrowRuntimeExAndDefault;
use jni::objects::JThrowable;
use jni::{Env, EnvUnowned, JValue, jni_sig, jni_str};

/// An error of the engine or of JNI.
pub struct Failure(pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure(error)
    }
}

impl From<jni::errors::Error> for Failure {
    fn from(error: jni::errors::Error) -> Self {
        Failure(Error::Invalid(format!("a JNI call failed: {error}")))
    }
}

/// Runs the body of a native method. If it fails, an exception is pending when the method returns.
pub fn entry<'local, T: Default>(
    env: &mut EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> Result<T, Failure>,
) -> T {
    let outcome = env.with_env(|env| match Error::catching_panics(|| body(env).map_err(|f| f.0)) {
        Ok(value) => Ok(value),
        Err(error) => throw(env, &error).map(|()| T::default()),
    });
    outcome.resolve::<ThrowRuntimeExAndDefault>()
}

fn throw(env: &mut Env, error: &Error) -> jni::errors::Result<()> {
    // The JVM's own exception, such as OutOfMemoryError, says more.
    if env.exception_check() {
        return Ok(());
    }
    let message = env.byte_array_from_slice(error.to_string().as_bytes())?;
    let exception = env.new_object(
        jni_str!("dev/fusion/api/FusionException"),
        jni_sig!("(I[B)V"),
        &[JValue::Int(kind(error)), JValue::Object(&message)],
    )?;
    let exception = JThrowable::cast_local(env, exception)?;
    env.throw(exception)
}

/// The ordinal in `FusionException.Kind`.
fn kind(error: &Error) -> i32 {
    match error {
        Error::Unsupported(_) => 0,
        Error::Invalid(_) => 1,
        Error::Internal(_) => 2,
        Error::Io { kind: std::io::ErrorKind::NotFound, .. } => 3,
        Error::Io { .. } => 4,
        Error::Data { fault, .. } => match fault {
            Fault::Overflow => 5,
            Fault::SmallOverflow => 6,
            Fault::DecimalOverflow => 7,
            Fault::CastOverflow => 8,
            Fault::DivideByZero => 9,
            Fault::RemainderByZero => 10,
            Fault::BadValue => 13,
            Fault::Host => 14,
        },
        Error::Spill(_) => 11,
        Error::Cancelled => 12,
    }
}
