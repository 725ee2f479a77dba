//! What a kernel reads beyond its rank's box.
//!
//! A site out there has an *overshoot*: how far beyond the box it lies along each axis, or zero. The sites with one
//! overshoot are a *segment*, such as a face or an edge, and belong to one rank, so a segment is one message. A halo
//! holds just the segments that the recorded reads reach, each parity in a buffer of `[block][plane][vector][lane]`.

use crate::{Shape, spinor::Projector};
use field_formats::{
    geometry::{Coordinates, Parity, Shift, Sites},
    layout::{Interleave, Place, SiteOrder, Warps},
    ranks::Part,
};
use std::{array::from_fn, ops::Range};

/// The most halos that one kernel reads.
pub const MAX_HALOS: usize = 4;

/// The sites beyond a box that have one overshoot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Segment {
    /// The steps beyond the last site, or with a minus those before the first.
    pub overshoot: [i8; 4],
    /// What the sender applies, in a halo of half spinors.
    pub projector: Option<Projector>,
    /// Where the sites of a parity are in the halo, padded to whole blocks on every device.
    pub slots: Range<usize>,
}

/// The sites of one field that other ranks send.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Halo {
    /// The box that it surrounds.
    pub part: Part,
    /// The field's shape.
    pub shape: Shape,
    /// Whether it holds half spinors.
    pub projected: bool,
    /// The shifts that lead into it.
    pub(crate) reads: Vec<Shift>,
    /// What they reach.
    pub segments: Vec<Segment>,
}

impl Halo {
    /// Whether a shift leads some sites out of the box.
    pub fn is_needed(part: &Part, at: Shift) -> bool {
        (0..4).any(|axis| part.split[axis] && at.0[axis] != 0)
    }

    /// Adds the segments that a read reaches. False if one of them is there already, under another projector.
    pub(crate) fn cover(&mut self, at: Shift, projector: Option<Projector>) -> bool {
        self.reads.push(at);
        let (extents, mut reached) = (self.part.local.extents(), vec![[0; 4]]);
        for axis in (0..4).filter(|&axis| self.part.split[axis]) {
            let (steps, sign) = (usize::from(at.0[axis].unsigned_abs()), at.0[axis].signum());
            let depths = (steps + 1).saturating_sub(extents[axis])..=steps;
            let moved = |from: [i8; 4], depth: usize| from_fn(|a| if a == axis { sign * depth as i8 } else { from[a] });
            reached = depths.flat_map(|depth| reached.iter().map(move |&from| moved(from, depth))).collect();
        }
        for overshoot in reached.into_iter().filter(|&overshoot| overshoot != [0; 4]) {
            match self.segments.iter().find(|segment| segment.overshoot == overshoot) {
                Some(known) if known.projector != projector => return false,
                Some(_) => {}
                None => {
                    let sites: usize = Segment::extents(overshoot, &self.part).iter().product();
                    let slots = self.slots()..self.slots() + sites.div_ceil(2).next_multiple_of(Warps::LANES);
                    self.segments.push(Segment { overshoot, projector, slots });
                }
            }
        }
        true
    }

    /// Whether computing some sites reads those of the halo that have a parity.
    pub fn is_read_on(&self, parity: Parity, computed: Sites) -> bool {
        self.reads.iter().any(|at| computed.contains(if at.is_odd() { parity.other() } else { parity }))
    }

    /// The slots for the sites of one parity.
    pub fn slots(&self) -> usize {
        self.segments.last().map_or(0, |segment| segment.slots.end)
    }

    /// The reals in a record.
    pub fn reals(&self) -> usize {
        self.shape.kind.reals() / if self.projected { 2 } else { 1 }
    }

    /// Where some whole blocks of slots are, in all planes.
    pub fn words_of(&self, slots: &Range<usize>) -> Range<usize> {
        let slot_words = self.shape.planes() * self.shape.format.words(self.reals());
        slots.start * slot_words..slots.end * slot_words
    }

    /// The words in one parity.
    pub fn words(&self) -> usize {
        self.words_of(&(0..self.slots())).end
    }

    /// How the records are interleaved, on a device that interleaves the field's like `field`.
    pub fn interleave(&self, field: Interleave) -> Interleave {
        Interleave { words: self.shape.format.words(self.reals()), ..field }
    }

    /// The slot at the end of a shift from a site of the box, unless that is inside the box.
    pub fn slot(&self, site: Coordinates, at: Shift) -> Option<usize> {
        let (mut overshoot, mut index) = ([0; 4], 0);
        for axis in (0..4).rev() {
            let (extent, to) = (self.part.local.extents()[axis] as isize, site[axis] as isize + at.0[axis] as isize);
            match to - to.clamp(0, extent - 1) {
                beyond if beyond != 0 && self.part.split[axis] => overshoot[axis] = beyond as i8,
                _ => index = index * extent + to.rem_euclid(extent),
            }
        }
        let segment = self.segments.iter().find(|segment| segment.overshoot == overshoot)?;
        Some(segment.slots.start + index as usize / 2)
    }

    /// For each slot, the site that this rank sends to it, as its position in `order`. Padding takes position 0.
    pub fn sources(&self, parity: Parity, order: &dyn SiteOrder) -> Vec<u32> {
        let mut sources = vec![0; self.slots()];
        for segment in &self.segments {
            let (extents, corner) =
                (Segment::extents(segment.overshoot, &self.part), segment.corner(&self.part).map(|(_, at)| at));
            for index in 0..extents.iter().product() {
                let mut rest = index;
                let site = from_fn(|axis| {
                    let along = rest % extents[axis];
                    rest /= extents[axis];
                    corner[axis] + along
                });
                if Parity::of(site) == parity {
                    let Place { block, lane } = order.place(site);
                    sources[segment.slots.start + index / 2] = (block * order.lanes() + lane) as u32;
                }
            }
        }
        sources
    }
}

impl Segment {
    /// The rank that this one sends the segment to, and the one that it gets it from.
    pub fn partners(&self, part: &Part) -> [usize; 2] {
        [-1, 1].map(|sign| part.rank_at(self.corner(part).map(|(boxes, _)| sign * boxes)))
    }

    fn extents(overshoot: [i8; 4], part: &Part) -> [usize; 4] {
        from_fn(|axis| if overshoot[axis] == 0 { part.local.extents()[axis] } else { 1 })
    }

    /// Along each axis, how many boxes away its first site is, and where in that box.
    fn corner(&self, part: &Part) -> [(isize, usize); 4] {
        from_fn(|axis| {
            let (extent, overshoot) = (part.local.extents()[axis] as isize, isize::from(self.overshoot[axis]));
            let at = if overshoot > 0 { extent - 1 + overshoot } else { overshoot };
            (at.div_euclid(extent), at.rem_euclid(extent) as usize)
        })
    }
}
