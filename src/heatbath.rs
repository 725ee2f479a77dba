//! Quenched gauge fields for Wilson's plaquette action.

use crate::{Device, Double2, Error, Field, FormatChoice, GaugeField, Lattice, Parity, Result, device::Launch, random};
use kernels::{
    Kind,
    heatbath::{Move, MoveLinks, Staples},
};

/// The field that a chain starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Unit links.
    Cold,
    /// Random links.
    Hot,
}

/// A Markov chain whose fields have the weight `exp(β Σ Re tr U_plaquette / 3)`, on a periodic lattice.
///
/// The same seed on the same kind of device gives the same fields. The CPU and a GPU draw the same random numbers, but
/// round differently, and the chain soon makes that a different field.
pub struct Heatbath {
    links: Field,
    staples: Field,
    beta: f64,
    seed: u64,
    overrelaxation: usize,
    /// Numbers the heatbath steps, so that each has its own random numbers.
    steps: u32,
}

impl Heatbath {
    /// A chain with four overrelaxation steps to a sweep.
    pub fn new(device: &Device, lattice: Lattice, beta: f64, seed: u64, start: Start) -> Result<Self> {
        Self::validate(beta)?;
        let roughness = if start == Start::Hot { 1e6 } else { 0.0 };
        let link = |site, axis| random::link(seed, roughness, lattice.index(site), axis);
        Self::on(GaugeField::exact(device, lattice, &link)?, beta, seed, 0)
    }

    /// The chain that had this field after so many sweeps. It goes on to the same fields as that would have.
    pub fn resume(links: &GaugeField, beta: f64, seed: u64, sweeps: u32) -> Result<Self> {
        Self::validate(beta)?;
        Self::on(links.duplicate()?, beta, seed, sweeps)
    }

    fn on(links: Field, beta: f64, seed: u64, steps: u32) -> Result<Self> {
        let staples = links.zeros_of(Kind::Matrices(1), Double2.any())?;
        Ok(Self { links, staples, beta, seed, overrelaxation: 4, steps })
    }

    /// Fails on a coupling that is out of range.
    pub fn validate(beta: f64) -> Result<()> {
        Error::require((0.0..=1e6).contains(&beta), "beta", beta, "a number from 0 to 1e6")
    }

    /// The sweeps so far.
    pub fn sweeps(&self) -> u32 {
        self.steps
    }

    /// Sets the overrelaxation steps in a sweep.
    #[must_use]
    pub fn overrelaxation(self, steps: usize) -> Self {
        Self { overrelaxation: steps, ..self }
    }

    /// Queues one heatbath step for every link, and the overrelaxation steps after it.
    pub fn sweep(&mut self) -> Result<()> {
        let more = self.steps.checked_add(1);
        Error::require(more.is_some(), "the number of sweeps", self.steps, "below 2^32 - 1")?;
        if self.steps == 0 {
            self.links
                .device()
                .clone()
                .compile_ahead(|| self.step(Move::Heatbath).and(self.step(Move::Overrelaxation)))?;
        }
        self.steps += 1;
        self.step(Move::Heatbath)?;
        (0..self.overrelaxation).try_for_each(|_| self.step(Move::Overrelaxation))
    }

    fn step(&mut self, how: Move) -> Result<()> {
        for (axis, parity) in (0..4).flat_map(|axis| Parity::BOTH.map(|parity| (axis, parity))) {
            Launch::new(Staples(axis).kernel()).sites(parity.into()).run(&[&self.links], &mut [&mut self.staples])?;
            let launch = Launch::new(MoveLinks(axis, how).kernel()).sites(parity.into()).seed(self.seed, self.steps);
            launch.constants(&[self.beta]).run(&[&self.staples], &mut [&mut self.links])?;
        }
        Ok(())
    }

    /// A copy of the present field.
    pub fn field(&self) -> Result<GaugeField> {
        Ok(GaugeField::wrap(self.links.duplicate()?))
    }
}
