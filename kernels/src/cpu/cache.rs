//! Prefetches and streaming stores. Neither changes a result, and a processor without them gets plain code.

use super::LANES;
use crate::any_format::MAX_REALS;
use bytemuck::Zeroable;
use fearless_simd::{Level, Simd};
use field_formats::lane::Real;

const LINE: usize = 64;

/// The bytes of the last cache that one thread is taken to have to itself, at most.
pub const SHARE: usize = 16 << 20;

/// Asks for `len` values from `first` on, which may lie beyond the slice.
#[inline(always)]
pub fn prefetch<T>(values: &[T], first: usize, len: usize) {
    let start = values.as_ptr().wrapping_add(first).cast::<i8>();
    for line in 0..(len * size_of::<T>()).div_ceil(LINE) {
        let _address = start.wrapping_add(line * LINE);
        // SAFETY: a prefetch accesses nothing and never faults, whatever the address. Every x86-64 has it.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address)
        };
        // SAFETY: likewise on every AArch64.
        #[cfg(target_arch = "aarch64")]
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, preserves_flags, readonly))
        };
    }
}

/// Whether the instances for a level have streaming stores.
#[inline(always)]
pub fn can_stream(_level: Level) -> bool {
    cfg_select! {
        target_arch = "x86_64" => _level.as_avx2().is_some(),
        _ => false,
    }
}

/// Stores records past the caches, and so spares reading their lines first. Dropping it completes the stores.
#[repr(C, align(64))]
pub struct Stream<T> {
    /// Where a record's lanes are collected, since only whole lines can be streamed.
    pub record: [T; MAX_REALS * LANES],
}

impl<T: Real> Stream<T> {
    pub fn new() -> Self {
        Self { record: Zeroable::zeroed() }
    }

    /// Fills `target` from the start of the record.
    ///
    /// # Safety
    /// Nothing may read the target, and no other thread touch it, until this thread drops `self`.
    #[inline(always)]
    pub unsafe fn flush(&self, _simd: impl Simd, target: &mut [T]) {
        let record = &self.record[..target.len()];
        #[cfg(target_arch = "x86_64")]
        if can_stream(_simd.level())
            && let Ok(target) = bytemuck::try_cast_slice_mut::<_, std::arch::x86_64::__m256>(target)
        {
            for (to, &from) in target.iter_mut().zip(bytemuck::cast_slice(record)) {
                // SAFETY: the token proves AVX, and the pointer comes from a reference to an aligned vector. The caller
                // keeps off it until the fence.
                unsafe { std::arch::x86_64::_mm256_stream_ps(std::ptr::from_mut(to).cast(), from) };
            }
            return;
        }
        target.copy_from_slice(record);
    }
}

impl<T> Drop for Stream<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: every x86-64 has this instruction.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_sfence()
        };
    }
}
