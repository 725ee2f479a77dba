//! `quarkstream solve`.

use crate::{
    failure::Failure,
    fields::FieldOptions,
    machine::Machine,
    output::{self, Output, facts, table},
    plot::{Axis, Plot},
    problem::{Loaded, ProblemOptions},
    settings::{SettingsOptions, method_name},
    sheet::Sheet,
};
use itertools::Itertools;
use quarkstream::{
    Error, Solver,
    hadrons::Correlator,
    solver::{Report, Settings, TraceRow},
};
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Solve {
    #[command(flatten)]
    problem: ProblemOptions,

    /// Also measure the 16 mesons, the nucleon and the PCAC correlators; --json has them all
    #[arg(long)]
    hadrons: bool,

    /// Measure them at all momenta 2πn/L up to this n²
    #[arg(long, default_value_t = 0, value_name = "N2", requires = "hadrons")]
    momenta: u32,

    #[command(flatten)]
    fields: FieldOptions,

    /// Write each iteration's residuals, bytes and time to a CSV file, even if the solve fails
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Plot those residuals in an SVG file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,

    /// Put those iterations in the JSON too
    #[arg(long)]
    trace: bool,

    /// Time several schedules for each GPU kernel first, and remember the best
    #[arg(long)]
    tune: bool,

    #[command(flatten)]
    settings: SettingsOptions,
}

impl Solve {
    pub fn run(self, machine: &Machine) -> Result<Output, Failure> {
        let files = self.fields.check(&self.problem.file, [&self.csv, &self.svg], &machine.ranks)?;
        let mut loaded = self.problem.load(machine, self.momenta)?;
        let settings = self.settings.one(&loaded.device, loaded.parameters())?;
        loaded.device.set_tuning(self.tune);
        let bar = output::bar(1000, "preparing");
        let (gauge, prepared) = loaded.upload(&self.problem.quarks, &settings)?;
        let parameters = loaded.parameters().clone();
        let sources = self.fields.sources(&mut loaded, &prepared)?;
        let solver = || {
            let (clock, dirac) = (loaded.device.stopwatch(), parameters.build(&gauge)?);
            loaded.device.synchronize()?;
            Ok::<_, Error>((clock(), Solver::with_settings(dirac, self.problem.quarks.tolerance(), settings)?))
        };
        // The clover term, the packing and the solver would otherwise each wait for their own kernels.
        loaded.device.compile_ahead(|| solver()?.1.propagate(&sources).map(drop))?;
        let (building, mut solver) = solver()?;
        drop(gauge);
        let (progress, digits) = (bar.clone(), self.problem.quarks.tol.ln());
        solver.on_progress(move |row| {
            if let Some(residual) = row.true_residual {
                progress.set_position((1000.0 * residual.ln() / digits) as u64);
                progress.set_message(format!("iteration {}, residual {residual:.1e}", row.iteration));
            }
        });
        let (solved, mut correlators) = (solver.propagate(&sources), None);
        drop(solver);
        let (report, pion, failure) = match solved {
            Ok((propagator, report)) => {
                let label = loaded.facts.iter().skip(1).map(|(_, fact)| fact).join("; ");
                let unsaved = self.fields.save(&sources, &propagator, &label).err();
                drop(sources);
                let smeared = prepared.smeared_sink(&propagator)?;
                correlators = self
                    .hadrons
                    .then(|| prepared.correlators_with(&propagator, smeared.as_ref(), &parameters))
                    .transpose()?;
                let sink = smeared.as_ref().unwrap_or(&propagator);
                (report, Some((sink.pion_correlator()?, sink.midpoint_correlator()?)), unsaved)
            }
            Err(Error::NotConverged(failure)) => {
                (failure.report.clone(), None, Some(Failure::other(failure.to_string())))
            }
            Err(error) => return Err(error.into()),
        };

        let (mut output, trace) = (describe(loaded, &settings, &report, pion), trace_sheet(&report.trace));
        output.json["build_seconds"] = json!(building.as_secs_f64());
        if let Some(correlators) = correlators {
            output.text += &format!("\n{}", hadron_table(&correlators));
            output.json["correlators"] = json!(correlators);
        }
        if self.trace {
            output.json["trace"] = trace.json();
        }
        let mut plot = convergence_plot();
        plot.line("iterated", report.trace.iter().map(|row| [row.time.as_secs_f64(), row.iterated_residual]));
        plot.dots("true", true_residuals(&report));
        Ok(Output { failure: failure.or(files.write(&trace, &plot)), ..output })
    }
}

/// One channel of each family, at rest.
fn hadron_table(correlators: &[Correlator]) -> String {
    let names = ["g5", "gx", "1", "gygzgt", "gxgy", "nucleon_plus", "pcac_axial"];
    let at_rest =
        |name: &&str| correlators.iter().find(|one| one.channel.to_string() == *name && one.momentum == [0; 3]);
    let shown: Vec<_> = names.iter().filter_map(at_rest).collect();
    let heading = ["since the source".into()].into_iter().chain(shown.iter().map(|one| one.channel.to_string()));
    let row = |t: usize| [t.to_string()].into_iter().chain(shown.iter().map(move |one| format!("{:.5e}", one.re[t])));
    table(heading, 0, (0..shown[0].re.len()).map(row))
}

pub fn convergence_plot() -> Plot {
    Plot::new("The worst column's residual".into(), Axis::Linear("seconds"), Axis::Log("relative residual"))
}

pub fn true_residuals(report: &Report) -> impl Iterator<Item = [f64; 2]> {
    report.trace.iter().filter_map(|row| Some([row.time.as_secs_f64(), row.true_residual?]))
}

fn trace_sheet(trace: &[TraceRow]) -> Sheet<'_, TraceRow> {
    Sheet::new(trace)
        .column("first_column", "", |row| row.first_column)
        .column("iteration", "", |row| row.iteration)
        .column("applications", "", |row| row.applications)
        .column("columns", "", |row| row.columns)
        .column("solver", "", |row| method_name(row.stage.method))
        .column("inner", "", |row| row.stage.inner.to_string())
        .column("iterated_residual", "", |row| row.iterated_residual)
        .shown_as(
            "true_residual",
            "",
            |row| row.true_residual,
            |value| value.map(|x| x.to_string()).unwrap_or_default(),
        )
        .column("update", "", |row| row.true_residual.is_some())
        .column("bytes", "", |row| row.bytes)
        .column("seconds", "", |row| row.time.as_secs_f64())
}

/// A failed solve has no correlator.
fn describe(
    loaded: Loaded,
    settings: &Settings,
    report: &Report,
    pion: Option<(Vec<f64>, Option<Vec<f64>>)>,
) -> Output {
    let Loaded { device, mut json, facts: mut summary, .. } = loaded;
    let (seconds, compiling) = (report.time.as_secs_f64(), device.compile_time().as_secs_f64());
    let escalations: Vec<String> = report.escalations.iter().map(ToString::to_string).collect();
    let column = |column: &quarkstream::solver::ColumnReport| json!({"iterations": column.iterations, "updates": column.updates, "true_residual": column.true_residual});
    for (key, value) in [
        ("solver", json!(method_name(settings.method))),
        ("inner", json!(settings.inner.to_string())),
        ("batch", json!(report.batch)),
        ("iterations", json!(report.iterations)),
        ("applications", json!(report.applications)),
        ("escalations", json!(escalations)),
        ("true_residual", json!(report.true_residual)),
        ("solve_seconds", json!(seconds)),
        ("compile_seconds", json!(compiling)),
        ("columns", report.columns.iter().map(column).collect::<Value>()),
    ] {
        json[key] = value;
    }
    summary.push(("solver", format!("{} in {}, {} columns together", settings.method, settings.inner, report.batch)));
    summary.extend(escalations.into_iter().map(|escalation| ("", escalation)));
    summary.extend([
        (
            "work",
            format!("{} iterations, {} applications of the even-odd operator", report.iterations, report.applications),
        ),
        ("true residual", format!("{:.1e} in the worst column", report.true_residual)),
        ("time", format!("{seconds:.3} s, and {compiling:.1} s to compile kernels")),
    ]);
    let mut text = facts(summary);
    if let Some((pion, midpoint)) = pion {
        let masses = effective_masses(&pion);
        (json["pion"], json["effective_mass"]) = (json!(pion), json!(masses));
        let mut heading = vec!["t", "pion", "effective mass"];
        let row = |t: usize| {
            vec![t.to_string(), format!("{:.9e}", pion[t]), masses[t].map_or("-".into(), |mass| format!("{mass:.4}"))]
        };
        let mut rows: Vec<_> = (0..pion.len()).map(row).collect();
        if let Some(midpoint) = midpoint {
            let ratios: Vec<f64> = midpoint.iter().zip(&pion).map(|(midpoint, pion)| midpoint / pion).collect();
            (json["midpoint"], json["residual_mass"]) = (json!(midpoint), json!(ratios));
            heading.extend(["midpoint", "residual mass"]);
            (0..pion.len())
                .for_each(|t| rows[t].extend([format!("{:.9e}", midpoint[t]), format!("{:.4e}", ratios[t])]));
        }
        text += &format!("\n{}", table(heading, 0, rows));
    }
    Output { json, text, failure: None }
}

/// `acosh((C(t−1) + C(t+1)) / 2 C(t))`, where that exists.
fn effective_masses(correlator: &[f64]) -> Vec<Option<f64>> {
    let (slices, at) = (correlator.len(), |t: usize| correlator[t % correlator.len()]);
    (0..slices)
        .map(|t| Some(((at(t + slices - 1) + at(t + 1)) / (2.0 * at(t))).acosh()).filter(|m| m.is_finite()))
        .collect()
}
