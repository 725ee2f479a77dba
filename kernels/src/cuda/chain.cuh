// ---- Two kernels in one launch. Thread blocks take jobs in the order that they start, and a job waits only for
// earlier ones, which have started. So none waits for ever, however the card deals out thread blocks.
struct Chain {
  Arguments stages[2];
  const u32* jobs;  // JOB_WORDS each: twice the tile, plus the stage; then the tiles that it waits for
  u64* tickets;     // the jobs taken in all launches so far
  u32* finished;    // for each tile, the last launch in which its first stage ended
};

struct Job {
  u32 stage, tile, launch;
};

DEVICE Job take_job(const Chain& chain) {
  __shared__ Job taken;
  await_earlier_kernels();
  if (threadIdx.x < JOB_WORDS) {
    u64 ticket = threadIdx.x == 0 ? atomicAdd(chain.tickets, 1) : 0;
    ticket = __shfl_sync((1 << JOB_WORDS) - 1, ticket, 0);
    const u32 launch = ticket / JOBS + 1, word = chain.jobs[ticket % JOBS * JOB_WORDS + threadIdx.x];
    if (threadIdx.x == 0) {
      taken = {word % 2, word / 2, launch};
    } else if (word != ~0u) {
      u32 seen;
      do asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(chain.finished + word) : "memory");
      while (seen != launch);
    }
  }
  __syncthreads();
  return taken;
}

DEVICE bool enter_job(Site& site, const Arguments& a, const Job& job) {
  const u32 block = job.tile % SLICE_TILES * JOB_WARPS + threadIdx.x / LANES;
  site.place(a, a.first_parity, job.tile / SLICE_TILES, block);
  return block < SLICE_BLOCKS && site.wake(a, 0);
}

DEVICE void announce(const Chain& chain, const Job& job) {
  __syncthreads();
  if (threadIdx.x == 0) asm volatile("st.release.gpu.global.u32 [%0], %1;" :: "l"(chain.finished + job.tile), "r"(job.launch) : "memory");
}
