//! Reading, repacking and comparing links.

use crate::{Input, Kernel, Output, Program, Reduction, Site, Slot, matrix};
use field_formats::{
    compression::{Compression, Matrix, Rows8, Rows12, Rows18},
    geometry::{Shift, Step},
    lane::Lane,
    unroll,
};

/// An input that holds links, and how they are compressed.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Links(pub Input, pub Compression);

impl Links {
    /// `U_axis` at a site nearby.
    #[inline(always)]
    pub fn at<S: Site>(self, site: &mut S, axis: usize, at: Shift) -> Matrix<S::Lane> {
        match self.1 {
            Compression::Rows18 => Rows18::expand(&site.read(self.0, axis, at)),
            Compression::Rows12 => Rows12::expand(&site.read(self.0, axis, at)),
            Compression::Rows8 => Rows8::expand(&site.read(self.0, axis, at)),
        }
    }

    /// The matrix that carries a field from one step away to this site: `U_μ(x)` forward, `U_μ(x − μ)†` backward.
    #[inline(always)]
    pub fn transporter<S: Site>(self, site: &mut S, step: Step) -> Matrix<S::Lane> {
        if step.forward {
            self.at(site, step.axis, Shift::HERE)
        } else {
            let link = self.at(site, step.axis, step.into());
            unroll!(row in [0, 1, 2] => unroll!(column in [0, 1, 2] => link[column][row].conj()))
        }
    }

    /// The product of the links along a path from this site, which has at least one step.
    #[inline(always)]
    pub fn path<S: Site>(self, site: &mut S, steps: &[Step]) -> Matrix<S::Lane> {
        let (mut product, mut at) = (matrix::zero(site.literal(0.0)), Shift::HERE);
        for (index, &step) in steps.iter().enumerate() {
            let link = self.at(site, step.axis, if step.forward { at } else { at.then(step) });
            let link = if step.forward { link } else { matrix::adjoint(&link) };
            product = if index == 0 { link } else { matrix::product(&product, &link) };
            at = at.then(step);
        }
        product
    }

    /// The sum of the four plaquettes in a plane that start here, all oriented from the first axis to the second.
    #[inline(always)]
    pub fn leaves<S: Site>(self, site: &mut S, axes: [usize; 2]) -> Matrix<S::Lane> {
        let ([mut a, mut b], mut sum) = (axes.map(Step::forward), matrix::zero(site.literal(0.0)));
        for _ in 0..4 {
            sum = matrix::scale_add(&self.path(site, &[a, b, a.reversed(), b.reversed()]), site.literal(1.0), sum);
            (a, b) = (b, a.reversed());
        }
        sum
    }
}

/// Writes its input with another compression, and in the output's format.
#[derive(Hash)]
#[allow(missing_docs)]
pub struct Repack {
    pub from: Compression,
    pub to: Compression,
}

impl Program for Repack {
    const NAME: &'static str = "repack_links";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        for axis in 0..4 {
            let link = Links(Input(0), self.from).at(site, axis, Shift::HERE);
            match self.to {
                Compression::Rows18 => site.write(Output(0), axis, Rows18::compress(&link)),
                Compression::Rows12 => site.write(Output(0), axis, Rows12::compress(&link)),
                Compression::Rows8 => site.write(Output(0), axis, Rows8::compress(&link)),
            }
        }
    }
}

/// Finds the largest difference between a real of one input and that of the other, given their compressions.
#[derive(Hash)]
pub struct Deviation(pub [Compression; 2]);

impl Deviation {
    /// Where the result goes.
    pub const WORST: Slot = Slot(1);
}

impl Program for Deviation {
    const NAME: &'static str = "link_deviation";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let mut worst = site.literal(0.0);
        for axis in 0..4 {
            let [a, b] =
                unroll!(i in [0, 1] => Rows18::compress(&Links(Input(i), self.0[i]).at(site, axis, Shift::HERE)));
            for i in 0..18 {
                worst = worst.max((a[i] - b[i]).abs());
            }
        }
        site.reduce(Reduction::Max, Self::WORST, worst);
    }
}

/// Writes each link of 18 reals from one step along its own axis.
#[derive(Hash)]
#[allow(missing_docs)]
pub struct Slide {
    pub forward: bool,
}

impl Program for Slide {
    const NAME: &'static str = "slide_links";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        for axis in 0..4 {
            let link: [S::Lane; 18] = site.read(Input(0), axis, Step { axis, forward: self.forward }.into());
            site.write(Output(0), axis, link);
        }
    }
}

crate::instantiate!(Repack, Deviation, Slide);
