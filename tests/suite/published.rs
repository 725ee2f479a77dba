//! Results that other codes published.

use crate::{common::*, support::expected::*};
use quarkstream::{
    gauge::{LinkSmearing, Smoother},
    solver::{Method, Settings},
    *,
};
use serde_json::{Value, from_value};

fn parameters(entry: &Value) -> DiracParameters {
    let (number, mut boundaries) = (|key: &str| entry[key].as_f64(), Boundary::DEFAULT);
    if entry["time_boundary"] == "periodic" {
        boundaries[3] = Boundary::Periodic;
    }
    let staggered = |improvement| {
        let mut parameters = StaggeredParameters::new(number("mass").unwrap(), improvement);
        parameters.boundaries = boundaries;
        DiracParameters::Staggered(parameters)
    };
    match entry["action"].as_str().unwrap() {
        "staggered" => staggered(Improvement::Naive),
        "asqtad" => staggered(Improvement::Asqtad { u0: number("u0").unwrap_or(1.0) }),
        "hisq" => staggered(Improvement::Hisq { naik_epsilon: 0.0 }),
        "domain_wall" => {
            let pair = |s: usize| ["b5", "c5"].map(|key| number(key).or(entry[key][s].as_f64()).unwrap());
            let coefficients = (0..number("ls").unwrap() as usize).map(pair).collect();
            let mut parameters =
                DomainWallParameters::new(number("mass").unwrap(), number("m5").unwrap(), coefficients);
            (parameters.boundaries, parameters.spatial_hop) = (boundaries, number("spatial_hop").unwrap_or(1.0));
            DiracParameters::DomainWall(parameters)
        }
        _ => {
            let mut parameters = WilsonParameters::new(Mass::Kappa(number("kappa").unwrap()));
            (parameters.csw, parameters.mu) = (number("csw").unwrap(), number("mu").unwrap());
            (parameters.spatial_csw, parameters.spatial_hop) =
                (number("csw_spatial"), number("spatial_hop").unwrap_or(1.0));
            parameters.boundaries = boundaries;
            DiracParameters::Wilson(parameters)
        }
    }
}

pub fn stout(entry: &Value) -> LinkSmearing {
    let axes = std::array::from_fn(|axis| entry["directions"].as_array().unwrap().contains(&axis.into()));
    let smoother = Smoother::Stout(entry["rho"].as_f64().unwrap());
    LinkSmearing { smoother, steps: entry["steps"].as_u64().unwrap() as usize, axes }
}

fn sources(gauge: &GaugeField, kind: Kind, entry: &Value) -> Result<SpinorField> {
    let (centre, smearing) = (from_value(entry["source"].clone()).unwrap(), &entry["smearing"]);
    let source = smearing["r0"].as_f64().map_or(Source::point(centre), |radius| Source::Profile { centre, radius });
    let Some(mut gaussian) = smearing["width"].as_f64().map(Gaussian::new) else {
        return source.field_of(kind, gauge.device(), gauge.lattice());
    };
    gaussian.steps = smearing["steps"].as_u64().unwrap() as usize;
    Smearing::new(gauge, gaussian)?.source(&source, kind)
}

fn correlators(device: &Device) {
    let (mut all, tolerance) = (entries("pion"), Tolerance::Relative(1e-12));
    all.extend(entries("pion_extended"));
    assert_eq!(all.len(), 12 + 8);
    side_by_side(&all, |entry| {
        let gauge = GaugeField::load(device, data("gauge").join(entry["file"].as_str().unwrap())).unwrap();
        let (parameters, smearing) = (parameters(entry), &entry["smearing"]);
        let mut all = vec![Settings::for_dirac(device, &parameters)];
        if let (DiracParameters::Wilson(wilson), Value::Null) = (&parameters, smearing) {
            all.push(Settings::for_dirac_with(
                device,
                if wilson.is_twisted() { Method::Gcr(8) } else { Method::NormalCg },
            ));
            all[1].inner = Short4.any();
        }
        let links =
            if entry["stout"].is_null() { gauge.clone() } else { stout(&entry["stout"]).apply(&gauge).unwrap() };
        for settings in all {
            let mut solver = Solver::with_settings(parameters.build(&links).unwrap(), tolerance, settings).unwrap();
            let (propagator, _) =
                solver.propagate(&sources(&gauge, parameters.physical_kind(), entry).unwrap()).unwrap();
            assert_matches(
                &propagator.pion_correlator().unwrap(),
                propagator.midpoint_correlator().unwrap().as_deref(),
                entry,
            );
        }
    });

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
