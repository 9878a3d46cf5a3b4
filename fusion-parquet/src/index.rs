//! Rules out rows of a row group by its Bloom filters and page indexes. Both are optional, so one
//! that cannot be read rules out nothing.

use crate::convert::{Conversion, Layout};
use crate::file::{Origin, ScanFile};
use crate::prune::{self, Bounds, Stated};
use crate::{footer::Footer, guarded};
use fusion_core::{Comparison, Condition, Scalar};
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::{metadata::ColumnChunkMetaData, page_index::column_index::ColumnIndexMetaData};
use parquet::{bloom_filter::Sbbf, data_type::AsBytes};
use std::{collections::BTreeMap, ops::Range};

/// What is known of one tested column.
struct Known {
    /// Each page's first row, ascending from 0, and its bounds.
    pages: Vec<(u64, Bounds)>,
    /// Read when first needed.
    bloom: Option<Option<Sbbf>>,
}

/// The rows of `group` that may meet `condition`, ascending.
pub fn wanted_rows(file: &ScanFile, group: usize, condition: &Condition) -> Vec<Range<u64>> {
    let (footer, metadata) = (&*file.footer, file.footer.metadata.row_group(group));
    let mut columns = BTreeMap::new();
    for column in prune::tested_columns(condition) {
        let pages = match &file.origins[column] {
            Origin::Leaf(leaf, how) => pages(footer, metadata.column(*leaf), *leaf, how),
            Origin::Constant(..) | Origin::Nested(_) | Origin::RowIndex => None,
        };
        let pages = pages.unwrap_or_else(|| vec![(0, prune::group_bounds(file, group, column))]);
        columns.insert(column, Known { pages, bloom: None });
    }
    let starts = columns.values().flat_map(|known| &known.pages).map(|(start, _)| *start);
    let mut edges: Vec<u64> = starts.chain([0, metadata.num_rows() as u64]).collect();
    edges.sort_unstable();
    edges.dedup();
    let mut may_meet = |row: u64, column: usize, test: &Condition| {
        let Some(Known { pages, bloom }) = columns.get_mut(&column) else { return true };
        if !pages[pages.partition_point(|(start, _)| *start <= row) - 1].1.may_meet(test) {
            return false;
        }
        if let Condition::Compare(_, Comparison::Equal, value) = test
            && let Origin::Leaf(leaf, conversion) = &file.origins[column]
            && let Some(stored) = stored_bytes(value, conversion)
            && let Some(bloom) =
                bloom.get_or_insert_with(|| bloom_filter(footer, metadata.column(*leaf)))
        {
            return bloom.check(&stored[..]);
        }
        true
    };
    let mut wanted: Vec<Range<u64>> = Vec::new();
    for &[start, end] in edges.array_windows() {
        if prune::may_hold(condition, &mut |column, test| may_meet(start, column, test)) {
            let joined = wanted.pop_if(|last| last.end == start);
            wanted.push(joined.map_or(start, |last| last.start)..end);
        }
    }
    wanted
}

fn pages(
    footer: &Footer,
    chunk: &ColumnChunkMetaData,
    leaf: usize,
    conversion: &Conversion,
) -> Option<Vec<(u64, Bounds)>> {
    let read = |offset: Option<i64>, len: Option<i32>| {
        footer.input.read(offset?.try_into().ok()?, len?.try_into().ok()?).ok()
    };
    let bytes = read(chunk.column_index_offset(), chunk.column_index_length())?;
    let index = guarded("an index", || decode_column_index(&bytes, chunk.column_type())).ok()?;
    let bytes = read(chunk.offset_index_offset(), chunk.offset_index_length())?;
    let offsets = guarded("an index", || decode_offset_index(&bytes)).ok()?;
    let starts = offsets.page_locations().iter().map(|page| page.first_row_index);
    let edges: Vec<i64> = starts.chain([chunk.num_values()]).collect();
    let count = edges.len() - 1;
    let mut counts = [index.null_counts(), index.nan_counts()].into_iter().flatten();
    if edges[0] != 0
        || !edges.is_sorted_by(|a, b| a < b)
        || index.num_pages() != count as u64
        || counts.any(|counts| counts.len() != count)
    {
        return None;
    }
    let ordered = prune::is_ordered(footer, leaf, conversion, false);
    let bounds = |(page, &[start, end]): (usize, &[i64; 2])| {
        let stated = Stated {
            extremes: extremes(&index, page).filter(|_| ordered),
            exact: false,
            nulls: index.null_count(page).and_then(|nulls| nulls.try_into().ok()),
            nans: index.nan_count(page).and_then(|nans| nans.try_into().ok()),
            rows: (end - start) as u64,
        };
        (start as u64, Bounds::new(&stated, conversion).unwrap_or(Bounds::UNKNOWN))
    };
    Some(edges.array_windows().enumerate().map(bounds).collect())
}

fn extremes(index: &ColumnIndexMetaData, page: usize) -> Option<[&[u8]; 2]> {
    macro_rules! of {
        ($($physical:ident),*) => {
            match index {
                $(ColumnIndexMetaData::$physical(index) => {
                    Some([index.min_value(page)?.as_bytes(), index.max_value(page)?.as_bytes()])
                })*
                _ => None,
            }
        };
    }
    of!(BOOLEAN, INT32, INT64, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY)
}

/// The one way in which the file can store `value`. Floats have several zeros and NaNs.
fn stored_bytes(value: &Scalar, conversion: &Conversion) -> Option<Vec<u8>> {
    match (value, conversion.stored.layout) {
        (Scalar::Bytes(bytes), Layout::Bytes(_)) => Some(bytes.clone()),
        (Scalar::Int(value), layout) if conversion.changes_nothing() => {
            Some(value.to_le_bytes()[..layout.width()?].to_vec())
        }
        _ => None,
    }
}

/// The chunk's filter, if it is much cheaper to read than the chunk.
fn bloom_filter(footer: &Footer, chunk: &ColumnChunkMetaData) -> Option<Sbbf> {
    let len = u64::try_from(chunk.bloom_filter_length()?).ok()?;
    let offset = chunk.bloom_filter_offset().filter(|_| len as i64 <= chunk.compressed_size() / 2);
    let bytes = footer.input.read(offset?.try_into().ok()?, len).ok()?;
    let bloom = guarded("a Bloom filter", || Sbbf::from_bytes(&bytes)).ok();
    bloom.filter(|bloom| bloom.num_blocks() > 0)
}
