//! Running the `quarkstream` command.

use super::expected::assert_matches;
use serde_json::{Value, from_value};
use std::process::Command;

/// A tiny ensemble, less its number of fields.
pub const CHAIN: &str = "spectrum --beta 5.7 --dims 4x2x2x8 --thermalisation 5 --separation 2 --kappa 0.12,0.13";

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quarkstream"));
    command.args(arguments.split(' '));
    command
}

/// The options of `solve` for an entry among the published correlators.
pub fn published_options(entry: &Value) -> String {
    let [csw, mu] = ["csw", "mu"].map(|key| usize::from(entry[key] != 0.0));
    let action = match entry["action"].as_str().unwrap() {
        "domain_wall" => "moebius",
        _ if entry["kappa"].is_number() => [["wilson", "twisted-mass"], ["clover", "twisted-clover"]][csw][mu],
        staggered => staggered,
    };
    let numbers =
        ["kappa", "mass", "csw", "mu", "m5", "ls", "b5", "c5"].into_iter().filter(|key| entry[key].is_number());
    let (boundary, t) = (entry["time_boundary"].as_str().unwrap(), &entry["source"][3]);
    let numbers: String = numbers.map(|key| format!(" --{key} {}", entry[key])).collect();
    format!("--action {action}{numbers} --time-boundary {boundary} --source point:0,0,0,{t}")
}

pub fn assert_published(result: &Value, entry: &Value) {
    let [pion, midpoint] = ["pion", "midpoint"].map(|key| from_value::<Option<Vec<f64>>>(result[key].clone()).unwrap());
    assert_matches(&pion.unwrap(), midpoint.as_deref(), entry);
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 0, "{}", self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn assert_fails(&self, status: i32, words: &str) {
        assert!(self.status == status && self.stderr.contains(words), "status {}: {}", self.status, self.stderr);
    }
}
