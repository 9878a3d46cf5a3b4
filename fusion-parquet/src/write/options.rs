//! What a caller chooses about a file.

use fusion_core::{Result, invalid};

/// How pages are compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    /// Not at all.
    Uncompressed,
    /// With Snappy.
    Snappy,
    /// With gzip at its usual level.
    Gzip,
    /// With zstd at this level.
    Zstd(i32),
    /// As LZ4 blocks without a frame.
    Lz4Raw,
}

/// The options of a file. Limits in bytes may be passed by a little.
#[derive(Debug, Clone)]
pub struct WriteOptions {
    /// The codec.
    pub codec: Codec,
    /// The bytes of a row group, compressed.
    pub group_bytes: usize,
    /// The most rows of a row group.
    pub group_rows: usize,
    /// The bytes of a page's values, before any encoding.
    pub page_bytes: usize,
    /// The most rows of a page.
    pub page_rows: usize,
    /// The size at which a column chunk gives up its dictionary.
    pub dictionary_bytes: usize,
    /// The length to which the page index cuts strings.
    pub index_length: usize,
    /// The same for the statistics of a column chunk.
    pub statistics_length: usize,
    /// Whether pages have a CRC.
    pub checksums: bool,
    /// Whether a date before 1582-10-15 or an INT64 instant before 1900 is a bad value.
    pub refuse_old_datetimes: bool,
    /// The same for an INT96 instant. The error's message then has "INT96".
    pub refuse_old_int96: bool,
    /// One for each leaf of the schema.
    pub columns: Vec<ColumnOptions>,
}

/// The options of one leaf of the schema.
#[derive(Debug, Clone, Copy)]
pub struct ColumnOptions {
    /// Whether it may have a dictionary.
    pub dictionary: bool,
    /// The size of its Bloom filter, or 0. A chunk that its dictionary covers needs none.
    pub bloom_bytes: usize,
}

impl WriteOptions {
    pub(super) fn check(&self, leaves: usize) -> Result<()> {
        if self.group_rows == 0 || self.page_rows == 0 {
            return Err(invalid!("row groups and pages must be allowed a row"));
        }
        if leaves == 0 || self.columns.len() != leaves {
            return Err(invalid!("{leaves} columns have {} options", self.columns.len()));
        }
        Ok(())
    }
}
