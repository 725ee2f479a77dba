//! The hop, BLAS, packing, smearing and a whole solve on the default device. Each checks its own output after it is timed.
#![allow(missing_docs)]

use criterion::{Bencher, Criterion, Throughput, criterion_group, criterion_main};
use quarkstream::{
    bench::{DslashCase, DslashFields},
    check::error_limit,
    foreign::{Array, ArrayMut, DeviceArray, ForeignDirac, Operator, Transfer},
    gauge::{LinkSmearing, Observables},
    *,
};
use std::time::Instant;

fn open() -> (Device, Lattice) {
    let device = Device::auto().unwrap();
    let lattice = Lattice::new(if device.is_gpu() { [32; 4] } else { [8, 8, 8, 16] }).unwrap();
    (device, lattice)
}

/// A GPU only queues work, so the clock stops when the device is done.
fn time<T>(bencher: &mut Bencher, device: &Device, mut work: impl FnMut() -> Result<T>) {
    bencher.iter_custom(|calls| {
        let start = Instant::now();
        (0..calls).for_each(|_| drop(work().unwrap()));
        device.synchronize().unwrap();
        start.elapsed()
    });
}

/// As many random columns as a propagator has.
fn noise(kind: Kind, device: &Device, lattice: Lattice) -> SpinorField {
    let mut field = SpinorField::of_kind(kind, device, lattice, Sites::All, kind.reals() / 2, Double2).unwrap();
    field.randomise(1).unwrap();
    field
}

fn bytes(field: &Field) -> u64 {
    (field.shape().site_bytes() * field.lattice().volume()) as u64
}

/// `|a − b| / |b|` for the first column.
fn distance(mut a: SpinorField, b: &SpinorField) -> f64 {
    a.axpby(&[-Complex64::ONE], b, &[Complex64::ONE]).unwrap();
    (a.norm_sqr().unwrap()[0] / b.norm_sqr().unwrap()[0]).sqrt()
}

fn dslash(criterion: &mut Criterion) {
    let ((device, lattice), mut group) = (open(), criterion.benchmark_group("dslash"));
    for columns in [1, 12] {
        let fields =
            DslashFields::new(&device, DslashCase { columns, ..DslashCase::new(lattice, Double2.any()) }).unwrap();
        for format in check::MAIN_FORMATS.into_iter().chain([Half8.any()]) {
            let case = DslashCase { columns, ..DslashCase::new(lattice, format) };
            let mut dslash = fields.pack(case).unwrap();
            dslash.run().unwrap();
            group.throughput(Throughput::BytesDecimal(case.floor_bytes() as u64));
            group.bench_function(format!("{format}/{columns}"), |bencher| time(bencher, &device, || dslash.run()));
            assert!(dslash.error().unwrap() <= case.error_limit());
        }
    }
}

fn blas(criterion: &mut Criterion) {
    let ((device, lattice), mut group) = (open(), criterion.benchmark_group("blas"));
    let noise = noise(Kind::Spinor, &device, lattice);
    let norm = noise.norm_sqr().unwrap()[0];
    for format in check::MAIN_FORMATS.into_iter().chain([Half8.any()]) {
        let (x, mut y) = (noise.convert(format).unwrap(), noise.convert(format).unwrap());
        let (bytes, half) = (bytes(&x), [Complex64::from(0.5)]);
        group.throughput(Throughput::BytesDecimal(3 * bytes));
        group.bench_function(format!("axpby/{format}"), |bencher| time(bencher, &device, || y.axpby(&half, &x, &half)));
        group.throughput(Throughput::BytesDecimal(2 * bytes));
        group.bench_function(format!("dot/{format}"), |bencher| time(bencher, &device, || x.dot(&y)));
        assert!((x.dot(&y).unwrap()[0] / norm - 1.0).norm() <= error_limit(format) + 1e-13);
    }
}

fn packing(criterion: &mut Criterion) {
    let ((device, lattice), mut group) = (open(), criterion.benchmark_group("packing"));
    let exact = noise(Kind::Spinor, &device, lattice);
    for format in [Float4.any(), Short4.any(), Half8.any()] {
        let (mut packed, mut back) = (exact.convert(format).unwrap(), exact.convert(Double2).unwrap());
        group.throughput(Throughput::BytesDecimal(bytes(&exact) + bytes(&packed)));
        group.bench_function(format!("to/{format}"), |bencher| time(bencher, &device, || packed.copy_from(&exact)));
        group.bench_function(format!("from/{format}"), |bencher| time(bencher, &device, || back.copy_from(&packed)));
        assert!(distance(back, &exact) <= error_limit(format));
    }
    let Ok(mut array) = DeviceArray::zeros(&device, bytes(&exact) as usize) else { return };
    for (name, order) in [("native", Order::native()), ("qdp", Order::qdp()), ("tmlqcd", Order::tmlqcd())] {
        let (transfer, mut back) =
            (Transfer::new(&device, lattice, order).unwrap(), exact.zeros_like(Double2).unwrap());
        let mut export = || transfer.export(&exact, &mut [array.as_array_mut()]);
        export().unwrap();
        group.throughput(Throughput::BytesDecimal(2 * bytes(&exact)));
        group.bench_function(format!("to/{name}"), |bencher| time(bencher, &device, &mut export));
        let mut import = || transfer.import(&mut back, &[array.as_array()]);
        import().unwrap();
        group.bench_function(format!("from/{name}"), |bencher| time(bencher, &device, &mut import));
        assert!(distance(back, &exact) <= 1e-15);
    }
}

/// A step's floor is to read the links and its input, and to write its output. Set-up is timed with the steps.
fn smearing(criterion: &mut Criterion) {
    const STEPS: usize = 50;
    let ((device, lattice), mut group) = (open(), criterion.benchmark_group("smearing"));
    let gauge = GaugeField::upload(&device, &random::gauge(lattice, 0.4, 1).unwrap()).unwrap();
    let (links, smearing) = (bytes(&gauge), Smearing::new(&gauge, Gaussian::new(5.0)).unwrap());
    group.sample_size(10);
    for (name, kind) in [("source", Kind::Colours), ("sink", Kind::Spinor)] {
        let psi = noise(kind, &device, lattice);
        let once = smearing.apply(&psi).unwrap();
        group.throughput(Throughput::BytesDecimal(STEPS as u64 * (links * 3 / 4 + 2 * bytes(&psi))));
        group.bench_function(name, |bencher| time(bencher, &device, || smearing.apply(&psi)));
        // Smearing is Hermitian.
        let square = psi.dot(&smearing.apply(&once).unwrap()).unwrap()[0];
        assert!((square / once.norm_sqr().unwrap()[0] - 1.0).norm() < 1e-10);
    }
    for smoother in ["stout:0.1", "ape:0.5"] {
        let smearing: LinkSmearing = format!("{smoother},{STEPS},xyzt").parse().unwrap();
        let mut smooth = smearing.apply(&gauge).unwrap();
        group.throughput(Throughput::BytesDecimal(STEPS as u64 * 2 * links));
        group.bench_function(smoother, |bencher| {
            time(bencher, &device, || smearing.apply(&gauge).map(|new| smooth = new))
        });
        assert!((0.999..1.0).contains(&Observables::of(&smooth).unwrap().plaquette()));
    }
}

fn solve(criterion: &mut Criterion) {
    let ((device, lattice), mut group) = (open(), criterion.benchmark_group("solve"));
    let gauge = GaugeField::upload(&device, &random::gauge(lattice, 0.4, 1).unwrap()).unwrap();
    let dirac = Wilson::new(&gauge, Mass::Kappa(0.13)).build().unwrap();
    let mut solver = Solver::new(&dirac, Tolerance::Relative(1e-10)).unwrap();
    let b = Source::point([0; 4]).field(&device, lattice).unwrap();
    // A solve that missed its tolerance would be an error.
    solver.solve(&b).unwrap();
    group.sample_size(10).bench_function("twelve columns", |bencher| time(bencher, &device, || solver.solve(&b)));
}

/// What the bindings' calls are measured against: the operator on 4⁴, waited for each time.
fn call(criterion: &mut Criterion) {
    let (device, lattice) = (open().0, Lattice::new([4; 4]).unwrap());
    let gauge = GaugeField::upload(&device, &random::gauge(lattice, 0.4, 1).unwrap()).unwrap();
    let (transfer, wilson) =
        (Transfer::new(&device, lattice, Order::native()).unwrap(), WilsonParameters::new(Mass::Kappa(0.12)));
    let (mut dirac, mut group) =
        (ForeignDirac::new(&transfer, &gauge, &wilson).unwrap(), criterion.benchmark_group("call"));
    let mut psi = SpinorField::zeros(&device, lattice, Sites::All, 1, Double2).unwrap();
    psi.randomise(1).unwrap();
    let mut wanted = psi.zeros_like(Double2).unwrap();
    let mut on_fields = || dirac.dirac().apply(&mut wanted, &psi, Dagger::No).and(device.synchronize());
    on_fields().unwrap();
    group.bench_function("fields", |bencher| time(bencher, &device, &mut on_fields));

    let mut on_arrays = |name: &str, from: Array, mut to: [ArrayMut; 1]| {
        let mut apply =
            || dirac.apply(Operator::Dirac(Sites::All), Dagger::No, &mut to, &[from]).and(device.synchronize());
        apply().unwrap();
        group.bench_function(name, |bencher| time(bencher, &device, &mut apply));
    };
    let (values, mut result) = (psi.download(0).unwrap(), psi.download(0).unwrap());
    on_arrays("host", Array::new(&values), [ArrayMut::new(&mut result)]);
    assert!(reference::relative_error(&result, &wanted.download(0).unwrap()) < 1e-14);
    if let [Ok(mut from), Ok(mut to)] = [(); 2].map(|()| DeviceArray::zeros(&device, bytes(&psi) as usize)) {
        transfer.export(&psi, &mut [from.as_array_mut()]).unwrap();
        on_arrays("gpu", from.as_array(), [to.as_array_mut()]);
        assert!(distance(transfer.import_new(Kind::Spinor, Sites::All, &[to.as_array()]).unwrap(), &wanted) < 1e-14);
    }
}

criterion_group!(benches, dslash, blas, packing, smearing, solve, call);
criterion_main!(benches);
