// What the interface adds to a Wilson propagator and to one application: speed FILE KAPPA DEVICE
// On a GPU it also uses arrays there, on a stream of its own, and fails unless they give the same bits.
#define _POSIX_C_SOURCE 199309L
#include "../tests/common.h"
#include <dlfcn.h>
#include <time.h>

// The few calls of CUDA's driver that are needed, so that this builds without a toolkit. Each returns 0 for success.
static int (*allocate)(void **, size_t), (*create_stream)(void **, unsigned), (*await_stream)(void *);
static int (*copy)(void *to, const void *from, size_t, void *stream);

static void open_driver(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  REQUIRE(driver != NULL);
  *(void **)&allocate = dlsym(driver, "cuMemAlloc_v2");
  *(void **)&create_stream = dlsym(driver, "cuStreamCreate");
  *(void **)&await_stream = dlsym(driver, "cuStreamSynchronize");
  *(void **)&copy = dlsym(driver, "cuMemcpyAsync");
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void measure(const char *name, qs_dirac *dirac, qs_array x, qs_array b) {
  qs_solve_params solve;
  qs_report report = {.size = sizeof report};
  OK(qs_solve_params_init(&solve, sizeof solve, dirac, 1e-10, &error));
  double seconds = 0;
  for (int round = 0; round < 2; round++) {
    const double start = now();
    OK(qs_solve(dirac, &solve, 1, &x, &b, &report, &error));
    if (x.location == QS_GPU) REQUIRE(!await_stream(x.stream));
    seconds = now() - start;
  }
  const double extra = seconds - report.seconds, percent = 100 * extra / report.seconds;
  printf("%s: the solver %.4f s, the call %.4f s more (%.1f%%)\n", name, report.seconds, extra, percent);

  double least = INFINITY;
  b.bytes /= 12;
  for (double end = now() + 0.5, calls = 0; calls < 3 || now() < end; calls++) {
    const double start = now();
    OK(qs_dirac_apply(dirac, QS_DIRAC, QS_ALL, 1, &b, &b, &error));
    if (b.location == QS_GPU) REQUIRE(!await_stream(b.stream));
    least = fmin(least, now() - start);
  }
  printf("%s: one application to one column %.1f us\n", name, 1e6 * least);
}

int main(int argc, char **argv) {
  if (argc != 4) return fprintf(stderr, "usage: %s FILE KAPPA cpu|gpu\n", argv[0]), 2;
  qs_device *device;
  qs_gauge *gauge;
  qs_order order;
  qs_layout *layout;
  qs_dirac_params wilson;
  qs_dirac *dirac;
  int dims[4];
  size_t column;
  OK(qs_device_open(argv[3], &device, &error));
  OK(qs_gauge_load(device, argv[1], &gauge, &error));
  OK(qs_gauge_dims(gauge, dims, &error));
  OK(qs_order_init(&order, sizeof order, QS_PRESET_NATIVE, &error));
  OK(qs_layout_create(device, dims, &order, &layout, &error));
  OK(qs_dirac_params_init(&wilson, sizeof wilson, QS_WILSON, &error));
  wilson.kappa = atof(argv[2]);
  OK(qs_dirac_create(layout, gauge, &wilson, &dirac, &error));
  OK(qs_dirac_column_bytes(dirac, QS_ALL, &column, &error));

  const size_t bytes = 12 * column;
  double *b = malloc(bytes), *x = malloc(bytes);
  REQUIRE(b && x);
  memset(b, 0, bytes);
  for (size_t c = 0; c < 12; c++) b[c * column / sizeof *b + 2 * c] = 1;
  printf("%s\n", qs_device_name(device));
  if (strncmp(qs_device_name(device), "gpu", 3) != 0) {
    measure("host arrays", dirac, (qs_array){.data = x, .bytes = bytes}, (qs_array){.data = b, .bytes = bytes});
    return 0;
  }

  // The library has made the GPU's primary context current. The flag makes the stream non-blocking.
  qs_array gpu_b = {.bytes = bytes, .location = QS_GPU}, gpu_x;
  open_driver();
  REQUIRE(!create_stream(&gpu_b.stream, 1));
  gpu_x = gpu_b;
  REQUIRE(!allocate(&gpu_b.data, bytes) && !allocate(&gpu_x.data, bytes));
  for (int round = 0; round < 2; round++) {
    const double start = now();
    REQUIRE(!copy(gpu_b.data, b, bytes, gpu_b.stream) && !copy(x, gpu_b.data, bytes, gpu_b.stream));
    REQUIRE(!await_stream(gpu_b.stream));
    if (round) printf("the bare transfer there and back: %.4f s\n", now() - start);
  }
  measure("host arrays", dirac, (qs_array){.data = x, .bytes = bytes}, (qs_array){.data = b, .bytes = bytes});
  measure("GPU arrays", dirac, gpu_x, gpu_b);
  REQUIRE(!copy(b, gpu_x.data, bytes, gpu_x.stream) && !await_stream(gpu_x.stream));
  REQUIRE(memcmp(b, x, bytes) == 0);
  return 0;
}
