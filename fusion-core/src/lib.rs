//! Fusion's compiler: types, plans, functions, passes, pipelines and Loop IR.
//!
//! A front end builds a [`Query`]. [`Program::new`](program::Program::new) optimises it and cuts it
//! into pipelines, and each of their loops lowers to a [`Routine`](ir::Routine) for an emitter.

mod aggregate;
mod condition;
pub mod cpu;
mod error;
mod expr;
mod fluent;
pub mod functions;
pub mod ir;
mod join;
pub mod layout;
pub mod lower;
mod nested;
pub mod packed;
pub mod passes;
mod plan;
pub mod program;
mod signature;
mod split;
mod statistics;
mod text;
mod types;
mod view;
pub mod window;

pub use aggregate::{AggregateFunction, Fold, Measure, Rule};
pub use condition::{Comparison, Condition};
pub use error::{Error, Fault, Result};
pub use expr::{
    Expr, ExprKind, MAX_EXPRESSION_DEPTH, Nan, Options, Overflow, Rounding, ZeroDivisor,
};
pub use functions::{Function, coerce, common_type};
pub use join::{Join, JoinKey, JoinKind, Side};
pub use nested::{MAX_TYPE_DEPTH, Parts};
pub use plan::{MAX_COLUMNS, MAX_OPERATORS, MAX_PLAN_DEPTH, Operator, Plan, Query, SortOrder};
pub use signature::Signature;
pub use split::Split;
pub use statistics::{ColumnStatistics, Statistics};
pub use types::{DataType, Field, MAX_PRECISION, Scalar, find_name};
pub use view::{Heap, View};
