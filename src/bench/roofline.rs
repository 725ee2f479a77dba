//! The time that no kernel can be expected to beat.

use super::{CopyRow, DslashRow, roofline, time};
use crate::{Device, Result};
use field_formats::lane::Precision;

/// A few milliseconds, beside which waking the threads does not count.
const ROUNDS: usize = 1 << 20;

/// The flops a second of a CPU's threads when all do nothing but multiply-adds.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Peak {
    pub f32: f64,
    pub f64: f64,
}

impl Peak {
    /// Measures the peak, unless the device is a GPU.
    pub fn measure(device: &Device) -> Result<Option<Self>> {
        let Some(pool) = device.pool() else { return Ok(None) };
        let rate = |precision| {
            let mut flops = 0.0;
            let timing = time(device, || {
                flops = pool.broadcast(|_| kernels::cpu::multiply_adds(precision, ROUNDS)).into_iter().sum();
                Ok(())
            });
            timing.and_then(|timing| Ok(device.ranks().gather(&[flops])?.iter().sum::<f64>() / timing.seconds))
        };
        Ok(Some(Self { f32: rate(Precision::F32)?, f64: rate(Precision::F64)? }))
    }
}

/// What a Dslash is measured against: the memory floor, and on a CPU half of the peak if that is slower.
#[derive(Clone, Copy, Debug)]
pub struct Roofline {
    /// In bytes a second.
    pub bandwidth: f64,
    /// None for a GPU.
    pub peak: Option<Peak>,
}

impl Roofline {
    /// Measures a device on all its ranks together, and also returns one rank's copy, which gave the bandwidth.
    pub fn measure(device: &Device) -> Result<(Self, CopyRow)> {
        let copy = roofline(device)?;
        Ok((Self { bandwidth: copy.bandwidth() * device.ranks().size() as f64, peak: Peak::measure(device)? }, copy))
    }

    /// The flops a second that it allows, at so many flops a byte.
    pub fn flops(&self, precision: Precision, intensity: f64) -> f64 {
        let peak =
            self.peak.map_or(f64::INFINITY, |peak| if precision == Precision::F64 { peak.f64 } else { peak.f32 });
        (intensity * self.bandwidth).min(peak / 2.0)
    }

    /// The share of it that a row reached.
    pub fn fraction(&self, row: &DslashRow) -> f64 {
        1e9 * row.gflops() / self.flops(row.case.format.precision(), row.case.flops() / row.case.floor_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slower_limit_counts() {
        let roofline = Roofline { bandwidth: 10.0, peak: Some(Peak { f32: 200.0, f64: 100.0 }) };
        assert_eq!(roofline.flops(Precision::F32, 2.0), 20.0);
        assert_eq!(roofline.flops(Precision::F32, 20.0), 100.0);
        assert_eq!(roofline.flops(Precision::F64, 20.0), 50.0);
        assert_eq!(Roofline { peak: None, ..roofline }.flops(Precision::F64, 20.0), 200.0);
    }
}
