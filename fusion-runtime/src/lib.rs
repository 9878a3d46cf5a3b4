//! Fusion's batches, hash tables and driver. It runs compiled loops without knowing which emitter
//! made them.

pub mod arrow;
mod batch;
mod batch_table;
mod calls;
mod column;
mod compute;
mod driver;
mod emitter;
mod executor;
mod frame;
mod groups;
mod host;
mod inputs;
mod join;
pub mod kernels;
mod keys;
mod loops;
mod memory_table;
mod open;
mod parallel;
mod pool;
mod range_table;
mod run;
mod runs;
pub mod shuffle;
mod sink;
mod sort;
mod source;
mod spill;
mod stage;
mod streams;
mod window;

pub use batch::Batch;
pub use batch_table::BatchTable;
pub use column::{Column, Dictionary, Owner, Selection};
pub use driver::{Compiled, Driver, Progress};
pub use emitter::{Description, Emitter, Variant};
pub use fusion_core::{cpu, for_avx2, for_avx512, simd};
pub use host::Host;
pub use inputs::Inputs;
pub use join::JoinCache;
pub use memory_table::MemoryTable;
pub use pool::{Pool, Reservation, SpillOptions};
pub use range_table::RangeTable;
pub use source::{BATCH_BYTES, BATCH_ROWS, Position, ScanRequest, Source, Table};
