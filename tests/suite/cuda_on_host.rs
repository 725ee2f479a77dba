//! The GPU's stencils, run as host C++, so that faults of indexing and packing show without a GPU.

use crate::{
    common::*,
    cuda_tools::{link_shape, output, spinor_shape},
};
use quarkstream::{
    field_formats::{basis, complex::Complex, lane::Lanes},
    kernels::{
        Shape,
        boundary::Wrap,
        cuda::{Arguments, Card, Pack, PackArguments, Schedule, Shipment},
        halo::Halo,
        packing::{Packing, Record},
        site_term::{Combination, constants},
        wilson::WilsonHop,
    },
    ranks::Ranks,
    *,
};
use rayon::prelude::*;
use std::{fs, process::Command};

/// A field in the GPU's layout, in host memory.
pub struct Packed(pub Packing, pub [Vec<u128>; 2]);

impl Packed {
    pub fn new(lattice: Lattice, shape: Shape, record: impl Fn(usize, Coordinates) -> Record + Sync) -> Self {
        let packing = Packing::gpu(ranks::Part::whole(lattice), shape);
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

pub struct HostKernel(libloading::Library);

impl HostKernel {
    pub fn new(source: &str, entry: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (text, library) = (folder.path().join("kernel.cpp"), folder.path().join("kernel.so"));
        let portable = &source[source.find("// ---- This kernel's lattice").unwrap()..];
        fs::write(&text, format!("{}{portable}DEFINE_RUN({entry})", include_str!("host_shim.hpp"))).unwrap();
        let options = ["-std=c++17", "-shared", "-fPIC", "-ffp-contract=off", "-o"];
        output(Command::new("g++").args(options).args([&library, &text]));
        // SAFETY: it has no initialisers.
        Self(unsafe { libloading::Library::new(&library) }.unwrap())
    }

    pub fn run<T>(&self, [grid, threads]: [u32; 2], arguments: &T) {
        // SAFETY: `run` has this type in the shim, and the caller's fields have the shapes that were recorded.
        unsafe { self.0.get::<unsafe extern "C" fn(&T, u32, u32)>("run").unwrap()(arguments, grid, threads) }
    }
}

/// Fills some of the halo that a rank that is its own neighbour sends itself, for each parity.
fn loop_back(halo: &Halo, shipment: &Shipment, field: &Packed, packed: &mut [Vec<u128>; 2]) {
    let (blocks, count) = (shipment.blocks.as_ptr() as u64, shipment.blocks.len());
    let sources = Parity::BOTH.map(|parity| halo.sources(parity, field.0.order()));
    let kernel = HostKernel::new(&Pack(halo).source(), Pack::NAME);
    for ((field, sources), packed) in field.1.iter().zip(&sources).zip(packed) {
        let (field, sources, to) = (field.as_ptr() as u64, sources.as_ptr() as u64, packed.as_mut_ptr() as u64);
        let arguments = PackArguments { field, sources, halo: to, blocks, count: count as u64 };
        kernel.run([Pack(halo).grid(count), Pack::THREADS], &arguments);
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
    let mut variants: Vec<_> = cases
        .iter()
        .flat_map(|&case| [(case, Dagger::No, 1, [false; 4]), (case, Dagger::Yes, 3, [false; 4])])
        .collect();
    for (case, extents, looped, columns) in [
        (0, [4, 6, 4, 12], [true; 4], 1),
        (5, [16, 16, 6, 6], [false, true, false, true], 1),
        (4, [6, 10, 12, 16], [true, false, true, false], 3),
        (10, [8, 8, 8, 16], [true; 4], 3),
    ] {
        variants.push(((cases[case].0, extents), Dagger::No, columns, looped));
    }
    variants.into_par_iter().for_each(|(((format, compression), extents), dagger, columns, looped)| {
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
        let part = Ranks::default().with_loopback(looped).part(lattice).unwrap();
        let recording = hop.recording(part, format, format, columns).unwrap();
        let default = Schedule::heuristic(&recording, Card::H100);
        let schedule = if columns == 1 {
            default
        } else {
            Schedule { tile: [1, 2, 3, 1], thread_columns: 2, passes: [2, 1], slab: [1, 2, 2], ..default }
        };
        let source = recording.source(&schedule);
        let (kernel, halos) = (HostKernel::new(&source.text, recording.name()), &recording.usage.halos);
        if halos.is_empty() {
            kernel.run([2 * source.grid as u32, source.threads], &arguments);
        }
        // What has not yet come is NaN.
        let mut incoming: Vec<_> =
            halos.iter().map(|(_, halo)| [0; 2].map(|_| vec![u128::MAX; halo.words() / 4])).collect();
        for stage in recording.stages(&schedule).into_iter().filter(|_| !halos.is_empty()) {
            for (index, (input, halo)) in halos.iter().enumerate() {
                loop_back(halo, &stage.shipments[index], [&packed_links, &psi][*input], &mut incoming[index]);
                arguments.halos[index] = incoming[index].each_ref().map(|buffer| buffer.as_ptr() as u64);
            }
            arguments.tiles = stage.tiles.as_ptr() as u64;
            kernel.run([2 * stage.tiles.len() as u32, source.threads], &arguments);
        }

        for column in 0..columns {
            let wanted = reference::Wilson::new(&gauge, mass, boundaries).apply(&noise(lattice, column as u64), dagger);
            assert_close(&out.spinors(lattice, column), &wanted.unwrap(), check::error_limit(format));
        }
    });
}
