//! The site and the column that a program sees while it is recorded. They turn its reads, writes and sums into calls
//! of the skeleton, and note what it touches.

use super::{
    MAX_CONSTANTS, Sym, interleave,
    records::{load_words, store_words},
    tape::{Tape, Type, WORD},
};
use crate::{
    Column, Function, Input, Kind, Output, Reduction, Shape, Signature, Site, Slot, Usage,
    halo::{Halo, MAX_HALOS},
    spinor::{Projector, Quark},
};
use field_formats::{
    geometry::{Shift, Step, TIME},
    lane::{Lane, Precision},
    layout::Interleave,
};
use std::{array::from_fn, cell::RefCell, fmt::Display};

const AUTO: Type = Type::Named("auto");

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
    /// Its parity and its plane, in CUDA.
    place: String,
}

/// Some reals, and the factor that they still have to be multiplied by.
type Scaled<'t, const N: usize> = ([Sym<'t>; N], Sym<'t>);

impl<'t> SiteRecorder<'t> {
    fn real(&self) -> Type {
        Type::Real(self.signature.precision)
    }

    fn slices(&self) -> usize {
        self.signature.part.whole.extents()[TIME]
    }

    /// Whether links and neighbours are read as pairs of fp16 numbers.
    fn pairs(&self) -> bool {
        let Signature { precision, inputs, .. } = self.signature;
        let first = inputs.iter().find(|shape| shape.kind.is_batched());
        let has_links = inputs.iter().any(|shape| matches!(shape.kind, Kind::Links(_)));
        *precision == Precision::F32
            && has_links
            && first.is_some_and(|shape| shape.planes() > 1 && shape.format.is_fp16())
    }

    /// Finds a record of `reals` reals in the `field`th of `shapes`, which start at `first` among the arguments.
    fn locate(
        &self,
        (shapes, first): (&[Shape], usize),
        field: usize,
        (component, reals): (usize, usize),
        at: Shift,
    ) -> Option<Record<'t>> {
        let fits = |shape: &&Shape| component < shape.kind.components() && reals == shape.kind.reals();
        let Some(&shape) = shapes.get(field).filter(fits) else {
            let held = shapes.get(field).map_or("missing".into(), |shape| format!("{:?}", shape.kind));
            let problem = format!("uses component {component}, of {reals} reals, of a field that is {held}");
            self.notes.borrow_mut().problem = Some(problem);
            return None;
        };
        let (parity, [x, y, z, t, layers]) = (if at.is_odd() { "!site.parity" } else { "site.parity" }, at.0);
        let index = if at.stays() { "site.index".into() } else { format!("site.neighbour<{x}, {y}, {z}, {t}>()") };
        let layer = if layers == 0 { "site.layer[#]".into() } else { format!("site.other_layer<{layers}>(#)") };
        let plane = match (shape.columns, shape.kind.layers()) {
            (1, 1) => component.to_string(),
            (1, _) => format!("{layer} % LAYERS"),
            _ => layer,
        };
        let Interleave { words, vector_words, .. } = interleave(shape);
        let address = format!("in_field<{words}, {vector_words}>(a, {}, {parity}, {plane}, {index})", first + field);
        Some(Record { shape, address: self.tape.variable(AUTO, address, &[]), place: format!("[{parity}], {plane}") })
    }

    fn locate_output(&self, output: Output, component: usize, reals: usize) -> Option<Record<'t>> {
        let outputs = (&self.signature.outputs[..], self.signature.inputs.len());
        self.locate(outputs, output.0, (component, reals), Shift::HERE)
    }

    /// If a shift can leave this rank's box: whether it does, and the record in the halo that then serves.
    fn locate_beyond(
        &self,
        (input, record): (Input, &Record<'t>),
        at: Shift,
        projector: Option<Projector>,
    ) -> Option<(Sym<'t>, Sym<'t>, Interleave)> {
        let (part, shape, projected) = (self.signature.part, record.shape, projector.is_some());
        if !Halo::is_needed(&part, at) {
            return None;
        }
        let Notes { usage, problem } = &mut *self.notes.borrow_mut();
        let index = usage.halo(input.0, projected).unwrap_or_else(|| {
            usage.halos.push((input.0, Halo { part, shape, projected, reads: Vec::new(), segments: Vec::new() }));
            usage.halos.len() - 1
        });
        let halo = &mut usage.halos[index].1;
        if index >= MAX_HALOS {
            *problem = Some(format!("reads more than {MAX_HALOS} fields beyond its rank's box"));
        } else if !halo.cover(at, projector) {
            *problem = Some("reads one neighbour under two projectors".into());
        }
        let ([x, y, z, t, _], layout) = (at.0, halo.interleave(interleave(shape)));
        let beyond = self.tape.variable(AUTO, format!("beyond<{index}, {x}, {y}, {z}, {t}>(site)"), &[]);
        let sizes = format!("{}, {}, {}", layout.words, layout.vector_words, shape.planes());
        let address = format!("in_halo<{sizes}>(a.halos[{index}]{}, @.slot)", record.place);
        Some((beyond, self.tape.variable(AUTO, address, &[beyond]), layout))
    }

    /// The reals of a record in its format's own precision.
    fn decode<const N: usize>(shape: Shape, words: &[Sym<'t>]) -> Scaled<'t, N> {
        let (reals, factor) = shape.format.record_decode(words, N);
        (from_fn(|i| reals[i]), factor.unwrap_or(reals[0].literal(1.0)))
    }

    fn load<const N: usize>(&self, record: Option<&Record<'t>>, call: &str) -> Scaled<'t, N> {
        let Some(&Record { shape, address, .. }) = record else { return ([self.literal(0.0); N], self.literal(1.0)) };
        Self::decode(shape, &load_words(interleave(shape), call, &[address]))
    }

    /// Finds an input's record, the call that loads it, and the type that the program should see it in.
    fn locate_input(
        &self,
        input: Input,
        record: (usize, usize),
        at: Shift,
    ) -> (Option<Record<'t>>, &'static str, Type) {
        let record = self.locate((&self.signature.inputs, 0), input.0, record, at);
        if let Some(access) = self.notes.borrow_mut().usage.inputs.get_mut(input.0) {
            *if at.is_odd() { &mut access.other_parity } else { &mut access.same_parity } = true;
            access.nearby |= !at.stays();
            access.across_time |= at.0[TIME] != 0;
        }
        let shared = if self.pairs() { Type::Pair } else { self.real() };
        let (call, ty) = match record.as_ref().map_or(Kind::Spinor, |record| record.shape.kind) {
            Kind::Links(_) => ("load_link(", shared),
            Kind::Matrices(_) => ("load_matrix(", shared),
            Kind::Phases => ("load_neighbour(", self.real()),
            _ if at.stays() => ("load_operand(", self.real()),
            _ => ("load_neighbour(", shared),
        };
        (record, call, ty)
    }

    /// An input's record, from the field or from its halo.
    fn load_input<const N: usize>(&self, input: Input, component: usize, at: Shift) -> (Scaled<'t, N>, Type) {
        let (mut record, call, ty) = self.locate_input(input, (component, N), at);
        if let Some(record) = &mut record
            && let Some((beyond, in_halo, _)) = self.locate_beyond((input, record), at, None)
        {
            record.address = self.tape.variable(AUTO, "@.outside ? @ : @", &[beyond, in_halo, record.address]);
        }
        (self.load(record.as_ref(), call), ty)
    }

    fn cast_scaled<const N: usize>(&self, (reals, factor): Scaled<'t, N>, ty: Type) -> Scaled<'t, N> {
        match ty {
            // Apart, the integers and the norm of a fixed-point record would be out of fp16's range.
            Type::Pair => (reals.map(|real| (real * factor).paired()), self.literal(1.0)),
            _ => (reals.map(|real| self.cast(real, ty)), self.cast(factor, ty)),
        }
    }

    fn choose(&self, condition: String, then: Sym<'t>, otherwise: Sym<'t>) -> Sym<'t> {
        let ty = if self.pairs() && then.fits_pair() && otherwise.fits_pair() { Type::Pair } else { self.real() };
        self.tape.variable(ty, condition + " ? @ : @", &[self.cast(then, ty), self.cast(otherwise, ty)])
    }

    fn cast(&self, value: Sym<'t>, ty: Type) -> Sym<'t> {
        if ty == Type::Pair { value.paired() } else { value.convert(self.signature.precision) }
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
        self.tape.variable(self.real(), format!("site.scalars[#][{}]", slot.0), &[])
    }

    fn scalar_along(&self, axis: usize, first: Slot) -> Sym<'t> {
        self.notes.borrow_mut().use_slots(first, self.signature.part.whole.extents()[axis]);
        self.tape.variable(self.real(), format!("site.scalars[#][{} + site.global({axis})]", first.0), &[])
    }

    fn near_end(&self, step: Step, depth: usize, near: Sym<'t>, inside: Sym<'t>) -> Sym<'t> {
        self.choose(format!("site.near_end<{}, {}, {depth}>()", step.axis, step.forward), near, inside)
    }

    fn if_odd(&self, axis: usize, odd: Sym<'t>, even: Sym<'t>) -> Sym<'t> {
        self.choose(format!("site.at[{axis}] % 2"), odd, even)
    }

    fn reals(&self) -> usize {
        self.signature.reals()
    }

    fn by_layer(&self, values: &[f64]) -> Sym<'t> {
        if values.len() != self.signature.layers() || !values.iter().all(|value| value.is_finite()) {
            self.notes.borrow_mut().problem = Some("does not have a finite number for each layer".into());
        }
        let (ty, list) =
            (self.real().name(), values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(", "));
        let pick = format!(
            "[](u32 layer) {{ static const {ty} list[] = {{{list}}}; return list[layer % LAYERS]; }}(site.layer[#])"
        );
        self.tape.variable(self.real(), pick, &[])
    }

    fn layer(&self) -> Sym<'t> {
        self.tape.variable(self.real(), "site.layer[#] % LAYERS", &[])
    }

    fn uniform(&self, draw: u32) -> [Sym<'t>; 4] {
        let call = format!("philox({{site.lexicographic(), site.layer[#], {draw}, a.seed[2]}}, a.seed[0], a.seed[1])");
        let words = self.tape.variable(Type::Named("uint4"), call, &[]);
        ["x", "y", "z", "w"]
            .map(|word| self.tape.variable(self.real(), format!("(@.{word} + 0.5) * 0x1p-32"), &[words]))
    }

    fn function(&self, function: Function, x: Sym<'t>) -> Sym<'t> {
        self.tape.variable(self.real(), format!("{function:?}(@)").to_lowercase(), &[self.cast(x, self.real())])
    }

    fn read_scaled<const N: usize>(&mut self, input: Input, component: usize, at: Shift) -> ([Sym<'t>; N], Sym<'t>) {
        let (scaled, ty) = self.load_input(input, component, at);
        self.cast_scaled(scaled, ty)
    }

    fn read_projected(&mut self, input: Input, step: Step, projector: Projector) -> ([Sym<'t>; 12], Sym<'t>) {
        let (record, call, ty) = self.locate_input(input, (0, 24), step.into());
        let (psi, factor) = self.cast_scaled(self.load(record.as_ref(), call), ty);
        let half = projector.apply(&Quark(psi));
        let located =
            record.and_then(|r| Some((r.shape, self.locate_beyond((input, &r), step.into(), Some(projector))?)));
        let Some((shape, (beyond, in_halo, layout))) = located else { return (half, factor) };

        let words = load_words(layout, "load_halo(@, ", &[beyond, in_halo]);
        let (sent, sent_factor) = self.cast_scaled::<12>(Self::decode(shape, &words), ty);
        let choose = |sent, own| self.tape.variable(ty, "@.outside ? @ : @", &[beyond, sent, own]);
        (from_fn(|i| choose(sent[i], half[i])), if factor.is(1.0) { factor } else { choose(sent_factor, factor) })
    }

    fn read<const N: usize>(&mut self, input: Input, component: usize, at: Shift) -> [Sym<'t>; N] {
        let ((reals, factor), ty) = self.load_input(input, component, at);
        reals.map(|real| self.cast(real * factor, ty))
    }

    fn read_output<const N: usize>(&mut self, output: Output, component: usize) -> [Sym<'t>; N] {
        self.notes.borrow_mut().usage.updates = true;
        let (reals, factor) = self.load(self.locate_output(output, component, N).as_ref(), "load_output(");
        reals.map(|real| self.cast(real * factor, self.real()))
    }

    fn write<const N: usize>(&mut self, output: Output, component: usize, reals: [Sym<'t>; N]) {
        let Some(Record { shape, address, .. }) = self.locate_output(output, component, N) else { return };
        let key = format!("(a.keys[{}] + site.layer[#] + {component})", output.0);
        let [key, index] = [key, "site.lexicographic()".into()].map(|word| self.tape.inline(WORD, word, &[]));
        let words = shape.format.record_encode(&reals, key, index);
        store_words(interleave(shape), "if (site.real && site.awake[#]) store(", address, &words);
    }

    fn reduce(&mut self, reduction: Reduction, slot: Slot, value: Sym<'t>) {
        let notes = &mut *self.notes.borrow_mut();
        notes.use_slots(slot, if reduction == Reduction::SliceSums { self.slices() } else { 1 });
        let index = notes.usage.reductions.len();
        notes.usage.reductions.push((reduction, slot));
        self.tape.statement(
            format!("reduce_block<{reduction:?}>(a, site, #, {index}, @);"),
            &[self.cast(value, self.real())],
        );
    }

    fn section(&self, name: impl Display) {
        self.tape.statement(format!("// {}", name.to_string().replace(['\n', '\r', '\\', '@', '#', '$'], " ")), &[]);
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
