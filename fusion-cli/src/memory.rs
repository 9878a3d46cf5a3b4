//! The allocator, and how `--memory` is shared out.

use fusion::{Pool, SpillOptions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Under a limit, the default is at most one thread for each of these.
pub const THREAD_BYTES: usize = 64 << 20;

/// About what the program takes before it has read a row.
const PROGRAM_BYTES: usize = 24 << 20;

/// From this limit on, its last quarter also covers what the allocator keeps for reuse.
const ROOMY_BYTES: usize = 4 << 30;

/// The most that a Parquet row group takes in memory before it is written.
const ROW_GROUP_BYTES: usize = 128 << 20;

/// Makes the process keep to `bytes`, and returns the engine's pool. A quarter is left for results
/// on their way out, and for what the engine takes between two checks.
pub fn limit(bytes: usize) -> Pool {
    if bytes < ROOMY_BYTES {
        hold_no_spare_memory();
    }
    Pool::new((bytes - PROGRAM_BYTES.min(bytes / 2)) / 4 * 3, SpillOptions::default())
}

/// Costs a system call and page faults for many an allocation.
fn hold_no_spare_memory() {
    // `mi_option_purge_delay`, which the bindings do not name.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: the option is a plain number. At 0, freed memory goes back to the system at once.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, 0) };
    // A huge page is resident in full, however little of it is in use.
    #[cfg(target_os = "linux")]
    // SAFETY: this request takes only numbers.
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize)
    };
}

/// What a writer may hold back under this limit.
pub fn output_buffer(limit: Option<usize>) -> usize {
    limit.map_or(ROW_GROUP_BYTES, |bytes| ROW_GROUP_BYTES.min(bytes / 16))
}
