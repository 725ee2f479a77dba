//! `quarkstream bench`.

mod dslash;
mod memory;

use crate::{
    destination::Destination,
    failure::{Failure, Status},
    options::DeviceChoice,
    output::Output,
    plot::Plot,
    sheet::Sheet,
};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Bench {
    /// Time the hop on one parity, and check the output that was timed
    Dslash(dslash::Sweep),
    /// Time verified copies, by width and memory policy
    Memory(memory::Sweep),
}

impl Bench {
    pub fn run(self, device: DeviceChoice) -> Result<Output, Failure> {
        match self {
            Self::Dslash(sweep) => sweep.run(device),
            Self::Memory(sweep) => sweep.run(device),
        }
    }
}

#[derive(clap::Args)]
struct FileOptions {
    /// Write the rows to a CSV file too
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Plot the rows in an SVG file too
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl FileOptions {
    /// To be called before the long work.
    fn check(&self) -> Result<Files, Failure> {
        let [csv, svg] = [&self.csv, &self.svg].map(|path| path.as_deref().map(Destination::check).transpose());
        match (csv?, svg?) {
            (Some(csv), Some(svg)) if csv == svg => {
                Err(Failure { status: Status::Usage, message: "--csv and --svg name the same file".into() })
            }
            (csv, svg) => Ok(Files { csv, svg }),
        }
    }
}

struct Files {
    csv: Option<Destination>,
    svg: Option<Destination>,
}

impl Files {
    /// Adds the rows to a summary, and writes the files. One that fails does not lose the results.
    fn publish<R>(self, summary: Output, sheet: &Sheet<R>, plot: &Plot) -> Output {
        let Output { mut json, text, failure } = summary;
        json["rows"] = sheet.json();
        let csv = self.csv.and_then(|file| file.write(sheet.csv()).err());
        let svg = self.svg.and_then(|file| file.write(plot.svg()).err());
        Output { json, text: format!("{text}\n{}", sheet.table()), failure: failure.or(csv).or(svg) }
    }
}
