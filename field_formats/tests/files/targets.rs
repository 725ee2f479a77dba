//! What writing does to the file system, above all when it fails.

use crate::{fermions, samples::*, *};
use std::{
    env, fs,
    io::{BufRead, BufReader},
    os::unix::fs::symlink,
    path::Path,
    process::{Command, Stdio},
};
use tempfile::tempdir;

fn create(path: &Path) -> GaugeWriter {
    GaugeWriter::create(path, replacing(OutputFormat::Nersc)).unwrap()
}

fn entries(folder: impl AsRef<Path>) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn bad_paths_are_refused_at_once() {
    let folder = tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::write(at("file"), "old").unwrap();
    symlink("loop", at("loop")).unwrap();
    assert!(Command::new("mkfifo").arg(at("pipe")).status().unwrap().success());
    for (path, cause) in [
        (at(""), "it is a directory"),
        (at("pipe"), "a pipe"),
        (at("absent/cfg"), "No such file"),
        (at("absent/"), "file name"),
        (at("absent/."), "file name"),
        ("".into(), "file name"),
        (at("file/cfg"), "Not a directory"),
        (at("loop"), "symbolic links"),
        (at(&"a".repeat(300)), "too long"),
    ] {
        let message = GaugeWriter::create(&path, OutputFormat::Ildg).unwrap_err().to_string();
        assert!(message.starts_with(&format!("cannot write {}: ", path.display())), "{message}");
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(entries(&folder), 3);
}

#[test]
fn write_protection_holds_as_for_any_file() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("cfg");
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o444)).unwrap();
    // The superuser may write anyway.
    assert_eq!(GaugeWriter::create(&path, replacing(OutputFormat::Ildg)).is_ok(), fs::write(&path, "new").is_ok());
}

#[test]
fn a_drop_or_bad_links_leave_the_old_file() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("cfg");
    fs::write(&path, "old").unwrap();
    drop(create(&path));

    for (number, real) in (0..72).zip([f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().cycle()) {
        let mut gauge = small_field();
        bytemuck::cast_slice_mut(&mut gauge.links_mut()[3])[number] = real;
        let error = create(&path).write(&gauge, "").unwrap_err();
        assert_eq!(error.kind.to_string(), "a link at the site [1, 1, 0, 0] is not finite");
    }
    let huge = HostGauge::from_fn(small_field().dims(), |_, _| [[1e200.into(); 3]; 3]).unwrap();
    assert_eq!(create(&path).write(&huge, "").unwrap_err().kind.to_string(), "the plaquette is not finite");
    assert_eq!((fs::read(&path).unwrap(), entries(&folder)), (b"old".into(), 1));
}

#[test]
fn a_failed_rename_leaves_no_temporary_file() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("cfg");
    let writer = create(&path);
    fs::create_dir(&path).unwrap();
    assert!(matches!(writer.write(&small_field(), "").unwrap_err().kind, FileErrorKind::Io(_)));
    assert_eq!(entries(&folder), 1);
}

#[test]
fn permissions_are_those_of_a_new_file() {
    let folder = tempdir().unwrap();
    let [ours, plain] = ["ours", "plain"].map(|name| folder.path().join(name));
    create(&ours).write(&small_field(), "").unwrap();
    fs::write(&plain, "").unwrap();
    assert_eq!(ours.metadata().unwrap().permissions(), plain.metadata().unwrap().permissions());
}

#[test]
fn symbolic_links_stay_and_their_target_is_made_or_replaced() {
    let folder = tempdir().unwrap();
    let at = |name| folder.path().join(name);
    fs::create_dir(at("store")).unwrap();
    symlink("store/latest", at("link")).unwrap();
    symlink("cfg", at("store/latest")).unwrap();
    for gauge in [small_field(), field([2; 4])] {
        create(&at("link")).write(&gauge, "").unwrap();
        assert!(read_gauge(at("store/cfg"), &STRICT).unwrap().gauge == gauge);
        assert!(at("link").is_symlink() && at("store/latest").is_symlink());
        assert_eq!((entries(&folder), entries(at("store"))), (2, 2));
    }
}

#[test]
fn a_file_is_replaced_only_on_request() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("cfg");
    let overtaken = GaugeWriter::create(&path, OutputFormat::Milc).unwrap();
    check_writable(&path, Existing::Keep).unwrap();
    write_atomically(&path, "old", Existing::Keep).unwrap();
    for error in [
        overtaken.write(&small_field(), "").unwrap_err(),
        GaugeWriter::create(&path, OutputFormat::Milc).unwrap_err(),
        check_writable(&path, Existing::Keep).unwrap_err(),
        write_atomically(&path, "new", Existing::Keep).unwrap_err(),
    ] {
        assert!(matches!(error.kind, FileErrorKind::Exists), "{error}");
    }
    assert_eq!(fs::read(&path).unwrap(), b"old");
    write_atomically(&path, "new", Existing::Replace).unwrap();
    assert_eq!((fs::read(&path).unwrap(), entries(&folder)), (b"new".into(), 1));
}

/// The test runs a copy of itself, which stores one of two columns and waits to be killed.
#[test]
fn a_killed_write_leaves_only_the_old_file() {
    const VICTIM: &str = "QUARKSTREAM_TEST_VICTIM";
    if let Some(path) = env::var_os(VICTIM) {
        let shape = fermions::shape(Quark::Wilson, 2, false);
        let mut writer =
            FermionWriter::create(path, replacing(OutputFormat::Scidac), shape, "", &Default::default()).unwrap();
        writer.push(&fermions::values(shape, 0)).unwrap();
        println!("halfway");
        return drop(std::io::stdin().read_line(&mut String::new()));
    }
    let folder = tempdir().unwrap();
    let path = folder.path().join("quarks");
    fs::write(&path, "old").unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["a_killed_write", "--nocapture"]).env(VICTIM, &path);
    let mut victim = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(victim.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap().ends_with("halfway")));
    victim.kill().unwrap();
    assert_eq!(victim.wait().unwrap().code(), None);

    // Some file systems have no files without a name.
    let mut nameless = fs::File::options();
    std::os::unix::fs::OpenOptionsExt::custom_flags(nameless.write(true), libc::O_TMPFILE);
    let left = if nameless.open(&folder).is_ok() { 1 } else { 2 };
    assert_eq!((fs::read(&path).unwrap(), entries(&folder)), (b"old".into(), left));
}
