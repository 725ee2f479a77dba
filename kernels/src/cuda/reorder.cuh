struct Theirs { Real re, im; };  // aligned only as a real is
struct alignas(sizeof(Theirs)) Aligned { Real re, im; };
struct alignas(16) Ours { double re, im; };
struct Arguments {
  Ours* halves[2];
  Theirs* array;
  const u32* places;
  const Ours* phases;
  u64 slots, half, offset, stride;
  double scale;
};

DEVICE Ours mix(double u, Ours a, double v, Ours b) { return {u * a.re + v * b.re, u * a.im + v * b.im}; }

constexpr u32 PADDING = ~0u;

// Where a slot's record starts in the field.
DEVICE Ours* ours(const Arguments& a, u64 slot) {
  const u64 within = slot < a.half ? slot : slot - a.half;
  return (slot < a.half ? a.halves[0] : a.halves[1]) + within / LANES * LANES * N + within % LANES;
}

DEVICE Theirs* theirs(const Arguments& a, u32 place) { return a.array + a.offset + a.stride * place; }

// Reads a slot's record on one side, and gives that of the other.
DEVICE void convert(const Arguments& a, u64 slot, u32 place, Ours (&to)[N]) {
  Ours from[N];
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    from[i] = IMPORT ? Ours{theirs(a, place)[i].re, theirs(a, place)[i].im} : Ours(ours(a, slot)[i * LANES]);
  }
  const Ours mixed[N] = MIXED;
  const double c = a.phases ? a.phases[slot].re : 1, s = !a.phases ? 0 : IMPORT ? a.phases[slot].im : -a.phases[slot].im;
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    to[i] = a.phases ? Ours{c * mixed[i].re - s * mixed[i].im, c * mixed[i].im + s * mixed[i].re} : mixed[i];
  }
}

KERNEL(THREADS, 1) reorder(ARGUMENTS a) {
  const u64 slot = u64(blockIdx.x) * THREADS + threadIdx.x;
  const u32 place = slot < a.slots ? a.places[slot] : PADDING;
  Ours record[N] = {};
  if (place != PADDING) convert(a, slot, place, record);
  if constexpr (IMPORT) {
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (place != PADDING) ours(a, slot)[i * LANES] = record[i];
    }
  } else {
    // L1 gathers scattered loads but not stores, so threads swap numbers until neighbours hold neighbours. An odd
    // length of row keeps them on different banks.
    __shared__ Aligned tile[THREADS][N | 1];
    __shared__ u32 places[THREADS];
    places[threadIdx.x] = place;
#pragma unroll
    for (u32 i = 0; i < N; i++) tile[threadIdx.x][i] = {Real(record[i].re), Real(record[i].im)};
    __syncthreads();
#pragma unroll
    for (u32 pass = 0; pass < N; pass++) {
      const u32 index = pass * THREADS + threadIdx.x, row = index / N;
      if (places[row] == PADDING) continue;
      const Aligned number = tile[row][index % N];
      Theirs* to = theirs(a, places[row]) + index % N;
      if (u64(a.array) % alignof(Aligned) == 0) *(Aligned*)to = number;
      else *to = {number.re, number.im};
    }
  }
}
