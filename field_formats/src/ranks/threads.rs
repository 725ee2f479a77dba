//! Ranks that are threads of one process.

use super::{Communicator, RankError};
use std::sync::{
    Mutex, PoisonError,
    mpsc::{Receiver, Sender, channel},
};

/// A [`Communicator`] between threads: a way to use several GPUs of one machine, or to test, without MPI. When one is
/// dropped, the ranks that wait for it get an error.
pub struct Threads {
    rank: usize,
    to: Vec<Sender<Vec<u8>>>,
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
        to.into_iter().zip(from).enumerate().map(|(rank, (to, from))| Self { rank, to, from: from.into() }).collect()
    }
}

impl Communicator for Threads {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.to.len()
    }

    fn on_node(&self) -> (usize, usize) {
        (self.rank, self.size())
    }

    fn all_gather(&self, mine: &[u8]) -> Result<Vec<u8>, RankError> {
        let mut all = vec![0; mine.len() * self.size()];
        let sends: Vec<_> = (0..self.size()).map(|rank| (rank, mine)).filter(|_| !mine.is_empty()).collect();
        self.exchange(&sends, &mut all.chunks_mut(mine.len().max(1)).enumerate().collect::<Vec<_>>(), &mut || {})?;
        Ok(all)
    }

    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<(), RankError> {
        let gone = |rank: usize| RankError::Transport(format!("rank {rank} has stopped"));
        sends.iter().try_for_each(|&(rank, bytes)| self.to[rank].send(bytes.to_vec()).map_err(|_| gone(rank)))?;
        meanwhile();
        let from = self.from.lock().unwrap_or_else(PoisonError::into_inner);
        for (rank, room) in receives {
            let bytes = from[*rank].recv().map_err(|_| gone(*rank))?;
            if bytes.len() != room.len() {
                return Err(RankError::Transport(format!("rank {rank} is not making the same calls as this one")));
            }
            room.copy_from_slice(&bytes);
        }
        Ok(())
    }
}
