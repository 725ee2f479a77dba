//! Files that a command writes after its work.

use crate::{failure::Failure, output::Output, plot::Plot, sheet::Sheet};
use std::{
    fs,
    io::{self, Write},
    path::{self, Path, PathBuf},
};
use tempfile::NamedTempFile;

/// A path that could be written when it was checked. The file appears whole or not at all.
#[derive(PartialEq)]
pub struct Destination(PathBuf);

impl Destination {
    /// Checks the path and leaves no trace, so that long work is not done in vain.
    pub fn check(path: &Path) -> Result<Self, Failure> {
        let checked = || {
            // Renaming would replace a symbolic link, and not the file that it points to.
            let target = Self(fs::canonicalize(path).or_else(|_| path::absolute(path))?);
            let existing = fs::metadata(path).ok();
            if path.to_string_lossy().ends_with(path::is_separator)
                || existing.as_ref().is_some_and(|file| !file.is_file())
            {
                return Err(io::Error::other("it is not a regular file"));
            }
            if existing.is_some_and(|file| file.permissions().readonly()) {
                return Err(io::Error::other("it is read-only"));
            }
            target.temporary().map(|_| target)
        };
        checked().map_err(|error| unwritable(path, error))
    }

    pub fn write(&self, contents: io::Result<impl AsRef<[u8]>>) -> Result<(), Failure> {
        let written = || {
            let mut file = self.temporary()?;
            file.write_all(contents?.as_ref())?;
            file.as_file().sync_all()?;
            file.persist(&self.0)?;
            Ok(())
        };
        written().map_err(|error| unwritable(&self.0, error))
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        // Created as any file is, since tempfile's own are for their owner only.
        tempfile::Builder::new().make_in(self.0.parent().unwrap_or(&self.0), |path| fs::File::create_new(path))
    }
}

/// Where rows and their plot go, if anywhere.
pub struct Files {
    csv: Option<Destination>,
    svg: Option<Destination>,
}

impl Files {
    pub fn check(csv: Option<&Path>, svg: Option<&Path>) -> Result<Self, Failure> {
        let [csv, svg] = [csv, svg].map(|path| path.map(Destination::check).transpose());
        match (csv?, svg?) {
            (Some(csv), Some(svg)) if csv == svg => Err(Failure::usage("--csv and --svg name the same file".into())),
            (csv, svg) => Ok(Self { csv, svg }),
        }
    }

    pub fn would_replace(&self, path: &Path) -> bool {
        fs::canonicalize(path).is_ok_and(|path| self.csv.iter().chain(&self.svg).any(|file| file.0 == path))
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
