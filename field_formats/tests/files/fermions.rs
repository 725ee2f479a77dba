//! Sources and propagators.

use crate::{
    jobs::job_on,
    parts_read::{OnNode, assert_all_fail, on_grid},
    samples::*,
    writers::{lime_records, payload},
    *,
};
use num_complex::Complex64;
use quarkstream_field_formats::ranks::{Ranks, Threads};
use std::{array::from_fn, fs};

type Fields = Vec<Vec<Complex64>>;

pub fn shape(quark: Quark, columns: usize, has_sources: bool) -> FermionShape {
    FermionShape { dims: Dims::new([4, 6, 4, 8]).unwrap(), quark, columns, has_sources }
}

/// All different, and exact in 32 bits.
pub fn values(shape: FermionShape, seed: usize) -> Vec<Complex64> {
    (0..shape.dims.volume() * shape.quark.entries())
        .map(|index| Complex64::new(index as f64, 0.5 + seed as f64))
        .collect()
}

/// In the order of the file.
pub fn fields(shape: FermionShape) -> Fields {
    (0..shape.columns * shape.roles().len()).map(|seed| values(shape, seed)).collect()
}

pub fn times_gamma_y(psi: [Complex64; 12]) -> [Complex64; 12] {
    from_fn(|index| psi[9 - index / 3 * 3 + index % 3] * [-1.0, 1.0, 1.0, -1.0][index / 3])
}

fn own(values: &[Complex64], shape: FermionShape, ranks: &Ranks) -> Vec<Complex64> {
    let (part, entries) = (ranks.part(shape.dims.try_into().unwrap()).unwrap(), shape.quark.entries());
    let sites = (0..part.local.volume()).map(|index| shape.dims.index(part.global(part.local.coordinates(index))));
    sites.flat_map(|site| &values[site * entries..][..entries]).copied().collect()
}

fn read_on(file: impl AsRef<std::path::Path>, ranks: &Ranks) -> Result<(FermionShape, Fields), FileError> {
    let file = FermionFile::open(file, &STRICT, ranks)?;
    let shape = file.shape();
    let places = (0..shape.columns).flat_map(|column| shape.roles().iter().map(move |&role| (role, column)));
    Ok((shape, places.map(|(role, column)| Ok(file.read(role, column)?.0)).collect::<Result<_, _>>()?))
}

pub fn read_all(bytes: &[u8]) -> Result<(FermionShape, Fields), FileError> {
    read_on(saved(bytes), &Ranks::default())
}

/// For one rank, and for ranks that cut every axis.
#[track_caller]
pub fn assert_holds(bytes: &[u8], shape: FermionShape, fields: &Fields) {
    let file = saved(bytes);
    for grid in ["1x1x1x1", "2x1x1x2", "1x3x2x1"] {
        on_grid(grid.parse().unwrap(), |ranks| {
            let expected = fields.iter().map(|field| own(field, shape, &ranks)).collect();
            assert!(read_on(&file, &ranks).unwrap() == (shape, expected), "{shape:?} on {grid}");
        });
    }
}

pub fn try_writing(
    shape: FermionShape,
    fields: &[Vec<Complex64>],
    options: WriteOptions,
    label: &str,
) -> Result<(Vec<u8>, Written), FileError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("quarks.lime");
    let mut writer = FermionWriter::create(&path, options, shape, label, &Ranks::default())?;
    let outcome = fields.iter().try_for_each(|field| writer.push(field)).and_then(|()| writer.finish());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), usize::from(outcome.is_ok()));
    outcome.map(|report| (fs::read(path).unwrap(), report))
}

fn written(shape: FermionShape, options: WriteOptions) -> Vec<u8> {
    try_writing(shape, &fields(shape), options, "").unwrap().0
}

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    assert_all_fail(vec![read_all(bytes)], cause);
}

/// The records of a 32-bit field whose first site has the index `first`.
fn naive_field(extent: &str, [typesize, count]: [usize; 2], info: &str, first: usize, values: &[Complex64]) -> Vec<u8> {
    let data = BIG_32.values(values);
    let [a, b] = rotated_sums(std::iter::repeat_n(0, first).chain(data.chunks(typesize * count).map(crc32fast::hash)));
    let private =
        format!("{extent}<precision>F</precision><typesize>{typesize}</typesize><datacount>{count}</datacount>");
    [
        record("scidac-private-record-xml", private),
        record("scidac-record-xml", info),
        record("scidac-binary-data", data),
        record("scidac-checksum", format!("<suma>{a:x}</suma><sumb>{b:x}</sumb>")),
    ]
    .concat()
}

fn naive_file(info: &str, fields: &[Vec<u8>]) -> Vec<u8> {
    [record("scidac-private-file-xml", "<dims>4 6 4 8 </dims>"), record("scidac-file-xml", info), fields.concat()]
        .concat()
}

#[test]
fn round_trips_keep_every_bit() {
    let holds_fermions =
        |options: &WriteOptions| matches!(options.format, Some(OutputFormat::Scidac | OutputFormat::Npy));
    for options in variants().into_iter().filter(holds_fermions) {
        let has_sources = options.format == Some(OutputFormat::Scidac);
        for shape in [shape(Quark::Wilson, 2, false), shape(Quark::Staggered, 3, has_sources)] {
            let (bytes, report) = try_writing(shape, &fields(shape), options, "").unwrap();
            assert_eq!((report.bytes, report.largest_change), (bytes.len() as u64, 0.0));
            assert_holds(&bytes, shape, &fields(shape));
        }
    }
}

#[test]
fn ranks_on_several_machines_write_the_bytes_of_one() {
    for (format, has_sources) in [(OutputFormat::Scidac, true), (OutputFormat::Npy, false)] {
        let (file, shape) = (saved(b"old"), shape(Quark::Wilson, 2, has_sources));
        job_on(Threads::group(4).into_iter().map(|rank| OnNode(rank, 1)).collect(), |ranks| {
            let ranks = ranks.with_grid("2x1x1x2".parse().unwrap());
            let mut writer =
                FermionWriter::create(&file, replacing(format), shape, &"x".repeat(ranks.rank()), &ranks).unwrap();
            // One rank's mistake reaches all, and spoils nothing.
            let mistake = &own(&values(shape, 0), shape, &ranks)[usize::from(ranks.rank() == 2)..];
            assert_all_fail(vec![writer.push(mistake)], "2304 entries here, but 2303");
            fields(shape).iter().for_each(|field| writer.push(&own(field, shape, &ranks)).unwrap());
            writer.finish().unwrap();
        });
        assert!(fs::read(&file).unwrap() == written(shape, format.into()));
    }
}

#[test]
fn a_propagator_has_the_records_of_usqcd() {
    for (quark, file_info, last_info, datatype) in [
        (
            Quark::Wilson,
            "<usqcdPropFile><version>1.0</version><type>USQCD_DiracFermion_Source_Sink_Pairs</type>",
            "<usqcdPropInfo><version>1.0</version><spin>3</spin><color>2</color>",
            "USQCD_D3_DiracFermion",
        ),
        (
            Quark::Staggered,
            "<usqcdKSPropFile><version>1.0</version><type>USQCD_ColorVector_Source_Sink_Pairs</type>",
            "<usqcdKSPropInfo><version>1.0</version><color>2</color>",
            "USQCD_D3_ColorVector",
        ),
    ] {
        let shape = shape(quark, quark.entries(), true);
        let bytes = try_writing(shape, &fields(shape), WriteOptions::default(), "a<b\n").unwrap().0;
        let records = lime_records(&bytes);
        assert_eq!(records.len(), 2 + 8 * quark.entries());
        assert!(position(records[1].2, &format!("{file_info}<info>a&lt;b </info>")).is_some());
        assert!(position(records[2].2, datatype).is_some() && position(records[3].2, "<usqcdSourceInfo>").is_some());
        assert!(position(records[records.len() - 3].2, last_info).is_some());
        assert!(payload(&bytes, "scidac-binary-data") == BIG_64.values(&values(shape, 0)));
    }
}

#[test]
fn a_label_does_not_make_a_file_a_propagator() {
    let (shape, label) = (shape(Quark::Staggered, 2, false), "<type>USQCD_ColorVector_Source_Sink_Pairs</type>");
    assert_eq!(
        read_all(&try_writing(shape, &fields(shape), WriteOptions::default(), label).unwrap().0).unwrap().0,
        shape
    );
}

#[test]
fn sources_on_one_time_slice_and_solutions_with_spin_fastest() {
    let (shape, slice) = (shape(Quark::Wilson, 12, true), 4 * 6 * 4);
    let (mut expected, on_slice) = (fields(shape), 12 * 5 * slice..12 * 6 * slice);
    for source in expected.iter_mut().step_by(2) {
        source[..on_slice.start].fill(Complex64::ZERO);
        source[on_slice.end..].fill(Complex64::ZERO);
    }
    let extent = "<recordtype>2</recordtype><hyperlower>0 0 0 5 </hyperlower><hyperupper>3 5 3 5 </hyperupper>";
    let pairs: [_; 12] = from_fn(|index| {
        let (spin, colour) = (index % 4, index / 4);
        let [source, solution] = &expected.as_chunks().0[3 * spin + colour];
        let info = format!("<spin>{spin}</spin><color>{colour}</color>");
        [
            naive_field(extent, [96, 1], "", 5 * slice, &source[on_slice.clone()]),
            naive_field("", [96, 1], &info, 0, solution),
        ]
        .concat()
    });
    let bytes = naive_file("<type>USQCD_DiracFermion_Source_Sink_Pairs</type>", &pairs);
    assert_holds(&bytes, shape, &expected);
    assert_refused(&replaced(&bytes, "3 5 3 5", "3 6 3 5"), "<hyperupper>");
    assert_refused(&replaced(&bytes, "3 5 3 5", "3 5 3 4"), "the t extent is zero");
}

#[test]
fn a_scalar_source_is_put_on_each_colour() {
    let shape = shape(Quark::Staggered, 3, true);
    let (mut expected, scalar) = (fields(shape), &values(shape, 9)[..shape.dims.volume()]);
    let mut records = vec![naive_field("", [8, 1], "", 0, scalar)];
    for (colour, [source, solution]) in expected.as_chunks_mut().0.iter_mut().enumerate() {
        *source =
            scalar.iter().flat_map(|&z| [0, 1, 2].map(|it| if it == colour { z } else { Complex64::ZERO })).collect();
        records.push(naive_field("", [24, 1], "", 0, solution));
    }
    let info = "<type>USQCD_ColorVector_ScalarSource_ThreeSink</type>";
    assert_holds(&naive_file(info, &records), shape, &expected);
    assert_refused(&naive_file(info, &records[..3]), "may be truncated");
}

#[test]
fn columns_that_share_a_record() {
    let shape = shape(Quark::Staggered, 4, false);
    let fields = fields(shape);
    let sites = (0..shape.dims.volume()).flat_map(|site| fields.iter().flat_map(move |field| &field[3 * site..][..3]));
    let bytes = naive_file("", &[naive_field("", [24, 4], "", 0, &sites.copied().collect::<Vec<_>>())]);
    assert_holds(&bytes, shape, &fields);
    assert_refused(&replaced(&bytes, "<datacount>4", "<datacount>0"), "0 columns");
}

#[test]
fn etmc_solutions_change_their_basis() {
    let shape = shape(Quark::Wilson, 1, false);
    let format = record("etmc-propagator-format", "<precision>32</precision><lx>4</lx><ly>6</ly><lz>4</lz><lt>8</lt>");
    let data = record("scidac-binary-data", BIG_32.values(&values(shape, 0)));
    let file = |kind| [record("propagator-type", kind), format.clone(), data.clone()].concat();
    let expected = values(shape, 0).as_chunks().0.iter().copied().flat_map(times_gamma_y).collect();
    assert_holds(&file("DiracFermion_Sink"), shape, &vec![expected]);
    assert_refused(&file("DiracFermion_Source_Sink_Pairs"), "only DiracFermion_Sink");
}

#[test]
fn damaged_and_other_files_are_refused() {
    let shape = shape(Quark::Wilson, 2, false);
    let [lime, npy] = [OutputFormat::Scidac, OutputFormat::Npy].map(|format| written(shape, format.into()));
    let damaged = flipped(&lime, lime.len() - 1000, 0);
    for (bytes, cause) in [
        (&damaged[..], "in the column 1, the file states the checksum"),
        (&lime[..lime.len() / 3], "truncated"),
        (&lime[..position(&lime, "scidac-checksum").unwrap() - 16], "checksum record is missing"),
        (&npy[..npy.len() - 8], "truncated"),
        (&[&npy[..npy.len() - 8], &f64::NAN.to_le_bytes()].concat(), "column 1 at the site [3, 5, 3, 7] is not finite"),
        (&milc(&small_field(), BIG_32), "a gauge field in the milc format, not a fermion file"),
        (&crate::written(&small_field(), OutputFormat::Ildg, ""), "not a fermion file"),
        (&crate::written(&small_field(), OutputFormat::Npy, ""), "not a fermion file"),
        (b"", "an empty file, not a fermion file"),
    ] {
        assert_refused(bytes, cause);
    }
    let file = FermionFile::open(saved(&damaged), &LENIENT, &Ranks::default()).unwrap();
    assert_eq!([0, 1].map(|column| file.read(Role::Field, column).unwrap().1), [Checksum::Ok, Checksum::Mismatch]);
    assert_all_fail(vec![file.read(Role::Field, 2), file.read(Role::Source, 0)], "it holds no ");
}

#[test]
fn rounding_is_measured_and_bad_requests_leave_no_file() {
    let one = shape(Quark::Staggered, 1, false);
    let single = WriteOptions { precision: Some(Precision::Single), ..WriteOptions::default() };
    let all = |real: f64| vec![vec![real.into(); 3 * one.dims.volume()]];
    assert_eq!(try_writing(one, &all(0.1), single, "").unwrap().1.largest_change, f64::from(0.1_f32) - 0.1);
    for (shape, fields, options, cause) in [
        (one, all(1e40), single, "need 64"),
        (one, all(f64::NAN), single, "not finite"),
        (one, vec![], single, "only 0 of its 1 fields"),
        (one, [all(1.0), all(2.0)].concat(), single, "all its fields already"),
        (one, all(1.0), OutputFormat::Nersc.into(), "choose scidac or npy"),
        (FermionShape { has_sources: true, ..one }, all(1.0), OutputFormat::Npy.into(), "only scidac"),
        (FermionShape { columns: 1001, ..one }, all(1.0), single, "1 to 1000 columns"),
    ] {
        assert_all_fail(vec![try_writing(shape, &fields, options, "")], cause);
    }
}
