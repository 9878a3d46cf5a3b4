//! JSON with an object on each line, within one array or not.

use super::{Writer, value};
use anyhow::Result;
use fusion::arrow_array::RecordBatch;
use fusion::arrow_schema::{Fields, Schema};
use std::{fs::File, io::Write};

pub struct Json<'a> {
    file: &'a File,
    fields: Fields,
    is_array: bool,
    has_rows: bool,
    text: String,
}

impl<'a> Json<'a> {
    pub fn new(file: &'a File, schema: &Schema, is_array: bool) -> Self {
        let fields = schema.fields().clone();
        Json { file, fields, is_array, has_rows: false, text: String::new() }
    }
}

impl Writer for Json<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let print = value::object(&self.fields, batch.columns())?;
        self.text.clear();
        for row in 0..batch.num_rows() {
            if self.is_array {
                self.text.push_str(if self.has_rows { ",\n" } else { "[\n" });
            }
            print(row, &mut self.text);
            self.text.extend((!self.is_array).then_some('\n'));
            self.has_rows = true;
        }
        Ok(self.file.write_all(self.text.as_bytes())?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.is_array {
            self.file.write_all(if self.has_rows { b"\n]\n" } else { b"[]\n" })?;
        }
        Ok(())
    }
}
