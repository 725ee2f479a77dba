//! `quarkstream bench solve`.

use super::FileOptions;
use crate::{
    failure::Failure,
    options::DeviceChoice,
    output::{self, Output, facts},
    problem::ProblemOptions,
    settings::{SettingsOptions, method_name, updates_name},
    sheet::{Sheet, scientific, tenths},
    solve::{convergence_plot, true_residuals},
};
use itertools::Itertools;
use quarkstream::{
    Error, Solver,
    solver::{Cause, Report, Settings},
};

#[derive(clap::Args)]
#[command(after_help = "Each solver option takes a list, and every combination is solved.")]
pub struct Sweep {
    #[command(flatten)]
    problem: ProblemOptions,

    #[command(flatten)]
    files: FileOptions,

    #[command(flatten)]
    settings: SettingsOptions,
}

struct Row {
    settings: Settings,
    report: Report,
    failure: Option<Cause>,
}

/// The keys and headings of the settings, and how to name their values.
type Choice = (&'static str, &'static str, fn(&Settings) -> String);

const CHOICES: [Choice; 9] = [
    ("solver", "solver", |settings| method_name(settings.method)),
    ("inner", "inner", |settings| settings.inner.to_string()),
    ("link_format", "link format", |settings| settings.links.unwrap_or(settings.inner).name().into()),
    ("links", "links", |settings| settings.compression.map_or("default".into(), |links| links.reals().to_string())),
    ("clover_format", "clover format", |settings| settings.clover.unwrap_or(settings.inner).to_string()),
    ("accumulator", "accumulator", |settings| settings.stages()[0].accumulator.to_string()),
    ("update_rule", "update rule", |settings| updates_name(settings.updates)),
    ("delta", "delta", |settings| settings.delta.to_string()),
    ("polynomial", "polynomial", |settings| settings.polynomial.to_string()),
];

impl Sweep {
    pub fn run(self, device: DeviceChoice) -> Result<Output, Failure> {
        let files = self.files.check()?;
        let mut loaded = self.problem.load(device)?;
        let all = self.settings.all(&loaded.device, loaded.parameters())?;
        let (bar, dirac, mut rows) = (output::bar(all.len(), "solving"), loaded.operator(&all[0])?, Vec::new());
        for settings in all {
            // A new solver each time, so that the time includes all that a first solve sets up.
            let (report, failure) = match Solver::with_settings(&dirac, self.problem.tolerance(), settings)?
                .propagator(&self.problem.source)
            {
                Ok((_, report)) => (report, None),
                Err(Error::NotConverged(failure)) => (failure.report, Some(failure.cause)),
                Err(error) => return Err(error.into()),
            };
            rows.push(Row { settings, report, failure });
            bar.inc(1);
        }

        let varies = |name: fn(&Settings) -> String| !rows.iter().map(|row| name(&row.settings)).all_equal();
        // Formats that only follow the vectors' are not worth a column.
        let shown = |index: usize| {
            let follows = |row: &Row| {
                (2..=5).contains(&index)
                    && [
                        row.settings.links.is_none(),
                        row.settings.compression.is_none(),
                        row.settings.clover.is_none(),
                        row.settings.accumulator.is_none(),
                    ][index - 2]
            };
            index < 2 || (varies(CHOICES[index].2) && !rows.iter().all(follows))
        };
        let (mut sheet, mut plot) = (Sheet::new(&rows), convergence_plot());
        for (index, (key, heading, name)) in CHOICES.into_iter().enumerate() {
            sheet = sheet.column(key, heading, |row| name(&row.settings)).in_table_if_any(|_| shown(index));
        }
        for row in &rows {
            let names = (0..CHOICES.len()).filter(|&index| shown(index)).map(|index| CHOICES[index].2(&row.settings));
            plot.line(&names.chain([format!("×{}", row.report.batch)]).join(" "), true_residuals(&row.report));
        }
        let summary = Output { json: loaded.json, text: facts(loaded.facts), failure: None };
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
