//! `quarkstream bench`.

mod dslash;
mod memory;
mod solve;

use crate::{destination::ResultOptions, failure::Failure, machine::Machine, output::Output};

#[derive(clap::Subcommand)]
pub enum Bench {
    /// Time the hop on one parity, and check the output that was timed
    Dslash(dslash::Sweep),
    /// Time verified copies, by width and memory policy
    Memory(memory::Sweep),
    /// Time a propagator with each combination of solver options
    Solve(Box<solve::Sweep>),
}

impl Bench {
    pub fn run(self, machine: &Machine) -> Result<Output, Failure> {
        match self {
            Self::Dslash(sweep) => sweep.run(machine),
            Self::Memory(sweep) => sweep.run(machine),
            Self::Solve(sweep) => sweep.run(machine),
        }
    }
}
