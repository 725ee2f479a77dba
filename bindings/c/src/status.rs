//! How a call ends.

use quarkstream::{Error, ErrorClass};
use std::{
    array::from_fn,
    ffi::{c_char, c_int},
    mem::MaybeUninit,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// QS_OK, or one of the QS_ERROR codes.
pub type qs_status = c_int;
/// Success.
pub const QS_OK: qs_status = 0;
/// A null pointer, a wrong size, or a value that is out of range.
pub const QS_ERROR_ARGUMENT: qs_status = 1;
/// A file is missing or damaged.
pub const QS_ERROR_FILE: qs_status = 2;
/// There is too little memory. Smaller calls will still work.
pub const QS_ERROR_MEMORY: qs_status = 3;
/// A solve missed its tolerance. The solution and the report are the best that it reached.
pub const QS_ERROR_NOT_CONVERGED: qs_status = 4;
/// The device is absent, cannot be used, or failed.
pub const QS_ERROR_DEVICE: qs_status = 5;
/// The ranks cannot communicate or disagree, or the call failed on another rank.
pub const QS_ERROR_RANKS: qs_status = 6;
/// A fault in the library.
pub const QS_ERROR_INTERNAL: qs_status = 7;

/// Why a call failed. A call that succeeds leaves it alone.
#[repr(C)]
pub struct qs_error {
    /// UTF-8, ending in a zero byte.
    pub message: [c_char; 1024],
}

pub(crate) struct Failure(pub qs_status, pub String);

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = match error.class() {
            ErrorClass::Argument => QS_ERROR_ARGUMENT,
            ErrorClass::File => QS_ERROR_FILE,
            ErrorClass::Memory => QS_ERROR_MEMORY,
            ErrorClass::NotConverged => QS_ERROR_NOT_CONVERGED,
            ErrorClass::Device => QS_ERROR_DEVICE,
            ErrorClass::Ranks => QS_ERROR_RANKS,
            ErrorClass::Interrupted | ErrorClass::Internal => QS_ERROR_INTERNAL,
        };
        Self(status, error.to_string())
    }
}

/// Runs the body of a function, and turns its error or its panic into a status and a message.
pub(crate) fn guard(error: Option<&mut MaybeUninit<qs_error>>, body: impl FnOnce() -> Result) -> qs_status {
    let Failure(status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return QS_OK,
        Ok(Err(failure)) => failure,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Failure(QS_ERROR_INTERNAL, format!("a fault in quarkstream: {}", text.unwrap_or("a panic")))
        }
    };
    if let Some(error) = error {
        let bytes = &message.as_bytes()[..message.floor_char_boundary(size_of::<qs_error>() - 1)];
        error.write(qs_error { message: from_fn(|i| bytes.get(i).map_or(0, |&byte| byte as c_char)) });
    }
    status
}

#[test]
fn a_panic_becomes_a_status_and_a_long_message_is_cut_between_characters() {
    let mut error = MaybeUninit::uninit();
    assert_eq!(guard(Some(&mut error), || panic!("{}", "κ".repeat(999))), QS_ERROR_INTERNAL);
    // SAFETY: a failure has written it.
    let bytes = unsafe { error.assume_init() }.message.map(|byte| byte as u8);
    let message = std::ffi::CStr::from_bytes_until_nul(&bytes).unwrap().to_str().unwrap();
    assert!(message.starts_with("a fault in quarkstream: κκ") && message.len() > 1000);
}
