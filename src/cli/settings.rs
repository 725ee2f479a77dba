//! The options that say how to solve. `solve` takes one value of each, and `bench solve` lists.

use crate::{failure::Failure, options};
use clap::ValueEnum;
use itertools::Itertools;
use quarkstream::{
    AnyFormat, Compression, Device, DiracParameters,
    solver::{Method, Settings, Updates},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Solver options")]
pub struct SettingsOptions {
    /// The Krylov method [default: bicgstab for wilson and clover, otherwise cg]
    #[arg(long, value_enum, value_delimiter = ',')]
    solver: Vec<MethodName>,

    /// The iterations between restarts of gcr [default: 8]
    #[arg(long, value_delimiter = ',')]
    restart: Vec<usize>,

    /// The format of the Krylov vectors, such as short4 or half8+stochastic [default: float4 on the CPU; on a GPU
    /// half8, or short4 for staggered and domain-wall quarks]
    #[arg(long, value_delimiter = ',', value_name = "FORMAT")]
    inner: Vec<AnyFormat>,

    /// The format of the inner links [default: that of the vectors]
    #[arg(long, value_delimiter = ',', value_name = "FORMAT")]
    link_format: Vec<AnyFormat>,

    /// The reals stored for an inner link [default: 12, or 8 for a single column, if that holds them]
    #[arg(long, value_delimiter = ',', value_parser = options::compression())]
    links: Vec<Compression>,

    /// The format of the inner clover term [default: that of the vectors]
    #[arg(long, value_delimiter = ',', value_name = "FORMAT")]
    clover_format: Vec<AnyFormat>,

    /// The format that steps are added up in between updates [default: somewhat finer than the vectors]
    #[arg(long, value_delimiter = ',', value_name = "FORMAT")]
    accumulator: Vec<AnyFormat>,

    /// What follows each recomputation of the residual [default: reliable]
    #[arg(long, value_enum, value_delimiter = ',')]
    updates: Vec<UpdatesName>,

    /// The factor that the residual falls by between updates [default: 0.1]
    #[arg(long, value_delimiter = ',')]
    delta: Vec<f64>,

    /// The highest degree of the polynomial preconditioner, or 0 for none [default: for Wilson-type quarks on
    /// a GPU 8, or 4 for cg; otherwise 0]
    #[arg(long, value_delimiter = ',', value_name = "DEGREE")]
    polynomial: Vec<usize>,

    /// The most columns to solve together [default: as many as fit]
    #[arg(long, value_delimiter = ',')]
    batch: Vec<usize>,

    /// Fail instead of moving to a wider format or a surer method
    #[arg(long)]
    no_escalation: bool,

    /// The most iterations for one column [default: 100000]
    #[arg(long)]
    max_iterations: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodName {
    Bicgstab,
    /// On the normal equations, or for staggered quarks on their positive even-odd system
    Cg,
    Gcr,
}

#[derive(Clone, Copy, ValueEnum)]
enum UpdatesName {
    /// Keep the search directions
    Reliable,
    /// Start again
    DefectCorrection,
}

/// The name by which the command line knows a method.
pub fn method_name(method: Method) -> String {
    options::name(match method {
        Method::Bicgstab => MethodName::Bicgstab,
        Method::Gcr(_) => MethodName::Gcr,
        _ => MethodName::Cg,
    })
}

pub fn updates_name(updates: Updates) -> String {
    options::name(if updates == Updates::Reliable { UpdatesName::Reliable } else { UpdatesName::DefectCorrection })
}

/// Each of `all` with each of `values`, or as it is if there are none.
fn vary<T: Copy>(all: &mut Vec<Settings>, values: &[T], set: impl Fn(&mut Settings, T)) {
    let with = |(mut settings, &value): (Settings, &T)| {
        set(&mut settings, value);
        settings
    };
    if !values.is_empty() {
        *all = all.iter().copied().cartesian_product(values).map(with).collect();
    }
}

impl SettingsOptions {
    pub fn one(&self, device: &Device, parameters: &DiracParameters) -> Result<Settings, Failure> {
        match self.all(device, parameters)?[..] {
            [settings] => Ok(settings),
            _ => Err(Failure::usage("each solver option takes one value here; `bench solve` takes lists".into())),
        }
    }

    /// Every combination.
    pub fn all(&self, device: &Device, parameters: &DiracParameters) -> Result<Vec<Settings>, Failure> {
        let mut all = vec![Settings::for_dirac(device, parameters)];
        vary(&mut all, &self.solver, |settings, name| {
            let method = [Method::Bicgstab, Method::NormalCg, Method::GCR][name as usize];
            *settings = Settings::for_method(device, parameters, method);
        });
        if !self.clover_format.is_empty() && !matches!(parameters, DiracParameters::Wilson(_)) {
            return Err(Failure::usage("--clover-format needs a Wilson-type action".into()));
        }
        if !self.restart.is_empty() && !self.solver.iter().any(|name| matches!(name, MethodName::Gcr)) {
            return Err(Failure::usage("--restart needs --solver gcr".into()));
        }
        vary(&mut all, &self.restart, |settings, length| {
            if let Method::Gcr(restart) = &mut settings.method {
                *restart = length;
            }
        });
        all.dedup();
        vary(&mut all, &self.inner, |settings, format| settings.inner = format);
        vary(&mut all, &self.link_format, |settings, format| settings.links = Some(format));
        vary(&mut all, &self.links, |settings, compression| settings.compression = Some(compression));
        vary(&mut all, &self.clover_format, |settings, format| settings.clover = Some(format));
        vary(&mut all, &self.accumulator, |settings, format| settings.accumulator = Some(format));
        vary(&mut all, &self.updates, |settings, name| {
            settings.updates = [Updates::Reliable, Updates::DefectCorrection][name as usize];
        });
        vary(&mut all, &self.delta, |settings, delta| settings.delta = delta);
        vary(&mut all, &self.polynomial, |settings, degree| settings.polynomial = degree);
        vary(&mut all, &self.batch, |settings, batch| settings.batch = Some(batch));
        vary(&mut all, self.max_iterations.as_slice(), |settings, limit| settings.max_iterations = limit);
        vary(&mut all, &[!self.no_escalation], |settings, escalate| settings.escalate = escalate);
        all.iter().try_for_each(Settings::validate)?;
        Ok(all)
    }
}
