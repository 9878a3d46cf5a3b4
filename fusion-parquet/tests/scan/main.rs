//! Scans files that the `parquet` crate wrote, and compares with what was written.

mod damage;
mod lakes;
mod pruning;
mod round_trip;
mod rules;
mod support;
mod tables;
