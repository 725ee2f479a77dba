//! Numbers that a device keeps for each column of a batch.

use super::{Buffer, Device, lock};
use crate::{Error, Result, Sites};
use bytemuck::{cast_slice, pod_collect_to_vec};
use kernels::cuda::Recording;
use std::sync::{Mutex, MutexGuard};

/// A table of f64 values in device memory, with a row of [`Slot`](kernels::Slot)s for each column. Kernels read their
/// coefficients from it and leave their sums in it.
pub struct Scalars {
    pub(super) device: Device,
    pub(super) columns: usize,
    pub(super) slots: usize,
    buffer: Mutex<Buffer>,
    traffic: Mutex<Traffic>,
}

/// The least bytes that some launches move.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    /// Whatever columns rest.
    pub shared: f64,
    /// For each column that does not.
    pub per_column: f64,
}

impl Scalars {
    /// A table of zeros, so no column rests.
    pub fn zeros(device: &Device, columns: usize, slots: usize) -> Result<Self> {
        Error::require(columns > 0 && slots > 0, "the size of a table", (columns, slots), "positive")?;
        let buffer = Mutex::new(Buffer::zeros(device, columns.saturating_mul(slots).saturating_mul(2))?);
        Ok(Self { device: device.clone(), columns, slots, buffer, traffic: Mutex::default() })
    }

    /// A table with these rows, which are equally long.
    pub(crate) fn from_rows(device: &Device, rows: &[Vec<f64>]) -> Result<Self> {
        let table = Self::zeros(device, rows.len(), rows.first().map_or(0, Vec::len))?;
        table.upload(&rows.concat()).map(|()| table)
    }

    /// The values, row after row, once all queued work is done.
    pub fn download(&self) -> Result<Vec<f64>> {
        Ok(pod_collect_to_vec(self.buffer().read(0..2 * self.columns * self.slots, &mut Vec::new())?))
    }

    /// Replaces the values, row after row.
    pub fn upload(&self, values: &[f64]) -> Result<()> {
        let fits = values.len() == self.columns * self.slots;
        Error::require(fits, "the number of scalars", values.len(), "the columns times the slots")?;
        self.buffer().write(0..2 * values.len(), &mut Vec::new(), |words| words.copy_from_slice(cast_slice(values)))
    }

    /// The traffic of the launches with this table since the last call.
    pub(crate) fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut lock(&self.traffic))
    }

    pub(super) fn count_traffic(&self, recording: &Recording, sites: Sites) {
        let (signature, mut traffic) = (recording.signature(), lock(&self.traffic));
        let count = (signature.part.whole.volume() / 2 * sites.parities().len()) as f64;
        for (shape, passes) in recording.usage.traffic(signature) {
            let total = if shape.kind.is_batched() && shape.columns == self.columns {
                &mut traffic.per_column
            } else {
                &mut traffic.shared
            };
            *total += count * (passes * shape.site_bytes() / shape.columns) as f64;
        }
    }

    pub(super) fn buffer(&self) -> MutexGuard<'_, Buffer> {
        lock(&self.buffer)
    }
}
