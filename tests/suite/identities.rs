//! Physics that the operator must obey, whatever the reference says.

use crate::common::*;
use nalgebra::Matrix4;
use quarkstream::{
    reference::{from_matrix, gamma5, gammas, to_matrix},
    *,
};
use std::{array::from_fn, f64::consts::PI};

on_both_devices!(
    plane_waves_follow_the_free_field_formula,
    the_operator_is_gauge_covariant,
    the_operator_is_gamma5_hermitian,
    the_kernel_has_the_gamma_matrices_of_the_manual,
);

const EXTENTS: [usize; 4] = [4, 6, 4, 8];

fn plane_waves_follow_the_free_field_formula(device: &Device) {
    let (lattice, mass) = (lattice(EXTENTS), 0.3);
    let unit = GaugeField::upload(device, &random::gauge(lattice, 0.0, 0).unwrap()).unwrap();
    let boundaries = [Boundary::Periodic, Boundary::Twisted(0.7), Boundary::Periodic, Boundary::Antiperiodic];
    let dirac = Wilson::new(&unit, Mass::Bare(mass)).boundaries(boundaries).build().unwrap();
    let p: [f64; 4] =
        from_fn(|mu| (2.0 * PI * [1.0, 2.0, 3.0, 1.0][mu] + [0.0, 0.7, 0.0, PI][mu]) / EXTENTS[mu] as f64);
    let wave = |polarisation: nalgebra::Matrix4x3<Complex64>| -> Vec<Spinor> {
        let phase = |site: Coordinates| Complex64::cis((0..4).map(|mu| p[mu] * site[mu] as f64).sum());
        (0..lattice.volume()).map(|index| from_matrix(&(polarisation * phase(lattice.coordinates(index))))).collect()
    };
    let scalar = mass + p.iter().map(|p| 1.0 - p.cos()).sum::<f64>();
    let slash: Matrix4<_> = (0..4).map(|mu| gammas()[mu] * Complex64::new(0.0, p[mu].sin())).sum();
    let polarisation = to_matrix(&random::spinor(1, 0, 0));
    let wanted = wave((Matrix4::identity().scale(scalar) + slash) * polarisation);
    assert_close(&apply(&dirac, &wave(polarisation), Dagger::No), &wanted, 1e-14);
}

fn the_operator_is_gauge_covariant(device: &Device) {
    let (lattice, mass) = (lattice(EXTENTS), Mass::Kappa(0.12));
    let links = random::gauge(lattice, 1.0, 1).unwrap();
    let rotate = |psi: &[Spinor]| -> Vec<Spinor> {
        (0..psi.len()).map(|i| from_matrix(&(to_matrix(&psi[i]) * rotation(i).transpose()))).collect()
    };
    let clover = |links| {
        Wilson::new(&GaugeField::upload(device, links).unwrap(), mass).clover(1.4).twisted_mass(0.2).build().unwrap()
    };
    let (psi, rotated_links) = (noise(lattice, 2), gauge_rotated(&links));
    let wanted = rotate(&apply(&clover(&links), &psi, Dagger::No));
    assert_close(&apply(&clover(&rotated_links), &rotate(&psi), Dagger::No), &wanted, 1e-14);
}

fn the_operator_is_gamma5_hermitian(device: &Device) {
    let lattice = lattice(EXTENTS);
    let links = GaugeField::upload(device, &random::gauge(lattice, 1.0, 1).unwrap()).unwrap();
    let boundaries = [0.1, 0.2, 0.3, 0.4].map(Boundary::Twisted);
    let twisted =
        |mu| Wilson::new(&links, Mass::Bare(-0.4)).boundaries(boundaries).clover(1.1).twisted_mass(mu).build();
    let (dirac, opposite) = (twisted(0.3).unwrap(), twisted(-0.3).unwrap());
    let times_gamma5 =
        |psi: &[Spinor]| psi.iter().map(|site| from_matrix(&(gamma5() * to_matrix(site)))).collect::<Vec<_>>();
    let (psi, chi) = (noise(lattice, 2), noise(lattice, 3));
    let adjoint = apply(&dirac, &psi, Dagger::Yes);
    assert_close(&times_gamma5(&apply(&opposite, &times_gamma5(&psi), Dagger::No)), &adjoint, 1e-14);

    let dot =
        |a: &[Spinor], b: &[Spinor]| upload(device, lattice, &[a]).dot(&upload(device, lattice, &[b])).unwrap()[0];
    let (left, right) = (dot(&adjoint, &chi), dot(&psi, &apply(&dirac, &chi, Dagger::No)));
    assert!((left - right).norm() < 1e-12 * left.norm(), "{left} and {right}");
}

/// On unit links, the hop of a point source at the site behind it along μ is `1 − γ_μ`.
fn the_kernel_has_the_gamma_matrices_of_the_manual(device: &Device) {
    let lattice = lattice(EXTENTS);
    let dirac = wilson(device, &random::gauge(lattice, 0.0, 0).unwrap(), Mass::Bare(0.0));
    let source = Source::point([1; 4]).field(device, lattice).unwrap();
    let mut hopped = source.zeros_like(Double2).unwrap();
    dirac.hop(&mut hopped, &source, Dagger::No).unwrap();
    for (mu, name) in ["γx", "γy", "γz", "γt"].into_iter().enumerate() {
        let entry = |row: usize, column: usize| {
            let z = f64::from(row == column)
                - hopped.at(3 * column, from_fn(|axis| usize::from(axis != mu))).unwrap()[row][0];
            let candidates = [("0", 0.0, 0.0), ("1", 1.0, 0.0), ("-1", -1.0, 0.0), ("i", 0.0, 1.0), ("-i", 0.0, -1.0)];
            candidates.into_iter().find(|&(_, re, im)| (z - Complex64::new(re, im)).norm() < 1e-14).unwrap().0
        };
        let rows: [String; 4] = from_fn(|row| from_fn::<_, 4, _>(|column| entry(row, column)).join(" "));
        let line = format!("{name} = [{}]", rows.join("; "));
        assert!(include_str!("../../docs/conventions.md").contains(&line), "the manual lacks {line}");
    }
}
