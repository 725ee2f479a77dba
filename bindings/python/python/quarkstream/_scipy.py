"""Operators for SciPy, which is imported only if one is asked for."""

import math
from functools import partial
from typing import Any, Literal

from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from ._core import Dirac


def linear_operator(dirac: Dirac, sites: Literal["all", "even", "odd"]) -> Any:
    def product(dagger: bool, vectors: NDArray[Any]) -> Any:
        # SciPy's last axis counts the vectors, and the first one does here.
        return dirac.apply(vectors.T, dagger=dagger, sites=sites).T

    size = math.prod(dirac.column_shape(sites))
    plain, adjoint = partial(product, False), partial(product, True)
    return LinearOperator((size, size), matvec=plain, rmatvec=adjoint, matmat=plain, rmatmat=adjoint, dtype=dirac.dtype)
