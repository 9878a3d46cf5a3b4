//! Encodes batches as a Parquet file, and leaves it to the caller to store the bytes.
//!
//! Pages are of version 1, and take or leave a dictionary by parquet-java's rules, so files have
//! the size of Spark's. The `parquet` crate's writer is not used: it gives pages no checksum, and
//! gives floats an order under which Spark ignores their statistics.

mod chunk;
mod codec;
mod compact;
mod dictionary;
mod footer;
mod format;
mod leaf;
mod options;
mod runs;
mod shred;
mod statistics;

pub use options::{Codec, ColumnOptions, WriteOptions};

use chunk::Pager;
use footer::Footer;
use fusion_core::{Result, invalid};
use fusion_runtime::{Batch, Pool, Reservation};
use shred::ColumnWriter;
use std::collections::VecDeque;

/// The size of a row group is looked at after this many rows at the soonest.
const LEAST_STRIDE: usize = 100;

/// A row group is ended for want of memory only if that frees this much.
const LEAST_FREED: usize = 8 << 20;

/// One file that is being written. After an error it must be dropped.
pub struct Writer {
    options: WriteOptions,
    footer: Footer,
    /// Made at the first batch, which has the types.
    columns: Vec<ColumnWriter>,
    pager: Pager,
    /// Those of the open row group.
    rows: usize,
    output: Output,
    held: Reservation,
}

/// The bytes that wait for the caller.
#[derive(Default)]
struct Output {
    pieces: VecDeque<Vec<u8>>,
    waiting: usize,
    /// Where in the file the next piece will lie.
    position: usize,
}

impl Output {
    fn push(&mut self, piece: Vec<u8>) {
        self.waiting += piece.len();
        self.position += piece.len();
        self.pieces.push_back(piece);
    }
}

impl Writer {
    /// Starts a file. `template` is the Thrift `FileMetaData` of one without rows, whose schema
    /// and other entries it takes over. What it buffers is charged to `pool`.
    pub fn new(template: &[u8], options: WriteOptions, pool: &Pool) -> Result<Writer> {
        let footer = Footer::new(template)?;
        options.check(footer.schema.num_columns())?;
        let mut output = Output::default();
        output.push(footer::MAGIC.to_vec());
        let (pager, held) = (Pager::new(&options)?, pool.reservation());
        Ok(Writer { options, footer, columns: Vec::new(), pager, rows: 0, output, held })
    }

    /// Adds rows, with a column for each field of the schema.
    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        if self.columns.is_empty() {
            self.columns = ColumnWriter::all(&self.footer.schema, batch, &self.options)?;
        }
        let types = batch.columns.iter().map(|column| (column.data_type(), column.len()));
        if !types.eq(self.columns.iter().map(|column| (column.data_type, batch.rows))) {
            return Err(invalid!("a batch does not have the columns of the file's first"));
        }
        if self.held.must_spill() && self.sum(leaf::Leaf::size) >= LEAST_FREED {
            self.end_group()?;
        }
        let mut done = 0;
        while done < batch.rows {
            let rows = self.stride().min(batch.rows - done);
            for (writer, column) in self.columns.iter_mut().zip(&batch.columns) {
                writer.push(&column.slice(done, rows).flatten(), &mut self.pager)?;
            }
            (done, self.rows) = (done + rows, self.rows + rows);
            let WriteOptions { group_rows, group_bytes, .. } = self.options;
            if self.rows >= group_rows || self.sum(leaf::Leaf::size) >= group_bytes {
                self.end_group()?;
            }
        }
        self.charge();
        Ok(())
    }

    /// Ends the file. Nothing but [`Writer::pop`] may follow.
    pub fn finish(&mut self) -> Result<()> {
        self.end_group()?;
        self.footer.write(&mut self.output)?;
        self.charge();
        Ok(())
    }

    /// The next bytes of the file, if any are ready.
    pub fn pop(&mut self) -> Option<Vec<u8>> {
        let piece = self.output.pieces.pop_front()?;
        self.output.waiting -= piece.len();
        if self.output.pieces.is_empty() {
            self.charge();
        }
        Some(piece)
    }

    fn sum(&self, measure: fn(&leaf::Leaf) -> usize) -> usize {
        self.columns.iter().flat_map(|column| &column.leaves).map(measure).sum()
    }

    fn charge(&mut self) {
        let fixed = self.output.waiting + self.footer.memory + self.pager.memory();
        self.held.set(fixed + self.sum(leaf::Leaf::memory));
    }

    /// The rows that should fill half of what is left of the row group.
    fn stride(&self) -> usize {
        let size = self.sum(leaf::Leaf::size).max(1);
        let fitting =
            self.options.group_bytes.saturating_sub(size).saturating_mul(self.rows) / size;
        (fitting / 2).max(LEAST_STRIDE).min(self.options.group_rows - self.rows)
    }

    fn end_group(&mut self) -> Result<()> {
        if self.rows > 0 {
            let leaves = self.columns.iter_mut().flat_map(|column| &mut column.leaves);
            let chunks = leaves.map(|leaf| leaf.finish(&mut self.pager)).collect::<Result<_>>()?;
            let rows = std::mem::take(&mut self.rows);
            self.footer.add_group(chunks, rows, &self.options, &mut self.output)?;
        }
        Ok(())
    }
}
