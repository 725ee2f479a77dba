//! The results of a run: its files, and what it prints.

use super::{
    folder::{Folder, RESULTS, Record},
    run::Run,
};
use crate::{
    failure::Failure,
    output::{Output, facts, table},
    plot::{Axis, Plot},
};
use itertools::Itertools;
use quarkstream::{
    hadrons::{Level, Particle},
    statistics::{Estimate, Jackknife},
};
use serde_json::{Map, Value, json};
use std::io::{self, Write};

/// The parameters that are lists, with an entry for each quark.
pub const MASSES: [&str; 2] = ["kappa", "mass"];

/// What the ensemble says of one quark mass.
struct Quark {
    label: String,
    parameters: Map<String, Value>,
    configurations: usize,
    levels: Vec<Level>,
}

pub fn write(run: &Run, folder: &Folder) -> Result<Output, Failure> {
    let failures: Vec<_> = run.failures.iter().map(|[name, cause]| json!({"name": name, "cause": cause})).collect();
    let mut json = json!({
        "device": run.device.to_string(),
        "parameters": run.parameters,
        "configurations": run.measured.len(),
        "solves": run.solves,
        "failures": failures,
    });
    if run.measured.is_empty() {
        return Ok(Output { json, text: String::new(), failure: None });
    }
    let (plaquette, quarks) = analyse(run, folder)?;
    let entry = |quark: &Quark| {
        let mut entry =
            Map::from_iter(quark.parameters.clone().into_iter().filter(|(key, _)| MASSES.contains(&key.as_str())));
        entry.extend([("configurations".into(), json!(quark.configurations)), ("levels".into(), json!(quark.levels))]);
        entry
    };
    (json["bin"], json["plaquette"]) = (json!(run.options.bin), json!(plaquette));
    json["quarks"] = json!(quarks.iter().map(entry).collect::<Vec<_>>());

    let [rows, lists, masses, effective, picture, summary] = RESULTS;
    folder.write(rows, |file| correlator_rows(file, run, folder, &quarks))?;
    folder.write(lists, |file| correlator_lists(file, run, folder))?;
    folder.write(masses, |file| mass_rows(file, &quarks, run.options.bin))?;
    folder.write(effective, |file| effective_mass_rows(file, &quarks, run.options.bin))?;
    folder.write(picture, |file| file.write_all(plot(&quarks).svg()?.as_bytes()))?;
    folder.write(summary, |file| Ok(serde_json::to_writer_pretty(file, &json)?))?;

    let (seconds, compiling) = (run.start.elapsed().as_secs_f64(), run.device.compile_time().as_secs_f64());
    (json["seconds"], json["compile_seconds"]) = (json!(seconds), json!(compiling));
    let kept = quarks.iter().map(|quark| quark.configurations).sum::<usize>() - run.solves;
    let lattice = run.lattice.map(|lattice| lattice.to_string()).unwrap_or_default();
    let mut summary = vec![
        ("device", run.device.to_string()),
        ("ensemble", format!("{} fields of {lattice}, plaquette {plaquette}", run.measured.len())),
        ("operator", run.options.action.describe(&run.quarks[0]).1),
    ];
    summary.extend(run.options.quarks.describe().1);
    summary.extend([
        ("work", format!("{} propagators in {seconds:.1} s, and {kept} from before", run.solves)),
        ("results", run.options.output.display().to_string()),
    ]);
    let has_errors = run.measured.len() >= 2 * run.options.bin as usize;
    summary.extend((!has_errors).then(|| ("errors", format!("none, which takes two bins of {}", run.options.bin))));
    Ok(Output { json, text: format!("{}\n{}", facts(summary), mass_table(&quarks)), failure: None })
}

/// One at a time, so that memory does not grow with the ensemble. Each has the name that this run knows it by.
fn records<'a>(run: &'a Run, folder: &'a Folder) -> impl Iterator<Item = io::Result<Record>> + 'a {
    run.measured.iter().map(|[key, name]| {
        let record = folder.record(key).ok_or_else(|| io::Error::other(format!("the record of {name} has gone")))?;
        Ok(Record { name: name.clone(), ..record })
    })
}

fn analyse(run: &Run, folder: &Folder) -> Result<(Estimate, Vec<Quark>), Failure> {
    let lattice = run.lattice.expect("a field that was measured has a lattice");
    let (mut spectra, mut plaquettes) = (vec![(0, run.spectrum(lattice)); run.quarks.len()], Vec::new());
    for record in records(run, folder) {
        let record = record.map_err(|error| Failure::other(error.to_string()))?;
        plaquettes.push([record.plaquette]);
        for (solved, (count, spectrum)) in record.quarks.iter().zip(&mut spectra) {
            solved.iter().try_for_each(|solved| spectrum.add(&solved.correlators))?;
            *count += usize::from(solved.is_some());
        }
    }
    let (bin, mut quarks) = (run.options.bin as usize, Vec::new());
    for (index, (configurations, spectrum)) in spectra.into_iter().enumerate() {
        let own = |(key, value): (&String, &Value)| {
            (key.clone(), if MASSES.contains(&key.as_str()) { &value[index] } else { value }.clone())
        };
        let (label, levels) = (run.options.action.label(index), spectrum.levels(run.options.fit.clone(), bin)?);
        quarks.push(Quark { label, parameters: run.parameters.iter().map(own).collect(), configurations, levels });
    }
    Ok((Jackknife::new(&plaquettes, bin)?.estimate(|row| row[0]), quarks))
}

/// A CSV file whose rows end in all the parameters of their quark, so that each stands alone.
struct Rows<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    parameters: Vec<Vec<String>>,
}

impl<'a> Rows<'a> {
    fn new(file: &'a mut dyn Write, keys: &[&str], quarks: &[Quark]) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(keys.iter().copied().chain(quarks[0].parameters.keys().map(String::as_str)))?;
        let parameters = quarks.iter().map(|quark| quark.parameters.values().map(cell).collect()).collect();
        Ok(Self { writer, parameters })
    }

    fn push(&mut self, quark: usize, cells: &[Value]) -> io::Result<()> {
        cells.iter().try_for_each(|value| self.writer.write_field(cell(value)))?;
        Ok(self.writer.write_record(&self.parameters[quark])?)
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // Only a file's name can start like a formula, and this names the same file.
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("./{text}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn correlator_rows(file: &mut dyn Write, run: &Run, folder: &Folder, quarks: &[Quark]) -> io::Result<()> {
    let mut rows = Rows::new(file, &["configuration", "channel", "px", "py", "pz", "t", "re", "im"], quarks)?;
    for record in records(run, folder) {
        let Record { name, quarks, .. } = record?;
        for (quark, solved) in quarks.iter().enumerate() {
            for one in solved.iter().flat_map(|solved| &solved.correlators) {
                let [x, y, z] = one.momentum;
                let mut cells =
                    [json!(name), json!(one.channel), json!(x), json!(y), json!(z), json!(0), json!(0), json!(0)];
                for (t, (re, im)) in one.re.iter().zip(&one.im).enumerate() {
                    [cells[5], cells[6], cells[7]] = [json!(t), json!(re), json!(im)];
                    rows.push(quark, &cells)?;
                }
            }
        }
    }
    rows.writer.flush()
}

fn correlator_lists(file: &mut dyn Write, run: &Run, folder: &Folder) -> io::Result<()> {
    write!(file, "{{\"parameters\": {},\n\"configurations\": [", json!(run.parameters))?;
    for (index, record) in records(run, folder).enumerate() {
        file.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut *file, &record?)?;
    }
    file.write_all(b"\n]}\n")
}

fn levels(quarks: &[Quark]) -> impl Iterator<Item = (usize, &Quark, &Level)> {
    quarks.iter().enumerate().flat_map(|(index, quark)| quark.levels.iter().map(move |level| (index, quark, level)))
}

fn mass_rows(file: &mut dyn Write, quarks: &[Quark], bin: u32) -> io::Result<()> {
    let keys = ["particle", "momentum_squared", "value", "error", "fitted", "configurations", "bin"];
    let mut rows = Rows::new(file, &keys, quarks)?;
    for (index, quark, Level { particle, momentum_squared, mass, fitted, .. }) in levels(quarks) {
        let cells = json!([particle, momentum_squared, mass.value, mass.error, fitted, quark.configurations, bin]);
        rows.push(index, cells.as_array().map_or(&[], Vec::as_slice))?;
    }
    rows.writer.flush()
}

fn effective_mass_rows(file: &mut dyn Write, quarks: &[Quark], bin: u32) -> io::Result<()> {
    let keys = [
        "particle",
        "momentum_squared",
        "t",
        "correlator",
        "correlator_error",
        "value",
        "error",
        "configurations",
        "bin",
    ];
    let mut rows = Rows::new(file, &keys, quarks)?;
    for (index, quark, level) in levels(quarks) {
        for (t, correlator) in level.correlator.iter().enumerate() {
            let (value, error) = level.effective_mass.get(t).map(|mass| (mass.value, mass.error)).unzip();
            let Estimate { value: mean, error: spread } = correlator;
            let cells = json!([
                level.particle,
                level.momentum_squared,
                t,
                mean,
                spread,
                value,
                error,
                quark.configurations,
                bin
            ]);
            rows.push(index, cells.as_array().map_or(&[], Vec::as_slice))?;
        }
    }
    rows.writer.flush()
}

/// Those that an ensemble of usual size has a signal for. The files have the others.
fn is_headline(level: &Level) -> bool {
    matches!(level.particle, Particle::Pion | Particle::Rho | Particle::Nucleon | Particle::Pcac)
}

fn mass_table(quarks: &[Quark]) -> String {
    let name = |level: &Level| match (level.particle, level.momentum_squared) {
        (Particle::Pcac, _) => "PCAC quark mass".into(),
        (particle, 0) => particle.to_string(),
        (particle, squared) => format!("{particle}, n² = {squared}"),
    };
    let rows = levels(quarks).filter(|(.., level)| is_headline(level)).map(|(_, quark, level)| {
        let times = match level.fitted[..] {
            [] => "no signal".into(),
            [first, .., last] if last - first + 1 == level.fitted.len() => format!("{first} to {last}"),
            _ => level.fitted.iter().join(", "),
        };
        [quark.label.clone(), name(level), level.mass.to_string(), times, quark.configurations.to_string()]
    });
    table(["quark", "", "mass × a", "fitted t", "fields"], 2, rows)
}

fn plot(quarks: &[Quark]) -> Plot {
    let mut plot =
        Plot::new("Effective masses, and their fits".into(), Axis::Linear("t / a"), Axis::Linear("mass × a"));
    let shown = |level: &Level| is_headline(level) && level.particle != Particle::Pcac && level.momentum_squared == 0;
    let mut all: Vec<_> = levels(quarks).filter(|(.., level)| shown(level)).collect();
    all.sort_by_key(|(.., level)| level.particle);
    for (index, quark, level) in all {
        // Each is between two slices, and the quarks stand a little apart. Mostly noise would set the scale.
        let aside = 0.5 + 0.4 * ((index as f64 + 0.5) / quarks.len() as f64 - 0.5);
        let points = level.effective_mass.iter().enumerate().skip(usize::from(level.effective_mass.len() > 3));
        let telling =
            points.filter(|(_, mass)| mass.value > 0.0 && (mass.error.is_nan() || mass.error < 0.3 * mass.value));
        let name = format!("{}, {}: {}", level.particle, quark.label, level.mass);
        plot.estimates(&name, telling.map(|(t, &mass)| (t as f64 + aside, mass)));
        if let (Some(&first), Some(&last)) = (level.fitted.first(), level.fitted.last()) {
            plot.band(&name, [first as f64, last as f64 + 1.0], level.mass);
        }
    }
    plot
}
