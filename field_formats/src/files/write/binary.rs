//! The headers of MILC, openQCD and NumPy gauge files.

use super::{sites::Frame, summary::Summary};
use crate::files::{checksum::Sums, milc, npy};

pub fn milc_frame(summary: &Summary, [sum29, sum31]: Sums) -> Frame {
    let ([lx, ly, lz, lt], order) = (summary.dims.extents().map(|it| it as u32), summary.encoding.numbers.byte_order);
    // The label takes the place of the time stamp, which is free text and ends in a NUL.
    let mut stamp = summary.label.as_bytes()[..summary.label.floor_char_boundary(63)].to_vec();
    stamp.resize(64, 0);
    let usual_site_order = 0;
    [order.bytes(&[milc::MAGIC, lx, ly, lz, lt]), stamp, order.bytes(&[usual_site_order, sum29, sum31])].concat().into()
}

pub fn openqcd_frame(summary: &Summary, _: Sums) -> Frame {
    let ([lx, ly, lz, lt], order) = (summary.dims.extents().map(|it| it as u32), summary.encoding.numbers.byte_order);
    [order.bytes(&[lt, lx, ly, lz]), (3.0 * summary.plaquette).to_le_bytes().into()].concat().into()
}

pub fn npy_frame(summary: &Summary, _: Sums) -> Frame {
    npy::header(summary.encoding.numbers, &[], summary.dims, &npy::LINKS).into()
}
