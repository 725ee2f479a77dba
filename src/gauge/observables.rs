//! The plaquette, the energy density, the topological charge and the Polyakov loop.

use crate::{
    Complex64, Double2, Field, FormatChoice, GaugeField, Kind, Result,
    device::{Launch, Scalars},
    waves::project,
};
use field_formats::geometry::TIME;
use kernels::observables::{DualPlanes, JoinLines};
use std::f64::consts::PI;

/// The longest step in time that a kernel takes. A longer one would need a thicker halo.
const LONGEST_JOIN: usize = 8;

/// Averages over the whole lattice. F is the clover's field strength, less its trace.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Observables {
    /// The mean `Re tr / 3` of the plaquettes in space.
    pub spatial_plaquette: f64,
    /// That of the others.
    pub temporal_plaquette: f64,
    /// The mean over sites of `−Σ tr F²`, over the three planes in space.
    pub spatial_energy: f64,
    /// That over the others.
    pub temporal_energy: f64,
    /// `−Σ_x tr (F_xy F_zt − F_xz F_yt + F_xt F_yz) / 4π²`.
    pub charge: f64,
}

impl Observables {
    /// Measures a field on its device.
    pub fn of(links: &GaugeField) -> Result<Self> {
        Self::measure(links)
    }

    pub(super) fn measure(links: &Field) -> Result<Self> {
        let (device, volume) = (links.device(), links.lattice().volume() as f64);
        let (scalars, mut sums) = (Scalars::zeros(device, 1, DualPlanes::FIRST.0 + 5)?, [0.0; 5]);
        let launch = |k| Launch::new(DualPlanes(k).kernel()).scalars(&scalars).run(&[links], &mut []);
        device.compile_ahead(|| (0..3).try_for_each(launch))?;
        for k in 0..3 {
            launch(k)?;
            sums.iter_mut().zip(&scalars.download()?[DualPlanes::FIRST.0..]).for_each(|(sum, part)| *sum += part);
        }
        Ok(Self {
            spatial_plaquette: sums[0] / (36.0 * volume),
            temporal_plaquette: sums[1] / (36.0 * volume),
            spatial_energy: sums[2] / volume,
            temporal_energy: sums[3] / volume,
            charge: sums[4] / (4.0 * PI * PI),
        })
    }

    /// The mean over all six planes.
    pub fn plaquette(&self) -> f64 {
        0.5 * (self.spatial_plaquette + self.temporal_plaquette)
    }

    /// The energy density E.
    pub fn energy(&self) -> f64 {
        self.spatial_energy + self.temporal_energy
    }
}

/// The mean `tr / 3` of the product of the links around time.
pub fn polyakov_loop(links: &GaugeField) -> Result<Complex64> {
    let line = || links.zeros_of(Kind::Matrices(1), Double2.any());
    let join = |first: &Field, length: usize, second: &Field| {
        let mut joined = line()?;
        Launch::new(JoinLines(length as i8).kernel()).run(&[first, second], &mut [&mut joined]).map(|()| joined)
    };
    // Like a power by squaring: `piece` doubles in length, and the line takes the pieces that it needs.
    let (mut piece, mut length, mut missing) = (line()?, 1, links.lattice().extents()[TIME] - 1);
    piece.copy_planes(0, links, TIME..TIME + 1)?;
    let mut whole = piece.duplicate()?;
    while missing > 0 {
        if length == LONGEST_JOIN || missing & length != 0 {
            (whole, missing) = (join(&piece, length, &whole)?, missing - length);
        } else {
            (piece, length) = (join(&piece, length, &piece)?, 2 * length);
        }
    }
    let entries = project(&whole, 9, [0; 4], &[[0; 3]])?;
    let trace: Complex64 = [0, 4, 8].iter().flat_map(|&diagonal| &entries[diagonal][0]).sum();
    Ok(trace / (3 * links.lattice().volume()) as f64)
}
