//! The vector updates and scalar recurrences of the Krylov solvers.
//!
//! Scalars never leave the device. A column that needs a reliable update puts itself to rest, so the host can queue
//! iterations ahead without looking, and a column's result does not depend on when it does look.

pub mod bicgstab;
pub mod cg;

use crate::{Column, Slot};
use field_formats::{complex::Complex, lane::Lane};

/// The iterated `|r|²`.
pub const RESIDUAL: Slot = Slot(1);
/// The largest [`RESIDUAL`] since the last reliable update.
pub const PEAK: Slot = Slot(2);
/// A column rests when its [`RESIDUAL`] is below this times its [`PEAK`].
pub const DROP: Slot = Slot(3);
/// A column rests when its [`RESIDUAL`] is below this.
pub const TARGET: Slot = Slot(4);
/// Counts down the iterations that a column may take before it rests.
pub const ALLOWANCE: Slot = Slot(5);
/// The power of two that brings the true residual to about unit length.
pub const SCALE: Slot = Slot(6);
/// [`SCALE`] over its value before the last reliable update.
pub const RESCALE: Slot = Slot(7);
/// The first slot of a method's own. It starts afresh when these are all zero.
pub const METHOD: Slot = Slot(8);
/// The slots that any method needs.
pub const SLOTS: usize = 24;

/// A [`RESIDUAL`] above this has diverged, and is close to overflowing f32.
const DIVERGED: f64 = 1e20;

/// Ends an iteration, and rests the column if it is time for a reliable update.
fn end_iteration<C: Column>(column: &mut C) {
    let residual = column.get(RESIDUAL);
    let [go_on, rest, one] = [0.0, 1.0, 1.0].map(|value| residual.literal(value));
    let peak = column.get(PEAK).max(residual);
    let allowance = column.get(ALLOWANCE) - one;
    let threshold = column.get(TARGET).max(peak * column.get(DROP));
    let if_allowed = allowance.if_less(one, rest, go_on);
    let if_sound = residual.if_less(residual.literal(DIVERGED), if_allowed, rest);
    column.set(Slot::RESTING, threshold.if_less(residual, if_sound, rest));
    column.set(PEAK, peak);
    column.set(ALLOWANCE, allowance);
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
