// ---- From a thread to its site, and from a site to its neighbours and records.
constexpr u32 BATCH = COLUMNS * LAYERS;
constexpr u32 ROW_SITES = LX / 2, SLICE_SITES = ROW_SITES * LY * LZ;
constexpr u32 SLICE_BLOCKS = (SLICE_SITES + LANES - 1) / LANES, BLOCKS = SLICE_BLOCKS * LT;

struct Arguments {
  char* fields[MAX_FIELDS][2];
  u64 textures[MAX_FIELDS][2];
  char* halos[MAX_HALOS][2];
  double constants[MAX_CONSTANTS];
  double* scalars;
  double* partials;
  const u32* tiles;
  u32 keys[MAX_FIELDS];
  u32 seed[3], origin[4];
  u32 slots, first_parity, parities, backward;
};

// Splits the lowest digit off a mixed-radix number.
DEVICE u32 digit(u32& number, u32 base) {
  const u32 lowest = number % base;
  number /= base;
  return lowest;
}

// Philox4x32-10.
DEVICE uint4 philox(uint4 c, u32 key0, u32 key1) {
  for (int round = 0; round < 10; round++, key0 += 0x9e3779b9, key1 += 0xbb67ae85) {
    const u64 a = u64(0xd2511f53) * c.x, b = u64(0xcd9e8d57) * c.z;
    c = {u32(b >> 32) ^ c.y ^ key0, u32(b), u32(a >> 32) ^ c.w ^ key1, u32(a)};
  }
  return c;
}

// One site, in THREAD_COLUMNS consecutive layers of the batch. Most columns are one layer.
struct Site {
  u32 index;  // among the sites of its parity, padding included
  u32 at[4];  // x, y, z, t within this rank's box
  const u32* origin;
  u32 parity;
  bool real;  // Padding lanes compute the slice's last site again, since a warp reduces together, and store nothing.
  u32 layer[THREAD_COLUMNS];
  bool awake[THREAD_COLUMNS];  // Likewise a column that rests, or lies beyond the batch.
  const double* scalars[THREAD_COLUMNS];

  // Finds this thread's site. False for a whole warp if it has none, or if its columns rest.
  DEVICE bool enter(const Arguments& a, u32 pass) {
    u32 warp = threadIdx.x / LANES, tile = a.backward ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    // Parities take turns, so that what both read crosses the memory bus once.
    const u32 of_parity = a.first_parity + (tile & (a.parities - 1));
    tile >>= a.parities - 1;
    if (HAS_HALOS) tile = a.tiles[tile];
    // `Tiling::blocks` is the twin of this.
    u32 along = digit(warp, ALONG_WARPS), across = digit(warp, ACROSS_WARPS), t = digit(warp, TIME_WARPS);
    u32 group = digit(warp, COLUMN_WARPS);
    group += COLUMN_WARPS * digit(pass, COLUMN_PASSES);
    t += TIME_WARPS * pass;
    group += COLUMN_WARPS * COLUMN_PASSES * digit(tile, COLUMN_TILES);
    along += ALONG_WARPS * digit(tile, ALONG_TILES);
    across += ACROSS_WARPS * digit(tile, ACROSS_TILES);
    t += TIME_WARPS * TIME_PASSES * digit(tile, TIME_TILES);
    along += ALONG_WARPS * ALONG_TILES * digit(tile, ALONG_SLABS);
    across += ACROSS_WARPS * ACROSS_TILES * digit(tile, ACROSS_SLABS);
    group += COLUMN_WARPS * COLUMN_PASSES * COLUMN_TILES * digit(tile, COLUMN_SLABS);

    const u32 block = along + ROW_BLOCKS * across;
    place(a, of_parity, t, block);
    await_earlier_kernels();
    return along < ROW_BLOCKS && block < SLICE_BLOCKS && t < LT && group * THREAD_COLUMNS < BATCH && wake(a, group);
  }

  // Puts this thread's warp on a block of a time slice.
  DEVICE void place(const Arguments& a, u32 of_parity, u32 t, u32 block) {
    u32 in_slice = block * LANES + threadIdx.x % LANES;
    real = SLICE_SITES % LANES == 0 || in_slice < SLICE_SITES;
    if (!real) in_slice = SLICE_SITES - 1;
    origin = a.origin;
    parity = of_parity;
    index = t * (SLICE_BLOCKS * LANES) + in_slice;
    at[0] = 2 * digit(in_slice, ROW_SITES);
    at[1] = digit(in_slice, LY);
    at[2] = in_slice;
    at[3] = t;
    at[0] += (at[1] + at[2] + at[3] + parity) % 2;
  }

  // Gives it a group of columns. False if they all rest.
  DEVICE bool wake(const Arguments& a, u32 group) {
    bool any = false;
#pragma unroll
    for (u32 c = 0; c < THREAD_COLUMNS; c++) {
      const bool exists = BATCH % THREAD_COLUMNS == 0 || group * THREAD_COLUMNS + c < BATCH;
      layer[c] = exists ? group * THREAD_COLUMNS + c : BATCH - 1;
      scalars[c] = a.scalars + u64(layer[c] / LAYERS) * a.slots;
      any |= awake[c] = exists && (!a.scalars || scalars[c][0] == 0);
    }
    return any;
  }

  // A coordinate in the whole lattice.
  DEVICE u32 global(int axis) const { return at[axis] + (SPLIT >> axis & 1 ? origin[axis] : 0); }

  DEVICE u32 lexicographic() const { return global(0) + WHOLE_X * (global(1) + WHOLE_Y * (global(2) + WHOLE_Z * global(3))); }

  template <int STEPS>
  DEVICE u32 other_layer(u32 c) const {
    return layer[c] / LAYERS * LAYERS + (layer[c] + STEPS % int(LAYERS) + LAYERS) % LAYERS;
  }

  template <int AXIS, bool FORWARD, u32 DEPTH>
  DEVICE bool near_end() const {
    constexpr u32 EXTENT[4] = {WHOLE_X, WHOLE_Y, WHOLE_Z, WHOLE_T};
    return FORWARD ? global(AXIS) + DEPTH >= EXTENT[AXIS] : global(AXIS) < DEPTH;
  }

  // What some steps along an axis add to a coordinate. Beyond a split one a halo serves, and staying is cheapest.
  template <int AXIS, int STEPS>
  DEVICE u32 moved() const {
    constexpr int EXTENT[4] = {LX, LY, LZ, LT};
    constexpr u32 LENGTH = EXTENT[AXIS], AHEAD = (STEPS % EXTENT[AXIS] + LENGTH) % LENGTH;
    if (SPLIT >> AXIS & 1) return at[AXIS] + STEPS < LENGTH ? STEPS : 0;
    return AHEAD == 0 ? 0 : at[AXIS] < LENGTH - AHEAD ? AHEAD : AHEAD - LENGTH;
  }

  // The index of another site, among those of its parity. Sites 2i and 2i + 1 of a row have the same index.
  template <int X, int Y, int Z, int T>
  DEVICE u32 neighbour() const {
    return index + ((at[0] + moved<0, X>()) / 2 - at[0] / 2) + ROW_SITES * (moved<1, Y>() + LY * moved<2, Z>()) +
           SLICE_BLOCKS * LANES * moved<3, T>();
  }
};

// A field is [plane][block]. A plane is one component of one layer.
template <u32 WORDS, u32 VECTOR_WORDS>
DEVICE Record<WORDS, VECTOR_WORDS> in_field(const Arguments& a, u32 field, u32 parity, u32 plane, u32 index) {
  return {a.fields[field][parity], Offset(plane) * BLOCKS * LANES + index, a.textures[field][parity], true};
}
