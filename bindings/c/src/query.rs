//! Compiled plans.

use crate::status::{FusionStatus, guard, required};
use fusion::arrow_schema::ffi::FFI_ArrowSchema;
use fusion::core::invalid;
use fusion::frontend::{self, Prepared};
use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;

/// A compiled plan. Any thread may use it, for any number of runs at once.
pub struct FusionQuery {
    pub(crate) prepared: Prepared,
    tables: Vec<CString>,
}

/// Compiles a Substrait plan, binary or JSON, and sets `*query`, which is NULL on failure.
///
/// # Safety
/// `plan` points to `length` bytes, which are needed only during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fusion_query_new(
    plan: *const c_void,
    length: usize,
    query: Option<&mut MaybeUninit<Option<Box<FusionQuery>>>>,
) -> FusionStatus {
    guard(|| {
        let query = required(query, "query")?.write(None);
        let plan = required((!plan.is_null()).then_some(plan.cast()), "plan")?;
        // SAFETY: the caller's contract.
        let prepared = Prepared::new(unsafe { std::slice::from_raw_parts(plan, length) })?;
        let c_string = |name: &String| {
            CString::new(&**name).map_err(|_| invalid!("the table name {name:?} is no C string"))
        };
        let tables = prepared.tables().iter().map(c_string).collect::<Result<_, _>>()?;
        *query = Some(Box::new(FusionQuery { prepared, tables }));
        Ok(())
    })
}

/// The name of a table that the query reads, from 0, or NULL after the last. It lasts as long as
/// the query.
#[unsafe(no_mangle)]
pub extern "C" fn fusion_query_table(query: Option<&FusionQuery>, index: usize) -> *const c_char {
    query.and_then(|query| query.tables.get(index)).map_or(std::ptr::null(), |name| name.as_ptr())
}

/// Fills `*schema` with the columns of the result. The caller releases it.
#[unsafe(no_mangle)]
pub extern "C" fn fusion_query_schema(
    query: Option<&FusionQuery>,
    schema: Option<&mut MaybeUninit<FFI_ArrowSchema>>,
) -> FusionStatus {
    guard(|| {
        let schema = required(schema, "schema")?.write(FFI_ArrowSchema::empty());
        let compiled = required(query, "query")?.prepared.compiled();
        *schema = frontend::export_schema(compiled.arrow_schema())?;
        Ok(())
    })
}

/// Frees a query, or does nothing with NULL. Its runs and their results go on.
#[unsafe(no_mangle)]
pub extern "C" fn fusion_query_free(query: Option<Box<FusionQuery>>) {
    drop(query);
}
