//! `quarkstream bench`, `check` and `kernel`.

use crate::support::command::{Run, command};
use quarkstream::{AnyFormat, check, kernels::cuda::Element};
use serde_json::{Value, json};
use std::fs;
use tempfile::{TempDir, tempdir};

const CHECK: &str = "check --dims 2x2x2x2 --speed-dims 4x4x4x4";

/// Runs in a folder, with any GPU hidden.
fn run_in(folder: &TempDir, arguments: &str) -> Run {
    Run::of(command(arguments).current_dir(folder).env("CUDA_VISIBLE_DEVICES", ""))
}

fn run(arguments: &str) -> Run {
    run_in(&tempdir().unwrap(), arguments)
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn a_sweep_gives_the_same_rows_as_json_csv_and_svg() {
    let folder = tempdir().unwrap();
    let sweep = "bench dslash --dims 4x4x4x4 --format double2 --link-format double2,short4 --rhs 1,3";
    let rows = &run_in(&folder, &format!("{sweep} --json --csv rows.csv --svg roof.svg")).json()["rows"];
    assert_eq!(column(rows, "rhs"), json!([1, 1, 3, 3]));
    assert_eq!(column(rows, "link_format"), json!(["double2", "short4", "double2", "short4"]));
    assert!(rows[0]["error"].as_f64().unwrap() < 1e-14 && rows[1]["error"].as_f64().unwrap() > 1e-7);

    let mut csv = csv::Reader::from_path(folder.path().join("rows.csv")).unwrap();
    let records: Vec<std::collections::HashMap<String, String>> = csv.deserialize().map(Result::unwrap).collect();
    assert_eq!((records.len(), records[3].len()), (4, rows[3].as_object().unwrap().len()));
    assert_eq!((&*records[3]["dims"], &json!(records[3]["device"])), ("4x4x4x4", &rows[3]["device"]));
    let error: f64 = records[3]["error"].parse().unwrap();
    assert!((error / rows[3]["error"].as_f64().unwrap() - 1.0).abs() < 1e-14);

    let svg = read(&folder, "roof.svg");
    assert!(svg.contains("roofline") && svg.trim_end().ends_with("</svg>"));
    assert_eq!(svg.matches("<circle").count(), 4 + 1, "a dot for each row, and one in the legend");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn every_format_is_timed_and_right() {
    let table = run("bench dslash --dims 4x4x4x4 --format all");
    assert_eq!(table.status, 0, "{}", table.stderr);
    assert!(table.stdout.contains("1320 flops") && table.stdout.contains("spread"));
    assert!(AnyFormat::BUILT_IN.iter().all(|format| table.stdout.contains(format.name())));
}

#[test]
fn the_cpu_has_one_verified_copy() {
    let folder = tempdir().unwrap();
    let rows = &run_in(&folder, "bench memory --mebibytes 3 --json --svg copy.svg").json()["rows"];
    assert_eq!((column(rows, "verified"), column(rows, "buffer_bytes")), (json!([true]), json!([3 << 20])));
    assert!(read(&folder, "copy.svg").contains("memcpy"));
}

#[test]
fn unwritable_paths_are_refused_before_the_work() {
    // The work itself would fail for lack of memory.
    for option in ["bench dslash --dims 256x256x256x128 --csv", "check --dims 256x256x256x128 --save-baseline"] {
        for path in ["missing/file", "missing/", "."] {
            run(&format!("{option} {path}")).assert_fails(1, &format!("cannot write {path}"));
        }
    }
}

#[test]
fn a_failed_benchmark_keeps_the_old_file() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("rows.csv"), "old").unwrap();
    run_in(&folder, "bench memory --mebibytes 4000000000 --csv rows.csv --force").assert_fails(1, "out of host memory");
    for option in ["bench memory --csv", "solve --svg", "check --save-baseline"] {
        run_in(&folder, &format!("{option} rows.csv")).assert_fails(1, "--force");
    }
    assert_eq!((&*read(&folder, "rows.csv"), fs::read_dir(&folder).unwrap().count()), ("old", 1));
}

#[test]
fn wrong_usage_exits_with_2() {
    for (arguments, words) in [
        ("bench dslash --link-load fastest", "read-only"),
        ("bench dslash --store streaming", "GPU"),
        ("bench dslash --spinor-load all", "GPU"),
        ("bench memory --element float4", "GPU"),
        ("bench memory --mebibytes 0", "mebibytes"),
        ("bench memory --csv same --svg ./same", "named twice"),
        ("check --soak -1", "seconds"),
        ("check --soak nan", "seconds"),
        ("check --tolerance 0.2", "--baseline"),
        ("kernel --rhs 0", "rhs"),
        ("kernel --architecture 70 --store plain+l2-evict-first", "sm_80"),
    ] {
        run(arguments).assert_fails(2, words);
    }
}

#[test]
fn a_check_passes_soaks_and_saves_a_baseline_to_compare_with() {
    let folder = tempdir().unwrap();
    let result = run_in(&folder, &format!("{CHECK} --json --soak 0 --save-baseline node.json")).json();
    let cpu = &result["devices"][0];
    assert_eq!((&result["passed"], &result["device"]), (&json!(true), &json!("cpu")));
    assert_eq!(column(&cpu["kernels"], "passed"), json!(vec![true; check::cases().len()]));
    assert_eq!((&cpu["soak"]["rounds"], &cpu["soak"]["mismatches"]), (&json!(2), &json!(0)));
    assert!(!cpu["inventory"].as_object().unwrap().is_empty());

    // As an editor on Windows leaves it.
    let saved: Value = serde_json::from_str(&read(&folder, "node.json")).unwrap();
    let compare = |change: &dyn Fn(&mut Value), options: &str| {
        let mut baseline = saved.clone();
        change(&mut baseline["devices"][0]);
        fs::write(folder.path().join("node.json"), format!("\u{feff}{baseline:#}").replace('\n', "\r\n")).unwrap();
        run_in(&folder, &format!("{CHECK} --baseline node.json{options}"))
    };
    let slow = compare(
        &|cpu| {
            let speeds = cpu["gigabytes_per_second"].as_object_mut().unwrap();
            speeds.iter_mut().for_each(|(name, speed)| *speed = json!(if name == "copy" { 1e9 } else { 1e-9 }));
        },
        " --soak 0",
    );
    slow.assert_fails(4, "copy reaches 0.0% of the baseline, and needs 90.0%");
    assert!(!slow.stderr.contains("dslash") && slow.stdout.contains(cpu["soak"]["hash"].as_str().unwrap()));

    compare(&|cpu| cpu["model"] = json!("NVIDIA A100"), "").assert_fails(1, "another model");
    compare(&|cpu| cpu["gigabytes_per_second"]["extra"] = json!(1), "").assert_fails(1, "other cases");
    compare(&|cpu| cpu["gigabytes_per_second"]["copy"] = json!(0), "").assert_fails(1, "positive");
    compare(&|cpu| cpu["gpu"] = json!(0), "").assert_fails(5, "gpu:0 (absent)");
    compare(&|_| {}, " --tolerance 10").assert_fails(2, "tolerance");
}

#[test]
fn a_file_that_is_no_baseline_is_named() {
    let folder = tempdir().unwrap();
    run_in(&folder, "check --baseline node.json").assert_fails(1, "node.json: the baseline cannot be read");
    for (text, words) in [("", "not a baseline"), (r#"{"version": 1}"#, "devices"), (r#"{"version": 2}"#, "version 2")]
    {
        fs::write(folder.path().join("node.json"), text).unwrap();
        run_in(&folder, "check --baseline node.json").assert_fails(1, words);
    }
}

#[test]
fn a_missing_card_is_absent_and_leaves_no_baseline() {
    let folder = tempdir().unwrap();
    for device in ["gpu", "gpu:3"] {
        let absent = run_in(&folder, &format!("check --json --device {device} --save-baseline node.json"));
        absent.assert_fails(5, "no baseline was saved");
        assert_eq!(serde_json::from_str::<Value>(&absent.stdout).unwrap()["verdict"], "absent");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_kernel_prints_without_nvrtc() {
    let kernel = |options: &str| Run::of(command(&format!("kernel {options}")).env("QUARKSTREAM_NVRTC", "missing"));
    let text = kernel("--dims 8x4x6x10 --link-load l2-only").stdout;
    for words in ["LX = 8, LY = 4, LZ = 6, LT = 10", "ld.global.cg", "wilson_hop", "// No registers or spills"] {
        assert!(text.contains(words), "{words}");
    }
    let [plain, adjoint] = ["--json", "--json --dagger"].map(|options| kernel(options).json());
    assert!(plain["registers"].is_null() && plain["note"].is_string() && plain["source"] != adjoint["source"]);
}

#[test]
#[ignore = "needs NVRTC"]
fn cuda_tools_count_the_registers_of_a_kernel() {
    let kernel = run("kernel --json --format double2 --links 18 --architecture 80").json();
    assert!((32..=255).contains(&kernel["registers"].as_u64().unwrap()) && kernel["spill_store_bytes"].is_u64());
}

#[test]
#[ignore = "needs a GPU"]
fn every_copy_is_verified_on_a_gpu() {
    let result = Run::of(&mut command("bench memory --json --device gpu --mebibytes 16")).json();
    let rows = result["rows"].as_array().unwrap();
    assert!(rows.iter().all(|row| row["verified"] == true) && rows.iter().any(|row| row["load"] == "texture"));
    assert!(Element::ALL.iter().all(|element| rows.iter().any(|row| row["element"] == element.name)));
}

#[test]
#[ignore = "needs a GPU"]
fn policies_and_tuning_change_no_error_on_a_gpu() {
    let errors = |options: &str| {
        let arguments = format!("bench dslash --json --device gpu --dims 8x8x8x8 --format short4 {options}");
        column(&Run::of(&mut command(&arguments)).json()["rows"], "error")
    };
    let tuned = errors("--tune");
    assert_eq!(
        errors("--link-load plain,texture --spinor-load texture --store plain,streaming"),
        json!(vec![&tuned[0]; 4])
    );
}

#[test]
#[ignore = "needs a GPU"]
fn an_absent_card_does_not_hide_a_present_gpu() {
    let folder = tempdir().unwrap();
    let check = |options: &str| Run::of(command(&format!("check --json {options}")).current_dir(&folder));
    // Other tests share the GPU, so it may well be slow.
    let first = check("--device gpu --soak 1 --save-baseline node.json");
    assert!(matches!(first.status, 0 | 4), "{}", first.stderr);

    let mut baseline: Value = serde_json::from_str(&read(&folder, "node.json")).unwrap();
    let gpus = baseline["devices"].as_array_mut().unwrap();
    let (present, mut extra) = (gpus.len(), gpus[0].clone());
    extra["gpu"] = json!(present);
    gpus.push(extra);
    fs::write(folder.path().join("node.json"), baseline.to_string()).unwrap();
    let second = check("--baseline node.json");
    second.assert_fails(5, &format!("gpu:{present} (absent)"));
    let speeds = &serde_json::from_str::<Value>(&second.stdout).unwrap()["devices"][0]["speeds"];
    assert!(speeds[3]["baseline_fraction"].is_f64());
}
