//! A sum whose bits do not depend on how its terms are shared among ranks.

use crate::{
    geometry::Dims,
    ranks::{RankError, Ranks},
};
use std::{iter, ops::Add};

/// One in fixed point. What a term loses is far below the rounding of an average near 1.
const ONE: f64 = (1_u128 << 64) as f64;

/// [`Dims::MAX_VOLUME`] smaller terms cannot overflow.
const HUGE: f64 = (1_u64 << 31) as f64;

/// A sum of one term a site. Integers add up alike in any order.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    fixed: i128,
    /// The terms that are huge or not finite, which no sound field has.
    rest: f64,
}

impl Sum {
    /// The sum of the sums of all ranks. Collective.
    pub fn across(self, ranks: &Ranks) -> Result<Self, RankError> {
        let all = ranks.gather(&[[self.fixed, self.rest.to_bits().into()]])?;
        Ok(all.into_iter().map(|[fixed, rest]| Self { fixed, rest: f64::from_bits(rest as u64) }).sum())
    }

    /// The average over the sites of a lattice.
    pub fn over(self, dims: Dims) -> f64 {
        (self.fixed as f64 / ONE + self.rest) / dims.volume() as f64
    }
}

impl From<f64> for Sum {
    #[inline(always)]
    fn from(term: f64) -> Self {
        if term.abs() < HUGE { Self { fixed: (term * ONE) as i128, rest: 0.0 } } else { Self { fixed: 0, rest: term } }
    }
}

impl Add for Sum {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { fixed: self.fixed + other.fixed, rest: self.rest + other.rest }
    }
}

impl iter::Sum for Sum {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}
