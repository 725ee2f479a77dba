//! NERSC headers as programs write them and editors save them.

use crate::{samples::*, *};

fn edited(numbers: Numbers, edit: impl Fn(&str) -> String) -> Vec<u8> {
    let (header, data) = nersc_parts(&small_field(), numbers, 3);
    [edit(&header).into_bytes(), data].concat()
}

#[test]
fn spelling_and_spacing_do_not_matter() {
    let edits: [fn(&str) -> String; 13] = [
        |header| header.replace('\n', "\r"),
        |header| header.replacen('\n', "\r\n", 3),
        |header| format!("\u{feff}{}", header.replace(" = ", "\u{a0}=\t").replace('\n', " \r\n")),
        |header| header.replace('\n', "\r\n"),
        |header| format!("\u{feff}{header}"),
        |header| format!("\n  {}", header.replace('\n', " \t\n")),
        |header| header.replace("\nDIM", "\n\n\t DIM"),
        |header| header.replace(" = ", "="),
        |header| header.to_lowercase(),
        |header| header.to_uppercase(),
        |header| header.replace("CHECKSUM = ", "CHECKSUM = 0x"),
        |header| header.replace("END_HEADER", "DIMENSION_1 = 02\nPLAQUETTE =\nEND_HEADER"),
        |header| header.replace("END_HEADER", "NOTE = a=b\nNOTE = END_HEADER\nMüller\nEND_HEADER"),
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        let file = read(&edited(BIG_64, edit), &STRICT).unwrap();
        assert!(file.gauge == small_field(), "edit {index}");
        assert!(file.checksum == Checksum::Ok && file.header_plaquette.is_some(), "edit {index}");
    }
}

#[test]
fn an_unstated_byte_order_is_found() {
    let bare = |header: &str| header.replace("BIG", "").replace("LITTLE", "");
    let unguarded = |header: &str| bare(header).replace("CHECKSUM", "A").replace("PLAQ", "B").replace("LINK", "C");
    for numbers in [BIG_32, BIG_64, LITTLE_32, LITTLE_64] {
        let expected = read(&edited(numbers, str::to_owned), &STRICT).unwrap().gauge;
        for options in [STRICT, LENIENT] {
            assert!(read(&edited(numbers, bare), &options).unwrap().gauge == expected);
            assert!(read(&edited(numbers, unguarded), &options).unwrap().gauge == expected);
        }
        let wrong_trace = edited(numbers, |header| bare(header).replace("LINK_TRACE", "LINK_TRACE = 0.9\nOLD"));
        assert_refused(&wrong_trace, &STRICT, "link trace of 0.9");
    }
}

#[test]
fn an_unstated_floating_point_is_big_endian_single() {
    let file = read(&edited(BIG_32, |header| header.replace("FLOATING_POINT = IEEE32BIG\n", "")), &STRICT).unwrap();
    assert_eq!((file.bits, file.checksum), (32, Checksum::Ok));
}

#[test]
fn faults_are_named() {
    for (old, new, cause) in [
        ("END_HEADER", "dimension_2 = 6\nEND_HEADER", "DIMENSION_2 as both \"4\" and \"6\""),
        ("DIMENSION_3 = 6\n", "", "lacks DIMENSION_3"),
        ("DIMENSION_3 = 6", "DIMENSION_3 = -6", "DIMENSION_3 in the NERSC header is \"-6\""),
        ("DIMENSION_3 = 6", "DIMENSION_3 = 0", "the z extent is zero"),
        ("DIMENSION_3 = 6", "DIMENSION_3 = 30000000", "truncated or its header is wrong"),
        ("DIMENSION_3 = 6", "DIMENSION_3 = 9000000000000000000", "exceeds the limit"),
        ("DIMENSION_3 = 6", "DIMENSION_3 = 4", "take 147456 bytes, but the file has 221184"),
        ("CHECKSUM", "CHEKSUM", "has CHEKSUM, where CHECKSUM"),
        ("FLOATING_POINT", "floating point", "where FLOATING_POINT"),
        ("SU3", "SU2", "4D_SU2_GAUGE"),
        ("IEEE64BIG", "VAX", "FLOATING_POINT"),
        ("PLAQUETTE", "PLAQUETTE = 0,59\nOLD", "\"0,59\", but should be a number"),
        ("PLAQUETTE", "PLAQUETTE = nan\nOLD", "should be a number"),
        ("PLAQUETTE", "PLAQUETTE = 0.9\nOLD", "plaquette of 0.9"),
        ("END_HEADER\n", "", "no END_HEADER"),
        ("END_HEADER\n", "END_HEADER\n\n", "the file has 221185"),
    ] {
        assert_refused(&edited(BIG_64, |header| header.replace(old, new)), &LENIENT, cause);
    }
}

#[test]
fn files_that_were_treated_as_text_name_the_cause() {
    let bytes = nersc(&small_field(), BIG_64, 3);
    let with_crlf = bytes.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    assert_refused(&with_crlf, &LENIENT, "may have added line ends");
    assert_refused(&[&bytes[..], b"\n"].concat(), &LENIENT, "may have added line ends");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf_16: Vec<_> = "\u{feff}BEGIN_HEADER\r\n".encode_utf16().flat_map(order).collect();
        assert_refused(&utf_16, &LENIENT, "UTF-16");
    }
}

#[test]
fn a_header_may_end_on_either_side_of_the_first_read() {
    for len in (4090..4112).chain([1 << 20]) {
        let pad = |header: &str| header.replace("END_", &format!("{}\nEND_", "x".repeat(len - header.len() - 1)));
        assert!(read(&edited(BIG_64, pad), &STRICT).unwrap().gauge == small_field(), "{len}");
    }
}
