//! The `quarkstream` command: a thin layer over the library.

mod action;
mod bench;
mod check;
mod contents;
mod convert;
mod destination;
mod failure;
mod fields;
mod flow;
mod generate;
mod info;
mod input_file;
mod job;
mod kernel;
mod machine;
mod options;
mod output;
mod plot;
mod problem;
mod quarks;
mod settings;
mod sheet;
mod smear;
mod solve;
mod spectrum;
mod storage;

use clap::{CommandFactory, Parser, Subcommand};
use failure::Failure;
use job::Job;
use machine::{Machine, MachineOptions};
use output::Output;
use quarkstream::ranks::Ranks;
use serde_json::json;
use std::{
    env,
    io::{self, ErrorKind, Write},
    process::ExitCode,
};

/// Lattice field-theory kernels and solvers for NVIDIA GPUs and CPUs.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    machine: MachineOptions,

    /// Print one JSON document instead of tables
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Verify a gauge or fermion file and describe it
    Info(info::Info),
    /// Write a gauge or fermion file in another format
    Convert(convert::Convert),
    /// Compute a quark propagator and its pion correlator
    Solve(Box<solve::Solve>),
    /// Measure hadron masses, with errors, on an ensemble of gauge fields
    Spectrum(Box<spectrum::Spectrum>),
    /// Make a quenched gauge field
    Generate(generate::Generate),
    /// Smear the links of a gauge file
    Smear(smear::Smear),
    /// Follow the gradient flow: energy density, topological charge, Polyakov loop, t0 and w0
    Flow(flow::Flow),
    /// Time kernels and solvers
    #[command(subcommand)]
    Bench(bench::Bench),
    /// Check that each GPU is there, right and fast
    Check(check::Check),
    /// Print the CUDA of a hop, and its registers and spills
    Kernel(kernel::Kernel),
}

impl Command {
    fn run(self, machine: &Machine) -> Result<Output, Failure> {
        match self {
            Self::Info(info) => Ok(info.run(&machine.ranks)?),
            Self::Convert(convert) => convert.run(&machine.ranks),
            Self::Solve(solve) => solve.run(machine),
            Self::Generate(generate) => Ok(generate.run(machine)?),
            Self::Spectrum(spectrum) => spectrum.run(machine),
            Self::Smear(smear) => Ok(smear.run(machine)?),
            Self::Flow(flow) => flow.run(machine),
            Self::Bench(bench) => bench.run(machine),
            Self::Check(check) => check.run(machine.choice),
            Self::Kernel(kernel) => Ok(kernel.run(&machine.ranks)?),
        }
    }

    /// Whether it is about one machine, so that each process that a launcher starts works alone.
    fn is_for_one_node(&self) -> bool {
        matches!(self, Self::Check(_) | Self::Kernel(_) | Self::Bench(bench::Bench::Memory(_)))
    }
}

/// Prints a result, and returns the failure to end with.
fn print(outcome: Result<Output, Failure>, as_json: bool) -> Option<Failure> {
    let failed = |failure| Output { json: json!({}), text: String::new(), failure: Some(failure) };
    let Output { mut json, text, failure } = outcome.unwrap_or_else(failed);
    if let Some(failure) = &failure {
        json["error"] = json!(failure.message);
    }
    let printed = io::stdout().write_all(if as_json { format!("{json:#}\n") } else { text }.as_bytes());
    let unprinted = printed.err().filter(|error| error.kind() != ErrorKind::BrokenPipe);
    let failure = failure.or(unprinted.map(|error| Failure::other(format!("could not print the result: {error}"))));
    failure.inspect(|failure| drop(writeln!(io::stderr(), "error: {failure}")))
}

fn main() -> ExitCode {
    let Cli { command, machine, json } = match input_file::arguments(Cli::command(), env::args_os().collect()) {
        Ok(arguments) => Cli::parse_from(arguments),
        Err(failure) => return exit_code(print(Err(failure), env::args_os().any(|argument| argument == "--json"))),
    };
    let failure = match (!command.is_for_one_node()).then(Job::join).transpose() {
        Err(failure) => print(Err(failure), json),
        Ok(None) => print(command.run(&machine.with(Ranks::default())), json),
        Ok(Some((job, ranks))) => {
            let (rank, machine) = (ranks.rank(), machine.with(ranks));
            let outcome = job::fall_in(&machine.ranks).and_then(|()| command.run(&machine));
            let failure =
                if rank == 0 { print(outcome, json) } else { outcome.map_or_else(Some, |output| output.failure) };
            job.leave(machine, failure.as_ref());
            failure
        }
    };
    exit_code(failure)
}

fn exit_code(failure: Option<Failure>) -> ExitCode {
    failure.map_or(ExitCode::SUCCESS, |failure| ExitCode::from(failure.status as u8))
}
