//! An order, worked out as tables, so that the kernels that follow it need no geometry.

use super::{LinkOrder, Order, OrderError, numbering::are_distinct};
use crate::{
    basis,
    geometry::{Sites, Step},
    host::Spinor,
    lane::Precision,
    layout::{Place, SiteOrder},
    memory,
    ranks::Part,
};
use num_complex::Complex64;

/// One record at each site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    /// Four spins by three colours.
    Spinor,
    /// A staggered quark.
    Colours,
    /// `U_μ(x)` for a step forward, and `U_μ(x − μ)` for one backward, which only [`LinkOrder::ByOddSite`] holds.
    Link {
        /// Its axis and its side.
        step: Step,
        /// The steps that it spans: 1, or 3 for the long links of staggered quarks.
        length: usize,
    },
}

/// Which way values go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From the program's array to a field.
    Import,
    /// From a field to the program's array.
    Export,
}

/// For each complex number of a record, the two numbers that it is made of and their weights.
pub type Mix = Vec<[(usize, f64); 2]>;

/// How one plane of a field corresponds to a program's array.
///
/// A *slot* is a lane of a block of a parity. Its record is [`Self::phases`] times the [`Self::mix`] of the complex
/// numbers from `offset + stride × place` on. No two slots share a number, and all lie within the array.
#[derive(Debug)]
pub struct Route {
    precision: Precision,
    sites: Sites,
    offset: usize,
    stride: usize,
    array_bytes: usize,
    places: Vec<u32>,
    phases: Vec<Complex64>,
    mixes: [Mix; 2],
}

impl Route {
    /// The place of a slot that holds no site.
    pub const PADDING: u32 = u32::MAX;

    /// For an array with some sites of a box, and a field that deals them into blocks by `blocks`.
    pub fn new(
        order: &Order,
        content: Content,
        (part, sites): (Part, Sites),
        blocks: &dyn SiteOrder,
    ) -> Result<Self, OrderError> {
        order.validate(part.local)?;
        let (numbering, numbers, (position, records)) = match content {
            Content::Spinor => (&order.sites, 12, (0, 1)),
            Content::Colours => (&order.sites, 3, (0, 1)),
            Content::Link { step, .. } => (&order.link_sites, 9, order.link_position(step)),
        };
        let (lanes, half) = (blocks.lanes(), blocks.lanes() * blocks.blocks());
        let slots = half * sites.parities().len();
        let site = |slot: usize| {
            blocks.site(sites.parities()[slot / half], Place { block: slot % half / lanes, lane: slot % lanes })
        };
        let place = |slot| site(slot).map_or(Self::PADDING, |site| numbering.index(part.local, sites, site) as u32);
        let (places, count) = (memory::collect(slots, place)?, part.local.volume() / 2 * sites.parities().len());
        // Threads write through these places at once, so this does not rest on `blocks` being right.
        if !are_distinct(places.iter().copied().filter(|&place| place != Self::PADDING), count) {
            return Err(OrderError::NotAPermutation);
        }
        let phase = |slot| site(slot).map_or(Complex64::ONE, |at| order.phase(content, part.whole, part.global(at)));
        Ok(Self {
            precision: order.precision,
            sites,
            offset: position * numbers,
            stride: records * numbers,
            array_bytes: count * records * numbers * order.complex_bytes(),
            places,
            phases: memory::collect(if order.has_phases(content) { slots } else { 0 }, phase)?,
            // The matrix is orthogonal.
            mixes: [
                sparse(numbers, |ours, theirs| order.weight(content, ours, theirs)),
                sparse(numbers, |theirs, ours| order.weight(content, ours, theirs)),
            ],
        })
    }

    /// The type of the array's reals.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The parities that the slots run through.
    pub fn sites(&self) -> Sites {
        self.sites
    }

    /// The offset and the stride, in complex numbers.
    pub fn spacing(&self) -> [usize; 2] {
        [self.offset, self.stride]
    }

    /// The size of the array.
    pub fn array_bytes(&self) -> usize {
        self.array_bytes
    }

    /// Each slot's place in the array, or [`Self::PADDING`].
    pub fn places(&self) -> &[u32] {
        &self.places
    }

    /// Each slot's phase, or none if all are 1. An export takes the conjugates.
    pub fn phases(&self) -> &[Complex64] {
        &self.phases
    }

    /// How one side's record is made of the other's.
    pub fn mix(&self, direction: Direction) -> &Mix {
        &self.mixes[direction as usize]
    }
}

impl Order {
    /// Which of a site's records in an array a link is, and how many those are.
    fn link_position(&self, step: Step) -> (usize, usize) {
        let position = self.axes().iter().position(|&axis| axis == step.axis).unwrap_or(0);
        match self.links {
            LinkOrder::BySite => (position, 4),
            LinkOrder::ByAxis => (0, 1),
            LinkOrder::ByOddSite => (2 * position + usize::from(!step.forward), 8),
        }
    }

    /// An entry of the matrix that takes the program's record to the stored one.
    fn weight(&self, content: Content, ours: usize, theirs: usize) -> f64 {
        match content {
            Content::Spinor => {
                let (spin, colour) =
                    if self.colour_first { (theirs % 4, theirs / 4) } else { (theirs / 3, theirs % 3) };
                let ((spin, sign), mut unit) = (self.basis.to_degrand_rossi(spin), Spinor::default());
                unit[spin][colour] = sign.into();
                basis::to_stored(&unit)[ours / 3][ours % 3].re
            }
            Content::Link { .. } if self.transposed => f64::from(ours == theirs % 3 * 3 + theirs / 3),
            Content::Link { .. } | Content::Colours => f64::from(ours == theirs),
        }
    }
}

/// For a matrix with one or two entries in each row. A lone one is repeated with no weight.
fn sparse(size: usize, entry: impl Fn(usize, usize) -> f64) -> Mix {
    let row = |row| {
        let mut entries = (0..size).map(|column| (column, entry(row, column))).filter(|&(_, weight)| weight != 0.0);
        let first = entries.next().unwrap_or_default();
        [first, entries.next().unwrap_or((first.0, 0.0))]
    };
    (0..size).map(row).collect()
}
