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

// Each number of a record is the sum of two terms from the other side's record.
struct alignas(16) Term { double weight; u32 number; };
TABLE Term MIX[N][2] = TERMS;

KERNEL(THREADS, 1) reorder(ARGUMENTS a) {
  Ours values[N];
  void* targets[N];
#pragma unroll
  for (u32 pass = 0; pass < N; pass++) {
    // Neighbouring threads write neighbouring numbers: ours lie slot after slot, and theirs record after record.
    const u32 index = pass * THREADS + threadIdx.x, number = IMPORT ? pass : index % N;
    const u64 wanted = u64(blockIdx.x) * THREADS + (IMPORT ? threadIdx.x : index / N);
    const u64 slot = wanted < a.slots ? wanted : a.slots - 1, within = slot < a.half ? slot : slot - a.half;
    const bool real = wanted < a.slots && a.places[slot] != ~0u;
    Ours* ours = (slot < a.half ? a.halves[0] : a.halves[1]) + within / LANES * LANES * N + within % LANES;
    Theirs* theirs = a.array + a.offset + (real ? a.stride * a.places[slot] : 0);

    const Term s = MIX[number][0], t = MIX[number][1];
    const Ours x = IMPORT ? Ours{theirs[s.number].re, theirs[s.number].im} : Ours(ours[s.number * LANES]);
    const Ours y = IMPORT ? Ours{theirs[t.number].re, theirs[t.number].im} : Ours(ours[t.number * LANES]);
    const double u = s.weight * a.scale, v = t.weight * a.scale;
    Ours z = {u * x.re + v * y.re, u * x.im + v * y.im};
    if (a.phases) {
      const double cos = a.phases[slot].re, sin = IMPORT ? a.phases[slot].im : -a.phases[slot].im;
      z = {cos * z.re - sin * z.im, cos * z.im + sin * z.re};
    }
    values[pass] = z;
    targets[pass] = !real ? nullptr : IMPORT ? (void*)(ours + number * LANES) : theirs + number;
  }
#pragma unroll
  for (u32 pass = 0; pass < N; pass++) {
    const Real re = values[pass].re, im = values[pass].im;
    if (!targets[pass]) continue;
    if (IMPORT) *(Ours*)targets[pass] = values[pass];
    else if (u64(a.array) % alignof(Aligned) == 0) *(Aligned*)targets[pass] = {re, im};
    else *(Theirs*)targets[pass] = {re, im};
  }
}
