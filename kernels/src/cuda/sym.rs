//! The lane that records: each operation becomes one line of CUDA.

use super::tape::{FLOAT, Form, Tape, Template, Type, WORD};
use field_formats::lane::{Lane, Precision, Word};
use std::ops;

/// The two fp16 numbers in a word, as f32.
const HALVES: [&str; 2] = ["widen(half_bits<0>(@))", "widen(half_bits<1>(@))"];
/// A pair's number for this column, as f32.
const OWN_HALF: &str = "widen(half_bits<# % 2>(@.bits))";

/// A value on a tape: a real, a word, or something that only the skeleton understands.
#[derive(Clone, Copy)]
pub struct Sym<'t> {
    tape: &'t Tape,
    node: usize,
    /// Kept aside until the value is used, where it is free.
    negated: bool,
}

impl Tape {
    fn record<'t>(&'t self, form: Form, template: impl Into<Template>, arguments: &[Sym<'t>]) -> Sym<'t> {
        let arguments = arguments.iter().map(|argument| argument.resolve()).collect();
        Sym { tape: self, node: self.push(form, template.into(), arguments), negated: false }
    }

    pub fn variable<'t>(&'t self, ty: Type, template: impl Into<Template>, arguments: &[Sym<'t>]) -> Sym<'t> {
        self.record(Form::Variable(ty), template, arguments)
    }

    pub fn inline<'t>(&'t self, ty: Type, template: impl Into<Template>, arguments: &[Sym<'t>]) -> Sym<'t> {
        self.record(Form::Inline(ty), template, arguments)
    }

    pub fn statement<'t>(&'t self, template: impl Into<Template>, arguments: &[Sym<'t>]) {
        self.record(Form::Statement, template, arguments);
    }

    pub fn literal(&self, precision: Precision, value: f64) -> Sym<'_> {
        let (text, value) = match (precision, value as f32) {
            (Precision::F32, single) if single.is_finite() => (format!("{single:?}f"), single.into()),
            (Precision::F32, single) => (format!("__uint_as_float({:#x}u)", single.to_bits()), single.into()),
            (Precision::F64, _) if value.is_finite() => (format!("{value:?}"), value),
            (Precision::F64, _) => (format!("__hiloint2double({:#x}u, 0)", value.to_bits() >> 32), value),
        };
        self.record(Form::Literal(Type::Real(precision), value), text, &[])
    }
}

impl<'t> Sym<'t> {
    pub fn tape(self) -> &'t Tape {
        self.tape
    }

    fn form(self) -> Form {
        self.tape.node(self.node, |node| node.form)
    }

    pub fn ty(self) -> Type {
        match self.form() {
            Form::Variable(ty) | Form::Inline(ty) | Form::Literal(ty, _) => ty,
            Form::Statement => Type::Named("void"),
        }
    }

    /// The node that holds this value with its sign.
    fn resolve(self) -> usize {
        if self.negated { self.tape.inline(self.ty(), "-@", &[-self]).node } else { self.node }
    }

    /// Whether this is a literal with the very bits of `value`.
    pub fn is(self, value: f64) -> bool {
        matches!(self.form(), Form::Literal(_, literal) if literal.to_bits() == value.to_bits())
    }

    /// The argument that `template` made this value from, if it did.
    fn made_by(self, template: &str) -> Option<Self> {
        let argument = self.tape.node(self.node, |node| (node.template == template).then(|| node.arguments[0]));
        argument.filter(|_| !self.negated).map(|node| Self { node, ..self })
    }

    /// Whether this is a pair, or a literal that fp16 holds exactly.
    pub fn fits_pair(self) -> bool {
        match self.form() {
            Form::Literal(_, value) => half::f16::from_f64(value).to_f64() == value,
            _ => self.ty() == Type::Pair,
        }
    }

    /// An operation whose result has the type of `self`. Pairs take part as f32.
    fn apply(self, template: &'static str, arguments: &[Self]) -> Self {
        let widen = |value: Self| if value.ty() == Type::Pair { value.convert(Precision::F32) } else { value };
        let ty = if self.ty() == Type::Pair { FLOAT } else { self.ty() };
        self.tape.variable(ty, template, &arguments.iter().copied().map(widen).collect::<Vec<_>>())
    }

    /// An operation that pairs have too. It stays in fp16 unless it meets an f32.
    fn arithmetic(self, template: &'static str, arguments: &[Self]) -> Self {
        if arguments.iter().any(|value| value.ty() == Type::Pair) && arguments.iter().all(|value| value.fits_pair()) {
            self.tape.variable(Type::Pair, template, &arguments.iter().map(|value| value.paired()).collect::<Vec<_>>())
        } else {
            self.apply(template, arguments)
        }
    }

    /// This real in another precision.
    pub fn convert(self, precision: Precision) -> Self {
        let ty = Type::Real(precision);
        match self.form() {
            _ if self.ty() == ty => self,
            Form::Literal(_, value) => self.tape.literal(precision, value),
            _ if self.negated => -(-self).convert(precision),
            _ if self.ty() == Type::Pair => self.tape.variable(FLOAT, OWN_HALF, &[self]).convert(precision),
            _ => self.tape.variable(ty, format!("{}(@)", ty.name()), &[self]),
        }
    }

    /// This real in fp16, beside that of the next column. One that was stored in fp16 is not converted.
    pub fn paired(self) -> Self {
        let stored = (0..2).find_map(|half| Some((half, self.made_by(HALVES[half])?)));
        match (self.form(), stored) {
            _ if self.ty() == Type::Pair => self,
            (Form::Literal(_, value), _) => {
                let bits = u32::from(half::f16::from_f64(value).to_bits()) * 0x1_0001;
                self.tape.record(Form::Literal(Type::Pair, value), format!("Pair{{{bits:#x}u}}"), &[])
            }
            (_, Some((half, word))) => {
                let template = format!("{{join(half_bits<{half}>(@), half_bits<{half}>($))}}");
                self.tape.variable(Type::Pair, template, &[word])
            }
            _ => self.tape.variable(Type::Pair, "{narrow(@, $)}", &[self.convert(Precision::F32)]),
        }
    }
}

// The shortcuts below change no bit of any result. They let a program multiply by a sign or a norm that may be absent.

impl ops::Neg for Sym<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        match self.form() {
            Form::Literal(_, value) => self.literal(-value),
            _ => Self { negated: !self.negated, ..self },
        }
    }
}

impl ops::Add for Sym<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match () {
            _ if other.is(-0.0) => self,
            _ if self.is(1.0) && other.is(1.0) => self.literal(2.0),
            _ if other.negated => self.arithmetic("@ - @", &[self, -other]),
            _ if self.negated => self.arithmetic("@ - @", &[other, -self]),
            _ => self.arithmetic("@ + @", &[self, other]),
        }
    }
}

impl ops::Sub for Sym<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl ops::Mul for Sym<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        match () {
            _ if other.is(1.0) => self,
            _ if other.is(-1.0) => -self,
            _ if self.is(1.0) => other,
            _ => self.arithmetic("@ * @", &[self, other]),
        }
    }
}

impl ops::Div for Sym<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.apply("@ / @", &[self, other])
    }
}

impl Lane for Sym<'_> {
    fn literal(self, value: f64) -> Self {
        self.tape.literal(self.precision(), value)
    }

    fn precision(self) -> Precision {
        if self.ty() == Type::Real(Precision::F64) { Precision::F64 } else { Precision::F32 }
    }

    fn mul_add(self, factor: Self, term: Self) -> Self {
        if factor.is(1.0) || factor.is(-1.0) || term.is(-0.0) {
            self * factor + term
        } else {
            self.arithmetic("fma(@, @, @)", &[self, factor, term])
        }
    }

    fn abs(self) -> Self {
        self.apply("fabs(@)", &[self])
    }

    fn sqrt(self) -> Self {
        self.apply("sqrt(@)", &[self])
    }

    fn max(self, other: Self) -> Self {
        self.apply("max_or_nan(@, @)", &[self, other])
    }

    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        self.apply("@ < @ ? @ : @", &[self, other, then, otherwise])
    }
}

macro_rules! word_operators {
    ($($Operator:ident :: $method:ident ($Other:ty) => $template:literal),*) => {$(
        impl<'t> ops::$Operator<$Other> for Sym<'t> {
            type Output = Self;

            fn $method(self, other: $Other) -> Self {
                self.apply($template, &[self, other.into_word(self)])
            }
        }
    )*};
}
word_operators!(
    BitAnd::bitand(Sym<'t>) => "@ & @",
    BitOr::bitor(Sym<'t>) => "@ | @",
    BitXor::bitxor(Sym<'t>) => "@ ^ @",
    Shl::shl(u32) => "@ << @",
    Shr::shr(u32) => "@ >> @"
);

trait IntoWord<'t> {
    fn into_word(self, beside: Sym<'t>) -> Sym<'t>;
}

impl<'t> IntoWord<'t> for Sym<'t> {
    fn into_word(self, _: Self) -> Self {
        self
    }
}

impl<'t> IntoWord<'t> for u32 {
    fn into_word(self, beside: Sym<'t>) -> Sym<'t> {
        beside.tape.inline(WORD, self.to_string(), &[])
    }
}

impl Word for Sym<'_> {
    type F32 = Self;
    type F64 = Self;

    fn bits(self, value: u32) -> Self {
        self.tape.inline(WORD, format!("{value:#x}u"), &[])
    }

    fn pick_bytes(self, other: Self, selector: u16) -> Self {
        self.apply("__byte_perm(@, @, @)", &[self, other, self.bits(u32::from(selector) & 0x7777)])
    }

    fn wrapping_add(self, other: Self) -> Self {
        self.apply("@ + @", &[self, other])
    }

    fn wrapping_mul(self, other: Self) -> Self {
        self.apply("@ * @", &[self, other])
    }

    fn funnel_right(self, high: Self, bits: u32) -> Self {
        self.apply("__funnelshift_r(@, @, @)", &[self, high, bits.into_word(self)])
    }

    fn to_halves(self) -> [Self; 2] {
        HALVES.map(|half| self.tape.variable(FLOAT, half, &[self]))
    }

    fn from_halves(reals: [Self; 2]) -> Self {
        let tape = reals[0].tape;
        match reals.map(|real| real.made_by(OWN_HALF)) {
            [Some(low), Some(high)] => {
                tape.variable(WORD, "join(half_bits<# % 2>(@.bits), half_bits<# % 2>(@.bits))", &[low, high])
            }
            _ => tape.variable(WORD, "narrow(@, @)", &reals),
        }
    }

    fn to_f32(self) -> Self {
        self.tape.variable(Type::Real(Precision::F32), "__uint_as_float(@)", &[self])
    }

    fn from_f32(real: Self) -> Self {
        real.tape.inline(WORD, "__float_as_uint(@)", &[real])
    }

    fn to_f64([low, high]: [Self; 2]) -> Self {
        low.tape.variable(Type::Real(Precision::F64), "__hiloint2double(@, @)", &[high, low])
    }

    fn from_f64(real: Self) -> [Self; 2] {
        ["u32(__double2loint(@))", "u32(__double2hiint(@))"].map(|half| real.tape.inline(WORD, half, &[real]))
    }
}
