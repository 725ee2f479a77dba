//! Reading, repacking and comparing links.

use crate::{Input, Kernel, Output, Program, Reduction, Site, Slot};
use field_formats::{
    compression::{Compression, Matrix, Rows12, Rows18},
    geometry::Step,
    lane::Lane,
    unroll,
};

#[inline(always)]
fn read<S: Site>(site: &mut S, links: Input, packing: Compression, axis: usize, at: Option<Step>) -> Matrix<S::Lane> {
    match packing {
        Compression::Rows18 => Rows18::expand(&site.read(links, axis, at)),
        Compression::Rows12 => Rows12::expand(&site.read(links, axis, at)),
    }
}

/// The matrix that carries a field from one step away to this site: `U_μ(x)` forward, `U_μ(x − μ)†` backward.
#[inline(always)]
pub fn transporter<S: Site>(site: &mut S, links: Input, packing: Compression, step: Step) -> Matrix<S::Lane> {
    if step.forward {
        read(site, links, packing, step.axis, None)
    } else {
        let link = read(site, links, packing, step.axis, Some(step));
        unroll!(row in [0, 1, 2] => unroll!(column in [0, 1, 2] => link[column][row].conj()))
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

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        for axis in 0..4 {
            let link = read(site, Input(0), self.from, axis, None);
            match self.to {
                Compression::Rows18 => site.write(Output(0), axis, Rows18::compress(&link)),
                Compression::Rows12 => site.write(Output(0), axis, Rows12::compress(&link)),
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

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let mut worst = site.literal(0.0);
        for axis in 0..4 {
            let [a, b] = unroll!(i in [0, 1] => Rows18::compress(&read(site, Input(i), self.0[i], axis, None)));
            for i in 0..18 {
                worst = worst.max((a[i] - b[i]).abs());
            }
        }
        site.reduce(Reduction::Max, Self::WORST, worst);
    }
}

crate::instantiate!(Repack, Deviation);
