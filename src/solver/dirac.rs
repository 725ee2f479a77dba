//! A Dirac equation, solved through its even-odd form.

use super::{
    Settings,
    accuracy::Correction,
    krylov::System,
    problem::{Inner, Problem},
    schur::Schur,
};
use crate::{
    AnyDirac, AnyFormat, Compression, DiracParameters, Error, Field, Result, Scratch, Sites, SpinorField, Vector,
    blas::Blas,
};
use kernels::Kind;

/// The inner operator may use links this far from the true ones; the updates make up for it.
const SLOPPY_LINKS: f64 = 5e-4;

/// From this many sites on, a GPU's links do not fit in its cache.
const LARGE_VOLUME: usize = 1 << 19;

pub fn sloppy_limit(format: AnyFormat) -> f64 {
    SLOPPY_LINKS.max(32.0 * format.links().epsilon())
}

/// The f64 fields that a solve of such columns needs, in parities.
pub fn precise_parities(kind: Kind) -> usize {
    match kind {
        // A hop and the mixing of layers after it have a field between them.
        Kind::Layers(_) => 7,
        Kind::Doublet => 4,
        Kind::Colours => 5,
        _ => 3,
    }
}

/// A Dirac operator in two precisions.
pub struct Dirac {
    /// In f64.
    pub(super) operator: AnyDirac,
    settings: Settings,
    /// Defines the true residual. Its scratch fields are all the f64 workspace there is.
    precise: Box<dyn Schur>,
    /// Drives the iterations.
    sloppy: Box<dyn Schur>,
    /// Whether that was packed for a single column.
    is_for_one: bool,
    /// On the even sites, and on the odd ones.
    residual: Option<[Vector; 2]>,
}

/// The operator for the iterations.
fn pack(precise: &AnyDirac, settings: &Settings, compression: Option<Compression>) -> Result<Box<dyn Schur>> {
    Ok(pack_operator(precise, settings, compression)?.schur())
}

pub fn pack_operator(precise: &AnyDirac, settings: &Settings, compression: Option<Compression>) -> Result<AnyDirac> {
    let formats = [settings.links, settings.clover].map(|format| format.unwrap_or(settings.inner));
    let (limit, links) = (sloppy_limit(formats[0]), precise.links());
    let sloppy = precise.packed(formats, compression, limit)?;
    // A format that the caller chose is not exchanged for another.
    if settings.links.is_some() && sloppy.links().format() != formats[0].links() {
        links.convert_within(formats[0], Compression::Rows18, limit)?;
    }
    Ok(sloppy)
}

impl Dirac {
    /// Packs the links and the clover term for both precisions, compressed where they can be.
    pub(super) fn new(dirac: &AnyDirac, settings: &Settings) -> Result<Self> {
        let build = || {
            let operator = dirac.precise()?;
            let (precise, sloppy) = (operator.schur(), pack(&operator, settings, settings.compression)?);
            Ok(Self { operator, settings: *settings, precise, sloppy, is_for_one: false, residual: None })
        };
        dirac.links().device().compile_ahead(|| build().map(drop))?;
        build()
    }
}

impl Problem for Dirac {
    fn check(&self, b: &Field) -> Result<()> {
        b.require_beside(self.operator.links())?;
        b.require_sites(Sites::All)?;
        b.require_kind(self.operator.parameters().kind())
    }

    fn parameters(&self) -> Option<DiracParameters> {
        Some(self.operator.parameters())
    }

    fn parities(&self, b: &Field) -> [usize; 2] {
        [precise_parities(b.shape().kind), 1]
    }

    fn measure(
        &mut self,
        x: Option<&SpinorField>,
        b: &SpinorField,
        scales: &[f64],
        blas: &Blas,
    ) -> Result<Vec<Vec<f64>>> {
        let scratch = self.precise.scratch();
        self.residual.take().into_iter().flatten().for_each(|half| scratch.give(half));
        let halves = self.residual.insert([scratch.take(b, Sites::Even)?, scratch.take(b, Sites::Odd)?]);
        for half in halves.iter_mut() {
            if let Some(x) = x {
                self.precise.apply_full(half.as_output(), x, blas.active())?;
                blas.axpby(|column| [scales[column], -1.0], b, half.as_output())?;
            } else {
                blas.scale(|column| scales[column], b, half.as_output())?;
            }
        }
        let (mut slices, odd) = (blas.slice_norms_sqr(&halves[0])?, blas.slice_norms_sqr(&halves[1])?);
        slices.iter_mut().flatten().zip(odd.into_iter().flatten()).for_each(|(even, odd)| *even += odd);
        Ok(slices)
    }

    fn correct(&mut self, x: &mut SpinorField, wanted: &[Correction], blas: &Blas, inner: Inner) -> Result<()> {
        let Some(mut residual) = self.residual.take() else { return Ok(()) };
        for half in &mut residual {
            blas.weigh_slices(|column, t| wanted[column].weight(t), half.as_output())?;
        }
        let mut add =
            |half: &Field, weight: f64| blas.axpby(|column| [weight / wanted[column].scale, 1.0], half, x.as_output());
        self.precise.correct(residual, blas.active(), &mut add, &mut |precise, b, x, residuals| {
            inner(
                System { precise, sloppy: Some(&mut *self.sloppy), b: b.assume_f64(), x: x.assume_f64_mut() },
                residuals,
            )
        })
    }

    /// A single column has no others to share its links with, and gains more from 8 reals than expanding them costs.
    fn expect(&mut self, columns: usize) -> Result<()> {
        let (links, layers) = (self.operator.links(), self.operator.parameters().kind().layers());
        let is_large = links.device().is_gpu() && links.part().local.volume() >= LARGE_VOLUME;
        let is_for_one = columns * layers == 1 && is_large && self.settings.compression.is_none();
        if is_for_one != self.is_for_one {
            let pack = || pack(&self.operator, &self.settings, is_for_one.then_some(Compression::Rows8));
            links.device().compile_ahead(|| pack().map(drop))?;
            match pack() {
                Ok(sloppy) => (self.sloppy, self.is_for_one) = (sloppy, is_for_one),
                Err(Error::LinksDoNotFit { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn release(&mut self) {
        (*self.precise.scratch(), *self.sloppy.scratch(), self.residual) =
            (Scratch::default(), Scratch::default(), None);
    }
}
