//! Finds runs of equal rows.

use crate::{Column, for_width, kernels, simd};
use fusion_core::View;

/// A byte for each row, of which there is one at least: 1 for the first, and for any that differs
/// from the one before. Floats go by their bits, and encoded columns by their codes.
pub(crate) fn changes(columns: &[Column], rows: usize) -> Vec<u8> {
    let mut marks = vec![0; rows];
    marks[0] = 1;
    for column in columns {
        let (marks, validity) = (&mut marks[1..], column.validity());
        validity.iter().for_each(|validity| mark::<u8>(marks, validity, None));
        match column.data_type() {
            _ if column.dictionary().is_some() => mark::<u32>(marks, column.values(), validity),
            of if of.is_view() => {
                let views = column.values::<View>();
                for (row, (mark, pair)) in marks.iter_mut().zip(views.windows(2)).enumerate() {
                    let is_value = validity.is_none_or(|validity| validity[row + 1] != 0);
                    // SAFETY: the column keeps its strings alive.
                    *mark |=
                        u8::from(*mark == 0 && is_value && !unsafe { pair[0].equals(&pair[1]) });
                }
            }
            of => for_width!(of.width(), T => mark::<T>(marks, column.values(), validity)),
        }
    }
    marks
}

/// For each row, what `values` has for its run.
pub(crate) fn spread(values: &[u32], changes: &[u8]) -> Vec<u32> {
    let mut runs = 0;
    kernels::collect(changes.iter().map(|&starts| {
        runs += usize::from(starts);
        values[runs - 1]
    }))
}

simd! {
    /// Marks each row from the second that is not NULL and differs from the one before.
    fn mark[T: Copy + Eq](marks: &mut [u8], values: &[T], validity: Option<&[u8]>) {
        let rows = marks.iter_mut().zip(values.iter().zip(&values[1..]));
        match validity {
            None => rows.for_each(|(mark, (a, b))| *mark |= u8::from(a != b)),
            Some(validity) => rows.zip(&validity[1..]).for_each(|((mark, (a, b)), valid)| *mark |= u8::from(a != b) & valid),
        }
    }
}
