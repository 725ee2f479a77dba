//! All the correlators of one quark mass on one gauge field.

use super::{Gamma, Slices, mesons, nucleon, pion};
use crate::{
    Device, DiracParameters, Error, GaugeField, Gaussian, Kind, Lattice, Momentum, Propagator, Result, Smearing,
    Source, SpinorField,
};
use field_formats::geometry::TIME;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;

/// What a correlator is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channel {
    /// The [meson](mesons) with this matrix at both ends. Staggered quarks and doublets have γ₅ alone.
    Meson(Gamma),
    /// The [nucleon], under `(1 + γt) / 2`.
    NucleonPlus,
    /// Under `(1 − γt) / 2`.
    NucleonMinus,
    /// `⟨A P†⟩` for the axial current `A = ψ̄ γt γ₅ ψ`, whose sink is never smeared.
    PcacAxial,
    /// `⟨P P†⟩` with the same sink. The PCAC mass is `∂_t ⟨A P†⟩ / (2 ⟨P P†⟩)`.
    PcacPion,
}

impl Channel {
    /// Every channel.
    pub fn all() -> impl Iterator<Item = Self> {
        let others = [Self::NucleonPlus, Self::NucleonMinus, Self::PcacAxial, Self::PcacPion];
        Gamma::all().map(Self::Meson).into_iter().chain(others)
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Meson(gamma) => return gamma.fmt(f),
            Self::NucleonPlus => "nucleon_plus",
            Self::NucleonMinus => "nucleon_minus",
            Self::PcacAxial => "pcac_axial",
            Self::PcacPion => "pcac_pion",
        })
    }
}

impl Serialize for Channel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Channel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        (Self::all().find(|channel| channel.to_string() == name))
            .ok_or_else(|| de::Error::custom(format!("no channel is `{name}`")))
    }
}

/// One channel at one momentum, indexed by the time since the source. Where that leads across the end of the lattice,
/// the phase of the boundary is taken out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Correlator {
    pub channel: Channel,
    pub momentum: Momentum,
    pub re: Vec<f64>,
    pub im: Vec<f64>,
}

/// What is measured, whatever the gauge field and the quark mass.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Measurement {
    /// Where the quarks start.
    pub source: Source,
    /// How the source is smeared. Its boundaries are replaced by those of the quarks.
    pub smearing: Option<Gaussian>,
    /// Whether the sink is smeared in the same way.
    pub smear_sink: bool,
    /// The largest `n²` among the momenta `2π n / L`.
    pub momenta: u32,
}

/// A [`Measurement`] on one gauge field.
#[derive(Debug)]
pub struct Prepared {
    measurement: Measurement,
    smearing: Option<Smearing>,
    device: Device,
    lattice: Lattice,
}

impl Measurement {
    /// With no smearing, and at rest.
    pub fn new(source: Source) -> Self {
        Self { source, smearing: None, smear_sink: false, momenta: 0 }
    }

    /// Fails on a parameter that is out of range, or that would measure only noise.
    pub fn validate(&self) -> Result<()> {
        Error::require(self.momenta <= 16, "the largest squared momentum", self.momenta, "at most 16")?;
        let is_local = matches!(self.source, Source::Point(_) | Source::Profile { .. });
        let requirement = "0 for a source that fills its slice";
        Error::require(is_local || self.momenta == 0, "the largest squared momentum", self.momenta, requirement)?;
        let smears = self.smearing.is_some() || !self.smear_sink;
        Error::require(smears, "the smearing", self.smearing, "given if the sink is to be smeared")?;
        self.smearing.as_ref().map_or(Ok(()), Gaussian::validate)
    }

    /// Smears the links, for quarks like these of any mass.
    pub fn prepare(&self, links: &GaugeField, quarks: &DiracParameters) -> Result<Prepared> {
        self.validate()?;
        self.source.validate_for(links.lattice(), quarks)?;
        let on_links = |gaussian| Smearing::new(links, Gaussian { boundaries: quarks.boundaries(), ..gaussian });
        let (device, lattice) = (links.device().clone(), links.lattice());
        Ok(Prepared { measurement: self.clone(), smearing: self.smearing.map(on_links).transpose()?, device, lattice })
    }

    /// Each once, so on a short axis `−L/2` is left out.
    fn all_momenta(&self, lattice: Lattice) -> Vec<Momentum> {
        let along = |axis: usize| {
            let half = (lattice.extents()[axis] / 2).min(5) as i32;
            1 - half..=half
        };
        let all = along(2).flat_map(|z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])));
        let mut wanted: Vec<_> = all.filter(|&momentum| squared(momentum) <= self.momenta).collect();
        wanted.sort_by_key(|&momentum| squared(momentum));
        wanted
    }
}

pub(super) fn squared(momentum: Momentum) -> u32 {
    momentum.iter().fold(0, |sum: u32, n| sum.saturating_add(n.unsigned_abs().saturating_pow(2)))
}

impl Prepared {
    /// The right-hand sides, for [`Solver::propagate`](crate::Solver::propagate).
    pub fn sources(&self, quarks: &DiracParameters) -> Result<SpinorField> {
        let (source, kind) = (&self.measurement.source, quarks.physical_kind());
        match &self.smearing {
            Some(smearing) => smearing.source(source, kind),
            None => source.field_of(kind, &self.device, self.lattice),
        }
    }

    /// The propagator with its sink smeared, if that is asked for.
    pub fn smeared_sink(&self, propagator: &Propagator) -> Result<Option<Propagator>> {
        let smearing = self.smearing.as_ref().filter(|_| self.measurement.smear_sink);
        smearing.map(|smearing| smearing.apply(propagator.field()).map(Propagator::from)).transpose()
    }

    /// Every channel that these quarks and this source can give, for hadrons whose quarks all have one propagator.
    ///
    /// Twisted quarks have no nucleon here, since their d is another propagator; nor have noise and momentum sources.
    /// The PCAC correlators are for Wilson-type quarks.
    pub fn correlators(&self, propagator: &Propagator, quarks: &DiracParameters) -> Result<Vec<Correlator>> {
        self.correlators_with(propagator, self.smeared_sink(propagator)?.as_ref(), quarks)
    }

    /// Like [`Self::correlators`], for a caller who has the [`Self::smeared_sink`] already.
    pub fn correlators_with(
        &self,
        propagator: &Propagator,
        smeared: Option<&Propagator>,
        quarks: &DiracParameters,
    ) -> Result<Vec<Correlator>> {
        let contract = || self.contract([propagator, smeared.unwrap_or(propagator)], quarks);
        self.device.compile_ahead(|| contract().map(drop))?;
        contract()
    }

    fn contract(&self, [point, sink]: [&Propagator; 2], quarks: &DiracParameters) -> Result<Vec<Correlator>> {
        let (source, momenta) = (&self.measurement.source, self.measurement.all_momenta(self.lattice));
        let (origin, mut all) = (source.origin(), Vec::new());
        let mut keep = |channel, by_momentum: Vec<Slices>, wrapped| {
            for (&momentum, mut values) in momenta.iter().zip(by_momentum) {
                values[..origin[TIME]].iter_mut().for_each(|value| *value *= wrapped);
                values.rotate_left(origin[TIME]);
                let (re, im) = values.iter().map(|value| (value.re, value.im)).unzip();
                all.push(Correlator { channel, momentum, re, im });
            }
        };
        let (plain, wilson) =
            (1.0.into(), if let DiracParameters::Wilson(wilson) = quarks { Some(wilson) } else { None });
        if quarks.physical_kind() != Kind::Spinor {
            keep(Channel::Meson(Gamma::FIVE), pion([sink; 2], origin, &momenta)?, plain);
            return Ok(all);
        }
        let diagonal = mesons([sink; 2], &Gamma::all().map(|gamma| [gamma; 2]), origin, &momenta)?;
        Gamma::all().into_iter().zip(diagonal).for_each(|(gamma, values)| keep(Channel::Meson(gamma), values, plain));
        if !wilson.is_some_and(|wilson| wilson.is_twisted())
            && !matches!(source, Source::Z2 { .. } | Source::Momentum { .. })
        {
            let ([plus, minus], wrapped) =
                (nucleon([sink; 2], origin, &momenta)?, quarks.boundaries()[TIME].phase().powi(3));
            keep(Channel::NucleonPlus, plus, wrapped);
            keep(Channel::NucleonMinus, minus, wrapped);
        }
        if wilson.is_some() {
            let channels = [[Gamma::FIVE_T, Gamma::FIVE], [Gamma::FIVE; 2]];
            let mut pair = mesons([point; 2], &channels, origin, &[[0; 3]])?;
            // γt γ₅ is minus γ₅ γt.
            pair[0][0].iter_mut().for_each(|value| *value = -*value);
            [Channel::PcacAxial, Channel::PcacPion]
                .into_iter()
                .zip(pair)
                .for_each(|(channel, values)| keep(channel, values, plain));
        }
        Ok(all)
    }
}
