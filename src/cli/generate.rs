//! `quarkstream generate`.

use crate::{
    machine::{self, Machine},
    output::{self, Output},
    storage::{self, Storage},
};
use quarkstream::{
    Lattice, Result,
    files::GaugeWriter,
    heatbath::{Heatbath, Start},
};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Generate {
    /// The extents XxYxZxT
    #[arg(long)]
    dims: Lattice,

    /// The coupling of Wilson's plaquette action
    #[arg(long)]
    beta: f64,

    /// The sweeps to make, each one heatbath step and its overrelaxation steps
    #[arg(long, default_value_t = 200)]
    sweeps: u32,

    /// The overrelaxation steps in a sweep
    #[arg(long, default_value_t = 4)]
    overrelaxation: usize,

    /// The seed of the random numbers
    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// Start from unit links instead of random ones
    #[arg(long)]
    cold: bool,

    /// The file to write; ILDG unless its extension or --format names another format
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    storage: Storage,
}

impl Generate {
    pub fn run(self, machine: &Machine) -> Result<Output> {
        let Self { dims, beta, sweeps, overrelaxation, seed, cold, output: path, storage } = self;
        let writer = || GaugeWriter::create_shared(&path, storage.options(), &machine.ranks);
        // Made and dropped, so that a bad path is refused now and an interrupted run leaves nothing behind.
        drop(writer()?);
        let (device, start) = (machine.open()?, if cold { Start::Cold } else { Start::Hot });
        let (bar, clock) = (output::bar(sweeps as usize, "sweeping"), device.stopwatch());
        let mut chain = Heatbath::new(&device, dims, beta, seed, start)?.overrelaxation(overrelaxation);
        for _ in 0..sweeps {
            chain.sweep()?;
            device.synchronize()?;
            bar.inc(1);
        }
        let seconds = clock().as_secs_f64();

        bar.set_message("writing");
        let links = chain.field()?.download_part()?;
        let start = if cold { "cold" } else { "hot" };
        let label =
            format!("quenched, beta {beta}, seed {seed}, {sweeps} sweeps of 1+{overrelaxation} from a {start} start");
        let written = writer()?.write_part(&links, &label)?;
        let plaquette = links.plaquette(&machine.ranks)?;
        let json = json!({
            "device": device.to_string(),
            "grid": links.part.grid.0.extents(),
            "dims": dims.extents(),
            "beta": beta,
            "sweeps": sweeps,
            "overrelaxation": overrelaxation,
            "seed": seed,
            "start": start,
            "plaquette": plaquette,
            "seconds": seconds,
        });
        let rows = vec![
            ("device", machine::describe(&device, links.part.grid)),
            ("gauge field", format!("{dims}, {label}")),
            ("plaquette", format!("{plaquette:.6}")),
            ("time", format!("{seconds:.2} s")),
        ];
        Ok(storage::report(json, rows, &path, &written))
    }
}
