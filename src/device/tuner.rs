//! Choosing a schedule by timing it. Every candidate gives the same bits, so a wrong choice only costs time.

use super::{
    gpu::{Compiled, Gpu},
    prepare::Prepared,
};
use crate::Result;
use kernels::cuda::{Arguments, Schedule};
use rayon::prelude::*;
use std::time::Instant;

/// A candidate must beat the heuristic by this factor, or noise would choose.
const MARGIN: f64 = 0.985;

impl Gpu {
    /// The fastest candidate for a kernel that does not read its outputs.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn tune(&self, prepared: &Prepared, arguments: Arguments) -> Result<Compiled> {
        let Prepared { recording, policies, .. } = prepared;
        let candidates = Schedule::heuristic(recording, self.card).candidates(recording);
        let compile = |schedule: &Schedule| self.compile(recording, schedule.with(*policies));
        let source = recording.source(&candidates[0].with(*policies)).text;
        let key =
            format!("the best on {} with NVRTC {:?} of {candidates:?}\n{source}", self.name, self.nvrtc.version());
        if let Some(chosen) = self.cache.get(&key).and_then(|choice| candidates.get(usize::from(*choice.first()?))) {
            return compile(chosen);
        }

        let mut compiled = candidates.par_iter().map(compile).collect::<Result<Vec<_>>>()?;
        let seconds = |kernel: &Compiled, calls: u32| -> Result<f64> {
            let start = Instant::now();
            let (arguments, _partials) = self.with_partials(arguments);
            // SAFETY: the caller vouches for the arguments, and all candidates touch the same records.
            (0..calls).try_for_each(|_| unsafe { self.launch_sites(kernel, arguments) })?;
            self.synchronize()?;
            Ok(start.elapsed().as_secs_f64() / f64::from(calls))
        };
        let calls = (3e-3 / seconds(&compiled[0], 3)?).clamp(2.0, 300.0) as u32;
        let mut best = vec![f64::INFINITY; compiled.len()];
        // Taking turns spreads a drift of the clock over all.
        for (index, kernel) in compiled.iter().enumerate().cycle().take(3 * compiled.len()) {
            best[index] = best[index].min(seconds(kernel, calls)? * if index == 0 { MARGIN } else { 1.0 });
        }
        let winner = (0..best.len()).min_by(|&a, &b| best[a].total_cmp(&best[b])).unwrap_or(0);
        // A cache that cannot be written only costs time.
        let _ = self.cache.put(&key, &[winner as u8]);
        Ok(compiled.swap_remove(winner))
    }
}
