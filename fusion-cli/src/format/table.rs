//! Aligned columns. Rows are held back a page at a time, and a later page may widen a column.

use super::{Writer, value};
use anyhow::Result;
use fusion::arrow_array::RecordBatch;
use fusion::arrow_schema::Schema;
use std::borrow::Cow;
use std::io::Write;
use unicode_width::UnicodeWidthStr;

const PAGE_BYTES: usize = 4 << 20;

/// A longer value is shown whole, but does not widen the rows around it.
const WIDEST_COLUMN: usize = 120;

/// `text` with an escape for each character that a terminal would act on.
pub fn printable(text: &str) -> Cow<'_, str> {
    // These reorder the text around them, or break the line.
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

pub struct Table<W> {
    output: W,
    /// Whether each column is of numbers, and so aligned on the right.
    numeric: Vec<bool>,
    widths: Vec<usize>,
    header: Option<Vec<String>>,
    page: Vec<Vec<String>>,
    page_bytes: usize,
}

impl<W: Write> Table<W> {
    pub fn new(output: W, schema: &Schema) -> Self {
        let fields = schema.fields().iter();
        Table {
            output,
            numeric: fields.clone().map(|field| field.data_type().is_numeric()).collect(),
            widths: vec![0; fields.len()],
            header: Some(fields.map(|field| printable(field.name()).into()).collect()),
            page: Vec::new(),
            page_bytes: 0,
        }
    }

    fn write_page(&mut self) -> Result<()> {
        for cells in self.header.iter().chain(&self.page) {
            for (width, cell) in self.widths.iter_mut().zip(cells) {
                *width = cell.width().clamp(*width, WIDEST_COLUMN);
            }
        }
        let mut text = String::new();
        if let Some(header) = self.header.take() {
            self.add_line(&header, &mut text);
            let rules: Vec<String> = self.widths.iter().map(|&width| "-".repeat(width)).collect();
            text += &(rules.join("-+-") + "\n");
        }
        self.page.iter().for_each(|cells| self.add_line(cells, &mut text));
        (self.page, self.page_bytes) = (Vec::new(), 0);
        Ok(self.output.write_all(text.as_bytes())?)
    }

    fn add_line(&self, cells: &[String], text: &mut String) {
        for (at, cell) in cells.iter().enumerate() {
            let padding = self.widths[at].saturating_sub(cell.width());
            let (before, after) = match self.numeric[at] {
                true => (padding, 0),
                false => (0, if at + 1 < cells.len() { padding } else { 0 }),
            };
            text.push_str(if at > 0 { " | " } else { "" });
            text.extend(std::iter::repeat_n(' ', before));
            text.push_str(cell);
            text.extend(std::iter::repeat_n(' ', after));
        }
        text.push('\n');
    }
}

impl<W: Write> Writer for Table<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let printers = batch.columns().iter().map(|array| value::text(array));
        let (printers, mut text) = (printers.collect::<Result<Vec<_>>>()?, String::new());
        for row in 0..batch.num_rows() {
            let mut cells = Vec::with_capacity(printers.len());
            for (array, print) in batch.columns().iter().zip(&printers) {
                text.clear();
                if array.is_null(row) {
                    text.push_str("NULL")
                } else {
                    print(row, &mut text)
                }
                self.page_bytes += size_of::<String>() + text.len();
                cells.push(printable(&text).into());
            }
            self.page_bytes += size_of::<Vec<String>>();
            self.page.push(cells);
            if self.page_bytes >= PAGE_BYTES {
                self.write_page()?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.write_page()
    }
}
