//! Measuring each gauge field of an ensemble that is not yet measured.

use super::{
    Spectrum,
    configuration::{Configuration, Likeness},
    ensemble::Ensemble,
    folder::{Folder, Record, Solved},
};
use crate::{failure::Failure, machine::Machine, output, problem::require_room};
use indicatif::ProgressBar;
use quarkstream::{
    Boundary, Device, DiracParameters, Error, GaugeField, Lattice, Solver, Source,
    hadrons::{self, Measurement, Prepared},
    solver::Settings,
};
use serde_json::{Map, Value, json};
use std::time::Instant;

pub struct Run<'a> {
    pub options: &'a Spectrum,
    pub device: Device,
    pub parameters: Map<String, Value>,
    /// On rank 0.
    pub folder: Option<Folder>,
    pub lattice: Option<Lattice>,
    pub quarks: Vec<DiracParameters>,
    /// The key and the name of each configuration that has a record, in order.
    pub measured: Vec<[String; 2]>,
    /// Each configuration that failed, and why.
    pub failures: Vec<[String; 2]>,
    /// The propagators that this run has solved for.
    pub solves: usize,
    pub start: Instant,
    ensemble: Ensemble,
    measurement: Measurement,
    settings: Settings,
    /// The files that belong to the ensemble so far.
    seen: Vec<(usize, Likeness)>,
    bar: ProgressBar,
}

/// Whether an error is the fault of one gauge field, so that the others can still be measured.
fn is_of_the_field(error: &Error) -> bool {
    matches!(
        error,
        Error::NotConverged(_) | Error::NotUnitary { .. } | Error::SingularSiteTerm | Error::LinksDoNotFit { .. }
    )
}

impl<'a> Run<'a> {
    /// Checks all that can be checked before the long work.
    pub fn start(options: &'a Spectrum, machine: &Machine) -> Result<Self, Failure> {
        let (ranks, start) = (&machine.ranks, Instant::now());
        let (quarks, measurement) = (options.action.all()?, options.quarks.measurement(options.momenta)?);
        let ensemble = ranks.agree(options.ensemble.open(&options.output))?;
        let (parameters, names) =
            (options.parameters(&ensemble)?, (0..ensemble.count()).map(|index| ensemble.name(index)));
        ranks.require_same("their parameters and files", json!([parameters, names.collect::<Vec<_>>()]))?;
        let device = machine.open()?;
        let settings = options.settings.one(&device, &quarks[0])?;
        let bar = output::bar(ensemble.count() * quarks.len(), "starting");
        let (measured, failures, seen) = Default::default();
        let (folder, lattice, solves) = (None, None, 0);
        let mut run = Self {
            options,
            device,
            parameters,
            folder,
            lattice,
            quarks,
            measured,
            failures,
            solves,
            start,
            ensemble,
            measurement,
            settings,
            seen,
            bar,
        };
        run.ensemble.lattice(ranks).into_iter().try_for_each(|lattice| run.adopt(lattice))?;
        let folder =
            ranks.agree((ranks.rank() == 0).then(|| Folder::open(&options.output, &run.parameters)).transpose())?;
        Ok(Self { folder, ..run })
    }

    /// Makes this the lattice of the run.
    fn adopt(&mut self, lattice: Lattice) -> Result<(), Failure> {
        self.device.ranks().part(lattice).map_err(Error::from)?;
        self.measurement.source.validate_for(lattice, &self.quarks[0])?;
        self.options.fit.iter().try_for_each(|window| self.spectrum(lattice).require_window(window))?;
        require_room(&self.device, lattice, &self.quarks[0], &self.settings)?;
        self.parameters.insert("dims".into(), json!(lattice.extents()));
        self.lattice = Some(lattice);
        Ok(())
    }

    /// An empty one.
    pub fn spectrum(&self, lattice: Lattice) -> hadrons::Spectrum {
        hadrons::Spectrum::new(
            lattice.extents()[3],
            self.quarks[0].boundaries()[3],
            self.measurement.source.origin()[3],
        )
    }

    pub fn measure(&mut self) -> Result<(), Failure> {
        for index in 0..self.ensemble.count() {
            let name = self.ensemble.name(index);
            self.bar.set_position((index * self.quarks.len()) as u64);
            self.bar.set_message(name.clone());
            if let Ensemble::Chain(chain) = &self.ensemble
                && !chain.lacks(index, self.device.ranks())?
                && self.progress(&name, None)?.1.is_empty()
            {
                self.measured.push([name.clone(), name]);
                continue;
            }
            match self.fetch(index, &name)? {
                Ok((key, configuration)) => self.complete(index, [key, name], configuration)?,
                Err(cause) => self.fail(&name, cause),
            }
        }
        self.bar.finish_and_clear();
        Ok(())
    }

    /// A configuration and the key of its record, or why it does not belong in the ensemble.
    fn fetch(&mut self, index: usize, name: &str) -> Result<Result<(String, Configuration), String>, Failure> {
        if let Ensemble::Chain(_) = self.ensemble {
            self.on_folder(|folder, parameters| folder.claim(parameters))?;
        }
        Ok(match &mut self.ensemble {
            Ensemble::Chain(chain) => {
                let on_sweep = |left| self.bar.set_message(format!("{name}: {left} sweeps to go"));
                Ok((name.into(), chain.generate(index, &self.device, on_sweep)?))
            }
            Ensemble::Files(files) => (files.read(index, self.device.ranks()).map_err(|error| error.to_string()))
                .and_then(|read| self.admit(index, &read).map(|()| (format!("{:016x}", read.fingerprint), read))),
        })
    }

    /// Counts a file's field among those of the ensemble, or says why not.
    fn admit(&mut self, index: usize, field: &Configuration) -> Result<(), String> {
        let own = field.links.part.whole;
        if self.lattice != Some(own) {
            return Err(format!("its lattice is {own}, which is not that of most files"));
        }
        if field.is_open && !matches!(self.quarks[0].boundaries()[3], Boundary::Open(_)) {
            return Err("its time is open; give --time-boundary open, and a source away from the ends".into());
        }
        if let Some(&(first, _)) = self.seen.iter().find(|(_, other)| other.matches(&field.likeness)) {
            return Err(format!("it holds the same links as {}, and would count twice", self.ensemble.name(first)));
        }
        self.seen.push((index, field.likeness));
        Ok(())
    }

    /// Solves for the masses that a configuration's record lacks, and saves it after each.
    fn complete(
        &mut self,
        index: usize,
        [key, name]: [String; 2],
        configuration: Configuration,
    ) -> Result<(), Failure> {
        let Configuration { links, likeness: Likeness { plaquette, .. }, fingerprint, .. } = configuration;
        let (record, missing) = self.progress(&key, Some(fingerprint))?;
        let gauge = (!missing.is_empty()).then(|| GaugeField::upload_part(&self.device, &links)).transpose()?;
        drop(links);
        if let Ensemble::Files(files) = &mut self.ensemble {
            files.read_ahead(index + 1, self.device.ranks());
        }
        let quarks = self.quarks.iter().map(|_| None).collect();
        let mut record = record.unwrap_or(Record {
            name: name.clone(),
            fingerprint: format!("{fingerprint:016x}"),
            plaquette,
            quarks,
        });
        let mut is_recorded = missing.len() < self.quarks.len();
        let prepared = gauge.map(|gauge| self.prepare(gauge, fingerprint)).transpose();
        if let Some((links, prepared)) = self.forgive(&name, prepared)?.flatten() {
            for mass in missing {
                let label = format!("{name}, {}", self.options.action.label(mass));
                self.bar.set_message(label.clone());
                let solved = self.solve(&links, &prepared, &self.quarks[mass]);
                record.quarks[mass] = self.forgive(&label, solved)?;
                if record.quarks[mass].is_some() {
                    self.on_folder(|folder, parameters| {
                        folder.claim(parameters).and_then(|()| folder.save(&key, &record))
                    })?;
                    (is_recorded, self.solves) = (true, self.solves + 1);
                    self.log(index, &label);
                }
                self.bar.inc(1);
            }
        }
        self.measured.extend(is_recorded.then_some([key, name]));
        Ok(())
    }

    /// A batch job has no terminal for the bar.
    fn log(&self, index: usize, label: &str) {
        if self.bar.is_hidden() && self.device.ranks().rank() == 0 {
            let (count, seconds) = (self.ensemble.count(), self.start.elapsed().as_secs_f64());
            eprintln!("[{seconds:.0} s] field {} of {count}: {label}", index + 1);
        }
    }

    /// On rank 0 the record so far, and on all the quark masses that it lacks. A chain that goes on with another kind
    /// of device has other links, and what was measured on the old ones does not count.
    fn progress(&self, key: &str, fingerprint: Option<u64>) -> Result<(Option<Record>, Vec<usize>), Failure> {
        let fits = |record: &Record| {
            let mut parts =
                record.quarks.iter().flatten().flat_map(|solved| &solved.correlators).flat_map(|it| [&it.re, &it.im]);
            record.quarks.len() == self.quarks.len()
                && parts.all(|part| Some(part.len()) == self.lattice.map(|lattice| lattice.extents()[3]))
                && fingerprint.is_none_or(|print| record.fingerprint == format!("{print:016x}"))
        };
        let record = self.folder.as_ref().and_then(|folder| folder.record(key)).filter(fits);
        let done = record.iter().flat_map(|record| &record.quarks).map(|solved| u8::from(solved.is_some()));
        let done = self.device.ranks().broadcast(0, &done.collect::<Vec<_>>())?;
        Ok((record, (0..self.quarks.len()).filter(|&mass| done.get(mass) != Some(&1)).collect()))
    }

    fn on_folder(
        &mut self,
        work: impl FnOnce(&mut Folder, &Map<String, Value>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.device.ranks().agree(self.folder.as_mut().map_or(Ok(()), |folder| work(folder, &self.parameters)))
    }

    /// The operator's links, and the measurement. Each field gets noise of its own.
    fn prepare(&self, gauge: GaugeField, fingerprint: u64) -> Result<(GaugeField, Prepared), Error> {
        let mut measurement = self.measurement.clone();
        if let Source::Z2 { seed, .. } = &mut measurement.source {
            *seed ^= fingerprint;
        }
        let prepared = measurement.prepare(&gauge, &self.quarks[0])?;
        Ok((self.options.quarks.operator_links(gauge)?, prepared))
    }

    fn solve(&self, links: &GaugeField, prepared: &Prepared, quarks: &DiracParameters) -> Result<Solved, Error> {
        let sources = prepared.sources(quarks)?;
        let solve = || {
            Solver::with_settings(quarks.build(links)?, self.options.quarks.tolerance(), self.settings)?
                .propagate(&sources)
        };
        if self.solves == 0 {
            self.device.compile_ahead(|| solve().map(drop))?;
        }
        let (propagator, report) = solve()?;
        drop(sources);
        let correlators = prepared.correlators(&propagator, quarks)?;
        Ok(Solved { iterations: report.iterations, true_residual: report.true_residual, correlators })
    }

    fn forgive<T>(&mut self, name: &str, outcome: Result<T, Error>) -> Result<Option<T>, Failure> {
        match outcome {
            Err(error) if is_of_the_field(&error) => {
                self.fail(name, error.to_string());
                Ok(None)
            }
            outcome => Ok(Some(outcome?)),
        }
    }

    fn fail(&mut self, name: &str, cause: String) {
        if self.device.ranks().rank() == 0 {
            let named = if cause.contains(name) { cause.clone() } else { format!("{name}: {cause}") };
            self.bar.suspend(|| eprintln!("left out: {named}"));
        }
        self.failures.push([name.into(), cause]);
    }

    pub fn failure(&self) -> Option<Failure> {
        let names: Vec<_> = self.failures.iter().take(5).map(|[name, _]| name.as_str()).collect();
        let more = if self.failures.len() > names.len() {
            format!(" and {} more", self.failures.len() - names.len())
        } else {
            String::new()
        };
        (!names.is_empty()).then(|| Failure::other(format!("the results leave out {}{more}", names.join("; "))))
    }
}
