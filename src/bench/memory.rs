//! The bandwidth of a device's memory.

use super::{
    Timing,
    policies::{loads, require_gpu, stores, with_policies},
    time,
};
use crate::{
    Device, Error, Result,
    device::{Buffer, Copier},
};
use kernels::cuda::{Element, Load, Policies, Store};
use std::fmt;

const MEBIBYTE: usize = 1 << 20;

/// A GPU kernel that copies a buffer, an element at each access.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct CopyCase {
    pub element: Element,
    pub load: Load,
    pub store: Store,
}

impl CopyCase {
    /// The widest element, with plain policies.
    pub const PLAIN: Self =
        Self { element: Element::ALL[Element::ALL.len() - 1], load: Load::PLAIN, store: Store::PLAIN };

    /// Every element with plain policies, then each other load and store that a GPU has, on the widest element.
    pub fn survey(device: &Device) -> Result<Vec<Self>> {
        let loads = loads(device)?.into_iter().map(|load| Self { load, ..Self::PLAIN });
        let stores = stores(device)?.into_iter().map(|store| Self { store, ..Self::PLAIN });
        let elements = Element::ALL.into_iter().map(|element| Self { element, ..Self::PLAIN });
        Ok(elements.chain(loads.chain(stores).filter(|&case| case != Self::PLAIN)).collect())
    }
}

impl fmt::Display for CopyCase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, {} loads, {} stores", self.element.name, self.load, self.store)
    }
}

/// What a copy measured.
#[derive(Clone, Copy, Debug)]
pub struct CopyRow {
    /// The kernel, or none for the plain copy of the driver or the C library.
    pub case: Option<CopyCase>,
    /// The size of the buffer.
    pub bytes: usize,
    /// The time of one copy.
    pub timing: Timing,
    /// Whether a cleared target came to equal the source.
    pub verified: bool,
}

impl CopyRow {
    /// The bytes a second, read plus written.
    pub fn bandwidth(&self) -> f64 {
        2.0 * self.bytes as f64 / self.timing.seconds
    }
}

/// The size of the copy that defines the roofline: much larger than any cache, if there is room.
pub fn roofline_bytes(device: &Device) -> Result<usize> {
    let mebibytes = (device.free_bytes()? / 4 / MEBIBYTE).clamp(1, if device.is_gpu() { 1024 } else { 512 });
    Ok(mebibytes * MEBIBYTE)
}

/// A plain copy of [`roofline_bytes`], whose bandwidth is the roofline.
pub fn roofline(device: &Device) -> Result<CopyRow> {
    plain_copy(device, roofline_bytes(device)?)
}

/// Times and verifies a plain copy of `bytes`, which gives the first row, and then each case, which needs a GPU.
/// Calls `done` after each row.
pub fn sweep_copies(
    device: &Device,
    bytes: usize,
    cases: &[CopyCase],
    mut done: impl FnMut(&CopyRow),
) -> Result<Vec<CopyRow>> {
    Error::require(
        bytes > 0 && bytes.is_multiple_of(MEBIBYTE),
        "the size of a copy",
        bytes,
        "a positive number of MiB",
    )?;
    for &CopyCase { load, store, .. } in cases {
        require_gpu(device)?;
        with_policies(device, Policies { links: None, spinors: Some(load), output: Some(store) }, || Ok(()))?;
    }
    device.require_memory(bytes.saturating_mul(2))?;

    let mut rows = vec![plain_copy(device, bytes).inspect(&mut done)?];
    if !cases.is_empty() {
        let mut copier = Copier::new(device, bytes)?;
        for &case @ CopyCase { element, load, store } in cases {
            let verified = copier.verify(element, load, store)?;
            let timing = time(device, || copier.run(element, load, store))?;
            let row = CopyRow { case: Some(case), bytes: copier.bytes(), timing, verified };
            done(&row);
            rows.push(row);
        }
    }
    Ok(rows)
}

fn plain_copy(device: &Device, bytes: usize) -> Result<CopyRow> {
    let (words, piece, mut staging) = (bytes / 4, MEBIBYTE / 4, Vec::new());
    let (mut from, mut to) = (Buffer::zeros(device, words)?, Buffer::zeros(device, words)?);
    let pieces = || (0..words).step_by(piece).map(|first| first..first + piece);
    // Zeros can move faster than data does.
    let noise: Vec<u32> = (0..piece as u64).map(|index| rand_philox::splitmix64(index) as u32).collect();
    for range in pieces() {
        from.write(range, &mut staging, |words| words.copy_from_slice(&noise))?;
    }
    let timing = time(device, || to.copy_from(&from, device))?;
    let mut verified = true;
    for range in pieces() {
        verified &= to.read(range, &mut staging)? == noise;
    }
    Ok(CopyRow { case: None, bytes, timing, verified })
}
