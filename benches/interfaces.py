"""Times each feature through Python and through the command: interfaces.py DEVICE XxYxZxT [COMMAND]

Each is run twice, and the second time is given, so kernels are compiled and files are in the page cache. A solve
checks its own residual, and a file its checksum.
"""

import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import chdir
from functools import partial

import numpy as np

import quarkstream as qs

ORIGIN, KAPPA = (0, 0, 0, 0), 0.14
CLOVER = f"field.lime --action clover --kappa {KAPPA - 0.01} --csw 1.5"
COMMANDS = {
    "read": "info field.lime",
    "convert": "convert field.lime other.nersc --force",
    "stout, 10 steps": "smear field.lime other.lime --links stout:0.1,10,xyzt --force",
    "flow, 10 steps": "flow field.lime --time 0.2",
    "Wilson propagator": f"solve field.lime --kappa {KAPPA}",
    "clover propagator": f"solve {CLOVER}",
    "HISQ propagator": "solve field.lime --action hisq --mass 0.2",
    "domain-wall propagator": "solve field.lime --action moebius --ls 4 --b5 1.5 --c5 0.5 --mass 0.3 --tol 1e-6",
    "all hadrons, smeared": f"solve field.lime --kappa {KAPPA} --hadrons --smear 3 --smear-sink",
    "save a propagator": f"solve field.lime --kappa {KAPPA} --save-propagator quarks.lime --force",
}


def seconds(work: Callable[[], object]) -> float:
    work()
    return timeit.timeit(work, number=1)


def features(device: qs.Device, dims: list[int]) -> dict[str, Callable[[], object]]:
    chain = qs.Heatbath(dims, beta=5.9, seed=1, device=device)
    gauge = chain.sweep(10)
    gauge.save("field.lime")
    dirac, gaussian = qs.wilson(gauge, kappa=KAPPA), qs.Gaussian(3.0)
    quarks, _ = dirac.propagator(ORIGIN)
    links, column = gauge.array(), np.ones(dirac.column_shape(), complex)
    return {
        "heatbath, 10 sweeps": lambda: chain.sweep(10),
        "write": lambda: gauge.save("other.lime", overwrite=True),
        "read": lambda: qs.Gauge.load("field.lime", device=device),
        "convert": lambda: qs.convert("field.lime", "other.nersc", overwrite=True),
        "links from NumPy": lambda: qs.Gauge(links, device=device),
        "stout, 10 steps": lambda: gauge.smear("stout:0.1,10,xyzt"),
        "APE, 10 steps": lambda: gauge.smear("ape:0.5,10,xyz"),
        "flow, 10 steps": lambda: gauge.flow(step=0.02, steps=10, every=5),
        "Symanzik flow, 2 steps": lambda: gauge.flow(step=0.02, steps=2, every=2, action="symanzik"),
        "apply to NumPy": lambda: dirac.apply(column),
        "Wilson propagator": lambda: dirac.propagator(ORIGIN),
        "clover propagator": lambda: qs.wilson(gauge, kappa=KAPPA - 0.01, csw=1.5).propagator(ORIGIN),
        "HISQ propagator": lambda: qs.hisq(gauge, mass=0.2).propagator(ORIGIN),
        "domain-wall propagator": lambda: qs.domain_wall(gauge, mass=0.3, m5=1.8, ls=4, b5=1.5, c5=0.5).propagator(
            ORIGIN, tol=1e-6
        ),
        "four shifts": lambda: dirac.solve_shifts(column, [0.1, 0.3, 1.0, 3.0]),
        "smear a sink, 18 steps": lambda: dirac.smear(quarks, gaussian),
        "nucleon": lambda: qs.nucleon(quarks),
        "all hadrons, smeared": lambda: dirac.correlators(ORIGIN, smear=gaussian, smear_sink=True),
        "save a propagator": lambda: quarks.save("quarks.lime", overwrite=True),
        "load a propagator": lambda: qs.Quarks.load("quarks.lime", device=device),
    }


def arrays(device: qs.Device, library: str) -> None:
    """What a call adds to the solver, and what the least call takes."""
    dirac = qs.wilson(qs.Gauge.load("field.lime", device=device), kappa=0.155 if device.is_gpu else KAPPA)
    b, x = (dirac.source(ORIGIN).array(library) for _ in range(2))
    dirac.solve(b, out=x)
    start = time.perf_counter()
    solver = dirac.solve(b, out=x)[1].seconds
    extra = time.perf_counter() - start - solver
    tiny = qs.wilson(qs.Gauge.random([4] * 4, roughness=0.4, seed=1, device=device), kappa=KAPPA)
    psi = tiny.source(ORIGIN).array(library)[0]
    least = min(timeit.repeat(lambda: tiny.apply(psi), number=50, repeat=20)) / 50
    print(f"{library}: the solver {solver:.4f} s and the call {extra:.4f} s more; 4^4 applied in {least * 1e6:.1f} us")


def main(name: str, extents: str, program: str = "quarkstream") -> None:
    device, dims = qs.Device(name), [int(extent) for extent in extents.split("x")]
    print(f"{device}, {extents}\n{'seconds':24} {'Python':>8} {'command':>8}")
    for feature, work in features(device, dims).items():
        row = f"{feature:24} {seconds(work):8.4f}"
        if feature in COMMANDS:
            line = [program, "--device", name, *COMMANDS[feature].split()]
            row += f" {seconds(partial(subprocess.run, line, check=True, capture_output=True)):8.3f}"
        print(row, flush=True)
    for library in ["numpy", "cupy", "torch"] if device.is_gpu else ["numpy"]:
        arrays(device, library)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(*sys.argv[1:])
