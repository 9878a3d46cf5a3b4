//! Fusion compiles whole query stages into tight loops over Arrow columns: at build time with
//! [`pipeline!`], or at run time with [`jit::compile`].
//!
//! Either way the result is a [`Compiled`] query. Give it [`Inputs`], and [run](Compiled::run) it
//! on several threads or [drive](Compiled::start) it a step at a time.
//!
//! | feature | adds |
//! |---|---|
//! | `jit` | [`jit`], and with it Cranelift |
//! | `parquet` | [`parquet`] tables |
//! | `stream` | Results and inputs as futures `Stream`s |
//! | `substrait` | [`substrait`] plans |
//! | `frontend` | `frontend`: those but `stream`, Arrow files, and what a binding needs |

#[cfg(feature = "jit")]
mod aggregation;
#[cfg(feature = "jit")]
mod evaluators;
#[cfg(feature = "frontend")]
pub mod frontend;
pub mod pipeline;

#[cfg(all(feature = "jit", feature = "parquet", feature = "stream", feature = "substrait"))]
#[doc = include_str!("../docs/embedding.md")]
pub mod guide {
    #[doc = include_str!("../docs/streaming.md")]
    pub mod streaming {}
}

pub use fusion_core::Signature;
pub use fusion_core::window::{Bound, Window, WindowFunction};
pub use fusion_core::{
    AggregateFunction, ColumnStatistics, DataType, Error, Expr, ExprKind, Fault, Field, Fold,
    Function, Join, JoinKey, JoinKind, Measure, Nan, Operator, Options, Overflow, Plan, Query,
    Result, Rounding, Rule, Scalar, Side, SortOrder, Statistics, ZeroDivisor, coerce, common_type,
};
pub use fusion_runtime::arrow::import_schema;
pub use fusion_runtime::{
    Batch, BatchTable, Column, Compiled, Driver, Inputs, MemoryTable, Pool, Progress, RangeTable,
    SpillOptions, Table,
};
pub use fusion_runtime::{
    Batches, FunctionError, Functions, Host, HostMemory, Metrics, PipelineMetrics, Pusher,
    ReaderTable, ThreadPool,
};
pub use pipeline::Pipeline;
pub use {arrow_array, arrow_schema, fusion_core as core, fusion_runtime as runtime};

#[cfg(feature = "jit")]
pub use fusion_cranelift as jit;
#[cfg(feature = "parquet")]
pub use fusion_parquet as parquet;
#[cfg(feature = "stream")]
pub use fusion_runtime::BatchStream;
#[cfg(feature = "substrait")]
pub use fusion_substrait as substrait;
#[cfg(feature = "jit")]
pub use {aggregation::Aggregation, evaluators::Filter, evaluators::Projector};

/// Has the README's example run as a doctest.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
