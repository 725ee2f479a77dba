//! What is not a readable gauge file is refused with its cause.

use crate::{samples::*, *};
use std::{io::ErrorKind, path::Path, process::Command};

#[test]
fn errors_name_the_path_and_can_cross_threads() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("absent.lime");
    let error: Box<dyn std::error::Error + Send + Sync> = read_gauge(&path, &STRICT).unwrap_err().into();
    assert!(error.to_string().contains(path.to_str().unwrap()));
    let kind = error.downcast::<FileError>().unwrap().kind;
    assert!(matches!(kind, FileErrorKind::Io(cause) if cause.kind() == ErrorKind::NotFound));
}

#[test]
fn directories_and_pipes() {
    let message = |path: &Path| read_gauge(path, &STRICT).unwrap_err().kind.to_string();
    let directory = tempfile::tempdir().unwrap();
    assert!(message(directory.path()).contains("a directory"));
    let pipe = directory.path().join("stream");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    assert!(message(&pipe).contains("a pipe"));
}

#[test]
fn files_of_other_kinds() {
    assert_refused(b"", &STRICT, "an empty file");
    assert_refused(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", &STRICT, "git lfs pull");
    assert_refused(b"\x1f\x8b\x08\0\0\0\0\0\0\x03", &STRICT, "gzip");
    assert_refused(b"beta = 6.0\nkappa = 0.135\n", &STRICT, "none of the formats");
    assert_refused(&[0; 4096], &STRICT, "none of the formats");
}

#[test]
fn milc_dumps_and_obsolete_files() {
    let bytes = milc(&small_field(), LITTLE_32);
    assert_refused(&flipped(&bytes, 84, 0), &STRICT, "checkpoint dump");
    assert_refused(&[&59354_u32.to_be_bytes(), &bytes[4..]].concat(), &STRICT, "1990s");
}

#[test]
fn lime_files_without_exactly_one_whole_gauge_field() {
    let gauge = small_field();
    let (ildg, scidac) = (ildg(&gauge, BIG_32), scidac(&gauge, BIG_32));
    let fermion = [scidac_file_record(&gauge), scidac_field_record(96, 1), record("scidac-binary-data", [0; 96])];
    let in_files =
        |count| record("scidac-private-file-xml", format!("<dims>2 4 6 8</dims><multifile>{count}</multifile>"));
    assert!(read(&[in_files(1), ildg.clone()].concat(), &STRICT).is_ok());
    for (bytes, cause) in [
        (fermion.concat(), "fermion"),
        (replaced(&scidac, "<recordtype>0", "<recordtype>2"), "not a gauge file"),
        (replaced(&scidac, "<volfmt>0", "<volfmt>2"), "multi-file"),
        ([in_files(4), ildg.clone()].concat(), "multi-file"),
        (record("scidac-sitelist", [0; 16]), "multi-file"),
        (ildg.repeat(2), "several gauge fields"),
        (replaced(&ildg, "su3gauge", "su2gauge"), "su2gauge"),
        (replaced(&ildg, "<precision>32", "<precision>16"), "<precision>"),
        ([scidac_file_record(&field([8, 6, 4, 2])), ildg.clone()].concat(), "but the SciDAC record 8x6x4x2"),
        (record("remark", "").repeat(100_001), "more than 100000 LIME records"),
    ] {
        assert_refused(&bytes, &STRICT, cause);
    }
}

#[test]
fn absurd_sizes_are_refused_before_anything_is_allocated() {
    let gauge = small_field();
    let overwritten = |mut bytes: Vec<u8>, start: usize, new: &[u8]| {
        bytes[start..][..new.len()].copy_from_slice(new);
        bytes
    };
    let terabyte_extents = 214_u32.to_le_bytes().repeat(4);
    for bytes in [
        overwritten(milc(&gauge, LITTLE_32), 4, &terabyte_extents),
        overwritten(openqcd(&gauge), 0, &terabyte_extents),
        overwritten(ildg(&gauge, BIG_32), 8, &[0xff; 8]),
    ] {
        assert!(matches!(read(&bytes, &STRICT), Err(FileErrorKind::Truncated { .. })));
    }
}
