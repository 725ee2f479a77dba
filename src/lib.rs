//! Lattice field-theory kernels and solvers, for NVIDIA GPUs and for CPUs.
//!
//! ```
//! use quarkstream::{Device, GaugeField, Lattice, Mass, Solver, Source, Tolerance, Wilson, random};
//!
//! let device = Device::cpu()?; // `Device::gpu(0)?` runs the same program
//! let links = random::gauge(Lattice::new([4, 4, 4, 8])?, 0.3, 1)?;
//! let gauge = GaugeField::upload(&device, &links)?; // or `GaugeField::load(&device, "cfg_1000.lime")?`
//! let dirac = Wilson::new(&gauge, Mass::Kappa(0.12)).build()?;
//!
//! let mut solver = Solver::new(&dirac, Tolerance::Relative(1e-10))?;
//! let (propagator, report) = solver.propagator(&Source::point([0, 0, 0, 0]))?;
//! assert!(report.true_residual <= 1e-10);
//! assert_eq!(propagator.pion_correlator()?.len(), 8);
//! # Ok::<(), quarkstream::Error>(())
//! ```

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

pub mod bench;
mod blas;
mod boundary;
pub mod check;
mod complement;
pub mod device;
mod dirac;
mod domain_wall;
mod error;
mod field;
pub mod foreign;
pub mod gauge;
pub mod hadrons;
pub mod heatbath;
#[cfg(feature = "mpi")]
pub mod mpi;
mod operator;
mod propagator;
pub mod random;
pub mod reference;
mod smearing;
pub mod solver;
mod source;
mod staggered;
pub mod statistics;
mod waves;
mod wilson;

pub use boundary::Boundary;
pub use complement::Complement;
pub use device::Device;
pub use dirac::{AnyDirac, DiracParameters};
pub use domain_wall::{DomainWall, DomainWallParameters};
pub use error::{Error, ErrorClass, Result};
pub use field::{Field, GaugeField, SiteValue, SpinorField};
pub use field_formats::{
    self,
    compression::{Compression, Rows8, Rows12, Rows18},
    files,
    format::{Bfloat8, Char4, Double2, Fixed20, Fixed30, Float2, Float4, Format, Half8, Short2, Short4, Stochastic},
    geometry::{Coordinates, Dims, Lattice, Parity, Sites},
    host::{ColourVector, HostGauge, HostPart, Link, Spinor},
    order::{self, Order},
    ranks,
};
pub use kernels::{self, AnyFormat, FormatChoice, Kind, wilson::Dagger};
pub use num_complex::Complex64;
pub use operator::{Active, Affine, LinearOperator, Normal, Preconditioner, Scratch, Shifted, Vector};
pub use propagator::Propagator;
pub use smearing::{Gaussian, Smearing};
pub use solver::{Solver, Tolerance};
pub use source::{Momentum, Source};
pub use staggered::{Improvement, Staggered, StaggeredEvenOdd, StaggeredParameters};
pub use wilson::{EvenOdd, Mass, Wilson, WilsonBuilder, WilsonParameters};
