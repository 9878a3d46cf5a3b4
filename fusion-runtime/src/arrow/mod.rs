//! Arrow at the runtime's edges, with no copy where the layouts agree.

mod buffers;
mod cutter;
mod digits;
mod export;
mod nested;
mod short;

pub use buffers::Body;
pub use cutter::{Cut, Cutter};
pub use nested::inner_names;

use crate::kernels;
use crate::{Column, Dictionary, Selection, simd};
use arrow_array::{Array, ArrayRef, RecordBatch, cast::AsArray, types::*};
use arrow_array::{GenericByteArray, GenericByteViewArray, downcast_integer};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, ScalarBuffer};
use arrow_schema::{self as schema, DataType as Arrow, SchemaRef, TimeUnit};
use fusion_core::{DataType, Error, Field, Result, View, invalid, unsupported};
use std::sync::Arc;

/// The type that an Arrow type is read as.
pub fn import_type(arrow: &Arrow) -> Result<DataType> {
    Ok(match arrow {
        Arrow::Boolean => DataType::Boolean,
        Arrow::Int8 => DataType::Int8,
        Arrow::Int16 | Arrow::UInt8 => DataType::Int16,
        Arrow::Int32 | Arrow::UInt16 => DataType::Int32,
        Arrow::Int64 | Arrow::UInt32 => DataType::Int64,
        Arrow::UInt64 => DataType::decimal(20, 0)?,
        Arrow::Float32 => DataType::Float32,
        Arrow::Float64 => DataType::Float64,
        Arrow::Decimal32(p, s) | Arrow::Decimal64(p, s) | Arrow::Decimal128(p, s) => {
            DataType::decimal(*p, *s)?
        }
        Arrow::Date32 => DataType::Date,
        Arrow::Timestamp(_, Some(_)) => DataType::Timestamp,
        Arrow::Timestamp(_, None) => DataType::TimestampNtz,
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => DataType::String,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
            DataType::Binary
        }
        Arrow::Dictionary(_, values) => import_type(values)?,
        other => nested::import_type(other)?,
    })
}

/// The fields that the columns of an Arrow schema are read as.
pub fn import_schema(schema: &schema::Schema) -> Result<Vec<Field>> {
    let import = |field: &schema::FieldRef| match import_type(field.data_type()) {
        Ok(of) => Ok(Field {
            inner_names: inner_names(field.data_type()),
            ..Field::new(field.name(), of, field.is_nullable())
        }),
        Err(Error::Unsupported(what)) => Err(unsupported!("{what}, in column {:?}", field.name())),
        Err(other) => Err(other),
    };
    schema.fields().iter().map(import).collect()
}

/// The Arrow type that results have.
pub fn export_type(data_type: DataType) -> Arrow {
    match data_type {
        DataType::Boolean => Arrow::Boolean,
        DataType::Int8 => Arrow::Int8,
        DataType::Int16 => Arrow::Int16,
        DataType::Int32 => Arrow::Int32,
        DataType::Int64 => Arrow::Int64,
        DataType::Float32 => Arrow::Float32,
        DataType::Float64 => Arrow::Float64,
        DataType::Decimal { precision, scale } => Arrow::Decimal128(precision, scale as i8),
        DataType::Date => Arrow::Date32,
        DataType::Timestamp => Arrow::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        DataType::TimestampNtz => Arrow::Timestamp(TimeUnit::Microsecond, None),
        DataType::String => Arrow::Utf8View,
        DataType::Binary => Arrow::BinaryView,
        _ => nested::export_type(data_type, &mut [].iter()),
    }
}

/// The Arrow schema of results with these columns.
pub fn export_schema(fields: &[Field]) -> SchemaRef {
    let export = |f: &Field| {
        let of = nested::export_type(f.data_type, &mut f.inner_names.iter());
        schema::Field::new(&f.name, of, f.nullable)
    };
    Arc::new(schema::Schema::new(fields.iter().map(export).collect::<Vec<_>>()))
}

/// About the size of a batch's own rows, also where they are a slice of larger buffers.
pub(crate) fn own_bytes(batch: &RecordBatch) -> usize {
    let bytes = |array: &ArrayRef| match array.data_type().primitive_width() {
        Some(width) => width * array.len(),
        None => array.to_data().get_slice_memory_size().unwrap_or(array.get_buffer_memory_size()),
    };
    batch.columns().iter().map(bytes).sum()
}

/// Turns the successive arrays of one input column into [`Column`]s. It remembers the last
/// dictionary, so that batches which share one share the work on it too.
#[derive(Default)]
pub struct Importer {
    dictionary: Option<(ArrayRef, Arc<Dictionary>)>,
    letters: short::Letters,
}

impl Importer {
    /// The same as [`Importer::import`], for all of those rows or the selected ones. Where
    /// converting costs much, it selects first. Flags come dictionary-encoded.
    pub(crate) fn read(
        &mut self,
        array: &dyn Array,
        (offset, len): (usize, usize),
        selection: Option<&Selection>,
    ) -> Result<Column> {
        let data_type = import_type(array.data_type())?;
        let validity = || {
            let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0)?;
            let all = bits_to_bytes(nulls.inner(), offset, len);
            Some(selection.map(|rows| rows.gather(&all)).unwrap_or(all))
        };
        let quick = match (array.data_type(), selection) {
            (Arrow::Decimal128(..=18, _), Some(selection)) => {
                let wide = &array.as_primitive::<Decimal128Type>().values()[offset..][..len];
                let (narrow, all_fit) = low_halves(&selection.gather_cold(wide));
                Some(Column::new(data_type, narrow)).filter(|own| all_fit && digits::all_fit(own))
            }
            (Arrow::Utf8View, _) => {
                let all = array.as_string_view().views().slice(offset, len);
                let views = selection.map(|rows| rows.gather_cold(&all).into()).unwrap_or(all);
                let letters = self.letters.of_views(&views, data_type);
                letters.or_else(|| short::inline(&views, data_type))
            }
            (Arrow::Utf8, None) => {
                let texts = array.as_string::<i32>();
                let offsets = &texts.value_offsets()[offset..][..=len];
                self.letters.of_offsets(offsets, texts.value_data(), data_type)
            }
            _ => None,
        };
        if let Some(column) = quick {
            return Ok(column.with_validity(validity()));
        }
        let column = self.import(array, offset, len)?;
        Ok(selection.map(|selection| column.take(selection)).unwrap_or(column))
    }

    /// Imports `len` rows from `offset`, in the type that [`import_type`] gives.
    pub fn import(&mut self, array: &dyn Array, offset: usize, len: usize) -> Result<Column> {
        let data_type = import_type(array.data_type())?;
        let validity = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let validity = validity.map(|nulls| bits_to_bytes(nulls.inner(), offset, len));
        let rows = Rows { array, offset, len, validity: validity.as_deref(), data_type };
        let column = match array.data_type() {
            Arrow::Boolean => {
                Column::new(data_type, bits_to_bytes(array.as_boolean().values(), offset, len))
            }
            Arrow::Int8 => rows.shared::<Int8Type>(),
            Arrow::Int16 => rows.shared::<Int16Type>(),
            Arrow::Int32 => rows.shared::<Int32Type>(),
            Arrow::Int64 => rows.shared::<Int64Type>(),
            Arrow::UInt8 => rows.widened::<UInt8Type, i16>(),
            Arrow::UInt16 => rows.widened::<UInt16Type, i32>(),
            Arrow::UInt32 => rows.widened::<UInt32Type, i64>(),
            Arrow::UInt64 => rows.widened::<UInt64Type, i128>(),
            Arrow::Float32 => rows.shared::<Float32Type>(),
            Arrow::Float64 => rows.shared::<Float64Type>(),
            Arrow::Date32 => rows.shared::<Date32Type>(),
            Arrow::Decimal32(..) => rows.widened::<Decimal32Type, i64>(),
            Arrow::Decimal64(..=18, _) => rows.shared::<Decimal64Type>(),
            Arrow::Decimal128(..=18, _) => rows.narrowed_decimals()?,
            Arrow::Decimal128(..) => rows.shared::<Decimal128Type>(),
            Arrow::Timestamp(TimeUnit::Second, _) => {
                rows.microseconds::<TimestampSecondType>(1_000_000, 1)?
            }
            Arrow::Timestamp(TimeUnit::Millisecond, _) => {
                rows.microseconds::<TimestampMillisecondType>(1000, 1)?
            }
            Arrow::Timestamp(TimeUnit::Microsecond, _) => rows.shared::<TimestampMicrosecondType>(),
            Arrow::Timestamp(TimeUnit::Nanosecond, _) => {
                rows.microseconds::<TimestampNanosecondType>(1, 1000)?
            }
            Arrow::Utf8 => rows.offset_strings::<Utf8Type>()?,
            Arrow::LargeUtf8 => rows.offset_strings::<LargeUtf8Type>()?,
            Arrow::Binary => rows.offset_strings::<BinaryType>()?,
            Arrow::LargeBinary => rows.offset_strings::<LargeBinaryType>()?,
            Arrow::Utf8View => rows.view_strings::<StringViewType>()?,
            Arrow::BinaryView => rows.view_strings::<BinaryViewType>()?,
            Arrow::FixedSizeBinary(_) => {
                rows.strings(array.as_fixed_size_binary().clone(), |a, row| a.value(row))?
            }
            Arrow::Dictionary(key, _) => {
                macro_rules! encoded {
                    ($key:ty) => {
                        self.encoded::<$key>(&rows)?
                    };
                }
                downcast_integer!(key.as_ref() => (encoded), other => return Err(unsupported!("dictionary keys of {other}")))
            }
            _ => nested::import(&array.slice(offset, len))?,
        };
        digits::checked(column.with_validity(validity))
    }

    fn encoded<K: ArrowDictionaryKeyType>(&mut self, rows: &Rows<'_>) -> Result<Column> {
        let array = rows.array.as_dictionary::<K>();
        let values = array.values();
        let same = |known: &ArrayRef| {
            Arc::ptr_eq(known, values) || known.to_data().ptr_eq(&values.to_data())
        };
        let dictionary = match &self.dictionary {
            Some((known, dictionary)) if same(known) => dictionary.clone(),
            // Only NULL rows can refer to an empty dictionary, but their codes need an entry.
            _ if values.is_empty() => {
                Dictionary::new(Column::scalar(&fusion_core::Scalar::Null, rows.data_type))
            }
            _ => Dictionary::new(Importer::default().import(values, 0, values.len())?),
        };
        self.dictionary = Some((values.clone(), dictionary.clone()));
        let mut codes = codes(&array.keys().values()[rows.offset..][..rows.len]);
        if let Some(validity) = rows.validity {
            codes = kernels::or_else(&codes, validity, 0);
        }
        Column::encoded(codes, dictionary)
    }
}

fn bits_to_bytes(bits: &BooleanBuffer, offset: usize, len: usize) -> Vec<u8> {
    kernels::bits_to_bytes(bits.values(), bits.offset() + offset, len)
}

simd! {
    fn codes[K: ArrowNativeType](keys: &[K]) -> Vec<u32> {
        kernels::collect(keys.iter().map(|key| key.as_usize() as u32))
    }

    /// The low halves, and whether every value fits its own.
    fn low_halves(values: &[i128]) -> (Vec<i64>, bool) {
        let (halves, mut lost) = (bytemuck::cast_slice::<i128, [i64; 2]>(values), 0);
        let low = kernels::collect_streaming(halves, |&[low, high]| {
            lost |= high ^ (low >> 63);
            low
        });
        (low, lost == 0)
    }
}

/// The part of an array that is being imported.
struct Rows<'a> {
    array: &'a dyn Array,
    offset: usize,
    len: usize,
    validity: Option<&'a [u8]>,
    data_type: DataType,
}

impl Rows<'_> {
    fn values<T: ArrowPrimitiveType>(&self) -> ScalarBuffer<T::Native> {
        self.array.as_primitive::<T>().values().slice(self.offset, self.len)
    }

    fn is_valid(&self, row: usize) -> bool {
        self.validity.is_none_or(|validity| validity[row] != 0)
    }

    fn shared<T: ArrowPrimitiveType>(&self) -> Column {
        Column::new(self.data_type, self.values::<T>())
    }

    fn widened<T: ArrowPrimitiveType, W: ArrowNativeType + From<T::Native>>(&self) -> Column {
        Column::new(
            self.data_type,
            self.values::<T>().iter().map(|&v| W::from(v)).collect::<Vec<_>>(),
        )
    }

    fn narrowed_decimals(&self) -> Result<Column> {
        let wide = self.values::<Decimal128Type>();
        let (narrow, all_fit) = low_halves(&wide);
        let lost = |&row: &usize| self.is_valid(row) && i128::from(narrow[row]) != wide[row];
        match (!all_fit).then(|| (0..self.len).find(lost)).flatten() {
            Some(row) => Err(digits::too_many(wide[row], self.data_type)),
            None => Ok(Column::new(self.data_type, narrow)),
        }
    }

    fn microseconds<T: ArrowPrimitiveType<Native = i64>>(
        &self,
        times: i64,
        per: i64,
    ) -> Result<Column> {
        let convert = |(row, &value): (usize, &i64)| match value.div_euclid(per).checked_mul(times)
        {
            None if self.is_valid(row) => {
                Err(invalid!("the timestamp {value} does not fit microseconds"))
            }
            microseconds => Ok(microseconds.unwrap_or(0)),
        };
        let values =
            self.values::<T>().iter().enumerate().map(convert).collect::<Result<Vec<_>>>()?;
        Ok(Column::new(self.data_type, values))
    }

    fn offset_strings<T: ByteArrayType>(&self) -> Result<Column> {
        self.strings(self.array.as_bytes::<T>().clone(), |array: &GenericByteArray<T>, row| {
            let offsets = array.value_offsets();
            &array.value_data()[offsets[row].as_usize()..offsets[row + 1].as_usize()]
        })
    }

    fn view_strings<T: ByteViewType>(&self) -> Result<Column> {
        self.strings(
            self.array.as_byte_view::<T>().clone(),
            |array: &GenericByteViewArray<T>, row| array.value(row).as_ref(),
        )
    }

    fn strings<A: Send + Sync + 'static>(
        &self,
        array: A,
        get: impl Fn(&A, usize) -> &[u8],
    ) -> Result<Column> {
        let (array, mut lengths) = (Arc::new(array), 0);
        let views = kernels::collect((self.offset..self.offset + self.len).map(|row| {
            let bytes = get(&array, row);
            lengths |= bytes.len();
            View::new(bytes)
        }));
        if lengths > i32::MAX as usize {
            return Err(unsupported!("a string of 2 GiB or more"));
        }
        // SAFETY: the views point into the array, which is immutable and becomes the owner.
        Ok(unsafe { Column::from_views(self.data_type, views, Some(array)) })
    }
}
