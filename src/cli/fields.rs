//! The options by which `solve` reads sources, and writes them and the propagator.

use crate::{
    destination::{Files, existing, require_apart},
    failure::Failure,
    problem::Loaded,
};
use quarkstream::{
    Error, Propagator, SpinorField,
    files::{FermionFile, FermionWriter, OutputFormat, ReadOptions, Role, WriteOptions, check_writable},
    hadrons::Prepared,
    ranks::Ranks,
};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct FieldOptions {
    /// Solve for the columns of a SciDAC or NumPy file, or for the sources of a USQCD propagator
    #[arg(long, value_name = "FILE", conflicts_with_all = ["source", "smear", "hadrons"])]
    source_file: Option<PathBuf>,

    /// Write the sources: as NumPy if the name ends in .npy, otherwise as SciDAC
    #[arg(long, value_name = "FILE")]
    save_source: Option<PathBuf>,

    /// Write the propagator, with its sink unsmeared: as NumPy, or as USQCD with its sources
    #[arg(long, value_name = "FILE")]
    save_propagator: Option<PathBuf>,

    /// Replace the files to write if they exist
    #[arg(long, alias = "overwrite")]
    force: bool,
}

impl FieldOptions {
    /// To be called before the long work, with the command's other files.
    pub fn check(
        &self,
        gauge: &Option<PathBuf>,
        [csv, svg]: [&Option<PathBuf>; 2],
        ranks: &Ranks,
    ) -> Result<Files, Failure> {
        let (inputs, fields) = ([gauge, &self.source_file], [&self.save_source, &self.save_propagator]);
        let check = || {
            require_apart(
                inputs.into_iter().filter_map(Option::as_deref),
                fields.into_iter().chain([csv, svg]).filter_map(Option::as_deref),
            )?;
            for path in fields.into_iter().flatten().filter(|_| ranks.rank() == 0) {
                FermionWriter::format(path, WriteOptions::default())
                    .and_then(|_| check_writable(path, existing(self.force)))
                    .map_err(Error::from)?;
            }
            Ok::<_, Failure>(())
        };
        ranks.agree(check())?;
        Files::check([csv, svg].map(Option::as_deref), None, self.force, ranks)
    }

    /// From the file if there is one, which the description of the problem then names.
    pub fn sources(&self, loaded: &mut Loaded, prepared: &Prepared) -> Result<SpinorField, Error> {
        let Some(path) = &self.source_file else { return prepared.sources(loaded.parameters()) };
        let file = FermionFile::open(path, &ReadOptions::default(), loaded.device.ranks())?;
        let role = if file.shape().has_sources { Role::Source } else { Role::Field };
        loaded.json["source"] = json!(path.display().to_string());
        loaded
            .facts
            .iter_mut()
            .filter(|(name, _)| *name == "source")
            .for_each(|(_, fact)| *fact = path.display().to_string());
        SpinorField::read(&loaded.device, &file, role, loaded.parameters().physical_kind())
    }

    /// Writes both, even if one fails.
    pub fn save(&self, sources: &SpinorField, propagator: &Propagator, label: &str) -> Result<(), Failure> {
        let options = WriteOptions { existing: existing(self.force), ..Default::default() };
        let save = |path: &Option<PathBuf>, field: &SpinorField, sources: Option<&SpinorField>| {
            path.iter().try_for_each(|path| {
                let has_room = FermionWriter::format(path, options)? == OutputFormat::Scidac;
                field.save_with(path, options, sources.filter(|_| has_room), label).map(drop)
            })
        };
        Ok(save(&self.save_propagator, propagator.field(), Some(sources)).and(save(
            &self.save_source,
            sources,
            None,
        ))?)
    }
}
