//! Which type a Parquet column has, which others it can be read as, and how.

use crate::calendar::{self, FIRST_MODERN_DAY, MICROS_PER_DAY, OldValues};
use crate::{ReadOptions, footer::Footer};
use fusion_core::{DataType, Result, invalid, unsupported};
use fusion_runtime::{Column, kernels::collect, simd};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

/// How PLAIN stores a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Bit,
    /// An integer or the bits of a float.
    Four,
    /// An integer or the bits of a float.
    Eight,
    Int96,
    /// A big-endian integer of so many bytes, or with its length before it.
    Decimal(Option<usize>),
    /// So many bytes, or with their length before them.
    Bytes(Option<usize>),
}

/// What is done to a stored number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Step {
    Multiply(i128),
    NanosToMicros,
    IntegerToDouble,
    FloatToDouble,
}

const KEEP: Step = Step::Multiply(1);

/// A flat Parquet column's type.
#[derive(Debug, Clone, Copy)]
pub struct Stored {
    /// The type that it has if no other is asked for.
    pub natural: DataType,
    pub layout: Layout,
    pub unsigned: bool,
    step: Step,
    /// Whether Spark reads it as `natural` too.
    in_spark: bool,
    /// Arrow's writers give this type to a column that only ever held NULLs.
    is_null_type: bool,
}

impl Stored {
    pub fn of(column: &ColumnDescriptor) -> Result<Self> {
        use {ConvertedType as C, DataType as T, LogicalType as L, Physical::*};
        let physical = column.physical_type();
        // An annotation from a later version of the format leaves the physical type.
        let logical = column.logical_type_ref().filter(|own| !matches!(own, L::_Unknown { .. }));
        let len = (physical == FIXED_LEN_BYTE_ARRAY).then_some(column.type_length() as usize);
        let refusal = || match (logical, column.converted_type()) {
            (Some(logical), _) => unsupported!("the Parquet type {physical} ({logical:?})"),
            (None, converted) => unsupported!("the Parquet type {physical} ({converted})"),
        };
        let (mut step, mut in_spark) = (KEEP, true);
        // The crate fills in the older annotation wherever the newer one has a counterpart.
        let natural = match (physical, logical, column.converted_type()) {
            _ if len.is_some() && column.type_length() <= 0 => return Err(refusal()),
            (INT64, Some(L::Timestamp(timestamp)), _) => {
                (step, in_spark) = match timestamp.unit {
                    TimeUnit::MILLIS => (Step::Multiply(1000), true),
                    TimeUnit::MICROS => (KEEP, true),
                    TimeUnit::NANOS => (Step::NanosToMicros, false),
                };
                if timestamp.is_adjusted_to_u_t_c { T::Timestamp } else { T::TimestampNtz }
            }
            (INT64, _, C::TIMESTAMP_MILLIS) => {
                step = Step::Multiply(1000);
                T::Timestamp
            }
            (INT64, _, C::TIMESTAMP_MICROS) | (INT96, None, _) => T::Timestamp,
            (INT32 | INT64 | BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY, _, C::DECIMAL) => {
                T::decimal(column.type_precision(), column.type_scale()).map_err(|_| refusal())?
            }
            (BOOLEAN, None, _) => T::Boolean,
            (INT32, _, C::INT_8) => T::Int8,
            (INT32, _, C::INT_16 | C::UINT_8) => T::Int16,
            (INT32, _, C::INT_32 | C::UINT_16) | (INT32, None | Some(L::Unknown), C::NONE) => {
                T::Int32
            }
            (INT32, _, C::UINT_32) | (INT64, _, C::INT_64) | (INT64, None, C::NONE) => T::Int64,
            (INT64, _, C::UINT_64) => T::decimal(20, 0)?,
            (INT32, _, C::DATE) => T::Date,
            (FLOAT, None, _) => T::Float32,
            (DOUBLE, None, _) => T::Float64,
            (BYTE_ARRAY, _, C::UTF8 | C::ENUM | C::JSON) => T::String,
            (BYTE_ARRAY, _, C::BSON) | (BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY, None, C::NONE) => {
                T::Binary
            }
            (FIXED_LEN_BYTE_ARRAY, Some(L::Uuid), _) => {
                in_spark = false;
                T::Binary
            }
            _ => return Err(refusal()),
        };
        let layout = match physical {
            BOOLEAN => Layout::Bit,
            INT32 | FLOAT => Layout::Four,
            INT64 | DOUBLE => Layout::Eight,
            INT96 => Layout::Int96,
            _ if natural.is_decimal() => Layout::Decimal(len),
            _ => Layout::Bytes(len),
        };
        let unsigned =
            matches!(column.converted_type(), C::UINT_8 | C::UINT_16 | C::UINT_32 | C::UINT_64);
        let is_null_type = logical == Some(&L::Unknown);
        Ok(Stored { natural, layout, unsigned, step, in_spark, is_null_type })
    }

    /// The way to read it as `target`. These are the widenings of Spark 4 that lose nothing, and
    /// for embedders `i64` as `i32`, on which writers of one table often differ.
    pub fn read_as(self, target: DataType, spark_types: bool) -> Result<Conversion> {
        use DataType as T;
        let rescale = |whole: u8, scale: u8| {
            let (to_precision, to_scale) = target.digits()?;
            let fits = to_scale >= scale && to_precision - to_scale >= whole;
            fits.then(|| Step::Multiply(10i128.pow((to_scale - scale).into())))
        };
        let (from, lenient) = (self.natural, !spark_types);
        let step = match (from, target) {
            _ if spark_types && !self.in_spark => None,
            // Spark reads these from a dictionary, and fails on other pages.
            _ if spark_types && self.layout == Layout::Decimal(None) && target.width() == 8 => None,
            _ if from == target || from.is_timestamp() && target.is_timestamp() => Some(self.step),
            (T::Int64, T::Int32) if lenient && self.layout == Layout::Eight => Some(KEEP),
            _ if from.is_integer() && target.is_integer() => {
                (from.width() <= target.width()).then_some(KEEP)
            }
            (T::Int8 | T::Int16 | T::Int32, T::Float64) => Some(Step::IntegerToDouble),
            (T::Float32, T::Float64) => Some(Step::FloatToDouble),
            (T::Int32, T::Date) => Some(KEEP),
            (T::Date, T::TimestampNtz) => Some(Step::Multiply(MICROS_PER_DAY.into())),
            (T::String | T::Binary, T::String | T::Binary) => {
                (lenient || self.layout == Layout::Bytes(None)).then_some(KEEP)
            }
            _ if (self.unsigned || self.is_null_type) && spark_types => None,
            (T::Decimal { precision, scale }, _) => rescale(precision - scale, scale),
            (T::Int8 | T::Int16 | T::Int32, _) => rescale(10, 0),
            (T::Int64, _) => rescale(if lenient { 19 } else { 20 }, 0),
            _ => None,
        };
        let unit = if self.step == Step::NanosToMicros { " in nanoseconds" } else { "" };
        let step = step.ok_or_else(|| unsupported!("reading {from}{unit} as {target}"))?;
        Ok(Conversion { stored: self, target, step, old_values: OldValues::Keep })
    }
}

/// Turns stored values into a column of the requested type. It keeps their order, except that of
/// old timestamps which it rebases.
#[derive(Debug, Clone)]
pub struct Conversion {
    pub stored: Stored,
    pub target: DataType,
    step: Step,
    pub old_values: OldValues,
}

impl Conversion {
    /// The same, in the calendar of one file.
    pub fn in_calendar_of(self, footer: &Footer, options: &ReadOptions) -> Self {
        let is_int96 = self.stored.layout == Layout::Int96;
        let old_values = match (self.stored.natural, self.target) {
            (DataType::Date, DataType::Date) => OldValues::of_dates(footer, options, 1),
            (DataType::Date, _) => OldValues::of_dates(footer, options, MICROS_PER_DAY),
            // Whether Spark rebases a plain integer depends on the page's encoding.
            (_, DataType::Date) => match OldValues::of_dates(footer, options, 1) {
                OldValues::RebaseDays => OldValues::Refuse(FIRST_MODERN_DAY),
                other => other,
            },
            (_, DataType::TimestampNtz) if options.spark_types => OldValues::Keep,
            (DataType::Timestamp, _) | (_, DataType::Timestamp) => {
                OldValues::of_timestamps(footer, options, is_int96)
            }
            _ => OldValues::Keep,
        };
        Conversion { old_values, ..self }
    }

    /// Whether PLAIN bytes are the column's bytes.
    pub fn changes_nothing(&self) -> bool {
        let widths = (self.stored.layout, self.target.width());
        self.step == KEEP
            && matches!(self.old_values, OldValues::Keep)
            && matches!(widths, (Layout::Four, 4) | (Layout::Eight, 8))
    }

    pub fn of_i32(&self, mut values: Vec<i32>) -> Result<Column> {
        let target = self.target;
        if matches!(self.old_values, OldValues::RebaseDays)
            && is_any_below(&values, FIRST_MODERN_DAY)
        {
            values = values.into_iter().map(calendar::rebase_day).collect::<Result<_>>()?;
        }
        match (self.step, target.width()) {
            (Step::IntegerToDouble, _) => Ok(Column::new(target, map(&values, f64::from))),
            (Step::FloatToDouble, _) => {
                Ok(Column::new(target, map(&values, |bits| f64::from(f32::from_bits(bits as u32)))))
            }
            (_, 1) => Ok(Column::new(target, map(&values, |value| value as i8))),
            (_, 2) => Ok(Column::new(target, map(&values, |value| value as i16))),
            (_, 4) => self.finish(values),
            _ if self.stored.unsigned => self.of_i64(map(&values, |value| i64::from(value as u32))),
            _ => self.of_i64(map(&values, i64::from)),
        }
    }

    pub fn of_i64(&self, values: Vec<i64>) -> Result<Column> {
        match (self.step, self.target.width()) {
            (Step::NanosToMicros, _) => self.finish(map(&values, |nanos| nanos.div_euclid(1000))),
            (KEEP, 8) => self.finish(values),
            (KEEP, 4) => {
                self.check_range(&values, i32::MIN.into(), i32::MAX.into())?;
                Ok(Column::new(self.target, map(&values, |value| value as i32)))
            }
            (Step::Multiply(factor), 8) => self.finish(self.scaled(&values, factor)?),
            _ if self.stored.unsigned => self.of_i128(map(&values, |v| i128::from(v as u64))),
            _ => self.of_i128(map(&values, i128::from)),
        }
    }

    pub fn of_i128(&self, values: Vec<i128>) -> Result<Column> {
        match (self.step, self.target.width()) {
            (Step::Multiply(factor), 8) => self.finish(self.scaled(&values, factor)?),
            (Step::Multiply(factor @ 2..), _) => {
                self.check_range(&values, i128::MIN / factor, i128::MAX / factor)?;
                Ok(Column::new(self.target, map(&values, |value| value * factor)))
            }
            _ => Ok(Column::new(self.target, values)),
        }
    }

    fn scaled<T: Copy + Ord + Into<i128>>(&self, values: &[T], factor: i128) -> Result<Vec<i64>> {
        self.check_range(values, i128::from(i64::MIN) / factor, i128::from(i64::MAX) / factor)?;
        Ok(map(values, |value| value.into() as i64 * factor as i64))
    }

    fn check_range<T: Copy + Ord + Into<i128>>(
        &self,
        values: &[T],
        least: i128,
        greatest: i128,
    ) -> Result<()> {
        match extremes(values).into_iter().flatten().find(|v| !(least..=greatest).contains(v)) {
            Some(value) => Err(invalid!("the stored value {value} does not fit {}", self.target)),
            None => Ok(()),
        }
    }

    fn finish<T>(&self, mut values: Vec<T>) -> Result<Column>
    where
        T: arrow_buffer::ArrowNativeType + bytemuck::Pod + Ord + Into<i128>,
    {
        match &self.old_values {
            OldValues::Refuse(earliest) if is_any_below(&values, *earliest) => {
                return Err(calendar::refusal());
            }
            OldValues::RebaseMicros(rebase, zone) => {
                let micros = bytemuck::cast_slice_mut(&mut values);
                calendar::rebase_micros(micros, &**rebase, zone.as_deref())?;
            }
            _ => {}
        }
        Ok(Column::new(self.target, values))
    }
}

fn is_any_below<T: Copy + Ord + Into<i128>>(values: &[T], limit: i64) -> bool {
    extremes(values).is_some_and(|[least, _]| least < i128::from(limit))
}

fn extremes<T: Copy + Ord + Into<i128>>(values: &[T]) -> Option<[i128; 2]> {
    let (least, greatest) =
        (!values.is_empty()).then(|| fusion_runtime::kernels::extremes(values))?;
    Some([least.into(), greatest.into()])
}

simd! {
    pub fn map[T: Copy, U](values: &[T], convert: impl Fn(T) -> U) -> Vec<U> {
        collect(values.iter().map(|&value| convert(value)))
    }
}
