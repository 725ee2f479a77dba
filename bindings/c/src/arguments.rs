//! Checking and converting what C passes.

use crate::status::{Failure, QS_ERROR_ARGUMENT, Result, guard};
use quarkstream::Dims;
use std::{
    ffi::{CStr, c_char, c_int},
    mem::MaybeUninit,
    ptr, slice,
};

pub fn wrong(message: String) -> Failure {
    Failure(QS_ERROR_ARGUMENT, message)
}

pub fn given<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| wrong(format!("`{name}` is null")))
}

/// The choice that a constant stands for.
pub fn pick<T>(choices: impl IntoIterator<Item = T>, code: c_int, name: &str) -> Result<T> {
    let choice = usize::try_from(code).ok().and_then(|index| choices.into_iter().nth(index));
    choice.ok_or_else(|| wrong(format!("`{name}` is {code}, which is none of its constants")))
}

/// The reverse of [`pick`]. What C has no constant for gets a code that it refuses.
pub fn code<T: PartialEq>(choices: impl IntoIterator<Item = T>, choice: &T) -> c_int {
    choices.into_iter().position(|other| other == *choice).map_or(-1, |index| index as c_int)
}

pub fn natural(value: c_int, name: &str) -> Result<usize> {
    value.try_into().map_err(|_| wrong(format!("`{name}` is {value}, but must not be negative")))
}

/// # Safety
/// Unless it is null, the pointer must be to so many values, which outlive the result.
pub unsafe fn list<'a, T>(first: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    given((!first.is_null()).then_some(()), name)?;
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(wrong(format!("`{name}` cannot have {count} entries")));
    }
    // SAFETY: the caller vouches for the values.
    Ok(unsafe { slice::from_raw_parts(first, count) })
}

/// A number for each axis.
///
/// # Safety
/// As for [`list`].
pub unsafe fn four(first: *const c_int, name: &str) -> Result<[usize; 4]> {
    // SAFETY: the caller vouches for the values.
    let values = unsafe { list(first, 4, name) }?;
    let [x, y, z, t] = [0, 1, 2, 3].map(|axis| natural(values[axis], name));
    Ok([x?, y?, z?, t?])
}

/// Writes a number for each axis. Each is below [`Dims::MAX_VOLUME`], so it fits.
///
/// # Safety
/// Unless it is null, the pointer must be to room for them.
pub unsafe fn write_four(first: *mut c_int, values: [usize; 4], name: &str) -> Result {
    const { assert!(Dims::MAX_VOLUME - 1 <= c_int::MAX as usize) };
    // SAFETY: the caller vouches for the room.
    given(unsafe { first.cast::<MaybeUninit<[c_int; 4]>>().as_mut() }, name)?.write(values.map(|n| n as c_int));
    Ok(())
}

/// # Safety
/// Unless it is null, the pointer must be to a string, which outlives the result.
pub unsafe fn text<'a>(start: *const c_char, name: &str) -> Result<&'a CStr> {
    // SAFETY: the caller vouches for the string.
    given((!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }), name)
}

fn require_size<T>(size: usize, name: &str) -> Result {
    let message = || format!("the size of `{name}` is {size}, and this library's is {}", size_of::<T>());
    if size == size_of::<T>() { Ok(()) } else { Err(wrong(message())) }
}

/// Fails unless a struct's first member is its size.
///
/// # Safety
/// Unless it is null, the pointer must be to a `size_t`.
pub unsafe fn require_sized<T>(pointer: *const T, name: &str) -> Result {
    // SAFETY: the caller vouches for the pointer.
    require_size::<T>(*given(unsafe { pointer.cast::<usize>().as_ref() }, name)?, name)
}

/// # Safety
/// Unless it is null, the pointer must be to a struct that starts with its size, and outlives the result.
pub unsafe fn sized<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the caller vouches for the struct, and the rest is touched only if it is as large as ours.
    unsafe { require_sized(pointer, name).map(|()| &*pointer) }
}

/// # Safety
/// Unless it is null, the pointer must be to `size` bytes that are aligned for the struct.
pub unsafe fn initialise<T>(pointer: *mut T, size: usize, value: T, name: &str) -> Result {
    require_size::<T>(size, name)?;
    // SAFETY: the caller vouches for the room, which is as large as our struct.
    given(unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }, name)?.write(value);
    Ok(())
}

/// Makes a handle, which is null unless that succeeds.
pub fn create<T>(handle: Option<&mut MaybeUninit<*mut T>>, name: &str, make: impl FnOnce() -> Result<T>) -> Result {
    let handle = given(handle, name)?.write(ptr::null_mut());
    *handle = Box::into_raw(Box::new(make()?));
    Ok(())
}

/// # Safety
/// Unless it is null, the handle must come from [`create`], and not be used again.
pub unsafe fn free<T>(handle: *mut T) {
    guard(None, || {
        // SAFETY: the caller vouches for the handle.
        drop((!handle.is_null()).then(|| unsafe { Box::from_raw(handle) }));
        Ok(())
    });
}
