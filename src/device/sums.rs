//! Completing a kernel's reductions across ranks.

use super::Scalars;
use crate::Result;
use field_formats::{
    geometry::TIME,
    lane::{Lane, Lanes},
    ranks::Part,
};
use kernels::{Kernel, Reduction, Slot, Usage};

impl Scalars {
    /// Combines what each rank has reduced over its own box, and finishes the kernel. Every rank adds the same numbers
    /// in the same order, so all get the same bits and take the same decisions.
    pub(super) fn complete(&self, kernel: &Kernel, usage: &Usage, part: Part) -> Result<()> {
        let slots = |&(reduction, Slot(first)): &(Reduction, Slot), slices: usize| {
            first..first + if reduction == Reduction::SliceSums { slices } else { 1 }
        };
        let ([.., own_slices], [.., all_slices]) = (part.local.extents(), part.whole.extents());
        let mut table = self.download()?;
        let mut rows: Vec<_> = table.chunks_mut(self.slots).filter(|row| row[Slot::RESTING.0] == 0.0).collect();
        let mut mine = Vec::new();
        for row in &mut rows {
            for reduction in &usage.reductions {
                mine.extend_from_slice(&row[slots(reduction, own_slices)]);
                row[slots(reduction, all_slices)].fill(0.0);
            }
        }

        let mut all = self.device.ranks().gather(&mine)?.into_iter();
        for rank in 0..self.device.ranks().size() {
            let start = part.of_rank(rank).origin[TIME];
            for row in &mut rows {
                for reduction @ (how, _) in &usage.reductions {
                    let row = &mut row[if *how == Reduction::SliceSums { start } else { 0 }..];
                    for (total, value) in row[slots(reduction, own_slices)].iter_mut().zip(&mut all) {
                        *total = if *how == Reduction::Max {
                            Lanes([*total]).max(Lanes([value])).0[0]
                        } else {
                            *total + value
                        };
                    }
                }
            }
        }
        rows.into_iter().for_each(|row| kernel.finish(row));
        self.upload(&table)
    }
}
