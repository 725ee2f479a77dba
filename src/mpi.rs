//! MPI as the [`Communicator`] between ranks.

use crate::{
    Coordinates,
    ranks::{Communicator, Grid, RankError, Ranks},
};
pub use ::mpi::*;
use ::mpi::{
    raw::{AsRaw, FromRaw},
    topology::{Communicator as _, SimpleCommunicator},
};
use std::{
    ffi::{CStr, c_int},
    mem::ManuallyDrop,
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, ThreadId},
};

/// MPI counts in 31 bits, so longer messages travel in pieces.
const PIECE: usize = 1 << 30;

/// A duplicate of one of the caller's communicators, so that its messages never meet the caller's. Starting and
/// finalising MPI is left to the caller.
///
/// ```no_run
/// use quarkstream::{Device, device::{Choice, Transport}, mpi::{self, Mpi}, ranks::Ranks};
///
/// let universe = mpi::initialize().expect("MPI is started once");
/// let ranks = Ranks::new(Mpi::new(&universe.world())?);
/// let device = Device::open(Choice::Auto, &ranks, Transport::Auto)?;
/// # Ok::<(), quarkstream::Error>(())
/// ```
pub struct Mpi {
    communicator: Mutex<ManuallyDrop<SimpleCommunicator>>,
    /// The one thread that may call MPI, unless all may.
    home: Option<ThreadId>,
    in_job: (usize, usize),
    on_node: (usize, usize),
}

// SAFETY: the handle is used only through `lock`, which admits one thread at a time, and only threads that MPI allows.
unsafe impl Send for Mpi {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mpi {}

impl Mpi {
    /// Every rank of the communicator must call this. Unless MPI was started with [`Threading::Multiple`],
    /// the result works only on the calling thread.
    pub fn new(communicator: &impl ::mpi::topology::Communicator) -> Result<Self, RankError> {
        let place = |of: &SimpleCommunicator| (of.rank() as usize, of.size() as usize);
        let own = communicator.duplicate();
        // SAFETY: both handles are valid. By default MPI ends the program on an error.
        check(unsafe { ffi::MPI_Comm_set_errhandler(own.as_raw(), ffi::RSMPI_ERRORS_RETURN) })?;
        Ok(Self {
            home: (environment::threading_support() < Threading::Multiple).then(|| thread::current().id()),
            in_job: place(&own),
            on_node: place(&own.split_shared(own.rank())),
            communicator: Mutex::new(ManuallyDrop::new(own)),
        })
    }

    /// Like [`Self::new`], from the Fortran handle that `MPI_Comm_c2f` gives, which is an `int` in every MPI. The ranks
    /// are numbered by their `key`, and where those are equal as the caller numbers them.
    ///
    /// # Safety
    /// The handle must be that of a live intra-communicator, or of `MPI_COMM_NULL`.
    pub unsafe fn from_handle(handle: c_int, key: c_int) -> Result<Self, RankError> {
        if !environment::is_initialized() || environment::is_finalized() {
            return Err(RankError::Transport("MPI has not been started, or has been finalised".into()));
        }
        // SAFETY: the caller vouches for the handle. The split is a new communicator that nothing else holds.
        let ordered = unsafe {
            let (given, mut ordered) = (ffi::RSMPI_Comm_f2c(handle), ffi::RSMPI_COMM_NULL);
            if given == ffi::RSMPI_COMM_NULL {
                return Err(RankError::Transport("the communicator is MPI_COMM_NULL".into()));
            }
            check(ffi::MPI_Comm_split(given, 0, key, &mut ordered))?;
            SimpleCommunicator::from_raw(ordered)
        };
        Self::new(&ordered)
    }

    fn lock(&self) -> Result<MutexGuard<'_, ManuallyDrop<SimpleCommunicator>>, RankError> {
        let refuse = |cause: &str| Err(RankError::Transport(cause.into()));
        match self.home {
            Some(home) if home != thread::current().id() => {
                refuse("MPI was started for one thread, and this is another")
            }
            _ if environment::is_finalized() => refuse("MPI has been finalised"),
            _ => Ok(self.communicator.lock().unwrap_or_else(PoisonError::into_inner)),
        }
    }
}

/// The ranks of a program that has cut its lattice already. `grid` is how, or `None` for the best way. `place` is this
/// rank's box in it, or `None` if the communicator numbers them with x fastest.
///
/// # Safety
/// As for [`Mpi::from_handle`].
pub unsafe fn ranks_from_handle(handle: c_int, grid: Option<Grid>, place: Option<Coordinates>) -> crate::Result<Ranks> {
    let wanted = grid.zip(place).and_then(|(grid, place)| grid.0.checked_index(place).ok());
    // SAFETY: the caller vouches for the handle.
    let ranks = Ranks::new(unsafe { Mpi::from_handle(handle, wanted.unwrap_or(0) as c_int) }?);
    let (valid, requirement) = (place.is_none() || wanted == Some(ranks.rank()), "in the grid, and no other rank's");
    ranks.agree(crate::Error::require(valid, "the place of this rank", place.unwrap_or_default(), requirement))?;
    Ok(grid.into_iter().fold(ranks, Ranks::with_grid))
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if let Ok(mut communicator) = self.lock() {
            // SAFETY: nothing uses it after this.
            unsafe { ManuallyDrop::drop(&mut communicator) };
        }
    }
}

fn check(code: c_int) -> Result<(), RankError> {
    if code == ffi::MPI_SUCCESS as c_int {
        return Ok(());
    }
    let (mut text, mut length) = ([0u8; ffi::MPI_MAX_ERROR_STRING as usize + 1], 0);
    // SAFETY: the text has the room that the standard asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length) };
    Err(RankError::Transport(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into()))
}

/// Messages under way. They are waited for even after an error or a panic, since MPI holds pointers to their bytes.
struct Requests(Vec<ffi::MPI_Request>);

impl Requests {
    fn start(&mut self, call: impl FnOnce(&mut ffi::MPI_Request) -> c_int) -> Result<(), RankError> {
        // SAFETY: this reads a constant.
        let mut request = unsafe { ffi::RSMPI_REQUEST_NULL };
        check(call(&mut request)).map(|()| self.0.push(request))
    }

    fn wait(&mut self) -> Result<(), RankError> {
        let mut all = std::mem::take(&mut self.0);
        // SAFETY: each is a request that has not been waited for, or null once it has ended.
        unsafe {
            let code = ffi::MPI_Waitall(all.len() as c_int, all.as_mut_ptr(), ffi::RSMPI_STATUSES_IGNORE);
            // After a failure, others may still be under way.
            for request in all.iter_mut().filter(|request| **request != ffi::RSMPI_REQUEST_NULL) {
                ffi::MPI_Cancel(request);
                ffi::MPI_Wait(request, ffi::RSMPI_STATUS_IGNORE);
            }
            check(code)
        }
    }
}

impl Drop for Requests {
    fn drop(&mut self) {
        // The failure that led here is the one to report.
        let _ = self.wait();
    }
}

impl Communicator for Mpi {
    fn rank(&self) -> usize {
        self.in_job.0
    }

    fn size(&self) -> usize {
        self.in_job.1
    }

    fn on_node(&self) -> (usize, usize) {
        self.on_node
    }

    fn all_gather(&self, mine: &[u8]) -> Result<Vec<u8>, RankError> {
        let (communicator, mut all) = (self.lock()?, vec![0u8; mine.len() * self.size()]);
        // Open MPI takes the address of an empty slice for `MPI_IN_PLACE`.
        if mine.is_empty() {
            return Ok(all);
        }
        let count =
            c_int::try_from(mine.len()).map_err(|_| RankError::Transport("a rank's share is over 2 GiB".into()))?;
        // SAFETY: there is room for `count` bytes from each rank.
        check(unsafe {
            let (from, to, bytes) = (mine.as_ptr().cast(), all.as_mut_ptr().cast(), ffi::RSMPI_UINT8_T);
            ffi::MPI_Allgather(from, count, bytes, to, count, bytes, communicator.as_raw())
        })?;
        Ok(all)
    }

    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<(), RankError> {
        let locked = self.lock()?;
        let (communicator, mut requests) = (locked.as_raw(), Requests(Vec::new()));
        for (rank, room) in receives {
            for piece in room.chunks_mut(PIECE) {
                let (to, count) = (piece.as_mut_ptr().cast(), piece.len() as c_int);
                // SAFETY: the bytes stay borrowed until `requests` has waited.
                requests.start(|request| unsafe {
                    ffi::MPI_Irecv(to, count, ffi::RSMPI_UINT8_T, *rank as c_int, 0, communicator, request)
                })?;
            }
        }
        for &(rank, bytes) in sends {
            for piece in bytes.chunks(PIECE) {
                let (from, count) = (piece.as_ptr().cast(), piece.len() as c_int);
                // SAFETY: as above.
                requests.start(|request| unsafe {
                    ffi::MPI_Isend(from, count, ffi::RSMPI_UINT8_T, rank as c_int, 0, communicator, request)
                })?;
            }
        }
        meanwhile();
        requests.wait()
    }
}
