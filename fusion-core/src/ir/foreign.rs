//! Calls from a loop to the user's own Rust functions. Only the macro emits them.

use super::{Pointer, Value};
use crate::{Heap, View};

/// A part of one call: an `Argument` for each of its arguments, the `Call`, and its `Result`.
///
/// Unlike any other operation, a call has effects. It stands in the last loop only, which must
/// run in row order and stop at its first failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Foreign {
    /// Whether the call is made, or else the argument before; then a value and its validity.
    /// Gives whether the call is made.
    Argument(Value, Value, Value),
    /// Calls the function of this number, if the value is true, with the arguments that led to the
    /// value. The pointer is a [`Calls`]. Gives an `i8`: one of the constants below.
    Call(u32, Pointer, Value),
    /// What a call returned, or 0.
    Result(Value),
}

impl Foreign {
    /// The call was not made, or it returned NULL.
    pub const NOTHING: i8 = 0;
    /// The call returned a value.
    pub const RETURNED: i8 = 1;
    /// The call failed, and has told its [`Calls`] why.
    pub const FAILED: i8 = 2;

    pub(super) fn map(self, mut replace: impl FnMut(Value) -> Value) -> Foreign {
        match self {
            Self::Argument(made, value, valid) => {
                Self::Argument(replace(made), replace(value), replace(valid))
            }
            Self::Call(function, calls, made) => Self::Call(function, calls, replace(made)),
            Self::Result(call) => Self::Result(replace(call)),
        }
    }
}

/// Takes what the calls of one batch leave behind. A loop may lie in another library, with another
/// allocator, so it touches only the two functions.
#[repr(C)]
pub struct Calls {
    keep: unsafe extern "C" fn(*mut Calls, *const u8, usize) -> View,
    fail: unsafe extern "C" fn(*mut Calls, *const u8, usize),
    /// The strings that were returned.
    pub heap: Heap,
    /// Why a call failed.
    pub failure: Option<String>,
}

impl Default for Calls {
    fn default() -> Calls {
        unsafe extern "C" fn keep(calls: *mut Calls, start: *const u8, len: usize) -> View {
            // SAFETY: the contract of `Calls::keep`, which passes the parts of a slice.
            unsafe { (*calls).heap.keep(std::slice::from_raw_parts(start, len)) }
        }
        unsafe extern "C" fn fail(calls: *mut Calls, start: *const u8, len: usize) {
            // SAFETY: as above.
            let (calls, text) = unsafe { (&mut *calls, std::slice::from_raw_parts(start, len)) };
            calls.failure = Some(String::from_utf8_lossy(text).into_owned());
        }
        Calls { keep, fail, heap: Heap::default(), failure: None }
    }
}

impl Calls {
    /// A view of a copy of `bytes`, which lives as long as the heap.
    ///
    /// # Safety
    /// `calls` is alive and not borrowed, and `bytes` are fewer than 2 GiB.
    #[inline]
    pub unsafe fn keep(calls: *mut Calls, bytes: &[u8]) -> View {
        if bytes.len() <= View::INLINE {
            return View::new(bytes);
        }
        // SAFETY: the caller's contract.
        unsafe { ((*calls).keep)(calls, bytes.as_ptr(), bytes.len()) }
    }

    /// Says why a call failed.
    ///
    /// # Safety
    /// `calls` is alive and not borrowed.
    pub unsafe fn fail(calls: *mut Calls, why: &str) {
        // SAFETY: the caller's contract.
        unsafe { ((*calls).fail)(calls, why.as_ptr(), why.len()) }
    }
}
