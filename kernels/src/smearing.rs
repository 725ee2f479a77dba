//! The steps from which fat and long links are made. Links have 18 reals here.

use crate::{
    Input, Kernel, Output, Program, Reduction, Site, Slot,
    links::Links,
    matrix,
    unitary::{nearest_unitary, split_phase, times},
};
use field_formats::{
    complex::Complex,
    compression::{Compression, Rows18},
    geometry::{Shift, Step},
    lane::Lane,
};

const FIRST: Links = Links(Input(0), Compression::Rows18);

/// Wraps a field X of one matrix a site, which runs along the first axis, in links along the second:
///
/// ```text
/// out = a out + b U_μ(x) + c U_ν(x) X(x+ν) U_ν(x+μ)† + d U_ν(x−ν)† X(x−ν) U_ν(x−ν+μ)
/// ```
///
/// The inputs are U and X, and the constants a to d.
#[derive(Clone, Copy, Hash)]
pub struct Staple(pub usize, pub usize);

impl Program for Staple {
    const NAME: &'static str = "staple";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (Self(mu, nu), zero) = (*self, matrix::zero(site.literal(0.0)));
        let mut sum = matrix::scale_add(&Rows18::expand(&site.read_output(Output(0), 0)), site.constant(0), zero);
        sum = matrix::scale_add(&FIRST.at(site, mu, Shift::HERE), site.constant(1), sum);
        for side in 0..2 {
            let aside = Step { axis: nu, forward: side == 0 };
            let middle = Rows18::expand(&site.read(Input(1), 0, aside.into()));
            let there = matrix::product(&FIRST.transporter(site, aside), &middle);
            let ahead = Shift::from(Step::forward(mu));
            let back = FIRST.at(site, nu, if aside.forward { ahead } else { ahead.then(aside) });
            let staple = matrix::product(&there, &if aside.forward { matrix::adjoint(&back) } else { back });
            sum = matrix::scale_add(&staple, site.constant(2 + side), sum);
        }
        site.write(Output(0), 0, Rows18::compress(&sum));
    }
}

/// What is done to all four links of a site.
#[derive(Clone, Copy, Hash)]
pub enum EachLink {
    /// Writes the product of three links in a row.
    Straight,
    /// Writes the link times the constant.
    Scale,
    /// Finds the largest squared length of a row, in [`Self::LARGEST`].
    Measure,
    /// Writes the link without the cube root of its determinant's phase, and that root as a second output.
    SplitPhase,
}

impl EachLink {
    /// Where [`Self::Measure`] leaves its result.
    pub const LARGEST: Slot = Slot(1);
}

impl Program for EachLink {
    const NAME: &'static str = "each_link";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (mut largest, mut sines) = (site.literal(0.0), [site.literal(0.0); 4]);
        for (axis, sine) in sines.iter_mut().enumerate() {
            let steps = [Step::forward(axis); 3];
            let mut link = FIRST.path(site, &steps[..if matches!(self, Self::Straight) { 3 } else { 1 }]);
            match self {
                Self::Straight => {}
                Self::Scale => link = times(&link, Complex { re: site.constant(0), im: site.literal(0.0) }),
                Self::Measure => {
                    link.iter().for_each(|[a, b, c]| largest = largest.max(a.norm_sqr() + b.norm_sqr() + c.norm_sqr()));
                    continue;
                }
                Self::SplitPhase => {
                    let (special, root) = split_phase(&link);
                    (link, *sine) = (special, root.im);
                }
            }
            site.write(Output(0), axis, Rows18::compress(&link));
        }
        match self {
            Self::Measure => site.reduce(Reduction::Max, Self::LARGEST, largest),
            Self::SplitPhase => site.write(Output(1), 0, sines),
            Self::Straight | Self::Scale => {}
        }
    }
}

/// Copies a field of [`Kind::Phases`](crate::Kind::Phases), in the output's format.
#[derive(Hash)]
pub struct CopyPhases;

impl Program for CopyPhases {
    const NAME: &'static str = "copy_phases";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let sines: [_; 4] = site.read(Input(0), 0, Shift::HERE);
        site.write(Output(0), 0, sines);
    }
}

/// Replaces the one matrix at each site of the output by the [`nearest_unitary`] one.
#[derive(Hash)]
pub struct ProjectUnitary;

impl Program for ProjectUnitary {
    const NAME: &'static str = "project_unitary";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let x = Rows18::expand(&site.read_output(Output(0), 0));
        site.write(Output(0), 0, Rows18::compress(&nearest_unitary(x)));
    }
}

crate::instantiate!(Staple, EachLink, CopyPhases, ProjectUnitary);
