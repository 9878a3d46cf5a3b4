//! Parquet through the host's own byte-range reader.

use crate::support::*;
use fusion::parquet::{ParquetTable, RangeReader, ReadOptions, Split, Storage};
use fusion::{Inputs, Plan};
use std::{io, path::Path, sync::Arc};

const FILE: &str = "fusion-substrait/tests/data/lineitem.parquet";

type Read = fn(&[u8], &mut [u8]) -> io::Result<()>;

/// One object, and what becomes of a range of it.
#[derive(Debug, Clone)]
struct Object(Arc<[u8]>, Read);

impl Storage for Object {
    fn open(&self, _: &Path) -> io::Result<Box<dyn RangeReader>> {
        Ok(Box::new(self.clone()))
    }
}

impl RangeReader for Object {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.1(&self.0[offset as usize..][..buffer.len()], buffer)
    }
}

#[test]
fn a_hosts_reader_gives_the_files_rows_or_a_named_error() {
    let local = ParquetTable::open(FILE).unwrap();
    let compiled = compile(Plan::scan("t", local.schema().unwrap()));
    let through = |read: Read| {
        let storage = Arc::new(Object(std::fs::read(FILE).unwrap().into(), read));
        let options = ReadOptions { storage, ..ReadOptions::default() };
        let table = ParquetTable::from_splits(vec![Split::new("bucket/key")], options);
        compiled.run(Inputs::new().table("t", table), 2)
    };
    let copied = through(|range, buffer| io::Read::read_exact(&mut &*range, buffer));
    assert_eq!(copied.unwrap(), compiled.run(Inputs::new().table("t", local), 2).unwrap());
    fails(through(|_, _| Err(io::Error::other("access denied"))), "bucket/key: access denied");
    fails(through(|_, _| Ok(())), "bucket/key");
}
