//! Grids, parts and collective calls.

mod collectives;
mod grids;
mod jobs;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
