//! Lays out row groups, and ends the file with their page indexes and metadata.

use super::chunk::{Chunk, DATA_PAGE, DICTIONARY_PAGE, PLAIN, PLAIN_DICTIONARY, RLE};
use super::compact::{self, Fields, Kind};
use super::{Output, WriteOptions};
use crate::guarded;
use crate::thrift::{STRUCT, Walker};
use fusion_core::{Result, invalid, unsupported};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::{ColumnDescriptor, SchemaDescPtr};
use std::ops::Range;

pub const MAGIC: &[u8] = b"PAR1";

pub struct Footer {
    pub schema: SchemaDescPtr,
    /// The template's bytes before its count of rows, and after its row groups.
    ends: [Vec<u8>; 2],
    groups: Vec<Group>,
    pub memory: usize,
}

struct Group {
    rows: usize,
    place: Range<usize>,
    raw_size: usize,
    chunks: Vec<Written>,
}

/// What remains of a column chunk.
struct Written {
    start: usize,
    metadata: Vec<u8>,
    /// The offset index and the column index, until they are in the file.
    indexes: [Option<Vec<u8>>; 2],
    places: [Option<Range<usize>>; 2],
}

fn append(bytes: Vec<u8>, output: &mut Output) -> Range<usize> {
    let start = output.position;
    output.push(bytes);
    start..output.position
}

impl Footer {
    pub fn new(template: &[u8]) -> Result<Footer> {
        let empty = guarded("the template", || ParquetMetaDataReader::decode_metadata(template))?;
        // Where the fields 2 and 4 end: the schema, and the row groups.
        let mut cuts = [None; 2];
        let walk = Walker::new(template).fields(STRUCT, |walker, id, kind| {
            walker.skip(kind)?;
            if let 2 | 4 = id {
                cuts[usize::from(id == 4)] = Some(template.len() - walker.rest.len());
            }
            Ok(())
        });
        let (Ok(()), [Some(head), Some(tail)]) = (walk, cuts) else {
            return Err(invalid!("the template lacks a schema or a list of row groups"));
        };
        let schema = empty.file_metadata().schema_descr_ptr();
        let ends = [template[..head].to_vec(), template[tail..].to_vec()];
        Ok(Footer { schema, ends, groups: Vec::new(), memory: 0 })
    }

    /// Writes the chunks, and then their Bloom filters.
    pub fn add_group(
        &mut self,
        mut chunks: Vec<Chunk>,
        rows: usize,
        options: &WriteOptions,
        output: &mut Output,
    ) -> Result<()> {
        let (first, mut starts) = (output.position, Vec::new());
        for chunk in &mut chunks {
            let start = output.position;
            chunk.dictionary.take().into_iter().for_each(|page| output.push(page));
            starts.push([start, output.position]);
            chunk.pages.drain(..).for_each(|page| output.push(page));
        }
        let raw_size = chunks.iter().map(|chunk| chunk.raw_size).sum();
        let mut group = Group { rows, place: first..output.position, raw_size, chunks: Vec::new() };
        for ((chunk, starts), leaf) in chunks.iter().zip(starts).zip(self.schema.columns()) {
            let mut bloom = None;
            if let Some(filter) = &chunk.bloom {
                let mut bytes = Vec::new();
                guarded("a Bloom filter", || filter.write(&mut bytes))?;
                bloom = Some(append(bytes, output));
            }
            let metadata =
                compact::encoded(|own| describe(chunk, leaf, starts, bloom, options, own));
            let indexes = [Some(chunk.offset_index(starts[1])), chunk.column_index()];
            self.memory += metadata.len() + indexes.iter().flatten().map(Vec::len).sum::<usize>();
            group.chunks.push(Written {
                start: starts[0],
                metadata,
                indexes,
                places: [None, None],
            });
        }
        self.groups.push(group);
        Ok(())
    }

    pub fn write(&mut self, output: &mut Output) -> Result<()> {
        for which in [1, 0] {
            for chunk in self.groups.iter_mut().flat_map(|group| &mut group.chunks) {
                chunk.places[which] = chunk.indexes[which].take().map(|own| append(own, output));
            }
        }
        let [mut bytes, tail] = std::mem::take(&mut self.ends);
        let mut file = Fields::after(2, &mut bytes);
        file.i64(3, self.groups.iter().map(|group| group.rows).sum());
        file.structures(4, &self.groups, |fields, group| {
            fields.structures(1, &group.chunks, |fields, chunk| {
                fields.i64(2, chunk.start);
                fields.start(3, Kind::Struct).extend_from_slice(&chunk.metadata);
                locate(fields, 4, &chunk.places[0]);
                locate(fields, 6, &chunk.places[1]);
            });
            fields.i64(2, group.raw_size);
            fields.i64(3, group.rows);
            fields.i64(5, group.place.start);
            fields.i64(6, group.place.len());
        });
        bytes.extend(tail);
        let length = i32::try_from(bytes.len()).map_err(|_| unsupported!("a footer of 2 GiB"))?;
        bytes.extend(length.to_le_bytes().iter().chain(MAGIC));
        output.push(bytes);
        Ok(())
    }
}

/// An offset under `id`, and a length under the next.
fn locate(fields: &mut Fields, id: u8, place: &Option<Range<usize>>) {
    if let Some(place) = place {
        fields.i64(id, place.start);
        fields.i32(id + 1, place.len() as i32);
    }
}

/// Writes Parquet's `ColumnMetaData`.
fn describe(
    chunk: &Chunk,
    leaf: &ColumnDescriptor,
    [start, data_start]: [usize; 2],
    bloom: Option<Range<usize>>,
    options: &WriteOptions,
    fields: &mut Fields,
) {
    let mut pages = vec![
        (DICTIONARY_PAGE, PLAIN_DICTIONARY, usize::from(start < data_start)),
        (DATA_PAGE, PLAIN_DICTIONARY, chunk.coded_pages),
        (DATA_PAGE, PLAIN, chunk.entries.len() - chunk.coded_pages),
    ];
    pages.retain(|&(_, _, count)| count > 0);
    let mut encodings: Vec<i32> = pages.iter().map(|page| page.1).chain([RLE]).collect();
    encodings.dedup();
    fields.i32(1, leaf.physical_type() as i32);
    fields.list(2, Kind::I32, &encodings, |out, &own| compact::integer(out, own.into()));
    fields.list(3, Kind::Binary, leaf.path().parts(), |out, own| {
        compact::binary(out, own.as_bytes())
    });
    fields.i32(4, options.codec.id());
    fields.i64(5, chunk.count);
    fields.i64(6, chunk.raw_size);
    fields.i64(7, chunk.size);
    fields.i64(9, data_start);
    if start < data_start {
        fields.i64(11, start);
    }
    fields
        .structure(12, |own| chunk.statistics.write(chunk.format, options.statistics_length, own));
    fields.structures(13, &pages, |own, &(kind, encoding, count)| {
        own.i32(1, kind);
        own.i32(2, encoding);
        own.i32(3, count as i32);
    });
    locate(fields, 14, &bloom);
}
