//! The library and the command, as users meet them.
//!
//! Tests that need more than this machine is sure to have are ignored, and are picked by name: `gpu` needs a GPU,
//! `published` needs `QUARKSTREAM_DATA`, `huge` needs 70 GB on a GPU, and the others need NVIDIA's wheels and g++.

/// Makes each function of a device into two tests.
macro_rules! on_both_devices {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn cpu() {
                super::$test(&quarkstream::Device::cpu().unwrap());
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                super::$test(&quarkstream::Device::gpu(0).unwrap());
            }
        }
    )*};
}

#[cfg(feature = "cli")]
mod command_line;
mod common;
#[cfg(feature = "cli")]
mod convert;
mod cuda_on_host;
mod cuda_tools;
mod domain_wall;
mod fermion_files;
mod fields;
mod foreign_dirac;
mod foreign_fields;
mod gauge_tools;
mod hadrons;
mod heatbath;
mod identities;
mod kernels;
mod methods;
#[cfg(feature = "cli")]
mod node_tool;
mod policies;
mod published;
mod ranks;
mod solver;
#[cfg(feature = "cli")]
mod spectrum;
mod staggered;
mod statistics;
#[path = "../support/mod.rs"]
mod support;
