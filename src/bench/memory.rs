//! The bandwidth of a device's memory.

use super::{
    Timing,
    policies::{loads, stores, with_policies},
    time,
};
use crate::{
    Device, Error, Result,
    device::{Buffer, Copier},
};
use kernels::cuda::{CopyKernel, Element, Load, Policies, Store};

const MEBIBYTE: usize = 1 << 20;

/// The widest element, with plain policies.
pub const WIDE_COPY: CopyKernel =
    CopyKernel { element: Element::ALL[Element::ALL.len() - 1], load: Load::PLAIN, store: Store::PLAIN };

/// Every element with plain policies, then each other load and store that a GPU has, on the widest element.
pub fn copy_survey(device: &Device) -> Result<Vec<CopyKernel>> {
    let loads = loads(device)?.into_iter().map(|load| CopyKernel { load, ..WIDE_COPY });
    let stores = stores(device)?.into_iter().map(|store| CopyKernel { store, ..WIDE_COPY });
    let elements = Element::ALL.into_iter().map(|element| CopyKernel { element, ..WIDE_COPY });
    Ok(elements.chain(loads.chain(stores).filter(|&case| case != WIDE_COPY)).collect())
}

/// What a copy measured.
#[derive(Clone, Copy, Debug)]
pub struct CopyRow {
    /// The kernel, or none for the plain copy of the driver or the C library.
    pub case: Option<CopyKernel>,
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
    let mebibytes = (device.free_bytes()? / device.ranks().size() / 4 / MEBIBYTE)
        .clamp(1, if device.is_gpu() { 1024 } else { 512 });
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
    cases: &[CopyKernel],
    mut done: impl FnMut(&CopyRow),
) -> Result<Vec<CopyRow>> {
    Error::require(
        bytes > 0 && bytes.is_multiple_of(MEBIBYTE),
        "the size of a copy",
        bytes,
        "a positive number of MiB",
    )?;
    for &CopyKernel { load, store, .. } in cases {
        with_policies(device, Policies { links: None, spinors: Some(load), output: Some(store) }, || Ok(()))?;
    }
    device.require_memory(bytes.saturating_mul(2 * device.ranks().size()))?;

    let mut rows = vec![plain_copy(device, bytes).inspect(&mut done)?];
    if !cases.is_empty() {
        let mut copier = Copier::new(device, bytes)?;
        // A buffer that is too long for a texture is refused before the long work.
        for case in cases.iter().filter(|case| case.load == Load::Texture) {
            copier.run(case.element, case.load, case.store)?;
        }
        for &case @ CopyKernel { element, load, store } in cases {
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
