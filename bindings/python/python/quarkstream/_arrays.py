"""Converting and making arrays with the library that owns them, so that those on a GPU stay there."""

import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

# DLPack's device types for the host's memory: plain, and pinned by CUDA.
_ON_HOST = (1, 3)
_EXPORTS_READ_ONLY = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


def _library(array: Any) -> str:
    if not isinstance(array, np.ndarray):
        if (cupy := sys.modules.get("cupy")) and isinstance(array, cupy.ndarray):
            return "cupy"
        if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
            return "torch"
    return "numpy"


def _on_host(array: Any) -> bool:
    return array.__dlpack_device__()[0] in _ON_HOST


def prepared(array: Any) -> Any:
    """The array itself if it is C-contiguous complex128, and otherwise a copy that is."""
    library = _library(array)
    if library == "cupy":
        if array.flags.c_contiguous and array.dtype == np.complex128:
            return array
        with array.device:
            return sys.modules["cupy"].ascontiguousarray(array, dtype=np.complex128)
    if library == "torch":
        return array.to(sys.modules["torch"].complex128).resolve_conj().resolve_neg().contiguous()
    if not isinstance(array, np.ndarray) and hasattr(array, "__dlpack_device__") and not _on_host(array):
        raise TypeError("an array on a GPU must be CuPy's or PyTorch's; convert it with their from_dlpack")
    values = np.asarray(array)
    if values.dtype.kind not in "biufc":
        raise TypeError(f"an array of numbers is needed, not {type(array).__name__} of the type {values.dtype}")
    values = np.asarray(values, np.complex128, order="C")
    return values if values.flags.aligned and (_EXPORTS_READ_ONLY or values.flags.writeable) else values.copy()


def empty(library: str, shape: Sequence[int], gpu: int | None) -> Any:
    """A new array on a GPU, or with None on the host."""
    if library == "numpy":
        return np.empty(shape, np.complex128)
    if library == "torch":
        torch = importlib.import_module("torch")
        try:
            return torch.empty(shape, dtype=torch.complex128, device="cpu" if gpu is None else f"cuda:{gpu}")
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError(str(error)) from error
    if library != "cupy" or gpu is None:
        raise ValueError(f"library is {library}, but must be numpy, torch, or for a field on a GPU cupy")
    cupy = importlib.import_module("cupy")
    with cupy.cuda.Device(gpu):
        return cupy.empty(tuple(shape), np.complex128)


def empty_like(array: Any, shape: Sequence[int]) -> Any:
    """A new array in the library and the memory of another."""
    if isinstance(array, np.ndarray):
        return np.empty(shape, np.complex128)
    if _library(array) == "cupy":
        with array.device:
            return sys.modules["cupy"].ndarray(tuple(shape), np.complex128)
    try:
        return array.new_empty(shape)
    except sys.modules["torch"].cuda.OutOfMemoryError as error:
        raise MemoryError(str(error)) from error


def copy(target: Any, values: Any) -> None:
    """Overwrites an array with another of its shape."""
    if _library(target) != _library(values):
        raise TypeError(f"the guess is an array of {_library(values)}, but the solution one of {_library(target)}")
    target[...] = values


def exported(array: Any, stream: int | None) -> Any:
    """A DLPack capsule of the array's own memory. On a GPU, `stream` waits for the work that is queued on it.

    A plain PyTorch tensor on a GPU stands for itself, since DLPack's C interface takes a tenth of the time.
    """
    if hasattr(array, "__dlpack_c_exchange_api__") and _library(array) == "torch":
        if array.is_neg():
            raise ValueError("out must not be a negated view")
        if array.is_cuda and not (array.requires_grad or array.is_conj()):
            return array
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"out must be an array of NumPy, CuPy or PyTorch, not {type(array).__name__}")
    if stream is not None and _on_host(array):
        stream = None
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:
        # Before DLPack 1.0, which alone can say that an array is read-only.
        return array.__dlpack__(stream=stream)
