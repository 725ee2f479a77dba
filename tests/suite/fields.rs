//! Moving, converting and misusing fields.

use crate::common::*;
use quarkstream::{device::Launch, kernels::blas::Update, *};

on_both_devices!(
    fields_come_back_as_they_went,
    the_device_and_the_host_encode_the_same_bits,
    stochastic_rounding_adds_up_small_steps,
    sums_are_taken_in_f64,
    links_are_compressed_only_where_that_is_harmless,
    fields_that_do_not_fit_together_are_refused,
    bad_parameters_are_refused,
    running_out_of_memory_is_an_error_and_no_more,
);

fn fields_come_back_as_they_went(device: &Device) {
    let lattice = lattice([6, 2, 4, 10]);
    let links = random::gauge(lattice, 1.0, 1).unwrap();
    assert!(GaugeField::upload(device, &links).unwrap().download().unwrap() == links);

    let psi = noise(lattice, 1);
    let full = upload(device, lattice, &[&psi, &scaled(&psi, 2.0)]);
    assert_close(&full.download(1).unwrap(), &scaled(&psi, 2.0), 3e-16);
    assert_eq!(full.at(0, [5, 1, 2, 9]).unwrap(), full.download(0).unwrap()[lattice.index([5, 1, 2, 9])]);

    let mut odd = SpinorField::zeros(device, lattice, Sites::Odd, 2, Double2).unwrap();
    odd.copy_from(&full).unwrap();
    let only_odd =
        |index| if Parity::of(lattice.coordinates(index)) == Parity::Odd { psi[index] } else { Spinor::default() };
    assert_close(&odd.download(0).unwrap(), &(0..psi.len()).map(only_odd).collect::<Vec<_>>(), 3e-16);
}

fn the_device_and_the_host_encode_the_same_bits(device: &Device) {
    let lattice = lattice([4, 4, 4, 6]);
    // From zero and denormals up to the largest f32.
    let size = |index: usize| if index.is_multiple_of(7) { 0.0 } else { 10f64.powi(index as i32 % 83 - 45) };
    let psi: Vec<_> = noise(lattice, 1).iter().enumerate().map(|(i, site)| scaled(&[*site], size(i))[0]).collect();
    // Infinities, which fp16 makes of the largest, become NaN in the change of basis.
    let values = |field: &Vector| format!("{:?}", field.download(0).unwrap());
    for format in AnyFormat::BUILT_IN.into_iter().flat_map(|format| [format, format.stochastic()]) {
        let mut by_host = SpinorField::zeros(device, lattice, Sites::All, 1, format).unwrap();
        by_host.upload(&[&psi]).unwrap();
        let by_device = upload(device, lattice, &[&psi]).convert(format).unwrap();
        assert!(values(&by_device) == values(&by_host), "encoding {format}");
        assert!(values(&by_host.convert(Double2.any()).unwrap()) == values(&by_host), "decoding {format}");
    }
}

fn stochastic_rounding_adds_up_small_steps(device: &Device) {
    let (lattice, one) = (lattice([4; 4]), [[Complex64::new(1.0, 1.0); 3]; 4]);
    let grown = |format: AnyFormat| {
        let x = upload(device, lattice, &[&vec![one; lattice.volume()][..]; 2]).convert(format).unwrap();
        let mut y = x.convert(format).unwrap();
        (0..200).for_each(|_| y.axpy(&[Complex64::from(1e-3)], &x).unwrap());
        (x.dot(&y).unwrap()[1].re / x.norm_sqr().unwrap()[1], y.at(0, [0; 4]).unwrap() == y.at(1, [0; 4]).unwrap())
    };
    assert_eq!(grown(Bfloat8.any()), (1.0, true));
    let (factor, columns_agree) = grown(Stochastic(Bfloat8).any());
    assert!((factor - 1.2).abs() < 0.003 && !columns_agree, "{factor}");
}

fn sums_are_taken_in_f64(device: &Device) {
    let lattice = lattice([4; 4]);
    let psi = noise(lattice, 1);
    let norm =
        |factor| upload(device, lattice, &[&scaled(&psi, factor)]).convert(Float4).unwrap().norm_sqr().unwrap()[0];
    for exponent in [-90, 90] {
        assert_eq!(norm(2f64.powi(exponent)), norm(1.0) * 4f64.powi(exponent));
    }
}

fn links_are_compressed_only_where_that_is_harmless(device: &Device) {
    let (lattice, mass) = (lattice([4, 4, 4, 6]), Mass::Bare(0.5));
    let changed = |change: fn(Coordinates, usize, Complex64) -> Complex64| {
        let link =
            |site, axis| random::link(1, 0.5, lattice.index(site), axis).map(|row| row.map(|z| change(site, axis, z)));
        HostGauge::from_fn(lattice.dims(), link).unwrap()
    };
    let open = changed(|site, axis, z| if axis == 3 && site[3] == 5 { Complex64::ZERO } else { z });
    let single = changed(|_, _, z| Complex64::new((z.re as f32).into(), (z.im as f32).into()));
    let shrunk = changed(|_, _, z| 0.9 * z);
    let one_large = changed(|site, axis, z| if site == [3, 2, 1, 5] && axis == 2 { 1.8 * z } else { z });

    let fits = |links: &HostGauge, format: AnyFormat, compression: Compression| match GaugeField::upload(device, links)
        .unwrap()
        .convert(format, compression)
    {
        Ok(_) => true,
        Err(Error::LinksDoNotFit { .. }) => false,
        Err(error) => panic!("{error}"),
    };
    assert!(fits(&open, Double2.any(), Rows12.into()) && fits(&open, Short4.any(), Rows12.into()));
    assert!(!fits(&open, Double2.any(), Rows8.into()) && !fits(&shrunk, Float4.any(), Rows8.into()));
    assert!(!fits(&single, Double2.any(), Rows12.into()) && fits(&single, Float4.any(), Rows12.into()));
    assert!(!fits(&shrunk, Short4.any(), Rows12.into()) && fits(&shrunk, Short4.any(), Rows18.into()));
    assert!(!fits(&one_large, Short4.any(), Rows18.into()) && fits(&one_large, Float4.any(), Rows18.into()));

    let b = noise(lattice, 2);
    let mut settings = solver::Settings::for_device(device);
    settings.inner = Short4.any();
    for links in [open, single, shrunk, one_large] {
        let mut solver =
            Solver::with_settings(&wilson(device, &links, mass), Tolerance::Relative(1e-12), settings).unwrap();
        let (x, _) = solver.solve(&upload(device, lattice, &[&b])).unwrap();
        assert!(true_residual(&links, mass, &x.download(0).unwrap(), &b) <= 1.001e-12);
    }
}

fn fields_that_do_not_fit_together_are_refused(device: &Device) {
    let (small, large) = (lattice([4; 4]), lattice([4, 4, 4, 6]));
    let dirac = wilson(device, &random::gauge(small, 1.0, 1).unwrap(), Mass::Bare(0.0));
    let field = |lattice, sites, columns| SpinorField::zeros(device, lattice, sites, columns, Float4).unwrap();
    let mut even = field(small, Sites::Even, 2);
    let elsewhere = SpinorField::zeros(&Device::cpu().unwrap(), small, Sites::Odd, 2, Float4).unwrap();

    assert_refused(dirac.hop(&mut even, &field(large, Sites::Odd, 2), Dagger::No), "4x4x4x6");
    assert_refused(dirac.hop(&mut even, &field(small, Sites::Even, 2), Dagger::No), "odd sites");
    assert_refused(dirac.hop(&mut even, &field(small, Sites::Odd, 1), Dagger::No), "batch");
    assert_refused(dirac.hop(&mut even, &elsewhere, Dagger::No), "different devices");
    assert_refused(dirac.apply(&mut even, &field(small, Sites::Odd, 2), Dagger::No), "even sites");
    assert_refused(dirac.even_odd().apply(&mut even, &field(small, Sites::All, 2), Dagger::No), "all sites");
    assert_refused(even.dot(&field(small, Sites::Odd, 2)), "odd sites");
    assert_refused(even.axpy(&[Complex64::ONE; 3], &field(small, Sites::Even, 2)), "batch of 3");
    assert_refused(even.axpy(&[], &field(small, Sites::Even, 2)), "batch of 0");
    assert_refused(even.upload(&[noise(large, 1), noise(large, 1)]), "volume");
    assert_refused(even.download(2), "column");
    assert_refused(even.at(0, [0, 0, 0, 4]), "outside");
    assert_refused(Launch::new(Update::Copy.kernel()).run(&[dirac.links()], &mut [even.as_output()]), "Links");
    assert_refused(
        Launch::new(Update::WeighSlices(kernels::Slot(1)).kernel()).run(&[], &mut [even.as_output()]),
        "slots",
    );
}

fn bad_parameters_are_refused(device: &Device) {
    assert_refused(Lattice::new([4, 4, 5, 4]).map_err(Error::from), "the z extent is 5");
    assert_refused(Lattice::new([4, 0, 4, 4]).map_err(Error::from), "the y extent is zero");
    assert_refused(Lattice::new([1 << 40; 4]).map_err(Error::from), "limit");

    let lattice = lattice([4; 4]);
    let mut links = random::gauge(lattice, 1.0, 1).unwrap();
    let gauge = GaugeField::upload(device, &links).unwrap();
    for bad in [f64::NAN, f64::INFINITY, -4.0] {
        assert_refused(Wilson::new(&gauge, Mass::Bare(bad)).build(), "mass");
        assert_refused(Wilson::new(&gauge, Mass::Kappa(bad)).build(), "kappa");
    }
    assert_refused(Wilson::new(&gauge, Mass::Bare(0.0)).time_boundary(Boundary::Twisted(f64::NAN)).build(), "twist");
    let dirac = Wilson::new(&gauge, Mass::Bare(0.0)).build().unwrap();
    for bad in [f64::NAN, 0.0, -1e-8, 1.0] {
        assert_refused(Solver::new(&dirac, Tolerance::Relative(bad)), "tolerance");
    }
    let mut solver = Solver::new(&dirac, Tolerance::Relative(1e-8)).unwrap();
    assert_refused(solver.propagator(&Source::point([0, 4, 0, 0])), "outside the 4x4x4x4 lattice");
    let mut b = noise(lattice, 1);
    b[77][2][1].im = f64::NAN;
    assert_refused(solver.solve(&upload(device, lattice, &[&b])), "NaN");
    assert_refused(SpinorField::zeros(device, lattice, Sites::All, 0, Double2), "batch");

    links.links_mut()[200][3][2][2].re = f64::INFINITY;
    assert_refused(GaugeField::upload(device, &links), "infinity");
}

fn running_out_of_memory_is_an_error_and_no_more(device: &Device) {
    for (extents, columns) in [([128; 4], 1000), ([256, 256, 256, 128], Field::MAX_COLUMNS)] {
        let result = SpinorField::zeros(device, lattice(extents), Sites::All, columns, Double2);
        assert!(matches!(result, Err(Error::OutOfMemory(_))), "{result:?}");
    }
    let dirac = wilson(device, &random::gauge(lattice([4; 4]), 0.5, 1).unwrap(), Mass::Bare(0.3));
    let (_, report) =
        Solver::new(&dirac, Tolerance::Relative(1e-10)).unwrap().propagator(&Source::point([0; 4])).unwrap();
    assert!(report.true_residual <= 1e-10);
}
