// ---- From a position to the addresses of its record.
constexpr u32 LANES = 32;

// A site's words in a buffer of [block][vector][lane].
template <u32 WORDS, u32 VECTOR_WORDS>
struct Record {
  char* buffer;
  Offset position;  // block and lane
  u64 texture;
  bool has_texture;

  // Counting in vectors makes this a shift and two multiply-adds, and `first_word` an immediate.
  template <class Vector>
  DEVICE Address<Vector> vector(u32 first_word) const {
    constexpr u32 BLOCK_VECTORS = 4 * WORDS * LANES / sizeof(Vector);
    const Offset lane = position + position / LANES * (BLOCK_VECTORS - LANES);
    const u32 first = 4 * first_word * LANES / sizeof(Vector);
    const bool is_texel = has_texture && sizeof(Vector) == 4 * VECTOR_WORDS;
    return {reinterpret_cast<Vector*>(buffer) + lane + first, is_texel, texture, u32(lane) + first};
  }
};

// A halo is [block][plane], so that each segment is one message.
template <u32 WORDS, u32 VECTOR_WORDS, u32 PLANES>
DEVICE Record<WORDS, VECTOR_WORDS> in_halo(char* halo, u32 plane, u32 slot) {
  return {halo, (Offset(slot / LANES) * PLANES + plane) * LANES + slot % LANES, 0, false};
}
