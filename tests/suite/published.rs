//! Results that other codes published.

use crate::common::*;
use quarkstream::{
    field_formats::geometry::Step,
    reference::{from_matrix, to_matrix},
    solver::{Method, Settings},
    *,
};
use serde_json::{Value, from_value};
use std::path::PathBuf;

pub fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("QUARKSTREAM_DATA").expect("QUARKSTREAM_DATA names the data folder")).join(name)
}

/// The entries of a list that have a Wilson-type action.
pub fn entries(list: &str) -> Vec<Value> {
    let expected: Value = serde_json::from_slice(&std::fs::read(data("expected.json")).unwrap()).unwrap();
    let ours = |entry: &&Value| ["wilson", "clover", "twisted_mass"].contains(&entry["action"].as_str().unwrap());
    expected[list].as_array().unwrap().iter().filter(ours).cloned().collect()
}

pub fn assert_matches(correlator: &[f64], entry: &Value) {
    let wanted: Vec<f64> = from_value(entry["correlator"].clone()).unwrap();
    assert_eq!(correlator.len(), wanted.len());
    for (got, wanted) in correlator.iter().zip(wanted) {
        assert!((got / wanted - 1.0).abs() <= entry["rel_tol"].as_f64().unwrap(), "{got} is not {wanted}: {entry}");
    }
}

fn operator(device: &Device, entry: &Value) -> Wilson {
    let gauge = GaugeField::load(device, data("gauge").join(entry["file"].as_str().unwrap())).unwrap();
    let number = |key: &str| entry[key].as_f64();
    let mut parameters = WilsonParameters::new(Mass::Kappa(number("kappa").unwrap()));
    (parameters.csw, parameters.mu) = (number("csw").unwrap(), number("mu").unwrap());
    (parameters.spatial_csw, parameters.spatial_hop) = (number("csw_spatial"), number("spatial_hop").unwrap_or(1.0));
    parameters.boundaries[3] =
        if entry["time_boundary"] == "periodic" { Boundary::Periodic } else { Boundary::Antiperiodic };
    Wilson::with_parameters(&gauge, parameters).build().unwrap()
}

/// A point source at the origin after steps of `1 + width² / (4 steps) Δ`.
fn smeared_source(dirac: &Wilson, width: f64, steps: u64) -> SpinorField {
    let (lattice, links) = (dirac.links().lattice(), dirac.links().download().unwrap());
    let mut source = Source::point([0; 4]).field(dirac.links().device(), lattice).unwrap();
    let smear = |psi: Vec<Spinor>, _| -> Vec<Spinor> {
        let at = |site: Coordinates| {
            let hop = |&step: &Step| {
                let there = lattice.neighbour(site, step);
                let link = links.link(if step.forward { site } else { there }, step.axis);
                let link = nalgebra::Matrix3::from_fn(|row, column| link[row][column]);
                to_matrix(&psi[lattice.index(there)]) * if step.forward { link.transpose() } else { link.conjugate() }
            };
            let here = to_matrix(&psi[lattice.index(site)]);
            let laplacian = Step::all()[..6].iter().map(hop).fold(here.scale(-6.0), |sum, hop| sum + hop);
            from_matrix(&(here + laplacian.scale(width * width / (4 * steps) as f64)))
        };
        (0..psi.len()).map(|index| at(lattice.coordinates(index))).collect()
    };
    let columns: Vec<_> = (0..12).map(|column| (0..steps).fold(source.download(column).unwrap(), smear)).collect();
    source.upload(&columns).unwrap();
    source
}

fn correlators(device: &Device) {
    let (points, tolerance) = (entries("pion"), Tolerance::Relative(1e-12));
    assert_eq!(points.len(), 5);
    for entry in points {
        let (dirac, source) = (operator(device, &entry), Source::point(from_value(entry["source"].clone()).unwrap()));
        let mut other = Settings::for_dirac_with(
            device,
            if dirac.parameters().is_twisted() { Method::Gcr(8) } else { Method::NormalCg },
        );
        other.inner = Short4.any();
        for settings in [Settings::for_dirac(device, dirac.parameters()), other] {
            let (propagator, _) =
                Solver::with_settings(&dirac, tolerance, settings).unwrap().propagator(&source).unwrap();
            assert_matches(&propagator.pion_correlator().unwrap(), &entry);
        }
    }

    let mut anisotropic = entries("pion_extended");
    anisotropic.retain(|entry| entry["spatial_hop"].is_number() && entry["stout"].is_null());
    assert_eq!(anisotropic.len(), 2);
    for entry in anisotropic {
        let (dirac, smearing) = (operator(device, &entry), &entry["smearing"]);
        let source = smeared_source(&dirac, smearing["width"].as_f64().unwrap(), smearing["steps"].as_u64().unwrap());
        let slices = Solver::new(&dirac, tolerance).unwrap().solve(&source).unwrap().0.slice_norms_sqr().unwrap();
        assert_matches(&(0..8).map(|t| slices.iter().map(|column| column[t]).sum()).collect::<Vec<_>>(), &entry);
    }

    // A 32-bit file is unitary only to 1e-6, and is solved as it is.
    let links = files::read_gauge(data("gauge/milc_4x4x4x8.milc"), &Default::default()).unwrap().gauge;
    let (lattice, mass) = (lattice(links.dims().extents()), Mass::Kappa(0.13));
    let b = noise(lattice, 1);
    let (x, _) =
        Solver::new(&wilson(device, &links, mass), tolerance).unwrap().solve(&upload(device, lattice, &[&b])).unwrap();
    assert!(true_residual(&links, mass, &x.download(0).unwrap(), &b) <= 1.001e-12);
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn correlators_on_the_cpu() {
    correlators(&Device::cpu().unwrap());
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA and a GPU"]
fn correlators_on_a_gpu() {
    correlators(&Device::gpu(0).unwrap());
}
