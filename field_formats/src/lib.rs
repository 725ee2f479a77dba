//! How lattice fields lie in memory and on disk. Nothing here needs CUDA.

pub mod files;
pub mod geometry;
pub mod host;
pub mod memory;
