//! Repeating one workload, to catch faults that come with heat and time.

use super::MAIN_FORMATS;
use crate::{
    Dagger, Device, Field, Lattice, Mass, Result, Wilson,
    bench::{Dslash, DslashCase, DslashFields},
};
use bytemuck::cast_slice;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::time::{Duration, Instant};

/// The words hashed by one thread.
const PIECE: usize = 1 << 16;

/// What a soak found.
#[derive(Clone, Debug)]
pub struct Soak {
    /// The times that the workload ran.
    pub rounds: usize,
    /// The rounds whose result differs from the first one's.
    pub mismatches: usize,
    /// The hash of the first round's result, in hexadecimal.
    pub hash: String,
}

/// Runs a chain of even-odd operators in each of the [`MAIN_FORMATS`], again and again for `duration` and at least
/// twice. Each step feeds the next, so a fault in any of them reaches the bits that are hashed.
pub fn soak(device: &Device, lattice: Lattice, duration: Duration) -> Result<Soak> {
    let fields = DslashFields::new(device, DslashCase::new(lattice, MAIN_FORMATS[0]))?;
    let pack = |&format| fields.pack(DslashCase::new(lattice, format));
    let hops = MAIN_FORMATS.iter().map(pack).collect::<Result<Vec<_>>>()?;
    // A GPU needs long chains to be busy for longer than the host takes to hash.
    let steps = if device.is_gpu() { 200 } else { 2 };
    let mut staging = [(); MAIN_FORMATS.len()].map(|()| Vec::new());
    let mut round = || -> Result<_> {
        let mut hasher = Sha256::new();
        for (Dslash { dirac, psi, .. }, staging) in hops.iter().zip(&mut staging) {
            // So heavy that a long chain cannot overflow.
            let wilson = Wilson::new(dirac.links(), Mass::Bare(12.0)).build()?;
            let (mut operator, mut x, mut y) =
                (wilson.even_odd(), psi.convert(psi.format())?, psi.zeros_like(psi.format())?);
            for _ in 0..steps {
                operator.apply(&mut y, &x, Dagger::No)?;
                (x, y) = (y, x);
            }
            absorb(&mut hasher, &x, staging)?;
        }
        Ok(hasher.finalize())
    };

    let (first, start) = (round()?, Instant::now());
    let mut soak =
        Soak { rounds: 1, mismatches: 0, hash: first[..8].iter().map(|byte| format!("{byte:02x}")).collect() };
    while soak.rounds < 2 || device.ranks().gather(&[u8::from(start.elapsed() < duration)])?[0] == 1 {
        soak.mismatches += usize::from(round()? != first);
        soak.rounds += 1;
    }
    Ok(soak)
}

/// Hashes the stored words of a spinor field with one column.
fn absorb(hasher: &mut Sha256, field: &Field, staging: &mut Vec<u32>) -> Result<()> {
    let words = field.packing().plane_words();
    for buffer in field.buffers().into_iter().flatten() {
        let pieces = buffer.read(0..words, staging)?.par_chunks(PIECE);
        let digests: Vec<_> = pieces.map(|piece| Sha256::digest(cast_slice::<_, u8>(piece))).collect();
        digests.iter().for_each(|digest| hasher.update(digest));
    }
    Ok(())
}
