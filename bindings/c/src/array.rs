//! The caller's memory.

use crate::{
    arguments::{list, pick},
    status::Result,
};
use quarkstream::{
    device::Stream,
    foreign::{Array, ArrayMut, Location},
};
use std::ffi::{c_int, c_void};

/// `qs_array.location`: the host's memory. A call has finished with it when it returns.
pub const QS_HOST: c_int = 0;
/// `qs_array.location`: the GPU's memory. A call uses it after the work already on `stream`, and before later work.
pub const QS_GPU: c_int = 1;

/// Memory that holds fields, in the order of a layout. A list of arrays counts as one, so a batch may come whole or
/// column by column. An input may be the same memory as an output.
#[repr(C)]
pub struct qs_array {
    /// Its first real. An input is only read.
    pub data: *mut c_void,
    /// Its size, which is checked.
    pub bytes: usize,
    /// QS_HOST or QS_GPU.
    pub location: c_int,
    /// For QS_GPU, a cudaStream_t. Null is the legacy default stream.
    pub stream: *mut c_void,
}

/// # Safety
/// As for [`list`].
unsafe fn each<T>(
    first: *const qs_array,
    count: usize,
    name: &str,
    make: impl Fn(&qs_array, Location) -> T,
) -> Result<Vec<T>> {
    let convert = |array: &qs_array| {
        let locations = [Location::Host, Location::Gpu(Stream(array.stream.expose_provenance()))];
        Ok(make(array, pick(locations, array.location, "location")?))
    };
    // SAFETY: the caller vouches for the list.
    unsafe { list(first, count, name) }?.iter().map(convert).collect()
}

/// # Safety
/// As for [`list`], and each array must be as [`Array::from_raw`] asks.
pub(crate) unsafe fn inputs<'a>(first: *const qs_array, count: usize, name: &str) -> Result<Vec<Array<'a>>> {
    // SAFETY: the caller vouches for the arrays.
    unsafe { each(first, count, name, |array, location| Array::from_raw(array.data.cast(), array.bytes, location)) }
}

/// # Safety
/// As for [`list`], and each array must be as [`ArrayMut::from_raw`] asks.
pub(crate) unsafe fn outputs<'a>(first: *const qs_array, count: usize, name: &str) -> Result<Vec<ArrayMut<'a>>> {
    // SAFETY: the caller vouches for the arrays.
    unsafe { each(first, count, name, |array, location| ArrayMut::from_raw(array.data.cast(), array.bytes, location)) }
}
