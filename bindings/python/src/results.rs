//! Results, behind Arrow's PyCapsule interface.

use crate::{errors::exception, running::Running};
use fusion::arrow_array::RecordBatch;
use fusion::arrow_schema::{Schema, SchemaRef};
use fusion::{core::invalid, frontend};
use pyo3::{prelude::*, types::PyCapsule};
use std::sync::{Arc, Mutex, PoisonError};

pub fn schema_capsule<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    PyCapsule::new_with_value(
        py,
        frontend::export_schema(schema).map_err(exception)?,
        c"arrow_schema",
    )
}

fn stream_capsule<'py>(
    py: Python<'py>,
    schema: &SchemaRef,
    next: impl FnMut() -> fusion::Result<Option<RecordBatch>> + Send + 'static,
) -> PyResult<Bound<'py, PyCapsule>> {
    let stream = frontend::export_stream(schema.clone(), next).map_err(exception)?;
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}

/// A whole result in memory. Give it to `pyarrow.table`, `polars.DataFrame` or any other reader
/// of Arrow data, any number of times.
#[pyclass(frozen, module = "fusion", name = "Result")]
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

#[pymethods]
impl Rows {
    /// The names of the columns.
    #[getter]
    fn column_names(&self) -> Vec<&String> {
        self.schema.fields().iter().map(|field| field.name()).collect()
    }

    /// The number of rows.
    #[getter]
    fn num_rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn __len__(&self) -> usize {
        self.num_rows()
    }

    fn __repr__(&self) -> String {
        format!("<fusion.Result: {} rows of {:?}>", self.num_rows(), self.column_names())
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        schema_capsule(py, &self.schema)
    }

    /// The interface lets a producer keep its own schema, and the reader then converts.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[expect(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let mut batches = self.batches.clone().into_iter();
        stream_capsule(py, &self.schema, move || Ok(batches.next()))
    }
}

/// A result that is computed as it is read, once. Dropping it and its reader cancels the run.
#[pyclass(frozen, module = "fusion")]
pub struct Stream {
    schema: SchemaRef,
    /// Goes to the first reader that asks for a batch: some open a stream only for its schema.
    unread: Arc<Mutex<Option<Running>>>,
}

impl Stream {
    pub fn new(schema: SchemaRef, running: Running) -> Stream {
        Stream { schema, unread: Arc::new(Mutex::new(Some(running))) }
    }
}

#[pymethods]
impl Stream {
    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        schema_capsule(py, &self.schema)
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[expect(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let (unread, mut own) = (self.unread.clone(), None);
        stream_capsule(py, &self.schema, move || {
            if own.is_none() {
                own = unread.lock().unwrap_or_else(PoisonError::into_inner).take();
            }
            let used = || invalid!("the stream has been read already: use run() to read it twice");
            own.as_mut().ok_or_else(used)?.next()
        })
    }
}
