//! What the ranks of one machine share: its cores and its memory.

use super::{RankError, Ranks};
use crate::memory::{self, OutOfMemory};
use std::{fmt::Display, fs, thread};

impl Ranks {
    /// The threads that this rank should run: the cores that it may use, divided among the ranks that are bound to the
    /// same ones. Collective.
    pub fn threads(&self) -> Result<usize, RankError> {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores = status.lines().find(|line| line.starts_with("Cpus_allowed:"));
        let place = crc32fast::hash(format!("{:?} {cores:?}", sysinfo::System::host_name()).as_bytes());
        let rivals = self.gather(&[place])?.into_iter().filter(|&other| other == place).count();
        Ok((thread::available_parallelism().map_or(1, usize::from) / rivals).max(1))
    }

    /// Fails on all ranks unless each machine has room for `bytes` for each of its ranks. They allocate at the same
    /// time, and each alone would find that its own bytes fit. Collective.
    pub fn require_memory<E: Display + From<RankError> + From<OutOfMemory>>(&self, bytes: usize) -> Result<(), E> {
        self.agree(memory::require(bytes.saturating_mul(self.communicator.on_node().1)).map_err(E::from))
    }
}
