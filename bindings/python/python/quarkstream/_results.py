"""The records that calls return."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ._core import Gauge

Momentum = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Report:
    """How a solve went. The first three figures are those of the worst column, and `seconds` leaves out compiling.

    `batch` columns were solved together, and `escalations` tells of each move to a wider format or a surer method.

    `columns` has each column's iterations, applications, updates and true_residual. `trace` has an entry for each
    iteration under first_column, columns, iteration, applications, stage, iterated_residual, true_residual (NaN
    between updates), bytes and seconds. `pandas.DataFrame` takes either.
    """

    iterations: int
    applications: int
    true_residual: float
    seconds: float
    batch: int
    escalations: list[str]
    columns: dict[str, NDArray[Any]] = field(repr=False)
    trace: dict[str, NDArray[Any]] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Correlators:
    """The correlators of one configuration, by the time since the source: `["g5"]` at rest, or `["g5", (0, 0, 1)]`.

    The channels are the sixteen products of gamma matrices, nucleon_plus, nucleon_minus, pcac_axial and pcac_pion, as
    far as the quarks and the source have them.
    """

    values: dict[tuple[str, Momentum], NDArray[np.complex128]]
    time_boundary: str | float
    source_time: int
    report: Report

    def __getitem__(self, key: str | tuple[str, Momentum]) -> NDArray[np.complex128]:
        return self.values[(key, (0, 0, 0)) if isinstance(key, str) else key]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(channel for channel, _ in self.values))

    def __repr__(self) -> str:
        channels, momenta = (list(dict.fromkeys(part)) for part in zip(*self.values, strict=True))
        return f"<Correlators of {', '.join(channels)}; momenta: {len(momenta)}>"


@dataclass(frozen=True, eq=False)
class Level:
    """A particle's mass, or with a momentum its energy: the weighted mean of the effective mass at the times `fitted`.

    The arrays are by the time since the source. What does not exist is NaN, as errors from a single bin are.
    """

    mass: float
    error: float
    fitted: list[int]
    correlator: NDArray[np.float64] = field(repr=False)
    correlator_error: NDArray[np.float64] = field(repr=False)
    effective_mass: NDArray[np.float64] = field(repr=False)
    effective_mass_error: NDArray[np.float64] = field(repr=False)


@dataclass(frozen=True)
class Observables:
    """Averages over a gauge field. The energy density and the topological charge are those of the clover."""

    spatial_plaquette: float
    temporal_plaquette: float
    spatial_energy: float
    temporal_energy: float
    charge: float


@dataclass(frozen=True, eq=False)
class Flow:
    """Measurements along a gradient flow, and the field at its end. A scale is None if the flow ended before it."""

    t0: float | None
    w0: float | None
    gauge: Gauge
    time: NDArray[np.float64] = field(repr=False)
    plaquette: NDArray[np.float64] = field(repr=False)
    energy: NDArray[np.float64] = field(repr=False)
    charge: NDArray[np.float64] = field(repr=False)


@dataclass(frozen=True)
class GaugeInfo:
    """What a gauge file holds. `checksum` is "ok", "absent", or if that was let pass "mismatch"."""

    format: str
    dims: tuple[int, int, int, int]
    bits: int
    checksum: str
    plaquette: float
    link_trace: float


@dataclass(frozen=True)
class QuarksInfo:
    """What a file of sources or solutions holds."""

    format: str
    dims: tuple[int, int, int, int]
    bits: int
    checksum: str
    kind: str
    columns: int
    has_sources: bool


@dataclass(frozen=True)
class Written:
    """How a file came out. `largest_change` is the most that a real number lost, and 0 if all were kept."""

    format: str
    bits: int
    bytes: int
    checksums: list[str]
    largest_change: float


@dataclass(frozen=True)
class Format:
    """A number format: its relative error, the sizes that it holds to that error, and the bytes of one spinor."""

    epsilon: float
    range: tuple[float, float]
    spinor_bytes: int
