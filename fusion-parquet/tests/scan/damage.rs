//! A damaged file gives an error that names it: no panic, and no huge allocation.

use crate::round_trip::{any_layout, every_type};
use crate::support::*;
use fastrand::Rng;
use fusion_core::{Comparison, Condition, Error, Result, Scalar};
use fusion_parquet::ParquetTable;
use fusion_runtime::{ScanRequest, Table};
use std::alloc::{GlobalAlloc, Layout, System};
use std::{cell::Cell, path::Path};

thread_local!(static LARGEST: Cell<usize> = const { Cell::new(0) });

struct Watched;

// SAFETY: every call goes on to the system's allocator.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn drain(path: &Path) -> Result<()> {
    let table = ParquetTable::open(path)?;
    let fields = table.schema()?;
    let equal = |column| Condition::Compare(column, Comparison::Equal, Scalar::Int(0));
    let condition = Condition::Any((0..fields.len()).map(equal).collect());
    let mut source = table.scan(&ScanRequest { columns: fields.clone(), condition }, 1)?.remove(0);
    while source.advance()?.is_some() {
        (0..fields.len()).try_for_each(|index| source.column(index, None).map(drop))?;
    }
    Ok(())
}

#[test]
fn decodes_or_refuses_changed_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut refused) = (folder.path().join("changed.parquet"), 0);
    let rounds: u64 =
        std::env::var("FUSION_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    for seed in 0..14 * rounds {
        let rng = &mut Rng::with_seed(seed);
        write_batch(&path, &every_type(rng, 150), any_layout(seed, rng));
        let clean = std::fs::read(&path).unwrap();
        for _ in 0..40 {
            let mut bytes = clean.clone();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..bytes.len() - 5);
                match rng.bool() {
                    true => bytes[at] = rng.u8(..),
                    false => bytes[at..at + 5].copy_from_slice(&[0xfe, 0xff, 0xff, 0xff, 0x07]),
                }
            }
            std::fs::write(&path, bytes).unwrap();
            if let Err(error) = drain(&path) {
                let named = error.to_string().contains("changed.parquet");
                assert!(named && !matches!(error, Error::Internal(_)), "seed {seed}: {error}");
                refused += 1;
            }
            assert!(LARGEST.get() < 64 << 20, "seed {seed} allocated {}", LARGEST.get());
        }
    }
    assert!(refused > 200, "only {refused} were refused");
}

#[test]
fn refuses_files_that_are_cut_short_or_encrypted() {
    let folder = tempfile::tempdir().unwrap();
    let (path, rng) = (folder.path().join("a.parquet"), &mut Rng::with_seed(0));
    write_batch(&path, &every_type(rng, 100), any_layout(1, rng));
    let clean = std::fs::read(&path).unwrap();
    for len in [0, 5, clean.len() / 2, clean.len() - 1] {
        std::fs::write(&path, &clean[..len]).unwrap();
        assert!(drain(&path).unwrap_err().to_string().contains("a.parquet: not a Parquet file"));
    }
    std::fs::write(&path, [&clean[..clean.len() - 1], b"E"].concat()).unwrap();
    assert!(matches!(drain(&path), Err(Error::Unsupported(why)) if why.contains("encrypted")));

    std::fs::write(&path, &clean).unwrap();
    let table = ParquetTable::open(&path).unwrap();
    let request = request(&table.schema().unwrap());
    table.check(&request).unwrap();
    std::fs::write(&path, b"PAR1").unwrap();
    let error = read(&table, &request).unwrap_err().to_string();
    assert!(error.contains("a.parquet: column") && error.contains("became shorter"), "{error}");
}
