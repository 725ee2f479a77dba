//! `quarkstream bench dslash`.

use super::ResultOptions;
use crate::{
    action::Action,
    failure::Failure,
    machine::Machine,
    options::{self, OrAll},
    output::{self, Output, facts},
    plot::{Axis, Plot},
    sheet::{Sheet, percent, right_or_wrong, scientific, tenths},
};
use itertools::iproduct;
use quarkstream::{
    AnyFormat, Compression, Device, Lattice, Result,
    bench::{self, DslashCase, DslashRow, Operator, Roofline},
    kernels::cuda::{Load, Policies, Store},
};
use serde_json::json;

#[derive(clap::Args)]
pub struct Sweep {
    /// The extents XxYxZxT [default: 32x32x32x32 on a GPU, 24x24x24x48 on the CPU]
    #[arg(long, value_delimiter = ',')]
    dims: Vec<Lattice>,

    /// The quark action
    #[arg(long, value_enum, default_value = "wilson")]
    action: Action,

    /// Time the even-odd operator, which is two hops. With a clover or a twisted term it always is
    #[arg(long)]
    even_odd: bool,

    /// The length of the fifth dimension, for moebius. Each layer counts as a right-hand side
    #[arg(long, default_value_t = 12)]
    ls: usize,

    /// The formats of the spinors, such as half8 or short4+stochastic, or all
    #[arg(long, value_delimiter = ',', default_value = "double2,float4,short4")]
    format: Vec<OrAll<AnyFormat>>,

    /// The formats of the links [default: that of the spinors]
    #[arg(long, value_delimiter = ',')]
    link_format: Vec<OrAll<AnyFormat>>,

    /// The reals stored for a link; for asqtad and hisq, for a long link
    #[arg(long, value_delimiter = ',', value_parser = options::compression(), default_value = "12")]
    links: Vec<Compression>,

    /// The numbers of right-hand sides
    #[arg(long, value_delimiter = ',', default_value = "1")]
    rhs: Vec<usize>,

    /// How a GPU loads links: policies such as read-only, or all [default: the schedule's choice]
    #[arg(long, value_delimiter = ',', value_name = "POLICY")]
    link_load: Vec<OrAll<Load>>,

    /// How a GPU loads spinors, likewise
    #[arg(long, value_delimiter = ',', value_name = "POLICY")]
    spinor_load: Vec<OrAll<Load>>,

    /// How a GPU stores the result, likewise
    #[arg(long, value_delimiter = ',', value_name = "POLICY")]
    store: Vec<OrAll<Store>>,

    /// Time the tuner's schedule instead of the default one
    #[arg(long)]
    tune: bool,

    #[command(flatten)]
    files: ResultOptions,
}

impl Sweep {
    pub fn run(self, machine: &Machine) -> Result<Output, Failure> {
        let (files, device) = (self.files.check(None, machine)?, machine.open()?);
        let (cases, policies) = (self.cases(&device)?, self.policies(&device)?);
        device.set_tuning(self.tune);
        let bar = output::bar(cases.len() * policies.len(), "making the fields");
        let rows = bench::sweep_dslash(&device, &cases, &policies, |row| {
            bar.set_message(row.case.to_string());
            bar.inc(1);
        })?;
        bar.set_message("measuring the roofline");
        let (roofline, copy) = Roofline::measure(&device)?;

        let json = json!({
            "device": device.to_string(),
            "action": options::name(self.action),
            "tuned": self.tune,
            "copy_gigabytes_per_second": roofline.bandwidth / 1e9,
            "peak_gflops": roofline.peak.map(|peak| json!({"f32": peak.f32 / 1e9, "f64": peak.f64 / 1e9})),
            "operator": self.operator().to_string(),
            "flops_per_site": self.operator().flops(),
        });
        let or_peak = roofline.peak.map_or(String::new(), |peak| {
            format!(", or half the peak of {:.0} GFLOP/s in f32 and {:.0} in f64", peak.f32 / 1e9, peak.f64 / 1e9)
        });
        let text = facts([
            ("device", device.to_string()),
            ("roofline", format!("{:.0} GB/s, by a plain copy{or_peak}", roofline.bandwidth / 1e9)),
            ("kernel", format!("{} on one parity, {} flops a site", self.operator(), self.operator().flops())),
        ]);
        let failure = Failure::if_wrong(rows.iter().map(DslashRow::passed).chain([copy.verified]));
        Ok(files.publish(
            Output { json, text, failure },
            &sheet(&device, &rows, roofline),
            &plot(&device, &rows, roofline),
        ))
    }

    fn operator(&self) -> Operator {
        let (clover, twisted) = (self.action.has_clover(), self.action.is_twisted());
        let action = match self.action {
            Action::Moebius => bench::Action::DomainWall { layers: self.ls },
            action if action.is_staggered() => bench::Action::Staggered { improved: action != Action::Staggered },
            _ => bench::Action::Wilson { clover, twisted },
        };
        Operator { action, even_odd: self.even_odd || clover || twisted }
    }

    /// Cases that can share their fields are neighbours.
    fn cases(&self, device: &Device) -> Result<Vec<DslashCase>> {
        let lattices = if self.dims.is_empty() { vec![bench::default_lattice(device)?] } else { self.dims.clone() };
        let built_in = || Ok(AnyFormat::BUILT_IN.to_vec());
        let formats = options::expand(&self.format, built_in)?;
        let link_formats = or_default(options::expand(&self.link_format, built_in)?);
        let cases = iproduct!(lattices, &self.rhs, &self.links, formats, link_formats);
        let case = |(lattice, &columns, &compression, format, link_format): (_, &_, &_, _, Option<_>)| DslashCase {
            operator: self.operator(),
            lattice,
            format,
            link_format: link_format.unwrap_or(format),
            compression,
            columns,
        };
        Ok(cases.map(case).collect())
    }

    fn policies(&self, device: &Device) -> Result<Vec<Policies>> {
        let links = or_default(options::expand(&self.link_load, || bench::loads(device))?);
        let spinors = or_default(options::expand(&self.spinor_load, || bench::loads(device))?);
        let output = or_default(options::expand(&self.store, || bench::stores(device))?);
        Ok(iproduct!(links, spinors, output)
            .map(|(links, spinors, output)| Policies { links, spinors, output })
            .collect())
    }
}

/// The choices, or without any the one default.
fn or_default<T>(choices: Vec<T>) -> Vec<Option<T>> {
    if choices.is_empty() { vec![None] } else { choices.into_iter().map(Some).collect() }
}

fn sheet<'a>(device: &'a Device, rows: &'a [DslashRow], roofline: Roofline) -> Sheet<'a, DslashRow> {
    fn name(policy: Option<impl ToString>) -> String {
        policy.map_or("default".into(), |policy| policy.to_string())
    }
    let grid = |lattice| device.ranks().part(lattice).map(|part| part.grid.to_string()).unwrap_or_default();
    Sheet::new(rows)
        .shown_as("dims", "lattice", |row| row.case.lattice.extents(), |[x, y, z, t]| format!("{x}x{y}x{z}x{t}"))
        .column("grid", "grid", |row| grid(row.case.lattice))
        .in_table_if_any(|_| device.ranks().size() > 1)
        .column("format", "format", |row| row.case.format.to_string())
        .column("link_format", "link format", |row| row.case.link_format.name())
        .in_table_if_any(|row| row.case.link_format != row.case.format)
        .column("link_load", "link load", |row| name(row.policies.links))
        .in_table_if_any(|row| row.policies.links.is_some())
        .column("spinor_load", "spinor load", |row| name(row.policies.spinors))
        .in_table_if_any(|row| row.policies.spinors.is_some())
        .column("store", "store", |row| name(row.policies.output))
        .in_table_if_any(|row| row.policies.output.is_some())
        .column("links", "links", |row| row.case.operator.link_reals(row.case.compression))
        .column("rhs", "rhs", |row| row.case.columns)
        .shown_as("microseconds_per_rhs", "µs/rhs", |row| 1e6 * row.timing.seconds / row.case.planes() as f64, tenths)
        .shown_as("spread", "spread", |row| row.timing.spread, percent)
        .shown_as("gflops", "GFLOP/s", DslashRow::gflops, tenths)
        .shown_as("gigabytes_per_second", "GB/s", |row| row.bandwidth() / 1e9, tenths)
        .shown_as("roofline_fraction", "of roofline", |row| roofline.fraction(row), percent)
        .shown_as("error", "error", |row| row.error, scientific)
        .shown_as("passed", "", DslashRow::passed, right_or_wrong)
        .in_table_if_any(|row| !row.passed())
        .constant("operator", rows[0].case.operator.to_string())
        .constant("flops_per_site", rows[0].case.operator.flops())
        .constant("device", device.to_string())
}

fn plot(device: &Device, rows: &[DslashRow], roofline: Roofline) -> Plot {
    let mut plot =
        Plot::new(format!("{} on {device}", rows[0].case.operator), Axis::Log("flops a byte"), Axis::Log("GFLOP/s"));
    let intensity = |row: &DslashRow| row.case.flops() / row.case.floor_bytes();
    let (low, high) = rows.iter().map(intensity).fold((f64::MAX, 0.0), |(low, high), x| (x.min(low), x.max(high)));
    let roof = [low / 2.0, high * 2.0].map(|x| [x, x * roofline.bandwidth / 1e9]);
    plot.line(&format!("roofline, {:.0} GB/s", roofline.bandwidth / 1e9), roof);
    for (name, peak) in roofline.peak.into_iter().flat_map(|peak| [("f32", peak.f32), ("f64", peak.f64)]) {
        plot.line(&format!("half the {name} peak"), roof.map(|[x, _]| [x, peak / 2e9]));
    }
    for row in rows {
        plot.dots(&format!("{}, {}", row.case.format, row.case.lattice), [[intensity(row), row.gflops()]]);
    }
    plot
}
