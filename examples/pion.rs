//! From a gauge file to a pion correlator: `cargo run --release --example pion -- FILE`.

use quarkstream::{Boundary, Device, GaugeField, Mass, Solver, Source, Tolerance, Wilson};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a gauge file")?;
    let device = Device::auto()?;
    let gauge = GaugeField::load(&device, path)?; // detects the format, verifies the checksum
    let dirac = Wilson::new(&gauge, Mass::Kappa(0.15)).time_boundary(Boundary::Antiperiodic).build()?;

    // A solve that misses its tolerance is an `Err` that holds the best solution.
    let mut solver = Solver::new(&dirac, Tolerance::Relative(1e-10))?;
    let (propagator, report) = solver.propagator(&Source::point([0, 0, 0, 0]))?;
    println!("{device}: {} iterations, true residual {:.1e}", report.iterations, report.true_residual);
    for (t, value) in propagator.pion_correlator()?.iter().enumerate() {
        println!("{t:3} {value:.9e}");
    }
    Ok(())
}
