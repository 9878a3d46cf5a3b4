//! The macros as a user meets them. The engine's own tests cover what their queries compute.

mod accessors;
mod flags;
mod functions;
mod included;

use fusion::arrow_array::{ArrayRef, RecordBatch};
use fusion::{Inputs, MemoryTable};

fn table<const N: usize>(name: &str, columns: [(&str, ArrayRef); N]) -> Inputs {
    Inputs::new().table(name, MemoryTable::new([RecordBatch::try_from_iter(columns).unwrap()]))
}

/// `TRYBUILD=overwrite` writes the expected errors anew.
#[test]
fn each_mistake_is_one_error() {
    trybuild::TestCases::new().compile_fail("tests/mistakes/*.rs");
}
