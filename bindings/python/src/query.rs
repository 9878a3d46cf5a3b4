//! Compiling and starting.

use crate::errors::{InvalidError, detached, exception, wrong_type};
use crate::results::{Rows, Stream, schema_capsule};
use crate::{parameters, running::Running, tables};
use fusion::frontend::{self, Prepared};
use fusion::{Pool, SpillOptions, arrow_schema::SchemaRef};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyCapsule, PyDict, PyMemoryView, PyString};
use std::path::Path;

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// A compiled Substrait plan, which any thread may run any number of times.
///
/// The plan is its bytes, binary or JSON, a str of JSON, or the path of a file.
#[pyclass(frozen, module = "fusion")]
pub struct Query(Prepared);

#[pymethods]
impl Query {
    #[new]
    fn new(plan: Object<'_, '_>) -> PyResult<Query> {
        let (py, expected) = (plan.py(), "bytes, a str of JSON, or a path");
        let bytes = if plan
            .cast::<PyString>()
            .is_ok_and(|text| !Path::new(&*text.to_string_lossy()).exists())
        {
            plan.call_method0("encode")?
        } else if let Some(path) = tables::path(plan)? {
            py.import("pathlib")?.call_method1("Path", (path,))?.call_method0("read_bytes")?
        } else {
            let view =
                PyMemoryView::from(plan).map_err(|_| wrong_type("a plan", expected, plan))?;
            view.call_method0("tobytes")?
        };
        let bytes: PyBackedBytes = bytes.extract()?;
        detached(py, || Prepared::new(&bytes).map(Query))
    }

    /// The names of the tables that it reads.
    #[getter]
    fn tables(&self) -> Vec<String> {
        self.0.tables().to_vec()
    }

    /// The type of each dynamic parameter, by its number.
    #[getter]
    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let types = PyDict::new(py);
        for field in self.0.query().parameters() {
            types.set_item(field.name.parse::<u32>()?, field.data_type.to_string())?;
        }
        Ok(types)
    }

    /// Its pipelines, with their Loop IR.
    fn explain(&self) -> String {
        self.0.compiled().explain()
    }

    /// As `fusion.run`, for this plan.
    #[pyo3(signature = (tables = None, threads = None, *, memory = None, parameters = None))]
    fn run(
        &self,
        py: Python<'_>,
        tables: Option<Object<'_, '_>>,
        threads: Option<i64>,
        memory: Option<Object<'_, '_>>,
        parameters: Option<Object<'_, '_>>,
    ) -> PyResult<Rows> {
        let batches = self.start(py, tables, threads, memory, parameters)?.collect(py)?;
        Ok(Rows { schema: self.schema().clone(), batches })
    }

    /// As `fusion.stream`, for this plan.
    #[pyo3(signature = (tables = None, threads = None, *, memory = None, parameters = None))]
    fn stream(
        &self,
        py: Python<'_>,
        tables: Option<Object<'_, '_>>,
        threads: Option<i64>,
        memory: Option<Object<'_, '_>>,
        parameters: Option<Object<'_, '_>>,
    ) -> PyResult<Stream> {
        Ok(Stream::new(self.schema().clone(), self.start(py, tables, threads, memory, parameters)?))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        schema_capsule(py, self.schema())
    }
}

impl Query {
    fn schema(&self) -> &SchemaRef {
        self.0.compiled().arrow_schema()
    }

    fn start(
        &self,
        py: Python<'_>,
        tables: Option<Object<'_, '_>>,
        threads: Option<i64>,
        memory: Option<Object<'_, '_>>,
        parameters: Option<Object<'_, '_>>,
    ) -> PyResult<Running> {
        let threads = threads.map(frontend::check_threads).transpose().map_err(exception)?;
        let threads = threads.unwrap_or_else(frontend::default_threads);
        let pool = memory.map(pool).transpose()?.unwrap_or_default();
        let nothing = PyDict::new(py).into_any();
        let inputs = tables::open(&self.0, tables.unwrap_or(&nothing), &pool)?;
        let inputs = parameters::bind(&self.0, parameters.unwrap_or(&nothing), inputs)?;
        let prepared = self.0.clone();
        Running::start(py, &pool, move || prepared.compile(&inputs)?.batches(inputs, threads))
    }
}

fn pool(memory: Object<'_, '_>) -> PyResult<Pool> {
    let limit = match memory.extract::<String>() {
        Ok(text) => frontend::parse_size(&text).map_err(exception)?,
        Err(_) => {
            let bytes: i64 =
                memory.extract().map_err(|_| wrong_type("memory", "an int or a str", memory))?;
            usize::try_from(bytes).map_err(|_| InvalidError::new_err("memory is negative"))?
        }
    };
    Ok(Pool::new(limit, SpillOptions::default()))
}

/// Runs a Substrait plan to its end, and returns the result as Arrow data.
///
/// `tables` maps names to Arrow data, or to paths of Parquet or Arrow files or folders. Or it is
/// one folder that has them all. `threads` defaults to one for each core. Past `memory`, in bytes
/// or as in "512m", the run spills to disk. `parameters` go by their numbers in the plan.
#[pyfunction]
#[pyo3(signature = (plan, tables = None, threads = None, *, memory = None, parameters = None))]
pub fn run(
    plan: Object<'_, '_>,
    tables: Option<Object<'_, '_>>,
    threads: Option<i64>,
    memory: Option<Object<'_, '_>>,
    parameters: Option<Object<'_, '_>>,
) -> PyResult<Rows> {
    Query::new(plan)?.run(plan.py(), tables, threads, memory, parameters)
}

/// As `run`, but returns at once. The result is computed as it is read, in bounded memory.
#[pyfunction]
#[pyo3(signature = (plan, tables = None, threads = None, *, memory = None, parameters = None))]
pub fn stream(
    plan: Object<'_, '_>,
    tables: Option<Object<'_, '_>>,
    threads: Option<i64>,
    memory: Option<Object<'_, '_>>,
    parameters: Option<Object<'_, '_>>,
) -> PyResult<Stream> {
    Query::new(plan)?.stream(plan.py(), tables, threads, memory, parameters)
}
