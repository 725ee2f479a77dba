//! Devices, alone or under MPI.

use crate::{
    arguments::{create, four, free, given, pick, text, wrong},
    status::{Result, guard, qs_error, qs_status},
};
use quarkstream::{
    Device, Dims,
    device::{Choice, Transport},
    ranks::{Grid, Ranks},
};
use std::{
    ffi::{CString, c_char, c_int},
    mem::MaybeUninit,
};

/// `transport`: NCCL if every rank has a GPU of its own and NCCL connects them, and otherwise the host.
pub const QS_TRANSPORT_AUTO: c_int = 0;
/// `transport`: halos go through host memory and MPI.
pub const QS_TRANSPORT_HOST: c_int = 1;
/// `transport`: halos go from GPU to GPU.
pub const QS_TRANSPORT_NCCL: c_int = 2;

/// A GPU or the CPU, or one of them on each rank.
pub struct qs_device {
    pub(crate) device: Device,
    name: CString,
}

/// # Safety
/// As for [`text`].
unsafe fn open(choice: *const c_char, ranks: &Ranks, transport: Transport) -> Result<qs_device> {
    // SAFETY: the caller vouches for the string.
    let text = unsafe { text(choice, "choice") }?.to_string_lossy();
    let choice: Choice = text.parse().map_err(|remedy| wrong(format!("the device is `{text}`; {remedy}")))?;
    let device = Device::open(choice, ranks, transport)?;
    Ok(qs_device { name: CString::new(device.to_string()).unwrap_or_default(), device })
}

/// Opens "auto", "cpu", "gpu" or "gpu:N", for this process alone. Calls that use a GPU make its primary context, the
/// one that the CUDA runtime uses, current on their thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_device_open(
    choice: *const c_char,
    device: Option<&mut MaybeUninit<*mut qs_device>>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    // SAFETY: the header's contract.
    guard(error, || create(device, "device", || unsafe { open(choice, &Ranks::default(), Transport::default()) }))
}

/// Opens a device on each rank of a communicator, given as MPI_Comm_c2f(comm), and duplicates that. Free every handle
/// before MPI_Finalize. `grid` has the ranks along each axis, or is null for the best grid. `place` has this rank's
/// coordinates in it, or is null if the ranks run with x fastest. Fails unless the library was built for MPI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_device_open_mpi(
    choice: *const c_char,
    communicator: c_int,
    grid: *const c_int,
    place: *const c_int,
    transport: c_int,
    device: Option<&mut MaybeUninit<*mut qs_device>>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    // SAFETY: the header's contract.
    let make = || unsafe {
        let transport = pick([Transport::Auto, Transport::Host, Transport::Nccl], transport, "transport")?;
        let place = (!place.is_null()).then(|| four(place, "place")).transpose()?;
        let grid = if grid.is_null() { None } else { Some(Grid(Dims::new(four(grid, "grid")?)?)) };
        open(choice, &ranks(communicator, grid, place)?, transport)
    };
    guard(error, || create(device, "device", make))
}

/// # Safety
/// The handle must be a live communicator's.
unsafe fn ranks(_handle: c_int, _grid: Option<Grid>, _place: Option<[usize; 4]>) -> Result<Ranks> {
    cfg_select! {
        // SAFETY: the caller vouches for the handle.
        feature = "mpi" => Ok(unsafe { quarkstream::mpi::ranks_from_handle(_handle, _grid, _place) }?),
        _ => Err(quarkstream::ranks::RankError::Transport("MPI needs `install.sh --mpi`".into()).into()),
    }
}

/// Describes a device, for as long as its handle lives. Null gives null.
#[unsafe(no_mangle)]
pub extern "C" fn qs_device_name(device: Option<&qs_device>) -> *const c_char {
    device.map_or(std::ptr::null(), |device| device.name.as_ptr())
}

/// The memory that is still free for fields: that of the rank with the least, times the ranks.
#[unsafe(no_mangle)]
pub extern "C" fn qs_device_available_bytes(
    device: Option<&qs_device>,
    bytes: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    guard(error, || {
        given(bytes, "bytes")?.write(given(device, "device")?.device.free_bytes()?);
        Ok(())
    })
}

/// Frees a handle, unless it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_device_free(device: *mut qs_device) {
    // SAFETY: the header's contract.
    unsafe { free(device) }
}
