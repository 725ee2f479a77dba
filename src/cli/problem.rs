//! The options that say what to solve: the gauge field, the operator and the source.

use crate::{
    failure::Failure,
    machine::{self, Machine},
    options::{self, Action, FileOptions},
};
use clap::{ArgGroup, ValueEnum};
use quarkstream::{
    Boundary, Device, Error, GaugeField, HostPart, Lattice, Mass, Result, Solver, Source, Tolerance, WilsonParameters,
    files::GaugeFile, random, ranks::Ranks, solver::Settings,
};
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    thread,
};

/// The field and the mass of a bare `quarkstream solve`.
const DEMO_EXTENTS: [usize; 4] = [8, 8, 8, 16];
const DEMO_ROUGHNESS: f64 = 0.4;
const DEMO_KAPPA: f64 = 0.135;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, group(ArgGroup::new("quark_mass")))]
#[command(mut_arg("dims", |dims| dims.help("The extents XxYxZxT of a file that does not state them, or of the random field")))]
pub struct ProblemOptions {
    /// A NERSC, ILDG, SciDAC, MILC or openQCD gauge file. Without one, a small random field is used
    #[arg(requires = "quark_mass")]
    pub file: Option<PathBuf>,

    /// The quark action
    #[arg(long, value_enum, default_value = "wilson")]
    action: Action,

    /// The bare mass m
    #[arg(long, group = "quark_mass", allow_hyphen_values = true)]
    mass: Option<f64>,

    /// The hopping parameter, 1 / (2m + 8)
    #[arg(long, group = "quark_mass", allow_hyphen_values = true)]
    kappa: Option<f64>,

    /// The clover coefficient, for clover and twisted-clover
    #[arg(long, allow_hyphen_values = true)]
    csw: Option<f64>,

    /// The twisted mass, for twisted-mass and twisted-clover
    #[arg(long, allow_hyphen_values = true)]
    mu: Option<f64>,

    /// The mass splitting of a twisted doublet; the source has the first flavour
    #[arg(long, allow_hyphen_values = true)]
    epsilon: Option<f64>,

    /// The weight of the hops in space, nu / xi_0, on an anisotropic lattice
    #[arg(long, default_value_t = 1.0)]
    spatial_hop: f64,

    /// The clover coefficient of the spatial planes [default: that of --csw]
    #[arg(long, requires = "csw", allow_hyphen_values = true)]
    spatial_csw: Option<f64>,

    /// The quark's boundary condition in time; space is periodic
    #[arg(long, value_enum, default_value = "antiperiodic")]
    time_boundary: TimeBoundary,

    /// The improvement coefficient c_F of open boundaries, or one for each end [default: 1]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    cf: Vec<f64>,

    /// The source, as point:X,Y,Z,T
    #[arg(long, default_value = "point:0,0,0,0", value_parser = source)]
    pub source: Source,

    /// The true relative residual to reach, for each column
    #[arg(long, default_value = "1e-10")]
    pub tol: f64,

    /// The seed of the random field
    #[arg(long, default_value_t = 1, conflicts_with = "file")]
    seed: u64,

    #[command(flatten)]
    options: FileOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum TimeBoundary {
    Antiperiodic,
    Periodic,
    Open,
}

fn source(text: &str) -> Result<Source, &'static str> {
    let numbers = |list: &str| list.split(',').map(|number| number.trim().parse().ok()).collect::<Option<Vec<_>>>();
    let site = text.strip_prefix("point:").and_then(numbers).and_then(|numbers| numbers.try_into().ok());
    site.map(Source::point).ok_or("write point:X,Y,Z,T, with coordinates that count from 0")
}

/// The links on the host, and the device that they are for.
pub struct Loaded {
    pub device: Device,
    lattice: Lattice,
    /// What both outputs begin with.
    pub json: Value,
    pub facts: Vec<(&'static str, String)>,
    parameters: WilsonParameters,
    links: Option<HostPart>,
}

impl ProblemOptions {
    pub fn parameters(&self) -> Result<WilsonParameters, Failure> {
        let (action, name) = (self.action, options::name(self.action));
        let suits = [
            ("--csw", self.csw.or(self.spatial_csw), action.has_clover(), "clover or twisted-clover"),
            ("--mu", self.mu, action.is_twisted(), "twisted-mass or twisted-clover"),
        ];
        for (option, value, needed, actions) in suits {
            if needed && value.is_none() {
                return Err(Failure::usage(format!("--action {name} needs {option}")));
            } else if !needed && value.is_some_and(|value| value != 0.0) {
                return Err(Failure::usage(format!("--action {name} takes no {option}; choose {actions}")));
            }
        }
        if self.epsilon.is_some() && !action.is_twisted() {
            return Err(Failure::usage("--epsilon needs --action twisted-mass or twisted-clover".into()));
        } else if self.spatial_csw.is_some() && !action.has_clover() {
            return Err(Failure::usage("--spatial-csw needs --action clover or twisted-clover".into()));
        }

        let mut parameters =
            WilsonParameters::new(self.mass.map_or(Mass::Kappa(self.kappa.unwrap_or(DEMO_KAPPA)), Mass::Bare));
        parameters.boundaries[3] = match (self.time_boundary, &self.cf[..]) {
            (TimeBoundary::Antiperiodic, []) => Boundary::Antiperiodic,
            (TimeBoundary::Periodic, []) => Boundary::Periodic,
            (TimeBoundary::Open, []) => Boundary::Open([1.0; 2]),
            (TimeBoundary::Open, &[both]) => Boundary::Open([both; 2]),
            (TimeBoundary::Open, &[first, last]) => Boundary::Open([first, last]),
            _ => return Err(Failure::usage("--cf takes one or two numbers, and needs --time-boundary open".into())),
        };
        (parameters.csw, parameters.spatial_csw) = (self.csw.unwrap_or(0.0), self.spatial_csw);
        (parameters.mu, parameters.epsilon, parameters.spatial_hop) =
            (self.mu.unwrap_or(0.0), self.epsilon, self.spatial_hop);
        parameters.validate()?;
        self.tolerance().validate()?;
        Ok(parameters)
    }

    pub fn tolerance(&self) -> Tolerance {
        Tolerance::Relative(self.tol)
    }

    /// Starting a GPU takes as long as reading a large file, so they go together where no other rank must be kept in step.
    fn open_and_read(&self, machine: &Machine, path: &Path) -> Result<(Device, GaugeFile<HostPart>)> {
        if machine.ranks.size() > 1 {
            return Ok((machine.open()?, self.options.read_part(path, &machine.ranks)?));
        }
        thread::scope(|scope| {
            let reading = scope.spawn(|| self.options.read_part(path, &Ranks::default()));
            Ok((machine.open()?, reading.join().expect("reading a file does not panic")?))
        })
    }

    pub fn load(&self, machine: &Machine) -> Result<Loaded, Failure> {
        let parameters = self.parameters()?;
        let (device, links, name, plaquette) = match &self.file {
            Some(path) => {
                let (device, file) = self.open_and_read(machine, path)?;
                (device, file.gauge, path.display().to_string(), file.plaquette)
            }
            None => {
                let lattice = self.options.dims.map_or(Lattice::new(DEMO_EXTENTS), Lattice::try_from);
                let lattice = lattice.map_err(|error| Failure::usage(error.to_string()))?;
                let (part, device) = (machine.ranks.part(lattice).map_err(Error::from)?, machine.open()?);
                require_room(&device, lattice, &parameters, &Settings::for_dirac(&device, &parameters))?;
                let links = machine.ranks.agree(random::gauge_part(part, DEMO_ROUGHNESS, self.seed))?;
                let plaquette = links.plaquette(&machine.ranks)?;
                (device, links, format!("random, seed {}", self.seed), plaquette)
            }
        };
        let (lattice, grid) = (links.part.whole, links.part.grid);
        self.source.validate_for(lattice, &parameters)?;

        let (action, boundary, mass) = (options::name(self.action), options::name(self.time_boundary), parameters.mass);
        let json = json!({
            "device": device.to_string(),
            "grid": grid.0.extents(),
            "gauge": name,
            "dims": lattice.extents(),
            "plaquette": plaquette,
            "action": action,
            "kappa": mass.kappa(),
            "mass": mass.bare(),
            "csw": parameters.csw,
            "spatial_csw": parameters.clover_coefficients()[0],
            "mu": parameters.mu,
            "epsilon": parameters.epsilon,
            "spatial_hop": parameters.spatial_hop,
            "time_boundary": boundary,
            "cf": if let Boundary::Open(ends) = parameters.boundaries[3] { Some(ends) } else { None },
            "source": self.source.to_string(),
            "tolerance": self.tol,
        });
        let spatial_hop = Some(self.spatial_hop).filter(|&weight| weight != 1.0);
        let extras = [
            ("csw", self.csw),
            ("spatial csw", self.spatial_csw),
            ("mu", self.mu),
            ("epsilon", self.epsilon),
            ("spatial hop", spatial_hop),
        ];
        let extras: String =
            extras.into_iter().filter_map(|(name, value)| Some(format!("{name} {}, ", value?))).collect();
        let facts = vec![
            ("device", machine::describe(&device, grid)),
            ("gauge field", format!("{name}; {lattice}, plaquette {plaquette:.6}")),
            (
                "operator",
                format!("{action}, kappa {:.6}, mass {:.6}, {extras}{boundary} in time", mass.kappa(), mass.bare()),
            ),
            ("source", self.source.to_string()),
        ];
        Ok(Loaded { device, lattice, json, facts, parameters, links: Some(links) })
    }
}

fn require_room(device: &Device, lattice: Lattice, parameters: &WilsonParameters, settings: &Settings) -> Result<()> {
    device.require_memory(Solver::least_bytes(lattice, parameters, Source::COLUMNS, settings))
}

impl Loaded {
    pub fn parameters(&self) -> &WilsonParameters {
        &self.parameters
    }

    /// Moves the links to the device, if it has room for solves with these settings.
    pub fn upload(&mut self, settings: &Settings) -> Result<GaugeField> {
        require_room(&self.device, self.lattice, &self.parameters, settings)?;
        GaugeField::upload_part(&self.device, &self.links.take().expect("the links are uploaded once"))
    }
}
