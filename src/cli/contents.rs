//! A file of any kind, for the commands that take them all.

use crate::options::FileOptions;
use quarkstream::{
    Dims, Error, HostGauge, HostPart, Result,
    files::{FermionFile, FileErrorKind, GaugeFile},
    ranks::Ranks,
};
use std::path::Path;

pub enum Contents {
    Gauge(GaugeFile<Links>),
    Fermions(FermionFile),
}

/// What this rank holds of a gauge field.
pub enum Links {
    /// A rank that is alone can have odd extents too.
    Whole(HostGauge),
    Part(HostPart),
}

impl Contents {
    /// Links are read and verified; fermion fields are only opened.
    pub fn read(path: &Path, options: &FileOptions, ranks: &Ranks) -> Result<Self> {
        let gauge = match ranks.size() {
            1 => options.read(path).map(|file| file.map(Links::Whole)),
            _ => options.read_part(path, ranks).map(|file| file.map(Links::Part)),
        };
        match gauge {
            Err(Error::File(not_gauge)) if matches!(not_gauge.kind, FileErrorKind::NotGauge(_)) => {
                match options.reading(path, |options| FermionFile::open(path, options, ranks)) {
                    Err(Error::File(error)) if matches!(error.kind, FileErrorKind::NotFermion(_)) => {
                        Err(not_gauge.into())
                    }
                    opened => opened.map(Self::Fermions),
                }
            }
            gauge => gauge.map(Self::Gauge),
        }
    }
}

impl Links {
    /// The extents of the whole lattice.
    pub fn dims(&self) -> Dims {
        match self {
            Self::Whole(gauge) => gauge.dims(),
            Self::Part(gauge) => gauge.part.whole.dims(),
        }
    }
}
