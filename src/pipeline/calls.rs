//! Passes stored values to the user's functions, and takes their results, errors and panics.

use super::{Date, Decimal, Timestamp, TimestampNtz};
use fusion_core::View;
use fusion_core::ir::{Calls, Foreign};
use std::any::Any;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A value, or why the call has failed.
type Outcome<T> = Result<T, String>;

/// What a function can take from a column whose values are `Stored`.
pub trait Argument<'a, Stored>: Sized {
    /// Only an `Option` looks at `valid`.
    ///
    /// # Safety
    /// `stored` is a value of the type. If that is a view, its bytes live for `'a`.
    unsafe fn read(stored: &'a Stored, valid: bool) -> Outcome<Self>;
}

/// What a function can give to a column whose values are `Stored`.
pub trait Returned<Stored> {
    /// `None` is NULL.
    ///
    /// # Safety
    /// `calls` is alive and not borrowed.
    unsafe fn store(self, calls: *mut Calls) -> Outcome<Option<Stored>>;
}

/// The outcome and the result of a call that is not made.
#[inline(always)]
pub fn nothing<Stored: Default>() -> (i8, Stored) {
    (Foreign::NOTHING, Stored::default())
}

/// Makes a call. For a function that can neither fail nor panic, LLVM leaves only its body.
///
/// # Safety
/// `calls` is a [`Calls`] that is alive and not borrowed.
#[inline(always)]
pub unsafe fn attempt<Stored: Default, T: Returned<Stored>>(
    calls: *mut u8,
    call: impl FnOnce() -> Outcome<T>,
) -> (i8, Stored) {
    let (calls, mut given) = (calls.cast(), (Foreign::FAILED, Stored::default()));
    // SAFETY: the caller's contract.
    let work = || unsafe {
        match call().and_then(|result| result.store(calls)) {
            Ok(Some(value)) => given = (Foreign::RETURNED, value),
            Ok(None) => given = nothing(),
            Err(why) => Calls::fail(calls, &why),
        }
    };
    if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
        // SAFETY: the caller's contract.
        unsafe { Calls::fail(calls, &panicked(panic)) };
    }
    given
}

#[cold]
fn panicked(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    text.map_or("it panicked".into(), |text| format!("it panicked: {text}"))
}

/// The result of a function that can fail, with its error as text.
#[inline(always)]
pub fn told<T>(result: Result<T, impl Display>) -> Outcome<T> {
    result.map_err(|error| error.to_string())
}

macro_rules! plain {
    ($($type:ty: $stored:ty, |$value:ident| $read:expr, $store:expr;)*) => {$(
        impl Argument<'_, $stored> for $type {
            #[inline(always)]
            unsafe fn read(&$value: &$stored, _: bool) -> Outcome<Self> {
                Ok($read)
            }
        }

        impl Returned<$stored> for $type {
            #[inline(always)]
            unsafe fn store(self, _: *mut Calls) -> Outcome<Option<$stored>> {
                let $value = self;
                Ok(Some($store))
            }
        }
    )*};
}

plain! {
    bool: bool, |value| value, value;
    i8: i8, |value| value, value;
    i16: i16, |value| value, value;
    i32: i32, |value| value, value;
    i64: i64, |value| value, value;
    f32: f32, |value| value, value;
    f64: f64, |value| value, value;
    Date: i32, |value| Date { days: value }, value.days;
    Timestamp: i64, |value| Timestamp { micros: value }, value.micros;
    TimestampNtz: i64, |value| TimestampNtz { micros: value }, value.micros;
}

impl<Stored: Copy + Into<i128>, const P: u8, const S: u8> Argument<'_, Stored> for Decimal<P, S> {
    #[inline(always)]
    unsafe fn read(stored: &Stored, _: bool) -> Outcome<Self> {
        Ok(Decimal { unscaled: (*stored).into() })
    }
}

impl<Stored: TryFrom<i128>, const P: u8, const S: u8> Returned<Stored> for Decimal<P, S> {
    #[inline(always)]
    unsafe fn store(self, _: *mut Calls) -> Outcome<Option<Stored>> {
        // Range analysis relies on a decimal's precision.
        let fits = self.unscaled.unsigned_abs() < const { 10u128.pow(P as u32) };
        match Stored::try_from(self.unscaled) {
            Ok(stored) if fits => Ok(Some(stored)),
            _ => Err(format!("its result {self} has more than {P} digits")),
        }
    }
}

impl<'a> Argument<'a, i128> for &'a [u8] {
    #[inline(always)]
    unsafe fn read(stored: &'a i128, _: bool) -> Outcome<Self> {
        // SAFETY: a view is a `u128`, and the caller vouches for its bytes.
        Ok(unsafe { (*std::ptr::from_ref(stored).cast::<View>()).bytes() })
    }
}

impl<'a> Argument<'a, i128> for &'a str {
    #[inline(always)]
    unsafe fn read(stored: &'a i128, valid: bool) -> Outcome<Self> {
        // SAFETY: the caller's contract.
        let bytes = unsafe { <&[u8]>::read(stored, valid)? };
        if bytes.is_ascii() {
            // SAFETY: ASCII is UTF-8.
            return Ok(unsafe { str::from_utf8_unchecked(bytes) });
        }
        str::from_utf8(bytes).map_err(|_| "a string is not UTF-8: pass it as `&[u8]`".into())
    }
}

macro_rules! owned {
    ($($type:ty: $borrowed:ty),*) => {$(
        impl Argument<'_, i128> for $type {
            #[inline]
            unsafe fn read(stored: &i128, valid: bool) -> Outcome<Self> {
                // SAFETY: the caller's contract.
                unsafe { <&$borrowed>::read(stored, valid).map(Self::from) }
            }
        }
    )*};
}

owned!(String: str, Vec<u8>: [u8]);

macro_rules! bytes {
    ($($type:ty),*) => {$(
        impl Returned<i128> for $type {
            #[inline(always)]
            unsafe fn store(self, calls: *mut Calls) -> Outcome<Option<i128>> {
                let bytes: &[u8] = self.as_ref();
                if bytes.len() > i32::MAX as usize {
                    return Err("its result has 2 GiB or more".into());
                }
                // SAFETY: the caller's contract and the check above. A view is a `u128`.
                Ok(Some(unsafe { std::mem::transmute::<View, i128>(Calls::keep(calls, bytes)) }))
            }
        }
    )*};
}

bytes!(&str, String, &[u8], Vec<u8>);

impl<'a, Stored, T: Argument<'a, Stored>> Argument<'a, Stored> for Option<T> {
    #[inline(always)]
    unsafe fn read(stored: &'a Stored, valid: bool) -> Outcome<Self> {
        // SAFETY: the caller's contract.
        if valid { unsafe { T::read(stored, valid).map(Some) } } else { Ok(None) }
    }
}

impl<Stored, T: Returned<Stored>> Returned<Stored> for Option<T> {
    #[inline(always)]
    unsafe fn store(self, calls: *mut Calls) -> Outcome<Option<Stored>> {
        // SAFETY: the caller's contract.
        self.map_or(Ok(None), |value| unsafe { value.store(calls) })
    }
}
