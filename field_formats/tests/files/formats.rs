//! Valid files are read as they were written.

use crate::{samples::*, *};
use quarkstream_field_formats::{
    files::Checksum,
    geometry::TIME,
    host::{HostGauge, Link},
};

fn largest_difference(a: &HostGauge, b: &HostGauge) -> f64 {
    let [a, b] = [a, b].map(|gauge| bytemuck::cast_slice::<_, f64>(gauge.links()));
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[test]
fn every_variant_gives_back_its_links() {
    // The last field takes several blocks, and several reads for each time slice.
    for gauge in [[2, 2, 2, 2], [2, 4, 6, 8], [10, 6, 14, 6]].map(field) {
        for (format, bits, bytes) in all_files(&gauge) {
            let file = read(&bytes, &STRICT).unwrap();
            let checksum = if ["openqcd", "ddalphaamg"].contains(&format) { "absent" } else { "ok" };
            assert_eq!([file.format.to_string(), file.checksum.to_string()], [format, checksum]);
            assert_eq!((file.bits, file.gauge.dims()), (bits, gauge.dims()), "{format}");
            assert!(largest_difference(&file.gauge, &gauge) < if bits == 32 { 2e-7 } else { 1e-15 }, "{format}");
        }
    }
}

#[test]
fn odd_extents_are_read() {
    let gauge = field([3, 1, 5, 2]);
    for bytes in [ildg(&gauge, BIG_64), nersc(&gauge, BIG_64, 3), ddalphaamg(&gauge)] {
        assert!(read(&bytes, &STRICT).unwrap().gauge == gauge);
    }
}

#[test]
fn open_boundaries_and_smeared_links_stay_as_they_are() {
    let unitary = small_field();
    let scaled = |factor: fn([usize; 4], usize) -> f64| {
        let link = |site, axis| -> Link { unitary.link(site, axis).map(|row| row.map(|z| z * factor(site, axis))) };
        HostGauge::from_fn(unitary.dims(), link).unwrap()
    };
    let open = scaled(|site, axis| f64::from(site[TIME] != 7 || axis != TIME));
    let smeared = scaled(|site, _| 0.5 + 0.3 * site[1] as f64);
    for gauge in [open, smeared] {
        for bytes in [openqcd(&gauge), unguarded_ildg(&gauge), nersc(&gauge, LITTLE_64, 3)] {
            assert!(read(&bytes, &STRICT).unwrap().gauge == gauge);
        }
    }
}

#[test]
fn a_lone_binary_record_needs_its_extents() {
    let gauge = small_field();
    for numbers in [BIG_32, BIG_64] {
        let bytes = record("ildg-binary-data", numbers.links(&gauge));
        assert_refused(&bytes, &STRICT, "--dims");
        assert_refused(&bytes, &with_dims("2x4x6x6".parse().unwrap()), "not the links of a 2x4x6x6 lattice");
        // With half or twice the volume, the length fits the other precision.
        let misleading = if numbers.bits == 32 { "2x4x6x4" } else { "2x4x6x16" };
        assert_refused(&bytes, &with_dims(misleading.parse().unwrap()), "a link at the site");

        let file = read(&bytes, &with_dims(gauge.dims())).unwrap();
        assert_eq!((file.bits, file.checksum), (numbers.bits, Checksum::Absent));
        assert!(largest_difference(&file.gauge, &gauge) < 2e-7);
    }
}

#[test]
fn given_extents_must_agree_with_the_file() {
    let gauge = small_field();
    for (format, _, bytes) in all_files(&gauge) {
        assert!(read(&bytes, &with_dims(gauge.dims())).is_ok(), "{format}");
        assert_refused(
            &bytes,
            &with_dims("6x4x2x8".parse().unwrap()),
            "6x4x2x8 were given, but the file states 2x4x6x8",
        );
    }
}

#[test]
fn other_lime_records_and_fields_are_skipped() {
    let gauge = small_field();
    let other_field = [
        scidac_field_record(8, 1),
        record("scidac-binary-data", vec![0; 8 * gauge.dims().volume()]),
        record("scidac-checksum", "<suma>1</suma><sumb>2</sumb>"),
    ]
    .concat();
    let mut bytes = [&other_field[..], &scidac(&gauge, BIG_64), &other_field, &record("remark", "odd")].concat();
    bytes.truncate(bytes.len() - 5); // The last record may lack its padding.
    let file = read(&bytes, &STRICT).unwrap();
    assert!(file.gauge == gauge && file.checksum == Checksum::Ok);
}

#[test]
fn the_xlf_plaquette_counts_unless_a_checksum_vouches_for_the_links() {
    let gauge = small_field();
    let stating = |value: f64, file: &[u8]| [&record("xlf-info", format!("\n plaquette = {value:e}\n")), file].concat();
    let header_plaquette = |bytes: Vec<u8>| read(&bytes, &STRICT).unwrap().header_plaquette;
    let (guarded, unguarded) = (ildg(&gauge, BIG_64), unguarded_ildg(&gauge));

    assert_eq!(header_plaquette(stating(gauge.plaquette(), &unguarded)), Some(gauge.plaquette()));
    assert_eq!(header_plaquette(stating(877.17, &unguarded)), None);
    assert_eq!(header_plaquette(stating(0.9, &guarded)), Some(0.9));
    assert_refused(&stating(0.9, &unguarded), &STRICT, "plaquette of 0.9");
}
