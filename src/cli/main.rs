//! The `quarkstream` command: a thin layer over the library.

mod bench;
mod check;
mod info;
mod options;
mod output;
mod solve;

use clap::{Parser, Subcommand};
use output::Output;
use quarkstream::{Error, field_formats::geometry::GeometryError};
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
    Solve(solve::Solve),
    /// Time kernels
    #[command(subcommand)]
    Bench(bench::Bench),
    /// Compare each kernel with the host reference
    Check(check::Check),
}

const FAILURE: u8 = 1;
const WRONG_USAGE: u8 = 2;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let result = match cli.command {
        Command::Info(info) => info.run(),
        Command::Solve(solve) => solve.run(cli.device),
        Command::Bench(bench) => bench.run(cli.device),
        Command::Check(check) => check.run(cli.device),
    };
    let (Output { mut json, text, failure }, status) = match result {
        Ok(output) => (output, FAILURE),
        Err(error) => {
            (Output { json: json!({}), text: String::new(), failure: Some(error.to_string()) }, status(&error))
        }
    };
    if let Some(failure) = &failure {
        json["error"] = json!(failure);
    }

    let printed = io::stdout().write_all(if cli.json { format!("{json:#}\n") } else { text }.as_bytes());
    let unprinted = printed.err().filter(|error| error.kind() != ErrorKind::BrokenPipe);
    match failure.or(unprinted.map(|error| format!("could not print the result: {error}"))) {
        None => ExitCode::SUCCESS,
        Some(failure) => {
            let _ = writeln!(io::stderr(), "error: {failure}");
            ExitCode::from(status)
        }
    }
}

fn status(error: &Error) -> u8 {
    match error {
        Error::Parameter { .. } | Error::Geometry(GeometryError::Outside { .. }) => WRONG_USAGE,
        _ => FAILURE,
    }
}
