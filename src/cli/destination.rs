//! Files that a command writes after its work.

use crate::{failure::Failure, machine::Machine, output::Output, plot::Plot, sheet::Sheet};
use quarkstream::{
    Error,
    files::{self, Existing},
    ranks::Ranks,
};
use std::{
    collections::HashSet,
    fs, io,
    path::{self, Path, PathBuf},
};

/// A path that could be written when it was checked. The file appears whole or not at all.
pub struct Destination(PathBuf, Existing);

impl Destination {
    /// Checks the path and leaves no trace, so that long work is not done in vain.
    pub fn check(path: &Path, force: bool) -> Result<Self, Failure> {
        if fs::metadata(path).is_ok_and(|file| file.permissions().readonly()) {
            return Err(unwritable(path, io::Error::other("it is read-only")));
        }
        files::check_writable(path, existing(force)).map_err(Error::from)?;
        Ok(Self(path.into(), existing(force)))
    }

    pub fn write(&self, contents: io::Result<impl AsRef<[u8]>>) -> Result<(), Failure> {
        let contents = contents.map_err(|error| unwritable(&self.0, error))?;
        Ok(files::write_atomically(&self.0, contents, self.1).map_err(Error::from)?)
    }
}

/// What `--force` or its lack means.
pub fn existing(force: bool) -> Existing {
    if force { Existing::Replace } else { Existing::Keep }
}

/// Fails if an output is an input or another output, under whichever name.
pub fn require_apart<'a>(
    inputs: impl IntoIterator<Item = &'a Path>,
    outputs: impl IntoIterator<Item = &'a Path>,
) -> Result<(), Failure> {
    let resolve = |path: &Path| fs::canonicalize(path).or_else(|_| path::absolute(path)).unwrap_or(path.into());
    let mut taken: HashSet<_> = inputs.into_iter().map(resolve).collect();
    let clash = outputs.into_iter().find(|path| !taken.insert(resolve(path)));
    clash.map_or(Ok(()), |path| Err(Failure::usage(format!("{} is named twice, and would be lost", path.display()))))
}

#[derive(clap::Args)]
pub struct ResultOptions {
    /// Write the rows to a CSV file too
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Plot the rows in an SVG file too
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,

    /// Replace those files if they exist
    #[arg(long, alias = "overwrite")]
    force: bool,
}

impl ResultOptions {
    /// To be called before the long work.
    pub fn check(&self, input: Option<&Path>, machine: &Machine) -> Result<Files, Failure> {
        Files::check([self.csv.as_deref(), self.svg.as_deref()], input, self.force, &machine.ranks)
    }
}

/// Where rows and their plot go, if anywhere.
pub struct Files {
    csv: Option<Destination>,
    svg: Option<Destination>,
}

impl Files {
    /// Only rank 0 writes them. Neither may be the gauge file `input`.
    pub fn check(
        [csv, svg]: [Option<&Path>; 2],
        input: Option<&Path>,
        force: bool,
        ranks: &Ranks,
    ) -> Result<Self, Failure> {
        let check = |path: Option<&Path>| {
            path.filter(|_| ranks.rank() == 0).map(|path| Destination::check(path, force)).transpose()
        };
        ranks.agree(
            require_apart(input, csv.into_iter().chain(svg))
                .and_then(|()| Ok(Self { csv: check(csv)?, svg: check(svg)? })),
        )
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
