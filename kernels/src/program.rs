//! What a kernel's arithmetic is written against.

use crate::spinor::{Projector, Quark};
use field_formats::{
    complex::Complex,
    geometry::{Shift, Step},
    lane::Lane,
};
use std::{fmt::Display, hash::Hash};

/// The position of a field among those that a launch reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input(pub usize);

/// The position of a field among those that a launch writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Output(pub usize);

/// The position of an f64 among those that the device keeps for each column. A complex number takes two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(pub usize);

impl Slot {
    /// While this is not zero, kernels pass over the column.
    pub const RESTING: Self = Self(0);

    /// The slot after this one: the imaginary part of a complex number.
    pub const fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// How the values of a column's sites are combined. All work in f64, in an order fixed by the lattice and the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// One sum.
    Sum,
    /// A sum for each time slice, in consecutive slots.
    SliceSums,
    /// The largest of values that are not negative, or NaN if any is NaN.
    Max,
}

/// See [`Site::function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Function {
    Log,
    Exp,
    Cos,
    Sin,
}

/// One site of one column, as a program sees it.
pub trait Site {
    /// The numbers that the program computes with.
    ///
    /// On a GPU, where a batch in `half8` meets links, the links and the neighbours come as fp16, two columns to a
    /// register. They stay so until they meet a constant, a scalar or a spinor at the site itself, which are f32.
    type Lane: Lane;

    /// A number that is part of the program.
    fn literal(&self, value: f64) -> Self::Lane;

    /// A number given at launch, the same for all columns.
    fn constant(&self, index: usize) -> Self::Lane;

    /// One of this column's scalars.
    fn scalar(&self, slot: Slot) -> Self::Lane;

    /// The scalar as many slots after `first` as this site's coordinate along an axis of the whole lattice.
    fn scalar_along(&self, axis: usize, first: Slot) -> Self::Lane;

    /// `near` where `depth` steps would leave the lattice and wrap around, and `inside` elsewhere.
    fn near_end(&self, step: Step, depth: usize, near: Self::Lane, inside: Self::Lane) -> Self::Lane;

    /// `odd` where the coordinate along an axis is odd, and `even` elsewhere.
    fn if_odd(&self, axis: usize, odd: Self::Lane, even: Self::Lane) -> Self::Lane;

    /// The reals in a record of the fields that come in batches: 24 for spinors, and 6 for staggered quarks.
    fn reals(&self) -> usize;

    /// The number in a list, which is part of the program, that belongs to this layer. The list has one for each.
    fn by_layer(&self, values: &[f64]) -> Self::Lane;

    /// The layer within the column: 0 or 1 for the flavours of a doublet.
    fn layer(&self) -> Self::Lane;

    /// Four random numbers, uniform between 0 and 1 in steps of 2⁻³². They are a function of the launch's seed, the
    /// site, the column and `draw`, and are the same on every device.
    fn uniform(&self, draw: u32) -> [Self::Lane; 4];

    /// An elementary function. Devices may differ in the last bits.
    fn function(&self, function: Function, x: Self::Lane) -> Self::Lane;

    /// A record here or nearby, and a factor that it still has to be multiplied by.
    fn read_scaled<const N: usize>(
        &mut self,
        input: Input,
        component: usize,
        at: Shift,
    ) -> ([Self::Lane; N], Self::Lane);

    /// [`Projector::apply`] of the spinor one step away, and a factor that it still has to be multiplied by.
    #[inline(always)]
    fn read_projected(&mut self, input: Input, step: Step, projector: Projector) -> ([Self::Lane; 12], Self::Lane) {
        let (reals, factor) = self.read_scaled(input, 0, step.into());
        (projector.apply(&Quark(reals)), factor)
    }

    /// A record here or nearby.
    fn read<const N: usize>(&mut self, input: Input, component: usize, at: Shift) -> [Self::Lane; N];

    /// What an output holds here.
    fn read_output<const N: usize>(&mut self, output: Output, component: usize) -> [Self::Lane; N];

    /// Stores a record here.
    fn write<const N: usize>(&mut self, output: Output, component: usize, reals: [Self::Lane; N]);

    /// Combines `value` with that of the column's other sites, into `slot`.
    fn reduce(&mut self, reduction: Reduction, slot: Slot, value: Self::Lane);

    /// Names what follows, for readers of the generated CUDA.
    fn section(&self, name: impl Display);

    /// A hint that `values` are to be computed by now, and then wait in memory. No result changes.
    ///
    /// It helps a CPU between the terms of a long sum, which the compiler would otherwise interleave in too few
    /// registers.
    #[inline(always)]
    fn settle<T>(&self, _values: &mut T) {}

    /// The complex scalar in `slot` and the next.
    #[inline(always)]
    fn complex_scalar(&self, slot: Slot) -> Complex<Self::Lane> {
        Complex { re: self.scalar(slot), im: self.scalar(slot.next()) }
    }

    /// Sums `value` over the column's sites, into `slot` and the next.
    #[inline(always)]
    fn complex_sum(&mut self, slot: Slot, value: Complex<Self::Lane>) {
        self.reduce(Reduction::Sum, slot, value.re);
        self.reduce(Reduction::Sum, slot.next(), value.im);
    }
}

/// One column's scalars, in f64, once its reductions are complete.
pub trait Column {
    /// The numbers that the program computes with.
    type Lane: Lane;

    /// Reads a scalar.
    fn get(&self, slot: Slot) -> Self::Lane;

    /// Writes a scalar.
    fn set(&mut self, slot: Slot, value: Self::Lane);

    /// Reads the complex scalar in `slot` and the next.
    fn get_complex(&self, slot: Slot) -> Complex<Self::Lane> {
        Complex { re: self.get(slot), im: self.get(slot.next()) }
    }

    /// Writes the complex scalar in `slot` and the next.
    fn set_complex(&mut self, slot: Slot, value: Complex<Self::Lane>) {
        self.set(slot, value.re);
        self.set(slot.next(), value.im);
    }
}

/// The arithmetic of a kernel.
///
/// A program's fields choose among its variants, and each variant is compiled separately for a GPU, so `Hash` must
/// cover them all. Numbers that change between launches are [constants](Site::constant) or [scalars](Site::scalar).
pub trait Program: Hash + Send + Sync + 'static {
    /// The name of the CUDA kernel: a C identifier.
    const NAME: &'static str;

    /// Whether it always computes in f64, whatever the launch says. That halves its build time.
    const ONLY_F64: bool = false;

    /// What happens at each site. Mark this and all that it calls `#[inline(always)]`, so that the CPU's instances
    /// are compiled for their instruction sets.
    fn site<S: Site>(&self, site: &mut S);

    /// What happens once for each column after the reductions, if there are any, without a visit to the host.
    fn finish<C: Column>(&self, _column: &mut C) {}
}
