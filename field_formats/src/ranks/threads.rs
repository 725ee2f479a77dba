//! Ranks that are threads of one process.

use super::{Communicator, RankError};
use std::sync::{
    Mutex, MutexGuard, PoisonError,
    mpsc::{Receiver, Sender, channel},
};

/// A [`Communicator`] between threads: a way to use several GPUs of one machine, or to test, without MPI. When one is
/// dropped or has failed, the ranks that wait for it get an error.
pub struct Threads {
    rank: usize,
    size: usize,
    to: Mutex<Vec<Sender<Vec<u8>>>>,
    from: Mutex<Vec<Receiver<Vec<u8>>>>,
}

impl Threads {
    /// One communicator for each of `size` threads.
    pub fn group(size: usize) -> Vec<Self> {
        let mut to = vec![Vec::new(); size];
        let mut connect = |sender: usize| {
            let (sending, receiving) = channel();
            to[sender].push(sending);
            receiving
        };
        let from: Vec<Vec<_>> = (0..size).map(|_| (0..size).map(&mut connect).collect()).collect();
        let ends = to.into_iter().zip(from).enumerate();
        ends.map(|(rank, (to, from))| Self { rank, size, to: to.into(), from: from.into() }).collect()
    }

    fn send(&self, rank: usize, bytes: &[u8]) -> Result<(), RankError> {
        let to = lock(&self.to);
        to.get(rank).and_then(|to| to.send(bytes.to_vec()).ok()).ok_or_else(|| self.unreachable(rank))
    }

    fn receive(&self, rank: usize, room: &mut [u8]) -> Result<(), RankError> {
        let bytes = lock(&self.from).get(rank).and_then(|from| from.recv().ok());
        let bytes = bytes.ok_or_else(|| self.unreachable(rank))?;
        if bytes.len() != room.len() {
            return Err(RankError::Transport(format!("rank {rank} is not making the same calls as this one")));
        }
        room.copy_from_slice(&bytes);
        Ok(())
    }

    fn unreachable(&self, rank: usize) -> RankError {
        if rank < self.size {
            RankError::Transport(format!("the connection to rank {rank} has ended"))
        } else {
            RankError::NoSuchRank { rank, size: self.size }
        }
    }
}

impl Communicator for Threads {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn on_node(&self) -> (usize, usize) {
        (self.rank, self.size())
    }

    fn all_gather(&self, mine: &[u8]) -> Result<Vec<u8>, RankError> {
        let mut all = vec![0; mine.len() * self.size];
        let sends: Vec<_> = (0..self.size).map(|rank| (rank, mine)).collect();
        // Empty messages travel too, so that a rank that gives nothing is noticed.
        let mut rooms = all.chunks_mut(mine.len().max(1));
        let mut receives: Vec<_> = (0..self.size).map(|rank| (rank, rooms.next().unwrap_or_default())).collect();
        self.exchange(&sends, &mut receives, &mut || {})?;
        Ok(all)
    }

    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<(), RankError> {
        let outcome = sends.iter().try_for_each(|&(rank, bytes)| self.send(rank, bytes)).and_then(|()| {
            meanwhile();
            receives.iter_mut().try_for_each(|(rank, room)| self.receive(*rank, room))
        });
        // Messages are now out of step. Hanging up frees the ranks that wait for one that will never be sent.
        outcome.inspect_err(|_| {
            lock(&self.to).clear();
            lock(&self.from).clear();
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
