// What an RHMC step of a code like MILC asks for: its own links and grid of ranks, and many shifts on the even sites.
// Run it on an even number of ranks: mpirun -n 4 ranks DEVICE
#include <math.h>
#include <mpi.h>
#include <quarkstream.h>
#include <stdio.h>
#include <stdlib.h>

enum { SITES = 4 * 4 * 4 * 4, REALS = SITES / 2 * 3 * 2, SHIFTS = 3 };

static qs_error error;

static void check(qs_status status) {
  if (status == QS_OK) return;
  fprintf(stderr, "%s\n", error.message);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // This program numbers its ranks with t fastest, and gives each a box of 4^4.
  const int grid[4] = {1, 1, ranks / 2, 2}, place[4] = {0, 0, rank / 2, rank % 2}, dims[4] = {4, 4, 2 * ranks, 8};
  const char *choice = argc > 1 ? argv[1] : "auto";
  qs_device *device;
  check(qs_device_open_mpi(choice, MPI_Comm_c2f(MPI_COMM_WORLD), grid, place, QS_TRANSPORT_AUTO, &device, &error));

  qs_order order;
  qs_layout *layout;
  int origin[4], extents[4];
  check(qs_order_init(&order, sizeof order, QS_PRESET_MILC, &error));
  check(qs_layout_create(device, dims, &order, &layout, &error));
  check(qs_layout_box(layout, origin, extents, &error));

  // Each link is a diagonal matrix of SU(3).
  static double links[SITES][4][3][3][2], b[REALS], x[SHIFTS][REALS], product[REALS];
  srand(1 + rank);
  for (int i = 0; i < 4 * SITES; i++) {
    const double angle = (double)rand() / RAND_MAX;
    for (int c = 0; c < 3; c++) {
      links[i / 4][i % 4][c][c][0] = cos((c - 1) * angle);
      links[i / 4][i % 4][c][c][1] = sin((c - 1) * angle);
    }
  }
  for (int i = 0; i < REALS; i++) b[i] = (double)rand() / RAND_MAX - 0.5;

  qs_gauge *gauge;
  qs_dirac_params hisq;
  qs_dirac *dirac;
  check(qs_gauge_import(layout, 1, &(qs_array){.data = links, .bytes = sizeof links}, &gauge, &error));
  check(qs_dirac_params_init(&hisq, sizeof hisq, QS_HISQ, &error));
  hisq.mass = 0.05;
  check(qs_dirac_create(layout, gauge, &hisq, &dirac, &error));

  // (4 m^2 - D^2 + shift) x = b.
  const double shifts[SHIFTS] = {0, 0.1, 2};
  const qs_array source = {.data = b, .bytes = sizeof b}, out = {.data = product, .bytes = sizeof product};
  qs_array solutions[SHIFTS];
  for (int s = 0; s < SHIFTS; s++) solutions[s] = (qs_array){.data = x[s], .bytes = sizeof x[s]};
  qs_solve_params solve;
  check(qs_solve_params_init(&solve, sizeof solve, dirac, 1e-11, &error));
  solve.sites = QS_EVEN;
  check(qs_solve_shifts(dirac, &solve, SHIFTS, shifts, 1, solutions, &source, NULL, &error));

  int wrong = origin[2] != 4 * place[2] || origin[3] != 4 * place[3];
  for (int s = 0; s < SHIFTS; s++) {
    check(qs_dirac_apply(dirac, QS_DIRAC, QS_EVEN, 1, &out, &solutions[s], &error));
    for (int i = 0; i < REALS; i++) wrong |= !(fabs(product[i] + shifts[s] * x[s][i] - b[i]) < 1e-9);
  }
  if (rank == 0 || wrong) printf("%s: the shifts are %s\n", qs_device_name(device), wrong ? "wrong" : "solved");

  // Ranks that disagree all get an error.
  hisq.mass += rank;
  wrong |= qs_dirac_update(dirac, gauge, &hisq, NULL) != QS_ERROR_RANKS;
  solve.max_iterations += rank;
  wrong |= qs_solve(dirac, &solve, 1, &out, &source, NULL, NULL) != QS_ERROR_RANKS;

  qs_dirac_free(dirac);
  qs_gauge_free(gauge);
  qs_layout_free(layout);
  qs_device_free(device);
  MPI_Finalize();
  return wrong;
}
