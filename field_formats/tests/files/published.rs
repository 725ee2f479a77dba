//! Files written by other programs. `QUARKSTREAM_DATA` names a folder with `gauge/`, `fermion/` and `expected.json`.

use crate::{
    damage::assert_damage_is_noticed,
    parts_read::assert_parts_match_whole,
    parts_written::written_in_parts,
    writers::{lime_records, nersc_header, payload},
    *,
};
use quarkstream_field_formats::ranks::Grid;
use serde_json::{Map, Value};
use std::{env, fs, path::PathBuf};

fn contents(path: &str) -> Vec<u8> {
    let folder = PathBuf::from(env::var_os("QUARKSTREAM_DATA").expect("QUARKSTREAM_DATA must name the data folder"));
    fs::read(folder.join(path)).unwrap()
}

fn gauge_file(name: &str) -> Vec<u8> {
    contents(&format!("gauge/{name}"))
}

/// The names and expected values in a section of `expected.json`.
fn listed(section: &str) -> Map<String, Value> {
    let expected: Value = serde_json::from_slice(&contents("expected.json")).unwrap();
    expected[section].as_object().filter(|files| !files.is_empty()).unwrap().clone()
}

fn dims(expected: &Value) -> Dims {
    Dims::new(serde_json::from_value(expected["dims"].clone()).unwrap()).unwrap()
}

fn has_stale_checksum(expected: &Value) -> bool {
    expected["checksum_ok"] == false
}

/// The options that a file needs, and no more.
fn options(expected: &Value) -> ReadOptions {
    let dims = (expected["needs_dims"] == true).then(|| dims(expected));
    ReadOptions { dims, ignore_checksum: has_stale_checksum(expected) }
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn every_file_gives_its_listed_values() {
    for (name, expected) in listed("files").into_iter().chain(listed("odd_files")) {
        let file = read(&gauge_file(&name), &options(&expected)).unwrap_or_else(|error| panic!("{name}: {error}"));
        let checksum = match expected.get("header_checksum") {
            Some(_) if has_stale_checksum(&expected) => "mismatch",
            Some(_) => "ok",
            None => "absent",
        };
        assert_eq!(expected["format"], file.format.to_string(), "{name}");
        assert_eq!(expected["bits"], file.bits, "{name}");
        assert_eq!(dims(&expected), file.gauge.dims(), "{name}");
        assert_eq!(checksum, file.checksum.to_string(), "{name}");
        for (key, found) in [
            ("plaquette", Some(file.plaquette)),
            ("link_trace", Some(file.link_trace)),
            ("header_plaquette", file.header_plaquette),
        ] {
            match (found, expected[key].as_f64()) {
                (Some(found), Some(listed)) => assert!((found - listed).abs() < 1e-13, "{name}: {key} is {found}"),
                (found, listed) => assert_eq!(found, listed, "{name}: {key}"),
            }
        }
    }
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn one_field_in_several_formats_gives_the_same_links() {
    let links = |name| read(&gauge_file(name), &STRICT).unwrap().gauge;
    assert!(links("milc_4x4x4x4.milc") == links("milc_4x4x4x4.ildg"));
    assert!(links("milc_4x4x4x4.milc") == links("milc_4x4x4x4.scidac"));
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn odd_files_name_the_way_on() {
    assert_refused(&gauge_file("cl2qcd_stale_checksum.lime"), &STRICT, "--ignore-checksum");
    assert_refused(&gauge_file("julia_4x4x4x4.ildg"), &STRICT, "--dims");
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn every_file_is_refused_once_damaged() {
    for (name, expected) in listed("files").into_iter().chain(listed("odd_files")) {
        assert_damage_is_noticed(&name, &gauge_file(&name), &options(&expected));
    }
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn fermion_files_are_refused_as_such() {
    for name in ["milc_colour_vector.scidac", "tmlqcd_wilson_s0c0.lime"] {
        assert_refused(&contents(&format!("fermion/{name}")), &STRICT, "fermion");
    }
}

// SIMULATeQCD's two files differ in the last bits of the links, so each is compared with its own copy.
#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn rewriting_reproduces_links_and_checksums() {
    let rewritten = |bytes: &[u8], format| written(&read(bytes, &STRICT).unwrap().gauge, format, "");

    let theirs = gauge_file("simulateqcd_8x8x8x4.nersc");
    let ours = rewritten(&theirs, OutputFormat::Nersc);
    assert!(ours[nersc_header(&ours).len()..] == theirs[nersc_header(&theirs).len()..]);
    assert!([ours, theirs].iter().all(|file| nersc_header(file).contains("\nCHECKSUM = b379560a\n")));

    let theirs = gauge_file("simulateqcd_8x8x8x4.ildg");
    let ours = rewritten(&theirs, OutputFormat::Ildg);
    assert!(payload(&ours, "ildg-binary-data") == payload(&theirs, "ildg-binary-data"));
    let sums = "<suma>10d0ea1a</suma><sumb>a6a1b3b8</sumb>";
    assert!([ours, theirs].iter().all(|file| position(payload(file, "scidac-checksum"), sums).is_some()));
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn written_records_are_those_of_qio() {
    let chroma = gauge_file("chroma_weak_a.lime");
    let ours = written(&read(&chroma, &STRICT).unwrap().gauge, OutputFormat::Ildg, "");
    for kind in ["scidac-private-file-xml", "ildg-format", "ildg-binary-data", "scidac-checksum"] {
        assert!(payload(&ours, kind) == payload(&chroma, kind), "{kind}");
    }
    let (field, date) = ("scidac-private-record-xml", "<date>Thu Apr 14 17:20:32 2022 UTC</date>");
    assert_eq!(payload(&ours, field), replaced(payload(&chroma, field), date, ""));

    let milc = gauge_file("milc_4x4x4x4.ildg");
    let outline = |file| lime_records(file).into_iter().map(|(kind, flags, _)| (kind, flags)).collect::<Vec<_>>();
    assert_eq!(outline(&ours), outline(&milc));
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn every_file_is_read_and_rewritten_alike_on_every_grid() {
    for (name, expected) in listed("files").into_iter().chain(listed("odd_files")) {
        let (bytes, options) = (gauge_file(&name), options(&expected));
        let gauge = read(&bytes, &options).unwrap().gauge;
        let lattice = gauge.dims().try_into().unwrap();
        for grid in [1, 2, 4, 16].into_iter().flat_map(|ranks| Grid::all(lattice, ranks)) {
            assert_parts_match_whole(&bytes, &options, grid);
            assert_parts_match_whole(&flipped(&bytes, bytes.len() / 16 * 8, 6), &options, grid);
        }
        for format in OUTPUT_FORMATS {
            let grid = Grid::best(lattice, 16).unwrap();
            assert!(written_in_parts(&gauge, format, grid) == written(&gauge, format, "rank 0"), "{name}");
        }
    }
}
