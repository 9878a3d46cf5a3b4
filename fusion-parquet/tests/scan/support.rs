//! Writes files, and reads them as the driver does.

use arrow_array::{Array, ArrayRef, RecordBatch};
use fastrand::Rng;
use fusion_core::{Condition, Field, Result, Scalar};
use fusion_parquet::ParquetTable;
use fusion_runtime::{BATCH_ROWS, Column, ScanRequest, Selection, Table, arrow::Importer};
use parquet::{arrow::ArrowWriter, file::properties::WriterPropertiesBuilder};
use std::{fs::File, path::Path};

pub fn write(path: &Path, columns: &[(&str, ArrayRef)], properties: WriterPropertiesBuilder) {
    let columns =
        columns.iter().map(|(name, own)| (name, own.clone(), own.logical_null_count() > 0));
    let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    write_batch(path, &batch, properties);
}

pub fn write_batch(path: &Path, batch: &RecordBatch, properties: WriterPropertiesBuilder) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

pub fn request(columns: &[Field]) -> ScanRequest {
    ScanRequest { columns: columns.to_vec(), condition: Condition::All(Vec::new()) }
}

pub fn scalars(column: &Column) -> Vec<Scalar> {
    (0..column.len()).map(|row| column.get(row)).collect()
}

pub fn import(array: &dyn Array) -> Vec<Scalar> {
    scalars(&Importer::default().import(array, 0, array.len()).unwrap())
}

/// The number of rows, and every value of each column.
pub fn read(table: &ParquetTable, request: &ScanRequest) -> Result<(usize, Vec<Vec<Scalar>>)> {
    let (mut rows, mut columns) = (0, vec![Vec::new(); request.columns.len()]);
    let mut source = table.scan(request, 1)?.remove(0);
    while let Some(position) = source.advance()? {
        rows += position.rows;
        for (index, values) in columns.iter_mut().enumerate() {
            values.extend(scalars(&source.column(index, None)?));
        }
    }
    Ok((rows, columns))
}

/// Reads columns whole, in part or not at all, and compares them only when the scan has ended:
/// strings and dictionaries must outlive their batch.
pub fn compare_lazily(table: &ParquetTable, fields: &[Field], all: &[Vec<Scalar>], rng: &mut Rng) {
    let mut source = table.scan(&request(fields), 1).unwrap().remove(0);
    let (mut start, mut held) = (0, Vec::new());
    while let Some(position) = source.advance().unwrap() {
        assert!(position.rows <= BATCH_ROWS);
        for index in 0..fields.len() {
            let share = match rng.choice([None, Some(0.0), Some(0.001), Some(0.3), Some(1.0)]) {
                Some(Some(share)) => share,
                _ => continue,
            };
            let rows: Vec<u32> = (0..position.rows as u32).filter(|_| rng.f64() < share).collect();
            let selection = (share < 1.0).then(|| Selection::new(rows.clone()));
            held.push((index, start, rows, source.column(index, selection.as_ref()).unwrap()));
        }
        start += position.rows;
    }
    drop(source);
    assert!(all.iter().all(|values| values.len() == start), "{table:?} gave {start} rows");
    for (index, start, rows, column) in held {
        let field = &fields[index];
        assert_eq!((column.data_type(), column.len()), (field.data_type, rows.len()), "{field:?}");
        for (at, row) in rows.iter().map(|&row| start + row as usize).enumerate() {
            assert_eq!(column.get(at), all[index][row], "{table:?}, {field:?}, row {row}");
        }
    }
}
