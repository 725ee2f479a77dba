//! A staged file that all ranks write, and that rank 0 owns.

use super::staged::{self, Existing, StagedFile};
use crate::{
    files::error::{FileErrorKind, Result},
    ranks::Ranks,
};
use std::{
    ffi::OsStr,
    fs::File,
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStrExt, fs::OpenOptionsExt},
    },
    path::{Path, PathBuf},
};

#[derive(Debug)]
pub struct SharedFile {
    file: File,
    /// Unless this rank is alone.
    temporary: Option<PathBuf>,
    /// On rank 0.
    staged: Option<StagedFile>,
}

impl SharedFile {
    /// Collective.
    pub fn create(path: &Path, existing: Existing, ranks: &Ranks) -> Result<Self> {
        if ranks.size() == 1 {
            let staged = StagedFile::create(path, existing)?;
            return Ok(Self { file: staged.file().try_clone()?, temporary: None, staged: Some(staged) });
        }
        let staged = ranks.agree((ranks.rank() == 0).then(|| StagedFile::named(path, existing)).transpose())?;
        let name = ranks.broadcast(0, staged.as_ref().and_then(StagedFile::name).unwrap_or_default().as_bytes())?;
        let joined = join(path, OsStr::from_bytes(&name), spans_nodes(ranks));
        settle(ranks, joined, |(file, temporary)| Ok(Self { file, temporary: Some(temporary), staged }))
    }

    pub fn handle(&self) -> &File {
        &self.file
    }

    /// Syncs the file on every rank, and moves it into place if all have `filled` it. Collective.
    pub fn commit<T>(self, ranks: &Ranks, filled: Result<T>, read_back: impl FnOnce(&Path) -> Result<()>) -> Result<T> {
        let Self { file, temporary, staged } = self;
        let mut synced = filled.and_then(|filled| Ok(file.sync_all().map(|()| filled)?));
        // NFS keeps a removed file under another name for as long as it is open.
        drop(file);
        if let Some(temporary) = temporary.filter(|_| spans_nodes(ranks)) {
            // Not every file system keeps what several machines write to one page.
            synced = agree(ranks, synced).and_then(|filled| read_back(&temporary).map(|()| filled));
        }
        settle(ranks, synced, |filled| staged.map_or(Ok(()), StagedFile::commit).map(|()| filled))
    }
}

fn spans_nodes(ranks: &Ranks) -> bool {
    ranks.communicator().on_node().1 < ranks.size()
}

/// Opens the temporary file by way of this rank's own path, which shows that it leads to the same folder.
fn join(path: &Path, name: &OsStr, from_many_nodes: bool) -> Result<(File, PathBuf)> {
    let temporary = staged::target(path)?.with_file_name(name);
    let open = |flags| File::options().write(true).custom_flags(flags).open(&temporary);
    // Linux's NFS client widens a write to its whole page, over the bytes of other machines, unless it is synchronous.
    match open(0).and_then(|file| if from_many_nodes && is_on_nfs(&file) { open(libc::O_DSYNC) } else { Ok(file) }) {
        Ok(file) => Ok((file, temporary)),
        Err(cause) => Err(FileErrorKind::NotShared { temporary, cause }),
    }
}

fn is_on_nfs(file: &File) -> bool {
    // SAFETY: the description is plain numbers, and the call writes one.
    unsafe {
        let mut description: libc::statfs = std::mem::zeroed();
        libc::fstatfs(file.as_raw_fd(), &mut description) == 0 && description.f_type == 0x6969
    }
}

/// Calls `keep`, which owns the staged file, if `step` succeeded on all ranks, and otherwise drops it. No rank returns
/// before that is done, since one that ends the job on an error would leave the temporary file behind.
fn settle<T, Kept>(ranks: &Ranks, step: Result<T>, keep: impl FnOnce(T) -> Result<Kept>) -> Result<Kept> {
    agree(ranks, agree(ranks, step).and_then(keep))
}

fn agree<T>(ranks: &Ranks, outcome: Result<T>) -> Result<T> {
    if outcome.as_ref().is_err_and(FileErrorKind::is_transport) { outcome } else { ranks.agree(outcome) }
}
