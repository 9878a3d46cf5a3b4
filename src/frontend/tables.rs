//! Tables from paths.

use super::arrow_files::{ArrowFiles, open_pipe};
use super::io_error;
use crate::{Table, parquet::ParquetTable};
use fusion_core::{Error, Result, find_name, invalid};
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The endings by which [`find_table`] knows a table's file.
const EXTENSIONS: [&str; 7] = ["parquet", "parq", "pq", "arrow", "arrows", "feather", "ipc"];

/// What a file holds, by its first bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Parquet,
    ArrowFile,
    ArrowStream,
}

impl Format {
    pub fn of(path: &Path) -> Result<Format> {
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(6).read_to_end(&mut start));
        read.map_err(|error| io_error(path, error))?;
        match start[..] {
            [b'P', b'A', b'R', b'1' | b'E', ..] => Ok(Format::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1'] => Ok(Format::ArrowFile),
            [0xff, 0xff, 0xff, 0xff, ..] => Ok(Format::ArrowStream),
            [] => Err(invalid!("{}: the file is empty", path.display())),
            _ => Err(invalid!("{}: the file is neither Parquet nor Arrow", path.display())),
        }
    }
}

/// Opens a Parquet or Arrow file, or a folder of either. The contents tell which, and an Arrow
/// file may be in the IPC file or stream format. Folders are listed as [`ParquetTable::open`] does.
/// A pipe must hold an Arrow stream, and serves one run.
pub fn open_table(path: &Path) -> Result<Arc<dyn Table>> {
    let metadata = fs::metadata(path).map_err(|error| io_error(path, error))?;
    if !metadata.is_file() && !metadata.is_dir() {
        return Ok(Arc::new(open_pipe(path)?));
    }
    let table = ParquetTable::open(path)?;
    let first = table.splits().next().map_or(path, |split| &split.path);
    Ok(match Format::of(first)? {
        Format::Parquet => Arc::new(table),
        _ => Arc::new(ArrowFiles::new(table.splits().cloned().collect())),
    })
}

/// Finds `NAME.parquet`, `NAME.arrow` or `NAME/` in `folder`, in any letter case. For a name
/// such as `catalog.schema.table` it also tries the shorter names `schema.table` and `table`.
pub fn find_table(folder: &Path, name: &str) -> Result<PathBuf> {
    let entries = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut paths = entries.map_err(|error| io_error(folder, error))?;
    paths.sort();
    let tables: Vec<_> = paths.iter().filter_map(|path| Some((table_name(path)?, path))).collect();
    let shorter = name.match_indices('.').map(|(dot, _)| &name[dot + 1..]);
    for wanted in [name].into_iter().chain(shorter) {
        let is_alike = |(own, _): &&(&str, _)| matches!(find_name(wanted, [*own]), Ok(Some(_)));
        let mut found: Vec<_> = tables.iter().filter(is_alike).collect();
        if found.iter().any(|(own, _)| *own == wanted) {
            found.retain(|(own, _)| *own == wanted);
        }
        match found[..] {
            [] => {}
            [(_, path)] => return Ok(path.to_path_buf()),
            [(_, first), (_, second), ..] => {
                let (first, second) = (first.display(), second.display());
                return Err(invalid!("the table {name:?} could be {first} or {second}"));
            }
        }
    }
    let message = format!("{} has no {name}.parquet, {name}.arrow or {name}/", folder.display());
    Err(Error::Io { kind: ErrorKind::NotFound, message })
}

/// The table that a file or folder stands for. Spark's folders end in `.parquet` too.
fn table_name(path: &Path) -> Option<&str> {
    let extension = path.extension().unwrap_or_default();
    if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        path.file_stem()?.to_str()
    } else {
        path.file_name()?.to_str().filter(|_| path.is_dir())
    }
}
