//! Files that the JVM reads, through `dev.fusion.api.RemoteFile`.

use crate::checksums::CheckedFiles;
use fusion::parquet::{Fetch, RangeReader, Storage};
use jni::errors::Error;
use jni::objects::{JByteArray, JObject, JString};
use jni::refs::Global;
use jni::strings::JNIStr;
use jni::{Env, JValue, JavaVM, jni_sig, jni_str};
use std::{io, ops::Range, path::Path};

const CLASS: &JNIStr = jni_str!("dev/fusion/api/RemoteFile");

type Object = Global<JObject<'static>>;

/// Calls the JVM. What it throws becomes the error.
fn call<T>(work: impl FnOnce(&mut Env) -> Result<T, Error>) -> io::Result<T> {
    JavaVM::singleton().and_then(|jvm| jvm.attach_current_thread(work)).map_err(|own| match own {
        Error::CaughtJavaException { name, msg, .. } => match name.as_str() {
            "java.io.FileNotFoundException" => io::Error::new(io::ErrorKind::NotFound, msg),
            _ => io::Error::other(format!("{name}: {msg}")),
        },
        other => io::Error::other(other.to_string()),
    })
}

/// A `dev.fusion.api.Storage`. Paths that begin with a slash are local, and bypass it.
#[derive(Debug)]
pub struct JvmStorage(Object);

impl JvmStorage {
    /// The one with this number among those of the run that this thread is starting.
    pub fn bound(number: i32) -> io::Result<Self> {
        call(|env| {
            let signature = jni_sig!("(I)Ldev/fusion/api/Storage;");
            let found =
                env.call_static_method(CLASS, jni_str!("bound"), signature, &[number.into()])?;
            env.new_global_ref(found.l()?).map(JvmStorage)
        })
    }
}

impl Storage for JvmStorage {
    fn open(&self, path: &Path) -> io::Result<Box<dyn RangeReader>> {
        if path.has_root() {
            return CheckedFiles.open(path);
        }
        let file = call(|env| {
            let path = JString::from_str(env, path.to_string_lossy())?;
            let signature = jni_sig!("(Ldev/fusion/api/Storage;Ljava/lang/String;)V");
            let given = [JValue::Object(&self.0), JValue::Object(&path)];
            let file = env.new_object(CLASS, signature, &given)?;
            env.new_global_ref(file)
        })?;
        Ok(Box::new(File(file)))
    }
}

struct File(Object);

impl File {
    fn start(&self, range: Range<u64>) -> io::Result<Started> {
        let len = i32::try_from(range.end - range.start).map_err(io::Error::other)?;
        call(|env| {
            let signature = jni_sig!("(JI)Ldev/fusion/api/RemoteFile$Fetch;");
            let given = [JValue::Long(range.start as i64), JValue::Int(len)];
            let fetch = env.call_method(&self.0, jni_str!("fetch"), signature, &given)?.l()?;
            env.new_global_ref(fetch).map(Started)
        })
    }
}

impl RangeReader for File {
    fn size(&self) -> io::Result<u64> {
        call(|env| env.call_method(&self.0, jni_str!("size"), jni_sig!("()J"), &[])?.j())
            .map(|size| size.max(0) as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.start(offset..offset + buffer.len() as u64)?.copy(0, buffer)
    }

    fn fetch(&self, range: Range<u64>) -> Option<Box<dyn Fetch>> {
        // If it cannot start, the read that takes its place reports why.
        Some(Box::new(self.start(range).ok()?))
    }
}

impl Drop for File {
    fn drop(&mut self) {
        release(&self.0);
    }
}

struct Started(Object);

impl Fetch for Started {
    fn copy(&mut self, offset: usize, buffer: &mut [u8]) -> io::Result<()> {
        call(|env| {
            let bytes = env.call_method(&self.0, jni_str!("bytes"), jni_sig!("()[B"), &[])?.l()?;
            let bytes = JByteArray::cast_local(env, bytes)?;
            bytes.get_region(env, offset as i32, bytemuck::cast_slice_mut(buffer))
        })
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        release(&self.0);
    }
}

fn release(object: &Object) {
    // Nothing more is read from it, so a failure changes no result.
    let _ =
        call(|env| env.call_method(object, jni_str!("release"), jni_sig!("()V"), &[]).map(drop));
}
