//! The change between the gamma basis at the interface and the one that fields are stored in.
//!
//! The interface uses DeGrand–Rossi. Stored fields use the UKQCD basis, whose γt is diagonal, so that a hop in time
//! reads half a spinor. The change is real and orthogonal: it keeps norms and inner products, up to rounding.

use crate::host::Spinor;
use std::{array::from_fn, f64::consts::FRAC_1_SQRT_2};

/// √2 times the matrix that takes DeGrand–Rossi components to stored ones.
pub const TO_STORED: [[f64; 4]; 4] =
    [[0.0, 1.0, 0.0, 1.0], [-1.0, 0.0, -1.0, 0.0], [0.0, 1.0, 0.0, -1.0], [-1.0, 0.0, 1.0, 0.0]];

#[inline(always)]
fn rotate(psi: &Spinor, entry: impl Fn(usize, usize) -> f64) -> Spinor {
    from_fn(|to| {
        let sources = || (0..4).filter(|&from| entry(to, from) != 0.0);
        from_fn(|colour| sources().map(|from| psi[from][colour] * (entry(to, from) * FRAC_1_SQRT_2)).sum())
    })
}

/// From the DeGrand–Rossi basis to the stored one.
pub fn to_stored(psi: &Spinor) -> Spinor {
    rotate(psi, |to, from| TO_STORED[to][from])
}

/// From the stored basis to DeGrand–Rossi.
pub fn from_stored(psi: &Spinor) -> Spinor {
    rotate(psi, |to, from| TO_STORED[from][to])
}
