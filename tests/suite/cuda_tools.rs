//! The GPU's kernels without a GPU: compiled by NVRTC, read as SASS, and run as host C++.

use crate::common::*;
use quarkstream::{
    device::Nvrtc,
    field_formats::{basis, lane::Precision},
    kernels::{
        Kernel, Kind, Shape, Signature, Slot,
        blas::{Measure, Update},
        cuda::{self, Arguments, Card, Recording, Schedule},
        krylov::{bicgstab::Bicgstab, cg::Cg},
        links::{Deviation, Repack},
        packing::{Packing, Record},
        wilson::{WilsonHop, Wrap},
    },
    *,
};
use rayon::prelude::*;
use std::{fs, process::Command};

const H100: Card = Card::H100;
const ANTIPERIODIC: [Wrap; 4] = [Wrap::Plain, Wrap::Plain, Wrap::Plain, Wrap::Sign];

fn spinors(format: AnyFormat, columns: usize) -> Shape {
    Shape { kind: Kind::Spinor, format, columns }
}

fn links(format: AnyFormat, compression: Compression) -> Shape {
    Shape { kind: Kind::Links(compression), format: format.links(), columns: 1 }
}

fn record_hop(hop: WilsonHop, lattice: Lattice, format: AnyFormat, columns: usize) -> Recording {
    hop.recording(lattice, format, format, columns).unwrap()
}

fn default_source(recording: &Recording) -> String {
    recording.source(&Schedule::heuristic(recording, H100)).text
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The instructions of a cubin, without their operands.
fn opcodes(cubin: &[u8]) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, cubin).unwrap();
    let listing = output(Command::new("cuobjdump").arg("-sass").arg(file.path()));
    let instructions = listing.lines().filter(|line| line.contains(';')).filter_map(|line| line.split_once("*/"));
    instructions
        .filter_map(|(_, text)| text.split([' ', ';']).find(|word| word.starts_with(char::is_uppercase)))
        .map(String::from)
        .collect()
}

#[test]
#[ignore = "needs NVRTC 13 and cuobjdump"]
fn the_default_hop_has_wide_streaming_accesses_and_no_spills() {
    let nvrtc = Nvrtc::find(13, 90).unwrap();
    let cases: Vec<_> = AnyFormat::BUILT_IN.into_iter().flat_map(|f| Compression::ALL.map(|c| (f, c))).collect();
    cases.into_par_iter().for_each(|(format, compression)| {
        let hop = WilsonHop { compression, wraps: ANTIPERIODIC, dagger: Dagger::No, axpy: false };
        let cubin = nvrtc.compile(&default_source(&record_hop(hop, lattice([32; 4]), format, 1)), 90).unwrap();
        assert!(cubin.log.contains(" 0 bytes spill stores"), "{format}, {compression}: {}", cubin.log);

        let code = opcodes(&cubin.bytes);
        let count =
            |parts: &[&str]| code.iter().filter(|opcode| parts.iter().all(|part| opcode.contains(part))).count();
        let [link_vectors, spinor_vectors] =
            [links(format, compression), spinors(format, 1)].map(|shape| shape.words() / 4);
        // A hop in time reads half a spinor, rounded up to whole vectors.
        let read_only = 6 * spinor_vectors + 2 * spinor_vectors.div_ceil(2);
        assert_eq!(count(&["LDG", ".128"]), read_only + 8 * link_vectors, "{format}, {compression}");
        assert_eq!(count(&["LDG", ".128", ".CONSTANT"]) - count(&["LDG", ".NA", ".128"]), read_only);
        assert_eq!(count(&["LDG", ".EF", ".128"]) + count(&["LDG", ".NA", ".128"]), 8 * link_vectors);
        assert_eq!(count(&["STG", ".EF", ".128"]), spinor_vectors);
        assert_eq!(count(&["I2F"]) + count(&["F2I"]) + count(&["LDL"]), 0);

        let first = |name| code.iter().position(|opcode| opcode.starts_with(name)).unwrap();
        assert!(first("ACQBULK") < first("LDG").min(first("EXIT")), "the kernel must first wait for the one before");
    });
}

#[test]
#[ignore = "needs NVRTC 12 and 13"]
fn every_program_compiles_for_old_and_new_cards() {
    let (lattice, slot, rows) = (lattice([6, 4, 10, 8]), Slot(1), Compression::Rows12);
    let (short, double) = (spinors(Short4.any(), 3), spinors(Double2.any(), 3));
    let mut programs: Vec<(Kernel, Vec<Shape>, Vec<Shape>)> = vec![
        (Repack { from: rows, to: rows }.kernel(), vec![links(Double2.any(), rows)], vec![links(Short4.any(), rows)]),
        (Deviation([rows; 2]).kernel(), vec![links(Float4.any(), rows); 2], vec![]),
    ];
    let hop = WilsonHop { compression: rows, wraps: [Wrap::Twist; 4], dagger: Dagger::Yes, axpy: true };
    programs.push((hop.kernel(), vec![links(Short4.any(), rows), short, short], vec![short]));
    let updates =
        [Update::Clear, Update::Copy, Update::Scale(slot), Update::Axpby(slot, slot), Update::WeighSlices(slot)];
    let measures =
        [Measure::Dot, Measure::NormSqr, Measure::SliceNormsSqr, Measure::Largest].map(|measure| measure(slot));
    use Bicgstab::*;
    let kernels = (updates.map(Update::kernel).into_iter().chain(measures.map(Measure::kernel)))
        .chain([Resume, Direction, Alpha, HalfStep, Omega, FullStep].map(Bicgstab::kernel))
        .chain([Cg::Resume, Cg::Beta, Cg::Direction, Cg::Alpha, Cg::Step].map(Cg::kernel));
    programs.extend(kernels.map(|kernel| (kernel, vec![short, double, short], vec![short, double])));

    for (major, architecture) in [(12, 70), (13, 90)] {
        let nvrtc = Nvrtc::find(major, architecture).unwrap();
        assert_eq!(nvrtc.version().0, major);
        programs.par_iter().cloned().for_each(|(kernel, inputs, outputs)| {
            let signature = Signature { lattice, precision: Precision::F32, inputs, outputs };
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
    let cases: Vec<_> =
        AnyFormat::BUILT_IN.into_iter().flat_map(|f| Compression::ALL.map(|c| (f, c))).zip(lattices).collect();
    let variants = cases.into_par_iter().flat_map(|case| [(case, Dagger::No, 1), (case, Dagger::Yes, 3)]);
    variants.for_each(|(((format, compression), extents), dagger, columns)| {
        let (lattice, mass, angle) = (lattice(extents), Mass::Bare(0.25), 0.8);
        let hop =
            WilsonHop { compression, wraps: [Wrap::Twist, Wrap::Sign, Wrap::Plain, Wrap::Sign], dagger, axpy: true };
        let boundaries = [Boundary::Twisted(angle), Boundary::Antiperiodic, Boundary::Periodic, Boundary::Antiperiodic];
        let gauge = random::gauge(lattice, 1.0, 1).unwrap();
        let packed_links = Packed::new(lattice, links(format, compression), |axis, site| {
            std::array::from_fn(|i| bytemuck::cast_slice(gauge.link(site, axis)).get(i).copied().unwrap_or(0.0))
        });
        let psi = Packed::new(lattice, spinors(format, columns), |column, site| {
            bytemuck::cast(basis::to_stored(&random::spinor(column as u64, 0, lattice.index(site))))
        });
        let mut out = Packed::new(lattice, spinors(format, columns), |_, _| [f64::NAN; 24]);

        let mut arguments = Arguments { parities: 2, ..Arguments::default() };
        arguments.fields[..3]
            .copy_from_slice(&[&packed_links, &psi, &psi].map(|field| field.1.each_ref().map(|b| b.as_ptr() as u64)));
        arguments.fields[3] = out.1.each_mut().map(|buffer| buffer.as_mut_ptr() as u64);
        arguments.constants[..4].copy_from_slice(&[mass.diagonal(), -0.5, angle.cos(), angle.sin()]);
        let recording = record_hop(hop, lattice, format, columns);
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
