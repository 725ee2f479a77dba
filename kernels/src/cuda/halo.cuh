// ---- Reading beyond this rank's box. `Halo::slot` is the twin of `beyond`.
struct Beyond {
  bool outside;
  u32 slot;
};

// Where a shift ends in a halo.
template <u32 HALO, int X, int Y, int Z, int T>
DEVICE Beyond beyond(const Site& site) {
  constexpr int SHIFT[4] = {X, Y, Z, T}, EXTENT[4] = {LX, LY, LZ, LT};
  constexpr u32 CROSSED = SPLIT & ((X != 0) | (Y != 0) << 1 | (Z != 0) << 2 | (T != 0) << 3);
  u32 segment = 0, index = 0;
  bool outside = false;
#pragma unroll
  for (int axis = 3; axis >= 0; axis--) {
    const int to = site.at[axis] + SHIFT[axis], last = EXTENT[axis] - 1;
    int overshoot = !(CROSSED >> axis & 1) ? 0 : to > last ? to - last : to < 0 ? to : 0;
    outside |= overshoot != 0;
    // One step can leave the box in only one way, which makes its segment a constant.
    if (CROSSED == 1 << axis && SHIFT[axis] * SHIFT[axis] == 1) overshoot = SHIFT[axis];
    segment = segment << 8 | overshoot & 0xff;
    if (overshoot == 0) index = index * EXTENT[axis] + (SHIFT[axis] == 0 ? to : (to + 128 * EXTENT[axis]) % EXTENT[axis]);
  }
  return {outside, first_slot(HALO, segment) + index / 2};
}

template <class Vector>
DEVICE Vector load_halo(Beyond beyond, Address<Vector> at) {
  return beyond.outside ? *at.pointer : Vector{};
}
