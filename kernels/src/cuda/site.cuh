// ---- From a thread to its site, and from a site to its neighbours and records.
constexpr u32 LANES = 32;
constexpr u32 ROW_SITES = LX / 2, SLICE_SITES = ROW_SITES * LY * LZ;
constexpr u32 SLICE_BLOCKS = (SLICE_SITES + LANES - 1) / LANES, BLOCKS = SLICE_BLOCKS * LT;

struct Arguments {
  char* fields[MAX_FIELDS][2];
  double constants[MAX_CONSTANTS];
  double* scalars;
  double* partials;
  u32 slots, first_parity, parities;
};

// Splits the lowest digit off a mixed-radix number.
DEVICE u32 digit(u32& number, u32 base) {
  const u32 lowest = number % base;
  number /= base;
  return lowest;
}

struct Site {
  u32 index;  // among the sites of its parity, padding included
  u32 at[4];  // x, y, z, t
  u32 parity, column;
  bool real;  // Padding lanes compute the slice's last site again, since a warp reduces together, and store nothing.
  const double* scalars;

  // Finds this thread's site. False for a whole warp if it has none, or if its column rests.
  DEVICE bool enter(const Arguments& a) {
    u32 warp = threadIdx.x / LANES, tile = blockIdx.x;
    u32 along = digit(warp, ALONG_WARPS), across = digit(warp, ACROSS_WARPS), t = digit(warp, TIME_WARPS);
    column = digit(warp, COLUMN_WARPS) + COLUMN_WARPS * digit(tile, COLUMN_TILES);
    along += ALONG_WARPS * digit(tile, ALONG_TILES);
    across += ACROSS_WARPS * digit(tile, ACROSS_TILES);
    t += TIME_WARPS * digit(tile, TIME_TILES);
    across += ACROSS_WARPS * ACROSS_TILES * digit(tile, SLABS);
    parity = a.first_parity + tile;

    const u32 block = along + ALONG_WARPS * ALONG_TILES * across;
    u32 in_slice = block * LANES + threadIdx.x % LANES;
    real = SLICE_SITES % LANES == 0 || in_slice < SLICE_SITES;
    if (!real) in_slice = SLICE_SITES - 1;
    index = t * (SLICE_BLOCKS * LANES) + in_slice;
    at[0] = 2 * digit(in_slice, ROW_SITES);
    at[1] = digit(in_slice, LY);
    at[2] = in_slice;
    at[3] = t;
    at[0] += (at[1] + at[2] + at[3] + parity) % 2;

    await_earlier_kernels();
    if (block >= SLICE_BLOCKS || t >= LT || column >= COLUMNS) return false;
    scalars = a.scalars + u64(column) * a.slots;
    return !a.scalars || scalars[0] == 0;
  }

  template <int AXIS, bool FORWARD>
  DEVICE bool wraps() const {
    constexpr u32 EXTENT[4] = {LX, LY, LZ, LT};
    return at[AXIS] == (FORWARD ? EXTENT[AXIS] - 1 : 0);
  }

  // The index of the site one step away, among those of the other parity.
  template <int AXIS, bool FORWARD>
  DEVICE u32 neighbour() const {
    constexpr u32 STRIDE[4] = {1, ROW_SITES, ROW_SITES * LY, SLICE_BLOCKS * LANES}, COUNT[4] = {ROW_SITES, LY, LZ, LT};
    // Sites 2i and 2i + 1 of a row have the same index.
    const u32 stride = AXIS == 0 ? at[0] % 2 == FORWARD : STRIDE[AXIS];
    const u32 distance = wraps<AXIS, FORWARD>() ? (1 - COUNT[AXIS]) * STRIDE[AXIS] : stride;
    return FORWARD ? index + distance : index - distance;
  }
};

// A site's words in one field, which is [plane][block][vector][lane]. A plane is one component of one column.
template <u32 WORDS>
struct Record {
  char* field;
  Offset position;  // plane, block and lane

  DEVICE Record(char* field, u32 plane, u32 index) : field(field), position(Offset(plane) * BLOCKS * LANES + index) {}

  // Counting in vectors makes this a shift and two multiply-adds, and `first_word` an immediate.
  template <class Vector>
  DEVICE Vector* vector(u32 first_word) const {
    constexpr u32 BLOCK_VECTORS = 4 * WORDS * LANES / sizeof(Vector);
    const Offset lane_vector = position + position / LANES * (BLOCK_VECTORS - LANES);
    return reinterpret_cast<Vector*>(field) + lane_vector + 4 * first_word * LANES / sizeof(Vector);
  }
};
