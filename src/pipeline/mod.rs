//! What [`pipeline!`](crate::pipeline!) generates, and the Rust types of its values.

mod calls;
mod cells;
mod library;
mod parameter;
#[doc(hidden)]
pub mod support;

pub use parameter::{Date, Decimal, Parameter, Timestamp, TimestampNtz};

use crate::{Compiled, Driver, Error, Inputs, Query, Result};
use arrow_array::RecordBatch;
use std::ops::Deref;

#[doc = include_str!("../../docs/macro.md")]
#[macro_export]
macro_rules! pipeline {
    ($($description:tt)*) => {
        $crate::pipeline::support::compile_pipeline! { $crate; $($description)* }
    };
}

/// Compiles a Substrait plan, binary or JSON, with the crate. The path starts at the crate's
/// `Cargo.toml`, and the crate is built again when the file changes. Needs the feature `substrait`.
///
/// | write | for |
/// |---|---|
/// | `let plan = include_substrait!("plans/q6.json");` | a value that is a [`Pipeline`] |
/// | `include_substrait!(pub struct Q6, "plans/q6.json");` | a struct that is one |
#[macro_export]
macro_rules! include_substrait {
    ($($plan:tt)*) => {
        $crate::pipeline::support::compile_substrait! { $crate; $($plan)* }
    };
}

/// A query that [`pipeline!`](crate::pipeline!) compiled with the program. A value of the type
/// holds the parameters of one run.
pub trait Pipeline {
    /// An Arrow batch of its result, with a method for each column and `iter` for the rows.
    type Batch: TryFrom<RecordBatch, Error = Error>
        + Into<RecordBatch>
        + Deref<Target = RecordBatch>;

    /// A row of its result, with a field for each column.
    type Row<'a>;

    #[doc(hidden)]
    const CODE: support::Code;

    /// Its machine code, with its schema and explanation.
    fn compiled() -> Result<&'static Compiled>;

    /// Its query, which the JIT can compile too. One that calls Rust functions is refused.
    fn query() -> Result<Query>;

    /// Adds the parameters to the tables.
    fn bind(&self, tables: Inputs) -> Inputs;

    /// Runs to the end on up to `threads` threads.
    fn run(&self, tables: Inputs, threads: usize) -> Result<Vec<RecordBatch>> {
        Self::compiled()?.run(self.bind(tables), threads)
    }

    /// The same, for batches with typed accessors.
    fn run_typed(&self, tables: Inputs, threads: usize) -> Result<Vec<Self::Batch>> {
        self.run(tables, threads)?.into_iter().map(Self::Batch::try_from).collect()
    }

    /// Starts a run that the caller drives a step at a time.
    fn start(&self, tables: Inputs) -> Result<Driver> {
        Self::compiled()?.start(self.bind(tables))
    }
}
