//! Arrays as NumPy saves them.

use crate::{fermions, parts_read::*, samples::*, *};
use num_complex::Complex64;

const TYPES: [(&str, Numbers); 4] = [("<c16", LITTLE_64), (">c16", BIG_64), ("<c8", LITTLE_32), (">c8", BIG_32)];

fn file(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let len = (header.len() as u32).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &len[..if version == 1 { 2 } else { 4 }], header.as_bytes(), data].concat()
}

/// `values` are in C order.
fn array(values: &[Complex64], shape: &[usize], (name, numbers): (&str, Numbers), is_fortran: bool) -> Vec<u8> {
    let in_c_order = |mut index: usize| {
        shape.iter().fold(0, |found, len| {
            let position = index % len;
            index /= len;
            found * len + position
        })
    };
    let data =
        numbers.values((0..values.len()).map(|index| &values[if is_fortran { in_c_order(index) } else { index }]));
    let order = if is_fortran { "True" } else { "False" };
    let shape = format!("{shape:?}").replace('[', "(").replace(']', ")");
    file(1, &format!("{{'descr': '{name}', 'fortran_order': {order}, 'shape': {shape}, }}\n"), &data)
}

#[test]
fn our_header_is_that_of_numpy() {
    let text = "{'descr': '<c16', 'fortran_order': False, 'shape': (8, 6, 4, 2, 4, 3, 3), }";
    let header = [b"\x93NUMPY\x01\x00v\x00", text.as_bytes(), &[b' '; 42], b"\n"].concat();
    assert!(written(&small_field(), OutputFormat::Npy, "") == [header, LITTLE_64.links(&small_field())].concat());
}

#[test]
fn every_version_and_spelling_of_the_header() {
    for (version, header) in [
        (1, "{'descr': '<c16', 'fortran_order': False, 'shape': (8, 6, 4, 2, 4, 3, 3), }      \n"),
        (2, "{'descr': '<c16', 'fortran_order': False, 'shape': (8, 6, 4, 2, 4, 3, 3), }    \n"),
        (3, "{'descr': '<c16', 'fortran_order': False, 'shape': (8, 6, 4, 2, 4, 3, 3), }    \n"),
        (1, "{'descr': '<c16', 'fortran_order': False, 'shape': (8L, 6L, 4L, 2L, 4L, 3L, 3L), }\n"),
        (1, r#"{"shape":(8,6,4,2,4,3,3,),"fortran_order" : False,"descr":"<c16"}"#),
    ] {
        let found = read(&file(version, header, &LITTLE_64.links(&small_field())), &STRICT).unwrap();
        assert!(found.gauge == small_field() && found.format == FileFormat::Npy, "{header}");
    }
}

#[test]
fn links_of_every_type_in_either_order() {
    let gauge = divisible_field();
    for (kind, is_fortran) in TYPES.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let bytes = array(bytemuck::cast_slice(gauge.links()), &[12, 8, 4, 4, 4, 3, 3], kind, is_fortran);
        let found = read(&bytes, &STRICT).unwrap();
        assert!(kind.1.links(&found.gauge) == kind.1.links(&gauge) && found.bits == kind.1.bits, "{}", kind.0);
        assert_parts_match_whole(&bytes, &STRICT, grids()[8]);
    }
}

#[test]
fn quarks_of_every_shape_in_either_order() {
    for (quark, columns, lengths) in [
        (Quark::Wilson, 2, &[2, 8, 4, 6, 4, 4, 3][..]),
        (Quark::Wilson, 1, &[8, 4, 6, 4, 4, 3]),
        (Quark::Staggered, 3, &[3, 8, 4, 6, 4, 1, 3]),
        (Quark::Staggered, 1, &[8, 4, 6, 4, 3]),
    ] {
        let shape = fermions::shape(quark, columns, false);
        let fields = fermions::fields(shape);
        for (kind, is_fortran) in TYPES.into_iter().zip([false, true, true, false]) {
            let bytes = array(&fields.concat(), lengths, kind, is_fortran);
            fermions::assert_holds(&bytes, shape, &fields);
            assert_refused(&bytes, &STRICT, "links have [T, Z, Y, X, 4, 3, 3]");
        }
    }
}

#[test]
fn faults_are_named() {
    let bytes = written(&small_field(), OutputFormat::Npy, "");
    for (old, new, cause) in [
        ("'<c16'", "'<f8' ", "\"<f8\"; save it as complex64 or complex128"),
        ("'<c16'", "[('a',", "holds records"),
        ("'<c16'", "'<c8' ", "take 110592 bytes, but the file has 221184"),
        ("Y\x01", "Y\x04", "unknown version 4.0"),
        ("Y\x01", "Y\x02", "truncated"),
        ("False", "Maybe", "no valid `fortran_order`"),
        ("(8, 6,", "(-8,6,", "invalid shape"),
        ("(8, 6,", "(0, 6,", "the t extent is zero"),
        ("(8, 6,", "(9, 6,", "truncated"),
        ("3, 3)", "9,   )", "shape [8, 6, 4, 2, 4, 9]"),
    ] {
        assert_refused(&replaced(&bytes, old, new), &STRICT, cause);
    }
}
