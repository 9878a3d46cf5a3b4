//! Arrow's C stream interface, which no panic may cross.

use super::from_arrow_error;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Schema, SchemaRef, ffi::FFI_ArrowSchema};
use fusion_core::{Error, Result};
use fusion_runtime::Batches;

/// Takes over a stream whose arrays are the batches of a table.
pub fn import_stream(stream: FFI_ArrowArrayStream) -> Result<Box<dyn RecordBatchReader + Send>> {
    let reader = RecordBatchStreamReader::try_new(stream).map_err(from_arrow_error)?;
    Ok(Box::new(reader))
}

/// The C form of a result's schema.
pub fn export_schema(schema: &Schema) -> Result<FFI_ArrowSchema> {
    FFI_ArrowSchema::try_from(schema).map_err(from_arrow_error)
}

/// A stream of the batches that `next` gives, until it gives none. After an error or a panic in
/// `next`, each call for a batch fails in the same way.
pub fn export_stream(
    schema: SchemaRef,
    next: impl FnMut() -> Result<Option<RecordBatch>> + Send + 'static,
) -> Result<FFI_ArrowArrayStream> {
    export_schema(&schema)?;
    Ok(FFI_ArrowArrayStream::new(Box::new(Exported { schema, next, failure: None })))
}

/// A run's result as a stream. Releasing that cancels the run and waits for its threads, so that
/// the caller may then free what they read.
pub fn export_batches(batches: Batches) -> Result<FFI_ArrowArrayStream> {
    let (schema, mut running) = (batches.schema(), Running(Some(batches)));
    export_stream(schema, move || running.next())
}

struct Running(Option<Batches>);

impl Running {
    fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.0.as_mut().map_or(Ok(None), Batches::next_batch)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Batches::stop);
    }
}

struct Exported<F> {
    schema: SchemaRef,
    next: F,
    failure: Option<Error>,
}

impl<F: FnMut() -> Result<Option<RecordBatch>>> Iterator for Exported<F> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.failure.clone().map_or_else(|| Error::catching_panics(&mut self.next), Err);
        next.map_err(|error| to_arrow_error(self.failure.insert(error))).transpose()
    }
}

impl<F: FnMut() -> Result<Option<RecordBatch>>> RecordBatchReader for Exported<F> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

/// The variant chooses the stream's error number: `EIO`, `ENOSYS` or `EINVAL`.
fn to_arrow_error(error: &Error) -> ArrowError {
    // Arrow aborts on a message that is no C string.
    let message = error.to_string().replace('\0', "\\0");
    match error {
        Error::Io { kind, .. } => ArrowError::IoError(message, (*kind).into()),
        Error::Spill(_) => ArrowError::IoError(message, std::io::ErrorKind::Other.into()),
        Error::Unsupported(_) => ArrowError::NotYetImplemented(message),
        _ => ArrowError::ComputeError(message),
    }
}
