"""The keyword arguments that several calls share."""

from typing import Literal, TypedDict


class Settings(TypedDict, total=False):
    """The keywords of every solve. Those that are left out take the library's defaults for the action and the device.

    tol             The largest |b - M x| / |b| of a column, computed in double precision; by default 1e-10
    per_slice       Whether each time slice must also be accurate beside its own size, as by default
    method          "bicgstab", "cg" (on the normal equations, where it has to be) or "gcr"
    restart         The iterations between the restarts of "gcr"
    inner           The format of the Krylov vectors, such as "short4" or "half8+stochastic"; see `formats`
    links           The format of the links that act on them
    compression     The reals that are stored of each such link: 18, 12 or 8
    clover          The format of the clover term that acts on them
    accumulator     The format in which steps are added up between updates
    updates         "reliable" keeps the search directions at an update, and "defect-correction" starts again
    delta           The factor that the residual falls by between updates
    polynomial      The highest degree of the polynomial preconditioner, or 0 for none
    escalate        Whether a solve that stalls goes on in a wider format or with a surer method
    max_iterations  The most iterations for one column
    batch           The most columns that are solved together
    """

    tol: float
    per_slice: bool
    method: Literal["bicgstab", "cg", "gcr"]
    restart: int
    inner: str
    links: str
    compression: Literal[18, 12, 8]
    clover: str
    accumulator: str
    updates: Literal["reliable", "defect-correction"]
    delta: float
    polynomial: int
    escalate: bool
    max_iterations: int
    batch: int


class FileOptions(TypedDict, total=False):
    """The keywords of every call that writes a file. By default nothing is lost that the format can hold.

    format      "nersc", "ildg", "scidac", "milc", "openqcd" or "npy"; by default that of the extension
    bits        32 or 64
    byte_order  "big" or "little", for the formats that have both
    rows        2 leaves out the third row of each link, which only "nersc" can do
    overwrite   Whether a file that exists is replaced; by default that is an error
    """

    format: str
    bits: Literal[32, 64]
    byte_order: Literal["big", "little"]
    rows: Literal[2, 3]
    overwrite: bool
