//! The GPU's stencils, run as host C++, so that faults of indexing and packing show without a GPU.

use crate::{
    common::*,
    cuda_tools::{link_shape, output, spinor_shape},
};
use quarkstream::{
    field_formats::{
        basis,
        complex::Complex,
        lane::{Lanes, Precision},
    },
    kernels::{
        Kernel, Shape, Signature,
        boundary::Wrap,
        contraction::{Mesons, Nucleon, Overlap, density},
        cpu,
        cuda::{Arguments, Card, Pack, PackArguments, Recording, Schedule, Shipment},
        flow::{Ape, Descend, Writes},
        gamma::Gamma,
        halo::Halo,
        observables::JoinLines,
        packing::{Packing, Record},
        site_term::{Combination, constants},
        source::{Diffuse, Draw, Separable, Spread},
        wilson::WilsonHop,
    },
    ranks::Ranks,
    *,
};
use rayon::prelude::*;
use std::{fs, process::Command};

/// A field in the layout of a device, in host memory.
pub struct Packed(pub Packing, pub [Vec<u128>; 2]);

impl Packed {
    pub fn new(lattice: Lattice, shape: Shape, record: impl Fn(usize, Coordinates) -> Record + Sync) -> Self {
        Self::with(Packing::gpu(ranks::Part::whole(lattice), shape), shape, record)
    }

    fn with(packing: Packing, shape: Shape, record: impl Fn(usize, Coordinates) -> Record + Sync) -> Self {
        let buffers = Parity::BOTH.map(|parity| {
            let mut buffer = vec![0u128; packing.plane_words() / 4 * shape.planes()];
            for (plane, words) in bytemuck::cast_slice_mut(&mut buffer).chunks_mut(packing.plane_words()).enumerate() {
                packing.pack(words, parity, 0, 0, &|site| record(plane, site));
            }
            buffer
        });
        Self(packing, buffers)
    }

    fn records(&self, lattice: Lattice, column: usize) -> Vec<Record> {
        let Self(packing, buffers) = self;
        let plane = |buffer| {
            &bytemuck::cast_slice::<u128, u32>(buffer)[column * packing.plane_words()..][..packing.plane_words()]
        };
        let records = buffers.each_ref().map(|buffer| packing.unpack(plane(buffer)).unwrap());
        let index = |site| packing.place(site).block * packing.lanes() + packing.place(site).lane;
        let sites = (0..lattice.volume()).map(|index| lattice.coordinates(index));
        sites.map(|site| records[Parity::of(site) as usize][index(site)]).collect()
    }

    fn spinors(&self, lattice: Lattice, column: usize) -> Vec<Spinor> {
        self.records(lattice, column).into_iter().map(|record| basis::from_stored(&bytemuck::cast(record))).collect()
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

/// The kernels of sources, smearing and contractions that have no sums, with their inputs and outputs.
pub fn measuring_programs(lattice: Lattice) -> Vec<(Kernel, Vec<Shape>, Vec<Shape>)> {
    let of = |kind, columns| Shape { kind, format: Double2.any(), columns };
    let (links, line) = (of(Kind::Links(Compression::Rows18), 1), of(Kind::Matrices(1), 1));
    let (colours, spinors) = (of(Kind::Colours, 3), of(Kind::Spinor, 12));
    let (channels, wraps) = ([[Gamma::Y; 2], [Gamma::FIVE_T, Gamma::FIVE]], [Wrap::Sign, Wrap::Twist, Wrap::Plain]);
    vec![
        (Nucleon::new(7..8).kernel(), vec![spinors.joined(); 2], vec![line]),
        (
            Descend::new(3, [true, false, false, true], true, Writes::Both).kernel(),
            vec![links],
            vec![links, of(Kind::Matrices(4), 1)],
        ),
        (Mesons::new(&channels, 5..7).kernel(), vec![spinors.joined(); 2], vec![of(density(2), 1)]),
        (Overlap { columns: 3, reals: 6 }.kernel(), vec![colours.joined(); 2], vec![line]),
        (Draw { profile: Separable { extents: lattice.extents() }, noise: true }.kernel(), vec![], vec![colours]),
        (Spread.kernel(), vec![colours.joined()], vec![spinors]),
        (Diffuse(wraps).kernel(), vec![links, spinors], vec![spinors]),
        (Diffuse(wraps).kernel(), vec![links, colours], vec![colours]),
        (Ape::new(1, [true, true, false, false]).kernel(), vec![links], vec![links]),
        (JoinLines(8).kernel(), vec![line; 2], vec![line]),
    ]
}

#[test]
#[ignore = "needs g++"]
fn generated_measurements_agree_with_the_cpu_on_the_host() {
    let lattice = lattice([6, 4, 2, 10]);
    let (part, slots, seed) = (ranks::Part::whole(lattice), 64, [1, 2, 3]);
    let noise = |field: usize, plane, site| {
        bytemuck::cast::<_, Record>(random::spinor(field as u64, plane, site)).map(|real| 0.4 * real)
    };
    measuring_programs(lattice).into_par_iter().for_each(|(kernel, inputs, outputs)| {
        let signature = Signature { part, precision: Precision::F64, inputs, outputs };
        let recording = Recording::new(&kernel, &signature).unwrap();
        let [mut on_cpu, mut on_gpu] = [Packing::cpu, Packing::gpu].map(|packing| {
            let pack = |(field, &shape)| {
                Packed::with(packing(part, shape), shape, |plane, site| noise(field, plane, lattice.index(site)))
            };
            signature.inputs.iter().chain(&signature.outputs).enumerate().map(pack).collect::<Vec<_>>()
        });
        let constants = noise(99, 0, 0);
        let mut scalars: Vec<f64> =
            (0..slots * signature.columns()).map(|i| if i % slots == 0 { 0.0 } else { noise(98, 0, i)[0] }).collect();

        let mut arguments = Arguments {
            parities: 2,
            scalars: scalars.as_ptr() as u64,
            slots: slots as u32,
            seed,
            ..Default::default()
        };
        arguments.constants.copy_from_slice(&constants[..20]);
        arguments
            .fields
            .iter_mut()
            .zip(&mut on_gpu)
            .for_each(|(to, field)| *to = field.1.each_mut().map(|b| b.as_mut_ptr() as u64));
        let source = recording.source(&Schedule::heuristic(&recording, Card::H100));
        HostKernel::new(&source.text, recording.name()).run([2 * source.grid as u32, source.threads], &arguments);

        let (inputs, outputs) = on_cpu.split_at_mut(signature.inputs.len());
        let inputs = inputs.iter().map(|field| field.1.each_ref().map(|b| bytemuck::cast_slice(b))).collect();
        let outputs = outputs.iter_mut().map(|field| field.1.each_mut().map(|b| bytemuck::cast_slice_mut(b))).collect();
        let (sites, constants, keys, scalars) = (Sites::All, &constants[..], &[0; 2][..], &mut scalars[..]);
        cpu::run(
            &kernel,
            &signature,
            &recording.usage,
            cpu::Operands { sites, pass: None, inputs, outputs, constants, keys, seed, scalars },
        );

        for (field, shape) in (signature.inputs.len()..).zip(&signature.outputs) {
            let all = |fields: &[Packed]| {
                (0..shape.planes()).flat_map(|plane| fields[field].records(lattice, plane)).collect::<Vec<_>>()
            };
            assert!(reference::relative_error(&all(&on_gpu), &all(&on_cpu)) < 1e-14, "{}", kernel.name());
        }
    });
}
