//! Errors, split by whose fault they are.

use serde::{Deserialize, Serialize};

/// The result of anything in Fusion that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a query was refused or failed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// A valid plan or file uses something that Fusion lacks. A host engine can run it instead.
    #[error("not supported: {0}")]
    Unsupported(String),
    /// A plan, schema, parameter or file is wrong.
    #[error("{0}")]
    Invalid(String),
    /// A row has no result, such as a division by zero.
    #[error("{message}")]
    Data {
        /// The kind of failure.
        fault: Fault,
        /// Names the function and the type.
        message: String,
    },
    /// Reading failed.
    #[error("{message}")]
    Io {
        /// The operating system's kind of failure.
        kind: std::io::ErrorKind,
        /// Names the file.
        message: String,
    },
    /// Rows that do not fit in memory could not be written to disk, or read back.
    #[error("{0}")]
    Spill(String),
    /// The run's memory pool was cancelled.
    #[error("the query was cancelled")]
    Cancelled,
    /// A bug in Fusion.
    #[error("internal error in Fusion: {0}")]
    Internal(String),
}

impl Error {
    /// Runs `work`, turning a panic into [`Error::Internal`].
    pub fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            Err(Error::Internal(text.unwrap_or("a panic").to_owned()))
        })
    }
}

/// The ways in which a row can have no result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fault {
    /// Integer arithmetic, or any sum, left its type.
    Overflow,
    /// The same for adding, subtracting or multiplying 8-bit and 16-bit integers, which Spark
    /// reports under a class of its own.
    SmallOverflow,
    /// A value does not fit a decimal's precision.
    DecimalOverflow,
    /// A value does not fit the integer type that it is cast to.
    CastOverflow,
    /// A division by zero.
    DivideByZero,
    /// A remainder by zero.
    RemainderByZero,
    /// A function has no result for its arguments, such as a cast of text that is no number.
    BadValue,
    /// The run's host failed on a row.
    Host,
}

impl Fault {
    /// What went wrong, for messages.
    pub fn describe(self) -> &'static str {
        match self {
            Fault::Overflow | Fault::SmallOverflow => "arithmetic overflow",
            Fault::DecimalOverflow | Fault::CastOverflow => "value out of range",
            Fault::DivideByZero => "division by zero",
            Fault::RemainderByZero => "remainder by zero",
            Fault::BadValue => "bad value",
            Fault::Host => "failure of the host",
        }
    }
}

/// Makes an [`Error::Invalid`] from a format string.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::Invalid(format!($($message)*)) };
}

/// Makes an [`Error::Unsupported`] from a format string.
#[macro_export]
macro_rules! unsupported {
    ($($message:tt)*) => { $crate::Error::Unsupported(format!($($message)*)) };
}
