//! Columns side by side.

use crate::hosting::Crew;
use crate::{BATCH_BYTES, Column, Position, Selection, Source};
use fusion_core::{DataType, Result, invalid, unsupported};

/// Columns of one length.
#[derive(Debug, Clone)]
pub struct Batch {
    /// The number of rows, which holds also when there is no column.
    pub rows: usize,
    /// The columns.
    pub columns: Vec<Column>,
}

impl Batch {
    /// `rows` rows from `offset`, without a copy.
    pub fn slice(&self, offset: usize, rows: usize) -> Batch {
        Batch {
            rows,
            columns: self.columns.iter().map(|column| column.slice(offset, rows)).collect(),
        }
    }

    /// The selected rows.
    pub fn take(&self, selection: &Selection) -> Batch {
        Batch {
            rows: selection.rows().len(),
            columns: self.columns.iter().map(|column| column.take(selection)).collect(),
        }
    }

    /// All of the next batch of a source that has `width` columns.
    pub(crate) fn next_of(source: &mut impl Source, width: usize) -> Result<Option<Batch>> {
        let Some(Position { rows, .. }) = source.advance()? else { return Ok(None) };
        let columns = (0..width).map(|index| source.column(index, None));
        Ok(Some(Batch { rows, columns: columns.collect::<Result<_>>()? }))
    }

    /// Refuses a batch that does not have a value for each row in columns of these types. Its
    /// fields are anyone's to set.
    pub(crate) fn check(&self, types: impl ExactSizeIterator<Item = DataType>) -> Result<()> {
        if self.columns.len() != types.len() {
            return Err(invalid!(
                "a batch has {} columns, not {}",
                self.columns.len(),
                types.len()
            ));
        }
        let differs = |(own, of): &(&Column, _)| (own.len(), own.data_type()) != (self.rows, *of);
        self.columns.iter().zip(types).find(differs).map_or(Ok(()), |(own, of)| {
            let (len, data_type) = (own.len(), own.data_type());
            Err(invalid!("a batch has {len} rows of {data_type} for {} of {of}", self.rows))
        })
    }

    /// What a flat copy of it would take.
    pub(crate) fn bytes(&self) -> usize {
        let fixed =
            |column: &Column| column.data_type().width() + usize::from(column.may_have_nulls());
        self.columns.iter().map(|column| self.rows * fixed(column) + column.string_bytes()).sum()
    }

    /// Its two halves, if a join or a sort has brought together more strings than a batch holds.
    pub(crate) fn halves_if_heavy(&self) -> Option<[Batch; 2]> {
        let exceeds = |bytes: fn(&Column) -> usize| {
            self.columns.iter().map(bytes).sum::<usize>() > 2 * BATCH_BYTES
        };
        let half = self.rows / 2;
        (half > 0 && exceeds(Column::most_string_bytes) && exceeds(Column::string_bytes))
            .then(|| [self.slice(0, half), self.slice(half, self.rows - half)])
    }

    pub(crate) fn types(&self) -> Vec<DataType> {
        self.columns.iter().map(Column::data_type).collect()
    }

    /// The rows of all batches, flat. With none, there are no columns either.
    pub(crate) fn concat(batches: Vec<Batch>) -> Result<Batch> {
        Batch::concat_by(batches, &Crew::default())
    }

    /// The same, with a large batch's columns shared out.
    pub(crate) fn concat_by(batches: Vec<Batch>, crew: &Crew) -> Result<Batch> {
        let rows = batches.iter().map(|batch| batch.rows).sum();
        if rows > i32::MAX as usize {
            return Err(unsupported!("more than {} rows in memory in one sort or table", i32::MAX));
        }
        let mut columns = vec![Vec::new(); batches.first().map_or(0, |first| first.columns.len())];
        for batch in batches {
            columns.iter_mut().zip(batch.columns).for_each(|(parts, part)| parts.push(part));
        }
        let join = |parts: Vec<Column>| Ok(Column::concat(parts[0].data_type(), &parts));
        Ok(Batch { rows, columns: crew.for_rows(rows).map(columns, join)? })
    }

    /// The same rows, holding on to no page or dictionary: see [`Column::detach`].
    pub fn detach(&self) -> Batch {
        Batch { rows: self.rows, columns: self.columns.iter().map(Column::detach).collect() }
    }
}
