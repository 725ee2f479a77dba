//! The GPU's kernels without a GPU: compiled by NVRTC, read as SASS, and run as host C++.

use crate::common::*;
use quarkstream::{
    device::Nvrtc,
    field_formats::{
        basis,
        complex::Complex,
        lane::{Lanes, Precision},
    },
    kernels::{
        Kernel, Kind, Shape, Signature, Slot,
        blas::{Measure, Update},
        clover,
        cuda::{self, Arguments, Card, Recording, Schedule},
        heatbath::{Move, MoveLinks, Staples},
        krylov::{
            bicgstab::Bicgstab,
            cg::{Cg, Equations},
            gcr::Gcr,
        },
        links::{Deviation, Repack},
        packing::{Packing, Record},
        site_term::{Combination, Placement, SiteTerm, constants},
        wilson::{WilsonHop, Wrap},
    },
    *,
};
use rayon::prelude::*;
use std::{fs, process::Command};

const H100: Card = Card::H100;

pub fn spinor_shape(format: AnyFormat, columns: usize) -> Shape {
    Shape { kind: Kind::Spinor, format, columns }
}

pub fn link_shape(format: AnyFormat, compression: Compression) -> Shape {
    Shape { kind: Kind::Links(compression), format: format.links(), columns: 1 }
}

pub fn default_source(recording: &Recording) -> String {
    recording.source(&Schedule::heuristic(recording, H100)).text
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The instructions of a cubin, without their predicates.
pub fn instructions(cubin: &[u8]) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, cubin).unwrap();
    let listing = output(Command::new("cuobjdump").arg("-sass").arg(file.path()));
    let texts =
        listing.lines().filter_map(|line| line.split_once(';')?.0.split_once("*/")).map(|(_, text)| text.trim());
    texts
        .map(|text| text.split_once(' ').filter(|_| text.starts_with('@')).map_or(text, |(_, rest)| rest).trim().into())
        .collect()
}

#[test]
#[ignore = "needs NVRTC 12 and 13"]
fn every_program_compiles_for_old_and_new_cards() {
    let (lattice, slot, rows) = (lattice([6, 4, 10, 8]), Slot(1), Compression::Rows12);
    let (half, double) = (spinor_shape(Half8.any(), 3), spinor_shape(Double2.any(), 3));
    let matrices = |kind| Shape { kind, ..spinor_shape(Double2.any(), 1) };
    let (packed, whole) = (link_shape(Double2.any(), rows), link_shape(Double2.any(), Compression::Rows18));
    let (term, inverse, staples) = (matrices(clover::TERM), matrices(clover::INVERSE), matrices(Kind::Matrices(1)));
    let site_term = SiteTerm { clover: true, twisted: true, doublet: false, open: true };
    let combination = Combination { operands: 1, placement: Placement::InverseOnResult, term: site_term };
    let hop = WilsonHop { combination, ..WilsonHop::plain(rows, Dagger::Yes) };
    let mut programs: Vec<(Kernel, Vec<Shape>, Vec<Shape>)> = vec![
        (
            Repack { from: rows, to: Compression::Rows8 }.kernel(),
            vec![packed],
            vec![link_shape(Fixed20.any(), Compression::Rows8)],
        ),
        (Deviation([rows; 2]).kernel(), vec![packed; 2], vec![]),
        (hop.kernel(), vec![link_shape(Half8.any(), rows), half, half, term, inverse], vec![half]),
        (clover::AddPlane { compression: rows, k: 2, electric: true, open: true }.kernel(), vec![packed], vec![term]),
        (clover::Invert { term: site_term, chirality: 1 }.kernel(), vec![term], vec![inverse]),
        (Staples(1).kernel(), vec![whole], vec![staples]),
        (MoveLinks(1, Move::Heatbath).kernel(), vec![staples], vec![whole]),
    ];
    let updates = [Update::Clear, Update::Axpby(slot, slot), Update::WeighSlices(slot), Update::Combine, Update::Noise];
    let measures = [Measure::Dot, Measure::SliceNormsSqr, Measure::Largest].map(|measure| measure(slot));
    let kernels = (updates.map(Update::kernel).into_iter().chain(measures.map(Measure::kernel)))
        .chain([Bicgstab::Resume, Bicgstab::Omega, Bicgstab::FullStep { preconditioned: false }].map(Bicgstab::kernel))
        .chain([Cg::Resume, Cg::Beta(Equations::Plain), Cg::Alpha(Equations::Normal), Cg::Step].map(Cg::kernel))
        .chain([Gcr::Overlap, Gcr::Step].map(Gcr::kernel));
    let noisy = spinor_shape(Short4.any().stochastic(), 3);
    programs.extend(kernels.map(|kernel| (kernel, vec![half, double, half], vec![noisy, double, half])));

    for (major, architecture) in [(12, 70), (13, 90)] {
        let nvrtc = Nvrtc::find(major, architecture).unwrap();
        assert_eq!(nvrtc.version().0, major);
        programs.par_iter().cloned().for_each(|(kernel, inputs, outputs)| {
            let signature = Signature { lattice, precision: kernel.precision(Precision::F32), inputs, outputs };
            let cubin =
                nvrtc.compile(&default_source(&Recording::new(&kernel, &signature).unwrap()), architecture).unwrap();
            assert!(cubin.bytes.starts_with(b"\x7fELF") && cubin.log.contains(kernel.name()), "{}", cubin.log);
        });
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_card_that_nvrtc_does_not_know_is_refused_with_a_remedy() {
    assert_refused(Nvrtc::find(13, 30), "cannot compile for sm_30. Run `pip install");
}

#[test]
#[ignore = "needs NVRTC 13"]
fn threads_may_open_and_close_nvrtc_at_once() {
    let source = r#"extern "C" __global__ void nothing() {}"#;
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..5).for_each(|_| assert!(Nvrtc::find(13, 90).unwrap().compile(source, 90).is_ok())));
        }
    });
}

/// A field in the GPU's layout, in host memory.
struct Packed(Packing, [Vec<u128>; 2]);

impl Packed {
    fn new(lattice: Lattice, shape: Shape, record: impl Fn(usize, Coordinates) -> Record + Sync) -> Self {
        let packing = Packing::gpu(lattice, shape);
        let buffers = Parity::BOTH.map(|parity| {
            let mut buffer = vec![0u128; packing.plane_words() / 4 * shape.columns * shape.kind.components()];
            for (plane, words) in bytemuck::cast_slice_mut(&mut buffer).chunks_mut(packing.plane_words()).enumerate() {
                packing.pack(words, parity, 0, 0, &|site| record(plane, site));
            }
            buffer
        });
        Self(packing, buffers)
    }

    fn spinors(&self, lattice: Lattice, column: usize) -> Vec<Spinor> {
        let Self(packing, buffers) = self;
        let plane = |buffer| {
            &bytemuck::cast_slice::<u128, u32>(buffer)[column * packing.plane_words()..][..packing.plane_words()]
        };
        let records = buffers.each_ref().map(|buffer| packing.unpack(plane(buffer)).unwrap());
        let at = |site| records[Parity::of(site) as usize][packing.place(site).block * 32 + packing.place(site).lane];
        (0..lattice.volume()).map(|index| basis::from_stored(&bytemuck::cast(at(lattice.coordinates(index))))).collect()
    }
}

fn run_on_host(source: &cuda::Source, arguments: &Arguments) {
    let folder = tempfile::tempdir().unwrap();
    let (text, library) = (folder.path().join("hop.cpp"), folder.path().join("hop.so"));
    let portable = &source.text[source.text.find("// ---- This kernel's lattice").unwrap()..];
    fs::write(&text, [include_str!("host_shim.hpp"), portable, "DEFINE_RUN(wilson_hop)"].concat()).unwrap();
    output(
        Command::new("g++").args(["-std=c++17", "-shared", "-fPIC", "-ffp-contract=off", "-o"]).args([&library, &text]),
    );
    // SAFETY: `run` has this type in the shim, and the caller's fields have the shapes that were recorded.
    unsafe {
        let library = libloading::Library::new(&library).unwrap();
        let run = library.get::<unsafe extern "C" fn(&Arguments, u32, u32)>("run").unwrap();
        run(arguments, source.grid as u32 * arguments.parities, source.threads);
    }
}

#[test]
#[ignore = "needs g++"]
fn generated_stencils_agree_with_the_reference_on_the_host() {
    let lattices = [[2, 4, 6, 10], [10, 2, 4, 6], [6, 10, 2, 4], [4, 6, 10, 2], [8, 16, 6, 2], [20, 14, 6, 2]];
    let packings = AnyFormat::BUILT_IN
        .into_iter()
        .zip([Compression::Rows18, Compression::Rows8, Compression::Rows12].into_iter().cycle());
    let cases: Vec<_> =
        packings.chain([(Half8.any(), Compression::Rows12)]).zip(lattices.into_iter().cycle()).collect();
    let variants = cases.into_par_iter().flat_map(|case| [(case, Dagger::No, 1), (case, Dagger::Yes, 3)]);
    variants.for_each(|(((format, compression), extents), dagger, columns)| {
        let (lattice, mass, angle) = (lattice(extents), Mass::Bare(0.25), 0.8);
        let combination = Combination { operands: 1, ..Combination::default() };
        let hop = WilsonHop {
            wraps: [Wrap::Sign, Wrap::Plain, Wrap::Twist, Wrap::Sign],
            combination,
            ..WilsonHop::plain(compression, dagger)
        };
        let boundaries = [Boundary::Antiperiodic, Boundary::Periodic, Boundary::Twisted(angle), Boundary::Antiperiodic];
        let gauge = random::gauge(lattice, 1.0, 1).unwrap();
        let packed_links = Packed::new(lattice, link_shape(format, compression), |axis, site| {
            let link = gauge.link(site, axis).map(|row| row.map(|z| Complex { re: Lanes([z.re]), im: Lanes([z.im]) }));
            let reals = if compression == Compression::Rows8 {
                &Rows8::compress(&link)[..]
            } else {
                &Rows18::compress(&link)[..]
            };
            std::array::from_fn(|i| reals.get(i).map_or(0.0, |real| real.0[0]))
        });
        let psi = Packed::new(lattice, spinor_shape(format, columns), |column, site| {
            bytemuck::cast(basis::to_stored(&random::spinor(column as u64, 0, lattice.index(site))))
        });
        let mut out = Packed::new(lattice, spinor_shape(format, columns), |_, _| [f64::NAN; 24]);

        let mut arguments = Arguments { parities: 2, backward: columns as u32 / 2, ..Arguments::default() };
        arguments.fields[..3]
            .copy_from_slice(&[&packed_links, &psi, &psi].map(|field| field.1.each_ref().map(|b| b.as_ptr() as u64)));
        arguments.fields[3] = out.1.each_mut().map(|buffer| buffer.as_mut_ptr() as u64);
        arguments.constants[constants::WEIGHTS..][..2].copy_from_slice(&[-0.5, mass.diagonal()]);
        arguments.constants[constants::PHASES + 4..][..2].copy_from_slice(&[angle.cos(), angle.sin()]);
        let recording = hop.recording(lattice, format, format, columns).unwrap();
        let default = Schedule::heuristic(&recording, H100);
        let schedule = if columns == 1 {
            default
        } else {
            Schedule { tile: [1, 2, 3, 1], thread_columns: 2, passes: [2, 1], slab: [1, 2, 2], ..default }
        };
        run_on_host(&recording.source(&schedule), &arguments);

        for column in 0..columns {
            let wanted = reference::Wilson::new(&gauge, mass, boundaries).apply(&noise(lattice, column as u64), dagger);
            assert_close(&out.spinors(lattice, column), &wanted.unwrap(), check::error_limit(format));
        }
    });
}
