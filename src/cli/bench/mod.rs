//! `quarkstream bench`.

mod dslash;
mod memory;
mod solve;

use crate::{destination::Files, failure::Failure, options::DeviceChoice, output::Output};
use std::path::PathBuf;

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
    pub fn run(self, device: DeviceChoice) -> Result<Output, Failure> {
        match self {
            Self::Dslash(sweep) => sweep.run(device),
            Self::Memory(sweep) => sweep.run(device),
            Self::Solve(sweep) => sweep.run(device),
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
    fn check(&self) -> Result<Files, Failure> {
        Files::check(self.csv.as_deref(), self.svg.as_deref())
    }
}
