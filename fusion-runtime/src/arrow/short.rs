//! Imports short strings without building a view for each row.

use crate::{Column, Dictionary, Selection, kernels, simd};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use fusion_core::{DataType, View};
use std::sync::Arc;

/// Fewer rows do not pay for a dictionary.
const LEAST_ROWS: usize = 256;
const ASCII: usize = 128;

/// Encodes a column of flags: strings of one ASCII character. Tests of those then run once for each
/// letter, and grouping by them indexes an array. The empty string counts as the letter 0.
#[derive(Default)]
pub(super) struct Letters {
    /// The code of each letter, and the dictionary of those that have been met.
    known: Option<(Box<[u32; ASCII]>, Arc<Dictionary>)>,
}

impl Letters {
    /// The column of Arrow's views, if they are all flags.
    pub fn of_views(&mut self, views: &[u128], of: DataType) -> Option<Column> {
        let is_short = |&view: &u128| view as u32 <= 1;
        if views.len() < LEAST_ROWS || !views[..8].iter().all(is_short) {
            return None;
        }
        self.encode(viewed_letters(bytemuck::cast_slice(views))?, of)
    }

    /// The same for strings with offsets.
    pub fn of_offsets<O: ArrowNativeType>(
        &mut self,
        offsets: &[O],
        bytes: &[u8],
        of: DataType,
    ) -> Option<Column> {
        let bytes = bytes.get(offsets.first()?.as_usize()..offsets.last()?.as_usize())?;
        if bytes.len() < LEAST_ROWS || bytes.len() != offsets.len() - 1 {
            return None;
        }
        self.encode(single_letters(offsets, bytes)?, of)
    }

    fn encode(&mut self, letters: Vec<u32>, of: DataType) -> Option<Column> {
        let letters = Selection::new(letters);
        self.look_up(&letters, of).or_else(|| {
            self.learn(letters.rows(), of);
            self.look_up(&letters, of)
        })
    }

    fn look_up(&self, letters: &Selection, of: DataType) -> Option<Column> {
        let (codes, dictionary) = self.known.as_ref()?;
        let column = Column::encoded(letters.gather(&codes[..]), dictionary.clone());
        column.ok().filter(|column| column.data_type() == of)
    }

    /// Makes a dictionary that has these letters too. An unknown one has a code outside it.
    fn learn(&mut self, letters: &[u32], of: DataType) {
        let mut codes = self.known.take().map_or(Box::new([u32::MAX; ASCII]), |known| known.0);
        letters.iter().for_each(|&letter| codes[letter as usize] = 0);
        let mut views = Vec::new();
        for (letter, code) in (0..).zip(&mut codes[..]).filter(|(_, code)| **code != u32::MAX) {
            *code = views.len() as u32;
            views.push(if letter == 0 { View::EMPTY } else { View::new(&[letter]) });
        }
        // SAFETY: no view is long.
        self.known = Some((codes, Dictionary::new(unsafe { Column::from_views(of, views, None) })));
    }
}

/// Arrow's own views, if each holds its bytes itself, padded with zeros as ours are.
pub(super) fn inline(views: &ScalarBuffer<u128>, of: DataType) -> Option<Column> {
    let is_short = |&view: &u128| view as u32 as usize <= View::INLINE;
    let fits = views.iter().take(8).all(is_short) && are_inline(bytemuck::cast_slice(views));
    // SAFETY: the views are aligned, and none is long.
    fits.then(|| unsafe { Column::from_parts(of, views.inner().clone(), None, None) })
}

simd! {
    fn viewed_letters(views: &[[u64; 2]]) -> Option<Vec<u32>> {
        let mut others = 0;
        let letters = kernels::collect_streaming(views, |&[head, tail]| {
            let letter = head >> 32 & (ASCII as u64 - 1);
            others |= tail | head ^ (letter << 32 | u64::from(letter != 0));
            letter as u32
        });
        (others == 0).then_some(letters)
    }

    fn single_letters[O: ArrowNativeType](offsets: &[O], bytes: &[u8]) -> Option<Vec<u32>> {
        let mut all = true;
        let rows = bytes.iter().zip(offsets).zip(&offsets[1..]);
        let letters = kernels::collect(rows.map(|((&letter, start), end)| {
            all &= (end.as_usize() == start.as_usize() + 1) & (letter as i8 > 0);
            letter.into()
        }));
        all.then_some(letters)
    }

    fn are_inline(views: &[[u64; 2]]) -> bool {
        let others = views.iter().fold(0, |others, &[head, tail]| {
            let len = u64::from(head as u32);
            let after = |word: u64, bytes: u64| if bytes < 8 { word >> (8 * bytes) } else { 0 };
            let is_long = len > View::INLINE as u64;
            others | u64::from(is_long) | after(head, len + 4) | after(tail, len.saturating_sub(4))
        });
        others == 0
    }
}
