//! NumPy's format: a Python dictionary with the type, order and shape of an array, then its numbers.

use super::{
    FileFormat,
    description::{Arrangement, Claims, Description},
    encoding::{ByteOrder, Encoding, Numbers, Precision, Rows},
    error::{
        FileErrorKind::{Malformed, NotGauge, Unsupported},
        Result,
    },
    site_order::SiteOrder,
    source::Source,
    text::Text,
};
use crate::geometry::Dims;
use std::ops::Range;

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// The axes that follow t, z, y and x in a gauge field: direction, row and column.
pub const LINKS: [usize; 3] = [4, 3, 3];

pub fn recognises(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}

pub fn describe(source: &Source) -> Result<Description> {
    let array = Array::read(source)?;
    let Some(&[t, z, y, x]) = array.shape.strip_suffix(&LINKS) else {
        return Err(NotGauge(array.unlike("links have [T, Z, Y, X, 4, 3, 3]")));
    };
    Ok(Description {
        format: FileFormat::Npy,
        dims: Dims::new([x, y, z, t])?,
        data: array.data,
        encoding: Encoding { numbers: array.numbers, rows: Rows::Three },
        arrangement: if array.is_fortran { Arrangement::Fortran } else { Arrangement::Links(SiteOrder::Lexicographic) },
        claims: Claims::default(),
    })
}

/// An array of complex numbers.
pub struct Array {
    pub numbers: Numbers,
    pub is_fortran: bool,
    pub shape: Vec<usize>,
    /// The rest of the file, whatever its length.
    pub data: Range<u64>,
}

impl Array {
    pub fn read(source: &Source) -> Result<Self> {
        let what = "the NumPy header";
        let (start, len) = match source.read_array(what, MAGIC.len() as u64)? {
            [1, 0] => (10, u16::from_le_bytes(source.read_array(what, 8)?).into()),
            [2 | 3, 0] => (12, u32::from_le_bytes(source.read_array(what, 8)?).into()),
            [major, minor] => return Err(Unsupported(format!("{what} has the unknown version {major}.{minor}"))),
        };
        source.require(what, start, len)?;
        let text = Text::new(what, &source.read_up_to(start, len.min(MAX_HEADER_BYTES))?);
        let entry = |key: &str, value: &str| {
            let pattern = format!("['\"]{key}['\"][[:space:]]*:[[:space:]]*{value}");
            text.find(&pattern).ok_or_else(|| Malformed(format!("{what} has no valid `{key}`")))
        };

        // A list stands for an array of records.
        let name = entry("descr", r#"(['"][^'"]*|\[)"#)?.trim_start_matches(['\'', '"']);
        let mut known = (Precision::BOTH.into_iter()).flat_map(|precision| {
            [ByteOrder::Big, ByteOrder::Little].map(|byte_order| Numbers { precision, byte_order })
        });
        let numbers = known.find(|&numbers| type_name(numbers) == name).ok_or_else(|| {
            let name = if name == "[" { "records".into() } else { format!("numbers of the type {name:?}") };
            Unsupported(format!("the NumPy array holds {name}; save it as complex64 or complex128"))
        })?;

        // Python 2 marks long integers with an L.
        let lengths = entry("shape", r"\(([^)]*)\)")?;
        let shape = lengths.split_terminator(',').map(|length| length.trim().trim_end_matches('L').parse().ok());
        Ok(Self {
            numbers,
            is_fortran: entry("fortran_order", "(True|False)")? == "True",
            shape: (shape.collect::<Option<_>>())
                .ok_or_else(|| Malformed(format!("{what} has the invalid shape {lengths:?}")))?,
            data: start + len..source.len(),
        })
    }

    /// Words for an array whose shape is not the expected one.
    pub fn unlike(&self, expected: &str) -> String {
        format!("a NumPy array of the shape {:?} ({expected})", self.shape)
    }
}

/// What precedes an array in C order, whose axes are `outer`, t, z, y, x and `inner`.
pub fn header(numbers: Numbers, outer: &[usize], dims: Dims, inner: &[usize]) -> Vec<u8> {
    let shape: Vec<_> = outer.iter().chain(dims.extents().iter().rev()).chain(inner).map(usize::to_string).collect();
    let (name, shape) = (type_name(numbers), shape.join(", "));
    let text = format!("{{'descr': '{name}', 'fortran_order': False, 'shape': ({shape}), }}");
    // Spaces and a newline align the numbers to 64 bytes.
    let width = (10 + text.len() + 1).next_multiple_of(64) - 11;
    [MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes(), format!("{text:width$}\n").as_bytes()].concat()
}

fn type_name(numbers: Numbers) -> String {
    format!("{}c{}", if numbers.byte_order == ByteOrder::Big { '>' } else { '<' }, numbers.complex_bytes())
}
