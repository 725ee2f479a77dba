//! Where a command computes: its device, and the ranks that it shares the work with.

use clap::ValueEnum;
use quarkstream::{
    Device, Result,
    device::{Choice, Transport},
    field_formats::geometry::parse_axes,
    ranks::{Grid, Ranks},
};
use std::sync::OnceLock;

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
    parse_axes(text).ok_or("write some of the letters xyzt")
}

pub struct Machine {
    pub choice: Choice,
    pub ranks: Ranks,
    transport: Transport,
    /// Closing NCCL waits for the other ranks, so the device stays open until they are known to end too.
    opened: OnceLock<Device>,
}

impl MachineOptions {
    pub fn with(&self, ranks: Ranks) -> Machine {
        let ranks =
            self.grid.into_iter().fold(ranks, Ranks::with_grid).with_loopback(self.loopback.unwrap_or_default());
        let transport = [Transport::Auto, Transport::Host, Transport::Nccl][self.transport as usize];
        Machine { choice: self.device, ranks, transport, opened: OnceLock::new() }
    }
}

impl Machine {
    pub fn open(&self) -> Result<Device> {
        Device::open(self.choice, &self.ranks, self.transport).inspect(|device| drop(self.opened.set(device.clone())))
    }
}

/// A device, and its grid if it has several ranks.
pub fn describe(device: &Device, grid: Grid) -> String {
    if device.ranks().size() > 1 { format!("{device}; grid {grid}") } else { device.to_string() }
}
