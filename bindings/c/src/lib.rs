//! The C interface: it converts arguments and errors, and leaves all else to [`quarkstream::foreign`].
//!
//! The comments of public items become those of `include/quarkstream.h`, whose first lines are every function's
//! safety contract. Choices are `int`s, since C may pass any value, and an invalid Rust enum is undefined behaviour.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

pub mod action;
mod arguments;
pub mod array;
pub mod device;
pub mod dirac;
pub mod gauge;
pub mod layout;
pub mod solve;
pub mod status;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn qs_version() -> *const std::ffi::c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[test]
fn the_header_is_current() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let (config, path) =
        (cbindgen::Config::from_file(folder.join("cbindgen.toml")), folder.join("include/quarkstream.h"));
    let header = cbindgen::Builder::new().with_config(config.unwrap()).with_src(folder.join("src/lib.rs")).generate();
    let mut text = Vec::new();
    header.unwrap().write(&mut text);
    if std::env::var_os("QUARKSTREAM_WRITE_HEADER").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == text, "the header is stale; run this test with QUARKSTREAM_WRITE_HEADER=1");
}
