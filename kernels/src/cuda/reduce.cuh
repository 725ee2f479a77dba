// ---- Reductions. A warp reduces its block of sites, and `finish` reduces the blocks in a fixed order, so a result
// does not depend on the schedule.
enum Reduction { Sum, SliceSums, Max };

template <Reduction HOW>
DEVICE double combine(double a, double b) {
  return HOW == Max ? max_or_nan(a, b) : a + b;
}

template <Reduction HOW>
DEVICE double reduce_warp(double value) {
#pragma unroll
  for (u32 distance = LANES / 2; distance > 0; distance /= 2) value = combine<HOW>(value, from_lane(value, distance));
  return value;
}

DEVICE double* partials(const Arguments& a, u32 parity, u32 layer, u32 reduction) {
  return a.partials + ((u64(parity - a.first_parity) * BATCH + layer) * REDUCTIONS + reduction) * BLOCKS;
}

template <Reduction HOW>
DEVICE void reduce_block(const Arguments& a, const Site& site, u32 c, u32 reduction, double value) {
  value = reduce_warp<HOW>(site.real ? value : 0);
  if (threadIdx.x % LANES == 0 && site.awake[c]) partials(a, site.parity, site.layer[c], reduction)[site.index / LANES] = value;
}

// The scalars of this thread block's column, or null if it rests.
DEVICE double* enter_column(const Arguments& a) {
  await_earlier_kernels();
  double* scalars = a.scalars + u64(blockIdx.x) * a.slots;
  const bool resting = scalars[0] != 0;
  __syncthreads();
  return resting ? nullptr : scalars;
}

// Reduces every `stride`th of a column's blocks, from `first` up to `end`.
template <Reduction HOW>
DEVICE double reduce_blocks(const Arguments& a, u32 reduction, u32 first, u32 end, u32 stride) {
  double value = 0;
  for (u32 part = 0; part < a.parities * LAYERS; part++) {
    const double* blocks = partials(a, a.first_parity + part / LAYERS, blockIdx.x * LAYERS + part % LAYERS, reduction);
#pragma unroll 8
    for (u32 block = first; block < end; block += stride) value = combine<HOW>(value, blocks[block]);
  }
  return reduce_warp<HOW>(value);
}

template <Reduction HOW>
DEVICE void reduce_column(const Arguments& a, u32 reduction, double* result) {
  const u32 warp = threadIdx.x / LANES, lane = threadIdx.x % LANES;
  if (HOW == SliceSums) {
    for (u32 t = warp; t < LT; t += FINISH_THREADS / LANES) {
      const double sum = reduce_blocks<HOW>(a, reduction, t * SLICE_BLOCKS + lane, (t + 1) * SLICE_BLOCKS, LANES);
      if (lane == 0) result[t] = sum;
    }
  } else {
    static_assert(FINISH_THREADS == LANES * LANES, "one warp reduces the results of all");
    __shared__ double of_warp[LANES];
    const double part = reduce_blocks<HOW>(a, reduction, threadIdx.x, BLOCKS, FINISH_THREADS);
    if (lane == 0) of_warp[warp] = part;
    __syncthreads();
    const double whole = reduce_warp<HOW>(of_warp[lane]);
    if (threadIdx.x == 0) *result = whole;
  }
  __syncthreads();
}
