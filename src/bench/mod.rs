//! Timing kernels, and checking the very output that was timed.

mod dslash;
mod memory;
mod operator;
mod policies;
mod roofline;

use crate::{Device, Result};
pub use dslash::{Dslash, DslashCase, DslashFields, DslashRow, default_lattice, sweep_dslash};
pub use memory::{CopyRow, WIDE_COPY, copy_survey, roofline, roofline_bytes, sweep_copies};
pub use operator::{Action, Operator};
pub use policies::{loads, stores};
pub use roofline::{Peak, Roofline};
use std::time::{Duration, Instant};

const RUNS: usize = 9;
const RUN_LENGTH: Duration = Duration::from_millis(20);

/// How long one call takes.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The median over the runs.
    pub seconds: f64,
    /// The range between the quartiles of the runs, divided by the median.
    pub spread: f64,
}

/// Times `work` in nine runs of about 20 ms each, after a warm-up.
pub fn time(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<Timing> {
    let mut run = |calls: u32| -> Result<f64> {
        device.synchronize()?;
        let start = Instant::now();
        (0..calls).try_for_each(|_| work())?;
        device.synchronize()?;
        // The slowest rank sets the time, and so all make equally many calls.
        let seconds = device.ranks().gather(&[start.elapsed().as_secs_f64()])?;
        Ok(seconds.into_iter().fold(0.0, f64::max) / f64::from(calls))
    };
    run(1)?;
    let calls = (RUN_LENGTH.as_secs_f64() / run(3)?).clamp(1.0, 2000.0) as u32;
    let mut times = (0..RUNS).map(|_| run(calls)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    let [lower, seconds, upper] = [1, 2, 3].map(|quartile| times[quartile * (RUNS - 1) / 4]);
    Ok(Timing { seconds, spread: (upper - lower) / seconds })
}
