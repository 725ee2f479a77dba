//! Where a command computes: its device, and the ranks that it shares the work with.

use crate::failure::Failure;
use clap::ValueEnum;
use quarkstream::{
    Device, Result,
    device::{Choice, Transport},
    field_formats::geometry::AXES,
    ranks::{Grid, Ranks},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct MachineOptions {
    /// Where to compute: auto, cpu, gpu or gpu:N
    #[arg(long, global = true, default_value = "auto")]
    pub device: Choice,

    /// Under MPI, the ranks along each axis, as XxYxZxT [default: the grid with the least surface]
    #[arg(long, global = true)]
    grid: Option<Grid>,

    /// How halos travel between GPUs
    #[arg(long, global = true, value_enum, default_value = "auto")]
    transport: TransportName,

    /// The axes, such as zt, along which a rank that is alone sends halos to itself, to test or time a transport
    #[arg(long, global = true, value_name = "AXES", value_parser = axes)]
    loopback: Option<[bool; 4]>,
}

#[derive(Clone, Copy, ValueEnum)]
enum TransportName {
    /// NCCL if it is found and every rank has a GPU of its own, and otherwise the host
    Auto,
    /// MPI, through host memory
    Host,
    /// From device to device
    Nccl,
}

fn axes(text: &str) -> Result<[bool; 4], &'static str> {
    let known = !text.is_empty() && text.chars().all(|letter| AXES.contains(&letter));
    known.then(|| AXES.map(|axis| text.contains(axis))).ok_or("write some of the letters xyzt")
}

pub struct Machine {
    pub choice: Choice,
    pub ranks: Ranks,
    transport: Transport,
}

impl MachineOptions {
    pub fn with(&self, ranks: Ranks) -> Machine {
        let ranks =
            self.grid.into_iter().fold(ranks, Ranks::with_grid).with_loopback(self.loopback.unwrap_or_default());
        let transport = [Transport::Auto, Transport::Host, Transport::Nccl][self.transport as usize];
        Machine { choice: self.device, ranks, transport }
    }
}

impl Machine {
    pub fn open(&self) -> Result<Device> {
        Device::open(self.choice, &self.ranks, self.transport)
    }
}

/// A device, and its grid if it has several ranks.
pub fn describe(device: &Device, grid: Grid) -> String {
    if device.ranks().size() > 1 { format!("{device}; grid {grid}") } else { device.to_string() }
}

/// The processes that a launcher such as `mpirun` started together.
#[cfg(feature = "mpi")]
pub struct Job(quarkstream::mpi::environment::Universe);

#[cfg(feature = "mpi")]
impl Job {
    /// How long a rank that has failed waits for the others to end too.
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(20);

    pub fn join() -> Result<(Self, Ranks), Failure> {
        use quarkstream::mpi::{self, Mpi, Threading};
        let (universe, _) = mpi::initialize_with_threading(Threading::Serialized).expect("MPI is started only here");
        let ranks = Ranks::new(Mpi::new(&universe.world())?);
        Ok((Self(universe), ranks))
    }

    /// Waits for all ranks to end. The library shares errors among them, but a GPU or a network that breaks can leave
    /// them waiting for this one, which then ends the job.
    pub fn leave(self, rank: usize, failure: Option<&Failure>) {
        use quarkstream::mpi::traits::{Communicator, CommunicatorCollectives};
        let (world, start) = (self.0.world(), std::time::Instant::now());
        let mut barrier = world.immediate_barrier();
        while let Err(pending) = barrier.test() {
            if let Some(failure) = failure.filter(|_| start.elapsed() > Self::PATIENCE) {
                eprintln!("error: rank {rank} alone has failed: {failure}");
                world.abort(failure.status as i32);
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
            barrier = pending;
        }
    }
}

/// This process alone.
#[cfg(not(feature = "mpi"))]
pub struct Job;

#[cfg(not(feature = "mpi"))]
impl Job {
    /// Refuses to be one of several copies that would each do all the work, and write the same files.
    pub fn join() -> Result<(Self, Ranks), Failure> {
        let sizes = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].map(std::env::var);
        match sizes.into_iter().flatten().find(|size| size != "1") {
            Some(size) => Err(Failure::usage(format!(
                "this is one of {size} MPI ranks, but was built without MPI; build it with `--features mpi`"
            ))),
            None => Ok((Self, Ranks::default())),
        }
    }

    pub fn leave(self, _: usize, _: Option<&Failure>) {}
}
