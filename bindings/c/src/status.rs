//! Errors and arguments at the boundary.

use fusion::{Error, Result, core::invalid};
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};

/// How a call ended. `fusion_last_error` describes a failure.
#[repr(C)]
pub enum FusionStatus {
    /// It succeeded.
    Ok = 0,
    /// An argument, a plan, a schema or a file is wrong.
    Invalid = 1,
    /// The plan or file is valid, but Fusion lacks something in it.
    Unsupported = 2,
    /// A row has no result, such as a division by zero.
    Data = 3,
    /// Reading or spilling failed.
    Io = 4,
    /// The run was cancelled.
    Cancelled = 5,
    /// A bug in Fusion.
    Internal = 6,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of the last call that failed on this thread, in UTF-8. It is never NULL, and lasts
/// until another call fails on the thread.
#[unsafe(no_mangle)]
pub extern "C" fn fusion_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Does a call's work, and keeps its error or its panic for `fusion_last_error`.
pub fn guard(work: impl FnOnce() -> Result<()>) -> FusionStatus {
    let Err(error) = Error::catching_panics(work) else { return FusionStatus::Ok };
    let message = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
    // A thread that is ending has no place for it.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    match error {
        Error::Invalid(_) => FusionStatus::Invalid,
        Error::Unsupported(_) => FusionStatus::Unsupported,
        Error::Data { .. } => FusionStatus::Data,
        Error::Io { .. } | Error::Spill(_) => FusionStatus::Io,
        Error::Cancelled => FusionStatus::Cancelled,
        Error::Internal(_) => FusionStatus::Internal,
    }
}

pub fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| invalid!("the argument `{name}` is NULL"))
}

/// # Safety
/// `text` is NULL, or a C string that lasts for `'a`.
pub unsafe fn c_str<'a>(text: *const c_char, name: &str) -> Result<&'a CStr> {
    // SAFETY: the caller's contract.
    required((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }), name)
}

/// # Safety
/// As for [`c_str`].
pub unsafe fn utf8<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller's contract.
    let text = unsafe { c_str(text, name) }?;
    text.to_str().map_err(|_| invalid!("the argument `{name}` is not UTF-8"))
}
