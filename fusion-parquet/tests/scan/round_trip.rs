//! Every type, encoding, codec and page layout gives back what was written.

use crate::support::*;
use arrow_array::*;
use fastrand::Rng;
use fusion_parquet::ParquetTable;
use fusion_runtime::arrow::Importer;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use std::{fs::File, path::Path, sync::Arc};

/// Numbers with runs, few or many distinct values, and no, some or only NULLs.
fn numbers(rng: &mut Rng, rows: usize) -> Vec<Option<i64>> {
    let shift = rng.choice([0, 20, 50, 54, 58, 61, 63]).unwrap();
    let nulls = rng.choice([0.0, 0.0, 0.001, 0.3, 0.95, 1.0]).unwrap();
    let (longest_run, mut values) = (rng.choice([1, 1, 20, 3000]).unwrap(), Vec::new());
    while values.len() < rows {
        let value = (rng.f64() >= nulls).then(|| rng.i64(..) >> shift);
        values
            .resize(values.len() + if rng.bool() { 1 } else { rng.usize(1..=longest_run) }, value);
    }
    values.truncate(rows);
    values
}

/// As many lists as there are `values`, most of them empty or NULL.
fn lists(rng: &mut Rng, values: &ArrayRef) -> ArrayRef {
    let (mut left, longest) = (values.len(), rng.choice([3, 40, 9000]).unwrap());
    let mut length = || {
        let length = if rng.usize(..longest) < 2 { rng.usize(..=longest).min(left) } else { 0 };
        left -= length;
        length
    };
    let lengths: Vec<usize> = (0..values.len()).map(|_| length()).collect();
    let validity = lengths.iter().map(|&length| length > 0 || rng.bool()).collect();
    let item = arrow_schema::Field::new_list_field(values.data_type().clone(), true);
    let offsets = arrow_buffer::OffsetBuffer::from_lengths(lengths);
    Arc::new(ListArray::new(item.into(), offsets, values.clone(), Some(validity)))
}

pub fn every_type(rng: &mut Rng, rows: usize) -> RecordBatch {
    macro_rules! column {
        ($array:ty, $make:expr) => {
            numbers(rng, rows).into_iter().map(|value| value.map($make)).collect::<$array>()
        };
    }
    let mut decimal = |precision: u8| {
        let fit = |v: i64| i128::from(v) * 1_000_000_007 % 10i128.pow(precision.into());
        Arc::new(column!(Decimal128Array, fit).with_precision_and_scale(precision, 2).unwrap())
    };
    let mut columns: Vec<ArrayRef> = vec![decimal(7), decimal(15), decimal(19), decimal(38)];
    let text = |v: i64| format!("{v:é>30}").chars().skip(v as usize % 31).collect::<String>();
    columns.extend([
        Arc::new(column!(BooleanArray, |v| v & 1 == 1)) as ArrayRef,
        Arc::new(column!(Int8Array, |v| v as i8)),
        Arc::new(column!(Int16Array, |v| v as i16)),
        Arc::new(column!(Int32Array, |v| v as i32)),
        Arc::new(column!(Int64Array, |v| v)),
        Arc::new(column!(UInt8Array, |v| v as u8)),
        Arc::new(column!(UInt16Array, |v| v as u16)),
        Arc::new(column!(UInt32Array, |v| v as u32)),
        Arc::new(column!(UInt64Array, |v| v as u64)),
        Arc::new(column!(Float32Array, |v| v as f32 / 3.0)),
        Arc::new(column!(Float64Array, |v| f64::from_bits(v as u64))),
        Arc::new(column!(Date32Array, |v| v as i32)),
        Arc::new(column!(TimestampMillisecondArray, |v| v >> 12).with_timezone("+00:00")),
        Arc::new(column!(TimestampMicrosecondArray, |v| v)),
        Arc::new(column!(TimestampNanosecondArray, |v| v)),
        Arc::new(column!(StringArray, text)),
        Arc::new(column!(BinaryArray, |v| v.to_le_bytes().repeat(v as usize % 3))),
    ]);
    for width in [3, 16] {
        let bytes = |v: i64| v.to_le_bytes().repeat(2)[..width].to_vec();
        let values = numbers(rng, rows).into_iter().map(|value| value.map(bytes));
        let array = FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, width as i32);
        columns.push(Arc::new(array.unwrap()));
    }
    let (numbers, texts) = (columns[7].clone(), columns[19].clone());
    let fields = [("wide", columns[3].clone()), ("texts", lists(rng, &texts))];
    let (fields, parts, _) = StructArray::try_from(fields.to_vec()).unwrap().into_parts();
    let structs: ArrayRef = Arc::new(StructArray::new(fields, parts, texts.nulls().cloned()));
    let inner = lists(rng, &numbers);
    columns.extend([lists(rng, &inner), lists(rng, &structs), structs]);
    let named = columns.into_iter().enumerate().map(|(index, array)| {
        let nullable = array.null_count() > 0 || rng.bool();
        (format!("c{index}"), array, nullable)
    });
    RecordBatch::try_from_iter_with_nullable(named).unwrap()
}

/// Consecutive seeds go through every codec in both page versions.
pub fn any_layout(seed: u64, rng: &mut Rng) -> WriterPropertiesBuilder {
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::ZSTD(Default::default()),
        Compression::GZIP(Default::default()),
        Compression::LZ4,
        Compression::LZ4_RAW,
        Compression::BROTLI(Default::default()),
    ];
    let versions = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];
    let mut layout = WriterProperties::builder()
        .set_compression(codecs[seed as usize % 7])
        .set_writer_version(versions[seed as usize % 2])
        .set_dictionary_enabled(rng.u8(..4) > 0)
        .set_dictionary_page_size_limit(rng.choice([300, 1 << 20]).unwrap())
        .set_write_batch_size(rng.choice([97, 1024]).unwrap())
        .set_data_page_row_count_limit(rng.choice([300, 2500, 20_000]).unwrap())
        .set_max_row_group_row_count(rng.choice([Some(5000), None]).unwrap());
    let split = Encoding::BYTE_STREAM_SPLIT;
    let lengths = Encoding::DELTA_LENGTH_BYTE_ARRAY;
    for (column, encoding) in [("c2", split), ("c7", split), ("c14", split), ("c20", lengths)] {
        if rng.bool() {
            layout = layout.set_column_encoding(column.into(), encoding);
        }
    }
    layout
}

#[test]
fn decodes_every_form() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..14 {
        let (rng, path) = (&mut Rng::with_seed(seed), folder.path().join(format!("seed-{seed}")));
        let rows = rng.usize(4000..10_000);
        let batch = every_type(rng, rows);
        write_batch(&path, &batch, any_layout(seed, rng));
        let table = ParquetTable::open(&path).unwrap();
        let fields = table.schema().unwrap();
        assert_eq!(fields.len(), batch.num_columns());
        let written: Vec<_> = batch.columns().iter().map(|array| import(array)).collect();
        assert!(read(&table, &request(&fields)).unwrap() == (rows, written.clone()), "seed {seed}");
        for array in batch.columns().iter().filter(|array| array.data_type().is_nested()) {
            let column = Importer::default().import(array, 1, rows - 1).unwrap();
            assert!(import(&column.to_arrow().unwrap()) == import(&array.slice(1, rows - 1)));
        }
        for _ in 0..3 {
            compare_lazily(&table, &fields, &written, rng);
        }
    }
}

/// The level is fixed for a process, so the decoding tests run again in others.
#[test]
fn lower_cpu_levels_agree() {
    for level in ["avx2", "baseline"] {
        let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
        let output = tests.arg("decodes_").env("FUSION_CPU", level).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && report.contains("every_form ... ok"), "{report}");
    }
}

/// Compares with the Arrow reader, on the folder that `FUSION_PARQUET_FILES` names or else on the
/// tables of the Substrait tests.
#[test]
fn reads_files_of_other_writers() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fusion-substrait/tests/data");
    let folder = std::env::var_os("FUSION_PARQUET_FILES").map_or(folder, Into::into);
    let mut paths = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "parquet"));
    assert!(!paths.is_empty(), "{folder:?} has no Parquet file");
    for path in paths {
        let table = ParquetTable::open(&path).unwrap();
        let fields = table.schema().unwrap();
        let expected = fields.iter().map(|field| {
            let open = || File::open(&path).unwrap();
            let builder = ParquetRecordBatchReaderBuilder::try_new(open()).unwrap();
            let root = builder.schema().index_of(&field.name).unwrap();
            let mask = ProjectionMask::roots(builder.parquet_schema(), [root]);
            let batches = builder.with_projection(mask).build().unwrap();
            batches.flat_map(|batch| import(batch.unwrap().column(0))).collect()
        });
        let mut expected: Vec<Vec<_>> = expected.collect();
        if path.ends_with("int96_from_spark.parquet") {
            // These overflow Arrow's nanoseconds. The values are from the file's description.
            let micros = [1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000];
            let micros = micros.map(Some).into_iter().chain([None, Some(9089380393200000000)]);
            expected = vec![import(&micros.collect::<Int64Array>())];
        }
        assert!(read(&table, &request(&fields)).unwrap().1 == expected, "{path:?}");
        compare_lazily(&table, &fields, &expected, &mut Rng::with_seed(1));
    }
}
