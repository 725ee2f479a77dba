from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

import quarkstream as qs

ORIGIN = (0, 0, 0, 0)

ACTIONS: dict[str, Callable[[qs.Gauge], qs.Dirac]] = {
    "wilson": partial(qs.wilson, kappa=0.12),
    "clover": partial(qs.wilson, mass=0.2, csw=1.2, spatial_csw=0.8, spatial_hop=0.9, twist=(0.1, 0, 0.3)),
    "twisted": partial(qs.wilson, kappa=0.12, mu=0.1, time_boundary=0.7),
    "doublet": partial(qs.wilson, kappa=0.12, csw=1.0, mu=0.1, epsilon=0.05),
    "open": partial(qs.wilson, kappa=0.12, time_boundary="open", cf=(1.1, 0.9)),
    "staggered": partial(qs.staggered, mass=0.3),
    "asqtad": partial(qs.asqtad, mass=0.3, u0=0.9),
    "hisq": partial(qs.hisq, mass=0.3, naik_epsilon=-0.1, time_boundary="periodic"),
    "domain wall": partial(qs.domain_wall, mass=0.3, m5=1.5, ls=2, b5=1.5, c5=[0.5, 0.4]),
}


def noise(*shape: int, seed: int = 0) -> NDArray[np.complex128]:
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return np.asarray(real + 1j * imaginary)


def distance(got: ArrayLike, wanted: ArrayLike) -> float:
    """Relative, between arrays of one shape."""
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert got.shape == wanted.shape
    return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))
