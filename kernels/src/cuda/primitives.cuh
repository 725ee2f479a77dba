// ---- Instructions that only a GPU has.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;

#define DEVICE __device__ __forceinline__
#define KERNEL(threads, resident) extern "C" __global__ void __launch_bounds__(threads, resident)
#define ARGUMENTS const __grid_constant__ Arguments

// Where a vector is, for a load or a store and for a texture fetch.
template <class Vector>
struct Address {
  Vector* pointer;
  bool is_texel;
  u64 texture;
  u32 index;
};

#define L2_POLICY(priority) [] { u64 p; asm("createpolicy.fractional." priority ".b64 %0;" : "=l"(p)); return p; }()

template <class Vector>
DEVICE Vector fetch(u64 texture, u32 index) {
  uint4 v;
  asm volatile("tex.1d.v4.u32.s32 {%0, %1, %2, %3}, [%4, {%5}];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(texture), "r"(index));
  if constexpr (sizeof(Vector) == 16) return v;
  else if constexpr (sizeof(Vector) == 8) return {v.x, v.y};
  else return v.x;
}

// From sm_90 on a kernel is launched while the one before it drains. Every thread must pass here before it touches
// memory or exits; then the next kernel may be launched in turn.
DEVICE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

DEVICE double max_or_nan(double a, double b) { return a > b || a != a ? a : b; }

DEVICE float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

DEVICE double from_lane(double value, u32 distance) { return __shfl_xor_sync(~0u, value, distance); }

// Two fp16 numbers in a word. NVRTC's wheels have no cuda_fp16.h.
template <int HIGH>
DEVICE u16 half_bits(u32 word) {
  u16 halves[2];
  asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(word));
  return halves[HIGH];
}
DEVICE u32 join(u16 low, u16 high) { u32 word; asm("mov.b32 %0, {%1, %2};" : "=r"(word) : "h"(low), "h"(high)); return word; }
DEVICE float widen(u16 half) { float real; asm("cvt.f32.f16 %0, %1;" : "=f"(real) : "h"(half)); return real; }
DEVICE u32 narrow(float low, float high) {
  u32 word;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(low), "f"(high));
#else
  asm("{.reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}" : "=r"(word) : "f"(low), "f"(high));
#endif
  return word;
}

// The same real of two columns, in fp16.
struct Pair { u32 bits; };
DEVICE Pair operator-(Pair a) { asm("neg.f16x2 %0, %0;" : "+r"(a.bits)); return a; }
DEVICE Pair operator+(Pair a, Pair b) { asm("add.rn.f16x2 %0, %0, %1;" : "+r"(a.bits) : "r"(b.bits)); return a; }
DEVICE Pair operator-(Pair a, Pair b) { asm("sub.rn.f16x2 %0, %0, %1;" : "+r"(a.bits) : "r"(b.bits)); return a; }
DEVICE Pair operator*(Pair a, Pair b) { asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(a.bits) : "r"(b.bits)); return a; }
DEVICE Pair fma(Pair a, Pair b, Pair c) {
  asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a.bits) : "r"(b.bits), "r"(c.bits));
  return a;
}
