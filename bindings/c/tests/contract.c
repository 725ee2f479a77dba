// What the header promises beside the physics: statuses, messages, sizes, handles and reports.
#define _DEFAULT_SOURCE
#include "common.h"
#include <sys/mman.h>

enum { V = 4 * 4 * 4 * 4 };
static const int dims[4] = {4, 4, 4, 4};
static double links[V][4][9][2], b[2][V * 24], x[2][V * 24], y[2][V * 24];

static qs_device *device;
static qs_order order;
static qs_layout *layout;
static qs_gauge *gauge;
static qs_dirac_params wilson;
static qs_dirac *dirac;
static qs_solve_params solve;

static qs_gauge *new_gauge(void) {
  qs_gauge *made;
  for (int i = 0; i < V * 36; i++) {
    links[i / 36][i / 9 % 4][i % 9][0] = (i % 9 % 4 == 0) + 0.1 * noise();
    links[i / 36][i / 9 % 4][i % 9][1] = 0.1 * noise();
  }
  OK(qs_gauge_import(layout, 1, HOST(links), &made, &error));
  return made;
}

static void wrong_arguments_are_errors(void) {
  qs_device *no_device = device;
  qs_layout *no_layout;
  qs_gauge *no_gauge;
  qs_dirac *no_dirac;
  const qs_status wrong = QS_ERROR_ARGUMENT;
  FAILS(qs_device_open("tpu", &no_device, &error), wrong, "use auto, cpu");
  REQUIRE(no_device == NULL && qs_device_name(NULL) == NULL);
  REQUIRE(qs_device_open(NULL, &no_device, NULL) == wrong);
  FAILS(qs_device_open("cpu", NULL, &error), wrong, "`device` is null");
  FAILS(qs_device_open("gpu:999", &no_device, &error), QS_ERROR_DEVICE, "GPU");
  FAILS(qs_device_open_mpi("cpu", 0, NULL, NULL, QS_TRANSPORT_AUTO, &no_device, &error), QS_ERROR_RANKS, "MPI");
  FAILS(qs_gauge_load(device, "absent.lime", &no_gauge, &error), QS_ERROR_FILE, "absent.lime");

  qs_order other = order;
  FAILS(qs_order_init(&other, sizeof other - 8, QS_PRESET_QDP, &error), wrong, "size of `order`");
  FAILS(qs_order_init(&other, sizeof other, -1, &error), wrong, "`preset` is -1");
  FAILS(qs_layout_create(device, (int[]){4, 4, 5, 4}, &order, &no_layout, &error), wrong, "z extent");
  FAILS(qs_layout_create(device, (int[]){4, -4, 4, 4}, &order, &no_layout, &error), wrong, "negative");
  FAILS(qs_layout_create(device, NULL, &order, &no_layout, &error), wrong, "`dims` is null");
  other.size++;
  FAILS(qs_layout_create(device, dims, &other, &no_layout, &error), wrong, "size of `order`");
  OK(qs_order_init(&other, sizeof other, QS_PRESET_OPENQCD, &error));
  FAILS(qs_layout_create(device, dims, &other, &no_layout, &error), wrong, "`table` is null");

  OK(qs_order_init(&other, sizeof other, QS_PRESET_MILC_STAGGERED, &error));
  OK(qs_layout_create(device, dims, &other, &no_layout, &error));
  qs_dirac_params params = wilson;
  params.boundaries[3] = QS_PERIODIC;
  FAILS(qs_dirac_create(no_layout, gauge, &params, &no_dirac, &error), wrong, "its links hold them");
  qs_layout_free(no_layout);
  params.angles[0] = 1;
  FAILS(qs_dirac_create(layout, gauge, &params, &no_dirac, &error), wrong, "QS_TWISTED");
  params = wilson;
  REQUIRE(params.c_f[0] == 1 && params.c_f[1] == 1 && params.u0 == 1);
  params.kappa = 0.1;
  FAILS(qs_dirac_create(layout, gauge, &params, &no_dirac, &error), wrong, "not both");
  params.action = QS_DOMAIN_WALL;
  FAILS(qs_dirac_create(layout, gauge, &params, &no_dirac, &error), wrong, "`coefficients` is null");
  FAILS(qs_dirac_create(layout, NULL, &wilson, &no_dirac, &error), wrong, "`gauge` is null");
  FAILS(qs_dirac_create(layout, gauge, NULL, &no_dirac, &error), wrong, "`params` is null");

  FAILS(qs_dirac_apply(NULL, QS_DIRAC, QS_ALL, 1, HOST(x), HOST(b), &error), wrong, "`dirac` is null");
  FAILS(qs_dirac_apply(dirac, 4, QS_ALL, 1, HOST(x), HOST(b), &error), wrong, "`operation` is 4");
  FAILS(qs_dirac_apply(dirac, QS_DIRAC, QS_ALL, 1, NULL, HOST(b), &error), wrong, "`out` is null");
  FAILS(qs_dirac_apply(dirac, QS_DIRAC, QS_ALL, 0, HOST(x), HOST(b), &error), wrong, "0 bytes");
  FAILS(qs_dirac_apply(dirac, QS_DIRAC, QS_ALL, 1, HOST(x[0]), HOST(b), &error), wrong, "98304 are needed");
  FAILS(qs_dirac_apply(dirac, QS_DIRAC, QS_ALL, 1, HOST(x), &(qs_array){.bytes = sizeof b}, &error), wrong, "not null");
  FAILS(qs_gauge_import(layout, 1, HOST(b), &no_gauge, &error), wrong, "a multiple of 147456");

  qs_solve_params unknown = solve;
  unknown.inner = "float5";
  FAILS(qs_solve(dirac, &unknown, 1, HOST(x), HOST(b), NULL, &error), wrong, "float5");
  FAILS(qs_solve(dirac, &solve, 1, HOST(x), HOST(b), &(qs_report){.size = 8}, &error), wrong, "size of `report`");
  FAILS(qs_solve_shifts(dirac, &solve, 0, b[0], 1, HOST(x), HOST(b), NULL, &error), wrong, "number of shifts");
  qs_dirac_free(NULL), qs_gauge_free(NULL), qs_layout_free(NULL), qs_device_free(NULL);
}

static void too_little_memory_is_an_error(void) {
  // Links of 1.2 TB, which take no memory as long as they are only mapped.
  qs_layout *huge;
  qs_gauge *no_gauge;
  size_t available, least;
  const size_t bytes = (size_t)576 << 31;
  void *zeros = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(zeros != MAP_FAILED);
  OK(qs_layout_create(device, (int[]){256, 256, 256, 128}, &order, &huge, &error));
  const qs_array array = {.data = zeros, .bytes = bytes};
  FAILS(qs_gauge_import(huge, 1, &array, &no_gauge, &error), QS_ERROR_MEMORY, "memory");
  qs_layout_free(huge);
  munmap(zeros, bytes);
  OK(qs_device_available_bytes(device, &available, &error));
  OK(qs_solve_least_bytes(dirac, &solve, &least, &error));
  REQUIRE(24 * sizeof b[0] < least && least < available);
}

static void solves_report_and_start_from_guesses(void) {
  qs_report report = {.size = sizeof report};
  qs_solve_params params = solve;
  params.max_iterations = 1, params.polynomial = 0;
  FAILS(qs_solve(dirac, &params, 1, HOST(x), HOST(b), &report, &error), QS_ERROR_NOT_CONVERGED, "iteration limit");
  OK(qs_dirac_apply(dirac, QS_DIRAC, QS_ALL, 1, HOST(y), HOST(x), &error));
  const double worst = fmax(distance(y[0], b[0], sizeof *b), distance(y[1], b[1], sizeof *b));
  REQUIRE(report.iterations == 1 && fabs(worst / report.true_residual - 1) < 1e-9);

  const qs_array columns[2] = {*HOST(b[0]), *HOST(b[1])}, solutions[2] = {*HOST(x[0]), *HOST(x[1])};
  params = solve, params.method = QS_GCR, params.restart = 8, params.inner = "short4";
  OK(qs_solve(dirac, &params, 2, solutions, columns, &report, &error));
  OK(qs_dirac_apply(dirac, QS_DIRAC, QS_ALL, 1, HOST(y), HOST(x), &error));
  REQUIRE(report.iterations > 1 && report.seconds > 0 && report.true_residual <= 1e-10);
  REQUIRE(distance(y, b, sizeof b) <= 1e-10);

  OK(qs_dirac_release(dirac, &error));
  params.guess = 1, params.tolerance = 1e-9;
  OK(qs_solve(dirac, &params, 2, solutions, columns, &report, &error));
  REQUIRE(report.iterations == 0);
}

static void each_shift_has_its_report(void) {
  const double shifts[2] = {30, 0.5};
  const qs_array solutions[2] = {*HOST(x[0]), *HOST(x[1])};
  qs_report reports[2] = {{.size = sizeof *reports}, {.size = sizeof *reports}};
  OK(qs_solve_shifts(dirac, &solve, 2, shifts, 1, solutions, HOST(b[0]), reports, &error));
  OK(qs_dirac_apply(dirac, QS_DIRAC, QS_ALL, 1, HOST(y), HOST(x), &error));
  OK(qs_dirac_apply(dirac, QS_DIRAC_DAGGER, QS_ALL, 1, HOST(y), HOST(y), &error));
  for (int s = 0; s < 2; s++) {
    for (int i = 0; i < V * 24; i++) y[s][i] += shifts[s] * x[s][i];
    REQUIRE(fabs(distance(y[s], b[0], sizeof b[0]) - reports[s].true_residual) < 1e-14);
    REQUIRE(reports[s].true_residual <= 1e-10);
  }
}

// Even sites come first, so M = 4 + m - D / 2 can be put together from the hops onto each parity.
static void hops_act_on_the_other_parity(void) {
  size_t half;
  OK(qs_dirac_column_bytes(dirac, QS_ODD, &half, &error));
  REQUIRE(2 * half == sizeof b[0]);
  for (int dagger = 0; dagger < 2; dagger++) {
    for (int parity = QS_EVEN; parity <= QS_ODD; parity++) {
      const qs_array out = {.data = x[0] + parity * V * 12, .bytes = half};
      const qs_array in = {.data = b[0] + !parity * V * 12, .bytes = half};
      OK(qs_dirac_apply(dirac, dagger ? QS_HOP_DAGGER : QS_HOP, parity, 1, &out, &in, &error));
    }
    for (int i = 0; i < V * 24; i++) x[0][i] = (4 + wilson.mass) * b[0][i] - x[0][i] / 2;
    OK(qs_dirac_apply(dirac, dagger ? QS_DIRAC_DAGGER : QS_DIRAC, QS_ALL, 1, HOST(y[0]), HOST(b[0]), &error));
    REQUIRE(distance(x[0], y[0], sizeof x[0]) < 1e-15);
  }
}

static void floats_give_what_doubles_do(void) {
  static float singles[V * 24];
  qs_order in_floats = order;
  qs_layout *float_layout;
  qs_dirac *float_dirac;
  in_floats.precision = QS_F32;
  OK(qs_layout_create(device, dims, &in_floats, &float_layout, &error));
  OK(qs_dirac_create(float_layout, gauge, &wilson, &float_dirac, &error));
  qs_layout_free(float_layout);
  for (int i = 0; i < V * 24; i++) singles[i] = (float)b[0][i];
  OK(qs_dirac_apply(float_dirac, QS_DIRAC, QS_ALL, 1, HOST(singles), HOST(singles), &error));
  OK(qs_dirac_apply(dirac, QS_DIRAC, QS_ALL, 1, HOST(y[0]), HOST(b[0]), &error));
  for (int i = 0; i < V * 24; i++) x[0][i] = singles[i];
  REQUIRE(distance(x[0], y[0], sizeof x[0]) < 1e-7);
  qs_dirac_free(float_dirac);
}

// The arrays are two layers, or eight staggered columns.
static void an_update_makes_what_a_new_operator_is(void) {
  static double exported[V][4][9][2];
  qs_gauge *next = new_gauge();
  OK(qs_gauge_export(layout, next, 1, HOST(exported), &error));
  REQUIRE(memcmp(exported, links, sizeof links) == 0);
  const int actions[] = {QS_DOUBLET, QS_ASQTAD, QS_DOMAIN_WALL, QS_WILSON};
  for (int i = 0; i < 4; i++) {
    qs_dirac *fresh;
    qs_dirac_params params = wilson;
    params.action = actions[i], params.epsilon = i == 0 ? 0.1 : 0, params.u0 = 0.9, params.m5 = 1.4, params.ls = 2;
    params.coefficients = (double[]){1.5, 0.5, 1.5, 0.5};
    OK(qs_dirac_update(dirac, next, &params, &error));
    OK(qs_dirac_create(layout, next, &params, &fresh, &error));
    params.mass = NAN;
    FAILS(qs_dirac_update(dirac, gauge, &params, &error), QS_ERROR_ARGUMENT, "mass");
    OK(qs_solve_params_init(&solve, sizeof solve, dirac, 1e-10, &error));
    OK(qs_solve(dirac, &solve, 1, HOST(x), HOST(b), NULL, &error));
    OK(qs_dirac_apply(fresh, QS_DIRAC, QS_ALL, 1, HOST(y), HOST(x), &error));
    REQUIRE(distance(y, b, sizeof b) <= 1e-10);
    qs_dirac_free(fresh);
  }
  qs_gauge_free(next);
}

int main(int argc, char **argv) {
  OK(qs_device_open(argc > 1 ? argv[1] : "cpu", &device, &error));
  OK(qs_order_init(&order, sizeof order, QS_PRESET_NATIVE, &error));
  order.sites = QS_SITES_EVEN_ODD;
  OK(qs_layout_create(device, dims, &order, &layout, &error));
  gauge = new_gauge();
  OK(qs_dirac_params_init(&wilson, sizeof wilson, QS_WILSON, &error));
  wilson.mass = 0.5;
  OK(qs_dirac_create(layout, gauge, &wilson, &dirac, &error));
  OK(qs_solve_params_init(&solve, sizeof solve, dirac, 1e-10, &error));
  for (int i = 0; i < 2 * V * 24; i++) b[i % 2][i / 2] = noise();

  wrong_arguments_are_errors();
  too_little_memory_is_an_error();
  solves_report_and_start_from_guesses();
  each_shift_has_its_report();
  hops_act_on_the_other_parity();
  floats_give_what_doubles_do();
  an_update_makes_what_a_new_operator_is();

  printf("quarkstream %s keeps its contract on the %s\n", qs_version(), qs_device_name(device));
  qs_device_free(device), qs_layout_free(layout), qs_gauge_free(gauge), qs_dirac_free(dirac);
  return 0;
}
