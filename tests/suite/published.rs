//! Results that other codes published.

use crate::common::*;
use quarkstream::{
    solver::{Method, Settings},
    *,
};
use serde_json::{Value, from_value};
use std::path::PathBuf;

pub fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("QUARKSTREAM_DATA").expect("QUARKSTREAM_DATA names the data folder")).join(name)
}

pub fn wilson_entries() -> Vec<Value> {
    let expected: Value = serde_json::from_slice(&std::fs::read(data("expected.json")).unwrap()).unwrap();
    let entries: Vec<_> =
        expected["pion"].as_array().unwrap().iter().filter(|entry| entry["action"] == "wilson").cloned().collect();
    assert_eq!(entries.len(), 2);
    entries
}

pub fn assert_matches(correlator: &[f64], entry: &Value) {
    let wanted: Vec<f64> = from_value(entry["correlator"].clone()).unwrap();
    assert_eq!(correlator.len(), wanted.len());
    for (got, wanted) in correlator.iter().zip(wanted) {
        assert!((got / wanted - 1.0).abs() <= entry["rel_tol"].as_f64().unwrap(), "{got} is not {wanted}");
    }
}

fn correlators(device: &Device) {
    for entry in wilson_entries() {
        assert_eq!(entry["time_boundary"], "antiperiodic");
        let gauge = GaugeField::load(device, data("gauge").join(entry["file"].as_str().unwrap())).unwrap();
        let dirac = Wilson::new(&gauge, Mass::Kappa(entry["kappa"].as_f64().unwrap())).build().unwrap();
        let source = Source::point(from_value(entry["source"].clone()).unwrap());
        for (method, inner) in AnyFormat::BUILT_IN.into_iter().flat_map(|f| [(Method::Bicgstab, f), (Method::Cg, f)]) {
            let mut settings = Settings::for_device(device);
            (settings.method, settings.inner) = (method, inner);
            let mut solver = Solver::with_settings(&dirac, Tolerance::Relative(1e-12), settings).unwrap();
            assert_matches(&solver.propagator(&source).unwrap().0.pion_correlator().unwrap(), &entry);
        }
    }

    // A 32-bit file is unitary only to 1e-6, and is solved as it is.
    let links = files::read_gauge(data("gauge/milc_4x4x4x8.milc"), &Default::default()).unwrap().gauge;
    let (lattice, mass) = (lattice(links.dims().extents()), Mass::Kappa(0.13));
    let b = noise(lattice, 1);
    let mut solver = Solver::new(&wilson(device, &links, mass), Tolerance::Relative(1e-12)).unwrap();
    let (x, _) = solver.solve(&upload(device, lattice, &[&b])).unwrap();
    assert!(true_residual(&links, mass, &x.download(0).unwrap(), &b) <= 1.001e-12);
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn wilson_correlators_on_the_cpu() {
    correlators(&Device::cpu().unwrap());
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA and a GPU"]
fn wilson_correlators_on_a_gpu() {
    correlators(&Device::gpu(0).unwrap());
}
