//! `quarkstream info`.

use crate::{
    options::FileOptions,
    output::{Output, facts},
};
use quarkstream::{Dims, HostGauge, Result, files::GaugeFile, ranks::Ranks};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Info {
    /// A NERSC, ILDG, SciDAC, MILC or openQCD gauge file
    file: PathBuf,

    #[command(flatten)]
    options: FileOptions,
}

impl Info {
    pub fn run(self, ranks: &Ranks) -> Result<Output> {
        // One rank can read odd extents too.
        Ok(match ranks.size() {
            1 => describe(self.options.read(&self.file)?, HostGauge::dims),
            _ => describe(self.options.read_part(&self.file, ranks)?, |gauge| gauge.part.whole.dims()),
        })
    }
}

fn describe<G>(file: GaugeFile<G>, dims: impl Fn(&G) -> Dims) -> Output {
    let json = json!({
        "format": file.format.to_string(),
        "dims": dims(&file.gauge).extents(),
        "bits": file.bits,
        "plaquette": file.plaquette,
        "header_plaquette": file.header_plaquette,
        "link_trace": file.link_trace,
        "checksum": file.checksum.to_string(),
    });
    let claim = file.header_plaquette.map_or(String::new(), |claimed| format!("  (the header says {claimed})"));
    let text = facts([
        ("format", format!("{}, {} bits", file.format, file.bits)),
        ("lattice", dims(&file.gauge).to_string()),
        ("plaquette", format!("{:.12}{claim}", file.plaquette)),
        ("link trace", format!("{:.12}", file.link_trace)),
        ("checksum", file.checksum.to_string()),
    ]);
    Output { json, text, failure: None }
}
