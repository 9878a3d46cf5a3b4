//! The native half of `dev.fusion.api.ParquetOutput`.

use crate::errors::entry;
use crate::handles::{self, PARQUET_OUTPUTS, POOLS};
use crate::lock;
use crate::run::pick;
use crate::wire::{Reader, malformed};
use fusion::parquet::write::{Codec, ColumnOptions, WriteOptions, Writer};
use fusion::{Batch, Column, Result};
use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass};
use jni::sys::{jint, jlong};
use std::sync::Arc;

pub struct ParquetOutput {
    writer: Writer,
    /// Positions among the columns that are added.
    written: Vec<usize>,
    key: Vec<usize>,
    /// The key of the file's first row.
    first: Option<Vec<Option<Vec<u8>>>>,
    /// The piece that Java is reading, and how much of it is read.
    piece: (Vec<u8>, usize),
}

/// The bytes of one value of a flat column.
fn bits(column: &Column, row: usize) -> Option<&[u8]> {
    let width = column.data_type().width();
    match column.validity().is_none_or(|validity| validity[row] != 0) {
        true if column.data_type().is_view() => Some(column.bytes(row)),
        true => Some(&column.data()[row * width..][..width]),
        false => None,
    }
}

/// How many rows from the first have the bits `key`.
fn run_length(column: &Column, key: Option<&[u8]>) -> usize {
    let width = column.data_type().width();
    let repeats = |bytes: &[u8], step: usize| bytes[step..] == bytes[..bytes.len() - step];
    // Most batches lie within one run, which two comparisons of memory show.
    let is_uniform =
        repeats(column.data(), width) && column.validity().is_none_or(|own| repeats(own, 1));
    let checked = if is_uniform { 1 } else { column.len() };
    (0..checked).find(|&row| bits(column, row) != key).unwrap_or(column.len())
}

impl ParquetOutput {
    fn new(mut wire: Reader) -> Result<ParquetOutput> {
        let pool = POOLS.get(wire.get()?)?;
        let (written, key) = (wire.list(Reader::count)?, wire.list(Reader::count)?);
        let template = wire.bytes()?;
        let options = WriteOptions {
            codec: match (wire.count()?, wire.get()?) {
                (0, _) => Codec::Uncompressed,
                (1, _) => Codec::Snappy,
                (2, _) => Codec::Gzip,
                (3, level) => Codec::Zstd(level),
                (4, _) => Codec::Lz4Raw,
                _ => return Err(malformed()),
            },
            group_bytes: wire.get::<u64>()? as usize,
            group_rows: wire.count()?,
            page_bytes: wire.count()?,
            page_rows: wire.count()?,
            dictionary_bytes: wire.count()?,
            index_length: wire.count()?,
            statistics_length: wire.count()?,
            checksums: wire.flag()?,
            refuse_old_datetimes: wire.flag()?,
            refuse_old_int96: wire.flag()?,
            columns: wire.list(|own| {
                Ok(ColumnOptions { dictionary: own.flag()?, bloom_bytes: own.count()? })
            })?,
        };
        let writer = Writer::new(template, options, &pool)?;
        Ok(ParquetOutput { writer, written, key, first: None, piece: (Vec::new(), 0) })
    }

    /// Adds the first rows of `batch` that have the file's key, and gives their number.
    fn add(&mut self, batch: &Batch) -> Result<usize> {
        if batch.rows == 0 {
            return Ok(0);
        }
        let key: Vec<Column> =
            pick(&batch.columns, &self.key)?.iter().map(Column::flatten).collect();
        let first = self
            .first
            .get_or_insert_with(|| key.iter().map(|own| bits(own, 0).map(Vec::from)).collect());
        let runs = key.iter().zip(first).map(|(own, first)| run_length(own, first.as_deref()));
        let rows = runs.fold(batch.rows, usize::min);
        let columns = pick(&batch.columns, &self.written)?;
        self.writer.push(&Batch { rows: batch.rows, columns }.slice(0, rows))?;
        Ok(rows)
    }

    /// At most `most` of the file's next bytes.
    fn read(&mut self, most: usize) -> &[u8] {
        if self.piece.1 == self.piece.0.len() {
            self.piece = (self.writer.pop().unwrap_or_default(), 0);
        }
        let (piece, start) = (&self.piece.0, self.piece.1);
        self.piece.1 = piece.len().min(start + most);
        &piece[start..self.piece.1]
    }
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_ParquetOutput_open(
    mut env: EnvUnowned,
    _: JClass,
    options: JByteArray,
) -> jlong {
    entry(&mut env, |env| {
        let output = ParquetOutput::new(Reader(&env.convert_byte_array(&options)?))?;
        Ok(PARQUET_OUTPUTS.insert(Arc::new(output.into())))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_ParquetOutput_addRows(
    mut env: EnvUnowned,
    _: JClass,
    file: jlong,
    from: jlong,
    first: jint,
    rows: jint,
) -> jint {
    entry(&mut env, |_| {
        let batch =
            handles::with_run(from, |run| run.batch())?.slice(first as usize, rows as usize);
        Ok(lock(&*PARQUET_OUTPUTS.get(file)?).add(&batch)? as jint)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_ParquetOutput_end(
    mut env: EnvUnowned,
    _: JClass,
    file: jlong,
) {
    entry(&mut env, |_| Ok(lock(&*PARQUET_OUTPUTS.get(file)?).writer.finish()?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_ParquetOutput_read(
    mut env: EnvUnowned,
    _: JClass,
    file: jlong,
    buffer: JByteArray,
) -> jint {
    entry(&mut env, |env| {
        let file = PARQUET_OUTPUTS.get(file)?;
        let mut file = lock(&file);
        let bytes = file.read(buffer.len(env)?);
        buffer.set_region(env, 0, bytemuck::cast_slice(bytes))?;
        Ok(bytes.len() as jint)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_ParquetOutput_free(
    mut env: EnvUnowned,
    _: JClass,
    file: jlong,
) {
    entry(&mut env, |_| Ok(PARQUET_OUTPUTS.remove(file)?))
}
