//! A Dirac equation, solved through its even-odd form.

use super::{
    Settings,
    accuracy::Correction,
    krylov::System,
    problem::{Inner, Problem},
};
use crate::{
    AnyFormat, Compression, Dagger, Double2, Error, EvenOdd, Field, FormatChoice, Result, Scratch, Sites, SpinorField,
    Vector, Wilson, WilsonParameters, blas::Blas, wilson::Terms,
};
use kernels::site_term::Placement;

/// The inner operator may use links this far from the true ones; the updates make up for it.
const SLOPPY_LINKS: f64 = 5e-4;
/// The operator that defines the residual may use links this far from those given.
const PRECISE_LINKS: f64 = 1e-13;

/// From this many sites on, a GPU's links do not fit in its cache.
const LARGE_VOLUME: usize = 1 << 19;

fn sloppy_limit(format: AnyFormat) -> f64 {
    SLOPPY_LINKS.max(32.0 * format.links().epsilon())
}

/// A [`Wilson`] operator in two precisions.
pub struct Dirac {
    /// Defines the true residual. Its scratch fields are all the f64 workspace there is: three parities.
    precise: EvenOdd,
    /// Drives the iterations.
    sloppy: EvenOdd,
    /// The sloppy operator as it was first packed, if its compression is ours to choose.
    for_batches: Option<Wilson>,
    /// On the even sites, and on the odd ones.
    residual: Option<[Vector; 2]>,
}

impl Dirac {
    /// Packs the links and the clover term for both precisions, compressed where they can be.
    pub(super) fn new(dirac: &Wilson, settings: &Settings) -> Result<Self> {
        let (links, format) = (dirac.links(), settings.links.unwrap_or(settings.inner));
        let limit = sloppy_limit(format);
        let pack = || {
            let precise = dirac.with_precise_clover()?.on(links.smallest_within(Double2.any(), PRECISE_LINKS)?);
            let sloppy = match settings.compression {
                Some(compression) => links.convert_within(format, compression, limit)?,
                None if format == Double2.any() => precise.links().clone(),
                None => links.smallest_within(format, limit)?,
            };
            let sloppy = precise.with_sloppy_clover(settings.clover.unwrap_or(settings.inner))?.on(sloppy);
            let for_batches = settings.compression.is_none().then(|| sloppy.clone());
            Ok(Self { precise: precise.even_odd(), for_batches, sloppy: sloppy.even_odd(), residual: None })
        };
        links.device().compile_ahead(|| pack().map(drop))?;
        let dirac = pack()?;
        // A format that the caller chose is not exchanged for another.
        if settings.links.is_some() && dirac.sloppy.wilson.links().format() != format.links() {
            links.convert_within(format, Compression::Rows18, limit)?;
        }
        Ok(dirac)
    }

    pub(super) fn wilson(&self) -> &Wilson {
        &self.precise.wilson
    }

    /// `A⁻¹ ψ`, with A in units of its diagonal.
    fn invert(&mut self, psi: Vector, blas: &Blas) -> Result<Vector> {
        let EvenOdd { wilson, scratch } = &mut self.precise;
        if !wilson.has_site_term() {
            return Ok(psi);
        }
        let mut out = scratch.take(&psi, psi.sites())?;
        let terms = Terms { placement: Placement::InverseOnResult, ..Terms::of(&psi) };
        wilson.launch_local(out.as_output(), terms, Dagger::No, blas.active())?;
        scratch.give(psi);
        Ok(out)
    }
}

impl Problem for Dirac {
    fn check(&self, b: &Field) -> Result<()> {
        b.require_beside(self.wilson().links())?;
        b.require_sites(Sites::All)?;
        if b.shape().kind == self.wilson().kind() { Ok(()) } else { Err(Error::FlavourMismatch) }
    }

    fn parameters(&self) -> Option<&WilsonParameters> {
        Some(self.wilson().parameters())
    }

    fn parities(&self, b: &Field) -> [usize; 2] {
        // A doublet's hop and its site term are separate kernels, with a field between them on each parity.
        [2 + b.shape().kind.layers(), 1]
    }

    fn measure(
        &mut self,
        x: Option<&SpinorField>,
        b: &SpinorField,
        scales: &[f64],
        blas: &Blas,
    ) -> Result<Vec<Vec<f64>>> {
        let EvenOdd { wilson, scratch } = &mut self.precise;
        self.residual.take().into_iter().flatten().for_each(|half| scratch.give(half));
        let halves = self.residual.insert([scratch.take(b, Sites::Even)?, scratch.take(b, Sites::Odd)?]);
        for half in halves.iter_mut() {
            if let Some(x) = x {
                wilson.apply_where(half.as_output(), x, Dagger::No, blas.active())?;
                blas.axpby(|column| [scales[column], -1.0], b, half.as_output())?;
            } else {
                blas.scale(|column| scales[column], b, half.as_output())?;
            }
        }
        let (mut slices, odd) = (blas.slice_norms_sqr(&halves[0])?, blas.slice_norms_sqr(&halves[1])?);
        slices.iter_mut().flatten().zip(odd.into_iter().flatten()).for_each(|(even, odd)| *even += odd);
        Ok(slices)
    }

    /// With M in units of its diagonal, `A − κ D`, the correction e for a residual r is given by:
    ///
    /// ```text
    /// S e_even = A⁻¹ (r_even + κ D A⁻¹ r_odd)        e_odd = A⁻¹ r_odd + κ A⁻¹ D e_even
    /// ```
    fn correct(&mut self, x: &mut SpinorField, wanted: &[Correction], blas: &Blas, inner: Inner) -> Result<()> {
        let Some([mut even, mut odd]) = self.residual.take() else { return Ok(()) };
        let parameters = *self.wilson().parameters();
        let (diagonal, kappa) = (parameters.diagonal(), 0.5 / parameters.diagonal());
        let mut add = |half: &Field, weight: f64| {
            blas.axpby(|column| [weight / (diagonal * wanted[column].scale), 1.0], half, x.as_output())
        };
        for half in [&mut even, &mut odd] {
            blas.weigh_slices(|column, t| wanted[column].weight(t), half.as_output())?;
        }
        let odd = self.invert(odd, blas)?;
        add(&odd, 1.0)?;
        let mut source = self.precise.scratch.take(&even, Sites::Even)?;
        let terms = Terms { weight: kappa, operands: &[(1.0, &even)], ..Terms::of(&odd) };
        self.wilson().launch_hop(source.as_output(), terms, Dagger::No, blas.active())?;
        self.precise.scratch.give(odd);
        let (source, mut correction) = (self.invert(source, blas)?, even);

        // S's residual is A⁻¹ times the full one. Guessing too high a factor would cost a second pass.
        let twist = parameters.mu.hypot(parameters.epsilon.unwrap_or(0.0)) / diagonal;
        let factor = if parameters.has_clover() || parameters.is_open() { 0.93 } else { 1.0 } / twist.hypot(1.0);
        let (b, solution) = (source.assume_f64(), correction.assume_f64_mut());
        inner(System { precise: &mut self.precise, sloppy: Some(&mut self.sloppy), b, x: solution }, factor)?;

        let mut odd = source.moved_to(Sites::Odd);
        self.precise.hop_and_invert(odd.as_output(), Terms::of(&correction), Dagger::No, blas.active())?;
        add(&correction, 1.0)?;
        add(&odd, kappa)?;
        [correction, odd].into_iter().for_each(|half| self.precise.scratch.give(half));
        Ok(())
    }

    /// A single column has no others to share its links with, and gains more from 8 reals than expanding them costs.
    fn expect(&mut self, columns: usize) -> Result<()> {
        let (Some(sloppy), links) = (&self.for_batches, self.precise.wilson.links()) else { return Ok(()) };
        let (format, mut sloppy) = (sloppy.links().spinor_format(), sloppy.clone());
        if columns == 1 && links.device().is_gpu() && links.part().local.volume() >= LARGE_VOLUME {
            let pack = || links.convert_within(format, Compression::Rows8, sloppy_limit(format));
            links.device().compile_ahead(|| pack().map(drop))?;
            match pack() {
                Ok(links) => sloppy = sloppy.on(links),
                Err(Error::LinksDoNotFit { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        self.sloppy = sloppy.even_odd();
        Ok(())
    }

    fn release(&mut self) {
        (self.precise.scratch, self.sloppy.scratch, self.residual) = (Scratch::default(), Scratch::default(), None);
    }
}
