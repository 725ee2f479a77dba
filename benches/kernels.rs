//! The hop, BLAS and a whole solve on the default device. Each checks its own output after it is timed.
#![allow(missing_docs)]

use criterion::{Bencher, Criterion, Throughput, criterion_group, criterion_main};
use quarkstream::{
    bench::{DslashCase, DslashFields},
    check::error_limit,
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
    let mut noise = SpinorField::zeros(&device, lattice, Sites::All, 12, Double2).unwrap();
    noise.randomise(1).unwrap();
    let norm = noise.norm_sqr().unwrap()[0];
    for format in check::MAIN_FORMATS.into_iter().chain([Half8.any()]) {
        let (x, mut y) = (noise.convert(format).unwrap(), noise.convert(format).unwrap());
        let (bytes, half) = ((x.shape().site_bytes() * lattice.volume()) as u64, [Complex64::from(0.5)]);
        group.throughput(Throughput::BytesDecimal(3 * bytes));
        group.bench_function(format!("axpby/{format}"), |bencher| time(bencher, &device, || y.axpby(&half, &x, &half)));
        group.throughput(Throughput::BytesDecimal(2 * bytes));
        group.bench_function(format!("dot/{format}"), |bencher| time(bencher, &device, || x.dot(&y)));
        assert!((x.dot(&y).unwrap()[0] / norm - 1.0).norm() <= error_limit(format) + 1e-13);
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

criterion_group!(benches, dslash, blas, solve);
criterion_main!(benches);
