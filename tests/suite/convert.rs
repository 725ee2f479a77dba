//! `convert`, and the files of `generate` and `info`.

use crate::support::command::{Run, command};
use quarkstream::*;
use serde_json::{Value, json};
use std::fs;
use tempfile::TempDir;

fn run(folder: &TempDir, arguments: &str) -> Run {
    Run::of(command(arguments).current_dir(folder))
}

fn json(folder: &TempDir, arguments: &str) -> Value {
    run(folder, &format!("{arguments} --json")).json()
}

fn bytes(folder: &TempDir, name: &str) -> Vec<u8> {
    fs::read(folder.path().join(name)).unwrap()
}

const GENERATE: &str = "generate --device cpu --dims 4x2x2x6 --beta 6 --sweeps 2 -o";

fn folder_with(name: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    json(&folder, &format!("{GENERATE} {name}"));
    folder
}

#[test]
fn any_format_becomes_any_other() {
    let formats = files::OutputFormat::ALL;
    // Links that come from 32 bits fit every format.
    let folder = folder_with("start.milc");
    for format in formats {
        json(&folder, &format!("convert start.milc a.{format}"));
    }
    let links = |name: &str| files::read_gauge(folder.path().join(name), &Default::default()).unwrap();
    for (from, to) in formats.into_iter().flat_map(|from| formats.map(|to| (from, to))) {
        let report = json(&folder, &format!("convert a.{from} b --format {to} --force"));
        assert_eq!((&report["input_format"], &report["lossless"]), (&json!(from.to_string()), &json!(true)));
        assert!(links("b").format == to.into() && links("b").gauge == links("start.milc").gauge, "{from} to {to}");
    }
}

#[test]
fn a_loss_of_precision_is_reported() {
    let folder = folder_with("a.npy");
    assert!(run(&folder, "convert a.npy b.milc").stdout.contains("lost: in 32 bits, numbers change by up to 3.0e-8"));
    let report = json(&folder, "convert a.npy b.nersc --precision 32 --rows 2 --byte-order little");
    assert!(report["lossless"] == false && (1e-8..2e-7).contains(&report["largest_change"].as_f64().unwrap()));
    let header = String::from_utf8_lossy(&bytes(&folder, "b.nersc")).into_owned();
    let checksum = format!("CHECKSUM = {}", report["checksums"][0].as_str().unwrap());
    assert!(["4D_SU3_GAUGE\n", "IEEE32LITTLE", &checksum].iter().all(|line| header.contains(line)));
}

#[test]
fn refusals_leave_the_folder_as_it_was() {
    let folder = folder_with("a.lime");
    let before = bytes(&folder, "a.lime");
    fs::write(folder.path().join("cut"), &before[..before.len() / 2]).unwrap();
    for (arguments, status, words) in [
        ("convert a.lime a.lime", 1, "--force"),
        (&format!("{GENERATE} a.lime"), 1, "--force"),
        ("convert cut a.lime --force", 1, "truncated"),
        ("convert . b.npy", 1, "a directory"),
        ("convert a.lime b.cfg", 2, "give --format"),
        ("convert a.lime b --format hdf5", 2, "openqcd"),
        ("convert a.lime b.milc --precision 64", 2, "only 32-bit"),
        (&format!("{GENERATE} b.npy --rows 2"), 2, "three rows"),
    ] {
        run(&folder, arguments).assert_fails(status, words);
    }
    assert!(bytes(&folder, "a.lime") == before && fs::read_dir(&folder).unwrap().count() == 2);
}

#[test]
fn fermion_files_are_described_and_converted() {
    let folder = tempfile::tempdir().unwrap();
    let lattice = Lattice::new([2, 2, 4, 4]).unwrap();
    let mut field = SpinorField::zeros(&Device::cpu().unwrap(), lattice, Sites::All, 2, Double2).unwrap();
    field.randomise(1).unwrap();
    field.save_with(folder.path().join("a.lime"), files::WriteOptions::default(), Some(&field), "").unwrap();
    field.save(folder.path().join("a.npy"), files::WriteOptions::default()).unwrap();

    let info = json(&folder, "info a.lime");
    for (key, value) in
        [("quark", json!("wilson")), ("columns", json!(2)), ("has_sources", json!(true)), ("checksum", json!("ok"))]
    {
        assert_eq!(info[key], value);
    }
    assert!((info["column_norms2"][1].as_f64().unwrap() / field.norm_sqr().unwrap()[1] - 1.0).abs() < 1e-13);
    assert_eq!(json(&folder, "convert a.lime b.npy")["sources_left_out"], true);
    assert!(bytes(&folder, "b.npy") == bytes(&folder, "a.npy"));
    assert_eq!(json(&folder, "convert a.npy b.lime")["format"], "scidac");
    assert_eq!(json(&folder, "info b.lime")["norm2"], info["norm2"]);
    run(&folder, "convert a.npy b.nersc").assert_fails(2, "scidac or npy");
}
