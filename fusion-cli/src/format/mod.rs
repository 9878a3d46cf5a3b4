//! The formats of a result.

mod csv;
mod json;
mod table;
mod value;

pub use table::{Table, printable};

use anyhow::Result;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use fusion::arrow_array::RecordBatch;
use fusion::arrow_schema::{Fields, Schema, SchemaRef};
use parquet::arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions};
use parquet::{basic::Compression, file::properties::WriterProperties};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::BufWriter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns, to read
    Table,
    /// RFC 4180 with a header. NULL is nothing, and the empty string is ""
    Csv,
    /// An array with an object for each row
    Json,
    /// An object for each row, one to a line
    #[value(alias = "ndjson")]
    Jsonl,
    /// Compressed with Snappy
    Parquet,
    /// Arrow's IPC file format
    Arrow,
    /// Arrow's IPC stream format
    #[value(alias = "arrows")]
    ArrowStream,
}

impl Format {
    pub fn from_extension(extension: &OsStr) -> Option<Format> {
        match &*extension.to_str()?.to_lowercase() {
            "txt" => Some(Format::Table),
            "parq" | "pq" => Some(Format::Parquet),
            "feather" | "ipc" => Some(Format::Arrow),
            other => clap::ValueEnum::from_str(other, false).ok(),
        }
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Format::Parquet | Format::Arrow | Format::ArrowStream)
    }
}

/// Writes batches as they come. One that is dropped before `finish` leaves its output unfinished.
pub trait Writer {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<()>;
}

/// A writer that holds at most about `buffer` bytes of rows.
pub fn writer<'a>(
    format: Format,
    file: &'a File,
    schema: &SchemaRef,
    buffer: usize,
) -> Result<Box<dyn Writer + 'a>> {
    Ok(match format {
        Format::Table => Box::new(Table::new(file, schema)),
        Format::Csv => Box::new(csv::Csv::new(file, schema)),
        Format::Json => Box::new(json::Json::new(file, schema, true)),
        Format::Jsonl => Box::new(json::Json::new(file, schema, false)),
        Format::Parquet => Box::new(Parquet::new(file, schema, buffer)?),
        Format::Arrow => Box::new(FileWriter::try_new_buffered(file, schema)?),
        Format::ArrowStream => Box::new(StreamWriter::try_new_buffered(file, schema)?),
    })
}

/// The names of `fields`, for formats in which each must differ: a second `a` becomes `a_1`.
fn distinct_names(fields: &Fields) -> Vec<String> {
    let mut taken: HashSet<String> = fields.iter().map(|field| field.name().clone()).collect();
    let mut seen = HashSet::new();
    let distinct = |name: &'_ String| {
        let mut numbered = (1..).map(|number| format!("{name}_{number}"));
        let is_repeat = !seen.insert(name.clone());
        let other = is_repeat.then(|| numbered.find(|other| taken.insert(other.clone())));
        other.flatten().unwrap_or_else(|| name.clone())
    };
    fields.iter().map(|field| field.name()).map(distinct).collect()
}

impl Writer for FileWriter<BufWriter<&File>> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(FileWriter::write(self, batch)?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        FileWriter::finish(&mut self)?;
        Ok(self.flush()?)
    }
}

impl Writer for StreamWriter<BufWriter<&File>> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(StreamWriter::write(self, batch)?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        StreamWriter::finish(&mut self)?;
        Ok(self.flush()?)
    }
}

struct Parquet<'a> {
    writer: ArrowWriter<&'a File>,
    schema: SchemaRef,
    buffer: usize,
}

impl<'a> Parquet<'a> {
    fn new(file: &'a File, schema: &Schema, buffer: usize) -> Result<Self> {
        anyhow::ensure!(!schema.fields().is_empty(), "Parquet cannot hold rows without columns");
        let fields = schema.fields().iter().zip(distinct_names(schema.fields()));
        let fields = fields.map(|(field, name)| field.as_ref().clone().with_name(name));
        let schema = SchemaRef::new(Schema::new(fields.collect::<Fields>()));
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        // Arrow's schema would tell readers to use string views, which many cannot.
        let options =
            ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(file, schema.clone(), options)?;
        Ok(Parquet { writer, schema, buffer })
    }
}

impl Writer for Parquet<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), batch.columns().to_vec())?)?;
        if self.writer.in_progress_size() >= self.buffer {
            self.writer.flush()?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(self.writer.close().map(drop)?)
    }
}
