//! The engine's errors as exceptions.

use pyo3::exceptions::{PyException, PyOSError};
use pyo3::{create_exception, prelude::*};

create_exception!(fusion, Error, PyException, "The base of Fusion's own exceptions.");
create_exception!(fusion, InvalidError, Error, "A plan, schema, parameter or file is wrong.");
create_exception!(
    fusion,
    UnsupportedError,
    Error,
    "Fusion lacks something that a plan or table uses."
);
create_exception!(fusion, DataError, Error, "A row has no result, such as a division by zero.");

pub fn exception(error: fusion::Error) -> PyErr {
    let message = error.to_string();
    match error {
        fusion::Error::Invalid(_) => InvalidError::new_err(message),
        fusion::Error::Unsupported(_) => UnsupportedError::new_err(message),
        fusion::Error::Data { .. } => DataError::new_err(message),
        fusion::Error::Io { kind, .. } => std::io::Error::new(kind, message).into(),
        fusion::Error::Spill(_) => PyOSError::new_err(message),
        fusion::Error::Cancelled | fusion::Error::Internal(_) => Error::new_err(message),
    }
}

/// Does the engine's work without the GIL.
pub fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> fusion::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| fusion::Error::catching_panics(work)).map_err(exception)
}

/// A `TypeError` which says that `what` cannot be of the type of `value`.
pub fn wrong_type(what: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyErr {
    let actual = value.get_type().name().map_or_else(|_| "that".into(), |name| name.to_string());
    pyo3::exceptions::PyTypeError::new_err(format!("{what} must be {expected}, not {actual}"))
}
