//! The speed of the Dslash.

use super::{Timing, policies::with_policies, time};
use crate::{
    AnyFormat, Boundary, Compression, Dagger, Device, Double2, Error, Field, FormatChoice, GaugeField, Lattice, Mass,
    Parity, Result, Sites, SpinorField, Wilson, check::error_limit, device::Buffer, random, reference,
};
use kernels::{Kind, Shape, cuda::Policies};
use std::fmt;

/// The conventional cost of a Wilson hop at one output site. Rebuilding links and converting formats is not counted.
pub const WILSON_FLOPS: f64 = 1320.0;

const SEED: u64 = 1;
const ROUGHNESS: f64 = 2.0;
const SAMPLED_SITES: usize = 64;
/// The hop ignores it. It is heavy so that the long chains of operators in a soak cannot overflow.
const MASS: Mass = Mass::Bare(12.0);

/// A lattice whose fields outgrow a device's caches.
pub fn default_lattice(device: &Device) -> Result<Lattice> {
    Ok(Lattice::new(if device.is_gpu() { [32; 4] } else { [16, 16, 16, 32] })?)
}

/// A Wilson hop from the odd to the even sites, with antiperiodic time.
#[derive(Clone, Copy, Debug)]
pub struct DslashCase {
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
    /// One right-hand side, and 12 reals a link in the format of the spinors.
    pub fn new(lattice: Lattice, format: AnyFormat) -> Self {
        Self { lattice, format, link_format: format, compression: Compression::Rows12, columns: 1 }
    }

    /// The least traffic: each link and spinor read once, and each result written once.
    pub fn floor_bytes(&self) -> f64 {
        2.0 * (self.link_bytes() + self.spinor_bytes())
    }

    /// The flops by the usual convention.
    pub fn flops(&self) -> f64 {
        WILSON_FLOPS * (self.lattice.volume() / 2) as f64 * self.columns as f64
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
        let Self { lattice, format, link_format, compression, columns } = self;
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
            let mut dslash = fields.pack(case.format, case.link_format, case.compression)?;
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

    /// A hop on copies of these fields.
    pub fn pack(&self, format: AnyFormat, link_format: AnyFormat, compression: Compression) -> Result<Dslash> {
        let wilson = Wilson::new(&self.links.convert(link_format, compression)?, MASS).build()?;
        let psi = self.psi.convert(format)?;
        let out = SpinorField::zeros(psi.device(), psi.lattice(), Sites::Even, psi.columns(), format)?;
        Ok(Dslash { wilson, psi, out })
    }
}

/// A hop that is ready to run.
pub struct Dslash {
    pub(crate) wilson: Wilson,
    pub(crate) psi: SpinorField<AnyFormat>,
    out: SpinorField<AnyFormat>,
}

impl Dslash {
    /// Queues the hop once.
    pub fn run(&mut self) -> Result<()> {
        self.wilson.hop(&mut self.out, &self.psi, Dagger::No)
    }

    /// Times the hop, so that the output holds only what the timed kernel wrote.
    pub fn time(&mut self) -> Result<Timing> {
        // A first run may try other schedules, so the output is cleared after it.
        self.run()?;
        self.out.as_output().buffers_mut().into_iter().flatten().try_for_each(Buffer::clear)?;
        time(&self.out.device().clone(), || self.run())
    }

    /// `‖out − reference‖ / ‖reference‖` for the last run, at the first and last sites and at random ones between.
    pub fn error(&self) -> Result<f64> {
        let (lattice, columns) = (self.out.lattice(), self.out.columns());
        let link = |site, axis| random::link(SEED, ROUGHNESS, lattice.index(site), axis);
        let exact = reference::Wilson::from_fn(lattice.dims(), link, self.wilson.mass(), Boundary::DEFAULT);
        let between = (0..SAMPLED_SITES.max(columns))
            .map(|sample| (sample % columns, rand_philox::splitmix64(sample as u64) as usize % lattice.volume()));
        let (mut got, mut wanted) = (Vec::new(), Vec::new());
        for (column, index) in [(0, 0), (columns - 1, lattice.volume() - 1)].into_iter().chain(between) {
            let mut site = lattice.coordinates(index);
            site[0] ^= Parity::of(site) as usize;
            got.push(self.out.at(column, site)?);
            wanted.push(exact.hop_at(site, |site| random::spinor(SEED, column, lattice.index(site)), Dagger::No));
        }
        Ok(reference::relative_error(&got, &wanted))
    }
}
