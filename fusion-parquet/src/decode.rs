//! Decodes rows of one data page.

use crate::buffers::{BufferPool, PageBuffer};
use crate::convert::{Conversion, Layout, map};
use crate::page::{Header, prefixed};
use crate::{delta::Deltas, foreign::Foreign, hybrid::Hybrid, plain::Plain, spread};
use fusion_core::{Result, Scalar, invalid};
use fusion_runtime::{Column, Dictionary, Selection, kernels};
use parquet::{basic::Encoding, schema::types::ColumnDescriptor};
use std::{ops::Range, sync::Arc};

/// A position in a decompressed data page.
pub struct PageDecoder {
    page: Arc<PageBuffer>,
    conversion: Conversion,
    /// The definition levels, unless the page has no NULL.
    levels: Option<Hybrid>,
    values: Values,
    /// Rows passed so far.
    row: usize,
}

enum Values {
    Codes(Hybrid, Arc<Dictionary>),
    Booleans(Hybrid),
    Plain(Plain),
    Deltas(Box<Deltas>),
    Foreign(Box<Foreign>),
    /// Every row is NULL.
    Absent,
}

impl PageDecoder {
    pub fn new(
        page: Arc<PageBuffer>,
        header: &Header,
        column: &ColumnDescriptor,
        conversion: Conversion,
        dictionary: Option<&Arc<Dictionary>>,
    ) -> Result<Self> {
        let [_, levels] = header.levels(page.bytes(), column)?;
        let mut levels =
            (column.max_def_level() > 0).then(|| Hybrid::new(levels, 1)).transpose()?;
        let (has_null, has_value) = match levels {
            Some(levels) => levels.has_zero_and_one(page.padded(), header.count)?,
            None => (false, true),
        };
        levels.take_if(|_| !has_null);
        let present = if has_value { header.count } else { 0 };
        let values = Self::of_values(page, header, column, conversion, dictionary, present)?;
        Ok(PageDecoder { levels, ..values })
    }

    /// Starts on a page's values alone, of which it has at most `present`, as if they were its rows.
    pub fn of_values(
        page: Arc<PageBuffer>,
        header: &Header,
        column: &ColumnDescriptor,
        conversion: Conversion,
        dictionary: Option<&Arc<Dictionary>>,
        present: usize,
    ) -> Result<Self> {
        let bytes = page.bytes();
        let (start, end) = (header.levels(bytes, column)?[1].end, bytes.len());
        let values = match (header.encoding()?, conversion.stored.layout) {
            _ if present == 0 => Values::Absent,
            _ if header.has_codes() => {
                let dictionary = dictionary.ok_or_else(|| invalid!("its dictionary is missing"))?;
                let width = bytes.get(start).ok_or_else(|| invalid!("a page has no values"))?;
                Values::Codes(Hybrid::new(start + 1..end, *width)?, dictionary.clone())
            }
            (Encoding::PLAIN, Layout::Bit) => Values::Booleans(Hybrid::bits(start..end)),
            (Encoding::RLE, Layout::Bit) => {
                Values::Booleans(Hybrid::new(prefixed(bytes, start)?, 1)?)
            }
            (Encoding::PLAIN, _) => Values::Plain(Plain { at: start }),
            (Encoding::DELTA_BINARY_PACKED, Layout::Four | Layout::Eight)
                if !conversion.stored.natural.is_float() =>
            {
                Values::Deltas(Box::new(Deltas::new(bytes, start)?))
            }
            (encoding, _) => {
                Values::Foreign(Box::new(Foreign::new(column, encoding, &page, start, present)?))
            }
        };
        Ok(PageDecoder { page, conversion, levels: None, values, row: 0 })
    }

    /// Reads `rows` of the page, or the `selection` among them. Earlier rows cannot be read later.
    pub fn read(
        &mut self,
        rows: Range<usize>,
        selection: Option<&Selection>,
        pool: &mut BufferPool,
    ) -> Result<Column> {
        self.skip(rows.start - self.row, pool)?;
        self.row = rows.end;
        let Some(levels) = &mut self.levels else {
            return self.values(rows.len(), selection, pool);
        };
        let validity = levels.read_bits(self.page.padded(), rows.len())?;
        let present = kernels::count(&validity);
        if present == 0 {
            return self.nulls(selection.map_or(rows.len(), |selection| selection.rows().len()));
        } else if present == rows.len() {
            return self.values(present, selection, pool);
        }
        let selected = |all: Vec<u32>| selection.map(|own| own.gather(&all)).unwrap_or(all);
        let values = if let Values::Codes(runs, dictionary) = &mut self.values {
            let codes = spread::spread(runs.read(self.page.padded(), present)?, &validity);
            Column::encoded(selected(codes), dictionary.clone())?
        } else {
            let places = selected(spread::places(&validity));
            self.values(present, Some(&Selection::new(places)), pool)?
        };
        Ok(values
            .with_validity(Some(selection.map(|own| own.gather(&validity)).unwrap_or(validity))))
    }

    fn skip(&mut self, rows: usize, pool: &mut BufferPool) -> Result<()> {
        let page = self.page.padded();
        let count =
            self.levels.as_mut().map_or(Ok(rows), |levels| levels.count_ones(page, rows))?;
        match &mut self.values {
            Values::Codes(runs, _) | Values::Booleans(runs) => runs.skip(page, count),
            Values::Plain(plain) => plain.skip(&self.page, self.conversion.stored.layout, count),
            Values::Deltas(deltas) => deltas.pass(self.page.bytes(), count, |_| {}),
            Values::Foreign(foreign) => foreign.skip(count, pool),
            Values::Absent => Ok(()),
        }
    }

    /// Passes over `count` values, and returns those that `picks` names, or all.
    fn values(
        &mut self,
        count: usize,
        picks: Option<&Selection>,
        pool: &mut BufferPool,
    ) -> Result<Column> {
        let unpack = |runs: &mut Hybrid| {
            let all = runs.read(self.page.padded(), count)?;
            Result::<_>::Ok(picks.map(|picks| picks.gather(&all)).unwrap_or(all))
        };
        match &mut self.values {
            Values::Codes(runs, dictionary) => Column::encoded(unpack(runs)?, dictionary.clone()),
            Values::Booleans(runs) => {
                Ok(Column::new(self.conversion.target, map(&unpack(runs)?, |bit| bit as u8)))
            }
            Values::Plain(plain) => plain.read(&self.page, &self.conversion, count, picks),
            Values::Deltas(deltas) => {
                let mut all = Vec::with_capacity(count);
                deltas.pass(self.page.bytes(), count, |piece| all.extend_from_slice(piece))?;
                let values = picks.map(|picks| picks.gather(&all)).unwrap_or(all);
                match self.conversion.stored.layout {
                    Layout::Four => self.conversion.of_i32(map(&values, |value| value as i32)),
                    _ => self.conversion.of_i64(values),
                }
            }
            Values::Foreign(foreign) => {
                Plain { at: 0 }.read(&foreign.read(count, pool)?, &self.conversion, count, picks)
            }
            Values::Absent => self.nulls(picks.map_or(count, |picks| picks.rows().len())),
        }
    }

    fn nulls(&self, rows: usize) -> Result<Column> {
        match &self.values {
            Values::Codes(_, dictionary) => {
                Ok(Column::repeated(dictionary.clone(), rows)?.with_validity(Some(vec![0; rows])))
            }
            _ => Ok(nulls(self.conversion.target, rows)),
        }
    }
}

/// A flat column of NULLs.
pub fn nulls(data_type: fusion_core::DataType, rows: usize) -> Column {
    Column::scalar(&Scalar::Null, data_type).take(&Selection::new(vec![0; rows]))
}
