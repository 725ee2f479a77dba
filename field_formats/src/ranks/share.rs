//! What one rank holds of a lattice, in terms that also serve a single rank with odd extents.

use super::{Part, RankError, Ranks, Region};
use crate::geometry::Dims;
use std::array::from_fn;

/// This rank's box. The boxes of all the ranks are known to tile one lattice.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    pub ranks: &'a Ranks,
    pub region: Region,
    /// Along each axis, the ranks with the boxes behind and ahead.
    pub neighbours: [[usize; 2]; 4],
}

impl<'a> Share<'a> {
    /// All of a lattice, which fails unless the rank is alone. Collective.
    pub fn whole(dims: Dims, ranks: &'a Ranks) -> Result<Self, RankError> {
        ranks.agree(match ranks.size() {
            1 => Ok(Self { ranks, region: Region::whole(dims), neighbours: [[0; 2]; 4] }),
            size => {
                Err(RankError::WrongPart(format!("a whole field was given, but {size} ranks must each give a part")))
            }
        })
    }

    /// Fails unless each rank gives its own part of the same lattice and grid. Collective.
    pub fn part(part: Part, ranks: &'a Ranks) -> Result<Self, RankError> {
        let Part { whole, local, grid, origin, .. } = part;
        let is_mine = grid.require(whole, ranks.size()).is_ok() && part == part.of_rank(ranks.rank());
        let wrong = || format!("the {local} box at {origin:?} on the grid {grid} is not the part of {ranks:?}");
        ranks.agree(if is_mine { Ok(()) } else { Err(RankError::WrongPart(wrong())) })?;
        ranks.require_same("how they share the lattice", format_args!("{whole} on the grid {grid}"))?;
        let beside = |axis, boxes| part.rank_at(from_fn(|other| if other == axis { boxes } else { 0 }));
        let region = Region { whole: whole.dims(), local: local.dims(), origin };
        Ok(Self { ranks, region, neighbours: from_fn(|axis| [beside(axis, -1), beside(axis, 1)]) })
    }
}
