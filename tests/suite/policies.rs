//! Widths and memory policies, as they reach the machine code and as they run.

use crate::{common::*, cuda_tools::*};
use quarkstream::{
    check::MAIN_FORMATS,
    device::{Cache, Copier, Nvrtc},
    field_formats::lane::Precision,
    kernels::{Signature, Slot, blas::Update, cuda::*, wilson::WilsonHop},
    *,
};
use rayon::prelude::*;
use std::fs;

struct Code {
    lines: Vec<String>,
    spilled: usize,
}

impl Code {
    fn new(source: &str) -> Self {
        let cubin = Nvrtc::find(13, 90).unwrap().compile(source, 90).unwrap();
        let before = cubin.log.split(" bytes spill stores").next().unwrap();
        Self { lines: instructions(&cubin.bytes), spilled: before.rsplit(' ').next().unwrap().parse().unwrap() }
    }

    fn opcodes(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(|line| line.split(' ').next().unwrap())
    }

    fn count(&self, opcode: &str) -> usize {
        self.opcodes().filter(|found| *found == opcode).count()
    }

    fn count_family(&self, family: &str) -> usize {
        self.opcodes().filter(|found| found.split('.').next() == Some(family)).count()
    }
}

fn width(bytes: usize) -> &'static str {
    [".U8", ".U16", "", ".64", ".128"][bytes.ilog2() as usize]
}

fn load_opcode(load: Load, bytes: usize) -> String {
    let Load::Global(path, _) = load else { return "TLD.LZ".into() };
    let (priority, suffix) = match path {
        LoadPath::Plain => ("", ""),
        LoadPath::Streaming => (".EF", ""),
        LoadPath::L2Only => ("", ".STRONG.GPU"),
        LoadPath::ReadOnly | LoadPath::EvictNormal => ("", ".CONSTANT"),
        LoadPath::EvictUnchanged => (".EU", ".CONSTANT"),
        LoadPath::EvictFirst => (".EF", ".CONSTANT"),
        LoadPath::EvictLast => (".EL", ".CONSTANT"),
        LoadPath::NoAllocate => (".NA", ".CONSTANT"),
    };
    format!("LDG.E{priority}{}{suffix}", width(bytes))
}

fn store_opcode(store: Store, bytes: usize) -> String {
    let priority = match store.0 {
        StorePath::Plain | StorePath::EvictNormal => "",
        StorePath::Streaming | StorePath::EvictFirst => ".EF",
        StorePath::EvictUnchanged => ".EU",
        StorePath::EvictLast => ".EL",
        StorePath::NoAllocate => ".NA",
    };
    format!("STG.E{priority}{}", width(bytes))
}

#[test]
#[ignore = "needs NVRTC 13 and cuobjdump"]
fn each_copy_has_its_width_and_policies_and_converts_nothing() {
    let (loads, stores) = (Load::all(), Store::all());
    assert_eq!((loads.len(), stores.len()), (46, 35));
    let by_policy = loads.iter().zip(stores.iter().cycle()).zip(Element::ALL.iter().cycle());
    let by_policy = by_policy.map(|((&load, &store), &element)| CopyKernel { element, load, store });
    let by_width = Element::ALL.map(|element| CopyKernel { element, load: Load::STREAMING, store: Store::STREAMING });
    by_policy.chain(by_width).collect::<Vec<_>>().into_par_iter().for_each(|kernel| {
        let (code, bytes) = (Code::new(&kernel.source()), kernel.element.bytes);
        assert_eq!(code.count(&load_opcode(kernel.load, bytes)), CopyKernel::DEPTH, "{kernel:?}: {:#?}", code.lines);
        assert_eq!(code.count(&store_opcode(kernel.store, bytes)), CopyKernel::DEPTH, "{kernel:?}: {:#?}", code.lines);
        for family in ["PRMT", "I2F", "F2I", "I2I", "F2F", "F2FP"] {
            assert_eq!(code.count_family(family), 0, "{kernel:?} has {family}");
        }
    });
}

/// On sm_90 a hint is a descriptor in the access, where a plain one has the default descriptor.
#[test]
#[ignore = "needs NVRTC 13 and cuobjdump"]
fn each_hint_reaches_the_machine_code() {
    let hints = [L2Hint::EvictNormal, L2Hint::EvictUnchanged, L2Hint::EvictFirst, L2Hint::EvictLast].map(Some);
    let code = |load, store| {
        let (load, store) = (Load::Global(LoadPath::Plain, load), Store(StorePath::Plain, store));
        Code::new(&CopyKernel { element: Element::ALL[8], load, store }.source()).lines
    };
    let hinted = hints.into_iter().flat_map(|hint| [code(hint, None), code(None, hint)]);
    let distinct: std::collections::HashSet<_> = hinted.chain([code(None, None)]).collect();
    assert_eq!(distinct.len(), 9);
}

#[test]
#[ignore = "needs NVRTC 13 and cuobjdump"]
fn links_spinors_and_results_take_their_own_policies() {
    let (links, spinors, output) =
        ("evict-last".parse().unwrap(), Load::Global(LoadPath::L2Only, None), Store(StorePath::NoAllocate, None));
    let compile = |recording: &Recording, spinors| {
        let policies = Policies { links: Some(links), spinors: Some(spinors), output: Some(output) };
        Code::new(&recording.source(&Schedule::heuristic(recording, Card::H100).with(policies)).text)
    };
    for (format, bytes, vectors) in [(Float4.any(), 16, 6), (Float2.any(), 8, 12), (Short2.any(), 4, 13)] {
        let hop =
            WilsonHop::plain(Compression::Rows12, Dagger::No).recording(lattice([16; 4]), format, format, 1).unwrap();
        let code = compile(&hop, spinors);
        assert_eq!(code.count(&load_opcode(links, bytes)), 8 * (vectors / 2), "{format}");
        assert_eq!(code.count(&load_opcode(spinors, bytes)), 7 * vectors + vectors % 2, "{format}");
        assert_eq!(code.count(&store_opcode(output, bytes)), vectors, "{format}");
        assert_eq!(compile(&hop, Load::Texture).count_family("TLD"), 7 * vectors + vectors % 2, "{format}");

        let shapes = vec![spinor_shape(format, 1)];
        let signature = Signature {
            part: ranks::Part::whole(lattice([16; 4])),
            precision: Precision::F32,
            inputs: shapes.clone(),
            outputs: shapes,
        };
        let code = compile(&Recording::new(&Update::Axpby(Slot(1), Slot(3)).kernel(), &signature).unwrap(), spinors);
        assert_eq!([code.count(&load_opcode(spinors, bytes)), code.count(&store_opcode(output, bytes))], [vectors; 2]);
    }
}

#[test]
#[ignore = "needs NVRTC 13 and cuobjdump"]
fn default_hops_stream_and_hardly_spill() {
    let formats = MAIN_FORMATS.into_iter().chain([Half8.any()]);
    let cases = formats.flat_map(|format| Compression::ALL.map(|compression| (format, compression, 1)));
    let cases = cases.chain(AnyFormat::BUILT_IN.map(|format| (format, Compression::Rows12, 12)));
    cases.collect::<Vec<_>>().into_par_iter().for_each(|case @ (format, compression, columns)| {
        let hop =
            WilsonHop::plain(compression, Dagger::No).recording(lattice([32; 4]), format, format, columns).unwrap();
        let code = Code::new(&default_source(&hop));
        let read_only = code.opcodes().any(|opcode| opcode.starts_with("LDG") && opcode.ends_with("CONSTANT"));
        assert_ne!(read_only, Schedule::heuristic(&hop, Card::H100).overlaps(Card::H100), "{case:?}");
        assert!(code.spilled <= 32, "{case:?} spills {} bytes", code.spilled);
        assert_eq!(code.count_family("I2F") + code.count_family("F2I"), 0, "{case:?}");
        let first = |family| code.opcodes().position(|opcode| opcode.starts_with(family)).unwrap();
        assert!(first("ACQBULK") < first("LDG").min(first("EXIT")), "{case:?} must first wait for the kernel before");

        let [link_vectors, spinor_vectors] =
            [link_shape(format, compression), spinor_shape(format, 1)].map(|shape| shape.words() / 4);
        if columns == 1 {
            // A hop in time reads half a spinor, and half a vector in a narrower load.
            assert_eq!(code.count("LDG.E.128"), 6 * spinor_vectors + 2 * (spinor_vectors / 2), "{case:?}");
            assert_eq!(
                [code.count("LDG.E.EF.128"), code.count("STG.E.EF.128")],
                [8 * link_vectors, spinor_vectors],
                "{case:?}"
            );
        } else if format == Half8.any() {
            assert!(code.count_family("HFMA2") > 600 && code.count_family("FFMA") + code.count_family("F2FP") == 0);
        }
    });
}

#[test]
fn policies_that_a_device_lacks_are_refused_and_never_chosen() {
    let hinted: Load = "evict-last+l2-evict-first".parse().unwrap();
    assert_eq!(hinted, Load::Global(LoadPath::EvictLast, Some(L2Hint::EvictFirst)));
    assert!(hinted.require(80).is_ok());
    assert_refused(hinted.require(75).map_err(Error::from), "needs sm_80");
    assert_refused("no-allocate".parse::<Store>().unwrap().require(60).map_err(Error::from), "needs sm_70");
    assert_refused("fast".parse::<Load>().map_err(Error::from), "read-only");
    assert_refused(
        Device::cpu().unwrap().set_policies(Policies { links: Some(hinted), ..Policies::default() }),
        "needs a GPU",
    );

    let old = Card { architecture: 50, l2_bytes: 2 << 20, ..Card::H100 };
    for (format, columns) in AnyFormat::BUILT_IN.into_iter().flat_map(|format| [(format, 1), (format, 5)]) {
        let hop = WilsonHop::plain(Compression::Rows12, Dagger::No)
            .recording(lattice([16; 4]), format, format, columns)
            .unwrap();
        assert!(Schedule::heuristic(&hop, old).candidates(&hop).iter().all(|schedule| schedule.require(old).is_ok()));
    }
}

#[test]
fn a_damaged_foreign_or_shared_cache_gives_nothing_wrong() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(folder.path());
    let files = || fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    cache.put("another card", b"foreign").unwrap();
    let foreign = fs::read(&files()[0]).unwrap();
    fs::remove_file(&files()[0]).unwrap();

    cache.put("key", b"contents").unwrap();
    let (path, whole) = (&files()[0], fs::read(&files()[0]).unwrap());
    let flipped = (0..whole.len()).map(|at| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat());
    for damaged in flipped.chain((0..whole.len()).map(|length| whole[..length].to_vec())).chain([foreign]) {
        fs::write(path, damaged).unwrap();
        assert_eq!(cache.get("key"), None);
    }
    (0..400u32).into_par_iter().for_each(|writer| {
        cache.put("key", &[writer as u8; 5000]).unwrap();
        let read = cache.get("key").unwrap();
        assert_eq!(read, [read[0]; 5000]);
    });
    assert_eq!(files().len(), 1);
    let unwritable = Cache::at(path.join("below a file"));
    assert!(unwritable.put("key", b"contents").is_err() && unwritable.get("key").is_none());
}

#[test]
#[ignore = "needs a GPU"]
fn tuning_policies_and_the_cache_change_no_bit_on_a_gpu() {
    let folder = tempfile::tempdir().unwrap();
    let open = |cache, tuning| {
        let device = Device::gpu_with_cache(0, cache).unwrap();
        device.set_tuning(tuning);
        device
    };
    let expected = fingerprint(&open(Cache::at(folder.path()), false));
    // Cold, warm, then with every file cut short.
    for round in 0..3 {
        assert!(fingerprint(&open(Cache::at(folder.path()), round < 2)) == expected);
        for path in fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).filter(|_| round == 1) {
            fs::write(&path, &fs::read(&path).unwrap()[..20]).unwrap();
        }
    }
    let device = open(Cache::at("/dev/null/unwritable"), false);
    let (links, output) = ("l2-only+l2-evict-last".parse().ok(), "evict-last+l2-evict-first".parse().ok());
    device.set_policies(Policies { links, spinors: Some(Load::Texture), output }).unwrap();
    assert!(fingerprint(&device) == expected);
}

#[test]
#[ignore = "needs a GPU"]
fn an_oversized_texture_is_refused_on_a_gpu() {
    let mut copier = Copier::new(&Device::gpu(0).unwrap(), 2200 << 20).unwrap();
    assert_refused(copier.run(Element::ALL[0], Load::Texture, Store::PLAIN), "texels");
    assert!(copier.verify(Element::ALL[8], Load::Texture, Store::PLAIN).unwrap());
}
