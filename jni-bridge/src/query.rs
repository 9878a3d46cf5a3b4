//! The native half of `dev.fusion.api.Query`, `Run` and `PipelineLibrary`.

use crate::errors::entry;
use crate::handles::POOLS;
use crate::libraries;
use crate::plans::{Plan, scans};
use crate::wire::{Reader, Writer};
use fusion::arrow_array::ffi_stream::FFI_ArrowArrayStream;
use fusion::core::program::Program;
use fusion::frontend::{check_threads, export_batches, import_stream, open_table};
use fusion::{Field, ReaderTable, Result, Table};
use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass};
use jni::sys::jlong;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_loadPipelines<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass,
    library: JByteArray,
) -> JByteArray<'local> {
    entry(&mut env, |env| {
        let library = env.convert_byte_array(&library)?;
        let (mut library, mut names) = (Reader(&library), Writer::default());
        names.list(libraries::load(&library.text()?, &library.text()?)?, |to, name| to.text(&name));
        Ok(env.byte_array_from_slice(&names.0)?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_describe<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass,
    plan: JByteArray,
) -> JByteArray<'local> {
    entry(&mut env, |env| {
        let description = match Plan::read(env.convert_byte_array(&plan)?)? {
            Plan::Substrait(prepared) => describe(&Program::new(prepared.query())?),
            Plan::Pipeline(pipeline, _) => describe(&pipeline.program),
        };
        Ok(env.byte_array_from_slice(&description.0)?)
    })
}

/// Its result, its parameters, its scans, and whether it treats each row by itself.
fn describe(program: &Program) -> Writer {
    let fields = |to: &mut Writer, fields: &[Field]| {
        to.list(fields, |to, field| {
            to.text(&field.name);
            to.text(&field.data_type.to_string());
            to.flag(field.nullable);
        })
    };
    let mut to = Writer::default();
    fields(&mut to, &program.schema);
    fields(&mut to, &program.parameters);
    to.list(scans(program).collect::<Vec<_>>(), |to, (table, columns)| {
        to.text(table);
        fields(to, columns);
    });
    to.flag(program.pipelines.len() == 1);
    to
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_fusion_api_Native_export(
    mut env: EnvUnowned,
    _: JClass,
    plan: JByteArray,
    bindings: JByteArray,
    result: jlong,
) {
    entry(&mut env, |env| {
        let (plan, bindings) = (env.convert_byte_array(&plan)?, env.convert_byte_array(&bindings)?);
        // SAFETY: `Run` has its caller vouch for the addresses.
        Ok(unsafe { export(plan, Reader(&bindings), result as usize) }?)
    })
}

/// # Safety
/// Each address in `bindings` is that of an Arrow C stream, and `result` has room for one.
unsafe fn export(plan: Vec<u8>, mut bindings: Reader, result: usize) -> Result<()> {
    // Every stream is taken over before anything fails, so that none is left to the caller.
    let tables = bindings.list(|from| {
        let (name, path, stream) = (from.text()?, from.text()?, from.get::<u64>()? as usize);
        let table: Result<Arc<dyn Table>> = match stream {
            0 => open_table(path.as_ref()),
            _ => {
                // SAFETY: the caller's contract.
                let own =
                    unsafe { FFI_ArrowArrayStream::from_raw(with_exposed_provenance_mut(stream)) };
                import_stream(own).map(|reader| Arc::new(ReaderTable::new(reader)) as _)
            }
        };
        Ok((name, table))
    })?;
    let plan = Plan::read(plan)?;
    let mut inputs = plan.parameters(&mut bindings)?;
    for (name, table) in tables {
        inputs = inputs.table(name, table?);
    }
    let threads = check_threads(bindings.get()?)?;
    if let pool @ 1.. = bindings.get()? {
        inputs = inputs.pool(POOLS.get(pool)?);
    }
    let compiled = match &plan {
        Plan::Substrait(prepared) => prepared.compile(&inputs)?,
        Plan::Pipeline(pipeline, _) => pipeline.compiled.clone(),
    };
    let stream = export_batches(compiled.batches(inputs, threads)?)?;
    // SAFETY: the caller's contract.
    unsafe { std::ptr::write_unaligned(with_exposed_provenance_mut(result), stream) };
    Ok(())
}
