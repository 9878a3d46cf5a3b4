//! CSV in which NULL is an empty field and the empty string is `""`.

use super::{Writer, value};
use anyhow::Result;
use fusion::arrow_array::RecordBatch;
use fusion::arrow_schema::Schema;
use std::{fs::File, io::Write};

pub struct Csv<'a> {
    file: &'a File,
    /// The header waits here, so that a run which fails at once writes nothing.
    pending: String,
}

impl<'a> Csv<'a> {
    pub fn new(file: &'a File, schema: &Schema) -> Self {
        let mut pending = String::new();
        for (at, field) in schema.fields().iter().enumerate() {
            pending.extend((at > 0).then_some(','));
            add_field(&mut pending, |out| out.push_str(field.name()));
        }
        Csv { file, pending: pending + "\n" }
    }
}

/// Quotes the field if a reader could split it, trim it, or take it for NULL.
fn add_field(out: &mut String, print: impl FnOnce(&mut String)) {
    let start = out.len();
    print(out);
    let text = &out[start..];
    let is_padded = text.starts_with([' ', '\t', '\u{feff}']) || text.ends_with([' ', '\t']);
    if text.is_empty() || is_padded || text.bytes().any(|byte| b",\"\r\n".contains(&byte)) {
        let escaped = text.replace('"', "\"\"");
        out.truncate(start);
        out.extend(["\"", &escaped, "\""]);
    }
}

impl Writer for Csv<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = batch.columns().iter().map(|array| Ok((array.nulls(), value::text(array)?)));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            for (at, (nulls, print)) in columns.iter().enumerate() {
                self.pending.extend((at > 0).then_some(','));
                if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                    add_field(&mut self.pending, |out| print(row, out));
                }
            }
            self.pending.push('\n');
        }
        self.file.write_all(self.pending.as_bytes())?;
        self.pending.clear();
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        Ok(self.file.write_all(self.pending.as_bytes())?)
    }
}
