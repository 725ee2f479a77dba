//! What written files hold.

use crate::{damage::assert_damage_is_noticed, samples::*, *};
use proptest::{prelude::*, test_runner::RngSeed};
use std::path::Path;

/// The formats that have both a checksum and 64 bits.
const EXACT_AND_CHECKED: [OutputFormat; 3] = [OutputFormat::Nersc, OutputFormat::Ildg, OutputFormat::Scidac];

/// The header as Grid takes it: up to the first mention of the marker.
pub fn nersc_header(file: &[u8]) -> &str {
    str::from_utf8(&file[..position(file, "END_HEADER").unwrap() + "END_HEADER\n".len()]).unwrap()
}

/// The kind, flags and payload of each record.
pub fn lime_records(mut file: &[u8]) -> Vec<(&str, u16, &[u8])> {
    let mut records = Vec::new();
    while !file.is_empty() {
        assert!(file.starts_with(b"\x45\x67\x89\xab\0\x01"));
        let len = u64::from_be_bytes(file[8..16].try_into().unwrap()) as usize;
        let kind = str::from_utf8(&file[16..144]).unwrap().trim_end_matches('\0');
        records.push((kind, u16::from_be_bytes([file[6], file[7]]), &file[144..][..len]));
        file = file.get(144 + len.next_multiple_of(8)..).unwrap_or_default();
    }
    records
}

pub fn payload<'a>(file: &'a [u8], kind: &str) -> &'a [u8] {
    lime_records(file).into_iter().find(|record| record.0 == kind).unwrap().2
}

#[track_caller]
fn assert_holds(bytes: &[u8], gauge: &HostGauge, format: OutputFormat) {
    let file = read(bytes, &STRICT).unwrap();
    assert_eq!((file.format, file.bits, file.gauge.dims()), (format.into(), 64, gauge.dims()));
    assert_eq!(file.checksum.to_string(), "ok");
    assert!(BIG_64.links(&file.gauge) == BIG_64.links(gauge));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn round_trips_keep_every_bit(extents in [1..10_usize, 1..10, 1..10, 1..10], label in any::<String>()) {
        let mut gauge = field(extents);
        gauge.links_mut()[0][3][1][2] = num_complex::Complex64::new(-0.0, f64::from_bits(1));
        for format in EXACT_AND_CHECKED {
            assert_holds(&written(&gauge, format, &label), &gauge, format);
        }
    }

    #[test]
    fn any_chain_of_formats_reports_what_it_loses(
        halves in [1..4_usize, 1..4, 1..4, 1..4],
        chain in prop::collection::vec(prop::sample::select(variants()), 3),
    ) {
        let mut gauge = field(halves.map(|half| 2 * half));
        for options in chain {
            let (bytes, report) = try_writing(&gauge, options, "").unwrap();
            let file = read(&bytes, &STRICT).unwrap();
            let [before, after] = [&gauge, &file.gauge].map(|gauge| bytemuck::cast_slice::<_, f64>(gauge.links()));
            let change = before.iter().zip(after).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
            assert_eq!((report.largest_change, report.bytes), (change, bytes.len() as u64));
            assert_eq!((file.format, file.bits), (report.format.into(), report.precision.bits()));
            assert_eq!(file.gauge.dims(), gauge.dims());
            assert_eq!(file.checksum == Checksum::Ok, report.checksums.len() == 1);
            assert!(change < 3e-7 && (change == 0.0 || file.bits == 32 || options.rows == Rows::Two));
            gauge = file.gauge;
        }
    }
}

#[test]
fn every_variant_has_the_bytes_of_a_naive_writer() {
    let gauge = small_field();
    for options in variants() {
        let numbers =
            Numbers { bits: options.precision.unwrap().bits(), big_endian: options.byte_order == Some(ByteOrder::Big) };
        let (ours, links) = (written(&gauge, options, ""), numbers.links(&gauge));
        let is_alike = match options.format.unwrap() {
            OutputFormat::Nersc => ours.ends_with(&nersc_parts(&gauge, numbers, options.rows as usize).1),
            OutputFormat::Ildg => payload(&ours, "ildg-binary-data") == links,
            OutputFormat::Scidac => payload(&ours, "scidac-binary-data") == links,
            OutputFormat::Milc => ours == milc(&gauge, numbers),
            OutputFormat::OpenQcd => ours == openqcd(&gauge),
            OutputFormat::Npy => ours[128..] == links,
        };
        assert!(is_alike && read(&ours, &STRICT).is_ok(), "{options:?}");
    }
}

#[test]
fn defaults_lose_only_what_the_format_cannot_hold() {
    for format in OutputFormat::ALL {
        let report = try_writing(&small_field(), format.into(), "").unwrap().1;
        assert_eq!(report.largest_change > 0.0, format == OutputFormat::Milc, "{format}");
    }
}

#[test]
fn what_a_format_cannot_hold_is_refused() {
    use OutputFormat::*;
    let scaled = |factor: f64| {
        let mut gauge = small_field();
        gauge.links_mut()[5][2].as_flattened_mut().iter_mut().for_each(|entry| *entry *= factor);
        gauge
    };
    let two_rows = |format: OutputFormat| WriteOptions { rows: Rows::Two, ..format.into() };
    for (gauge, options, cause) in [
        (small_field(), WriteOptions { precision: Some(Precision::Double), ..Milc.into() }, "only 32-bit"),
        (small_field(), WriteOptions { precision: Some(Precision::Single), ..OpenQcd.into() }, "only 64-bit"),
        (small_field(), WriteOptions { byte_order: Some(ByteOrder::Little), ..Ildg.into() }, "only big-endian"),
        (small_field(), two_rows(Npy), "three rows"),
        (scaled(1.001), two_rows(Nersc), "not in SU(3)"),
        (scaled(1e40), Milc.into(), "need 64"),
        (field([2, 2, 3, 2]), OpenQcd.into(), "the z extent is 3"),
    ] {
        let message = try_writing(&gauge, options, "").unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn bytes_do_not_depend_on_the_path_or_the_threads() {
    let gauge = field([6, 7, 9, 10]);
    for format in EXACT_AND_CHECKED {
        let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let [one, many] = [1, 5].map(|threads| pool(threads).install(|| written(&gauge, format, "beta 6.0")));
        assert!(one == many);
        assert_holds(&one, &gauge, format);
    }
}

#[test]
fn written_files_reveal_damage() {
    for format in EXACT_AND_CHECKED {
        assert_damage_is_noticed(&format.to_string(), &written(&small_field(), format, ""), &STRICT);
    }
}

#[test]
fn files_state_what_grid_requires() {
    let gauge = small_field();
    let (plaquette, link_trace) = (gauge.plaquette(), gauge.link_trace());
    let nersc = written(&gauge, OutputFormat::Nersc, "");
    for line in
        [format!("PLAQUETTE = {plaquette:.15}"), format!("LINK_TRACE = {link_trace:.15}"), "SEQUENCE_NUMBER = 0".into()]
    {
        assert!(nersc_header(&nersc).lines().any(|found| found == line), "{line}");
    }
    let ildg = written(&gauge, OutputFormat::Ildg, "");
    let averages = format!("<plaq>{plaquette:.15}</plaq><linktr>{link_trace:.15}</linktr>");
    assert!(position(payload(&ildg, "scidac-record-xml"), &averages).is_some());
    assert!(payload(&ildg, "ildg-data-lfn").starts_with(b"lfn://"));
}

#[test]
fn labels_stay_text() {
    let gauge = small_field();
    let long = format!("a{}", "β".repeat(1 << 20));
    for (label, in_nersc, in_xml) in [
        ("", "", ""),
        ("β = 6.0, seed 1", "β = 6.0, seed 1", "β = 6.0, seed 1"),
        ("a\r\nCHECKSUM = 0", "a  CHECKSUM = 0", "a  CHECKSUM = 0"),
        ("\nEND_HEADER\n", " END-HEADER ", " END_HEADER "),
        ("a\0b\x1b\u{ffff}&amp;", "a b  &amp;", "a b  &amp;amp;"),
        ("</title><lx>9</lx>", "</title><lx>9</lx>", "&lt;/title&gt;&lt;lx&gt;9&lt;/lx&gt;"),
        (&long, &long[..109], &long),
    ] {
        let [nersc, ildg] = [OutputFormat::Nersc, OutputFormat::Ildg].map(|format| written(&gauge, format, label));
        let milc = written(&gauge, OutputFormat::Milc, label);
        assert!(milc[83] == 0 && read(&milc, &STRICT).unwrap().checksum == Checksum::Ok);
        assert_holds(&nersc, &gauge, OutputFormat::Nersc);
        assert_holds(&ildg, &gauge, OutputFormat::Ildg);
        assert!(nersc_header(&nersc).ends_with(&format!("\nENSEMBLE_LABEL = {in_nersc}\nEND_HEADER\n")));
        assert!(nersc_header(&nersc).lines().all(|line| line.len() < 128));
        assert!(payload(&ildg, "scidac-file-xml").ends_with(format!("?><title>{in_xml}</title>\0").as_bytes()));
    }
}

#[test]
fn formats_by_name_and_extension() {
    use OutputFormat::*;
    let names = ["nersc", "ildg", "scidac", "milc", "openqcd", "npy"];
    assert_eq!(OutputFormat::ALL.map(|format| format.to_string()), names);
    assert_eq!(names.map(|name| name.to_uppercase().parse::<OutputFormat>().unwrap()), OutputFormat::ALL);
    assert!("hdf5".parse::<OutputFormat>().unwrap_err().to_string().contains("openqcd or npy"));
    let found = ["a.nersc", "a.npy", "b/a.1.LIME", "a.oqcd", "a.lime.gz", "nersc"]
        .map(Path::new)
        .map(OutputFormat::from_extension);
    assert_eq!(found, [Some(Nersc), Some(Npy), Some(Ildg), Some(OpenQcd), None, None]);
}
