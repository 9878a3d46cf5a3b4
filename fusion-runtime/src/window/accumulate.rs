//! Combines values over frames, in time that does not depend on their width.

use super::frames::{Span, ordinals};
use super::{Failure, NO_ROW, note, pick};
use crate::{Column, kernels};
use fusion_core::layout::Combine;
use fusion_core::{DataType, Error, Fault, ir::Type};

/// What each frame comes to, as one or more columns. `parts` is the flat values, or else the
/// states of runs of them.
pub(super) fn states(frames: &[Span], combine: Combine, parts: &[Column]) -> Vec<Column> {
    let (values, of) = (&parts[0], parts[0].data_type());
    match (combine, of.storage(), parts) {
        (Combine::Min | Combine::Max, ..) => {
            let least = combine == Combine::Min;
            let rows = if of.is_view() {
                let is_value = |row: usize| values.validity().is_none_or(|valid| valid[row] != 0);
                extremes(frames, least, |row| is_value(row).then(|| values.bytes(row)))
            } else {
                let ordinals = ordinals(values);
                extremes(frames, least, |row| ordinals[row])
            };
            vec![pick(values, rows)]
        }
        (_, Type::F64, _) => vec![Column::new(of, sums(frames, values, |a: f64, b| a + b))],
        (Combine::Add, Type::I64, _) => {
            vec![Column::new(of, sums(frames, values, i64::wrapping_add))]
        }
        (Combine::Add, ..) => vec![Column::new(of, sums(frames, values, i128::wrapping_add))],
        (_, Type::I64, _) => {
            let values = addends::<i64>(values);
            sums_in_order(frames, |row| [values[row].into(); 3])
        }
        (.., [sum, low, high]) => {
            let parts = [sum, low, high].map(Column::values::<i128>);
            sums_in_order(frames, |row| parts.map(|part| part[row]))
        }
        _ => {
            let (values, wraps) = (addends(values), parts.get(1).map(Column::values::<i64>));
            wide_sums(frames, of, |row| (values[row], wraps.map_or(0, |wraps| wraps[row])))
        }
    }
}

/// The columns of an accumulator of the type `of`, from the states of its frames.
pub(super) fn finish(
    states: Vec<Column>,
    combine: Combine,
    of: DataType,
    failure: &mut Failure,
) -> Vec<Column> {
    let [sum, low, high] = &states[..] else { return states };
    let [sum, low, high] = [sum, low, high].map(Column::values::<i128>);
    let outside = |extreme: &i128| i64::try_from(*extreme).is_err();
    let lost = low.iter().zip(high).map(|(low, high)| i64::from(outside(low) || outside(high)));
    let (sums, lost) =
        (kernels::collect(sum.iter().map(|&sum| sum as i64)), kernels::collect(lost));
    if combine == Combine::AddTracked {
        return vec![Column::new(of, sums), Column::new(DataType::Int64, lost)];
    }
    if let Some(row) = lost.iter().position(|&lost| lost != 0) {
        let (fault, what) = (Fault::Overflow, Fault::Overflow.describe());
        note(failure, row, || Error::Data { fault, message: format!("{what} in sum({of})") });
    }
    vec![Column::new(of, sums)]
}

/// Joins the rows of each frame from left to right, by an associative `join`.
///
/// A frame is cut in two. Its second part grows as rows enter. For the first, the state from each
/// row to the cut is kept, so nothing is ever subtracted: a NaN or a huge float leaves no trace.
/// When the start passes the cut, the cut moves to the end, so a row is joined at most twice.
#[inline]
fn slide<S: Copy>(
    frames: &[Span],
    empty: S,
    single: impl Fn(usize) -> S,
    join: impl Fn(S, S) -> S,
) -> impl ExactSizeIterator<Item = S> {
    let (mut firsts, mut cut, mut second, mut end) = (Vec::new(), 0, empty, 0);
    frames.iter().map(move |frame| {
        let [start, past] = frame.map(|row| row as usize);
        if start > cut {
            firsts.clear();
            let mut state = empty;
            firsts.extend((start..end).rev().map(|row| {
                state = join(single(row), state);
                state
            }));
            end = end.max(start);
            (cut, second) = (end, empty);
        }
        second = (end..past).fold(second, |state, row| join(state, single(row)));
        end = past;
        if start < cut { join(firsts[cut - 1 - start], second) } else { second }
    })
}

/// The values, with zero for NULL.
fn addends<T: bytemuck::Pod>(column: &Column) -> Vec<T> {
    match column.validity() {
        Some(validity) => kernels::or_else(column.values(), validity, T::zeroed()),
        None => column.values().to_vec(),
    }
}

fn sums<T: bytemuck::Pod>(frames: &[Span], values: &Column, add: impl Fn(T, T) -> T) -> Vec<T> {
    let values = addends(values);
    slide(frames, T::zeroed(), |row| values[row], add).collect()
}

/// Each sum, with the least and the greatest that it has been while adding its rows in order.
fn sums_in_order(frames: &[Span], single: impl Fn(usize) -> [i128; 3]) -> Vec<Column> {
    let join = |[sum, low, high]: [i128; 3], [more, down, up]: [i128; 3]| {
        [sum + more, low.min(sum + down), high.max(sum + up)]
    };
    let parts: (Vec<_>, Vec<_>, Vec<_>) =
        slide(frames, [0; 3], single, join).map(<(_, _, _)>::from).collect();
    let wide = DataType::Decimal { precision: 38, scale: 0 };
    <[Vec<i128>; 3]>::from(parts).map(|part| Column::new(wide, part)).into()
}

/// Each sum, and how many times more it has wrapped upwards than downwards.
fn wide_sums(frames: &[Span], of: DataType, single: impl Fn(usize) -> (i128, i64)) -> Vec<Column> {
    let join = |(a, a_wraps): (i128, i64), (b, b_wraps): (i128, i64)| {
        let (sum, wrapped) = a.overflowing_add(b);
        (sum, a_wraps + b_wraps + i64::from(wrapped) * b.signum() as i64)
    };
    let (sums, wraps): (Vec<_>, Vec<_>) = slide(frames, (0, 0), single, join).unzip();
    vec![Column::new(of, sums), Column::new(DataType::Int64, wraps)]
}

/// The first row of each frame that has its least or its greatest key.
fn extremes<K: Ord>(frames: &[Span], least: bool, key: impl Fn(usize) -> Option<K>) -> Vec<u32> {
    let join = |first: u32, second: u32| {
        if first == NO_ROW || second == NO_ROW {
            return first.min(second);
        }
        let (kept, next) = (key(first as usize), key(second as usize));
        let is_better = if least { next < kept } else { next > kept };
        if is_better { second } else { first }
    };
    slide(frames, NO_ROW, |row| key(row).map_or(NO_ROW, |_| row as u32), join).collect()
}
