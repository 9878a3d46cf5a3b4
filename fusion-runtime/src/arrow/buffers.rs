//! Columns as the body of an Arrow IPC message. Strings have offsets, and need not be UTF-8.

use super::export::bits;
use crate::{Column, kernels};
use arrow_buffer::Buffer;
use fusion_core::{DataType, Result, unsupported};

/// The arrays of some columns, depth first.
#[derive(Default)]
pub struct Body {
    /// Each array's length and NULLs.
    pub nodes: Vec<[usize; 2]>,
    /// Each array's validity, which is empty without NULLs, and then its other buffers.
    pub buffers: Vec<Buffer>,
}

impl Body {
    /// Strings and binary values get 64-bit offsets if they are `large`.
    pub fn new(columns: &[Column], large: bool) -> Result<Body> {
        let mut body = Body::default();
        columns.iter().try_for_each(|column| body.add(&column.flatten(), large))?;
        Ok(body)
    }

    fn begin(&mut self, rows: usize, validity: Option<&[u8]>) {
        self.nodes.push([rows, validity.map_or(0, |valid| rows - kernels::count(valid))]);
        self.buffers.push(bits(validity.unwrap_or_default()).into_inner());
    }

    fn add(&mut self, flat: &Column, large: bool) -> Result<()> {
        let of = flat.data_type();
        self.begin(flat.len(), flat.validity());
        match of {
            DataType::Boolean => self.buffers.push(bits(&flat.stored()).into_inner()),
            DataType::String | DataType::Binary => {
                let mut bytes = Vec::with_capacity(flat.string_bytes() + 12 * flat.len());
                let mut ends = vec![0; flat.len() + 1];
                for (row, end) in ends[1..].iter_mut().enumerate() {
                    bytes.extend_from_slice(flat.packed_at(row));
                    *end = bytes.len();
                }
                self.buffers.extend([offsets(&ends, large)?, Buffer::from_vec(bytes)]);
            }
            _ if of.is_nested() => {
                for index in 0..of.parts().len() {
                    let (ends, part) = flat.part(index);
                    if index == 0 && of.fields().is_none() {
                        self.buffers.push(offsets(&ends, false)?);
                    }
                    // A map is a list of structs.
                    if index == 0 && of.entry().is_some() {
                        self.begin(part.len(), None);
                    }
                    self.add(&part, large)?;
                }
            }
            _ => self.buffers.push(flat.stored()),
        }
        Ok(())
    }
}

fn offsets(ends: &[usize], large: bool) -> Result<Buffer> {
    if large {
        Ok(Buffer::from_vec(kernels::collect(ends.iter().map(|&end| end as i64))))
    } else if ends[ends.len() - 1] <= i32::MAX as usize {
        Ok(Buffer::from_vec(kernels::collect(ends.iter().map(|&end| end as i32))))
    } else {
        Err(unsupported!("2 GiB or more in one column of an Arrow batch"))
    }
}
