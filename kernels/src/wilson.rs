//! The Wilson hop:
//!
//! ```text
//! (D ψ)(x) = Σ_μ [ (1 − γ_μ) U_μ(x) ψ(x+μ) + (1 + γ_μ) U_μ(x−μ)† ψ(x−μ) ]
//! ```
//!
//! Its adjoint exchanges the two projectors. Spinors are in the stored basis, where γt = diag(1, 1, −1, −1).

use crate::{
    AnyFormat, Input, Kernel, Kind, Program, ProgramError, Shape, Signature, Site,
    boundary::{Factor, Wrap},
    clover,
    cuda::Recording,
    links::Links,
    site_term::{Combination, SiteTerm, constants},
    spinor::{ColourVector, GAMMA, Projector, Spinor},
};
use field_formats::{
    compression::Compression,
    geometry::{Step, TIME},
    ranks::Part,
    unroll,
};

/// Whether an operator is applied as it is, or as its adjoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Dagger {
    No,
    Yes,
}

/// `D ψ`, and what is made of it in the same pass over memory.
///
/// The inputs are the links, ψ and those of the combination; for the constants, see [`constants`].
#[derive(Clone, Copy, Hash)]
pub struct WilsonHop {
    /// How the links are packed.
    pub compression: Compression,
    /// One for each axis.
    pub wraps: [Wrap; 4],
    /// Whether to apply `D†` instead.
    pub dagger: Dagger,
    /// Whether the hops in space have a weight.
    pub anisotropic: bool,
    /// What is written. It cannot put the inverse site term of a doublet on the result, since that mixes two hops.
    pub combination: Combination,
}

const LINKS: Input = Input(0);
const PSI: Input = Input(1);
const USUAL_WRAPS: [Wrap; 4] = [Wrap::Plain, Wrap::Plain, Wrap::Plain, Wrap::Sign];

impl Program for WilsonHop {
    const NAME: &'static str = "wilson_hop";

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let mut sum = Spinor::zero(site);
        // Both arms do the same. A CPU compiles all variants as one, and in the first the usual choices are constants.
        if (self.compression, self.wraps) == (Compression::Rows12, USUAL_WRAPS) {
            Self { compression: Compression::Rows12, wraps: USUAL_WRAPS, ..*self }.add_hops(site, &mut sum);
        } else {
            self.add_hops(site, &mut sum);
        }
        if self.wraps[TIME] == Wrap::Open {
            sum = sum.scale(SiteTerm::at_edges(site, site.literal(0.0), site.literal(1.0)));
        }
        self.combination.write(site, PSI, sum);
    }
}

impl WilsonHop {
    /// `out = D ψ`, periodic in space and antiperiodic in time.
    pub fn plain(compression: Compression, dagger: Dagger) -> Self {
        Self { compression, wraps: USUAL_WRAPS, dagger, anisotropic: false, combination: Combination::default() }
    }

    /// What a GPU would run for links and spinors in these formats. It needs no fields.
    pub fn recording(
        self,
        part: impl Into<Part>,
        links: AnyFormat,
        spinors: AnyFormat,
        columns: usize,
    ) -> Result<Recording, ProgramError> {
        let spinor = Shape { kind: Kind::Spinor, format: spinors, columns };
        let mut inputs = vec![Shape { kind: Kind::Links(self.compression), format: links.links(), columns: 1 }];
        inputs.resize(2 + self.combination.operands, spinor);
        if self.combination.term.clover {
            inputs.extend([clover::TERM, clover::INVERSE].map(|kind| Shape { kind, format: links, columns: 1 }));
        }
        let signature = Signature { part: part.into(), precision: spinors.precision(), inputs, outputs: vec![spinor] };
        Recording::new(&self.kernel(), &signature)
    }

    #[inline(always)]
    fn add_hops<S: Site>(&self, site: &mut S, sum: &mut Spinor<S::Lane>) {
        unroll!(axis in [0, 1, 2, 3] => {
            if axis == TIME && self.anisotropic {
                *sum = sum.scale(site.constant(constants::SPATIAL_HOP));
            }
            // A loop, since eight hops in a row overflow a CPU's cache of decoded instructions.
            for direction in 0..2 {
                let step = Step { axis, forward: direction == 0 };
                match step.forward == (self.dagger == Dagger::Yes) {
                    // Along time the sign picks the spins, whose indices must be constants.
                    true if axis == TIME => self.add_hop(site, sum, step, true),
                    false if axis == TIME => self.add_hop(site, sum, step, false),
                    plus => self.add_hop(site, sum, step, plus),
                }
            }
        });
    }

    /// Adds `(1 ± γ_μ) U ψ` from one neighbour. The projector has rank two, so only two spins meet the link.
    #[inline(always)]
    fn add_hop<S: Site>(&self, site: &mut S, sum: &mut Spinor<S::Lane>, step: Step, plus: bool) {
        site.section(format_args!("hop from {step}"));
        let projector = Projector { axis: step.axis, plus };
        let link = Links(LINKS, self.compression).transporter(site, step);
        let (half, norm) = site.read_projected(PSI, step, projector);
        let factor = Factor::real(norm).across(site, self.wraps[step.axis], step, 1);
        let (weight, sign) = (factor.weight, site.literal(if projector.plus { 1.0 } else { -1.0 }));
        unroll!(upper in [0, 1] => {
            let carried = factor.turn(ColourVector::at(&half, upper)).transport(&link);
            match step.axis {
                // 1 + γt is twice the upper spins, and 1 − γt twice the lower.
                TIME if projector.plus => sum.add_to_spin(upper, carried, weight + weight),
                TIME => sum.add_to_spin(upper + 2, carried, weight + weight),
                axis => {
                    let (lower, phase) = GAMMA[axis][upper];
                    sum.add_to_spin(upper, carried, weight);
                    sum.add_to_spin(lower, carried.turn(phase.conj()), weight * sign);
                }
            }
            site.settle(sum);
        });
    }
}

crate::instantiate!(WilsonHop);
