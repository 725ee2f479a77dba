//! Cutting a lattice into equal boxes, one for each rank.

use crate::geometry::{Coordinates, Dims, GeometryError, Lattice};
use std::{array::from_fn, fmt, str::FromStr};

/// The ranks along x, y, z and t. They are numbered as sites are, x fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid(pub Dims);

/// Ranks that cannot share a lattice in the way that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub struct GridError {
    pub lattice: Lattice,
    pub ranks: usize,
    pub asked: Option<Grid>,
}

impl Grid {
    /// Every grid of `ranks` ranks that leaves even extents, the best first.
    ///
    /// The best has the least surface. A cut along x counts double, since its faces are scattered through memory and
    /// a GPU cannot hide their exchange; among the others, the later axis is the better.
    pub fn all(lattice: Lattice, ranks: usize) -> Vec<Self> {
        let extents = lattice.extents();
        let mut grids = vec![[1; 4]];
        for (axis, extent) in extents.into_iter().enumerate() {
            let cuts = divisors(extent / 2);
            let with = |grid: [usize; 4]| cuts.iter().map(move |&n| from_fn(|a| if a == axis { n } else { grid[a] }));
            grids = grids.into_iter().flat_map(with).filter(|g| ranks.is_multiple_of(g.iter().product())).collect();
        }
        grids.retain(|grid| grid.iter().product::<usize>() == ranks);
        let surface = |grid: &[usize; 4]| -> f64 {
            let cut = (0..4).filter(|&axis| grid[axis] > 1);
            cut.map(|axis| [2.0, 1.1, 1.05, 1.0][axis] * grid[axis] as f64 / extents[axis] as f64).sum()
        };
        grids.sort_by(|a, b| surface(a).total_cmp(&surface(b)));
        grids.into_iter().flat_map(Dims::new).map(Self).collect()
    }

    /// The first of [`Self::all`].
    pub fn best(lattice: Lattice, ranks: usize) -> Result<Self, GridError> {
        Self::all(lattice, ranks).first().copied().ok_or(GridError { lattice, ranks, asked: None })
    }

    /// This grid, if it is among [`Self::all`].
    pub fn require(self, lattice: Lattice, ranks: usize) -> Result<Self, GridError> {
        let divides = (0..4).all(|axis| lattice.extents()[axis].is_multiple_of(2 * self.0.extents()[axis]));
        if divides && self.0.volume() == ranks {
            Ok(self)
        } else {
            Err(GridError { lattice, ranks, asked: Some(self) })
        }
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Grid {
    type Err = GeometryError;

    fn from_str(text: &str) -> Result<Self, GeometryError> {
        text.parse().map(Self)
    }
}

impl fmt::Display for GridError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const LISTED: usize = 8;
        let Self { lattice, ranks, asked } = *self;
        match asked {
            Some(grid) if grid.0.volume() != ranks => {
                write!(f, "the grid {grid} is for {} ranks, and the job has {ranks}", grid.0.volume())?
            }
            Some(grid) => write!(f, "the grid {grid} does not divide the {lattice} lattice into even extents")?,
            None => write!(f, "no grid of {ranks} ranks divides the {lattice} lattice into even extents")?,
        }
        let mut grids = Grid::all(lattice, ranks);
        if grids.is_empty() {
            // A number of ranks has a grid just if it divides the number of 2⁴ cells.
            let counts = divisors(lattice.volume() / 16);
            let (fewer, more) = counts.split_at(counts.partition_point(|&count| count < ranks));
            grids.extend(fewer.last().into_iter().chain(more.first()).flat_map(|&count| Grid::best(lattice, count)));
        }
        let with_ranks = |grid: &Grid| match grid.0.volume() {
            other if other != ranks => format!("{grid} on {other}"),
            _ => grid.to_string(),
        };
        write!(f, "; grids that fit: {}", grids.iter().take(LISTED).map(with_ranks).collect::<Vec<_>>().join(", "))
    }
}

/// In ascending order.
fn divisors(number: usize) -> Vec<usize> {
    let small = (1..=number.isqrt()).filter(|&divisor| number.is_multiple_of(divisor));
    let large = small.clone().rev().map(|divisor| number / divisor).filter(|&divisor| divisor > number.isqrt());
    small.chain(large).collect()
}

/// One rank's box of a lattice. Its extents and its origin are even, so a site has the same parity in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Part {
    /// The lattice that the ranks share.
    pub whole: Lattice,
    /// The extents of each box.
    pub local: Lattice,
    /// How the boxes lie.
    pub grid: Grid,
    /// The box's first site, in the whole lattice.
    pub origin: Coordinates,
    /// The axes along which sites beyond the box come in messages. Along the others the box wraps around.
    pub split: [bool; 4],
}

impl Part {
    /// All of a lattice.
    pub fn whole(lattice: Lattice) -> Self {
        Self::new(lattice, Grid(Dims::new([1; 4]).expect("one site is a lattice")), 0, [false; 4])
    }

    /// The grid must divide the lattice.
    pub(super) fn new(whole: Lattice, grid: Grid, rank: usize, looped: [bool; 4]) -> Self {
        let (cuts, place) = (grid.0.extents(), grid.0.coordinates(rank));
        let local = Lattice::new(from_fn(|axis| whole.extents()[axis] / cuts[axis])).expect("the grid was checked");
        let origin = from_fn(|axis| place[axis] * local.extents()[axis]);
        Self { whole, local, grid, origin, split: from_fn(|axis| cuts[axis] > 1 || looped[axis]) }
    }

    /// The part of another rank.
    pub fn of_rank(self, rank: usize) -> Self {
        Self::new(self.whole, self.grid, rank, self.split)
    }

    /// Where a site of the box is in the whole lattice.
    #[inline]
    pub fn global(&self, site: Coordinates) -> Coordinates {
        from_fn(|axis| self.origin[axis] + site[axis])
    }

    /// The rank that holds a site of the whole lattice, and where the site is in that rank's box.
    pub fn locate(&self, site: Coordinates) -> (usize, Coordinates) {
        let extents = self.local.extents();
        (self.grid.0.index(from_fn(|axis| site[axis] / extents[axis])), from_fn(|axis| site[axis] % extents[axis]))
    }

    /// The rank whose box is some boxes away from this one, wrapping around.
    pub fn rank_at(&self, boxes: [isize; 4]) -> usize {
        let (cuts, extents) = (self.grid.0.extents(), self.local.extents());
        let moved = |axis: usize| (self.origin[axis] / extents[axis]) as isize + boxes[axis];
        self.grid.0.index(from_fn(|axis| moved(axis).rem_euclid(cuts[axis] as isize) as usize))
    }
}

impl From<Lattice> for Part {
    fn from(lattice: Lattice) -> Self {
        Self::whole(lattice)
    }
}
