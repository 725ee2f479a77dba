//! The header of a NERSC file.

use super::{sites::Frame, summary::Summary};
use crate::files::{
    checksum::{ChecksumKind, Sums},
    encoding::Rows,
};

/// QDP++ reads lines into 128 bytes, which also hold the key and a NUL.
const MAX_LABEL_BYTES: usize = 127 - "ENSEMBLE_LABEL = ".len();

pub fn frame(summary: &Summary, sums: Sums) -> Frame {
    let Summary { dims, encoding, plaquette, link_trace, label } = summary;
    let ([lx, ly, lz, lt], checksum) = (dims.extents(), ChecksumKind::Nersc.text(sums));
    let datatype = if encoding.rows == Rows::Two { "4D_SU3_GAUGE" } else { "4D_SU3_GAUGE_3x3" };
    let (bits, order) = (encoding.numbers.precision.bits(), encoding.numbers.byte_order.to_string().to_uppercase());
    // Grid ends the header at any line that contains the marker.
    let label = label[..label.floor_char_boundary(MAX_LABEL_BYTES)].replace("END_HEADER", "END-HEADER");
    let header = format!(
        "BEGIN_HEADER\n\
         HDR_VERSION = 1.0\n\
         DATATYPE = {datatype}\n\
         STORAGE_FORMAT = 1.0\n\
         DIMENSION_1 = {lx}\n\
         DIMENSION_2 = {ly}\n\
         DIMENSION_3 = {lz}\n\
         DIMENSION_4 = {lt}\n\
         LINK_TRACE = {link_trace:.15}\n\
         PLAQUETTE = {plaquette:.15}\n\
         BOUNDARY_1 = PERIODIC\n\
         BOUNDARY_2 = PERIODIC\n\
         BOUNDARY_3 = PERIODIC\n\
         BOUNDARY_4 = PERIODIC\n\
         CHECKSUM = {checksum}\n\
         FLOATING_POINT = IEEE{bits}{order}\n\
         CREATOR = quarkstream\n\
         SEQUENCE_NUMBER = 0\n\
         ENSEMBLE_ID = quarkstream\n\
         ENSEMBLE_LABEL = {label}\n\
         END_HEADER\n"
    );
    header.into_bytes().into()
}
