//! The work along the fifth dimension of domain-wall quarks: a real matrix over the layers for each chirality.

use crate::{
    Input, Kernel, Program, Site,
    site_term::Combination,
    spinor::{Quark, Spinor},
};
use field_formats::geometry::Shift;
use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

/// `φ_s = Σ_r (A⁺_sr P₊ + A⁻_sr P₋) ψ_r` with `P± = (1 ± γ₅) / 2`, and what a [`Combination`] with no site term makes
/// of φ. The inputs are ψ and the operands.
///
/// The matrices are part of the program, so a GPU compiles it anew for each.
#[derive(Clone, Debug)]
pub struct MixLayers {
    /// The diagonals that are not all zero, which wrap around.
    diagonals: Arc<[Diagonal]>,
    /// How many of x and z there are.
    pub operands: usize,
}

#[derive(Debug)]
struct Diagonal {
    /// `r − s`.
    offset: i8,
    /// The weights of ψ and of γ₅ ψ, for each s.
    weights: [Vec<f64>; 2],
}

impl MixLayers {
    /// The most layers.
    pub const MAX_LAYERS: usize = 128;

    /// `entry(s, r)` gives `[A⁺_sr, A⁻_sr]`.
    pub fn new(layers: usize, entry: impl Fn(usize, usize) -> [f64; 2]) -> Self {
        let diagonal = |offset: usize| {
            let entries = || (0..layers).map(|s| entry(s, (s + offset) % layers));
            let weights = [1.0, -1.0].map(|sign| entries().map(|[plus, minus]| (plus + sign * minus) / 2.0).collect());
            Diagonal { offset: offset as i8, weights }
        };
        let is_used = |diagonal: &Diagonal| diagonal.weights.iter().flatten().any(|&weight| weight != 0.0);
        Self { diagonals: (0..layers.min(Self::MAX_LAYERS)).map(diagonal).filter(is_used).collect(), operands: 0 }
    }
}

impl Hash for MixLayers {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.operands.hash(state);
        for Diagonal { offset, weights } in self.diagonals.iter() {
            (offset, weights.each_ref().map(|weights| bytemuck::cast_slice::<f64, u8>(weights))).hash(state);
        }
    }
}

impl Program for MixLayers {
    const NAME: &'static str = "mix_layers";

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let mut sum = Spinor::zero(site);
        for Diagonal { offset, weights } in self.diagonals.iter() {
            let (psi, norm) = site.read_scaled(Input(0), 0, Shift([0, 0, 0, 0, *offset]));
            sum = Quark(psi).scale_add(site.by_layer(&weights[0]) * norm, sum);
            sum = Quark(psi).times_gamma5().scale_add(site.by_layer(&weights[1]) * norm, sum);
            site.settle(&mut sum);
        }
        Combination { operands: self.operands, ..Combination::default() }.write(site, Input(0), sum);
    }
}

crate::instantiate!(MixLayers);
