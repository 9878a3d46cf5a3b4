//! One worker's walk through morsels, a batch at a time.

use crate::file::{Origin, in_column};
use crate::queue::{Morsel, Next, Queue};
use crate::{chunk::ChunkReader, nested::NestedReader, page::Workspace};
use fusion_core::{Error, Result};
use fusion_runtime::{
    BATCH_BYTES, BATCH_ROWS, Column, Dictionary, Part, Position, Selection, Source,
};
use std::{ops::Range, sync::Arc};

pub struct Worker {
    queue: Arc<Queue>,
    workspace: Workspace,
    group: Option<Group>,
    place: u64,
    batch: Range<u64>,
    /// The rows of the batch that are not deleted, unless all are such.
    remaining: Option<Selection>,
}

/// The row group that is being read.
struct Group {
    /// Its rows shrink as batches are taken.
    morsel: Morsel,
    /// One for each requested column.
    readers: Vec<Reader>,
    /// The row group's rows that its indexes do not rule out.
    wanted: Vec<Range<u64>>,
    /// The position of its first row in the file.
    first_row: u64,
}

enum Reader {
    Constant(Arc<Dictionary>),
    Flat(Box<ChunkReader>),
    Nested(Box<NestedReader>),
    RowIndex,
}

impl Worker {
    pub fn new(queue: Arc<Queue>) -> Self {
        let workspace = Workspace::new(queue.request.columns.len());
        Worker { queue, workspace, group: None, place: 0, batch: 0..0, remaining: None }
    }

    fn start(&mut self, morsel: Morsel) -> Result<()> {
        let same = |group: &Group| {
            Arc::ptr_eq(&group.morsel.file, &morsel.file) && group.morsel.group == morsel.group
        };
        // A later share of the same row group keeps the dictionaries.
        let group = match self.group.take().filter(same) {
            Some(group) => Group { morsel, ..group },
            None => self.open(morsel)?,
        };
        let counters = &self.queue.files.counters;
        match (group.morsel.rows.start, group.wanted.is_empty()) {
            (0, true) => counters.add_pruned_group(&group.morsel.file, group.morsel.group),
            (0, false) => counters.row_groups_read.add(1),
            _ => {}
        }
        self.group = Some(group);
        Ok(())
    }

    fn open(&self, morsel: Morsel) -> Result<Group> {
        let file = &morsel.file;
        let (footer, group) = (&file.footer, file.footer.metadata.row_group(morsel.group));
        let reader = |origin: &Origin| match origin {
            Origin::Constant(_, value) => Ok(Reader::Constant(value.clone())),
            Origin::Leaf(leaf, how) => {
                Ok(Reader::Flat(ChunkReader::new(footer, group.column(*leaf), how.clone())?.into()))
            }
            Origin::RowIndex => Ok(Reader::RowIndex),
            Origin::Nested(column) => {
                Ok(Reader::Nested(NestedReader::new(footer, group, column)?.into()))
            }
        };
        let named = |(origin, field)| reader(origin).map_err(|e| in_column(&file.path, field, e));
        let readers = file.origins.iter().zip(&self.queue.request.columns).map(named);
        let readers = readers.collect::<Result<_>>()?;
        let wanted = crate::index::wanted_rows(file, morsel.group, &self.queue.request.condition);
        let before = footer.metadata.row_groups()[..morsel.group].iter();
        let first_row = before.fold(0i64, |rows, own| rows.saturating_add(own.num_rows()));
        Ok(Group { morsel, readers, wanted, first_row: first_row.max(0) as u64 })
    }

    fn rows(&self) -> usize {
        let all = (self.batch.end - self.batch.start) as usize;
        self.remaining.as_ref().map_or(all, |remaining| remaining.rows().len())
    }

    /// The batch's stored rows that a selection among the remaining ones stands for.
    fn stored(&self, selection: Option<&Selection>) -> Result<Option<Selection>> {
        let last = selection.and_then(|selection| selection.rows().last());
        if last.is_some_and(|&last| last as usize >= self.rows()) {
            return Err(Error::Internal("a selection reaches past its batch".into()));
        }
        Ok(match (&self.remaining, selection) {
            (Some(remaining), Some(selection)) => Some(remaining.then(selection)),
            (remaining, selection) => selection.or(remaining.as_ref()).cloned(),
        })
    }
}

impl Source for Worker {
    fn bytes(&self) -> usize {
        let ahead = self.group.as_ref().and_then(|group| group.morsel.ahead.as_ref());
        self.workspace.bytes() + ahead.map_or(0, |ahead| ahead.bytes() as usize)
    }

    fn advance(&mut self) -> Result<Option<Position>> {
        (self.batch, self.remaining) = (0..0, None);
        if self.group.as_ref().is_none_or(|group| group.morsel.rows.is_empty()) {
            match self.queue.next()? {
                Next::Morsel(place, morsel) => {
                    self.place = place;
                    self.start(morsel)?;
                }
                Next::Later => {}
                Next::Done => {
                    (self.group, self.workspace) = (None, Workspace::new(0));
                    return Ok(None);
                }
            }
        }
        if let Some(Group { morsel: Morsel { file, rows, .. }, readers, wanted, first_row }) =
            &mut self.group
        {
            let next = wanted.get(wanted.partition_point(|range| range.end <= rows.start));
            let next = next.cloned().unwrap_or(rows.end..rows.end);
            let start = next.start.clamp(rows.start, rows.end);
            self.queue.files.counters.rows_pruned.add(start - rows.start);
            rows.start = start;
            let fields = &self.queue.request.columns;
            let strings = fields.iter().filter(|field| field.data_type.is_view()).count();
            let mut end = rows.end.min(next.end).min(start + BATCH_ROWS as u64);
            for (reader, field) in readers.iter_mut().zip(fields) {
                let budget = BATCH_BYTES / strings.max(1);
                end = match reader {
                    Reader::Constant(_) | Reader::RowIndex => end,
                    Reader::Flat(reader) => reader
                        .fit(rows.start..end, budget, &file.footer.input)
                        .map_err(|error| in_column(&file.path, field, error))?,
                    Reader::Nested(reader) => {
                        end.min(start + 1 + (budget / reader.row_bytes) as u64)
                    }
                };
            }
            (self.batch, rows.start) = (rows.start..end, end);
            self.remaining = file.deleted.remaining(*first_row + start..*first_row + end);
        }
        Ok(Some(Position { rows: self.rows(), morsel: self.place }))
    }

    fn part(
        &mut self,
        index: usize,
        part: &Part,
        selection: Option<&Selection>,
    ) -> Result<Option<Column>> {
        let selection = self.stored(selection)?;
        let Some(Group { morsel: Morsel { file, .. }, readers, .. }) = &mut self.group else {
            return Ok(None);
        };
        let Reader::Nested(reader) = &mut readers[index] else { return Ok(None) };
        let (rows, input) = (self.batch.clone(), &file.footer.input);
        reader
            .part(rows, part, selection.as_ref(), input, &mut self.workspace)
            .map_err(|error| in_column(&file.path, &self.queue.request.columns[index], error))
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        let (field, rows) = (&self.queue.request.columns[index], self.batch.clone());
        let (len, selection) = ((rows.end - rows.start) as usize, self.stored(selection)?);
        let wanted = selection.as_ref().map(Selection::rows);
        let Some(Group { morsel: Morsel { file, .. }, readers, first_row, .. }) = &mut self.group
        else {
            return Ok(crate::decode::nulls(field.data_type, 0));
        };
        let selection = selection.as_ref().filter(|selection| selection.rows().len() < len);
        let (input, workspace) = (&file.footer.input, &mut self.workspace);
        let column = match &mut readers[index] {
            Reader::Constant(value) => {
                Column::repeated(value.clone(), wanted.map_or(len, <[u32]>::len))
            }
            Reader::RowIndex => {
                let all: Vec<i64> = rows.map(|row| (*first_row + row) as i64).collect();
                let picked = selection.map(|selection| selection.gather(&all));
                Ok(Column::new(field.data_type, picked.unwrap_or(all)))
            }
            Reader::Flat(reader) => reader.read(rows, selection, input, workspace),
            Reader::Nested(reader) => reader.read(rows, selection, input, workspace),
        };
        column.map_err(|error| in_column(&file.path, field, error))
    }
}
