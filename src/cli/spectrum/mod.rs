//! `quarkstream spectrum`.

mod configuration;
mod ensemble;
mod folder;
mod report;
mod run;

use crate::{
    action::ActionOptions, failure::Failure, machine::Machine, output::Output, quarks::QuarkOptions,
    settings::SettingsOptions,
};
use ensemble::{Ensemble, EnsembleOptions};
use serde_json::{Map, Value, json};
use std::{ops::RangeInclusive, path::PathBuf};

/// Of the files in the folder.
const FORMAT_VERSION: u32 = 1;

#[derive(clap::Args)]
#[command(
    mut_group("quark_mass", |group| group.required(true)),
    mut_arg("dims", |dims| dims.help("The extents XxYxZxT of generated fields, or of files that do not state them")),
    after_help = "--kappa and --mass take a comma list. Run the same command again to resume, or to fit anew."
)]
pub struct Spectrum {
    /// Take options from a TOML file, whose keys are these flags; a flag on the command line replaces its key
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// The folder for the results
    #[arg(short, long, value_name = "FOLDER", default_value = "spectrum")]
    output: PathBuf,

    #[command(flatten)]
    action: ActionOptions,

    #[command(flatten)]
    quarks: QuarkOptions,

    /// Measure at all momenta 2πn/L up to this n²
    #[arg(long, default_value_t = 0, value_name = "N2")]
    momenta: u32,

    /// The first and last times since the source whose effective masses are fitted [default: the later half]
    #[arg(long, value_name = "FIRST,LAST", value_parser = window)]
    fit: Option<RangeInclusive<usize>>,

    /// The consecutive configurations in a bin of the jackknife
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    bin: u32,

    #[command(flatten)]
    ensemble: EnsembleOptions,

    #[command(flatten)]
    settings: SettingsOptions,
}

fn window(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let read = |(first, last): (&str, &str)| Some(first.trim().parse().ok()?..=last.trim().parse().ok()?);
    text.split_once(',').and_then(read).ok_or("write FIRST,LAST, such as 8,14")
}

impl Spectrum {
    pub fn run(self, machine: &Machine) -> Result<Output, Failure> {
        let mut run = run::Run::start(&self, machine)?;
        run.measure()?;
        let reported = run.folder.as_ref().map(|folder| report::write(&run, folder)).transpose();
        let silent = || Output { json: json!({}), text: String::new(), failure: None };
        Ok(Output { failure: run.failure(), ..machine.ranks.agree(reported)?.unwrap_or_else(silent) })
    }

    /// All that decides a correlator, but the extents.
    fn parameters(&self, ensemble: &Ensemble) -> Result<Map<String, Value>, Failure> {
        let operators: Vec<_> = self.action.all()?.iter().map(|quarks| self.action.describe(quarks).0).collect();
        let mut all = Map::from_iter([("version".into(), json!(FORMAT_VERSION))]);
        all.extend(ensemble.parameters().into_iter().map(|(key, value)| (key.into(), value)));
        for (key, first) in &operators[0] {
            let each = || operators.iter().map(|operator| operator[key].clone()).collect();
            all.insert(key.clone(), if report::MASSES.contains(&key.as_str()) { each() } else { first.clone() });
        }
        all.extend(self.quarks.describe().0.into_iter().chain([("momenta".into(), json!(self.momenta))]));
        Ok(all)
    }
}
