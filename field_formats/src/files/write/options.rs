//! The formats that can be written, and the choices within each.

use super::staged::Existing;
use crate::files::{
    FileFormat,
    encoding::{ByteOrder, Encoding, Numbers, Precision, Rows},
    error::{FileErrorKind, Result},
};
use std::{fmt, path::Path, str::FromStr};

/// A format that can be written. Displays as, and parses from, its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OutputFormat {
    /// The NERSC archive format.
    Nersc,
    /// ILDG, with the SciDAC records that QIO needs.
    Ildg,
    /// SciDAC, which also holds fermion fields.
    Scidac,
    /// MILC's binary format, which has only 32 bits.
    Milc,
    /// openQCD's exported configurations.
    OpenQcd,
    /// A NumPy array, which also holds fermion fields.
    Npy,
}

impl OutputFormat {
    /// Every format.
    pub const ALL: [Self; 6] = [Self::Nersc, Self::Ildg, Self::Scidac, Self::Milc, Self::OpenQcd, Self::Npy];

    /// The format that a path's extension names, in either case. `.lime` stands for ILDG, and `.oqcd` for openQCD.
    pub fn from_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "lime" => Some(Self::Ildg),
            "oqcd" => Some(Self::OpenQcd),
            name => name.parse().ok(),
        }
    }

    /// The precisions, byte orders and rows that the format has, each with its default first.
    fn choices(self) -> (&'static [Precision], &'static [ByteOrder], &'static [Rows]) {
        use {ByteOrder::*, Precision::*, Rows::*};
        match self {
            // QDP++ reads only big-endian NERSC files.
            Self::Nersc => (&[Double, Single], &[Big, Little], &[Three, Two]),
            Self::Ildg | Self::Scidac => (&[Double, Single], &[Big], &[Three]),
            Self::Milc => (&[Single], &[Little, Big], &[Three]),
            Self::OpenQcd => (&[Double], &[Little], &[Three]),
            Self::Npy => (&[Double, Single], &[Little, Big], &[Three]),
        }
    }
}

impl From<OutputFormat> for FileFormat {
    fn from(format: OutputFormat) -> Self {
        [Self::Nersc, Self::Ildg, Self::Scidac, Self::Milc, Self::OpenQcd, Self::Npy][format as usize]
    }
}

impl fmt::Display for OutputFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        FileFormat::from(*self).fmt(f)
    }
}

impl FromStr for OutputFormat {
    type Err = UnknownOutputFormat;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        (Self::ALL.into_iter().find(|format| name.eq_ignore_ascii_case(&format.to_string())))
            .ok_or_else(|| UnknownOutputFormat(name.into()))
    }
}

/// A name that no [`OutputFormat`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a format that can be written; choose nersc, ildg, scidac, milc, openqcd or npy")]
pub struct UnknownOutputFormat(String);

/// How to write a file. The defaults lose nothing that the format can hold, and replace no file. A choice that the
/// format does not have is an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WriteOptions {
    /// By default the one [of the extension](OutputFormat::from_extension), and failing that ILDG. Fermion fields take
    /// SciDAC in place of ILDG.
    pub format: Option<OutputFormat>,
    /// By default the widest that the format has.
    pub precision: Option<Precision>,
    /// By default the one that is usual for the format.
    pub byte_order: Option<ByteOrder>,
    /// Only NERSC can leave out the third row.
    pub rows: Rows,
    /// What becomes of a file that is already there.
    pub existing: Existing,
}

impl From<OutputFormat> for WriteOptions {
    fn from(format: OutputFormat) -> Self {
        Self { format: Some(format), ..Self::default() }
    }
}

impl WriteOptions {
    pub(super) fn format_for(self, path: &Path) -> OutputFormat {
        self.format.or(OutputFormat::from_extension(path)).unwrap_or(OutputFormat::Ildg)
    }

    pub(super) fn encoding(self, format: OutputFormat) -> Result<Encoding> {
        let (precisions, byte_orders, rows) = format.choices();
        let (precision, byte_order) =
            (self.precision.unwrap_or(precisions[0]), self.byte_order.unwrap_or(byte_orders[0]));
        let only = match () {
            _ if !precisions.contains(&precision) => format!("{}-bit numbers", precisions[0].bits()),
            _ if !byte_orders.contains(&byte_order) => format!("{}-endian numbers", byte_orders[0]),
            _ if !rows.contains(&self.rows) => "links with three rows".into(),
            _ => return Ok(Encoding { numbers: Numbers { precision, byte_order }, rows: self.rows }),
        };
        Err(FileErrorKind::BadRequest(format!("the {format} format has only {only}")))
    }
}
