//! The GPU's kernels without a GPU: compiled by NVRTC, and read as SASS.

use crate::common::*;
use quarkstream::{
    device::Nvrtc,
    field_formats::{
        geometry::Step,
        lane::Precision,
        layout::{SiteOrder, Warps},
    },
    kernels::{
        Kernel, Kind, Shape, Signature, Slot,
        blas::{Measure, Update},
        boundary::Wrap,
        clover,
        contraction::Project,
        cuda::{Card, Chain, Pack, Recording, Schedule},
        fifth::MixLayers,
        heatbath::{Move, MoveLinks, Staples},
        krylov::{
            bicgstab::Bicgstab,
            cg::{Cg, Equations},
            gcr::Gcr,
        },
        links::{Deviation, Repack, Slide},
        observables::{DualPlanes, WorstLinks},
        site_term::{Combination, Placement, SiteTerm},
        smearing::{EachLink, ProjectUnitary, Staple},
        source::Separable,
        staggered::StaggeredHop,
        wilson::WilsonHop,
    },
    *,
};
use rayon::prelude::*;
use std::{
    collections::{HashMap, HashSet},
    fs,
    process::Command,
};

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

pub fn output(command: &mut Command) -> String {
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
        (Slide { forward: true }.kernel(), vec![whole], vec![whole]),
        (hop.kernel(), vec![link_shape(Half8.any(), rows), half, half, term, inverse], vec![half]),
        (clover::AddPlane { compression: rows, k: 2, electric: true, open: true }.kernel(), vec![packed], vec![term]),
        (clover::Invert { term: site_term, chirality: 1 }.kernel(), vec![term], vec![inverse]),
        (Staples(1).kernel(), vec![whole], vec![staples]),
        (MoveLinks(1, Move::Heatbath).kernel(), vec![staples], vec![whole]),
    ];
    let (colours, phases) = (Shape { kind: Kind::Colours, ..half }, matrices(Kind::Phases));
    let staggered = StaggeredHop {
        near: Compression::Rows18,
        long: Some(rows),
        phased: true,
        wraps: [Wrap::Twist; 4],
        thin: [false; 4],
        operand: true,
    };
    programs.extend([
        (staggered.kernel(), vec![colours, whole, packed, phases, colours], vec![colours]),
        (Cg::Step.kernel(), vec![colours; 2], vec![colours; 2]),
        (Staple(0, 3).kernel(), vec![whole, staples], vec![staples]),
        (EachLink::SplitPhase.kernel(), vec![whole], vec![whole, phases]),
        (ProjectUnitary.kernel(), vec![], vec![staples]),
    ]);
    programs.extend(crate::cuda_on_host::measuring_programs(lattice));
    programs.extend([
        (DualPlanes(1).kernel(), vec![whole], vec![]),
        (WorstLinks.kernel(), vec![whole], vec![]),
        (Project { count: 3, weight: Separable { extents: lattice.extents() } }.kernel(), vec![staples], vec![]),
    ]);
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
            // The newer compiler gets the kernels with halos, which hold all that the others do.
            let part = ranks::Ranks::default().with_loopback([major == 13; 4]).part(lattice).unwrap();
            let signature = Signature { part, precision: kernel.precision(Precision::F32), inputs, outputs };
            let recording = Recording::new(&kernel, &signature).unwrap();
            let cubin = nvrtc.compile(&default_source(&recording), architecture).unwrap();
            assert!(cubin.bytes.starts_with(b"\x7fELF") && cubin.log.contains(kernel.name()), "{}", cubin.log);
            for (_, halo) in &recording.usage.halos {
                assert!(nvrtc.compile(&Pack(halo).source(), architecture).unwrap().log.contains(Pack::NAME));
            }
        });
    }
}

#[test]
#[ignore = "needs NVRTC 13"]
fn a_chain_waits_only_for_earlier_jobs_and_for_all_that_it_reads() {
    for extents in [[32; 4], [20, 28, 6, 2], [600, 6, 4, 4], [2, 2, 2, 2]] {
        let (hop, lattice) = (WilsonHop::plain(Compression::Rows12, Dagger::No), lattice(extents));
        let recording = hop.recording(lattice, Float4.any(), Float4.any(), 1).unwrap();
        let chain = Chain::new([&recording; 2], H100);
        assert!(Nvrtc::find(13, 90).unwrap().compile(&chain.text, 90).unwrap().log.contains(" 0 bytes spill stores"));

        let (mut started, mut awaited) = (HashSet::new(), HashMap::new());
        for job in chain.jobs.chunks(chain.jobs.len() / chain.grid as usize) {
            let tiles: Vec<u32> = job[1..].iter().copied().filter(|&word| word != u32::MAX).collect();
            assert!(job.len() < 32 && tiles.iter().all(|tile| started.contains(&(2 * tile))) && started.insert(job[0]));
            awaited.insert(job[0], tiles);
        }
        let (order, warps) = (Warps(lattice), chain.threads as usize / 32);
        let tile = |[x, y, z, t]: Coordinates| {
            (t * order.slice_blocks().div_ceil(warps) + order.place([x, y, z, 0]).block / warps) as u32
        };
        for site in (0..lattice.volume()).step_by(7).map(|index| lattice.coordinates(index)) {
            let tiles = &awaited[&(2 * tile(site) + 1)];
            assert!(Step::all().into_iter().all(|step| tiles.contains(&tile(lattice.neighbour(site, step)))));
        }
    }
}

#[test]
#[ignore = "needs NVRTC 13"]
fn a_fused_kernel_stores_only_its_last_result() {
    let (part, format) = (lattice([32; 4]).into(), Float4.any());
    let layers = Shape { kind: Kind::Layers(12), format, columns: 1 };
    let record = |kernel: Kernel, inputs| {
        Recording::new(&kernel, &Signature { part, precision: Precision::F32, inputs, outputs: vec![layers] }).unwrap()
    };
    let hop = record(
        WilsonHop::plain(Compression::Rows12, Dagger::No).kernel(),
        vec![link_shape(format, Compression::Rows12), layers],
    );
    let mix = record(MixLayers::new(12, |s, r| [s as f64, 1.0 + r as f64]).kernel(), vec![layers]);
    let code =
        instructions(&Nvrtc::find(13, 90).unwrap().compile(&Chain::fused([&hop, &mix], H100).text, 90).unwrap().bytes);
    let count = |name: &str| code.iter().filter(|line| line.starts_with(name)).count();
    assert_eq!([count("STS"), count("LDS"), count("STG")], [6, 6 * 12, 6]);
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
