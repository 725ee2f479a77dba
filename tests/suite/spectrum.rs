//! The commands of an ensemble's day: `spectrum`, `flow`, `smear`, and `solve` with its files.

use crate::support::command::{CHAIN, Run, command};
use quarkstream::{files::*, *};
use serde_json::{Value, json};
use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};
use tempfile::TempDir;

fn within(folder: &Path, arguments: &str) -> Command {
    let mut command = command(&format!("--device cpu {arguments}"));
    command.current_dir(folder);
    command
}

fn run(folder: &TempDir, arguments: &str) -> Run {
    Run::of(&mut within(folder.path(), arguments))
}

/// A folder `cfg` with random fields under these names.
fn ensemble(names: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("cfg")).unwrap();
    (1..).zip(names).for_each(|(seed, name)| write_field(&folder.path().join("cfg").join(name), [2, 4, 2, 8], seed));
    folder
}

fn write_field(path: &Path, extents: [usize; 4], seed: u64) {
    let links = random::gauge(Lattice::new(extents).unwrap(), 0.4, seed).unwrap();
    GaugeWriter::create(path, WriteOptions { existing: Existing::Replace, ..Default::default() })
        .unwrap()
        .write(&links, "")
        .unwrap();
}

fn read_json(folder: &TempDir, name: &str) -> Value {
    serde_json::from_slice(&fs::read(folder.path().join(name)).unwrap()).unwrap()
}

fn read_csv(folder: &TempDir, name: &str) -> Vec<std::collections::HashMap<String, String>> {
    csv::Reader::from_path(folder.path().join(name)).unwrap().deserialize().map(Result::unwrap).collect()
}

#[test]
fn a_spectrum_is_the_jackknife_of_what_solve_gives() {
    let (folder, quarks) = (
        ensemble(&["a_10.lime", "a_9.nersc", "a_11.npy"]),
        "--kappa 0.12 --smear 1 --smear-sink --source point:1,0,0,3",
    );
    let result = run(&folder, &format!("spectrum cfg {quarks} --momenta 1 --json")).json();
    let lists = read_json(&folder, "spectrum/correlators.json");
    let mut pions = Vec::new();
    for (record, name) in lists["configurations"].as_array().unwrap().iter().zip(["a_9.nersc", "a_10.lime", "a_11.npy"])
    {
        let solved = run(&folder, &format!("solve cfg/{name} {quarks} --hadrons --momenta 1 --json")).json();
        assert_eq!(
            (&record["name"], &record["quarks"][0]["correlators"]),
            (&json!(format!("cfg/{name}")), &solved["correlators"])
        );
        pions.push((solved["pion"][5].as_f64().unwrap() + solved["pion"][1].as_f64().unwrap()) / 2.0);
    }
    let mean = pions.iter().sum::<f64>() / 3.0;
    let error = (pions.iter().map(|pion| (pion - mean).powi(2)).sum::<f64>() / 6.0).sqrt();
    let pion = &result["quarks"][0]["levels"][0];
    let got = ["value", "error"].map(|key| pion["correlator"][2][key].as_f64().unwrap());
    assert!(pion["particle"] == "pion" && reference::relative_error(&got, &[mean, error]) < 1e-12, "{pion}");

    let (rows, masses) = (read_csv(&folder, "spectrum/correlators.csv"), read_csv(&folder, "spectrum/masses.csv"));
    assert_eq!(rows.len(), 3 * (5 * 18 + 2) * 8);
    assert_eq!([&rows[1]["kappa"], &rows[1]["smear"], &rows[1]["dims"]], ["0.12", "1.0", "[2,4,2,8]"]);
    assert_eq!(rows[1]["re"], lists["configurations"][0]["quarks"][0]["correlators"][0]["re"][1].to_string());
    assert_eq!(masses[0]["value"], pion["mass"]["value"].to_string());
    assert!(
        fs::read_to_string(folder.path().join("spectrum/effective_masses.svg")).unwrap().contains("pion, kappa 0.12")
    );
}

#[test]
fn a_killed_run_goes_on_to_the_same_results() {
    let (folder, arguments) = (tempfile::tempdir().unwrap(), format!("{CHAIN} --configurations 12 --json"));
    let whole = run(&folder, &format!("{arguments} -o whole")).json();
    let mut child =
        within(folder.path(), &format!("{CHAIN} --configurations 10000")).stderr(Stdio::null()).spawn().unwrap();
    while !folder.path().join("spectrum/configurations/sweep_9.json").exists() {
        assert!(child.try_wait().unwrap().is_none());
    }
    child.kill().and_then(|()| child.wait()).unwrap();

    let resumed = run(&folder, &arguments).json();
    assert!(whole["solves"] == 24 && resumed["solves"].as_u64().unwrap() <= 19, "{}", resumed["solves"]);
    for name in ["correlators.csv", "correlators.json", "masses.csv", "effective_masses.svg"] {
        assert!(
            fs::read(folder.path().join("whole").join(name)).unwrap()
                == fs::read(folder.path().join("spectrum").join(name)).unwrap()
        );
    }
    let refitted = run(&folder, &format!("{arguments} --fit 1,2 --bin 3")).json();
    assert!(refitted["solves"] == 0 && refitted["quarks"][1]["levels"][0]["fitted"] == json!([1, 2]));
    let fields = |more: &str| {
        let solves = run(&folder, &format!("{CHAIN} {more} -o whole --json")).json()["solves"].as_u64().unwrap();
        let files = fs::read_dir(folder.path().join("whole/configurations")).unwrap().flatten();
        (solves, files.filter(|entry| entry.path().extension().unwrap() == "lime").count())
    };
    assert_eq!([fields("--configurations 13"), fields("--configurations 13 --keep-fields")], [(2, 1), (0, 13)]);
    let pcac = refitted["quarks"][0]["levels"].as_array().unwrap().last().unwrap();
    assert!(pcac["particle"] == "pcac" && pcac["fitted"] == json!([2]), "the contact term is left out");
}

#[test]
fn results_with_other_parameters_are_not_mixed() {
    let folder = ensemble(&["a"]);
    run(&folder, "spectrum cfg --kappa 0.12 --max-iterations 1").assert_fails(1, "leave out cfg/a, kappa 0.12");
    let before = run(&folder, "spectrum cfg --kappa 0.11 --json").json();
    for (options, words) in [
        ("--kappa 0.12", "kappa is [0.11] there and [0.12] here"),
        ("--kappa 0.11 --source wall:0", "source is"),
        ("--kappa 0.11 --tol 1e-8", "tolerance is"),
        ("--kappa 0.11 --operator-links stout:0.1,1,xyzt", "operator_links is"),
        ("--kappa 0.11 --time-boundary periodic", "time_boundary is"),
    ] {
        run(&folder, &format!("spectrum cfg {options}")).assert_fails(1, words);
    }
    assert_eq!(read_json(&folder, "spectrum/spectrum.json")["quarks"], before["quarks"]);

    write_field(&folder.path().join("cfg/a"), [2, 4, 2, 8], 7);
    let after = run(&folder, "spectrum cfg --kappa 0.11 --json").json();
    assert!(after["solves"] == 1 && after["plaquette"] != before["plaquette"], "a file is known by its links");

    let held = fs::File::open(folder.path().join("spectrum")).unwrap();
    held.lock().unwrap();
    run(&folder, "spectrum cfg --kappa 0.11").assert_fails(1, "another run");
    fs::write(folder.path().join("masses.csv"), "mine").unwrap();
    run(&folder, "spectrum cfg --kappa 0.11 -o .").assert_fails(1, "it holds masses.csv");
}

#[test]
fn bad_files_are_reported_and_left_out() {
    let folder = ensemble(&["1", "2", "3", "4", "5"]);
    let file = |name: &str| folder.path().join("cfg").join(name);
    fs::write(file("1"), &fs::read(file("1")).unwrap()[..5000]).unwrap();
    write_field(&file("3"), [4, 4, 2, 8], 3);
    write_field(&file("0"), [2, 2, 2, 8], 3);
    run(&folder, "convert cfg/2 cfg/4 --format milc --force --json").json();
    let mut open = read_gauge(file("2"), &Default::default()).unwrap().gauge;
    open.links_mut().iter_mut().rev().take(16).for_each(|site| site[3] = Link::default());
    GaugeWriter::create(file("6"), OutputFormat::Npy).unwrap().write(&open, "").unwrap();
    fs::rename(file("5"), folder.path().join("=5,\"<b>")).unwrap();
    let done = run(&folder, "spectrum cfg missing =5,\"<b> --action staggered --mass 0.5 --source z2:0,1 --json");
    done.assert_fails(1, "leave out cfg/0; cfg/1; cfg/3; cfg/4; cfg/6 and 1 more");
    done.assert_fails(1, "its time is open");
    done.assert_fails(1, "field 4 of 8: cfg/2, mass 0.5");
    done.assert_fails(1, "its lattice is 4x4x2x8");
    done.assert_fails(1, "the same links as cfg/2");
    let result: Value = serde_json::from_str(&done.stdout).unwrap();
    assert!(result["configurations"] == 2 && result["quarks"][0]["levels"][0]["mass"]["error"].as_f64().unwrap() > 0.0);
    assert_eq!(read_csv(&folder, "spectrum/correlators.csv")[0]["configuration"], "./=5,\"<b>");
}

#[test]
fn a_file_of_options_is_read_as_people_save_it() {
    let folder = ensemble(&["a.lime", "b.lime"]);
    let wanted = run(&folder, "spectrum cfg --kappa 0.11,0.12 --smear 1 --smear-sink --fit 1,3 -o flags --json").json();
    let clean = "files = [\"cfg/*.lime\"]\nkappa = [0.11, 0.12]\nsmear = 1\nsmear_sink = true\nfit = [1, 3]\noutput = \"out\"\n";
    let with = |text: &[u8], flags: &str| {
        fs::write(folder.path().join("run.toml"), text).unwrap();
        Run::of(&mut within(&folder.path().join("cfg"), &format!("spectrum --config ../run.toml{flags} --json")))
    };
    let spaced = clean.replace(" = ", "\t =  ").replace('\n', " # a note \n\n  ").replace("smear_", "smear-");
    for text in [clean.into(), format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean.replace('\n', "\r"), spaced] {
        assert_eq!(with(text.as_bytes(), "").json()["quarks"], wanted["quarks"]);
    }
    assert!(folder.path().join("out/masses.csv").exists());
    fs::write(folder.path().join("home.toml"), "files = '~/cfg'\nkappa = 0.1\ntolerance = 1e-6\noutput = '~/cfg'")
        .unwrap();
    for solves in [2, 0] {
        let at_home = Run::of(within(folder.path(), "spectrum --config home.toml --json").env("HOME", folder.path()));
        assert_eq!(at_home.json()["solves"], solves);
    }
    assert_eq!(with(clean.as_bytes(), " --fit 2,2").json()["quarks"][0]["levels"][0]["fitted"], json!([2]));

    for (text, words) in [
        (clean.replace("smear_sink = true", "smear_snik = false"), "`smear_snik` is not a key"),
        (clean.replace("true", "\"yes\""), "`smear_sink` must be true or false"),
        (clean.replace("smear = 1", "smear = 1,5"), "line 3"),
        (clean.replace("smear = 1", "smear = \"wide\""), "--smear"),
        (clean.replace("kappa = [0.11, 0.12]", ""), "--kappa"),
        (format!("{clean}[solver]\ninner = 1"), "not a table"),
    ] {
        with(text.as_bytes(), "").assert_fails(2, words);
    }
    with(&[0xff, 0xfe, b'k', 0], "").assert_fails(2, "not UTF-8");
}

#[test]
fn wrong_options_are_refused_before_any_work() {
    let folder = tempfile::tempdir().unwrap();
    for (options, words) in [
        ("--fit 2,4", "the window of the fit"),
        ("--source point:0,0,0,8", "outside"),
        ("--source wall:0 --momenta 1", "fills its slice"),
        ("--smear 9 --smear-steps 9", "rough modes"),
        ("--inner float4,short4", "one value"),
    ] {
        run(&folder, &format!("{CHAIN} --configurations 2 {options}")).assert_fails(2, words);
    }
    run(&folder, "solve --kappa 0.1,0.11").assert_fails(2, "`spectrum` takes lists");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn smeared_links_and_saved_sources_give_the_same_solve() {
    let (folder, stout) = (ensemble(&["a"]), "stout:0.1,2,xyzt");
    let smeared = run(&folder, &format!("smear cfg/a smooth.nersc --links {stout} --json")).json();
    assert!(smeared["plaquette"].as_f64() > smeared["plaquette_before"].as_f64());
    assert!(run(&folder, "info smooth.nersc --json").json()["unitarity"]["worst"].as_f64().unwrap() < 1e-14);
    let saving = format!(
        "solve cfg/a --kappa 0.12 --operator-links {stout} --source z2:1,5 --save-source s.npy --save-propagator p.lime --json"
    );
    let pion = |result: Value| serde_json::from_value::<Vec<f64>>(result["pion"].clone()).unwrap();
    let wanted = pion(run(&folder, &saving).json());
    for file in ["s.npy", "p.lime"] {
        let got = pion(run(&folder, &format!("solve smooth.nersc --kappa 0.12 --source-file {file} --json")).json());
        assert!(reference::relative_error(&got, &wanted) < 1e-9);
    }
    let stored = Propagator::load(&Device::cpu().unwrap(), folder.path().join("p.lime")).unwrap();
    assert!(reference::relative_error(&stored.pion_correlator().unwrap(), &wanted) < 1e-14);
    run(&folder, &saving).assert_fails(1, "exists");
    run(&folder, "solve cfg/a --kappa 0.12 --source-file s.npy --csv s.npy --force").assert_fails(2, "would be lost");
    run(&folder, "solve cfg/a --kappa 0.12 --save-propagator cfg/a --force").assert_fails(2, "would be lost");
}

#[test]
fn the_flow_ends_where_it_is_told_to() {
    let folder = ensemble(&["a"]);
    let result =
        run(&folder, "flow cfg/a --action symanzik --time 0.25 --step 0.06 --every 2 --csv flow.csv --json").json();
    let links = GaugeField::load(&Device::cpu().unwrap(), folder.path().join("cfg/a")).unwrap();
    let mut flow = gauge::Flow::new(&links, gauge::FlowAction::Symanzik, 0.05).unwrap();
    (0..5).for_each(|_| flow.advance().unwrap());
    let rows = read_csv(&folder, "flow.csv");
    assert_eq!(rows.iter().map(|row| &row["t"]).collect::<Vec<_>>(), ["0.0", "0.1", "0.2", "0.25"]);
    assert!(result["rows"][3]["charge"] == flow.observables().unwrap().charge && result["t0"].is_null());
    assert_eq!(result["rows"][0]["polyakov_im"], gauge::polyakov_loop(&links).unwrap().im);
    run(&folder, "flow cfg/a --step 0.5").assert_fails(2, "step");
}
