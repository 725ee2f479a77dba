//! The options that say what to solve: the gauge field, the operator and the source.

use crate::{
    action::ActionOptions,
    failure::Failure,
    machine::{self, Machine},
    options::FileOptions,
    quarks::QuarkOptions,
};
use quarkstream::{
    Device, DiracParameters, Error, GaugeField, HostPart, Lattice, Result, Solver,
    files::GaugeFile,
    hadrons::{Measurement, Prepared},
    random,
    ranks::Ranks,
    solver::Settings,
};
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    thread,
};

/// The field of a bare `quarkstream solve`.
const DEMO_EXTENTS: [usize; 4] = [8, 8, 8, 16];
const DEMO_ROUGHNESS: f64 = 0.4;

#[derive(clap::Args)]
#[command(mut_arg("dims", |dims| dims.help("The extents XxYxZxT of a file that does not state them, or of the random field")))]
pub struct ProblemOptions {
    /// A NERSC, ILDG, SciDAC, MILC, openQCD or NumPy gauge file. Without one, a small random field is used
    #[arg(requires = "quark_mass")]
    pub file: Option<PathBuf>,

    #[command(flatten)]
    action: ActionOptions,

    #[command(flatten)]
    pub quarks: QuarkOptions,

    /// The seed of the random field
    #[arg(long, default_value_t = 1, conflicts_with = "file")]
    seed: u64,

    #[command(flatten)]
    options: FileOptions,
}

/// The links on the host, and the device that they are for.
pub struct Loaded {
    pub device: Device,
    lattice: Lattice,
    /// What both outputs begin with.
    pub json: Value,
    pub facts: Vec<(&'static str, String)>,
    parameters: DiracParameters,
    pub measurement: Measurement,
    links: Option<HostPart>,
}

impl ProblemOptions {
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

    /// For measurements at the momenta up to a squared size.
    pub fn load(&self, machine: &Machine, momenta: u32) -> Result<Loaded, Failure> {
        let (parameters, measurement) = (self.action.parameters()?, self.quarks.measurement(momenta)?);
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
        measurement.source.validate_for(lattice, &parameters)?;

        let ((operator, line), (quarks, more)) = (self.action.describe(&parameters), self.quarks.describe());
        let mut json = json!({
            "device": device.to_string(),
            "grid": grid.0.extents(),
            "gauge": name,
            "dims": lattice.extents(),
            "plaquette": plaquette,
        });
        operator.into_iter().chain(quarks).for_each(|(key, value)| json[key] = value);
        let mut facts = vec![
            ("device", machine::describe(&device, grid)),
            ("gauge field", format!("{name}; {lattice}, plaquette {plaquette:.6}")),
            ("operator", line),
        ];
        facts.extend(more);
        Ok(Loaded { device, lattice, json, facts, parameters, measurement, links: Some(links) })
    }
}

pub fn require_room(
    device: &Device,
    lattice: Lattice,
    parameters: &DiracParameters,
    settings: &Settings,
) -> Result<()> {
    device.require_memory(Solver::least_bytes(lattice, parameters, settings))
}

impl Loaded {
    pub fn parameters(&self) -> &DiracParameters {
        &self.parameters
    }

    /// Moves the links to the device, if it has room for solves with these settings. Returns those of the operator.
    pub fn upload(&mut self, quarks: &QuarkOptions, settings: &Settings) -> Result<(GaugeField, Prepared)> {
        require_room(&self.device, self.lattice, &self.parameters, settings)?;
        let gauge = GaugeField::upload_part(&self.device, &self.links.take().expect("the links are uploaded once"))?;
        let prepared = self.measurement.prepare(&gauge, &self.parameters)?;
        Ok((quarks.operator_links(gauge)?, prepared))
    }
}
