//! The sixteen products of gamma matrices.

use crate::spinor::{GAMMA, Spinor};
use field_formats::{
    complex::{Complex, Phase},
    geometry::{AXES, TIME},
    lane::Lane,
    unroll,
};
use std::{array::from_fn, fmt, ops::Mul, str::FromStr};

/// `γx^a γy^b γz^c γt^d`, numbered `a + 2b + 4c + 8d` as in QDP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Gamma(u8);

#[allow(missing_docs)]
impl Gamma {
    pub const ONE: Self = Self(0);
    pub const X: Self = Self(1);
    pub const Y: Self = Self(2);
    pub const Z: Self = Self(4);
    pub const T: Self = Self(8);
    /// `γx γy γz γt`.
    pub const FIVE: Self = Self(15);
    /// `γx γy γz`, which is `γ₅ γt`.
    pub const FIVE_T: Self = Self(7);

    /// All sixteen, by their numbers.
    pub fn all() -> [Self; 16] {
        from_fn(|number| Self(number as u8))
    }

    /// Its number.
    pub fn number(self) -> usize {
        self.0.into()
    }

    fn axes(self) -> impl Iterator<Item = usize> {
        (0..4).filter(move |axis| self.0 >> axis & 1 == 1)
    }

    /// The matrix in a basis.
    pub fn matrix(self, basis: Basis) -> Monomial {
        self.axes().fold(Monomial::ONE, |product, axis| product * basis.gamma(axis))
    }
}

/// `1`, `g5`, or the factors, such as `gxgt`.
impl fmt::Display for Gamma {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::ONE => f.write_str("1"),
            Self::FIVE => f.write_str("g5"),
            _ => self.axes().try_for_each(|axis| write!(f, "g{}", AXES[axis])),
        }
    }
}

/// Text that names no [`Gamma`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is no product of gamma matrices; write 1, g5, or some of gx, gy, gz and gt in that order, such as gxgt")]
pub struct UnknownGamma(String);

impl FromStr for Gamma {
    type Err = UnknownGamma;

    fn from_str(text: &str) -> Result<Self, UnknownGamma> {
        Self::all().into_iter().find(|gamma| gamma.to_string() == text).ok_or_else(|| UnknownGamma(text.into()))
    }
}

/// The basis of a spin index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// That of the interface, and so of a propagator's columns.
    DeGrandRossi,
    /// That of the records.
    Stored,
}

impl Basis {
    fn gamma(self, axis: usize) -> Monomial {
        use Phase::{I, MinusI, MinusOne, One};
        let [(flip, first), (_, second)] = match (self, axis) {
            (Self::Stored, TIME) => return Monomial { flip: 0, phases: [One, One, MinusOne, MinusOne] },
            (Self::Stored, _) => GAMMA[axis],
            (Self::DeGrandRossi, _) => {
                [[(3, I), (2, I)], [(3, MinusOne), (2, One)], [(2, I), (3, MinusI)], [(2, One), (3, One)]][axis]
            }
        };
        let upper = [first, second];
        Monomial { flip, phases: from_fn(|row| if row < 2 { upper[row] } else { upper[row ^ flip].conj() }) }
    }
}

/// A spin matrix with one entry in each row: `phases[row]`, in column `row ^ flip`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Monomial {
    pub flip: usize,
    pub phases: [Phase; 4],
}

impl Monomial {
    /// The unit matrix.
    pub const ONE: Self = Self { flip: 0, phases: [Phase::One; 4] };

    /// The Hermitian conjugate.
    pub fn adjoint(self) -> Self {
        Self { phases: from_fn(|row| self.phases[row ^ self.flip].conj()), ..self }
    }

    /// `self * phase`.
    pub fn turn(self, phase: Phase) -> Self {
        Self { phases: self.phases.map(|entry| entry * phase), ..self }
    }

    /// `left† self right`.
    #[inline(always)]
    pub fn between<L: Lane>(&self, left: &Spinor<L>, right: &Spinor<L>) -> Complex<L> {
        let [a, b, c, d] = unroll!(row in [0, 1, 2, 3] => {
            left.spin(row).dot(right.spin((row ^ self.flip) % 4)).turn(self.phases[row])
        });
        a + b + c + d
    }
}

impl Mul for Monomial {
    type Output = Self;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "flips compose by exclusive or")]
    fn mul(self, other: Self) -> Self {
        Self { flip: self.flip ^ other.flip, phases: from_fn(|row| self.phases[row] * other.phases[row ^ self.flip]) }
    }
}
