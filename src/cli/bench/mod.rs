//! `quarkstream bench`.

mod dslash;
mod memory;
mod solve;

use crate::{destination::Files, failure::Failure, machine::Machine, output::Output};
use std::path::{Path, PathBuf};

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

#[derive(clap::Args)]
struct ResultOptions {
    /// Write the rows to a CSV file too
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Plot the rows in an SVG file too
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl ResultOptions {
    /// To be called before the long work.
    fn check(&self, input: Option<&Path>, machine: &Machine) -> Result<Files, Failure> {
        Files::check([self.csv.as_deref(), self.svg.as_deref()], input, &machine.ranks)
    }
}
