//! `quarkstream bench memory`.

use super::ResultOptions;
use crate::{
    failure::Failure,
    machine::Machine,
    options::{self, OrAll},
    output::{self, Output, facts},
    plot::{Axis, Plot},
    sheet::{Sheet, percent, right_or_wrong, tenths},
};
use itertools::iproduct;
use quarkstream::{
    Device, Result,
    bench::{self, CopyRow, WIDE_COPY},
    kernels::cuda::{CopyKernel, Element, Load, Store},
};
use serde_json::json;

#[derive(clap::Args)]
#[command(
    after_help = "Without lists, a GPU copies every element with plain policies, then 16 bytes with every policy. \
                        With lists it tries each combination; a list left out means double2, or plain."
)]
pub struct Sweep {
    /// What one access moves
    #[arg(long, value_delimiter = ',', value_parser = options::one_or_all(&Element::ALL, |element| element.name.into()))]
    element: Vec<OrAll<Element>>,

    /// The load policies, such as read-only, or all
    #[arg(long, value_delimiter = ',', value_name = "POLICY")]
    load: Vec<OrAll<Load>>,

    /// The store policies, such as streaming, or all
    #[arg(long, value_delimiter = ',', value_name = "POLICY")]
    store: Vec<OrAll<Store>>,

    /// The size of the buffer in MiB [default: 1024 on a GPU, 512 on the CPU, less if memory is short]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    mebibytes: Option<u32>,

    #[command(flatten)]
    files: ResultOptions,
}

impl Sweep {
    pub fn run(self, machine: &Machine) -> Result<Output, Failure> {
        let (files, device) = (self.files.check(None, machine)?, machine.open()?);
        let bytes = self.mebibytes.map_or_else(|| bench::roofline_bytes(&device), |size| Ok((size as usize) << 20))?;
        let cases = self.cases(&device)?;
        let bar = output::bar(1 + cases.len(), "copying");
        let rows = bench::sweep_copies(&device, bytes, &cases, |_| bar.inc(1))?;
        let roofline = rows[0].bandwidth();

        let json = json!({"device": device.to_string(), "copy_gigabytes_per_second": roofline / 1e9});
        let text = facts([
            ("device", device.to_string()),
            ("buffer", format!("{} MiB; bytes read and bytes written both count", bytes >> 20)),
        ]);
        let failure = Failure::if_wrong(rows.iter().map(|row| row.verified));
        Ok(files.publish(
            Output { json, text, failure },
            &sheet(&device, &rows, roofline),
            &plot(&device, &rows, roofline),
        ))
    }

    fn cases(&self, device: &Device) -> Result<Vec<CopyKernel>> {
        fn or<T>(choices: Vec<T>, default: T) -> Vec<T> {
            if choices.is_empty() { vec![default] } else { choices }
        }
        if self.element.is_empty() && self.load.is_empty() && self.store.is_empty() {
            return if device.is_gpu() { bench::copy_survey(device) } else { Ok(Vec::new()) };
        }
        let elements = or(options::expand(&self.element, || Ok(Element::ALL.to_vec()))?, WIDE_COPY.element);
        let loads = or(options::expand(&self.load, || bench::loads(device))?, Load::PLAIN);
        let stores = or(options::expand(&self.store, || bench::stores(device))?, Store::PLAIN);
        Ok(iproduct!(elements, loads, stores)
            .map(|(element, load, store)| CopyKernel { element, load, store })
            .collect())
    }
}

fn sheet<'a>(device: &Device, rows: &'a [CopyRow], roofline: f64) -> Sheet<'a, CopyRow> {
    fn or_blank(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let kernel = |row: &CopyRow| row.case.is_some();
    Sheet::new(rows)
        .column("element", "element", |row| row.case.map_or("memcpy", |case| case.element.name))
        .shown_as("load", "load", |row| row.case.map(|case| case.load.to_string()), or_blank)
        .in_table_if_any(kernel)
        .shown_as("store", "store", |row| row.case.map(|case| case.store.to_string()), or_blank)
        .in_table_if_any(kernel)
        .shown_as("load_instruction", "", |row| row.case.map(|case| case.load.instruction()), or_blank)
        .in_table_if_any(|_| false)
        .shown_as("store_instruction", "", |row| row.case.map(|case| case.store.instruction()), or_blank)
        .in_table_if_any(|_| false)
        .shown_as("element_bytes", "bytes", |row| row.case.map(|case| case.element.bytes), or_blank)
        .in_table_if_any(kernel)
        .shown_as("gigabytes_per_second", "GB/s", |row| row.bandwidth() / 1e9, tenths)
        .shown_as("spread", "spread", |row| row.timing.spread, percent)
        .shown_as("roofline_fraction", "of memcpy", |row| row.bandwidth() / roofline, percent)
        .shown_as("verified", "result", |row| row.verified, right_or_wrong)
        .constant("buffer_bytes", rows[0].bytes)
        .constant("device", device.to_string())
}

fn plot(device: &Device, rows: &[CopyRow], roofline: f64) -> Plot {
    let mut plot = Plot::new(format!("Copies on {device}"), Axis::Linear("bytes an access"), Axis::Linear("GB/s"));
    plot.line("memcpy", [0, WIDE_COPY.element.bytes].map(|bytes| [bytes as f64, roofline / 1e9]));
    for row in rows {
        let Some(case) = row.case else { continue };
        let name = match (case.load, case.store) {
            (Load::PLAIN, Store::PLAIN) => "plain policies",
            (_, Store::PLAIN) => "other loads",
            (Load::PLAIN, _) => "other stores",
            _ => "other loads and stores",
        };
        plot.dots(name, [[case.element.bytes as f64, row.bandwidth() / 1e9]]);
    }
    plot
}
