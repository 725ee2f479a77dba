//! Where the gauge fields of a run come from: files, or a heatbath.

use super::{
    configuration::Configuration,
    folder::{self, RECORDS},
};
use crate::{failure::Failure, options::FileOptions};
use itertools::Itertools;
use quarkstream::{
    Device, GaugeField, Lattice, Result,
    files::{self, Existing, GaugeWriter, ReadOptions, WriteOptions},
    heatbath::{Heatbath, Start},
    ranks::Ranks,
};
use serde_json::{Value, json};
use std::{
    fs,
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Gauge fields")]
pub struct EnsembleOptions {
    /// Gauge files, or folders of them. They are taken in the order of their names, with 9 before 10
    #[arg(required_unless_present = "beta")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    options: FileOptions,

    /// Generate quenched fields at this coupling instead
    #[arg(long, conflicts_with_all = ["files", "ignore_checksum"], requires_all = ["dims", "configurations"])]
    beta: Option<f64>,

    /// How many to generate
    #[arg(long, requires = "beta", value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    configurations: Option<u32>,

    /// The sweeps before the first, from random links. A sweep is one heatbath and four overrelaxation steps
    #[arg(long, requires = "beta", default_value_t = 200, value_name = "SWEEPS", value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    thermalisation: u32,

    /// The sweeps between two
    #[arg(long, requires = "beta", default_value_t = 40, value_name = "SWEEPS", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    separation: u32,

    /// The seed of the random numbers
    #[arg(long, requires = "beta", default_value_t = 1)]
    seed: u64,

    /// Keep every generated field in the output folder, and not only the latest
    #[arg(long, requires = "beta")]
    keep_fields: bool,
}

pub enum Ensemble {
    Files(Files),
    Chain(Box<Chain>),
}

pub struct Files {
    pub paths: Vec<PathBuf>,
    options: ReadOptions,
    /// The reading of the file after the latest.
    ahead: Option<JoinHandle<Result<Configuration>>>,
}

pub struct Chain {
    pub lattice: Lattice,
    pub count: usize,
    beta: f64,
    seed: u64,
    /// Before the first field, and between two.
    sweeps: [u32; 2],
    keep: bool,
    folder: PathBuf,
    running: Option<Heatbath>,
}

impl EnsembleOptions {
    pub fn open(&self, output: &Path) -> Result<Ensemble, Failure> {
        let (Some(beta), Some(dims), Some(count)) = (self.beta, self.options.dims, self.configurations) else {
            return Ok(Ensemble::Files(Files {
                paths: self.paths(output)?,
                options: self.options.for_reading(),
                ahead: None,
            }));
        };
        Heatbath::validate(beta)?;
        let lattice = Lattice::try_from(dims).map_err(|error| Failure::usage(error.to_string()))?;
        let (sweeps, folder) = ([self.thermalisation, self.separation], output.join(RECORDS));
        let (count, seed, keep) = (count as usize, self.seed, self.keep_fields);
        Ok(Ensemble::Chain(Box::new(Chain { lattice, count, beta, seed, sweeps, keep, folder, running: None })))
    }

    fn paths(&self, output: &Path) -> Result<Vec<PathBuf>, Failure> {
        let mut paths = Vec::new();
        for given in &self.files {
            let Ok(entries) = fs::read_dir(given) else {
                paths.push(given.clone());
                continue;
            };
            let (before, is_output) = (paths.len(), given.canonicalize().ok() == output.canonicalize().ok());
            let is_ours = |name: &str| is_output && folder::is_result(name);
            let visible = |entry: &fs::DirEntry| {
                let name = entry.file_name().to_string_lossy().into_owned();
                !name.starts_with('.') && !is_ours(&name)
            };
            paths.extend(entries.flatten().filter(visible).map(|entry| entry.path()).filter(|path| !path.is_dir()));
            if paths.len() == before {
                return Err(Failure::other(format!("the folder {} holds no files", given.display())));
            }
        }
        paths.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then(a.cmp(b)));
        paths.dedup();
        Ok(paths)
    }
}

impl Ensemble {
    pub fn count(&self) -> usize {
        match self {
            Self::Files(files) => files.paths.len(),
            Self::Chain(chain) => chain.count,
        }
    }

    pub fn name(&self, index: usize) -> String {
        match self {
            Self::Files(files) => files.paths[index].display().to_string(),
            Self::Chain(chain) => chain.name(index),
        }
    }

    /// Of files, that which most headers state, if any can be read. Collective.
    pub fn lattice(&self, ranks: &Ranks) -> Option<Lattice> {
        let files = match self {
            Self::Chain(chain) => return Some(chain.lattice),
            Self::Files(files) => files,
        };
        let stated = |path| files::gauge_dims(path, &files.options, ranks).ok()?.try_into().ok();
        let all: Vec<Lattice> = files.paths.iter().filter_map(stated).collect();
        let counts = all.iter().counts();
        all.iter().rev().max_by_key(|lattice| counts[lattice]).copied()
    }

    /// What decides which fields there are, but for their number.
    pub fn parameters(&self) -> Vec<(&'static str, Value)> {
        let Self::Chain(chain) = self else { return vec![("ensemble", json!("files"))] };
        let Chain { beta, seed, sweeps: [first, between], .. } = **chain;
        vec![
            ("ensemble", json!("quenched")),
            ("beta", json!(beta)),
            ("seed", json!(seed)),
            ("thermalisation", json!(first)),
            ("separation", json!(between)),
        ]
    }
}

impl Files {
    /// Each index in turn. With several ranks only the main thread may talk to the others, so nothing is read ahead.
    pub fn read(&mut self, index: usize, ranks: &Ranks) -> Result<Configuration> {
        match self.ahead.take() {
            Some(reading) => reading.join().expect("reading a file does not panic"),
            None => Configuration::read(&self.paths[index], &self.options, ranks),
        }
    }

    /// To be called once the links of the file before have left the host.
    pub fn read_ahead(&mut self, index: usize, ranks: &Ranks) {
        if let Some(path) = self.paths.get(index).filter(|_| ranks.size() == 1) {
            let (path, options) = (path.clone(), self.options.clone());
            self.ahead = Some(thread::spawn(move || Configuration::read(&path, &options, &Ranks::default())));
        }
    }
}

impl Chain {
    fn sweeps_before(&self, index: usize) -> u32 {
        self.sweeps[0] + self.sweeps[1] * index as u32
    }

    pub fn name(&self, index: usize) -> String {
        format!("sweep_{}", self.sweeps_before(index))
    }

    /// A field that is not to be kept is only there to go on from.
    fn file(&self, index: usize, kept: bool) -> PathBuf {
        self.folder.join(format!("{}_{}.lime", if kept { "sweep" } else { "latest" }, self.sweeps_before(index)))
    }

    /// Whether a field is to be kept, and is not on the disk. Collective.
    pub fn lacks(&self, index: usize, ranks: &Ranks) -> Result<bool> {
        Ok(self.keep && ranks.gather(&[u8::from(self.file(index, true).exists())])?[0] == 0)
    }

    /// The last field on the disk up to an index, and whether it is a kept one. Collective.
    fn stored(&self, index: usize, ranks: &Ranks) -> Result<Option<(usize, bool)>> {
        let decode = |code: usize| (code / 2, code % 2 == 1);
        let found = (0..2 * index + 2).rfind(|&code| self.file(decode(code).0, decode(code).1).exists());
        Ok(ranks.gather(&[found.map_or(-1, |code| code as i64)])?[0].try_into().ok().map(decode))
    }

    /// Rising indices. It goes on from the latest field on the disk, and leaves the new one there.
    pub fn generate(&mut self, index: usize, device: &Device, mut on_sweep: impl FnMut(u32)) -> Result<Configuration> {
        let ranks = device.ranks();
        let (stored, reached) = (self.stored(index, ranks)?, self.running.as_ref().map(Heatbath::sweeps));
        if let Some((stored, kept)) = stored.filter(|&(stored, _)| Some(self.sweeps_before(stored)) > reached) {
            // A damaged file costs only its sweeps.
            let resume = |links| Heatbath::resume(&links, self.beta, self.seed, self.sweeps_before(stored));
            self.running =
                GaugeField::load(device, self.file(stored, kept)).and_then(resume).ok().or(self.running.take());
        }
        let start = || Heatbath::new(device, self.lattice, self.beta, self.seed, Start::Hot);
        let mut chain = self.running.take().map_or_else(start, Ok)?;
        let is_stored = chain.sweeps() == self.sweeps_before(index) && stored >= Some((index, self.keep));
        while chain.sweeps() < self.sweeps_before(index) {
            on_sweep(self.sweeps_before(index) - chain.sweeps());
            chain.sweep()?;
            device.synchronize()?;
        }
        let links = self.running.insert(chain).field()?.download_part()?;
        if !is_stored {
            let options = WriteOptions { existing: Existing::Replace, ..WriteOptions::default() };
            let label =
                format!("quenched, beta {}, seed {}, {} sweeps", self.beta, self.seed, self.sweeps_before(index));
            GaugeWriter::create_shared(self.file(index, self.keep), options, ranks)?.write_part(&links, &label)?;
            if let Some((earlier, false)) = stored.filter(|&stored| stored != (index, self.keep) && ranks.rank() == 0) {
                drop(fs::remove_file(self.file(earlier, false)));
            }
        }
        let plaquette = links.plaquette(ranks)?;
        Configuration::new(links, plaquette, ranks)
    }
}
