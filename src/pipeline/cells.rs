//! Reads a result's Arrow arrays as Rust values.

use super::{Date, Decimal, Timestamp, TimestampNtz};
use crate::{Compiled, Result};
use arrow_array::*;
use fusion_core::invalid;
use std::sync::LazyLock;

/// The batch, if it has the columns of a query's result.
pub fn checked(batch: RecordBatch, query: &LazyLock<Result<Compiled>>) -> Result<RecordBatch> {
    let wanted = query.as_ref().map_err(Clone::clone)?.arrow_schema().fields();
    let given = batch.schema_ref().fields();
    if !given.iter().map(|field| field.name()).eq(wanted.iter().map(|field| field.name())) {
        let [given, wanted] =
            [given, wanted].map(|all| all.iter().map(|field| field.name()).collect::<Vec<_>>());
        return Err(invalid!("the batch has the columns {given:?}, and the result {wanted:?}"));
    }
    for (array, field) in batch.columns().iter().zip(wanted) {
        let (name, given, wanted) = (field.name(), array.data_type(), field.data_type());
        if given != wanted {
            return Err(invalid!("column {name:?} is {given}, but the result has it as {wanted}"));
        }
        if array.null_count() > 0 && !field.is_nullable() {
            return Err(invalid!("column {name:?} holds a NULL, which the result's cannot"));
        }
    }
    Ok(batch)
}

/// A column of a batch that has been [`checked`].
#[inline]
pub fn column<A: 'static>(batch: &RecordBatch, position: usize) -> &A {
    batch.column(position).as_any().downcast_ref().expect("the batch's types were checked")
}

/// A value of the array `A`.
pub trait Cell<'a, A> {
    /// The value in one row. Only an `Option` looks at its validity.
    fn at(array: &'a A, row: usize) -> Self;
}

macro_rules! cells {
    ($($array:ty: $type:ty = |$value:ident| $read:expr;)*) => {$(
        impl<'a> Cell<'a, $array> for $type {
            #[inline]
            fn at(array: &'a $array, row: usize) -> Self {
                let $value = array.value(row);
                $read
            }
        }
    )*};
}

cells! {
    BooleanArray: bool = |value| value;
    Int8Array: i8 = |value| value;
    Int16Array: i16 = |value| value;
    Int32Array: i32 = |value| value;
    Int64Array: i64 = |value| value;
    Float32Array: f32 = |value| value;
    Float64Array: f64 = |value| value;
    Date32Array: Date = |days| Date { days };
    TimestampMicrosecondArray: Timestamp = |micros| Timestamp { micros };
    TimestampMicrosecondArray: TimestampNtz = |micros| TimestampNtz { micros };
    StringViewArray: &'a str = |value| value;
    BinaryViewArray: &'a [u8] = |value| value;
    ListArray: ArrayRef = |elements| elements;
    MapArray: StructArray = |entries| entries;
}

impl<const P: u8, const S: u8> Cell<'_, Decimal128Array> for Decimal<P, S> {
    #[inline]
    fn at(array: &Decimal128Array, row: usize) -> Self {
        Decimal { unscaled: array.value(row) }
    }
}

impl Cell<'_, StructArray> for StructArray {
    fn at(array: &StructArray, row: usize) -> Self {
        array.slice(row, 1)
    }
}

impl<'a, A: Array, T: Cell<'a, A>> Cell<'a, A> for Option<T> {
    #[inline]
    fn at(array: &'a A, row: usize) -> Self {
        array.is_valid(row).then(|| T::at(array, row))
    }
}
