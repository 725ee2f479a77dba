//! Conjugate gradients on `A†A x = A†b`, in the form that updates `r = b − A x` itself, so that the residual which
//! falls is the one that the tolerance speaks of.
//!
//! An iteration is `z = A† r`, `Beta`, `Direction`, `q = A p`, `Alpha` and `Step`.

use super::{METHOD, RESCALE, RESIDUAL, SCALE, end_iteration, inverse};
use crate::{Column, Input, Kernel, Output, Program, Reduction, Site, Slot, spinor::Spinor};

const ALPHA: Slot = METHOD;
const BETA: Slot = Slot(METHOD.0 + 1);
/// The value of `|z|²` that β was last made from.
const OLD_NORM: Slot = Slot(METHOD.0 + 2);
const NORM: Slot = Slot(METHOD.0 + 3);
const DOT: Slot = Slot(METHOD.0 + 4);

/// The steps, with their `inputs → outputs`.
#[derive(Clone, Copy, Hash)]
pub enum Cg {
    /// `true residual → r, x`: replaces r and clears x.
    Resume,
    /// `z`: `β = |z|² / |old z|²`.
    Beta,
    /// `z → p`: `p = z + β p`.
    Direction,
    /// `q, r`: `α = Re q† r / |q|²`, which cannot raise `|r|` whatever the rounding has done.
    Alpha,
    /// `p, q → r, x`: `x += α p` and `r −= α q`.
    Step,
}

impl Program for Cg {
    const NAME: &'static str = "cg";

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let first = Spinor::read(site, Input(0));
        match self {
            Self::Resume => {
                Spinor([site.literal(0.0); 24]).write(site, Output(1));
                let r = first.scale(site.scalar(SCALE));
                store_residual(site, r);
            }
            Self::Beta => site.reduce(Reduction::Sum, NORM, first.norm_sqr()),
            Self::Direction => {
                let (z, p) = (first, Spinor::read_output(site, Output(0)));
                p.scale_add(site.scalar(BETA), z).write(site, Output(0));
            }
            Self::Alpha => {
                let (q, r) = (first, Spinor::read(site, Input(1)));
                site.reduce(Reduction::Sum, DOT, q.dot(&r).re);
                site.reduce(Reduction::Sum, NORM, q.norm_sqr());
            }
            Self::Step => {
                let (p, q, alpha) = (first, Spinor::read(site, Input(1)), site.scalar(ALPHA));
                let (r, x) = (Spinor::read_output(site, Output(0)), Spinor::read_output(site, Output(1)));
                p.scale_add(alpha, x).write(site, Output(1));
                store_residual(site, q.scale_add(-alpha, r));
            }
        }
    }

    fn finish<C: Column>(&self, column: &mut C) {
        match self {
            // Rescaling r multiplies the next β by the square of the factor, and p needs the factor once.
            Self::Resume => column.set(OLD_NORM, column.get(OLD_NORM) * column.get(RESCALE)),
            Self::Beta => {
                column.set(BETA, column.get(NORM) * inverse(column.get(OLD_NORM)));
                column.set(OLD_NORM, column.get(NORM));
            }
            Self::Alpha => column.set(ALPHA, column.get(DOT) * inverse(column.get(NORM))),
            Self::Step => end_iteration(column),
            Self::Direction => {}
        }
    }
}

#[inline(always)]
fn store_residual<S: Site>(site: &mut S, r: Spinor<S::Lane>) {
    r.write(site, Output(0));
    site.reduce(Reduction::Sum, RESIDUAL, r.norm_sqr());
}

crate::instantiate!(Cg);
