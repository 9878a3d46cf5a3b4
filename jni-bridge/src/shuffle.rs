//! A run's result as shuffle blocks: the native half of `dev.fusion.api.Shuffle`.

use crate::arrays::longs;
use crate::errors::entry;
use crate::handles;
use crate::wire::{Reader, malformed};
use fusion::runtime::shuffle::{Partitioning, Writer, WriterOptions};
use fusion::{Column, DataType, Error, Result, SortOrder};
use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass, JLongArray};
use jni::sys::{jint, jlong};
use std::fs::OpenOptions;
use std::io::{BufWriter, Write};

const HASH: u8 = 0;
const RANGE: u8 = 1;
const ROUND_ROBIN: u8 = 2;

/// Shorter runs of blocks are joined before they are written.
const WRITE_BYTES: usize = 64 << 10;

/// The writer that `description` asks for, of rows with these types.
pub fn writer(description: &[u8], types: &[DataType]) -> Result<Writer> {
    let reader = &mut Reader(description);
    let partitioning = match reader.get::<u8>()? {
        HASH => Partitioning::Hash(reader.list(Reader::count)?),
        RANGE => Partitioning::Range(reader.list(|reader| range_key(reader, types))?),
        ROUND_ROBIN => Partitioning::RoundRobin(reader.count()?),
        _ => return Err(malformed()),
    };
    let options = WriterOptions {
        partitions: reader.count()?,
        columns: reader.count()?,
        memory: reader.count()?,
        compress: reader.flag()?,
    };
    Writer::new(types.to_vec(), partitioning, options)
}

fn range_key(reader: &mut Reader, types: &[DataType]) -> Result<(usize, SortOrder, Column)> {
    let key = reader.count()?;
    let of = *types.get(key).ok_or_else(malformed)?;
    let (descending, nulls_first) = (reader.flag()?, reader.flag()?);
    let bounds = reader.list(|reader| {
        let value = reader.value()?;
        value.check(of).map(|()| Column::scalar(&value, of))
    })?;
    Ok((key, SortOrder { descending, nulls_first }, Column::concat(of, &bounds)))
}

fn sizes(writer: &Writer) -> Vec<i64> {
    let partitions = 0..writer.partitions();
    let bytes = partitions.clone().map(|p| writer.blocks(p).map(<[u8]>::len).sum());
    let rows = partitions.map(|p| writer.rows(p));
    bytes.chain(rows).chain([writer.string_bytes()]).map(|size| size as i64).collect()
}

fn append(writer: &Writer, path: &str) -> std::io::Result<()> {
    let file = OpenOptions::new().append(true).create(true).open(path)?;
    let mut file = BufWriter::with_capacity(WRITE_BYTES, file);
    let mut runs = (0..writer.partitions()).flat_map(|partition| writer.blocks(partition));
    runs.try_for_each(|blocks| file.write_all(blocks))?;
    file.flush()
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_shuffle(
    mut env: EnvUnowned,
    _: JClass,
    handle: jlong,
    description: JByteArray,
) {
    entry(&mut env, |env| {
        let description = env.convert_byte_array(&description)?;
        Ok(handles::with_run(handle, |run| run.shuffle(&description))?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_blockSizes<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass,
    handle: jlong,
) -> JLongArray<'local> {
    entry(&mut env, |env| {
        let sizes = handles::with_run(handle, |run| run.blocks().map(sizes))?;
        Ok(longs(env, &sizes)?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_blocks<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass,
    handle: jlong,
    partition: jint,
) -> JByteArray<'local> {
    entry(&mut env, |env| {
        let bytes = handles::with_run(handle, |run| match (run.blocks()?, partition as usize) {
            (writer, p) if p < writer.partitions() => {
                Ok(writer.blocks(p).collect::<Vec<_>>().concat())
            }
            _ => Err(Error::Invalid(format!("there is no partition {partition}"))),
        })?;
        Ok(env.byte_array_from_slice(&bytes)?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_appendBlocks(
    mut env: EnvUnowned,
    _: JClass,
    handle: jlong,
    path: JByteArray,
) {
    entry(&mut env, |env| {
        let path = String::from_utf8_lossy(&env.convert_byte_array(&path)?).into_owned();
        let failed = |error: std::io::Error| Error::Io {
            kind: error.kind(),
            message: format!("cannot write {path}: {error}"),
        };
        Ok(handles::with_run(handle, |run| append(run.blocks()?, &path).map_err(failed))?)
    })
}
