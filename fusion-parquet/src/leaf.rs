//! Reads the levels and values of a leaf that lies within a nested column.

use crate::buffers::PageBuffer;
use crate::chunk::{self, ChunkReader};
use crate::page::{Header, Workspace};
use crate::{convert::map, decode::PageDecoder, hybrid::Hybrid, storage::Input};
use fusion_core::{Result, invalid};
use fusion_runtime::Column;
use std::sync::Arc;

/// Levels are unpacked this many at a time, since a page may hold any number.
const LOT: usize = 8192;

/// A leaf's part of some rows.
pub struct Entries {
    /// Empty if nothing above it is repeated.
    pub repetition: Vec<u8>,
    pub definition: Vec<u8>,
    /// One for each entry that has the greatest definition level.
    pub values: Column,
}

pub struct LeafReader {
    chunk: ChunkReader,
    page: Option<Page>,
    /// The entries of all pages so far.
    entries: u64,
    /// The next row.
    row: u64,
}

struct Page {
    bytes: Arc<PageBuffer>,
    header: Header,
    /// Of repetition and of definition, like `unpacked`.
    levels: [Option<Hybrid>; 2],
    packed: usize,
    unpacked: [Vec<u8>; 2],
    /// The next of the unpacked entries.
    at: usize,
    values: Option<PageDecoder>,
    values_passed: usize,
}

impl Page {
    fn unpack(&mut self) -> Result<()> {
        let count = self.packed.min(LOT);
        for (levels, unpacked) in self.levels.iter_mut().zip(&mut self.unpacked) {
            *unpacked = match levels {
                Some(levels) => map(&levels.read(self.bytes.padded(), count)?, |own| own as u8),
                None => vec![0; count],
            };
        }
        (self.packed, self.at) = (self.packed - count, 0);
        Ok(())
    }
}

/// How many entries come before the start of the row after `rows` more, and the rows that start.
fn span(repetition: &[u8], rows: usize) -> (usize, usize) {
    let starts = |levels: &[u8]| levels.iter().map(|&level| u8::from(level == 0)).sum::<u8>();
    let (mut entries, mut started) = (0, 0);
    for step in [128, 1] {
        for levels in repetition[entries..].chunks(step) {
            let more = usize::from(starts(levels));
            if started + more > rows {
                break;
            }
            (entries, started) = (entries + levels.len(), started + more);
        }
    }
    (entries, started)
}

impl LeafReader {
    pub fn new(chunk: ChunkReader) -> Self {
        LeafReader { chunk, page: None, entries: 0, row: 0 }
    }

    /// Unpacks more levels if none are left. False at the end of the chunk.
    fn refill(&mut self, input: &Input, workspace: &mut Workspace) -> Result<bool> {
        match &mut self.page {
            Some(page) if page.at < page.unpacked[1].len() => return Ok(true),
            Some(page) if page.packed > 0 => return page.unpack().and(Ok(true)),
            _ if self.entries >= self.chunk.rows => return Ok(false),
            _ => self.page = None,
        }
        let (entries, header) = self.chunk.seek(self.entries, input)?;
        let (bytes, column) = (self.chunk.load(&header, input, workspace)?, &self.chunk.column);
        let start = |range, greatest: i16| {
            (greatest > 0).then(|| Hybrid::new(range, greatest.ilog2() as u8 + 1)).transpose()
        };
        let [repetition, definition] = header.levels(bytes.bytes(), column)?;
        let levels = [
            start(repetition, column.max_rep_level())?,
            start(definition, column.max_def_level())?,
        ];
        let (packed, unpacked) = (header.count, Default::default());
        let page =
            Page { bytes, header, levels, packed, unpacked, at: 0, values: None, values_passed: 0 };
        self.entries = entries.end;
        self.page.insert(page).unpack().and(Ok(true))
    }

    /// Reads `count` rows from `first`. Earlier rows cannot be read later.
    pub fn read(
        &mut self,
        first: u64,
        count: usize,
        input: &Input,
        workspace: &mut Workspace,
    ) -> Result<Entries> {
        self.pass((first - self.row) as usize, false, input, workspace)?;
        self.row = first + count as u64;
        self.pass(count, true, input, workspace)
    }

    fn pass(
        &mut self,
        mut rows: usize,
        keeps: bool,
        input: &Input,
        workspace: &mut Workspace,
    ) -> Result<Entries> {
        let column = &self.chunk.column;
        let (repeats, greatest) = (column.max_rep_level() > 0, column.max_def_level() as u8);
        let (mut repetition, mut definition, mut values) = (Vec::new(), Vec::new(), Vec::new());
        // A repeated row ends only where the next starts.
        while (rows > 0 || repeats) && self.refill(input, workspace)? {
            let Some(page) = &mut self.page else { break };
            let (entries, started) = span(&page.unpacked[0][page.at..], rows);
            if entries == 0 {
                break;
            }
            let [own_repetition, own] =
                page.unpacked.each_ref().map(|all| &all[page.at..][..entries]);
            let present = own.iter().filter(|&&level| level == greatest).count();
            let wanted = page.values_passed..page.values_passed + present;
            (page.at, page.values_passed, rows) = (page.at + entries, wanted.end, rows - started);
            if keeps {
                repetition.extend_from_slice(if repeats { own_repetition } else { &[] });
                definition.extend_from_slice(own);
            }
            if keeps && present > 0 {
                let start = || self.chunk.values(page.bytes.clone(), &page.header);
                let decoder = page.values.take().map_or_else(start, Ok)?;
                values.push(page.values.insert(decoder).read(wanted, None, &mut workspace.pool)?);
            }
        }
        if rows > 0 {
            return Err(invalid!("its pages have fewer rows than its row group"));
        }
        Ok(Entries {
            repetition,
            definition,
            values: chunk::join(self.chunk.conversion.target, values)?,
        })
    }
}
