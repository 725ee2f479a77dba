//! A regular file of known length, which many threads can read at once.

use super::{
    error::{FileErrorKind, Result},
    piece,
};
use std::{fs::File, ops::Range, os::unix::fs::FileExt, path::Path};

#[derive(Debug)]
pub struct Source {
    file: File,
    len: u64,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        // Look before opening: opening a named pipe waits for a writer.
        let metadata = path.metadata()?;
        let what = match metadata.len() {
            _ if metadata.is_dir() => "a directory",
            _ if !metadata.is_file() => "a pipe, socket or device (save the data to a regular file first)",
            0 => "an empty file",
            len => return Ok(Self { file: File::open(path)?, len }),
        };
        Err(FileErrorKind::NotGauge(what.into()))
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Fails, naming `what`, unless the file holds `len` bytes from `offset` on.
    pub fn require(&self, what: &str, offset: u64, len: u64) -> Result<()> {
        let needed = offset.saturating_add(len);
        if needed > self.len {
            return Err(FileErrorKind::Truncated { what: what.into(), needed, len: self.len });
        }
        Ok(())
    }

    /// Fails, naming `what`, unless the bytes that the file sets aside for it are as many as needed.
    pub fn require_exactly(&self, what: &str, data: &Range<u64>, needed: u64) -> Result<()> {
        self.require(what, data.start, needed)?;
        match data.end - data.start {
            stored if stored == needed => Ok(()),
            stored => {
                Err(FileErrorKind::Malformed(format!("{what} take {needed} bytes, but the file has {stored} for them")))
            }
        }
    }

    fn read_into(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        Ok(self.file.read_exact_at(buffer, offset)?)
    }

    /// `len` bytes from `offset` on, held somewhere in `buffer`, which grows as needed.
    pub fn read_piece<'a>(&self, offset: u64, len: usize, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let piece = piece::room(buffer, offset, len);
        self.read_into(offset, piece)?;
        Ok(piece)
    }

    /// The `N` bytes of `what`, which starts at `offset`.
    pub fn read_array<const N: usize>(&self, what: &str, offset: u64) -> Result<[u8; N]> {
        self.require(what, offset, N as u64)?;
        let mut bytes = [0; N];
        self.read_into(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// `limit` bytes from `offset` on, or as many as there are.
    pub fn read_up_to(&self, offset: u64, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; limit.min(self.len.saturating_sub(offset)) as usize];
        self.read_into(offset, &mut bytes)?;
        Ok(bytes)
    }
}
