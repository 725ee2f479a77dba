//! The options that say which operator to invert.

use crate::{failure::Failure, options};
use clap::{ArgGroup, ValueEnum};
use quarkstream::{
    Boundary, DiracParameters, DomainWallParameters, Improvement, Mass, StaggeredParameters, WilsonParameters,
    kernels::fifth::MixLayers,
};
use serde_json::{Map, Value, json};

/// The masses on the random field of a bare `quarkstream solve`.
const DEMO_KAPPA: f64 = 0.135;
const DEMO_MASS: f64 = 0.1;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Action {
    Wilson,
    Clover,
    TwistedMass,
    TwistedClover,
    Staggered,
    Asqtad,
    Hisq,
    /// Shamir or Möbius domain walls
    Moebius,
}

impl Action {
    pub fn is_staggered(self) -> bool {
        matches!(self, Self::Staggered | Self::Asqtad | Self::Hisq)
    }

    pub fn is_wilson_type(self) -> bool {
        !self.is_staggered() && self != Self::Moebius
    }

    pub fn has_clover(self) -> bool {
        matches!(self, Self::Clover | Self::TwistedClover)
    }

    pub fn is_twisted(self) -> bool {
        matches!(self, Self::TwistedMass | Self::TwistedClover)
    }
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, group(ArgGroup::new("quark_mass")))]
pub struct ActionOptions {
    /// The quark action
    #[arg(long, value_enum, default_value = "wilson")]
    action: Action,

    /// The bare mass m
    #[arg(long, group = "quark_mass", value_delimiter = ',', allow_hyphen_values = true)]
    mass: Vec<f64>,

    /// The hopping parameter 1 / (2m + 8), for Wilson-type actions
    #[arg(long, group = "quark_mass", value_delimiter = ',', allow_hyphen_values = true)]
    kappa: Vec<f64>,

    /// The clover coefficient, for clover and twisted-clover
    #[arg(long, allow_hyphen_values = true)]
    csw: Option<f64>,

    /// The twisted mass, for twisted-mass and twisted-clover
    #[arg(long, allow_hyphen_values = true)]
    mu: Option<f64>,

    /// The mass splitting of a twisted doublet; the source has the first flavour
    #[arg(long, allow_hyphen_values = true)]
    epsilon: Option<f64>,

    /// The tadpole factor of asqtad [default: 1]
    #[arg(long)]
    u0: Option<f64>,

    /// The correction to the Naik term of hisq [default: 0]
    #[arg(long, allow_hyphen_values = true)]
    naik_epsilon: Option<f64>,

    /// The height of the domain walls, for moebius [default: 1.8]
    #[arg(long)]
    m5: Option<f64>,

    /// The length of the fifth dimension, for moebius [default: that of the lists --b5 and --c5]
    #[arg(long)]
    ls: Option<usize>,

    /// The coefficient b of moebius, or one for each layer [default: 1, which with --c5 0 is Shamir's]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    b5: Vec<f64>,

    /// The coefficient c, likewise [default: 0]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    c5: Vec<f64>,

    /// The weight of the hops in space, nu / xi_0, on an anisotropic lattice [default: 1]
    #[arg(long)]
    spatial_hop: Option<f64>,

    /// The clover coefficient of the spatial planes [default: that of --csw]
    #[arg(long, requires = "csw", allow_hyphen_values = true)]
    spatial_csw: Option<f64>,

    /// The quark's boundary condition in time; space is periodic
    #[arg(long, value_enum, default_value = "antiperiodic")]
    time_boundary: TimeBoundary,

    /// The improvement coefficient c_F of open boundaries, or one for each end [default: 1]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    cf: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum TimeBoundary {
    Antiperiodic,
    Periodic,
    Open,
}

impl ActionOptions {
    pub fn parameters(&self) -> Result<DiracParameters, Failure> {
        match &self.all()?[..] {
            [one] => Ok(one.clone()),
            _ => Err(Failure::usage("--kappa and --mass take one value here; `spectrum` takes lists".into())),
        }
    }

    /// For each mass.
    pub fn all(&self) -> Result<Vec<DiracParameters>, Failure> {
        self.require_suitable()?;
        (0..self.mass.len().max(self.kappa.len()).max(1)).map(|index| self.with_mass(index)).collect()
    }

    /// Tells the operator with one of the masses from the others.
    pub fn label(&self, index: usize) -> String {
        self.kappa.get(index).map_or_else(|| format!("mass {}", self.mass[index]), |kappa| format!("kappa {kappa}"))
    }

    fn with_mass(&self, index: usize) -> Result<DiracParameters, Failure> {
        let (given_mass, kappa) = (self.mass.get(index).copied(), self.kappa.get(index).copied());
        let mut boundaries = Boundary::DEFAULT;
        boundaries[3] = match (self.time_boundary, &self.cf[..]) {
            (TimeBoundary::Antiperiodic, []) => Boundary::Antiperiodic,
            (TimeBoundary::Periodic, []) => Boundary::Periodic,
            (TimeBoundary::Open, []) => Boundary::Open([1.0; 2]),
            (TimeBoundary::Open, &[both]) => Boundary::Open([both; 2]),
            (TimeBoundary::Open, &[first, last]) => Boundary::Open([first, last]),
            _ => return Err(Failure::usage("--cf takes one or two numbers, and needs --time-boundary open".into())),
        };
        let (mass, spatial_hop) = (given_mass.unwrap_or(DEMO_MASS), self.spatial_hop.unwrap_or(1.0));
        let staggered = |improvement| {
            let mut parameters = StaggeredParameters::new(mass, improvement);
            parameters.boundaries = boundaries;
            DiracParameters::Staggered(parameters)
        };
        let parameters = match self.action {
            Action::Staggered => staggered(Improvement::Naive),
            Action::Asqtad => staggered(Improvement::Asqtad { u0: self.u0.unwrap_or(1.0) }),
            Action::Hisq => staggered(Improvement::Hisq { naik_epsilon: self.naik_epsilon.unwrap_or(0.0) }),
            Action::Moebius => {
                let mut parameters = DomainWallParameters::new(mass, self.m5.unwrap_or(1.8), self.coefficients()?);
                (parameters.boundaries, parameters.spatial_hop) = (boundaries, spatial_hop);
                DiracParameters::DomainWall(parameters)
            }
            _ => {
                let mut parameters =
                    WilsonParameters::new(given_mass.map_or(Mass::Kappa(kappa.unwrap_or(DEMO_KAPPA)), Mass::Bare));
                (parameters.csw, parameters.spatial_csw) = (self.csw.unwrap_or(0.0), self.spatial_csw);
                (parameters.mu, parameters.epsilon) = (self.mu.unwrap_or(0.0), self.epsilon);
                (parameters.boundaries, parameters.spatial_hop) = (boundaries, spatial_hop);
                DiracParameters::Wilson(parameters)
            }
        };
        parameters.validate()?;
        Ok(parameters)
    }

    /// Refuses an option that the action would ignore, and the lack of one that it needs.
    fn require_suitable(&self) -> Result<(), Failure> {
        let (action, name) = (self.action, options::name(self.action));
        type Suits<'a> = &'a dyn Fn(Action) -> bool;
        let nonzero = |value: Option<f64>| value.is_some_and(|value| value != 0.0);
        let is = |wanted: Action| move |action: Action| action == wanted;
        let options: [(&str, bool, Suits); _] = [
            ("--kappa", !self.kappa.is_empty(), &Action::is_wilson_type),
            ("--csw", nonzero(self.csw), &Action::has_clover),
            ("--spatial-csw", self.spatial_csw.is_some(), &Action::has_clover),
            ("--mu", nonzero(self.mu), &Action::is_twisted),
            ("--epsilon", self.epsilon.is_some(), &Action::is_twisted),
            ("--spatial-hop", self.spatial_hop.is_some(), &|action| !action.is_staggered()),
            ("--u0", self.u0.is_some(), &is(Action::Asqtad)),
            ("--naik-epsilon", self.naik_epsilon.is_some(), &is(Action::Hisq)),
            ("--m5", self.m5.is_some(), &is(Action::Moebius)),
            ("--ls", self.ls.is_some(), &is(Action::Moebius)),
            ("--b5", !self.b5.is_empty(), &is(Action::Moebius)),
            ("--c5", !self.c5.is_empty(), &is(Action::Moebius)),
        ];
        if let Some((option, _, suits)) = options.iter().find(|(_, given, suits)| *given && !suits(action)) {
            let others: Vec<_> = Action::value_variants()
                .iter()
                .filter(|&&other| suits(other))
                .map(|&other| options::name(other))
                .collect();
            return Err(Failure::usage(format!("--action {name} takes no {option}; choose {}", others.join(" or "))));
        }
        let needs =
            [("--csw", action.has_clover() && self.csw.is_none()), ("--mu", action.is_twisted() && self.mu.is_none())];
        needs
            .iter()
            .find(|(_, lacking)| *lacking)
            .map_or(Ok(()), |(option, _)| Err(Failure::usage(format!("--action {name} needs {option}"))))
    }

    fn coefficients(&self) -> Result<Vec<[f64; 2]>, Failure> {
        let listed = Some(self.b5.len().max(self.c5.len())).filter(|&count| count > 1);
        let layers = self.ls.or(listed).ok_or_else(|| Failure::usage("--action moebius needs --ls".into()))?;
        if layers > MixLayers::MAX_LAYERS
            || [&self.b5, &self.c5].iter().any(|list| list.len() > 1 && list.len() != layers)
        {
            return Err(Failure::usage(format!(
                "--ls is {layers}; it must be at most {}, and --b5 and --c5 take one number or that many",
                MixLayers::MAX_LAYERS
            )));
        }
        let pick = |list: &[f64], s: usize, default| list.get(s).or(list.first()).copied().unwrap_or(default);
        Ok((0..layers).map(|s| [pick(&self.b5, s, 1.0), pick(&self.c5, s, 0.0)]).collect())
    }

    /// The operator for programs, and in a line for people, which leaves out what is neutral, and masses that vary.
    pub fn describe(&self, parameters: &DiracParameters) -> (Map<String, Value>, String) {
        let is_one = self.mass.len() + self.kappa.len() <= 1;
        let numbers = match parameters {
            DiracParameters::Wilson(wilson) => vec![
                ("kappa", json!(wilson.mass.kappa()), is_one),
                ("mass", json!(wilson.mass.bare()), is_one),
                ("csw", json!(wilson.csw), self.csw.is_some()),
                ("spatial_csw", json!(wilson.clover_coefficients()[0]), self.spatial_csw.is_some()),
                ("mu", json!(wilson.mu), self.mu.is_some()),
                ("epsilon", json!(wilson.epsilon), self.epsilon.is_some()),
                ("spatial_hop", json!(wilson.spatial_hop), self.spatial_hop.is_some()),
                (
                    "cf",
                    json!(if let Boundary::Open(ends) = wilson.boundaries[3] { Some(ends) } else { None }),
                    !self.cf.is_empty(),
                ),
            ],
            DiracParameters::Staggered(staggered) => {
                let own = match staggered.improvement {
                    Improvement::Asqtad { u0 } => Some(("u0", json!(u0), true)),
                    Improvement::Hisq { naik_epsilon } => Some(("naik_epsilon", json!(naik_epsilon), true)),
                    _ => None,
                };
                [("mass", json!(staggered.mass), is_one)].into_iter().chain(own).collect()
            }
            DiracParameters::DomainWall(walls) => {
                let list = |i: usize| match walls.coefficients.iter().map(|pair| pair[i]).collect::<Vec<_>>() {
                    all if all.iter().all(|&value| value == all[0]) => json!(all[0]),
                    all => json!(all),
                };
                vec![
                    ("mass", json!(walls.mass), is_one),
                    ("m5", json!(walls.m5), true),
                    ("ls", json!(walls.coefficients.len()), true),
                    ("b5", list(0), true),
                    ("c5", list(1), true),
                    ("spatial_hop", json!(walls.spatial_hop), self.spatial_hop.is_some()),
                ]
            }
            _ => Vec::new(),
        };
        let (action, boundary) = (options::name(self.action), options::name(self.time_boundary));
        let rounded = |value: &Value| {
            value.as_f64().map_or(value.to_string(), |number| ((number * 1e6).round() / 1e6).to_string())
        };
        let shown = numbers
            .iter()
            .filter(|(.., shown)| *shown)
            .map(|(key, value, _)| format!("{} {}, ", key.replace('_', " "), rounded(value)));
        let line = format!("{action}, {}{boundary} in time", shown.collect::<String>());
        let all =
            [("action", json!(action))].into_iter().chain(numbers.into_iter().map(|(key, value, _)| (key, value)));
        (all.chain([("time_boundary", json!(boundary))]).map(|(key, value)| (key.into(), value)).collect(), line)
    }
}
