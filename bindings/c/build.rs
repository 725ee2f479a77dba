//! Gives the shared library the name that `install.sh` installs it under.

fn main() {
    let version = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libquarkstream.so.{version}");
    println!("cargo::rerun-if-changed=build.rs");
}
