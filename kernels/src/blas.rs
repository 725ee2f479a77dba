//! Linear algebra on spinor fields. Coefficients and results are each column's own scalars.

use crate::{Input, Kernel, Output, Program, Reduction, Site, Slot, spinor::Quark};
use field_formats::{geometry::TIME, lane::Lane};

const X: Input = Input(0);
const Y: Output = Output(0);

/// The elementwise operations, from the input x to the output y.
#[derive(Clone, Copy, Hash)]
pub enum Update {
    /// `y = 0`, with no input.
    Clear,
    /// `y = x`, in y's format.
    Copy,
    /// `y = a x`, for a real a.
    Scale(Slot),
    /// `y = a x + b y`, for complex a and b.
    Axpby(Slot, Slot),
    /// `y = w(t) y`, with no input, for real weights in consecutive slots.
    WeighSlices(Slot),
    /// `y = a x + b z + c y`, with z a second input, for three real constants.
    Combine,
    /// Makes each real of y uniform between −1 and 1, with no input.
    Noise,
}

impl Program for Update {
    const NAME: &'static str = "update";

    crate::on_any_record!();
}

impl Update {
    #[inline(always)]
    fn on<S: Site, const N: usize>(&self, site: &mut S) {
        let y = match *self {
            Self::Clear => Quark([site.literal(0.0); N]),
            Self::Copy => Quark::<_, N>::read(site, X),
            Self::Scale(a) => Quark::read(site, X).scale(site.scalar(a)),
            Self::Axpby(a, b) => {
                let by = Quark::read_output(site, Y).mul_add(site.complex_scalar(b), Quark::zero(site));
                Quark::read(site, X).mul_add(site.complex_scalar(a), by)
            }
            Self::WeighSlices(first) => Quark::read_output(site, Y).scale(site.scalar_along(TIME, first)),
            Self::Combine => {
                let cy = Quark::read_output(site, Y).scale(site.constant(2));
                let sum = Quark::read(site, Input(1)).scale_add(site.constant(1), cy);
                Quark::read(site, X).scale_add(site.constant(0), sum)
            }
            Self::Noise => {
                let mut y = Quark::zero(site);
                for (draw, reals) in y.0.chunks_mut(4).enumerate() {
                    reals.copy_from_slice(&site.uniform(draw as u32)[..reals.len()]);
                }
                y.scale_add(site.literal(2.0), Quark([site.literal(-1.0); N]))
            }
        };
        y.write(site, Y);
    }
}

/// The reductions of an input x, and the slots where their results start.
#[derive(Clone, Copy, Hash)]
pub enum Measure {
    /// `x† y`, where y is a second input.
    Dot(Slot),
    /// `|x|²`.
    NormSqr(Slot),
    /// `|x|²` on each time slice.
    SliceNormsSqr(Slot),
    /// The largest absolute value of a stored real, which cannot overflow or underflow, and in the next slot `|x|²`.
    Largest(Slot),
}

impl Program for Measure {
    const NAME: &'static str = "measure";
    const ONLY_F64: bool = true;

    crate::on_any_record!();
}

impl Measure {
    #[inline(always)]
    fn on<S: Site, const N: usize>(&self, site: &mut S) {
        let x = Quark::<_, N>::read(site, X);
        match *self {
            Self::Dot(slot) => {
                let y = Quark::read(site, Input(1));
                site.complex_sum(slot, x.dot(&y));
            }
            Self::NormSqr(slot) => site.reduce(Reduction::Sum, slot, x.norm_sqr()),
            Self::SliceNormsSqr(first) => site.reduce(Reduction::SliceSums, first, x.norm_sqr()),
            Self::Largest(slot) => {
                let mut largest = site.literal(0.0);
                for real in x.0 {
                    largest = largest.max(real.abs());
                }
                site.reduce(Reduction::Max, slot, largest);
                site.reduce(Reduction::Sum, slot.next(), x.norm_sqr());
            }
        }
    }
}

crate::instantiate!(Update, Measure);
