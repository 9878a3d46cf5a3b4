//! Columns as Arrow arrays. An array holds nothing but its own rows' values: strings are copied,
//! dictionaries are left behind, and there are zeros under NULLs.

use super::{export_type, nested};
use crate::{Batch, Column, for_width, kernels, simd};
use arrow_array::types::*;
use arrow_array::{ArrayRef, BooleanArray, GenericByteViewArray, PrimitiveArray};
use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::{DataType as Arrow, SchemaRef};
use fusion_core::{DataType, Result, View, invalid};
use std::sync::Arc;

impl Column {
    /// The column as an array of [`export_type`]. Strings are copied, and must be UTF-8.
    pub fn to_arrow(&self) -> Result<ArrayRef> {
        self.export(&export_type(self.data_type()))
    }

    /// The same, with the names of nested fields that `arrow` has.
    pub(super) fn export(&self, arrow: &Arrow) -> Result<ArrayRef> {
        if self.dictionary().is_some() {
            return self.flatten().export(arrow);
        }
        let nulls = self.validity().map(|validity| NullBuffer::new(bits(validity)));
        match self.data_type() {
            DataType::Boolean => Ok(Arc::new(BooleanArray::new(bits(&self.stored()), nulls))),
            DataType::Int8 => self.numbers::<Int8Type>(nulls),
            DataType::Int16 => self.numbers::<Int16Type>(nulls),
            DataType::Int32 => self.numbers::<Int32Type>(nulls),
            DataType::Int64 => self.numbers::<Int64Type>(nulls),
            DataType::Float32 => self.numbers::<Float32Type>(nulls),
            DataType::Float64 => self.numbers::<Float64Type>(nulls),
            DataType::Decimal { .. } => self.numbers::<Decimal128Type>(nulls),
            DataType::Date => self.numbers::<Date32Type>(nulls),
            DataType::Timestamp | DataType::TimestampNtz => {
                self.numbers::<TimestampMicrosecondType>(nulls)
            }
            DataType::String => self.strings::<StringViewType>(nulls),
            DataType::Binary => self.strings::<BinaryViewType>(nulls),
            _ => nested::export(self, arrow, nulls),
        }
    }

    /// The values of a flat column that has no views, with 0 under each NULL and decimals in 128
    /// bits. What lay under a NULL may have been another row's value.
    pub(super) fn stored(&self) -> Buffer {
        let of = self.data_type();
        let values = self.validity().map_or_else(
            || self.data().clone(),
            |valid| for_width!(of.width(), T => kernels::or_else::<T>(self.values(), valid, 0).into()),
        );
        match of.is_decimal() && of.width() < size_of::<i128>() {
            true => widened(values.typed_data()).into(),
            false => values,
        }
    }

    fn numbers<T: ArrowPrimitiveType>(&self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let array = PrimitiveArray::<T>::new(self.stored().into(), nulls);
        Ok(Arc::new(array.with_data_type(export_type(self.data_type()))))
    }

    fn strings<T: ByteViewType>(&self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]) << 32;
        const MOST_BYTES: usize = i32::MAX as usize;
        let is_valid = |row: usize| self.validity().is_none_or(|validity| validity[row] != 0);
        let mut bytes = Vec::with_capacity(self.string_bytes().min(MOST_BYTES));
        let (mut buffers, mut all_bits) = (Vec::new(), 0);
        let view = |(row, view): (usize, &View)| -> u128 {
            let own: u128 = bytemuck::cast(*view);
            if !is_valid(row) {
                return 0;
            }
            if view.is_inline() {
                all_bits |= own;
                return own & u128::MAX >> (8 * (View::INLINE - view.len()));
            }
            if bytes.len() + view.len() > MOST_BYTES {
                buffers.push(Buffer::from_vec(std::mem::take(&mut bytes)));
            }
            let place = (bytes.len() as u128) << 32 | buffers.len() as u128;
            bytes.extend_from_slice(self.bytes(row));
            place << 64 | u128::from(view.head())
        };
        let views = kernels::collect(self.values().iter().enumerate().map(view));
        buffers.extend((!bytes.is_empty()).then(|| Buffer::from_vec(bytes)));
        let is_ascii = || all_bits & HIGH_BITS == 0 && buffers.iter().all(|own| own.is_ascii());
        let is_text = |row| !is_valid(row) || str::from_utf8(self.bytes(row)).is_ok();
        if T::IS_UTF8 && !is_ascii() && !(0..self.len()).all(is_text) {
            return Err(invalid!("a string is not UTF-8, which Arrow requires: cast it to binary"));
        }
        // SAFETY: each view is inline and padded with zeros, or has the prefix and the place of
        // bytes that were just copied. Text has been checked.
        Ok(Arc::new(unsafe {
            GenericByteViewArray::<T>::new_unchecked(views.into(), buffers.into(), nulls)
        }))
    }
}

simd! {
    fn widened(values: &[i64]) -> Vec<i128> {
        kernels::collect(values.iter().map(|&value| i128::from(value)))
    }
}

/// A bit for each byte, which is 0 or 1.
pub(super) fn bits(bytes: &[u8]) -> BooleanBuffer {
    BooleanBuffer::new(kernels::bytes_to_bits(bytes).into(), 0, bytes.len())
}

impl Batch {
    /// The batch in Arrow's form. `schema` comes from [`export_schema`](super::export_schema).
    pub fn to_arrow(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let columns = self.columns.iter().zip(schema.fields());
        let columns =
            columns.map(|(own, field)| own.export(field.data_type())).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        RecordBatch::try_new_with_options(schema.clone(), columns, &options)
            .map_err(|error| invalid!("{error}"))
    }
}
