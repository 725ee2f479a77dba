//! Sources and propagators in files.

use crate::{common::*, ranks::on_grid, support::expected::data};
use quarkstream::{
    files::{FermionFile, OutputFormat, ReadOptions, Role, WriteOptions},
    *,
};
use std::{f64::consts::PI, fs, path::Path};

on_both_devices!(every_kind_of_quark_comes_back, ranks_load_and_save_their_own_parts);

fn random_field(device: &Device, kind: Kind, columns: usize, seed: u64) -> SpinorField {
    let mut field = SpinorField::of_kind(kind, device, lattice([4, 2, 6, 4]), Sites::All, columns, Double2).unwrap();
    field.randomise(seed).unwrap();
    field
}

fn open(device: &Device, path: &Path) -> FermionFile {
    FermionFile::open(path, &ReadOptions::default(), device.ranks()).unwrap()
}

#[track_caller]
fn assert_alike(got: &SpinorField, wanted: &SpinorField) {
    let mut difference = got.convert(Double2).unwrap();
    difference.axpy(&[-Complex64::ONE], wanted).unwrap();
    assert!(difference.norm_sqr().unwrap().iter().all(|&norm| norm < 1e-26));
}

fn every_kind_of_quark_comes_back(device: &Device) {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for (kind, columns) in [(Kind::Spinor, 12), (Kind::Colours, 3)] {
        let propagator = Propagator::from(random_field(device, kind, columns, 1));
        for path in ["lime", "npy"].map(|extension| at(&format!("{columns}.{extension}"))) {
            propagator.save(&path, WriteOptions::default()).unwrap();
            assert_alike(Propagator::load(device, &path).unwrap().field(), propagator.field());
            assert_refused(propagator.save(&path, WriteOptions::default()), "it exists");
        }
    }

    let [sources, solutions] = [1, 2].map(|seed| random_field(device, Kind::Doublet, 2, seed));
    solutions.save_with(at("pairs"), OutputFormat::Scidac, Some(&sources), "a doublet").unwrap();
    let read = |role, kind| SpinorField::read(device, &open(device, &at("pairs")), role, kind);
    assert_alike(&read(Role::Source, Kind::Doublet).unwrap(), &sources);
    assert_alike(&read(Role::Field, Kind::Doublet).unwrap(), &solutions);
    assert_refused(read(Role::Field, Kind::Layers(3)), "a multiple of the layers");
    assert_refused(read(Role::Field, Kind::Colours), "is needed");
    assert_refused(Propagator::load(device, at("pairs")), "number of columns is 4");
}

fn ranks_load_and_save_their_own_parts(device: &Device) {
    let folder = tempfile::tempdir().unwrap();
    let [first, alone, shared] = ["first.lime", "alone.npy", "shared.npy"].map(|name| folder.path().join(name));
    let field = random_field(device, Kind::Spinor, 2, 1);
    field.save(&first, WriteOptions::default()).unwrap();
    let (stored, _) = open(device, &first).read(Role::Field, 1).unwrap();
    assert!(stored == field.download(1).unwrap().as_flattened().as_flattened());

    let copy =
        |device: &Device, to| SpinorField::load(device, &first).unwrap().save(to, WriteOptions::default()).unwrap();
    copy(device, &alone);
    on_grid(device, "2x1x1x2", |device| copy(device, &shared));
    assert!(fs::read(&shared).unwrap() == fs::read(&alone).unwrap());
}

/// Its source was spin 0 in tmLQCD's basis, which is minus spin 3 in ours.
#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn the_published_solution_of_tmlqcd_solves_our_equation() {
    let (device, path) = (Device::cpu().unwrap(), data("fermion/tmlqcd_wilson_s0c0.lime"));
    let links = files::read_gauge(data("gauge/tmlqcd_4x4x4x8.lime"), &ReadOptions::default()).unwrap().gauge;
    let stored = SpinorField::load(&device, &path).unwrap().download(0).unwrap();
    let phase = |site| Complex64::cis(PI * links.dims().coordinates(site)[3] as f64 / 8.0);
    let x: Vec<_> = (0..).zip(stored).map(|(site, psi)| psi.map(|spin| spin.map(|z| z * phase(site)))).collect();
    let mut b = vec![Spinor::default(); x.len()];
    b[0][3][0] = -Complex64::ONE;
    assert!(true_residual(&links, Mass::Kappa(0.15), &x, &b) < 2e-7);
    assert_refused(Propagator::load(&device, &path), "basis");
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn the_published_source_of_milc_has_its_norm() {
    let source = SpinorField::load(&Device::cpu().unwrap(), data("fermion/milc_colour_vector.scidac")).unwrap();
    assert_eq!(source.shape().kind, Kind::Colours);
    assert!((source.norm_sqr().unwrap()[0] / 6903550.726478364 - 1.0).abs() < 1e-13);
}
