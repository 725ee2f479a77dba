// quarkstream: lattice QCD operators and solvers. Generated from bindings/c/src; do not edit.
//
// - A function that can fail returns a qs_status. Its last argument, which may be null, receives a message.
// - Other pointers must not be null unless that is said, and must point to as much as their type or count says.
// - A struct that starts with `size` must have its sizeof there. The _init functions see to that.
// - Handles may be freed in any order. One thread at a time may use a handle, and the handles made from it.
// - Axes run x, y, z, t. Under MPI, every rank makes the same calls in the same order.

#ifndef QUARKSTREAM_H
#define QUARKSTREAM_H

#include <stddef.h>

// `action`: Wilson quarks, with a clover term and a twisted mass unless those are zero.
#define QS_WILSON 0

// `action`: the same for a doublet, whose flavours are two layers.
#define QS_DOUBLET 1

// `action`: naive staggered quarks.
#define QS_STAGGERED 2

// `action`: asqtad quarks.
#define QS_ASQTAD 3

// `action`: HISQ quarks.
#define QS_HISQ 4

// `action`: staggered quarks whose gauge field is the caller's fat links.
#define QS_FAT_LINKS 5

// `action`: Shamir or Moebius quarks, in Grid's normalisation and with the DeGrand-Rossi gamma5 in every layout.
#define QS_DOMAIN_WALL 6

// `boundaries`: psi(x + L) = psi(x).
#define QS_PERIODIC 0

// `boundaries`: psi(x + L) = -psi(x).
#define QS_ANTIPERIODIC 1

// `boundaries`: psi(x + L) = exp(i angle) psi(x).
#define QS_TWISTED 2

// `boundaries`: open, as in openQCD. For time and Wilson-type quarks only.
#define QS_OPEN 3

// `qs_array.location`: the host's memory. A call has finished with it when it returns.
#define QS_HOST 0

// `qs_array.location`: the GPU's memory. A call uses it after the work already on `stream`, and before later work.
#define QS_GPU 1

// `transport`: NCCL if every rank has a GPU of its own and NCCL connects them, and otherwise the host.
#define QS_TRANSPORT_AUTO 0

// `transport`: halos go through host memory and MPI.
#define QS_TRANSPORT_HOST 1

// `transport`: halos go from GPU to GPU.
#define QS_TRANSPORT_NCCL 2

// `sites`: the even ones.
#define QS_EVEN 0

// `sites`: the odd ones.
#define QS_ODD 1

// `sites`: all.
#define QS_ALL 2

// `operation`: M on all sites. On one parity p, M_pp - M_pq M_qq^-1 M_qp, or for staggered quarks M^dagger M.
#define QS_DIRAC 0

// `operation`: the adjoint of QS_DIRAC.
#define QS_DIRAC_DAGGER 1

// `operation`: the hop D, with no factor. For a result on one parity, it acts on the other.
#define QS_HOP 2

// `operation`: the adjoint of QS_HOP.
#define QS_HOP_DAGGER 3

// `preset`: the library's own. Quarks are [column][t][z][y][x][spin][colour], and links [t][z][y][x][axis][row][col].
#define QS_PRESET_NATIVE 0

// `preset`: QDP++ and Chroma.
#define QS_PRESET_QDP 1

// `preset`: MILC, with no phases in the links.
#define QS_PRESET_MILC 2

// `preset`: MILC after rephase(ON).
#define QS_PRESET_MILC_STAGGERED 3

// `preset`: CPS's CANONICAL order.
#define QS_PRESET_CPS 4

// `preset`: CPS's WILSON order.
#define QS_PRESET_CPS_WILSON 5

// `preset`: tmLQCD.
#define QS_PRESET_TMLQCD 6

// `preset`: openQCD. Set `table` to ipt, and `table_length` to VOLUME.
#define QS_PRESET_OPENQCD 7

// `qs_order.precision`: float.
#define QS_F32 0

// `qs_order.precision`: double.
#define QS_F64 1

// `qs_order.sites`: x + Lx (y + Ly (z + Lz t)).
#define QS_SITES_LEXICOGRAPHIC 0

// `qs_order.sites`: the even sites, then the odd ones, each in lexicographic order.
#define QS_SITES_EVEN_ODD 1

// `qs_order.sites`: the odd sites, then the even ones.
#define QS_SITES_ODD_EVEN 2

// `qs_order.sites`: z + Lz (y + Ly (x + Lx t)).
#define QS_SITES_Z_FASTEST 3

// `qs_order.sites`: as `table` says.
#define QS_SITES_TABLE 4

// `qs_order.basis`: DeGrand-Rossi.
#define QS_BASIS_DEGRAND_ROSSI 0

// `qs_order.basis`: their negatives, which is what MILC's exchanged projectors come to.
#define QS_BASIS_NEGATED 1

// `qs_order.basis`: that of tmLQCD and openQCD.
#define QS_BASIS_CHIRAL 2

// `qs_order.links`: [site][axis].
#define QS_LINKS_BY_SITE 0

// `qs_order.links`: [axis][site], in one array or four.
#define QS_LINKS_BY_AXIS 1

// `qs_order.links`: [odd site n][axis][2], with U(n) and then U(n - axis).
#define QS_LINKS_BY_ODD_SITE 2

// `qs_order.normalisation`: 4 + m - D / 2.
#define QS_NORMALISATION_MASS 0

// `qs_order.normalisation`: 1 - kappa D.
#define QS_NORMALISATION_KAPPA 1

// `qs_order.eta`: -1 to the sum of the coordinates before the axis, in the order x, y, z, t.
#define QS_ETA_TIME_LAST 0

// `qs_order.eta`: the same in the order t, x, y, z.
#define QS_ETA_TIME_FIRST 1

// `method`: BiCGStab.
#define QS_BICGSTAB 0

// `method`: conjugate gradients, for staggered quarks.
#define QS_CG 1

// `method`: conjugate gradients on the normal equations.
#define QS_NORMAL_CG 2

// `method`: GCR.
#define QS_GCR 3

// A GPU or the CPU, or one of them on each rank.
typedef struct qs_device qs_device;

// An operator in the conventions of a layout. It keeps its workspace and its last solver between calls.
typedef struct qs_dirac qs_dirac;

// Links on a device, with no phases in them. They never change.
typedef struct qs_gauge qs_gauge;

// An order on a lattice and a device, with the tables that reordering needs. Make it once.
typedef struct qs_layout qs_layout;

// QS_OK, or one of the QS_ERROR codes.
typedef int qs_status;

// An operator, beside its links. Start with qs_dirac_params_init. An action reads only what applies to it.
typedef struct qs_dirac_params {
  // sizeof(qs_dirac_params).
  size_t size;
  // From QS_WILSON to QS_DOMAIN_WALL.
  int action;
  // The bare mass.
  double mass;
  // Wilson-type: 1 / (2 mass + 8). Set this or the mass; the layout decides the normalisation.
  double kappa;
  // From QS_PERIODIC to QS_OPEN, for each axis.
  int boundaries[4];
  // For QS_TWISTED, in radians.
  double angles[4];
  // For QS_OPEN, at each end. Tree level is 1.
  double c_f[2];
  // Wilson-type: the clover coefficient.
  double csw;
  // Wilson-type: that of the spatial planes, or null for the same.
  const double *spatial_csw;
  // Wilson-type and domain-wall: the weight of the hops in space.
  double spatial_hop;
  // Wilson-type: the twisted mass, with the layout's gamma5. It is mu, not 2 kappa mu.
  double mu;
  // QS_DOUBLET: the mass splitting, likewise.
  double epsilon;
  // QS_ASQTAD: the tadpole factor.
  double u0;
  // QS_HISQ: the correction to the Naik term.
  double naik_epsilon;
  // QS_FAT_LINKS: the long links, or null for none.
  const struct qs_gauge *long_links;
  // QS_DOMAIN_WALL: the height of the walls.
  double m5;
  // QS_DOMAIN_WALL: the layers.
  int ls;
  // QS_DOMAIN_WALL: b5 and then c5, for each layer. Shamir's are 1 and 0.
  const double *coefficients;
} qs_dirac_params;

// Why a call failed. A call that succeeds leaves it alone.
typedef struct qs_error {
  // UTF-8, ending in a zero byte.
  char message[1024];
} qs_error;

// Memory that holds fields, in the order of a layout. A list of arrays counts as one, so a batch may come whole or
// column by column. An input may be the same memory as an output.
typedef struct qs_array {
  // Its first real. An input is only read.
  void *data;
  // Its size, which is checked.
  size_t bytes;
  // QS_HOST or QS_GPU.
  int location;
  // For QS_GPU, a cudaStream_t. Null is the legacy default stream.
  void *stream;
} qs_array;

// How a program keeps the fields of one rank's box, and its conventions. Start with qs_order_init.
// Quarks are [column][layer][site][spin][colour]. An array of one parity keeps the order of its sites.
typedef struct qs_order {
  // sizeof(qs_order).
  size_t size;
  // QS_F32 or QS_F64.
  int precision;
  // The QS_SITES order of quarks.
  int sites;
  // The QS_SITES order of links.
  int link_sites;
  // For QS_SITES_TABLE, each site's place, listed with z fastest. Even sites take the first half. It is copied.
  const int *table;
  // Its entries.
  size_t table_length;
  // Whether a spinor is [colour][spin] instead.
  int colour_first;
  // A QS_BASIS.
  int basis;
  // A QS_LINKS grouping.
  int links;
  // Whether links run t, x, y, z.
  int time_first;
  // Whether a link is [column][row].
  int transposed;
  // The QS_NORMALISATION of Wilson-type operators.
  int normalisation;
  // The staggered operator is this times m + D / 2.
  double staggered_factor;
  // The QS_ETA staggered phases.
  int eta;
  // Whether the links have been multiplied by those.
  int links_have_eta;
  // The boundary condition psi(x + L) = exp(i angle) psi(x), where `spread` or `links_have_angles` is set.
  double angles[4];
  // Whether quarks are periodic, and each forward hop has exp(i angle / L). If not, the hop that wraps has it all.
  int spread[4];
  // Whether the links have been multiplied by the phases of their hops.
  int links_have_angles;
} qs_order;

// Which system to solve, and how. Start with qs_solve_params_init.
typedef struct qs_solve_params {
  // sizeof(qs_solve_params).
  size_t size;
  // The most that |b - A x| / |b| may be, in double, for each column.
  double tolerance;
  // Whether that is all. Otherwise qs_solve on QS_ALL also makes each time slice accurate, however small it is.
  int overall;
  // QS_ALL, QS_EVEN or QS_ODD: A is QS_DIRAC on these sites.
  int sites;
  // Whether qs_solve starts from what `x` holds.
  int guess;
  // From QS_BICGSTAB to QS_GCR.
  int method;
  // The iterations between restarts of GCR.
  int restart;
  // The number format of the iterations, such as "float4", or null for the library's choice.
  const char *inner;
  // The residual is recomputed in double whenever it has fallen by this factor.
  double delta;
  // The highest degree of the polynomial preconditioner, or 0 for none.
  int polynomial;
  // Whether a solve that stalls goes on in a wider format, or with a surer method.
  int escalate;
  // The most iterations for one column.
  int max_iterations;
  // The most columns that are solved together, or 0 for as many as fit.
  int batch;
} qs_solve_params;

// How a solve went. Set `size` before the call.
typedef struct qs_report {
  // sizeof(qs_report).
  size_t size;
  // The most iterations that a column took.
  size_t iterations;
  // The most applications of the inner operator that a column took.
  size_t applications;
  // How often the solver moved to a wider format or a surer method.
  size_t escalations;
  // The worst column's |b - A x| / |b|, in double.
  double true_residual;
  // The time of the solve, without that to move arrays or compile kernels.
  double seconds;
} qs_report;

// Success.
#define QS_OK 0

// A null pointer, a wrong size, or a value that is out of range.
#define QS_ERROR_ARGUMENT 1

// A file is missing or damaged.
#define QS_ERROR_FILE 2

// There is too little memory. Smaller calls will still work.
#define QS_ERROR_MEMORY 3

// A solve missed its tolerance. The solution and the report are the best that it reached.
#define QS_ERROR_NOT_CONVERGED 4

// The device is absent, cannot be used, or failed.
#define QS_ERROR_DEVICE 5

// The ranks cannot communicate or disagree, or the call failed on another rank.
#define QS_ERROR_RANKS 6

// A fault in the library.
#define QS_ERROR_INTERNAL 7

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *qs_version(void);

// Starts an action's parameters: periodic in space, antiperiodic in time, isotropic, u0 and c_f 1, and all else 0.
// `size` is sizeof(qs_dirac_params).
qs_status qs_dirac_params_init(struct qs_dirac_params *params, size_t size, int action, struct qs_error *error);

// Opens "auto", "cpu", "gpu" or "gpu:N", for this process alone. Calls that use a GPU make its primary context, the
// one that the CUDA runtime uses, current on their thread.
qs_status qs_device_open(const char *choice, struct qs_device **device, struct qs_error *error);

// Opens a device on each rank of a communicator, given as MPI_Comm_c2f(comm), and duplicates that. Free every handle
// before MPI_Finalize. `grid` has the ranks along each axis, or is null for the best grid. `place` has this rank's
// coordinates in it, or is null if the ranks run with x fastest. Fails unless the library was built for MPI.
qs_status qs_device_open_mpi(const char *choice,
                             int communicator,
                             const int *grid,
                             const int *place,
                             int transport,
                             struct qs_device **device,
                             struct qs_error *error);

// Describes a device, for as long as its handle lives. Null gives null.
const char *qs_device_name(const struct qs_device *device);

// The memory that is still free for fields: that of the rank with the least, times the ranks.
qs_status qs_device_available_bytes(const struct qs_device *device, size_t *bytes, struct qs_error *error);

// Frees a handle, unless it is null.
void qs_device_free(struct qs_device *device);

// Makes an operator, and its clover term or its fat and long links.
qs_status qs_dirac_create(const struct qs_layout *layout,
                          const struct qs_gauge *gauge,
                          const struct qs_dirac_params *params,
                          struct qs_dirac **dirac,
                          struct qs_error *error);

// Makes an operator anew, from links and parameters that may each be the old ones. If that fails, it stays as it was.
qs_status qs_dirac_update(struct qs_dirac *dirac,
                          const struct qs_gauge *gauge,
                          const struct qs_dirac_params *params,
                          struct qs_error *error);

// Applies an operation to each column of `psi`. `sites` are those of `out`, and each list has `count` arrays.
qs_status qs_dirac_apply(struct qs_dirac *dirac,
                         int operation,
                         int sites,
                         size_t count,
                         const struct qs_array *out,
                         const struct qs_array *psi,
                         struct qs_error *error);

// The size of one column on some sites of this rank's box, in an array.
qs_status qs_dirac_column_bytes(const struct qs_dirac *dirac, int sites, size_t *bytes, struct qs_error *error);

// Frees the workspace and the solver that an operator keeps. The next call makes them again.
qs_status qs_dirac_release(struct qs_dirac *dirac, struct qs_error *error);

// Frees a handle, unless it is null.
void qs_dirac_free(struct qs_dirac *dirac);

// Reads a gauge file of any known format, and verifies it.
qs_status qs_gauge_load(const struct qs_device *device,
                        const char *path,
                        struct qs_gauge **gauge,
                        struct qs_error *error);

// Copies links from `count` arrays, and removes the phases that the layout says they hold.
qs_status qs_gauge_import(const struct qs_layout *layout,
                          size_t count,
                          const struct qs_array *links,
                          struct qs_gauge **gauge,
                          struct qs_error *error);

// The same for the long links of staggered quarks, three slices of which cross a boundary.
qs_status qs_gauge_import_long(const struct qs_layout *layout,
                               size_t count,
                               const struct qs_array *links,
                               struct qs_gauge **gauge,
                               struct qs_error *error);

// The reverse of qs_gauge_import.
qs_status qs_gauge_export(const struct qs_layout *layout,
                          const struct qs_gauge *gauge,
                          size_t count,
                          const struct qs_array *links,
                          struct qs_error *error);

// Writes the four extents of the whole lattice.
qs_status qs_gauge_dims(const struct qs_gauge *gauge, int *dims, struct qs_error *error);

// Frees a handle, unless it is null. An operator keeps the links that it needs.
void qs_gauge_free(struct qs_gauge *gauge);

// Fills an order from a QS_PRESET: in double, with angles that are antiperiodic in time. `size` is sizeof(qs_order).
qs_status qs_order_init(struct qs_order *order, size_t size, int preset, struct qs_error *error);

// Makes a layout. `dims` has the four extents of the whole lattice.
qs_status qs_layout_create(const struct qs_device *device,
                           const int *dims,
                           const struct qs_order *order,
                           struct qs_layout **layout,
                           struct qs_error *error);

// Writes the four coordinates of the first site of this rank's box, and its four extents.
qs_status qs_layout_box(const struct qs_layout *layout, int *origin, int *extents, struct qs_error *error);

// Frees a handle, unless it is null.
void qs_layout_free(struct qs_layout *layout);

// Starts with the library's settings for an operator, on all sites and with no guess.
// `size` is sizeof(qs_solve_params).
qs_status qs_solve_params_init(struct qs_solve_params *params,
                               size_t size,
                               const struct qs_dirac *dirac,
                               double tolerance,
                               struct qs_error *error);

// Solves A x = b for each column of `b`. Each list has `count` arrays. `report` may be null.
qs_status qs_solve(struct qs_dirac *dirac,
                   const struct qs_solve_params *params,
                   size_t count,
                   const struct qs_array *x,
                   const struct qs_array *b,
                   struct qs_report *report,
                   struct qs_error *error);

// Solves (A^dagger A + shift) x = b for each of some shifts, by one CG recurrence. For staggered quarks on one parity
// it solves (A + shift) x = b. `b` has `count` arrays, and `x` as many for each shift in turn. `reports` is null, or
// has one for each shift.
qs_status qs_solve_shifts(struct qs_dirac *dirac,
                          const struct qs_solve_params *params,
                          size_t shift_count,
                          const double *shifts,
                          size_t count,
                          const struct qs_array *x,
                          const struct qs_array *b,
                          struct qs_report *reports,
                          struct qs_error *error);

// The least device memory, over all ranks and beside the operator's, that solving a propagator's columns takes.
// With no more than that, they are solved one by one.
qs_status qs_solve_least_bytes(const struct qs_dirac *dirac,
                               const struct qs_solve_params *params,
                               size_t *bytes,
                               struct qs_error *error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* QUARKSTREAM_H */
