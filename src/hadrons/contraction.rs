//! Contractions on the device.
//!
//! Each is summed over a time slice with the weight `exp(−i p·(x − origin))`, and indexed by lattice time.

use super::Gamma;
use crate::{
    Complex64, Coordinates, Double2, FormatChoice, Kind, Momentum, Propagator, Result, Sites, device::Launch,
    waves::project,
};
use kernels::{
    Kernel,
    contraction::{Mesons, Nucleon, Overlap, TERMS, density},
};
use std::ops::Range;

/// A number for each time slice.
pub type Slices = Vec<Complex64>;

/// `⟨O(x) O′(source)†⟩` for each channel `[Γ, Γ′]` and momentum, where `O = ψ̄₂ Γ ψ₁` and the two flavours have these
/// propagators. That is `−tr [Γ S₁ γt Γ′† γt γ₅ S₂† γ₅]`, so that `[Γ, Γ]` is positive at large times.
pub fn mesons(
    quarks: [&Propagator; 2],
    channels: &[[Gamma; 2]],
    origin: Coordinates,
    momenta: &[Momentum],
) -> Result<Vec<Vec<Slices>>> {
    require_spinors(quarks)?;
    let some = |channels: &[_]| {
        contract(
            in_parts(quarks, |terms| Mesons::new(channels, terms).kernel()),
            quarks,
            channels.len(),
            origin,
            momenta,
        )
    };
    Ok(channels.chunks(Mesons::MOST).map(some).collect::<Result<Vec<_>>>()?.concat())
}

/// `tr [S₁ S₂†]` for each momentum, for quarks of any kind. For staggered ones it is the Goldstone pion.
pub fn pion(quarks: [&Propagator; 2], origin: Coordinates, momenta: &[Momentum]) -> Result<Vec<Slices>> {
    let [first, second] = quarks.map(Propagator::field);
    second.require_kind(first.shape().kind).and(first.require_alike(second))?;
    let overlap = Overlap { columns: first.shape().planes(), reals: first.shape().kind.reals() };
    Ok(contract(vec![overlap.kernel()], quarks, 1, origin, momenta)?.concat())
}

/// `tr [P ⟨N(x) N̄(source)⟩]` for each momentum, where `N = ε_abc (u_aᵀ C γ₅ d_b) u_c` and the propagators are those of
/// u and d: first for `P = (1 + γt) / 2`, which carries the nucleon forward, and then for `(1 − γt) / 2`.
pub fn nucleon(quarks: [&Propagator; 2], origin: Coordinates, momenta: &[Momentum]) -> Result<[Vec<Slices>; 2]> {
    require_spinors(quarks)?;
    let mut both = contract(in_parts(quarks, |terms| Nucleon::new(terms).kernel()), quarks, 2, origin, momenta)?;
    Ok([both.remove(0), both.remove(0)])
}

/// The CPU takes all terms in one pass over memory, and a GPU one at a time.
fn in_parts([quark, _]: [&Propagator; 2], kernel: impl Fn(Range<usize>) -> Kernel) -> Vec<Kernel> {
    let together = if quark.field().device().is_gpu() { 1 } else { TERMS };
    (0..TERMS).step_by(together).map(|first| kernel(first..first + together)).collect()
}

fn require_spinors(quarks: [&Propagator; 2]) -> Result<()> {
    quarks.iter().try_for_each(|quark| quark.field().require_kind(Kind::Spinor).and(quark.field().require_columns(12)))
}

fn contract(
    kernels: Vec<Kernel>,
    quarks: [&Propagator; 2],
    count: usize,
    origin: Coordinates,
    momenta: &[Momentum],
) -> Result<Vec<Vec<Slices>>> {
    let [first, second] = quarks.map(Propagator::field);
    first.require_sites(Sites::All)?;
    first.lattice().checked_index(origin)?;
    let mut values = first.zeros_of(density(count), Double2.any())?;
    let mut add_all = || {
        kernels
            .iter()
            .try_for_each(|kernel| Launch::new(kernel.clone()).joined().run(&[first, second], &mut [&mut values]))
    };
    first.device().compile_ahead(&mut add_all)?;
    add_all()?;
    project(&values, count, origin, momenta)
}
