//! Damaged files are refused, as far as their format allows.

use crate::{samples::*, *};
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

/// `bytes` must be a valid file whose middle lies in its links.
pub fn assert_damage_is_noticed(name: &str, bytes: &[u8], options: &ReadOptions) {
    let (len, checksum) = (bytes.len(), read(bytes, options).unwrap().checksum);
    for cut in [1, 3, 4, 15, 23, 95, 143, 200, len / 3, len / 2, len - 145, len - 8] {
        assert!(read(&bytes[..cut], options).is_err(), "{name} cut at {cut}");
    }
    if checksum == Checksum::Ok {
        for (byte, bit) in (0..8).map(|bit| (len / 2 + bit, bit)) {
            assert_refused(&flipped(bytes, byte, bit), options, "--ignore-checksum");
        }
    } else {
        // Such files hold aligned doubles, of which only the leading bits can be checked.
        let leading_byte = len / 16 * 8 + if bytes.starts_with(b"\x45\x67") { 0 } else { 7 };
        for bit in 0..8 {
            assert!(read(&flipped(bytes, leading_byte, bit), options).is_err(), "{name}, bit {bit}");
        }
    }
}

#[test]
fn truncation_and_flipped_bits() {
    let gauge = small_field();
    for (format, _, bytes) in all_files(&gauge) {
        assert_damage_is_noticed(format, &bytes, &STRICT);
        assert_refused(&bytes[..bytes.len() / 2], &LENIENT, "truncated");
        assert!(read(&[bytes, vec![0; 8]].concat(), &LENIENT).is_err(), "{format} with more bytes");
    }
    assert_damage_is_noticed("unguarded", &unguarded_ildg(&gauge), &STRICT);
}

#[test]
fn a_wrong_checksum_can_be_overridden() {
    let gauge = small_field();
    let bytes = flipped(&milc(&gauge, BIG_32), 90, 0);
    assert!(matches!(read(&bytes, &STRICT), Err(FileErrorKind::BadChecksum(_))));
    let file = read(&bytes, &LENIENT).unwrap();
    assert_eq!(file.checksum.to_string(), "mismatch");
    assert!((file.plaquette - gauge.plaquette()).abs() < 1e-7);
    assert_refused(&flipped(&bytes, 96, 7), &LENIENT, "[0, 0, 0, 0] is not unitary");
}

#[test]
fn scidac_cut_just_before_its_checksum() {
    let bytes = scidac(&small_field(), BIG_64);
    let cut = &bytes[..position(&bytes, "scidac-checksum").unwrap() - 16];
    assert_refused(cut, &STRICT, "checksum record is missing");
    assert_eq!(read(cut, &LENIENT).unwrap().checksum, Checksum::Absent);
}

fn field_with(damage: impl Fn(&mut [f64])) -> HostGauge {
    let mut gauge = small_field();
    let site = gauge.dims().index([1, 2, 3, 4]);
    damage(bytemuck::cast_slice_mut(&mut gauge.links_mut()[site]));
    gauge
}

#[test]
fn numbers_that_are_not_finite_are_refused_despite_a_good_checksum() {
    for (index, value) in (0..72).zip([f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().cycle()) {
        let bytes = ildg(&field_with(|reals| reals[index] = value), BIG_64);
        assert_refused(&bytes, &STRICT, "[1, 2, 3, 4] holds a number that is not finite");
    }
}

#[test]
fn without_a_checksum_links_must_look_right() {
    for (gauge, cause) in [
        (field_with(|reals| reals.fill(0.0)), "[1, 2, 3, 4] is far too large or too small"),
        (field_with(|reals| reals[5] = 1e30), "[1, 2, 3, 4] is far too large or too small"),
        (field_with(|reals| reals[5] += 0.01), "[1, 2, 3, 4] is not unitary"),
    ] {
        assert_refused(&unguarded_ildg(&gauge), &STRICT, cause);
        assert!(read(&ildg(&gauge, BIG_64), &STRICT).unwrap().gauge == gauge);
    }
}

#[test]
fn a_mutated_header_gives_an_error_or_the_same_links() {
    let files: Vec<_> = all_files(&field([2, 2, 2, 4])).into_iter().map(|(.., bytes)| bytes).collect();
    let byte = prop_oneof![any::<u8>(), b'0'..=b'9', Just(0), Just(0xff), Just(b'\n')];
    let edits = prop::collection::vec((any::<Index>(), byte, any::<bool>()), 1..4);
    let config = Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&(0..files.len(), edits), |(file, edits)| {
        let original = read(&files[file], &STRICT).unwrap();
        let mut bytes = files[file].clone();
        let header_len = match original.format.to_string().as_str() {
            "openqcd" | "ddalphaamg" => 24,
            "milc" => 96,
            "nersc" => position(&bytes, "END_HEADER").unwrap() + 11,
            _ => position(&bytes, "-binary-data").unwrap() + 12,
        };
        for (place, byte, insert) in edits {
            let place = place.index(header_len);
            bytes.splice(place..place + usize::from(!insert), [byte]);
        }
        if let Ok(mutated) = read(&bytes, &STRICT) {
            prop_assert!(mutated.gauge == original.gauge);
        }
        Ok(())
    });
    outcome.unwrap();
}
