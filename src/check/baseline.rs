//! The speeds of a healthy node, to compare later runs with.

use super::{DeviceReport, NodeReport};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fs, io, path::Path};

const VERSION: u64 = 1;
/// No baseline comes near this, and a gauge file given by mistake is not read whole.
const MOST_BYTES: u64 = 1 << 20;

/// Why a baseline cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum BaselineError {
    #[error("the baseline cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("this is not a baseline: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the baseline has version {0}, and this program reads version {VERSION}; save a new one")]
    Version(u64),
    #[error("the baseline must list at least one device, and only positive speeds")]
    Implausible,
    #[error("the baseline is from another model: it was saved on {saved}, and this is {found}")]
    OtherModel { saved: String, found: String },
    #[error("the baseline has other cases: it holds {saved:?}, and this run times {found:?}")]
    OtherCases { saved: Vec<String>, found: Vec<String> },
}

/// The speeds of each device of a node. It serialises to the JSON that [`Baseline::read`] reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    version: u64,
    devices: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    gpu: Option<usize>,
    model: String,
    gigabytes_per_second: BTreeMap<String, f64>,
}

impl Baseline {
    /// The speeds in a report.
    pub fn of(report: &NodeReport) -> Self {
        let entry = |DeviceReport { gpu, model, speeds, .. }: &DeviceReport| Entry {
            gpu: *gpu,
            model: model.clone(),
            gigabytes_per_second: speeds.iter().map(|speed| (speed.name.clone(), speed.gigabytes_per_second)).collect(),
        };
        Self { version: VERSION, devices: report.devices.iter().map(entry).collect() }
    }

    /// Reads a JSON file, which may start with a byte-order mark.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, BaselineError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }

        let text = io::read_to_string(io::Read::take(fs::File::open(path)?, MOST_BYTES))?;
        let text = text.trim_start_matches('\u{feff}');
        // Another version may have other keys, so it is looked at first.
        let baseline: Self = match serde_json::from_str::<Versioned>(text)?.version {
            VERSION => serde_json::from_str(text)?,
            other => return Err(BaselineError::Version(other)),
        };
        let mut speeds = baseline.devices.iter().flat_map(|entry| entry.gigabytes_per_second.values());
        let plausible = !baseline.devices.is_empty() && speeds.all(|&speed| speed > 0.0);
        if plausible { Ok(baseline) } else { Err(BaselineError::Implausible) }
    }

    /// The number of GPUs listed.
    pub(super) fn gpus(&self) -> usize {
        self.devices.iter().filter(|entry| entry.gpu.is_some()).count()
    }

    /// The saved speeds of the cases `names` on a device. One that is not listed is held to the first that is.
    pub(super) fn speeds(&self, device: &DeviceReport, names: &[String]) -> Result<Vec<f64>, BaselineError> {
        let entry = self.devices.iter().find(|entry| entry.gpu == device.gpu).or(self.devices.first());
        let Entry { model, gigabytes_per_second: saved, .. } = entry.ok_or(BaselineError::Implausible)?;
        if *model != device.model {
            return Err(BaselineError::OtherModel { saved: model.clone(), found: device.model.clone() });
        }
        let speeds: Option<Vec<_>> = names.iter().map(|name| saved.get(name).copied()).collect();
        speeds
            .filter(|speeds| speeds.len() == saved.len())
            .ok_or_else(|| BaselineError::OtherCases { saved: saved.keys().cloned().collect(), found: names.to_vec() })
    }
}
