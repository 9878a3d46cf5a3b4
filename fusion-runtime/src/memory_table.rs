//! A table of Arrow batches in memory.

use crate::arrow::{Importer, import_type, inner_names};
use crate::{BATCH_ROWS, Column, Position, ScanRequest, Selection, Source, Table};
use arrow_array::RecordBatch;
use arrow_schema::Schema;
use fusion_core::{Field, Result, Statistics, invalid};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) const MORSEL_ROWS: usize = 16 * BATCH_ROWS;

/// Arrow batches as a table. Each may be of any size and in any form: sliced, dictionary-encoded,
/// with offset or view strings, and with decimals of 32, 64 or 128 bits. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct MemoryTable(Arc<[RecordBatch]>);

impl MemoryTable {
    /// Makes a table, without copying any column.
    pub fn new(batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        MemoryTable(batches.into_iter().collect())
    }
}

/// The position of a requested column in a schema.
pub(crate) fn locate(schema: &Schema, wanted: &Field) -> Result<usize> {
    let fields = schema.fields();
    let names = || fields.iter().map(|field| field.name().as_str());
    let missing = || {
        invalid!(
            "the input has no column {:?}, only {:?}",
            wanted.name,
            names().collect::<Vec<_>>()
        )
    };
    let mut exact = names().enumerate().filter(|(_, name)| *name == wanted.name);
    let position = match (exact.next(), exact.next()) {
        (Some((only, _)), None) => only,
        _ => wanted.position(names())?.ok_or_else(missing)?,
    };
    let agree = |(own, name): (String, &String)| own.to_lowercase() == name.to_lowercase();
    match fields[position].data_type() {
        actual if !inner_names(actual).into_iter().zip(&wanted.inner_names).all(agree) => {
            Err(invalid!(
                "column {:?} is {actual}, but the query reads the fields {:?}",
                wanted.name,
                wanted.inner_names
            ))
        }
        actual if import_type(actual).is_ok_and(|read| read == wanted.data_type) => Ok(position),
        actual => Err(invalid!(
            "column {:?} is {actual}, but the query reads it as {}",
            wanted.name,
            wanted.data_type
        )),
    }
}

struct Morsel {
    batch: usize,
    rows: Range<usize>,
    /// The position in the batch of each requested column.
    columns: Arc<[usize]>,
}

impl Table for MemoryTable {
    fn statistics(&self, _: &[Field]) -> Result<Statistics> {
        Ok(Statistics::of_rows(self.0.iter().map(|batch| batch.num_rows() as u64).sum()))
    }

    fn scan(&self, request: &ScanRequest, workers: usize) -> Result<Vec<Box<dyn Source>>> {
        let (mut morsels, mut columns) = (Vec::new(), Arc::default());
        for (index, batch) in self.0.iter().enumerate() {
            if index == 0 || batch.schema_ref() != self.0[index - 1].schema_ref() {
                columns = request
                    .columns
                    .iter()
                    .map(|wanted| locate(batch.schema_ref(), wanted))
                    .collect::<Result<_>>()?;
            }
            let rows = |start: usize| start..batch.num_rows().min(start + MORSEL_ROWS);
            let starts = (0..batch.num_rows()).step_by(MORSEL_ROWS);
            morsels.extend(starts.map(|start| Morsel {
                batch: index,
                rows: rows(start),
                columns: Arc::clone(&columns),
            }));
        }
        let (sources, queue) =
            (workers.min(morsels.len()).max(1), Arc::new((morsels, AtomicUsize::new(0))));
        let source = |_| -> Box<dyn Source> {
            let importers = request.columns.iter().map(|_| Importer::default()).collect();
            Box::new(MemorySource {
                table: self.clone(),
                queue: queue.clone(),
                importers,
                morsel: 0,
                current: 0..0,
                end: 0,
            })
        };
        Ok((0..sources).map(source).collect())
    }
}

struct MemorySource {
    table: MemoryTable,
    /// The morsels, and how many have been taken.
    queue: Arc<(Vec<Morsel>, AtomicUsize)>,
    importers: Vec<Importer>,
    morsel: usize,
    current: Range<usize>,
    end: usize,
}

impl Source for MemorySource {
    fn advance(&mut self) -> Result<Option<Position>> {
        let mut start = self.current.end;
        if start == self.end {
            self.morsel = self.queue.1.fetch_add(1, Relaxed);
            let Some(morsel) = self.queue.0.get(self.morsel) else { return Ok(None) };
            (start, self.end) = (morsel.rows.start, morsel.rows.end);
        }
        self.current = start..self.end.min(start + BATCH_ROWS);
        Ok(Some(Position { rows: self.current.len(), morsel: self.morsel as u64 }))
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        let morsel = &self.queue.0[self.morsel];
        let array = self.table.0[morsel.batch].column(morsel.columns[index]);
        self.importers[index].read(array, (self.current.start, self.current.len()), selection)
    }
}
