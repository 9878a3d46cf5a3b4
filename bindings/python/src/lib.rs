//! The Python module `fusion`. `fusion.pyi` has its types.

mod errors;
mod parameters;
mod query;
mod results;
mod running;
mod tables;

use pyo3::prelude::*;

/// Compiles Substrait plans to machine code, and runs them on Arrow data and Parquet files.
#[pymodule(name = "fusion")]
mod module {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::errors::{DataError, Error, InvalidError, UnsupportedError};
    #[pymodule_export]
    use super::query::{Query, run, stream};
    #[pymodule_export]
    use super::results::{Rows, Stream};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
