//! APE and stout smearing.

use super::unitarity::require_unitary;
use crate::{Error, Field, GaugeField, Result, device::Launch, source::name_and_values};
use field_formats::geometry::{AXES, parse_axes};
use kernels::flow::{Ape, Descend, Writes};
use std::{fmt, str::FromStr};

/// What one step of smearing makes of a link U, whose n staples add up to C.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Smoother {
    /// `(1 − α) U + α C / n`, for this α. That is replaced by the nearest unitary matrix, over the cube root of its
    /// determinant that is nearest to 1.
    Ape(f64),
    /// `exp(ρ Z) U`, for this ρ, where Z is the traceless part of `(C U† − U C†) / 2`.
    Stout(f64),
}

/// Some steps of smearing. Only the links along `axes` change, and only they make the staples.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct LinkSmearing {
    pub smoother: Smoother,
    pub steps: usize,
    pub axes: [bool; 4],
}

impl LinkSmearing {
    /// Fails on a parameter that is out of range.
    pub fn validate(&self) -> Result<()> {
        let (Smoother::Ape(weight) | Smoother::Stout(weight)) = self.smoother;
        Error::require((0.0..=1.0).contains(&weight), "the weight of the staples", weight, "from 0 to 1")?;
        Error::require(self.steps <= 100_000, "the number of smearing steps", self.steps, "at most 100000")?;
        Error::require(self.smeared().count() >= 2, "the number of smeared axes", self.smeared().count(), "2 to 4")
    }

    fn smeared(&self) -> impl Iterator<Item = usize> {
        (0..4).filter(|&axis| self.axes[axis])
    }

    /// The smeared field. Fails with [`Error::NotUnitary`] unless the links that take part are nearly unitary.
    pub fn apply(&self, links: &GaugeField) -> Result<GaugeField> {
        self.validate()?;
        require_unitary(links, self.axes)?;
        let (mut latest, mut spare) = (links.duplicate()?, links.duplicate()?);
        links.device().compile_ahead(|| self.step(&mut spare, &latest))?;
        for _ in 0..self.steps {
            links.device().check_interrupt()?;
            self.step(&mut spare, &latest)?;
            std::mem::swap(&mut latest, &mut spare);
        }
        Ok(GaugeField::wrap(latest))
    }

    fn step(&self, out: &mut Field, links: &Field) -> Result<()> {
        let staples = 2.0 * (self.smeared().count() - 1) as f64;
        self.smeared().try_for_each(|axis| {
            let (kernel, constants) = match self.smoother {
                Smoother::Ape(alpha) => (Ape::new(axis, self.axes).kernel(), vec![alpha / staples, 1.0 - alpha]),
                Smoother::Stout(rho) => {
                    (Descend::new(axis, self.axes, false, Writes::Links).kernel(), vec![1.0, 0.0, 0.0, rho])
                }
            };
            Launch::new(kernel).constants(&constants).run(&[links], &mut [out])
        })
    }
}

/// As [`FromStr`] reads it.
impl fmt::Display for LinkSmearing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, weight) = match self.smoother {
            Smoother::Ape(alpha) => ("ape", alpha),
            Smoother::Stout(rho) => ("stout", rho),
        };
        write!(f, "{name}:{weight},{},{}", self.steps, self.smeared().map(|axis| AXES[axis]).collect::<String>())
    }
}

/// Reads `ape:ALPHA,STEPS,AXES` or `stout:RHO,STEPS,AXES`, such as `stout:0.1,6,xyzt`.
impl FromStr for LinkSmearing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (name, values) = name_and_values(text)?;
            let [weight, steps, axes] = values[..] else { return None };
            let smoother = match name {
                "ape" => Smoother::Ape(weight.parse().ok()?),
                "stout" => Smoother::Stout(weight.parse().ok()?),
                _ => return None,
            };
            Some(Self { smoother, steps: steps.parse().ok()?, axes: parse_axes(axes)? })
        };
        let requirement = "ape:ALPHA,STEPS,AXES or stout:RHO,STEPS,AXES, such as ape:0.5,20,xyz or stout:0.1,6,xyzt";
        let unread = || Error::Parameter { name: "the smearing of links", value: format!("{text:?}"), requirement };
        read().ok_or_else(unread).and_then(|smearing| smearing.validate().map(|()| smearing))
    }
}
