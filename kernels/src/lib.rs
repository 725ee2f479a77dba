//! Site arithmetic, written once for every machine.
//!
//! A [`Program`] says what happens at one site, over any [`Lane`](field_formats::lane::Lane). [`cpu`] runs it on SIMD
//! vectors; [`cuda`] runs it on a recorder, and wraps what was recorded in a hand-written skeleton. The physics is in
//! [`wilson`], [`site_term`], [`clover`], [`fifth`], [`staggered`], [`smearing`], [`links`], [`heatbath`], [`flow`],
//! [`observables`], [`source`], [`contraction`], [`blas`] and [`krylov`].

mod any_format;
pub mod blas;
pub mod boundary;
pub mod clover;
pub mod contraction;
pub mod cpu;
pub mod cuda;
pub mod fifth;
pub mod flow;
pub mod gamma;
pub mod halo;
pub mod heatbath;
mod kernel;
pub mod krylov;
pub mod links;
pub mod matrix;
pub mod observables;
pub mod packing;
mod program;
pub mod site_term;
pub mod smearing;
pub mod source;
pub mod spinor;
pub mod staggered;
pub mod unitary;
pub mod wilson;

pub use any_format::{AnyFormat, FormatChoice, UnknownFormat};
pub use kernel::{Access, Kernel, Kind, ProgramError, Shape, Signature, Usage};
pub use program::{Column, Function, Input, Output, Program, Reduction, Site, Slot};

/// Gives programs a `kernel` method that is not generic, so that their CPU instances are compiled once, in this crate.
macro_rules! instantiate {
    ($($program:ty),*) => {$(
        impl $program {
            /// This program, ready for any device.
            #[inline(never)]
            pub fn kernel(self) -> Kernel {
                Kernel::new(self)
            }
        }
    )*};
}
use instantiate;

/// A program's [`Program::site`], for one that has a method `on` for records of any length.
macro_rules! on_any_record {
    () => {
        #[inline(always)]
        fn site<S: Site>(&self, site: &mut S) {
            if site.reals() == 6 { self.on::<S, 6>(site) } else { self.on::<S, 24>(site) }
        }
    };
}
use on_any_record;
