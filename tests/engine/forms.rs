//! The same rows in each of Arrow's forms, and back.

use crate::data::{self, Row};
use fusion::arrow_array::{cast::AsArray, types::*, *};
use fusion::arrow_schema::{self, DataType as Arrow};
use fusion::runtime::BATCH_ROWS;
use fusion::{DataType, Field, Scalar};
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Debug, Clone, Copy)]
pub enum Layout {
    /// 32-bit offsets and Decimal128.
    Plain,
    /// 64-bit offsets, and the narrowest decimal array.
    Large,
    /// String views, and Decimal64 where it fits.
    Views,
}

#[derive(Debug, Clone, Copy)]
pub enum Encoding {
    Flat,
    /// A dictionary with unused entries, and NULLs among the keys.
    NullKeys,
    /// A dictionary with NULL as an entry.
    NullEntry,
    /// Every other column has a dictionary.
    Mixed,
}

/// One way to present a table. NULL slots and the rows around it always hold extreme values.
#[derive(Debug, Clone, Copy)]
pub struct Form {
    pub layout: Layout,
    pub encoding: Encoding,
    /// How many rows of each array come before the table's.
    pub offset: usize,
    /// The sizes of the batches, over and over.
    pub sizes: &'static [usize],
}

const AROUND_VECTORS: &[usize] = &[1, 0, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65];
const AROUND_BATCHES: &[usize] = &[BATCH_ROWS - 1, 1, BATCH_ROWS + 1, 255, 257];

pub const FORMS: [Form; 6] = [
    Form { layout: Layout::Plain, encoding: Encoding::Flat, offset: 0, sizes: &[3 * BATCH_ROWS] },
    Form { layout: Layout::Views, encoding: Encoding::Mixed, offset: 5, sizes: AROUND_BATCHES },
    Form { layout: Layout::Large, encoding: Encoding::Flat, offset: 3, sizes: AROUND_VECTORS },
    Form { layout: Layout::Views, encoding: Encoding::Flat, offset: 67, sizes: &[129, 127] },
    Form { layout: Layout::Plain, encoding: Encoding::NullKeys, offset: 1, sizes: &[BATCH_ROWS] },
    Form { layout: Layout::Large, encoding: Encoding::NullEntry, offset: 9, sizes: &[100, 13] },
];

impl Form {
    pub fn batches(&self, schema: &[Field], rows: &[Row]) -> Vec<RecordBatch> {
        let column = |(position, field): (usize, &Field)| {
            let mut random = fastrand::Rng::with_seed(position as u64);
            let mut cells: Vec<Scalar> =
                (0..self.offset).map(|_| data::extreme(field.data_type, &mut random)).collect();
            cells.extend(rows.iter().map(|row| row[position].clone()));
            let array = match self.encoding {
                Encoding::Mixed if position % 2 == 1 => self.array(field.data_type, &cells),
                Encoding::Flat => self.array(field.data_type, &cells),
                _ => self.dictionary(field.data_type, &cells),
            };
            (field.name.clone(), array, true)
        };
        let table = RecordBatch::try_from_iter_with_nullable(schema.iter().enumerate().map(column))
            .unwrap();
        let (mut batches, mut done) = (Vec::new(), 0);
        for &size in self.sizes.iter().cycle() {
            let size = size.min(rows.len() - done);
            batches.push(table.slice(self.offset + done, size));
            done += size;
            if done == rows.len() {
                break;
            }
        }
        batches
    }

    fn dictionary(&self, of: DataType, cells: &[Scalar]) -> ArrayRef {
        let (mut entries, mut codes) = (Vec::new(), HashMap::new());
        let mut code = |cell: &Scalar| {
            *codes.entry(cell.clone()).or_insert_with(|| {
                entries.push(cell.clone());
                entries.len() as i32 - 1
            })
        };
        let nulls = validity(cells).filter(|_| !matches!(self.encoding, Encoding::NullEntry));
        let keys = cells.iter().map(|cell| {
            if *cell == Scalar::Null && nulls.is_some() { i32::MAX } else { code(cell) }
        });
        let keys = Int32Array::new(keys.collect(), nulls.clone());
        Arc::new(DictionaryArray::new(keys, self.array(of, &entries)))
    }

    fn array(&self, of: DataType, cells: &[Scalar]) -> ArrayRef {
        let mut random = fastrand::Rng::with_seed(cells.len() as u64);
        let fill = |cell: &Scalar| match cell {
            // Not even a decimal's precision binds a NULL slot.
            Scalar::Null if of.is_decimal() => Scalar::Int(random.i128(..)),
            Scalar::Null => data::extreme(of, &mut random),
            value => value.clone(),
        };
        let filled: Vec<Scalar> = cells.iter().map(fill).collect();
        let ints = || filled.iter().map(|cell| cell.bits(of));
        let bytes = || filled.iter().map(crate::scalar::bytes);
        let texts = || bytes().map(|bytes| str::from_utf8(bytes).unwrap());
        macro_rules! stored {
            ($array:ident) => {
                $array::from_iter_values(ints().map(|value| value as _))
            };
            ($array:ident, $precision:ident, $scale:ident) => {
                stored!($array)
                    .with_precision_and_scale($precision, $scale as i8)
                    .unwrap()
                    .into_data()
            };
        }
        let data = match (of, self.layout) {
            (DataType::Boolean, _) => {
                BooleanArray::from_iter(ints().map(|bit| bit != 0)).into_data()
            }
            (DataType::Int8, _) => stored!(Int8Array).into_data(),
            (DataType::Int16, _) => stored!(Int16Array).into_data(),
            (DataType::Int32, _) => stored!(Int32Array).into_data(),
            (DataType::Int64, _) => stored!(Int64Array).into_data(),
            (DataType::Float32, _) => {
                ints().map(|bits| f32::from_bits(bits as u32)).collect::<Float32Array>().into_data()
            }
            (DataType::Float64, _) => {
                ints().map(|bits| f64::from_bits(bits as u64)).collect::<Float64Array>().into_data()
            }
            (DataType::Date, _) => stored!(Date32Array).into_data(),
            (DataType::Timestamp, _) => {
                stored!(TimestampMicrosecondArray).with_timezone_utc().into_data()
            }
            (DataType::TimestampNtz, _) => stored!(TimestampMicrosecondArray).into_data(),
            (DataType::Decimal { precision: p @ ..=9, scale }, Layout::Large) => {
                stored!(Decimal32Array, p, scale)
            }
            (DataType::Decimal { precision: p @ ..=18, scale }, Layout::Large | Layout::Views) => {
                stored!(Decimal64Array, p, scale)
            }
            (DataType::Decimal { precision, scale }, _) => {
                stored!(Decimal128Array, precision, scale)
            }
            (DataType::String, Layout::Plain) => StringArray::from_iter_values(texts()).into_data(),
            (DataType::String, Layout::Large) => {
                LargeStringArray::from_iter_values(texts()).into_data()
            }
            (DataType::String, Layout::Views) => {
                StringViewArray::from_iter_values(texts()).into_data()
            }
            (DataType::Binary, Layout::Plain) => BinaryArray::from_iter_values(bytes()).into_data(),
            (DataType::Binary, Layout::Large) => {
                LargeBinaryArray::from_iter_values(bytes()).into_data()
            }
            (DataType::Binary, Layout::Views) => {
                BinaryViewArray::from_iter_values(bytes()).into_data()
            }
            (nested, _) => unreachable!("no form of {nested} is generated"),
        };
        make_array(data.into_builder().nulls(validity(cells)).build().unwrap())
    }
}

fn validity(cells: &[Scalar]) -> Option<arrow_buffer::NullBuffer> {
    cells.contains(&Scalar::Null).then(|| cells.iter().map(|cell| *cell != Scalar::Null).collect())
}

/// The rows of a result.
pub fn rows_of(batches: &[RecordBatch]) -> Vec<Row> {
    let mut rows = Vec::new();
    for batch in batches {
        let row = |row| batch.columns().iter().map(|column| cell(column, row)).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows
}

fn cell(array: &ArrayRef, row: usize) -> Scalar {
    macro_rules! read {
        ($variant:ident, $type:ty) => {
            Scalar::$variant(array.as_primitive::<$type>().value(row).into())
        };
    }
    match array.data_type() {
        _ if array.is_null(row) => Scalar::Null,
        Arrow::Boolean => Scalar::Int(array.as_boolean().value(row).into()),
        Arrow::Int8 => read!(Int, Int8Type),
        Arrow::Int16 => read!(Int, Int16Type),
        Arrow::Int32 => read!(Int, Int32Type),
        Arrow::Int64 => read!(Int, Int64Type),
        Arrow::Float32 => read!(Float, Float32Type),
        Arrow::Float64 => read!(Float, Float64Type),
        Arrow::Decimal128(..) => read!(Int, Decimal128Type),
        Arrow::Date32 => read!(Int, Date32Type),
        Arrow::Timestamp(arrow_schema::TimeUnit::Microsecond, _) => {
            read!(Int, TimestampMicrosecondType)
        }
        Arrow::Utf8View => Scalar::Bytes(array.as_string_view().value(row).into()),
        Arrow::BinaryView => Scalar::Bytes(array.as_binary_view().value(row).into()),
        other => panic!("a result of type {other}"),
    }
}
