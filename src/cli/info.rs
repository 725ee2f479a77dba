//! `quarkstream info`.

use crate::{
    contents::{self, Links},
    options::FileOptions,
    output::{self, Output, facts},
};
use quarkstream::{
    Complex64, HostPart, Result,
    files::{Checksum, Contents, FermionFile, GaugeFile, Role},
    gauge::Unitarity,
    ranks::Ranks,
};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Info {
    /// A NERSC, ILDG, SciDAC, MILC, openQCD, ETMC or NumPy file
    file: PathBuf,

    #[command(flatten)]
    options: FileOptions,
}

impl Info {
    pub fn run(self, ranks: &Ranks) -> Result<Output> {
        match contents::read(&self.file, &self.options, ranks)? {
            Contents::Gauge(file) => describe_gauge(&file, ranks),
            Contents::Fermions(file) => describe_fermions(&file, ranks),
        }
    }
}

fn describe_gauge(file: &GaugeFile<Links>, ranks: &Ranks) -> Result<Output> {
    let (Links::Whole(links) | Links::Part(HostPart { links, .. })) = &file.gauge;
    let unitarity @ Unitarity { worst, typical, worst_determinant, zero_links, .. } = Unitarity::of(links, ranks)?;
    let zeros = if zero_links > 0 { format!("; {zero_links} links are zero") } else { String::new() };
    let json = json!({
        "field": "gauge",
        "format": file.format.to_string(),
        "dims": file.gauge.dims().extents(),
        "bits": file.bits,
        "plaquette": file.plaquette,
        "header_plaquette": file.header_plaquette,
        "link_trace": file.link_trace,
        "unitarity": unitarity,
        "checksum": file.checksum.to_string(),
    });
    let claim = file.header_plaquette.map_or(String::new(), |claimed| format!("  (the header says {claimed})"));
    let text = facts([
        ("format", format!("{}, {} bits", file.format, file.bits)),
        ("lattice", file.gauge.dims().to_string()),
        ("plaquette", format!("{:.12}{claim}", file.plaquette)),
        ("link trace", format!("{:.12}", file.link_trace)),
        ("|U U† − 1|", format!("{worst:.1e} at most, typically {typical:.1e}{zeros}")),
        ("|det U − 1|", format!("{worst_determinant:.1e} at most")),
        ("checksum", file.checksum.to_string()),
    ]);
    Ok(Output { json, text, failure: None })
}

fn describe_fermions(file: &FermionFile, ranks: &Ranks) -> Result<Output> {
    let (shape, mut norms, mut checksum) = (file.shape(), Vec::new(), Checksum::Ok);
    let bar = output::bar(shape.columns, "verifying");
    for column in 0..shape.columns {
        for &role in shape.roles() {
            let (values, outcome) = file.read(role, column)?;
            checksum = checksum.max(outcome);
            if role == Role::Field {
                // Summed in blocks, which keeps the digits of a large field.
                let block = |block: &[Complex64]| block.iter().map(Complex64::norm_sqr).sum::<f64>();
                norms.push(ranks.gather(&[values.chunks(4096).map(block).sum::<f64>()])?.into_iter().sum::<f64>());
            }
        }
        bar.inc(1);
    }
    let norm: f64 = norms.iter().sum();
    let json = json!({
        "field": "fermion",
        "format": file.format().to_string(),
        "dims": shape.dims.extents(),
        "bits": file.bits(),
        "quark": shape.quark.to_string(),
        "columns": shape.columns,
        "has_sources": shape.has_sources,
        "norm2": norm,
        "column_norms2": norms,
        "checksum": checksum.to_string(),
    });
    let sources = if shape.has_sources { ", each with its source" } else { "" };
    let text = facts([
        ("format", format!("{}, {} bits", file.format(), file.bits())),
        ("lattice", shape.dims.to_string()),
        ("columns", format!("{}, {}{sources}", shape.columns, shape.quark)),
        ("squared norm", format!("{norm:.12e}")),
        ("checksum", checksum.to_string()),
    ]);
    Ok(Output { json, text, failure: None })
}
