//! Reads the Arrow arrays that `dev.fusion.api.BatchWriter` has copied: for each its length, its
//! buffers and then its children.

use crate::stream::in_range;
use crate::wire::{Reader, malformed};
use bytemuck::{Pod, pod_collect_to_vec};
use fusion::runtime::kernels;
use fusion::{Column, DataType, Result, core::View};
use std::sync::Arc;

/// The first `rows` of the next array. `from` is in `batch`.
pub fn read(batch: &Arc<Vec<u8>>, from: &mut Reader, rows: usize, of: DataType) -> Result<Column> {
    let validity = begin(from, rows)?;
    let valid = validity.as_deref();
    let column = match of {
        DataType::Boolean => Column::new(of, bits(from.bytes()?, rows)?),
        DataType::Decimal { .. } => {
            let wide = numbers::<i128>(from, rows)?;
            let wide =
                in_range(valid.map(|own| kernels::or_else(&wide, own, 0)).unwrap_or(wide), of)?;
            match of.width() {
                16 => Column::new(of, wide),
                _ => Column::new(of, kernels::collect(wide.iter().map(|&value| value as i64))),
            }
        }
        DataType::String | DataType::Binary => {
            let ends = offsets(from, rows)?;
            let bytes = from.bytes()?.get(..ends[rows]).ok_or_else(malformed)?;
            let views = kernels::collect(ends.windows(2).map(|at| View::new(&bytes[at[0]..at[1]])));
            // SAFETY: the views point into `batch`, which becomes their owner and never changes.
            unsafe { Column::from_views(of, views, Some(batch.clone())) }
        }
        DataType::Array(_) => {
            let ends = offsets(from, rows)?;
            Column::arrays(&ends, &parts(batch, from, ends[rows], of)?[0])?
        }
        DataType::Map(_) => {
            let ends = offsets(from, rows)?;
            begin(from, ends[rows])?;
            let entries = parts(batch, from, ends[rows], of)?;
            Column::maps(&ends, &entries[0], &entries[1])?
        }
        DataType::Struct(_) => Column::structs(rows, &parts(batch, from, rows, of)?)?,
        _ => match of.width() {
            1 => Column::new(of, numbers::<i8>(from, rows)?),
            2 => Column::new(of, numbers::<i16>(from, rows)?),
            4 => Column::new(of, numbers::<i32>(from, rows)?),
            _ => Column::new(of, numbers::<i64>(from, rows)?),
        },
    };
    Ok(column.with_validity(validity))
}

fn parts(
    batch: &Arc<Vec<u8>>,
    from: &mut Reader,
    rows: usize,
    of: DataType,
) -> Result<Vec<Column>> {
    of.parts().iter().map(|&part| read(batch, from, rows, part)).collect()
}

/// Reads an array's length and validity.
fn begin(from: &mut Reader, rows: usize) -> Result<Option<Vec<u8>>> {
    match (from.count()?, from.bytes()?) {
        (length, _) if length < rows => Err(malformed()),
        (_, []) => Ok(None),
        (_, validity) => bits(validity, rows).map(Some),
    }
}

fn bits(buffer: &[u8], rows: usize) -> Result<Vec<u8>> {
    Ok(kernels::bits_to_bytes(Reader(buffer).take(rows.div_ceil(8))?, 0, rows))
}

fn numbers<T: Pod>(from: &mut Reader, count: usize) -> Result<Vec<T>> {
    Ok(pod_collect_to_vec(Reader(from.bytes()?).take(count * size_of::<T>())?))
}

/// Reads the width of an offset, and then `rows + 1` offsets.
fn offsets(from: &mut Reader, rows: usize) -> Result<Vec<usize>> {
    let ends: Vec<usize> = match from.count()? {
        // An empty array may have none.
        _ if rows == 0 => from.bytes().map(|_| vec![0])?,
        4 => numbers::<u32>(from, rows + 1)?.into_iter().map(|end| end as usize).collect(),
        _ => numbers::<u64>(from, rows + 1)?.into_iter().map(|end| end as usize).collect(),
    };
    if ends.is_sorted() { Ok(ends) } else { Err(malformed()) }
}
