//! Reads batches of one column chunk, touching only the pages that have a wanted row.

use crate::convert::{Conversion, Layout};
use crate::decode::{self, PageDecoder};
use crate::page::{Header, PageKind, Pages, Workspace};
use crate::{buffers::PageBuffer, footer::Footer, plain, storage::Input};
use fusion_core::{DataType, Result, invalid};
use fusion_runtime::{Column, Dictionary, Selection};
use parquet::schema::types::ColumnDescPtr;
use parquet::{basic::Encoding, file::metadata::ColumnChunkMetaData};
use std::{collections::VecDeque, ops::Range, sync::Arc};

/// Moves forward through a column chunk. Rows count from the start of the row group. In a
/// repeated column, each pair of levels counts as a row.
pub struct ChunkReader {
    pub column: ColumnDescPtr,
    pub conversion: Conversion,
    pages: Pages,
    dictionary_page: Option<Header>,
    dictionary: Option<Arc<Dictionary>>,
    /// The data pages whose headers are known and whose rows may still be wanted.
    ahead: VecDeque<(Range<u64>, Header)>,
    /// The rows of all headers read so far.
    rows_seen: u64,
    pub rows: u64,
    /// Decodes the first page of `ahead`.
    decoder: Option<PageDecoder>,
    /// The mean length of a string, if the writer says.
    mean_length: usize,
}

impl ChunkReader {
    pub fn new(
        footer: &Footer,
        chunk: &ColumnChunkMetaData,
        conversion: Conversion,
    ) -> Result<Self> {
        let (codec, rows) = (chunk.compression_codec(), chunk.num_values());
        let unencoded = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
        Ok(ChunkReader {
            column: chunk.column_descr_ptr(),
            conversion,
            pages: Pages::new(footer.pages(chunk)?, codec, chunk.uncompressed_size()),
            dictionary_page: None,
            dictionary: None,
            ahead: VecDeque::new(),
            rows_seen: 0,
            rows: rows as u64,
            decoder: None,
            mean_length: (unencoded.max(0) / rows.max(1)) as usize,
        })
    }

    /// Adds the next data page to `ahead`.
    fn look_ahead(&mut self, input: &Input) -> Result<()> {
        loop {
            let header = self.pages.next_header(input)?;
            match header.kind {
                PageKind::Dictionary if self.dictionary_page.is_some() || self.rows_seen > 0 => {
                    return Err(invalid!("a dictionary is not its chunk's first page"));
                }
                PageKind::Dictionary => self.dictionary_page = Some(header),
                PageKind::DataV1 | PageKind::DataV2 if header.count > 0 => {
                    let rows = self.rows_seen..self.rows_seen + header.count as u64;
                    if rows.end > self.rows {
                        return Err(invalid!("its pages have more rows than its row group"));
                    }
                    self.rows_seen = rows.end;
                    self.ahead.push_back((rows, header));
                    return Ok(());
                }
                _ => {}
            }
        }
    }

    /// Makes the page that has `row` the first of `ahead`.
    pub fn seek(&mut self, row: u64, input: &Input) -> Result<(Range<u64>, Header)> {
        loop {
            match self.ahead.front() {
                Some(page) if row < page.0.end => return Ok(page.clone()),
                Some(_) => (_, self.decoder) = (self.ahead.pop_front(), None),
                None => self.look_ahead(input)?,
            }
        }
    }

    /// The mean length of a string, as the writer or else the first page's dictionary has it.
    pub fn mean_length(&mut self, input: &Input) -> Result<usize> {
        if self.mean_length == 0 && matches!(self.conversion.stored.layout, Layout::Bytes(_)) {
            let header = self.seek(0, input)?.1;
            return Ok(self.value_length(&header));
        }
        Ok(self.mean_length)
    }

    /// About the length of a page's strings.
    fn value_length(&self, header: &Header) -> usize {
        let sample = self.dictionary_page.as_ref().filter(|_| header.has_codes()).unwrap_or(header);
        (sample.size / sample.count.max(1)).max(self.mean_length).max(1)
    }

    /// Where a batch of `rows` must end for its strings to take about `budget` bytes. The page
    /// headers tell, so nothing is decompressed.
    pub fn fit(&mut self, rows: Range<u64>, budget: usize, input: &Input) -> Result<u64> {
        if rows.is_empty() || !matches!(self.conversion.stored.layout, Layout::Bytes(_)) {
            return Ok(rows.end);
        }
        self.seek(rows.start, input)?;
        let (mut end, mut left, mut index) = (rows.start, budget as u64, 0);
        while end < rows.end {
            if index == self.ahead.len() {
                self.look_ahead(input)?;
            }
            let (page_rows, header) = &self.ahead[index];
            let length = self.value_length(header) as u64;
            let wanted = page_rows.end.min(rows.end) - end;
            if wanted > left / length {
                return Ok((end + left / length).max(rows.start + 1));
            }
            (end, left, index) = (end + wanted, left - wanted * length, index + 1);
        }
        Ok(end)
    }

    /// Reads `rows`, or the `selection` among them.
    pub fn read(
        &mut self,
        rows: Range<u64>,
        selection: Option<&Selection>,
        input: &Input,
        workspace: &mut Workspace,
    ) -> Result<Column> {
        let mut wanted = selection.map(Selection::rows);
        let (mut parts, mut next) = (Vec::new(), rows.start);
        while let Some(first) = match wanted {
            Some(wanted) => wanted.first().map(|&row| rows.start + u64::from(row)),
            None => (next < rows.end).then_some(next),
        } {
            let (page_rows, header) = self.seek(first, input)?;
            let (start, end) = (page_rows.start.max(rows.start), page_rows.end.min(rows.end));
            let in_page = (start - page_rows.start) as usize..(end - page_rows.start) as usize;
            let decoder = match self.decoder.take() {
                Some(decoder) => decoder,
                None => {
                    let page = self.load(&header, input, workspace)?;
                    let dictionary = self.dictionary.as_ref();
                    PageDecoder::new(
                        page,
                        &header,
                        &self.column,
                        self.conversion.clone(),
                        dictionary,
                    )?
                }
            };
            let decoder = self.decoder.insert(decoder);
            if (start..end) == rows {
                return decoder.read(in_page, selection, &mut workspace.pool);
            }
            let part = wanted.as_mut().map(|wanted| {
                let (offset, limit) = ((start - rows.start) as u32, (end - rows.start) as u32);
                let here;
                (here, *wanted) = wanted.split_at(wanted.partition_point(|&row| row < limit));
                Selection::new(here.iter().map(|row| row - offset).collect())
            });
            parts.push(decoder.read(in_page, part.as_ref(), &mut workspace.pool)?);
            next = end;
        }
        join(self.conversion.target, parts)
    }

    /// Reads a data page, and the dictionary if that needs it.
    pub fn load(
        &mut self,
        header: &Header,
        input: &Input,
        workspace: &mut Workspace,
    ) -> Result<Arc<PageBuffer>> {
        if let Some(page) = &self.dictionary_page
            && header.has_codes()
            && self.dictionary.is_none()
        {
            if !matches!(page.encoding()?, Encoding::PLAIN | Encoding::PLAIN_DICTIONARY)
                || self.conversion.stored.layout == Layout::Bit
            {
                return Err(invalid!("its dictionary has an encoding that does not suit it"));
            }
            let bytes = self.pages.load(page, input, workspace)?;
            let values = plain::dictionary(&bytes, &self.conversion, page.count)?;
            self.dictionary = Some(Dictionary::new(values));
        }
        self.pages.load(header, input, workspace)
    }

    /// Starts on the values alone of a page that has been loaded.
    pub fn values(&self, page: Arc<PageBuffer>, header: &Header) -> Result<PageDecoder> {
        let dictionary = self.dictionary.as_ref();
        PageDecoder::of_values(
            page,
            header,
            &self.column,
            self.conversion.clone(),
            dictionary,
            header.count,
        )
    }
}

/// Joins the parts of a batch that lay in several pages. Codes stay codes if all parts have them.
pub fn join(data_type: DataType, mut parts: Vec<Column>) -> Result<Column> {
    if parts.len() <= 1 {
        return Ok(parts.pop().unwrap_or_else(|| decode::nulls(data_type, 0)));
    }
    let all_encoded = parts.iter().all(|part| part.dictionary().is_some());
    let Some(dictionary) = parts[0].dictionary().filter(|_| all_encoded) else {
        return Ok(Column::concat(data_type, &parts));
    };
    let codes = parts.iter().map(Column::values::<u32>).collect::<Vec<_>>().concat();
    let validity = parts.iter().any(|part| part.validity().is_some()).then(|| {
        let of = |part: &Column| part.validity().map_or_else(|| vec![1; part.len()], Vec::from);
        parts.iter().map(of).collect::<Vec<_>>().concat()
    });
    Ok(Column::encoded(codes, dictionary.clone())?.with_validity(validity))
}
