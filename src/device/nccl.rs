//! NVIDIA's library for messages between GPUs, opened at run time.

use super::discovery;
use crate::{Error, Result, ranks::Ranks};
use cudarc::driver::{CudaStream, sys::CUstream};
use libloading::Library;
use std::{
    env,
    ffi::{CStr, c_char, c_int, c_void},
    path::{Path, PathBuf},
    ptr::null_mut,
};

/// Names the one NCCL library file to use.
const OVERRIDE: &str = "QUARKSTREAM_NCCL";
/// `ncclUint8`.
const BYTES: c_int = 1;

type Handle = *mut c_void;
type Transfer = unsafe extern "C" fn(u64, usize, c_int, c_int, Handle, CUstream) -> c_int;

#[derive(Clone, Copy)]
#[repr(C)]
struct UniqueId([u8; 128]);

/// Bytes of a GPU's memory, and the rank that they go to or come from.
#[derive(Clone, Copy)]
pub struct Message {
    pub rank: usize,
    pub address: u64,
    pub bytes: usize,
}

pub struct Nccl {
    communicator: Handle,
    unique_id: unsafe extern "C" fn(*mut UniqueId) -> c_int,
    join: unsafe extern "C" fn(*mut Handle, c_int, UniqueId, c_int) -> c_int,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
    group: [unsafe extern "C" fn() -> c_int; 2],
    transfer: [Transfer; 2],
    explain: unsafe extern "C" fn(c_int) -> *const c_char,
}

// SAFETY: any thread may use a communicator, one at a time, which `&mut self` ensures.
unsafe impl Send for Nccl {}

impl Nccl {
    /// Finds the library, like NVRTC.
    pub fn find() -> Result<Self> {
        let chosen = env::var_os(OVERRIDE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let places = chosen.map_or_else(|| discovery::library_paths("libnccl.so.2", "nccl"), |path| vec![path]);
        places.iter().find_map(|path| Self::open(path).ok()).ok_or_else(|| {
            Error::Nccl(format!(
                "libnccl.so.2 was not found; run `pip install nvidia-nccl-cu13` in an active virtual environment, \
                 or set {OVERRIDE} to its path"
            ))
        })
    }

    fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: opening NCCL runs only its own initialisers, and each type is that of the function in `nccl.h`. It
        // starts threads of its own, so it is never closed.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            Ok(Self {
                communicator: null_mut(),
                unique_id: *library.get("ncclGetUniqueId")?,
                join: *library.get("ncclCommInitRank")?,
                destroy: *library.get("ncclCommDestroy")?,
                group: [*library.get("ncclGroupStart")?, *library.get("ncclGroupEnd")?],
                transfer: [*library.get("ncclSend")?, *library.get("ncclRecv")?],
                explain: *library.get("ncclGetErrorString")?,
            })
        }
    }

    fn check(&self, code: c_int) -> Result<()> {
        // SAFETY: NCCL has a static string for every code.
        let text = || unsafe { CStr::from_ptr((self.explain)(code)) }.to_string_lossy().into();
        if code == 0 { Ok(()) } else { Err(Error::Nccl(text())) }
    }

    /// Connects the ranks, each on the GPU whose context is current.
    pub fn connect(mut self, ranks: &Ranks) -> Result<Self> {
        let (mut id, mut communicator) = (UniqueId([0; 128]), null_mut());
        // SAFETY: it writes one id.
        ranks.agree(self.check(if ranks.rank() == 0 { unsafe { (self.unique_id)(&mut id) } } else { 0 }))?;
        let shared = ranks.broadcast(0, &id.0)?;
        id.0.copy_from_slice(&shared);
        // SAFETY: it writes one handle.
        let joined = unsafe { (self.join)(&mut communicator, ranks.size() as c_int, id, ranks.rank() as c_int) };
        ranks.agree(self.check(joined))?;
        self.communicator = communicator;
        Ok(self)
    }

    /// Queues pairs of a send and a receive, which all proceed together. Those between two ranks pair up in order.
    ///
    /// # Safety
    /// The messages must be memory of this GPU that nothing else writes or frees until the stream has passed them.
    pub unsafe fn exchange(&mut self, messages: &[[Message; 2]], stream: &CudaStream) -> Result<()> {
        let calls = messages.iter().flat_map(|pair| pair.iter().zip(self.transfer));
        // SAFETY: the caller vouches for the memory, and the group is ended whatever fails inside it.
        unsafe {
            self.check(self.group[0]())?;
            let queued = calls.into_iter().try_for_each(|(&Message { rank, address, bytes }, transfer)| {
                self.check(transfer(address, bytes, BYTES, rank as c_int, self.communicator, stream.cu_stream()))
            });
            queued.and(self.check(self.group[1]()))
        }
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        if !self.communicator.is_null() {
            // SAFETY: the handle is valid and is not used again. NCCL first lets its queued work end.
            unsafe { (self.destroy)(self.communicator) };
        }
    }
}
