//! `quarkstream bench solve`.

use super::ResultOptions;
use crate::{
    failure::Failure,
    machine::Machine,
    output::{self, Output, facts},
    problem::ProblemOptions,
    settings::{SettingsOptions, method_name, updates_name},
    sheet::{Sheet, scientific, tenths},
    solve::{convergence_plot, true_residuals},
};
use itertools::Itertools;
use quarkstream::{
    Error, Solver,
    solver::{Cause, Method, Report, Settings},
};

#[derive(clap::Args)]
#[command(after_help = "Each solver option but --max-iterations takes a comma list, and every combination is solved.")]
pub struct Sweep {
    #[command(flatten)]
    problem: ProblemOptions,

    #[command(flatten)]
    files: ResultOptions,

    #[command(flatten)]
    settings: SettingsOptions,
}

struct Row {
    settings: Settings,
    report: Report,
    failure: Option<Cause>,
}

/// The keys and headings of the settings, and how to name their values. None stands for a default.
type Choice = (&'static str, &'static str, fn(&Settings) -> Option<String>);

const CHOICES: [Choice; 10] =
    [
        ("solver", "solver", |settings| Some(method_name(settings.method))),
        ("inner", "inner", |settings| Some(settings.inner.to_string())),
        ("restart", "restart", |settings| {
            if let Method::Gcr(restart) = settings.method { Some(restart.to_string()) } else { None }
        }),
        ("link_format", "link format", |settings| Some(settings.links?.to_string())),
        ("links", "links", |settings| Some(settings.compression?.reals().to_string())),
        ("clover_format", "clover format", |settings| Some(settings.clover?.to_string())),
        ("accumulator", "accumulator", |settings| Some(settings.accumulator?.to_string())),
        ("update_rule", "update rule", |settings| Some(updates_name(settings.updates))),
        ("delta", "delta", |settings| Some(settings.delta.to_string())),
        ("polynomial", "polynomial", |settings| Some(settings.polynomial.to_string())),
    ];

impl Sweep {
    pub fn run(self, machine: &Machine) -> Result<Output, Failure> {
        let files = self.files.check(self.problem.file.as_deref(), machine)?;
        let mut loaded = self.problem.load(machine, 0)?;
        let all = self.settings.all(&loaded.device, loaded.parameters())?;
        let (gauge, prepared) = loaded.upload(&self.problem.quarks, &all[0])?;
        let (dirac, sources) = (loaded.parameters().build(&gauge)?, prepared.sources(loaded.parameters())?);
        drop((gauge, prepared));
        let (bar, mut rows) = (output::bar(all.len(), "solving"), Vec::new());
        for settings in all {
            // A new solver each time, so that the time includes all that a first solve sets up.
            let (report, failure) =
                match Solver::with_settings(&dirac, self.problem.quarks.tolerance(), settings)?.propagate(&sources) {
                    Ok((_, report)) => (report, None),
                    Err(Error::NotConverged(failure)) => (failure.report, Some(failure.cause)),
                    Err(error) => return Err(error.into()),
                };
            rows.push(Row { settings, report, failure });
            bar.inc(1);
        }

        let shown = |&(key, _, name): &Choice| {
            key == "solver" || key == "inner" || !rows.iter().map(|row| name(&row.settings)).all_equal()
        };
        let (mut sheet, mut plot) = (Sheet::new(&rows), convergence_plot());
        for choice @ (key, heading, name) in CHOICES {
            sheet = sheet.shown_as(key, heading, |row| name(&row.settings), |name| name.unwrap_or("-".into()));
            sheet = sheet.in_table_if_any(|_| shown(&choice));
        }
        for row in &rows {
            let names = CHOICES.into_iter().filter(shown).filter_map(|(.., name)| name(&row.settings));
            plot.line(&names.chain([format!("×{}", row.report.batch)]).join(" "), true_residuals(&row.report));
        }
        let failed = rows.iter().filter(|row| row.failure.is_some()).count();
        let failure =
            (failed > 0).then(|| Failure::other(format!("{failed} of {} solves did not converge", rows.len())));
        let summary = Output { json: loaded.json, text: facts(loaded.facts), failure };
        Ok(files.publish(summary, &results(sheet), &plot))
    }
}

fn results(sheet: Sheet<Row>) -> Sheet<Row> {
    sheet
        .column("batch", "batch", |row| row.report.batch)
        .column("iterations", "iterations", |row| row.report.iterations)
        .column("applications", "applications", |row| row.report.applications)
        .column("updates", "updates", |row| row.report.columns.iter().map(|column| column.updates).max().unwrap_or(0))
        .column("escalations", "escalations", |row| row.report.escalations.len())
        .in_table_if_any(|row| !row.report.escalations.is_empty())
        .shown_as("gigabytes", "GB", |row| row.report.trace.last().map_or(0.0, |last| last.bytes / 1e9), tenths)
        .shown_as("solve_seconds", "seconds", |row| row.report.time.as_secs_f64(), |seconds| format!("{seconds:.3}"))
        .shown_as("true_residual", "true residual", |row| row.report.true_residual, scientific)
        .column("result", "result", |row| row.failure.map_or("converged".into(), |cause| cause.to_string()))
}
