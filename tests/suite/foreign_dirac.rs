//! Operators and solves on other programs' arrays.

use crate::{common::*, support::expected::data};
use quarkstream::{foreign::*, reference::relative_error, solver::Settings, *};

on_both_devices!(
    the_even_odd_operator_is_the_schur_complement,
    every_system_is_solved_in_the_callers_normalisation,
    a_failed_solve_leaves_its_best_solution,
);

type Numbers = Vec<Complex64>;

/// Even sites come first in the orders, so a parity is half a layer.
fn operators(device: &Device) -> Vec<ForeignDirac> {
    let lattice = lattice([4, 2, 4, 4]);
    let gauge = GaugeField::upload(device, &random::gauge(lattice, 0.3, 1).unwrap()).unwrap();
    let plain = WilsonParameters::new(Mass::Bare(0.3));
    let (mut clover, mut doublet) = (plain, plain);
    (clover.csw, clover.mu, clover.spatial_hop) = (1.1, 0.2, 0.8);
    (doublet.mu, doublet.epsilon) = (0.3, Some(0.1));
    let cases: [(Order, DiracParameters); _] = [
        (Order::qdp(), (&plain).into()),
        (Order::milc(), (&clover).into()),
        (Order::tmlqcd().with_sites(order::Numbering::EvenOdd), (&doublet).into()),
        (Order::milc(), (&StaggeredParameters::new(0.3, Improvement::Naive)).into()),
        (Order::qdp(), (&DomainWallParameters::new(0.3, 1.4, vec![[1.5, 0.5], [1.2, 0.3]])).into()),
    ];
    let build = |(order, parameters)| ForeignDirac::new(&Transfer::new(device, lattice, order)?, &gauge, &parameters);
    cases.into_iter().map(|case| build(case).unwrap()).collect()
}

fn source(dirac: &ForeignDirac, sites: Sites, columns: usize) -> Numbers {
    let len = columns * dirac.transfer().column_bytes(dirac.kind(), sites) / 16;
    (0..len).map(|i| random::spinor(1, 0, i)[0][0]).collect()
}

fn applied(dirac: &mut ForeignDirac, sites: Sites, dagger: Dagger, psi: &[Complex64]) -> Numbers {
    let mut out = psi.to_vec();
    dirac.apply(Operator::Dirac(sites), dagger, &mut [ArrayMut::new(&mut out)], &[Array::new(psi)]).unwrap();
    out
}

fn task(dirac: &ForeignDirac, sites: Sites) -> Task {
    Task { sites, tolerance: Tolerance::Overall(1e-12), settings: dirac.settings() }
}

fn solved(dirac: &mut ForeignDirac, task: &Task, b: &[Complex64]) -> Numbers {
    let mut x = b.to_vec();
    dirac.solve(task, &mut [ArrayMut::new(&mut x)], &[Array::new(b)], Start::Zero).unwrap();
    x
}

/// If `M x` is b on one parity and zero on the other, then the complement takes that parity of x to b.
fn the_even_odd_operator_is_the_schur_complement(device: &Device) {
    for (mut dirac, parity) in operators(device).into_iter().zip(Parity::BOTH.into_iter().cycle()) {
        let (sites, full) = (parity.into(), task(&dirac, Sites::All));
        let (b, mut padded) = (source(&dirac, sites, 1), source(&dirac, Sites::All, 1));
        let half = b.len() / dirac.kind().layers();
        for (index, piece) in padded.chunks_mut(half).enumerate() {
            piece.copy_from_slice(&b[index / 2 * half..][..half]);
            piece.iter_mut().for_each(|z| *z *= f64::from(index % 2 == parity as usize));
        }
        let x: Numbers = solved(&mut dirac, &full, &padded)
            .chunks(half)
            .skip(parity as usize)
            .step_by(2)
            .flatten()
            .copied()
            .collect();
        let factor = if dirac.kind() == Kind::Colours { 2.0 * 0.3 } else { 1.0 };
        let wanted: Numbers = b.iter().map(|z| z * factor).collect();
        assert!(relative_error(&applied(&mut dirac, sites, Dagger::No, &x), &wanted) < 1e-10, "{:?}", dirac.kind());

        let dot = |a: &[Complex64], b: &[Complex64]| a.iter().zip(b).map(|(a, b)| a.conj() * b).sum::<Complex64>();
        let ratio = dot(&applied(&mut dirac, sites, Dagger::Yes, &b), &x) / dot(&b, &wanted);
        assert!((ratio - 1.0).norm() < 1e-10, "{:?}: {ratio}", dirac.kind());
    }
}

fn every_system_is_solved_in_the_callers_normalisation(device: &Device) {
    for mut dirac in operators(device) {
        for sites in [Sites::All, Sites::Odd] {
            let (task, b, kind) = (task(&dirac, sites), source(&dirac, sites, 2), dirac.kind());
            let mut x = solved(&mut dirac, &task, &b);
            assert!(relative_error(&applied(&mut dirac, sites, Dagger::No, &x), &b) < 1.1e-12, "{kind} on {sites}");
            let loose = Task { tolerance: Tolerance::Overall(1e-10), ..task };
            let report = dirac.solve(&loose, &mut [ArrayMut::new(&mut x)], &[Array::new(&b)], Start::Guess).unwrap();
            assert_eq!((report.iterations, report.columns.len()), (0, 2), "{kind} on {sites}");

            let (shifts, mut all) = ([0.5, 0.01], [x.clone(), x].concat());
            dirac.solve_shifts(&loose, &shifts, &mut [ArrayMut::new(&mut all)], &[Array::new(&b)]).unwrap();
            for (x, shift) in all.chunks(b.len()).zip(shifts) {
                let mut got = applied(&mut dirac, sites, Dagger::No, x);
                if kind != Kind::Colours || sites == Sites::All {
                    got = applied(&mut dirac, sites, Dagger::Yes, &got);
                }
                got.iter_mut().zip(x).for_each(|(got, x)| *got += x * shift);
                assert!(relative_error(&got, &b) < 1.1e-10, "{kind} on {sites}, shifted by {shift}");
            }
        }
    }
}

fn a_failed_solve_leaves_its_best_solution(device: &Device) {
    let mut dirac = operators(device).swap_remove(1);
    let (b, mut hasty) = (source(&dirac, Sites::Even, 1), task(&dirac, Sites::Even));
    let mut x = vec![Complex64::ZERO; b.len()];
    // A GPU's default has a polynomial, and this makes the CPU try that too.
    hasty.settings = Settings::for_dirac_with(device, solver::Method::Bicgstab);
    (hasty.settings.max_iterations, hasty.settings.polynomial) = (2, 2);
    let Err(Error::NotConverged(failure)) =
        dirac.solve(&hasty, &mut [ArrayMut::new(&mut x)], &[Array::new(&b)], Start::Zero)
    else {
        panic!("two iterations are too few");
    };
    let residual = relative_error(&applied(&mut dirac, Sites::Even, Dagger::No, &x), &b);
    assert!(residual < 0.1 && (residual / failure.report.true_residual - 1.0).abs() < 1e-6, "{residual}");

    x.fill(Complex64::ZERO);
    assert_refused(dirac.solve_shifts(&hasty, &[9.0], &mut [ArrayMut::new(&mut x)], &[Array::new(&b)]), "mass 9,");
    assert!(x.iter().all(|z| z.norm() > 0.0));
}

#[test]
fn an_operator_must_have_the_angles_that_its_order_spreads() {
    let (device, lattice) = (Device::cpu().unwrap(), lattice([2; 4]));
    let gauge = GaugeField::upload(&device, &random::gauge(lattice, 0.3, 1).unwrap()).unwrap();
    let periodic = Transfer::new(&device, lattice, Order { angles: [0.0; 4], ..Order::tmlqcd() }).unwrap();
    assert_refused(ForeignDirac::new(&periodic, &gauge, &WilsonParameters::new(Mass::Bare(0.1))), "list of angles");
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn tmlqcd_published_solution_is_reproduced_at_every_site() {
    let device = Device::cpu().unwrap();
    let gauge = GaugeField::load(&device, data("gauge/tmlqcd_4x4x4x8.lime")).unwrap();
    let (lattice, file) = (gauge.lattice(), std::fs::read(data("fermion/tmlqcd_wilson_s0c0.lime")).unwrap());
    // A LIME record's data follows the 128 bytes of its name.
    let start = file.windows(18).position(|name| name == b"scidac-binary-data").unwrap() + 128;
    let reals: Vec<f64> = file[start..].as_chunks().0.iter().map(|&bytes| f64::from_be_bytes(bytes)).collect();
    let stored: &[Spinor] = bytemuck::cast_slice(&reals[..24 * lattice.volume()]);

    // tmLQCD multiplies a solution by 2κ before it writes it, and a file has x fastest.
    let (kappa, transfer) = (0.15, Transfer::new(&device, lattice, Order::tmlqcd()).unwrap());
    let mut dirac = ForeignDirac::new(&transfer, &gauge, &WilsonParameters::new(Mass::Kappa(kappa))).unwrap();
    let (mut b, task) = (vec![Complex64::ZERO; 12 * lattice.volume()], task(&dirac, Sites::All));
    b[0] = (2.0 * kappa).into();
    let x = solved(&mut dirac, &task, &b);
    for (index, stored) in stored.iter().enumerate() {
        let [x0, y, z, t] = lattice.coordinates(index);
        let ours = &x[12 * (z + 4 * (y + 4 * (x0 + 4 * t)))..][..12];
        let error = ours.iter().zip(stored.as_flattened()).map(|(a, b)| (a - b).norm()).fold(0.0, f64::max);
        assert!(error < 3e-8, "{error:e} at site {index}");
    }
}
