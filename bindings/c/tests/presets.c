// Each code's operators, written plainly on its own arrays and in its own conventions, against its preset.
#include "common.h"
#include <complex.h>

#define PI 3.14159265358979323846
enum { X, Y, Z, T, LX = 4, LY = 6, LZ = 8, LT = 10, V = LX * LY * LZ * LT };
static const int dims[4] = {LX, LY, LZ, LT};

typedef double complex Complex;
typedef struct { int at[4]; } Site;
typedef struct { Complex e[3][3]; } Matrix;

static Matrix links[4 * V], long_links[4 * V];
static Complex psi[V][4][3], wanted[V][4][3], got[V][4][3];
static Complex chi[V][3], chi_wanted[V][3], chi_got[V][3];
static int ipt[V];

// ---- Sites.
static Site site_of(int lex) { return (Site){{lex % LX, lex / LX % LY, lex / (LX * LY) % LZ, lex / (LX * LY * LZ)}}; }
static Site step(Site n, int mu, int steps) { n.at[mu] = (n.at[mu] + steps + dims[mu]) % dims[mu]; return n; }
static int parity(Site n) { return (n.at[X] + n.at[Y] + n.at[Z] + n.at[T]) % 2; }
static int lex(Site n) { return n.at[X] + LX * (n.at[Y] + LY * (n.at[Z] + LZ * n.at[T])); }
static int even_odd(Site n) { return parity(n) * V / 2 + lex(n) / 2; }
static int odd_even(Site n) { return (1 - parity(n)) * V / 2 + lex(n) / 2; }
static int txyz(Site n) { return n.at[Z] + LZ * (n.at[Y] + LY * (n.at[X] + LX * n.at[T])); }
static int by_table(Site n) { return ipt[txyz(n)]; }

// ---- Colour matrices.
static Matrix product(Matrix a, Matrix b) {
  Matrix c = {{{0}}};
  for (int i = 0; i < 27; i++) c.e[i / 9][i % 3] += a.e[i / 9][i / 3 % 3] * b.e[i / 3 % 3][i % 3];
  return c;
}
static Matrix transpose(Matrix a) {
  Matrix b;
  for (int i = 0; i < 9; i++) b.e[i / 3][i % 3] = a.e[i % 3][i / 3];
  return b;
}
static Matrix adjoint(Matrix a) {
  for (int i = 0; i < 9; i++) a.e[i / 3][i % 3] = conj(a.e[i / 3][i % 3]);
  return transpose(a);
}
static Matrix times(Complex factor, Matrix a) {
  for (int i = 0; i < 9; i++) a.e[i / 3][i % 3] *= factor;
  return a;
}

// ---- The matrix that each code's forward hop multiplies by.
static const double theta[4] = {0.3, -0.7, 0.5, 1};
static double antiperiodic(Site n, int mu) { return mu == T && n.at[T] == LT - 1 ? -1 : 1; }

static Matrix native_link(Site n, int mu) { return times(antiperiodic(n, mu), links[4 * lex(n) + mu]); }
static Matrix qdp_link(Site n, int mu) { return times(antiperiodic(n, mu), links[mu * V + even_odd(n)]); }
static Matrix chroma_state_link(Site n, int mu) { return links[mu * V + even_odd(n)]; }
static Matrix milc_link(Site n, int mu) { return times(antiperiodic(n, mu), links[4 * even_odd(n) + mu]); }
static Matrix cps_wilson_link(Site n, int mu) { return transpose(milc_link(n, mu)); }
static Matrix tmlqcd_link(Site n, int mu) {
  return times(cexp(I * PI * theta[mu] / dims[mu]), links[4 * txyz(n) + (mu + 1) % 4]);
}
static Matrix openqcd_phased_link(Site n, int mu) {
  const Site odd = parity(n) ? n : step(n, mu, 1);
  return links[8 * (by_table(odd) - V / 2) + 2 * ((mu + 1) % 4) + !parity(n)];
}
static Matrix openqcd_link(Site n, int mu) {
  return times(mu == T ? antiperiodic(n, mu) : cexp(I * theta[mu] / dims[mu]), openqcd_phased_link(n, mu));
}

static Matrix qdp_staggered_link(Site n, int mu) {
  const int power[4] = {0, n.at[X], n.at[X] + n.at[Y], n.at[X] + n.at[Y] + n.at[Z]};
  return times(power[mu] % 2 ? -1 : 1, qdp_link(n, mu));
}
static Matrix milc_staggered_link(Site n, int mu) {
  const int power[4] = {n.at[T], n.at[T] + n.at[X], n.at[T] + n.at[X] + n.at[Y], 0};
  return times(power[mu] % 2 ? -1 : 1, milc_link(n, mu));
}
static Matrix milc_fat_link(Site n, int mu) { return links[4 * even_odd(n) + mu]; }
static Matrix milc_long_link(Site n, int mu) { return long_links[4 * even_odd(n) + mu]; }

// ---- Wilson-type quarks. In both bases the code's gamma5 is diag(1, 1, -1, -1).
typedef Complex Gammas[4][4][4];
static const Gammas degrand_rossi = {
    {{0, 0, 0, I}, {0, 0, I, 0}, {0, -I, 0, 0}, {-I, 0, 0, 0}},
    {{0, 0, 0, -1}, {0, 0, 1, 0}, {0, 1, 0, 0}, {-1, 0, 0, 0}},
    {{0, 0, I, 0}, {0, 0, 0, -I}, {-I, 0, 0, 0}, {0, I, 0, 0}},
    {{0, 0, 1, 0}, {0, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, 0}}};
static const Gammas chiral = {
    {{0, 0, 0, -I}, {0, 0, -I, 0}, {0, I, 0, 0}, {I, 0, 0, 0}},
    {{0, 0, 0, -1}, {0, 0, 1, 0}, {0, 1, 0, 0}, {-1, 0, 0, 0}},
    {{0, 0, -I, 0}, {0, 0, 0, I}, {I, 0, 0, 0}, {0, -I, 0, 0}},
    {{0, 0, -1, 0}, {0, 0, 0, -1}, {-1, 0, 0, 0}, {0, -1, 0, 0}}};

typedef struct {
  const char *name;
  int preset, links_have_angles;
  int (*index)(Site);
  Matrix (*link)(Site, int);
  const Gammas *gamma;
  int forward_sign;  // a forward hop has 1 + forward_sign * gamma
  int has_kappa;
} Code;

static const double mass = 0.2, csw = 1.3, twisted_mass = 0.4;

// The four plaquettes at a site, each as its steps; 4 + mu is a step back.
static Matrix clover_leaves(const Code *code, Site start, int mu, int nu) {
  const int steps[4] = {mu, nu, 4 + mu, 4 + nu};
  Matrix sum = {{{0}}};
  for (int leaf = 0; leaf < 4; leaf++) {
    Matrix path = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    Site n = start;
    for (int i = 0; i < 4; i++) {
      const int axis = steps[(leaf + i) % 4] % 4, back = steps[(leaf + i) % 4] / 4;
      const Site next = step(n, axis, back ? -1 : 1);
      path = product(path, back ? adjoint(code->link(next, axis)) : code->link(n, axis));
      n = next;
    }
    for (int i = 0; i < 9; i++) sum.e[i / 3][i % 3] += path.e[i / 3][i % 3];
  }
  return sum;
}

static void wilson(const Code *code) {
  const double kappa = 1 / (2 * mass + 8);
  const double diagonal = code->has_kappa ? 1 : 4 + mass, hop = code->has_kappa ? kappa : 0.5;
  const Complex(*gamma)[4][4] = *code->gamma;
  for (int i = 0; i < V; i++) {
    const Site n = site_of(i);
    Complex(*out)[3] = wanted[code->index(n)], (*here)[3] = psi[code->index(n)];
    for (int k = 0; k < 12; k++)
      out[k / 3][k % 3] = (diagonal + I * 2 * hop * twisted_mass * (k < 6 ? 1 : -1)) * here[k / 3][k % 3];
    for (int mu = 0; mu < 4; mu++) {
      const Matrix ahead = code->link(n, mu), behind = adjoint(code->link(step(n, mu, -1), mu));
      Complex(*next)[3] = psi[code->index(step(n, mu, 1))], (*last)[3] = psi[code->index(step(n, mu, -1))];
      for (int k = 0; k < 144; k++) {
        const int s = k / 36, r = k / 9 % 4, a = k / 3 % 3, b = k % 3;
        const Complex g = code->forward_sign * gamma[mu][s][r];
        out[s][a] -= hop * (((s == r) + g) * ahead.e[a][b] * next[r][b] + ((s == r) - g) * behind.e[a][b] * last[r][b]);
      }
      for (int nu = mu + 1; nu < 4; nu++) {
        const Matrix q = clover_leaves(code, n, mu, nu);
        for (int k = 0; k < 144; k++) {
          const int s = k / 36, r = k / 9 % 4, a = k / 3 % 3, b = k % 3;
          Complex g = 0;
          for (int j = 0; j < 4; j++) g += gamma[mu][s][j] * gamma[nu][j][r];
          out[s][a] -= hop * csw * g * (q.e[a][b] - conj(q.e[b][a])) / 8 * here[r][b];
        }
      }
    }
  }
}

// ---- Staggered quarks: 2m + D, on even sites first.
static void add_staggered_hops(Matrix (*link)(Site, int), int length) {
  for (int i = 0; i < 4 * V; i++) {
    const int mu = i % 4;
    const Site n = site_of(i / 4), next = step(n, mu, length), last = step(n, mu, -length);
    const Matrix ahead = link(n, mu), behind = adjoint(link(last, mu));
    for (int a = 0; a < 3; a++)
      for (int b = 0; b < 3; b++)
        chi_wanted[even_odd(n)][a] += ahead.e[a][b] * chi[even_odd(next)][b] - behind.e[a][b] * chi[even_odd(last)][b];
  }
}

// ---- The library.
static qs_device *device;

static void compare(const char *name, const qs_order *order, qs_dirac_params params, const qs_array *in,
                    const qs_array *out, const void *right) {
  qs_layout *layout;
  qs_gauge *gauge, *long_gauge = NULL;
  qs_dirac *dirac;
  qs_array four[4];
  for (int mu = 0; mu < 4; mu++) four[mu] = (qs_array){.data = links + mu * V, .bytes = sizeof links / 4};
  const int by_axis = order->links == QS_LINKS_BY_AXIS;
  OK(qs_layout_create(device, dims, order, &layout, &error));
  OK(qs_gauge_import(layout, by_axis ? 4 : 1, by_axis ? four : HOST(links), &gauge, &error));
  if (params.action == QS_FAT_LINKS) OK(qs_gauge_import_long(layout, 1, HOST(long_links), &long_gauge, &error));
  params.long_links = long_gauge;
  OK(qs_dirac_create(layout, gauge, &params, &dirac, &error));
  OK(qs_dirac_apply(dirac, QS_DIRAC, QS_ALL, 1, out, in, &error));
  printf("%-32s %.1e\n", name, distance(out->data, right, out->bytes));
  REQUIRE(distance(out->data, right, out->bytes) < 1e-13);
  qs_dirac_free(dirac), qs_gauge_free(gauge), qs_gauge_free(long_gauge), qs_layout_free(layout);
}

static void check_wilson(const Code *code) {
  qs_order order;
  qs_dirac_params params;
  OK(qs_order_init(&order, sizeof order, code->preset, &error));
  OK(qs_dirac_params_init(&params, sizeof params, QS_WILSON, &error));
  order.links_have_angles = code->links_have_angles;
  params.mass = mass, params.csw = csw, params.mu = twisted_mass;
  if (code->preset == QS_PRESET_OPENQCD) order.table = ipt, order.table_length = V;
  for (int mu = X; mu <= Z && code->gamma == &chiral; mu++) {
    params.boundaries[mu] = QS_TWISTED;
    params.angles[mu] = order.angles[mu] = code->preset == QS_PRESET_TMLQCD ? PI * theta[mu] : theta[mu];
  }
  wilson(code);
  compare(code->name, &order, params, HOST(psi), HOST(got), wanted);
}

static void check_staggered(const char *name, int preset, Matrix (*link)(Site, int), Matrix (*long_link)(Site, int)) {
  qs_order order;
  qs_dirac_params params;
  OK(qs_order_init(&order, sizeof order, preset, &error));
  OK(qs_dirac_params_init(&params, sizeof params, long_link ? QS_FAT_LINKS : QS_STAGGERED, &error));
  params.mass = mass;
  for (int i = 0; i < 3 * V; i++) chi_wanted[i / 3][i % 3] = 2 * mass * chi[i / 3][i % 3];
  add_staggered_hops(link, 1);
  if (long_link) add_staggered_hops(long_link, 3);
  compare(name, &order, params, HOST(chi), HOST(chi_got), chi_wanted);
}

int main(int argc, char **argv) {
  OK(qs_device_open(argc > 1 ? argv[1] : "cpu", &device, &error));
  for (int i = 0; i < 36 * V; i++) {
    links[i / 9].e[i / 3 % 3][i % 3] = (i / 3 % 3 == i % 3) + 0.3 * (noise() + I * noise());
    long_links[i / 9].e[i / 3 % 3][i % 3] = 0.1 * (noise() + I * noise());
  }
  for (int i = 0; i < 12 * V; i++) psi[i / 12][i / 3 % 4][i % 3] = noise() + I * noise();
  for (int i = 0; i < 3 * V; i++) chi[i / 3][i % 3] = noise() + I * noise();
  // openQCD's table depends on its cache blocks. Any shuffle within each parity is as good.
  for (int i = 0; i < V; i++) ipt[txyz(site_of(i))] = parity(site_of(i)) * V / 2 + i / 2 * 7 % (V / 2);

  const Code codes[] = {
      {"native", QS_PRESET_NATIVE, 0, lex, native_link, &degrand_rossi, -1, 0},
      {"QDP++", QS_PRESET_QDP, 0, even_odd, qdp_link, &degrand_rossi, -1, 0},
      {"Chroma, with signs in the links", QS_PRESET_QDP, 1, even_odd, chroma_state_link, &degrand_rossi, -1, 0},
      {"MILC", QS_PRESET_MILC, 0, even_odd, milc_link, &degrand_rossi, +1, 1},
      {"CPS, canonical", QS_PRESET_CPS, 0, lex, native_link, &degrand_rossi, -1, 1},
      {"CPS, Wilson order", QS_PRESET_CPS_WILSON, 0, odd_even, cps_wilson_link, &degrand_rossi, -1, 1},
      {"tmLQCD", QS_PRESET_TMLQCD, 0, txyz, tmlqcd_link, &chiral, -1, 1},
      {"openQCD", QS_PRESET_OPENQCD, 0, by_table, openqcd_link, &chiral, -1, 0},
      {"openQCD, after set_ud_phase", QS_PRESET_OPENQCD, 1, by_table, openqcd_phased_link, &chiral, -1, 0},
  };
  for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) check_wilson(&codes[i]);
  check_staggered("Chroma, staggered", QS_PRESET_QDP, qdp_staggered_link, NULL);
  check_staggered("MILC, staggered", QS_PRESET_MILC, milc_staggered_link, NULL);
  check_staggered("MILC, fat and long links", QS_PRESET_MILC_STAGGERED, milc_fat_link, milc_long_link);
  qs_device_free(device);
  return 0;
}
