//! `quarkstream info`.

use crate::{
    options::FileOptions,
    output::{Output, facts},
};
use quarkstream::Result;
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
    pub fn run(self) -> Result<Output> {
        let file = self.options.read(&self.file)?;
        let json = json!({
            "format": file.format.to_string(),
            "dims": file.gauge.dims().extents(),
            "bits": file.bits,
            "plaquette": file.plaquette,
            "header_plaquette": file.header_plaquette,
            "link_trace": file.link_trace,
            "checksum": file.checksum.to_string(),
        });
        let claim = file.header_plaquette.map_or(String::new(), |claimed| format!("  (the header says {claimed})"));
        let text = facts([
            ("format", format!("{}, {} bits", file.format, file.bits)),
            ("lattice", file.gauge.dims().to_string()),
            ("plaquette", format!("{:.12}{claim}", file.plaquette)),
            ("link trace", format!("{:.12}", file.link_trace)),
            ("checksum", file.checksum.to_string()),
        ]);
        Ok(Output { json, text, failure: None })
    }
}
