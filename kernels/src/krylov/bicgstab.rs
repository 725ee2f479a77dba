//! BiCGStab. An iteration is `Direction`, `v = A p`, `Alpha`, `HalfStep`, `t = A r`, `Omega` and `FullStep`.

use super::{METHOD, RESIDUAL, SCALE, end_iteration, inverse, ratio};
use crate::{Column, Input, Kernel, Output, Program, Reduction, Site, Slot, spinor::Spinor};

const ALPHA: Slot = METHOD;
const BETA: Slot = Slot(METHOD.0 + 2);
const OMEGA: Slot = Slot(METHOD.0 + 4);
/// `shadow† r`.
const RHO: Slot = Slot(METHOD.0 + 6);
/// The value of ρ that α was last made from.
const OLD_RHO: Slot = Slot(METHOD.0 + 8);
const DOT: Slot = Slot(METHOD.0 + 10);
const NORM: Slot = Slot(METHOD.0 + 12);

/// The steps, with their `inputs → outputs`.
#[derive(Clone, Copy, Hash)]
pub enum Bicgstab {
    /// `true residual, shadow → r, x`: replaces r and clears x. ρ changes units with r, so β converts p to them.
    Resume,
    /// `r, v → p`: `p = r + β (p − ω v)`.
    Direction,
    /// `shadow, v`: `α = ρ / shadow† v`.
    Alpha,
    /// `v → r`: `r −= α v`.
    HalfStep,
    /// `t, r`: `ω = t† r / |t|²`.
    Omega,
    /// `p, shadow, t → r, x`: `x += α p + ω r`, then `r −= ω t`.
    FullStep,
}

impl Program for Bicgstab {
    const NAME: &'static str = "bicgstab";

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let first = Spinor::read(site, Input(0));
        match self {
            Self::Resume => {
                Spinor([site.literal(0.0); 24]).write(site, Output(1));
                let r = first.scale(site.scalar(SCALE));
                store_residual(site, r);
            }
            Self::Direction => {
                let (r, v, p) = (first, Spinor::read(site, Input(1)), Spinor::read_output(site, Output(0)));
                let p = v.mul_add(-site.complex_scalar(OMEGA), p).mul_add(site.complex_scalar(BETA), r);
                p.write(site, Output(0));
            }
            Self::Alpha => {
                let (shadow, v) = (first, Spinor::read(site, Input(1)));
                site.complex_sum(DOT, shadow.dot(&v));
            }
            Self::HalfStep => {
                let (v, r) = (first, Spinor::read_output(site, Output(0)));
                v.mul_add(-site.complex_scalar(ALPHA), r).write(site, Output(0));
            }
            Self::Omega => {
                let (t, r) = (first, Spinor::read(site, Input(1)));
                site.complex_sum(DOT, t.dot(&r));
                site.reduce(Reduction::Sum, NORM, t.norm_sqr());
            }
            Self::FullStep => {
                let (p, t) = (first, Spinor::read(site, Input(2)));
                let (r, x) = (Spinor::read_output(site, Output(0)), Spinor::read_output(site, Output(1)));
                let (alpha, omega) = (site.complex_scalar(ALPHA), site.complex_scalar(OMEGA));
                r.mul_add(omega, p.mul_add(alpha, x)).write(site, Output(1));
                store_residual(site, t.mul_add(-omega, r));
            }
        }
    }

    fn finish<C: Column>(&self, column: &mut C) {
        match self {
            Self::Alpha => {
                let rho = column.get_complex(RHO);
                column.set_complex(ALPHA, ratio(rho, column.get_complex(DOT)));
                column.set_complex(OLD_RHO, rho);
            }
            Self::Omega => column.set_complex(OMEGA, column.get_complex(DOT).scale(inverse(column.get(NORM)))),
            Self::Resume => update_beta(column),
            Self::FullStep => {
                update_beta(column);
                end_iteration(column);
            }
            Self::Direction | Self::HalfStep => {}
        }
    }
}

#[inline(always)]
fn store_residual<S: Site>(site: &mut S, r: Spinor<S::Lane>) {
    let shadow = Spinor::read(site, Input(1));
    r.write(site, Output(0));
    site.complex_sum(RHO, shadow.dot(&r));
    site.reduce(Reduction::Sum, RESIDUAL, r.norm_sqr());
}

fn update_beta<C: Column>(column: &mut C) {
    let [rho, old_rho, alpha, omega] = [RHO, OLD_RHO, ALPHA, OMEGA].map(|slot| column.get_complex(slot));
    column.set_complex(BETA, ratio(rho, old_rho) * ratio(alpha, omega));
}

crate::instantiate!(Bicgstab);
