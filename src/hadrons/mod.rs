//! From propagators to correlators, and from an ensemble of those to masses.
//!
//! ```
//! use quarkstream::{hadrons::*, *};
//!
//! let gauge = GaugeField::upload(&Device::cpu()?, &random::gauge(Lattice::new([4, 4, 4, 8])?, 0.3, 1)?)?;
//! let dirac = Wilson::new(&gauge, Mass::Kappa(0.12)).build()?;
//! let (quark, _) = Solver::new(&dirac, Tolerance::Relative(1e-10))?.propagator(&Source::point([0; 4]))?;
//!
//! let rho = mesons([&quark, &quark], &[[Gamma::X, Gamma::X]], [0; 4], &[[0, 0, 0], [0, 0, 1]])?;
//! assert!(rho[0][0][2].re > rho[0][1][2].re); // channel, momentum, time slice
//! # Ok::<(), Error>(())
//! ```

mod contraction;
mod measurement;
mod spectrum;

pub use contraction::{Slices, mesons, nucleon, pion};
pub use kernels::gamma::Gamma;
pub use measurement::{Channel, Correlator, Measurement, Prepared};
pub use spectrum::{Level, Particle, Spectrum};
