//! The faults that solvers are known for. Residuals are recomputed by the reference.

use crate::common::*;
use quarkstream::{
    solver::{Cause, Failure, Krylov, Method, Report, Settings},
    *,
};
use std::f64::consts::PI;

on_both_devices!(
    zero_sources_give_zero_solutions,
    the_scale_of_a_source_changes_nothing,
    a_reused_solver_remembers_nothing,
    a_column_does_not_depend_on_its_batch,
    an_unreachable_tolerance_stagnates_with_the_best_solution,
    critical_masses_converge_or_stagnate,
    the_iteration_limit_is_kept,
    heavy_quarks_are_right_on_every_slice,
    krylov_takes_any_operator,
);

const MASS: Mass = Mass::Bare(-0.2);
const TOLERANCE: f64 = 1e-10;

struct Problem {
    lattice: Lattice,
    links: HostGauge,
    dirac: Wilson,
}

impl Problem {
    fn new(device: &Device, mass: Mass) -> Self {
        let lattice = lattice([4, 4, 4, 6]);
        let links = random::gauge(lattice, 0.5, 1).unwrap();
        Self { lattice, dirac: wilson(device, &links, mass), links }
    }

    /// Each method in each inner format.
    fn solvers(&self, tolerance: f64) -> Vec<Solver> {
        let solver = |method, inner| {
            let mut settings = Settings::for_device(self.dirac.links().device());
            (settings.method, settings.inner) = (method, inner);
            Solver::with_settings(&self.dirac, Tolerance::Relative(tolerance), settings).unwrap()
        };
        AnyFormat::BUILT_IN
            .into_iter()
            .flat_map(|inner| [solver(Method::Bicgstab, inner), solver(Method::Cg, inner)])
            .collect()
    }

    fn solve(&self, solver: &mut Solver, b: &[&[Spinor]]) -> Result<(Vec<Vec<Spinor>>, Report)> {
        let (x, report) = solver.solve(&upload(self.dirac.links().device(), self.lattice, b))?;
        Ok(((0..b.len()).map(|column| x.download(column).unwrap()).collect(), report))
    }

    fn residual(&self, x: &[Spinor], b: &[Spinor]) -> f64 {
        true_residual(&self.links, self.dirac.mass(), x, b)
    }
}

fn failure<T>(result: Result<T>) -> Box<Failure> {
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
    for mut solver in problem.solvers(TOLERANCE) {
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

fn a_column_does_not_depend_on_its_batch(device: &Device) {
    let problem = Problem::new(device, MASS);
    let [a, b, c] = [1, 2, 3].map(|seed| noise(problem.lattice, seed));
    for mut solver in problem.solvers(TOLERANCE) {
        let (alone, _) = problem.solve(&mut solver, &[&b]).unwrap();
        assert!(problem.solve(&mut solver, &[&a, &b, &c]).unwrap().0[1] == alone[0]);
    }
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
    let mut problems = Vec::from([0.16, 0.18, 0.2, 0.25].map(|kappa| Problem::new(device, Mass::Kappa(kappa))));
    // Massless and periodic on unit links, the operator is singular.
    let Problem { lattice, .. } = problems[0];
    let links = random::gauge(lattice, 0.0, 0).unwrap();
    let singular =
        Wilson::new(&GaugeField::upload(device, &links).unwrap(), Mass::Bare(0.0)).time_boundary(Boundary::Periodic);
    problems.push(Problem { lattice, links, dirac: singular.build().unwrap() });

    let b = noise(lattice, 1);
    for (index, problem) in problems.iter().enumerate() {
        for mut solver in problem.solvers(TOLERANCE) {
            match problem.solve(&mut solver, &[&b]) {
                Ok((x, _)) => assert!(index < 4 && problem.residual(&x[0], &b) <= 1.001 * TOLERANCE),
                result => {
                    let failure = failure(result);
                    assert!(failure.cause == Cause::Stagnated && failure.report.iterations < 20_000, "{failure}");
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

/// `M + 0.3 i`, which computes every column whether it is active or not.
struct Shifted(Wilson);

impl LinearOperator for Shifted {
    fn apply_to(
        &mut self,
        out: &mut SpinorField<AnyFormat>,
        x: &SpinorField<AnyFormat>,
        dagger: Dagger,
        _: Active,
    ) -> Result<()> {
        self.0.apply(out, x, dagger)?;
        out.axpy(&[Complex64::new(0.0, if dagger == Dagger::Yes { -0.3 } else { 0.3 })], x)
    }
}

fn krylov_takes_any_operator(device: &Device) {
    let problem = Problem::new(device, MASS);
    let b = upload(device, problem.lattice, &[&noise(problem.lattice, 1), &noise(problem.lattice, 2)]);
    let [mut precise, mut sloppy] = [(); 2].map(|()| Shifted(problem.dirac.clone()));
    for method in [Method::Bicgstab, Method::Cg] {
        let mut settings = Settings::for_device(device);
        settings.method = method;
        let (mut x, mut residual) = (b.zeros_like(Double2).unwrap(), b.zeros_like(Double2).unwrap());
        let targets = [1e-3, 1e-9];
        let outcomes = Krylov::new(settings).unwrap().solve(&mut precise, &mut sloppy, &mut x, &b, &targets).unwrap();
        assert!(outcomes[0].iterations < outcomes[1].iterations);
        precise.apply_to(residual.as_any_mut(), x.as_any(), Dagger::No, Active::ALL).unwrap();
        residual.axpy(&[-Complex64::ONE], &b).unwrap();
        assert!(residual.norm_sqr().unwrap().iter().zip(targets).all(|(norm_sqr, target)| norm_sqr.sqrt() <= target));
    }
}
