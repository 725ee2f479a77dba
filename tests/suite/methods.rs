//! Solver settings, other operators and many shifts. Residuals are recomputed by the reference.

use crate::{
    common::*,
    solver::{MASS, Problem, TOLERANCE, failure},
};
use quarkstream::{reference::relative_error, solver::*, *};

on_both_devices!(
    every_site_term_is_solved,
    a_low_precision_that_fails_is_left_behind,
    a_guess_is_used_and_checked,
    a_split_batch_gives_each_column_its_solution,
    the_trace_follows_the_solve,
    each_part_has_its_own_format,
    any_operator_is_solved,
    every_shift_meets_the_tolerance,
);

fn solver(problem: &Problem, change: impl FnOnce(&mut Settings)) -> Result<Solver> {
    let mut settings = Settings::for_dirac(problem.dirac.links().device(), problem.dirac.parameters());
    change(&mut settings);
    Solver::with_settings(&problem.dirac, Tolerance::Relative(TOLERANCE), settings)
}

fn every_site_term_is_solved(device: &Device) {
    let lattice = lattice([4, 4, 4, 6]);
    let links = random::gauge(lattice, 0.5, 1).unwrap();
    let gauge = GaugeField::upload(device, &links).unwrap();
    let start = || Wilson::new(&gauge, Mass::Bare(0.1));
    let open = || start().time_boundary(Boundary::Open([1.1, 0.8]));
    for builder in [
        open(),
        start().clover(1.5).clover_format(Short4),
        start().twisted_mass(30.0),
        start().twisted_mass(0.2).doublet(0.1),
        open().clover(1.2).spatial_clover(0.7).spatial_hop(0.5).twisted_mass(-0.2).doublet(0.3),
    ] {
        let dirac = builder.build().unwrap();
        let flavours: Vec<_> = (0..dirac.kind().layers()).map(|flavour| noise(lattice, flavour as u64)).collect();
        let kind = if flavours.len() == 1 { Kind::Spinor } else { Kind::Doublet };
        let mut b = SpinorField::of_kind(kind, device, lattice, Sites::All, 1, Double2).unwrap();
        b.upload(&flavours).unwrap();
        let (x, report) = Solver::new(&dirac, Tolerance::Relative(TOLERANCE)).unwrap().solve(&b).unwrap();
        let x: Vec<_> = (0..flavours.len()).flat_map(|flavour| x.download(flavour).unwrap()).collect();
        let applied = reference::Wilson::with_parameters(&links, *dirac.parameters()).apply(&x, Dagger::No).unwrap();
        let residual = relative_error(&applied, &flavours.concat());
        assert!(
            residual <= TOLERANCE && (residual / report.true_residual - 1.0).abs() < 1e-2,
            "{:?}",
            dirac.parameters()
        );
        assert!(report.escalations.is_empty());
    }

    assert_refused(start().twisted_mass(0.0).doublet(4.1).build(), "singular");
    let unit = GaugeField::upload(device, &random::gauge(lattice, 0.0, 1).unwrap()).unwrap();
    assert_refused(Wilson::new(&unit, Mass::Bare(0.0)).clover(1.0).doublet(4.0).build(), "singular");
    assert_refused(start().clover(f64::NAN).build(), "csw");
    assert_refused(start().boundaries([Boundary::Open([1.0; 2]); 4]).build(), "in space");
    let mut solver = Solver::new(&start().doublet(0.1).build().unwrap(), Tolerance::Relative(TOLERANCE)).unwrap();
    assert_refused(solver.solve(&upload(device, lattice, &[&noise(lattice, 1)])), "doublets");
    let mut solver = Solver::new(&open().build().unwrap(), Tolerance::Relative(TOLERANCE)).unwrap();
    assert_refused(solver.propagator(&Source::point([0; 4])), "open boundaries");
}

fn a_low_precision_that_fails_is_left_behind(device: &Device) {
    // Nearly free, nearly massless and periodic: the solution is 1e5 times its source, which fp16 cannot hold.
    let (lattice, mass) = (lattice([4, 4, 4, 6]), Mass::Bare(1e-5));
    let links = random::gauge(lattice, 0.0, 0).unwrap();
    let dirac = Wilson::new(&GaugeField::upload(device, &links).unwrap(), mass).time_boundary(Boundary::Periodic);
    let (problem, b) = (Problem { lattice, links, dirac: dirac.build().unwrap() }, noise(lattice, 1));
    let beyond_critical = Problem::new(device, Mass::Kappa(0.25));
    for polynomial in [0, 8] {
        let solver = |problem: &Problem, escalate| {
            solver(problem, |s| (s.inner, s.polynomial, s.escalate) = (Half8.any(), polynomial, escalate))
        };
        let (x, report) = problem.solve(&mut solver(&problem, true).unwrap(), &[&b]).unwrap();
        assert_eq!(report.escalations[0].to.inner, Float4.any());
        assert!(problem.residual(&x[0], &b) <= 1.01 * TOLERANCE);

        let failure = failure(problem.solve(&mut solver(&problem, false).unwrap(), &[&b]));
        let residual = problem.residual(&failure.solution.download(0).unwrap(), &b);
        assert!(residual <= 1.0 + 1e-12 && (residual / failure.report.true_residual - 1.0).abs() < 1e-6, "{failure}");

        // There the eigenvalues surround zero, and only the normal equations work.
        let (x, report) = beyond_critical.solve(&mut solver(&beyond_critical, true).unwrap(), &[&b]).unwrap();
        assert!(beyond_critical.residual(&x[0], &b) <= TOLERANCE);
        assert_eq!(report.escalations.last().unwrap().to.method, Method::NormalCg);
    }
}

fn a_guess_is_used_and_checked(device: &Device) {
    let problem = Problem::new(device, MASS);
    let (psi, mut solver) = (noise(problem.lattice, 1), solver(&problem, |_| {}).unwrap());
    let field = |factors: [f64; 3]| {
        upload(device, problem.lattice, &factors.map(|f| scaled(&psi, f)).each_ref().map(Vec::as_slice))
    };
    let b = field([1e40, 1.0, 0.0]);
    let (x, from_zero) = solver.solve(&b).unwrap();
    assert_eq!(solver.solve_from(&b, &x).unwrap().1.iterations, 0);

    let mut near = x.convert(Double2).unwrap();
    near.axpy(&[Complex64::ONE], &field([1e33, 1e20, 1.0])).unwrap();
    let (x, report) = solver.solve_from(&b, &near).unwrap();
    assert!(report.columns[0].iterations < from_zero.columns[0].iterations);
    assert!(problem.residual(&x.download(1).unwrap(), &psi) <= TOLERANCE && x.norm_sqr().unwrap()[2] == 0.0);
    assert_refused(solver.solve_from(&b, &field([1.0, f64::NAN, 1.0])), "initial guess");
    assert_refused(solver.solve_from(&b, &upload(device, problem.lattice, &[&psi])), "batch");
}

fn a_split_batch_gives_each_column_its_solution(device: &Device) {
    let problem = Problem::new(device, MASS);
    let sources: Vec<_> = (0..5).map(|seed| noise(problem.lattice, seed)).collect();
    let mut solver = solver(&problem, |settings| settings.batch = Some(3)).unwrap();
    let (x, report) = problem.solve(&mut solver, &sources.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap();
    assert_eq!((report.batch, report.columns.len(), report.trace.last().unwrap().first_column), (3, 5, 3));
    assert!(x.iter().zip(&sources).all(|(x, b)| problem.residual(x, b) <= TOLERANCE));
}

fn the_trace_follows_the_solve(device: &Device) {
    let problem = Problem::new(device, MASS);
    let b = noise(problem.lattice, 1);
    let run = |updates, delta| {
        let mut solver = solver(&problem, |s| (s.updates, s.delta, s.polynomial) = (updates, delta, 0)).unwrap();
        problem.solve(&mut solver, &[&b]).unwrap().1
    };
    let report = run(Updates::Reliable, 0.1);
    assert_eq!((report.trace.len(), report.applications), (report.iterations, 2 * report.iterations));
    assert!(report.trace.windows(2).all(|rows| rows[0].bytes < rows[1].bytes && rows[0].time <= rows[1].time));
    let updates: Vec<_> =
        report.trace.iter().filter_map(|row| Some(row.true_residual? / row.iterated_residual)).collect();
    assert_eq!(updates.len(), report.columns[0].updates);
    assert!(updates.iter().all(|ratio| (ratio - 1.0).abs() < 0.1), "{updates:?}");
    assert!((report.trace.last().unwrap().true_residual.unwrap() / report.true_residual - 1.0).abs() < 1e-3);

    assert!(run(Updates::Reliable, 0.01).columns[0].updates < updates.len());
    assert_ne!(run(Updates::DefectCorrection, 0.1).true_residual, report.true_residual);
}

fn each_part_has_its_own_format(device: &Device) {
    let mut problem = Problem::new(device, Mass::Bare(0.3));
    problem.dirac = Wilson::new(problem.dirac.links(), Mass::Bare(0.3)).clover(1.0).build().unwrap();
    let b = noise(problem.lattice, 1);
    let changes: [fn(&mut Settings); 6] = [
        |_| {},
        |settings| settings.links = Some(Char4.any()),
        |settings| settings.compression = Some(Compression::Rows8),
        |settings| settings.clover = Some(Bfloat8.any()),
        |settings| settings.accumulator = Some(Fixed20.any()),
        |settings| settings.inner = Stochastic(Short4).any(),
    ];
    let solutions =
        changes.map(|change| problem.solve(&mut solver(&problem, change).unwrap(), &[&b]).unwrap().0.remove(0));
    assert!(solutions.iter().all(|x| problem.residual(x, &b) <= TOLERANCE));
    assert!(solutions[1..].iter().all(|x| *x != solutions[0]));

    let large = HostGauge::from_fn(problem.lattice.dims(), |site, axis| {
        problem.links.link(site, axis).map(|row| row.map(|z| 1.5 * z))
    });
    problem.dirac = wilson(device, &large.unwrap(), Mass::Bare(4.0));
    assert_refused(solver(&problem, |settings| settings.links = Some(Short4.any())), "would change an entry");
    assert_refused(
        solver(&problem, |settings| settings.compression = Some(Compression::Rows8)),
        "would change an entry",
    );
    assert_refused(solver(&problem, |settings| settings.method = Method::Cg), "not Hermitian");
}

/// `M + 0.3 i`, which computes every column whether it is active or not.
struct Rotated(Wilson);

impl LinearOperator for Rotated {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, _: Active) -> Result<()> {
        self.0.apply(out, x, dagger)?;
        out.axpy(&[Complex64::new(0.0, if dagger == Dagger::Yes { -0.3 } else { 0.3 })], x)
    }
}

fn normal_residual(problem: &Problem, shift: f64, x: &[Spinor], b: &[Spinor]) -> f64 {
    let exact = reference::Wilson::with_parameters(&problem.links, *problem.dirac.parameters());
    let normal = exact.apply(&exact.apply(x, Dagger::No).unwrap(), Dagger::Yes).unwrap();
    relative_error(&reference::combine(shift, x, 1.0, normal), b)
}

fn any_operator_is_solved(device: &Device) {
    let (problem, tolerance) = (Problem::new(device, MASS), Tolerance::Relative(TOLERANCE));
    let psi = noise(problem.lattice, 1);
    let b = upload(device, problem.lattice, &[&scaled(&psi, 0.0), &psi, &noise(problem.lattice, 2)]);
    let mut settings = Settings::for_device(device);
    for (method, polynomial) in [(Method::Bicgstab, 0), (Method::NormalCg, 0), (Method::Gcr(6), 0), (Method::Gcr(6), 3)]
    {
        (settings.method, settings.polynomial) = (method, polynomial);
        let solver = Solver::for_operator(Rotated(problem.dirac.clone()), tolerance, settings).unwrap();
        let x = solver.with_sloppy(Rotated(problem.dirac.clone())).solve(&b).unwrap().0.download(1).unwrap();
        let rotated: Vec<Spinor> = x.iter().map(|site| site.map(|spin| spin.map(|z| z * Complex64::I))).collect();
        let applied = reference::Wilson::new(&problem.links, MASS, Boundary::DEFAULT).apply(&x, Dagger::No).unwrap();
        assert_close(&reference::combine(0.3, &rotated, 1.0, applied), &psi, TOLERANCE);
    }

    (settings.method, settings.polynomial) = (Method::Cg, 0);
    let (x, _) =
        Solver::for_operator(Normal::new(problem.dirac.clone()), tolerance, settings).unwrap().solve(&b).unwrap();
    assert!(
        normal_residual(&problem, 0.0, &x.download(1).unwrap(), &psi) <= TOLERANCE && x.norm_sqr().unwrap()[0] == 0.0
    );
    let negative = Shifted(Normal::new(problem.dirac.clone()), -1e3);
    let failure = failure(Solver::for_operator(negative, tolerance, settings).unwrap().solve(&b));
    assert!(failure.to_string().contains("Hermitian and positive"), "{failure}");
}

fn every_shift_meets_the_tolerance(device: &Device) {
    let problem = Problem::new(device, Mass::Bare(-0.7));
    let psi = noise(problem.lattice, 1);
    let b = upload(device, problem.lattice, &[&scaled(&psi, 0.0), &psi, &scaled(&psi, 2f64.powi(300))]);
    let shifts: Vec<f64> = (0..12).map(|k| 10f64.powf(-4.0 + 6.0 * f64::from((k + 5) % 12) / 11.0)).collect();
    let solve = |shifts: &[f64], tolerance| {
        multi_shift(
            Normal::new(problem.dirac.clone()),
            &b,
            shifts,
            Tolerance::Relative(tolerance),
            Settings::for_device(device),
        )
    };
    let solutions = solve(&shifts, TOLERANCE).unwrap();
    for (&shift, (x, report)) in shifts.iter().zip(&solutions) {
        assert!(normal_residual(&problem, shift, &x.download(1).unwrap(), &psi) <= TOLERANCE);
        assert!(
            x.norm_sqr().unwrap()[0] == 0.0
                && x.download(2).unwrap() == scaled(&x.download(1).unwrap(), 2f64.powi(300))
        );
        assert!(report.trace.is_empty() || shift > 1.1e-4, "the lowest shift should have needed no correction");
    }
    assert!(solutions[6].1.iterations < solutions[7].1.iterations / 4);
    let Err(Error::ShiftsNotConverged(failed)) = solve(&[1.0, -1e3], TOLERANCE) else {
        panic!("this should have failed")
    };
    assert!(
        failed.shift == -1e3 && failed.results[0].is_ok() && matches!(failed.results[1], Err(Error::NotConverged(_)))
    );
    assert_refused(solve(&shifts, 1e-20), "stagnated");
    assert_refused(solve(&[1.0, f64::NAN], TOLERANCE), "shift");
}
