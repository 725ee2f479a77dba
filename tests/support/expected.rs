//! The folder of other codes' files and results.

use serde_json::{Value, from_value};
use std::path::PathBuf;

pub fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("QUARKSTREAM_DATA").expect("QUARKSTREAM_DATA names the data folder")).join(name)
}

pub fn entries(list: &str) -> Vec<Value> {
    let expected: Value = serde_json::from_slice(&std::fs::read(data("expected.json")).unwrap()).unwrap();
    expected[list].as_array().unwrap().clone()
}

/// Compares the pion's correlator, and the midpoint's if the entry has one.
pub fn assert_matches(pion: &[f64], midpoint: Option<&[f64]>, entry: &Value) {
    for (key, got) in
        [("correlator", Some(pion)), ("midpoint", midpoint)].into_iter().filter(|(key, _)| entry[key].is_array())
    {
        let wanted: Vec<f64> = from_value(entry[key].clone()).unwrap();
        assert_eq!(got.unwrap().len(), wanted.len());
        for (got, wanted) in got.unwrap().iter().zip(wanted) {
            assert!((got / wanted - 1.0).abs() <= entry["rel_tol"].as_f64().unwrap(), "{got} is not {wanted}: {entry}");
        }
    }
}
