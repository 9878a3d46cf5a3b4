//! A table of the runtime's own batches.

use crate::arrow::{Importer, import_schema};
use crate::memory_table::locate;
use crate::streams::Stream;
use crate::{BATCH_ROWS, Batch, JoinCache, Progress, ScanRequest, Source, Table};
use arrow_array::RecordBatch;
use arrow_schema::Schema;
use fusion_core::{Field, Result, Statistics, invalid};
use std::sync::Arc;

/// Batches, such as another query's results, as a table. A join table that is built straight from
/// it is kept, and shared by every run that asks for the same one. Clones share both.
#[derive(Clone)]
pub struct BatchTable {
    fields: Arc<[Field]>,
    batches: Arc<[Batch]>,
    joins: Arc<JoinCache>,
}

impl BatchTable {
    /// Makes a table whose batches each have the columns `fields`.
    pub fn new(fields: Vec<Field>, batches: Vec<Batch>) -> Result<Self> {
        let mut pieces = Vec::new();
        for batch in batches {
            batch.check(fields.iter().map(|field| field.data_type))?;
            let piece = |start| batch.slice(start, BATCH_ROWS.min(batch.rows - start));
            pieces.extend((0..batch.rows).step_by(BATCH_ROWS).map(piece));
        }
        Ok(BatchTable { fields: fields.into(), batches: pieces.into(), joins: Arc::default() })
    }

    /// Makes a table of Arrow batches that each have the columns of `schema`.
    pub fn from_arrow(
        schema: &Schema,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<Self> {
        let fields = import_schema(schema)?;
        let mut importers: Vec<_> = fields.iter().map(|_| Importer::default()).collect();
        let import = |batch: RecordBatch| {
            let column = |(field, importer): (&Field, &mut Importer)| {
                let array = batch.column(locate(batch.schema_ref(), field)?);
                importer.import(array, 0, array.len())
            };
            let columns = fields.iter().zip(&mut importers).map(column).collect::<Result<_>>()?;
            Ok(Batch { rows: batch.num_rows(), columns })
        };
        let batches = batches.into_iter().map(import).collect::<Result<_>>()?;
        Self::new(fields, batches)
    }
}

impl Table for BatchTable {
    fn statistics(&self, _: &[Field]) -> Result<Statistics> {
        Ok(Statistics::of_rows(self.batches.iter().map(|batch| batch.rows as u64).sum()))
    }

    fn scan(&self, request: &ScanRequest, _: usize) -> Result<Vec<Box<dyn Source>>> {
        let locate = |wanted: &Field| {
            let position = wanted.position(self.fields.iter().map(|field| &*field.name))?;
            position.ok_or_else(|| invalid!("the input has no column {:?}", wanted.name))
        };
        let columns = request.columns.iter().map(locate).collect::<Result<_>>()?;
        Ok(vec![Reader { batches: self.batches.clone(), columns, next: 0 }.into_source()])
    }

    fn joins(&self) -> Option<&JoinCache> {
        Some(&self.joins)
    }
}

struct Reader {
    batches: Arc<[Batch]>,
    columns: Vec<usize>,
    next: usize,
}

impl Stream for Reader {
    fn step(&mut self) -> Result<Progress> {
        let Some(batch) = self.batches.get(self.next) else { return Ok(Progress::Done) };
        self.next += 1;
        let columns = self.columns.iter().map(|&column| batch.columns[column].clone()).collect();
        Ok(Progress::Batch(Batch { rows: batch.rows, columns }))
    }
}
