//! Estimates for ordering joins, from a few footers and the headers of dictionary pages.

use crate::file::{Origin, ScanFile};
use crate::page::{PageKind, Pages};
use crate::prune::group_bounds;
use fusion_core::{ColumnStatistics, Scalar, Statistics};

/// Writers give up a dictionary at a mebibyte, so one near that size lacks later values.
const FULL_DICTIONARY: usize = 900_000;

/// What `files` say of a table that is `scale` times their size.
pub fn estimate(files: &[ScanFile], scale: f64) -> Statistics {
    let groups =
        || files.iter().flat_map(|file| file.groups.iter().map(move |&group| (file, group)));
    let rows =
        groups().map(|(file, group)| file.footer.metadata.row_group(group).num_rows() as f64);
    let rows = rows.sum::<f64>() * scale;
    let column = |column: usize| {
        let ranges: Option<Vec<_>> =
            groups().map(|(file, group)| range(file, group, column)).collect();
        let ranges = ranges.unwrap_or_default();
        let whole = ranges.iter().copied().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let first = groups().next().and_then(|(file, group)| dictionary(file, group, column));
        let distinct = first.map(|(entries, values)| match whole {
            // Values that seldom repeat are new ones in every row group.
            _ if 8.0 * entries > values => rows * entries / values,
            Some((least, greatest)) => {
                entries * (greatest - least + 1.0) / (ranges[0].1 - ranges[0].0 + 1.0)
            }
            None => entries,
        });
        ColumnStatistics { range: whole, distinct }
    };
    let columns = files.first().map_or(0, |file| file.origins.len());
    Statistics { rows: Some(rows as u64), columns: (0..columns).map(column).collect() }
}

fn range(file: &ScanFile, group: usize, column: usize) -> Option<(f64, f64)> {
    let number = |bound: Option<Scalar>| match bound? {
        Scalar::Int(value) => Some(value as f64),
        Scalar::Float(value) => Some(value),
        _ => None,
    };
    let bounds = group_bounds(file, group, column);
    number(bounds.least).zip(number(bounds.greatest))
}

/// The entries of a chunk's dictionary, and its values.
fn dictionary(file: &ScanFile, group: usize, column: usize) -> Option<(f64, f64)> {
    let Origin::Leaf(leaf, _) = &file.origins[column] else { return None };
    let (footer, chunk) = (&file.footer, file.footer.metadata.row_group(group).column(*leaf));
    let mut pages =
        Pages::new(footer.pages(chunk).ok()?, chunk.compression_codec(), chunk.uncompressed_size());
    let header = pages.next_header(&footer.input).ok()?;
    let is_whole = header.kind == PageKind::Dictionary && header.size < FULL_DICTIONARY;
    is_whole.then(|| (header.count as f64, chunk.num_values() as f64))
}
