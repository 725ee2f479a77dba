//! Flexible GCR. An iteration is `z = P r`, `q = A z`, `Overlap` and `Remove` for each earlier pair of z and q, then
//! `Overlap` with r and the step of [`Gcr::Step`]. It resumes as [CG](super::cg::Cg::Resume) does.

use super::{METHOD, RESIDUAL, end_iteration, inverse};
use crate::{Column, Input, Kernel, Output, Program, Reduction, Site, Slot, spinor::Quark};

const FACTOR: Slot = METHOD;
const NORM: Slot = Slot(METHOD.0 + 3);

/// The steps, with their `inputs → outputs`.
#[derive(Clone, Copy, Hash)]
pub enum Gcr {
    /// `a, b`: the factor is `a† b / |a|²`.
    Overlap,
    /// `earlier q, earlier z → q, z`: subtracts the factor times each from each.
    Remove,
    /// `q, z → r, x`: subtracts the factor times q from r, and adds it times z to x.
    Step,
}

impl Program for Gcr {
    const NAME: &'static str = "gcr";

    crate::on_any_record!();

    fn finish<C: Column>(&self, column: &mut C) {
        match self {
            Self::Overlap => column.set_complex(FACTOR, column.get_complex(FACTOR).scale(inverse(column.get(NORM)))),
            Self::Step => end_iteration(column),
            Self::Remove => {}
        }
    }
}

impl Gcr {
    #[inline(always)]
    fn on<S: Site, const N: usize>(&self, site: &mut S) {
        let (a, b) = (Quark::<_, N>::read(site, Input(0)), Quark::read(site, Input(1)));
        if let Self::Overlap = self {
            site.complex_sum(FACTOR, a.dot(&b));
            return site.reduce(Reduction::Sum, NORM, a.norm_sqr());
        }
        let (factor, is_step) = (site.complex_scalar(FACTOR), matches!(self, Self::Step));
        let first = a.mul_add(-factor, Quark::read_output(site, Output(0)));
        let second = b.mul_add(if is_step { factor } else { -factor }, Quark::read_output(site, Output(1)));
        first.write(site, Output(0));
        second.write(site, Output(1));
        if is_step {
            site.reduce(Reduction::Sum, RESIDUAL, first.norm_sqr());
        }
    }
}

crate::instantiate!(Gcr);
