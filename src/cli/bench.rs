//! `quarkstream bench`.

use crate::{
    options::{self, Action, DeviceChoice},
    output::{self, Output, facts, table},
};
use quarkstream::{
    AnyFormat, Compression, Lattice, Result,
    bench::{self, Dslash, DslashCase},
    check::error_limit,
};
use serde_json::json;

#[derive(clap::Subcommand)]
pub enum Bench {
    /// Time the hop on one parity, and check the output that was timed
    Dslash(DslashSweep),
}

#[derive(clap::Args)]
pub struct DslashSweep {
    /// The extents XxYxZxT; repeat for several [default: 32x32x32x32 on a GPU, 16x16x16x32 on the CPU]
    #[arg(long)]
    dims: Vec<Lattice>,

    /// The quark action
    #[arg(long, value_enum, default_value = "wilson")]
    action: Action,

    /// The formats of spinors and links
    #[arg(long, value_delimiter = ',', value_parser = options::format(), default_value = "double2,float4,short4")]
    format: Vec<AnyFormat>,

    /// The reals stored for a link
    #[arg(long, value_delimiter = ',', value_parser = options::compression(), default_value = "12")]
    links: Vec<Compression>,

    /// The numbers of right-hand sides
    #[arg(long, value_delimiter = ',', default_value = "1")]
    rhs: Vec<usize>,
}

struct Row {
    case: DslashCase,
    microseconds_per_rhs: f64,
    gflops: f64,
    roofline_fraction: f64,
    error: f64,
}

impl Bench {
    pub fn run(self, device: DeviceChoice) -> Result<Output> {
        let Self::Dslash(mut sweep) = self;
        let device = device.open()?;
        if sweep.dims.is_empty() {
            sweep.dims.push(Lattice::new(if device.is_gpu() { [32; 4] } else { [16, 16, 16, 32] })?);
        }
        let cases = sweep.cases();
        let bar = output::bar(cases.len(), "measuring the memory");
        let bandwidth = bench::copy_bandwidth(&device)?;
        let mut rows = Vec::new();
        for case in cases {
            bar.set_message(format!("{}, {}, {}", case.lattice, case.format, case.compression));
            let mut dslash = Dslash::new(&device, case)?;
            let seconds = bench::median_seconds(&device, || dslash.run())?;
            rows.push(Row {
                case,
                microseconds_per_rhs: 1e6 * seconds / case.columns as f64,
                gflops: case.flops() / seconds / 1e9,
                roofline_fraction: case.floor_bytes() / bandwidth / seconds,
                error: dslash.error()?,
            });
            bar.inc(1);
        }

        let json = json!({
            "device": device.to_string(),
            "action": options::name(sweep.action),
            "copy_gigabytes_per_second": bandwidth / 1e9,
            "flops_per_site": bench::WILSON_FLOPS,
            "rows": rows.iter().map(Row::json).collect::<Vec<_>>(),
        });
        let summary = facts([
            ("device", device.to_string()),
            ("roofline", format!("{:.0} GB/s, by a plain copy", bandwidth / 1e9)),
            ("kernel", format!("Wilson hop on one parity, {} flops a site", bench::WILSON_FLOPS)),
        ]);
        let header = ["lattice", "format", "links", "rhs", "µs/rhs", "GFLOP/s", "of roofline", "error"];
        let text = format!("{summary}\n{}", table(header, 2, rows.iter().map(Row::cells)));
        let right = rows.iter().all(|row| row.error <= error_limit(row.case.format));
        Ok(Output { json, text, failure: (!right).then(|| "a timed kernel disagrees with the reference".into()) })
    }
}

impl DslashSweep {
    fn cases(&self) -> Vec<DslashCase> {
        let mut cases = Vec::new();
        for &lattice in &self.dims {
            for &columns in &self.rhs {
                for &compression in &self.links {
                    cases.extend(self.format.iter().map(|&format| DslashCase {
                        lattice,
                        format,
                        compression,
                        columns,
                    }));
                }
            }
        }
        cases
    }
}

impl Row {
    fn json(&self) -> serde_json::Value {
        json!({
            "dims": self.case.lattice.extents(),
            "format": self.case.format.name(),
            "links": self.case.compression.reals(),
            "rhs": self.case.columns,
            "microseconds_per_rhs": self.microseconds_per_rhs,
            "gflops": self.gflops,
            "roofline_fraction": self.roofline_fraction,
            "error": self.error,
        })
    }

    fn cells(&self) -> [String; 8] {
        [
            self.case.lattice.to_string(),
            self.case.format.to_string(),
            self.case.compression.reals().to_string(),
            self.case.columns.to_string(),
            format!("{:.1}", self.microseconds_per_rhs),
            format!("{:.1}", self.gflops),
            format!("{:.0}%", 100.0 * self.roofline_fraction),
            format!("{:.1e}", self.error),
        ]
    }
}
