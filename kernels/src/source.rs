//! Making sources, and smearing quarks.

use crate::{
    Input, Kernel, Output, Program, Site, Slot,
    boundary::{Factor, Wrap},
    links::Links,
    site_term::constants,
    spinor::{ColourVector, Quark, Spinor},
};
use field_formats::{
    complex::Complex,
    compression::Compression,
    geometry::{Shift, Step},
    lane::Lane,
    unroll,
};

/// A function of the site that is a product of one complex factor for each axis, such as a wave or a Gaussian.
///
/// The factors are scalars, from [`Self::FIRST`] on: for each axis, all its real parts and then its imaginary ones.
#[derive(Clone, Copy, Hash)]
pub struct Separable {
    /// Those of the whole lattice.
    pub extents: [usize; 4],
}

impl Separable {
    /// Where the factors start.
    pub const FIRST: Slot = Slot(1);

    /// The slot after the factors.
    pub fn end(&self) -> Slot {
        Slot(Self::FIRST.0 + 2 * self.extents.iter().sum::<usize>())
    }

    #[inline(always)]
    pub(crate) fn at<S: Site>(&self, site: &S) -> Complex<S::Lane> {
        let (mut product, mut first) = (Complex { re: site.literal(1.0), im: site.literal(0.0) }, Self::FIRST.0);
        for (axis, extent) in self.extents.into_iter().enumerate() {
            let [re, im] = unroll!(start in [first, first + extent] => site.scalar_along(axis, Slot(start)));
            (product, first) = (product * Complex { re, im }, first + 2 * extent);
        }
        product
    }
}

/// Writes colour vectors: the profile, times the three real scalars that follow it, and with `noise` a random sign.
#[derive(Hash)]
#[allow(missing_docs)]
pub struct Draw {
    pub profile: Separable,
    pub noise: bool,
}

impl Program for Draw {
    const NAME: &'static str = "draw_source";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (mut value, Slot(colours)) = (self.profile.at(site), self.profile.end());
        if self.noise {
            value = value.scale(site.uniform(0)[0].if_less(site.literal(0.5), site.literal(-1.0), site.literal(1.0)));
        }
        let mut record = [site.literal(0.0); 6];
        unroll!(colour in [0, 1, 2] => value.scale(site.scalar(Slot(colours + colour))).put(&mut record, colour));
        site.write(Output(0), 0, record);
    }
}

/// From three [joined](crate::Kind::Joined) colour vectors to spinors. A column's real scalars weigh the three
/// vectors, from [`Self::COLOURS`] on, and then give its four spins.
#[derive(Hash)]
pub struct Spread;

impl Spread {
    /// Where the weights start.
    pub const COLOURS: Slot = Slot(1);
}

impl Program for Spread {
    const NAME: &'static str = "spread_source";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (mut vector, mut spinor) = (Quark::<_, 6>::zero(site), Spinor::zero(site));
        for colour in 0..3 {
            let weight = site.scalar(Slot(Self::COLOURS.0 + colour));
            vector = Quark(site.read(Input(0), colour, Shift::HERE)).scale_add(weight, vector);
        }
        for spin in 0..4 {
            spinor.add_to_spin(spin, vector.spin(0), site.scalar(Slot(Self::COLOURS.0 + 3 + spin)));
        }
        spinor.write(site, Output(0));
    }
}

/// `out = a Σ_i [U_i(x) ψ(x+i) + U_i(x−i)† ψ(x−i)] + b ψ(x)` over the axes of space, from links of 18 reals and ψ.
/// a and b are the [weights](constants::WEIGHTS).
#[derive(Hash)]
pub struct Diffuse(pub [Wrap; 3]);

impl Diffuse {
    #[inline(always)]
    fn on<S: Site, const N: usize>(&self, site: &mut S) {
        let mut sum = Quark::<_, N>::read(site, Input(1)).scale(site.constant(constants::WEIGHTS + 1));
        for &step in &Step::all()[..6] {
            let link = Links(Input(0), Compression::Rows18).transporter(site, step);
            let factor = Factor::real(site.constant(constants::WEIGHTS)).across(site, self.0[step.axis], step, 1);
            let psi: [_; N] = site.read(Input(1), 0, step.into());
            for spin in 0..N / 6 {
                sum.add_to_spin(spin, factor.turn(ColourVector::at(&psi, spin).transport(&link)), factor.weight);
            }
        }
        sum.write(site, Output(0));
    }
}

impl Program for Diffuse {
    const NAME: &'static str = "diffuse";
    const ONLY_F64: bool = true;

    crate::on_any_record!();
}

crate::instantiate!(Draw, Spread, Diffuse);
