//! Qualifying every GPU of a machine.

use super::{Baseline, DeviceReport, MAIN_FORMATS, NodeReport, Soak, Speed, Verdict, cases, run, soak};
use crate::{
    Device, Double2, Error, Float4, FormatChoice, Lattice, Result,
    bench::{self, DslashCase},
};
use kernels::cuda::Policies;
use std::{panic::resume_unwind, thread, time::Duration};

/// Without a baseline, a GPU's f64 and f32 Dslash must reach this share of its copy bandwidth.
const LEAST_ROOFLINE_FRACTION: f64 = 0.7;

/// The devices to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Every GPU, or the CPU if neither the machine nor the baseline has one.
    Auto,
    /// The CPU.
    Cpu,
    /// Every GPU, and at least as many as the baseline lists.
    Gpus,
    /// One GPU.
    Gpu(usize),
}

/// What to do on each device.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Where kernels are compared with the reference.
    pub lattice: Lattice,
    /// Where the Dslash is timed and soaked; by default on [`bench::default_lattice`].
    pub speed_lattice: Option<Lattice>,
    /// How long to [`soak`] all devices at once.
    pub soak: Option<Duration>,
    /// The speeds to reach, in place of a share of the roofline.
    pub baseline: Option<Baseline>,
    /// The share of a baseline's speed that may be missing.
    pub tolerance: f64,
}

/// Checks each device in turn, and tells `progress` what comes next.
///
/// Only a bad plan is an `Err`. What goes wrong on a device is in its report, and the other devices are still checked.
pub fn node(target: Target, plan: &Plan, progress: impl Fn(String)) -> Result<NodeReport> {
    Error::require((0.0..1.0).contains(&plan.tolerance), "the tolerance", plan.tolerance, "at least 0 and below 1")?;
    let (mut reports, mut working) = (Vec::new(), Vec::new());
    for gpu in target.devices(plan.baseline.as_ref().map_or(0, Baseline::gpus)) {
        let mut report = DeviceReport { gpu, ..DeviceReport::default() };
        let name = report.name();
        match gpu.map_or_else(Device::cpu, Device::gpu) {
            Ok(device) => match plan.examine(&device, &mut report, |step| progress(format!("{name}: {step}"))) {
                Ok(()) => working.extend((!report.speeds.is_empty()).then_some((reports.len(), device))),
                Err(error) => note_error(&mut report, error),
            },
            Err(error) => report.note(if gpu.is_some() { Verdict::Absent } else { Verdict::Failed }, error),
        }
        reports.push(report);
    }

    if let Some(duration) = plan.soak {
        progress(format!("soaking for {duration:?}"));
        // All at once, since power and cooling fail under the load of the whole node.
        thread::scope(|scope| {
            let start = |device| scope.spawn(move || soak(device, plan.speed_lattice(device)?, duration));
            let threads: Vec<_> = working.iter().map(|(index, device)| (*index, start(device))).collect();
            for (index, thread) in threads {
                note_soak(&mut reports[index], thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
        });
    }
    Ok(NodeReport { devices: reports })
}

impl Target {
    /// The numbers of the GPUs, or none for the CPU. Opening a GPU that is missing tells why it is.
    fn devices(self, expected: usize) -> Vec<Option<usize>> {
        match self {
            Self::Cpu => vec![None],
            Self::Gpu(ordinal) => vec![Some(ordinal)],
            Self::Auto | Self::Gpus => match Device::gpu_count() {
                Ok(0) | Err(Error::NoGpu(_)) if self == Self::Auto && expected == 0 => vec![None],
                count => (0..count.unwrap_or(0).max(expected).max(1)).map(Some).collect(),
            },
        }
    }
}

impl Plan {
    fn speed_lattice(&self, device: &Device) -> Result<Lattice> {
        self.speed_lattice.map_or_else(|| bench::default_lattice(device), Ok)
    }

    fn examine(&self, device: &Device, report: &mut DeviceReport, progress: impl Fn(&str)) -> Result<()> {
        report.inventory = device.inventory()?;
        report.model = model(device, &report.inventory);
        let lattice = self.speed_lattice(device)?;
        let hops = MAIN_FORMATS.map(|format| DslashCase::new(lattice, format));
        let names: Vec<_> =
            ["copy".into()].into_iter().chain(hops.map(|hop| format!("dslash {} {lattice}", hop.format))).collect();
        let saved = match self.baseline.as_ref().map(|baseline| baseline.speeds(report, &names)).transpose() {
            Ok(saved) => saved,
            Err(error) => {
                report.note(Verdict::Failed, error);
                return Ok(());
            }
        };

        progress("comparing kernels with the reference");
        report.findings = run(device, self.lattice, &cases(), || {})?;
        let wrong = report.findings.iter().filter(|finding| !finding.passed()).count();
        if wrong > 0 {
            report.note(
                Verdict::Wrong,
                format!("{wrong} of {} checks disagree with the reference", report.findings.len()),
            );
        }

        progress("timing the memory and the Dslash");
        let copy = bench::roofline(device)?;
        let rows = bench::sweep_dslash(device, &hops, &[Policies::default()], |_| {})?;
        let measured = [(copy.bandwidth(), copy.verified, false)].into_iter().chain(rows.iter().map(|row| {
            let memory_bound = device.is_gpu() && [Double2.any(), Float4.any()].contains(&row.case.format);
            (row.bandwidth(), row.passed(), memory_bound)
        }));
        for (index, (name, (bandwidth, right, memory_bound))) in names.into_iter().zip(measured).enumerate() {
            let speed = Speed {
                name,
                gigabytes_per_second: bandwidth / 1e9,
                roofline_fraction: bandwidth / copy.bandwidth(),
                baseline_fraction: saved.as_ref().map(|saved| bandwidth / 1e9 / saved[index]),
            };
            if !right {
                report.note(Verdict::Wrong, format!("the timed {} gave a wrong result", speed.name));
            }
            if let Some(shortfall) = self.shortfall(&speed, memory_bound) {
                report.note(Verdict::Slow, shortfall);
            }
            report.speeds.push(speed);
        }
        Ok(())
    }

    /// In what way a speed is too low, if it is.
    fn shortfall(&self, speed: &Speed, memory_bound: bool) -> Option<String> {
        let (reached, least, measure) = match speed.baseline_fraction {
            Some(fraction) => (fraction, 1.0 - self.tolerance, "the baseline"),
            None if memory_bound => (speed.roofline_fraction, LEAST_ROOFLINE_FRACTION, "the roofline"),
            None => return None,
        };
        let [reached, least] = [reached, least].map(|fraction| 100.0 * fraction);
        (reached < least).then(|| format!("{} reaches {reached:.1}% of {measure}, and needs {least:.1}%", speed.name))
    }
}

/// A card's name. The CPU's description includes its threads, on which its speed depends.
fn model(device: &Device, inventory: &[(&str, String)]) -> String {
    let name = inventory.iter().find(|(key, _)| device.is_gpu() && *key == "name");
    name.map_or_else(|| device.to_string(), |(_, name)| name.clone())
}

fn note_soak(report: &mut DeviceReport, soak: Result<Soak>) {
    match soak {
        Ok(soak @ Soak { rounds, mismatches, .. }) => {
            if mismatches > 0 {
                report
                    .note(Verdict::Wrong, format!("{mismatches} of {rounds} rounds of the soak differ from the first"));
            }
            report.soak = Some(soak);
        }
        Err(error) => note_error(report, error),
    }
}

fn note_error(report: &mut DeviceReport, error: Error) {
    let verdict = match error {
        // The links are SU(3), so it is the device that has changed them.
        Error::LinksDoNotFit { .. } => Verdict::Wrong,
        Error::NoGpu(_) | Error::GpuUnusable { .. } | Error::Gpu(_) => Verdict::Absent,
        _ => Verdict::Failed,
    };
    report.note(verdict, error);
}
