//! A staged file that all ranks write, and that rank 0 owns.

use super::staged::{self, StagedFile};
use crate::{
    files::error::{FileErrorKind, Result},
    ranks::Ranks,
};
use std::{ffi::OsStr, fs::File, os::unix::ffi::OsStrExt, path::Path};

#[derive(Debug)]
pub struct SharedFile {
    file: File,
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
        let file = match &staged {
            Some(staged) => staged.temporary().as_file().try_clone().map_err(FileErrorKind::from),
            None => join(path, OsStr::from_bytes(&name)),
        };
        settle(ranks, file, |file| Ok(Self { file, staged }))
    }

    /// Fills and syncs the file on every rank, and moves it into place if all succeed. Collective.
    pub fn commit(self, ranks: &Ranks, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let Self { file, staged } = self;
        let synced = fill(&file).and_then(|()| Ok(file.sync_all()?));
        // NFS keeps a removed file under another name for as long as it is open.
        drop(file);
        settle(ranks, synced, |()| Ok(staged.map_or(Ok(()), StagedFile::commit)?))
    }
}

/// Opens the temporary file by way of this rank's own path, which shows that it leads to the same folder.
fn join(path: &Path, name: &OsStr) -> Result<File> {
    let temporary = staged::target(path)?.with_file_name(name);
    File::options().write(true).open(&temporary).map_err(|cause| FileErrorKind::NotShared { temporary, cause })
}

/// Calls `keep`, which owns the staged file, if `step` succeeded on all ranks, and otherwise drops it. No rank returns
/// before that is done, since one that ends the job on an error would leave the temporary file behind.
fn settle<T, Kept>(ranks: &Ranks, step: Result<T>, keep: impl FnOnce(T) -> Result<Kept>) -> Result<Kept> {
    agree(ranks, agree(ranks, step).and_then(keep))
}

fn agree<T>(ranks: &Ranks, outcome: Result<T>) -> Result<T> {
    if outcome.as_ref().is_err_and(FileErrorKind::is_transport) { outcome } else { ranks.agree(outcome) }
}
