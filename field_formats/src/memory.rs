//! Host allocations that fail with an error where an ordinary one would abort or be killed.

use bytemuck::Zeroable;
use rayon::prelude::*;

/// A request for more memory than is free.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("out of {place} memory: {:.3} GB needed, {:.3} GB free", *.needed as f64 / 1e9, *.free as f64 / 1e9)]
pub struct OutOfMemory {
    /// "host" or "GPU".
    pub place: &'static str,
    /// The bytes asked for.
    pub needed: usize,
    /// The bytes that were free.
    pub free: usize,
}

/// Smaller requests skip the look at free memory, which would cost more than they do.
const LARGE: usize = 4 << 20;

/// The bytes that this process can still take, within its control group's limit.
pub fn free_bytes() -> usize {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let within_group = system.cgroup_limits().map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    system.available_memory().min(within_group) as usize
}

/// Fails unless `needed` bytes are free.
pub fn require(needed: usize) -> Result<(), OutOfMemory> {
    let free = if needed < LARGE { usize::MAX } else { free_bytes() };
    if needed <= free { Ok(()) } else { Err(OutOfMemory { place: "host", needed, free }) }
}

/// A vector of `element(0), element(1), …`, computed in parallel.
///
/// Linux grants more than it has and kills the process on first use, so the size is checked first. Every page is
/// written, so that the next check sees it as taken.
pub fn collect<T: Send>(len: usize, element: impl Fn(usize) -> T + Send + Sync) -> Result<Vec<T>, OutOfMemory> {
    let needed = len.saturating_mul(size_of::<T>());
    require(needed)?;
    let mut vector = Vec::new();
    vector.try_reserve_exact(len).map_err(|_| OutOfMemory { place: "host", needed, free: free_bytes() })?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(vector.spare_capacity_mut());
    vector.par_extend((0..len).into_par_iter().with_min_len(1 + (1 << 16) / size_of::<T>().max(1)).map(element));
    Ok(vector)
}

/// A vector of `len` zeros; see [`collect`].
pub fn zeroed<T: Zeroable + Send>(len: usize) -> Result<Vec<T>, OutOfMemory> {
    collect(len, |_| T::zeroed())
}

/// Filling a large field in small pages spends half its time in page faults.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let (start, bytes) = (memory.as_mut_ptr().cast::<u8>(), size_of_val(memory));
    let skipped = start.align_offset(HUGE_PAGE);
    if bytes >= skipped.saturating_add(HUGE_PAGE) {
        // SAFETY: the range is whole pages inside `memory`, and this advice changes no contents. It may be declined.
        unsafe {
            libc::madvise(start.add(skipped).cast(), (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE)
        };
    }
}
