//! The kernel that moves one plane of an f64 field from or to another program's array.

use super::PRIMITIVES;
use field_formats::{
    lane::Precision,
    layout::Warps,
    order::{Direction, Route},
};

/// The one parameter of a [`Reorder`] kernel; `reorder.cuh` declares its twin.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ReorderArguments {
    halves: [u64; 2],
    array: u64,
    tables: [u64; 2],
    slots: u64,
    half: u64,
    spacing: [u64; 2],
    scale: f64,
}

/// Follows a route in one direction, with a thread for each slot. Its source does not depend on the lattice.
#[derive(Clone, Copy)]
pub struct Reorder<'a>(pub &'a Route, pub Direction);

impl Reorder<'_> {
    /// The entry point.
    pub const NAME: &'static str = "reorder";
    /// The threads in a block.
    pub const THREADS: u32 = 128;

    /// The thread blocks.
    pub fn grid(self) -> u32 {
        self.0.places().len().div_ceil(Self::THREADS as usize) as u32
    }

    /// From the addresses of the plane for each of the route's parities, of the array, and of the route's places and
    /// phases. Without phases the last is null.
    pub fn arguments(self, halves: [u64; 2], array: u64, tables: [u64; 2], scale: f64) -> ReorderArguments {
        let (slots, spacing) = (self.0.places().len() as u64, self.0.spacing().map(|numbers| numbers as u64));
        let half = slots / self.0.sites().parities().len() as u64;
        ReorderArguments { halves, array, tables, slots, half, spacing, scale }
    }

    /// The CUDA C++.
    pub fn source(self) -> String {
        let (Self(route, direction), threads, lanes) = (self, Self::THREADS, Warps::LANES);
        let real = if route.precision() == Precision::F64 { "double" } else { "float" };
        let number = |[(i, u), (j, v)]: &[(usize, f64); 2]| {
            format!("mix({u:?} * a.scale, from[{i}], {v:?} * a.scale, from[{j}])")
        };
        let mixed: Vec<_> = route.mix(direction).iter().map(number).collect();
        format!(
            "{PRIMITIVES}
// ---- This kernel's lattice is in its tables.
typedef {real} Real;
constexpr u32 THREADS = {threads}, LANES = {lanes}, N = {};
constexpr bool IMPORT = {};
#define MIXED {{{}}}
{}",
            mixed.len(),
            direction == Direction::Import,
            mixed.join(", "),
            include_str!("reorder.cuh")
        )
    }
}
