//! Python's objects as tables.

use crate::errors::{detached, exception, wrong_type};
use crate::running::CHECK_INTERVAL;
use fusion::arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use fusion::arrow_array::ffi_stream::FFI_ArrowArrayStream;
use fusion::arrow_array::{Array, RecordBatch, RecordBatchReader, cast::AsArray, make_array};
use fusion::core::{find_name, invalid};
use fusion::frontend::{self, Prepared, from_arrow_error};
use fusion::{Error, Inputs, MemoryTable, Operator, Plan, Pool, ReaderTable, Table};
use fusion::{arrow_array::RecordBatchIterator, arrow_schema::ArrowError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyMapping, PyString};
use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Instant};

/// Opens the tables that the plan reads, from a mapping or from the path of a folder.
pub fn open(prepared: &Prepared, tables: &Bound<'_, PyAny>, pool: &Pool) -> PyResult<Inputs> {
    let (py, mut inputs) = (tables.py(), Inputs::new().pool(pool.clone()));
    if let Some(folder) = path(tables)? {
        for name in prepared.tables() {
            let open = || frontend::open_table(&frontend::find_table(&folder, name)?);
            inputs = inputs.table(name, detached(py, open)?);
        }
        return Ok(inputs);
    }
    let expected = "a mapping from names to tables, or a folder";
    let tables = tables.cast::<PyMapping>().map_err(|_| wrong_type("tables", expected, tables))?;
    let names: Vec<String> = tables.keys()?.extract()?;
    let mut opened: Vec<(Bound<'_, PyAny>, Arc<dyn Table>)> = Vec::new();
    for name in prepared.tables() {
        let missing = || invalid!("the plan reads the table {name:?}, and was given {names:?}");
        let position = find_name(name, names.iter().map(|name| &**name));
        let position = position.and_then(|found| found.ok_or_else(missing)).map_err(exception)?;
        let source = tables.get_item(&names[position])?;
        // A stream that is given under two names can still be read only once.
        let table = match opened.iter().find(|(known, _)| known.is(&source)) {
            Some((_, table)) => table.clone(),
            None => table(name, &without_other_columns(&source, prepared.query().plan())?, pool)?,
        };
        inputs = inputs.table(name, table.clone());
        opened.push((source, table));
    }
    Ok(inputs)
}

pub fn path(source: &Bound<'_, PyAny>) -> PyResult<Option<PathBuf>> {
    let is_path = source.is_instance_of::<PyString>() || offers(source, "__fspath__")?;
    is_path.then(|| source.extract()).transpose()
}

/// Asks the type, since a data frame may take any attribute of its own for a column.
fn offers(source: &Bound<'_, PyAny>, method: &str) -> PyResult<bool> {
    source.get_type().hasattr(method)
}

/// A data frame without the columns that no scan names. pandas would convert those, and both it and
/// Polars have types that do not pass through Arrow's interface.
fn without_other_columns<'py>(
    source: &Bound<'py, PyAny>,
    plan: &Plan,
) -> PyResult<Bound<'py, PyAny>> {
    let module = source.get_type().module()?;
    let library = module.to_str()?.split('.').next();
    if !matches!(library, Some("pandas" | "polars")) || source.get_type().name()? != "DataFrame" {
        return Ok(source.clone());
    }
    let (mut scanned, mut unvisited) = (HashSet::new(), vec![plan]);
    while let Some(plan) = unvisited.pop() {
        if let Operator::Scan(_) = plan.operator() {
            scanned.extend(plan.schema().iter().map(|field| field.name.to_lowercase()));
        }
        unvisited.extend(plan.inputs());
    }
    let mut kept = source.getattr("columns")?.try_iter()?.collect::<PyResult<Vec<_>>>()?;
    kept.retain(|name| scanned.contains(&name.to_string().to_lowercase()));
    // A frame of no columns may lose its rows.
    if kept.is_empty() { Ok(source.clone()) } else { source.get_item(kept) }
}

/// A table that stops reading when its run is cancelled, also while it reads ahead for statistics.
fn lazy(reader: Box<dyn RecordBatchReader + Send>, pool: &Pool) -> Arc<dyn Table> {
    let (schema, pool) = (reader.schema(), pool.clone());
    let batches = reader.map(move |batch| match pool.is_cancelled() {
        true => Err(ArrowError::ExternalError(Box::new(Error::Cancelled))),
        false => batch,
    });
    Arc::new(ReaderTable::new(Box::new(RecordBatchIterator::new(batches, schema))))
}

fn table(name: &str, source: &Bound<'_, PyAny>, pool: &Pool) -> PyResult<Arc<dyn Table>> {
    let py = source.py();
    if let Some(path) = path(source)? {
        detached(py, || frontend::open_table(&path))
    } else if let Ok(capsule) = source.cast::<PyCapsule>() {
        Ok(lazy(reader(name, capsule)?, pool))
    } else if offers(source, "__arrow_c_stream__")? {
        let reader = reader(name, source.call_method0("__arrow_c_stream__")?.cast()?)?;
        // What has a length is in memory, and joins are planned better with its size known.
        match offers(source, "__len__")? {
            true => Ok(Arc::new(MemoryTable::new(collect(py, reader)?))),
            false => Ok(lazy(reader, pool)),
        }
    } else if offers(source, "__arrow_c_array__")? {
        Ok(Arc::new(MemoryTable::new([batch(name, source)?])))
    } else {
        let expected = "a path, or Arrow data that has __arrow_c_stream__";
        Err(wrong_type(&format!("the table {name:?}"), expected, source))
    }
}

fn reader(
    name: &str,
    capsule: &Bound<'_, PyCapsule>,
) -> PyResult<Box<dyn RecordBatchReader + Send>> {
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds a stream, which its consumer may move out.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    let no_table = |error| invalid!("{name:?} is no table that Fusion can read: {error}");
    detached(capsule.py(), || frontend::import_stream(stream).map_err(no_table))
}

/// All the batches, without a copy, after an empty one by which the schema is always checked.
fn collect(
    py: Python<'_>,
    mut reader: Box<dyn RecordBatchReader + Send>,
) -> PyResult<Vec<RecordBatch>> {
    let mut batches = vec![RecordBatch::new_empty(reader.schema())];
    let mut read_some = || {
        let started = Instant::now();
        while started.elapsed() < CHECK_INTERVAL {
            let Some(batch) = reader.next() else { return Ok(false) };
            batches.push(batch.map_err(from_arrow_error)?);
        }
        Ok(true)
    };
    while detached(py, &mut read_some)? {
        py.check_signals()?;
    }
    Ok(batches)
}

fn batch(name: &str, source: &Bound<'_, PyAny>) -> PyResult<RecordBatch> {
    let (schema, array): (Bound<'_, PyCapsule>, Bound<'_, PyCapsule>) =
        source.call_method0("__arrow_c_array__")?.extract()?;
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast();
    // SAFETY: capsules of these names hold a schema and an array of it, which may be moved out.
    let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
    let array = make_array(data.map_err(from_arrow_error).map_err(exception)?);
    let rows = array.as_struct_opt().filter(|rows| rows.null_count() == 0);
    let lone = || invalid!("the table {name:?} is one column of {}", array.data_type());
    rows.map(RecordBatch::from).ok_or_else(lone).map_err(exception)
}
