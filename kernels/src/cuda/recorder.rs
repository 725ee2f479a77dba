//! The site and the column that a program sees while it is recorded. They turn its reads, writes and sums into calls
//! of the skeleton, and note what it touches.

use super::{
    MAX_CONSTANTS, interleave,
    tape::{Sym, Tape, Type, WORD},
};
use crate::{Column, Input, Kind, Output, Reduction, Shape, Signature, Site, Slot, Usage};
use field_formats::{
    geometry::{Step, TIME},
    lane::{Lane, Precision},
    layout::Vector,
};
use std::{array::from_fn, cell::RefCell, fmt::Display};

/// What a recording has found out besides the code.
#[derive(Default)]
pub struct Notes {
    pub usage: Usage,
    pub problem: Option<String>,
}

impl Notes {
    fn use_slots(&mut self, first: Slot, count: usize) {
        self.usage.slots = self.usage.slots.max(first.0.saturating_add(count));
    }
}

pub struct SiteRecorder<'t> {
    pub tape: &'t Tape,
    pub signature: &'t Signature,
    pub notes: &'t RefCell<Notes>,
}

/// One record of one field.
struct Record<'t> {
    shape: Shape,
    address: Sym<'t>,
}

impl<'t> SiteRecorder<'t> {
    fn real(&self) -> Type {
        Type::Real(self.signature.precision)
    }

    fn slices(&self) -> usize {
        self.signature.lattice.extents()[TIME]
    }

    /// Finds a record of `reals` reals in the `field`th of `shapes`, which start at `first` among the arguments.
    fn locate(
        &self,
        (shapes, first): (&[Shape], usize),
        field: usize,
        (component, reals): (usize, usize),
        step: Option<Step>,
    ) -> Option<Record<'t>> {
        let fits = |shape: &&Shape| component < shape.kind.components() && reals == shape.kind.reals();
        let Some(&shape) = shapes.get(field).filter(fits) else {
            let held = shapes.get(field).map_or("missing".into(), |shape| format!("{:?}", shape.kind));
            let problem = format!("uses component {component}, of {reals} reals, of a field that is {held}");
            self.notes.borrow_mut().problem = Some(problem);
            return None;
        };
        let (parity, index) = match step {
            Some(step) => ("!site.parity", format!("site.neighbour<{}, {}>()", step.axis, step.forward)),
            None => ("site.parity", "site.index".into()),
        };
        let plane = match (shape.columns, shape.kind.components()) {
            (1, _) => component.to_string(),
            (_, components) => format!("site.column * {components} + {component}"),
        };
        let address = format!("Record<{}>(a.fields[{}][{parity}], {plane}, {index})", shape.words(), first + field);
        Some(Record { shape, address: self.tape.variable(Type::Named("auto"), address, &[]) })
    }

    fn locate_input(&self, input: Input, component: usize, reals: usize, step: Option<Step>) -> Option<Record<'t>> {
        let record = self.locate((&self.signature.inputs, 0), input.0, (component, reals), step)?;
        let access = &mut self.notes.borrow_mut().usage.inputs[input.0];
        *if step.is_some() { &mut access.nearby } else { &mut access.here } = true;
        Some(record)
    }

    fn locate_output(&self, output: Output, component: usize, reals: usize) -> Option<Record<'t>> {
        self.locate((&self.signature.outputs, self.signature.inputs.len()), output.0, (component, reals), None)
    }

    /// The reals of a record in its format's own precision, and their common factor.
    fn load<const N: usize>(&self, record: Option<Record<'t>>, load: impl Fn(Kind) -> &'static str) -> Decoded<'t, N> {
        let Some(Record { shape, address }) = record else {
            return Decoded { reals: [self.literal(0.0); N], factor: self.literal(1.0) };
        };
        let mut words = Vec::new();
        for vector in interleave(shape).vectors() {
            let (ty, members) = vector_type(vector);
            let call = format!("{}(@.vector<{ty}>({}))", load(shape.kind), vector.first);
            let loaded = self.tape.variable(Type::Named(ty), call, &[address]);
            words.extend(members.iter().map(|&member| self.tape.inline(WORD, member, &[loaded])));
        }
        let (reals, factor) = shape.format.record_decode(&words, N);
        Decoded { reals: from_fn(|i| reals[i]), factor: factor.unwrap_or(reals[0].literal(1.0)) }
    }
}

struct Decoded<'t, const N: usize> {
    reals: [Sym<'t>; N],
    factor: Sym<'t>,
}

impl<'t, const N: usize> Decoded<'t, N> {
    fn values(self, precision: Precision) -> [Sym<'t>; N] {
        self.reals.map(|real| (real * self.factor).convert(precision))
    }
}

/// The CUDA type of a vector, and how to name its words.
fn vector_type(vector: Vector) -> (&'static str, &'static [&'static str]) {
    match vector.words {
        4 => ("uint4", &["@.x", "@.y", "@.z", "@.w"]),
        2 => ("uint2", &["@.x", "@.y"]),
        _ => ("u32", &["@"]),
    }
}

fn input_load(kind: Kind) -> &'static str {
    match kind {
        Kind::Spinor => "load_spinor",
        Kind::Links(_) => "load_link",
    }
}

impl<'t> Site for SiteRecorder<'t> {
    type Lane = Sym<'t>;

    fn literal(&self, value: f64) -> Sym<'t> {
        self.tape.literal(self.signature.precision, value)
    }

    fn constant(&self, index: usize) -> Sym<'t> {
        let notes = &mut *self.notes.borrow_mut();
        if index >= MAX_CONSTANTS {
            notes.problem = Some(format!("uses more than {MAX_CONSTANTS} constants"));
        }
        notes.usage.constants = notes.usage.constants.max(index.saturating_add(1));
        self.tape.variable(self.real(), format!("a.constants[{index}]"), &[])
    }

    fn scalar(&self, slot: Slot) -> Sym<'t> {
        self.notes.borrow_mut().use_slots(slot, 1);
        self.tape.variable(self.real(), format!("site.scalars[{}]", slot.0), &[])
    }

    fn slice_scalar(&self, first: Slot) -> Sym<'t> {
        self.notes.borrow_mut().use_slots(first, self.slices());
        self.tape.variable(self.real(), format!("site.scalars[{} + site.at[3]]", first.0), &[])
    }

    fn at_boundary(&self, step: Step, crossing: Sym<'t>, inside: Sym<'t>) -> Sym<'t> {
        let choice = format!("site.wraps<{}, {}>() ? @ : @", step.axis, step.forward);
        self.tape.variable(self.real(), choice, &[crossing, inside])
    }

    fn read_scaled<const N: usize>(
        &mut self,
        input: Input,
        component: usize,
        step: Option<Step>,
    ) -> ([Sym<'t>; N], Sym<'t>) {
        let Decoded { reals, factor } = self.load(self.locate_input(input, component, N, step), input_load);
        let precision = self.signature.precision;
        (reals.map(|real| real.convert(precision)), factor.convert(precision))
    }

    fn read<const N: usize>(&mut self, input: Input, component: usize, step: Option<Step>) -> [Sym<'t>; N] {
        self.load(self.locate_input(input, component, N, step), input_load).values(self.signature.precision)
    }

    fn read_output<const N: usize>(&mut self, output: Output, component: usize) -> [Sym<'t>; N] {
        self.load(self.locate_output(output, component, N), |_| "load_output").values(self.signature.precision)
    }

    fn write<const N: usize>(&mut self, output: Output, component: usize, reals: [Sym<'t>; N]) {
        let Some(Record { shape, address }) = self.locate_output(output, component, N) else { return };
        let words = shape.format.record_encode(&reals);
        for vector in interleave(shape).vectors() {
            let (ty, members) = vector_type(vector);
            let value = vec!["@"; members.len()].join(", ");
            let call = format!("if (site.real) store(@.vector<{ty}>({}), {ty}{{{value}}});", vector.first);
            self.tape.statement(call, &[&[address], &words[vector.first..][..vector.words]].concat());
        }
    }

    fn reduce(&mut self, reduction: Reduction, slot: Slot, value: Sym<'t>) {
        let notes = &mut *self.notes.borrow_mut();
        notes.use_slots(slot, if reduction == Reduction::SliceSums { self.slices() } else { 1 });
        let index = notes.usage.reductions.len();
        notes.usage.reductions.push((reduction, slot));
        self.tape.statement(format!("reduce_block<{reduction:?}>(a, site, {index}, @);"), &[value]);
    }

    fn section(&self, name: impl Display) {
        self.tape.statement(format!("// {}", name.to_string().replace(['\n', '\r', '\\', '@'], " ")), &[]);
    }
}

pub struct ColumnRecorder<'t> {
    pub tape: &'t Tape,
    pub notes: &'t RefCell<Notes>,
}

impl<'t> Column for ColumnRecorder<'t> {
    type Lane = Sym<'t>;

    fn get(&self, slot: Slot) -> Sym<'t> {
        self.notes.borrow_mut().use_slots(slot, 1);
        self.tape.variable(Type::Real(Precision::F64), format!("scalars[{}]", slot.0), &[])
    }

    fn set(&mut self, slot: Slot, value: Sym<'t>) {
        self.notes.borrow_mut().use_slots(slot, 1);
        self.tape.statement(format!("scalars[{}] = @;", slot.0), &[value]);
    }
}
