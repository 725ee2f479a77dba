//! A kernel that only copies, to measure what a width and a policy can move.

use super::{Element, Load, PRIMITIVES, Store, policy::Width};

/// Copies `a.from` to `a.to`. The entry point is [`Self::NAME`], and takes [`CopyArguments`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct CopyKernel {
    pub element: Element,
    pub load: Load,
    pub store: Store,
}

/// The one parameter of a [`CopyKernel`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct CopyArguments {
    pub from: u64,
    pub texture: u64,
    pub to: u64,
}

impl CopyKernel {
    /// The entry point.
    pub const NAME: &str = "copy";
    /// The threads in a block.
    pub const THREADS: u32 = 256;
    /// The elements that a thread has in flight.
    pub const DEPTH: usize = 8;

    /// The bytes that one thread block copies.
    pub fn block_bytes(self) -> usize {
        Self::THREADS as usize * Self::DEPTH * self.element.bytes
    }

    /// The CUDA C++.
    pub fn source(self) -> String {
        let (bytes, threads, depth) = (self.element.bytes, Self::THREADS, Self::DEPTH);
        let (load, store) = (self.load.define("load", bytes), self.store.define("store", bytes));
        let (Width { stored, held, .. }, name) = (Width::of(bytes), Self::NAME);
        format!(
            "{PRIMITIVES}{load}{store}
struct Arguments {{ {stored}* from; u64 texture; {stored}* to; }};

KERNEL({threads}, 1) {name}(ARGUMENTS a) {{
  const u64 first = u64(blockIdx.x) * {threads} * {depth} + threadIdx.x;
  {held} v[{depth}];
#pragma unroll
  for (u32 i = 0; i < {depth}; i++) v[i] = load({{a.from + first + i * {threads}, true, a.texture, u32(first + i * {threads})}});
#pragma unroll
  for (u32 i = 0; i < {depth}; i++) store({{a.to + first + i * {threads}}}, v[i]);
}}
"
        )
    }
}
