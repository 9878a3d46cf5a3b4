//! Compiles Fusion's Loop IR to machine code at run time.
//!
//! Variants are compiled when a batch first needs them, and shared through one bounded cache.

#[cfg(test)]
mod aarch64;
mod cache;
mod code;
mod prefetch;
mod scalar;
mod translate;
mod vector;

pub use cache::{Stats, set_cache_limit, stats};
pub use code::assembly;

use foldhash::HashMap;
use fusion_core::lower::{LoopSpec, Shape};
use fusion_core::program::Program;
use fusion_core::{Error, Query, Result};
use fusion_runtime::{Compiled, Emitter, Variant};
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// The most patterns of NULLs and masks that a loop is specialised on. Others take the general one.
const SHAPES_PER_LOOP: usize = 8;

/// Plans a query for the JIT. Its loops are compiled as a run first needs them.
pub fn compile(query: &Query) -> Result<Compiled> {
    let program = Error::catching_panics(|| Program::new(query))?;
    let jit = Jit(program.loops.iter().map(|_| Mutex::default()).collect());
    // SAFETY: the program was just made.
    Ok(unsafe { Compiled::new(program, jit) })
}

/// The variants of each loop. It holds them weakly, so that the cache alone decides what stays.
struct Jit(Vec<Mutex<HashMap<Shape, Weak<Variant>>>>);

// SAFETY: each variant is compiled from the loop's lowering, for the shape or one that covers it.
unsafe impl Emitter for Jit {
    fn variant(&self, index: usize, spec: &LoopSpec, shape: &Shape) -> Result<Arc<Variant>> {
        // Held while compiling, so that workers wait for one compilation and do not repeat it.
        let mut known = self.0[index].lock().unwrap_or_else(PoisonError::into_inner);
        let shape = match known.len() < SHAPES_PER_LOOP || known.contains_key(shape) {
            true => shape.clone(),
            false => Shape { narrow: shape.narrow, ..spec.general_shape() },
        };
        if let Some(variant) = known.get(&shape).and_then(Weak::upgrade) {
            return Ok(variant);
        }
        let variant = cache::variant(spec, &shape)?;
        known.insert(shape, Arc::downgrade(&variant));
        Ok(variant)
    }
}
