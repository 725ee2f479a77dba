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

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn fermion_files_give_their_norms_and_are_rewritten_with_their_checksums() {
    for (name, expected) in listed("fermion_files") {
        let bytes = contents(&format!("fermion/{name}"));
        let (shape, fields) = fermions::read_all(&bytes).unwrap();
        assert_eq!((shape.dims, shape.columns), (dims(&expected), 1));
        assert_eq!(expected["complex_per_site"], shape.quark.entries());
        let norm: f64 = fields[0].iter().map(|entry| entry.norm_sqr()).sum();
        assert!((norm / expected["norm2"].as_f64().unwrap() - 1.0).abs() < 1e-13, "{name}");
        assert!(fermions::read_all(&flipped(&bytes, bytes.len() / 2, 0)).is_err());

        // An ETMC field comes in another basis; changing it twice gives the stored numbers again.
        let mut values = fields[0].clone();
        if shape.quark == Quark::Wilson {
            let spinors: &mut [[_; 12]] = bytemuck::cast_slice_mut(&mut values);
            spinors.iter_mut().for_each(|psi| *psi = fermions::times_gamma_y(*psi));
        }
        let options = WriteOptions { precision: precision(&expected), ..WriteOptions::default() };
        let (ours, report) = fermions::try_writing(shape, &[values], options, "").unwrap();
        assert!(payload(&ours, "scidac-binary-data") == payload(&bytes, "scidac-binary-data"), "{name}");
        assert_eq!(expected["header_checksum"], report.checksums[0], "{name}");
    }
}

fn precision(expected: &Value) -> Option<Precision> {
    Some(if expected["bits"] == 32 { Precision::Single } else { Precision::Double })
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn rewriting_reproduces_links_and_checksums() {
    for (name, expected) in listed("files").into_iter().chain(listed("odd_files")) {
        if expected["format"] == "ddalphaamg" {
            continue;
        }
        let (theirs, format) = (gauge_file(&name), expected["format"].as_str().unwrap().parse().unwrap());
        let header = if format == OutputFormat::Nersc { nersc_header(&theirs) } else { "" };
        let is_little = format == OutputFormat::OpenQcd || header.contains("LITTLE") || theirs[0] == 0x87;
        let matching = WriteOptions {
            precision: precision(&expected),
            byte_order: Some(if is_little { ByteOrder::Little } else { ByteOrder::Big }),
            rows: if header.is_empty() || header.contains("_3x3") { Rows::Three } else { Rows::Two },
            ..WriteOptions::from(format)
        };
        let (ours, report) = try_writing(&read(&theirs, &options(&expected)).unwrap().gauge, matching, "").unwrap();
        let [our_links, their_links] = [&ours, &theirs].map(|file| match format {
            OutputFormat::Nersc => &file[nersc_header(file).len()..],
            OutputFormat::Milc => &file[84..],
            OutputFormat::OpenQcd => &file[24..],
            lime => payload(file, &format!("{lime}-binary-data")),
        });
        assert!(our_links == their_links && report.largest_change == 0.0, "{name}");
        if let Some(checksum) = expected.get("header_checksum").filter(|_| !has_stale_checksum(&expected)) {
            assert_eq!(*checksum, report.checksums[0], "{name}");
        }
    }
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn every_field_fits_two_rows_of_32_bits() {
    let smallest = WriteOptions { precision: Some(Precision::Single), rows: Rows::Two, ..OutputFormat::Nersc.into() };
    for (name, expected) in listed("files") {
        let gauge = read(&gauge_file(&name), &STRICT).unwrap().gauge;
        let plaquette = read(&written(&gauge, smallest, ""), &STRICT).unwrap().plaquette;
        assert!((plaquette - expected["plaquette"].as_f64().unwrap()).abs() < 1e-6, "{name}");
    }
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
    let (ours, milc) = (written(&samples::small_field(), OutputFormat::Scidac, ""), gauge_file("milc_4x4x4x4.scidac"));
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
        for format in [OutputFormat::Nersc, OutputFormat::Ildg, OutputFormat::OpenQcd] {
            let grid = Grid::best(lattice, 16).unwrap();
            assert!(written_in_parts(&gauge, format, grid) == written(&gauge, format, "rank 0"), "{name}");
        }
    }
}
