//! The lane that records: each operation becomes one line of CUDA.

use field_formats::lane::{Lane, Precision, Word};
use std::{borrow::Cow, cell::RefCell, fmt::Write, ops};

/// The operations of one kernel, in the order that they were made.
#[derive(Default)]
pub struct Tape(RefCell<Vec<Node>>);

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Real(Precision),
    /// Any other CUDA type.
    Named(&'static str),
}

pub const WORD: Type = Type::Named("u32");

/// CUDA text in which each `@` stands for the next argument.
type Template = Cow<'static, str>;

struct Node {
    form: Form,
    template: Template,
    arguments: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Gets a line and a name, if anything uses it.
    Variable(Type),
    /// Is written out where it is used.
    Inline(Type),
    Literal(Precision, f64),
    /// Has an effect, so it always gets a line.
    Statement,
}

/// A value on a tape: a real, a word, or something that only the skeleton understands.
#[derive(Clone, Copy)]
pub struct Sym<'t> {
    tape: &'t Tape,
    node: usize,
    /// Kept aside until the value is used, where it is free.
    negated: bool,
}

impl Tape {
    fn push<'t>(&'t self, form: Form, template: impl Into<Template>, arguments: &[Sym<'t>]) -> Sym<'t> {
        let arguments = arguments.iter().map(|argument| argument.resolve()).collect();
        let mut nodes = self.0.borrow_mut();
        nodes.push(Node { form, template: template.into(), arguments });
        Sym { tape: self, node: nodes.len() - 1, negated: false }
    }

    pub fn variable<'t>(&'t self, ty: Type, template: impl Into<Template>, arguments: &[Sym<'t>]) -> Sym<'t> {
        self.push(Form::Variable(ty), template, arguments)
    }

    pub fn inline<'t>(&'t self, ty: Type, template: impl Into<Template>, arguments: &[Sym<'t>]) -> Sym<'t> {
        self.push(Form::Inline(ty), template, arguments)
    }

    pub fn statement<'t>(&'t self, template: impl Into<Template>, arguments: &[Sym<'t>]) {
        self.push(Form::Statement, template, arguments);
    }

    pub fn literal(&self, precision: Precision, value: f64) -> Sym<'_> {
        let (text, value) = match (precision, value as f32) {
            (Precision::F32, single) if single.is_finite() => (format!("{single:?}f"), single.into()),
            (Precision::F32, single) => (format!("__uint_as_float({:#x}u)", single.to_bits()), single.into()),
            (Precision::F64, _) if value.is_finite() => (format!("{value:?}"), value),
            (Precision::F64, _) => (format!("__hiloint2double({:#x}u, 0)", value.to_bits() >> 32), value),
        };
        self.push(Form::Literal(precision, value), text, &[])
    }

    /// The statements and all that they depend on, as the body of a function.
    pub fn to_cuda(&self) -> String {
        let nodes = self.0.borrow();
        let mut used: Vec<bool> = nodes.iter().map(|node| node.form == Form::Statement).collect();
        for (index, node) in nodes.iter().enumerate().rev() {
            if used[index] {
                node.arguments.iter().for_each(|&argument| used[argument] = true);
            }
        }

        let (mut body, mut variables) = (String::new(), 0);
        let mut names = vec![String::new(); nodes.len()];
        for (index, node) in nodes.iter().enumerate().filter(|&(index, _)| used[index]) {
            let arguments = node.arguments.iter().map(|&argument| names[argument].as_str()).chain([""]);
            let text: String = node.template.split('@').zip(arguments).flat_map(|(text, name)| [text, name]).collect();
            match node.form {
                Form::Variable(ty) => {
                    names[index] = format!("v{variables}");
                    variables += 1;
                    let _ = writeln!(body, "  const {} {} = {text};", ty.name(), names[index]);
                }
                Form::Inline(_) | Form::Literal(..) => names[index] = text,
                Form::Statement => body.extend(["  ", &text, "\n"]),
            }
        }
        body
    }
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Real(Precision::F32) => "float",
            Self::Real(Precision::F64) => "double",
            Self::Named(name) => name,
        }
    }
}

impl<'t> Sym<'t> {
    pub fn tape(self) -> &'t Tape {
        self.tape
    }

    fn form(self) -> Form {
        self.tape.0.borrow()[self.node].form
    }

    fn ty(self) -> Type {
        match self.form() {
            Form::Variable(ty) | Form::Inline(ty) => ty,
            Form::Literal(precision, _) => Type::Real(precision),
            Form::Statement => Type::Named("void"),
        }
    }

    /// The node that holds this value with its sign.
    fn resolve(self) -> usize {
        if self.negated { self.tape.inline(self.ty(), "-@", &[-self]).node } else { self.node }
    }

    /// Whether this is a literal with the very bits of `value`.
    fn is(self, value: f64) -> bool {
        matches!(self.form(), Form::Literal(_, literal) if literal.to_bits() == value.to_bits())
    }

    /// An operation whose result has the type of `self`.
    fn apply(self, template: &'static str, arguments: &[Self]) -> Self {
        self.tape.variable(self.ty(), template, arguments)
    }

    /// This real in another precision.
    pub fn convert(self, precision: Precision) -> Self {
        let ty = Type::Real(precision);
        match self.form() {
            _ if self.ty() == ty => self,
            Form::Literal(_, value) => self.tape.literal(precision, value),
            _ => self.tape.variable(ty, format!("{}(@)", ty.name()), &[self]),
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
            _ if other.negated => self.apply("@ - @", &[self, -other]),
            _ if self.negated => self.apply("@ - @", &[other, -self]),
            _ => self.apply("@ + @", &[self, other]),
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
            _ => self.apply("@ * @", &[self, other]),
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
        self.tape.literal(if self.ty() == Type::Real(Precision::F64) { Precision::F64 } else { Precision::F32 }, value)
    }

    fn mul_add(self, factor: Self, term: Self) -> Self {
        if factor.is(1.0) || factor.is(-1.0) || term.is(-0.0) {
            self * factor + term
        } else {
            self.apply("fma(@, @, @)", &[self, factor, term])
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
