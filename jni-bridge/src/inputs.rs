//! The tables and parameters that `dev.fusion.api.Inputs` binds.

mod storage;

use crate::calendar::JvmRebase;
use crate::checksums::CheckedFiles;
use crate::plans::Plan;
use crate::stream::Stream;
use crate::wire::{Reader, malformed};
use fusion::parquet::{
    ColumnRule, DeletedRows, LegacyCalendar, Lookup, ParquetTable, ReadOptions, Split, Storage,
};
use fusion::runtime::{
    Column, JoinCache, Part, Position, RangeTable, ScanRequest, Selection, Source, Table,
};
use fusion::{Error, Inputs, Pool, Result, Scalar};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use storage::JvmStorage;

const PARAMETER: u8 = 0;
const STREAM: u8 = 1;
const PARQUET: u8 = 2;
const SHARED: u8 = 3;
const RANGE: u8 = 4;
const POOL: u8 = 5;

/// A table whose rows are a range, or in Parquet files that can be read, or else from the JVM.
#[derive(Clone)]
pub struct Input {
    pub stream: Stream,
    files: Option<ParquetTable>,
    range: Option<RangeTable>,
    rows_read: Arc<AtomicU64>,
    joins: Option<Arc<JoinCache>>,
}

pub fn read(bindings: &[u8], plan: &Plan) -> Result<(Inputs, Vec<Input>, Pool)> {
    let mut pool = Pool::default();
    let ((mut bound, tables), parameters) = (plan.presets()?, plan.compiled().parameters());
    let (mut reader, mut inputs) = (Reader(bindings), Vec::new());
    while !reader.0.is_empty() {
        match reader.get::<u8>()? {
            PARAMETER => {
                let (name, value) = (reader.count()?.to_string(), reader.value()?);
                if parameters.iter().any(|parameter| parameter.name == name) {
                    bound = bound.parameter(name, value);
                }
            }
            kind @ (STREAM | PARQUET | SHARED | RANGE) => {
                let (name, stream) = (reader.text()?, Stream::new(reader.list(Reader::text)?));
                let files = (kind == PARQUET).then(|| files(&mut reader)).transpose()?;
                let joins = (kind == SHARED)
                    .then(|| reader.text().map(crate::shared::joins))
                    .transpose()?;
                let range = (kind == RANGE).then(|| range(&mut reader)).transpose()?;
                let input = Input { stream, files, range, joins, rows_read: Arc::default() };
                bound = bound.table(*tables.get(inputs.len()).unwrap_or(&&*name), input.clone());
                inputs.push(input);
            }
            POOL => pool = crate::handles::POOLS.get(reader.get()?)?,
            _ => return Err(malformed()),
        }
    }
    Ok((bound.pool(pool.clone()).host(crate::strides::Jvm), inputs, pool))
}

fn range(reader: &mut Reader) -> Result<RangeTable> {
    Ok(RangeTable { first: reader.get()?, step: reader.get()?, count: reader.get()? })
}

fn column_rule(reader: &mut Reader, only_ids: bool) -> Result<ColumnRule> {
    let (name, is_row_index) = (reader.text()?, reader.flag()?);
    let is_required = reader.flag()?;
    let lookup = match reader.value()? {
        _ if is_row_index => Lookup::RowIndex,
        Scalar::Int(id) if only_ids && is_required => Lookup::RequiredFieldId(id as i32),
        Scalar::Int(id) if only_ids => Lookup::OnlyFieldId(id as i32),
        Scalar::Int(id) => Lookup::FieldId(id as i32),
        _ => Lookup::Name,
    };
    Ok(ColumnRule { name, lookup, default: reader.value()? })
}

fn storage(number: i32) -> Result<Arc<dyn Storage>> {
    if number < 0 {
        return Ok(Arc::new(CheckedFiles));
    }
    Ok(Arc::new(JvmStorage::bound(number).map_err(|error| Error::Invalid(error.to_string()))?))
}

fn files(reader: &mut Reader) -> Result<ParquetTable> {
    let flags = reader.list(Reader::text)?;
    let has = |flag: &str| flags.iter().any(|own| own == flag);
    let (datetime, int96) = (reader.text()?.parse()?, reader.text()?.parse()?);
    let mut options = ReadOptions {
        storage: storage(reader.get()?)?,
        timestamp_rebase: reader.flag()?.then(|| Arc::new(JvmRebase) as _),
        columns: reader.list(|reader| column_rule(reader, has("ONLY_FIELD_IDS")))?,
        require_field_ids: has("REQUIRE_FIELD_IDS"),
        refuse_longer_integers: has("REFUSE_LONGER_INTEGERS"),
        refuse_conversions: has("REFUSE_CONVERSIONS"),
        refuse_foreign_int96: has("REFUSE_FOREIGN_INT96"),
        skip_missing_files: has("SKIP_MISSING_FILES"),
        ..ReadOptions::spark(has("CASE_SENSITIVE"), datetime, int96)
    };
    if has("NEVER_REBASE") {
        options.calendar = LegacyCalendar::Ignore;
    }
    let splits = reader.list(|reader| {
        let (path, start, length) = (reader.text()?, reader.get::<u64>()?, reader.get()?);
        let constants = reader.list(|reader| Ok((reader.text()?, reader.value()?)))?;
        let range = Some(start..start.saturating_add(length));
        Ok((Split { path: path.into(), range, constants }, DeletedRows(reader.bytes()?.into())))
    })?;
    Ok(ParquetTable::with_deletions(splits, options))
}

impl Input {
    /// The rows and bytes that were read from files, then those that were pruned.
    pub fn counts(&self) -> [u64; 4] {
        let counters = self.files.as_ref().map(ParquetTable::counters);
        let [bytes, rows_pruned, bytes_pruned] = counters.map_or([0; 3], |own| {
            [&own.bytes_read, &own.rows_pruned, &own.bytes_pruned].map(|counter| counter.get())
        });
        [self.rows_read.load(Ordering::Relaxed), bytes, rows_pruned, bytes_pruned]
    }
}

impl Table for Input {
    fn joins(&self) -> Option<&JoinCache> {
        self.joins.as_deref()
    }

    fn scan(&self, request: &ScanRequest, _: usize) -> Result<Vec<Box<dyn Source>>> {
        // For a damaged footer too: the JVM's reader has its own error, and raises it in its turn.
        let files = self.files.as_ref().filter(|files| files.check(request).is_ok());
        let table: &dyn Table = match (files, &self.range) {
            (Some(files), _) => files,
            (None, Some(range)) => range,
            (None, None) => return Ok(vec![Box::new(self.stream.source(&request.columns)?)]),
        };
        let counted =
            |inner| Box::new(CountedSource { inner, rows_read: self.rows_read.clone() }) as _;
        Ok(table.scan(request, 1)?.into_iter().map(counted).collect())
    }
}

/// Counts the rows of a Parquet scan or a range, and marks its errors as those of a file.
struct CountedSource {
    inner: Box<dyn Source>,
    rows_read: Arc<AtomicU64>,
}

impl Source for CountedSource {
    fn advance(&mut self) -> Result<Option<Position>> {
        let position = self.inner.advance().map_err(unreadable)?;
        self.rows_read.fetch_add(position.map_or(0, |batch| batch.rows as u64), Ordering::Relaxed);
        Ok(position)
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        self.inner.column(index, selection).map_err(unreadable)
    }

    fn part(
        &mut self,
        index: usize,
        part: &Part,
        selection: Option<&Selection>,
    ) -> Result<Option<Column>> {
        self.inner.part(index, part, selection).map_err(unreadable)
    }

    fn bytes(&self) -> usize {
        self.inner.bytes()
    }
}

fn unreadable(error: Error) -> Error {
    match error {
        Error::Io { .. } | Error::Internal(_) => error,
        _ => Error::Io { kind: std::io::ErrorKind::InvalidData, message: error.to_string() },
    }
}
