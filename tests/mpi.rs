//! The command under `mpirun`.

mod support;

use serde_json::json;
use std::{fs, process::Command};
use support::{
    command::*,
    expected::{data, entries},
};

const GRIDS: [&str; 7] = ["2x1x1x1", "1x2x1x1", "1x1x2x1", "1x1x1x2", "2x2x1x1", "1x1x2x2", "1x1x1x4"];

/// Starts each command line on its number of ranks, as one job that may not take a minute. What comes before a
/// `--` is for `mpirun`.
fn mpirun(programs: &[(usize, &str)]) -> Run {
    let mut job = Command::new("mpirun");
    job.args(["--oversubscribe", "--allow-run-as-root", "--timeout", "60"]);
    for (index, (ranks, arguments)) in programs.iter().enumerate() {
        let (options, arguments) = arguments.split_once(" -- ").unwrap_or(("", arguments));
        let program = command(arguments);
        job.args((index > 0).then_some(":")).args(["-n", &ranks.to_string()]).args(options.split_whitespace());
        job.arg(program.get_program()).args(program.get_args());
    }
    Run::of(&mut job)
}

fn on_grid(grid: &str, arguments: &str) -> Run {
    let ranks = grid.parse::<quarkstream::Dims>().unwrap().volume();
    mpirun(&[(ranks, &format!("{arguments} --grid {grid} --json"))])
}

/// The Wilson and clover entries take every grid, and the slower ones take them in turn.
fn correlators(device: &str, grids: &[&str]) {
    for (index, entry) in entries("pion").iter().enumerate() {
        let file = data("gauge").join(entry["file"].as_str().unwrap());
        let solve = format!("solve {} {} --device {device}", file.display(), published_options(entry));
        let grids = if entry["action"] == "wilson" || entry["action"] == "clover" {
            grids
        } else {
            &grids[index % grids.len().min(4)..][..1]
        };
        grids.iter().for_each(|grid| assert_published(&on_grid(grid, &solve).json(), entry));
    }
}

#[test]
#[ignore = "needs mpirun and QUARKSTREAM_DATA"]
fn every_grid_gives_the_published_correlators() {
    correlators("cpu", &GRIDS);
}

#[test]
#[ignore = "needs mpirun, QUARKSTREAM_DATA and a GPU"]
fn two_ranks_on_one_gpu_give_the_published_correlators() {
    correlators("gpu", &["1x1x1x2"]);
}

#[test]
#[ignore = "needs mpirun"]
fn every_grid_generates_the_same_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = |grid: &str| {
        let path = folder.path().join(format!("{grid}.lime"));
        on_grid(grid, &format!("generate --device cpu --dims 4x4x4x8 --beta 5.8 --sweeps 3 -o {}", path.display()))
            .json();
        fs::read(path).unwrap()
    };
    let whole = file("1x1x1x1");
    assert!(GRIDS.iter().all(|grid| file(grid) == whole));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1 + GRIDS.len());
}

#[test]
#[ignore = "needs mpirun"]
fn a_spectrum_goes_on_with_another_grid() {
    let folder = tempfile::tempdir().unwrap();
    let spectrum = |grid, count, name| {
        let output = folder.path().join(name);
        on_grid(grid, &format!("{CHAIN} --device cpu --configurations {count} --keep-fields -o {}", output.display()))
            .json()
    };
    let rho = |result: serde_json::Value| result["quarks"][1]["levels"][1]["mass"]["value"].as_f64().unwrap();
    let (wanted, _) = (rho(spectrum("1x1x1x1", 3, "whole")), spectrum("2x1x1x1", 2, "split"));
    let resumed = spectrum("1x1x1x2", 3, "split");
    assert!(resumed["solves"] == 2 && (rho(resumed) - wanted).abs() < 1e-7);

    let files = format!("{0}/split/configurations -o {0}/files", folder.path().display());
    let done = on_grid("1x1x1x2", &format!("spectrum --device cpu --kappa 0.12,0.13 {files}"));
    done.assert_fails(1, "sweep_9.json");
    assert!((rho(serde_json::from_str(&done.stdout).unwrap()) - wanted).abs() < 1e-7);
}

#[test]
#[ignore = "needs mpirun"]
fn ranks_convert_as_one_process_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let alone = |arguments: String| Run::of(&mut command(&format!("{arguments} --json"))).json();
    alone(format!("generate --device cpu --dims 4x4x4x8 --beta 5.8 --sweeps 1 -o {}", path("field.npy")));
    let convert = |name| format!("convert {} {}", path("field.npy"), path(name));
    alone(convert("one.oqcd"));
    on_grid("2x1x1x2", &convert("four.oqcd")).json();
    assert!(fs::read(path("one.oqcd")).unwrap() == fs::read(path("four.oqcd")).unwrap());
}

#[test]
#[ignore = "needs mpirun"]
fn the_grid_is_chosen_and_rank_zero_reports() {
    let solved = mpirun(&[(4, "solve --device cpu --dims 4x4x4x16 --json")]).json();
    assert_eq!(solved["grid"], json!([1, 1, 1, 4]));
    let timed = on_grid("1x2x1x1", "bench dslash --device cpu --dims 4x8x4x4 --format float4 --rhs 3").json();
    assert_eq!(timed["rows"][0]["passed"], true);
}

#[test]
#[ignore = "needs mpirun"]
fn a_failure_ends_every_rank_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    on_grid("1x1x1x1", &format!("generate --device cpu --dims 4x4x4x8 --beta 5.8 --sweeps 1 -o {}", path("good")))
        .json();
    let solve = |name: &str| format!("solve --device cpu --kappa 0.12 {}", path(name));

    let mut bytes = fs::read(path("good")).unwrap();
    let in_last_rank = bytes.len() * 7 / 8;
    bytes[in_last_rank] ^= 1;
    fs::write(path("damaged"), bytes).unwrap();
    mpirun(&[(2, &solve("damaged"))]).assert_fails(1, "checksum");
    let [here, elsewhere] = [path(""), "/".into()].map(|folder| format!("-wdir {folder} -- solve --kappa 0.12 good"));
    mpirun(&[(1, &here), (1, &elsewhere)]).assert_fails(1, "rank 1: ");
    mpirun(&[(2, &format!("{} --max-iterations 2", solve("good")))]).assert_fails(1, "iteration");
    mpirun(&[(2, &format!("{} --csv {}", solve("good"), path("no/folder")))]).assert_fails(1, "cannot write");
    mpirun(&[(2, "solve --device cpu --dims 128x128x128x512")]).assert_fails(1, "out of host memory");
    on_grid("4x1x1x1", &solve("good")).assert_fails(2, "grids that fit: 1x1x1x4, 1x1x2x2");
    mpirun(&[(3, &solve("good"))]).assert_fails(2, "grids that fit: 1x1x1x2 on 2, 1x1x1x4 on 4");
    mpirun(&[(1, &solve("good")), (1, &format!("{} --inner short4", solve("good")))])
        .assert_fails(1, "differ in their command lines");
}
