//! Kernels against the reference.

use crate::common::*;
use quarkstream::{
    check::{self, Case, Subject},
    kernels::cuda::{Load, Policies, Schedule, Store},
    *,
};

on_both_devices!(
    every_kernel_agrees_with_the_reference,
    awkward_extents_work_on_every_axis,
    compression_keeps_signs_and_anisotropy,
    batches_match_single_columns,
    fp16_batches_of_any_size_agree_with_the_reference,
);

fn every_kernel_agrees_with_the_reference(device: &Device) {
    assert_all_pass(device, lattice([6, 4, 10, 8]), &check::cases());
}

fn awkward_extents_work_on_every_axis(device: &Device) {
    let mut parameters = WilsonParameters::new(Mass::Bare(0.1));
    (parameters.boundaries, parameters.csw) = ([0.4, -0.9, 1.7, 3.0].map(Boundary::Twisted), 1.0);
    let subjects = [Subject::Dirac(Compression::Rows12, parameters), Subject::Blas];
    let cases = subjects.map(|subject| Case { subject, format: Double2.any() });
    let rotations = (0..4).map(|first| std::array::from_fn(|axis| [2, 4, 6, 10][(first + axis) % 4]));
    for extents in rotations.chain([[2; 4], [6; 4], [4, 4, 4, 6], [4, 8, 6, 4], [4; 4]]) {
        assert_all_pass(device, lattice(extents), &cases);
    }
}

fn compression_keeps_signs_and_anisotropy(device: &Device) {
    let case = |compression, boundary| {
        let mut parameters = WilsonParameters::new(Mass::Bare(0.1));
        (parameters.boundaries, parameters.spatial_hop) = ([boundary; 4], 0.4);
        Case { subject: Subject::Dirac(compression, parameters), format: Double2.any() }
    };
    let boundaries = [Boundary::Periodic, Boundary::Antiperiodic, Boundary::Twisted(0.6)];
    let cases = Compression::ALL.map(|compression| boundaries.map(|boundary| case(compression, boundary)));
    assert_all_pass(device, lattice([2, 4, 6, 4]), cases.as_flattened());
}

fn batches_match_single_columns(device: &Device) {
    let lattice = lattice([4, 6, 4, 4]);
    let dirac = wilson(device, &random::gauge(lattice, 1.0, 1).unwrap(), Mass::Bare(0.2));
    let columns: Vec<_> = (0..5).map(|seed| noise(lattice, seed)).collect();
    let psi = upload(device, lattice, &columns.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let mut out = psi.zeros_like(Double2).unwrap();
    dirac.apply(&mut out, &psi, Dagger::No).unwrap();
    for (index, column) in columns.iter().enumerate() {
        assert_eq!(out.download(index).unwrap(), apply(&dirac, column, Dagger::No));
    }
}

fn fp16_batches_of_any_size_agree_with_the_reference(device: &Device) {
    let case = bench::DslashCase::new(lattice([6, 4, 10, 8]), Half8.any());
    let mixed = bench::DslashCase { link_format: Short4.any(), compression: Compression::Rows8, columns: 3, ..case };
    for case in [2, 7, 47].map(|columns| bench::DslashCase { columns, ..case }).into_iter().chain([mixed]) {
        let mut hop = bench::DslashFields::new(device, case).unwrap().pack(case).unwrap();
        hop.run().unwrap();
        assert!(hop.error().unwrap() <= case.error_limit(), "{case}");
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let [one, three] = [1, 3].map(|threads| fingerprint(&Device::cpu_with_threads(threads).unwrap()));
    assert!(one == three);
}

#[test]
#[ignore = "needs a GPU"]
fn the_schedule_changes_no_bit_on_a_gpu() {
    let device = Device::gpu(0).unwrap();
    let expected = fingerprint(&device);
    let lone = Schedule {
        tile: [1; 4],
        thread_columns: 1,
        passes: [1; 2],
        slab: [1; 3],
        registers: 96,
        overlap: false,
        links: Load::PLAIN,
        neighbours: Load::PLAIN,
        operands: Load::Texture,
        output: Store::STREAMING,
    };
    for schedule in [lone, Schedule { tile: [2, 1, 4, 2], thread_columns: 2, passes: [2; 2], slab: [5; 3], ..lone }] {
        device.set_schedule(Some(schedule));
        assert!(fingerprint(&device) == expected, "{schedule:?}");
    }
}

/// One column of a large lattice takes both hops in one kernel, unless a schedule or a policy is asked for.
#[test]
#[ignore = "needs a GPU"]
fn chained_hops_change_no_bit_on_a_gpu() {
    let (device, lattice) = (Device::gpu(0).unwrap(), lattice([20, 28, 18, 26]));
    let links = GaugeField::upload(&device, &random::gauge(lattice, 0.5, 1).unwrap()).unwrap();
    let dirac = Wilson::new(&links, Mass::Bare(0.1)).clover(1.0).build().unwrap();
    let mut b = SpinorField::zeros(&device, lattice, Sites::All, 1, Double2).unwrap();
    b.randomise(1).unwrap();
    let mut settings = solver::Settings::for_dirac_with(&device, solver::Method::NormalCg);
    (settings.inner, settings.links) = (Float4.any(), Some(Double2.any()));
    let solution = |links| {
        device.set_policies(Policies { links, ..Policies::default() }).unwrap();
        let mut solver = Solver::with_settings(&dirac, Tolerance::Relative(1e-10), settings).unwrap();
        solver.solve(&b).unwrap().0.download(0).unwrap()
    };
    assert!(solution(None) == solution(Some(Load::PLAIN)));
}

/// Each column of each parity is over 2³² bytes, and the batch is over 2³¹ reals.
#[test]
#[ignore = "needs 70 GB on a GPU"]
fn a_plane_wave_is_right_at_the_last_site_of_a_huge_field_on_a_gpu() {
    let (device, lattice, columns) = (Device::gpu(0).unwrap(), lattice([80, 80, 80, 88]), 4);
    let unit = random::link(0, 0.0, 0, 0);
    let links = GaugeField::from_fn(&device, lattice, |_, _| unit).unwrap().convert(Double2, Rows12).unwrap();
    let dirac = Wilson::new(&links, Mass::Bare(0.0)).build().unwrap();
    let polarisation = random::spinor(1, 0, 0);
    let wave = |column: usize, [x, y, z, t]: Coordinates| {
        let phase = Complex64::cis(0.1 * (x + 2 * y + 3 * z + (4 + column) * t) as f64);
        polarisation.map(|spin| spin.map(|z| z * phase))
    };
    let mut psi = SpinorField::zeros(&device, lattice, Sites::Odd, columns, Double2).unwrap();
    psi.fill(wave).unwrap();
    let mut out = SpinorField::zeros(&device, lattice, Sites::Even, columns, Double2).unwrap();
    dirac.hop(&mut out, &psi, Dagger::No).unwrap();

    let exact = reference::Wilson::from_fn(lattice.dims(), |_, _| unit, *dirac.parameters());
    let last = lattice.coordinates(lattice.volume() - 1);
    for (column, site) in [(0, [0; 4]), (0, last), (columns - 1, last)] {
        let wanted = exact.hop_at(site, |site| wave(column, site), Dagger::No);
        assert_close(&[out.at(column, site).unwrap()], &[wanted], 1e-14);
    }
    let each = reference::to_matrix(&polarisation).norm_squared();
    assert!((psi.norm_sqr().unwrap()[columns - 1] / (each * (lattice.volume() / 2) as f64) - 1.0).abs() < 1e-12);
}

#[test]
fn random_streams_differ_four_billion_sites_apart() {
    assert_ne!(random::spinor(1, 0, 5), random::spinor(1, 0, 5 + (1 << 32)));
    assert_ne!(random::link(1, 1.0, 5, 0), random::link(1, 1.0, 5 + (1 << 32), 0));
}
