//! Domain-wall quarks.

use crate::common::*;
use quarkstream::{
    check::{Case, Subject},
    kernels::cuda::{Load, Policies},
    reference::{from_matrix, gamma5, relative_error, to_matrix},
    solver::Settings,
    *,
};

on_both_devices!(
    any_number_of_layers_works,
    a_solution_meets_the_tolerance,
    shamir_quarks_are_hermitian_under_a_reflection,
    the_ward_identity_holds,
    a_tiny_midpoint_is_right_too,
);

fn layered(device: &Device, lattice: Lattice, psi: &[Spinor]) -> SpinorField {
    let layers: Vec<_> = psi.chunks(lattice.volume()).collect();
    let mut field = SpinorField::of_kind(Kind::Layers(layers.len()), device, lattice, Sites::All, 1, Double2).unwrap();
    field.upload(&layers).unwrap();
    field
}

fn all_layers(field: &SpinorField) -> Vec<Spinor> {
    (0..field.shape().kind.layers()).flat_map(|layer| field.download(layer).unwrap()).collect()
}

fn operator(device: &Device, links: &HostGauge, parameters: &DomainWallParameters) -> DomainWall {
    DomainWall::new(&GaugeField::upload(device, links).unwrap(), parameters.clone()).unwrap()
}

fn any_number_of_layers_works(device: &Device) {
    // A GPU fuses all but the last, the third with 16 bits between the stages, and the fourth in all the room it has.
    let cases = [(2, Double2.any()), (14, Half8.any()), (22, Short4.any()), (8, Double2.any()), (10, Double2.any())];
    assert_all_pass(
        device,
        lattice([2, 4, 6, 4]),
        &cases.map(|(layers, format)| Case { subject: Subject::DomainWall(layers), format }),
    );
    for (layers, words) in [(5, "even"), (0, "even"), (130, "to 128")] {
        assert_refused(DomainWallParameters::new(0.1, 1.8, vec![[1.0, 0.0]; layers]).validate(), words);
    }
    assert_refused(DomainWallParameters::new(-1.0, 2.0, vec![[0.0, 0.0]; 4]).validate(), "singular");
}

fn moebius() -> DomainWallParameters {
    // Boriçi's coefficients in the last layer.
    DomainWallParameters::new(0.05, 1.6, vec![[1.5, 0.5], [1.2, 0.2], [0.7, -0.3], [1.0, 1.0]])
}

fn a_solution_meets_the_tolerance(device: &Device) {
    let (lattice, parameters) = (lattice([4, 4, 4, 6]), moebius());
    let (links, b) =
        (random::gauge(lattice, 0.4, 1).unwrap(), (0..4).flat_map(|seed| noise(lattice, seed)).collect::<Vec<_>>());
    let dirac = operator(device, &links, &parameters);
    let solve = || {
        all_layers(
            &Solver::new(&dirac, Tolerance::Relative(1e-10)).unwrap().solve(&layered(device, lattice, &b)).unwrap().0,
        )
    };
    let x = solve();
    assert!(
        relative_error(&reference::DomainWall::new(&links, parameters).apply(&x, Dagger::No).unwrap(), &b) <= 1.001e-10
    );
    let half = |columns| SpinorField::of_kind(dirac.kind(), device, lattice, Sites::Even, columns, Double2).unwrap();
    assert_refused(dirac.even_odd().apply(&mut half(2), &half(1), Dagger::No), "a batch of 2");
    if device.is_gpu() {
        // A policy of the user's turns the fusion off.
        device.set_policies(Policies { links: Some(Load::PLAIN), ..Policies::default() }).unwrap();
        assert!(solve() == x);
    }
}

/// `M† = γ₅ R M R γ₅`, where R reverses the layers.
fn shamir_quarks_are_hermitian_under_a_reflection(device: &Device) {
    let lattice = lattice([4, 4, 4, 6]);
    let dirac = operator(
        device,
        &random::gauge(lattice, 1.0, 1).unwrap(),
        &DomainWallParameters::new(0.1, 1.8, vec![[1.0, 0.0]; 4]),
    );
    let reflect = |psi: &[Spinor]| -> Vec<Spinor> {
        psi.chunks(lattice.volume()).rev().flatten().map(|site| from_matrix(&(gamma5() * to_matrix(site)))).collect()
    };
    let apply = |psi: &[Spinor], dagger| {
        let psi = layered(device, lattice, psi);
        let mut out = psi.zeros_like(Double2).unwrap();
        dirac.apply(&mut out, &psi, dagger).unwrap();
        all_layers(&out)
    };
    let psi: Vec<_> = (0..4).flat_map(|seed| noise(lattice, seed)).collect();
    assert_close(&apply(&psi, Dagger::Yes), &reflect(&apply(&reflect(&psi), Dagger::No)), 1e-14);
}

/// Summed over the lattice, `m C + C_midpoint` is the trace of the propagator at its source, on any field.
fn the_ward_identity_holds(device: &Device) {
    let (lattice, parameters) = (lattice([4, 4, 4, 6]), DomainWallParameters::new(0.1, 1.8, vec![[1.0, 0.0]; 4]));
    let dirac = operator(device, &random::gauge(lattice, 0.4, 1).unwrap(), &parameters);
    let mut settings = Settings::for_dirac(device, &parameters);
    settings.batch = Some(5);
    let mut solver = Solver::with_settings(&dirac, Tolerance::Relative(1e-11), settings).unwrap();
    let (propagator, report) = solver.propagator(&Source::point([1, 0, 0, 2])).unwrap();
    assert_eq!((report.batch, report.columns.len()), (4, 12));

    let trace: f64 = (0..12).map(|i| propagator.field().at(i, [1, 0, 0, 2]).unwrap()[i / 3][i % 3].re).sum();
    let [pion, midpoint] = [propagator.pion_correlator().unwrap(), propagator.midpoint_correlator().unwrap().unwrap()]
        .map(|c| c.iter().sum::<f64>());
    assert!(((parameters.mass * pion + midpoint) / trace - 1.0).abs() < 1e-9, "{pion} {midpoint} {trace}");
}

fn a_tiny_midpoint_is_right_too(device: &Device) {
    let parameters = DomainWallParameters::new(0.05, 1.0, vec![[1.0, 0.0]; 32]);
    let dirac = operator(device, &random::gauge(lattice([2, 2, 2, 8]), 0.0, 1).unwrap(), &parameters);
    let [got, wanted] = [1e-10, 2e-14].map(|tolerance| {
        let mut solver = Solver::new(&dirac, Tolerance::Relative(tolerance)).unwrap();
        solver.propagator(&Source::point([0; 4])).unwrap().0.midpoint_correlator().unwrap().unwrap()
    });
    assert!(
        wanted[4] < 1e-12 && got.iter().zip(&wanted).all(|(got, wanted)| (got / wanted - 1.0).abs() < 1e-6),
        "{got:?} {wanted:?}"
    );
}
