"""Finding NVRTC among the packages that this interpreter can import."""

import contextlib
import ctypes
import importlib.util
from pathlib import Path


def preload() -> None:
    """Opens the libraries of NVIDIA's wheels by their paths, after which the loader knows them by their names."""
    nvidia = importlib.util.find_spec("nvidia")
    for folder in (nvidia and nvidia.submodule_search_locations) or ():
        for pattern in ("*/lib/libnvrtc-builtins.so.*", "*/lib/libnvrtc.so.*"):
            for library in Path(folder).glob(pattern):
                # The error that follows if no NVRTC can be used names the remedy.
                with contextlib.suppress(OSError):
                    ctypes.CDLL(str(library))
