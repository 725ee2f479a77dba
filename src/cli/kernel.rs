//! `quarkstream kernel`.

use crate::{action::Action, options, output::Output};
use clap::{
    ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use quarkstream::{
    AnyFormat, Compression, Dagger, Error, Field, Lattice, Result,
    device::Nvrtc,
    kernels::{
        cuda::{Card, Load, Policies, Schedule, Store},
        site_term::{Combination, Placement, SiteTerm},
        wilson::WilsonHop,
    },
    ranks::Ranks,
};
use serde_json::json;

/// No driver has to load the code, so any NVRTC will do.
const ANY_DRIVER: u32 = u32::MAX;

#[derive(clap::Args)]
pub struct Kernel {
    /// The extents XxYxZxT
    #[arg(long, default_value = "32x32x32x32")]
    dims: Lattice,

    /// The quark action. Its hop ends with the inverse of its site term
    #[arg(long, default_value = "wilson", value_parser = wilson_type())]
    action: Action,

    /// The format of the spinors
    #[arg(long, default_value = "float4")]
    format: AnyFormat,

    /// The format of the links [default: that of the spinors]
    #[arg(long)]
    link_format: Option<AnyFormat>,

    /// The reals stored for a link
    #[arg(long, value_parser = options::compression(), default_value = "12")]
    links: Compression,

    /// The number of right-hand sides
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=Field::MAX_COLUMNS as i64))]
    rhs: u32,

    /// The adjoint hop
    #[arg(long)]
    dagger: bool,

    /// How links are loaded, such as read-only [default: the schedule's choice]
    #[arg(long, value_name = "POLICY")]
    link_load: Option<Load>,

    /// How spinors are loaded, likewise
    #[arg(long, value_name = "POLICY")]
    spinor_load: Option<Load>,

    /// How the result is stored, likewise
    #[arg(long, value_name = "POLICY")]
    store: Option<Store>,

    /// The card to compile for: 90 is sm_90
    #[arg(long, default_value_t = 90, value_parser = clap::value_parser!(u32).range(50..1000))]
    architecture: u32,
}

fn wilson_type() -> impl TypedValueParser<Value = Action> {
    let actions = Action::value_variants().iter().filter(|action| action.is_wilson_type());
    PossibleValuesParser::new(actions.filter_map(Action::to_possible_value))
        .try_map(|name| Action::from_str(&name, false))
}

impl Kernel {
    pub fn run(self, ranks: &Ranks) -> Result<Output> {
        let (architecture, link_format) = (self.architecture, self.link_format.unwrap_or(self.format));
        let policies = Policies { links: self.link_load, spinors: self.spinor_load, output: self.store };
        policies.require(architecture)?;
        let mut hop = WilsonHop::plain(self.links, if self.dagger { Dagger::Yes } else { Dagger::No });
        let term =
            SiteTerm { clover: self.action.has_clover(), twisted: self.action.is_twisted(), ..SiteTerm::default() };
        if term != SiteTerm::default() {
            hop.combination = Combination { operands: 0, placement: Placement::InverseOnResult, term };
        }
        let recording = hop.recording(ranks.part(self.dims)?, link_format, self.format, self.rhs as usize)?;
        let source =
            recording.source(&Schedule::heuristic(&recording, Card { architecture, ..Card::H100 }).with(policies));

        let (log, note) = match Nvrtc::find(ANY_DRIVER, architecture) {
            Ok(nvrtc) => (nvrtc.compile(&source.text, architecture)?.log, None),
            Err(Error::GpuUnusable { cause, remedy }) => (
                String::new(),
                Some(format!("No registers or spills are known: {cause}. {remedy}, or give this source to nvcc.")),
            ),
            Err(error) => return Err(error),
        };
        let [registers, stores, loads] =
            [" registers", " bytes spill stores", " bytes spill loads"].map(|unit| number_before(&log, unit));
        let summary = match (registers, stores, loads) {
            (Some(registers), Some(stores), Some(loads)) => {
                format!("sm_{architecture}: {registers} registers; spills store {stores} bytes and load {loads}.")
            }
            _ => note.clone().unwrap_or("NVRTC reported no registers or spills.".into()),
        };
        let json = json!({
            "action": options::name(self.action),
            "dims": self.dims.extents(),
            "format": self.format.to_string(),
            "link_format": link_format.name(),
            "links": self.links.reals(),
            "rhs": self.rhs,
            "dagger": self.dagger,
            "architecture": architecture,
            "threads": source.threads,
            "blocks": source.grid,
            "registers": registers,
            "spill_store_bytes": stores,
            "spill_load_bytes": loads,
            "note": note,
            "source": source.text,
        });
        // As a comment, so that the output still compiles.
        Ok(Output { json, text: format!("{}\n// {summary}\n", source.text), failure: None })
    }
}

/// The 80 of `Used 80 registers`.
fn number_before(log: &str, unit: &str) -> Option<u32> {
    log.split_once(unit)?.0.split_whitespace().next_back()?.parse().ok()
}
