//! The options that say where quarks start, how they are smeared, and how well they are solved for.

use crate::failure::Failure;
use quarkstream::{GaugeField, Gaussian, Result, Source, Tolerance, gauge::LinkSmearing, hadrons::Measurement};
use serde_json::{Map, Value, json};

#[derive(clap::Args)]
pub struct QuarkOptions {
    /// Smear the operator's links first: stout:RHO,STEPS,AXES or ape:ALPHA,STEPS,AXES, such as stout:0.1,6,xyzt
    #[arg(long, value_name = "SMEARING")]
    operator_links: Option<LinkSmearing>,

    /// point:X,Y,Z,T, wall:T, momentum:PX,PY,PZ,T, z2:T,SEED or profile:X,Y,Z,T,RADIUS
    #[arg(long, default_value = "point:0,0,0,0")]
    source: Source,

    /// Smear the source into a covariant Gaussian exp(-r²/WIDTH²)
    #[arg(long, value_name = "WIDTH")]
    smear: Option<f64>,

    /// The steps of that smearing [default: 2 WIDTH²]
    #[arg(long, value_name = "STEPS", requires = "smear")]
    smear_steps: Option<usize>,

    /// Smear its links first, such as ape:0.5,20,xyz [default: the links as they are in the file]
    #[arg(long, value_name = "SMEARING", requires = "smear")]
    smear_links: Option<LinkSmearing>,

    /// Smear the sink too
    #[arg(long, requires = "smear")]
    smear_sink: bool,

    /// The true relative residual to reach, for each column
    #[arg(long, alias = "tolerance", default_value = "1e-10")]
    pub tol: f64,
}

impl QuarkOptions {
    pub fn tolerance(&self) -> Tolerance {
        Tolerance::Relative(self.tol)
    }

    /// With the momenta up to a squared size.
    pub fn measurement(&self, momenta: u32) -> Result<Measurement, Failure> {
        let mut measurement = Measurement::new(self.source.clone());
        (measurement.smearing, measurement.smear_sink, measurement.momenta) =
            (self.gaussian(), self.smear_sink, momenta);
        self.tolerance().validate()?;
        measurement.validate()?;
        Ok(measurement)
    }

    fn gaussian(&self) -> Option<Gaussian> {
        let mut gaussian = Gaussian::new(self.smear?);
        (gaussian.steps, gaussian.links) = (self.smear_steps.unwrap_or(gaussian.steps), self.smear_links);
        Some(gaussian)
    }

    /// The links that the operator takes.
    pub fn operator_links(&self, gauge: GaugeField) -> Result<GaugeField> {
        self.operator_links.map_or(Ok(gauge.clone()), |smearing| smearing.apply(&gauge))
    }

    /// For programs, and as facts for people.
    pub fn describe(&self) -> (Map<String, Value>, Vec<(&'static str, String)>) {
        let (name, mut source) =
            (|smearing: Option<LinkSmearing>| smearing.map(|it| it.to_string()), self.source.to_string());
        if let Some(Gaussian { width, steps, .. }) = self.gaussian() {
            let links = name(self.smear_links).map_or(String::new(), |links| format!(" on links with {links}"));
            source += &format!(", smeared to width {width} in {steps} steps{links}");
            source += if self.smear_sink { "; the sink too" } else { "" };
        }
        let json = [
            ("operator_links", json!(name(self.operator_links))),
            ("source", json!(self.source.to_string())),
            ("smear", json!(self.smear)),
            ("smear_steps", json!(self.gaussian().map(|gaussian| gaussian.steps))),
            ("smear_links", json!(name(self.smear_links))),
            ("smear_sink", json!(self.smear_sink)),
            ("tolerance", json!(self.tol)),
        ];
        let facts = name(self.operator_links).map(|links| ("its links", links)).into_iter().chain([("source", source)]);
        (json.into_iter().map(|(key, value)| (key.into(), value)).collect(), facts.collect())
    }
}
