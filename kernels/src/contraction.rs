//! From propagators to hadrons at each site, and from those to their sums over time slices.
//!
//! A propagator is an input whose columns are [joined](crate::Kind::Joined), so column `3 s + c` is a component. What
//! is found at a site is a *density*: a field of [`Kind::Matrices`], read as a list of complex
//! numbers, nine to a record.
//!
//! Mesons and the nucleon are sums of [`TERMS`] terms, of which a program adds some to its output. All at once they
//! would take a GPU's compiler a quarter of a minute, and more registers than there are.

use crate::{
    Input, Kernel, Kind, Output, Program, Reduction, Site, Slot,
    gamma::{Basis, Gamma, Monomial},
    source::Separable,
    spinor::{ColourVector, Quark, Spinor},
};
use field_formats::{
    basis::TO_STORED,
    complex::{Complex, Phase},
    geometry::Shift,
    lane::Lane,
    unroll,
};
use std::{f64::consts::FRAC_1_SQRT_2, ops::Range};

const RECORD: usize = 9;

/// One for each spin and colour at the source.
pub const TERMS: usize = 12;

/// The kind of field that holds a density of so many numbers.
pub fn density(count: usize) -> Kind {
    Kind::Matrices(count.div_ceil(RECORD))
}

#[inline(always)]
fn zero<S: Site>(site: &S) -> Complex<S::Lane> {
    Complex { re: site.literal(-0.0), im: site.literal(-0.0) }
}

#[inline(always)]
fn column<S: Site>(site: &mut S, input: usize, spin: usize, colour: usize) -> Spinor<S::Lane> {
    Quark(site.read(Input(input), 3 * spin + colour, Shift::HERE))
}

#[inline(always)]
fn add_to_density<S: Site>(site: &mut S, values: &[Complex<S::Lane>]) {
    for (component, values) in values.chunks(RECORD).enumerate() {
        let mut record: [_; 2 * RECORD] = site.read_output(Output(0), component);
        for (index, &value) in values.iter().enumerate() {
            (Complex::at(&record, index) + value).put(&mut record, index);
        }
        site.write(Output(0), component, record);
    }
}

/// From propagators S₁ and S₂ to `−tr [Γ S₁ Γ̄′ γ₅ S₂† γ₅]` for each sink Γ and source Γ′, where `Γ̄ = γt Γ† γt`.
#[derive(Hash)]
pub struct Mesons(Vec<[Monomial; 2]>, Range<usize>);

impl Mesons {
    /// The most channels in a launch.
    pub const MOST: usize = 2 * RECORD;

    /// For up to [`Self::MOST`] pairs of a sink and a source.
    pub fn new(channels: &[[Gamma; 2]], terms: Range<usize>) -> Self {
        let matrices = |&[sink, source]: &[Gamma; 2]| {
            let [five, t, source] = [Gamma::FIVE, Gamma::T, source].map(|gamma| gamma.matrix(Basis::DeGrandRossi));
            let at_source = (t * source.adjoint() * t * five).turn(Phase::MinusOne);
            [Gamma::FIVE.matrix(Basis::Stored) * sink.matrix(Basis::Stored), at_source]
        };
        Self(channels.iter().take(Self::MOST).map(matrices).collect(), terms)
    }
}

impl Program for Mesons {
    const NAME: &'static str = "mesons";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let mut sums = [zero(site); Self::MOST];
        // Colour by colour, so that only four columns are in use at a time.
        for (colour, spin) in self.1.clone().map(|term| (term / 4, term % 4)) {
            let quark = column(site, 0, spin, colour);
            for flip in (0..4).filter(|&flip| self.0.iter().any(|[_, source]| source.flip == flip)) {
                let antiquark = column(site, 1, spin ^ flip, colour);
                for ([sink, source], sum) in self.0.iter().zip(&mut sums) {
                    if source.flip == flip {
                        *sum = *sum + sink.between(&antiquark, &quark).turn(source.phases[spin]);
                    }
                }
            }
        }
        add_to_density(site, &sums[..self.0.len()]);
    }
}

/// From the propagators of u and d to `tr [P ⟨N N̄⟩]` for `N = ε (uᵀ C γ₅ d) u`, with `P = (1 ± γt) / 2`.
#[derive(Hash)]
pub struct Nucleon {
    /// `C γ₅`, at the sink and at the source.
    diquark: [Monomial; 2],
    terms: Range<usize>,
}

impl Nucleon {
    /// The density has two numbers: first for the plus, then for the minus.
    pub fn new(terms: Range<usize>) -> Self {
        // In both bases γx γz is real, and is C γ₅ up to a factor that cancels between sink and source.
        let diquark = [Basis::Stored, Basis::DeGrandRossi].map(|basis| Gamma::X.matrix(basis) * Gamma::Z.matrix(basis));
        Self { diquark, terms }
    }

    /// `ε_abc u_aᵀ C γ₅ d_b`.
    #[inline(always)]
    fn pair<L: Lane>(&self, u: &Spinor<L>, d: &Spinor<L>) -> ColourVector<L> {
        let Monomial { flip, phases } = self.diquark[0];
        let [a, b, c, e] =
            unroll!(spin in [0, 1, 2, 3] => u.spin(spin).cross(d.spin((spin ^ flip) % 4)).turn(phases[spin]));
        ColourVector(unroll!(i in [0, 1, 2] => a.0[i] + b.0[i] + c.0[i] + e.0[i]))
    }
}

impl Program for Nucleon {
    const NAME: &'static str = "nucleon";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (mut sums, Monomial { flip, phases }) = ([zero(site); 2], self.diquark[1]);
        // In the stored basis each projector keeps two spins. At the source, each is a sum of two columns.
        for (open, c) in self.terms.clone().map(|term| (term % 4, term / 4)) {
            let mut third = Quark::zero(site);
            for (spin, weight) in TO_STORED[open].into_iter().enumerate().filter(|&(_, weight)| weight != 0.0) {
                third = column(site, 0, spin, c).scale_add(site.literal(weight * FRAC_1_SQRT_2), third);
            }
            for (swapped, spin) in (0..8).map(|index| (index / 4, index % 4)) {
                let (a, b) = ((c + 1 + swapped) % 3, (c + 2 - swapped) % 3);
                let (first, second) = (column(site, 0, spin, a), column(site, 1, spin ^ flip, b));
                let direct = self.pair(&first, &second).contract(third.spin(open));
                let exchanged = self.pair(&third, &second).contract(first.spin(open));
                let term = if swapped == 0 { direct - exchanged } else { exchanged - direct };
                sums[open / 2] = sums[open / 2] + term.turn(phases[spin]);
            }
        }
        add_to_density(site, &sums);
    }
}

/// From two inputs with so many joined columns to the sum of `second† first`: for any quarks, the pion's density.
#[derive(Hash)]
#[allow(missing_docs)]
pub struct Overlap {
    pub columns: usize,
    pub reals: usize,
}

impl Overlap {
    #[inline(always)]
    fn on<S: Site, const N: usize>(&self, site: &mut S) {
        let mut sum = zero(site);
        for column in 0..self.columns {
            let [first, second] =
                unroll!(input in [0, 1] => Quark::<_, N>(site.read(Input(input), column, Shift::HERE)));
            sum = sum + second.dot(&first);
        }
        add_to_density(site, &[sum]);
    }
}

impl Program for Overlap {
    const NAME: &'static str = "overlap";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        if self.reals == 6 { self.on::<S, 6>(site) } else { self.on::<S, 24>(site) }
    }
}

/// Sums the first `count` numbers of a density over each time slice, with a weight at each site.
#[derive(Clone, Copy, Hash)]
#[allow(missing_docs)]
pub struct Project {
    pub count: usize,
    pub weight: Separable,
}

impl Project {
    /// Where the sums start for the real part of a number. Those for its imaginary part follow.
    pub fn sums(&self, index: usize) -> Slot {
        Slot(self.weight.end().0 + 2 * index * self.weight.extents[3])
    }
}

impl Program for Project {
    const NAME: &'static str = "project";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let weight = self.weight.at(site);
        for first in (0..self.count).step_by(RECORD) {
            let record: [_; 2 * RECORD] = site.read(Input(0), first / RECORD, Shift::HERE);
            for index in first..self.count.min(first + RECORD) {
                let (value, Slot(slot)) = (Complex::at(&record, index - first) * weight, self.sums(index));
                site.reduce(Reduction::SliceSums, Slot(slot), value.re);
                site.reduce(Reduction::SliceSums, Slot(slot + self.weight.extents[3]), value.im);
            }
        }
    }
}

crate::instantiate!(Mesons, Nucleon, Overlap, Project);
