//! The vector updates and scalar recurrences of the Krylov solvers. Their scalars stay on the device.
//!
//! Each method has a step `Resume`, which follows a reliable update: it makes r the true residual, in new units.

pub mod bicgstab;
pub mod cg;
pub mod gcr;

use crate::{Column, Slot};
use field_formats::{complex::Complex, lane::Lane};

/// The iterated `|r|²`.
pub const RESIDUAL: Slot = Slot(1);
/// A column rests when its [`RESIDUAL`] is below this.
pub const TARGET: Slot = Slot(2);
/// The power of two that brings the true residual to a length that suits the format.
pub const SCALE: Slot = Slot(3);
/// [`SCALE`] over its value before the last reliable update.
pub const RESCALE: Slot = Slot(4);
/// The first slot of a method's own. It starts afresh when these and its vectors are all zero.
pub const METHOD: Slot = Slot(5);
/// The slots that any method needs.
pub const SLOTS: usize = 24;

/// A [`RESIDUAL`] above this has diverged, and is close to overflowing f32.
const DIVERGED: f64 = 1e24;

/// Rests the column if it has arrived, or diverged.
fn end_iteration<C: Column>(column: &mut C) {
    let residual = column.get(RESIDUAL);
    let (go_on, rest) = (residual.literal(0.0), residual.literal(1.0));
    let if_sound = residual.if_less(residual.literal(DIVERGED), go_on, rest);
    column.set(Slot::RESTING, column.get(TARGET).if_less(residual, if_sound, rest));
}

/// `1 / x` for a positive x, and otherwise zero: an exact solution makes a step of 0 / 0, which must be no step.
fn inverse<L: Lane>(x: L) -> L {
    let zero = x.literal(0.0);
    zero.if_less(x, x.literal(1.0) / x, zero)
}

/// `a / b`, or zero if b is.
fn ratio<L: Lane>(a: Complex<L>, b: Complex<L>) -> Complex<L> {
    (a * b.conj()).scale(inverse(b.norm_sqr()))
}
