//! How far links are from SU(3).

use crate::{
    Error, GaugeField, HostGauge, Link, Result,
    device::{Launch, Scalars},
    ranks::Ranks,
};
use field_formats::{complex::Complex, lane::Lanes};
use kernels::observables::{WorstLinks, defects};
use rayon::prelude::*;

/// Links that are further than this from unitary are not what smearing and the flow are defined for.
const TOLERATED: f64 = 1e-3;

/// The defects of a field's links. Those that are exactly zero, as at an open boundary, are only counted.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Unitarity {
    /// The largest Frobenius norm of `U U† − 1`.
    pub worst: f64,
    /// The root of the mean square of those norms.
    pub typical: f64,
    /// The largest `|det U − 1|`.
    pub worst_determinant: f64,
    /// The links that are zero.
    pub zero_links: usize,
}

impl Unitarity {
    /// Of the links that all ranks give. Collective.
    pub fn of(links: &HostGauge, ranks: &Ranks) -> Result<Self> {
        // The two largest squares, the sum of the first, and the counts of zero and of other links.
        let merge = |a: [f64; 5], b: [f64; 5]| [a[0].max(b[0]), a[1].max(b[1]), a[2] + b[2], a[3] + b[3], a[4] + b[4]];
        let one = |link: &Link| {
            let lanes = link.map(|row| row.map(|z| Complex { re: Lanes([z.re]), im: Lanes([z.im]) }));
            let [Lanes([length]), Lanes([determinant])] = defects(&lanes);
            if *link == Link::default() { [0.0, 0.0, 0.0, 1.0, 0.0] } else { [length, determinant, length, 0.0, 1.0] }
        };
        let chunks = links.links().as_flattened().par_chunks(4096);
        let own: Vec<_> = chunks.map(|links| links.iter().map(one).fold([0.0; 5], merge)).collect();
        let all = ranks.gather(&[own.into_iter().fold([0.0; 5], merge)])?;
        let [worst, determinant, sum, zeros, others] = all.into_iter().fold([0.0; 5], merge);
        let typical = (sum / others.max(1.0)).sqrt();
        Ok(Self { worst: worst.sqrt(), typical, worst_determinant: determinant.sqrt(), zero_links: zeros as usize })
    }
}

/// Fails unless the links along some axes are nearly unitary.
pub(super) fn require_unitary(links: &GaugeField, axes: [bool; 4]) -> Result<()> {
    let scalars = Scalars::zeros(links.device(), 1, WorstLinks::FIRST.0 + 4)?;
    Launch::new(WorstLinks.kernel()).scalars(&scalars).run(&[links], &mut [])?;
    let squares = &scalars.download()?[WorstLinks::FIRST.0..];
    let beyond = (0..4).find(|&axis| axes[axis] && (squares[axis].is_nan() || squares[axis] > TOLERATED.powi(2)));
    beyond.map_or(Ok(()), |axis| Err(Error::NotUnitary { axis, defect: squares[axis].sqrt() }))
}
