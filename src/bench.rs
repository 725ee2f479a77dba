//! Timing the Dslash, and checking the very output that was timed.

use crate::{
    AnyFormat, Boundary, Compression, Dagger, Device, Double2, FormatChoice, GaugeField, Lattice, Mass, Parity, Result,
    Sites, SpinorField, Wilson, device::Buffer, random, reference,
};
use kernels::{Kind, Shape};
use std::time::{Duration, Instant};

/// The conventional cost of a Wilson hop at one output site. Rebuilding links and converting formats is not counted.
pub const WILSON_FLOPS: f64 = 1320.0;

const SEED: u64 = 1;
const ROUGHNESS: f64 = 2.0;
const SAMPLED_SITES: usize = 64;

/// The seconds that one call of `work` takes: the median of nine runs of about 20 ms each, after a warm-up.
pub fn median_seconds(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut run = |calls: u32| -> Result<f64> {
        device.synchronize()?;
        let start = Instant::now();
        (0..calls).try_for_each(|_| work())?;
        device.synchronize()?;
        Ok(start.elapsed().as_secs_f64() / f64::from(calls))
    };
    run(1)?;
    let calls = (Duration::from_millis(20).as_secs_f64() / run(3)?).clamp(1.0, 2000.0) as u32;
    let mut times = (0..9).map(|_| run(calls)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// The bytes a second, read plus written, of a plain copy much larger than any cache: the roofline.
pub fn copy_bandwidth(device: &Device) -> Result<f64> {
    let words = (device.free_bytes()? / 16).min(if device.is_gpu() { 1 << 28 } else { 1 << 27 });
    let (mut from, mut to) = (Buffer::zeros(device, words)?, Buffer::zeros(device, words)?);
    // Zeros can move faster than data does.
    let (piece, mut staging) = (words / 64, Vec::new());
    let noise: Vec<u32> = (0..piece as u64).map(|index| rand_philox::splitmix64(index) as u32).collect();
    for first in (0..64).map(|index| index * piece) {
        from.write(first..first + piece, &mut staging, |words| words.copy_from_slice(&noise))?;
    }
    Ok(8.0 * words as f64 / median_seconds(device, || to.copy_from(&from, device))?)
}

/// A Wilson hop from the odd to the even sites, with antiperiodic time.
#[derive(Clone, Copy, Debug)]
pub struct DslashCase {
    /// The lattice.
    pub lattice: Lattice,
    /// The format of the spinors and the links.
    pub format: AnyFormat,
    /// The reals stored for a link.
    pub compression: Compression,
    /// The right-hand sides.
    pub columns: usize,
}

impl DslashCase {
    /// The least traffic: each link and spinor read once, and each result written once.
    pub fn floor_bytes(&self) -> f64 {
        2.0 * (self.link_bytes() + self.spinor_bytes())
    }

    /// The flops by the usual convention.
    pub fn flops(&self) -> f64 {
        WILSON_FLOPS * (self.lattice.volume() / 2) as f64 * self.columns as f64
    }

    fn link_bytes(&self) -> f64 {
        self.parity_bytes(Shape { kind: Kind::Links(self.compression), format: self.format.links(), columns: 1 })
    }

    fn spinor_bytes(&self) -> f64 {
        self.parity_bytes(Shape { kind: Kind::Spinor, format: self.format, columns: self.columns })
    }

    fn parity_bytes(&self, shape: Shape) -> f64 {
        shape.site_bytes() as f64 * (self.lattice.volume() / 2) as f64
    }
}

/// A case's random fields on a device.
pub struct Dslash {
    wilson: Wilson,
    psi: SpinorField<AnyFormat>,
    out: SpinorField<AnyFormat>,
}

impl Dslash {
    /// Makes and uploads the fields.
    pub fn new(device: &Device, case: DslashCase) -> Result<Self> {
        let DslashCase { lattice, format, compression, columns } = case;
        let unpacked = DslashCase { format: Double2.any(), compression: Compression::Rows18, ..case };
        device.require_memory((2.0 * (case.link_bytes() + case.spinor_bytes().max(unpacked.link_bytes()))) as usize)?;
        let links = GaugeField::from_fn(device, lattice, |site, axis| {
            random::link(SEED, ROUGHNESS, lattice.index(site), axis)
        })?;
        let wilson = Wilson::new(&links.convert(format, compression)?, Mass::Bare(0.0)).build()?;
        drop(links);
        let mut psi = SpinorField::zeros(device, lattice, Sites::Odd, columns, format)?;
        psi.fill(|column, site| random::spinor(SEED, column, lattice.index(site)))?;
        Ok(Self { wilson, psi, out: SpinorField::zeros(device, lattice, Sites::Even, columns, format)? })
    }

    /// Queues the hop once.
    pub fn run(&mut self) -> Result<()> {
        self.wilson.hop(&mut self.out, &self.psi, Dagger::No)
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
