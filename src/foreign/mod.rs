//! Fields and operators in another program's memory and conventions: what the bindings are made of.
//!
//! ```
//! use quarkstream::{foreign::*, *};
//!
//! let (device, lattice) = (Device::cpu()?, Lattice::new([4, 4, 4, 8])?);
//! let transfer = Transfer::native(&device, lattice)?;
//! let links = random::gauge(lattice, 0.3, 1)?;
//! let gauge = transfer.import_gauge(&[Array::new(links.links())])?;
//! let mut dirac = ForeignDirac::new(&transfer, &gauge, &WilsonParameters::new(Mass::Kappa(0.12)))?;
//!
//! let b: Vec<Spinor> = (0..lattice.volume()).map(|site| random::spinor(1, 0, site)).collect();
//! let mut x = b.clone();
//! let task = Task { sites: Sites::All, tolerance: Tolerance::Relative(1e-10), settings: dirac.settings() };
//! let report = dirac.solve(&task, &mut [ArrayMut::new(&mut x)], &[Array::new(&b)], Start::Zero)?;
//! assert!(report.true_residual <= 1e-10);
//! # Ok::<(), quarkstream::Error>(())
//! ```

mod array;
mod dirac;
mod links;
mod transfer;

pub(crate) use array::Memory;
pub use array::{Array, ArrayMut, DeviceArray, Location};
pub use dirac::{ForeignDirac, Operator, Start, Task};
pub use transfer::Transfer;
