"""Lattice field-theory kernels and solvers, for NVIDIA GPUs and for CPUs.

>>> import quarkstream as qs
>>> gauge = qs.Gauge.random((4, 4, 4, 8), roughness=0.3, seed=1)  # or qs.Gauge.load("field.lime")
>>> propagator, report = qs.wilson(gauge, kappa=0.12).propagator((0, 0, 0, 0))
>>> propagator.pion().shape
(8,)

Extents, sites and momenta run x, y, z, t. The axes of an array run the other way, so that x is the fastest.
"""

from ._core import (
    Device,
    Dirac,
    Gauge,
    Gaussian,
    Heatbath,
    Quarks,
    __version__,
    asqtad,
    convert,
    domain_wall,
    effective_mass,
    flow_scales,
    formats,
    hisq,
    info,
    mesons,
    nucleon,
    spectrum,
    staggered,
    wilson,
)
from ._errors import ConvergenceError, FileFormatError, GpuError
from ._keywords import FileOptions, Settings
from ._results import Correlators, Flow, Format, GaugeInfo, Level, Observables, QuarksInfo, Report, Written

__all__ = [
    "ConvergenceError", "Correlators", "Device", "Dirac", "FileFormatError", "FileOptions", "Flow", "Format", "Gauge",
    "GaugeInfo", "Gaussian", "GpuError", "Heatbath", "Level", "Observables", "Quarks", "QuarksInfo", "Report",
    "Settings", "Written", "__version__", "asqtad", "convert", "domain_wall", "effective_mass", "flow_scales",
    "formats", "hisq", "info", "mesons", "nucleon", "spectrum", "staggered", "wilson",
]  # fmt: skip
