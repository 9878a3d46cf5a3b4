//! Fusion's Parquet scan. It decodes a column only for the rows that are asked for, and hands
//! dictionary pages on as codes.
//!
//! A [`ParquetTable`] reads each file's footer, matches its columns with the request and prunes
//! its row groups. What is left goes into a queue of morsels. Each source takes morsels, and reads
//! their column chunks a page at a time into buffers that it reuses.
//!
//! [`mod@write`] encodes files.

mod ahead;
mod buffers;
mod calendar;
mod chunk;
mod codec;
mod convert;
mod decode;
mod deleted;
mod delta;
mod file;
mod folder;
mod footer;
mod foreign;
#[doc(hidden)]
pub mod hybrid;
mod index;
mod leaf;
mod lists;
mod nested;
mod options;
mod page;
mod plain;
mod prune;
mod queue;
mod shape;
mod snappy;
mod source;
mod spread;
mod statistics;
mod storage;
mod table;
mod thrift;
mod unpack;
pub mod write;

pub use deleted::DeletedRows;
pub use folder::parse as parse_partition_value;
pub use options::{
    ColumnRule, LegacyCalendar, Lookup, MissingColumns, NameMatching, ReadOptions, RebaseMode,
    Split, TimestampRebase,
};
pub use storage::{Fetch, LocalFiles, RangeReader, Storage};
pub use table::{Counter, Counters, ParquetTable};

use fusion_core::Error;

/// Says where `error` happened, and keeps its kind.
fn within(place: impl std::fmt::Display, mut error: Error) -> Error {
    if let Error::Unsupported(message)
    | Error::Invalid(message)
    | Error::Internal(message)
    | Error::Data { message, .. }
    | Error::Io { message, .. } = &mut error
    {
        *message = format!("{place}: {message}");
    }
    error
}

fn io_error(error: std::io::Error) -> Error {
    Error::Io { kind: error.kind(), message: error.to_string() }
}

/// Calls the `parquet` crate, which may panic on damaged input.
fn guarded<T>(
    what: &str,
    call: impl FnOnce() -> parquet::errors::Result<T>,
) -> fusion_core::Result<T> {
    let damaged = |cause| fusion_core::invalid!("{what} is damaged: {cause}");
    match Error::catching_panics(|| call().map_err(|error| damaged(error.to_string()))) {
        Err(Error::Internal(panic)) => Err(damaged(panic)),
        result => result,
    }
}
