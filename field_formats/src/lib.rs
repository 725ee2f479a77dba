//! How lattice fields lie in memory and on disk. Nothing here needs CUDA.
//!
//! A site's reals make a *record*. A [`format`](mod@format) encodes a record as 32-bit words, [`compression`]
//! shortens the record of a link, and a [`layout`] places each word of each site. Formats and compression are generic
//! over a [`lane`], so one definition serves the host and the GPU. [`files`] reads what other codes wrote, and
//! an [`order`] describes what they hold in memory.

pub mod basis;
pub mod complex;
pub mod compression;
pub mod files;
pub mod format;
pub mod geometry;
pub mod host;
pub mod lane;
pub mod layout;
pub mod memory;
pub mod order;
pub mod ranks;
