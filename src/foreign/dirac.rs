//! A Dirac operator as another program defines it, on that program's arrays.

use super::{Array, ArrayMut, Memory, Transfer};
use crate::{
    Active, AnyDirac, Boundary, Complement, Complex64, Dagger, DiracParameters, Double2, Error, Float4, FormatChoice,
    GaugeField, Kind, LinearOperator, Normal, Result, Scratch, Sites, Solver, SpinorField, Staggered,
    StaggeredParameters, Tolerance, Vector,
    device::Flow,
    order::Normalisation,
    solver::{General, Report, Settings, multi_shift, pack_operator},
};

/// What [`ForeignDirac::apply`] applies. The sites are those of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// M on all sites. On one parity p, the even-odd operator: `M_pp − M_pq M_qq⁻¹ M_qp`, or for staggered quarks
    /// `M† M`.
    Dirac(Sites),
    /// The hop D, with no factor. For one parity, it acts on the other.
    Hop(Sites),
}

/// Which system to solve, and how.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Task {
    /// Those of [`Operator::Dirac`]. On one parity the tolerance is an [overall](Tolerance::Overall) one.
    pub sites: Sites,
    pub tolerance: Tolerance,
    pub settings: Settings,
}

/// Where a solve starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// From zero.
    Zero,
    /// From what the solution's arrays hold.
    Guess,
}

enum AnySolver {
    Full(Box<Solver>),
    OneParity(Box<Solver<General<Complement>>>),
}

/// An operator with the gamma matrices, the normalisation and the phases of a [`Transfer`]'s order. A twisted mass
/// multiplies that order's γ₅, and is μ, not 2κμ. Domain-wall operators keep the library's normalisation and its γ₅.
///
/// The arrays of a call say how many columns there are. It keeps its workspace and its last solver between calls.
pub struct ForeignDirac {
    transfer: Transfer,
    /// In the library's conventions.
    dirac: AnyDirac,
    complement: Complement,
    scratch: Scratch,
    solver: Option<(Task, AnySolver)>,
    /// The operator of the last solve for many shifts.
    shifted: Option<(Settings, ByFormat)>,
}

impl ForeignDirac {
    /// The operator on a gauge field. For new links, make a new one.
    pub fn new(transfer: &Transfer, gauge: &GaugeField, parameters: impl Into<DiracParameters>) -> Result<Self> {
        let mut parameters = parameters.into();
        transfer.require_same("their operators", &parameters)?;
        if let DiracParameters::Wilson(wilson) = &mut parameters {
            wilson.mu *= transfer.order().basis.gamma5_sign();
        }
        Self::wrap(transfer, parameters.build(gauge)?)
    }

    /// A staggered operator with the caller's fat and long links, in the place of the parameters' improvement.
    pub fn from_links(
        transfer: &Transfer,
        (fat, long): (&GaugeField, Option<&GaugeField>),
        parameters: &StaggeredParameters,
    ) -> Result<Self> {
        transfer.require_same("their operators", &(parameters, long.is_some()))?;
        let dirac = Staggered::from_links(fat, long, parameters.mass, parameters.boundaries)?;
        Self::wrap(transfer, AnyDirac::Staggered(dirac))
    }

    fn wrap(transfer: &Transfer, dirac: AnyDirac) -> Result<Self> {
        transfer.require_suits(dirac.links())?;
        let (order, boundaries) = (transfer.order(), dirac.parameters().boundaries());
        let agrees = |axis: usize| (boundaries[axis].phase() - Complex64::cis(order.angles[axis])).norm() < 1e-13;
        let requirement =
            "that of the operator's boundaries, along the axes where the order spreads them or its links hold them";
        let counts = |&axis: &usize| {
            order.spread[axis] || order.links_have_angles && !matches!(boundaries[axis], Boundary::Open(_))
        };
        let valid = (0..4).filter(counts).all(agrees);
        Error::require(valid, "the order's list of angles", order.angles, requirement)?;
        let (complement, scratch) = (dirac.complement(), Scratch::default());
        Ok(Self { transfer: transfer.clone(), dirac, complement, scratch, solver: None, shifted: None })
    }

    /// What moves its arrays.
    pub fn transfer(&self) -> &Transfer {
        &self.transfer
    }

    /// The operator in the library's conventions.
    pub fn dirac(&self) -> &AnyDirac {
        &self.dirac
    }

    /// What a column holds.
    pub fn kind(&self) -> Kind {
        self.dirac.parameters().kind()
    }

    /// The default settings for it and its device.
    pub fn settings(&self) -> Settings {
        Settings::for_dirac(self.transfer.device(), self.dirac.parameters())
    }

    /// Frees the workspace and the solver.
    pub fn release(&mut self) {
        (self.complement, self.scratch) = (self.dirac.complement(), Scratch::default());
        (self.solver, self.shifted) = (None, None);
        self.transfer.reorderer().release();
    }

    /// `out = operator ψ`, or with its adjoint.
    pub fn apply(&mut self, operator: Operator, dagger: Dagger, out: &mut [ArrayMut], psi: &[Array]) -> Result<()> {
        let (to, from) = match operator {
            Operator::Hop(sites @ (Sites::Even | Sites::Odd)) => (sites, sites.parities()[0].other().into()),
            Operator::Hop(sites) | Operator::Dirac(sites) => (sites, sites),
        };
        self.transfer.require_same("what they apply", &(operator, dagger))?;
        let (psi, layers) = self.take_in(from, psi, (out, 1))?;
        let mut result = self.scratch.take(&psi, to)?;
        match operator {
            Operator::Hop(_) => self.dirac.hop(&mut result, &psi, dagger),
            Operator::Dirac(Sites::All) => self.dirac.apply(&mut result, &psi, dagger),
            Operator::Dirac(_) => self.complement.apply_to(&mut result, &psi, dagger, Active::ALL),
        }?;
        let scale = if let Operator::Dirac(sites) = operator { self.factor(sites) } else { 1.0 };
        self.transfer.quarks(Flow::Export(&result), &layers, scale)?;
        [psi, result].into_iter().for_each(|field| self.scratch.give(field));
        Ok(())
    }

    /// Solves for [`Operator::Dirac`]. After [`Error::NotConverged`], `x` holds the best solution that was found.
    pub fn solve(&mut self, task: &Task, x: &mut [ArrayMut], b: &[Array], start: Start) -> Result<Report> {
        self.transfer.require_same("their solves", &(task, start))?;
        let ((b, layers), factor) = (self.take_in(task.sites, b, (x, 1))?, self.factor(task.sites));
        let mut guess = (start == Start::Guess).then(|| self.scratch.take(&b, task.sites)).transpose()?;
        if let Some(guess) = &mut guess {
            self.transfer.quarks(Flow::Import(guess.as_output()), &layers, factor)?;
        }
        let (source, from) = (b.assume_f64(), guess.as_ref().map(Vector::assume_f64));
        let solved = match (self.kept_solver(task)?, from) {
            (AnySolver::Full(solver), None) => solver.solve(source),
            (AnySolver::Full(solver), Some(guess)) => solver.solve_from(source, guess),
            (AnySolver::OneParity(solver), None) => solver.solve(source),
            (AnySolver::OneParity(solver), Some(guess)) => solver.solve_from(source, guess),
        };
        guess.into_iter().chain([b]).for_each(|field| self.scratch.give(field));
        self.give_out(&solved, &layers, factor.recip())?;
        solved.map(|(_, report)| report)
    }

    /// The solver that [`Self::solve`] keeps for a task on all sites. It takes fields, in the library's conventions.
    pub fn solver(&mut self, task: &Task) -> Result<&mut Solver> {
        match self.kept_solver(task)? {
            AnySolver::Full(solver) => Ok(solver),
            AnySolver::OneParity(_) => Err(Error::SitesMismatch { held: task.sites, needed: Sites::All }),
        }
    }

    /// Solves `(A† A + σ) x = b` for each shift σ, as [`multi_shift`] does. A is [`Operator::Dirac`], except that the
    /// staggered even-odd operator stands for `A† A` itself. `x` is `[shift][column]`, and after
    /// [`Error::ShiftsNotConverged`] holds the best solutions that were found.
    pub fn solve_shifts(
        &mut self,
        task: &Task,
        shifts: &[f64],
        x: &mut [ArrayMut],
        b: &[Array],
    ) -> Result<Vec<Report>> {
        let Task { sites, tolerance, settings } = *task;
        self.transfer.require_same("their solves", &(task, shifts))?;
        Error::require(!shifts.is_empty(), "the number of shifts", 0, "positive")?;
        let (b, layers) = self.take_in(sites, b, (x, shifts.len()))?;
        let is_normal = sites != Sites::All && self.kind() == Kind::Colours;
        let factor = self.factor(sites).powi(if is_normal { 1 } else { 2 });
        let kept = self.shifted.take().filter(|(made_for, _)| *made_for == settings).map(|(_, operator)| operator);
        let operator = kept.map_or_else(|| ByFormat::new(&self.dirac, settings), Ok)?;
        let operator = &mut self.shifted.insert((settings, operator)).1;
        let (ours, source): (Vec<_>, _) = (shifts.iter().map(|shift| shift / factor).collect(), b.assume_f64());
        let solved = match is_normal {
            true => multi_shift(operator, source, &ours, tolerance, settings),
            false => multi_shift(Normal::new(operator), source, &ours, tolerance, settings),
        };
        let mut outputs = layers.chunks(b.shape().planes());
        self.scratch.give(b);
        match solved {
            Ok(solutions) => (solutions.into_iter().zip(outputs))
                .map(|((x, report), to)| self.transfer.quarks(Flow::Export(&x), to, factor.recip()).map(|()| report))
                .collect(),
            Err(Error::ShiftsNotConverged(mut failure)) => {
                failure
                    .results
                    .iter()
                    .zip(&mut outputs)
                    .try_for_each(|(x, to)| self.give_out(x, to, factor.recip()))?;
                failure.shift *= factor;
                Err(Error::ShiftsNotConverged(failure))
            }
            Err(error) => Err(error),
        }
    }

    /// The caller's [`Operator::Dirac`] over the library's operator, or over its [`Complement`].
    fn factor(&self, sites: Sites) -> f64 {
        let (order, is_full) = (self.transfer.order(), sites == Sites::All);
        match (&self.dirac, order.normalisation) {
            (AnyDirac::Wilson(dirac), Normalisation::Mass) if !is_full => dirac.parameters().diagonal(),
            (AnyDirac::Wilson(dirac), Normalisation::Kappa) if is_full => dirac.parameters().diagonal().recip(),
            (AnyDirac::Staggered(_), _) => order.staggered_factor.powi(if is_full { 1 } else { 2 }),
            _ => 1.0,
        }
    }

    /// An input as a field, and the layers of the outputs, which hold so many times as much.
    fn take_in(
        &mut self,
        sites: Sites,
        input: &[Array],
        (outputs, times): (&[ArrayMut], usize),
    ) -> Result<(Vector, Vec<Memory>)> {
        let (transfer, kind) = (&self.transfer, self.kind());
        let from = transfer.layers(kind, sites, input.iter().map(|array| array.0), None)?;
        let to = transfer.layers(kind, sites, outputs.iter().map(|array| array.0), Some(times * from.len()))?;
        let shape = kernels::Shape { kind, format: Double2.any(), columns: from.len() / kind.layers() };
        let mut field = self.scratch.take_shaped(shape, self.dirac.links(), sites)?;
        transfer.quarks(Flow::Import(field.as_output()), &from, 1.0).map(|()| (field, to))
    }

    /// Exports a solution, or the best that a failure holds.
    fn give_out(&self, solved: &Result<(SpinorField, Report)>, layers: &[Memory], scale: f64) -> Result<()> {
        match solved {
            Ok((x, _)) => self.transfer.quarks(Flow::Export(x), layers, scale),
            Err(Error::NotConverged(failure)) => self.transfer.quarks(Flow::Export(&failure.solution), layers, scale),
            Err(_) => Ok(()),
        }
    }

    fn kept_solver(&mut self, task: &Task) -> Result<&mut AnySolver> {
        let kept = self.solver.take().filter(|(made_for, _)| made_for == task).map(|(_, solver)| solver);
        let solver = kept.map_or_else(|| self.new_solver(task), Ok)?;
        Ok(&mut self.solver.insert((*task, solver)).1)
    }

    fn new_solver(&self, &Task { sites, tolerance, settings }: &Task) -> Result<AnySolver> {
        if sites == Sites::All {
            return Ok(AnySolver::Full(Solver::with_settings(&self.dirac, tolerance, settings)?.into()));
        }
        settings.require_suits(&self.dirac)?;
        let precise = self.dirac.precise()?;
        let solver = Solver::for_operator(precise.complement(), tolerance, settings)?;
        let sloppy = pack_operator(&precise, &settings, settings.compression)?;
        Ok(AnySolver::OneParity(solver.with_sloppy(sloppy.complement()).into()))
    }
}

/// An operator for fields in f64, and a cheaper one for the others. The sites of the fields choose its form.
struct ByFormat([(Complement, AnyDirac); 2]);

impl ByFormat {
    fn new(dirac: &AnyDirac, settings: Settings) -> Result<Self> {
        let precise = dirac.precise()?;
        let sloppy = pack_operator(&precise, &Settings { inner: Float4.any(), ..settings }, settings.compression)?;
        Ok(Self([precise, sloppy].map(|dirac| (dirac.complement(), dirac))))
    }
}

impl LinearOperator for ByFormat {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, active: Active) -> Result<()> {
        let (complement, full) = &mut self.0[usize::from(x.format() != Double2.any())];
        if x.sites() == Sites::All { full.apply(out, x, dagger) } else { complement.apply_to(out, x, dagger, active) }
    }
}
