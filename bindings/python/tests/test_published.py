"""Other codes' files and results, from the folder that QUARKSTREAM_DATA names."""

import json
import os
from pathlib import Path
from typing import Any

import pytest

import quarkstream as qs

DATA = Path(os.environ.get("QUARKSTREAM_DATA", "missing"))
EXPECTED = json.loads((DATA / "expected.json").read_text()) if DATA.is_dir() else {}
pytestmark = pytest.mark.skipif(not EXPECTED, reason="QUARKSTREAM_DATA names no folder of published results")


def load(case: dict[str, Any]) -> qs.Gauge:
    return qs.Gauge.load(DATA / "gauge" / case["file"])


def operator(case: dict[str, Any]) -> qs.Dirac:
    def given(*names: str) -> dict[str, Any]:
        return {name: case[name] for name in ("time_boundary", *names) if name in case}

    if case["action"] == "domain_wall":
        return qs.domain_wall(load(case), **given("mass", "m5", "ls", "b5", "c5"))
    if "kappa" in case:
        return qs.wilson(load(case), **given("kappa", "csw", "mu"))
    dirac: qs.Dirac = getattr(qs, case["action"])(load(case), **given("mass"))
    return dirac


def test_files() -> None:
    for name, facts in EXPECTED["files"].items():
        info = qs.info(DATA / "gauge" / name)
        assert isinstance(info, qs.GaugeInfo)
        assert (info.format, list(info.dims), info.bits) == (facts["format"], facts["dims"], facts["bits"])
        assert (info.plaquette, info.link_trace) == pytest.approx((facts["plaquette"], facts["link_trace"]))


def test_pions() -> None:
    small = [case for case in EXPECTED["pion"] + EXPECTED["pion_extended"] if "8x8x8" not in case["file"]]
    cases = [case for case in small if "smearing" not in case]
    assert len(cases) >= 8
    for case in cases:
        propagator, _ = operator(case).propagator(case["source"])
        assert propagator.pion() == pytest.approx(case["correlator"], rel=case["rel_tol"], abs=0)
        if "midpoint" in case:
            assert propagator.midpoint() == pytest.approx(case["midpoint"], rel=case["rel_tol"])


def test_the_symanzik_flow() -> None:
    case = next(case for case in EXPECTED["flow"] if case["c1"] != 0)
    flow = load(case).flow(step=case["step"], steps=len(case["t"]) - 1, action="symanzik")
    assert flow.energy == pytest.approx(
        [a + b for a, b in zip(case["e_spatial"], case["e_temporal"], strict=True)], rel=1e-4
    )
