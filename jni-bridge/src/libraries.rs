//! Users' libraries of pipelines. Each gives programs and their loops, which this library runs.

use crate::lock;
use fusion::core::program::Program;
use fusion::core::{Error, Result, invalid};
use fusion::pipeline::support::{Code, Library};
use fusion::{Compiled, runtime::Description};
use std::sync::{Arc, Mutex};

/// One of a library's pipelines.
pub struct Registered {
    pub name: String,
    pub program: Program,
    pub compiled: Compiled,
}

/// Each pipeline, after the id of its library.
static LOADED: Mutex<Vec<(String, Arc<Registered>)>> = Mutex::new(Vec::new());

/// Loads a library for good, and gives the names of its pipelines.
pub fn load(id: &str, path: &str) -> Result<Vec<String>> {
    let unloadable = |error: libloading::Error| {
        let cause =
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        let cause = cause.trim_start_matches(path).trim_start_matches(": ");
        invalid!("the library of pipelines does not load: {cause}")
    };
    // SAFETY: whoever names a library vouches for its code.
    let library = unsafe { libloading::Library::new(path) }.map_err(unloadable)?;
    // Its loops may run at any time from now on.
    let library = Box::leak(Box::new(library));
    // SAFETY: `register_pipelines!` exports a `Library` under this name.
    let exported = unsafe { library.get::<&Library>(Library::SYMBOL) }.map_err(|_| {
        invalid!("the library has no pipelines: add `fusion::register_pipelines!(Name);` to it")
    })?;
    let pipelines = exported.pipelines()?.iter().map(register).collect::<Result<Vec<_>>>()?;
    let names: Vec<String> = pipelines.iter().map(|own| own.name.clone()).collect();
    if let Some(twice) = (1..names.len()).find(|&at| names[..at].contains(&names[at])) {
        return Err(invalid!("the library has two pipelines named {}", names[twice]));
    }
    lock(&LOADED).extend(pipelines.into_iter().map(|own| (id.to_owned(), Arc::new(own))));
    Ok(names)
}

/// Builds of one version may differ, so the image must be just what this build would have written.
fn register(code: &Code) -> Result<Registered> {
    let read = || {
        let image: (Program, Vec<Description>) = postcard::from_bytes(code.image()).ok()?;
        let agrees = |(index, shape, bindings, faults): &Description| {
            let routine = Error::catching_panics(|| image.0.loops[*index].lower(shape));
            routine.is_ok_and(|own| {
                own.faults == *faults && own.pointers.iter().map(|each| &each.0).eq(bindings)
            })
        };
        let is_same =
            postcard::to_allocvec(&image).ok()? == code.image() && image.1.iter().all(agrees);
        is_same.then_some(image.0)
    };
    let program = read().ok_or_else(|| {
        invalid!("the library was built from other sources of Fusion than the jar: build it again")
    })?;
    Ok(Registered { name: code.name(), program, compiled: code.load()? })
}

pub fn find(id: &str, name: &str) -> Result<Arc<Registered>> {
    let loaded = lock(&LOADED);
    let found = loaded.iter().find(|(library, own)| library == id && own.name == name);
    let missing = || invalid!("no library that this process has loaded has the pipeline {name}");
    Ok(found.ok_or_else(missing)?.1.clone())
}
