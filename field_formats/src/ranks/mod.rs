//! One lattice shared among processes, called *ranks*.
//!
//! A [`Communicator`] moves bytes between them, a [`Grid`] gives each its [`Part`], and [`Ranks`] joins the two. Every
//! rank must make the same calls in the same order.

mod grid;
mod node;
mod region;
mod share;
mod threads;

use crate::{geometry::Lattice, memory::OutOfMemory};
use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
pub use grid::{Grid, GridError, Part};
pub(crate) use region::Region;
pub(crate) use share::Share;
use std::{fmt, sync::Arc};
pub use threads::Threads;

/// A failure that involves other ranks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RankError {
    /// A step that every rank took failed on another one.
    #[error("rank {rank}: {message}")]
    #[allow(missing_docs)]
    Elsewhere { rank: usize, message: String },
    /// The communicator could not move its bytes.
    #[error("the ranks cannot communicate: {0}")]
    Transport(String),
    /// Something that all ranks must have in common. `first` is that of rank 0, and `other` that of `rank`.
    #[error("the ranks differ in {what}; rank 0: {first}; rank {rank}: {other}")]
    #[allow(missing_docs)]
    Differ { what: &'static str, first: String, rank: usize, other: String },
    /// A rank outside the job was named.
    #[error("there is no rank {rank} among {size}")]
    #[allow(missing_docs)]
    NoSuchRank { rank: usize, size: usize },
    /// A field is not this rank's part of its lattice.
    #[error("{0}")]
    WrongPart(String),
    /// This rank has no room for a message.
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
}

/// Moves bytes between ranks. Calls come from one thread at a time.
pub trait Communicator: Send + Sync {
    /// This process's number, from 0.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// This process's number among those on its machine, and how many those are.
    fn on_node(&self) -> (usize, usize);

    /// The bytes of every rank, in the order of the ranks. All give equally many.
    fn all_gather(&self, mine: &[u8]) -> Result<Vec<u8>, RankError>;

    /// Starts all the messages, each to or from the rank beside it, calls `meanwhile`, and waits for them. Messages
    /// between two ranks arrive in order, and a rank may be its own partner.
    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<(), RankError>;
}

/// The ranks of a job, and how lattices are cut for them. The default is this process alone.
#[derive(Clone)]
pub struct Ranks {
    communicator: Arc<dyn Communicator>,
    grid: Option<Grid>,
    looped: [bool; 4],
}

impl Default for Ranks {
    fn default() -> Self {
        Self::new(Threads::group(1).remove(0))
    }
}

impl Ranks {
    /// Each lattice gets the grid that [`Grid::best`] picks for it.
    pub fn new(communicator: impl Communicator + 'static) -> Self {
        Self { communicator: Arc::new(communicator), grid: None, looped: [false; 4] }
    }

    /// Cuts every lattice by one grid.
    #[must_use]
    pub fn with_grid(self, grid: Grid) -> Self {
        Self { grid: Some(grid), ..self }
    }

    /// Makes a rank send halos to itself along these axes, where it is alone. That tests and times a transport.
    #[must_use]
    pub fn with_loopback(self, axes: [bool; 4]) -> Self {
        Self { looped: axes, ..self }
    }

    /// What moves the bytes.
    pub fn communicator(&self) -> &dyn Communicator {
        &*self.communicator
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.communicator.rank()
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.communicator.size()
    }

    /// The grid that was asked for, if one was, and the axes of the loopback.
    pub fn choices(&self) -> (Option<Grid>, [bool; 4]) {
        (self.grid, self.looped)
    }

    /// Whether any lattice is split, among several ranks or by a loopback.
    pub fn has_halos(&self) -> bool {
        self.size() > 1 || self.looped.contains(&true)
    }

    /// This rank's part of a lattice.
    pub fn part(&self, lattice: Lattice) -> Result<Part, GridError> {
        let grid = match self.grid {
            Some(grid) => grid.require(lattice, self.size())?,
            None => Grid::best(lattice, self.size())?,
        };
        Ok(Part::new(lattice, grid, self.rank(), self.looped))
    }

    /// This rank's part of a lattice on the best grid, whichever grid was asked for.
    pub(crate) fn best_part(&self, lattice: Lattice) -> Result<Part, GridError> {
        Self { grid: None, ..self.clone() }.part(lattice)
    }

    /// The values of every rank, in the order of the ranks. All give equally many.
    pub fn gather<T: Pod>(&self, mine: &[T]) -> Result<Vec<T>, RankError> {
        Ok(pod_collect_to_vec(&self.communicator.all_gather(cast_slice(mine))?))
    }

    /// The bytes that rank `from` gives; those of the others are not looked at.
    pub fn broadcast(&self, from: usize, bytes: &[u8]) -> Result<Vec<u8>, RankError> {
        if from >= self.size() {
            return Err(RankError::NoSuchRank { rank: from, size: self.size() });
        }
        let mut shared = if self.rank() == from { bytes.to_vec() } else { Vec::new() };
        shared.resize(self.gather(&[bytes.len() as u64])?[from] as usize, 0);
        if self.rank() == from {
            let sends: Vec<_> = (0..self.size()).filter(|&rank| rank != from).map(|rank| (rank, bytes)).collect();
            self.communicator.exchange(&sends, &mut [], &mut || {})?;
        } else {
            self.communicator.exchange(&[], &mut [(from, &mut shared)], &mut || {})?;
        }
        Ok(shared)
    }

    /// Makes a step that may fail on some ranks fail on all. A rank keeps its own error; the others get the message
    /// of the first that failed.
    pub fn agree<T, E: fmt::Display + From<RankError>>(&self, outcome: Result<T, E>) -> Result<T, E> {
        if self.size() == 1 {
            return outcome;
        }
        let failed = self.gather(&[u8::from(outcome.is_err())])?;
        let Some(rank) = failed.iter().position(|&failed| failed != 0) else { return outcome };
        let mine = outcome.as_ref().err().map(E::to_string).unwrap_or_default();
        let message = self.text_of(rank, &mine)?;
        outcome.and(Err(RankError::Elsewhere { rank, message }.into()))
    }

    /// Fails on all ranks, with [`RankError::Differ`], unless they describe `what` in the same words. A rank that is
    /// alone does not spell them out.
    pub fn require_same(&self, what: &'static str, mine: impl fmt::Display) -> Result<(), RankError> {
        if self.size() == 1 {
            return Ok(());
        }
        let mine = &mine.to_string();
        let hashes = self.gather(&[[mine.len() as u32, crc32fast::hash(mine.as_bytes())]])?;
        let Some(rank) = hashes.iter().position(|&hash| hash != hashes[0]) else { return Ok(()) };
        Err(RankError::Differ { what, first: self.text_of(0, mine)?, rank, other: self.text_of(rank, mine)? })
    }

    fn text_of(&self, rank: usize, mine: &str) -> Result<String, RankError> {
        Ok(String::from_utf8_lossy(&self.broadcast(rank, mine.as_bytes())?).into_owned())
    }
}

impl fmt::Debug for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.size())
    }
}
