//! What to read, and by whose rules.

use crate::{LocalFiles, Storage};
use fusion_core::{Field, Result, Scalar, invalid, unsupported};
use std::{ops::Range, path::PathBuf, sync::Arc};

/// A file, or part of one.
#[derive(Debug, Clone)]
pub struct Split {
    /// The file, as [`ReadOptions::storage`] names it.
    pub path: PathBuf,
    /// The split has the row groups whose middle byte lies here, or all of them.
    pub range: Option<Range<u64>>,
    /// Columns with one value in all rows, such as partition values. Each is of the type that is
    /// requested for it, and hides a column of that name in the file.
    pub constants: Vec<(String, Scalar)>,
}

impl Split {
    /// A whole file.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Split { path: path.into(), range: None, constants: Vec::new() }
    }
}

/// How files are read. The default suits embedders.
#[derive(Debug, Clone)]
pub struct ReadOptions {
    /// How a requested column is found.
    pub names: NameMatching,
    /// What happens if it is not found.
    pub missing_columns: MissingColumns,
    /// What happens to dates and timestamps in the hybrid Julian and Gregorian calendar.
    pub calendar: LegacyCalendar,
    /// Converts old timestamps in that calendar. Without it they are refused.
    pub timestamp_rebase: Option<Arc<dyn TimestampRebase>>,
    /// Refuses the types, codecs and encodings that Spark refuses or reads otherwise.
    pub spark_types: bool,
    /// The requested columns that have rules of their own.
    pub columns: Vec<ColumnRule>,
    /// Refuses a file that has no field ids, if a column is looked up by one.
    pub require_field_ids: bool,
    /// Refuses to read a 32-bit integer as `i64`.
    pub refuse_longer_integers: bool,
    /// Refuses to read a column as any type but its own.
    pub refuse_conversions: bool,
    /// Refuses INT96 timestamps from other writers than parquet-mr. Impala's are in local time.
    pub refuse_foreign_int96: bool,
    /// Takes a file that does not exist for one with no rows.
    pub skip_missing_files: bool,
    /// Where the files are.
    pub storage: Arc<dyn Storage>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        ReadOptions {
            names: NameMatching::PreferExact,
            missing_columns: MissingColumns::Error,
            calendar: LegacyCalendar::Refuse,
            timestamp_rebase: None,
            spark_types: false,
            columns: Vec::new(),
            require_field_ids: false,
            refuse_longer_integers: false,
            refuse_conversions: false,
            refuse_foreign_int96: false,
            skip_missing_files: false,
            storage: Arc::new(LocalFiles),
        }
    }
}

impl ReadOptions {
    /// Spark's rules, under `spark.sql.caseSensitive`, `spark.sql.parquet.datetimeRebaseModeInRead`
    /// and `spark.sql.parquet.int96RebaseModeInRead`.
    pub fn spark(case_sensitive: bool, datetime: RebaseMode, int96: RebaseMode) -> Self {
        ReadOptions {
            names: if case_sensitive { NameMatching::Exact } else { NameMatching::IgnoreCase },
            missing_columns: MissingColumns::Null,
            calendar: LegacyCalendar::Rebase { datetime, int96 },
            spark_types: true,
            ..Self::default()
        }
    }
}

/// How one requested column is read.
#[derive(Debug, Clone)]
pub struct ColumnRule {
    /// Its exact name in the request.
    pub name: String,
    /// Where its values are.
    pub lookup: Lookup,
    /// Its value in a file that lacks it, under [`MissingColumns::Null`].
    pub default: Scalar,
}

/// Where a requested column's values are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    /// In the column of its name.
    Name,
    /// In the column with this field id.
    FieldId(i32),
    /// The same, as in Iceberg: a column of its name means nothing, and a file must have ids.
    OnlyFieldId(i32),
    /// The same, for a column that every file must have.
    RequiredFieldId(i32),
    /// Nowhere: they are the rows' positions in their file, as `i64` from 0.
    RowIndex,
}

/// How a requested column is found among a file's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NameMatching {
    /// The exact name, else the only one that differs in case.
    PreferExact,
    /// The exact name.
    Exact,
    /// The name in any case. Two matches are [`Unsupported`](fusion_core::Error::Unsupported), so
    /// that Spark's reader raises its own error.
    IgnoreCase,
}

impl NameMatching {
    pub(crate) fn find<'a>(
        self,
        field: &Field,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<Option<usize>> {
        let folded = field.name.to_lowercase();
        let matches = |name: &str| match self {
            Self::Exact => name == field.name,
            _ if name.is_ascii() => name.eq_ignore_ascii_case(&folded),
            _ => name.to_lowercase() == folded,
        };
        let found: Vec<_> = names.enumerate().filter(|(_, name)| matches(name)).collect();
        match found[..] {
            [] => Ok(None),
            [(position, _)] => Ok(Some(position)),
            _ if self == Self::PreferExact => {
                Ok(field.position(found.iter().map(|(_, name)| *name))?.map(|at| found[at].0))
            }
            [(_, first), (_, second), ..] => {
                Err(unsupported!("the name is ambiguous: it matches {first:?} and {second:?}"))
            }
        }
    }
}

/// What happens if a file lacks a requested column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MissingColumns {
    /// The scan fails.
    Error,
    /// The column is NULL in that file's rows.
    Null,
}

/// What happens to files in the hybrid calendar, whose dates before 1582-10-15 and timestamps
/// before 1900 mean other days than ours. Spark's footer keys tell such a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LegacyCalendar {
    /// The scan fails when it meets such a value.
    Refuse,
    /// Every value is taken to be in our calendar, as in Iceberg.
    Ignore,
    /// Such a value becomes the same date and time in our calendar, as in Spark. If it may not or
    /// cannot, the file is refused when it is opened, unless its statistics rule out such values.
    Rebase {
        /// For dates and 64-bit timestamps in a file that Spark did not write.
        datetime: RebaseMode,
        /// For INT96 timestamps in a file that Spark did not write.
        int96: RebaseMode,
    },
}

/// Converts timestamps from the hybrid calendar, which takes the writer's time zone rules.
pub trait TimestampRebase: std::fmt::Debug + Send + Sync {
    /// Converts microseconds in place. `zone` is the writer's, if the file names it.
    fn rebase(&self, zone: Option<&str>, micros: &mut [i64]) -> Result<()>;
}

/// Spark's setting for files that do not name their calendar. Parses from Spark's spelling.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RebaseMode {
    /// They use the proleptic Gregorian calendar.
    Corrected,
    /// They use the hybrid calendar.
    Legacy,
    /// Old values in them are an error.
    Exception,
}

impl std::str::FromStr for RebaseMode {
    type Err = fusion_core::Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_uppercase().as_str() {
            "CORRECTED" => Ok(Self::Corrected),
            "LEGACY" => Ok(Self::Legacy),
            "EXCEPTION" => Ok(Self::Exception),
            _ => Err(invalid!("the rebase mode {name:?} is not CORRECTED, LEGACY or EXCEPTION")),
        }
    }
}
