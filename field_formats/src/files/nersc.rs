//! The NERSC archive format: lines of `KEY = value`, then the links.

use super::{
    FileFormat,
    checksum::{self, ChecksumKind},
    description::{Arrangement, Average, ChecksumClaim, Claims, Description, Readings},
    encoding::{ByteOrder, Encoding, Numbers, Precision, Rows},
    error::{FileErrorKind::Malformed, Result},
    site_order::SiteOrder,
    source::Source,
};
use crate::geometry::Dims;

/// Nearly every header ends within the first of these, which spares each rank a long read into the links of others.
const HEADER_LIMITS: [u64; 2] = [1 << 12, 1 << 20];

pub fn recognises(start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(start);
    text.trim_start_matches('\u{feff}').trim_start().to_ascii_uppercase().starts_with("BEGIN_HEADER")
}

pub fn describe(source: &Source) -> Result<Readings> {
    let header = Header::read(source)?;
    let extent = |axis: u8| header.required(&format!("DIMENSION_{axis}"), "a whole number", |text| text.parse().ok());
    let dims = Dims::new([extent(1)?, extent(2)?, extent(3)?, extent(4)?])?;
    let rows = header.required("DATATYPE", "4D_SU3_GAUGE or 4D_SU3_GAUGE_3x3", parse_rows)?;
    let (precision, byte_order) = header
        .optional("FLOATING_POINT", "IEEE32 or IEEE64, followed by BIG, LITTLE or nothing", parse_floating_point)?
        .unwrap_or((Precision::Single, Some(ByteOrder::Big)));

    let average = |key| header.optional(key, "a number", |text| text.parse().ok().filter(|x: &f64| x.is_finite()));
    let sum = header.optional("CHECKSUM", "a 32-bit hexadecimal number", checksum::parse_word)?;
    let claims = Claims {
        checksum: sum.map_or(ChecksumClaim::Absent, |sum| ChecksumClaim::Stated(ChecksumKind::Nersc, [sum, 0])),
        plaquette: average("PLAQUETTE")?.map(Average::printed),
        link_trace: average("LINK_TRACE")?.map(Average::printed),
    };

    let reading = |byte_order| Description {
        format: FileFormat::Nersc,
        dims,
        data: header.len..source.len(),
        encoding: Encoding { numbers: Numbers { precision, byte_order }, rows },
        arrangement: Arrangement::Links(SiteOrder::Lexicographic),
        claims,
    };
    Ok(match byte_order {
        Some(byte_order) => (reading(byte_order), None),
        // Programs disagree on what a bare IEEE32 or IEEE64 means.
        None => (reading(ByteOrder::Big), Some(reading(ByteOrder::Little))),
    })
}

fn parse_rows(text: &str) -> Option<Rows> {
    match text.to_ascii_uppercase().as_str() {
        "4D_SU3_GAUGE" => Some(Rows::Two),
        "4D_SU3_GAUGE_3X3" => Some(Rows::Three),
        _ => None,
    }
}

fn parse_floating_point(text: &str) -> Option<(Precision, Option<ByteOrder>)> {
    let text = text.to_ascii_uppercase();
    Precision::BOTH.into_iter().find_map(|precision| match text.strip_prefix(&format!("IEEE{}", precision.bits()))? {
        "BIG" => Some((precision, Some(ByteOrder::Big))),
        "LITTLE" => Some((precision, Some(ByteOrder::Little))),
        "" => Some((precision, None)),
        _ => None,
    })
}

/// The byte that ends a line. Only the first line can tell, since the links after the last may start with any byte.
fn line_end(header: &[u8]) -> u8 {
    let space = header.iter().skip_while(|byte| !byte.is_ascii_alphabetic()).skip("BEGIN_HEADER".len());
    let space: Vec<u8> = space.copied().take_while(u8::is_ascii_whitespace).collect();
    if space.contains(&b'\r') && !space.contains(&b'\n') { b'\r' } else { b'\n' }
}

struct Header {
    text: String,
    /// In bytes, up to and including the newline after `END_HEADER`.
    len: u64,
}

impl Header {
    fn read(source: &Source) -> Result<Self> {
        let mut len = 0;
        for limit in HEADER_LIMITS {
            let bytes = source.read_up_to(0, limit)?;
            let end = line_end(&bytes);
            len = 0;
            for line in bytes.split_inclusive(|&byte| byte == end) {
                len += line.len();
                let is_cut_off = len as u64 == limit && !line.ends_with(&[end]);
                if !is_cut_off && line.trim_ascii().eq_ignore_ascii_case(b"END_HEADER") {
                    return Ok(Self { text: String::from_utf8_lossy(&bytes[..len]).into(), len: len as u64 });
                }
            }
        }
        Err(Malformed(format!("the NERSC header is truncated or damaged: no END_HEADER line in {len} bytes")))
    }

    /// The value of `key`, unless it is absent or empty. A key may repeat, but only with the same meaning.
    fn optional<T: PartialEq>(&self, key: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Result<Option<T>> {
        let entries = || {
            self.text
                .split(['\n', '\r'])
                .filter_map(|line| line.split_once('='))
                .map(|(name, text)| (name.trim(), text.trim()))
        };
        let mut texts =
            entries().filter(|(name, text)| name.eq_ignore_ascii_case(key) && !text.is_empty()).map(|(_, text)| text);
        let Some(text) = texts.next() else {
            // Programs add keys of their own, so only a near miss of one that is absent is taken for a slip.
            let is_slip = |name: &&str| {
                name.len().abs_diff(key.len()) <= 1 && strsim::osa_distance(&name.to_ascii_uppercase(), key) == 1
            };
            let slip = entries().map(|(name, _)| name).find(is_slip).filter(|_| !key.starts_with("DIMENSION"));
            return slip.map_or(Ok(None), |name| {
                Err(Malformed(format!("the NERSC header has {name}, where {key} is surely meant")))
            });
        };
        match (parse(text), texts.find(|other| parse(other) != parse(text))) {
            (None, _) => Err(Malformed(format!("{key} in the NERSC header is {text:?}, but should be {expected}"))),
            (_, Some(other)) => Err(Malformed(format!("the NERSC header gives {key} as both {text:?} and {other:?}"))),
            (value, None) => Ok(value),
        }
    }

    fn required<T: PartialEq>(&self, key: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Result<T> {
        self.optional(key, expected, parse)?.ok_or_else(|| Malformed(format!("the NERSC header lacks {key}")))
    }
}
