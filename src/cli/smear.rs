//! `quarkstream smear`.

use crate::{
    machine::{self, Machine},
    options::FileOptions,
    output::{self, Output},
    storage::{self, Storage},
};
use quarkstream::{GaugeField, Result, files::GaugeWriter, gauge::LinkSmearing};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Smear {
    /// A gauge file
    input: PathBuf,

    /// The file to write; ILDG unless its extension or --format names another format
    output: PathBuf,

    /// ape:ALPHA,STEPS,AXES or stout:RHO,STEPS,AXES, such as ape:0.5,20,xyz or stout:0.1,6,xyzt
    #[arg(long, value_name = "SMEARING")]
    links: LinkSmearing,

    #[command(flatten)]
    options: FileOptions,

    #[command(flatten)]
    storage: Storage,
}

impl Smear {
    pub fn run(self, machine: &Machine) -> Result<Output> {
        let writer = GaugeWriter::create_shared(&self.output, self.storage.options(), &machine.ranks)?;
        let (device, file) = (machine.open()?, self.options.read_part(&self.input, &machine.ranks)?);
        let (before, links) = (file.plaquette, GaugeField::upload_part(&device, &file.gauge)?);
        drop(file);
        let _progress = output::spinner("smearing");
        let links = self.links.apply(&links)?.download_part()?;
        let (written, after) =
            (writer.write_part(&links, &format!("smeared by {}", self.links))?, links.plaquette(&machine.ranks)?);
        let json = json!({
            "device": device.to_string(),
            "dims": links.part.whole.extents(),
            "links": self.links.to_string(),
            "plaquette_before": before,
            "plaquette": after,
        });
        let rows = vec![
            ("device", machine::describe(&device, links.part.grid)),
            ("smearing", self.links.to_string()),
            ("plaquette", format!("{after:.9}, from {before:.9}")),
        ];
        Ok(storage::report(json, rows, &self.output, &written))
    }
}
