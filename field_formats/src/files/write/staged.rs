//! A temporary file that many threads can write at once, and that replaces its target in one step.

use std::{
    fs::File,
    io::{self, ErrorKind},
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{self, Path, PathBuf},
};
use tempfile::NamedTempFile;

/// A file that appears whole or not at all. Dropped before its commit, it leaves no trace.
#[derive(Debug)]
pub struct StagedFile {
    temporary: NamedTempFile,
    target: PathBuf,
}

impl StagedFile {
    /// Fails unless `path` could be written. A symbolic link stands for the file that it points to.
    pub fn create(path: &Path) -> io::Result<Self> {
        let target = target(path)?;
        // `create_new` gives the permissions of any new file, whereas tempfile's own files are private.
        let temporary = (tempfile::Builder::new().prefix(".quarkstream-").suffix(".tmp"))
            .make_in(target.with_file_name(""), |path| File::create_new(path))?;
        Ok(Self { temporary, target })
    }

    /// Writes bytes at an offset.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.temporary.as_file().write_all_at(bytes, offset)
    }

    /// The temporary file, for other writers to join.
    pub(super) fn temporary(&self) -> &NamedTempFile {
        &self.temporary
    }

    /// Syncs the file, and renames it over its target.
    pub fn commit(self) -> io::Result<()> {
        self.temporary.as_file().sync_all()?;
        self.temporary.persist(self.target)?;
        Ok(())
    }
}

/// The file that writing to `path` would change or create. Absolute, since the working directory may change.
pub(super) fn target(path: &Path) -> io::Result<PathBuf> {
    match path.metadata() {
        Ok(found) if found.is_dir() => return Err(io::Error::new(ErrorKind::IsADirectory, "it is a directory")),
        Ok(found) if !found.is_file() => return Err(invalid("it is a pipe, socket or device")),
        // Renaming would ignore the file's write protection.
        Ok(_) => drop(File::options().write(true).open(path)?),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        // Among these are loops of links, so the recursion below ends.
        Err(error) => return Err(error),
    }
    // `file_name` overlooks a trailing slash, on which renaming would fail.
    if !path.file_name().is_some_and(|name| path.as_os_str().as_bytes().ends_with(name.as_bytes())) {
        return Err(invalid("it does not end in a file name"));
    }
    // Not `canonicalize`, which fails on a link to a file that is yet to be made.
    if path.is_symlink() { target(&path.with_file_name(path.read_link()?)) } else { path::absolute(path) }
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, cause)
}
