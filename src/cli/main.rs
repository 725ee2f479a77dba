//! The `quarkstream` command: a thin layer over the library.

mod bench;
mod check;
mod destination;
mod failure;
mod generate;
mod info;
mod kernel;
mod options;
mod output;
mod plot;
mod problem;
mod settings;
mod sheet;
mod solve;

use clap::{Parser, Subcommand};
use failure::Failure;
use output::Output;
use serde_json::json;
use std::{
    io::{self, ErrorKind, Write},
    process::ExitCode,
};

/// Lattice field-theory kernels and solvers for NVIDIA GPUs and CPUs.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Where to compute: auto, cpu, gpu or gpu:N
    #[arg(long, global = true, default_value = "auto", help_heading = "Global options")]
    device: options::DeviceChoice,

    /// Print one JSON document instead of tables
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Verify a gauge file and describe it
    Info(info::Info),
    /// Compute a quark propagator and its pion correlator
    Solve(Box<solve::Solve>),
    /// Make a quenched gauge field
    Generate(generate::Generate),
    /// Time kernels and solvers
    #[command(subcommand)]
    Bench(bench::Bench),
    /// Check that each GPU is there, right and fast
    Check(check::Check),
    /// Print the CUDA of a hop, and its registers and spills
    Kernel(kernel::Kernel),
}

impl Command {
    fn run(self, device: options::DeviceChoice) -> Result<Output, Failure> {
        match self {
            Self::Info(info) => Ok(info.run()?),
            Self::Solve(solve) => solve.run(device),
            Self::Generate(generate) => Ok(generate.run(device)?),
            Self::Bench(bench) => bench.run(device),
            Self::Check(check) => check.run(device),
            Self::Kernel(kernel) => Ok(kernel.run()?),
        }
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let failed = |failure| Output { json: json!({}), text: String::new(), failure: Some(failure) };
    let Output { mut json, text, failure } = cli.command.run(cli.device).unwrap_or_else(failed);
    if let Some(failure) = &failure {
        json["error"] = json!(failure.message);
    }

    let printed = io::stdout().write_all(if cli.json { format!("{json:#}\n") } else { text }.as_bytes());
    let unprinted = printed.err().filter(|error| error.kind() != ErrorKind::BrokenPipe);
    match failure.or(unprinted.map(|error| Failure::other(format!("could not print the result: {error}")))) {
        None => ExitCode::SUCCESS,
        Some(Failure { status, message }) => {
            let _ = writeln!(io::stderr(), "error: {message}");
            ExitCode::from(status as u8)
        }
    }
}
