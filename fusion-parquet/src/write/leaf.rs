//! Gathers the values of one leaf of the schema into pages.

use super::chunk::{Chunk, PLAIN, PLAIN_DICTIONARY, Pager};
use super::dictionary::Dictionary;
use super::format::{Format, Item};
use super::statistics::Statistics;
use super::{ColumnOptions, WriteOptions, runs};
use crate::calendar::{FIRST_MODERN_DAY, FIRST_MODERN_MICROSECOND};
use fusion_core::{DataType, Error, Fault, Result, View};
use fusion_runtime::kernels;
use parquet::bloom_filter::Sbbf;
use parquet::schema::types::ColumnDescriptor;

/// Values without their NULLs.
pub enum Values<'a> {
    /// Of up to 64 bits, with their signs extended.
    Numbers(&'a [i64]),
    Wide(&'a [i128]),
    Strings(&'a [View]),
}

/// The levels of one kind in the open page. A leaf whose greatest is 0 stores none.
pub struct Levels {
    pub greatest: u8,
    pub all: Vec<u8>,
}

impl Levels {
    fn drain_into(&mut self, body: &mut Vec<u8>) {
        if self.greatest > 0 {
            let start = body.len();
            body.extend([0; 4]);
            runs::encode(&self.all, runs::width(self.greatest.into()), body);
            let length = (body.len() - start - 4) as u32;
            body[start..start + 4].copy_from_slice(&length.to_le_bytes());
        }
        self.all.clear();
    }
}

/// The dictionary, for as long as the chunk's pages hold codes.
enum Coder {
    Plain,
    Numbers(Dictionary<i64>),
    Strings(Dictionary<View>),
}

/// The open page's values.
#[derive(Default)]
struct Page {
    rows: usize,
    values: usize,
    /// What they take as PLAIN.
    bytes: usize,
    codes: Vec<u32>,
    plain: Vec<u8>,
    statistics: Statistics,
}

impl Page {
    fn add_plain<T: Item>(&mut self, items: &[T], format: Format) {
        if !items.is_empty() {
            T::plain(items, format, &mut self.plain);
            self.statistics.widen(T::extremes(items));
        }
    }
}

pub struct Leaf {
    pub data_type: DataType,
    format: Format,
    own: ColumnOptions,
    page_rows: usize,
    page_bytes: usize,
    dictionary_bytes: usize,
    /// Numbers below this are refused.
    earliest: Option<i64>,
    pub repetitions: Levels,
    /// One for each value or NULL, even if none is stored.
    pub definitions: Levels,
    coder: Coder,
    /// The dictionary's entries as PLAIN.
    entries: Vec<u8>,
    page: Page,
    chunk: Chunk,
}

impl Leaf {
    pub fn new(
        data_type: DataType,
        stored: &ColumnDescriptor,
        own: ColumnOptions,
        options: &WriteOptions,
    ) -> Result<Leaf> {
        let format = Format::of(data_type, stored)?;
        let refuses_old = match format {
            Format::Int96 => options.refuse_old_int96,
            _ => options.refuse_old_datetimes,
        };
        let levels = |greatest: i16| Levels { greatest: greatest as u8, all: Vec::new() };
        Ok(Leaf {
            data_type,
            format,
            own,
            page_rows: options.page_rows,
            page_bytes: options.page_bytes,
            dictionary_bytes: options.dictionary_bytes,
            earliest: match data_type {
                DataType::Date if refuses_old => Some(FIRST_MODERN_DAY),
                DataType::Timestamp if refuses_old => Some(FIRST_MODERN_MICROSECOND),
                _ => None,
            },
            repetitions: levels(stored.max_rep_level()),
            definitions: levels(stored.max_def_level()),
            coder: Coder::new(format, own),
            entries: Vec::new(),
            page: Page::default(),
            chunk: Chunk::new(format),
        })
    }

    /// The rows that the open page can still take.
    pub fn room(&self) -> usize {
        self.page_rows - self.page.rows
    }

    /// About what the chunk would take in the file.
    pub fn size(&self) -> usize {
        self.chunk.size + self.entries.len() + self.page.plain.len() + self.page.codes.len()
    }

    pub fn memory(&self) -> usize {
        let dictionary = match &self.coder {
            Coder::Plain => 0,
            Coder::Numbers(own) => own.memory(),
            Coder::Strings(own) => own.memory(),
        };
        let bytes = [&self.entries, &self.page.plain, &self.repetitions.all, &self.definitions.all];
        let open = bytes.map(Vec::capacity).iter().sum::<usize>() + 4 * self.page.codes.capacity();
        self.chunk.size
            + self.chunk.bloom.as_ref().map_or(0, |own| 32 * own.num_blocks())
            + dictionary
            + open
    }

    /// Adds the values of whole rows, whose levels the caller has just added.
    ///
    /// # Safety
    /// The bytes of the views are alive.
    pub unsafe fn push(&mut self, rows: usize, values: Values, pager: &mut Pager) -> Result<()> {
        match values {
            Values::Numbers(bits) => {
                self.check_age(bits)?;
                let keys = self.format.keys(bits);
                self.add(keys.as_deref().unwrap_or(bits), |coder| match coder {
                    Coder::Numbers(own) => Some(own),
                    _ => None,
                })
            }
            Values::Wide(numbers) => self.add(numbers, |_| None),
            Values::Strings(views) => self.add(views, |coder| match coder {
                Coder::Strings(own) => Some(own),
                _ => None,
            }),
        }
        self.page.rows += rows;
        let overflows = self.entries.len() > self.dictionary_bytes;
        let bytes = self.page.bytes + self.repetitions.all.len() / 4;
        if overflows || self.page.rows >= self.page_rows || bytes >= self.page_bytes {
            self.end_page(pager)?;
        }
        if overflows { self.end_dictionary(true, pager) } else { Ok(()) }
    }

    fn check_age(&self, bits: &[i64]) -> Result<()> {
        match self.earliest {
            Some(earliest) if !bits.is_empty() && kernels::extremes(bits).0 < earliest => {
                let (of, format) = (self.data_type, self.format);
                let name = format!("{format:?}").to_uppercase();
                let message = format!("a {of} is too old to be written as {name}");
                Err(Error::Data { fault: Fault::BadValue, message })
            }
            _ => Ok(()),
        }
    }

    fn add<T: Item>(&mut self, items: &[T], own: fn(&mut Coder) -> Option<&mut Dictionary<T>>) {
        self.page.values += items.len();
        self.page.bytes += items.len() * self.format.width() + T::extra(items);
        let Some(dictionary) = own(&mut self.coder) else {
            return self.page.add_plain(items, self.format);
        };
        let known = dictionary.entries.len();
        dictionary.encode(items, &mut self.page.codes);
        T::plain(&dictionary.entries[known..], self.format, &mut self.entries);
    }

    fn end_page(&mut self, pager: &mut Pager) -> Result<()> {
        let count = self.definitions.all.len();
        self.repetitions.drain_into(&mut pager.body);
        self.definitions.drain_into(&mut pager.body);
        let cost = self.chunk.pages.is_empty().then_some(self.entries.len());
        let (page, body) = (&mut self.page, &mut pager.body);
        let is_coded = match &self.coder {
            Coder::Plain => false,
            Coder::Numbers(own) => write_codes(own, cost, self.format, page, body),
            Coder::Strings(own) => write_codes(own, cost, self.format, page, body),
        };
        if !is_coded {
            (self.coder, self.entries, page.codes) = (Coder::Plain, Vec::new(), Vec::new());
            match self.format {
                Format::Boolean => {
                    body.extend(&kernels::bytes_to_bits(&page.plain)[..page.values.div_ceil(8)])
                }
                _ => body.extend_from_slice(&page.plain),
            }
            add_to_bloom(&mut self.chunk, self.own, &page.plain);
        }
        let range = page.statistics.range.take();
        let statistics = Statistics { range, nulls: count - page.values };
        let encoding = if is_coded { PLAIN_DICTIONARY } else { PLAIN };
        self.chunk.add_page(encoding, [page.rows, count], statistics, pager)?;
        (page.rows, page.values, page.bytes) = (0, 0, 0);
        page.codes.clear();
        page.plain.clear();
        Ok(())
    }

    fn end_dictionary(&mut self, plain_follows: bool, pager: &mut Pager) -> Result<()> {
        let count = match std::mem::replace(&mut self.coder, Coder::Plain) {
            Coder::Plain => return Ok(()),
            Coder::Numbers(own) => own.entries.len(),
            Coder::Strings(own) => own.entries.len(),
        };
        let entries = std::mem::take(&mut self.entries);
        if plain_follows {
            add_to_bloom(&mut self.chunk, self.own, &entries);
        }
        pager.body.extend_from_slice(&entries);
        self.chunk.add_dictionary(count, pager)
    }

    /// Ends the chunk, which has rows, and starts the next.
    pub fn finish(&mut self, pager: &mut Pager) -> Result<Chunk> {
        if self.page.rows > 0 {
            self.end_page(pager)?;
        }
        self.end_dictionary(false, pager)?;
        self.coder = Coder::new(self.format, self.own);
        Ok(std::mem::replace(&mut self.chunk, Chunk::new(self.format)))
    }
}

impl Coder {
    fn new(format: Format, own: ColumnOptions) -> Coder {
        match format {
            _ if !own.dictionary => Coder::Plain,
            Format::Boolean | Format::Fixed(_) => Coder::Plain,
            Format::Bytes => Coder::Strings(Dictionary::new()),
            _ => Coder::Numbers(Dictionary::new()),
        }
    }
}

/// Appends the page's codes to `body`. A first page must also make up for the `cost` of the
/// dictionary, or else it is turned into PLAIN values and this gives false.
fn write_codes<T: Item>(
    dictionary: &Dictionary<T>,
    cost: Option<usize>,
    format: Format,
    page: &mut Page,
    body: &mut Vec<u8>,
) -> bool {
    let (start, width) = (body.len(), runs::width(dictionary.entries.len().saturating_sub(1)));
    body.push(width as u8);
    runs::encode(&page.codes, width, body);
    let pays = cost.is_none_or(|cost| cost + body.len() - start < page.bytes);
    if !pays {
        body.truncate(start);
        let items: Vec<T> = page.codes.iter().map(|&at| dictionary.entries[at as usize]).collect();
        page.add_plain(&items, format);
    } else if !page.codes.is_empty() {
        page.statistics.widen(T::extremes(&dictionary.used(&page.codes)));
    }
    pays
}

/// Puts PLAIN values into the chunk's Bloom filter, if it is to have one.
fn add_to_bloom(chunk: &mut Chunk, own: ColumnOptions, plain: &[u8]) {
    if own.bloom_bytes > 0 && chunk.format != Format::Boolean {
        let bloom = chunk.bloom.get_or_insert_with(|| Sbbf::new_with_num_of_bytes(own.bloom_bytes));
        chunk.format.split(plain).for_each(|value| bloom.insert(value));
    }
}
