//! Gauge fields.

use crate::{
    arguments::{create, free, given, text, write_four},
    array::{inputs, outputs, qs_array},
    device::qs_device,
    layout::qs_layout,
    status::{guard, qs_error, qs_status},
};
use quarkstream::GaugeField;
use std::{
    ffi::{OsStr, c_char, c_int},
    mem::MaybeUninit,
    os::unix::ffi::OsStrExt,
};

/// Links on a device, with no phases in them. They never change.
pub struct qs_gauge(pub(crate) GaugeField);

/// Reads a gauge file of any known format, and verifies it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_gauge_load(
    device: Option<&qs_device>,
    path: *const c_char,
    gauge: Option<&mut MaybeUninit<*mut qs_gauge>>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    let make = || {
        // SAFETY: the header's contract.
        let path = OsStr::from_bytes(unsafe { text(path, "path") }?.to_bytes());
        Ok(qs_gauge(GaugeField::load(&given(device, "device")?.device, path)?))
    };
    guard(error, || create(gauge, "gauge", make))
}

/// Copies links from `count` arrays, and removes the phases that the layout says they hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_gauge_import(
    layout: Option<&qs_layout>,
    count: usize,
    links: *const qs_array,
    gauge: Option<&mut MaybeUninit<*mut qs_gauge>>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    // SAFETY: the header's contract.
    let make = || Ok(qs_gauge(given(layout, "layout")?.0.import_gauge(&unsafe { inputs(links, count, "links") }?)?));
    guard(error, || create(gauge, "gauge", make))
}

/// The same for the long links of staggered quarks, three slices of which cross a boundary.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_gauge_import_long(
    layout: Option<&qs_layout>,
    count: usize,
    links: *const qs_array,
    gauge: Option<&mut MaybeUninit<*mut qs_gauge>>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    let make = || {
        // SAFETY: the header's contract.
        let links = unsafe { inputs(links, count, "links") }?;
        Ok(qs_gauge(given(layout, "layout")?.0.import_long_links(&links)?))
    };
    guard(error, || create(gauge, "gauge", make))
}

/// The reverse of qs_gauge_import.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_gauge_export(
    layout: Option<&qs_layout>,
    gauge: Option<&qs_gauge>,
    count: usize,
    links: *const qs_array,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    guard(error, || {
        // SAFETY: the header's contract.
        let mut links = unsafe { outputs(links, count, "links") }?;
        Ok(given(layout, "layout")?.0.export_gauge(&given(gauge, "gauge")?.0, &mut links)?)
    })
}

/// Writes the four extents of the whole lattice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_gauge_dims(
    gauge: Option<&qs_gauge>,
    dims: *mut c_int,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    // SAFETY: the header's contract.
    guard(error, || unsafe { write_four(dims, given(gauge, "gauge")?.0.lattice().extents(), "dims") })
}

/// Frees a handle, unless it is null. An operator keeps the links that it needs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_gauge_free(gauge: *mut qs_gauge) {
    // SAFETY: the header's contract.
    unsafe { free(gauge) }
}
