//! One run of a query.

use crate::query::FusionQuery;
use crate::status::{FusionStatus, c_str, guard, required, utf8};
use fusion::arrow_array::ffi_stream::FFI_ArrowArrayStream;
use fusion::frontend::{self, Prepared};
use fusion::{Inputs, Pool, ReaderTable, Result, Scalar, core::invalid};
use std::ffi::{OsStr, c_char};
use std::mem::{self, MaybeUninit};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, PoisonError};

/// The tables, parameters and memory of one run.
pub struct FusionRun {
    prepared: Prepared,
    pool: Pool,
    /// Taken when it starts.
    inputs: Mutex<Option<Inputs>>,
}

impl FusionRun {
    fn take_inputs(&self) -> Result<Inputs> {
        let inputs = self.inputs.lock().unwrap_or_else(PoisonError::into_inner).take();
        inputs.ok_or_else(|| invalid!("the run has started already: make a new one"))
    }

    fn give(&self, add: impl FnOnce(Inputs) -> Inputs) -> Result<()> {
        let inputs = add(self.take_inputs()?);
        *self.inputs.lock().unwrap_or_else(PoisonError::into_inner) = Some(inputs);
        Ok(())
    }
}

/// Begins to set up a run of `query`, and sets `*run`, which is NULL on failure.
#[unsafe(no_mangle)]
pub extern "C" fn fusion_run_new(
    query: Option<&FusionQuery>,
    run: Option<&mut MaybeUninit<Option<Box<FusionRun>>>>,
) -> FusionStatus {
    guard(|| {
        let run = required(run, "run")?.write(None);
        let (prepared, pool) = (required(query, "query")?.prepared.clone(), Pool::default());
        let inputs = Mutex::new(Some(Inputs::new().pool(pool.clone())));
        *run = Some(Box::new(FusionRun { prepared, pool, inputs }));
        Ok(())
    })
}

/// Gives a table as a stream of struct arrays. Fusion takes the stream over, also on failure,
/// and marks `*stream` as released. It reads it once, from any thread but from one at a time.
///
/// # Safety
/// `name` is a C string, and the stream and its arrays follow Arrow's specification.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fusion_run_table_stream(
    run: Option<&FusionRun>,
    name: *const c_char,
    stream: Option<&mut FFI_ArrowArrayStream>,
) -> FusionStatus {
    guard(|| {
        let stream = mem::replace(required(stream, "stream")?, FFI_ArrowArrayStream::empty());
        // SAFETY: the caller's contract.
        let name = unsafe { utf8(name, "name") }?;
        let table = ReaderTable::new(frontend::import_stream(stream)?);
        required(run, "run")?.give(|inputs| inputs.table(name, table))
    })
}

/// Gives a table as a Parquet or Arrow file, or a folder of them.
///
/// # Safety
/// `name` and `path` are C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fusion_run_table_path(
    run: Option<&FusionRun>,
    name: *const c_char,
    path: *const c_char,
) -> FusionStatus {
    guard(|| {
        // SAFETY: the caller's contract.
        let (name, path) = unsafe { (utf8(name, "name")?, c_str(path, "path")?) };
        let table = frontend::open_table(OsStr::from_bytes(path.to_bytes()).as_ref())?;
        required(run, "run")?.give(|inputs| inputs.table(name, table))
    })
}

/// Gives the dynamic parameter `number` as text, such as "12.50" or "1998-09-02", or as NULL.
///
/// # Safety
/// `value` is a C string or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fusion_run_parameter(
    run: Option<&FusionRun>,
    number: u32,
    value: *const c_char,
) -> FusionStatus {
    guard(|| {
        let run = required(run, "run")?;
        let field = run.prepared.parameter(&number.to_string())?;
        let value = match value.is_null() {
            true => Scalar::Null,
            // SAFETY: the caller's contract.
            false => frontend::parse_value(unsafe { utf8(value, "value") }?, field.data_type)?,
        };
        run.give(|inputs| inputs.parameter(&field.name, value))
    })
}

/// Has the run spill to $TMPDIR when it holds more than `bytes`. It starts with no limit.
#[unsafe(no_mangle)]
pub extern "C" fn fusion_run_memory(run: Option<&FusionRun>, bytes: usize) -> FusionStatus {
    guard(|| required(run, "run").map(|run| run.pool.set_limit(bytes)))
}

/// Starts the run on `threads` threads, or with 0 on one for each core, and fills `*result`, which
/// is marked as released on failure. A run starts only once.
///
/// The threads keep a little ahead of `result->get_next`, which reports the errors that they meet.
/// Releasing the stream cancels what is left, and returns once no input is being read.
#[unsafe(no_mangle)]
pub extern "C" fn fusion_run_start(
    run: Option<&FusionRun>,
    threads: u32,
    result: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
) -> FusionStatus {
    guard(|| {
        let result = required(result, "result")?.write(FFI_ArrowArrayStream::empty());
        let threads = match threads {
            0 => frontend::default_threads(),
            given => frontend::check_threads(given.into())?,
        };
        let run = required(run, "run")?;
        let inputs = run.take_inputs()?;
        let batches = run.prepared.compile(&inputs)?.batches(inputs, threads)?;
        *result = frontend::export_batches(batches)?;
        Ok(())
    })
}

/// Makes the run's result fail soon. It may be called from any thread, while another reads that.
#[unsafe(no_mangle)]
pub extern "C" fn fusion_run_cancel(run: Option<&FusionRun>) {
    run.into_iter().for_each(|run| run.pool.cancel());
}

/// Frees a run, or does nothing with NULL. If it has started, its result goes on.
#[unsafe(no_mangle)]
pub extern "C" fn fusion_run_free(run: Option<Box<FusionRun>>) {
    drop(run);
}
