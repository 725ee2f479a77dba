//! Files that a command writes after its work.

use crate::failure::Failure;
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

fn unwritable(path: &Path, error: io::Error) -> Failure {
    Failure::other(format!("cannot write {}: {error}", path.display()))
}
