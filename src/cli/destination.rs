//! Files that a command writes after its work.

use crate::{failure::Failure, machine::Machine, output::Output, plot::Plot, sheet::Sheet};
use quarkstream::{
    Error,
    files::{self, Existing},
    ranks::Ranks,
};
use std::{
    fs, io,
    path::{self, Path, PathBuf},
};

/// A path that could be written when it was checked. The file appears whole or not at all.
#[derive(PartialEq)]
pub struct Destination(PathBuf);

impl Destination {
    /// Checks the path and leaves no trace, so that long work is not done in vain.
    pub fn check(path: &Path) -> Result<Self, Failure> {
        if fs::metadata(path).is_ok_and(|file| file.permissions().readonly()) {
            return Err(unwritable(path, io::Error::other("it is read-only")));
        }
        files::check_writable(path, Existing::Replace).map_err(Error::from)?;
        Self::resolve(path)
    }

    /// So that two names of one file compare equal.
    pub fn resolve(path: &Path) -> Result<Self, Failure> {
        fs::canonicalize(path).or_else(|_| path::absolute(path)).map(Self).map_err(|error| unwritable(path, error))
    }

    pub fn write(&self, contents: io::Result<impl AsRef<[u8]>>) -> Result<(), Failure> {
        let contents = contents.map_err(|error| unwritable(&self.0, error))?;
        Ok(files::write_atomically(&self.0, contents, Existing::Replace).map_err(Error::from)?)
    }
}

#[derive(clap::Args)]
pub struct ResultOptions {
    /// Write the rows to a CSV file too
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Plot the rows in an SVG file too
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl ResultOptions {
    /// To be called before the long work.
    pub fn check(&self, input: Option<&Path>, machine: &Machine) -> Result<Files, Failure> {
        Files::check([self.csv.as_deref(), self.svg.as_deref()], input, &machine.ranks)
    }
}

/// Where rows and their plot go, if anywhere.
pub struct Files {
    csv: Option<Destination>,
    svg: Option<Destination>,
}

impl Files {
    /// Only rank 0 writes them. Neither may be the gauge file `input`.
    pub fn check([csv, svg]: [Option<&Path>; 2], input: Option<&Path>, ranks: &Ranks) -> Result<Self, Failure> {
        let check = |path: Option<&Path>| path.filter(|_| ranks.rank() == 0).map(Destination::check).transpose();
        ranks.agree(check(csv).and_then(|csv| match (csv, check(svg)?) {
            (Some(csv), Some(svg)) if csv == svg => Err(Failure::usage("--csv and --svg name the same file".into())),
            (csv, svg) => Self { csv, svg }.sparing(input),
        }))
    }

    fn sparing(self, input: Option<&Path>) -> Result<Self, Failure> {
        let clashes = |path: PathBuf| self.csv.iter().chain(&self.svg).any(|file| file.0 == path);
        match input.filter(|path| fs::canonicalize(path).is_ok_and(clashes)) {
            Some(path) => Err(Failure::usage(format!("{} is the gauge file, and would be lost", path.display()))),
            None => Ok(self),
        }
    }

    /// Writes both, even if one fails.
    pub fn write<R>(self, sheet: &Sheet<R>, plot: &Plot) -> Option<Failure> {
        let csv = self.csv.and_then(|file| file.write(sheet.csv()).err());
        csv.or(self.svg.and_then(|file| file.write(plot.svg()).err()))
    }

    /// Adds the rows to a summary, and writes the files. One that fails does not lose the results.
    pub fn publish<R>(self, summary: Output, sheet: &Sheet<R>, plot: &Plot) -> Output {
        let Output { mut json, text, failure } = summary;
        json["rows"] = sheet.json();
        Output { json, text: format!("{text}\n{}", sheet.table()), failure: failure.or(self.write(sheet, plot)) }
    }
}

fn unwritable(path: &Path, error: io::Error) -> Failure {
    Failure::other(format!("cannot write {}: {error}", path.display()))
}
