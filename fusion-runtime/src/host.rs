//! The engine that Fusion runs inside, as an evaluator of expressions.

use crate::{Batch, Column};
use fusion_core::{DataType, Error, Result};

/// Evaluates the calls that have [`Options::host`](fusion_core::Options::host), on the rows that
/// Fusion's kernels decline.
pub trait Host: Send + Sync {
    /// Gives the results of `expression` for the first rows of `arguments`, which are flat. It
    /// stops at a row that fails, and gives that row's error. Without an error it gives at least
    /// one row, and is asked again for the rest.
    fn evaluate(
        &self,
        expression: u32,
        arguments: &Batch,
        result: DataType,
    ) -> Result<(Column, Option<Error>)>;
}
