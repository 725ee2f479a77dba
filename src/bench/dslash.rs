//! The speed of the Dslash.

use super::{
    Operator, Timing,
    operator::{colours, link, spinor},
    policies::with_policies,
    time,
};
use crate::{
    Active, AnyDirac, AnyFormat, ColourVector, Compression, Dagger, Device, Double2, Error, Field, FormatChoice,
    GaugeField, Kind, Lattice, Parity, Result, Sites, SpinorField, check::error_limit, reference, solver::Schur,
};
use bytemuck::cast_slice;
use kernels::{Shape, cuda::Policies};
use std::fmt;

/// Up to this size a case may run largely from a GPU's cache.
const CACHED_BYTES: f64 = 64e6;
/// Below this it takes no longer than its launch.
const TINY_BYTES: f64 = 4e6;
const SAMPLED_SITES: usize = 64;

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
            operator: Operator::HOP,
            lattice,
            format,
            link_format: format,
            compression: Compression::Rows12,
            columns: 1,
        }
    }

    /// The least traffic: each link, site term and input is read once, and each result is written once. The even-odd
    /// operator's first hop has a result too.
    pub fn floor_bytes(&self) -> f64 {
        let shared = self.operator.site_bytes(self.link_format, self.compression) * self.lattice.volume();
        shared as f64 + self.spinor_bytes() * if self.operator.even_odd { 3.0 } else { 2.0 }
    }

    /// The right-hand sides, with each layer of a domain-wall quark counted as one.
    pub fn planes(&self) -> usize {
        self.columns * self.operator.kind().layers()
    }

    /// The flops by the usual convention.
    pub fn flops(&self) -> f64 {
        self.operator.flops() * (self.lattice.volume() / 2) as f64 * self.planes() as f64
    }

    /// The most error that rounding explains.
    pub fn error_limit(&self) -> f64 {
        // All of a staggered even-odd result has passed through two kernels.
        let kernels = if self.operator.even_odd && self.operator.kind() == Kind::Colours { 2.0 } else { 1.0 };
        kernels * error_limit(self.format).max(error_limit(self.link_format.links()))
    }

    fn spinor_bytes(&self) -> f64 {
        let shape = Shape { kind: self.operator.kind(), format: self.format, columns: self.columns };
        shape.site_bytes() as f64 * (self.lattice.volume() / 2) as f64
    }

    /// Fails unless the device has room for this case and for the f64 fields that it is made from.
    fn validate(&self, device: &Device) -> Result<()> {
        let columns = self.columns;
        Error::require((1..=Field::MAX_COLUMNS).contains(&columns), "the size of a batch", columns, "1 to 65536")?;
        self.operator.parameters().validate()?;
        let whole =
            Self { compression: Compression::Rows18, format: Double2.any(), link_format: Double2.any(), ..*self };
        device.require_memory((self.floor_bytes() + whole.floor_bytes()) as usize)
    }
}

impl fmt::Display for DslashCase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { lattice, format, link_format, columns, .. } = self;
        let reals = self.operator.link_reals(self.compression);
        write!(f, "{lattice}, {format}, links of {reals} reals in {link_format}, {columns} rhs")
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
    for alike in
        cases.chunk_by(|a, b| (a.lattice, a.columns, a.operator.kind()) == (b.lattice, b.columns, b.operator.kind()))
    {
        let fields = DslashFields::new(device, alike[0])?;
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
    /// Makes and uploads the fields for a case, and for others with its lattice, batch and kind of quark.
    pub fn new(device: &Device, DslashCase { operator, lattice, columns, .. }: DslashCase) -> Result<Self> {
        let mut psi = SpinorField::of_kind(operator.kind(), device, lattice, Sites::Odd, columns, Double2)?;
        match operator.kind() {
            Kind::Colours => psi.fill(|plane, site| colours(lattice, plane, site))?,
            _ => psi.fill(|plane, site| spinor(lattice, plane, site))?,
        }
        Ok(Self { links: GaugeField::from_fn(device, lattice, link(lattice))?, psi })
    }

    /// A case on copies of these fields, whose lattice and batch it takes.
    pub fn pack(&self, DslashCase { operator, format, link_format, compression, .. }: DslashCase) -> Result<Dslash> {
        let (dirac, psi) = (operator.build(&self.links, link_format, compression)?, self.psi.convert(format)?);
        let out = SpinorField::with_shape(&psi, if operator.even_odd { Sites::Odd } else { Sites::Even }, psi.shape())?;
        Ok(Dslash { operator, even_odd: dirac.schur(), dirac, psi, out })
    }
}

/// A case that is ready to run.
pub struct Dslash {
    operator: Operator,
    pub(crate) dirac: AnyDirac,
    even_odd: Box<dyn Schur>,
    pub(crate) psi: SpinorField<AnyFormat>,
    out: SpinorField<AnyFormat>,
}

impl Dslash {
    /// Queues the operator once.
    pub fn run(&mut self) -> Result<()> {
        match self.operator.even_odd {
            true => self.even_odd.apply_to(&mut self.out, &self.psi, Dagger::No, Active::ALL),
            false => self.dirac.hop(&mut self.out, &self.psi, Dagger::No),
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
        let (lattice, columns, kind) = (self.out.lattice(), self.out.columns(), self.operator.kind());
        let between = (0..(SAMPLED_SITES / kind.layers()).max(columns))
            .map(|sample| (sample % columns, rand_philox::splitmix64(sample as u64) as usize % lattice.volume()));
        let (mut got, mut wanted) = (Vec::new(), Vec::new());
        for (column, index) in [(0, 0), (columns - 1, lattice.volume() - 1)].into_iter().chain(between) {
            let mut site = lattice.coordinates(index);
            site[0] ^= usize::from(!self.out.sites().contains(Parity::of(site)));
            for plane in column * kind.layers()..(column + 1) * kind.layers() {
                match kind {
                    Kind::Colours => got.extend_from_slice(cast_slice(&self.out.at_as::<ColourVector>(plane, site)?)),
                    _ => got.extend_from_slice(cast_slice(&self.out.at(plane, site)?)),
                }
            }
            wanted.extend(self.operator.wanted(lattice, column, site));
        }
        Ok(reference::relative_error::<f64>(&got, &wanted))
    }
}
