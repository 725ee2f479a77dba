//! `quarkstream check`.

use crate::{
    options::DeviceChoice,
    output::{self, Output, facts, table},
};
use quarkstream::{
    Lattice, Result,
    check::{self, Finding},
};
use serde_json::json;

#[derive(clap::Args)]
pub struct Check {
    /// The extents XxYxZxT. The default's unequal ones expose mixed-up axes, and leave lanes unused
    #[arg(long, default_value = "6x4x10x8")]
    dims: Lattice,
}

impl Check {
    pub fn run(self, device: DeviceChoice) -> Result<Output> {
        let (device, cases) = (device.open()?, check::cases());
        let bar = output::bar(cases.len(), "comparing kernels with the reference");
        let findings = check::run(&device, self.dims, &cases, || bar.inc(1))?;
        let failed = findings.iter().filter(|finding| !finding.passed()).count();

        let row = |finding: &Finding| {
            let Finding { case, error, limit } = *finding;
            json!({"kernels": case.subject.to_string(), "format": case.format.name(), "error": error, "limit": limit, "passed": finding.passed()})
        };
        let json = json!({
            "device": device.to_string(),
            "dims": self.dims.extents(),
            "passed": failed == 0,
            "rows": findings.iter().map(row).collect::<Vec<_>>(),
        });
        let rows = findings.iter().map(|finding @ &Finding { case, error, limit }| {
            let verdict = if finding.passed() { "ok" } else { "WRONG" };
            [
                case.subject.to_string(),
                case.format.to_string(),
                format!("{error:.1e}"),
                format!("{limit:.1e}"),
                verdict.into(),
            ]
        });
        let summary = facts([("device", device.to_string()), ("lattice", self.dims.to_string())]);
        let text = format!("{summary}\n{}", table(["kernels", "format", "error", "limit", ""], 2, rows));
        let failure =
            (failed > 0).then(|| format!("{failed} of {} checks disagree with the reference", findings.len()));
        Ok(Output { json, text, failure })
    }
}
