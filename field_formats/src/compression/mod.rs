//! Link compression: which reals of a 3×3 matrix are stored, and how the rest come back.

mod rows8;

use crate::{complex::Complex, lane::Lane, unroll};
pub use rows8::Rows8;
use std::fmt;

/// A 3×3 matrix over a lane, indexed `[row][column]`.
pub type Matrix<L> = [[Complex<L>; 3]; 3];

/// How many reals of a link are stored, chosen at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compression {
    /// See [`Rows18`].
    Rows18,
    /// See [`Rows12`].
    Rows12,
    /// See [`Rows8`].
    Rows8,
}

/// All three rows. Holds any matrix.
#[derive(Clone, Copy, Debug)]
pub struct Rows18;

/// The first two rows. Holds SU(3) matrices and zero.
#[derive(Clone, Copy, Debug)]
pub struct Rows12;

impl From<Rows18> for Compression {
    fn from(_: Rows18) -> Self {
        Self::Rows18
    }
}

impl From<Rows12> for Compression {
    fn from(_: Rows12) -> Self {
        Self::Rows12
    }
}

impl From<Rows8> for Compression {
    fn from(_: Rows8) -> Self {
        Self::Rows8
    }
}

impl Compression {
    /// Every choice, widest first.
    pub const ALL: [Self; 3] = [Self::Rows18, Self::Rows12, Self::Rows8];

    /// The number of reals stored.
    pub const fn reals(self) -> usize {
        match self {
            Self::Rows18 => 18,
            Self::Rows12 => 12,
            Self::Rows8 => 8,
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} reals", self.reals())
    }
}

#[inline(always)]
fn row<L: Lane>(reals: &[L], row: usize) -> [Complex<L>; 3] {
    unroll!(column in [0, 1, 2] => Complex::at(reals, 3 * row + column))
}

#[inline(always)]
fn first_rows<L: Lane, const N: usize>(link: &Matrix<L>) -> [L; N] {
    let mut reals = [link[0][0].re; N];
    for entry in 0..N / 2 {
        link[entry / 3][entry % 3].put(&mut reals, entry);
    }
    reals
}

/// The SU(3) matrix whose first rows are `a` and `b`.
#[inline(always)]
fn with_third_row<L: Lane>(a: [Complex<L>; 3], b: [Complex<L>; 3]) -> Matrix<L> {
    let c = unroll!(k in [0, 1, 2] => {
        let (i, j) = ((k + 1) % 3, (k + 2) % 3);
        a[i].mul_add(b[j], -a[j] * b[i]).conj()
    });
    [a, b, c]
}

impl Rows18 {
    /// The reals to store.
    #[inline(always)]
    pub fn compress<L: Lane>(link: &Matrix<L>) -> [L; 18] {
        first_rows(link)
    }

    /// The link that the reals stand for.
    #[inline(always)]
    pub fn expand<L: Lane>(reals: &[L; 18]) -> Matrix<L> {
        [row(reals, 0), row(reals, 1), row(reals, 2)]
    }
}

impl Rows12 {
    /// The reals to store.
    #[inline(always)]
    pub fn compress<L: Lane>(link: &Matrix<L>) -> [L; 12] {
        first_rows(link)
    }

    /// The link that the reals stand for: its third row is the conjugate of the cross product of the first two.
    #[inline(always)]
    pub fn expand<L: Lane>(reals: &[L; 12]) -> Matrix<L> {
        with_third_row(row(reals, 0), row(reals, 1))
    }
}
