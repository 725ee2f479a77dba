//! Sources, smeared quarks and contractions, against dense matrices and the free field.

use crate::{common::*, ranks::on_grid};
use nalgebra::{Matrix4, SMatrix};
use quarkstream::{
    hadrons::*,
    reference::{gamma5, gammas},
    *,
};
use std::{array::from_fn, f64::consts::TAU};

on_both_devices!(
    sources_have_their_shapes,
    smearing_damps_a_wave_by_its_eigenvalue,
    contractions_agree_with_dense_matrices,
    free_correlators_equal_the_momentum_sum,
    correlators_are_gauge_invariant,
    every_grid_measures_the_same,
    free_quarks_have_their_masses,
    measurements_refuse_what_they_cannot_do,
);

type Spin = Matrix4<Complex64>;
/// Row and column `3 s + c`.
type Dense = SMatrix<Complex64, 12, 12>;

fn matrix(gamma: Gamma) -> Spin {
    (0..4).filter(|axis| gamma.number() >> axis & 1 == 1).map(|axis| gammas()[axis]).product()
}

fn in_colour(spin: Spin) -> Dense {
    spin.kronecker(&nalgebra::Matrix3::identity())
}

fn dense_meson([first, second]: [&Dense; 2], [sink, source]: [Spin; 2]) -> Complex64 {
    let [sink, bar, five] = [sink, gammas()[3] * source.adjoint() * gammas()[3], gamma5()].map(in_colour);
    -(sink * first * bar * five * second.adjoint() * five).trace()
}

fn dense_nucleon([u, d]: [&Dense; 2], sign: f64) -> Complex64 {
    let block = |s: &Dense, a: usize, b: usize| Spin::from_fn(|row, column| s[(3 * row + a, 3 * column + b)]);
    let (c5, projector) =
        (gammas()[1] * gammas()[3] * gamma5(), (Spin::identity() + gammas()[3].scale(sign)).scale(0.5));
    let epsilon =
        [([0, 1, 2], 1.0), ([1, 2, 0], 1.0), ([2, 0, 1], 1.0), ([1, 0, 2], -1.0), ([0, 2, 1], -1.0), ([2, 1, 0], -1.0)];
    let mut sum = Complex64::ZERO;
    for ([a, b, c], sink) in epsilon {
        for ([x, y, z], source) in epsilon {
            let pair = (c5 * block(d, b, y) * c5.adjoint()).transpose();
            let direct = (projector * block(u, c, z)).trace() * (block(u, a, x) * pair).trace();
            sum += (direct - (projector * block(u, c, x) * pair * block(u, a, z)).trace()) * sink * source;
        }
    }
    sum
}

fn phase(lattice: Lattice, momentum: Momentum, site: Coordinates, origin: Coordinates) -> Complex64 {
    let turns = |i: usize| f64::from(momentum[i]) * (site[i] as f64 - origin[i] as f64) / lattice.extents()[i] as f64;
    Complex64::cis(TAU * (0..3).map(turns).sum::<f64>())
}

fn summed(lattice: Lattice, momentum: Momentum, origin: Coordinates, values: &[Complex64]) -> Slices {
    let mut sums = vec![Complex64::ZERO; lattice.extents()[3]];
    for (site, value) in (0..).map(|index| lattice.coordinates(index)).zip(values).take(values.len()) {
        sums[site[3]] += value * phase(lattice, momentum, site, origin).conj();
    }
    sums
}

/// Each slice to `limit` of that slice of `scale`.
#[track_caller]
fn assert_slices(got: &[Complex64], wanted: &[Complex64], scale: &[f64], limit: f64) {
    assert_eq!(got.len(), wanted.len());
    assert!((0..got.len()).all(|t| (got[t] - wanted[t]).norm() <= limit * scale[t]), "{got:?} is not {wanted:?}");
}

fn values(correlator: &Correlator) -> Slices {
    correlator.re.iter().zip(&correlator.im).map(|(&re, &im)| Complex64::new(re, im)).collect()
}

#[track_caller]
fn assert_same(got: &[Correlator], wanted: &[Correlator], limit: f64) {
    assert_eq!(got.len(), wanted.len());
    for (got, wanted) in got.iter().zip(wanted) {
        let largest = values(wanted).iter().map(|z| z.norm()).fold(1e-6, f64::max);
        assert_slices(&values(got), &values(wanted), &vec![largest; got.re.len()], limit);
    }
}

fn measure(gauge: &GaugeField, quarks: impl Into<DiracParameters>, measurement: &Measurement) -> Vec<Correlator> {
    let quarks = quarks.into();
    let prepared = measurement.prepare(gauge, &quarks).unwrap();
    let mut solver = Solver::new(quarks.build(gauge).unwrap(), Tolerance::Relative(1e-13)).unwrap();
    prepared.correlators(&solver.propagate(&prepared.sources(&quarks).unwrap()).unwrap().0, &quarks).unwrap()
}

fn unit_links(device: &Device, lattice: Lattice) -> GaugeField {
    GaugeField::upload(device, &random::gauge(lattice, 0.0, 0).unwrap()).unwrap()
}

fn sources_have_their_shapes(device: &Device) {
    let lattice = lattice([6, 4, 10, 4]);
    let shapes: [(&str, &dyn Fn(Coordinates) -> Complex64); 3] = [
        ("wall:3", &|_| Complex64::ONE),
        ("momentum:1,-1,12,3", &|site| phase(lattice, [1, -1, 12], site, [0; 4])),
        ("profile:5,0,1,3,1.5", &|[x, y, z, _]| {
            let apart = [(x + 1) % 6, y, (z + 9) % 10].into_iter().zip([6, 4, 10]).map(|(d, l)| d.min(l - d).pow(2));
            (-(apart.sum::<usize>() as f64) / 2.25).exp().into()
        }),
    ];
    for (text, shape) in shapes {
        let source: Source = text.parse().unwrap();
        assert_eq!(source.to_string(), text);
        let [single, doublet] =
            [Kind::Spinor, Kind::Doublet].map(|kind| source.field_of(kind, device, lattice).unwrap());
        for column in [0, 5, 10] {
            let at = |site: Coordinates| {
                from_fn(|s| {
                    from_fn(|c| if 3 * s + c == column && site[3] == 3 { shape(site) } else { Complex64::ZERO })
                })
            };
            let wanted: Vec<Spinor> = (0..lattice.volume()).map(|index| at(lattice.coordinates(index))).collect();
            assert_close(&single.download(column).unwrap(), &wanted, 1e-14);
            assert_close(&doublet.download(2 * column).unwrap(), &wanted, 1e-14);
        }
    }

    let signs = |seed, column: usize| -> Vec<f64> {
        let field = Source::Z2 { time: 1, seed }.field(device, lattice).unwrap();
        assert!((field.slice_norms_sqr().unwrap()[column][1] - field.norm_sqr().unwrap()[column]).abs() < 1e-12);
        field.download(column).unwrap()[240..480].iter().map(|site| site[column / 3][column % 3].re).collect()
    };
    let overlap = |a: Vec<f64>, b: Vec<f64>| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / 240.0;
    assert!(signs(1, 0).iter().all(|sign| (sign.abs() - 1.0).abs() < 1e-15));
    assert!((overlap(signs(1, 1), signs(1, 10)) - 1.0).abs() < 1e-14, "the spins share their noise");
    for other in [signs(2, 0), signs(1, 1), vec![1.0; 240]] {
        assert!(overlap(signs(1, 0), other).abs() < 0.2);
    }
    for text in ["point:1,2,3", "wall:-1", "wall", "z2:0", "plane:1"] {
        assert_refused(text.parse::<Source>(), "point:X,Y,Z,T");
    }
}

fn smearing_damps_a_wave_by_its_eigenvalue(device: &Device) {
    let (lattice, mut gaussian) = (lattice([6, 4, 8, 2]), Gaussian::new(1.5));
    gaussian.boundaries = [Boundary::Antiperiodic, Boundary::Periodic, Boundary::Twisted(0.9), Boundary::Antiperiodic];
    let p = [1.5 * TAU / 6.0, TAU / 4.0, (0.9 - TAU) / 8.0];
    let wave = |site: Coordinates| {
        let phase = Complex64::cis((0..3).map(|i| p[i] * site[i] as f64).sum());
        random::spinor(1, 0, site[3]).map(|spin| spin.map(|z| z * phase))
    };
    let psi: Vec<Spinor> = (0..lattice.volume()).map(|index| wave(lattice.coordinates(index))).collect();
    let laplacian: f64 = p.iter().map(|p| 2.0 * p.cos() - 2.0).sum();
    let smearing = Smearing::new(&unit_links(device, lattice), gaussian).unwrap();
    let smeared = smearing.apply(&upload(device, lattice, &[&psi])).unwrap().download(0).unwrap();
    assert_close(&smeared, &scaled(&psi, (1.0 + 2.25 / 20.0 * laplacian).powi(5)), 1e-14);
}

fn contractions_agree_with_dense_matrices(device: &Device) {
    let (lattice, origin, momenta) = (lattice([4, 2, 6, 2]), [3, 1, 2, 1], [[0, 0, 0], [1, 0, -2]]);
    let [first, second] = [1, 2].map(|seed| {
        let mut field = SpinorField::zeros(device, lattice, Sites::All, 12, Double2).unwrap();
        field.fill(|column, site| random::spinor(seed, column, lattice.index(site))).unwrap();
        Propagator::from(field)
    });
    let dense = |seed, site| Dense::from_fn(|row, column| random::spinor(seed, column, site)[row / 3][row % 3]);
    let sites: Vec<_> = (0..lattice.volume()).map(|site| [dense(1, site), dense(2, site)]).collect();
    let check = |got: &[Slices], at: &dyn Fn([&Dense; 2]) -> Complex64| {
        let values: Vec<_> = sites.iter().map(|pair| at(pair.each_ref())).collect();
        (0..2).for_each(|p| assert_slices(&got[p], &summed(lattice, momenta[p], origin, &values), &[1.0; 2], 1e-11));
    };

    let mixed = [[Gamma::FIVE_T, Gamma::FIVE], [Gamma::X, Gamma::Z], [Gamma::T, Gamma::ONE]];
    let channels: Vec<_> = Gamma::all().map(|gamma| [gamma; 2]).into_iter().chain(mixed).collect();
    for (channel, got) in channels.iter().zip(mesons([&first, &second], &channels, origin, &momenta).unwrap()) {
        check(&got, &|pair| dense_meson(pair, channel.map(matrix)));
    }
    check(&pion([&first, &second], origin, &momenta).unwrap(), &|[a, b]| (a * b.adjoint()).trace());
    for (sign, got) in [1.0, -1.0].into_iter().zip(nucleon([&first, &second], origin, &momenta).unwrap()) {
        check(&got, &|pair| dense_nucleon(pair, sign));
    }
}

/// `S(x) = Σ_p exp(i p·x) (M(p) − i γ·sin p) / (M(p)² + sin² p) / V`, with antiperiodic time.
fn free_propagator(lattice: Lattice, mass: f64, x: Coordinates) -> Dense {
    let mode = |index: usize| {
        let n = lattice.coordinates(index);
        let p: [f64; 4] = from_fn(|mu| TAU * (n[mu] as f64 + 0.5 * f64::from(mu == 3)) / lattice.extents()[mu] as f64);
        let scalar = mass + p.iter().map(|p| 1.0 - p.cos()).sum::<f64>();
        let slash: Spin = (0..4).map(|mu| gammas()[mu] * Complex64::new(0.0, p[mu].sin())).sum();
        let size = (scalar * scalar + p.iter().map(|p| p.sin().powi(2)).sum::<f64>()) * lattice.volume() as f64;
        (Spin::identity().scale(scalar) - slash)
            * Complex64::cis((0..4).map(|mu| p[mu] * x[mu] as f64).sum()).unscale(size)
    };
    in_colour((0..lattice.volume()).map(mode).sum())
}

fn free_correlators_equal_the_momentum_sum(device: &Device) {
    let (lattice, mass, mut measurement) = (lattice([4, 4, 6, 8]), 0.2, Measurement::new(Source::point([1, 3, 2, 5])));
    measurement.momenta = 1;
    let got = measure(&unit_links(device, lattice), &WilsonParameters::new(Mass::Bare(mass)), &measurement);
    assert_eq!(got.len(), 7 * 18 + 2);

    let quarks: Vec<_> =
        (0..lattice.volume()).map(|i| free_propagator(lattice, mass, lattice.coordinates(i))).collect();
    let at_sites = |channel| -> Vec<Complex64> {
        let at = |s| match channel {
            Channel::Meson(gamma) => dense_meson([s; 2], [matrix(gamma); 2]),
            Channel::NucleonPlus => dense_nucleon([s; 2], 1.0),
            Channel::NucleonMinus => dense_nucleon([s; 2], -1.0),
            Channel::PcacAxial => dense_meson([s; 2], [gammas()[3] * gamma5(), gamma5()]),
            _ => dense_meson([s; 2], [gamma5(); 2]),
        };
        quarks.iter().map(at).collect()
    };
    let pion: Vec<f64> = summed(lattice, [0; 3], [0; 4], &at_sites(Channel::PcacPion)).iter().map(|z| z.re).collect();
    for channel in got.chunk_by(|a, b| a.channel == b.channel) {
        let is_nucleon = matches!(channel[0].channel, Channel::NucleonPlus | Channel::NucleonMinus);
        let scale: Vec<f64> = pion.iter().map(|pion| if is_nucleon { pion.powf(1.5) / 10.0 } else { *pion }).collect();
        let sites = at_sites(channel[0].channel);
        for one in channel {
            assert_slices(&values(one), &summed(lattice, one.momentum, [0; 4], &sites), &scale, 1e-10);
        }
    }
}

fn smeared_everywhere() -> Measurement {
    let (mut measurement, mut gaussian) = (Measurement::new(Source::point([1, 0, 3, 2])), Gaussian::new(1.2));
    gaussian.links = Some("ape:0.5,2,xyz".parse().unwrap());
    (measurement.smearing, measurement.smear_sink, measurement.momenta) = (Some(gaussian), true, 1);
    measurement
}

fn correlators_are_gauge_invariant(device: &Device) {
    let links = random::gauge(lattice([4, 4, 4, 6]), 0.5, 1).unwrap();
    let [plain, rotated] = [&links, &gauge_rotated(&links)].map(|links| GaugeField::upload(device, links).unwrap());
    let mut clover = WilsonParameters::new(Mass::Bare(0.1));
    clover.csw = 1.0;
    let staggered = StaggeredParameters::new(0.3, Improvement::Naive);
    for quarks in [DiracParameters::from(&clover), (&staggered).into()] {
        let [got, wanted] = [&rotated, &plain].map(|gauge| measure(gauge, &quarks, &smeared_everywhere()));
        assert_same(&got, &wanted, 1e-10);
    }
}

fn every_grid_measures_the_same(device: &Device) {
    let (links, quarks) = (random::gauge(lattice([4; 4]), 0.5, 1).unwrap(), WilsonParameters::new(Mass::Bare(1.0)));
    for measurement in [smeared_everywhere(), Measurement::new(Source::Z2 { time: 3, seed: 5 })] {
        let on = |device: &Device| measure(&GaugeField::upload(device, &links).unwrap(), &quarks, &measurement);
        let whole = on(device);
        on_grid(device, "2x1x1x2", on).iter().for_each(|split| assert_same(split, &whole, 1e-10));
    }
}

/// A wall makes free quarks at rest, whose energy is `ln (1 + m)`.
fn free_quarks_have_their_masses(device: &Device) {
    let (gauge, energy) = (unit_links(device, lattice([2, 2, 2, 64])), 1.5f64.ln());
    for boundary in [Boundary::Antiperiodic, Boundary::Periodic, Boundary::Twisted(0.7), Boundary::Open([1.0; 2])] {
        let (mut quarks, time) =
            (WilsonParameters::new(Mass::Bare(0.5)), if boundary == Boundary::Open([1.0; 2]) { 3 } else { 60 });
        quarks.boundaries[3] = boundary;
        let mut spectrum = Spectrum::new(64, boundary, time);
        spectrum.add(&measure(&gauge, &quarks, &Measurement::new(Source::Wall { time }))).unwrap();
        let levels = spectrum.levels(Some(2..=8), 1).unwrap();
        let level = |particle| levels.iter().find(|level| level.particle == particle).unwrap();
        for (particle, wanted) in [
            (Particle::Pion, 2.0 * energy),
            (Particle::Rho, 2.0 * energy),
            (Particle::Nucleon, 3.0 * energy),
            (Particle::Pcac, (2.0 * energy).sinh() / 2.0),
        ] {
            let Level { mass, fitted, .. } = level(particle);
            assert!((mass.value - wanted).abs() < 1e-8 && fitted.len() == 7, "{particle} {boundary:?}: {mass:?}");
        }
        // Both directions count, with one sign: six permutations at each end, in a volume of eight.
        let nucleon = level(Particle::Nucleon).correlator[2].value / (-9.0 * energy).exp();
        assert!((nucleon / (8.0 * 36.0) - 1.0).abs() < 1e-8, "{boundary:?}: {nucleon}");
    }
}

fn measurements_refuse_what_they_cannot_do(device: &Device) {
    let lattice = lattice([4; 4]);
    let of = |kind| Propagator::from(Source::point([0; 4]).field_of(kind, device, lattice).unwrap());
    let (wilson, staggered) = (of(Kind::Spinor), of(Kind::Colours));
    assert_refused(mesons([&staggered; 2], &[[Gamma::X; 2]], [0; 4], &[[0; 3]]), "staggered quarks");
    assert_refused(pion([&wilson, &staggered], [0; 4], &[[0; 3]]), "staggered quarks");
    assert_refused(nucleon([&wilson; 2], [4, 0, 0, 0], &[[0; 3]]), "outside");
    assert_refused(Source::Wall { time: 4 }.field(device, lattice), "outside");
    assert_refused(Source::Profile { centre: [0; 4], radius: f64::NAN }.field(device, lattice), "radius");

    let (mut rough, mut wall) = (Gaussian::new(4.0), Measurement::new(Source::Wall { time: 0 }));
    (rough.steps, wall.momenta) = (10, 1);
    assert_refused(rough.validate(), "rough modes");
    assert_refused(wall.validate(), "fills its slice");
}
