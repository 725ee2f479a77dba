//! Gauge-covariant Gaussian smearing of quarks, at the source and at the sink.

use crate::{
    Boundary, Compression, Double2, Error, FormatChoice, GaugeField, Kind, Result, Rows18, Sites, Source, SpinorField,
    device::Launch, gauge::LinkSmearing, source::with_spins,
};
use kernels::{site_term::constants::WEIGHTS, source::Diffuse};

/// `(1 + width² Δ / (4 steps))^steps`, where Δ is the covariant Laplacian in space. On unit links and with many steps
/// it makes a point into `exp(−r² / width²)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gaussian {
    /// In lattice spacings.
    pub width: f64,
    /// The number of factors.
    pub steps: usize,
    /// What is first done to the links of Δ.
    pub links: Option<LinkSmearing>,
    /// Those of the quarks, of which space counts here.
    pub boundaries: [Boundary; 4],
}

impl Gaussian {
    /// On the links as they are, in periodic space, with `2 width²` steps.
    pub fn new(width: f64) -> Self {
        let steps = (2.0 * width * width).ceil().max(1.0) as usize;
        Self { width, steps, links: None, boundaries: Boundary::DEFAULT }
    }

    fn hop(&self) -> f64 {
        self.width.powi(2) / (4.0 * self.steps as f64)
    }

    /// Fails on a parameter that is out of range, and on so few steps that rough modes would grow.
    pub fn validate(&self) -> Result<()> {
        Error::require((0.0..=200.0).contains(&self.width), "the smearing's width", self.width, "from 0 to 200")?;
        Error::require((1..=100_000).contains(&self.steps), "the smearing's steps", self.steps, "1 to 100000")?;
        let growth = (1.0 - 12.0 * self.hop()).abs().powf(self.steps as f64);
        let requirement = "about 1.5 times the squared width or more, or rough modes grow";
        Error::require(growth <= 10.0, "the number of smearing steps", self.steps, requirement)?;
        let [x, y, z, _] = self.boundaries;
        Boundary::require_closed([x, y, z, Boundary::Periodic])?;
        self.links.as_ref().map_or(Ok(()), LinkSmearing::validate)
    }
}

/// A [`Gaussian`] on a gauge field.
#[derive(Clone, Debug)]
pub struct Smearing {
    links: GaugeField,
    gaussian: Gaussian,
}

impl Smearing {
    /// Smears the links, if the parameters ask for that.
    pub fn new<F: FormatChoice, C: Copy + Into<Compression>>(
        gauge: &GaugeField<F, C>,
        gaussian: Gaussian,
    ) -> Result<Self> {
        gaussian.validate()?;
        let links = gauge.convert(Double2, Rows18)?;
        Ok(Self { links: gaussian.links.map_or(Ok(links.clone()), |smearing| smearing.apply(&links))?, gaussian })
    }

    /// A smeared copy of any quarks on all sites.
    pub fn apply(&self, quarks: &SpinorField) -> Result<SpinorField> {
        quarks.require_sites(Sites::All)?;
        let (hop, mut constants) = (self.gaussian.hop(), Boundary::constants(self.gaussian.boundaries));
        (constants[WEIGHTS], constants[WEIGHTS + 1]) = (hop, 1.0 - 6.0 * hop);
        let kernel = Diffuse([0, 1, 2].map(|axis| self.gaussian.boundaries[axis].wrap())).kernel();
        let step = |out: &mut SpinorField, psi: &SpinorField| {
            Launch::new(kernel.clone()).constants(&constants).run(&[&self.links, psi], &mut [out.as_output()])
        };
        let (mut latest, mut spare) = (quarks.zeros_like(Double2)?, quarks.zeros_like(Double2)?);
        step(&mut latest, quarks)?;
        for _ in 1..self.gaussian.steps {
            quarks.device().check_interrupt()?;
            step(&mut spare, &latest)?;
            std::mem::swap(&mut latest, &mut spare);
        }
        Ok(latest)
    }

    /// [`Source::field_of`], smeared. Smearing leaves the spins alone, so this does a sixteenth of the work.
    pub fn source(&self, source: &Source, kind: Kind) -> Result<SpinorField> {
        with_spins(self.apply(&source.field_of(Kind::Colours, self.links.device(), self.links.lattice())?)?, kind)
    }
}
