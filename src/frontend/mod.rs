//! What a front end needs between its user and the engine: plans from bytes, tables from paths,
//! and values from text. The command and the bindings for other languages are built on it.
//!
//! ```no_run
//! use fusion::{Inputs, frontend};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let prepared = frontend::Prepared::new(&std::fs::read("q6.pb")?)?;
//! let mut inputs = Inputs::new();
//! for name in prepared.tables() {
//!     let path = frontend::find_table("data".as_ref(), name)?;
//!     inputs = inputs.table(name, frontend::open_table(&path)?);
//! }
//! let batches = prepared.compile(&inputs)?.run(inputs, frontend::default_threads())?;
//! # Ok(())
//! # }
//! ```

mod arrow_files;
mod prepared;
mod streams;
mod tables;
mod values;

pub use crate::substrait::read_plan;
pub use prepared::Prepared;
pub use streams::{export_batches, export_schema, export_stream, import_stream};
pub use tables::{find_table, open_table};
pub use values::{MAX_THREADS, check_threads, default_threads, parse_size, parse_value};

use crate::Error;
use arrow_schema::ArrowError;
use std::{io, path::Path};

/// The engine's own error if `error` wraps one, and otherwise the closest to it.
pub fn from_arrow_error(error: ArrowError) -> Error {
    match error {
        ArrowError::ExternalError(cause) => {
            cause.downcast().map_or_else(|other| Error::Invalid(other.to_string()), |own| *own)
        }
        ArrowError::IoError(message, cause) => Error::Io { kind: cause.kind(), message },
        other => Error::Invalid(other.to_string()),
    }
}

fn io_error(path: &Path, error: io::Error) -> Error {
    Error::Io { kind: error.kind(), message: format!("{}: {error}", path.display()) }
}
