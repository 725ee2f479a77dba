//! The part of a Wilson-type operator that stays on its site, and how a hop's result is combined with it:
//!
//! ```text
//! A   = d + clover + i a γ₅ τ₃ − b τ₁
//! A⁻¹ = (d + clover − i a γ₅ τ₃ + b τ₁) / ((d + clover)² + a² − b²)
//! ```
//!
//! d is 1 except beside open boundaries. The τ act on the flavours of a doublet; one flavour has τ₃ = 1 and b = 0.
//! `A†` is A with −a.

use crate::{
    Input, Kernel, Output, Program, Site,
    clover::{Blocks, INVERSE, TERM},
    spinor::{Quark, Spinor},
};
use field_formats::{
    geometry::{Shift, Step, TIME},
    lane::Lane,
};

/// Where the constants of a Wilson-type kernel are.
pub mod constants {
    /// The weight of the hopped spinor, followed by those of x and z.
    pub const WEIGHTS: usize = 0;
    /// a, followed by b.
    pub const TWIST: usize = 3;
    /// d on the first and last slices of open boundaries, on the second, and on the last but one.
    pub const EDGES: usize = 5;
    /// The weight of the hops in space.
    pub const SPATIAL_HOP: usize = 8;
    /// Each axis's complex phase.
    pub const PHASES: usize = 9;
    /// How many there are.
    pub const COUNT: usize = 17;
}

/// Which parts A has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct SiteTerm {
    pub clover: bool,
    /// Whether there is an a, or a b.
    pub twisted: bool,
    pub doublet: bool,
    pub open: bool,
}

/// d, a and b at one site.
pub(crate) struct Scalars<L> {
    pub diagonal: L,
    pub twist: L,
    pub splitting: L,
}

impl SiteTerm {
    /// `edge` on the first and last time slices, and `inside` between them.
    #[inline(always)]
    pub(crate) fn at_edges<S: Site>(site: &S, edge: S::Lane, inside: S::Lane) -> S::Lane {
        site.near_end(Step::forward(TIME), 1, edge, site.near_end(Step::backward(TIME), 1, edge, inside))
    }

    #[inline(always)]
    pub(crate) fn scalars<S: Site>(self, site: &S) -> Scalars<S::Lane> {
        let (mut diagonal, twist) = (site.literal(1.0), constants::TWIST);
        let (mut twist, mut splitting) = (site.constant(twist), site.constant(twist + 1));
        if self.open {
            diagonal = site.near_end(Step::backward(TIME), 2, site.constant(constants::EDGES + 1), diagonal);
            diagonal = site.near_end(Step::forward(TIME), 2, site.constant(constants::EDGES + 2), diagonal);
            diagonal = Self::at_edges(site, site.constant(constants::EDGES), diagonal);
            twist = Self::at_edges(site, site.literal(0.0), twist);
            splitting = Self::at_edges(site, site.literal(0.0), splitting);
        }
        Scalars { diagonal, twist, splitting }
    }

    /// `A ψ`, or with a `sign` of −1 the numerator of `A⁻¹`. A doublet's other flavour is read from `source`.
    #[inline(always)]
    fn times<S: Site>(self, site: &mut S, fields: Fields, psi: Spinor<S::Lane>, sign: f64) -> Spinor<S::Lane> {
        let (Scalars { diagonal, twist, splitting }, sign) = (self.scalars(site), site.literal(sign));
        let mut sum = psi.scale(diagonal);
        if self.clover {
            sum = Blocks(fields.term, TERM).mul_add(site, &psi, sum);
        }
        if self.twisted {
            let tau3 = if self.doublet {
                site.layer().mul_add(site.literal(-2.0), site.literal(1.0))
            } else {
                site.literal(1.0)
            };
            sum = psi.times_i_gamma5().scale_add(twist * tau3 * sign, sum);
        }
        if self.doublet {
            sum = Quark(site.read(fields.source, 0, Shift::NEXT_LAYER)).scale_add(-splitting * sign, sum);
        }
        sum
    }

    /// `A⁻¹ ψ`.
    #[inline(always)]
    fn solve<S: Site>(self, site: &mut S, fields: Fields, psi: Spinor<S::Lane>) -> Spinor<S::Lane> {
        let psi = if self.twisted { self.times(site, fields, psi, -1.0) } else { psi };
        if self.clover {
            return Blocks(Input(fields.term.0 + 1), INVERSE).mul_add(site, &psi, psi);
        }
        let Scalars { diagonal: d, twist: a, splitting: b } = self.scalars(site);
        psi.scale(site.literal(1.0) / if self.twisted { d * d + a * a - b * b } else { d })
    }
}

#[derive(Clone, Copy)]
struct Fields {
    source: Input,
    /// The clover term, which its inverse follows.
    term: Input,
}

/// Where A acts in `out = w₀ φ + w₁ x + w₂ z`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Placement {
    /// Nowhere.
    #[default]
    Nowhere,
    /// `A x` takes the place of x.
    OnX,
    /// `A⁻¹ φ` takes the place of φ.
    InverseOnResult,
}

/// `out = w₀ φ + w₁ x + w₂ z`, with A in one place. Without operands there are no weights.
///
/// It reads the operands, then the clover term and its inverse if it needs them. As a program of its own, it reads φ
/// before those; a hop puts its links and ψ there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Combination {
    /// How many of x and z there are.
    pub operands: usize,
    /// See [`Placement`].
    pub placement: Placement,
    /// The parts of A.
    pub term: SiteTerm,
}

impl Combination {
    /// Writes the output. The inputs start after `source`, which holds φ if there are two flavours to mix.
    #[inline(always)]
    pub(crate) fn write<S: Site>(self, site: &mut S, source: Input, mut sum: Spinor<S::Lane>) {
        let (first, weights) = (source.0 + 1, constants::WEIGHTS);
        let term = Input(first + self.operands);
        if self.placement == Placement::InverseOnResult {
            site.section("the inverse of the site term");
            sum = self.term.solve(site, Fields { source, term }, sum);
        }
        if self.operands > 0 {
            site.section("the operands");
            sum = sum.scale(site.constant(weights));
        }
        for operand in 0..self.operands {
            let source = Input(first + operand);
            let mut x = Spinor::read(site, source);
            if operand == 0 && self.placement == Placement::OnX {
                x = self.term.times(site, Fields { source, term }, x, 1.0);
            }
            sum = x.scale_add(site.constant(weights + 1 + operand), sum);
        }
        site.section("the result");
        sum.write(site, Output(0));
    }
}

impl Program for Combination {
    const NAME: &'static str = "site_term";

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let phi = Spinor::read(site, Input(0));
        self.write(site, Input(0), phi);
    }
}

crate::instantiate!(Combination);
