//! Results that are slow to make and safe to lose, kept on disk.

use sha2::{Digest, Sha256};
use std::{
    env, fs,
    io::{self, Write},
    path::PathBuf,
};

/// Names the folder, or is `off`.
const OVERRIDE: &str = "QUARKSTREAM_CACHE";

/// A folder of files that each begin with a digest of their key and contents.
///
/// A file that is damaged, or was made for another key, is a miss. One that cannot be written is done without.
/// Files appear by renaming, so any number of processes can share the folder.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// The folder that `QUARKSTREAM_CACHE` names, none if that is `off`, and otherwise the user's cache folder.
    pub fn from_environment() -> Self {
        match env::var_os(OVERRIDE).filter(|folder| !folder.is_empty()) {
            Some(folder) if folder == "off" => Self::off(),
            Some(folder) => Self::at(folder),
            None => Self { folder: directories::BaseDirs::new().map(|base| base.cache_dir().join("quarkstream")) },
        }
    }

    /// A cache in a folder, which is made when it is first needed.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()) }
    }

    /// A cache that keeps nothing.
    pub fn off() -> Self {
        Self { folder: None }
    }

    /// What was stored under `key`, if it is still whole.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let file = fs::read(self.path(key)?).ok()?;
        let (stored, contents) = file.split_first_chunk()?;
        (*stored == digest(key, contents)).then(|| contents.to_vec())
    }

    /// Stores `contents` under `key`.
    pub fn put(&self, key: &str, contents: &[u8]) -> io::Result<()> {
        let (Some(folder), Some(path)) = (&self.folder, self.path(key)) else { return Ok(()) };
        fs::create_dir_all(folder)?;
        // Created as any file is, since tempfile's own are for their owner only.
        let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        file.write_all(&[&digest(key, contents), contents].concat())?;
        file.persist(path)?;
        Ok(())
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        let name = u128::from_le_bytes(*digest(key, &[]).first_chunk()?);
        Some(self.folder.as_ref()?.join(format!("{name:032x}")))
    }
}

fn digest(key: &str, contents: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(key.len().to_le_bytes()).chain_update(key).chain_update(contents).finalize().into()
}
