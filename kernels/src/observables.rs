//! Measurements of the links alone, which have 18 reals here.

use crate::{Input, Kernel, Output, Program, Reduction, Site, Slot, flow::algebra, links::Links, matrix};
use field_formats::{
    complex::Complex,
    compression::{Compression, Matrix, Rows18},
    geometry::{Shift, TIME},
    lane::Lane,
    unroll,
};

const LINKS: Links = Links(Input(0), Compression::Rows18);

/// Sums over the plane kt and the plane ij that is dual to it, for this k. With Q a plane's four leaves and
/// `F = (Q − Q†) / 8` less its trace, the slots from [`Self::FIRST`] on get `Re tr Q` for ij and for kt, `−tr F²` for
/// each, and `−tr F_ij F_kt`.
#[derive(Hash)]
pub struct DualPlanes(pub usize);

impl DualPlanes {
    /// Where the five sums start.
    pub const FIRST: Slot = Slot(1);
}

impl Program for DualPlanes {
    const NAME: &'static str = "dual_planes";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (k, mut sums) = (self.0, [site.literal(0.0); 5]);
        let mut fields = [matrix::zero(site.literal(0.0)); 2];
        for (plane, axes) in [[(k + 1) % 3, (k + 2) % 3], [k, TIME]].into_iter().enumerate() {
            let leaves = LINKS.leaves(site, axes);
            (sums[plane], fields[plane]) = (leaves[0][0].re + leaves[1][1].re + leaves[2][2].re, algebra(&leaves));
        }
        for (index, [a, b]) in [[0, 0], [1, 1], [0, 1]].into_iter().enumerate() {
            for (row, column) in matrix::entries::<3>() {
                sums[2 + index] = sums[2 + index] + (fields[a][row][column] * fields[b][row][column].conj()).re;
            }
            sums[2 + index] = sums[2 + index] * site.literal(1.0 / 16.0);
        }
        for (index, sum) in sums.into_iter().enumerate() {
            site.reduce(Reduction::Sum, Slot(Self::FIRST.0 + index), sum);
        }
    }
}

/// Joins two lines in time, each a field of one matrix a site: `out(x) = first(x) second(x + n t)`, for this n.
#[derive(Hash)]
pub struct JoinLines(pub i8);

impl Program for JoinLines {
    const NAME: &'static str = "join_lines";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let first = Rows18::expand(&site.read(Input(0), 0, Shift::HERE));
        let second = Rows18::expand(&site.read(Input(1), 0, Shift([0, 0, 0, self.0, 0])));
        site.write(Output(0), 0, Rows18::compress(&matrix::product(&first, &second)));
    }
}

/// The squares of how far a link is from SU(3): of the length of `U U† − 1`, and of `|det U − 1|`.
#[inline(always)]
pub fn defects<L: Lane>(link: &Matrix<L>) -> [L; 2] {
    let (mut excess, one) = (matrix::product(link, &matrix::adjoint(link)), link[0][0].re.literal(1.0));
    unroll!(i in [0, 1, 2] => excess[i][i].re = excess[i][i].re - one);
    let mut length = one.literal(0.0);
    for entry in excess.as_flattened() {
        length = length + entry.norm_sqr();
    }
    let [a, b, c] = unroll!(row in [0, 1, 2] => crate::spinor::ColourVector(link[row]));
    [length, (a.cross(b).contract(c) - Complex { re: one, im: one.literal(0.0) }).norm_sqr()]
}

/// Finds the largest of the first of the [`defects`] along each axis, in the slots from [`Self::FIRST`] on.
#[derive(Hash)]
pub struct WorstLinks;

impl WorstLinks {
    /// Where the four results start.
    pub const FIRST: Slot = Slot(1);
}

impl Program for WorstLinks {
    const NAME: &'static str = "worst_links";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        for axis in 0..4 {
            let [defect, _] = defects(&LINKS.at(site, axis, Shift::HERE));
            site.reduce(Reduction::Max, Slot(Self::FIRST.0 + axis), defect);
        }
    }
}

crate::instantiate!(DualPlanes, JoinLines, WorstLinks);
