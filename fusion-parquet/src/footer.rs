//! A file's metadata.

use crate::storage::Input;
use crate::thrift::{STRUCT, Stop, Walker};
use crate::{guarded, table::lock};
use fusion_core::{Result, invalid, unsupported};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use std::sync::{Arc, Mutex};
use std::{collections::VecDeque, ops::Range};

/// The `parquet` crate builds the schema by recursion.
const MAX_SCHEMA_DEPTH: usize = 200;

/// The process keeps the last few decoded footers of these sizes.
const REMEMBERED_BYTES: Range<usize> = 64 << 10..4 << 20;
const REMEMBERED_FOOTERS: usize = 4;

/// An open file and its metadata.
pub struct Footer {
    pub input: Input,
    pub metadata: Arc<ParquetMetaData>,
    decoded: Arc<Decoded>,
}

struct Decoded {
    bytes: Vec<u8>,
    metadata: Arc<ParquetMetaData>,
    stated_group_sizes: Vec<Option<i64>>,
}

impl Decoded {
    /// Every split of a large file has the same footer, and decoding it can take as long as a fifth
    /// of the split's scan. Footers are known by their bytes, so a rewritten file is read afresh.
    fn of(bytes: Vec<u8>) -> Result<Arc<Self>> {
        static RECENT: Mutex<VecDeque<Arc<Decoded>>> = Mutex::new(VecDeque::new());
        if let Some(known) = lock(&RECENT).iter().find(|known| known.bytes == bytes) {
            return Ok(known.clone());
        }
        let survey = Survey::of(&bytes).map_err(|_| invalid!("the footer is damaged"))?;
        if survey.encrypted {
            return Err(unsupported!("the file is encrypted"));
        }
        if survey.schema_depth > MAX_SCHEMA_DEPTH {
            return Err(unsupported!("the schema is nested more than {MAX_SCHEMA_DEPTH} deep"));
        }
        let metadata = guarded("the footer", || ParquetMetaDataReader::decode_metadata(&bytes))?;
        let decoded = Arc::new(Decoded {
            bytes,
            metadata: Arc::new(metadata),
            stated_group_sizes: survey.group_sizes,
        });
        if REMEMBERED_BYTES.contains(&decoded.bytes.len()) {
            let mut recent = lock(&RECENT);
            recent.truncate(REMEMBERED_FOOTERS - 1);
            recent.push_front(decoded.clone());
        }
        Ok(decoded)
    }
}

impl Footer {
    pub fn read(input: Input) -> Result<Self> {
        let Some(room) = input.size.checked_sub(12) else {
            return Err(invalid!("not a Parquet file: it has only {} bytes", input.size));
        };
        let mut tail = [[0; 4]; 2];
        input.read_at(input.size - 8, tail.as_flattened_mut())?;
        let len = u64::from(u32::from_le_bytes(tail[0]));
        match &tail[1] {
            b"PAR1" if len <= room => {}
            b"PAR1" => return Err(invalid!("the footer of {len} bytes is longer than the file")),
            b"PARE" => return Err(unsupported!("the file is encrypted")),
            _ => return Err(invalid!("not a Parquet file, or cut short: it does not end in PAR1")),
        }
        let bytes = input.read(input.size - 8 - len, len)?;
        let decoded = Decoded::of(bytes)?;
        Ok(Footer { input, metadata: decoded.metadata.clone(), decoded })
    }

    /// The byte that decides which split has a row group. It is exactly parquet-mr's, since Spark's
    /// own reader may take the other splits of the file.
    pub fn midpoint(&self, group: usize) -> u64 {
        let columns = self.metadata.row_group(group).columns();
        let start = columns.first().map_or(0, |first| {
            first.data_page_offset().min(first.dictionary_page_offset().unwrap_or(i64::MAX))
        });
        let summed = || columns.iter().fold(0i64, |sum, c| sum.saturating_add(c.compressed_size()));
        let size =
            self.decoded.stated_group_sizes.get(group).copied().flatten().unwrap_or_else(summed);
        start.saturating_add(size / 2) as u64
    }

    /// Where a column chunk's pages are.
    pub fn pages(&self, chunk: &ColumnChunkMetaData) -> Result<Range<u64>> {
        // Some writers give 0 for a dictionary that is absent.
        let dictionary = chunk.dictionary_page_offset().filter(|&offset| offset > 0);
        let start = chunk.data_page_offset().min(dictionary.unwrap_or(i64::MAX));
        let end = start.saturating_add(chunk.compressed_size());
        if start < 4 || end < start || end as u64 > self.input.size {
            return Err(invalid!("its pages, at bytes {start} to {end}, lie outside the file"));
        }
        // Before 1.2.9, parquet-mr left the dictionary's header out of the size.
        let writer = self.writer();
        let early = ["1.0.", "1.1.", "1.2."].iter().any(|version| {
            writer.strip_prefix("parquet-mr version ").is_some_and(|v| v.starts_with(version))
        });
        let unstated = if early || writer == "parquet-mr" { 100 } else { 0 };
        Ok(start as u64..self.input.size.min(end as u64 + unstated))
    }

    pub fn writer(&self) -> &str {
        self.metadata.file_metadata().created_by().unwrap_or_default()
    }

    pub fn is_by_parquet_mr(&self) -> bool {
        self.writer().starts_with("parquet-mr")
    }

    /// One of the values that the writer has added to the footer.
    pub fn value_of(&self, key: &str) -> Option<&str> {
        let pairs = self.metadata.file_metadata().key_value_metadata()?;
        pairs.iter().rfind(|pair| pair.key == key)?.value.as_deref()
    }
}

/// What the `parquet` crate does not report of a footer. The walk also proves that every count in
/// it is backed by bytes, before the crate allocates by them.
#[derive(Default)]
struct Survey {
    encrypted: bool,
    schema_depth: usize,
    group_sizes: Vec<Option<i64>>,
}

impl Survey {
    fn of(footer: &[u8]) -> Result<Self, Stop> {
        let mut survey = Survey::default();
        // For each open group of the schema, the children still to come.
        let mut open: Vec<i64> = Vec::new();
        Walker::new(footer).fields(STRUCT, |walker, id, kind| match id {
            2 => walker.elements(kind, |walker, kind| {
                let children = integer_field(walker, kind, 5)?.unwrap_or(0);
                if let Some(siblings) = open.last_mut() {
                    *siblings -= 1;
                }
                open.push(children);
                survey.schema_depth = survey.schema_depth.max(open.len());
                while open.pop_if(|left| *left == 0).is_some() {}
                if children < 0 { Err(Stop::Malformed) } else { Ok(()) }
            }),
            4 => walker.elements(kind, |walker, kind| {
                integer_field(walker, kind, 6).map(|size| survey.group_sizes.push(size))
            }),
            _ => {
                survey.encrypted |= id == 8;
                walker.skip(kind)
            }
        })?;
        if open.is_empty() { Ok(survey) } else { Err(Stop::Malformed) }
    }
}

/// Passes over a struct, keeping one field.
fn integer_field(
    walker: &mut Walker<'_>,
    kind: crate::thrift::Kind,
    wanted: i64,
) -> Result<Option<i64>, Stop> {
    let mut value = None;
    walker.fields(kind, |walker, id, kind| match id == wanted {
        true => walker.integer(kind).map(|found| value = Some(found)),
        false => walker.skip(kind),
    })?;
    Ok(value)
}
