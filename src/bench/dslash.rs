//! The speed of the Dslash.

use super::{Timing, policies::with_policies, time};
use crate::{
    AnyFormat, Compression, Dagger, Device, Double2, Error, EvenOdd, Field, FormatChoice, GaugeField, Lattice, Mass,
    Parity, Result, Sites, SpinorField, Wilson, WilsonParameters, check::error_limit, random, reference,
};
use kernels::{
    Kind, Shape,
    clover::{INVERSE, TERM},
    cuda::Policies,
};
use std::fmt;

/// Up to this size a case may run largely from a GPU's cache.
const CACHED_BYTES: f64 = 64e6;
/// Below this it takes no longer than its launch.
const TINY_BYTES: f64 = 4e6;
const SEED: u64 = 1;
const ROUGHNESS: f64 = 2.0;
const SAMPLED_SITES: usize = 64;

/// What is timed, from and to the sites of one parity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// The Wilson hop.
    Hop,
    /// The [`EvenOdd`] operator.
    #[allow(missing_docs)]
    EvenOdd { clover: bool, twisted: bool },
}

impl Operator {
    /// The conventional cost at one output site. Rebuilding links and converting formats is not counted.
    pub fn flops(self) -> f64 {
        match self {
            Self::Hop => 1320.0,
            Self::EvenOdd { clover, twisted } => {
                48.0 + 2.0 * (1320.0 + 552.0 * f64::from(clover) + 48.0 * f64::from(twisted))
            }
        }
    }

    /// Light enough that the hops count in the result, and so in its error.
    fn parameters(self) -> WilsonParameters {
        let plain = WilsonParameters::new(Mass::Bare(0.0));
        let Self::EvenOdd { clover, twisted } = self else { return plain };
        WilsonParameters { csw: f64::from(clover), mu: f64::from(twisted), ..plain }
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hop => f.write_str("Wilson hop"),
            Self::EvenOdd { .. } => write!(f, "even-odd {} operator", self.parameters().action()),
        }
    }
}

/// A lattice whose fields outgrow a device's caches.
pub fn default_lattice(device: &Device) -> Result<Lattice> {
    Ok(Lattice::new(if device.is_gpu() { [32; 4] } else { [24, 24, 24, 48] })?)
}

/// An operator with antiperiodic time, and its fields.
#[derive(Clone, Copy, Debug)]
pub struct DslashCase {
    /// What is timed.
    pub operator: Operator,
    /// The lattice.
    pub lattice: Lattice,
    /// The format of the spinors.
    pub format: AnyFormat,
    /// The format of the links, which are stored in its [`links`](AnyFormat::links).
    pub link_format: AnyFormat,
    /// The reals stored for a link.
    pub compression: Compression,
    /// The right-hand sides.
    pub columns: usize,
}

impl DslashCase {
    /// The hop on one right-hand side, with 12 reals a link in the format of the spinors.
    pub fn new(lattice: Lattice, format: AnyFormat) -> Self {
        Self {
            operator: Operator::Hop,
            lattice,
            format,
            link_format: format,
            compression: Compression::Rows12,
            columns: 1,
        }
    }

    /// The least traffic of its kernels: each reads each of its fields once, and writes its result once.
    pub fn floor_bytes(&self) -> f64 {
        let hop = 2.0 * (self.link_bytes() + self.spinor_bytes());
        let Operator::EvenOdd { clover, twisted } = self.operator else { return hop };
        let blocks = |kind| self.parity_bytes(Shape { kind, format: self.link_format, columns: 1 });
        2.0 * (hop + f64::from(clover) * (blocks(INVERSE) + f64::from(twisted) * blocks(TERM))) + self.spinor_bytes()
    }

    /// The flops by the usual convention.
    pub fn flops(&self) -> f64 {
        self.operator.flops() * (self.lattice.volume() / 2) as f64 * self.columns as f64
    }

    /// The most error that rounding explains.
    pub fn error_limit(&self) -> f64 {
        error_limit(self.format).max(error_limit(self.link_format.links()))
    }

    fn link_bytes(&self) -> f64 {
        self.parity_bytes(Shape { kind: Kind::Links(self.compression), format: self.link_format.links(), columns: 1 })
    }

    fn spinor_bytes(&self) -> f64 {
        self.parity_bytes(Shape { kind: Kind::Spinor, format: self.format, columns: self.columns })
    }

    fn parity_bytes(&self, shape: Shape) -> f64 {
        shape.site_bytes() as f64 * (self.lattice.volume() / 2) as f64
    }

    /// Fails unless the device has room for this case and for the f64 fields that it is made from.
    fn validate(&self, device: &Device) -> Result<()> {
        let columns = self.columns;
        Error::require((1..=Field::MAX_COLUMNS).contains(&columns), "the size of a batch", columns, "1 to 65536")?;
        let whole = Self { compression: Compression::Rows18, columns, ..Self::new(self.lattice, Double2.any()) };
        device.require_memory((self.floor_bytes() + 2.0 * whole.link_bytes() + whole.spinor_bytes()) as usize)
    }
}

impl fmt::Display for DslashCase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { lattice, format, link_format, compression, columns, .. } = self;
        write!(f, "{lattice}, {format}, links of {compression} in {link_format}, {columns} rhs")
    }
}

/// What a case measured with one choice of policies.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct DslashRow {
    pub case: DslashCase,
    pub policies: Policies,
    /// The time of one hop of the whole batch.
    pub timing: Timing,
    /// See [`Dslash::error`].
    pub error: f64,
}

impl DslashRow {
    /// The bytes a second that [`DslashCase::floor_bytes`] implies.
    pub fn bandwidth(&self) -> f64 {
        self.case.floor_bytes() / self.timing.seconds
    }

    /// The conventional flops a second, in billions.
    pub fn gflops(&self) -> f64 {
        self.case.flops() / self.timing.seconds / 1e9
    }

    /// Whether the error is within the case's limit, which NaN is not.
    pub fn passed(&self) -> bool {
        self.error <= self.case.error_limit()
    }
}

/// Times each case with each choice of policies, and calls `done` after each row. The device is left with the default
/// policies.
///
/// Neighbouring cases with the same lattice and batch share their [`DslashFields`].
pub fn sweep_dslash(
    device: &Device,
    cases: &[DslashCase],
    policies: &[Policies],
    mut done: impl FnMut(&DslashRow),
) -> Result<Vec<DslashRow>> {
    cases.iter().try_for_each(|case| case.validate(device))?;
    policies.iter().try_for_each(|&policies| with_policies(device, policies, || Ok(())))?;
    let mut rows = Vec::new();
    for alike in cases.chunk_by(|a, b| (a.lattice, a.columns) == (b.lattice, b.columns)) {
        let fields = DslashFields::new(device, alike[0].lattice, alike[0].columns)?;
        for &case in alike {
            let mut dslash = fields.pack(case)?;
            if device.is_gpu() && (TINY_BYTES..CACHED_BYTES).contains(&case.floor_bytes()) {
                // Streamed links cannot displace what the set-up left in L2, so a large copy does it for them.
                super::roofline(device)?;
            }
            for &policies in policies {
                let timing = with_policies(device, policies, || dslash.time())?;
                let row = DslashRow { case, policies, timing, error: dslash.error()? };
                done(&row);
                rows.push(row);
            }
        }
    }
    Ok(rows)
}

/// Random links and spinors in f64. The host is slow to make them, and the device quick to pack them into any format.
pub struct DslashFields {
    links: GaugeField,
    psi: SpinorField,
}

impl DslashFields {
    /// Makes and uploads the fields.
    pub fn new(device: &Device, lattice: Lattice, columns: usize) -> Result<Self> {
        let link = |site, axis| random::link(SEED, ROUGHNESS, lattice.index(site), axis);
        let mut psi = SpinorField::zeros(device, lattice, Sites::Odd, columns, Double2)?;
        psi.fill(|column, site| random::spinor(SEED, column, lattice.index(site)))?;
        Ok(Self { links: GaugeField::from_fn(device, lattice, link)?, psi })
    }

    /// A case on copies of these fields, whose lattice and batch it takes.
    pub fn pack(&self, case: DslashCase) -> Result<Dslash> {
        let links = self.links.convert(case.link_format, case.compression)?;
        let even_odd = Wilson::with_parameters(&links, case.operator.parameters()).build()?.even_odd();
        let psi = self.psi.convert(case.format)?;
        let sites = if case.operator == Operator::Hop { Sites::Even } else { Sites::Odd };
        let out = SpinorField::zeros(psi.device(), psi.lattice(), sites, psi.columns(), case.format)?;
        Ok(Dslash { even_odd, psi, out })
    }
}

/// A case that is ready to run.
pub struct Dslash {
    pub(crate) even_odd: EvenOdd,
    pub(crate) psi: SpinorField<AnyFormat>,
    out: SpinorField<AnyFormat>,
}

impl Dslash {
    /// Queues the operator once.
    pub fn run(&mut self) -> Result<()> {
        match self.out.sites() {
            Sites::Even => self.even_odd.wilson.hop(&mut self.out, &self.psi, Dagger::No),
            _ => self.even_odd.apply(&mut self.out, &self.psi, Dagger::No),
        }
    }

    /// Times the hop, so that the output holds only what the timed kernel wrote.
    pub fn time(&mut self) -> Result<Timing> {
        // A first run may try other schedules, so the output is cleared after it.
        self.run()?;
        self.out.as_output().clear()?;
        time(&self.out.device().clone(), || self.run())
    }

    /// `‖out − reference‖ / ‖reference‖` for the last run, at the first and last sites and at random ones between.
    pub fn error(&self) -> Result<f64> {
        let (lattice, columns) = (self.out.lattice(), self.out.columns());
        let link = |site, axis| random::link(SEED, ROUGHNESS, lattice.index(site), axis);
        let exact = reference::Wilson::from_fn(lattice.dims(), link, *self.even_odd.wilson.parameters());
        let between = (0..SAMPLED_SITES.max(columns))
            .map(|sample| (sample % columns, rand_philox::splitmix64(sample as u64) as usize % lattice.volume()));
        let (mut got, mut wanted) = (Vec::new(), Vec::new());
        for (column, index) in [(0, 0), (columns - 1, lattice.volume() - 1)].into_iter().chain(between) {
            let mut site = lattice.coordinates(index);
            site[0] ^= usize::from(!self.out.sites().contains(Parity::of(site)));
            got.push(self.out.at(column, site)?);
            let psi = |site| random::spinor(SEED, column, lattice.index(site));
            wanted.push(if self.out.sites() == Sites::Even {
                exact.hop_at(site, psi, Dagger::No)
            } else {
                exact.even_odd_at(site, psi)
            });
        }
        Ok(reference::relative_error(&got, &wanted))
    }
}
