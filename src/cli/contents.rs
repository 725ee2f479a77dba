//! A file of any kind, for the commands that take them all.

use crate::options::FileOptions;
use quarkstream::{
    Dims, HostGauge, HostPart, Result,
    files::{Contents, read_gauge, read_gauge_part},
    ranks::Ranks,
};
use std::path::Path;

/// What this rank holds of a gauge field.
pub enum Links {
    /// A rank that is alone can have odd extents too.
    Whole(HostGauge),
    Part(HostPart),
}

pub fn read(path: &Path, options: &FileOptions, ranks: &Ranks) -> Result<Contents<Links>> {
    options.reading(path, |options| {
        let gauge = match ranks.size() {
            1 => read_gauge(path, options).map(|file| file.map(Links::Whole)),
            _ => read_gauge_part(path, options, ranks).map(|file| file.map(Links::Part)),
        };
        Contents::or_fermions(gauge, path, options, ranks)
    })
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
