//! The options by which `solve` reads sources, and writes them and the propagator.

use crate::{destination::Destination, failure::Failure, problem::Loaded};
use quarkstream::{
    Error, Propagator, SpinorField,
    files::{Existing, FermionFile, OutputFormat, ReadOptions, Role, WriteOptions, check_writable},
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

    /// Replace those files if they exist
    #[arg(long, alias = "overwrite")]
    force: bool,
}

impl FieldOptions {
    fn existing(&self) -> Existing {
        if self.force { Existing::Replace } else { Existing::Keep }
    }

    /// To be called before the long work, with the command's other files.
    pub fn check(&self, others: [&Option<PathBuf>; 3], ranks: &Ranks) -> Result<(), Failure> {
        let mut taken: Vec<_> = others
            .into_iter()
            .chain([&self.source_file])
            .flatten()
            .filter_map(|path| Destination::resolve(path).ok())
            .collect();
        let mut outputs = self.save_source.iter().chain(&self.save_propagator).filter(|_| ranks.rank() == 0);
        ranks.agree(outputs.try_for_each(|path| {
            if !matches!(format(path), OutputFormat::Scidac | OutputFormat::Npy) {
                return Err(Failure::usage(format!("{} files hold no quarks; name it .lime or .npy", format(path))));
            }
            let resolved = Destination::resolve(path)?;
            if taken.contains(&resolved) {
                return Err(Failure::usage(format!("{} is named twice, and would be lost", path.display())));
            }
            taken.push(resolved);
            Ok(check_writable(path, self.existing()).map_err(Error::from)?)
        }))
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
        let save = |path: &Option<PathBuf>, field: &SpinorField, sources: Option<&SpinorField>| {
            path.iter().try_for_each(|path| {
                let options = WriteOptions { existing: self.existing(), ..format(path).into() };
                field
                    .save_with(path, options, sources.filter(|_| format(path) == OutputFormat::Scidac), label)
                    .map(drop)
            })
        };
        Ok(save(&self.save_propagator, propagator.field(), Some(sources)).and(save(
            &self.save_source,
            sources,
            None,
        ))?)
    }
}

fn format(path: &std::path::Path) -> OutputFormat {
    OutputFormat::from_extension(path).filter(|&format| format != OutputFormat::Ildg).unwrap_or(OutputFormat::Scidac)
}
