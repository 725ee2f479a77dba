//! Smearing, the flow and measurements of links.

use crate::{
    common::*,
    ranks::on_grid,
    support::expected::{data, entries},
};
use field_formats::geometry::Step;
use nalgebra::Matrix3;
use quarkstream::{gauge::*, ranks::Ranks, reference::relative_error, *};
use std::{array::from_fn, f64::consts::TAU};

on_both_devices!(
    smearing_agrees_with_dense_matrices,
    a_constant_flux_has_its_charge_and_does_not_flow,
    the_polyakov_loop_is_the_product_around_time,
    every_gauge_and_grid_gives_the_same_flow,
    links_that_are_not_unitary_are_refused,
);

type Dense = Matrix3<Complex64>;

fn path(links: &HostGauge, mut site: Coordinates, steps: &[Step]) -> Dense {
    let follow = |&step: &Step| {
        let next = links.dims().neighbour(site, step);
        let from = std::mem::replace(&mut site, next);
        if step.forward { dense(links.link(from, step.axis)) } else { dense(links.link(site, step.axis)).adjoint() }
    };
    steps.iter().map(follow).product()
}

fn smeared_on_the_host(links: &HostGauge, smearing: LinkSmearing) -> HostGauge {
    let smear = |site, mu: usize| {
        let sides: Vec<_> =
            Step::all().into_iter().filter(|side| side.axis != mu && smearing.axes[side.axis]).collect();
        let staples: Dense =
            sides.iter().map(|&side| path(links, site, &[side, Step::forward(mu), side.reversed()])).sum();
        let link = dense(links.link(site, mu));
        sparse(&match smearing.smoother {
            _ if !smearing.axes[mu] => link,
            Smoother::Stout(rho) => {
                let z = (staples * link.adjoint() - link * staples.adjoint()).scale(0.5);
                (z - Dense::identity() * z.trace().unscale(3.0)).scale(rho).exp() * link
            }
            Smoother::Ape(alpha) => {
                let svd = (link.scale(1.0 - alpha) + staples.scale(alpha / sides.len() as f64)).svd(true, true);
                let unitary = svd.u.unwrap() * svd.v_t.unwrap();
                unitary / unitary.determinant().cbrt()
            }
            _ => unreachable!(),
        })
    };
    HostGauge::from_fn(links.dims(), smear).unwrap()
}

fn smearing_agrees_with_dense_matrices(device: &Device) {
    // Unit links have no force at all, and the largest weight on random ones has the most.
    for (text, roughness) in [
        ("stout:0.1,3,xyzt", 0.5),
        ("stout:1,1,xyzt", 9.0),
        ("stout:0.2,2,yt", 1e-9),
        ("stout:0.1,1,xyz", 0.0),
        ("ape:0.6,2,xyz", 0.4),
        ("ape:1,1,xyzt", 1.0),
    ] {
        let (smearing, links) =
            (text.parse::<LinkSmearing>().unwrap(), random::gauge(lattice([4, 2, 6, 4]), roughness, 1).unwrap());
        assert_eq!(smearing.to_string(), text);
        let got = smearing.apply(&GaugeField::upload(device, &links).unwrap()).unwrap().download().unwrap();
        let wanted = (0..smearing.steps).fold(links, |links, _| smeared_on_the_host(&links, smearing));
        let (error, unitarity) =
            (relative_error(got.links(), wanted.links()), Unitarity::of(&got, &Ranks::default()).unwrap());
        assert!(
            error < 1e-12 && unitarity.worst < 1e-13 && unitarity.worst_determinant < 1e-13,
            "{text}: {error:e}, {unitarity:?}"
        );
    }
}

/// One quantum of flux through each xy and zt plane, along `diag(1, −1, 0)`.
fn a_constant_flux_has_its_charge_and_does_not_flow(device: &Device) {
    let (side, volume, field) = (6, 1296.0, TAU / 36.0);
    let link = |site: Coordinates, mu: usize| {
        let angle = match mu {
            1 | 3 => field * site[mu - 1] as f64,
            _ if site[mu] + 1 == side => -field * (side * site[mu + 1]) as f64,
            _ => 0.0,
        };
        sparse(&Dense::from_diagonal(&[angle, -angle, 0.0].map(Complex64::cis).into()))
    };
    let gauge = GaugeField::from_fn(device, lattice([side; 4]), link).unwrap();
    for action in [FlowAction::Wilson, FlowAction::Symanzik] {
        let mut flow = Flow::new(&gauge, action, 0.05).unwrap();
        flow.advance().unwrap();
        let (got, square) = (flow.observables().unwrap(), 2.0 * field.sin().powi(2));
        let plaquette = (14.0 + 4.0 * field.cos()) / 18.0;
        let pairs = [(got.spatial_energy, square), (got.temporal_energy, square), (got.plaquette(), plaquette)];
        assert!(pairs.iter().all(|(got, wanted)| (got - wanted).abs() < 1e-13), "{got:?}");
        assert!((got.charge - square * volume / TAU.powi(2)).abs() < 1e-12 && got.charge.round() == 2.0, "{got:?}");
    }
}

fn the_polyakov_loop_is_the_product_around_time(device: &Device) {
    for slices in [2, 4, 6, 16, 30] {
        let links = random::gauge(lattice([2, 4, 2, slices]), 0.2, 1).unwrap();
        let around = |index| path(&links, links.dims().coordinates(index), &vec![Step::forward(3); slices]).trace();
        let wanted = (0..16).map(around).sum::<Complex64>() / 48.0;
        let on = |device: &Device| polyakov_loop(&GaugeField::upload(device, &links).unwrap()).unwrap();
        let split = if slices == 16 { on_grid(device, "1x1x1x4", on) } else { Vec::new() };
        assert!(split.into_iter().chain([on(device)]).all(|got| (got - wanted).norm() < 1e-14), "{slices} slices");
    }
}

fn every_gauge_and_grid_gives_the_same_flow(device: &Device) {
    let links = random::gauge(lattice([4; 4]), 0.6, 2).unwrap();
    let flowed = |device: &Device, links: &HostGauge| {
        let mut flow = Flow::new(&GaugeField::upload(device, links).unwrap(), FlowAction::Symanzik, 0.05).unwrap();
        (0..2).for_each(|_| flow.advance().unwrap());
        let got = Observables::of(&flow.field().unwrap()).unwrap();
        [got.spatial_plaquette, got.temporal_plaquette, got.spatial_energy, got.temporal_energy, got.charge]
    };
    let (wanted, mut others) = (flowed(device, &links), on_grid(device, "1x2x1x2", |device| flowed(device, &links)));
    others.push(flowed(device, &gauge_rotated(&links)));
    assert!(wanted[0] > links.plaquette() && others.iter().all(|got| relative_error(got, &wanted) < 1e-13));
}

fn links_that_are_not_unitary_are_refused(device: &Device) {
    let mut links = random::gauge(lattice([2, 2, 2, 4]), 0.5, 1).unwrap();
    links.links_mut()[24..].iter_mut().for_each(|site| site[3] = Link::default());
    let (open, unitarity) =
        (GaugeField::upload(device, &links).unwrap(), Unitarity::of(&links, &Ranks::default()).unwrap());
    assert!(unitarity.zero_links == 8 && unitarity.worst < 1e-14);
    let smear = |text: &str| text.parse::<LinkSmearing>()?.apply(&open);
    assert_eq!(smear("ape:0.5,1,xyz").unwrap().download().unwrap().links()[31][3], Link::default());
    assert_refused(smear("stout:0.1,1,xyzt"), "along t");
    assert_refused(Flow::new(&open, FlowAction::Wilson, 0.01), "from unitary");
    for (text, words) in [("ape:0.5,1", "AXES"), ("ape:2,1,xyz", "from 0 to 1"), ("stout:0.1,1,x", "2 to 4")] {
        assert_refused(smear(text), words);
    }

    links.links_mut()[3][0] = from_fn(|row| from_fn(|column| f64::from(row == column) * Complex64::new(1.1, 0.0)));
    let Unitarity { worst, worst_determinant, typical, .. } = Unitarity::of(&links, &Ranks::default()).unwrap();
    assert!(
        relative_error(&[worst, worst_determinant, typical], &[0.21 * 3f64.sqrt(), 0.331, 0.21 / 40f64.sqrt()]) < 1e-14
    );

    let unit = GaugeField::upload(device, &random::gauge(lattice([2; 4]), 0.0, 0).unwrap()).unwrap();
    let mut unstable = Flow::new(&unit, FlowAction::Symanzik, 0.1).unwrap();
    assert_refused((0..100).try_for_each(|_| unstable.advance()), "at most 0.09");
}

#[test]
fn the_scales_are_where_the_curves_reach_three_tenths() {
    // `t² E = 0.1 t^1.5`.
    let until = |steps: u32| {
        (0..=steps).map(|i| 0.05 * f64::from(i)).map(|t| [t, 0.1 / t.max(1e-9).sqrt()]).collect::<Vec<_>>()
    };
    let Scales { t0, w0, .. } = Scales::of(&until(60));
    assert!(
        (t0.unwrap() - 3f64.powf(2.0 / 3.0)).abs() < 1e-7 && (w0.unwrap() - 2f64.cbrt()).abs() < 1e-5,
        "{t0:?} {w0:?}"
    );
    assert!(matches!(Scales::of(&until(36)), Scales { t0: None, w0: Some(_), .. }));
    assert_eq!(Scales::of(&until(2)), Scales::default());
}

fn flow_and_stout(device: &Device) {
    let load = |entry: &serde_json::Value| {
        GaugeField::load(device, data("gauge").join(entry["file"].as_str().unwrap())).unwrap()
    };
    assert_eq!([entries("flow").len(), entries("stout").len()], [2, 2]);
    for entry in entries("flow") {
        let action = if entry["c1"] == 0.0 { FlowAction::Wilson } else { FlowAction::Symanzik };
        let mut flow = Flow::new(&load(&entry), action, entry["step"].as_f64().unwrap()).unwrap();
        for (index, time) in entry["t"].as_array().unwrap().iter().enumerate() {
            while flow.time() < time.as_f64().unwrap() - 1e-9 {
                flow.advance().unwrap();
            }
            let got = flow.observables().unwrap();
            let all = [
                ("e_temporal", got.temporal_energy),
                ("e_spatial", got.spatial_energy),
                ("charge", got.charge),
                ("plaquette", got.plaquette()),
            ];
            for (key, got) in all.into_iter().filter(|(key, _)| *key != "plaquette" || entry[key].is_array()) {
                let wanted = entry[key][index].as_f64().unwrap();
                assert!(
                    (got / wanted - 1.0).abs() <= entry["rel_tol"].as_f64().unwrap(),
                    "{key} at {time}: {got}, not {wanted}"
                );
            }
        }
    }
    for entry in entries("stout") {
        let got = Observables::of(&crate::published::stout(&entry).apply(&load(&entry)).unwrap()).unwrap().plaquette();
        assert!(
            (got - entry["plaquette"].as_f64().unwrap()).abs() <= entry["abs_tol"].as_f64().unwrap(),
            "{got}: {entry}"
        );
    }
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn published_flows_and_smearing_on_the_cpu() {
    flow_and_stout(&Device::cpu().unwrap());
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA and a GPU"]
fn published_flows_and_smearing_on_a_gpu() {
    flow_and_stout(&Device::gpu(0).unwrap());
}
