// ---- Instructions that only a GPU has.
typedef unsigned u32;
typedef unsigned long long u64;

#define DEVICE __device__ __forceinline__
#define KERNEL(threads, resident) extern "C" __global__ void __launch_bounds__(threads, resident)
#define ARGUMENTS const __grid_constant__ Arguments

// Accesses are volatile so that they stay after `await_earlier_kernels`, and loads of an output before its stores.
#define DEFINE_LOADS(name, policy)                                                         \
  DEVICE uint4 name(const uint4* p) {                                                      \
    uint4 v;                                                                               \
    asm volatile("ld.global" policy ".v4.b32 {%0, %1, %2, %3}, [%4];"                      \
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(p));                   \
    return v;                                                                              \
  }                                                                                        \
  DEVICE uint2 name(const uint2* p) {                                                      \
    uint2 v;                                                                               \
    asm volatile("ld.global" policy ".v2.b32 {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : "l"(p)); \
    return v;                                                                              \
  }                                                                                        \
  DEVICE u32 name(const u32* p) {                                                          \
    u32 v;                                                                                 \
    asm volatile("ld.global" policy ".b32 %0, [%1];" : "=r"(v) : "l"(p));                  \
    return v;                                                                              \
  }

#define DEFINE_STORES(name, policy)                                                        \
  DEVICE void name(uint4* p, uint4 v) {                                                    \
    asm volatile("st.global" policy ".v4.b32 [%0], {%1, %2, %3, %4};"                      \
                 :: "l"(p), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w));                       \
  }                                                                                        \
  DEVICE void name(uint2* p, uint2 v) {                                                    \
    asm volatile("st.global" policy ".v2.b32 [%0], {%1, %2};" :: "l"(p), "r"(v.x), "r"(v.y)); \
  }                                                                                        \
  DEVICE void name(u32* p, u32 v) { asm volatile("st.global" policy ".b32 [%0], %1;" :: "l"(p), "r"(v)); }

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
