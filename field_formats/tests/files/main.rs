//! The gauge-file readers and writers, tried on files that the tests write and on files from other programs.

mod averages;
mod damage;
mod formats;
#[path = "../ranks/jobs.rs"]
mod jobs;
mod nersc_headers;
mod parts_read;
mod parts_written;
mod published;
mod refusals;
mod samples;
mod targets;
mod writers;

use quarkstream_field_formats::{
    files::{FileErrorKind, GaugeFile, GaugeWriter, OutputFormat, ReadOptions, read_gauge},
    geometry::Dims,
    host::HostGauge,
};

const STRICT: ReadOptions = ReadOptions { dims: None, ignore_checksum: false };
const LENIENT: ReadOptions = ReadOptions { dims: None, ignore_checksum: true };

const OUTPUT_FORMATS: [OutputFormat; 2] = [OutputFormat::Nersc, OutputFormat::Ildg];

fn with_dims(dims: Dims) -> ReadOptions {
    ReadOptions { dims: Some(dims), ..STRICT }
}

/// Reads `bytes` from a file whose name gives nothing away.
fn read(bytes: &[u8], options: &ReadOptions) -> Result<GaugeFile, FileErrorKind> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read_gauge(&file, options).map_err(|error| error.kind)
}

fn written(gauge: &HostGauge, format: OutputFormat, label: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    GaugeWriter::create(&file, format).unwrap().write(gauge, label).unwrap();
    std::fs::read(&file).unwrap()
}

#[track_caller]
fn assert_refused(bytes: &[u8], options: &ReadOptions, cause: &str) {
    let Err(error) = read(bytes, options) else { panic!("accepted, though {cause:?} was expected") };
    assert!(error.to_string().contains(cause), "{cause:?} is not in: {error}");
}

fn position(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

/// `bytes` with the first `old` replaced.
fn replaced(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let start = position(bytes, old).unwrap();
    [&bytes[..start], new.as_bytes(), &bytes[start + old.len()..]].concat()
}

fn flipped(bytes: &[u8], index: usize, bit: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[index] ^= 1 << bit;
    bytes
}
