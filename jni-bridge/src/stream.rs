//! Batches that the JVM pushes in, as `dev.fusion.api.BatchWriter` lays them out.

mod cached;
mod caching;
mod rows;

use crate::wire::{Reader, malformed};
use crate::{arrow_input, lock};
use fusion::runtime::shuffle::BlockReader;
use fusion::runtime::{BATCH_ROWS, Batch, Column, Position, Selection, Source};
use fusion::{DataType, Error, Field, Result, Scalar, core::View};
use rows::Rows;
use std::sync::{Arc, Mutex};

/// Stands in place of a batch's rows when shuffle blocks follow.
const BLOCKS: [u8; 4] = [0xff; 4];
/// Stands before them when the columns are Arrow arrays.
const ARROW: [u8; 4] = (-2i32).to_le_bytes();
/// Stands in their place when whole rows follow.
const ROWS: [u8; 4] = (-3i32).to_le_bytes();
/// Stands before them when the columns are as Spark caches them.
const CACHED: [u8; 4] = (-4i32).to_le_bytes();

#[derive(Default)]
enum Mailbox {
    #[default]
    Idle,
    Waiting,
    /// The first columns, if they are native already, and the bytes of the others.
    Full(Vec<Column>, Vec<u8>),
    Forwarded(Batch),
    Ended,
}

/// Where the JVM and a source meet.
#[derive(Clone)]
pub struct Stream {
    names: Arc<[String]>,
    mailbox: Arc<Mutex<Mailbox>>,
}

impl Stream {
    pub fn new(names: Vec<String>) -> Self {
        Stream { names: names.into(), mailbox: Arc::default() }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(*lock(&self.mailbox), Mailbox::Waiting)
    }

    /// No bytes end the stream.
    pub fn push(&self, batch: Vec<u8>) {
        *lock(&self.mailbox) =
            if batch.is_empty() { Mailbox::Ended } else { Mailbox::Full(Vec::new(), batch) };
    }

    /// Puts columns before those that were just pushed.
    pub fn prepend(&self, columns: Vec<Column>) -> Result<()> {
        let Mailbox::Full(first, _) = &mut *lock(&self.mailbox) else { return Err(malformed()) };
        *first = columns;
        Ok(())
    }

    pub fn forward(&self, batch: Batch) -> Result<()> {
        if batch.columns.len() != self.names.len() {
            return Err(malformed());
        }
        *lock(&self.mailbox) = Mailbox::Forwarded(batch);
        Ok(())
    }

    pub fn source(&self, columns: &[Field]) -> Result<StreamSource> {
        let find = |field: &Field| match field.position(self.names.iter().map(String::as_str))? {
            Some(position) => Ok((position, field.data_type)),
            None => Err(Error::Invalid(format!("the stream has no column {:?}", field.name))),
        };
        let wanted = columns.iter().map(find).collect::<Result<_>>()?;
        Ok(StreamSource {
            stream: self.clone(),
            wanted,
            columns: Vec::new(),
            rows: 0,
            window: 0..0,
            blocks: None,
        })
    }
}

pub struct StreamSource {
    stream: Stream,
    /// The position in the stream and the type of each requested column.
    wanted: Vec<(usize, DataType)>,
    /// The last batch that was pushed, which may be longer than one of the engine's.
    columns: Vec<Column>,
    rows: usize,
    window: std::ops::Range<usize>,
    /// What was pushed last, if that was blocks.
    blocks: Option<BlockReader>,
}

impl StreamSource {
    fn load(&mut self, first: &[Column], batch: Vec<u8>) -> Result<()> {
        if batch.starts_with(&BLOCKS) {
            self.blocks = Some(BlockReader::new(batch, BLOCKS.len(), self.stream.names.len()));
            return Ok(());
        }
        let batch = Arc::new(batch);
        if let Some(bytes) = batch.strip_prefix(&ROWS) {
            let rows = Rows::new(bytes, self.stream.names.len())?;
            // SAFETY: the rows lie in `batch`.
            let columns = self.wanted.iter().map(|&(i, of)| unsafe { rows.column(i, of, &batch) });
            self.columns = columns.collect::<Result<_>>()?;
            (self.rows, self.window) = (rows.len(), 0..0);
            return Ok(());
        }
        let (arrow, cached) = (batch.strip_prefix(&ARROW), batch.strip_prefix(&CACHED));
        let mut reader = Reader(arrow.or(cached).unwrap_or(&batch));
        let rows = reader.count()?;
        let sections = (first.len()..self.stream.names.len()).map(|_| reader.bytes());
        let sections = sections.collect::<Result<Vec<_>>>()?;
        let columns = self.wanted.iter().map(|&(i, of)| match i.checked_sub(first.len()) {
            None if first[i].data_type() == of && first[i].len() == rows => Ok(first[i].clone()),
            None => Err(malformed()),
            Some(i) if arrow.is_some() => {
                arrow_input::read(&batch, &mut Reader(sections[i]), rows, of)
            }
            // SAFETY: the section lies in `batch`.
            Some(i) if cached.is_some() => unsafe {
                cached::column(&batch, Reader(sections[i]), rows, of)
            },
            Some(i) => decode(&batch, Reader(sections[i]), rows, of),
        });
        (self.columns, self.rows, self.window) = (columns.collect::<Result<_>>()?, rows, 0..0);
        Ok(())
    }
}

impl Source for StreamSource {
    fn advance(&mut self) -> Result<Option<Position>> {
        if let Some(blocks) = &mut self.blocks {
            match blocks.advance()? {
                Some(rows) => return Ok(Some(Position { rows, morsel: 0 })),
                None => self.blocks = None,
            }
        }
        if self.window.end == self.rows {
            let mut mailbox = lock(&self.stream.mailbox);
            match std::mem::take(&mut *mailbox) {
                Mailbox::Full(first, batch) => {
                    drop(mailbox);
                    self.load(&first, batch)?;
                }
                Mailbox::Forwarded(Batch { rows, columns }) => {
                    self.columns = self.wanted.iter().map(|&(i, _)| columns[i].clone()).collect();
                    (self.rows, self.window) = (rows, 0..0);
                }
                Mailbox::Idle | Mailbox::Waiting => *mailbox = Mailbox::Waiting,
                Mailbox::Ended => {
                    *mailbox = Mailbox::Ended;
                    return Ok(None);
                }
            }
        }
        self.window = self.window.end..self.rows.min(self.window.end + BATCH_ROWS);
        Ok(Some(Position { rows: self.window.len(), morsel: 0 }))
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        let column = match &self.blocks {
            Some(blocks) => blocks.column(self.wanted[index].0, self.wanted[index].1)?,
            None => self.columns[index].slice(self.window.start, self.window.len()),
        };
        Ok(selection.map_or_else(|| column.clone(), |rows| column.take(rows)))
    }
}

/// Reads a validity byte for each row, then the values that are not NULL. `section` is in `batch`.
fn decode(batch: &Arc<Vec<u8>>, mut section: Reader, rows: usize, of: DataType) -> Result<Column> {
    let validity = section.take(rows)?;
    let column = match of.width() {
        _ if of.is_view() => {
            let views = spread(validity, || section.bytes().map(View::new))?;
            // SAFETY: the views point into `batch`, which becomes their owner and never changes.
            unsafe { Column::from_views(of, views, Some(batch.clone())) }
        }
        1 => Column::new(of, numbers::<i8>(validity, &mut section, of)?),
        2 => Column::new(of, numbers::<i16>(validity, &mut section, of)?),
        4 => Column::new(of, numbers::<i32>(validity, &mut section, of)?),
        8 => Column::new(of, numbers::<i64>(validity, &mut section, of)?),
        _ => Column::new(of, numbers::<i128>(validity, &mut section, of)?),
    };
    if !section.0.is_empty() || validity.iter().any(|&byte| byte > 1) {
        return Err(malformed());
    }
    Ok(column.with_validity(Some(validity.to_vec())))
}

fn numbers<T>(validity: &[u8], section: &mut Reader, of: DataType) -> Result<Vec<T>>
where
    T: bytemuck::Pod + Default + Ord + Into<i128>,
{
    in_range(spread(validity, || section.get())?, of)
}

/// The engine relies on the range of a boolean or a decimal.
pub fn in_range<T: Copy + Ord + Into<i128>>(values: Vec<T>, of: DataType) -> Result<Vec<T>> {
    if of == DataType::Boolean || of.is_decimal() {
        for &extreme in [values.iter().min(), values.iter().max()].into_iter().flatten() {
            Scalar::Int(extreme.into()).check(of)?;
        }
    }
    Ok(values)
}

fn spread<T: Default>(validity: &[u8], mut next: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
    let mut values = Vec::with_capacity(validity.len());
    for &valid in validity {
        values.push(if valid == 0 { T::default() } else { next()? });
    }
    Ok(values)
}
