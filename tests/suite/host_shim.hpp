// Stands in for the GPU's primitives, so that a generated stencil runs as host C++, one thread after another.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <ucontext.h>
using std::fabs, std::fma, std::sqrt;

typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
struct alignas(16) uint4 { u32 x, y, z, w; };
struct alignas(8) uint2 { u32 x, y; };
static struct { u32 x; } threadIdx, blockIdx, gridDim;

#define DEVICE inline
#define KERNEL(threads, resident) static void
#define ARGUMENTS const Arguments&
template <class T> struct Address { T* pointer; bool is_texel; u64 texture; u32 index; };
template <class T> T load_link(Address<T> at) { return *at.pointer; }
template <class T> T load_matrix(Address<T> at) { return *at.pointer; }
template <class T> T load_neighbour(Address<T> at) { return *at.pointer; }
template <class T> T load_operand(Address<T> at) { return *at.pointer; }
template <class T> T load_output(Address<T> at) { return *at.pointer; }
template <class T> void store(Address<T> at, T v) { *at.pointer = v; }
#define __shared__ static

template <class To, class From> To bits(From from) { To to; std::memcpy(&to, &from, sizeof to); return to; }
inline float __uint_as_float(u32 word) { return bits<float>(word); }
inline u32 __float_as_uint(float real) { return bits<u32>(real); }
inline double __hiloint2double(u32 high, u32 low) { return bits<double>(u64(high) << 32 | low); }
inline u32 __double2loint(double real) { return bits<u64>(real); }
inline u32 __double2hiint(double real) { return bits<u64>(real) >> 32; }
inline u32 __byte_perm(u32 a, u32 b, u32 selector) {
  u32 picked = 0;
  for (int i = 0; i < 4; i++) picked |= u32((u64(b) << 32 | a) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return picked;
}
inline u32 __funnelshift_r(u32 low, u32 high, u32 bits) { return (u64(high) << 32 | low) >> bits; }
template <class T> T max_or_nan(T a, T b) { return a > b || a != a ? a : b; }
inline void await_earlier_kernels() {}

template <int HIGH> u16 half_bits(u32 word) { return word >> 16 * HIGH; }
inline u32 join(u16 low, u16 high) { return u32(high) << 16 | low; }
inline float widen(u16 half) { return bits<_Float16>(half); }
inline u32 narrow(double low, double high) { return join(bits<u16>(_Float16(low)), bits<u16>(_Float16(high))); }
struct Pair { u32 bits; };
inline Pair fma(Pair a, Pair b, Pair c) {
  auto half = [&](int shift) { return double(widen(a.bits >> shift)) * widen(b.bits >> shift) + widen(c.bits >> shift); };
  return {narrow(half(0), half(16))};
}
inline Pair operator-(Pair a) { return {a.bits ^ 0x80008000}; }
inline Pair operator+(Pair a, Pair b) { return fma(a, {0x3c003c00}, b); }
inline Pair operator-(Pair a, Pair b) { return a + -b; }
inline Pair operator*(Pair a, Pair b) { return fma(a, b, {0x80008000}); }

// Threads take turns, each on a stack of its own, and a barrier passes the turn on. Lanes cannot work together.
static ucontext_t scheduler, threads[1024];
static bool finished[1024];
static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }
inline double from_lane(double, u32) { std::abort(); }

static void run_block(u32 count, void (*body)()) {
  static char stacks[1024][1 << 17];
  for (u32 i = 0; i < count; i++) {
    getcontext(&threads[i]);
    threads[i].uc_stack = {stacks[i], 0, sizeof stacks[i]}, threads[i].uc_link = &scheduler, finished[i] = false;
    makecontext(&threads[i], body, 0);
  }
  while (std::count(finished, finished + count, false)) {
    for (threadIdx.x = 0; threadIdx.x < count; threadIdx.x++) {
      if (!finished[threadIdx.x]) swapcontext(&scheduler, &threads[threadIdx.x]);
    }
  }
}

#define DEFINE_RUN(kernel)                                                  \
  extern "C" void run(const Arguments* given, u32 grid, u32 count) {        \
    static const Arguments* a;                                              \
    a = given;                                                              \
    for (blockIdx.x = 0, gridDim.x = grid; blockIdx.x < grid; blockIdx.x++) \
      run_block(count, [] { kernel(*a), finished[threadIdx.x] = true; });   \
  }
