//! The processes that a launcher such as `mpirun` started together.

use crate::{failure::Failure, machine::Machine};
use quarkstream::ranks::Ranks;
use std::env;

/// MPI, if a launcher started this process. Starting it otherwise takes a third of a second, and can fail.
#[cfg(feature = "mpi")]
pub struct Job(Option<quarkstream::mpi::environment::Universe>);

#[cfg(feature = "mpi")]
impl Job {
    /// How long a rank that has failed waits for the others to end too.
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(20);

    pub fn join() -> Result<(Self, Ranks), Failure> {
        use quarkstream::mpi::{self, Mpi, Threading};
        let launchers = ["OMPI_COMM_", "PMI_", "PMIX_RANK", "PALS_", "MV2_COMM_", "SLURM_STEP_NUM_TASKS"];
        if !env::vars_os().any(|(name, _)| launchers.iter().any(|start| name.to_string_lossy().starts_with(start))) {
            return Ok((Self(None), Ranks::default()));
        }
        // Unwinding would wait in MPI for ranks that wait for this one.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            std::process::abort();
        }));
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("MPI is started only here");
        let ranks = Ranks::new(Mpi::new(&universe.world())?);
        Ok((Self(Some(universe)), ranks))
    }

    /// Waits for all ranks to end, and then closes the machine. The library shares errors among them, but a GPU or a
    /// network that breaks can leave them waiting for this one, which then ends the job.
    pub fn leave(self, machine: Machine, failure: Option<&Failure>) {
        use quarkstream::mpi::traits::{Communicator, CommunicatorCollectives};
        let Some(universe) = self.0 else { return };
        let (world, start) = (universe.world(), std::time::Instant::now());
        let mut barrier = world.immediate_barrier();
        while let Err(pending) = barrier.test() {
            if let Some(failure) = failure.filter(|_| start.elapsed() > Self::PATIENCE) {
                eprintln!("error: rank {} alone has failed: {failure}", world.rank());
                world.abort(failure.status as i32);
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
            barrier = pending;
        }
        drop(machine);
    }
}

/// This process alone.
#[cfg(not(feature = "mpi"))]
pub struct Job;

#[cfg(not(feature = "mpi"))]
impl Job {
    /// Refuses to be one of several copies that would each do all the work, and write the same files.
    pub fn join() -> Result<(Self, Ranks), Failure> {
        let sizes = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].map(env::var);
        match sizes.into_iter().flatten().find(|size| size != "1") {
            Some(size) => Err(Failure::usage(format!(
                "this is one of {size} MPI ranks, but was built without MPI; build it with `--features mpi`"
            ))),
            None => Ok((Self, Ranks::default())),
        }
    }

    pub fn leave(self, _: Machine, _: Option<&Failure>) {}
}

/// Checks that all ranks were given the same command, and gives each its share of the cores for files and packing.
pub fn fall_in(ranks: &Ranks) -> Result<(), Failure> {
    let mut arguments = env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let mut shared = Vec::new();
    while let Some(argument) = arguments.next() {
        match argument.strip_prefix("--device") {
            Some("") => drop(arguments.next()),
            Some(_) => {}
            None => shared.push(argument),
        }
    }
    ranks.require_same("their command lines", shared.join(" "))?;
    let threads = ranks.threads()?;
    if ranks.size() > 1 && env::var_os("RAYON_NUM_THREADS").is_none() {
        ranks.agree(
            rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().map_err(quarkstream::Error::from),
        )?;
    }
    Ok(())
}
