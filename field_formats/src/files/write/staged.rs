//! A temporary file that many threads can write at once, and that becomes its target in one step.

use crate::files::error::{FileError, FileErrorKind, Result};
use std::{
    ffi::{CString, OsStr},
    fs::File,
    io::{self, ErrorKind, Write},
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStrExt, fs::OpenOptionsExt},
    },
    path::{self, Path, PathBuf},
};
use tempfile::{NamedTempFile, TempPath};

/// What becomes of a file that is already at the path to be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// It stays, and writing fails with [`FileErrorKind::Exists`], even if the file appears meanwhile.
    #[default]
    Keep,
    /// It is replaced once the new file is complete.
    Replace,
}

/// Makes `bytes` the contents of a file, which appears whole and synced or not at all. A symbolic link stands for the
/// file that it points to.
pub fn write_atomically(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>, existing: Existing) -> Result<(), FileError> {
    write_atomically_with(path, existing, |file| file.write_all(bytes.as_ref()))
}

/// Like [`write_atomically`], for contents that `fill` writes piece by piece.
pub fn write_atomically_with(
    path: impl AsRef<Path>,
    existing: Existing,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), FileError> {
    let write = |staged: StagedFile| {
        let mut buffered = io::BufWriter::new(staged.file());
        fill(&mut buffered).and_then(|()| buffered.flush())?;
        drop(buffered);
        staged.commit()
    };
    StagedFile::create(path.as_ref(), existing).and_then(write).map_err(|kind| FileError::writing(path.as_ref(), kind))
}

/// Fails if [`write_atomically`] would refuse the path, so that long work is not done in vain. Leaves no trace.
pub fn check_writable(path: impl AsRef<Path>, existing: Existing) -> Result<(), FileError> {
    StagedFile::create(path.as_ref(), existing).map(drop).map_err(|kind| FileError::writing(path.as_ref(), kind))
}

/// A file that appears whole or not at all. Dropped before its commit, it leaves no trace.
#[derive(Debug)]
pub struct StagedFile {
    file: File,
    /// A file without a name goes with its process, even if that is killed.
    name: Option<TempPath>,
    target: PathBuf,
    existing: Existing,
}

impl StagedFile {
    /// Fails unless `path` could be written. The file has no name, if the file system allows that.
    pub fn create(path: &Path, existing: Existing) -> Result<Self> {
        let target = free_target(path, existing)?;
        match File::options().write(true).custom_flags(libc::O_TMPFILE).open(target.with_file_name("")) {
            Ok(file) if descriptor_path(&file).exists() => Ok(Self { file, name: None, target, existing }),
            _ => Self::named(path, existing),
        }
    }

    /// Like [`Self::create`], with a name by which other processes can open the file.
    pub fn named(path: &Path, existing: Existing) -> Result<Self> {
        let target = free_target(path, existing)?;
        // `create_new` gives the permissions of any new file, whereas tempfile's own files are private.
        let (file, name) = beside(&target, |path| File::create_new(path))?.into_parts();
        Ok(Self { file, name: Some(name), target, existing })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn name(&self) -> Option<&OsStr> {
        self.name.as_ref()?.file_name()
    }

    /// Syncs the file, and renames it to its target.
    pub fn commit(self) -> Result<()> {
        let Self { file, name, target, existing } = self;
        file.sync_all()?;
        let name = match name {
            Some(name) => name,
            None => beside(&target, |path| link(&file, path))?.into_temp_path(),
        };
        // NFS keeps a removed file under another name for as long as it is open.
        drop(file);
        let renamed = if existing == Existing::Replace { name.persist(target) } else { name.persist_noclobber(target) };
        renamed.map_err(|failure| match failure.error.kind() {
            ErrorKind::AlreadyExists => FileErrorKind::Exists,
            _ => failure.error.into(),
        })
    }
}

/// Makes a file under a new, hidden name in the folder of `target`.
fn beside<T>(target: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".quarkstream-").suffix(".tmp").make_in(target.with_file_name(""), make)
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Gives a name to a file that has none. `fs::hard_link` would not follow the link in /proc.
fn link(file: &File, name: &Path) -> io::Result<()> {
    let c_string = |path: &Path| CString::new(path.as_os_str().as_bytes());
    let (from, to) = (c_string(&descriptor_path(file))?, c_string(name)?);
    // SAFETY: both paths end in a NUL and outlive the call.
    match unsafe { libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn free_target(path: &Path, existing: Existing) -> Result<PathBuf> {
    if existing == Existing::Keep && path.is_file() { Err(FileErrorKind::Exists) } else { Ok(target(path)?) }
}

/// The file that writing to `path` would change or create. Absolute, since the working directory may change.
pub fn target(path: &Path) -> io::Result<PathBuf> {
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
