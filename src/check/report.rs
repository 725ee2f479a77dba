//! What checking a node found.

use super::{Finding, Soak};
use std::fmt;

/// The state of a device or a node. A later one is graver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Right, and fast enough.
    Fine,
    /// Right, but below its roofline or its baseline.
    Slow,
    /// The check could not finish.
    Failed,
    /// Not there, or not usable.
    Absent,
    /// A result is wrong, or changes from run to run.
    Wrong,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One reason why a device is not fine.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Problem {
    pub verdict: Verdict,
    pub message: String,
}

/// The speed of one kernel.
#[derive(Clone, Debug)]
pub struct Speed {
    /// Names the kernel and its size, in a baseline too.
    pub name: String,
    /// The bytes that it must read and write, over its time.
    pub gigabytes_per_second: f64,
    /// Its share of this device's copy bandwidth.
    pub roofline_fraction: f64,
    /// Its share of the baseline's speed.
    pub baseline_fraction: Option<f64>,
}

/// What one device showed. The parts after a failure are empty.
#[derive(Clone, Debug, Default)]
pub struct DeviceReport {
    /// The GPU's number, or none for the CPU.
    pub gpu: Option<usize>,
    /// What a baseline must have been measured on.
    pub model: String,
    /// See [`Device::inventory`](crate::Device::inventory).
    pub inventory: Vec<(&'static str, String)>,
    /// Each kernel against the reference.
    pub findings: Vec<Finding>,
    /// The copy, then the Dslash in each of the [`MAIN_FORMATS`](super::MAIN_FORMATS).
    pub speeds: Vec<Speed>,
    /// The soak, if there was one.
    pub soak: Option<Soak>,
    /// All that is amiss.
    pub problems: Vec<Problem>,
}

impl DeviceReport {
    /// `cpu`, or `gpu:` and its number.
    pub fn name(&self) -> String {
        self.gpu.map_or("cpu".into(), |ordinal| format!("gpu:{ordinal}"))
    }

    /// The gravest of the problems.
    pub fn verdict(&self) -> Verdict {
        self.problems.iter().map(|problem| problem.verdict).max().unwrap_or(Verdict::Fine)
    }

    pub(super) fn note(&mut self, verdict: Verdict, message: impl ToString) {
        self.problems.push(Problem { verdict, message: message.to_string() });
    }
}

/// What the devices of a node showed.
#[derive(Clone, Debug)]
pub struct NodeReport {
    /// One for each device that was asked for, present or not.
    pub devices: Vec<DeviceReport>,
}

impl NodeReport {
    /// The gravest of the devices' verdicts.
    pub fn verdict(&self) -> Verdict {
        self.devices.iter().map(DeviceReport::verdict).max().unwrap_or(Verdict::Fine)
    }
}
