//! `quarkstream solve`.

use crate::{
    options::{self, Action, DeviceChoice, FileOptions},
    output::{self, Output, facts, table},
};
use clap::{ArgGroup, ValueEnum};
use quarkstream::{
    AnyFormat, Boundary, Device, GaugeField, HostGauge, Lattice, Mass, Result, Solver, Source, Tolerance, Wilson,
    random,
    solver::{Method, Report, Settings},
};
use serde_json::json;
use std::{path::PathBuf, thread};

/// The field and the mass of a bare `quarkstream solve`.
const DEMO_EXTENTS: [usize; 4] = [8, 8, 8, 16];
const DEMO_ROUGHNESS: f64 = 0.4;
const DEMO_KAPPA: f64 = 0.135;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, group(ArgGroup::new("quark_mass")))]
#[command(mut_arg("dims", |dims| dims.help("The extents XxYxZxT of a file that does not state them, or of the random field")))]
pub struct Solve {
    /// A NERSC, ILDG, SciDAC, MILC or openQCD gauge file. Without one, a small random field is used
    #[arg(requires = "quark_mass")]
    file: Option<PathBuf>,

    /// The quark action
    #[arg(long, value_enum, default_value = "wilson")]
    action: Action,

    /// The bare mass m
    #[arg(long, group = "quark_mass")]
    mass: Option<f64>,

    /// The hopping parameter, 1 / (2m + 8)
    #[arg(long, group = "quark_mass")]
    kappa: Option<f64>,

    /// The quark's boundary condition in time; space is periodic
    #[arg(long, value_enum, default_value = "antiperiodic")]
    time_boundary: TimeBoundary,

    /// The source, as point:X,Y,Z,T
    #[arg(long, default_value = "point:0,0,0,0", value_parser = source)]
    source: Source,

    /// The true relative residual to reach, for each column
    #[arg(long, default_value = "1e-10")]
    tol: f64,

    /// The Krylov method
    #[arg(long, value_enum, default_value = "bicgstab")]
    solver: MethodName,

    /// The format of the inner iterations [default: short4 on a GPU, float4 on the CPU]
    #[arg(long, value_parser = options::format())]
    inner: Option<AnyFormat>,

    /// The most iterations for one column [default: 100000]
    #[arg(long)]
    max_iterations: Option<usize>,

    /// The seed of the random field
    #[arg(long, default_value_t = 1, conflicts_with = "file")]
    seed: u64,

    #[command(flatten)]
    options: FileOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum TimeBoundary {
    Antiperiodic,
    Periodic,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodName {
    Bicgstab,
    Cg,
}

fn source(text: &str) -> Result<Source, &'static str> {
    let numbers = |list: &str| list.split(',').map(|number| number.trim().parse().ok()).collect::<Option<Vec<_>>>();
    let site = text.strip_prefix("point:").and_then(numbers).and_then(|numbers| numbers.try_into().ok());
    site.map(Source::point).ok_or("write point:X,Y,Z,T, with coordinates that count from 0")
}

/// Where the links came from.
struct Origin {
    name: String,
    plaquette: f64,
}

impl Solve {
    pub fn run(self, device: DeviceChoice) -> Result<Output> {
        let (mass, tolerance) = (self.mass(), Tolerance::Relative(self.tol));
        mass.validate()?;
        tolerance.validate()?;
        // Starting a GPU takes as long as reading a large file.
        let (device, links) = thread::scope(|scope| {
            let opening = scope.spawn(|| device.open());
            let links = self.links();
            (opening.join().expect("opening a device does not panic"), links)
        });
        let (device, (links, origin)) = (device?, links?);
        let (lattice, settings) = (Lattice::try_from(links.dims())?, self.settings(&device));
        self.source.validate(lattice)?;
        device.require_memory(Solver::bytes_needed(lattice, Source::COLUMNS, &settings))?;

        let bar = output::bar(1000, "preparing");
        let boundary = match self.time_boundary {
            TimeBoundary::Antiperiodic => Boundary::Antiperiodic,
            TimeBoundary::Periodic => Boundary::Periodic,
        };
        let dirac = Wilson::new(&GaugeField::upload(&device, &links)?, mass).time_boundary(boundary).build()?;
        let mut solver = Solver::with_settings(&dirac, tolerance, settings)?;
        drop((links, dirac));
        let digits = self.tol.ln();
        solver.on_progress(move |progress| {
            bar.set_position((1000.0 * progress.residual.ln() / digits) as u64);
            bar.set_message(format!("iteration {}, residual {:.1e}", progress.iterations, progress.residual));
        });
        let (propagator, report) = solver.propagator(&self.source)?;
        Ok(self.output(&device, lattice, &origin, &report, &propagator.pion_correlator()?))
    }

    fn mass(&self) -> Mass {
        self.mass.map_or(Mass::Kappa(self.kappa.unwrap_or(DEMO_KAPPA)), Mass::Bare)
    }

    fn settings(&self, device: &Device) -> Settings {
        let mut settings = Settings::for_device(device);
        settings.method = match self.solver {
            MethodName::Bicgstab => Method::Bicgstab,
            MethodName::Cg => Method::Cg,
        };
        settings.inner = self.inner.unwrap_or(settings.inner);
        settings.max_iterations = self.max_iterations.unwrap_or(settings.max_iterations);
        settings
    }

    fn links(&self) -> Result<(HostGauge, Origin)> {
        if let Some(path) = &self.file {
            let file = self.options.read(path)?;
            return Ok((file.gauge, Origin { name: path.display().to_string(), plaquette: file.plaquette }));
        }
        let lattice = self.options.dims.map_or(Lattice::new(DEMO_EXTENTS), Lattice::try_from)?;
        let links = random::gauge(lattice, DEMO_ROUGHNESS, self.seed)?;
        let origin = Origin { name: format!("random, seed {}", self.seed), plaquette: links.plaquette() };
        Ok((links, origin))
    }

    fn output(&self, device: &Device, lattice: Lattice, origin: &Origin, report: &Report, pion: &[f64]) -> Output {
        let (mass, inner, masses) = (self.mass(), self.settings(device).inner, effective_masses(pion));
        let (action, boundary, method) =
            (options::name(self.action), options::name(self.time_boundary), options::name(self.solver));
        let bare_mass = self.mass.unwrap_or(mass.diagonal() - 4.0);
        let (seconds, compiling) = (report.time.as_secs_f64(), device.compile_time().as_secs_f64());
        let json = json!({
            "device": device.to_string(),
            "gauge": origin.name,
            "dims": lattice.extents(),
            "plaquette": origin.plaquette,
            "action": action,
            "kappa": mass.kappa(),
            "mass": bare_mass,
            "time_boundary": boundary,
            "source": self.source.to_string(),
            "solver": method,
            "inner": inner.name(),
            "batch": report.columns.len(),
            "tolerance": self.tol,
            "iterations": report.iterations,
            "true_residual": report.true_residual,
            "solve_seconds": seconds,
            "compile_seconds": compiling,
            "pion": pion,
            "effective_mass": masses,
        });
        let summary = facts([
            ("device", device.to_string()),
            ("gauge field", format!("{}; {lattice}, plaquette {:.6}", origin.name, origin.plaquette)),
            ("operator", format!("{action}, kappa {:.6}, mass {bare_mass:.6}, {boundary} in time", mass.kappa())),
            ("source", format!("{}, {} columns together", self.source, report.columns.len())),
            ("solver", format!("{method} in {inner}, {} iterations", report.iterations)),
            ("true residual", format!("{:.1e} in the worst column", report.true_residual)),
            ("time", format!("{seconds:.3} s, and {compiling:.1} s to compile kernels")),
        ]);
        let rows = pion.iter().zip(masses).enumerate().map(|(t, (value, mass))| {
            [t.to_string(), format!("{value:.9e}"), mass.map_or("-".into(), |mass| format!("{mass:.4}"))]
        });
        Output { json, text: format!("{summary}\n{}", table(["t", "pion", "effective mass"], 0, rows)), failure: None }
    }
}

/// `acosh((C(t−1) + C(t+1)) / 2 C(t))`, where that exists.
fn effective_masses(correlator: &[f64]) -> Vec<Option<f64>> {
    let (slices, at) = (correlator.len(), |t: usize| correlator[t % correlator.len()]);
    (0..slices)
        .map(|t| Some(((at(t + slices - 1) + at(t + 1)) / (2.0 * at(t))).acosh()).filter(|m| m.is_finite()))
        .collect()
}
