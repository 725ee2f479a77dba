// From a gauge file to a pion correlator: pion FILE KAPPA DEVICE
#include <quarkstream.h>
#include <stdio.h>
#include <stdlib.h>

static qs_error error;

static void check(qs_status status) {
  if (status == QS_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(1);
}

int main(int argc, char **argv) {
  if (argc != 4) return fprintf(stderr, "usage: %s FILE KAPPA auto|cpu|gpu\n", argv[0]), 2;

  qs_device *device;
  qs_gauge *gauge;
  int dims[4];
  check(qs_device_open(argv[3], &device, &error));
  check(qs_gauge_load(device, argv[1], &gauge, &error));
  check(qs_gauge_dims(gauge, dims, &error));

  qs_order order;
  qs_layout *layout;
  check(qs_order_init(&order, sizeof order, QS_PRESET_NATIVE, &error));
  check(qs_layout_create(device, dims, &order, &layout, &error));

  qs_dirac_params wilson;
  qs_dirac *dirac;
  check(qs_dirac_params_init(&wilson, sizeof wilson, QS_WILSON, &error));
  wilson.kappa = atof(argv[2]);
  check(qs_dirac_create(layout, gauge, &wilson, &dirac, &error));

  // Twelve point sources at the origin, as [column][t][z][y][x][spin][colour][re, im]. The solutions replace them.
  const size_t slice = (size_t)24 * dims[0] * dims[1] * dims[2], column = slice * dims[3];
  double *quarks = (double *)calloc(12 * column, sizeof(double));
  if (!quarks) return perror("calloc"), 1;
  for (size_t c = 0; c < 12; c++) quarks[c * column + 2 * c] = 1;
  const qs_array array = {quarks, 12 * column * sizeof(double), QS_HOST, NULL};

  qs_solve_params solve;
  check(qs_solve_params_init(&solve, sizeof solve, dirac, 1e-10, &error));
  check(qs_solve(dirac, &solve, 1, &array, &array, NULL, &error));

  for (int t = 0; t < dims[3]; t++) {
    double sum = 0;
    for (size_t c = 0; c < 12; c++)
      for (const double *x = quarks + c * column + t * slice, *end = x + slice; x < end; x++) sum += *x * *x;
    printf("%d %.10e\n", t, sum);
  }

  free(quarks);
  qs_dirac_free(dirac);
  qs_layout_free(layout);
  qs_gauge_free(gauge);
  qs_device_free(device);
  return 0;
}
