//! What the suite cannot reach through a device: the baseline's instances, streaming stores on small fields, and the
//! functions by themselves.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;
use field_formats::{
    compression::Compression,
    geometry::{Lattice, Parity, Sites},
    lane::Precision,
};
use quarkstream_kernels::{
    AnyFormat, Function, Kernel, Kind, Shape, Signature, Slot,
    blas::{Measure, Update},
    cpu::{Operands, Processor, Tiles, functions, run_on},
    cuda::Recording,
    packing::Packing,
    wilson::{Dagger, WilsonHop},
};
use std::array::from_fn;

const LEVELS: [fn() -> Level; 2] = [Level::new, Level::baseline];

fn plain(level: Level) -> Processor {
    Processor { level, cache_bytes: usize::MAX }
}

/// Runs a kernel on made-up fields. Returns the reals of its outputs, and then its scalars.
fn results(processor: Processor, kernel: &Kernel, signature: &Signature) -> Vec<f64> {
    let packing = |shape| Packing::cpu(signature.part, shape);
    let words = |shape: Shape| packing(shape).plane_words() * shape.planes();
    let inputs = signature.inputs.iter().map(|&shape| {
        let mut buffer = vec![0u64; words(shape) / 2];
        for (plane, words) in cast_slice_mut(&mut buffer).chunks_mut(packing(shape).plane_words()).enumerate() {
            let record =
                |site| from_fn(|real| ((signature.lattice().index(site) * 29 + real * 7 + plane) as f64).sin());
            packing(shape).pack(words, Parity::Even, 0, 0, &record);
        }
        buffer
    });
    let inputs: Vec<_> = inputs.collect();
    let mut buffers: Vec<_> = signature.outputs.iter().map(|&shape| vec![0u32; words(shape) + 16]).collect();
    let aligned = buffers.iter_mut().zip(&signature.outputs).map(|(buffer, &shape)| {
        let first = buffer.as_ptr().align_offset(64);
        &mut buffer[first..][..words(shape)]
    });
    let (mut outputs, mut scalars): (Vec<_>, _) = (aligned.collect(), vec![0.0; 16 * signature.columns()]);
    let operands = Operands {
        sites: Sites::Even,
        pass: None,
        inputs: inputs.iter().map(|buffer| [cast_slice(buffer); 2]).collect(),
        outputs: outputs.iter_mut().map(|words| [&mut **words, &mut []]).collect(),
        constants: &[],
        keys: &[5],
        seed: [1, 2, 3],
        scalars: &mut scalars,
    };
    run_on(processor, kernel, signature, &Recording::new(kernel, signature).unwrap().usage, operands);
    let records =
        signature.outputs.iter().zip(outputs).flat_map(|(&shape, words)| packing(shape).unpack(words).unwrap());
    records.flatten().chain(scalars).collect()
}

fn spinors(format: &str) -> Shape {
    Shape { kind: Kind::Spinor, format: format.parse::<AnyFormat>().unwrap(), columns: 2 }
}

fn signature(precision: Precision, inputs: &[Shape], outputs: &[Shape]) -> Signature {
    let lattice = Lattice::new([4, 6, 10, 6]).unwrap();
    Signature { part: lattice.into(), precision, inputs: inputs.into(), outputs: outputs.into() }
}

fn hop(format: &str) -> (Kernel, Signature) {
    let psi = spinors(format);
    let links = Shape { kind: Kind::Links(Compression::Rows12), format: psi.format.links(), columns: 1 };
    (
        WilsonHop::plain(Compression::Rows12, Dagger::No).kernel(),
        signature(psi.format.precision(), &[links, psi], &[psi]),
    )
}

#[test]
fn instruction_sets_agree() {
    let [single, double, narrow] = ["float4", "double2", "short4+stochastic"].map(spinors);
    let cases = [
        (hop("double2"), 1e-13),
        (hop("float4"), 1e-4),
        (hop("short4"), 1e-2),
        ((Update::Copy.kernel(), signature(Precision::F64, &[single], &[narrow])), 0.0),
        ((Update::Copy.kernel(), signature(Precision::F32, &[narrow], &[double])), 0.0),
        ((Update::Noise.kernel(), signature(Precision::F64, &[], &[double])), 0.0),
        ((Measure::SliceNormsSqr(Slot(1)).kernel(), signature(Precision::F64, &[single], &[])), 1e-10),
        ((Measure::Largest(Slot(1)).kernel(), signature(Precision::F64, &[double], &[])), 1e-10),
    ];
    for ((kernel, signature), limit) in cases {
        let [best, baseline] = LEVELS.map(|level| results(plain(level()), &kernel, &signature));
        assert!(best.iter().any(|&real| real != 0.0), "{signature:?}");
        assert!(best.iter().zip(baseline).all(|(a, b)| (a - b).abs() <= limit), "{signature:?}");
    }
}

#[test]
fn streaming_changes_nothing() {
    for (kernel, signature) in ["double2", "float4", "short4"].map(hop) {
        let streamed = results(Processor { level: Level::new(), cache_bytes: 0 }, &kernel, &signature);
        assert!(streamed == results(plain(Level::new()), &kernel, &signature), "{signature:?}");
    }
}

#[test]
fn functions_match_the_c_library() {
    let odd = [0.0, -0.0, 1.0, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let quarter_turns = (0..64).map(|turns| f64::from(turns) * std::f64::consts::FRAC_PI_2);
    let spread =
        [1e-300, 1e-9, 1.0, 7.0, 800.0, 2e5, 1e300].map(|size| (0..4096).map(move |i| size * f64::from(i).sin()));
    let arguments: Vec<f64> = odd.into_iter().chain(quarter_turns).chain(spread.into_iter().flatten()).collect();
    let all = [Function::Log, Function::Exp, Function::Cos, Function::Sin];
    for (function, exact) in all.into_iter().zip([f64::ln, f64::exp, f64::cos, f64::sin]) {
        for level in LEVELS {
            let mut values = arguments.clone();
            fearless_simd::dispatch!(level(), simd => functions::apply(simd, function, &mut values));
            for (&x, got) in arguments.iter().zip(values) {
                let close = (got - exact(x)).abs() <= 3.0 * f64::EPSILON * exact(x).abs() && exact(x).is_finite();
                assert!(close || got == exact(x) || got.is_nan() && exact(x).is_nan(), "{function:?} {x}: {got}");
            }
        }
    }
}

#[test]
fn random_numbers_are_philox() {
    let (sites, key) = ([0, 1, 2, 77, 1 << 16, 1 << 30, 12345, u32::MAX], [u32::MAX, 9]);
    for level in LEVELS {
        let reals = fearless_simd::dispatch!(level(), simd => functions::uniform(simd, &sites, [3, u32::MAX, 5], key));
        for (lane, site) in sites.into_iter().enumerate() {
            let words = rand_philox::philox4x32_10([site, 3, u32::MAX, 5], key);
            assert_eq!(reals.map(|reals| reals.0[lane] * 4_294_967_296.0 - 0.5), words.map(f64::from));
        }
    }
}

#[test]
fn tiles_bring_the_slices_of_a_large_lattice_together() {
    let blocks_to_next_slice = |grid: [usize; 4], block_bytes| {
        let tiles = Tiles::new(grid, block_bytes);
        let mut blocks: Vec<usize> = (0..grid.iter().product()).collect();
        blocks.sort_by_key(|&block| tiles.rank(block));
        blocks.iter().position(|&block| block == grid[0] * grid[1] * grid[2]).unwrap()
    };
    assert_eq!(blocks_to_next_slice([4, 4, 4, 2], 9216), 4 * 4 * 4);
    assert!(blocks_to_next_slice([32, 32, 32, 2], 9216) * 9216 <= Tiles::SLICE_BYTES);
    assert_eq!(blocks_to_next_slice([32, 32, 32, 2], usize::MAX / 64), 64);
}
