from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, final, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from typing_extensions import Self, Unpack

from ._keywords import FileOptions, Settings
from ._results import Correlators, Flow, Format, GaugeInfo, Level, Observables, QuarksInfo, Report, Written

__all__ = [
    "Device", "Dirac", "Gauge", "Gaussian", "Heatbath", "Quarks", "__version__", "asqtad", "convert", "domain_wall",
    "effective_mass", "flow_scales", "formats", "hisq", "info", "mesons", "nucleon", "spectrum", "staggered", "wilson",
]  # fmt: skip

__version__: str

class _SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[int, int]: ...

_Array: TypeAlias = ArrayLike | _SupportsDLPack
_Complex: TypeAlias = NDArray[np.complex128]
_Real: TypeAlias = NDArray[np.float64]
_Reals: TypeAlias = Sequence[float] | NDArray[np.floating[Any]]
_Ints: TypeAlias = Sequence[int]
_Path: TypeAlias = str | PathLike[str]
_Where: TypeAlias = Device | str | None
_Sites: TypeAlias = Literal["all", "even", "odd"]
_Kind: TypeAlias = Literal["wilson", "staggered", "doublet"]
_Boundary: TypeAlias = Literal["antiperiodic", "periodic", "open"] | float | None

@final
class Device:
    def __new__(cls, name: str = "auto", *, threads: int | None = None) -> Self: ...
    @property
    def is_gpu(self) -> bool: ...
    def free_bytes(self) -> int: ...
    def __eq__(self, other: object, /) -> bool: ...

@final
class Gauge:
    def __new__(cls, links: _Array, *, device: _Where = None) -> Self: ...
    @staticmethod
    def load(
        path: _Path, *, dims: _Ints | None = None, ignore_checksum: bool = False, device: _Where = None
    ) -> Gauge: ...
    @staticmethod
    def random(dims: _Ints, *, roughness: float, seed: int, device: _Where = None) -> Gauge: ...
    def save(self, path: _Path, *, label: str = "", **options: Unpack[FileOptions]) -> Written: ...
    @overload
    def array(self, library: Literal["numpy"] = "numpy") -> _Complex: ...
    @overload
    def array(self, library: str) -> Any: ...
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]: ...
    def plaquette(self) -> float: ...
    def observables(self) -> Observables: ...
    def polyakov_loop(self) -> complex: ...
    def smear(self, smearing: str) -> Gauge: ...
    def flow(
        self, *, step: float, steps: int, action: Literal["wilson", "symanzik"] = "wilson", every: int = 1
    ) -> Flow: ...
    def rounded(self, format: str, *, compression: Literal[18, 12, 8] = 18) -> Gauge: ...
    @property
    def dims(self) -> tuple[int, int, int, int]: ...
    @property
    def device(self) -> Device: ...

@final
class Quarks:
    def __new__(cls, values: _Array, *, kind: _Kind = "wilson", device: _Where = None) -> Self: ...
    @staticmethod
    def load(
        path: _Path,
        *,
        sources: bool = False,
        kind: _Kind | None = None,
        dims: _Ints | None = None,
        ignore_checksum: bool = False,
        device: _Where = None,
    ) -> Quarks: ...
    def save(
        self, path: _Path, *, sources: Quarks | None = None, label: str = "", **options: Unpack[FileOptions]
    ) -> Written: ...
    @overload
    def array(self, library: Literal["numpy"] = "numpy") -> _Complex: ...
    @overload
    def array(self, library: str) -> Any: ...
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]: ...
    def pion(self) -> _Real: ...
    def midpoint(self) -> _Real | None: ...
    def rounded(self, format: str, *, seed: int = 0) -> Quarks: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dims(self) -> tuple[int, int, int, int]: ...
    @property
    def device(self) -> Device: ...

@final
class Gaussian:
    def __new__(cls, width: float, *, steps: int | None = None, links: str | None = None) -> Self: ...

# A result is an array of its input's library, which types cannot say without importing all three.
@final
class Dirac:
    def apply(
        self, psi: _Array, *, dagger: bool = False, sites: _Sites = "all", out: _SupportsDLPack | None = None
    ) -> Any: ...
    def hop(
        self, psi: _Array, *, dagger: bool = False, sites: _Sites = "all", out: _SupportsDLPack | None = None
    ) -> Any: ...
    def solve(
        self,
        b: _Array,
        *,
        guess: _Array | None = None,
        sites: _Sites = "all",
        out: _SupportsDLPack | None = None,
        **settings: Unpack[Settings],
    ) -> tuple[Any, Report]: ...
    def solve_shifts(
        self, b: _Array, shifts: _Reals, *, sites: _Sites = "all", **settings: Unpack[Settings]
    ) -> tuple[Any, list[Report]]: ...
    def source(self, source: str | _Ints, *, smear: Gaussian | None = None) -> Quarks: ...
    def smear(self, quarks: Quarks, gaussian: Gaussian) -> Quarks: ...
    def propagator(self, source: Quarks | str | _Ints, **settings: Unpack[Settings]) -> tuple[Quarks, Report]: ...
    def correlators(
        self,
        source: str | _Ints,
        *,
        smear: Gaussian | None = None,
        smear_sink: bool = False,
        momenta: int = 0,
        **settings: Unpack[Settings],
    ) -> Correlators: ...
    def release(self) -> None: ...
    def column_shape(self, sites: _Sites = "all") -> tuple[int, ...]: ...
    def linear_operator(self, sites: _Sites = "all") -> Any: ...
    @property
    def gauge(self) -> Gauge: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def dtype(self) -> np.dtype[np.complex128]: ...
    def matvec(self, psi: _Array) -> Any: ...
    def __matmul__(self, psi: _Array, /) -> Any: ...
    def rmatvec(self, psi: _Array) -> Any: ...

@final
class Heatbath:
    def __new__(
        cls,
        dims: _Ints,
        *,
        beta: float,
        seed: int,
        start: Literal["hot", "cold"] = "hot",
        overrelaxation: int | None = None,
        device: _Where = None,
    ) -> Self: ...
    @staticmethod
    def resume(gauge: Gauge, *, beta: float, seed: int, sweeps: int, overrelaxation: int | None = None) -> Heatbath: ...
    def sweep(self, count: int = 1) -> Gauge: ...
    @property
    def sweeps(self) -> int: ...

def wilson(
    gauge: Gauge,
    *,
    mass: float | None = None,
    kappa: float | None = None,
    csw: float = 0.0,
    mu: float = 0.0,
    epsilon: float | None = None,
    spatial_hop: float = 1.0,
    spatial_csw: float | None = None,
    time_boundary: _Boundary = None,
    twist: _Reals | None = None,
    cf: float | _Reals | None = None,
) -> Dirac: ...
def staggered(
    gauge: Gauge,
    *,
    mass: float,
    long_links: Gauge | None = None,
    time_boundary: _Boundary = None,
    twist: _Reals | None = None,
) -> Dirac: ...
def asqtad(
    gauge: Gauge, *, mass: float, u0: float = 1.0, time_boundary: _Boundary = None, twist: _Reals | None = None
) -> Dirac: ...
def hisq(
    gauge: Gauge,
    *,
    mass: float,
    naik_epsilon: float = 0.0,
    time_boundary: _Boundary = None,
    twist: _Reals | None = None,
) -> Dirac: ...
def domain_wall(
    gauge: Gauge,
    *,
    mass: float,
    m5: float,
    ls: int,
    b5: float | _Reals = ...,
    c5: float | _Reals = ...,
    spatial_hop: float = 1.0,
    time_boundary: _Boundary = None,
    twist: _Reals | None = None,
) -> Dirac: ...
def info(path: _Path, *, dims: _Ints | None = None, ignore_checksum: bool = False) -> GaugeInfo | QuarksInfo: ...
def convert(
    source: _Path,
    target: _Path,
    *,
    dims: _Ints | None = None,
    ignore_checksum: bool = False,
    **options: Unpack[FileOptions],
) -> Written: ...
def formats() -> dict[str, Format]: ...
def flow_scales(time: _Reals, energy: _Reals) -> tuple[float | None, float | None]: ...
def mesons(
    first: Quarks,
    second: Quarks | None = None,
    *,
    channels: Sequence[str | tuple[str, str]],
    momenta: Sequence[_Ints] = ...,
    origin: _Ints = ...,
) -> _Complex: ...
def nucleon(
    up: Quarks, down: Quarks | None = None, *, momenta: Sequence[_Ints] = ..., origin: _Ints = ...
) -> _Complex: ...
def effective_mass(correlator: _Reals, *, periodic: bool = True) -> _Real: ...
def spectrum(
    ensemble: Iterable[Correlators], *, window: tuple[int, int] | None = None, bin: int = 1, momentum_squared: int = 0
) -> dict[str, Level]: ...
