//! What a table can tell of itself before it is read.

/// Estimates, by which joins are ordered. Wrong ones cost time, and never change a result.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Statistics {
    /// The number of rows.
    pub rows: Option<u64>,
    /// One for each column that was asked for, or none at all.
    pub columns: Vec<ColumnStatistics>,
}

/// Estimates for one column.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ColumnStatistics {
    /// The least and greatest value as it is stored: a date in days, a decimal without its point.
    pub range: Option<(f64, f64)>,
    /// The number of distinct values.
    pub distinct: Option<f64>,
}

impl Statistics {
    /// A number of rows, and nothing of the columns.
    pub fn of_rows(rows: u64) -> Self {
        Statistics { rows: Some(rows), columns: Vec::new() }
    }
}
