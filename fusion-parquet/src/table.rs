//! A table of Parquet files.

use crate::convert::Stored;
use crate::file::{self, ScanFile};
use crate::{DeletedRows, ReadOptions, Split, folder, io_error, statistics, within};
use crate::{footer::Footer, queue::Queue, source::Worker, storage::Input};
use fusion_core::{Condition, Error, Field, Result, Statistics, invalid};
use fusion_runtime::{ScanRequest, Source, Table};
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io::ErrorKind, path::Path};

/// [`ParquetTable::check`] keeps at most this many files open for the scan,
const KEPT_FOOTERS: usize = 64;
/// with footers of about this many bytes in all.
const KEPT_FOOTER_BYTES: usize = 32 << 20;

/// A check opens this many files at once.
const OPENED_TOGETHER: usize = 16;

/// Statistics come from at most this many files, the first and last among them.
const SAMPLED_FOOTERS: usize = 16;

/// Parquet files, read as one table. Clones share their counters.
#[derive(Clone)]
pub struct ParquetTable(Arc<Files>);

pub(crate) struct Files {
    pub parts: Vec<Part>,
    options: ReadOptions,
    pub counters: Arc<Counters>,
    /// Footers that a check has read, by part. The next scan takes them.
    checked: Mutex<HashMap<usize, Arc<Footer>>>,
}

pub(crate) struct Part {
    pub split: Split,
    pub deleted: DeletedRows,
    /// Whether its constants come from folder names, and are yet to be parsed.
    pub constants_are_text: bool,
}

impl ParquetTable {
    /// Lists a file, or the files under a folder, in order of name. Names that start with `_` or
    /// `.` are left out, as are checksums and READMEs. Folders named `key=value` give columns.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let splits = folder::list(path.as_ref())?.into_iter();
        Ok(Self::new(splits.map(|split| (split, Default::default())), true, Default::default()))
    }

    /// Its files, in order. Partition values that come from folder names are text.
    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.0.parts.iter().map(|part| &part.split)
    }

    /// A table of these splits, in this order. No file is opened yet.
    pub fn from_splits(splits: Vec<Split>, options: ReadOptions) -> Self {
        Self::new(splits.into_iter().map(|split| (split, Default::default())), false, options)
    }

    /// The same, without the rows that have been deleted from each split's file.
    pub fn with_deletions(splits: Vec<(Split, DeletedRows)>, options: ReadOptions) -> Self {
        Self::new(splits.into_iter(), false, options)
    }

    fn new(
        splits: impl Iterator<Item = (Split, DeletedRows)>,
        constants_are_text: bool,
        options: ReadOptions,
    ) -> Self {
        let parts =
            splits.map(|(split, deleted)| Part { split, deleted, constants_are_text }).collect();
        let (counters, checked) = Default::default();
        ParquetTable(Arc::new(Files { parts, options, counters, checked }))
    }

    /// The columns of the first file whose types can be read, then those that folders give.
    pub fn schema(&self) -> Result<Vec<Field>> {
        let parts = &self.0.parts;
        let Some(first) = parts.first() else { return Ok(Vec::new()) };
        let footer = self.0.read_footer(first)?;
        let schema = footer.metadata.file_metadata().schema_descr();
        let keys = if first.constants_are_text { first.split.constants.len() } else { 0 };
        let splits = parts.iter().map(|part| &part.split);
        let partitions: Vec<_> = (0..keys).map(|key| folder::infer(splits.clone(), key)).collect();
        let leaves = file::flat_leaves(schema).into_iter().enumerate();
        let stored = leaves.filter_map(|(root, leaf)| {
            let Some(column) = leaf.map(|leaf| schema.column(leaf)) else {
                return crate::shape::natural(&schema.root_schema().get_fields()[root]);
            };
            // Another file may have NULLs where the first cannot.
            let nullable = column.max_def_level() > 0 || parts.len() > 1;
            Some(Field::new(column.name(), Stored::of(&column).ok()?.natural, nullable))
        });
        let is_hidden = |field: &Field| {
            partitions.iter().any(|key| key.name.to_lowercase() == field.name.to_lowercase())
        };
        Ok(stored.filter(|field| !is_hidden(field)).chain(partitions.iter().cloned()).collect())
    }

    /// Reads every footer and nothing else, and fails as a scan would when it opened that file.
    /// [`Unsupported`](fusion_core::Error::Unsupported) means that another reader may do better.
    pub fn check(&self, request: &ScanRequest) -> Result<()> {
        let (files, mut kept_bytes) = (&self.0, 0);
        let together = files.parts.chunks(OPENED_TOGETHER).flat_map(|parts| files.inputs(parts));
        for (index, (part, input)) in files.parts.iter().zip(together).enumerate() {
            let file = files.matched(part, footer_of(part, input), request)?;
            let Some(ScanFile { footer, .. }) = file else { continue };
            if index < KEPT_FOOTERS && kept_bytes < KEPT_FOOTER_BYTES {
                kept_bytes += footer.metadata.memory_size();
                lock(&files.checked).insert(index, footer);
            }
        }
        Ok(())
    }

    /// What all scans of the table have done so far.
    pub fn counters(&self) -> &Counters {
        &self.0.counters
    }
}

fn footer_of(part: &Part, input: Result<Input>) -> Result<Arc<Footer>> {
    let footer = input.and_then(Footer::read);
    footer.map(Arc::new).map_err(|error| within(part.split.path.display(), error))
}

impl Files {
    /// Takes each step for all of `parts` before the next, so that a slow store's waits overlap.
    fn inputs(&self, parts: &[Part]) -> Vec<Result<Input>> {
        let opened: Vec<_> =
            parts.iter().map(|part| self.options.storage.open(&part.split.path)).collect();
        let sized =
            |reader: std::io::Result<_>| Input::new(reader.map_err(io_error)?, &self.counters);
        opened.into_iter().map(sized).collect()
    }

    fn read_footer(&self, part: &Part) -> Result<Arc<Footer>> {
        footer_of(part, self.inputs(std::slice::from_ref(part)).remove(0))
    }

    /// Gives nothing for a missing file that is to be skipped.
    pub fn open(&self, index: usize, request: &ScanRequest) -> Result<Option<ScanFile>> {
        let (part, checked) = (&self.parts[index], lock(&self.checked).remove(&index));
        self.matched(part, checked.map_or_else(|| self.read_footer(part), Ok), request)
    }

    fn matched(
        &self,
        part: &Part,
        footer: Result<Arc<Footer>>,
        request: &ScanRequest,
    ) -> Result<Option<ScanFile>> {
        match footer {
            Err(Error::Io { kind: ErrorKind::NotFound, .. }) if self.options.skip_missing_files => {
                Ok(None)
            }
            footer => ScanFile::new(part, footer?, request, &self.options).map(Some),
        }
    }
}

impl Table for ParquetTable {
    fn scan(&self, request: &ScanRequest, workers: usize) -> Result<Vec<Box<dyn Source>>> {
        if crate::prune::tested_columns(&request.condition).last() >= Some(&request.columns.len()) {
            return Err(invalid!("the scan's condition tests a column that it does not read"));
        }
        let workers = workers.max(1);
        let queue = Arc::new(Queue::new(self.0.clone(), request.clone(), workers));
        Ok((0..workers).map(|_| Box::new(Worker::new(queue.clone())) as _).collect())
    }

    fn statistics(&self, columns: &[Field]) -> Result<Statistics> {
        let request =
            ScanRequest { columns: columns.to_vec(), condition: Condition::All(Vec::new()) };
        let parts = self.0.parts.len();
        let (sampled, mut files) = (parts.min(SAMPLED_FOOTERS), Vec::new());
        for index in (0..sampled).map(|at| at * (parts - 1) / (sampled - 1).max(1)) {
            // The scan reports a bad file, if the query gets as far as that.
            let Ok(Some(file)) = self.0.open(index, &request) else { continue };
            lock(&self.0.checked).insert(index, file.footer.clone());
            files.push(file);
        }
        Ok(statistics::estimate(&files, parts as f64 / files.len().max(1) as f64))
    }
}

impl std::fmt::Debug for ParquetTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.parts.iter().map(|part| &part.split.path)).finish()
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Totals over a table's scans.
#[derive(Debug, Default)]
pub struct Counters {
    /// Bytes read from files, footers included.
    pub bytes_read: Counter,
    /// Row groups that were read, in whole or in part.
    pub row_groups_read: Counter,
    /// Row groups that the condition ruled out.
    pub row_groups_pruned: Counter,
    /// What the requested columns take in those row groups.
    pub bytes_pruned: Counter,
    /// Rows that the condition ruled out, by row group or by page.
    pub rows_pruned: Counter,
}

impl Counters {
    pub(crate) fn add_pruned_group(&self, file: &ScanFile, group: usize) {
        self.row_groups_pruned.add(1);
        self.bytes_pruned.add(file.stored_bytes(group));
    }
}

/// A total that scans add to.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    /// The total so far.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }
}
