//! Reads a distant file in few, large requests that start before their bytes are needed.

use crate::storage::{Fetch, Input};
use crate::{file::ScanFile, prune, table::lock};
use fusion_core::Condition;
use std::sync::{Arc, Mutex};
use std::{collections::VecDeque, io, ops::Range};

/// Reading this much more costs less than another request.
const GAP: u64 = 256 << 10;
/// The size of a request. Smaller neighbours are joined.
const PIECE: Range<u64> = 1 << 20..8 << 20;
/// About what one piece of each of a row group's columns takes together.
const ROUND: u64 = 12 << 20;
/// The pieces that are under way beyond the one that is being read.
const LEAD: u64 = 2;

/// Bytes that are read from first to last, through a few pieces at a time.
pub struct Span {
    pub range: Range<u64>,
    piece: u64,
    held: Mutex<Held>,
}

struct Held {
    /// The number of the first piece.
    first: u64,
    pieces: VecDeque<Box<dyn Fetch>>,
}

impl Span {
    /// Starts on the first piece, if the file can be fetched.
    pub fn start(input: &Input, range: Range<u64>, piece: u64) -> Option<Self> {
        let first = input.fetch(range.start..range.end.min(range.start + piece))?;
        Some(Span { range, piece, held: Mutex::new(Held { first: 0, pieces: [first].into() }) })
    }

    fn piece(&self, number: u64) -> Range<u64> {
        let start = |number: u64| self.range.end.min(self.range.start + number * self.piece);
        start(number)..start(number + 1)
    }

    /// Fills the start of `buffer`, and gives the count. It is 0 for bytes that have been let go.
    pub fn read(&self, input: &Input, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let Held { first, pieces } = &mut *lock(&self.held);
        let number = (offset - self.range.start) / self.piece;
        // One stays behind, since page headers are read before the pages that precede them.
        while *first + 1 < number {
            pieces.pop_front();
            *first += 1;
        }
        let missing = (*first + pieces.len() as u64..=number + LEAD).map(|next| self.piece(next));
        let missing = missing.take_while(|range| !range.is_empty());
        pieces.extend(missing.map_while(|range| input.fetch(range)));
        let Some(piece) = number.checked_sub(*first).and_then(|at| pieces.get_mut(at as usize))
        else {
            return Ok(0);
        };
        let range = self.piece(number);
        let count = buffer.len().min((range.end - offset) as usize);
        piece.copy((offset - range.start) as usize, &mut buffer[..count]).map(|()| count)
    }

    fn held_bytes(&self) -> u64 {
        let Held { first, pieces } = &*lock(&self.held);
        self.piece(first + pieces.len() as u64).start - self.piece(*first).start
    }
}

/// The fetches for one row group.
#[derive(Clone)]
pub struct Ahead(Vec<Arc<Span>>);

impl Ahead {
    /// Starts on the chunks that a scan reads, and on the indexes that its condition consults.
    pub fn start(file: &ScanFile, group: usize, condition: &Condition) -> Self {
        let (footer, input) = (&file.footer, &file.footer.input);
        let Some(end) = input.distant_end() else { return Ahead(Vec::new()) };
        let chunks = footer.metadata.row_group(group).columns();
        let pages = file.leaves().filter_map(|leaf| footer.pages(&chunks[leaf]).ok());
        let tested = prune::tested_columns(condition).into_iter();
        let indexes = tested.flat_map(|column| file.origins[column].leaves()).flat_map(|leaf| {
            let chunk = &chunks[leaf];
            [
                chunk.column_index_offset().zip(chunk.column_index_length()),
                chunk.offset_index_offset().zip(chunk.offset_index_length()),
            ]
        });
        let indexes =
            indexes.flatten().map(|(at, len)| at as u64..(at as u64).saturating_add(len as u64));
        let ranges = joined(pages.chain(indexes).map(|own| own.start..own.end.min(end)).collect());
        let total: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        let start = |range: Range<u64>| {
            let len = range.end - range.start;
            let share = (len / total.div_ceil(ROUND)).clamp(PIECE.start, PIECE.end);
            // Even pieces, of which there is one for a range that was joined.
            input.expect(range, len.div_ceil((len / share).max(len.div_ceil(PIECE.end))))
        };
        Ahead(ranges.into_iter().filter_map(start).collect())
    }

    /// The memory that its pieces take.
    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|span| span.held_bytes()).sum()
    }
}

/// Joins neighbours while they make one piece: its columns are read side by side, not in turn.
fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let end = last.end.max(next.end);
        let joins = next.start <= last.end + GAP && end - last.start < 2 * PIECE.start;
        if joins {
            last.end = end;
        }
        joins || end == last.end
    });
    ranges
}
