"""The examples, the manual, the stubs and the search for NVRTC."""

import doctest
import importlib.util
import inspect
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import quarkstream as qs

HERE = Path(__file__).parents[1]


def test_the_example_plots_the_pion(gauge: qs.Gauge, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    pytest.importorskip("matplotlib").use("agg")
    gauge.save(tmp_path / "field.lime")
    monkeypatch.setattr(sys, "argv", ["pion.py", str(tmp_path / "field.lime"), str(tmp_path / "pion.png")])
    names = runpy.run_path(str(HERE / "examples/pion.py"))
    assert np.argmin(names["plt"].gca().lines[0].get_ydata()) == 4
    assert (tmp_path / "pion.png").read_bytes().startswith(b"\x89PNG")


def test_the_manual_runs(gauge: qs.Gauge, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.chdir(tmp_path)
    gauge.save("field.lime")
    blocks = re.findall(r"```python\n(.*?)```", (HERE / "../../docs/python.md").read_text(), re.DOTALL)
    names: dict[str, qs.Level] = {}
    exec("".join(blocks), names)
    assert names["pion"].mass > names["pion"].error > 0
    assert doctest.testmod(qs) == (0, 4)


def test_everything_is_documented() -> None:
    assert re.fullmatch(r"\d+\.\d+\.\d+", qs.__version__)
    members = [getattr(qs, name) for name in qs.__all__ if name != "__version__"]
    classes = (qs.Device, qs.Dirac, qs.Gauge, qs.Heatbath, qs.Quarks)
    members += [member for each in classes for name, member in inspect.getmembers(each) if not name.startswith("_")]
    assert [member for member in members if not member.__doc__] == []


@pytest.mark.skipif(importlib.util.find_spec("nvidia") is None, reason="NVIDIA's wheels are not installed")
def test_nvrtc_is_found_by_its_name_in_an_environment_that_is_not_active() -> None:
    program = """
import ctypes, quarkstream._nvrtc
quarkstream._nvrtc.preload()
for major in (12, 13):
    try:
        nvrtc, program = ctypes.CDLL(f"libnvrtc.so.{major}"), ctypes.c_void_p()
    except OSError:
        continue
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void kernel() {}", None, 0, None, None)
    print(nvrtc.nvrtcCompileProgram(program, 0, None))
"""
    environment = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "LD_LIBRARY_PATH")}
    statuses = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert set(statuses.split()) == {"0"}
