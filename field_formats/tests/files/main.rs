//! The readers and writers, tried on files that the tests write and on files from other programs.

mod averages;
mod damage;
mod fermions;
mod formats;
#[path = "../ranks/jobs.rs"]
mod jobs;
mod nersc_headers;
mod npy;
mod parts_read;
mod parts_written;
mod published;
mod refusals;
mod samples;
mod targets;
mod writers;

use quarkstream_field_formats::{files::*, geometry::Dims, host::HostGauge};

const STRICT: ReadOptions = ReadOptions { dims: None, ignore_checksum: false };
const LENIENT: ReadOptions = ReadOptions { dims: None, ignore_checksum: true };

/// Every choice of every format.
fn variants() -> Vec<WriteOptions> {
    use {ByteOrder::*, OutputFormat::*, Precision::*};
    let variant = |format, precision, byte_order, rows| WriteOptions {
        precision: Some(precision),
        byte_order: Some(byte_order),
        rows,
        ..WriteOptions::from(format)
    };
    let mut variants = vec![variant(OpenQcd, Double, Little, Rows::Three)];
    variants.extend([Big, Little].map(|order| variant(Milc, Single, order, Rows::Three)));
    for precision in [Single, Double] {
        variants.extend([Ildg, Scidac].map(|format| variant(format, precision, Big, Rows::Three)));
        for (format, rows) in [(Nersc, Rows::Two), (Nersc, Rows::Three), (Npy, Rows::Three)] {
            variants.extend([Big, Little].map(|order| variant(format, precision, order, rows)));
        }
    }
    variants
}

fn replacing(format: OutputFormat) -> WriteOptions {
    WriteOptions { existing: Existing::Replace, ..format.into() }
}

fn with_dims(dims: Dims) -> ReadOptions {
    ReadOptions { dims: Some(dims), ..STRICT }
}

/// Reads `bytes` from a file whose name gives nothing away.
fn read(bytes: &[u8], options: &ReadOptions) -> Result<GaugeFile, FileErrorKind> {
    read_gauge(saved(bytes), options).map_err(|error| error.kind)
}

fn saved(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn try_writing(gauge: &HostGauge, options: WriteOptions, label: &str) -> Result<(Vec<u8>, Written), FileError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cfg");
    let written = GaugeWriter::create(&path, options)?.write(gauge, label)?;
    Ok((std::fs::read(path).unwrap(), written))
}

fn written(gauge: &HostGauge, options: impl Into<WriteOptions>, label: &str) -> Vec<u8> {
    try_writing(gauge, options.into(), label).unwrap().0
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
