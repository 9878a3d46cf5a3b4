//! Pipelines as a shared library exports them: programs and loops, in C's layout.
//!
//! Whoever loads the library runs them with its own runtime, so the library needs no JNI, and the
//! two need share neither an allocator nor a version of rustc.

use crate::{Compiled, Result};
use fusion_core::ir::Entry;

/// Exports pipelines from a `cdylib`, under the names of their structs, for the Java API and Spark
/// to call. Write it once in a library.
///
/// ```
/// fusion::pipeline! {
///     struct Positive;
///     from numbers { n: i64 };
///     filter n > 0;
/// }
///
/// fusion::register_pipelines!(Positive);
/// ```
#[macro_export]
macro_rules! register_pipelines {
    ($($pipeline:ty),+ $(,)?) => {
        const _: () = {
            #[unsafe(no_mangle)]
            static FUSION_PIPELINES: $crate::pipeline::support::Library =
                $crate::pipeline::support::Library::new(&[
                    $(<$pipeline as $crate::Pipeline>::CODE),+
                ]);
        };
    };
}

/// A `&'static [T]`.
#[repr(C)]
struct Slice<T: 'static>(*const T, usize);

// SAFETY: it stands for a shared reference.
unsafe impl<T: Sync> Sync for Slice<T> {}

impl<T> Slice<T> {
    const fn new(items: &'static [T]) -> Self {
        Slice(items.as_ptr(), items.len())
    }

    fn get(&self) -> &'static [T] {
        // SAFETY: these are the parts of a static slice.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }
}

/// What the macro has compiled for one pipeline.
#[repr(C)]
pub struct Code {
    name: Slice<u8>,
    image: Slice<u8>,
    entries: Slice<Entry>,
}

impl Code {
    /// # Safety
    /// As for [`Compiled::precompiled`].
    pub const unsafe fn new(
        name: &'static str,
        image: &'static [u8],
        entries: &'static [Entry],
    ) -> Code {
        let name = Slice::new(name.as_bytes());
        Code { name, image: Slice::new(image), entries: Slice::new(entries) }
    }

    /// The name of the pipeline's struct.
    pub fn name(&self) -> String {
        String::from_utf8_lossy(self.name.get()).into_owned()
    }

    /// Its program, and a description of each of its loops.
    pub fn image(&self) -> &'static [u8] {
        self.image.get()
    }

    /// Readies it to run.
    pub fn load(&self) -> Result<Compiled> {
        // SAFETY: the contract of `new`.
        unsafe { Compiled::precompiled(self.image.get(), self.entries.get()) }
    }
}

/// What a library exports. The version comes first in every version.
#[repr(C)]
pub struct Library {
    version: Slice<u8>,
    pipelines: Slice<Code>,
}

impl Library {
    /// The name under which it is exported.
    pub const SYMBOL: &str = "FUSION_PIPELINES";

    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// A library of this version of Fusion.
    pub const fn new(pipelines: &'static [Code]) -> Library {
        Library { version: Slice::new(Self::VERSION.as_bytes()), pipelines: Slice::new(pipelines) }
    }

    /// Its pipelines, unless it was built with another version of Fusion.
    pub fn pipelines(&self) -> Result<&'static [Code]> {
        let (theirs, ours) = (String::from_utf8_lossy(self.version.get()), Self::VERSION);
        if theirs != ours {
            return Err(fusion_core::invalid!(
                "the library was built with Fusion {theirs}: build it again with {ours}"
            ));
        }
        Ok(self.pipelines.get())
    }
}
