//! A staged file that all ranks write, and that rank 0 owns.

use super::staged::{self, StagedFile};
use crate::{
    files::{
        error::{FileErrorKind, Result},
        read_gauge_part,
    },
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
    temporary: PathBuf,
    /// On rank 0.
    staged: Option<StagedFile>,
}

impl SharedFile {
    /// Collective.
    pub fn create(path: &Path, ranks: &Ranks) -> Result<Self> {
        let staged = (ranks.rank() == 0).then(|| StagedFile::create(path)).transpose();
        let staged = ranks.agree(staged.map_err(FileErrorKind::from))?;
        let name = staged.as_ref().and_then(|staged| staged.temporary().path().file_name());
        let name = ranks.broadcast(0, name.unwrap_or_default().as_bytes())?;
        let name = OsStr::from_bytes(&name);
        settle(ranks, join(path, name, spans_nodes(ranks)), |(file, temporary)| Ok(Self { file, temporary, staged }))
    }

    /// Fills and syncs the file on every rank, and moves it into place if all succeed. Collective.
    pub fn commit(self, ranks: &Ranks, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let Self { file, temporary, staged } = self;
        let mut synced = fill(&file).and_then(|()| Ok(file.sync_all()?));
        // NFS keeps a removed file under another name for as long as it is open.
        drop(file);
        if spans_nodes(ranks) {
            // Not every file system keeps what several machines write to one page.
            let read_back =
                |()| read_gauge_part(&temporary, &Default::default(), ranks).map(drop).map_err(|error| error.kind);
            synced = agree(ranks, synced).and_then(read_back);
        }
        settle(ranks, synced, |()| Ok(staged.map_or(Ok(()), StagedFile::commit)?))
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
