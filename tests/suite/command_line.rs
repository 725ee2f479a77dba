//! The `quarkstream` command.

use crate::support::{
    command::*,
    expected::{data, entries},
};
use serde_json::{Value, from_value, json};

fn run(arguments: &str, file: Option<&std::path::Path>) -> Run {
    Run::of(command(arguments).args(file).env("CUDA_VISIBLE_DEVICES", ""))
}

#[test]
fn a_bare_solve_needs_no_file_and_no_cuda() {
    let result = run("solve --json", None).json();
    assert!(result["device"].as_str().unwrap().starts_with("cpu"));
    assert!(result["true_residual"].as_f64().unwrap() <= 1e-10);
    assert!(result["iterations"].as_u64().unwrap() > 0 && result["solve_seconds"].as_f64().unwrap() > 0.0);
    assert_eq!(result["pion"].as_array().unwrap().len(), 16);
    assert!(run("solve --dims 4x4x4x4", None).stdout.contains("effective mass"));
}

#[test]
fn mass_and_kappa_name_the_same_operator() {
    let pion = |options| run(&format!("solve --json --dims 4x4x4x4 {options}"), None).json()["pion"].clone();
    assert_eq!(pion("--mass -8.75e-1"), pion("--kappa 0.16"));
    assert_ne!(pion("--mass 1"), pion("--mass 1 --time-boundary periodic"));
    let moved: Vec<f64> = from_value(pion("--mass 1 --source point:1,0,3,2")).unwrap();
    assert!(moved.iter().all(|&value| value <= moved[2]));
}

#[test]
fn wrong_usage_exits_with_2() {
    for (arguments, words) in [
        ("solve --kappa nan", "kappa is NaN"),
        ("solve --mass inf", "mass is inf"),
        ("solve --action clover", "needs --csw"),
        ("solve --csw 1.2", "choose clover"),
        ("solve --action twisted-mass --mu nan", "twisted mass is NaN"),
        ("solve --epsilon 0.1", "twisted"),
        ("solve --cf 1.1", "--time-boundary open"),
        ("solve --time-boundary open", "open boundaries"),
        ("solve --inner half", "half8"),
        ("solve --inner half8,short4", "bench solve"),
        ("solve --delta 2", "delta"),
        ("generate --dims 4x4x4x4 --beta -1 -o unwritten", "beta"),
        ("solve --dims 4x4x4x5", "the t extent is 5"),
        ("solve --restart 3", "gcr"),
        ("solve --tol 0", "tolerance"),
        ("solve --source point:0,0,0,16", "outside the 8x8x8x16 lattice"),
        ("solve --source wall", "point:X,Y,Z,T"),
        ("solve --mass 0.1 --kappa 0.1", "cannot be used with"),
        ("solve some.lime", "--kappa"),
        ("solve --device tpu", "gpu:N"),
        ("bench dslash --dims 4x4x7x4", "the z extent is 7"),
        ("bench dslash --dims 4x4x4x4 --rhs 0", "batch"),
        ("check --dims 99999x99999x99999x99999", "limit"),
    ] {
        run(arguments, None).assert_fails(2, words);
    }
}

#[test]
fn failures_exit_with_1() {
    for (arguments, words) in [
        ("info no-such-file", "no-such-file"),
        ("solve --dims 4x4x4x4 --tol 1e-20", "stagnated"),
        ("generate --dims 4x4x4x4 --beta 6 -o no-such-folder/field", "cannot write"),
        ("bench solve --dims 4x4x4x4 --max-iterations 2", "1 of 1 solves"),
        ("solve --dims 128x128x64x128", "out of host memory"),
        ("solve --device gpu", "no GPU"),
        ("solve --dims 256x256x256x128", "out of host memory"),
        ("bench dslash --dims 256x256x256x128", "out of host memory"),
    ] {
        run(arguments, None).assert_fails(1, words);
    }
    let failed = run("solve --json --dims 4x4x4x4 --max-iterations 2", None);
    assert!(
        serde_json::from_str::<Value>(&failed.stdout).unwrap()["error"].as_str().unwrap().contains("iteration limit")
    );
}

#[test]
fn one_benchmark_case_gives_one_checked_row() {
    let result =
        run("bench dslash --json --dims 4x6x4x8 --action wilson --format short4 --links 18 --rhs 3", None).json();
    let [row] = &result["rows"].as_array().unwrap()[..] else { panic!("{result}") };
    let number = |key: &str| row[key].as_f64().unwrap();
    assert!((1e-6..6e-5).contains(&number("error")) && number("roofline_fraction") > 0.0);
    assert!((number("gflops") * number("microseconds_per_rhs") / (1.32 * 384.0) - 1.0).abs() < 1e-9);
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn published_files_give_published_correlators() {
    for entry in entries("pion") {
        let file = data("gauge").join(entry["file"].as_str().unwrap());
        let result = run(&format!("solve --json {}", published_options(&entry)), Some(&file)).json();
        assert_published(&result, &entry);
    }
}

#[test]
#[ignore = "needs QUARKSTREAM_DATA"]
fn published_odd_files_name_the_way_on() {
    let (stale, bare) = (data("gauge/cl2qcd_stale_checksum.lime"), data("gauge/julia_4x4x4x4.ildg"));
    run("info", Some(&stale)).assert_fails(1, "--ignore-checksum");
    assert_eq!(run("info --json --ignore-checksum", Some(&stale)).json()["checksum"], "mismatch");
    run("solve --mass 0.5", Some(&bare)).assert_fails(1, "--dims");
    let info = run("info --json --dims 4x4x4x4", Some(&bare)).json();
    assert_eq!(
        (&info["format"], &info["dims"], &info["checksum"]),
        (&json!("ildg"), &json!([4, 4, 4, 4]), &json!("absent"))
    );
    assert!((info["plaquette"].as_f64().unwrap() - 0.565800226845).abs() < 1e-11);
}

#[test]
fn a_generated_field_can_be_solved_on() {
    let folder = tempfile::tempdir().unwrap();
    let pion = ["nersc", "ildg"].map(|format| {
        let file = folder.path().join(format!("field.{format}"));
        let made = run("generate --json --dims 4x4x2x6 --beta 6 --sweeps 10 --seed 3 -o", Some(&file)).json();
        run(&format!("solve --mass 1 --csv {}", file.display()), Some(&file)).assert_fails(2, "would be lost");
        let info = run("info --json", Some(&file)).json();
        assert_eq!((&info["format"], &info["checksum"], &info["plaquette"]), (&json!(format), &json!("ok"), &made["plaquette"]));
        let options = "--action twisted-clover --csw 1 --mu 0.1 --epsilon 0.05 --time-boundary open --cf 1.1,1 --source point:0,0,0,2";
        run(&format!("solve --json --kappa 0.12 {options}"), Some(&file)).json()["pion"].clone()
    });
    assert!(pion[0] == pion[1] && pion[0][0] == 0.0 && pion[0][1].as_f64().unwrap() > 0.0 && pion[0][5] == 0.0);
}

#[test]
fn a_failed_solve_still_writes_its_trace() {
    let folder = tempfile::tempdir().unwrap();
    for (option, name, words) in
        [("--csv", "trace.csv", "iterated_residual,true_residual"), ("--svg", "trace.svg", "<svg")]
    {
        let file = folder.path().join(name);
        let failed = run(&format!("solve --json --trace --dims 4x4x4x4 --max-iterations 5 {option}"), Some(&file));
        failed.assert_fails(1, "iteration limit");
        let result: Value = serde_json::from_str(&failed.stdout).unwrap();
        assert!(result["pion"].is_null() && result["trace"].as_array().unwrap().len() == 5);
        assert!(std::fs::read_to_string(file).unwrap().contains(words));
    }
}

#[test]
fn a_sweep_solves_each_combination() {
    let result =
        run("bench solve --json --dims 4x4x4x4 --solver bicgstab,gcr --inner float4,half8 --delta 0.1,0.01", None)
            .json();
    let rows = result["rows"].as_array().unwrap();
    assert_eq!((rows.len(), &rows[7]["solver"], &rows[7]["inner"]), (8, &json!("gcr"), &json!("half8")));
    assert!(rows.iter().all(|row| row["result"] == "converged" && row["true_residual"].as_f64().unwrap() <= 1e-10));
    let row =
        &run("bench dslash --json --dims 4x4x4x4 --action twisted-clover --format float4", None).json()["rows"][0];
    assert!(row["passed"] == true && row["operator"] == "even-odd twisted-clover operator");
}

#[test]
#[cfg(not(feature = "mpi"))]
fn a_build_without_mpi_refuses_to_be_one_of_several_ranks() {
    Run::of(command("solve").env("OMPI_COMM_WORLD_SIZE", "4")).assert_fails(2, "--features mpi");
}

#[test]
fn each_action_takes_its_own_options() {
    for (arguments, words) in [
        ("--action hisq --kappa 0.1", "takes no --kappa"),
        ("--action hisq --u0 0.9", "choose asqtad"),
        ("--action staggered --mass 0", "the mass is 0"),
        ("--action staggered --time-boundary open", "periodic, antiperiodic or twisted"),
        ("--action moebius", "needs --ls"),
        ("--action moebius --ls 4 --b5 1,2", "one number or that many"),
        ("--action moebius --ls 5", "even"),
        ("--ls 8", "choose moebius"),
    ] {
        run(&format!("solve {arguments}"), None).assert_fails(2, words);
    }
    let walls = run("solve --json --dims 4x4x4x4 --action moebius --b5 1.5,1.2 --c5 0.5 --mass 0.3", None).json();
    assert_eq!((&walls["ls"], walls["residual_mass"].as_array().unwrap().len()), (&json!(2), 4));
    for (options, links) in [("hisq --links 9", 9), ("staggered --even-odd", 12), ("moebius --ls 4 --even-odd", 12)] {
        let timed =
            run(&format!("bench dslash --json --dims 4x4x4x6 --format float4 --rhs 2 --action {options}"), None).json();
        assert_eq!((&timed["rows"][0]["passed"], &timed["rows"][0]["links"]), (&json!(true), &json!(links)));
    }
}
