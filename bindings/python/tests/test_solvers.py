import pickle
from typing import Any

import numpy as np
import pytest

import quarkstream as qs
from common import ORIGIN, distance, noise


def test_the_report_has_each_column_and_each_iteration(dirac: qs.Dirac) -> None:
    b = noise(3, *dirac.column_shape())
    b[0] = 0
    x, report = dirac.solve(b)
    assert not x[0].any()
    assert report.columns["iterations"][0] == 0 < report.iterations == report.columns["iterations"].max()
    assert report.columns["true_residual"][2] == pytest.approx(distance(dirac.apply(x[2]), b[2]), rel=1e-3, abs=0)
    assert {len(values) for values in report.trace.values()} == {report.trace["iteration"][-1]}
    assert np.nanmin(report.trace["true_residual"]) < 1e-9 < report.trace["iterated_residual"][0]


@pytest.mark.parametrize(
    ("settings", "stage"),
    [
        ({"restart": 5, "method": "gcr"}, "GCR(5) in float4"),
        ({"method": "cg", "inner": "double2"}, "CG on the normal equations in double2"),
        ({"inner": "half8+stochastic"}, "BiCGStab in half8+stochastic"),
        ({"polynomial": 2}, "preconditioned BiCGStab in float4"),
    ],
)
def test_settings_choose_the_method_and_the_format(dirac: qs.Dirac, settings: qs.Settings, stage: str) -> None:
    assert dirac.solve(noise(*dirac.column_shape()), **settings)[1].trace["stage"][0] == stage


@pytest.mark.parametrize(
    "settings",
    [
        {"tol": 1e-6},
        {"links": "short4"},
        {"compression": 8},
        {"clover": "short4"},
        {"accumulator": "short4"},
        {"updates": "defect-correction"},
        {"delta": 0.001},
        {"batch": 1},
    ],
    ids=str,
)
def test_each_setting_changes_the_iterations(gauge: qs.Gauge, settings: qs.Settings) -> None:
    dirac = qs.wilson(gauge, kappa=0.12, csw=1.0)
    b = noise(2, *dirac.column_shape())
    plain, changed = (report.trace["iterated_residual"] for _, report in (dirac.solve(b), dirac.solve(b, **settings)))
    assert not np.array_equal(plain, changed)


def test_heavy_quarks_take_longer_when_each_slice_is_judged() -> None:
    dirac = qs.wilson(qs.Gauge.random((2, 2, 2, 32), roughness=0.3, seed=1, device="cpu"), mass=2.0)
    assert dirac.propagator(ORIGIN)[1].iterations > dirac.propagator(ORIGIN, per_slice=False)[1].iterations


def test_a_guess_is_used_and_left_alone(dirac: qs.Dirac) -> None:
    b = noise(*dirac.column_shape())
    guess, _ = dirac.solve(b, tol=1e-7)
    before = guess.copy()
    x, report = dirac.solve(b, guess=guess)
    assert np.array_equal(guess, before)
    assert distance(dirac.apply(x), b) <= 1e-10
    assert 2 * report.iterations < dirac.solve(b)[1].iterations


def test_every_shift_is_solved(gauge: qs.Gauge) -> None:
    dirac, shifts = qs.staggered(gauge, mass=0.1), np.array([0.5, 0.0, 10.0])
    b = noise(2, *dirac.column_shape("even"))
    solutions, reports = dirac.solve_shifts(b, shifts, sites="even")
    for x, shift, report in zip(solutions, shifts, reports, strict=True):
        assert distance(dirac.apply(x, sites="even") + shift * x, b) <= 1.01 * report.true_residual <= 1.01e-10
    with pytest.raises(qs.ConvergenceError, match="shift") as failure:
        dirac.solve_shifts(b, shifts, sites="even", max_iterations=20)
    assert distance(failure.value.solution[2], solutions[2]) < 1e-8 < failure.value.report.true_residual


def test_a_failed_solve_holds_the_best_solution_and_its_trace(dirac: qs.Dirac) -> None:
    b = noise(*dirac.column_shape())
    with pytest.raises(qs.ConvergenceError, match="stagnated") as failure:
        dirac.solve(b, tol=1e-20, escalate=False)
    assert distance(dirac.apply(failure.value.solution), b) < 1e-14
    assert failure.value.report.escalations == []

    with pytest.raises(qs.ConvergenceError, match="iteration limit") as failure:
        dirac.propagator(ORIGIN, max_iterations=3)
    assert isinstance(failure.value.solution, qs.Quarks)
    copy = pickle.loads(pickle.dumps(failure.value))
    assert list(copy.report.trace["iteration"]) == [1, 2, 3]
    assert distance(dirac.apply(copy.solution), dirac.source(ORIGIN)) <= copy.report.true_residual < 0.1


def test_a_reused_operator_remembers_nothing(dirac: qs.Dirac) -> None:
    a, b = noise(2, *dirac.column_shape())
    first, _ = dirac.solve(a)
    dirac.solve(b)
    dirac.propagator(ORIGIN)
    assert np.array_equal(dirac.solve(a)[0], first)
    dirac.release()
    assert np.array_equal(dirac.solve(a)[0], first)


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"tolerance": 1e-8}, TypeError, "'tolerance' is no setting"),
        ({"tol": 2.0}, ValueError, "between 0 and 1"),
        ({"method": "minres"}, ValueError, "one of bicgstab, cg, gcr"),
        ({"restart": 4}, ValueError, "needs method"),
        ({"inner": "int4"}, ValueError, "is no format"),
    ],
)
def test_bad_settings_are_named(dirac: qs.Dirac, settings: Any, error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=words):
        dirac.propagator(ORIGIN, **settings)
