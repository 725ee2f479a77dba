//! Extents, sites, parities and directions. Axes always run x, y, z, t.

use std::{array::from_fn, fmt, ops::Deref, str::FromStr};

/// The names of the four axes, in order.
pub const AXES: [char; 4] = ['x', 'y', 'z', 't'];

/// Which axes some letters such as `xyz` name, if they name any and nothing else.
pub fn parse_axes(letters: &str) -> Option<[bool; 4]> {
    let known = !letters.is_empty() && letters.chars().all(|letter| AXES.contains(&letter));
    known.then(|| AXES.map(|axis| letters.contains(axis)))
}

/// The index of the time axis.
pub const TIME: usize = 3;

/// A site's x, y, z and t.
pub type Coordinates = [usize; 4];

/// Extents or coordinates that describe no lattice or no site of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum GeometryError {
    #[error("the {axis} extent is zero")]
    ZeroExtent { axis: char },
    #[error("the {axis} extent is {extent}, but even-odd lattices need even extents")]
    OddExtent { axis: char, extent: usize },
    #[error("a lattice of {}x{}x{}x{} exceeds the limit of 2^31 sites", .0[0], .0[1], .0[2], .0[3])]
    TooLarge([usize; 4]),
    #[error("`{0}` is not four extents in the order x, y, z, t, such as 16x16x16x32")]
    Syntax(String),
    #[error("the site {site:?} is outside the {dims} lattice; coordinates count from 0 in the order x, y, z, t")]
    Outside { site: Coordinates, dims: Dims },
}

/// Four positive extents. Sites are numbered lexicographically, x fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dims([usize; 4]);

impl Dims {
    /// The most sites a lattice may have; kernels number them in 32 bits.
    pub const MAX_VOLUME: usize = 1 << 31;

    /// Fails on a zero extent or more than [`Self::MAX_VOLUME`] sites.
    pub fn new(extents: [usize; 4]) -> Result<Self, GeometryError> {
        if let Some(axis) = extents.iter().position(|&extent| extent == 0) {
            return Err(GeometryError::ZeroExtent { axis: AXES[axis] });
        }
        match extents.into_iter().try_fold(1, usize::checked_mul) {
            Some(volume) if volume <= Self::MAX_VOLUME => Ok(Self(extents)),
            _ => Err(GeometryError::TooLarge(extents)),
        }
    }

    /// The extents along x, y, z and t.
    pub fn extents(self) -> [usize; 4] {
        self.0
    }

    /// The number of sites.
    pub fn volume(self) -> usize {
        self.0.iter().product()
    }

    /// The lexicographic index of a site inside the lattice.
    pub fn index(self, [x, y, z, t]: Coordinates) -> usize {
        x + self.0[0] * (y + self.0[1] * (z + self.0[2] * t))
    }

    /// Like [`Self::index`], for coordinates that may lie outside.
    pub fn checked_index(self, site: Coordinates) -> Result<usize, GeometryError> {
        let inside = (0..4).all(|axis| site[axis] < self.0[axis]);
        if inside { Ok(self.index(site)) } else { Err(GeometryError::Outside { site, dims: self }) }
    }

    /// The site with a lexicographic index.
    pub fn coordinates(self, mut index: usize) -> Coordinates {
        from_fn(|axis| {
            let coordinate = index % self.0[axis];
            index /= self.0[axis];
            coordinate
        })
    }

    /// The site one step away, wrapping around.
    pub fn neighbour(self, mut site: Coordinates, step: Step) -> Coordinates {
        let (at, last) = (site[step.axis], self.0[step.axis] - 1);
        site[step.axis] = match step.forward {
            true if at == last => 0,
            true => at + 1,
            false if at == 0 => last,
            false => at - 1,
        };
        site
    }

    /// The site at the end of a shift, wrapping around.
    pub fn shifted(self, site: Coordinates, shift: Shift) -> Coordinates {
        from_fn(|axis| (site[axis] as isize + isize::from(shift.0[axis])).rem_euclid(self.0[axis] as isize) as usize)
    }
}

impl fmt::Display for Dims {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z, t] = self.0;
        write!(f, "{x}x{y}x{z}x{t}")
    }
}

impl FromStr for Dims {
    type Err = GeometryError;

    fn from_str(text: &str) -> Result<Self, GeometryError> {
        let extents: Option<Vec<usize>> = text.split(['x', 'X', '×', ',']).map(|n| n.trim().parse().ok()).collect();
        Self::new(extents.and_then(|all| all.try_into().ok()).ok_or_else(|| GeometryError::Syntax(text.into()))?)
    }
}

/// [`Dims`] that are all even, so that every step joins an even site to an odd one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lattice(Dims);

impl Lattice {
    /// Fails on an odd or zero extent, naming the axis.
    pub fn new(extents: [usize; 4]) -> Result<Self, GeometryError> {
        Dims::new(extents)?.try_into()
    }

    /// The extents, without the promise that they are even.
    pub fn dims(self) -> Dims {
        self.0
    }
}

impl TryFrom<Dims> for Lattice {
    type Error = GeometryError;

    fn try_from(dims: Dims) -> Result<Self, GeometryError> {
        match dims.0.iter().position(|extent| extent % 2 == 1) {
            Some(axis) => Err(GeometryError::OddExtent { axis: AXES[axis], extent: dims.0[axis] }),
            None => Ok(Self(dims)),
        }
    }
}

impl Deref for Lattice {
    type Target = Dims;

    fn deref(&self) -> &Dims {
        &self.0
    }
}

impl fmt::Display for Lattice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Lattice {
    type Err = GeometryError;

    fn from_str(text: &str) -> Result<Self, GeometryError> {
        text.parse::<Dims>()?.try_into()
    }
}

/// Whether x + y + z + t is even or odd.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Parity {
    Even,
    Odd,
}

impl Parity {
    /// Even, then odd.
    pub const BOTH: [Self; 2] = [Self::Even, Self::Odd];

    /// The parity of a site.
    pub fn of(site: Coordinates) -> Self {
        Self::BOTH[site.iter().sum::<usize>() % 2]
    }

    /// The parity of the neighbours.
    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// The sites that a field covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Sites {
    Even,
    Odd,
    All,
}

impl Sites {
    /// The parities among these sites, even first.
    pub fn parities(self) -> &'static [Parity] {
        match self {
            Self::Even => &[Parity::Even],
            Self::Odd => &[Parity::Odd],
            Self::All => &Parity::BOTH,
        }
    }

    /// Whether the sites of one parity are among these.
    pub fn contains(self, parity: Parity) -> bool {
        self.parities().contains(&parity)
    }
}

impl From<Parity> for Sites {
    fn from(parity: Parity) -> Self {
        [Self::Even, Self::Odd][parity as usize]
    }
}

impl fmt::Display for Sites {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["even sites", "odd sites", "all sites"][*self as usize])
    }
}

/// One of the eight steps to a nearest neighbour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// 0 to 3 for x, y, z and t.
    pub axis: usize,
    /// Towards larger coordinates.
    pub forward: bool,
}

impl Step {
    /// The step to `site + axis`.
    pub const fn forward(axis: usize) -> Self {
        Self { axis, forward: true }
    }

    /// The step to `site − axis`.
    pub const fn backward(axis: usize) -> Self {
        Self { axis, forward: false }
    }

    /// The step back.
    pub const fn reversed(self) -> Self {
        Self { axis: self.axis, forward: !self.forward }
    }

    /// +x, −x, +y, −y, +z, −z, +t, −t.
    pub fn all() -> [Self; 8] {
        from_fn(|index| Self { axis: index / 2, forward: index % 2 == 0 })
    }

    /// The position in [`Self::all`].
    pub const fn index(self) -> usize {
        2 * self.axis + !self.forward as usize
    }
}

/// The way from a site to one nearby: steps along x, y, z and t, and through the layers of a field that has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shift(pub [i8; 5]);

impl Shift {
    /// The site itself.
    pub const HERE: Self = Self([0; 5]);
    /// The same site in the next layer, wrapping around: the other flavour of a doublet.
    pub const NEXT_LAYER: Self = Self([0, 0, 0, 0, 1]);

    /// Whether it ends on the site where it starts, in whatever layer.
    #[inline(always)]
    pub const fn stays(self) -> bool {
        self.bytes() == 0
    }

    /// One more step.
    #[inline(always)]
    pub const fn then(self, step: Step) -> Self {
        let (bytes, at) = (self.bytes(), 8 * step.axis);
        let steps = (bytes >> at) as i8 + if step.forward { 1 } else { -1 };
        let [x, y, z, t] = (bytes & !(0xff << at) | (steps as u8 as u32) << at).to_le_bytes();
        Self([x as i8, y as i8, z as i8, t as i8, self.0[4]])
    }

    /// The steps along the axes, a byte each. A path whose axes are known only at run time then stays in a register.
    #[inline(always)]
    const fn bytes(self) -> u32 {
        u32::from_le_bytes([self.0[0] as u8, self.0[1] as u8, self.0[2] as u8, self.0[3] as u8])
    }

    /// Whether it ends on the other parity.
    #[inline(always)]
    pub const fn is_odd(self) -> bool {
        (self.bytes() & 0x0101_0101).count_ones() % 2 == 1
    }

    /// The step that this is, if it is just one.
    #[inline(always)]
    pub const fn as_step(self) -> Option<Step> {
        let axis = self.bytes().trailing_zeros() as usize / 8 % 4;
        match self.bytes() >> (8 * axis) {
            steps @ (1 | 0xff) => Some(Step { axis, forward: steps == 1 }),
            _ => None,
        }
    }
}

impl From<Step> for Shift {
    #[inline(always)]
    fn from(step: Step) -> Self {
        Self::HERE.then(step)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.forward { '+' } else { '-' }, AXES[self.axis])
    }
}
