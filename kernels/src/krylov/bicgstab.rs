//! Flexible BiCGStab. With a preconditioner P, or without one the identity, an iteration is
//! `y = P p`, `v = A y`, `Alpha`, `HalfStep`, `z = P r`, `t = A z`, `Omega` and `FullStep`.

use super::{METHOD, RESCALE, RESIDUAL, SCALE, end_iteration, inverse, ratio};
use crate::{Column, Input, Kernel, Output, Program, Reduction, Site, Slot, spinor::Quark};

const ALPHA: Slot = METHOD;
const BETA: Slot = Slot(METHOD.0 + 2);
const OMEGA: Slot = Slot(METHOD.0 + 4);
/// `shadow† r` at the start of the iteration.
const RHO: Slot = Slot(METHOD.0 + 6);
const DOT: Slot = Slot(METHOD.0 + 8);
const SHADOW_R: Slot = Slot(METHOD.0 + 10);
const SHADOW_T: Slot = Slot(METHOD.0 + 12);
const NORM: Slot = Slot(METHOD.0 + 14);

const SHADOW: Input = Input(0);
const R: Output = Output(0);
const X: Output = Output(1);
const P: Output = Output(2);

/// The steps, with their `inputs → outputs`.
#[derive(Clone, Copy, Hash)]
pub enum Bicgstab {
    /// `shadow, true residual → r, x, p`: replaces r, also within p, and clears x.
    Resume,
    /// `shadow, v`: `α = ρ / shadow† v`.
    Alpha,
    /// `v → r`: `r −= α v`.
    HalfStep,
    /// `shadow, t, r`: `ω = t† r / |t|²`, and β from what ρ will be.
    Omega,
    /// `shadow, t, v, [y, z] → r, x, p`: `x += α y + ω z`, `r −= ω t` and `p = r + β (p − ω v)`.
    FullStep {
        /// Whether y and z are given, or are p and r.
        preconditioned: bool,
    },
}

impl Program for Bicgstab {
    const NAME: &'static str = "bicgstab";

    crate::on_any_record!();

    fn finish<C: Column>(&self, column: &mut C) {
        match self {
            Self::Alpha => column.set_complex(ALPHA, ratio(column.get_complex(RHO), column.get_complex(DOT))),
            Self::Omega => {
                let omega = column.get_complex(DOT).scale(inverse(column.get(NORM)));
                let [rho, alpha, r, t] = [RHO, ALPHA, SHADOW_R, SHADOW_T].map(|slot| column.get_complex(slot));
                column.set_complex(OMEGA, omega);
                column.set_complex(BETA, ratio(r - omega * t, rho) * ratio(alpha, omega));
            }
            Self::FullStep { .. } => end_iteration(column),
            Self::Resume | Self::HalfStep => {}
        }
    }
}

impl Bicgstab {
    #[inline(always)]
    fn on<S: Site, const N: usize>(&self, site: &mut S) {
        let first = Quark::<_, N>::read(site, SHADOW);
        match *self {
            Self::Resume => {
                let r = Quark::read(site, Input(1)).scale(site.scalar(SCALE));
                let rest = Quark::read_output(site, R).scale_add(site.literal(-1.0), Quark::read_output(site, P));
                Quark([site.literal(0.0); N]).write(site, X);
                rest.scale_add(site.scalar(RESCALE), r).write(site, P);
                store_residual(site, first, r);
            }
            Self::Alpha => {
                let v = Quark::read(site, Input(1));
                site.complex_sum(DOT, first.dot(&v));
            }
            Self::HalfStep => {
                first.mul_add(-site.complex_scalar(ALPHA), Quark::read_output(site, R)).write(site, R);
            }
            Self::Omega => {
                let (t, r) = (Quark::<_, N>::read(site, Input(1)), Quark::read(site, Input(2)));
                site.complex_sum(DOT, t.dot(&r));
                site.complex_sum(SHADOW_R, first.dot(&r));
                site.complex_sum(SHADOW_T, first.dot(&t));
                site.reduce(Reduction::Sum, NORM, t.norm_sqr());
            }
            Self::FullStep { preconditioned } => {
                let (r, p) = (Quark::read_output(site, R), Quark::read_output(site, P));
                let (y, z) =
                    if preconditioned { (Quark::read(site, Input(3)), Quark::read(site, Input(4))) } else { (p, r) };
                let (alpha, omega) = (site.complex_scalar(ALPHA), site.complex_scalar(OMEGA));
                let x = z.mul_add(omega, y.mul_add(alpha, Quark::read_output(site, X)));
                let r = Quark::read(site, Input(1)).mul_add(-omega, r);
                let p = Quark::read(site, Input(2)).mul_add(-omega, p).mul_add(site.complex_scalar(BETA), r);
                x.write(site, X);
                p.write(site, P);
                store_residual(site, first, r);
            }
        }
    }
}

#[inline(always)]
fn store_residual<S: Site, const N: usize>(site: &mut S, shadow: Quark<S::Lane, N>, r: Quark<S::Lane, N>) {
    r.write(site, R);
    site.complex_sum(RHO, shadow.dot(&r));
    site.reduce(Reduction::Sum, RESIDUAL, r.norm_sqr());
}

crate::instantiate!(Bicgstab);
