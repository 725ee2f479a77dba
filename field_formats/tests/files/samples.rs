//! Small fields, and naive writers that share no code with the readers.

use num_complex::Complex64;
use quarkstream_field_formats::{
    geometry::{Dims, Step},
    host::{HostGauge, Link},
};
use std::array::from_fn;

/// Rough SU(3) links, all different.
pub fn field(extents: [usize; 4]) -> HostGauge {
    let dims = Dims::new(extents).unwrap();
    HostGauge::from_fn(dims, |site, axis| {
        let angle = |k: usize| 1e3 * ((4 * dims.index(site) + axis) as f64 + k as f64 / 7.0).sin();
        let rotation = |i: usize, j: usize, k: usize| {
            let (a, b) = (Complex64::cis(angle(k)) * 0.8, Complex64::cis(angle(k + 1)) * 0.6);
            let mut link = unit_link();
            (link[i][i], link[i][j], link[j][i], link[j][j]) = (a, b, -b.conj(), a.conj());
            link
        };
        times(times(rotation(0, 1, 0), rotation(1, 2, 2)), rotation(0, 2, 4))
    })
    .unwrap()
}

/// The field of most tests. Unequal extents expose mixed-up axes.
pub fn small_field() -> HostGauge {
    field([2, 4, 6, 8])
}

pub fn unit_link() -> Link {
    from_fn(|i| from_fn(|j| f64::from(i == j).into()))
}

pub fn times(a: Link, b: Link) -> Link {
    from_fn(|i| from_fn(|j| (0..3).map(|k| a[i][k] * b[k][j]).sum()))
}

#[derive(Clone, Copy)]
pub struct Numbers {
    pub bits: u32,
    pub big_endian: bool,
}

pub const BIG_32: Numbers = Numbers { bits: 32, big_endian: true };
pub const BIG_64: Numbers = Numbers { bits: 64, big_endian: true };
pub const LITTLE_32: Numbers = Numbers { bits: 32, big_endian: false };
pub const LITTLE_64: Numbers = Numbers { bits: 64, big_endian: false };

impl Numbers {
    fn ordered<const N: usize>(self, mut little_endian: [u8; N]) -> [u8; N] {
        if self.big_endian {
            little_endian.reverse();
        }
        little_endian
    }

    fn encode<'a>(self, links: impl IntoIterator<Item = &'a Link>, rows: usize) -> Vec<u8> {
        self.values(links.into_iter().flat_map(|link| link[..rows].as_flattened()))
    }

    pub fn values<'a>(self, values: impl IntoIterator<Item = &'a Complex64>) -> Vec<u8> {
        let reals = values.into_iter().flat_map(|z| [z.re, z.im]);
        match self.bits {
            32 => reals.flat_map(|real| self.ordered((real as f32).to_le_bytes())).collect(),
            _ => reals.flat_map(|real| self.ordered(real.to_le_bytes())).collect(),
        }
    }

    /// All links in full, in lexicographic order.
    pub fn links(self, gauge: &HostGauge) -> Vec<u8> {
        self.encode(gauge.links().as_flattened(), 3)
    }

    fn words(self, data: &[u8]) -> impl Iterator<Item = u32> {
        data.as_chunks().0.iter().map(move |&word| u32::from_le_bytes(self.ordered(word)))
    }

    fn integers<const N: usize>(self, values: [usize; N]) -> Vec<u8> {
        values.into_iter().flat_map(|value| self.ordered((value as u32).to_le_bytes())).collect()
    }
}

pub fn rotated_sums(words: impl Iterator<Item = u32>) -> [u32; 2] {
    (0..).zip(words).fold([0, 0], |[a, b], (i, word)| [a ^ word.rotate_left(i % 29), b ^ word.rotate_left(i % 31)])
}

/// The header and the data of a NERSC file.
pub fn nersc_parts(gauge: &HostGauge, numbers: Numbers, rows: usize) -> (String, Vec<u8>) {
    let data = numbers.encode(gauge.links().as_flattened(), rows);
    let [x, y, z, t] = gauge.dims().extents();
    let header = format!(
        "BEGIN_HEADER\nDATATYPE = 4D_SU3_GAUGE{}\nDIMENSION_1 = {x}\nDIMENSION_2 = {y}\nDIMENSION_3 = {z}\n\
         DIMENSION_4 = {t}\nCHECKSUM = {:x}\nPLAQUETTE = {:.6}\nLINK_TRACE = {:.6}\nFLOATING_POINT = IEEE{}{}\n\
         END_HEADER\n",
        if rows == 3 { "_3x3" } else { "" },
        numbers.words(&data).fold(0, u32::wrapping_add),
        gauge.plaquette(),
        gauge.link_trace(),
        numbers.bits,
        if numbers.big_endian { "BIG" } else { "LITTLE" },
    );
    (header, data)
}

pub fn nersc(gauge: &HostGauge, numbers: Numbers, rows: usize) -> Vec<u8> {
    let (header, data) = nersc_parts(gauge, numbers, rows);
    [header.into_bytes(), data].concat()
}

pub fn milc(gauge: &HostGauge, numbers: Numbers) -> Vec<u8> {
    let data = numbers.links(gauge);
    let sums = numbers.integers(rotated_sums(numbers.words(&data)).map(|sum| sum as usize));
    [numbers.integers([20103]), numbers.integers(gauge.dims().extents()), vec![0; 68], sums, data].concat()
}

fn with_plaquette_header(gauge: &HostGauge, extents: [usize; 4], links: Vec<&Link>) -> Vec<u8> {
    [LITTLE_64.integers(extents), (3.0 * gauge.plaquette()).to_le_bytes().into(), LITTLE_64.encode(links, 3)].concat()
}

pub fn openqcd(gauge: &HostGauge) -> Vec<u8> {
    let [lx, ly, lz, lt] = gauge.dims().extents();
    let z_fastest = Dims::new([lz, ly, lx, lt]).unwrap();
    let sites = (0..z_fastest.volume()).map(|index| z_fastest.coordinates(index)).map(|[z, y, x, t]| [x, y, z, t]);
    let links = sites.filter(|site| site.iter().sum::<usize>() % 2 == 1).flat_map(|site| {
        let behind = |axis| gauge.dims().neighbour(site, Step::backward(axis));
        [3, 0, 1, 2].map(|axis| [gauge.link(site, axis), gauge.link(behind(axis), axis)])
    });
    with_plaquette_header(gauge, [lt, lx, ly, lz], links.flatten().collect())
}

pub fn ddalphaamg(gauge: &HostGauge) -> Vec<u8> {
    let [x, y, z, t] = gauge.dims().extents();
    with_plaquette_header(gauge, [t, z, y, x], gauge.links().iter().flat_map(|site| site.iter().rev()).collect())
}

pub fn record(kind: &str, payload: impl AsRef<[u8]>) -> Vec<u8> {
    let payload = payload.as_ref();
    let mut bytes = [b"\x45\x67\x89\xab\0\x01\0\0", &(payload.len() as u64).to_be_bytes(), kind.as_bytes()].concat();
    bytes.resize(144, 0);
    bytes.extend(payload);
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

fn with_checksum_record(kind: &str, gauge: &HostGauge, numbers: Numbers) -> Vec<u8> {
    let data = numbers.links(gauge);
    let [a, b] = rotated_sums(data.chunks(9 * numbers.bits as usize).map(crc32fast::hash));
    [record(kind, data), record("scidac-checksum", format!("<suma>{a:x}</suma><sumb>{b:#x}</sumb>\0"))].concat()
}

pub fn ildg_format(gauge: &HostGauge, bits: u32) -> Vec<u8> {
    let [x, y, z, t] = gauge.dims().extents();
    let extents = format!("<lx>{x}</lx><ly> {y} </ly><lz>{z}</lz><lt>{t}</lt>");
    record("ildg-format", format!("<field>su3gauge</field><precision>{bits}</precision>{extents}"))
}

pub fn ildg(gauge: &HostGauge, numbers: Numbers) -> Vec<u8> {
    [ildg_format(gauge, numbers.bits), with_checksum_record("ildg-binary-data", gauge, numbers)].concat()
}

/// ILDG with neither checksum nor plaquette.
pub fn unguarded_ildg(gauge: &HostGauge) -> Vec<u8> {
    [ildg_format(gauge, 64), record("ildg-binary-data", BIG_64.links(gauge))].concat()
}

pub fn scidac_file_record(gauge: &HostGauge) -> Vec<u8> {
    let [x, y, z, t] = gauge.dims().extents();
    record("scidac-private-file-xml", format!("<dims>{x} {y} {z} {t} </dims><volfmt>0</volfmt>\0"))
}

pub fn scidac_field_record(typesize: u32, datacount: u32) -> Vec<u8> {
    let shape = format!("<typesize>{typesize}</typesize><datacount>{datacount}</datacount>");
    record("scidac-private-record-xml", format!("<recordtype>0</recordtype>{shape}\0"))
}

pub fn scidac(gauge: &HostGauge, numbers: Numbers) -> Vec<u8> {
    let data = with_checksum_record("scidac-binary-data", gauge, numbers);
    [scidac_file_record(gauge), scidac_field_record(18 * numbers.bits / 8, 4), data].concat()
}

/// The format, bits and bytes of a file in every variant of every format.
pub fn all_files(gauge: &HostGauge) -> Vec<(&'static str, u32, Vec<u8>)> {
    let mut files = vec![("openqcd", 64, openqcd(gauge)), ("ddalphaamg", 64, ddalphaamg(gauge))];
    for numbers in [BIG_32, BIG_64, LITTLE_32, LITTLE_64] {
        files.extend([2, 3].map(|rows| ("nersc", numbers.bits, nersc(gauge, numbers, rows))));
    }
    files.extend([BIG_32, LITTLE_32].map(|numbers| ("milc", 32, milc(gauge, numbers))));
    files.extend([BIG_32, BIG_64].map(|numbers| ("ildg", numbers.bits, ildg(gauge, numbers))));
    files.extend([BIG_32, BIG_64].map(|numbers| ("scidac", numbers.bits, scidac(gauge, numbers))));
    files
}
