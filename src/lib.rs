//! Lattice field-theory kernels.
pub mod reference;
