//! What the nodes of a plan do.

use crate::window::WindowLayout;
use crate::{Expr, Join, Measure};
use serde::{Deserialize, Serialize};

/// The direction of one sort key. NaN is the greatest float, and the two zeros tie.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortOrder {
    /// Whether greater values come first.
    pub descending: bool,
    /// Whether NULLs come before all values, or after.
    pub nulls_first: bool,
}

impl SortOrder {
    /// Spark's `ASC`: NULLs first.
    pub const ASCENDING: SortOrder = SortOrder { descending: false, nulls_first: true };
    /// Spark's `DESC`: NULLs last.
    pub const DESCENDING: SortOrder = SortOrder { descending: true, nulls_first: false };
}

/// What one node of a plan does. Its expressions read its input's columns.
#[derive(Debug, Clone)]
pub enum Operator {
    /// Reads the node's columns, by name, from the table of this name.
    Scan(String),
    /// Gives one row with no columns.
    OneRow,
    /// Keeps the rows for which the predicate is TRUE.
    Filter(Expr),
    /// Computes new columns.
    Project(Vec<Expr>),
    /// Gives a row for each distinct key, or one row if there are no keys: the keys, then the
    /// columns of the measures.
    Aggregate {
        /// What to group by.
        keys: Vec<Expr>,
        /// What to compute for each group.
        measures: Vec<Measure>,
        /// Whether a key may come out more than once.
        may_repeat: bool,
    },
    /// Joins its two inputs.
    Join {
        /// How.
        join: Join,
        /// Which of the join's columns to give.
        emit: Vec<usize>,
    },
    /// Gives the rows of all its inputs.
    Union,
    /// Gives each row once for each of these projections.
    Expand(Vec<Vec<Expr>>),
    /// Gives each row once for each position in its arrays, with that position and their elements.
    Unnest {
        /// The arrays. The shorter ones give NULLs.
        arrays: Vec<Expr>,
        /// Whether a row without elements is given once, with NULLs.
        outer: bool,
    },
    /// Sorts, keeping the order of ties.
    Sort {
        /// What to sort by.
        keys: Vec<(Expr, SortOrder)>,
        /// How many of the first rows to keep, if not all.
        limit: Option<u64>,
    },
    /// Adds the columns from which [`window`](super::Plan::window) computes its functions.
    Window(WindowLayout),
    /// Skips some rows and keeps some of the next.
    Limit {
        /// How many to skip.
        offset: u64,
        /// How many to keep, if not all.
        count: Option<u64>,
    },
}
