//! Divides rows among partitions, and encodes each partition's.
//!
//! Rows pass three buffers. A few batches, which fit the cache, are ordered by partition into a
//! chunk. Chunks gather until a partition's share of them fills a block. Blocks wait for the caller.

use super::Partitioning;
use super::block::{Piece, encode_pieces};
use super::distinct::Coder;
use crate::{BATCH_ROWS, Batch, Column, for_width, kernels};
use arrow_buffer::Buffer;
use fusion_core::{DataType, Result, View, invalid};

/// A chunk has this many rows for each partition, so that copying them is not all overhead.
const CHUNK_ROWS_PER_PARTITION: usize = 64;
const MAX_CHUNK_ROWS: usize = 16 * BATCH_ROWS;
/// A short batch may hold on to the buffers of a long one.
const MAX_CHUNK_BATCHES: usize = 256;
/// Somewhat less than a batch, so that a partition with more than its share still takes one block.
const BLOCK_ROWS: usize = BATCH_ROWS / 16 * 15;
/// With many partitions, blocks get shorter rather than the chunks outgrow the cache.
const CACHED_ROWS: usize = 128 << 10;
const LEAST_BLOCK_ROWS: usize = 512;
/// Rows can take next to no bytes, and callers count them in 32 bits.
const FULL_ROWS: usize = 1 << 29;

/// How a [`Writer`] works.
#[derive(Debug, Clone)]
pub struct WriterOptions {
    /// The number of partitions.
    pub partitions: usize,
    /// How many of the first columns are written. The others serve only as keys.
    pub columns: usize,
    /// About the most bytes to hold, if the caller takes the blocks whenever it is full.
    pub memory: usize,
    /// Whether to compress strings where that saves a quarter.
    pub compress: bool,
}

/// Items ordered by partition, and where each partition's start.
struct Divided<T> {
    items: T,
    /// One more than there are partitions.
    starts: Vec<usize>,
}

impl<T> Divided<T> {
    fn range(&self, partition: usize) -> std::ops::Range<usize> {
        self.starts[partition]..self.starts[partition + 1]
    }
}

/// Batches, with their size.
struct Buffered<T> {
    parts: Vec<T>,
    rows: usize,
    bytes: usize,
}

impl<T> Buffered<T> {
    const EMPTY: Self = Buffered { parts: Vec::new(), rows: 0, bytes: 0 };

    fn push(&mut self, part: T, rows: usize, bytes: usize) {
        self.parts.push(part);
        (self.rows, self.bytes) = (self.rows + rows, self.bytes + bytes);
    }

    fn take(&mut self) -> Self {
        std::mem::replace(self, Self::EMPTY)
    }
}

/// Turns batches into blocks for each partition. Within a partition, rows keep their order.
pub struct Writer {
    types: Vec<DataType>,
    partitioning: Partitioning,
    options: WriterOptions,
    /// For each written column, its coder if it has few distinct strings.
    coders: Vec<Option<Coder>>,
    /// Each with the partitions of its rows.
    batches: Buffered<(Batch, Vec<u32>)>,
    chunks: Buffered<Divided<Batch>>,
    blocks: Buffered<Divided<Vec<u8>>>,
    /// For each partition, the rows in its blocks.
    rows: Vec<usize>,
    string_bytes: usize,
}

impl Writer {
    /// A writer of batches with columns of these types.
    pub fn new(
        types: Vec<DataType>,
        partitioning: Partitioning,
        options: WriterOptions,
    ) -> Result<Writer> {
        partitioning.check(&types, options.partitions)?;
        if options.columns > types.len() {
            return Err(invalid!("cannot write {} of {} columns", options.columns, types.len()));
        }
        Ok(Writer {
            coders: types[..options.columns]
                .iter()
                .map(|of| of.is_view().then(Coder::new))
                .collect(),
            types,
            partitioning,
            rows: vec![0; options.partitions],
            options,
            batches: Buffered::EMPTY,
            chunks: Buffered::EMPTY,
            blocks: Buffered::EMPTY,
            string_bytes: 0,
        })
    }

    /// Adds rows.
    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        batch.check(self.types.iter().copied())?;
        let targets = match self.options.partitions {
            1 => vec![0; batch.rows],
            partitions => self.partitioning.assign(batch, partitions)?,
        };
        self.push_to(batch, targets);
        Ok(())
    }

    /// Adds rows of the right types, each to the partition that `targets` has for it.
    pub(crate) fn push_to(&mut self, batch: &Batch, mut targets: Vec<u32>) {
        // Rows are scattered unchecked.
        assert!(targets.len() == batch.rows && batch.check(self.types.iter().copied()).is_ok());
        if batch.rows == 0 {
            return;
        }
        if let Some([first, second]) = batch.halves_if_heavy() {
            let later = targets.split_off(first.rows);
            self.push_to(&first, targets);
            return self.push_to(&second, later);
        }
        let (mut columns, mut bytes, rows) = (Vec::new(), 0, batch.rows);
        for (index, column) in batch.columns[..self.options.columns].iter().enumerate() {
            let codes = self.coders[index].as_mut().map(|coder| coder.code(column));
            if let Some(None) = codes {
                // All buffered rows of a column have the same form.
                self.flush();
                self.coders[index] = None;
            }
            // A batch of few rows could hold on to far more strings than its own.
            let flat = || if rows < BATCH_ROWS / 4 { column.detach() } else { column.flatten() };
            let column = codes.flatten().unwrap_or_else(flat);
            let strings = string_bytes(&column, self.coders[index].as_ref());
            self.string_bytes += strings;
            bytes += column.data().len() + column.validity().map_or(0, <[u8]>::len);
            bytes += if self.coders[index].is_none() { strings } else { 0 };
            columns.push(column);
        }
        let WriterOptions { partitions, memory, .. } = self.options;
        self.batches.push((Batch { rows, columns }, targets), rows, bytes);
        let chunk_rows =
            (partitions * CHUNK_ROWS_PER_PARTITION).clamp(BATCH_ROWS / 2, MAX_CHUNK_ROWS);
        let crowded = self.batches.bytes + self.chunks.bytes >= memory / 3;
        let block_rows = (CACHED_ROWS / partitions).clamp(LEAST_BLOCK_ROWS, BLOCK_ROWS);
        let fill_blocks = self.batches.rows + self.chunks.rows >= partitions * block_rows;
        if crowded || fill_blocks {
            self.flush();
        } else if self.batches.rows >= chunk_rows || self.batches.parts.len() >= MAX_CHUNK_BATCHES {
            self.divide();
        }
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.batches.bytes + self.chunks.bytes + self.blocks.bytes
    }

    pub(crate) fn has_blocks(&self) -> bool {
        self.blocks.rows > 0
    }

    /// Whether the caller should now [`flush`](Self::flush), take the blocks and clear them.
    pub fn is_full(&self) -> bool {
        self.blocks.bytes >= self.options.memory / 3 * 2 || self.blocks.rows >= FULL_ROWS
    }

    /// Turns all rows so far into blocks.
    pub fn flush(&mut self) {
        self.divide();
        let chunks = self.chunks.take();
        if chunks.rows == 0 {
            return;
        }
        let (mut bytes, mut starts) = (Vec::with_capacity(chunks.bytes / 2), vec![0]);
        let mut pieces: Vec<Piece> = Vec::new();
        for partition in 0..self.options.partitions {
            let mut left: usize = chunks.parts.iter().map(|c| c.range(partition).len()).sum();
            self.rows[partition] += left;
            let mut room = 0;
            for chunk in &chunks.parts {
                let mut range = chunk.range(partition);
                while !range.is_empty() {
                    if room == 0 {
                        room = left.div_ceil(left.div_ceil(BATCH_ROWS));
                    }
                    let rows = range.len().min(room);
                    pieces.push((&chunk.items, range.start..range.start + rows));
                    (range.start, room, left) = (range.start + rows, room - rows, left - rows);
                    if room == 0 {
                        encode_pieces(&pieces, &self.coders, self.options.compress, &mut bytes);
                        pieces.clear();
                    }
                }
            }
            starts.push(bytes.len());
        }
        bytes.shrink_to_fit();
        let size = bytes.len() + size_of_val(&*starts);
        self.blocks.push(Divided { items: bytes, starts }, chunks.rows, size);
    }

    /// The blocks of a partition, some whole ones at a time.
    ///
    /// # Panics
    /// If there is no such partition.
    pub fn blocks(&self, partition: usize) -> impl Iterator<Item = &[u8]> {
        let parts = self.blocks.parts.iter().map(move |part| &part.items[part.range(partition)]);
        parts.filter(|bytes| !bytes.is_empty())
    }

    /// Forgets the blocks.
    pub fn clear(&mut self) {
        self.blocks.take();
        self.rows.fill(0);
        self.string_bytes = 0;
    }

    /// The number of partitions.
    pub fn partitions(&self) -> usize {
        self.options.partitions
    }

    /// The rows in a partition's blocks.
    ///
    /// # Panics
    /// If there is no such partition.
    pub fn rows(&self, partition: usize) -> usize {
        self.rows[partition]
    }

    /// The lengths of the strings that came since the last [`clear`](Self::clear), each rounded up
    /// to 8 bytes as in a row format.
    pub fn string_bytes(&self) -> usize {
        self.string_bytes
    }

    /// Makes a chunk of the waiting batches, by a counting sort.
    fn divide(&mut self) {
        let Buffered { parts, rows, bytes } = self.batches.take();
        if rows == 0 {
            return;
        }
        let (batches, mut places): (Vec<Batch>, Vec<Vec<u32>>) = parts.into_iter().unzip();
        // Each count stands one place late, and so ends as the start of the next partition.
        let mut starts = vec![0u32; self.options.partitions + 1];
        let next = &mut starts[1..];
        for targets in &places {
            targets.iter().for_each(|&partition| next[partition as usize] += 1);
        }
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for targets in &mut places {
            for target in targets {
                let place = &mut next[*target as usize];
                (*target, *place) = (*place, *place + 1);
            }
        }
        let columns = (0..self.options.columns).map(|index| {
            let parts: Vec<&Column> = batches.iter().map(|batch| &batch.columns[index]).collect();
            // SAFETY: the counting sort has given each row a place of its own below `rows`.
            unsafe { scattered(&parts, &places, rows) }
        });
        let items = Batch { rows, columns: columns.collect() };
        let bytes = bytes + size_of_val(&*starts);
        let starts = starts.into_iter().map(|start| start as usize).collect();
        self.chunks.push(Divided { items, starts }, rows, bytes);
    }
}

/// The rows of the flat `parts` at their `places`, with a copy of their strings in that order.
///
/// # Safety
/// Each part has a place for each row, and together those are the numbers below `rows`.
unsafe fn scattered(parts: &[&Column], places: &[Vec<u32>], rows: usize) -> Column {
    let data_type = parts[0].data_type();
    let data = for_width!(data_type.width(), T => {
        let mut all = Vec::<T>::with_capacity(rows);
        for (part, places) in parts.iter().zip(places) {
            for (&value, &place) in part.values::<T>().iter().zip(places) {
                // SAFETY: the place is below `rows`.
                unsafe { all.as_mut_ptr().add(place as usize).write(value) };
            }
        }
        // SAFETY: every place was written.
        unsafe { all.set_len(rows) };
        Buffer::from_vec(all)
    });
    let mut validity = None;
    for (part, places) in parts.iter().zip(places) {
        let Some(own) = part.validity() else { continue };
        let all = validity.get_or_insert_with(|| vec![1u8; rows]);
        own.iter().zip(places).for_each(|(&valid, &place)| all[place as usize] = valid);
    }
    let (validity, owner) =
        (validity.map(Buffer::from_vec), Column::joint_owner(parts.iter().copied()));
    // SAFETY: each part met the contract, and their owners live on.
    unsafe { Column::from_parts(data_type, data, validity, owner) }.detach()
}

fn string_bytes(column: &Column, coder: Option<&Coder>) -> usize {
    let padded = |view: &View| view.len().next_multiple_of(8) as u32;
    let lengths = match coder.map(Coder::entries) {
        Some(entries) => kernels::collect(
            column.values::<u32>().iter().map(|&code| padded(&entries[code as usize])),
        ),
        None if column.data_type().is_view() => {
            kernels::collect(column.values().iter().map(padded))
        }
        None => return 0,
    };
    let valid = column.validity().map(|validity| kernels::or_else(&lengths, validity, 0));
    valid.unwrap_or(lengths).iter().map(|&length| length as usize).sum()
}
