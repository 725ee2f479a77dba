//! `quarkstream convert`.

use crate::{
    contents::{self, Links},
    failure::Failure,
    options::FileOptions,
    output::{self, Output},
    storage::{self, Storage},
};
use quarkstream::{
    Error, Result,
    files::{Contents, FermionFile, FileFormat, GaugeFile, GaugeWriter, OutputFormat, Role},
    ranks::Ranks,
};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Convert {
    /// A gauge field, a source or a propagator, in any format that can be read
    input: PathBuf,

    /// The file to write
    output: PathBuf,

    #[command(flatten)]
    reading: FileOptions,

    #[command(flatten)]
    storage: Storage,
}

impl Convert {
    pub fn run(self, ranks: &Ranks) -> Result<Output, Failure> {
        if self.storage.options().format.or(OutputFormat::from_extension(&self.output)).is_none() {
            return Err(Failure::usage(format!(
                "the extension of {} names no format; give --format nersc, ildg, scidac, milc, openqcd or npy",
                self.output.display()
            )));
        }
        // Made and dropped, so that a bad path or option is refused before the input is read.
        drop(self.gauge_writer(ranks)?);
        Ok(match contents::read(&self.input, &self.reading, ranks)? {
            Contents::Gauge(file) => self.gauge(file, ranks)?,
            Contents::Fermions(file) => self.fermions(&file)?,
        })
    }

    fn gauge_writer(&self, ranks: &Ranks) -> Result<GaugeWriter> {
        Ok(GaugeWriter::create_shared(&self.output, self.storage.options(), ranks)?)
    }

    fn gauge(&self, file: GaugeFile<Links>, ranks: &Ranks) -> Result<Output> {
        let _progress = output::spinner(format!("writing {}", self.output.display()));
        let (writer, label) = (self.gauge_writer(ranks)?, format!("converted from {}", file.format));
        let written = match &file.gauge {
            Links::Whole(gauge) => writer.write(gauge, &label)?,
            Links::Part(gauge) => writer.write_part(gauge, &label)?,
        };
        let json = json!({
            "input": self.input.display().to_string(),
            "input_format": file.format.to_string(),
            "input_bits": file.bits,
            "dims": file.gauge.dims().extents(),
            "plaquette": file.plaquette,
        });
        let rows = vec![
            ("input", format!("{}, {}, {} bits", self.input.display(), file.format, file.bits)),
            ("lattice", file.gauge.dims().to_string()),
            ("plaquette", format!("{:.12}", file.plaquette)),
        ];
        Ok(storage::report(json, rows, &self.output, &written))
    }

    fn fermions(&self, file: &FermionFile) -> Result<Output> {
        let (shape, bar) = (file.shape(), output::bar(file.shape().columns, "converting"));
        let written = file.convert(&self.output, self.storage.options(), |role| {
            bar.inc((role == Role::Field).into());
            Ok::<_, Error>(())
        })?;
        let drops_sources = shape.has_sources && written.format == OutputFormat::Npy;
        let json = json!({
            "input": self.input.display().to_string(),
            "input_format": file.format().to_string(),
            "input_bits": file.bits(),
            "dims": shape.dims.extents(),
            "quark": shape.quark.to_string(),
            "columns": shape.columns,
            "sources_left_out": drops_sources,
        });
        let mut rows = vec![
            ("input", format!("{}, {}, {} bits", self.input.display(), file.format(), file.bits())),
            ("lattice", shape.dims.to_string()),
            ("columns", format!("{}, {}", shape.columns, shape.quark)),
        ];
        let basis = "spins are now DeGrand–Rossi's, but the columns still belong to tmLQCD's sources";
        rows.extend((file.format() == FileFormat::Etmc).then(|| ("gamma basis", basis.into())));
        rows.extend(drops_sources.then(|| ("sources", "left out: npy holds only the solutions".into())));
        Ok(storage::report(json, rows, &self.output, &written))
    }
}
