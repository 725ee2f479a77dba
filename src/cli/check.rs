//! `quarkstream check`.

use crate::{
    destination::Destination,
    failure::{Failure, Status},
    output::{self, Output, facts},
    sheet::{Sheet, percent, right_or_wrong, scientific, tenths},
};
use quarkstream::{
    Lattice,
    check::{self, Baseline, DeviceReport, Finding, NodeReport, Plan, Soak, Speed, Target, Verdict},
    device::Choice,
};
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    time::Duration,
};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(
    after_help = "Exit status: 0 fine, 1 other failure, 2 wrong usage, 3 wrong result, 4 slow, 5 GPU absent or unusable."
)]
pub struct Check {
    /// The extents XxYxZxT for correctness. The default's unequal ones expose mixed-up axes, and leave lanes unused
    #[arg(long, default_value = "6x4x10x8")]
    dims: Lattice,

    /// The extents for speed and the soak [default: 32x32x32x32 on a GPU, 24x24x24x48 on the CPU]
    #[arg(long, value_name = "DIMS")]
    speed_dims: Option<Lattice>,

    /// Then repeat one workload for this long on all devices at once, and compare the hashes of its results
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    soak: Option<Duration>,

    /// Compare the speeds with a saved baseline
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// The fraction by which a speed may fall short of the baseline
    #[arg(long, value_name = "FRACTION", default_value_t = 0.1, requires = "baseline")]
    tolerance: f64,

    /// Save the speeds as a baseline, if every device is there and right
    #[arg(long, value_name = "FILE")]
    save_baseline: Option<PathBuf>,

    /// Replace that file if it exists
    #[arg(long, alias = "overwrite", requires = "save_baseline")]
    force: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or("give seconds, from 0 up")
}

impl Check {
    pub fn run(self, device: Choice) -> Result<Output, Failure> {
        let read =
            |path: &Path| Baseline::read(path).map_err(|error| Failure::other(format!("{}: {error}", path.display())));
        let baseline = self.baseline.as_deref().map(read).transpose()?;
        let destination = self.save_baseline.as_deref().map(|path| Destination::check(path, self.force)).transpose()?;
        let plan = Plan {
            lattice: self.dims,
            speed_lattice: self.speed_dims,
            soak: self.soak,
            baseline,
            tolerance: self.tolerance,
        };
        let target = match device {
            Choice::Auto => Target::Auto,
            Choice::Cpu => Target::Cpu,
            Choice::AnyGpu => Target::Gpus,
            Choice::Gpu(ordinal) => Target::Gpu(ordinal),
        };
        let spinner = output::spinner("looking for devices");
        let report = check::node(target, &plan, |step| spinner.set_message(step))?;

        let mut failure = failure(&report);
        match (destination, &mut failure) {
            (Some(_), Some(failure)) if report.verdict() > Verdict::Slow => {
                failure.message += "\nno baseline was saved"
            }
            (Some(file), _) => {
                failure = file.write(Ok(format!("{:#}\n", json!(Baseline::of(&report))))).err().or(failure)
            }
            (None, _) => {}
        }
        let json = json!({
            "device": report.devices.iter().map(DeviceReport::name).collect::<Vec<_>>().join(", "),
            "dims": self.dims.extents(),
            "passed": report.verdict() == Verdict::Fine,
            "verdict": report.verdict().to_string(),
            "devices": report.devices.iter().map(json).collect::<Vec<_>>(),
        });
        Ok(Output { json, text: report.devices.iter().map(text).collect::<Vec<_>>().join("\n"), failure })
    }
}

fn failure(report: &NodeReport) -> Option<Failure> {
    let status = match report.verdict() {
        Verdict::Fine => return None,
        Verdict::Slow => Status::Slow,
        Verdict::Failed => Status::Other,
        Verdict::Absent => Status::Absent,
        Verdict::Wrong => Status::Wrong,
    };
    let lines = report.devices.iter().flat_map(|device| {
        device.problems.iter().map(|problem| format!("{} ({}): {}", device.name(), problem.verdict, problem.message))
    });
    Some(Failure { status, message: lines.collect::<Vec<_>>().join("\n") })
}

fn json(device: &DeviceReport) -> Value {
    let soak =
        |Soak { rounds, mismatches, hash }: &Soak| json!({"rounds": rounds, "mismatches": mismatches, "hash": hash});
    json!({
        "device": device.name(),
        "verdict": device.verdict().to_string(),
        "problems": device.problems.iter().map(|problem| &problem.message).collect::<Vec<_>>(),
        "inventory": device.inventory.iter().cloned().collect::<Value>(),
        "kernels": findings(&device.findings).json(),
        "speeds": speeds(&device.speeds).json(),
        "soak": device.soak.as_ref().map(soak),
    })
}

/// Kernels that agree are only counted, so that a node of eight fits on a few screens.
fn text(device: &DeviceReport) -> String {
    let (right, wrong): (Vec<_>, Vec<_>) = device.findings.iter().partition(|finding| finding.passed());
    let mut lines = vec![("device", device.name())];
    lines.extend(device.inventory.iter().cloned());
    if !device.findings.is_empty() {
        lines.push(("kernels", format!("{} of {} agree with the reference", right.len(), device.findings.len())));
    }
    if let Some(Soak { rounds, mismatches, hash }) = &device.soak {
        lines.push(("soak", format!("{} of {rounds} rounds gave the hash {hash}", rounds - mismatches)));
    }
    lines.push(("verdict", device.verdict().to_string()));
    let wrong = (!wrong.is_empty()).then(|| findings(&wrong).table());
    let speeds = (!device.speeds.is_empty()).then(|| speeds(&device.speeds).table());
    [Some(facts(lines)), wrong, speeds].into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn findings(findings: &[Finding]) -> Sheet<'_, Finding> {
    Sheet::new(findings)
        .column("kernels", "kernels", |finding| finding.case.subject.to_string())
        .column("format", "format", |finding| finding.case.format.name())
        .shown_as("error", "error", |finding| finding.error, scientific)
        .shown_as("limit", "limit", |finding| finding.limit, scientific)
        .shown_as("passed", "", Finding::passed, right_or_wrong)
}

fn speeds(speeds: &[Speed]) -> Sheet<'_, Speed> {
    Sheet::new(speeds)
        .column("name", "speed", |speed| &speed.name)
        .shown_as("gigabytes_per_second", "GB/s", |speed| speed.gigabytes_per_second, tenths)
        .shown_as("roofline_fraction", "of roofline", |speed| speed.roofline_fraction, percent)
        .shown_as(
            "baseline_fraction",
            "of baseline",
            |speed| speed.baseline_fraction,
            |share| share.map(percent).unwrap_or_default(),
        )
        .in_table_if_any(|speed| speed.baseline_fraction.is_some())
}
