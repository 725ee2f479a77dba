struct Theirs { Real re, im; };  // aligned only as a real is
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

KERNEL(THREADS, 1) reorder(ARGUMENTS a) {
  const u64 slot = u64(blockIdx.x) * THREADS + threadIdx.x;
  if (slot >= a.slots || a.places[slot] == ~0u) return;
  const bool second = slot >= a.half;
  const u64 within = second ? slot - a.half : slot;
  Ours* ours = (second ? a.halves[1] : a.halves[0]) + within / LANES * LANES * N + within % LANES;
  Theirs* theirs = a.array + a.offset + a.stride * a.places[slot];

  Ours from[N];
#pragma unroll
  for (u32 i = 0; i < N; i++) from[i] = IMPORT ? Ours{theirs[i].re, theirs[i].im} : Ours(ours[i * LANES]);
  Ours to[N] = MIXED;
  if (a.phases) {
    const double c = a.phases[slot].re, s = IMPORT ? a.phases[slot].im : -a.phases[slot].im;
#pragma unroll
    for (u32 i = 0; i < N; i++) to[i] = {c * to[i].re - s * to[i].im, c * to[i].im + s * to[i].re};
  }
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    if (IMPORT) ours[i * LANES] = to[i];
    else theirs[i] = {Real(to[i].re), Real(to[i].im)};
  }
}
