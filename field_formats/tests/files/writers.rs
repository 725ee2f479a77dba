//! What written files hold.

use crate::{damage::assert_damage_is_noticed, samples::*, *};
use proptest::{prelude::*, test_runner::RngSeed};
use std::path::Path;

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
        file = &file[144 + len.next_multiple_of(8)..];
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
        for format in OUTPUT_FORMATS {
            assert_holds(&written(&gauge, format, &label), &gauge, format);
        }
    }
}

#[test]
fn bytes_do_not_depend_on_the_path_or_the_threads() {
    let gauge = field([6, 7, 9, 10]);
    for format in OUTPUT_FORMATS {
        let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let [one, many] = [1, 5].map(|threads| pool(threads).install(|| written(&gauge, format, "beta 6.0")));
        assert!(one == many);
        assert_holds(&one, &gauge, format);
    }
}

#[test]
fn written_files_reveal_damage() {
    for format in OUTPUT_FORMATS {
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
        let [nersc, ildg] = OUTPUT_FORMATS.map(|format| written(&gauge, format, label));
        assert_holds(&nersc, &gauge, OutputFormat::Nersc);
        assert_holds(&ildg, &gauge, OutputFormat::Ildg);
        assert!(nersc_header(&nersc).ends_with(&format!("\nENSEMBLE_LABEL = {in_nersc}\nEND_HEADER\n")));
        assert!(nersc_header(&nersc).lines().all(|line| line.len() < 128));
        assert!(payload(&ildg, "scidac-file-xml").ends_with(format!("?><title>{in_xml}</title>\0").as_bytes()));
    }
}

#[test]
fn formats_by_name_and_extension() {
    let [nersc, ildg] = OUTPUT_FORMATS.map(Some);
    assert_eq!(OUTPUT_FORMATS.map(|format| format.to_string()), ["nersc", "ildg"]);
    assert_eq!(["nersc", "ILDG"].map(|name| name.parse().ok()), [nersc, ildg]);
    assert!("milc".parse::<OutputFormat>().unwrap_err().to_string().contains("nersc or ildg"));
    let paths = ["a.nersc", "a.ildg", "b/a.1.LIME", "a.lime.gz", "nersc"];
    assert_eq!(paths.map(|path| OutputFormat::from_extension(Path::new(path))), [nersc, ildg, ildg, None, None]);
}
