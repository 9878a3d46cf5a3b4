//! Rows that a table format has deleted from a file.

use fusion_runtime::Selection;
use std::{ops::Range, sync::Arc};

/// A bit for each of a file's rows, from the lowest of the first byte, that is set if the row is
/// deleted. Rows past its end are not.
#[derive(Debug, Clone, Default)]
pub struct DeletedRows(pub Arc<[u8]>);

impl DeletedRows {
    /// Those of a batch's rows that remain, unless all do.
    pub(crate) fn remaining(&self, rows: Range<u64>) -> Option<Selection> {
        let byte = |row: u64| (row as usize).min(self.0.len());
        let bytes = &self.0[byte(rows.start / 8)..byte(rows.end.div_ceil(8))];
        if bytes.iter().fold(0, |any, byte| any | byte) == 0 {
            return None;
        }
        let (skipped, count) = (rows.start as usize % 8, (rows.end - rows.start) as usize);
        let spread = |byte: &u8| std::array::from_fn::<_, 8, _>(|bit| !byte & (1 << bit));
        let mut mask = bytes.iter().map(spread).collect::<Vec<_>>().into_flattened();
        mask.resize(skipped + count, 1);
        Some(Selection::from_mask(&mask[skipped..]))
    }
}
