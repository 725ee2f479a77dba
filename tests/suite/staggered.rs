//! Staggered, asqtad and HISQ quarks.

use crate::common::*;
use nalgebra::Matrix3;
use quarkstream::{
    check::{Case, Subject},
    device::Launch,
    kernels::{Input, Kernel, Output, Program, Site},
    reference::relative_error,
    solver::{Method, Settings, multi_mass},
    *,
};
use std::{array::from_fn, f64::consts::PI};

on_both_devices!(
    three_link_hops_work_on_thin_axes,
    free_quarks_have_their_dispersion,
    hisq_is_gauge_covariant,
    the_projection_survives_singular_links,
    given_links_are_compressed_only_if_they_can_be,
    links_beyond_the_range_of_fixed_point_take_a_wider_format,
    light_quarks_meet_the_tolerance_from_any_source,
    every_mass_meets_the_tolerance,
    heavy_quarks_are_right_on_every_slice,
);

const HISQ: Improvement = Improvement::Hisq { naik_epsilon: -0.2 };

fn operator(device: &Device, links: &HostGauge, mass: f64, improvement: Improvement) -> Staggered {
    Staggered::new(&GaugeField::upload(device, links).unwrap(), StaggeredParameters::new(mass, improvement)).unwrap()
}

fn colours(lattice: Lattice, seed: u64) -> Vec<ColourVector> {
    noise(lattice, seed).into_iter().map(|spins| spins[0]).collect()
}

fn quarks(device: &Device, lattice: Lattice, columns: &[&[ColourVector]]) -> SpinorField {
    let mut field = SpinorField::of_kind(Kind::Colours, device, lattice, Sites::All, columns.len(), Double2).unwrap();
    field.upload(columns).unwrap();
    field
}

fn applied(dirac: &Staggered, device: &Device, lattice: Lattice, chi: &[ColourVector]) -> Vec<ColourVector> {
    let chi = quarks(device, lattice, &[chi]);
    let mut out = chi.zeros_like(Double2).unwrap();
    dirac.apply(&mut out, &chi, Dagger::No).unwrap();
    out.download_as(0).unwrap()
}

fn three_link_hops_work_on_thin_axes(device: &Device) {
    let cases = [Case {
        subject: Subject::Staggered(Compression::Rows8, Improvement::Asqtad { u0: 0.9 }),
        format: Double2.any(),
    }];
    let lattices: &[_] =
        if device.is_gpu() { &[[2, 2, 6, 4]] } else { &[[2, 4, 6, 10], [10, 2, 4, 6], [6, 10, 2, 4], [4, 6, 10, 2]] };
    lattices.iter().for_each(|&extents| assert_all_pass(device, lattice(extents), &cases));
}

/// `M† M` multiplies a plane wave by `m² + Σ (X sin p + L sin 3p)²`.
fn free_quarks_have_their_dispersion(device: &Device) {
    let (lattice, mass) = (lattice([6, 4, 10, 8]), 0.3);
    let p = [2.0 * PI / 6.0, 2.0 * PI / 4.0, 4.0 * PI / 10.0, 3.0 * PI / 8.0];
    let wave = |index| {
        let site = lattice.coordinates(index);
        [1.0, -2.0, 0.5].map(|size| Complex64::from_polar(size, (0..4).map(|mu| p[mu] * site[mu] as f64).sum()))
    };
    let chi = quarks(device, lattice, &[&(0..lattice.volume()).map(wave).collect::<Vec<_>>()]);
    for (improvement, [near, long]) in [(Improvement::Naive, [1.0, 0.0]), (HISQ, [8.8 / 8.0, -0.8 / 24.0])] {
        let dirac = operator(device, &random::gauge(lattice, 0.0, 1).unwrap(), mass, improvement);
        let mut out = chi.zeros_like(Double2).unwrap();
        Normal::new(dirac).apply_to(out.as_any_mut(), chi.as_any(), Dagger::No, Active::ALL).unwrap();
        let value = mass * mass + p.iter().map(|p| (near * p.sin() + long * (3.0 * p).sin()).powi(2)).sum::<f64>();
        let wanted: Vec<_> = (0..lattice.volume()).map(|index| wave(index).map(|z| z * value)).collect();
        assert!(relative_error(&out.download_as(0).unwrap(), &wanted) < 1e-13);
    }
}

fn hisq_is_gauge_covariant(device: &Device) {
    let lattice = lattice([6, 4, 10, 8]);
    let matrix = |link: Link| Matrix3::from(link).transpose();
    let g = |site| matrix(random::link(7, 3.0, lattice.index(site), 0));
    let links = random::gauge(lattice, 0.7, 1).unwrap();
    let turned = HostGauge::from_fn(lattice.dims(), |site, axis| {
        let ahead = lattice.neighbour(site, field_formats::geometry::Step::forward(axis));
        (g(site) * matrix(*links.link(site, axis)) * g(ahead).adjoint()).transpose().into()
    });
    let turn = |chi: Vec<ColourVector>| -> Vec<ColourVector> {
        (0..chi.len()).map(|i| (g(lattice.coordinates(i)) * nalgebra::Vector3::from(chi[i])).into()).collect()
    };
    let result =
        |links: &HostGauge, chi: &[ColourVector]| applied(&operator(device, links, 0.1, HISQ), device, lattice, chi);
    let chi = colours(lattice, 1);
    assert!(relative_error(&result(&turned.unwrap(), &turn(chi.clone())), &turn(result(&links, &chi))) < 1e-13);
}

/// Projects the first three spins of a spinor, as the rows of a matrix.
#[derive(Hash)]
struct Rows;

impl Program for Rows {
    const NAME: &'static str = "rows";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let mut reals: [_; 24] = site.read(Input(0), 0, field_formats::geometry::Shift::HERE);
        let projected = kernels::unitary::nearest_unitary(Rows18::expand(&from_fn(|i| reals[i])));
        reals[..18].copy_from_slice(&Rows18::compress(&projected));
        site.write(Output(0), 0, reals);
    }
}

fn the_projection_survives_singular_links(device: &Device) {
    let (lattice, sizes) = (lattice([4; 4]), [1.0, 1e-2, 1e-5, 1e-8, 1e-12, 1e-16, 0.0]);
    let unitary = |seed, index| Matrix3::from(random::link(seed, 3.0, index, 0)) * Complex64::cis(index as f64);
    let values = |index: usize| {
        [sizes[index / 49 % 2 * 6], sizes[index % 7], sizes[index / 7 % 7]]
            .map(|value| value * sizes[index / 49 % 2 * 6])
    };
    let input = |index| {
        unitary(1, index) * Matrix3::from_diagonal(&values(index).map(Complex64::from).into()) * unitary(2, index)
    };
    let mut field = SpinorField::zeros(device, lattice, Sites::All, 1, Double2).unwrap();
    let stored = |x: Matrix3<Complex64>| from_fn(|row| from_fn(|column| x[(row.min(2), column)]));
    field.fill(|_, site| field_formats::basis::from_stored(&stored(input(lattice.index(site))))).unwrap();
    let mut out = field.zeros_like(Double2).unwrap();
    Launch::new(Kernel::new(Rows)).run(&[&field], &mut [out.as_output()]).unwrap();

    for (index, spinor) in out.download(0).unwrap().iter().enumerate() {
        let rows = field_formats::basis::to_stored(spinor);
        let (w, x) = (Matrix3::from_fn(|row, column| rows[row][column]), input(index));
        assert!((w * w.adjoint() - Matrix3::identity()).norm() < 1e-14, "{:?}", values(index));
        // The nearest unitary matrix makes this the sum of the singular values.
        assert!(
            ((w.adjoint() * x).trace().re - values(index).iter().sum::<f64>()).abs() < 1e-10,
            "{:?}",
            values(index)
        );
        if values(index).iter().all(|&value| value >= 1e-2) {
            assert!((w - unitary(1, index) * unitary(2, index)).norm() < 1e-11);
        }
    }
}

fn given_links_are_compressed_only_if_they_can_be(device: &Device) {
    let (lattice, mass) = (lattice([6, 4, 10, 8]), 0.2);
    let host = reference::staggered_links(&random::gauge(lattice, 0.7, 1).unwrap(), HISQ).unwrap();
    let [fat, long] = [&host.0, host.1.as_ref().unwrap()].map(|links| GaugeField::upload(device, links).unwrap());
    let (chi, given) =
        (colours(lattice, 1), |long| Staggered::from_links(&fat, Some(long), mass, Boundary::DEFAULT).unwrap());
    let wanted = reference::Staggered::new(&host, mass, Boundary::DEFAULT).apply(&chi, Dagger::No).unwrap();
    assert!(
        relative_error(&applied(&given(&long).convert(Double2, Rows12).unwrap(), device, lattice, &chi), &wanted)
            < 1e-14
    );

    assert_refused(given(&fat).convert(Double2, Rows12), "use more reals");
    let mut solver = Solver::new(&given(&fat), Tolerance::Relative(1e-10)).unwrap();
    let x = solver.solve(&quarks(device, lattice, &[&chi])).unwrap().0.download_as(0).unwrap();
    let both_fat = (host.0.clone(), Some(host.0.clone()));
    assert!(
        relative_error(
            &reference::Staggered::new(&both_fat, mass, Boundary::DEFAULT).apply(&x, Dagger::No).unwrap(),
            &chi
        ) <= 1.001e-10
    );
    assert_refused(solver.solve(&upload(device, lattice, &[&noise(lattice, 1)])), "staggered quarks is needed");
}

fn links_beyond_the_range_of_fixed_point_take_a_wider_format(device: &Device) {
    let (lattice, asqtad) = (lattice([4, 2, 6, 4]), Improvement::Asqtad { u0: 0.9 });
    let (mut links, b) = (random::gauge(lattice, 0.1, 1).unwrap(), sources(lattice));
    links.links_mut().as_flattened_mut().iter_mut().flatten().flatten().for_each(|entry| *entry *= 1.2);
    let dirac = operator(device, &links, 0.5, asqtad);
    let mut settings = Settings::for_dirac(device, dirac.parameters());
    settings.inner = Short4.any();
    let mut solver = Solver::with_settings(&dirac, Tolerance::Relative(1e-10), settings).unwrap();
    let (x, _) = solver.solve(&quarks(device, lattice, &[&b[0], &b[1], &b[2]])).unwrap();
    assert_solves(&reference::staggered_links(&links, asqtad).unwrap(), 0.5, &x, &b);
}

/// Sources on both parities, on the odd one alone, and of zero.
fn sources(lattice: Lattice) -> [Vec<ColourVector>; 3] {
    let mut point = vec![ColourVector::default(); lattice.volume()];
    let zero = point.clone();
    point[1][2] = Complex64::ONE;
    [colours(lattice, 1), point, zero]
}

fn assert_solves(links: &(HostGauge, Option<HostGauge>), mass: f64, x: &SpinorField, b: &[Vec<ColourVector>; 3]) {
    for (column, b) in b.iter().enumerate() {
        let image = reference::Staggered::new(links, mass, Boundary::DEFAULT)
            .apply(&x.download_as(column).unwrap(), Dagger::No);
        assert!(relative_error(&image.unwrap(), b) <= 1.01e-10, "mass {mass}, column {column}");
    }
}

fn light_quarks_meet_the_tolerance_from_any_source(device: &Device) {
    let (lattice, tolerance) = (lattice([6, 4, 10, 8]), Tolerance::Relative(1e-10));
    let (links, b) = (random::gauge(lattice, 0.6, 1).unwrap(), sources(lattice));
    let (dirac, field) =
        (operator(device, &links, 1.0, Improvement::Naive), quarks(device, lattice, &[&b[0], &b[1], &b[2]]));
    for (mass, method) in [(1e-4, Method::Cg), (0.1, Method::Bicgstab), (50.0, Method::Gcr(8))] {
        let dirac = dirac.with_mass(mass).unwrap();
        let mut settings = Settings::for_dirac(device, dirac.parameters());
        settings.method = method;
        let (x, _) = Solver::with_settings(&dirac, tolerance, settings).unwrap().solve(&field).unwrap();
        assert_solves(&(links.clone(), None), mass, &x, &b);
    }
    assert_refused(dirac.with_mass(0.0), "the mass is 0");

    // Free periodic quarks have zero modes.
    let mut parameters = StaggeredParameters::new(1e-5, Improvement::Naive);
    parameters.boundaries[3] = Boundary::Periodic;
    let free =
        Staggered::new(&GaugeField::upload(device, &random::gauge(lattice, 0.0, 1).unwrap()).unwrap(), parameters);
    let mut solver = Solver::new(&free.unwrap(), tolerance).unwrap();
    assert!(solver.propagator(&Source::point([0; 4])).unwrap().1.true_residual <= 1e-10);
}

fn every_mass_meets_the_tolerance(device: &Device) {
    let (lattice, masses) = (lattice([6, 4, 10, 8]), [0.3, 0.005, 0.02, 2.0, 0.02]);
    let (links, b) = (random::gauge(lattice, 0.6, 1).unwrap(), sources(lattice));
    let (dirac, field) = (operator(device, &links, 1.0, HISQ), quarks(device, lattice, &[&b[0], &b[1], &b[2]]));
    let settings = Settings::for_dirac(device, dirac.parameters());
    let solutions = multi_mass(&dirac, &field, &masses, Tolerance::Relative(1e-10), settings).unwrap();
    let smeared = reference::staggered_links(&links, HISQ).unwrap();
    for (mass, (x, report)) in masses.into_iter().zip(solutions) {
        assert_solves(&smeared, mass, &x, &b);
        assert!(report.iterations > report.trace.len(), "the shared part should do the most for {mass}");
    }
}

fn heavy_quarks_are_right_on_every_slice(device: &Device) {
    let free = operator(
        device,
        &random::gauge(lattice([4, 4, 4, 64]), 0.0, 1).unwrap(),
        1.0,
        Improvement::Hisq { naik_epsilon: 0.0 },
    );
    for (mass, site) in [(1.0, [0; 4]), (1.0, [1, 0, 0, 0]), (30.0, [0; 4])] {
        let [got, wanted] = [1e-10, 1e-14].map(|tolerance| {
            let mut solver = Solver::new(&free.with_mass(mass).unwrap(), Tolerance::Relative(tolerance)).unwrap();
            solver.propagator(&Source::point(site)).unwrap().0.pion_correlator().unwrap()
        });
        // The free correlator vanishes half-way.
        assert!(wanted[31] < 1e-15 * wanted[0] && (0..64).all(|t| t == 32 || (got[t] / wanted[t] - 1.0).abs() < 1e-6));
    }
}
