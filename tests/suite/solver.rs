//! The faults that solvers are known for. Residuals are recomputed by the reference.

use crate::common::*;
use quarkstream::{
    solver::{Cause, Failure, Method, Report, Settings},
    *,
};
use std::f64::consts::PI;

on_both_devices!(
    zero_sources_give_zero_solutions,
    the_scale_of_a_source_changes_nothing,
    a_reused_solver_remembers_nothing,
    columns_that_finish_early_stop,
    an_unreachable_tolerance_stagnates_with_the_best_solution,
    critical_masses_converge_or_stagnate,
    the_iteration_limit_is_kept,
    heavy_quarks_are_right_on_every_slice,
);

pub const MASS: Mass = Mass::Bare(-0.2);
pub const TOLERANCE: f64 = 1e-10;

pub struct Problem {
    pub lattice: Lattice,
    pub links: HostGauge,
    pub dirac: Wilson,
}

impl Problem {
    pub fn new(device: &Device, mass: Mass) -> Self {
        let lattice = lattice([4, 4, 4, 6]);
        let links = random::gauge(lattice, 0.5, 1).unwrap();
        Self { lattice, dirac: wilson(device, &links, mass), links }
    }

    fn solver(&self, tolerance: f64, method: Method, inner: AnyFormat, polynomial: usize) -> Solver {
        let mut settings = Settings::for_device(self.dirac.links().device());
        (settings.method, settings.inner, settings.polynomial) = (method, inner, polynomial);
        Solver::with_settings(&self.dirac, Tolerance::Relative(tolerance), settings).unwrap()
    }

    /// Each method, with and without a polynomial, in a variety of formats.
    fn solvers(&self, tolerance: f64) -> Vec<Solver> {
        let choices = [
            (Method::Bicgstab, Half8.any(), 8),
            (Method::Bicgstab, Double2.any(), 0),
            (Method::Bicgstab, Short4.any().stochastic(), 3),
            (Method::NormalCg, Half8.any(), 0),
            (Method::NormalCg, Float4.any(), 2),
            (Method::Gcr(5), Half8.any(), 4),
            (Method::Gcr(3), Float4.any(), 0),
        ];
        choices.map(|(method, inner, polynomial)| self.solver(tolerance, method, inner, polynomial)).into()
    }

    pub fn solve(&self, solver: &mut Solver, b: &[&[Spinor]]) -> Result<(Vec<Vec<Spinor>>, Report)> {
        let (x, report) = solver.solve(&upload(self.dirac.links().device(), self.lattice, b))?;
        Ok(((0..b.len()).map(|column| x.download(column).unwrap()).collect(), report))
    }

    pub fn residual(&self, x: &[Spinor], b: &[Spinor]) -> f64 {
        let exact = reference::Wilson::with_parameters(&self.links, *self.dirac.parameters());
        reference::relative_error(&exact.apply(x, Dagger::No).unwrap(), b)
    }
}

pub fn failure<T>(result: Result<T>) -> Box<Failure> {
    match result {
        Err(Error::NotConverged(failure)) => failure,
        Err(error) => panic!("{error}"),
        Ok(_) => panic!("this should not have converged"),
    }
}

fn zero_sources_give_zero_solutions(device: &Device) {
    let problem = Problem::new(device, MASS);
    let (full, lattice) = (noise(problem.lattice, 1), problem.lattice);
    let zero = scaled(&full, 0.0);
    let [even, odd] = Parity::BOTH.map(|parity| -> Vec<_> {
        (0..full.len()).map(|i| if Parity::of(lattice.coordinates(i)) == parity { full[i] } else { zero[i] }).collect()
    });
    for mut solver in problem.solvers(TOLERANCE) {
        let (x, report) = problem.solve(&mut solver, &[&zero, &zero, &zero]).unwrap();
        assert!(x[0] == zero && report.iterations == 0 && report.true_residual == 0.0);

        let (x, report) = problem.solve(&mut solver, &[&zero, &even, &odd]).unwrap();
        assert!(x[0] == zero && report.columns[0].iterations == 0);
        for (column, b) in [(1, &even), (2, &odd)] {
            let residual = problem.residual(&x[column], b);
            assert!(residual <= TOLERANCE && (residual / report.columns[column].true_residual - 1.0).abs() < 1e-3);
        }
    }
}

fn the_scale_of_a_source_changes_nothing(device: &Device) {
    let problem = Problem::new(device, MASS);
    let b = noise(problem.lattice, 1);
    let every_format = AnyFormat::BUILT_IN.map(|inner| problem.solver(TOLERANCE, Method::Bicgstab, inner, 0));
    for mut solver in problem.solvers(TOLERANCE).into_iter().chain(every_format) {
        let (x, report) = problem.solve(&mut solver, &[&b]).unwrap();
        for factor in [-700, -300, -60, 60, 300, 700].map(|exponent| 2f64.powi(exponent)) {
            let (scaled_x, scaled_report) = problem.solve(&mut solver, &[&scaled(&b, factor)]).unwrap();
            assert_eq!(scaled_report.columns, report.columns);
            assert!(scaled_x[0] == scaled(&x[0], factor));
        }
    }
}

fn a_reused_solver_remembers_nothing(device: &Device) {
    let problem = Problem::new(device, MASS);
    let (a, b) = (noise(problem.lattice, 1), noise(problem.lattice, 2));
    for mut solver in problem.solvers(TOLERANCE) {
        let [first, _, third] = [&a, &b, &a].map(|source| problem.solve(&mut solver, &[source]).unwrap().0);
        assert!(first == third);
    }
}

fn columns_that_finish_early_stop(device: &Device) {
    let problem = Problem::new(device, MASS);
    let psi = noise(problem.lattice, 1);
    let b = upload(device, problem.lattice, &[&psi, &psi, &psi]);
    let mut solver = problem.solver(TOLERANCE, Method::Bicgstab, Half8.any(), 0);
    let (mut guess, _) = solver.solve(&b).unwrap();
    guess.axpy(&[1e-8, 1.0, 0.0].map(Complex64::from), &b).unwrap();
    let (_, report) = solver.solve_from(&b, &guess).unwrap();
    let iterations: Vec<_> = report.columns.iter().map(|column| column.iterations).collect();
    assert!(iterations[0] > 0 && iterations[0] < iterations[1] / 2 && iterations[2] == 0, "{iterations:?}");
    assert_eq!(report.trace.iter().map(|row| row.columns).sum::<usize>(), iterations.iter().sum::<usize>());
}

fn an_unreachable_tolerance_stagnates_with_the_best_solution(device: &Device) {
    let problem = Problem::new(device, MASS);
    let b = noise(problem.lattice, 1);
    for mut solver in problem.solvers(1e-20) {
        let failure = failure(problem.solve(&mut solver, &[&b]));
        assert!(failure.to_string().contains("stagnated"), "{failure}");
        assert!(failure.report.iterations < 1000, "{failure}");
        assert!(
            failure.report.true_residual < 1e-14
                && problem.residual(&failure.solution.download(0).unwrap(), &b) < 1e-14
        );
    }
}

fn critical_masses_converge_or_stagnate(device: &Device) {
    let mut problems = Vec::from([0.17, 0.2].map(|kappa| Problem::new(device, Mass::Kappa(kappa))));
    // Massless and periodic on unit links, the operator is singular.
    let Problem { lattice, .. } = problems[0];
    let links = random::gauge(lattice, 0.0, 0).unwrap();
    let singular =
        Wilson::new(&GaugeField::upload(device, &links).unwrap(), Mass::Bare(0.0)).time_boundary(Boundary::Periodic);
    problems.push(Problem { lattice, links, dirac: singular.build().unwrap() });

    let b = noise(lattice, 1);
    for (index, problem) in problems.iter().enumerate() {
        for mut solver in problem.solvers(TOLERANCE).into_iter().step_by(3) {
            match problem.solve(&mut solver, &[&b]) {
                Ok((x, _)) => assert!(index < 2 && problem.residual(&x[0], &b) <= 1.001 * TOLERANCE),
                result => {
                    let failure = failure(result);
                    assert!(failure.cause == Cause::Stagnated && failure.report.applications < 40_000, "{failure}");
                    assert!(failure.report.true_residual < 1.5, "{failure}");
                }
            }
        }
    }
}

fn the_iteration_limit_is_kept(device: &Device) {
    let problem = Problem::new(device, MASS);
    let b = noise(problem.lattice, 1);
    let mut settings = Settings::for_device(device);
    settings.max_iterations = 7;
    let mut solver = Solver::with_settings(&problem.dirac, Tolerance::Relative(TOLERANCE), settings).unwrap();
    let Failure { cause, solution, report, .. } = *failure(problem.solve(&mut solver, &[&b]));
    assert_eq!((cause, report.iterations), (Cause::IterationLimit, 7));
    assert!((problem.residual(&solution.download(0).unwrap(), &b) / report.true_residual - 1.0).abs() < 1e-9);
}

#[test]
fn an_interrupted_solver_can_be_used_again() {
    let (device, asked) = (Device::cpu().unwrap(), std::sync::atomic::AtomicUsize::new(0));
    device.interrupt_when(move || asked.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 5).unwrap();
    let problem = Problem::new(&device, MASS);
    let (b, new) = (noise(problem.lattice, 1), || problem.solver(TOLERANCE, Method::Bicgstab, Float4.any(), 2));
    let mut solver = new();
    assert!(matches!(problem.solve(&mut solver, &[&b]), Err(Error::Interrupted)));
    assert_eq!(problem.solve(&mut solver, &[&b]).unwrap().0, problem.solve(&mut new(), &[&b]).unwrap().0);
}

/// The free correlator, from the closed form in time of the propagator at each spatial momentum. Nothing cancels in
/// it, so it is accurate where it is tiny.
fn free_correlator(mass: f64, [space, slices]: [usize; 2]) -> Vec<f64> {
    let at_momentum = |index: usize, t: usize| {
        let p =
            [index % space, index / space % space, index / space / space].map(|n| 2.0 * PI * n as f64 / space as f64);
        let sines: f64 = p.iter().map(|p| p.sin().powi(2)).sum();
        let m = 1.0 + mass + p.iter().map(|p| 1.0 - p.cos()).sum::<f64>();
        let energy = ((1.0 + m * m + sines) / (2.0 * m)).acosh();
        let norm = 2.0 * m * energy.sinh() * (1.0 + (-energy * slices as f64).exp());
        let [ahead, behind] = [t, slices - t].map(|distance| (-energy * distance as f64).exp() / norm);
        let (contact, step) = if t == 0 { (0.5 / m, 0.0) } else { (0.0, 1.0) };
        let scalar = (m - energy.cosh()) * (ahead - behind) + contact;
        12.0 * (scalar.powi(2) + sines * (ahead - behind).powi(2) + step * (energy.sinh() * (ahead + behind)).powi(2))
    };
    let momenta = space.pow(3);
    (0..slices).map(|t| (0..momenta).map(|index| at_momentum(index, t)).sum::<f64>() / momenta as f64).collect()
}

fn heavy_quarks_are_right_on_every_slice(device: &Device) {
    let lattice = lattice([4, 4, 4, 64]);
    let pion = |links: &HostGauge, mass, site, tolerance| {
        let mut solver = Solver::new(&wilson(device, links, Mass::Bare(mass)), Tolerance::Relative(tolerance)).unwrap();
        solver.propagator(&Source::point(site)).unwrap().0.pion_correlator().unwrap()
    };
    let assert_agree = |got: Vec<f64>, wanted: Vec<f64>| {
        assert!(wanted[32] < 1e-18 * wanted[0]);
        for t in 0..64 {
            assert!((got[t] / wanted[t] - 1.0).abs() < 1e-6, "at t = {t}, {} is not {}", got[t], wanted[t]);
        }
    };
    let (free, rough) = (random::gauge(lattice, 0.0, 0).unwrap(), random::gauge(lattice, 0.5, 1).unwrap());
    for site in [[0, 0, 0, 0], [1, 0, 0, 0]] {
        for mass in [1.0, 20.0] {
            assert_agree(pion(&free, mass, site, TOLERANCE), free_correlator(mass, [4, 64]));
        }
        assert_agree(pion(&rough, 1.0, site, TOLERANCE), pion(&rough, 1.0, site, 1e-14));
    }
}
