//! Every kernel against the [`reference`], on a device of the caller's choice.

use crate::{
    AnyFormat, Boundary, Complex64, Compression, Dagger, Device, Double2, Float4, GaugeField, Half8, HostGauge,
    Improvement, Lattice, Mass, Parity, Result, Short4, SiteValue, Sites, Solver, Spinor, SpinorField, Tolerance,
    Wilson, WilsonParameters, random,
    reference::{self, relative_error, to_matrix},
    solver::{Method, Settings},
};
use rayon::prelude::*;
use std::fmt;

/// The formats that are checked in every variant, and timed. The others share all but their codecs with these.
pub const MAIN_FORMATS: [AnyFormat; 3] =
    [AnyFormat::of::<Double2>(), AnyFormat::of::<Float4>(), AnyFormat::of::<Short4>()];

const MASS: Mass = Mass::Bare(0.1);
pub(super) const COLUMNS: usize = 2;
const SOLVER_TOLERANCE: f64 = 1e-10;

/// One family of kernels.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Subject {
    /// The hop, the hop with its axpy, and the full and even-odd operators, on both parities, with and without dagger.
    Dirac(Compression, WilsonParameters),
    /// The full and even-odd staggered operators, with a compression for the naive or the long links.
    Staggered(Compression, Improvement),
    /// The building of fat and long links, which is in f64.
    Smearing(Improvement),
    /// The full and even-odd domain-wall operators with so many layers, with and without dagger.
    DomainWall(usize),
    /// Conversion from the [`MAIN_FORMATS`], the vector updates and the sums.
    Blas,
    /// A solve, with the format as the inner one.
    Solver(Method),
}

/// One family of kernels in one format.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Case {
    pub subject: Subject,
    pub format: AnyFormat,
}

/// What a case measured.
#[derive(Clone, Copy, Debug)]
pub struct Finding {
    /// The case.
    pub case: Case,
    /// The worst relative error.
    pub error: f64,
    /// The most that rounding explains.
    pub limit: f64,
}

impl Finding {
    /// Whether the error is within the limit, which NaN is not.
    pub fn passed(&self) -> bool {
        self.error <= self.limit
    }
}

/// The relative error that rounding can cause in one kernel of a format, its inputs' rounding included.
pub fn error_limit(format: AnyFormat) -> f64 {
    // The changes of basis and the reference itself round in f64.
    4.0 * format.epsilon() + 2e-15
}

/// Every subject in the [`MAIN_FORMATS`], and one hop, the BLAS and one solve in each other built-in format. `half8`
/// has arithmetic of its own, and gets the site terms and the other actions too.
pub fn cases() -> Vec<Case> {
    use Boundary::{Antiperiodic, Open, Periodic, Twisted};
    let plain = WilsonParameters::new(MASS);
    let boundaries = [[Periodic; 4], Boundary::DEFAULT, [Twisted(0.3), Antiperiodic, Twisted(-1.1), Twisted(2.0)]];
    let wilson = Compression::ALL.into_iter().flat_map(|compression| {
        boundaries.map(|boundaries| Subject::Dirac(compression, WilsonParameters { boundaries, ..plain }))
    });
    let open = [Periodic, Antiperiodic, Periodic, Open([1.2, 0.9])];
    let anisotropic = WilsonParameters { spatial_hop: 0.6, spatial_csw: Some(0.5), boundaries: open, ..plain };
    let site_terms = [
        WilsonParameters { csw: 1.3, ..plain },
        WilsonParameters { mu: 0.7, ..plain },
        WilsonParameters { csw: 1.3, mu: 0.7, ..plain },
        WilsonParameters { mu: 0.7, epsilon: Some(0.4), ..plain },
        WilsonParameters { csw: 1.3, mu: 0.7, epsilon: Some(0.4), ..anisotropic },
    ]
    .map(|parameters| Subject::Dirac(Compression::Rows12, parameters));
    let solvers = [Method::Bicgstab, Method::NormalCg, Method::Gcr(4)].map(Subject::Solver);
    let hisq = Improvement::Hisq { naik_epsilon: -0.1 };
    let other_actions = [Subject::Staggered(Compression::Rows12, hisq), Subject::DomainWall(6)];
    let staggered = Compression::ALL.map(|compression| Subject::Staggered(compression, Improvement::Naive));
    let subjects = wilson
        .chain(site_terms)
        .chain(other_actions)
        .chain(staggered)
        .chain([Subject::Staggered(Compression::Rows8, hisq)])
        .chain([Subject::Blas])
        .chain(solvers);
    let full = subjects.flat_map(|subject| MAIN_FORMATS.map(|format| Case { subject, format }));

    let few = [Subject::Dirac(Compression::Rows12, plain), Subject::Blas, solvers[0]];
    let others = AnyFormat::BUILT_IN.into_iter().filter(|format| !MAIN_FORMATS.contains(format));
    let others = others.flat_map(|format| few.map(|subject| Case { subject, format }));
    let fp16 =
        site_terms.into_iter().chain(other_actions).map(|subject| Case { subject, format: AnyFormat::of::<Half8>() });
    let smearing = [hisq, Improvement::Asqtad { u0: 0.9 }]
        .map(|how| Case { subject: Subject::Smearing(how), format: MAIN_FORMATS[0] });
    full.chain(others).chain(fp16).chain(smearing).collect()
}

/// Runs cases on random fields, several at a time, and calls `done` after each.
pub fn run(device: &Device, lattice: Lattice, cases: &[Case], done: impl Fn() + Sync) -> Result<Vec<Finding>> {
    let host_links = random::gauge(lattice, 1.0, 1)?;
    let links = GaugeField::upload(device, &host_links)?;
    let spinors = |seed| -> Result<Vec<_>> {
        let column =
            |column| field_formats::memory::collect(lattice.volume(), |site| random::spinor(seed, column, site));
        Ok((0..COLUMNS).map(column).collect::<Result<_, _>>()?)
    };
    let fields = Fields { host_links, links, psi: spinors(2)?, chi: spinors(3)? };
    let check = |&case: &Case| fields.check(case).inspect(|_| done());
    // Ranks must make their calls in one order.
    if device.ranks().has_halos() { cases.iter().map(check).collect() } else { cases.par_iter().map(check).collect() }
}

pub(super) struct Fields {
    pub host_links: HostGauge,
    pub links: GaugeField,
    pub psi: Vec<Vec<Spinor>>,
    chi: Vec<Vec<Spinor>>,
}

/// The largest, or NaN if there is one.
fn worst(errors: impl IntoIterator<Item = f64>) -> f64 {
    errors.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(f64::NAN)
}

/// The worst plane's error, on the sites that `got` covers.
pub(super) fn covered_error<V: SiteValue>(got: &SpinorField<AnyFormat>, wanted: &[Vec<V>]) -> Result<f64> {
    let covered = |index| got.sites().contains(Parity::of(got.lattice().coordinates(index)));
    let restrict = |field: &[V]| (0..field.len()).filter(|&i| covered(i)).map(|i| field[i]).collect::<Vec<_>>();
    let error = |plane| Ok(relative_error(&restrict(&got.download_as(plane)?), &restrict(&wanted[plane])));
    Ok(worst((0..wanted.len()).map(error).collect::<Result<Vec<_>>>()?))
}

impl Fields {
    fn check(&self, case: Case) -> Result<Finding> {
        let (errors, limit) = match case.subject {
            Subject::Dirac(compression, parameters) => {
                (self.dirac(case.format, compression, parameters)?, error_limit(case.format))
            }
            Subject::Staggered(compression, how) => {
                (self.staggered(case.format, compression, how)?, error_limit(case.format))
            }
            Subject::Smearing(how) => (self.smearing(how)?, error_limit(case.format)),
            Subject::DomainWall(layers) => (self.domain_wall(case.format, layers)?, error_limit(case.format)),
            Subject::Blas => (self.blas(case.format)?, error_limit(case.format)),
            Subject::Solver(method) => (self.solver(case.format, method)?, SOLVER_TOLERANCE),
        };
        Ok(Finding { case, error: worst(errors), limit })
    }

    fn upload(&self, host: &[Vec<Spinor>], sites: Sites, format: AnyFormat) -> Result<SpinorField<AnyFormat>> {
        let mut field = SpinorField::zeros(self.links.device(), self.links.lattice(), sites, COLUMNS, format)?;
        field.upload(host)?;
        Ok(field)
    }

    /// For a doublet, the two columns are the flavours of one.
    fn dirac(&self, format: AnyFormat, compression: Compression, mut parameters: WilsonParameters) -> Result<Vec<f64>> {
        // Open boundaries need two slices between them.
        if parameters.is_open() && self.links.lattice().extents()[3] < 4 {
            parameters.boundaries[3] = Boundary::Periodic;
        }
        let wilson = Wilson::with_parameters(&self.links.convert(format, compression)?, parameters).build()?;
        let exact = reference::Wilson::with_parameters(&self.host_links, parameters);
        let (device, lattice, layers) = (self.links.device(), self.links.lattice(), wilson.kind().layers());
        let upload = |host: &[Vec<Spinor>], sites| -> Result<_> {
            let mut field = SpinorField::of_kind(wilson.kind(), device, lattice, sites, COLUMNS / layers, format)?;
            field.upload(host).map(|()| field)
        };
        let each = |operator: &dyn Fn(&[Spinor]) -> Result<Vec<Spinor>>| -> Result<Vec<_>> {
            let results = self.psi.chunks(layers).map(|flavours| operator(&flavours.concat()));
            Ok(results.collect::<Result<Vec<_>>>()?.concat().chunks(lattice.volume()).map(<[_]>::to_vec).collect())
        };
        let mut errors = Vec::new();
        for dagger in [Dagger::No, Dagger::Yes] {
            let hopped = each(&|psi| exact.hop(psi, dagger))?;
            let combine = |(chi, hop): (&Vec<_>, &Vec<_>)| reference::combine(0.7, chi, -0.3, hop.clone());
            let combined: Vec<_> = self.chi.iter().zip(&hopped).map(combine).collect();
            let even_odd = each(&|psi| exact.even_odd(psi, dagger))?;
            for parity in Parity::BOTH {
                let (here, there) = (parity.into(), parity.other().into());
                let (psi, chi) = (upload(&self.psi, there)?, upload(&self.chi, here)?);
                let mut out = chi.zeros_like(format)?;
                wilson.hop(&mut out, &psi, dagger)?;
                errors.push(covered_error(&out, &hopped)?);
                wilson.hop_axpy(&mut out, (0.7, &chi), (-0.3, &psi), dagger)?;
                errors.push(covered_error(&out, &combined)?);
                wilson.even_odd().apply(&mut out, &upload(&self.psi, here)?, dagger)?;
                errors.push(covered_error(&out, &even_odd)?);
            }
            let psi = upload(&self.psi, Sites::All)?;
            let mut out = psi.zeros_like(format)?;
            wilson.apply(&mut out, &psi, dagger)?;
            errors.push(covered_error(&out, &each(&|psi| exact.apply(psi, dagger))?)?);
        }
        Ok(errors)
    }

    fn blas(&self, format: AnyFormat) -> Result<Vec<f64>> {
        let (x, mut y) = (self.upload(&self.psi, Sites::All, format)?, self.upload(&self.chi, Sites::All, format)?);
        let mut errors = Vec::new();
        for other in MAIN_FORMATS {
            errors.push(
                covered_error(&self.upload(&self.psi, Sites::All, other)?.convert(format)?, &self.psi)?
                    * (error_limit(format) / error_limit(other)).min(1.0),
            );
        }

        let dot = |a: &[Spinor], b: &[Spinor]| {
            a.iter().zip(b).map(|(a, b)| to_matrix(a).dotc(&to_matrix(b))).sum::<Complex64>()
        };
        let (dots, norms, slices) = (x.dot(&y)?, x.norm_sqr()?, x.slice_norms_sqr()?);
        for (column, (psi, chi)) in self.psi.iter().zip(&self.chi).enumerate() {
            let on_slices: Vec<f64> =
                psi.chunks(psi.len() / slices[column].len()).map(|slice| dot(slice, slice).re).collect();
            let norm: f64 = on_slices.iter().sum();
            // A plain sum of many terms is itself this far off.
            let slack = error_limit(format) / (error_limit(format) + f64::EPSILON * (psi.len() as f64).sqrt());
            errors
                .extend([(dots[column] - dot(psi, chi)).norm() / norm, norms[column] / norm - 1.0].map(|e| e * slack));
            errors.extend(slices[column].iter().zip(on_slices).map(|(got, wanted)| (got / wanted - 1.0) * slack));
        }

        let (a, b) = ([Complex64::new(0.5, -1.5), Complex64::new(-2.0, 0.25)], Complex64::new(0.75, 0.5));
        y.axpby(&a, &x, &[b])?;
        let combine = |column: usize| {
            let pairs = self.psi[column].iter().zip(&self.chi[column]);
            pairs.map(|(x, y)| reference::from_matrix(&(to_matrix(x) * a[column] + to_matrix(y) * b))).collect()
        };
        errors.push(covered_error(&y, &[combine(0), combine(1)])?);
        Ok(errors)
    }

    fn solver(&self, inner: AnyFormat, method: Method) -> Result<Vec<f64>> {
        let device = self.links.device();
        // Moving to another format would hide a fault in this one.
        let settings = Settings { inner, escalate: false, ..Settings::for_dirac_with(device, method) };
        let wilson = Wilson::new(&self.links, MASS).build()?;
        let mut b = SpinorField::zeros(device, self.links.lattice(), Sites::All, COLUMNS, Double2)?;
        b.upload(&self.psi)?;
        let x = match Solver::with_settings(&wilson, Tolerance::Relative(SOLVER_TOLERANCE), settings)?.solve(&b) {
            Ok((x, _)) => x,
            Err(crate::Error::NotConverged(failure)) => failure.solution,
            Err(error) => return Err(error),
        };
        let exact = reference::Wilson::new(&self.host_links, MASS, Boundary::DEFAULT);
        let residual = |column| Ok(relative_error(&exact.apply(&x.download(column)?, Dagger::No)?, &self.psi[column]));
        (0..COLUMNS).map(residual).collect()
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Dirac(compression, parameters) => {
                let action = parameters.action();
                let doublet = if parameters.epsilon.is_some() { " doublet" } else { "" };
                let anisotropic = if parameters.spatial_hop == 1.0 { "" } else { ", anisotropic" };
                let boundary = match parameters.boundaries {
                    _ if parameters.is_open() => "open",
                    all if all.iter().any(|boundary| matches!(boundary, Boundary::Twisted(_))) => "twisted",
                    all if all.contains(&Boundary::Antiperiodic) => "antiperiodic",
                    _ => "periodic",
                };
                write!(f, "{action}{doublet}, {compression}, {boundary}{anisotropic}")
            }
            Self::Staggered(compression, Improvement::Naive) => write!(f, "staggered, {compression}"),
            Self::Staggered(compression, how) => write!(f, "{how}, long links of {compression} and a phase"),
            Self::Smearing(how) => write!(f, "building {how} links"),
            Self::DomainWall(layers) => write!(f, "domain wall, {layers} layers"),
            Self::Blas => f.write_str("conversions, BLAS, sums"),
            Self::Solver(method) => method.fmt(f),
        }
    }
}
