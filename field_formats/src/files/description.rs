//! What a header says, in terms that are the same for every format.

use super::{
    FileFormat,
    checksum::{ChecksumKind, Sums},
    encoding::Encoding,
    site_order::SiteOrder,
};
use crate::geometry::Dims;
use std::ops::Range;

/// The likeliest reading of a header, and the other one if it is ambiguous.
pub type Readings = (Description, Option<Description>);

/// Where and how a file stores its links.
#[derive(Clone, Debug)]
pub struct Description {
    pub format: FileFormat,
    pub dims: Dims,
    /// The bytes that the file sets aside for the links.
    pub data: Range<u64>,
    pub encoding: Encoding,
    pub arrangement: Arrangement,
    pub claims: Claims,
}

#[derive(Clone, Copy, Debug)]
pub enum Arrangement {
    /// Whole links follow each other.
    Links(SiteOrder),
    /// A NumPy array in Fortran order.
    Fortran,
}

/// What a file says about its links.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claims {
    pub checksum: ChecksumClaim,
    pub plaquette: Option<Average>,
    pub link_trace: Option<Average>,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum ChecksumClaim {
    #[default]
    Absent,
    /// The file's writer always adds a checksum, yet there is none.
    Lost,
    Stated(ChecksumKind, Sums),
}

impl ChecksumClaim {
    /// The checksum to compute.
    pub fn kind(self) -> ChecksumKind {
        if let Self::Stated(kind, _) = self { kind } else { ChecksumKind::None }
    }
}

/// A stated plaquette or link trace, scaled so that unit links give 1.
#[derive(Clone, Copy, Debug)]
pub struct Average {
    pub value: f64,
    /// Absolute, since the value may be near zero.
    pub tolerance: f64,
    /// A remark in free text, which a matching checksum outweighs.
    pub informal: bool,
}

impl Average {
    /// A value printed as text: it may have only six digits, and come from a sum in single precision.
    pub fn printed(value: f64) -> Self {
        Self { value, tolerance: 1e-5, informal: false }
    }

    /// A value summed and stored in double precision.
    pub fn binary(value: f64) -> Self {
        Self { value, tolerance: 1e-10, informal: false }
    }
}
