//! `quarkstream flow`.

use crate::{
    destination::ResultOptions,
    failure::Failure,
    machine::{self, Machine},
    options::{self, FileOptions},
    output::{self, Output, facts},
    plot::{Axis, Plot},
    sheet::Sheet,
};
use quarkstream::{
    Complex64, GaugeField,
    gauge::{self, FlowAction, Observables, Scales, polyakov_loop},
};
use serde_json::json;
use std::path::PathBuf;

const MOST_STEPS: f64 = 1e6;

#[derive(clap::Args)]
pub struct Flow {
    /// A gauge file
    file: PathBuf,

    /// The action whose gradient is followed
    #[arg(long, value_enum, default_value = "wilson")]
    action: Action,

    /// The longest step in flow time; it is shortened to end at --time
    #[arg(long, default_value_t = 0.02)]
    step: f64,

    /// The flow time to end at [default: once t0 and w0 are found, or where sqrt(8t) is half the shortest extent]
    #[arg(long)]
    time: Option<f64>,

    /// The steps between rows
    #[arg(long, default_value_t = 5, value_name = "STEPS", value_parser = clap::value_parser!(u32).range(1..))]
    every: u32,

    #[command(flatten)]
    files: ResultOptions,

    #[command(flatten)]
    options: FileOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    Wilson,
    Symanzik,
}

struct Row {
    time: f64,
    observables: Observables,
    polyakov: Complex64,
}

impl Flow {
    pub fn run(self, machine: &Machine) -> Result<Output, Failure> {
        gauge::Flow::validate(self.step)?;
        if self.time.is_some_and(|time| !(0.0..=MOST_STEPS).contains(&(time / self.step))) {
            return Err(Failure::usage(format!("--time must be from 0 to {MOST_STEPS} steps")));
        }
        let files = self.files.check(Some(&self.file), machine)?;
        let device = machine.open()?;
        let links = GaugeField::upload_part(&device, &self.options.read_part(&self.file, &machine.ranks)?.gauge)?;
        let (lattice, grid, clock) = (links.lattice(), links.part().grid, device.stopwatch());
        let end = self.time.unwrap_or(lattice.extents().into_iter().min().unwrap_or(0).pow(2) as f64 / 32.0);
        let steps = (end / self.step - 1e-9).ceil().clamp(0.0, MOST_STEPS) as u32;
        let step = if steps == 0 { self.step } else { end / f64::from(steps) };
        let mut flow =
            gauge::Flow::new(&links, [FlowAction::Wilson, FlowAction::Symanzik][self.action as usize], step)?;
        drop(links);

        let (bar, mut rows, mut energies) = (output::bar(steps as usize, "flowing"), Vec::new(), Vec::new());
        let mut found = Scales::default();
        for done in 0..=steps {
            // The scales take every step, so that they do not depend on --every.
            let (time, observables) = (flow.time(), flow.observables()?);
            // One cubic's worth of the earlier steps, since searching them all each time would take quadratic time.
            let latest = Scales::of(&energies[energies.len().saturating_sub(4)..]);
            (found.t0, found.w0) = (found.t0.or(latest.t0), found.w0.or(latest.w0));
            energies.push([time, observables.energy()]);
            let is_last = done == steps || (self.time.is_none() && found.t0.and(found.w0).is_some());
            if is_last || done % self.every == 0 {
                rows.push(Row { time, observables, polyakov: polyakov_loop(&flow.field()?)? });
            }
            if is_last {
                break;
            }
            flow.advance()?;
            bar.inc(1);
        }

        let (Scales { t0, w0, .. }, action, seconds) =
            (Scales::of(&energies), options::name(self.action), clock().as_secs_f64());
        let json = json!({
            "device": device.to_string(),
            "gauge": self.file.display().to_string(),
            "dims": lattice.extents(),
            "action": action,
            "step": step,
            "t0": t0,
            "w0": w0,
            "seconds": seconds,
        });
        let scale = |value: Option<f64>| value.map_or("not reached".into(), |value| format!("{value:.6}"));
        let text = facts([
            ("device", machine::describe(&device, grid)),
            ("gauge field", format!("{}; {lattice}", self.file.display())),
            ("flow", format!("{action}, in steps of {}", step as f32)),
            ("t0 / a²", scale(t0)),
            ("w0 / a", scale(w0)),
            ("time", format!("{seconds:.2} s")),
        ]);
        let mut plot =
            Plot::new("The energy density under the flow".into(), Axis::Linear("t / a²"), Axis::Linear("t² E"));
        plot.line(&action, energies.iter().map(|&[t, energy]| [t, t * t * energy]));
        Ok(files.publish(Output { json, text, failure: None }, &sheet(&rows).constant("action", action), &plot))
    }
}

fn sheet(rows: &[Row]) -> Sheet<'_, Row> {
    let six = |value: f64| format!("{value:.6}");
    Sheet::new(rows)
        .shown_as("t", "t", |row| row.time, |time| format!("{time:.3}"))
        .shown_as("plaquette", "plaquette", |row| row.observables.plaquette(), six)
        .shown_as("e_temporal", "E temporal", |row| row.observables.temporal_energy, six)
        .shown_as("e_spatial", "E spatial", |row| row.observables.spatial_energy, six)
        .shown_as("t2e", "t² E", |row| row.time.powi(2) * row.observables.energy(), six)
        .shown_as("charge", "charge", |row| row.observables.charge, six)
        .shown_as("polyakov_re", "Re Polyakov", |row| row.polyakov.re, six)
        .shown_as("polyakov_im", "Im Polyakov", |row| row.polyakov.im, six)
}
