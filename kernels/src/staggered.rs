//! The staggered hop, with the near links X and for an improved action the long links L:
//!
//! ```text
//! (D χ)(x) = Σ_μ η_μ(x) [ X_μ(x) χ(x+μ) − X_μ(x−μ)† χ(x−μ) + L_μ(x) χ(x+3μ) − L_μ(x−3μ)† χ(x−3μ) ]
//! ```
//!
//! η_μ is −1 to the sum of the coordinates before μ.

use crate::{
    Input, Kernel, Output, Program, Site,
    boundary::{Factor, Wrap},
    links::Links,
    matrix,
    spinor::{ColourVector, Quark},
};
use field_formats::{
    complex::Complex,
    compression::Compression,
    geometry::{Shift, Step},
    lane::Lane,
};

/// Where the constants are, beside the [phases](crate::site_term::constants::PHASES).
pub mod constants {
    /// The weight of the near hops, followed by that of the long ones.
    pub const HOPS: usize = 0;
    /// The weight of the operand.
    pub const OPERAND: usize = 2;
}

/// `out = w₁ (near hops) + w₃ (long hops) + w x`.
///
/// The inputs are χ, the near links, and of the long links, their phases and x those that there are.
#[derive(Clone, Copy, Hash)]
pub struct StaggeredHop {
    /// How the near links are packed.
    pub near: Compression,
    /// How the long links are packed.
    pub long: Option<Compression>,
    /// Whether each long link is in SU(3), times a phase that is kept apart; see [`Kind::Phases`](crate::Kind::Phases).
    pub phased: bool,
    /// One for each axis. None may be open.
    pub wraps: [Wrap; 4],
    /// The axes whose extent is 2, which three steps can wrap around twice.
    pub thin: [bool; 4],
    /// Whether there is an x.
    pub operand: bool,
}

const CHI: Input = Input(0);
const PHASES: Input = Input(3);

impl Program for StaggeredHop {
    const NAME: &'static str = "staggered_hop";

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (mut total, kinds) = (Quark::<_, 6>::zero(site), 1 + usize::from(self.long.is_some()));
        for kind in 0..kinds {
            let links = Links(Input(1 + kind), self.long.filter(|_| kind == 1).unwrap_or(self.near));
            let (mut sum, mut eta) = (Quark::zero(site), site.literal(1.0));
            for axis in 0..4 {
                for direction in 0..2 {
                    self.add_hop(site, &mut sum, links, (Step { axis, forward: direction == 0 }, 1 + 2 * kind), eta);
                }
                eta = site.if_odd(axis, -eta, eta);
            }
            total = sum.scale_add(site.constant(constants::HOPS + kind), total);
        }
        site.section("the result");
        if self.operand {
            let x = Quark::read(site, Input(1 + kinds + usize::from(self.phased)));
            total = x.scale_add(site.constant(constants::OPERAND), total);
        }
        total.write(site, Output(0));
    }
}

impl StaggeredHop {
    /// Adds `± η U χ` from the site that is one or three steps away.
    #[inline(always)]
    fn add_hop<S: Site>(
        &self,
        site: &mut S,
        sum: &mut Quark<S::Lane, 6>,
        links: Links,
        (step, steps): (Step, usize),
        eta: S::Lane,
    ) {
        site.section(format_args!("hop from {steps} steps along {step}"));
        let there = if steps == 1 { step.into() } else { Shift::HERE.then(step).then(step).then(step) };
        let start = if step.forward { Shift::HERE } else { there };
        let link = links.at(site, step.axis, start);
        let link = if step.forward { link } else { matrix::adjoint(&link) };

        let (chi, norm) = site.read_scaled::<6>(CHI, 0, there);
        let wrap = self.wraps[step.axis];
        let mut factor = Factor::real(norm * if step.forward { eta } else { -eta }).across(site, wrap, step, steps);
        if steps == 3 && self.thin[step.axis] {
            factor = factor.across(site, wrap, step, 1);
        }
        if steps == 3 && self.phased {
            let im = site.read::<4>(PHASES, 0, start)[step.axis];
            factor = factor.turned(step, Complex { re: (-im).mul_add(im, site.literal(1.0)).sqrt(), im });
        }
        sum.add_to_spin(0, factor.turn(ColourVector::at(&chi, 0)).transport(&link), factor.weight);
        site.settle(sum);
    }
}

crate::instantiate!(StaggeredHop);
