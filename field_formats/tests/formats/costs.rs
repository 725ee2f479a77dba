//! Operation counts of what a hop runs eight times a site.

use crate::for_each_format;
use quarkstream_field_formats::{
    compression::{Rows8, Rows12},
    format::{Format, Rounding, Short4},
    lane::{Lane, Precision, Real, Word},
};
use std::{cell::Cell, ops};

thread_local!(static OPERATIONS: Cell<usize> = const { Cell::new(0) });

/// A lane, or a word, that only counts. Constants, bit casts, negation and `abs` cost a GPU nothing.
#[derive(Clone, Copy)]
struct Counted<const BITS: u32>;

const WORD: Counted<32> = Counted;

fn operation<const BITS: u32>() -> Counted<BITS> {
    OPERATIONS.set(OPERATIONS.get() + 1);
    Counted
}

fn count<T>(work: impl FnOnce() -> T) -> usize {
    OPERATIONS.set(0);
    work();
    OPERATIONS.get()
}

macro_rules! operators {
    ($($Operator:ident :: $method:ident ($Other:ty)),*) => {$(
        impl<const BITS: u32> ops::$Operator<$Other> for Counted<BITS> {
            type Output = Self;

            fn $method(self, _: $Other) -> Self {
                operation()
            }
        }
    )*};
}
operators!(Add::add(Self), Sub::sub(Self), Mul::mul(Self), Div::div(Self), Shl::shl(u32), Shr::shr(u32));
operators!(BitAnd::bitand(Self), BitOr::bitor(Self), BitXor::bitxor(Self));

macro_rules! methods {
    ($result:expr => $($method:ident ($($argument:tt)*) -> $Output:ty),*) => {$(
        fn $method($($argument)*) -> $Output {
            $result
        }
    )*};
}

impl<const BITS: u32> ops::Neg for Counted<BITS> {
    type Output = Self;
    methods!(Self => neg(self) -> Self);
}

impl<const BITS: u32> Lane for Counted<BITS> {
    methods!(if BITS == 32 { Precision::F32 } else { Precision::F64 } => precision(self) -> Precision);
    methods!(Self => literal(self, _: f64) -> Self, abs(self) -> Self);
    methods!(operation() => mul_add(self, _: Self, _: Self) -> Self, sqrt(self) -> Self, max(self, _: Self) -> Self);
    methods!(operation() => if_less(self, _: Self, _: Self, _: Self) -> Self);
}

impl Word for Counted<32> {
    type F32 = Self;
    type F64 = Counted<64>;
    methods!(Counted => bits(self, _: u32) -> Self, to_f32(self) -> Self, from_f32(_: Self) -> Self);
    methods!(Counted => to_f64(_: [Self; 2]) -> Self::F64);
    methods!([Counted; 2] => from_f64(_: Self::F64) -> [Self; 2]);
    methods!(operation() => wrapping_add(self, _: Self) -> Self, wrapping_mul(self, _: Self) -> Self);
    methods!(operation() => funnel_right(self, _: Self, _: u32) -> Self, pick_bytes(self, _: Self, _: u16) -> Self);
    methods!(operation() => from_halves(_: [Self; 2]) -> Self);
    methods!([operation(), operation()] => to_halves(self) -> [Self; 2]);
}

fn decode_cost<F: Format>() -> usize {
    let real = F::Real::lane_from::<Counted<32>, _>((), |()| Counted, |()| Counted);
    count(|| F::decode(&vec![WORD; F::words(24)], &mut [real; 24]))
}

#[test]
fn decoding_costs_what_is_documented() {
    assert_eq!(for_each_format!(decode_cost()), [0, 0, 0, 71, 69, 48, 48, 24, 24, 48]);
}

#[test]
fn rounding_to_nearest_costs_nothing_extra() {
    let cost = count(|| Short4::encode(&[WORD; 24], &mut [WORD; 13], &mut Rounding::nearest()));
    assert_eq!(cost, 24 + 2 + 24 + 12);
}

#[test]
fn expanding_costs_what_is_documented() {
    assert_eq!(count(|| Rows12::expand(&[Counted::<32>; 12])), 24);
    assert_eq!(count(|| Rows8::expand(&[Counted::<32>; 8])), 89);
    assert_eq!(count(|| Rows8::expand(&[Counted::<64>; 8])), 95);
}
