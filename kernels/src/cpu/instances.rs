//! Choosing an instruction set at run time. Each instance of a program costs seconds of build time, so there are few.

use super::{Task, block, vector::Register};
use crate::Program;
use fearless_simd::{Level, Simd};
use field_formats::lane::Precision;

/// The widest instruction set of this processor that there are instances for.
pub fn instruction_set() -> &'static str {
    match Level::new() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "AVX2",
        _ if cfg!(target_arch = "x86_64") => "SSE2",
        _ if cfg!(target_arch = "aarch64") => "NEON",
        _ => "scalar",
    }
}

/// Work that is compiled for each instruction set.
pub trait Instance {
    /// `Singles` is the widest register of f32 that a block fills.
    fn run<S: Simd, Singles: Register<S>>(self, simd: S);
}

/// Runs the best instance that a level allows.
pub fn dispatch(level: Level, work: impl Instance) {
    fn native<S: Simd>(simd: S, work: impl Instance) {
        work.run::<S, S::f32s>(simd);
    }
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(simd) => work.run::<_, fearless_simd::f32x8<_>>(simd),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(simd) => native(simd, work),
        #[cfg(target_arch = "x86_64")]
        level => native(level.as_sse2().expect("every x86-64 has SSE2"), work),
        #[cfg(not(target_arch = "x86_64"))]
        level => fearless_simd::dispatch!(level, simd => native(simd, work)),
    }
}

impl Task<'_> {
    pub(crate) fn run(&mut self, program: &impl Program) {
        dispatch(self.job.level, (self, program));
    }
}

impl<P: Program> Instance for (&mut Task<'_>, &P) {
    fn run<S: Simd, Singles: Register<S>>(self, simd: S) {
        let (task, program) = self;
        match task.job.signature.precision {
            Precision::F32 if const { !P::ONLY_F64 } => simd.vectorize(
                #[inline(always)]
                || block::sweep::<S, Singles>(simd, program, task),
            ),
            _ => simd.vectorize(
                #[inline(always)]
                || block::sweep::<S, S::f64s>(simd, program, task),
            ),
        }
    }
}
