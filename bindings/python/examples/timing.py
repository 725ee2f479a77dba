"""Times calls and solves on arrays of one library: python timing.py numpy|cupy|torch [EXTENT]"""

import sys
import time
import timeit

import quarkstream as qs

library, extent = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 8


def problem(extent: int) -> tuple[qs.Dirac, qs.Quarks]:
    dirac = qs.wilson(qs.Gauge.random([extent] * 4, roughness=0.4, seed=1), kappa=0.135)
    return dirac, dirac.source((0, 0, 0, 0))


small, source = problem(4)
psi = source.array(library)[0]
best = min(timeit.repeat(lambda: small.apply(psi), number=200, repeat=50)) / 200
print(f"{small}: {best * 1e6:.1f} us to apply")

dirac, source = problem(extent)
b, x = source.array(library), source.array(library)
for _ in range(4):
    start = time.perf_counter()
    report = dirac.solve(b, out=x)[1]
    whole = time.perf_counter() - start
    print(f"{dirac}: {whole:.4f} s for 12 columns, of which {report.seconds:.4f} s in the solver")
