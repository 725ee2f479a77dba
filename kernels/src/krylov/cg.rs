//! Conjugate gradients, plain or on the normal equations. Both update `r = b − A x` itself, so the residual which
//! falls is the one that the tolerance speaks of. With a preconditioner P, an iteration is:
//!
//! ```text
//! plain    z = P r       Beta(z, r)  Direction  y = p    q = A y  Alpha(y, r, q)  Step
//! normal   z = P† A† r   Beta(z)     Direction  y = P p  q = A y  Alpha(q, r)     Step
//! ```

use super::{METHOD, RESCALE, RESIDUAL, SCALE, end_iteration, inverse};
use crate::{Column, Input, Kernel, Output, Program, Reduction, Site, Slot, spinor::Quark};

const ALPHA: Slot = METHOD;
const BETA: Slot = Slot(METHOD.0 + 1);
/// The sum that β was last made from.
const OLD_NORM: Slot = Slot(METHOD.0 + 2);
const NORM: Slot = Slot(METHOD.0 + 3);
const DOT: Slot = Slot(METHOD.0 + 4);

/// Which equations are solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Equations {
    /// `A x = b`, for a Hermitian and positive A.
    Plain,
    /// `A† A x = A† b`.
    Normal,
}

/// The steps, with their `inputs → outputs`.
#[derive(Clone, Copy, Hash)]
pub enum Cg {
    /// `true residual → r, x`: replaces r and clears x.
    Resume,
    /// `z, [r]`: β is `z† r` or `|z|²`, over its last value.
    Beta(Equations),
    /// `z → p`: `p = z + β p`.
    Direction,
    /// `y, r, q` or `q, r`: α is `Re y† r / y† q` or `Re q† r / |q|²`, the best step whatever rounding has done.
    Alpha(Equations),
    /// `y, q → r, x`: `x += α y` and `r −= α q`.
    Step,
}

impl Program for Cg {
    const NAME: &'static str = "cg";

    crate::on_any_record!();

    fn finish<C: Column>(&self, column: &mut C) {
        match self {
            // Rescaling r multiplies the next β by the square of the factor, and p needs the factor once.
            Self::Resume => column.set(OLD_NORM, column.get(OLD_NORM) * column.get(RESCALE)),
            Self::Beta(_) => {
                column.set(BETA, column.get(NORM) * inverse(column.get(OLD_NORM)));
                column.set(OLD_NORM, column.get(NORM));
            }
            Self::Alpha(_) => column.set(ALPHA, column.get(DOT) * inverse(column.get(NORM))),
            Self::Step => end_iteration(column),
            Self::Direction => {}
        }
    }
}

impl Cg {
    #[inline(always)]
    fn on<S: Site, const N: usize>(&self, site: &mut S) {
        let first = Quark::<_, N>::read(site, Input(0));
        match *self {
            Self::Resume => {
                Quark([site.literal(0.0); N]).write(site, Output(1));
                let r = first.scale(site.scalar(SCALE));
                store_residual(site, r);
            }
            Self::Beta(equations) => {
                let other = if equations == Equations::Plain { Quark::read(site, Input(1)) } else { first };
                site.reduce(Reduction::Sum, NORM, first.dot(&other).re);
            }
            Self::Direction => {
                let (z, p) = (first, Quark::read_output(site, Output(0)));
                p.scale_add(site.scalar(BETA), z).write(site, Output(0));
            }
            Self::Alpha(equations) => {
                let r = Quark::read(site, Input(1));
                let q = if equations == Equations::Plain { Quark::read(site, Input(2)) } else { first };
                site.reduce(Reduction::Sum, DOT, first.dot(&r).re);
                site.reduce(Reduction::Sum, NORM, first.dot(&q).re);
            }
            Self::Step => {
                let (y, q, alpha) = (first, Quark::<_, N>::read(site, Input(1)), site.scalar(ALPHA));
                let (r, x) = (Quark::read_output(site, Output(0)), Quark::read_output(site, Output(1)));
                y.scale_add(alpha, x).write(site, Output(1));
                store_residual(site, q.scale_add(-alpha, r));
            }
        }
    }
}

#[inline(always)]
fn store_residual<S: Site, const N: usize>(site: &mut S, r: Quark<S::Lane, N>) {
    r.write(site, Output(0));
    site.reduce(Reduction::Sum, RESIDUAL, r.norm_sqr());
}

crate::instantiate!(Cg);
