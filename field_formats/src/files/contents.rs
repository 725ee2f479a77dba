//! A file that may hold either kind of field.

use super::{FermionFile, FileError, FileErrorKind, GaugeFile, ReadOptions};
use crate::{host::HostGauge, ranks::Ranks};
use std::path::Path;

/// Links that have been read and verified, or fermion fields that have been opened.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Contents<G = HostGauge> {
    Gauge(GaugeFile<G>),
    Fermions(Box<FermionFile>),
}

impl<G> Contents<G> {
    /// From the outcome of reading a path as a gauge file. Collective.
    pub fn or_fermions(
        gauge: Result<GaugeFile<G>, FileError>,
        path: &Path,
        options: &ReadOptions,
        ranks: &Ranks,
    ) -> Result<Self, FileError> {
        match gauge {
            Err(not_gauge) if matches!(not_gauge.kind, FileErrorKind::NotGauge(_)) => {
                match FermionFile::open(path, options, ranks) {
                    Err(error) if matches!(error.kind, FileErrorKind::NotFermion(_)) => Err(not_gauge),
                    opened => Ok(Self::Fermions(opened?.into())),
                }
            }
            gauge => gauge.map(Self::Gauge),
        }
    }
}
