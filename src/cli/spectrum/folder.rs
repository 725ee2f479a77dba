//! The folder where a run keeps what it has finished. Only rank 0 touches it, but for the chain's gauge files.

use crate::failure::Failure;
use quarkstream::{
    Error,
    files::{self, Existing},
    hadrons::Correlator,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

const PARAMETERS: &str = "parameters.json";
pub const RECORDS: &str = "configurations";
/// All that a run may replace.
pub const RESULTS: [&str; 6] = [
    "correlators.csv",
    "correlators.json",
    "masses.csv",
    "effective_masses.csv",
    "effective_masses.svg",
    "spectrum.json",
];

/// Whether a run writes a file of this name.
pub fn is_result(name: &str) -> bool {
    name == PARAMETERS || RESULTS.contains(&name)
}

/// What has been measured on one gauge field.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub fingerprint: String,
    pub plaquette: f64,
    /// For each quark mass, once that is done.
    pub quarks: Vec<Option<Solved>>,
}

#[derive(Serialize, Deserialize)]
pub struct Solved {
    pub iterations: usize,
    pub true_residual: f64,
    pub correlators: Vec<Correlator>,
}

pub struct Folder {
    path: PathBuf,
    /// Whether the parameters are on the disk.
    is_claimed: bool,
    _lock: File,
}

impl Folder {
    /// Makes or opens a folder for results with these parameters.
    pub fn open(path: &Path, parameters: &Map<String, Value>) -> Result<Self, Failure> {
        let refusal = |cause: String| Failure::other(format!("cannot use the folder {}: {cause}", path.display()));
        let lock =
            fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(|error| refusal(error.to_string()))?;
        // Some network file systems have no locks, and the run is still right if it is alone.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(refusal("another run is using it".into()));
        }
        let stored: Option<Map<String, Value>> = match fs::read(path.join(PARAMETERS)) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            bytes => bytes
                .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
                .map_err(|error| refusal(format!("{PARAMETERS}: {error}")))?,
        };
        let problem = match &stored {
            Some(stored) => differences(stored, parameters),
            None => (RESULTS.into_iter().chain([RECORDS]).find(|name| path.join(name).exists()))
                .map(|name| format!("it holds {name}, but no {PARAMETERS} that says what that is")),
        };
        if let Some(problem) = problem {
            return Err(refusal(format!("{problem}. Choose another folder")));
        }
        files::check_writable(path.join(PARAMETERS), Existing::Replace).map_err(Error::from)?;
        Ok(Self { path: path.into(), is_claimed: stored.is_some(), _lock: lock })
    }

    /// Ties the folder to its parameters. That waits for the first result, so that a mistyped run claims nothing.
    pub fn claim(&mut self, parameters: &Map<String, Value>) -> Result<(), Failure> {
        if !self.is_claimed {
            self.write(PARAMETERS, |file| Ok(serde_json::to_writer_pretty(file, parameters)?))?;
            self.is_claimed = true;
        }
        let records = self.path.join(RECORDS);
        fs::create_dir_all(&records)
            .map_err(|error| Failure::other(format!("cannot make {}: {error}", records.display())))
    }

    /// A record that is missing or damaged is work to do.
    pub fn record(&self, key: &str) -> Option<Record> {
        serde_json::from_slice(&fs::read(self.path.join(record_name(key))).ok()?).ok()
    }

    pub fn save(&self, key: &str, record: &Record) -> Result<(), Failure> {
        self.write(&record_name(key), |file| Ok(serde_json::to_writer(file, record)?))
    }

    /// The file appears whole or not at all.
    pub fn write(&self, name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
        Ok(files::write_atomically_with(self.path.join(name), Existing::Replace, fill).map_err(Error::from)?)
    }
}

fn record_name(key: &str) -> String {
    format!("{RECORDS}/{key}.json")
}

fn differences(stored: &Map<String, Value>, wanted: &Map<String, Value>) -> Option<String> {
    let differing = |(key, wanted): (&String, &Value)| {
        let stored = stored.get(key).unwrap_or(&Value::Null);
        (stored != wanted).then(|| format!("{key} is {stored} there and {wanted} here"))
    };
    let all: Vec<_> = wanted.iter().filter_map(differing).collect();
    (!all.is_empty()).then(|| format!("its results have other parameters: {}", all.join("; ")))
}
