//! Rows on disk, as [shuffle](crate::shuffle) blocks.

mod file;

pub(crate) use file::{Extent, SpillFile};

use crate::keys::Keys;
use crate::shuffle::{BlockReader, Partitioning, Writer, WriterOptions};
use crate::{Batch, Column, Pool, Position, Reservation, Selection, Source, kernels};
use fusion_core::layout::KeyLayout;
use fusion_core::{DataType, Result};
use std::sync::Arc;

/// Rows with keys are divided into this many partitions, and each of those again if need be.
const FAN_OUT: usize = 32;
/// What a spiller gathers before it writes.
const BUFFER_BYTES: usize = 6 << 20;

/// Some spilled rows, in order.
#[derive(Clone, Default)]
pub(crate) struct Spilled {
    extents: Vec<Extent>,
    types: Arc<[DataType]>,
    pub rows: usize,
}

impl Spilled {
    pub fn reader(&self) -> SpillReader {
        let (extents, types) = (self.extents.clone().into_iter(), self.types.clone());
        SpillReader { extents, types, blocks: BlockReader::trusting(Vec::new(), 0) }
    }

    pub fn types(&self) -> Vec<DataType> {
        self.types.to_vec()
    }

    /// Joins the equally numbered partitions of several spillers.
    pub fn zip(all: impl IntoIterator<Item = Vec<Spilled>>) -> Vec<Spilled> {
        let joined = all.into_iter().reduce(|mut joined, next| {
            for (own, other) in joined.iter_mut().zip(next) {
                own.extents.extend(other.extents);
                own.rows += other.rows;
            }
            joined
        });
        joined.unwrap_or_default()
    }
}

/// Writes rows to disk, divided by the hash of a key or else all together.
pub(crate) struct Spiller {
    writer: Writer,
    file: Arc<SpillFile>,
    key: KeyLayout,
    /// How often these rows have been divided before, which picks another hash.
    level: u32,
    partitions: Vec<Spilled>,
    held: Reservation,
}

impl Spiller {
    pub fn new(pool: &Pool, types: Vec<DataType>, key: &KeyLayout, level: u32) -> Result<Spiller> {
        let partitions = if key.parts.is_empty() { 1 } else { FAN_OUT };
        let options = WriterOptions {
            partitions,
            columns: types.len(),
            memory: BUFFER_BYTES,
            compress: true,
        };
        Ok(Spiller {
            partitions: vec![Spilled { types: types[..].into(), ..Spilled::default() }; partitions],
            writer: Writer::new(types, Partitioning::RoundRobin(0), options)?,
            file: SpillFile::create(pool)?,
            key: key.clone(),
            level,
            held: pool.reservation(),
        })
    }

    /// One that keeps all rows together, in their order.
    pub fn undivided(pool: &Pool, types: Vec<DataType>) -> Result<Spiller> {
        Spiller::new(pool, types, &KeyLayout::default(), 0)
    }

    /// Adds rows whose key is their first columns.
    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        let keys = Keys::pack(&self.key, &batch.columns[..self.key.parts.len()], batch.rows);
        let (salt, partitions) = (self.level.wrapping_mul(0x9e37_79b9), self.partitions.len());
        // Tables place a key by the top bits of its hash, which must stay even in a partition.
        let partition = |hash: &u32| {
            let spread = (hash ^ salt).wrapping_mul(0x85eb_ca6b);
            let spread = (spread ^ spread >> 15).wrapping_mul(0xc2b2_ae35);
            ((u64::from(spread) * partitions as u64) >> 32) as u32
        };
        self.writer.push_to(batch, kernels::collect(keys.hashes.iter().map(partition)));
        self.write()
    }

    fn write(&mut self) -> Result<()> {
        if self.writer.has_blocks() {
            for (index, partition) in self.partitions.iter_mut().enumerate() {
                partition.rows += self.writer.rows(index);
                for blocks in self.writer.blocks(index) {
                    partition.extents.push(self.file.append(blocks)?);
                }
            }
            self.writer.clear();
        }
        self.held.set(self.writer.bytes());
        Ok(())
    }

    /// Takes out the partitions. Rows that are added later start new ones in the same file.
    pub fn finish(&mut self) -> Result<Vec<Spilled>> {
        self.writer.flush();
        self.write()?;
        let take = |own: &mut Spilled| {
            std::mem::replace(own, Spilled { types: own.types.clone(), ..Spilled::default() })
        };
        Ok(self.partitions.iter_mut().map(take).collect())
    }
}

pub(crate) struct SpillReader {
    extents: std::vec::IntoIter<Extent>,
    types: Arc<[DataType]>,
    blocks: BlockReader,
}

impl SpillReader {
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        let width = self.types.len();
        Batch::next_of(self, width)
    }

    pub fn has_more(&self) -> bool {
        self.blocks.has_more() || self.extents.len() > 0
    }
}

impl Source for SpillReader {
    fn advance(&mut self) -> Result<Option<Position>> {
        if !self.blocks.has_more() {
            let Some(extent) = self.extents.next() else { return Ok(None) };
            self.blocks = BlockReader::trusting(extent.read()?, self.types.len());
        }
        Ok(self.blocks.advance()?.map(|rows| Position { rows, morsel: 0 }))
    }

    fn column(&mut self, index: usize, selection: Option<&Selection>) -> Result<Column> {
        let column = self.blocks.column(index, self.types[index])?;
        Ok(selection.map(|selection| column.take(selection)).unwrap_or(column))
    }
}
