//! Names, type widening and calendars, for embedders and for Spark.

use crate::support::*;
use arrow_array::*;
use fusion_core::{DataType as T, Error, Field, Result, Scalar, Scalar::*};
use fusion_parquet::{ParquetTable, ReadOptions, RebaseMode, Split};
use parquet::file::{metadata::KeyValue, properties::WriterProperties};
use std::sync::Arc;

fn spark() -> ReadOptions {
    ReadOptions::spark(false, RebaseMode::Corrected, RebaseMode::Corrected)
}

/// The first value of `field`. For Spark, the check must foresee any failure.
fn first(
    columns: &[(&str, ArrayRef)],
    keys: &[(&str, &str)],
    field: (&str, T),
    options: ReadOptions,
) -> Result<Scalar> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let pair = |(key, value): &(&str, &str)| KeyValue::new(key.to_string(), value.to_string());
    let keys = Some(keys.iter().map(pair).collect());
    write(&path, columns, WriterProperties::builder().set_key_value_metadata(keys));
    let for_spark = options.spark_types;
    let table = ParquetTable::from_splits(vec![Split::new(path)], options);
    let request = request(&[Field::new(field.0, field.1, true)]);
    table.check(&request)?;
    let result = read(&table, &request).map(|(_, columns)| columns[0][0].clone());
    assert!(result.is_ok() || !for_spark);
    result
}

fn unless_refused(result: Result<Scalar>) -> Option<Scalar> {
    assert!(matches!(result, Ok(_) | Err(Error::Unsupported(_))), "{result:?}");
    result.ok()
}

#[test]
fn embedders_read_longs_as_ints_that_hold_them() {
    let as_int = |value: i64, options| {
        first(&[("n", Arc::new(Int64Array::from(vec![value])))], &[], ("n", T::Int32), options)
    };
    assert_eq!(as_int(-1 << 31, ReadOptions::default()).unwrap(), Int(-1 << 31));
    let too_long = as_int(1 << 31, ReadOptions::default()).unwrap_err().to_string();
    assert!(too_long.contains("2147483648 does not fit i32"), "{too_long}");
    assert_eq!(unless_refused(as_int(1, spark())), None);
}

#[test]
fn widens_without_loss_or_refuses() {
    let decimal = |precision, scale| T::Decimal { precision, scale };
    let int: ArrayRef = Arc::new(Int32Array::from(vec![-7]));
    let price = Decimal128Array::from(vec![-125]).with_precision_and_scale(5, 2).unwrap();
    let price: ArrayRef = Arc::new(price);
    let cases: [(ArrayRef, T, Option<Scalar>); 14] = [
        (Arc::new(NullArray::new(1)), T::Int32, Some(Null)),
        (int.clone(), T::Int64, Some(Int(-7))),
        (int.clone(), T::Float64, Some(Float(-7.0))),
        (int.clone(), decimal(12, 2), Some(Int(-700))),
        (int.clone(), decimal(11, 2), None),
        (int.clone(), T::Int8, None),
        (int, T::String, None),
        (price.clone(), decimal(30, 20), Some(Int(-125 * 10i128.pow(18)))),
        (price, decimal(5, 3), None),
        (Arc::new(Float32Array::from(vec![0.1])), T::Float64, Some(Float(0.1f32.into()))),
        (Arc::new(Date32Array::from(vec![2])), T::TimestampNtz, Some(Int(172_800_000_000))),
        (Arc::new(UInt32Array::from(vec![u32::MAX])), T::Float64, None),
        (Arc::new(TimestampNanosecondArray::from(vec![1])), T::TimestampNtz, None),
        (Arc::new(TimestampMillisecondArray::from(vec![i64::MAX])), T::TimestampNtz, None),
    ];
    for (array, target, expected) in cases {
        let result = first(&[("a", array.clone())], &[], ("a", target), spark());
        assert_eq!(unless_refused(result), expected, "{array:?} as {target}");
    }
}

#[test]
fn matches_names_by_the_chosen_rule() {
    let number = |value| Arc::new(Int32Array::from(vec![value])) as ArrayRef;
    let columns = [("a", number(1)), ("A", number(2)), ("É", number(3))];
    let get = |name, options| first(&columns, &[], (name, T::Int32), options);
    let sensitive = || ReadOptions::spark(true, RebaseMode::Corrected, RebaseMode::Corrected);
    assert_eq!(get("A", ReadOptions::default()).unwrap(), Int(2));
    assert_eq!(get("é", ReadOptions::default()).unwrap(), Int(3));
    assert!(get("b", ReadOptions::default()).unwrap_err().to_string().contains("no such column"));
    assert_eq!(get("A", sensitive()).unwrap(), Int(2));
    assert_eq!(get("é", sensitive()).unwrap(), Null);
    assert_eq!(get("é", spark()).unwrap(), Int(3));
    assert!(get("A", spark()).unwrap_err().to_string().contains("ambiguous"));
}

#[test]
fn never_shifts_a_legacy_date() {
    let version = |number| ("org.apache.spark.version", number);
    let marked = [version("4.1.0"), ("org.apache.spark.legacyDateTime", "")];
    let strict = || ReadOptions::spark(false, RebaseMode::Exception, RebaseMode::Corrected);
    // 1582-10-15 is the first day on which the calendars agree. The Julian day before is the 4th.
    let (kept, rebased) = (Some(-141_428), Some(-141_438));
    let cases: [(&[_], ReadOptions, Option<i128>); 7] = [
        (&[], ReadOptions::default(), kept),
        (&[], spark(), kept),
        (&[], strict(), None),
        (&[version("3.0.0")], strict(), kept),
        (&[version("2.4.8")], spark(), rebased),
        (&marked, strict(), rebased),
        (&marked, ReadOptions::default(), None),
    ];
    for (keys, options, old) in cases {
        for (day, expected) in [(-141_427, Some(-141_427)), (-141_428, old)] {
            let dates = Arc::new(Date32Array::from(vec![day, 0]));
            let result = first(&[("a", dates)], keys, ("a", T::Date), options.clone());
            assert_eq!(unless_refused(result), expected.map(Int), "{keys:?}");
        }
    }
}

#[test]
fn refuses_for_spark_what_spark_cannot_decode() {
    use parquet::basic::{Compression, Encoding};
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let plain = || WriterProperties::builder().set_dictionary_enabled(false);
    let brotli = plain().set_compression(Compression::BROTLI(Default::default()));
    for properties in [brotli, plain().set_encoding(Encoding::BYTE_STREAM_SPLIT)] {
        write(&path, &[("a", Arc::new(Float32Array::from(vec![0.5])))], properties);
        let request = request(&[Field::new("a", T::Float32, true)]);
        let table = |options| ParquetTable::from_splits(vec![Split::new(&path)], options);
        assert!(matches!(table(spark()).check(&request), Err(Error::Unsupported(_))));
        assert_eq!(read(&table(ReadOptions::default()), &request).unwrap().1, [[Float(0.5)]]);
    }
}

/// Spark's default timestamps have no usable statistics, and the Arrow writer does not write them.
#[test]
fn reads_int96_unless_it_may_be_legacy() {
    use parquet::data_type::{Int96, Int96Type};
    use parquet::{file::writer::SerializedFileWriter, schema::parser::parse_message_type};
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let get = |version: &str, julian_day: u32, options: ReadOptions| {
        let schema = Arc::new(parse_message_type("message m { required int96 t; }").unwrap());
        let file = std::fs::File::create(&path).unwrap();
        let mut writer = SerializedFileWriter::new(file, schema, Default::default()).unwrap();
        let key = KeyValue::new("org.apache.spark.version".into(), version.to_owned());
        writer.append_key_value_metadata(key);
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let value = Int96::from(vec![5999, 0, julian_day]);
        column.typed::<Int96Type>().write_batch(&[value], None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        writer.close().unwrap();
        let table = ParquetTable::from_splits(vec![Split::new(&path)], options);
        let result = read(&table, &request(&table.schema().unwrap()));
        unless_refused(result.map(|(_, columns)| columns[0][0].clone()))
    };
    let (in_1970, in_1899) = (2_440_588, 2_415_020);
    assert_eq!(get("3.1.0", in_1899, spark()), Some(Int(-25_568 * 86_400_000_000 + 5)));
    assert_eq!(get("3.0.3", in_1970, spark()), None);
    assert_eq!(get("3.0.3", in_1970, ReadOptions::default()), Some(Int(5)));
    assert_eq!(get("3.0.3", in_1899, ReadOptions::default()), None);
}
