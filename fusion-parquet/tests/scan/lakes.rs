//! Files in a distant store, and files from which a table format has deleted rows.

use crate::support::*;
use arrow_array::{ArrayRef, Int64Array, StringArray};
use fastrand::Rng;
use fusion_core::Scalar;
use fusion_parquet::{DeletedRows, Fetch, ParquetTable, RangeReader, ReadOptions, Split, Storage};
use parquet::file::properties::WriterProperties;
use std::sync::{Arc, Mutex};
use std::{io, ops::Range, path::Path};

/// Writes numbers and text that do not compress, and gives their values.
fn noise(path: &Path, rows: usize, group_rows: usize, rng: &mut Rng) -> Vec<Vec<Scalar>> {
    let numbers = Int64Array::from_iter((0..rows).map(|_| rng.bool().then(|| rng.i64(..))));
    let text = (0..rows).map(|_| format!("{:032x}", rng.u128(..)).repeat(3));
    let columns: [(&str, ArrayRef); 2] =
        [("n", Arc::new(numbers)), ("s", Arc::new(StringArray::from_iter_values(text)))];
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_data_page_size_limit(20_000)
        .set_max_row_group_row_count(Some(group_rows));
    write(path, &columns, properties);
    columns.iter().map(|(_, column)| import(column)).collect()
}

/// One object. It notes each fetch, and serves no other read.
#[derive(Debug, Clone)]
struct Distant(Arc<[u8]>, Arc<Mutex<Vec<Range<u64>>>>);

impl Storage for Distant {
    fn open(&self, _: &Path) -> io::Result<Box<dyn RangeReader>> {
        Ok(Box::new(self.clone()))
    }
}

impl RangeReader for Distant {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.len() as u64)
    }

    fn read_at(&self, offset: u64, _: &mut [u8]) -> io::Result<()> {
        Err(io::Error::other(format!("byte {offset} was not fetched ahead")))
    }

    fn fetch(&self, range: Range<u64>) -> Option<Box<dyn Fetch>> {
        self.1.lock().unwrap().push(range.clone());
        Some(Box::new(Fetched(self.0[range.start as usize..range.end as usize].to_vec())))
    }
}

struct Fetched(Vec<u8>);

impl Fetch for Fetched {
    fn copy(&mut self, offset: usize, buffer: &mut [u8]) -> io::Result<()> {
        io::Read::read_exact(&mut &self.0[offset..], buffer)
    }
}

#[test]
fn a_distant_file_is_fetched_once_in_large_pieces() {
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(7));
    let path = folder.path().join("a.parquet");
    for (rows, group_rows) in [(10, 10), (40_000, 9_000), (300_000, 300_000)] {
        let values = noise(&path, rows, group_rows, rng);
        let store = Distant(std::fs::read(&path).unwrap().into(), Arc::default());
        let options = ReadOptions { storage: Arc::new(store.clone()), ..ReadOptions::default() };
        let table = ParquetTable::from_splits(vec![Split::new("key")], options);
        let fields = ParquetTable::open(&path).unwrap().schema().unwrap();
        assert!(read(&table, &request(&fields)).unwrap().1 == values);

        let mut fetched = store.1.lock().unwrap().clone();
        fetched.sort_by_key(|range| range.start);
        assert!(fetched.is_sorted_by(|a, b| a.end <= b.start), "{fetched:?}");
        assert!(fetched.len() <= 2 + store.0.len() / 500_000, "{fetched:?}");
        let bytes: u64 = fetched.iter().map(|range| range.end - range.start).sum();
        assert_eq!(table.counters().bytes_read.get(), bytes);
        compare_lazily(&table, &fields, &values, rng);
    }
}

#[test]
fn deleted_rows_are_left_out_of_every_read() {
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(8));
    let path = folder.path().join("a.parquet");
    let values = noise(&path, 30_000, 7_003, rng);
    let fields = ParquetTable::open(&path).unwrap().schema().unwrap();
    for (share, marked) in [(0.0005, 30_000), (0.5, 12_345), (1.0, 20_001), (1.0, 40_000)] {
        let deleted: Vec<bool> = (0..marked).map(|_| rng.f64() < share).collect();
        let byte = |rows: &[bool]| rows.iter().rev().fold(0, |byte, &bit| byte << 1 | bit as u8);
        let split = (Split::new(&path), DeletedRows(deleted.chunks(8).map(byte).collect()));
        let remaining = |column: &Vec<Scalar>| {
            let kept = (0..column.len()).filter(|&row| deleted.get(row) != Some(&true));
            kept.map(|row| column[row].clone()).collect()
        };
        let table = ParquetTable::with_deletions(vec![split], ReadOptions::default());
        compare_lazily(&table, &fields, &values.iter().map(remaining).collect::<Vec<_>>(), rng);
    }
}
